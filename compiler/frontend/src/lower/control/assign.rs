//! Declarations and assignments.

use alfven_ir::{Command, ParameterId, ParameterKind};
use std::mem;
use std::rc::Rc;

use crate::ast::{self, BinaryOp, Declarator, Expr, ExprKind, QualifierKind, Qualifiers};
use crate::diagnostic::Diagnostic;
use crate::lower::context::Role;
use crate::lower::declare::{Binding, Level, Symbol};
use crate::lower::eval::{Step, reaches_memory};
use crate::lower::stored::Stored;
use crate::lower::{Lowerer, Outcome, Stop, Ty, Val};
use crate::source::Span;

impl<'a> Lowerer<'a> {
    pub(super) fn declare(
        &mut self,
        qualifiers: &Qualifiers,
        ty: Option<&ast::Type>,
        declarators: &'a [Declarator],
    ) {
        if qualifiers.has(QualifierKind::Shared) {
            self.unsupported("`__shared__` memory");
        }
        let role = if qualifiers.has(QualifierKind::Const) {
            Role::Constant
        } else {
            Role::Variable
        };
        for Declarator { name, dims, init } in declarators {
            let val = self
                .initial_value(ty, dims, init.as_ref())
                .unwrap_or(Val::Poison);
            if init.is_some() {
                self.warn_if_unread(&name.name, name.span);
            }
            self.add_local(&name.name, name.span, role, val);
        }
    }

    /// The value of a local or a constant. With an array as its value, `ty` is that of an element.
    pub(in crate::lower) fn initial_value(
        &mut self,
        ty: Option<&ast::Type>,
        dims: &'a [Expr],
        init: Option<&'a Expr>,
    ) -> Outcome {
        let Some(written) = ty else {
            return match init {
                Some(init) => self.expr_in_place(init).and_then(|val| self.storable(val)),
                None => self.fail("a declaration needs a type or a value"),
            };
        };
        let element = self.named_type(&written.name)?;
        let val = init
            .map(|init| self.initialiser(init, &element))
            .transpose()?;
        if let Some(Val::Memory(array)) = val
            && written.is_array
            && dims.is_empty()
            && self.storage.memory(array).fixed_sizes().is_none()
        {
            return Ok(Val::Memory(array));
        }
        let sizes = match &val {
            _ if !dims.is_empty() => self.sizes(dims)?,
            Some(Val::Braces(parts)) if written.is_array || lists_elements(parts, &element) => {
                vec![parts.len()]
            }
            Some(Val::Aggregate(ty, _)) => ty.dims().1,
            Some(Val::Stored(stored)) => stored.ty.dims().1,
            Some(Val::Memory(array)) => self
                .storage
                .memory(*array)
                .fixed_sizes()
                .unwrap_or_default(),
            _ => Vec::new(),
        };
        let ty = Ty::array(element, &sizes);
        let ty = match self.is_stored(&ty) {
            true if val.is_none() => return Ok(self.allocate_stored(&ty)?.into()),
            true => self.check_size(&ty).map(|()| ty)?,
            false => self.within_limits(ty)?,
        };
        if let Some((init, val)) = init.zip(val.as_ref()) {
            self.check_declared_integer(init, val, &ty);
        }
        match val {
            Some(val) => self.convert_in_place(val, &ty),
            None => Ok(ty.build(&mut |prim| self.blank(prim))),
        }
    }

    /// What a local without a type holds. Arrays are values, so one in memory is copied if it can be.
    fn storable(&mut self, val: Val) -> Outcome {
        match val {
            Val::Void => self.mismatch("a value", &val),
            Val::Memory(array) if self.storage.memory(array).fixed_sizes().is_some() => {
                match self.copy_of_global(array)? {
                    Val::Memory(_) => self.read_whole(array),
                    copy => Ok(copy),
                }
            }
            _ => self.settle(val),
        }
    }

    pub(super) fn assignment(
        &mut self,
        place: &'a Expr,
        op: Option<BinaryOp>,
        value: &'a Expr,
    ) -> Outcome<()> {
        let val = self.expr_in_place(value);
        match self.new_name(place).filter(|_| op.is_none()) {
            Some(name) => {
                let val = val
                    .and_then(|val| self.storable(val))
                    .unwrap_or(Val::Poison);
                let role = if is_integer_literal(value) {
                    Role::FromLiteral
                } else {
                    Role::Variable
                };
                self.warn_if_unread(name, place.span);
                self.add_local(name, place.span, role, val);
                Ok(())
            }
            None => self.assign(place, op, val?),
        }
    }

    pub(super) fn unpack(&mut self, places: &'a [Expr], value: &'a Expr) {
        let val = self
            .expr(value)
            .and_then(|val| self.storable(val))
            .and_then(|val| match val.parts().len() {
                count if count == places.len() => Ok(val),
                _ => self.mismatch(&format!("a struct of {} members", places.len()), &val),
            });
        for (position, place) in places.iter().enumerate() {
            let part = val
                .as_ref()
                .map_or(Val::Poison, |val| val.parts()[position].clone());
            match self.new_name(place) {
                Some(name) => _ = self.add_local(name, place.span, Role::Variable, part),
                None => _ = self.assign(place, None, part),
            }
        }
    }

