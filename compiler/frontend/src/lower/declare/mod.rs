//! The declarations of a model: its types, fields, parameters and arrays.
//!
//! A global gets its [`Binding`] when it is first needed, so that declarations may come in any order. Only this
//! module can add one.

mod constants;
mod field_order;
pub mod globals;
mod handles;
pub mod read;
pub mod spacing;
pub mod structs;

use std::rc::Rc;

use alfven_ir::{
    Array, ArrayId, ArrayKind, Bounds, Builder, Field, FieldId, Kernel, KernelId, Location, Model,
    Origin, ParameterId, Precision, Scalar, Steps,
};
use rustc_hash::FxHashMap;

use super::fields::qualifiers;
use super::symbols::{Level, Symbols};
use super::value::{Axes, COMPLEX_FIELD};
use super::{Lowering, Ty, Val};
use crate::ast::{self, Expr};
use crate::source::{FileId, Span};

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
pub struct GlobalArray<'a> {
    pub element: Ty,
    pub extents: Vec<Extent<'a>>,
}

impl GlobalArray<'_> {
    /// Its sizes, if all are constants.
    pub fn fixed_sizes(&self) -> Option<Vec<usize>> {
        let fixed = |extent: &Extent| match extent {
            Extent::Fixed(size) => Some(*size),
            Extent::Computed(_) => None,
        };
        self.extents.iter().map(fixed).collect()
    }
}

/// The model so far, and what the lowering knows about its parts.
pub struct Declarations<'a> {
    model: Model,
    symbols: &'a Symbols<'a>,
    /// Each file's index in [`Model::files`].
    files: FxHashMap<FileId, u32>,
    structs: structs::StructTable<'a>,
    /// By index into [`Symbols::globals`].
    bindings: FxHashMap<usize, Binding>,
    memories: FxHashMap<ArrayId, GlobalArray<'a>>,
    parts: FxHashMap<String, Binding>,
    /// The declaration of each field.
    fields: Vec<&'a ast::Global>,
    /// By position in the text, the handles that `field_order` has given.
    handles: Vec<usize>,
    profiles: Vec<(ArrayId, Axes)>,
    is_counted: bool,
    /// The constant arrays made for indices that are not constants.
    tables: FxHashMap<Vec<Scalar>, ArrayId>,
}

/// Declares all that code may use.
pub fn before_code(cx: &mut Lowering) {
    structs::declare_types(cx);
    globals::declare_globals(cx);
    field_order::lower_wishes(cx);
}

/// Adds what only the host asks for.
pub fn after_code(cx: &mut Lowering) {
    constants::list_constants(cx);
    for field in FieldId::all(&cx.declared.model) {
        cx.declared.model.fields[field.index()].storage = qualifiers::description(cx, field);
    }
}

impl<'a> Declarations<'a> {
    pub fn new(symbols: &'a Symbols<'a>, precision: Precision) -> Self {
        Declarations {
            model: Model {
                precision,
                ghost_width: symbols.parsed.stencil_order / 2,
                ..Model::default()
            },
            symbols,
            files: FxHashMap::default(),
            structs: Default::default(),
            bindings: FxHashMap::default(),
            memories: FxHashMap::default(),
            parts: FxHashMap::default(),
            fields: Vec::new(),
            handles: Vec::new(),
            profiles: Vec::new(),
            is_counted: false,
            tables: FxHashMap::default(),
        }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The finished model, in which the library's scratch fields are kept apart.
    pub fn into_model(mut self) -> Model {
        self.model.scratch = self.model.fields.split_off(self.own_fields());
        self.model
    }

    pub fn structs(&self) -> &structs::StructTable<'a> {
        &self.structs
    }

    /// The parts of declarations, such as `B_X` of `Field3 B`, by name.
    pub fn parts(&self) -> &FxHashMap<String, Binding> {
        &self.parts
    }

