//! Indexing of what lives in memory: global arrays, fields and profiles.

use alfven_ir::{ArrayId, ArrayKind, Binary, Command, Op, Place, Side, Value};

use super::Step;
use crate::ast::{BinaryOp, Expr};
use crate::lower::declare::Extent;
use crate::lower::{Lowerer, Outcome, Prim, Ty, Val};

/// An element that indices have found.
enum Cell {
    Array(ArrayId, Value),
    /// Of a field or a struct of fields.
    Vertex(Val, [Value; 3]),
    Profile(Val, Value),
}

type Indices<'s, 'a> = Vec<(&'s Val, &'a Expr)>;

impl<'a> Lowerer<'a> {
    /// Finds an element by the first of `steps`, and gives the others.
    fn locate<'s>(&mut self, base: &Val, steps: &'s [Step<'a>]) -> Outcome<(Cell, &'s [Step<'a>])> {
        let given = steps.iter().map_while(|step| match step {
            Step::Index(index, text) => Some((index, *text)),
            Step::Member(_) => None,
        });
        let mut indices: Indices = given.collect();
        let cell = match *base {
            Val::Memory(array) => {
                let extents = self.storage.memory(array).extents.clone();
                indices.truncate(extents.len());
                Cell::Array(array, self.flat_index(&extents, &indices)?)
            }
            Val::Scalar(Prim::Profile(axes), _) => {
                indices.truncate(axes.iter().count());
                let values = indices
                    .iter()
                    .map(|(index, _)| self.index(index))
                    .collect::<Outcome<Vec<_>>>()?;
                Cell::Profile(base.clone(), self.profile_index(axes, &values)?)
            }
            _ => Cell::Vertex(base.clone(), self.vertex_index(&indices)?),
        };
        Ok((cell, &steps[indices.len()..]))
    }

    /// The first index is the fastest. One index alone counts through the whole array.
    fn flat_index(&mut self, extents: &[Extent<'a>], indices: &Indices<'_, 'a>) -> Outcome<Value> {
        if let ([(index, _)], 2..) = (&indices[..], extents.len()) {
            return self.index(index);
        }
        if indices.len() != extents.len() {
            return self.fail(format!(
                "this array takes {} indices, not {}",
                extents.len(),
                indices.len()
            ));
        }
        let mut flat = self.int(0);
        for (&extent, &(index, text)) in extents.iter().zip(indices).rev() {
            let index = self.pointing_at(text, |this| this.index(index))?;
            if let Extent::Fixed(length) = extent {
                self.check_written_index(index, length, text)?;
            }
            let extent = self.extent_value(extent)?;
            let scaled = self.cx.b.mul(flat, extent);
            flat = self.cx.b.add(scaled, index);
        }
        Ok(flat)
    }

    fn axis_index(&mut self, (index, text): (&Val, &'a Expr)) -> Outcome<Value> {
        let index = self.index(index)?;
        match self.constant(index).map(|index| index.as_i32()) {
            Some(negative @ ..0) if !self.is_reached_by_choice() => {
                let error = self.error_at(
                    text.span,
                    format!("the index {negative} is out of range for a field"),
                );
                Err(self.report(error.help(
                    "indices count from the first ghost; a neighbour is at `vertexIdx.x - 1`, or is read with a stencil",
                )))
            }
            _ => Ok(index),
        }
    }

    fn vertex_index(&mut self, indices: &Indices<'_, 'a>) -> Outcome<[Value; 3]> {
        match indices[..] {
            [x, y, z] => Ok([
                self.axis_index(x)?,
                self.axis_index(y)?,
                self.axis_index(z)?,
            ]),
            [(vertex, _)] if vertex.is_named("int3") => {
                Ok(std::array::from_fn(|axis| vertex.leaves()[axis]))
            }
            [(flat, _)] => {
                let (flat, sizes) = (self.index(flat)?, self.built_in("AC_mlocal")?);
                let b = &mut self.cx.b;
                let row = b.div(flat, sizes[0]);
                let [x, y] = [(flat, sizes[0]), (row, sizes[1])]
                    .map(|(index, size)| b.binary(Binary::Rem, index, size));
                Ok([x, y, b.div(row, sizes[1])])
            }
            _ => self.fail(format!(
                "a field takes 3 indices, `[x][y][z]`, not {}",
                indices.len()
            )),
        }
    }

    pub(super) fn read_memory<'s>(
        &mut self,
        base: &Val,
        steps: &'s [Step<'a>],
    ) -> Outcome<(Val, &'s [Step<'a>])> {
        let (cell, rest) = self.locate(base, steps)?;
        Ok((self.read_cell(&cell)?, rest))
    }

    fn read_cell(&mut self, cell: &Cell) -> Outcome {
        match cell {
            Cell::Array(array, index) => self.load_element(*array, *index),
            Cell::Vertex(fields, index) => {
                self.map(fields, &mut |this, handle| this.load_field(handle, *index))
            }
            Cell::Profile(profile, index) => self.load_profile(profile, Side::In, *index),
        }
    }

