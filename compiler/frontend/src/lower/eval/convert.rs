//! Conversions between types, and the building of structs.

use std::rc::Rc;

use alfven_ir::Value;

use super::Number;
use super::access::transposed;
use crate::lower::types::{COMPLEX_FIELD, Record};
use crate::lower::{Lowerer, Outcome, Prim, Stop, Ty, Val};
use crate::syntax::Dialect;

impl Lowerer<'_> {
    /// Applies `f` to every scalar, and gathers the results in the same shape.
    pub(in crate::lower) fn map(
        &mut self,
        val: &Val,
        f: &mut impl FnMut(&mut Self, &Val) -> Outcome,
    ) -> Outcome {
        let Val::Aggregate(ty, parts) = val else {
            return f(self, val);
        };
        self.spend(parts.len())?;
        let parts = parts
            .iter()
            .map(|part| self.map(part, f))
            .collect::<Outcome<_>>()?;
        self.assemble(ty, parts)
    }

    /// The aggregate shaped like `like` that holds `parts`, whose types may be others than its own.
    pub(in crate::lower) fn assemble(&mut self, like: &Ty, mut parts: Vec<Val>) -> Outcome {
        if parts.iter().all(|part| *part == Val::Void) && !parts.is_empty() {
            return Ok(Val::Void);
        }
        let Ty::Struct(record) = like else {
            let element = self.unify_all(&mut parts)?;
            return Ok(Val::Aggregate(
                self.within_limits(Ty::array(element, &[parts.len()]))?,
                parts.into(),
            ));
        };
        let types = parts.iter().map(|part| {
            part.ty()
                .map_or_else(|| self.mismatch("a number or a struct", part), Ok)
        });
        let types = types.collect::<Outcome<Vec<Ty>>>()?;
        let holds = |ty: &&Ty| {
            ty.width() == types.len()
                && types
                    .iter()
                    .enumerate()
                    .all(|(position, part)| ty.part(position) == part)
        };
        if holds(&like) {
            return Ok(Val::Aggregate(like.clone(), parts.into()));
        }
        if like.is_named(COMPLEX_FIELD) {
            let complex = self.core_type("complex");
            return self.assemble(&complex, parts);
        }
        let names = record.names().collect::<Vec<_>>().join(" ");
        let squares = ["Matrix", "Tensor"]
            .into_iter()
            .filter_map(|name| self.symbols.resolved.get(name));
        let declared = self
            .symbols
            .by_members
            .get(&names)
            .into_iter()
            .flatten()
            .chain(squares)
            .find(holds)
            .cloned();
        let ty = match declared {
            Some(ty) => ty,
            None => self.derived_struct(record, types)?,
        };
        Ok(Val::Aggregate(ty, parts.into()))
    }

    fn derived_struct(&mut self, like: &Record, types: Vec<Ty>) -> Outcome<Ty> {
        let members: Vec<_> = like
            .members
            .iter()
            .map(|(name, _)| name.clone())
            .zip(types)
            .collect();
        let written: Vec<String> = members
            .iter()
            .map(|(name, ty)| format!("{} {name}", self.type_name(ty)))
            .collect();
        let mut record = Record::new(format!("{{{}}}", written.join(", ")), members);
        record.derived = true;
        self.within_limits(Ty::Struct(Rc::new(record)))
    }

    /// Gives bare braces the one struct that has such members, or else a built-in type that suits them.
    pub(in crate::lower) fn settle(&mut self, val: Val) -> Outcome {
        let Val::Braces(parts) = &val else {
            return Ok(val);
        };
        let mut parts = parts
            .iter()
            .map(|part| self.settle(part.clone()))
            .collect::<Outcome<Vec<_>>>()?;
        self.spend(self.symbols.resolved.len() / 8)?;
        let mut exact = self.symbols.resolved.values().filter(|ty| {
            ty.width() == parts.len()
                && parts
                    .iter()
                    .enumerate()
                    .all(|(position, part)| part.ty().as_ref() == Some(ty.part(position)))
        });
        if let (Some(only), None) = (exact.next(), exact.next()) {
            return Ok(Val::Aggregate(only.clone(), parts.into()));
        }
        let name = match (self.unify_all(&mut parts)?, parts.len()) {
            (Ty::Prim(Prim::Bool), 3) => "bool3".into(),
            (Ty::Prim(Prim::Int), 3) => "int3".into(),
            (Ty::Prim(Prim::Field), count @ 2..=4) => format!("Field{count}"),
            (Ty::Prim(_), count @ 2..=5) => format!("real{count}"),
            (row, 3) if row.is_named("real3") || row.is_named("int3") => "Matrix".into(),
            _ => {
                let error = self.error("the type of these braces is not known");
                return Err(self.report(error.help("name it, as in `(real3){x, y, z}`")));
            }
        };
        let ty = self.core_type(&name);
        self.convert(val, &ty)
    }

    /// The numbers that a value stands for in arithmetic: fields and profiles give their `value`.
    pub(in crate::lower) fn decay(&mut self, val: Val) -> Outcome {
        match &val {
            Val::Scalar(prim, _) if prim.is_handle() => self.value_of(&val),
            Val::Aggregate(ty, _) if ty.has_handles() => {
                self.map(&val, &mut |this, part| this.decay(part.clone()))
            }
            Val::Scalar(..) | Val::Aggregate(..) => Ok(val),
            Val::Braces(_) => self.settle(val).and_then(|val| self.decay(val)),
            Val::Memory(array) => self.read_whole(*array),
            Val::Stored(_) => self.split(val),
            _ => self.mismatch("a number", &val),
        }
    }

    pub(in crate::lower) fn scalar(&mut self, val: Val) -> Outcome<Number> {
        match val {
            Val::Scalar(prim, value) if !prim.is_handle() => Ok((prim, value)),
            Val::Scalar(..) => self.decay(val).and_then(|val| self.scalar(val)),
            _ => self.mismatch("a number", &val),
        }
    }

    pub(in crate::lower) fn number_as(&mut self, val: Val, to: Prim) -> Outcome<Value> {
        let number = self.scalar(val)?;
        Ok(self.cast(number, to))
    }

    fn assigned(&mut self, number: Number, to: Prim) -> Value {
        let value = self.cast(number, to);
        self.check_assigned_integer(number, (to, value));
        value
    }

    /// Converts as an assignment does.
    pub(in crate::lower) fn convert(&mut self, val: Val, to: &Ty) -> Outcome {
        let val = self.split(val)?;
        if let Some(numbers) = self.holding_numbers(to, std::slice::from_ref(&val)) {
            return self.convert(val, &numbers);
        }
        match (&val, to) {
            (Val::Scalar(from, _), Ty::Prim(to)) if from == to => Ok(val),
            (Val::Aggregate(from, _), _) if from == to => Ok(val),
            (&Val::Scalar(from, handle), &Ty::Prim(to))
                if from.is_handle() && to.is_whole() && to != Prim::Bool =>
            {
                Ok(Val::Scalar(to, self.cast((Prim::Int, handle), to)))
            }
            (Val::Scalar(..), &Ty::Prim(to)) if !to.is_handle() => {
                let number = self.scalar(val)?;
                Ok(Val::Scalar(to, self.assigned(number, to)))
            }
            (Val::Scalar(..), _) if !to.has_handles() => {
                let number = self.scalar(val)?;
                self.spend(to.leaves())?;
                Ok(to.build(&mut |prim| self.assigned(number, prim)))
            }
            (Val::Braces(parts), Ty::Prim(_)) if parts.len() == 1 => {
                self.convert(parts[0].clone(), to)
            }
            (Val::Braces(parts), &Ty::Prim(prim)) if parts.is_empty() => {
                Ok(Val::Scalar(prim, self.blank(prim)))
            }
            (Val::Braces(parts), Ty::Struct(_) | Ty::Array(..)) => self.fill(parts, to),
            (Val::Aggregate(Ty::Struct(from), parts), Ty::Struct(record))
                if from.is_like(record) =>
            {
                self.convert_parts(parts, to)
            }
            (Val::Aggregate(from @ Ty::Array(..), _), Ty::Array(..)) => {
                let (element, sizes) = to.dims();
                if from.dims().1.iter().product::<usize>() != sizes.iter().product::<usize>() {
                    return self.mismatch(&format!("`{}`", self.type_name(to)), &val);
                }
                let elements = val
                    .elements()
                    .into_iter()
                    .map(|part| self.convert(part, element))
                    .collect::<Outcome<Vec<_>>>()?;
                self.spend(elements.len())?;
                Ok(Val::from_elements(to, &elements))
            }
            (Val::Aggregate(Ty::Struct(_), _), Ty::Array(_, length)) => {
                self.convert_parts(&vec![val.clone(); *length], to)
            }
            (&Val::Memory(array), Ty::Array(..)) => {
                self.read_whole(array).and_then(|val| self.convert(val, to))
            }
            _ => self.mismatch(&format!("`{}`", self.type_name(to)), &val),
        }
    }

    /// In the 2.x dialect, a `ScalarField` or a `VectorField` that is given numbers is a `Scalar`
    /// or a `Vector`.
    pub(super) fn holding_numbers(&self, ty: &Ty, given: &[Val]) -> Option<Ty> {
        fn is_numbers(val: &Val) -> bool {
            match val {
                Val::Braces(parts) => parts.iter().any(is_numbers),
                _ => val.ty().is_some_and(|ty| !ty.has_handles()),
            }
        }
        match ty {
            _ if self.parsed.dialect != Dialect::V2 || !given.iter().any(is_numbers) => None,
            Ty::Prim(Prim::Field) => Some(Ty::Prim(self.real)),
            _ if ty.is_named("Field3") => self.symbols.resolved.get("real3").cloned(),
            _ => None,
        }
    }

    fn convert_parts(&mut self, parts: &[Val], to: &Ty) -> Outcome {
        self.spend(parts.len())?;
        let parts = parts
            .iter()
            .enumerate()
            .map(|(position, part)| self.convert(part.clone(), to.part(position)));
        Ok(Val::Aggregate(to.clone(), parts.collect::<Outcome<_>>()?))
    }

    /// An aggregate from a list of its parts or of all its scalars. `{}` and `{0}` are zero.
    fn fill(&mut self, parts: &[Val], to: &Ty) -> Outcome {
        let is_zero = |part: &Val| match *part {
            Val::Scalar(prim, value) => !prim.is_handle() && self.decided(value) == Some(false),
            _ => false,
        };
        if parts.len() == to.width() {
            self.convert_parts(parts, to)
        } else if parts.len() <= 1 && parts.iter().all(is_zero) {
            Ok(to.build(&mut |prim| self.blank(prim)))
        } else if parts.len() == to.leaves() && !to.has_handles() {
            let numbers = parts
                .iter()
                .map(|part| self.scalar(part.clone()))
                .collect::<Outcome<Vec<_>>>()?;
            Ok(to.build_numbered(|position, prim| self.assigned(numbers[position], prim)))
        } else {
            self.fail(format!(
                "`{}` is built from {} values, not {}",
                self.type_name(to),
                to.width(),
                parts.len()
            ))
        }
    }

    /// `T(arguments)`
    pub(super) fn construct(&mut self, ty: &Ty, arguments: Vec<Val>) -> Outcome {
        if ty.width() > 0
            && let Some(numbers) = self.holding_numbers(ty, &arguments)
        {
            return self.construct(&numbers, arguments);
        }
        match (ty, &arguments[..]) {
            (&Ty::Prim(handle), &[Val::Scalar(from, number)])
                if handle.is_handle() && from.is_whole() =>
            {
                self.cx.picked_handles += 1;
                Ok(Val::Scalar(handle, self.cast((from, number), Prim::Int)))
            }
            (Ty::Prim(_), [only]) => self.convert(only.clone(), ty),
            (Ty::Prim(_), _) => {
                Err(self.report(self.wrong_count(&self.type_name(ty), 1, arguments.len())))
            }
            (Ty::Struct(to), [only @ Val::Aggregate(Ty::Struct(from), _)]) if from.is_like(to) => {
                self.convert(only.clone(), ty)
            }
            (_, [only @ Val::Braces(_)]) if ty.width() > 1 => self.convert(only.clone(), ty),
            // Element [i][j][k] of a tensor is element [i][j] of its k-th argument.
            (_, [_, _, _]) if ty.is_named("Tensor") => {
                let by_row = transposed(&self.fill(&arguments, ty)?);
                Ok(Val::Aggregate(
                    ty.clone(),
                    by_row.parts().iter().map(transposed).collect(),
                ))
            }
            _ => self.fill(&arguments, ty),
        }
    }

    fn common_type(&mut self, a: &Val, b: &Val) -> Outcome<Ty> {
        match (a, b) {
            _ if a.ty().is_some() && a.ty() == b.ty() => a.ty().ok_or(Stop),
            (Val::Poison, _) | (_, Val::Poison) => Err(Stop),
            (&Val::Scalar(a, _), &Val::Scalar(b, _)) => {
                let [a, b] = [a, b].map(|prim| if prim.is_handle() { self.real } else { prim });
                Ok(Ty::Prim(a.common(b)))
            }
            (Val::Aggregate(ty, _), Val::Braces(_)) | (Val::Braces(_), Val::Aggregate(ty, _)) => {
                Ok(ty.clone())
            }
            (Val::Aggregate(like, first), Val::Aggregate(other, second))
                if first.len() == second.len() && like.is_array() == other.is_array() =>
            {
                let parts = first
                    .iter()
                    .zip(second.iter())
                    .map(|(a, b)| Ok(self.unify(a.clone(), b.clone())?.0));
                let parts = parts.collect::<Outcome<_>>()?;
                self.assemble(like, parts)?.ty().ok_or(Stop)
            }
            (
                Val::Braces(_) | Val::Memory(_),
                Val::Braces(_) | Val::Memory(_) | Val::Aggregate(..),
            )
            | (Val::Aggregate(..), Val::Memory(_)) => {
                let [a, b] = [a, b].map(|val| match *val {
                    Val::Memory(array) => self.read_whole(array),
                    _ => self.settle(val.clone()),
                });
                self.common_type(&a?, &b?)
            }
            (Val::Text(_), Val::Text(_)) => self.fail("a string cannot be chosen at run time"),
            _ if a.ty().is_none() && a == b => self.mismatch("a number or a struct", a),
            _ => self.fail(format!(
                "this is `{}` in one case and `{}` in another",
                self.describe(a),
                self.describe(b)
            )),
        }
    }

    /// Converts two values to one type.
    pub(in crate::lower) fn unify(&mut self, a: Val, b: Val) -> Outcome<(Val, Val)> {
        let (a, b) = (self.split(a)?, self.split(b)?);
        let ty = self.common_type(&a, &b)?;
        Ok((self.convert(a, &ty)?, self.convert(b, &ty)?))
    }

    /// Converts values to one type, which is `real` if there are none.
    pub(super) fn unify_all(&mut self, vals: &mut [Val]) -> Outcome<Ty> {
        let Some(mut widest) = vals.first().cloned() else {
            return Ok(Ty::Prim(self.real));
        };
        for val in vals.iter() {
            widest = self.unify(widest, val.clone())?.0;
        }
        let ty = widest.ty().ok_or(Stop)?;
        for val in vals {
            *val = self.convert(val.clone(), &ty)?;
        }
        Ok(ty)
    }
}
