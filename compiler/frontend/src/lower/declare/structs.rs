//! Resolves the names of types, and gives the constants of enums their values.

use std::collections::hash_map::Values;
use std::rc::Rc;
use std::sync::Arc;

use alfven_ir::EnumId;
use rustc_hash::FxHashMap;

use crate::ast::{self, Ident, ModelItem};
use crate::lower::symbols::TypeSymbol;
use crate::lower::value::{Axes, StructType};
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Prim, Ty, refuse};
use crate::source::Span;

/// Types that may be declared, but not used.
pub const UNSUPPORTED: [&str; 1] = ["half"];

/// The structs that have been resolved so far.
#[derive(Default)]
pub struct StructTable<'a> {
    by_name: FxHashMap<&'a str, Ty>,
    /// The key is the names of the members, joined by spaces. The earliest struct comes first.
    by_members: FxHashMap<String, Vec<Ty>>,
}

impl<'a> StructTable<'a> {
    pub fn named(&self, name: &str) -> Option<&Ty> {
        self.by_name.get(name)
    }

    pub fn all(&self) -> Values<'_, &'a str, Ty> {
        self.by_name.values()
    }

    /// The structs whose members have the same names as those of `like`, earliest first.
    pub fn with_members_of(&self, like: &StructType) -> &[Ty] {
        self.by_members
            .get(&member_names(like))
            .map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, name: &'a str, members: Vec<(Arc<str>, Ty)>) -> Ty {
        let record = StructType::new(name.to_owned(), members);
        let alike = self.by_members.entry(member_names(&record)).or_default();
        let ty = Ty::Struct(Rc::new(record));
        alike.push(ty.clone());
        self.by_name.insert(name, ty.clone());
        ty
    }
}

fn member_names(record: &StructType) -> String {
    record.names().collect::<Vec<_>>().join(" ")
}

pub fn declare_types(cx: &mut Lowering) {
    for definition in &cx.symbols.enums {
        let origin = cx.declared.origin(definition.name.span, &None);
        cx.declared.model.enums.push(alfven_ir::Enum {
            name: definition.name.name.to_string(),
            origin,
            constants: Vec::new(),
        });
    }
    for (name, part, label) in [("Matrix", "real3", "row"), ("Tensor", "Matrix", "slice")] {
        let part = core_type(cx, part);
        let members = (0..3).map(|index| (format!("{label}{index}").into(), part.clone()));
        cx.declared.structs.add(name, members.collect());
    }
    for index in 0..cx.symbols.enums.len() {
        let _ = number_enum(cx, index);
    }
    cx.report.findings.settle_all();
    for item in &cx.parsed.model.items {
        if let ModelItem::Struct(record) = item {
            let _ = named_type(cx, &record.name);
            // A struct's faults are reported where it is used.
            cx.report.findings.take_errors();
        }
    }
}

/// A struct that the prelude defines.
pub fn core_type(cx: &mut Lowering, name: &str) -> Ty {
    if let Some(ty) = cx.declared.structs().named(name) {
        return ty.clone();
    }
    let name = Ident {
        name: name.into(),
        span: Span::NOWHERE,
    };
    named_type(cx, &name).unwrap_or(Ty::Prim(Prim::Int))
}

/// The type of this name, which for an array is that of its elements.
pub fn named_type(cx: &mut Lowering, ident: &Ident) -> Checked<Ty> {
    let name = &*ident.name;
    let prim = match name {
        "real" => Some(cx.real),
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
        .or_else(|| cx.declared.structs().named(name).cloned())
    {
        return Ok(ty);
    }
    match cx.symbols.types.get(name) {
        Some(&TypeSymbol::Enum(index)) => Ok(Ty::Prim(Prim::Enum(EnumId(index as u32)))),
        Some(&TypeSymbol::Struct(record)) => {
            cx.defining(&record.name, |cx| resolve_struct(cx, record))
        }
        None if UNSUPPORTED.contains(&name) => refuse::abandon(cx, &format!("the type `{name}`")),
        None => {
            let error = cx
                .report
                .error_at(ident.span, format!("unknown type `{name}`"));
            Err(cx
                .report
                .raise(error.suggest(name, cx.symbols.types.keys().copied())))
        }
    }
}

fn resolve_struct<'a>(cx: &mut Lowering<'a>, record: &'a ast::Struct) -> Checked<Ty> {
    let mut members: Vec<(Arc<str>, Ty)> = Vec::new();
    for (ty, member) in &record.members {
        cx.report.at = member.name.span;
        if members.iter().any(|(name, _)| *name == member.name.name) {
            return cx.report.fail(format!(
                "`{}` has two members called `{}`",
                record.name.name, member.name.name
            ));
        }
        let element = named_type(cx, &ty.name)?;
        let dims = cx.in_discarded_body(member.name.span, |cx| {
            top_level::constant_sizes(cx, &member.dims)
        })?;
        members.push((member.name.name.clone(), Ty::array(element, &dims)));
        cx.report.spend(members.len() / 8)?;
    }
    cx.report.at = record.name.span;
    let unnamed = StructType::new(String::new(), members.clone());
    cx.report.within_limits(Ty::Struct(Rc::new(unnamed)))?;
    Ok(cx.declared.structs.add(&record.name.name, members))
}

/// Gives an enum's constants their values, unless that has been done.
pub fn number_enum(cx: &mut Lowering, index: usize) -> Checked<()> {
    let definition = cx.symbols.enums[index];
    let done = cx.declared.model.enums[index].constants.len();
    cx.defining(&definition.name, |cx| {
        for (name, value) in &definition.constants[done..] {
            let value = match value {
                Some(value) => cx.in_discarded_body(value.span, |cx| {
                    top_level::constant_int(cx, value, "the value of an enum's constant")
                })?,
                None => cx.declared.model.enums[index]
                    .constants
                    .last()
                    .map_or(0, |(_, last)| last.wrapping_add(1)),
            };
            cx.declared.model.enums[index]
                .constants
                .push((name.name.to_string(), value));
        }
        Ok(())
    })
}
