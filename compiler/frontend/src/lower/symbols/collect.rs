//! Gathers every global name, and decides which of two declarations of one name counts.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Callable, Callee, GlobalSymbol, Level, Symbol, Symbols, TypeSymbol};
use crate::ast::{self, Ident, ModelItem, QualifierKind};
use crate::diagnostic::Diagnostic;
use crate::lower::report::Findings;
use crate::source::Span;
use crate::syntax::Parsed;

/// The structs whose shape the compiler relies on.
const CORE: [&str; 4] = ["real3", "int3", "bool3", "complex"];

struct Collector<'a, 'f> {
    symbols: Symbols<'a>,
    findings: &'f mut Findings,
}

/// The names of a model. Those that clash are added to `findings`.
pub fn collect<'a>(parsed: &'a Parsed, findings: &mut Findings) -> Symbols<'a> {
    let items = &parsed.model.items;
    let symbols = Symbols {
        parsed,
        values: FxHashMap::default(),
        globals: Vec::new(),
        enums: Vec::new(),
        types: FxHashMap::default(),
        functions: FxHashMap::default(),
        kernels: FxHashMap::default(),
        rays: FxHashMap::default(),
        numbers_are_fields: !items
            .iter()
            .any(|item| matches!(item, ModelItem::ComputeSteps(_))),
        prelude: crate::library::PRELUDE.map(|name| parsed.sources.embedded(name)),
    };
    let mut collector = Collector { symbols, findings };
    for (order, item) in items.iter().enumerate() {
        collector.add_item(item, order);
    }
    collector.findings.settle_all();
    collector.symbols
}

impl<'a> Collector<'a, '_> {
    fn add_item(&mut self, item: &'a ModelItem, order: usize) {
        match item {
            ModelItem::Global(global) => self.add_global(global, order),
            ModelItem::Function(function) => self.add_callee(Callee::Function(function), order),
            ModelItem::Stencil(stencil) => self.add_callee(Callee::Stencil(stencil), order),
            ModelItem::Intrinsic(intrinsic) => self.add_callee(Callee::Intrinsic(intrinsic), order),
            ModelItem::Struct(record) => {
                _ = self.add_type(&record.name, TypeSymbol::Struct(record))
            }
            ModelItem::Enum(definition) => self.add_enum(definition),
            ModelItem::Ray(ray) => self.add_ray(ray),
            ModelItem::BoundConds(_) | ModelItem::ComputeSteps(_) => {}
        }
    }

    fn replaces(&mut self, new: &Ident, old: Span) -> bool {
        self.symbols.replaces(new, old, self.findings)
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
        let new = GlobalSymbol {
            declaration,
            value: declaration.declarator.init.as_ref(),
            is_const: [QualifierKind::Const, QualifierKind::Constexpr]
                .iter()
                .any(|&kind| declaration.qualifiers.has(kind)),
            level: self.symbols.level_of(name.span),
            order,
        };
        let Some(&Symbol::Global(index)) = self.symbols.values.get(&*name.name) else {
            self.symbols.globals.push(new);
            return self.add_value(name, Symbol::Global(self.symbols.globals.len() - 1));
        };
        let old = self.symbols.globals[index];
        let overrides =
            |global: GlobalSymbol| global.declaration.qualifiers.has(QualifierKind::Override);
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
    fn repeats_parameter(&mut self, new: GlobalSymbol, old: GlobalSymbol) -> bool {
        let is_plain = |global: GlobalSymbol| {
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
            if new.level == Level::User {
                self.findings
                    .add_warning(warning.related(first.span, "first declared here"));
            }
        }
        agree
    }

    /// A repeated global is still the original one: it keeps its default unless it is given another.
    fn redeclare(
        &mut self,
        mut standing: GlobalSymbol<'a>,
        hidden: GlobalSymbol<'a>,
    ) -> GlobalSymbol<'a> {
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
            self.findings.add_error(
                Diagnostic::error(name.span, message)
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
        if old.is_some_and(|old| self.symbols.level_of(old) == Level::Prelude)
            && CORE.contains(&&*name.name)
        {
            self.findings.add_error(Diagnostic::error(
                name.span,
                format!("`{}` is a built-in type", name.name),
            ));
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
        let mut new = Callable::new(callee, Level::User, order);
        let name = new.ident();
        new.level = self.symbols.level_of(name.span);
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
        let is_code = |definition: &Callable| !matches!(definition.callee, Callee::Intrinsic(_));
        let repeats = |old: &&Rc<Callable>| {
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