    /// The name that an assignment to `place` declares. Only a global from earlier in the text stops it.
    fn new_name(&self, place: &'a Expr) -> Option<&'a str> {
        let ExprKind::Name(name) = &place.kind else {
            return None;
        };
        let function = self.frame().function.as_ref()?;
        let is_global = match self.symbols.values.get(&**name) {
            Some(&Symbol::Global(index)) => {
                let global = self.symbols.globals[index];
                let is_alias =
                    global.is_const && global.level != Level::User || global.is_on_demand();
                let is_earlier =
                    global.order < function.order && function.level == Level::User && !is_alias;
                is_earlier || self.is_assigned_in_steps(global)
            }
            Some(Symbol::Enumerator(..)) => false,
            None if self.is_in_steps() && is_clock(name) => true,
            None => function.level == Level::User && self.storage.parts.contains_key(&**name),
        };
        (self.frame().find(name).is_none() && !is_global).then_some(name)
    }

    fn assign(&mut self, place: &'a Expr, op: Option<BinaryOp>, val: Val) -> Outcome<()> {
        let (root, steps) = self.path(place)?;
        let ExprKind::Name(name) = &root.kind else {
            return self.fail("this cannot be assigned to");
        };
        let slot = self.frame().find(name);
        if let Some(Binding::Parameter(parameter, _)) =
            self.global_binding(name).filter(|_| self.is_in_steps())
        {
            return self.assign_parameter(parameter, root, &steps, op, val);
        }
        let mut old = match (slot, self.global_binding(name)) {
            (None, Some(Binding::Memory(array))) => Val::Memory(array),
            _ => self.expr_in_place(root)?,
        };
        let picks = self.picks_to_keep(&old);
        for (position, step) in steps.iter().enumerate() {
            if reaches_memory(&old, &steps[position..]) {
                return self.assign_in_memory(&old, &steps[position..], op, val);
            }
            if let (Val::Aggregate(ty, _), Step::Index(Val::Scalar(_, index), _)) = (&old, step)
                && self.constant(*index).is_none()
            {
                self.prefer_memory(ty, *index)?;
            }
            old = self.step(old, step)?;
        }
        self.cx.picked_elements = self.cx.picked_elements.min(picks);
        let Some(slot) = slot else {
            return match old {
                Val::Memory(_) => self.assign_in_memory(&old, &[], op, val),
                _ => Err(self.report(self.read_only_global(name, root.span, &old))),
            };
        };
        self.check_local(slot, root.span, &old, op, &val)?;
        if let Val::Stored(variable) = self.cx.state.locals[slot].clone() {
            return self.assign_stored(&variable, &steps, old, op, val);
        }
        let new = self.updated(old, op, val)?;
        self.prefer_memory_for(&new)?;
        let mut local = mem::replace(&mut self.cx.state.locals[slot], Val::Poison);
        let result = self.put(&mut local, &steps, &new);
        self.cx.state.locals[slot] = local;
        result
    }

    /// `old` is the part of the variable that `steps` lead to.
    fn assign_stored(
        &mut self,
        variable: &Stored,
        steps: &[Step<'a>],
        old: Val,
        op: Option<BinaryOp>,
        val: Val,
    ) -> Outcome<()> {
        let mut place = variable.clone();
        for step in steps {
            if let Some(index) = self.position_in(&place.ty, step)? {
                place = self.stored_part(&place, index);
            }
        }
        let new = match op {
            Some(op) => self.binary(op, old, val)?,
            None => val,
        };
        let new = match new {
            Val::Scalar(..) if place.ty.is_array() => self.decay(new)?,
            _ => self.convert_in_place(new, &place.ty)?,
        };
        self.store(&place, &new)
    }

    /// An assignment to an input, in a `ComputeSteps`.
    fn assign_parameter(
        &mut self,
        parameter: ParameterId,
        root: &'a Expr,
        steps: &[Step<'a>],
        op: Option<BinaryOp>,
        val: Val,
    ) -> Outcome<()> {
        if self.model[parameter].kind != ParameterKind::Input && !self.frame().is_prelude() {
            let error = self.error_at(
                root.span,
                format!(
                    "cannot assign to the parameter `{}`",
                    self.model[parameter].name
                ),
            );
            return Err(self.report(error.help("a `ComputeSteps` can assign to an `input` or an `output`; give a type to declare a local of this name")));
        }
        let mut whole = self.expr(root)?;
        let old = steps
            .iter()
            .try_fold(whole.clone(), |part, step| self.step(part, step))?;
        let new = self.updated(old, op, val)?;
        self.put(&mut whole, steps, &new)?;
        self.cx
            .b
            .command(Command::Give(parameter), whole.leaves(), self.cx.guard);
        Ok(())
    }

    fn read_only_global(&self, name: &str, span: Span, old: &Val) -> Diagnostic {
        let error = self.error_at(span, format!("cannot assign to the global `{name}`"));
        match old.ty() {
            _ if self.is_in_steps() && is_clock(name) => error.help("the clock moves by itself, by the time step after each step"),
            _ if self.is_in_steps() => error.help("a `ComputeSteps` can assign to an `input` or an `output`, and call a kernel that writes a field"),
            Some(ty) if ty.is_handles() => error.help(format!("use `write({name}, ...)` to give it a new value")),
            _ => error.help("globals other than `gmem` arrays are read-only; give a type to declare a local of this name"),
        }
    }

    fn check_local(
        &mut self,
        slot: usize,
        span: Span,
        old: &Val,
        op: Option<BinaryOp>,
        new: &Val,
    ) -> Outcome<()> {
        let local = &self.frame().locals[slot];
        let (name, declared) = (local.name, local.span);
        let is_handle = |val: &Val| val.ty().is_some_and(|ty| ty.is_handles());
        let error = match local.role {
            Role::Constant => {
                self.error_at(span, format!("cannot assign to the constant `{name}`"))
            }
            Role::Parameter => self
                .error_at(span, format!("cannot assign to the parameter `{name}`"))
                .help(if is_handle(old) {
                    "use `write` to give a field a new value"
                } else {
                    "copy it to a local first"
                }),
            _ if is_handle(old) && (op.is_some() || new.ty().is_some() && !is_handle(new)) => self
                .error_at(span, format!("`{name}` holds a handle, not a number"))
                .help("start it from `value(...)`, or give it a type such as `real` or `real3`"),
            Role::FromLiteral if matches!(new, Val::Scalar(prim, _) if !prim.is_whole()) => {
                let warning = Diagnostic::warning(
                    self.at,
                    format!("a real is cut to an integer here, because `{name}` is an `int`"),
                );
                let warning = warning.related(declared, "an integer literal made it `int`");
                self.warn(warning.help("write the literal as a real, such as `0.0`"));
                return Ok(());
            }
            _ => return Ok(()),
        };
        Err(self.report(error.related(declared, "declared here")))
    }

    /// What a place that holds `old` holds after the assignment.
    pub(in crate::lower) fn updated(
        &mut self,
        old: Val,
        op: Option<BinaryOp>,
        val: Val,
    ) -> Outcome {
        let ty = old.ty();
        let new = match op {
            Some(op) => self.binary(op, old.clone(), val)?,
            None => val,
        };
        match (ty, &old, &new) {
            (Some(ty), ..) => self.convert(new, &ty),
            (None, Val::Poison, _) => Err(Stop),
            (None, Val::Text(_), Val::Text(_)) | (None, Val::Memory(_), Val::Memory(_)) => Ok(new),
            (None, ..) => self.fail(format!("a `{}` cannot be assigned to", self.describe(&old))),
        }
    }

    /// Replaces the part of `target` that `steps` lead to. They have been checked by reading it.
    pub(in crate::lower) fn put(
        &mut self,
        target: &mut Val,
        steps: &[Step<'a>],
        new: &Val,
    ) -> Outcome<()> {
        let Some((step, rest)) = steps.split_first() else {
            *target = new.clone();
            return Ok(());
        };
        let Val::Aggregate(ty, parts) = target else {
            return self.fail("this cannot be assigned to");
        };
        let index = match step {
            Step::Member(name) => match self.member_position(ty, name)? {
                Some(position) => self.int(position),
                None => return self.put(target, rest, new),
            },
            Step::Index(index, _) => self.index(index)?,
        };
        if let Some(position) = self.constant(index) {
            let part = Rc::make_mut(parts).get_mut(position.as_i32() as usize);
            return part.map_or(Ok(()), |part| self.put(part, rest, new));
        }
        self.spend(parts.len())?;
        for (position, part) in Rc::make_mut(parts).iter_mut().enumerate() {
            let mut changed = part.clone();
            self.put(&mut changed, rest, new)?;
            let is_this = self.equals(index, position);
            *part = self.select(is_this, &changed, part);
        }
        Ok(())
    }
}

/// Whether braces hold several values of type `element`, and not the members of one.
fn lists_elements(parts: &[Val], element: &Ty) -> bool {
    match element {
        Ty::Prim(_) => parts.len() > 1,
        _ => parts
            .first()
            .is_some_and(|part| part.ty().as_ref() == Some(element)),
    }
}

fn is_integer_literal(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Unary(_, operand) => is_integer_literal(operand),
        kind => matches!(kind, ExprKind::Int(_)),
    }
}

fn is_clock(name: &str) -> bool {
    matches!(name, "AC_step" | "AC_time")
}
