//! Decides where each global lives, and lowers sizes and defaults.

use alfven_ir::{Array, ArrayKind, Body, Parameter, ParameterId, ParameterKind, Value};

use super::structs::{self, UNSUPPORTED};
use super::{Binding, Extent, GlobalArray, field_order, handles};
use crate::ast::{self, Expr, ExprKind, QualifierKind as Q};
use crate::lower::symbols::{GlobalSymbol, Level};
use crate::lower::value::types::{data_type, element_type};
use crate::lower::value::{COMPLEX_FIELD, convert, losses, memory};
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Prim, Ty, Val, host};

/// The sizes of a literal array, from the outermost brackets in. Anything else has none.
pub fn literal_sizes(mut expr: &Expr) -> Vec<usize> {
    let mut sizes = Vec::new();
    while let ExprKind::Array(elements) = &expr.kind {
        sizes.push(elements.len());
        let Some(first) = elements.first() else { break };
        expr = first;
    }
    sizes
}

pub fn declare_globals(cx: &mut Lowering) {
    let mut all = cx.symbols.standing_globals();
    // Fields come first, since other sizes may count them. The complex ones, and then the library's own, are
    // the last of those.
    all.sort_by_key(|&index| {
        let global = cx.symbols.globals[index];
        let is_scratch =
            global.level == Level::Library && alfven_ir::is_internal(cx.symbols.name_of(index));
        (
            is_scratch,
            &*global.declaration.ty.name.name == COMPLEX_FIELD,
        )
    });
    each_global(cx, &all, |cx, index| {
        match allocates_handles(cx, cx.symbols.globals[index]) {
            true => binding_of(cx, index).map(drop),
            false => Ok(()),
        }
    });
    cx.declared.is_counted = true;
    field_order::number_fields(cx);
    each_global(cx, &all, |cx, index| binding_of(cx, index).map(drop));
    all.sort_by_key(|&index| cx.symbols.name_of(index) == super::spacing::SPACING);
    each_global(cx, &all, lower_default);
}

/// Adds the parameters that only code would, so that an outline takes values for them too.
pub fn bind_on_demand(cx: &mut Lowering) {
    let all = 0..cx.symbols.globals.len();
    let all = Vec::from_iter(all.filter(|&index| cx.symbols.globals[index].is_on_demand()));
    each_global(cx, &all, |cx, index| binding_of(cx, index).map(drop));
}

/// The library may refer to names from headers that never come, so its faults count only in use.
fn each_global<'a>(
    cx: &mut Lowering<'a>,
    all: &[usize],
    f: impl Fn(&mut Lowering<'a>, usize) -> Checked<()>,
) {
    for &index in all {
        let _ = f(cx, index);
        let errors = cx.report.findings.take_errors();
        if cx.symbols.globals[index].level != Level::Library {
            cx.report.findings.settle(errors);
        }
    }
}

fn allocates_handles<'a>(cx: &mut Lowering<'a>, global: GlobalSymbol<'a>) -> bool {
    let declaration = global.declaration;
    !global.is_const
        && global.value.is_none()
        && !declaration.qualifiers.has(Q::Input)
        && !UNSUPPORTED.contains(&&*declaration.ty.name.name)
        && structs::named_type(cx, &declaration.ty.name)
            .is_ok_and(|ty| ty.is_handles() && ty.has_handles())
}

/// Where the global at an index into `Symbols::globals` lives. That is decided now, unless it has been.
pub fn binding_of(cx: &mut Lowering, index: usize) -> Checked<Binding> {
    if let Some(binding) = cx.declared.bindings.get(&index) {
        return Ok(binding.clone());
    }
    let global = cx.symbols.globals[index];
    let name = &global.declaration.declarator.name;
    let binding = cx.defining(name, |cx| {
        cx.in_discarded_body(name.span, |cx| bind(cx, global))
    })?;
    cx.declared.bindings.insert(index, binding.clone());
    Ok(binding)
}

fn bind<'a>(cx: &mut Lowering<'a>, global: GlobalSymbol<'a>) -> Checked<Binding> {
    let ast::Global {
        qualifiers,
        ty,
        declarator,
        ..
    } = global.declaration;
    if UNSUPPORTED.contains(&&*ty.name.name) {
        return Ok(Binding::Unsupported(
            format!("the type `{}`", ty.name.name).into(),
        ));
    }
    if global.is_const {
        return Ok(Binding::Constant);
    }
    let element = structs::named_type(cx, &ty.name)?;
    if allocates_handles(cx, global) {
        let dims = top_level::constant_sizes(cx, &declarator.dims)?;
        return handles::allocate(cx, global.declaration, Ty::array(element, &dims));
    }
    if element.is_handles() && !qualifiers.has(Q::Input) {
        return Ok(Binding::Constant);
    }
    let memory = GlobalArray {
        extents: extents_of(cx, global)?,
        element,
    };
    let sizes = memory.fixed_sizes();
    let kind = if qualifiers.has(Q::Output) {
        Some(ArrayKind::Output {
            global: qualifiers.has(Q::Global),
        })
    } else if qualifiers.has(Q::Gmem) || sizes.is_none() {
        Some(ArrayKind::Device)
    } else {
        let is_table = !memory.extents.is_empty() && element_type(&memory.element).is_some();
        (is_table && !qualifiers.has(Q::Input)).then_some(ArrayKind::Parameter)
    };
    match (kind, sizes) {
        (None, Some(sizes)) => add_parameter(cx, global, Ty::array(memory.element, &sizes)),
        (kind, _) => add_memory(cx, global, kind.unwrap_or(ArrayKind::Device), memory),
    }
}