    pub fn declaration_of(&self, field: FieldId) -> &'a ast::Global {
        self.fields[field.index()]
    }

    /// The profiles, in the order of their handles.
    pub fn profiles(&self) -> &[(ArrayId, Axes)] {
        &self.profiles
    }

    /// Whether all fields and profiles have been declared.
    pub fn is_counted(&self) -> bool {
        self.is_counted
    }

    /// A global array as a value.
    pub fn array_value(&self, array: ArrayId) -> Val {
        Val::Memory(array, self.memory(array).element.clone())
    }

    pub fn memory(&self, array: ArrayId) -> &GlobalArray<'a> {
        &self.memories[&array]
    }

    /// The handle of the field at a position in the order of declaration.
    fn handle(&self, position: usize) -> usize {
        self.handles.get(position).copied().unwrap_or(position)
    }

    pub fn location(&mut self, span: Span) -> Location {
        let sources = &self.symbols.parsed.sources;
        let text = sources.file_of(span);
        let file = *self.files.entry(sources.file_id(span)).or_insert_with(|| {
            self.model.files.push(text.name.clone());
            self.model.files.len() as u32 - 1
        });
        Location {
            file,
            line: text.line_index(span.range().start) as u32 + 1,
        }
    }

    /// A hidden array that holds `constants`, so that code can index them at run time.
    pub fn constant_table(&mut self, constants: Vec<Scalar>, at: Location) -> ArrayId {
        if let Some(&table) = self.tables.get(&constants) {
            return table;
        }
        let body = |scalars: &[Scalar]| {
            let mut b = Builder::new();
            let results = scalars.iter().map(|&scalar| b.constant(scalar)).collect();
            b.finish(results)
        };
        let table = self.add_array(Array {
            name: format!("__table_{}", self.tables.len()),
            origin: Origin {
                at,
                library: true,
                ..Origin::default()
            },
            kind: ArrayKind::Constant,
            element: constants[0].ty(),
            is_unsigned: false,
            extents: body(&[(constants.len() as i32).into()]),
            default: Some(body(&constants)),
        });
        self.tables.insert(constants, table);
        table
    }

    fn add_array(&mut self, array: Array) -> ArrayId {
        self.model.arrays.push(array);
        ArrayId(self.model.arrays.len() as u32 - 1)
    }

    /// How many fields the model has, without those in which the library works.
    pub fn own_fields(&self) -> usize {
        let is_scratch =
            |field: &&Field| field.origin.library && alfven_ir::is_internal(&field.name);
        self.model.fields.len()
            - self
                .model
                .fields
                .iter()
                .rev()
                .take_while(is_scratch)
                .count()
    }

    /// How many of those come before the parts of the complex fields.
    pub fn real_fields(&self) -> usize {
        let own = self.fields[..self.own_fields()].iter();
        own.take_while(|field| &*field.ty.name.name != COMPLEX_FIELD)
            .count()
    }

    pub fn add_kernel(&mut self, kernel: Kernel) -> KernelId {
        self.model.kernels.push(kernel);
        KernelId(self.model.kernels.len() as u32 - 1)
    }

    /// Fills in a kernel that was added empty, to reserve its number.
    pub fn replace_kernel(&mut self, id: KernelId, kernel: Kernel) {
        self.model.kernels[id.index()] = kernel;
    }

    pub fn add_bounds(&mut self, bounds: Bounds) {
        self.model.bounds.push(bounds);
    }

    pub fn add_steps(&mut self, steps: Steps) {
        self.model.steps.push(steps);
    }

    pub fn origin(&mut self, span: Span, doc: &Option<String>) -> Origin {
        Origin {
            at: self.location(span),
            doc: doc.clone().unwrap_or_default(),
            library: self.symbols.level_of(span) != Level::User,
        }
    }

    pub fn axes_of(&self, array: ArrayId) -> Option<Axes> {
        match &self.model[array].kind {
            ArrayKind::Profile(axes) => Some(Axes(axes[0], axes.get(1).copied())),
            _ => None,
        }
    }
}
