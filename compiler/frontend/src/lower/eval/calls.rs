//! Inlines calls.

use std::rc::Rc;

use super::Pattern;
use super::overloads::Match;
use crate::ast::{self, Ident};

use crate::lower::builtin;
use crate::lower::context::Frame;
use crate::lower::declare::{Callee, Definition, Level};
use crate::lower::{Lowerer, Outcome, Prim, Stop, Ty, Val};

impl<'a> Lowerer<'a> {
    pub(in crate::lower) fn call_expr(&mut self, call: &'a ast::Call) -> Outcome {
        if let Some(result) = self.special_form(call) {
            return result;
        }
        let arguments = self.arguments_in_place(&call.args)?;
        self.call(&call.callee, &arguments)
    }

    /// Whether some definition of `name` has this many parameters.
    pub(in crate::lower) fn takes(&self, name: &str, count: usize) -> bool {
        let overloads = self
            .symbols
            .functions
            .get(name)
            .into_iter()
            .flat_map(|overloads| overloads.iter());
        overloads
            .filter_map(|definition| definition.function())
            .any(|function| function.params.len() == count)
    }

    pub(in crate::lower) fn call(&mut self, callee: &Ident, arguments: &[Val]) -> Outcome {
        let overloads = self
            .symbols
            .functions
            .get(&*callee.name)
            .cloned()
            .unwrap_or_default();
        self.spend(overloads.len() / 4)?;
        // What a model defines never changes what the prelude does.
        let highest = if self.frame().is_prelude() {
            Level::Prelude
        } else {
            Level::User
        };
        let visible = overloads
            .iter()
            .filter(|definition| definition.level <= highest);
        let mut matches: Vec<Match> = visible
            .filter_map(|definition| self.try_match(definition, arguments))
            .collect();
        matches.sort_by_key(|candidate| candidate.rank);
        let are_scalars = arguments
            .iter()
            .all(|argument| matches!(argument, Val::Scalar(..)));
        if matches
            .first()
            .is_none_or(|best| best.rank.is_numeric && are_scalars)
            && let Some(intrinsic) = builtin::find(&callee.name)
            && (matches.is_empty() || intrinsic.takes(arguments.len()))
        {
            return self.intrinsic(&callee.name, intrinsic, arguments);
        }
        let Some(best) = matches.first() else {
            return self.unmatched(callee, &overloads, arguments);
        };
        let tied: Vec<_> = matches
            .iter()
            .filter(|other| other.rank == best.rank)
            .map(|other| other.definition.clone())
            .collect();
        if tied.len() > 1 && best.mapped.is_empty() && best.definition.level == Level::User {
            let error = self.error(format!(
                "the call `{}` is ambiguous",
                self.describe_call(&callee.name, arguments)
            ));
            return Err(self.report(self.with_candidates(error, "these fit equally well:", &tied)));
        }
        match best.mapped[..] {
            [] => self.inline(&best.definition, arguments),
            _ => self.call_per_part(callee, arguments, &best.mapped),
        }
    }

    /// Calls an elemental function for each member or element of the leading argument.
    fn call_per_part(&mut self, callee: &Ident, arguments: &[Val], mapped: &[usize]) -> Outcome {
        if let Some(array) = self.call_per_stored_element(callee, arguments, mapped)? {
            return Ok(array);
        }
        let mut arguments = arguments.to_vec();
        for &position in mapped {
            arguments[position] = match arguments[position] {
                Val::Memory(array) => self.read_whole(array)?,
                ref other => self.split(other.clone())?,
            };
        }
        let like = arguments[mapped[0]].ty().ok_or(Stop)?;
        let is_same_kind = |position: &&usize| {
            arguments[**position]
                .ty()
                .is_some_and(|ty| ty.is_array() == like.is_array())
        };
        let split: Vec<usize> = mapped.iter().filter(is_same_kind).copied().collect();
        if split
            .iter()
            .any(|&position| arguments[position].parts().len() != like.width())
        {
            return self.fail(format!(
                "the arguments of `{}` have different numbers of parts",
                self.describe_call(&callee.name, &arguments)
            ));
        }
        let mut results = Vec::new();
        for part in 0..like.width() {
            let mut one = arguments.clone();
            for &position in &split {
                one[position] = arguments[position].parts()[part].clone();
            }
            let result = self.nested(|this| this.call(callee, &one))?;
            results.push(self.split(result)?);
        }
        self.assemble(&like, results)
    }

    /// As a loop, if the leading argument is a stored array and the function only computes.
    fn call_per_stored_element(
        &mut self,
        callee: &Ident,
        arguments: &[Val],
        mapped: &[usize],
    ) -> Outcome<Option<Val>> {
        let is_array = |&&position: &&usize| match &arguments[position] {
            Val::Memory(_) => true,
            other => other.ty().is_some_and(|ty| ty.is_array()),
        };
        let arrays: Vec<usize> = mapped.iter().filter(is_array).copied().collect();
        let has_handles =
            |&position: &usize| arguments[position].ty().is_some_and(|ty| ty.has_handles());
        if !matches!(arguments[mapped[0]], Val::Stored(_))
            || arrays.first() != mapped.first()
            || arrays.iter().any(has_handles)
        {
            return Ok(None);
        }
        let operands: Vec<Val> = arrays
            .iter()
            .map(|&position| arguments[position].clone())
            .collect();
        self.map_stored(&operands, &|this, elements| {
            let mut one = arguments.to_vec();
            for (&position, element) in arrays.iter().zip(elements) {
                one[position] = element.clone();
            }
            this.nested(|this| this.call(callee, &one))
        })
    }

    fn inline(&mut self, definition: &Rc<Definition<'a>>, arguments: &[Val]) -> Outcome {
        let function = match definition.callee {
            Callee::Function(function) => function,
            Callee::Stencil(stencil) => {
                let target = self.pass(arguments[0].clone(), &Pattern::Handle)?;
                return self.apply_stencil(definition, stencil, &target);
            }
            Callee::Intrinsic(_) => unreachable!("a declaration matches no call"),
        };
        if self
            .frames
            .iter()
            .filter_map(|frame| frame.function.as_ref())
            .any(|open| Rc::ptr_eq(open, definition))
        {
            return self.fail(format!(
                "`{}` calls itself, and functions cannot be recursive",
                definition.name()
            ));
        }
        let patterns = self.patterns(definition).ok_or(Stop)?;
        let passed = arguments
            .iter()
            .zip(patterns)
            .map(|(argument, pattern)| self.pass(argument.clone(), pattern));
        let passed = passed.collect::<Outcome<Vec<Val>>>()?;
        let frame = Frame::of(definition.clone(), Some((self.at, passed.clone())));
        self.in_frame(frame, |this| this.function_body(function, passed))
    }

    fn pass(&mut self, argument: Val, pattern: &Pattern) -> Outcome {
        match (pattern, &argument) {
            (Pattern::Handle | Pattern::Of(Ty::Prim(Prim::Field)), Val::Scalar(Prim::Int, _))
                if self.symbols.numbers_are_fields =>
            {
                self.construct(&Ty::Prim(Prim::Field), vec![argument])
            }
            (Pattern::Of(ty), _) => self.convert_in_place(argument, ty),
            (Pattern::ArrayOf(element), Val::Aggregate(..) | Val::Stored(_)) => {
                let sizes = argument.ty().ok_or(Stop)?.dims().1;
                self.convert_in_place(argument, &Ty::array(element.clone(), &sizes))
            }
            _ => self.settle(argument),
        }
    }
}