fn extents_of<'a>(cx: &mut Lowering<'a>, global: GlobalSymbol<'a>) -> Checked<Vec<Extent<'a>>> {
    let dims = &global.declaration.declarator.dims;
    if let Some(literal) = global.value
        && dims.is_empty()
    {
        return Ok(literal_sizes(literal)
            .into_iter()
            .map(Extent::Fixed)
            .collect());
    }
    let extent = |dim: &'a Expr| {
        let size = top_level::integer_of(cx, dim)?;
        Ok(match cx.code.constant(size) {
            Some(_) => Extent::Fixed(top_level::constant_sizes(cx, std::slice::from_ref(dim))?[0]),
            None => Extent::Computed(dim),
        })
    };
    dims.iter().map(extent).collect()
}

fn add_parameter<'a>(cx: &mut Lowering<'a>, global: GlobalSymbol<'a>, ty: Ty) -> Checked<Binding> {
    let ty = cx.report.within_limits(ty)?;
    let ast::Global {
        qualifiers,
        declarator,
        doc,
        ..
    } = global.declaration;
    let kind = match (qualifiers.has(Q::Input), qualifiers.has(Q::RunConst)) {
        (true, _) => ParameterKind::Input,
        (_, true) => ParameterKind::RunConstant,
        _ => ParameterKind::Variable,
    };
    let origin = cx.declared.origin(declarator.name.span, doc);
    cx.declared.model.parameters.push(Parameter {
        name: declarator.name.name.to_string(),
        origin,
        kind,
        ty: data_type(&ty),
        default: None,
    });
    Ok(Binding::Parameter(
        ParameterId(cx.declared.model.parameters.len() as u32 - 1),
        ty,
    ))
}

fn add_memory<'a>(
    cx: &mut Lowering<'a>,
    global: GlobalSymbol<'a>,
    kind: ArrayKind,
    memory: GlobalArray<'a>,
) -> Checked<Binding> {
    let name = &global.declaration.declarator.name;
    let Some(element) = element_type(&memory.element) else {
        return Ok(Binding::Unsupported(
            "an array in memory whose elements mix types".into(),
        ));
    };
    let count = |sizes: Vec<usize>| {
        sizes
            .into_iter()
            .fold(memory.element.leaves(), usize::saturating_mul)
    };
    if memory
        .fixed_sizes()
        .is_some_and(|sizes| count(sizes) > i32::MAX as usize)
    {
        return cx
            .report
            .fail(format!("an array may hold at most {} scalars", i32::MAX));
    }
    let members = (memory.element.width() > 0).then(|| Extent::Fixed(memory.element.leaves()));
    let extents = host::body(cx, name.span, "the size of an array", |cx| {
        members
            .iter()
            .chain(&memory.extents)
            .map(|&extent| memory::extent_value(cx, extent))
            .collect()
    })?;
    let origin = cx.declared.origin(name.span, &global.declaration.doc);
    let array = cx.declared.add_array(Array {
        name: name.name.to_string(),
        origin,
        kind,
        element,
        is_unsigned: memory.element.all(&mut Prim::is_unsigned),
        extents,
        default: None,
    });
    cx.declared.memories.insert(array, memory);
    Ok(Binding::Memory(array))
}

fn lower_default(cx: &mut Lowering, index: usize) -> Checked<()> {
    let Some(value) = cx.symbols.globals[index].value else {
        return Ok(());
    };
    match cx.declared.bindings.get(&index).cloned() {
        Some(Binding::Parameter(id, ty)) => {
            cx.declared.model.parameters[id.index()].default =
                Some(default_body(cx, value, ty, Val::leaves)?);
        }
        Some(Binding::Memory(array)) => {
            cx.report.at = value.span;
            let memory = cx.declared.memory(array).clone();
            let Some(sizes) = memory.fixed_sizes() else {
                return cx
                    .report
                    .fail("an array whose size is not a constant cannot have a default");
            };
            let ty = cx.report.within_limits(Ty::array(memory.element, &sizes))?;
            let in_memory_order = |val: &Val| val.elements().iter().flat_map(Val::leaves).collect();
            cx.declared.model.arrays[array.index()].default =
                Some(default_body(cx, value, ty, in_memory_order)?);
        }
        _ => {}
    }
    Ok(())
}

fn default_body<'a>(
    cx: &mut Lowering<'a>,
    value: &'a Expr,
    ty: Ty,
    flatten: impl Fn(&Val) -> Vec<Value>,
) -> Checked<Body> {
    host::body(cx, value.span, "a default", |cx| {
        let val = top_level::initialiser(cx, value, ty.dims().0)?;
        losses::check_declared_integer(cx, value, &val, &ty);
        Ok(flatten(&losses::watching_floats(cx, |cx| {
            convert::to_type(cx, val, &ty)
        })?))
    })
}
