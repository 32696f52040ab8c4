//! A model as data: what it declares, and what the host can run.

use crate::{Body, Item, Location, Precision, Scalar, Type};
use serde::{Deserialize, Serialize};

macro_rules! handles {
    ($($name:ident indexes $list:ident $(then $more:ident)?: $item:ty;)*) => {$(
        #[doc = concat!("An index into [`Model::", stringify!($list), "`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            /// The position in the list.
            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// Finds the item of this name.
            pub fn named(model: &Model, name: &str) -> Option<Self> {
                model.$list.iter().position(|item| item.name == name).map(|index| Self(index as u32))
            }

            /// Every item of a model.
            pub fn all(model: &Model) -> impl Iterator<Item = Self> + use<> {
                (0..model.$list.len() as u32).map(Self)
            }
        }

        impl std::ops::Index<$name> for Model {
            type Output = $item;

            fn index(&self, id: $name) -> &$item {
                $(if let Some(beyond) = id.index().checked_sub(self.$list.len()) {
                    return &self.$more[beyond];
                })?
                &self.$list[id.index()]
            }
        }
    )*};
}

handles! {
    FieldId indexes fields then scratch: Field;
    ParameterId indexes parameters: Parameter;
    ArrayId indexes arrays: Array;
    EnumId indexes enums: Enum;
    KernelId indexes kernels: Kernel;
    BoundsId indexes bounds: Bounds;
    StepsId indexes steps: Steps;
}

impl FieldId {
    /// Every field that has memory: those of the model, and then its [`Model::scratch`].
    pub fn stored(model: &Model) -> impl ExactSizeIterator<Item = Self> + use<> {
        (0..(model.fields.len() + model.scratch.len()) as u32).map(Self)
    }
}

/// A compiled model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The width of `real`.
    pub precision: Precision,
    /// The number of ghost layers on each side of an active axis.
    pub ghost_width: u32,
    /// The source files that a [`Location`] can name.
    pub files: Vec<String>,
    /// In the order of the language's handles, which is that of declaration unless there are `wishes`.
    pub fields: Vec<Field>,
    /// If any field has a `field_order`: one for each field but the complex ones, in order of declaration.
    pub wishes: Vec<Wish>,
    /// The `run_const` values that the code has built in. It serves no others.
    pub folded: Vec<(Item, Vec<Scalar>)>,
    /// The fields in which the library works, numbered after the others. No user sees them, and nothing saves them.
    pub scratch: Vec<Field>,
    /// The constants that name fields.
    pub aliases: Vec<Alias>,
    /// Parameters and inputs, the built-in ones among them.
    pub parameters: Vec<Parameter>,
    /// All memory other than fields: arrays, profiles and outputs.
    pub arrays: Vec<Array>,
    /// The enums.
    pub enums: Vec<Enum>,
    /// The kernels, and one more for each boundary condition that is not periodic.
    pub kernels: Vec<Kernel>,
    /// The `BoundConds`.
    pub bounds: Vec<Bounds>,
    /// The `ComputeSteps`.
    pub steps: Vec<Steps>,
    /// The constants that a host can ask for by name.
    pub constants: Vec<Constant>,
}

impl Model {
    /// A location as `file:line`.
    pub fn describe(&self, at: Location) -> String {
        let file = self
            .files
            .get(at.file as usize)
            .map_or("<built-in>", String::as_str);
        format!("{file}:{}", at.line)
    }

    /// The field, parameter or array that a name stands for. The first release dropped all but ASCII from
    /// names, so its snapshots and `.conf` files have `_gas` for `ρ_gas`.
    pub fn spelt_in_full<'a>(&'a self, name: &'a str) -> &'a str {
        let names = (self.fields.iter().map(|field| field.name.as_str()))
            .chain(self.parameters.iter().map(|parameter| &*parameter.name))
            .chain(self.arrays.iter().map(|array| &*array.name));
        let is_shortened = |full: &str| full.chars().filter(char::is_ascii).eq(name.chars());
        let mut alike = names.filter(|&full| {
            full == name || (full.len() > name.len() && !full.is_ascii() && is_shortened(full))
        });
        match (alike.next(), alike.next()) {
            (Some(only), None) => only,
            _ => name,
        }
    }

