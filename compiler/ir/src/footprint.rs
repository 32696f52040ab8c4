//! What a body touches. Footprints drive tiling, halo exchange, swaps and allocation.

use crate::{
    ArrayId, Body, FieldId, Finish, LocalMemory, Offset, Op, Place, Reduction, Side, Type, Value,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The memory that a body uses. A launch binds buffers in the order of these lists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// By rising id.
    pub fields: Vec<FieldUse>,
    /// The arrays that are loaded or stored, by rising id.
    pub arrays: Vec<ArrayUse>,
    /// In the order of the body.
    pub reductions: Vec<ReductionUse>,
    /// Whether it prints.
    pub prints: bool,
    /// Whether it reads values that other vertices compute.
    pub is_staged: bool,
    /// The [`LocalMemory`] that each vertex needs.
    pub local_bytes: usize,
}

/// Loads from and stores to one buffer, by index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Indexed {
    /// Whether there is a load.
    pub loads: bool,
    /// The guard of each store.
    pub stores: Vec<Value>,
}

impl Indexed {
    /// Whether there is either.
    pub fn any(&self) -> bool {
        self.loads || !self.stores.is_empty()
    }
}

/// How one field is used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldUse {
    /// The field.
    pub field: FieldId,
    /// The type in which it is read and written.
    pub element: Type,
    /// The offsets read, sorted, with those that are read through [`Op::Shifted`] or [`Op::Upstream`].
    pub taps: Vec<Offset>,
    /// Whether `previous` is read.
    pub previous: bool,
    /// The guard of its write, if it has one.
    pub write: Option<Value>,
    /// Direct indexing, by [`Side`].
    pub indexed: [Indexed; 2],
}

/// How one array is used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArrayUse {
    /// The array.
    pub array: ArrayId,
    /// The type of its elements.
    pub element: Type,
    /// By [`Side`].
    pub indexed: [Indexed; 2],
}

/// One [`Op::Reduce`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReductionUse {
    /// How values combine.
    pub kind: Reduction,
    /// The type of the values and of the target.
    pub ty: Type,
    /// The output or profile.
    pub target: ArrayId,
    /// The one element that it sets, with one accumulator; or none, if it sets every entry of a
    /// profile, with an accumulator for each.
    pub element: Option<u32>,
    /// Its guard.
    pub guard: Value,
    /// What the target becomes.
    pub finish: Finish<Value>,
}

impl FieldUse {
    /// No use at all.
    pub fn none(field: FieldId, element: Type) -> Self {
        FieldUse {
            field,
            element,
            taps: Vec::new(),
            previous: false,
            write: None,
            indexed: Default::default(),
        }
    }

    /// How far the taps reach along an axis, downward and upward.
    pub fn reach(&self, axis: usize) -> [u32; 2] {
        [-1, 1].map(|sign| {
            self.taps
                .iter()
                .map(|tap| sign * i32::from(tap[axis]))
                .fold(0, i32::max) as u32
        })
    }

    /// Whether any tap is at another vertex.
    pub fn reads_off_centre(&self) -> bool {
        self.taps.iter().any(|&tap| tap != [0; 3])
    }

    fn reals_moved(&self) -> usize {
        usize::from(!self.taps.is_empty())
            + usize::from(self.previous)
            + usize::from(self.write.is_some())
    }

    /// Whether the buffer on that side is touched at all.
    pub fn touches(&self, side: Side) -> bool {
        self.indexed[side as usize].any()
            || match side {
                Side::In => !self.taps.is_empty(),
                Side::Out => self.previous || self.write.is_some(),
            }
    }
}

#[derive(Default)]
struct Uses {
    fields: BTreeMap<FieldId, FieldUse>,
    arrays: BTreeMap<ArrayId, ArrayUse>,
}

impl Uses {
    fn field(&mut self, field: FieldId, element: Type) -> &mut FieldUse {
        self.fields
            .entry(field)
            .or_insert_with(|| FieldUse::none(field, element))
    }

