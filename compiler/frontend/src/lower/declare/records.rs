//! Resolves the names of types, and numbers the constants of enums.

use std::rc::Rc;
use std::sync::Arc;

use alfven_ir::{DataType, EnumId, Origin, Type};

use super::Level;
use super::symbols::TypeSymbol;
use crate::ast::{self, Expr, Ident, Item};
use crate::limits;

use crate::lower::types::{Axes, Record};
use crate::lower::{Lowerer, Outcome, Prim, Ty};
use crate::source::Span;

/// The structs whose shape the compiler relies on.
pub const CORE: [&str; 4] = ["real3", "int3", "bool3", "complex"];
/// Types that may be declared, but not used.
pub const UNSUPPORTED: [&str; 1] = ["half"];

impl<'a> Lowerer<'a> {
    pub(in crate::lower) fn declare_types(&mut self) {
        for definition in self.symbols.enums.clone() {
            let origin = self.origin(definition.name.span, &None);
            self.model.enums.push(alfven_ir::Enum {
                name: definition.name.name.to_string(),
                origin,
                constants: Vec::new(),
            });
        }
        for (name, part, label) in [("Matrix", "real3", "row"), ("Tensor", "Matrix", "slice")] {
            let part = self.core_type(part);
            let members = (0..3).map(|index| (format!("{label}{index}").into(), part.clone()));
            self.add_record(name, members.collect());
        }
        for index in 0..self.symbols.enums.len() {
            let _ = self.number_enum(index);
        }
        self.findings.settle_all();
        for item in &self.parsed.model.items {
            if let Item::Struct(record) = item {
                let _ = self.named_type(&record.name);
                // A struct's faults are reported where it is used.
                self.findings.take_errors();
            }
        }
    }

    pub(super) fn origin(&mut self, span: Span, doc: &Option<String>) -> Origin {
        Origin {
            at: self.location(span),
            doc: doc.clone().unwrap_or_default(),
            library: self.level_of(span) != Level::User,
        }
    }

    /// A struct that the prelude defines.
    pub(in crate::lower) fn core_type(&mut self, name: &str) -> Ty {
        if let Some(ty) = self.symbols.resolved.get(name) {
            return ty.clone();
        }
        let name = Ident {
            name: name.into(),
            span: Span::NOWHERE,
        };
        self.named_type(&name).unwrap_or(Ty::Prim(Prim::Int))
    }

    /// The type of this name, which for an array is that of its elements.
    pub(in crate::lower) fn named_type(&mut self, ident: &Ident) -> Outcome<Ty> {
        let name = &*ident.name;
        let prim = match name {
            "real" => Some(self.real),
            "int" => Some(Prim::Int),
            "bool" => Some(Prim::Bool),
            "float" => Some(Prim::Float),
            "double" => Some(Prim::Double),
            "long" | "long long" => Some(Prim::Long),
            "uint" => Some(Prim::Uint),
            "size_t" | "uint64_t" => Some(Prim::Ulong),
            "Field" => Some(Prim::Field),
            _ => Axes::of_type(name).map(Prim::Profile),
        };
        if let Some(ty) = prim
            .map(Ty::Prim)
            .or_else(|| self.symbols.resolved.get(name).cloned())
        {
            return Ok(ty);
        }
        match self.symbols.types.get(name) {
            Some(&TypeSymbol::Enum(index)) => Ok(Ty::Prim(Prim::Enum(EnumId(index as u32)))),
            Some(&TypeSymbol::Struct(record)) => {
                self.defining(&record.name, |this| this.resolve_struct(record))
            }
            None if UNSUPPORTED.contains(&name) => self.abandon(&format!("the type `{name}`")),
            None => {
                let error = self.error_at(ident.span, format!("unknown type `{name}`"));
                Err(self.report(error.suggest(name, self.symbols.types.keys().copied())))
            }
        }
    }

    /// Evaluates the definition of `name`, which must not need itself.
    pub(in crate::lower) fn defining<T>(
        &mut self,
        name: &Ident,
        f: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        if !self.symbols.in_progress.insert(name.span) {
            let error = self.error_at(
                name.span,
                format!("`{}` is defined in terms of itself", name.name),
            );
            return Err(self.report(error));
        }
        let outer = std::mem::replace(&mut self.at, name.span);
        let result = self.nested(f);
        self.at = outer;
        self.symbols.in_progress.remove(&name.span);
        result
    }

