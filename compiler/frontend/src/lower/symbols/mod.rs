//! Which declaration each global name means. The table is made once, by [`collect()`], and is then only read.

mod collect;
mod mentions;

use std::cell::OnceCell;
use std::rc::Rc;

use alfven_ir::{ArrayId, ArrayKind, Item, Model, ParameterId, ParameterKind};
use rustc_hash::FxHashMap;

use super::Ty;
use super::report::Findings;
use crate::ast::{self, Ident, QualifierKind, QualifierKind as Q};
use crate::diagnostic::Diagnostic;
use crate::source::{FileId, SourceMap, Span};
use crate::syntax::Parsed;
pub use collect::collect;
pub use mentions::{Mentions, names_in};

/// What a parameter takes.
#[derive(Clone, PartialEq)]
pub enum Pattern {
    Any,
    Of(Ty),
    /// An array of any size.
    ArrayOf(Ty),
    /// A profile along any axes.
    Profile,
    /// A field or a profile, as a stencil does.
    Handle,
}

/// Who wrote a definition. One of a higher level hides one of a lower level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Prelude,
    /// The embedded library, or a `stdlib` folder on disk.
    Library,
    User,
}

#[derive(Clone, Copy)]
pub enum Callee<'a> {
    Function(&'a ast::Function),
    Stencil(&'a ast::Stencil),
    Intrinsic(&'a ast::Intrinsic),
}

/// Something that can be called, or a kernel.
pub struct Callable<'a> {
    pub callee: Callee<'a>,
    pub level: Level,
    /// Its position among the items of the model.
    pub order: usize,
    /// What its parameters take; `None` if one has a type that nothing can have.
    pub patterns: OnceCell<Option<Vec<Pattern>>>,
    mentions: OnceCell<Mentions<'a>>,
}

impl<'a> Callable<'a> {
    pub fn new(callee: Callee<'a>, level: Level, order: usize) -> Self {
        Callable {
            callee,
            level,
            order,
            patterns: OnceCell::new(),
            mentions: OnceCell::new(),
        }
    }

    /// The names in its text, if it is a function.
    pub fn mentions(&self) -> Option<&Mentions<'a>> {
        let function = self.function()?;
        Some(self.mentions.get_or_init(|| Mentions::of(&function.body)))
    }

    pub fn ident(&self) -> &'a Ident {
        match self.callee {
            Callee::Function(function) => &function.name,
            Callee::Stencil(stencil) => &stencil.name,
            Callee::Intrinsic(intrinsic) => &intrinsic.name,
        }
    }

    pub fn name(&self) -> &'a str {
        &self.ident().name
    }

    pub fn function(&self) -> Option<&'a ast::Function> {
        match self.callee {
            Callee::Function(function) => Some(function),
            _ => None,
        }
    }

    /// The types of its parameters as written; an untyped one is empty.
    fn signature(&self) -> Vec<(&'a str, bool)> {
        let written = |param: &'a ast::Param| {
            param
                .ty
                .as_ref()
                .map_or(("", false), |ty| (&*ty.name.name, ty.is_array))
        };
        self.function().map_or(vec![("Field", false)], |function| {
            function.params.iter().map(written).collect()
        })
    }
}

#[derive(Clone, Copy)]
pub struct GlobalSymbol<'a> {
    pub declaration: &'a ast::Global,
    /// Its own initialiser, or that of the declaration which it repeats.
    pub value: Option<&'a ast::Expr>,
    pub is_const: bool,
    pub level: Level,
    pub order: usize,
}

impl GlobalSymbol<'_> {
    /// Whether it becomes part of a model only if the model uses it.
    pub fn is_on_demand(&self) -> bool {
        self.level == Level::Prelude && self.declaration.qualifiers.has(QualifierKind::Dead)
    }
}

#[derive(Clone, Copy)]
pub enum Symbol {
    /// An index into [`Symbols::globals`].
    Global(usize),
    /// An index into [`Symbols::enums`], and which constant.
    Enumerator(usize, usize),
}

