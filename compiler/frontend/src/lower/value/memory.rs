//! Indexing of what lives in memory: global arrays, fields and profiles.

use alfven_ir::{ArrayId, ArrayKind, Binary, Command, Op, Place, Side, Value};

use super::{Accessor, access, convert};
use crate::ast::{BinaryOp, Expr};
use crate::lower::declare::Extent;
use crate::lower::fields::{self, profiles};
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Prim, Ty, Val, refuse};

/// An element that indices have found.
enum MemoryElement {
    Array(ArrayId, Value),
    /// Of a field or a struct of fields.
    Vertex(Val, [Value; 3]),
    Profile(Val, Value),
}

type Indices<'s, 'a> = Vec<(&'s Val, &'a Expr)>;

/// Finds an element by the first of `accessors`, and gives the others.
fn locate<'a, 's>(
    cx: &mut Lowering<'a>,
    base: &Val,
    accessors: &'s [Accessor<'a>],
) -> Checked<(MemoryElement, &'s [Accessor<'a>])> {
    let given = accessors.iter().map_while(|accessor| match accessor {
        Accessor::Index(index, text) => Some((index, *text)),
        Accessor::Member(_) => None,
    });
    let mut indices: Indices = given.collect();
    let cell = match *base {
        Val::Memory(array, _) => {
            let extents = cx.declared.memory(array).extents.clone();
            indices.truncate(extents.len());
            MemoryElement::Array(array, flat_index(cx, &extents, &indices)?)
        }
        Val::Scalar(Prim::Profile(axes), _) => {
            indices.truncate(axes.iter().count());
            let values = indices
                .iter()
                .map(|(index, _)| access::as_index(cx, index))
                .collect::<Checked<Vec<_>>>()?;
            MemoryElement::Profile(base.clone(), profiles::profile_index(cx, axes, &values)?)
        }
        _ => MemoryElement::Vertex(base.clone(), vertex_index(cx, &indices)?),
    };
    Ok((cell, &accessors[indices.len()..]))
}

/// The first index is the fastest. One index alone counts through the whole array.
fn flat_index<'a>(
    cx: &mut Lowering<'a>,
    extents: &[Extent<'a>],
    indices: &Indices<'_, 'a>,
) -> Checked<Value> {
    if let ([(index, _)], 2..) = (&indices[..], extents.len()) {
        return access::as_index(cx, index);
    }
    if indices.len() != extents.len() {
        return cx.report.fail(format!(
            "this array takes {} indices, not {}",
            extents.len(),
            indices.len()
        ));
    }
    let mut flat = cx.code.int(0);
    for (&extent, &(index, text)) in extents.iter().zip(indices).rev() {
        let index = cx.pointing_at(text, |cx| access::as_index(cx, index))?;
        if let Extent::Fixed(length) = extent {
            access::check_written_index(cx, index, length, text)?;
        }
        let extent = extent_value(cx, extent)?;
        let scaled = cx.code.b.mul(flat, extent);
        flat = cx.code.b.add(scaled, index);
    }
    Ok(flat)
}

fn axis_index<'a>(cx: &mut Lowering<'a>, (index, text): (&Val, &'a Expr)) -> Checked<Value> {
    let index = access::as_index(cx, index)?;
    match cx.code.constant(index).map(|index| index.as_i32()) {
        Some(negative @ ..0) if !cx.code.is_reached_by_choice() => {
            let error = cx.report.error_at(
                text.span,
                format!("the index {negative} is out of range for a field"),
            );
            Err(cx.report.raise(error.help(
                "indices count from the first ghost; a neighbour is at `vertexIdx.x - 1`, or is read with a stencil",
            )))
        }
        _ => Ok(index),
    }
}

fn vertex_index<'a>(cx: &mut Lowering<'a>, indices: &Indices<'_, 'a>) -> Checked<[Value; 3]> {
    match indices[..] {
        [x, y, z] => Ok([axis_index(cx, x)?, axis_index(cx, y)?, axis_index(cx, z)?]),
        [(vertex, _)] if vertex.is_named("int3") => {
            Ok(std::array::from_fn(|axis| vertex.leaves()[axis]))
        }
        [(flat, _)] => {
            let (flat, sizes) = (
                access::as_index(cx, flat)?,
                top_level::built_in(cx, "AC_mlocal")?,
            );
            let b = &mut cx.code.b;
            let row = b.div(flat, sizes[0]);
            let [x, y] = [(flat, sizes[0]), (row, sizes[1])]
                .map(|(index, size)| b.binary(Binary::Rem, index, size));
            Ok([x, y, b.div(row, sizes[1])])
        }
        _ => cx.report.fail(format!(
            "a field takes 3 indices, `[x][y][z]`, not {}",
            indices.len()
        )),
    }
}

/// Reads the element that the first accessors pick, and gives the accessors that are left.
pub fn read_memory<'a, 's>(
    cx: &mut Lowering<'a>,
    base: &Val,
    accessors: &'s [Accessor<'a>],
) -> Checked<(Val, &'s [Accessor<'a>])> {
    let (cell, rest) = locate(cx, base, accessors)?;
    Ok((read_cell(cx, &cell)?, rest))
}

fn read_cell(cx: &mut Lowering, cell: &MemoryElement) -> Checked {
    match cell {
        MemoryElement::Array(array, index) => load_element(cx, *array, *index),
        MemoryElement::Vertex(fields, index) => convert::map(cx, fields, &mut |cx, handle| {
            fields::load_field(cx, handle, *index)
        }),
        MemoryElement::Profile(profile, index) => {
            profiles::load_profile(cx, profile, Side::In, *index)
        }
    }
}