    fn resolve_struct(&mut self, record: &'a ast::Struct) -> Outcome<Ty> {
        let mut members: Vec<(Arc<str>, Ty)> = Vec::new();
        for (ty, member) in &record.members {
            self.at = member.name.span;
            if members.iter().any(|(name, _)| *name == member.name.name) {
                return self.fail(format!(
                    "`{}` has two members called `{}`",
                    record.name.name, member.name.name
                ));
            }
            let element = self.named_type(&ty.name)?;
            let dims = self.in_scratch(member.name.span, |this| this.sizes(&member.dims))?;
            members.push((member.name.name.clone(), Ty::array(element, &dims)));
            self.spend(members.len() / 8)?;
        }
        self.at = record.name.span;
        let unnamed = Record::new(String::new(), members.clone());
        self.within_limits(Ty::Struct(Rc::new(unnamed)))?;
        Ok(self.add_record(&record.name.name, members))
    }

    fn add_record(&mut self, name: &'a str, members: Vec<(Arc<str>, Ty)>) -> Ty {
        let record = Record::new(name.to_owned(), members);
        let key = record.names().collect::<Vec<_>>().join(" ");
        let ty = Ty::Struct(Rc::new(record));
        self.symbols
            .by_members
            .entry(key)
            .or_default()
            .push(ty.clone());
        self.symbols.resolved.insert(name, ty.clone());
        ty
    }

    /// Checks the size of a type, and counts the work of splitting a value of it into scalars.
    pub(in crate::lower) fn within_limits(&mut self, ty: Ty) -> Outcome<Ty> {
        self.check_size(&ty)?;
        self.spend(ty.leaves()).map(|()| ty)
    }

    pub(in crate::lower) fn check_size(&mut self, ty: &Ty) -> Outcome<()> {
        if ty.leaves() > limits::VALUE_SCALARS {
            let error = self.error(format!(
                "a value may hold at most {} scalars",
                limits::VALUE_SCALARS
            ));
            return Err(self.report(error.help("a global `gmem` array has no such limit")));
        }
        if ty.depth() > limits::VALUE_DEPTH {
            return self.fail(format!(
                "structs and arrays may nest at most {} levels deep",
                limits::VALUE_DEPTH
            ));
        }
        Ok(())
    }

    pub(in crate::lower) fn sizes(&mut self, dims: &'a [Expr]) -> Outcome<Vec<usize>> {
        if dims.len() > limits::VALUE_DEPTH {
            return self.fail(format!(
                "an array may have at most {} indices",
                limits::VALUE_DEPTH
            ));
        }
        let size = |dim: &'a Expr| {
            let size = self.constant_int(dim, "the size of this array")?;
            usize::try_from(size).map_err(|_| {
                self.report(
                    self.error_at(dim.span, format!("an array cannot have {size} elements")),
                )
            })
        };
        dims.iter().map(size).collect()
    }

    /// Gives an enum's constants their values, unless that has been done.
    pub(in crate::lower) fn number_enum(&mut self, index: usize) -> Outcome<()> {
        let definition = self.symbols.enums[index];
        let done = self.model.enums[index].constants.len();
        self.defining(&definition.name, |this| {
            for (name, value) in &definition.constants[done..] {
                let value = match value {
                    Some(value) => this.in_scratch(value.span, |this| {
                        this.constant_int(value, "the value of an enum's constant")
                    })?,
                    None => this.model.enums[index]
                        .constants
                        .last()
                        .map_or(0, |(_, last)| last.wrapping_add(1)),
                };
                this.model.enums[index]
                    .constants
                    .push((name.name.to_string(), value));
            }
            Ok(())
        })
    }
}

/// The type as the host sees it.
pub fn data_type(ty: &Ty) -> DataType {
    match ty {
        Ty::Prim(Prim::Enum(id)) => DataType::Enum(*id),
        Ty::Prim(Prim::Field) => DataType::Field,
        Ty::Prim(prim) if prim.is_unsigned() => DataType::Unsigned(prim.ir()),
        Ty::Prim(prim) => DataType::Scalar(prim.ir()),
        Ty::Struct(record) => {
            let members = record
                .members
                .iter()
                .map(|(name, ty)| (name.to_string(), data_type(ty)));
            DataType::Struct(record.name.clone(), members.collect())
        }
        Ty::Array(element, length) => DataType::Array(Box::new(data_type(element)), *length as u32),
    }
}

/// The one type of all the scalars in `ty`, if there is one and they are no handles.
pub fn element_type(ty: &Ty) -> Option<Type> {
    let mut first = None;
    let is_uniform =
        ty.all(&mut |prim| !prim.is_handle() && *first.get_or_insert(prim.ir()) == prim.ir());
    first.filter(|_| is_uniform)
}