    fn place(&mut self, place: Place, element: Type) -> &mut Indexed {
        match place {
            Place::Field(field, side, _) => &mut self.field(field, element).indexed[side as usize],
            Place::Array(array, side, _) => {
                let unused = ArrayUse {
                    array,
                    element,
                    indexed: Default::default(),
                };
                &mut self.arrays.entry(array).or_insert(unused).indexed[side as usize]
            }
            Place::Local(..) => unreachable!("nothing is bound to local memory"),
        }
    }
}

impl Footprint {
    /// Finds the footprint of a pruned body.
    pub fn of(body: &Body) -> Self {
        let mut uses = Uses::default();
        let mut footprint = Footprint {
            local_bytes: LocalMemory::of(body).bytes,
            is_staged: body.is_staged(),
            ..Footprint::default()
        };
        let needed_at = footprint
            .is_staged
            .then(|| crate::passes::needed_at(body, |_| false));
        for (value, inst) in body.iter() {
            match inst.op {
                _ if inst.op.local_array().is_some() => {}
                Op::Tap { field, offset } | Op::Upstream { field, offset, .. } => {
                    let vertices = needed_at
                        .as_ref()
                        .map_or(&[[0; 3]][..], |needed| &needed[value.index()]);
                    uses.field(field, inst.ty)
                        .taps
                        .extend(vertices.iter().map(|&at| crate::passes::sum(at, offset)));
                }
                Op::Previous(field) => uses.field(field, inst.ty).previous = true,
                Op::Write {
                    field,
                    value,
                    guard,
                } => uses.field(field, body[value].ty).write = Some(guard),
                Op::Entry { array, index } => {
                    uses.place(Place::Array(array, Side::In, index), inst.ty)
                        .loads = true
                }
                Op::Load(place) => uses.place(place, inst.ty).loads = true,
                Op::Store {
                    place,
                    value,
                    guard,
                } => uses.place(place, body[value].ty).stores.push(guard),
                Op::Reduce {
                    kind,
                    target,
                    index,
                    value,
                    guard,
                    finish,
                } => {
                    let element = body.constant(index).map(|index| index.as_i32() as u32);
                    footprint.reductions.push(ReductionUse {
                        kind,
                        ty: body[value].ty,
                        target,
                        element,
                        guard,
                        finish,
                    });
                }
                Op::Print { .. } => footprint.prints = true,
                _ => {}
            }
        }
        footprint.fields = uses.fields.into_values().collect();
        footprint.arrays = uses.arrays.into_values().collect();
        for field in &mut footprint.fields {
            field.taps.sort();
            field.taps.dedup();
        }
        footprint
    }

    /// The position of a used field in [`Footprint::fields`].
    pub fn field_position(&self, field: FieldId) -> usize {
        self.fields
            .binary_search_by_key(&field, |used| used.field)
            .expect("the field is in the footprint")
    }

    /// The position of a used array in [`Footprint::arrays`].
    pub fn array_position(&self, array: ArrayId) -> usize {
        self.arrays
            .binary_search_by_key(&array, |used| used.array)
            .expect("the array is in the footprint")
    }

    /// How far any tap reaches along an axis, downward and upward.
    pub fn reach(&self, axis: usize) -> [u32; 2] {
        [0, 1].map(|side| {
            self.fields
                .iter()
                .map(|field| field.reach(axis)[side])
                .max()
                .unwrap_or(0)
        })
    }

    /// The number of distinct pairs of field and offset that are read.
    pub fn tap_count(&self) -> usize {
        self.fields.iter().map(|field| field.taps.len()).sum()
    }

    /// How many reals must pass through memory for each vertex, with a perfect cache.
    pub fn reals_moved(&self) -> usize {
        self.fields.iter().map(FieldUse::reals_moved).sum()
    }

    /// Their bytes.
    pub fn bytes_moved(&self) -> usize {
        let bytes = |field: &FieldUse| field.reals_moved() * field.element.bytes();
        self.fields.iter().map(bytes).sum()
    }
}
