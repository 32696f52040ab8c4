//! The names of the locals of one call. Their values are in the [`VertexState`](crate::lower::emit::VertexState).

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::lower::emit::Locals;
use crate::lower::stored::{LocalUsage, placement};
use crate::lower::symbols::{Callable, Level, Mentions};
use crate::lower::{Lowering, Val};
use crate::source::Span;

pub struct Local<'a> {
    pub name: &'a str,
    pub span: Span,
    pub role: LocalRole,
    /// The slot of the outer local of the same name, which this one hides.
    hidden: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LocalRole {
    Variable,
    /// A variable whose type is `int` because it was first given an integer literal.
    FromLiteral,
    Constant,
    Parameter,
    /// A parameter of the 2.x dialect, which the function may change.
    Argument,
}

/// The locals that code can name. The default is the scope outside all functions, which has none.
#[derive(Default)]
pub struct Scope<'a> {
    function: Option<Rc<Callable<'a>>>,
    /// A local's index here is its *slot*, which is also the index of its value.
    locals: Vec<Local<'a>>,
    visible: FxHashMap<&'a str, usize>,
}

impl<'a> Scope<'a> {
    pub fn of(function: Rc<Callable<'a>>) -> Self {
        Scope {
            function: Some(function),
            ..Scope::default()
        }
    }

    pub fn function(&self) -> Option<&Callable<'a>> {
        self.function.as_deref()
    }

    pub fn locals(&self) -> &[Local<'a>] {
        &self.locals
    }

    /// The slot of the local that `name` means here.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.visible.get(name).copied()
    }

    /// Declares a local that holds `val`, and gives its slot.
    pub fn add(
        &mut self,
        cx: &mut Lowering,
        name: &'a str,
        span: Span,
        role: LocalRole,
        val: Val,
    ) -> usize {
        let usage = match role {
            LocalRole::Variable | LocalRole::Argument if self.is_assigned_to(name) => {
                LocalUsage::Changed
            }
            LocalRole::Parameter | LocalRole::Argument => LocalUsage::Borrowed,
            _ => LocalUsage::Unchanged,
        };
        let val = placement::placed(cx, usage, val).unwrap_or(Val::Poison);
        let slot = self.locals.len();
        let hidden = self.visible.insert(name, slot);
        self.locals.push(Local {
            name,
            span,
            role,
            hidden,
        });
        cx.code.state.locals.push(val);
        slot
    }

    /// Ends the life of all but the first `kept` locals.
    pub fn truncate(&mut self, values: &mut Locals, kept: usize) {
        for local in self.locals.drain(kept..).rev() {
            match local.hidden {
                Some(slot) => self.visible.insert(local.name, slot),
                None => self.visible.remove(local.name),
            };
        }
        values.truncate(kept);
    }

    /// The names in the text of the function, if it is the user's.
    pub fn users_mentions(&self) -> Option<&Mentions<'a>> {
        self.function()
            .filter(|function| function.level == Level::User)?
            .mentions()
    }

    /// Whether the function assigns to this name, or to a part of it.
    fn is_assigned_to(&self, name: &str) -> bool {
        self.function()
            .and_then(Callable::mentions)
            .is_some_and(|mentions| mentions.changed.contains(name))
    }

    /// The first place where the function sets a local of this name.
    pub fn first_assignment(&self, name: &str) -> Option<Span> {
        self.users_mentions()?.assigned.get(name).copied()
    }
}
