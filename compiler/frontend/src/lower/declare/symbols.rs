//! Gathers every name, and settles which of two declarations stands.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ast::{self, Ident, Item, QualifierKind};
use crate::diagnostic::Diagnostic;
use crate::lower::eval::Pattern;
use crate::lower::lints::Mentions;
use crate::lower::{Lowerer, Ty};
use crate::source::{FileId, SourceMap, Span};

/// Whose a definition is. A higher one hides a lower one.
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
pub struct Definition<'a> {
    pub callee: Callee<'a>,
    pub level: Level,
    /// Its position among the items of the model.
    pub order: usize,
    /// What its parameters take; `None` if one has a type that nothing can have.
    pub patterns: OnceCell<Option<Vec<Pattern>>>,
    pub mentions: OnceCell<Mentions<'a>>,
}

impl<'a> Definition<'a> {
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
pub struct Global<'a> {
    pub declaration: &'a ast::Global,
    /// Its own initialiser, or that of the declaration which it repeats.
    pub value: Option<&'a ast::Expr>,
    pub is_const: bool,
    pub level: Level,
    pub order: usize,
}

impl Global<'_> {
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

#[derive(Default)]
pub struct Symbols<'a> {
    pub values: FxHashMap<&'a str, Symbol>,
    pub globals: Vec<Global<'a>>,
    pub enums: Vec<&'a ast::Enum>,
    pub types: FxHashMap<&'a str, TypeSymbol<'a>>,
    pub functions: FxHashMap<&'a str, Rc<Vec<Rc<Definition<'a>>>>>,
    pub kernels: FxHashMap<&'a str, Rc<Definition<'a>>>,
    /// The errors of the library's kernels, which count only if the model calls them.
    pub faults: FxHashMap<&'a str, Vec<Diagnostic>>,
    pub rays: FxHashMap<&'a str, &'a ast::Ray>,
    /// The types resolved so far.
    pub resolved: FxHashMap<&'a str, Ty>,
    /// Every struct, by the names of its members; the earliest comes first.
    pub by_members: FxHashMap<String, Vec<Ty>>,
    /// The names whose definitions are being evaluated.
    pub in_progress: FxHashSet<Span>,
    /// Whether an `int` may stand for a field, as it did before there were `ComputeSteps`.
    pub numbers_are_fields: bool,
    prelude: [Option<FileId>; 2],
}

impl<'a> Lowerer<'a> {
    pub(in crate::lower) fn level_of(&self, span: Span) -> Level {
        let sources = &self.parsed.sources;
        if self.symbols.prelude.contains(&Some(sources.file_id(span))) {
            Level::Prelude
        } else if !sources.is_user(span) || is_library_on_disk(sources, span) {
            Level::Library
        } else {
            Level::User
        }
    }

    pub(in crate::lower) fn collect_symbols(&mut self) {
        let items = &self.parsed.model.items;
        self.symbols.prelude =
            crate::library::PRELUDE.map(|name| self.parsed.sources.embedded(name));
        self.symbols.numbers_are_fields = !items
            .iter()
            .any(|item| matches!(item, Item::ComputeSteps(_)));
        for (order, item) in items.iter().enumerate() {
            match item {
                Item::Global(global) => self.add_global(global, order),
                Item::Function(function) => self.add_callee(Callee::Function(function), order),
                Item::Stencil(stencil) => self.add_callee(Callee::Stencil(stencil), order),
                Item::Intrinsic(intrinsic) => self.add_callee(Callee::Intrinsic(intrinsic), order),
                Item::Struct(record) => _ = self.add_type(&record.name, TypeSymbol::Struct(record)),
                Item::Enum(definition) => self.add_enum(definition),
                Item::Ray(ray) => self.add_ray(ray),
                Item::BoundConds(_) | Item::ComputeSteps(_) => {}
            }
        }
        self.findings.settle_all();
    }

    /// Whether `new` replaces `old`. Two of the user's own are an error, unless they are one text
    /// that was included twice.
    pub(super) fn replaces(&mut self, new: &Ident, old: Span) -> bool {
        let sources = &self.parsed.sources;
        let levels = (self.level_of(new.span), self.level_of(old));
        let is_same_text = new.span.range() == old.range()
            && sources.file_of(new.span).text == sources.file_of(old).text;
        if levels == (Level::User, Level::User) && !is_same_text {
            let error = self.error_at(new.span, format!("`{}` is defined twice", new.name));
            self.report(error.related(old, "first defined here"));
        }
        levels.0 > levels.1
    }

    fn symbol_span(&self, symbol: Symbol) -> Span {
        match symbol {
            Symbol::Global(index) => self.symbols.globals[index].declaration.declarator.name.span,
            Symbol::Enumerator(index, position) => {
                self.symbols.enums[index].constants[position].0.span
            }
        }
    }

    fn add_value(&mut self, name: &'a Ident, symbol: Symbol) {
        let old = self
            .symbols
            .values
            .get(&*name.name)
            .map(|&old| self.symbol_span(old));
        if old.is_none_or(|old| self.replaces(name, old)) {
            self.symbols.values.insert(&name.name, symbol);
        }
    }

