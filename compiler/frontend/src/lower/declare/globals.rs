//! Decides where each global lives, and lowers sizes and defaults.

use std::rc::Rc;

use alfven_ir::{
    Array, ArrayId, ArrayKind, Body, Parameter, ParameterId, ParameterKind, Scalar, Value,
};
use rustc_hash::FxHashMap;

use super::records::{UNSUPPORTED, data_type, element_type};
use super::symbols::Global;
use super::{Level, Symbol};
use crate::ast::{self, Expr, QualifierKind as Q};
use crate::lower::eval::literal_sizes;
use crate::lower::types::{Axes, COMPLEX_FIELD};
use crate::lower::{Lowerer, Outcome, Prim, Ty, Val};

/// What the name of a global stands for.
#[derive(Clone)]
pub enum Binding {
    /// Its initialiser, which is evaluated wherever it is used.
    Constant,
    /// Fields and profiles that are declared in a row, from these positions on.
    Handles {
        ty: Ty,
        field: usize,
        profile: usize,
    },
    Parameter(ParameterId, Ty),
    Memory(ArrayId),
    Unsupported(Rc<str>),
}

#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Fixed(usize),
    /// An expression of parameters.
    Computed(&'a Expr),
}

/// A global array, or an output. The scalars of a struct element lie together.
#[derive(Clone)]
pub struct Memory<'a> {
    pub element: Ty,
    pub extents: Vec<Extent<'a>>,
}

impl Memory<'_> {
    /// Its sizes, if all are constants.
    pub fn fixed_sizes(&self) -> Option<Vec<usize>> {
        let fixed = |extent: &Extent| match extent {
            Extent::Fixed(size) => Some(*size),
            Extent::Computed(_) => None,
        };
        self.extents.iter().map(fixed).collect()
    }
}

#[derive(Default)]
pub struct Storage<'a> {
    bindings: FxHashMap<usize, Binding>,
    memories: FxHashMap<ArrayId, Memory<'a>>,
    /// The names made for the parts of aggregates of fields, such as `B_X`.
    pub parts: FxHashMap<String, Binding>,
    /// The declaration of each field.
    pub fields: Vec<&'a ast::Global>,
    /// By position in the text, the handles that `field_order` has given.
    pub(super) handles: Vec<usize>,
    /// The profiles, in the order of their handles.
    pub profiles: Vec<(ArrayId, Axes)>,
    /// Whether all fields and profiles have been counted.
    pub is_counted: bool,
    /// The constant arrays made for indices that are not constants.
    pub tables: FxHashMap<Vec<Scalar>, ArrayId>,
}

impl<'a> Storage<'a> {
    pub fn memory(&self, array: ArrayId) -> &Memory<'a> {
        &self.memories[&array]
    }

    /// That of the field at a position in the order of declaration.
    pub fn handle(&self, position: usize) -> usize {
        self.handles.get(position).copied().unwrap_or(position)
    }
}

impl<'a> Lowerer<'a> {
    /// Those that no other declaration hides, in text order.
    pub(super) fn standing_globals(&self) -> Vec<usize> {
        let stands = |&index: &usize| {
            matches!(self.symbols.values[self.name_of(index)], Symbol::Global(standing) if standing == index)
                && !self.symbols.globals[index].is_on_demand()
        };
        (0..self.symbols.globals.len()).filter(stands).collect()
    }