/// Assigns to what the accessors pick. `op` is the operator of a compound assignment, such as `+=`.
pub fn assign_in_memory<'a>(
    cx: &mut Lowering<'a>,
    base: &Val,
    accessors: &[Accessor<'a>],
    op: Option<BinaryOp>,
    val: Val,
) -> Checked<()> {
    if let &Val::Memory(array, _) = base {
        check_writable(cx, array, accessors.is_empty())?;
    }
    let (cell, rest) = locate(cx, base, accessors)?;
    let mut element = match op {
        // A step need not wait for an output that it only replaces.
        None if cx.code.is_in_steps() && rest.is_empty() => {
            let never = cx.code.b.constant(false);
            cx.only_if(never, |cx| read_cell(cx, &cell))?
        }
        _ => read_cell(cx, &cell)?,
    };
    let old = access::follow(cx, element.clone(), rest)?;
    let new = access::updated(cx, old, op, val)?;
    let before = element.leaves();
    access::put(cx, &mut element, rest, &new)?;
    match cell {
        MemoryElement::Array(array, index) => {
            let places = scalar_indices(cx, array, index);
            // Other vertices may be setting the other members.
            let stores = places.into_iter().zip(element.leaves()).zip(before);
            for ((index, value), _) in
                stores.filter(|((_, new), old)| rest.is_empty() || new != old)
            {
                let (place, guard) = (Place::Array(array, Side::In, index), cx.code.guard);
                match cx.code.is_in_steps() {
                    true => cx
                        .code
                        .b
                        .command(Command::Set(array), vec![index, value], guard),
                    false => cx.code.b.effect(Op::Store {
                        place,
                        value,
                        guard,
                    }),
                }
            }
            Ok(())
        }
        MemoryElement::Vertex(fields, index) => {
            let mut stores = fields.leaves().into_iter().zip(element.leaves());
            stores.try_for_each(|(handle, value)| {
                fields::store_field(cx, handle, Side::In, index, value)
            })
        }
        MemoryElement::Profile(..) => {
            let error = cx
                .report
                .error("an entry of a profile cannot be assigned to");
            Err(cx.report.raise(error.help("use `write` or a reduction")))
        }
    }
}

fn check_writable(cx: &mut Lowering, array: ArrayId, is_whole: bool) -> Checked<()> {
    let is_whole_array = is_whole && !cx.declared.memory(array).extents.is_empty();
    let help = match cx.declared.model()[array].kind {
        ArrayKind::Device if cx.code.is_in_steps() => {
            return refuse::check_not_in_steps(cx, "a `gmem` array");
        }
        ArrayKind::Output { .. } if cx.code.is_in_steps() && !is_whole_array => return Ok(()),
        ArrayKind::Output { .. } if cx.code.is_in_steps() => "assign to its elements",
        ArrayKind::Device if is_whole_array => "assign to its elements",
        ArrayKind::Device => return Ok(()),
        ArrayKind::Output { .. } => "an output is set by a reduction, such as `reduce_sum`",
        _ => "only `gmem` arrays can be changed by a kernel",
    };
    let error = cx.report.error(format!(
        "cannot assign to the global `{}`",
        cx.declared.model()[array].name
    ));
    Err(cx.report.raise(error.help(help)))
}

/// Where the scalars of an element lie.
fn scalar_indices(cx: &mut Lowering, array: ArrayId, index: Value) -> Vec<Value> {
    let count = cx.declared.memory(array).element.leaves();
    let stride = cx.code.int(count);
    let first = cx.code.b.mul(index, stride);
    let place = |member| {
        let member = cx.code.int(member);
        cx.code.b.add(first, member)
    };
    (0..count).map(place).collect()
}

/// Reads the element of a global array at a flat index.
pub fn load_element(cx: &mut Lowering, array: ArrayId, index: Value) -> Checked {
    let ty = cx.declared.memory(array).element.clone();
    cx.code.picked_elements += usize::from(cx.declared.model()[array].kind != ArrayKind::Device);
    let indices = scalar_indices(cx, array, index);
    if cx.code.is_in_steps() {
        refuse::check_readable_in_steps(cx, array)?;
    }
    Ok(ty.build_numbered(|leaf, prim| {
        let index = indices[leaf];
        match cx.declared.model()[array].kind {
            ArrayKind::Parameter => {
                let element = cx.code.b.entry(array, index, prim.ir());
                cx.fit.folded_if_whole(&mut cx.code.b, element)
            }
            _ if cx.code.is_in_steps() => cx.code.b.push(
                Op::Fetch {
                    output: array,
                    index,
                    wanted: cx.code.guard,
                },
                prim.ir(),
            ),
            _ => cx
                .code
                .b
                .load(Place::Array(array, Side::In, index), prim.ir()),
        }
    }))
}

/// An array in memory as a value.
pub fn read_whole(cx: &mut Lowering, array: ArrayId) -> Checked {
    let memory = cx.declared.memory(array).clone();
    let Some(sizes) = memory.fixed_sizes() else {
        return cx.report.fail(format!(
            "`{}` must be indexed, since its size is not a constant",
            cx.declared.model()[array].name
        ));
    };
    let ty = cx.report.within_limits(Ty::array(memory.element, &sizes))?;
    let load = |index| {
        let index = cx.code.int(index);
        load_element(cx, array, index)
    };
    let elements = (0..sizes.iter().product())
        .map(load)
        .collect::<Checked<Vec<_>>>()?;
    Ok(Val::from_elements(&ty, &elements))
}

/// The size of a global array along one index, as an `Int`.
pub fn extent_value<'a>(cx: &mut Lowering<'a>, extent: Extent<'a>) -> Checked<Value> {
    match extent {
        Extent::Fixed(size) => Ok(cx.code.int(size)),
        Extent::Computed(expr) => cx.at_top_level(|cx| top_level::integer_of(cx, expr)),
    }
}