    pub(in crate::lower) fn assign_in_memory(
        &mut self,
        base: &Val,
        steps: &[Step<'a>],
        op: Option<BinaryOp>,
        val: Val,
    ) -> Outcome<()> {
        if let &Val::Memory(array) = base {
            self.check_writable(array, steps.is_empty())?;
        }
        let (cell, rest) = self.locate(base, steps)?;
        let mut element = match op {
            // A step need not wait for an output that it only replaces.
            None if self.is_in_steps() && rest.is_empty() => {
                let never = self.cx.b.constant(false);
                self.only_if(never, |this| this.read_cell(&cell))?
            }
            _ => self.read_cell(&cell)?,
        };
        let old = self.follow(element.clone(), rest)?;
        let new = self.updated(old, op, val)?;
        let before = element.leaves();
        self.put(&mut element, rest, &new)?;
        match cell {
            Cell::Array(array, index) => {
                let places = self.scalar_indices(array, index);
                // Other vertices may be setting the other members.
                let stores = places.into_iter().zip(element.leaves()).zip(before);
                for ((index, value), _) in
                    stores.filter(|((_, new), old)| rest.is_empty() || new != old)
                {
                    let (place, guard) = (Place::Array(array, Side::In, index), self.cx.guard);
                    match self.is_in_steps() {
                        true => self
                            .cx
                            .b
                            .command(Command::Set(array), vec![index, value], guard),
                        false => self.cx.b.effect(Op::Store {
                            place,
                            value,
                            guard,
                        }),
                    }
                }
                Ok(())
            }
            Cell::Vertex(fields, index) => {
                let mut stores = fields.leaves().into_iter().zip(element.leaves());
                stores.try_for_each(|(handle, value)| {
                    self.store_field(handle, Side::In, index, value)
                })
            }
            Cell::Profile(..) => {
                let error = self.error("an entry of a profile cannot be assigned to");
                Err(self.report(error.help("use `write` or a reduction")))
            }
        }
    }

    fn check_writable(&mut self, array: ArrayId, is_whole: bool) -> Outcome<()> {
        let is_whole_array = is_whole && !self.storage.memory(array).extents.is_empty();
        let help = match self.model[array].kind {
            ArrayKind::Device if self.is_in_steps() => {
                return self.check_not_in_steps("a `gmem` array");
            }
            ArrayKind::Output { .. } if self.is_in_steps() && !is_whole_array => return Ok(()),
            ArrayKind::Output { .. } if self.is_in_steps() => "assign to its elements",
            ArrayKind::Device if is_whole_array => "assign to its elements",
            ArrayKind::Device => return Ok(()),
            ArrayKind::Output { .. } => "an output is set by a reduction, such as `reduce_sum`",
            _ => "only `gmem` arrays can be changed by a kernel",
        };
        let error = self.error(format!(
            "cannot assign to the global `{}`",
            self.model[array].name
        ));
        Err(self.report(error.help(help)))
    }

    /// Where the scalars of an element lie.
    fn scalar_indices(&mut self, array: ArrayId, index: Value) -> Vec<Value> {
        let count = self.storage.memory(array).element.leaves();
        let stride = self.int(count);
        let first = self.cx.b.mul(index, stride);
        let place = |member| {
            let member = self.int(member);
            self.cx.b.add(first, member)
        };
        (0..count).map(place).collect()
    }

    pub(super) fn load_element(&mut self, array: ArrayId, index: Value) -> Outcome {
        let ty = self.storage.memory(array).element.clone();
        self.cx.picked_elements += usize::from(self.model[array].kind != ArrayKind::Device);
        let indices = self.scalar_indices(array, index);
        if self.is_in_steps() {
            self.check_readable_in_steps(array)?;
        }
        Ok(ty.build_numbered(|leaf, prim| {
            let index = indices[leaf];
            match self.model[array].kind {
                ArrayKind::Parameter => {
                    let element = self.cx.b.entry(array, index, prim.ir());
                    self.folded_if_whole(element)
                }
                _ if self.is_in_steps() => self.cx.b.push(
                    Op::Fetch {
                        output: array,
                        index,
                        wanted: self.cx.guard,
                    },
                    prim.ir(),
                ),
                _ => self
                    .cx
                    .b
                    .load(Place::Array(array, Side::In, index), prim.ir()),
            }
        }))
    }

    /// An array in memory as a value.
    pub(in crate::lower) fn read_whole(&mut self, array: ArrayId) -> Outcome {
        let memory = self.storage.memory(array).clone();
        let Some(sizes) = memory.fixed_sizes() else {
            return self.fail(format!(
                "`{}` must be indexed, since its size is not a constant",
                self.model[array].name
            ));
        };
        let ty = self.within_limits(Ty::array(memory.element, &sizes))?;
        let load = |index| {
            let index = self.int(index);
            self.load_element(array, index)
        };
        let elements = (0..sizes.iter().product())
            .map(load)
            .collect::<Outcome<Vec<_>>>()?;
        Ok(Val::from_elements(&ty, &elements))
    }
}