    fn add_global(&mut self, declaration: &'a ast::Global, order: usize) {
        let name = &declaration.declarator.name;
        let new = Global {
            declaration,
            value: declaration.declarator.init.as_ref(),
            is_const: [QualifierKind::Const, QualifierKind::Constexpr]
                .iter()
                .any(|&kind| declaration.qualifiers.has(kind)),
            level: self.level_of(name.span),
            order,
        };
        let Some(&Symbol::Global(index)) = self.symbols.values.get(&*name.name) else {
            self.symbols.globals.push(new);
            return self.add_value(name, Symbol::Global(self.symbols.globals.len() - 1));
        };
        let old = self.symbols.globals[index];
        let overrides = |global: Global| global.declaration.qualifiers.has(QualifierKind::Override);
        let new_stands = match (overrides(new), overrides(old)) {
            (true, false) => true,
            (false, true) => false,
            _ if (new.level, old.level) == (Level::Library, Level::Library) => true,
            _ if new.level == old.level && self.repeats_parameter(new, old) => false,
            _ => self.replaces(name, old.declaration.declarator.name.span),
        };
        self.symbols.globals[index] = match new_stands {
            true => self.redeclare(new, old),
            false => self.redeclare(old, new),
        };
    }

    /// Old models declare some parameters twice, which is harmless if the two agree.
    fn repeats_parameter(&mut self, new: Global, old: Global) -> bool {
        let is_plain = |global: Global| {
            let ast::Global {
                qualifiers,
                ty,
                declarator,
                ..
            } = global.declaration;
            qualifiers.0.is_empty()
                && declarator.dims.is_empty()
                && global.value.is_none()
                && matches!(&*ty.name.name, "real" | "int" | "bool")
        };
        let agree = is_plain(new)
            && is_plain(old)
            && new.declaration.ty.name.name == old.declaration.ty.name.name;
        if agree {
            let [name, first] = [new, old].map(|global| &global.declaration.declarator.name);
            let warning =
                Diagnostic::warning(name.span, format!("`{}` is declared twice", name.name));
            self.warn(warning.related(first.span, "first declared here"));
        }
        agree
    }

    /// A repeated global is still the original one: it keeps its default unless it is given another.
    fn redeclare(&mut self, mut standing: Global<'a>, hidden: Global<'a>) -> Global<'a> {
        let [ours, theirs] = [standing, hidden].map(|global| global.declaration);
        let is_built_in_parameter =
            hidden.level == Level::Prelude && !hidden.is_const && !hidden.is_on_demand();
        if ours.ty.name.name != theirs.ty.name.name
            || ours.declarator.dims.len() != theirs.declarator.dims.len()
        {
            if !is_built_in_parameter {
                return standing;
            }
            let name = &ours.declarator.name;
            let message = format!(
                "`{}` is a built-in parameter of type `{}`",
                name.name, theirs.ty.name.name
            );
            self.report(
                self.error_at(name.span, message)
                    .help("declare it with that type, or choose another name"),
            );
            return hidden;
        }
        if hidden.level == Level::Prelude && hidden.is_const && standing.value.is_none() {
            return hidden;
        }
        standing.is_const &= !is_built_in_parameter;
        standing.value = standing.value.or(hidden.value);
        standing
    }

    fn add_type(&mut self, name: &'a Ident, symbol: TypeSymbol<'a>) -> bool {
        let old = self.symbols.types.get(&*name.name).map(|&old| match old {
            TypeSymbol::Struct(record) => record.name.span,
            TypeSymbol::Enum(index) => self.symbols.enums[index].name.span,
        });
        if old.is_some_and(|old| self.level_of(old) == Level::Prelude)
            && super::records::CORE.contains(&&*name.name)
        {
            self.report(self.error_at(name.span, format!("`{}` is a built-in type", name.name)));
            return false;
        }
        let stands = old.is_none_or(|old| self.replaces(name, old));
        if stands {
            self.symbols.types.insert(&name.name, symbol);
        }
        stands
    }

    fn add_ray(&mut self, ray: &'a ast::Ray) {
        let old = self
            .symbols
            .rays
            .get(&*ray.name.name)
            .map(|old| old.name.span);
        if old.is_none_or(|old| self.replaces(&ray.name, old)) {
            self.symbols.rays.insert(&ray.name.name, ray);
        }
    }

    fn add_enum(&mut self, definition: &'a ast::Enum) {
        let index = self.symbols.enums.len();
        if self.add_type(&definition.name, TypeSymbol::Enum(index)) {
            self.symbols.enums.push(definition);
            for (position, (name, _)) in definition.constants.iter().enumerate() {
                self.add_value(name, Symbol::Enumerator(index, position));
            }
        }
    }

    fn add_callee(&mut self, callee: Callee<'a>, order: usize) {
        let mut new = Definition {
            callee,
            level: Level::User,
            order,
            patterns: OnceCell::new(),
            mentions: OnceCell::new(),
        };
        let name = new.ident();
        new.level = self.level_of(name.span);
        if new.function().is_some_and(|function| function.is_kernel) {
            let old = self
                .symbols
                .kernels
                .get(new.name())
                .map(|old| old.ident().span);
            if old.is_none_or(|old| self.replaces(name, old)) {
                self.symbols.kernels.insert(new.name(), Rc::new(new));
            }
            return;
        }
        // Models had functions of these names before the prelude did, and no call of theirs may change.
        if ["neighbour", "neighbor"].contains(&new.name())
            && new.level != Level::Prelude
            && let Some(overloads) = self.symbols.functions.get_mut(new.name())
        {
            Rc::make_mut(overloads).retain(|old| old.level != Level::Prelude);
        }
        // A hidden definition stays, since it may be elemental where the one that hides it is not.
        let is_code = |definition: &Definition| !matches!(definition.callee, Callee::Intrinsic(_));
        let repeats = |old: &&Rc<Definition>| {
            old.level == new.level
                && is_code(old)
                && is_code(&new)
                && old.signature() == new.signature()
        };
        let overloads = self.symbols.functions.get(new.name());
        match overloads
            .and_then(|overloads| overloads.iter().find(repeats))
            .map(|old| old.ident().span)
        {
            Some(old) => _ = self.replaces(name, old),
            None => Rc::make_mut(self.symbols.functions.entry(new.name()).or_default())
                .push(Rc::new(new)),
        }
    }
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