    /// The fields of each declaration that makes several, such as `B_X`, `B_Y` and `B_Z` as `B`.
    pub fn field_groups(&self) -> Vec<Alias> {
        let stem = |field: FieldId| Some(self[field].name.rsplit_once('_')?.0);
        let group = |run: &[FieldId]| {
            let name = stem(run[0]).filter(|name| !name.is_empty())?;
            let suffixes = || run.iter().map(|&field| &self[field].name[name.len() + 1..]);
            let is_list = suffixes()
                .enumerate()
                .all(|(nth, suffix)| suffix == nth.to_string());
            let is_struct = suffixes().eq(["X", "Y", "Z"]) || suffixes().eq(["RE", "IM"]);
            (is_list || is_struct).then(|| Alias {
                name: name.to_owned(),
                origin: self[run[0]].origin.clone(),
                fields: run.to_vec(),
                is_single: false,
            })
        };
        let wishing = self.wishes.iter().map(|wish| wish.field);
        let all = Vec::from_iter(wishing.chain(FieldId::all(self).skip(self.wishes.len())));
        let runs =
            all.chunk_by(|&a, &b| self[a].origin.at == self[b].origin.at && stem(a) == stem(b));
        runs.filter_map(group).collect()
    }
}

/// The built-in parameters that the runtime gives once it has split the grid: the place, the size and the
/// offset of a subdomain, and the process grid.
pub const DECOMPOSITION: [&str; 4] = [
    "AC_domain_coordinates",
    "AC_nlocal",
    "AC_multigpu_offset",
    "AC_domain_decomposition",
];

/// What a kernel says of a handle that is no field's.
pub const NO_SUCH_FIELD: &str =
    "there is no field with this number: `Field(n)` takes 0 to `NUM_FIELDS - 1`";

/// Whether a name is one that the prelude keeps to itself, and that users are therefore not shown.
pub fn is_internal(name: &str) -> bool {
    name.starts_with("__")
}

/// What every declaration has besides its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// Where it is declared.
    pub at: Location,
    /// The comment beside it, without the comment marks.
    pub doc: String,
    /// Whether it is built in or comes from the embedded library.
    pub library: bool,
}

/// One `real` at each vertex, perhaps stored in fewer bits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Such as `T`, `B_X` or `C_0`.
    pub name: String,
    /// Where it comes from.
    pub origin: Origin,
    /// Whether it is updated in place, so that `previous` is its value.
    pub auxiliary: bool,
    /// Whether its ghosts are refreshed.
    pub communicated: bool,
    /// If it is declared with a storage type or a grid of its own, this computes them from parameters: seven `Int`s,
    /// which are the bits of an element, the local size with ghosts, and the ghost widths.
    pub storage: Option<Body>,
}

/// The number that a field asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wish {
    /// The field.
    pub field: FieldId,
    /// Computes the `Int` of its `field_order` from `run_const` values. With none, or -1, any number will do.
    pub number: Option<Body>,
}

/// A `const` that names fields, such as `const Field3 U = {UX, UY, UZ}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alias {
    /// As the model spells it.
    pub name: String,
    /// Where it comes from.
    pub origin: Origin,
    /// Its members, in order.
    pub fields: Vec<FieldId>,
    /// Whether it is a plain `Field`, and not a struct or an array.
    pub is_single: bool,
}

/// The type of something that the host sets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DataType {
    /// A number or a truth value.
    Scalar(Type),
    /// A `uint` or a `size_t`, as the bits of an `Int` or a `Long`.
    Unsigned(Type),
    /// An `Int` with named values.
    Enum(EnumId),
    /// A field's handle, as an `Int`.
    Field,
    /// A struct's name, such as `real3`, and its members.
    Struct(String, Vec<(String, DataType)>),
    /// A fixed number of elements.
    Array(Box<DataType>, u32),
}

impl DataType {
    /// The types of its scalars, depth first.
    pub fn leaves(&self) -> Vec<Type> {
        let mut types = Vec::new();
        self.for_each_leaf(&mut |leaf| types.push(leaf.leaf_type()));
        types
    }

    /// Visits the numbers, enums and handles in it, depth first.
    pub fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a DataType)) {
        match self {
            DataType::Struct(_, members) => members
                .iter()
                .for_each(|(_, member)| member.for_each_leaf(visit)),
            DataType::Array(element, length) => {
                (0..*length).for_each(|_| element.for_each_leaf(visit))
            }
            leaf => visit(leaf),
        }
    }

    /// What a leaf is stored as.
    pub(crate) fn leaf_type(&self) -> Type {
        match self {
            DataType::Scalar(ty) | DataType::Unsigned(ty) => *ty,
            _ => Type::Int,
        }
    }
}