#[derive(Clone, Copy)]
pub enum TypeSymbol<'a> {
    Struct(&'a ast::Struct),
    Enum(usize),
}

pub struct Symbols<'a> {
    pub parsed: &'a Parsed,
    /// Globals and the constants of enums.
    pub values: FxHashMap<&'a str, Symbol>,
    pub globals: Vec<GlobalSymbol<'a>>,
    pub enums: Vec<&'a ast::Enum>,
    pub types: FxHashMap<&'a str, TypeSymbol<'a>>,
    pub functions: FxHashMap<&'a str, Rc<Vec<Rc<Callable<'a>>>>>,
    pub kernels: FxHashMap<&'a str, Rc<Callable<'a>>>,
    pub rays: FxHashMap<&'a str, &'a ast::Ray>,
    /// Whether an `int` may stand for a field, as it did before there were `ComputeSteps`.
    pub numbers_are_fields: bool,
    prelude: [Option<FileId>; 2],
}

/// Whether `span` is in a `stdlib` folder that does not hold the main file too.
fn is_library_on_disk(sources: &SourceMap, span: Span) -> bool {
    let marks = |span| {
        let parts = sources
            .file_of(span)
            .path
            .iter()
            .flat_map(|path| path.iter());
        parts
            .filter(|part| *part == "stdlib" || *part == "standalone_params.h")
            .count()
    };
    sources
        .causes(span)
        .last()
        .is_some_and(|outermost| marks(span) > marks(outermost.site()))
}

impl<'a> Symbols<'a> {
    /// Whether `new` replaces `old`. Two of the user's own are an error, unless they are one text
    /// that was included twice.
    pub fn replaces(&self, new: &Ident, old: Span, findings: &mut Findings) -> bool {
        let sources = &self.parsed.sources;
        let levels = (self.level_of(new.span), self.level_of(old));
        let is_same_text = new.span.range() == old.range()
            && sources.file_of(new.span).text == sources.file_of(old).text;
        if levels == (Level::User, Level::User) && !is_same_text {
            let error = Diagnostic::error(new.span, format!("`{}` is defined twice", new.name));
            findings.add_error(error.related(old, "first defined here"));
        }
        levels.0 > levels.1
    }

    /// The parameters and the arrays of parameters that are declared `run_const`.
    pub fn run_constants(&self, model: &Model) -> impl Iterator<Item = Item> {
        let parameters =
            ParameterId::all(model).filter(|&id| model[id].kind == ParameterKind::RunConstant);
        let arrays = ArrayId::all(model).filter(|&id| {
            model[id].kind == ArrayKind::Parameter && self.is_run_const(&model[id].name)
        });
        (parameters.map(Item::Parameter)).chain(arrays.map(Item::Array))
    }

    /// Whether some definition of `name` has this many parameters.
    pub fn takes(&self, name: &str, count: usize) -> bool {
        let overloads = self
            .functions
            .get(name)
            .into_iter()
            .flat_map(|overloads| overloads.iter());
        overloads
            .filter_map(|definition| definition.function())
            .any(|function| function.params.len() == count)
    }

    /// The globals that no other declaration hides, in text order.
    pub fn standing_globals(&self) -> Vec<usize> {
        let stands = |&index: &usize| {
            matches!(self.values[self.name_of(index)], Symbol::Global(standing) if standing == index)
                && !self.globals[index].is_on_demand()
        };
        (0..self.globals.len()).filter(stands).collect()
    }

    pub fn name_of(&self, global: usize) -> &'a str {
        &self.globals[global].declaration.declarator.name.name
    }

    pub fn is_run_const(&self, name: &str) -> bool {
        matches!(self.values.get(name), Some(&Symbol::Global(index))
            if self.globals[index].declaration.qualifiers.has(Q::RunConst))
    }

    pub fn level_of(&self, span: Span) -> Level {
        let sources = &self.parsed.sources;
        if self.prelude.contains(&Some(sources.file_id(span))) {
            Level::Prelude
        } else if !sources.is_user(span) || is_library_on_disk(sources, span) {
            Level::Library
        } else {
            Level::User
        }
    }
}