    fn name_of(&self, global: usize) -> &'a str {
        &self.symbols.globals[global]
            .declaration
            .declarator
            .name
            .name
    }

    pub(in crate::lower) fn declare_globals(&mut self) {
        let mut all = self.standing_globals();
        // Fields come first, since other sizes may count them. The complex ones, and then the library's own, are
        // the last of those.
        all.sort_by_key(|&index| {
            let global = self.symbols.globals[index];
            let is_scratch =
                global.level == Level::Library && alfven_ir::is_internal(self.name_of(index));
            (
                is_scratch,
                &*global.declaration.ty.name.name == COMPLEX_FIELD,
            )
        });
        self.each_global(&all, |this, index| {
            match this.allocates_handles(this.symbols.globals[index]) {
                true => this.binding(index).map(drop),
                false => Ok(()),
            }
        });
        self.storage.is_counted = true;
        self.number_fields();
        self.each_global(&all, |this, index| this.binding(index).map(drop));
        all.sort_by_key(|&index| self.name_of(index) == super::spacing::SPACING);
        self.each_global(&all, Self::lower_default);
    }

    /// Adds the parameters that only code would, so that an outline takes values for them too.
    pub(in crate::lower) fn bind_on_demand(&mut self) {
        let all = 0..self.symbols.globals.len();
        let all = Vec::from_iter(all.filter(|&index| self.symbols.globals[index].is_on_demand()));
        self.each_global(&all, |this, index| this.binding(index).map(drop));
    }

    pub(in crate::lower) fn is_run_const(&self, name: &str) -> bool {
        matches!(self.symbols.values.get(name), Some(&Symbol::Global(index))
            if self.symbols.globals[index].declaration.qualifiers.has(Q::RunConst))
    }

    /// The library may refer to names from headers that never come, so its faults count only in use.
    fn each_global(&mut self, all: &[usize], f: impl Fn(&mut Self, usize) -> Outcome<()>) {
        for &index in all {
            let _ = f(self, index);
            let errors = self.findings.take_errors();
            if self.symbols.globals[index].level != Level::Library {
                self.findings.settle(errors);
            }
        }
    }

    fn allocates_handles(&mut self, global: Global<'a>) -> bool {
        let declaration = global.declaration;
        !global.is_const
            && global.value.is_none()
            && !declaration.qualifiers.has(Q::Input)
            && !UNSUPPORTED.contains(&&*declaration.ty.name.name)
            && self
                .named_type(&declaration.ty.name)
                .is_ok_and(|ty| ty.is_handles() && ty.has_handles())
    }

    pub(in crate::lower) fn binding(&mut self, index: usize) -> Outcome<Binding> {
        if let Some(binding) = self.storage.bindings.get(&index) {
            return Ok(binding.clone());
        }
        let global = self.symbols.globals[index];
        let name = &global.declaration.declarator.name;
        let binding = self.defining(name, |this| {
            this.in_scratch(name.span, |this| this.bind(global))
        })?;
        self.storage.bindings.insert(index, binding.clone());
        Ok(binding)
    }

    fn bind(&mut self, global: Global<'a>) -> Outcome<Binding> {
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
        let element = self.named_type(&ty.name)?;
        if self.allocates_handles(global) {
            let dims = self.sizes(&declarator.dims)?;
            return self.allocate(global.declaration, Ty::array(element, &dims));
        }
        if element.is_handles() && !qualifiers.has(Q::Input) {
            return Ok(Binding::Constant);
        }
        let memory = Memory {
            extents: self.extents(global)?,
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
            (None, Some(sizes)) => self.add_parameter(global, Ty::array(memory.element, &sizes)),
            (kind, _) => self.add_memory(global, kind.unwrap_or(ArrayKind::Device), memory),
        }
    }

    fn extents(&mut self, global: Global<'a>) -> Outcome<Vec<Extent<'a>>> {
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
            let size = self.integer(dim)?;
            Ok(match self.constant(size) {
                Some(_) => Extent::Fixed(self.sizes(std::slice::from_ref(dim))?[0]),
                None => Extent::Computed(dim),
            })
        };
        dims.iter().map(extent).collect()
    }

    pub(in crate::lower) fn extent_value(&mut self, extent: Extent<'a>) -> Outcome<Value> {
        match extent {
            Extent::Fixed(size) => Ok(self.int(size)),
            Extent::Computed(expr) => self.at_top_level(|this| this.integer(expr)),
        }
    }

    fn add_parameter(&mut self, global: Global<'a>, ty: Ty) -> Outcome<Binding> {
        let ty = self.within_limits(ty)?;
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
        let origin = self.origin(declarator.name.span, doc);
        self.model.parameters.push(Parameter {
            name: declarator.name.name.to_string(),
            origin,
            kind,
            ty: data_type(&ty),
            default: None,
        });
        Ok(Binding::Parameter(
            ParameterId(self.model.parameters.len() as u32 - 1),
            ty,
        ))
    }

    fn add_memory(
        &mut self,
        global: Global<'a>,
        kind: ArrayKind,
        memory: Memory<'a>,
    ) -> Outcome<Binding> {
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
            return self.fail(format!("an array may hold at most {} scalars", i32::MAX));
        }
        let members = (memory.element.width() > 0).then(|| Extent::Fixed(memory.element.leaves()));
        let extents = self.host_body(name.span, "the size of an array", |this| {
            members
                .iter()
                .chain(&memory.extents)
                .map(|&extent| this.extent_value(extent))
                .collect()
        })?;
        let origin = self.origin(name.span, &global.declaration.doc);
        let array = self.add_array(Array {
            name: name.name.to_string(),
            origin,
            kind,
            element,
            is_unsigned: memory.element.all(&mut Prim::is_unsigned),
            extents,
            default: None,
        });
        self.storage.memories.insert(array, memory);
        Ok(Binding::Memory(array))
    }

    pub(in crate::lower) fn add_array(&mut self, array: Array) -> ArrayId {
        self.model.arrays.push(array);
        ArrayId(self.model.arrays.len() as u32 - 1)
    }

    fn lower_default(&mut self, index: usize) -> Outcome<()> {
        let Some(value) = self.symbols.globals[index].value else {
            return Ok(());
        };
        match self.storage.bindings.get(&index).cloned() {
            Some(Binding::Parameter(id, ty)) => {
                self.model.parameters[id.index()].default =
                    Some(self.default(value, ty, Val::leaves)?);
            }
            Some(Binding::Memory(array)) => {
                self.at = value.span;
                let memory = self.storage.memory(array).clone();
                let Some(sizes) = memory.fixed_sizes() else {
                    return self
                        .fail("an array whose size is not a constant cannot have a default");
                };
                let ty = self.within_limits(Ty::array(memory.element, &sizes))?;
                let in_memory_order =
                    |val: &Val| val.elements().iter().flat_map(Val::leaves).collect();
                self.model.arrays[array.index()].default =
                    Some(self.default(value, ty, in_memory_order)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn default(
        &mut self,
        value: &'a Expr,
        ty: Ty,
        flatten: impl Fn(&Val) -> Vec<Value>,
    ) -> Outcome<Body> {
        self.host_body(value.span, "a default", |this| {
            let val = this.initialiser(value, ty.dims().0)?;
            this.check_declared_integer(value, &val, &ty);
            Ok(flatten(
                &this.watching_floats(|this| this.convert(val, &ty))?,
            ))
        })
    }

    /// An `int` that must be a constant. `what` names it in the error.
    pub(in crate::lower) fn constant_int(&mut self, expr: &'a Expr, what: &str) -> Outcome<i32> {
        let val = self.expr(expr)?;
        let outer = std::mem::replace(&mut self.at, expr.span);
        let result = self
            .scalar(val)
            .and_then(|(prim, value)| match self.constant(value) {
                None => self.fail(format!("{what} must be a constant")),
                Some(number) if number.as_f64() == f64::from(number.as_i32()) => {
                    Ok(number.as_i32())
                }
                Some(_) if prim == Prim::Long => self.fail(format!("{what} is too large")),
                Some(number) => self.fail(format!("{what} must be an integer, but it is {number}")),
            });
        self.at = outer;
        result
    }
}