/// A value that the `.conf` or the host sets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// As the model spells it.
    pub name: String,
    /// Where it comes from.
    pub origin: Origin,
    /// When it may change.
    pub kind: ParameterKind,
    /// Its type.
    pub ty: DataType,
    /// Computes one result for each leaf, from other parameters.
    pub default: Option<Body>,
}

/// The language's qualifier on a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParameterKind {
    /// `dconst`: may change between launches.
    Variable,
    /// `run_const`.
    RunConstant,
    /// `input`: used in the arguments of calls.
    Input,
}

/// A flat list of scalars in memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Array {
    /// As the model spells it.
    pub name: String,
    /// Where it comes from.
    pub origin: Origin,
    /// Who owns it.
    pub kind: ArrayKind,
    /// The type of each element.
    pub element: Type,
    /// Whether the elements are the bits of unsigned integers.
    pub is_unsigned: bool,
    /// Computes the `Int` extents, fastest first, from parameters. With none there is one element.
    pub extents: Body,
    /// Computes the initial elements from parameters.
    pub default: Option<Body>,
}

/// What an array is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArrayKind {
    /// A `const` table, read by `Op::Entry`.
    Constant,
    /// Set like a parameter, and read by `Op::Entry`.
    Parameter,
    /// `gmem`: filled by the host or by kernels.
    Device,
    /// One entry for each local index of these axes, ghosts included, fastest first. It has two buffers.
    Profile(Vec<u8>),
    /// The target of reductions.
    Output {
        /// Whether they cover the whole grid, and not only the subdomain.
        global: bool,
    },
}

/// Named integers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enum {
    /// As the model spells it.
    pub name: String,
    /// Where it comes from.
    pub origin: Origin,
    /// In order of declaration.
    pub constants: Vec<(String, i32)>,
}

/// Code that runs at each vertex of a box, for any values of its arguments and of the parameters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// As the model spells it.
    pub name: String,
    /// Where it comes from.
    pub origin: Origin,
    /// What `Source::Argument` numbers, once flattened.
    pub arguments: Vec<(String, DataType)>,
    /// The code.
    pub body: Body,
    /// What a `ComputeSteps` swaps after it.
    pub swap: Swap,
    /// Whether boundary conditions are kept from altering what it reads only at the centre.
    pub fixed_boundary: bool,
    /// Whether it was made from a call in a `BoundConds`, and so is not offered to the host.
    pub is_condition: bool,
    /// The profiles to which it applies an off-centre stencil, which need their ghost entries.
    pub profile_stencils: Vec<ArrayId>,
}

/// Which buffers trade places after a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Swap {
    /// Those of each field and profile whose out buffer the call wrote.
    #[default]
    Written,
    /// None.
    Nothing,
    /// Those of every field, as in the 2.x dialect.
    Everything,
}

/// A set of faces, as the bits of the language's `AcBoundary`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Faces(pub u8);

impl Faces {
    /// Whether it has the high or the low face of an axis.
    pub fn has(self, axis: usize, high: bool) -> bool {
        self.0 >> (2 * axis + usize::from(!high)) & 1 != 0
    }

    /// The axes of which it has either face.
    pub fn axes(self) -> [bool; 3] {
        std::array::from_fn(|axis| self.has(axis, false) || self.has(axis, true))
    }

    /// The outward normal of each, from the low x face to the high z face.
    pub fn normals(self) -> impl Iterator<Item = [i32; 3]> {
        let all = (0..3).flat_map(|axis| [(axis, -1), (axis, 1)]);
        all.filter(move |&(axis, sign)| self.has(axis, sign > 0))
            .map(|(axis, sign)| std::array::from_fn(|other| if other == axis { sign } else { 0 }))
    }
}

/// A `BoundConds`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    /// As the model spells it.
    pub name: String,
    /// Where it comes from.
    pub origin: Origin,
    /// The faces at which every field wraps.
    pub periodic: Faces,
    /// The other conditions, in text order. Each governs the fields that its kernel stores to.
    pub conditions: Vec<(Faces, KernelId)>,
}

/// A `ComputeSteps`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    /// As the model spells it.
    pub name: String,
    /// Where it comes from.
    pub origin: Origin,
    /// How ghosts are filled. Without any, the axes of `AC_periodic_grid` wrap.
    pub bounds: Option<BoundsId>,
    /// What the host does, with [`crate::Op::Command`]s.
    pub body: Body,
}

/// A `const real` of the model's own files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    /// As the model spells it.
    pub name: String,
    /// Computes it, from parameters.
    pub value: Body,
}
