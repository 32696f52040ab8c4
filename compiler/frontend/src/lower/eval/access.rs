//! Members and elements of values.

use alfven_ir::{Array, ArrayId, ArrayKind, Builder, Compare, Origin, Scalar, Type, Value};

use crate::ast::{Expr, ExprKind, Ident};
use crate::lower::{Lowerer, Outcome, Prim, Ty, Val};

/// A loop is not unrolled for the sake of a larger array. Its scalars would all be alive at once,
/// and the time that an assembler takes grows with the square of their number.
const LARGEST_UNROLLED: usize = 512;

/// One step from a value to a part of it.
pub enum Step<'a> {
    Member(&'a Ident),
    Index(Val, &'a Expr),
}

/// Whether `steps` begin with the indices of a field, a struct of fields, a profile or an array in memory.
pub fn reaches_memory(base: &Val, steps: &[Step]) -> bool {
    let Some(Step::Index(first, _)) = steps.first() else {
        return false;
    };
    match base {
        Val::Memory(_) => true,
        Val::Scalar(prim, _) => prim.is_handle(),
        // One index picks a member, as it does of any struct.
        Val::Aggregate(ty @ Ty::Struct(_), _) => {
            let indices = steps
                .iter()
                .take_while(|step| matches!(step, Step::Index(..)));
            ty.is_handles() && (first.is_named("int3") || indices.count() == 3)
        }
        _ => false,
    }
}

impl<'a> Lowerer<'a> {
    /// Splits `root.a[i]` into the root and the steps, and evaluates the indices.
    pub(in crate::lower) fn path(
        &mut self,
        mut expr: &'a Expr,
    ) -> Outcome<(&'a Expr, Vec<Step<'a>>)> {
        let mut links = Vec::new();
        while let ExprKind::Index(base, _) | ExprKind::Member(base, _) = &expr.kind {
            links.push(&expr.kind);
            expr = base;
        }
        let steps = links.into_iter().rev().map(|link| match link {
            ExprKind::Index(_, index) => Ok(Step::Index(self.expr(index)?, index)),
            ExprKind::Member(_, name) => Ok(Step::Member(name)),
            _ => unreachable!("only these were gathered"),
        });
        Ok((expr, steps.collect::<Outcome<_>>()?))
    }

    pub(super) fn follow(&mut self, mut val: Val, mut steps: &[Step<'a>]) -> Outcome {
        let picks = self.picks_to_keep(&val);
        while let Some(step) = steps.first() {
            (val, steps) = match reaches_memory(&val, steps) {
                true => self.read_memory(&val, steps)?,
                false => (self.step(val, step)?, &steps[1..]),
            };
        }
        self.cx.picked_elements = self.cx.picked_elements.min(picks);
        Ok(val)
    }

    /// The most that the count of picked elements may be once a part of `whole` has been found.
    pub(in crate::lower) fn picks_to_keep(&self, whole: &Val) -> usize {
        match whole {
            Val::Aggregate(ty, _) if ty.leaves() > LARGEST_UNROLLED => self.cx.picked_elements,
            _ => usize::MAX,
        }
    }

    pub(in crate::lower) fn step(&mut self, base: Val, step: &Step<'a>) -> Outcome {
        let base = self.settle(base)?;
        match (step, &base) {
            (_, Val::Stored(whole)) => match self.position_in(&whole.ty, step)? {
                Some(index) => self.read_part(whole, index),
                None => Ok(base),
            },
            (Step::Member(name), Val::Aggregate(ty @ Ty::Struct(_), parts)) => Ok(self
                .member_position(ty, name)?
                .map_or(base.clone(), |position| parts[position].clone())),
            (Step::Member(name), _) => {
                self.mismatch(&format!("a struct with a member `{}`", name.name), &base)
            }
            (Step::Index(index, text), Val::Aggregate(ty, parts))
                if ty.is_array() || is_homogeneous(ty) =>
            {
                let index = self.pointing_at(text, |this| this.index(index))?;
                self.check_written_index(index, parts.len(), text)?;
                self.element(&base, index)
            }
            (Step::Index(..), _) => self.mismatch("something that can be indexed", &base),
        }
    }

    /// The member or the element that a step picks, or none if it picks the whole.
    pub(in crate::lower) fn position_in(
        &mut self,
        ty: &Ty,
        step: &Step<'a>,
    ) -> Outcome<Option<Value>> {
        match step {
            Step::Member(name) => Ok(self
                .member_position(ty, name)?
                .map(|position| self.int(position))),
            Step::Index(index, text) if ty.is_array() || is_homogeneous(ty) => {
                let index = self.pointing_at(text, |this| this.index(index))?;
                self.check_written_index(index, ty.width(), text)?;
                Ok(Some(index))
            }
            Step::Index(..) => self.fail(format!("`{}` cannot be indexed", self.type_name(ty))),
        }
    }

    /// Which member a name is. `m.data` and `m.row` are the whole of `m`, and have no position.
    pub(in crate::lower) fn member_position(
        &mut self,
        ty: &Ty,
        name: &Ident,
    ) -> Outcome<Option<usize>> {
        let Ty::Struct(record) = ty else {
            return self.fail(format!("an array has no member `{}`", name.name));
        };
        match record.names().position(|member| member == &*name.name) {
            None if matches!(
                (&*record.name, &*name.name),
                ("Matrix", "data" | "row") | ("Tensor", "data")
            ) =>
            {
                Ok(None)
            }
            None => {
                let members = record.names().collect::<Vec<_>>().join("`, `");
                let error = self.error_at(
                    name.span,
                    format!("`{}` has no member `{}`", record.name, name.name),
                );
                Err(self.report(
                    error
                        .note(format!("its members are `{members}`"))
                        .suggest(&name.name, record.names()),
                ))
            }
            position => Ok(position),
        }
    }

    /// An index as an `Int`. A handle counts as its number.
    pub(in crate::lower) fn index(&mut self, index: &Val) -> Outcome<Value> {
        match *index {
            Val::Scalar(prim @ (Prim::Long | Prim::Ulong | Prim::Uint), value) => {
                // Wrapping could bring a huge index back into range.
                let long = self.cast((prim, value), Prim::Long);
                let (narrow, outside) =
                    (self.cx.b.convert(long, Type::Int), self.cx.b.constant(-1));
                let widened = self.cx.b.convert(narrow, Type::Long);
                let fits = self.cx.b.compare(Compare::Eq, widened, long);
                Ok(self.cx.b.select(fits, narrow, outside))
            }
            Val::Scalar(prim, value) if !prim.is_float() => Ok(self.cx.b.convert(value, Type::Int)),
            _ => self.mismatch("an integer as the index", index),
        }
    }

    pub(super) fn check_written_index(
        &mut self,
        index: Value,
        length: usize,
        text: &Expr,
    ) -> Outcome<()> {
        let is_literal = matches!(text.kind, ExprKind::Int(_));
        self.pointing_at(text, |this| this.check_index(index, length, is_literal))
    }

    /// Refuses a constant index that is out of range, unless a branch may keep the vertex from it.
    /// No branch excuses a literal.
    fn check_index(&mut self, index: Value, length: usize, is_literal: bool) -> Outcome<()> {
        let Some(index) = self.constant(index).map(Scalar::as_i32) else {
            return Ok(());
        };
        let is_reached = self.decided(self.cx.guard);
        if usize::try_from(index).is_ok_and(|index| index < length) || is_reached == Some(false) {
            return Ok(());
        }
        let message = format!("the index {index} is out of range for {length} elements");
        if is_reached == Some(true) || is_literal {
            return self.fail(message);
        }
        match self.is_reached_by_choice() {
            true => self.refuse_if(self.cx.guard, message),
            false => self.warn_user(message),
        }
        Ok(())
    }

    /// An element of an array or a struct. Out of range it is zero.
    pub(in crate::lower) fn element(&mut self, base: &Val, index: Value) -> Outcome {
        let (whole, parts) = match base {
            Val::Memory(array) => return self.load_element(*array, index),
            Val::Stored(whole) => return self.read_part(whole, index),
            Val::Aggregate(whole, parts) => (whole, parts),
            _ => return self.mismatch("an array", base),
        };
        let ty = whole.part(0);
        if let Some(position) = self.constant(index) {
            self.cx.picked_handles += usize::from(ty.has_handles());
            self.cx.picked_elements += usize::from(whole.leaves() <= LARGEST_UNROLLED);
            let part = parts.get(position.as_i32() as usize).cloned();
            return Ok(part.unwrap_or_else(|| ty.build(&mut |prim| self.blank(prim))));
        }
        if !self.is_constant(base) {
            self.prefer_memory(whole, index)?;
        }
        self.spend(parts.len() * ty.leaves() / 4)?;
        let rows: Vec<Vec<Value>> = parts.iter().map(Val::leaves).collect();
        Ok(ty.build_numbered(|column, prim| {
            let values: Vec<Value> = rows.iter().map(|row| row[column]).collect();
            self.pick(prim, &values, index)
        }))
    }

    fn pick(&mut self, prim: Prim, values: &[Value], index: Value) -> Value {
        const LONGEST_CHAIN: usize = 8;
        if values.len() > LONGEST_CHAIN
            && !prim.is_handle()
            && let Some(constants) = values.iter().map(|&value| self.constant(value)).collect()
        {
            let table = self.table(constants);
            return self.cx.b.entry(table, index, prim.ir());
        }
        let outside = self.blank(prim);
        values
            .iter()
            .enumerate()
            .rfold(outside, |rest, (position, &value)| {
                let is_this = self.equals(index, position);
                self.cx.b.select(is_this, value, rest)
            })
    }

    fn table(&mut self, constants: Vec<Scalar>) -> ArrayId {
        if let Some(&table) = self.storage.tables.get(&constants) {
            return table;
        }
        let body = |scalars: &[Scalar]| {
            let mut b = Builder::new();
            let results = scalars.iter().map(|&scalar| b.constant(scalar)).collect();
            b.finish(results)
        };
        let table = self.add_array(Array {
            name: format!("__table_{}", self.storage.tables.len()),
            origin: Origin {
                at: self.cx.b.at,
                library: true,
                ..Origin::default()
            },
            kind: ArrayKind::Constant,
            element: constants[0].ty(),
            is_unsigned: false,
            extents: body(&[(constants.len() as i32).into()]),
            default: Some(body(&constants)),
        });
        self.storage.tables.insert(constants, table);
        table
    }

    /// The number of elements of an array. One in memory counts those of all its indices.
    pub(in crate::lower) fn length(&mut self, array: &Val) -> Outcome<Value> {
        match array {
            Val::Aggregate(Ty::Array(_, length), _) => Ok(self.int(*length)),
            Val::Stored(stored) if stored.ty.is_array() => Ok(self.int(stored.ty.width())),
            Val::Memory(array) => {
                let mut product = self.int(1);
                for extent in self.storage.memory(*array).extents.clone() {
                    let extent = self.extent_value(extent)?;
                    product = self.cx.b.mul(product, extent);
                }
                Ok(product)
            }
            _ => self.mismatch("an array", array),
        }
    }

    pub(super) fn method(&mut self, base: &Val, name: &Ident, arguments: &[Val]) -> Outcome {
        let (true, "row" | "col", [index]) = (base.is_named("Matrix"), &*name.name, arguments)
        else {
            let error = self.error_at(
                name.span,
                format!(
                    "`{}` has no method `{}`",
                    self.describe(base),
                    self.describe_call(&name.name, arguments)
                ),
            );
            return Err(self.report(
                error.note("the only methods are `row(int)` and `col(int)` of a `Matrix`"),
            ));
        };
        let index = self.index(index)?;
        self.check_index(index, 3, false)?;
        match &*name.name {
            "col" => self.element(&transposed(base), index),
            _ => self.element(base, index),
        }
    }
}

fn is_homogeneous(ty: &Ty) -> bool {
    ty.width() > 0 && (1..ty.width()).all(|position| ty.part(position) == ty.part(0))
}

/// A `Matrix` or a `Tensor` with its first two indices exchanged.
pub fn transposed(square: &Val) -> Val {
    let Val::Aggregate(ty, rows) = square else {
        return square.clone();
    };
    let column = |j: usize| {
        Val::Aggregate(
            ty.part(0).clone(),
            rows.iter().map(|row| row.parts()[j].clone()).collect(),
        )
    };
    Val::Aggregate(ty.clone(), (0..rows.len()).map(column).collect())
}
