//! What can be learnt about a boundary condition from its code.
//!
//! The code is read as it would run on an undivided grid, so every rank learns the same.

use std::collections::BTreeSet;
use std::ops::Range;

use alfven_ir::passes::{self, keep_effects};
use alfven_ir::{
    Body, FieldId, Item, Op, ParameterId, ParameterKind, Place, Scalar, Settings, Source, Value,
};
use rustc_hash::FxHashMap;

use crate::grid::{self, Grid, Share};
use crate::refusal::Result;
use crate::{axis_of, body_tools};

/// The whole numbers and switches that cannot change during a simulation, as an undivided grid has them.
pub(crate) struct Fixed {
    values: FxHashMap<Source, Scalar>,
    grid: Grid,
}

impl Fixed {
    pub fn new(settings: &Settings, grid: &Grid) -> Result<Self> {
        let (mut whole, model) = (settings.clone(), settings.model());
        Share::whole(grid.size).tell(&mut whole)?;
        let mut fixed = grid::shaping(settings);
        fixed.extend(
            ParameterId::all(model).filter(|&id| model[id].kind == ParameterKind::RunConstant),
        );
        // The built-in sizes that follow from those, such as `AC_nlocal_max`.
        let built_in = ParameterId::all(model).filter(|&id| model[id].origin.library);
        let mut waiting: Vec<(ParameterId, Vec<Item>)> = built_in
            .filter_map(|id| Some((id, Item::read_by(model[id].default.as_ref()?))))
            .collect();
        while let Some(position) = waiting.iter().position(|(_, read)| {
            let is_fixed =
                |item: &Item| matches!(item, Item::Parameter(other) if fixed.contains(other));
            !read.is_empty() && read.iter().all(is_fixed)
        }) {
            fixed.insert(waiting.swap_remove(position).0);
        }

        let mut values = FxHashMap::default();
        for parameter in fixed {
            // A default that cannot be computed is reported by the call that needs it.
            for (leaf, known) in (0..).zip(whole.value(parameter).unwrap_or_default()) {
                if known.unset.is_none() && !known.scalar.ty().is_float() {
                    values.insert(Source::Parameter(parameter, leaf), known.scalar);
                }
            }
        }
        Ok(Fixed {
            values,
            grid: *grid,
        })
    }

    /// A condition's code at one face, in which an index along the normal is a global constant if it is
    /// known at all.
    pub fn at_face(&self, body: &Body, normal: [i32; 3]) -> Body {
        let (axis, plane) = (axis_of(normal), self.grid.region(normal));
        passes::rewrite(body, |b, _, op| match *op {
            Op::Source(source) => Some(b.constant(*self.values.get(&source)?)),
            Op::Vertex(along) if usize::from(along) == axis => Some(b.constant(plane.start[axis])),
            _ => None,
        })
    }
}

/// A load from a field or a store to one, in code that is [at a face](Fixed::at_face).
pub(super) struct FieldAccess {
    pub field: FieldId,
    /// The index along the normal, if it is known.
    pub layer: Option<i32>,
    /// For each axis along the face, whether the index is that of the vertex itself.
    pub is_local: [bool; 3],
    /// The value and the guard, if it is a store.
    pub stored: Option<(Value, Value)>,
    pub is_in_loop: bool,
}

/// In the order of the code.
pub(super) fn accesses(body: &Body, axis: usize) -> impl Iterator<Item = FieldAccess> {
    body.iter_with_depth().filter_map(move |(_, inst, depth)| {
        let (field, index) = match (inst.op.place(), &inst.op) {
            (Some(Place::Field(field, _, index)), _) => (field, Some(index)),
            // The other buffer is read at the vertex. It counts as an unknown place.
            (_, &Op::Previous(field)) => (field, None),
            _ => return None,
        };
        let is_own = |along: usize| {
            index.is_none_or(|index| body[index[along]].op == Op::Vertex(along as u8))
        };
        Some(FieldAccess {
            field,
            layer: index
                .and_then(|index| body.constant(index[axis]))
                .map(Scalar::as_i32),
            is_local: std::array::from_fn(|along| along == axis || is_own(along)),
            stored: match inst.op {
                Op::Store { value, guard, .. } => Some((value, guard)),
                _ => None,
            },
            is_in_loop: depth > 0,
        })
    })
}

/// A condition's code with only its stores to some of its fields.
pub(super) fn setting(body: &Body, fields: &[FieldId]) -> Body {
    keep_effects(
        body,
        |op| !matches!(op.place(), Some(Place::Field(field, ..)) if !fields.contains(&field)),
    )
}

/// What a condition does to one field.
#[derive(Debug)]
pub(super) struct Governed {
    pub field: FieldId,
    /// The indices along the normal that it may set.
    pub sets: Range<i32>,
    /// For each field, this one included, the indices along the normal at which the condition reads it.
    pub loads: Vec<(FieldId, Range<i32>)>,
    /// The parameters, arrays and outputs that it reads.
    pub items: Vec<Item>,
    /// The fields that its code names, this one too.
    pub touched: Vec<FieldId>,
    /// Whether it may change interior vertices.
    pub alters: bool,
    /// Whether it leaves a field of zeros as it is.
    pub keeps_zeros: bool,
}

impl Governed {
    /// The other fields on which its new values depend.
    pub fn reads(&self) -> impl Iterator<Item = FieldId> {
        self.loads
            .iter()
            .map(|&(field, _)| field)
            .filter(|&field| field != self.field)
    }
}

/// What a condition does at one face.
#[derive(Debug)]
pub(super) struct Facts {
    /// The code [at the face](Fixed::at_face).
    pub code: Body,
    pub governed: Vec<Governed>,
    /// The axes along which each vertex touches only its own index, so that columns are independent.
    pub local: [bool; 3],
    /// Among those, the axes along which it does the same at every index, so that it commutes with wrapping.
    pub uniform: [bool; 3],
    /// How many vertices it reads inward from the wall, the boundary vertex included.
    pub depth: i32,
    /// Whether it prints, stores to an array or draws random numbers, so that it matters when it runs.
    pub has_effects: bool,
    /// Whether it reads the time or the number of the step.
    pub is_timed: bool,
}

impl Facts {
    /// `deciding` is what chose this code of the condition.
    pub fn of(body: &Body, deciding: &Body, normal: [i32; 3], fixed: &Fixed) -> Self {
        let (axis, code) = (axis_of(normal), fixed.at_face(body, normal));
        let interior = fixed.grid.interior();
        let interior = interior.start[axis]..interior.end[axis];
        let all: Vec<FieldAccess> = accesses(&code, axis).collect();

        let stored = body.insts.iter().filter_map(|inst| match inst.op {
            Op::Store {
                place: Place::Field(field, ..),
                ..
            } => Some(field),
            _ => None,
        });
        let governed = stored.collect::<BTreeSet<_>>().into_iter().map(|field| {
            let own = setting(body, &[field]);
            let mut items = Item::read_by(&own);
            items.extend(Item::read_by(deciding));
            let touched = alfven_ir::Footprint::of(&own)
                .fields
                .iter()
                .map(|used| used.field)
                .collect();
            Governed {
                touched,
                ..Governed::of(&setting(&code, &[field]), field, axis, &interior, items)
            }
        });

        let sees_box = body_tools::reads(body, body_tools::is_corner);
        let is_local =
            |along| along == axis || (!sees_box && all.iter().all(|access| access.is_local[along]));
        let local = std::array::from_fn(is_local);
        let depth_of = |layer: i32| match normal[axis] < 0 {
            true => layer.saturating_sub(interior.start - 1),
            false => interior.end.saturating_sub(layer),
        };
        let loaded = all.iter().filter(|access| access.stored.is_none());
        let has_effect =
            |op: &Op| op.has_outward_effect() && !matches!(op.place(), Some(Place::Field(..)));
        let reads = |test: fn(Source) -> bool| {
            body_tools::reads(body, test) || body_tools::reads(deciding, test)
        };
        Facts {
            governed: governed.collect(),
            local,
            uniform: std::array::from_fn(|along| {
                local[along] && only_addresses(&code, along as u8)
            }),
            depth: loaded
                .filter_map(|access| access.layer)
                .map(depth_of)
                .fold(0, i32::max),
            has_effects: reads(|source| source == Source::RandomKey)
                || body.insts.iter().any(|inst| has_effect(&inst.op)),
            is_timed: reads(Source::is_timed),
            code: code.clone(),
        }
    }

    pub fn of_field(&self, field: FieldId) -> Option<&Governed> {
        let position = self
            .governed
            .binary_search_by_key(&field, |governed| governed.field);
        position.ok().map(|position| &self.governed[position])
    }
}

impl Governed {
    /// `code` sets only this field.
    fn of(
        code: &Body,
        field: FieldId,
        axis: usize,
        interior: &Range<i32>,
        items: Vec<Item>,
    ) -> Self {
        let layers = |layer: Option<i32>| {
            layer.map_or(i32::MIN..i32::MAX, |layer| layer..layer.saturating_add(1))
        };
        let widen = |range: &mut Range<i32>, more: Range<i32>| {
            *range = if range.start >= range.end {
                more
            } else {
                range.start.min(more.start)..range.end.max(more.end)
            };
        };
        let mut governed = Governed {
            field,
            sets: 0..0,
            loads: Vec::new(),
            items,
            touched: Vec::new(),
            alters: false,
            keeps_zeros: keeps_zeros(code, field),
        };
        for access in accesses(code, axis) {
            match (
                access.stored,
                governed
                    .loads
                    .iter_mut()
                    .find(|(field, _)| *field == access.field),
            ) {
                (Some(_), _) => widen(&mut governed.sets, layers(access.layer)),
                (None, Some((_, range))) => widen(range, layers(access.layer)),
                (None, None) => governed.loads.push((access.field, layers(access.layer))),
            }
        }
        governed.alters = code.insts.iter().any(|inst| match inst.op {
            Op::Store {
                place: place @ Place::Field(_, _, index),
                value,
                ..
            } => {
                let may_be_inside = code
                    .constant(index[axis])
                    .is_none_or(|layer| interior.contains(&layer.as_i32()));
                may_be_inside && code[value].op != Op::Load(place)
            }
            _ => false,
        });
        governed
    }
}

/// Whether code that finds a field full of zeros stores nothing else in it, not even -0.
fn keeps_zeros(code: &Body, field: FieldId) -> bool {
    let on_zeros = passes::rewrite(code, |b, value, op| match *op {
        Op::Load(Place::Field(loaded, ..)) if loaded == field => Some(b.number(code[value].ty, 0)),
        _ => None,
    });
    on_zeros.insts.iter().all(|inst| match inst.op {
        Op::Store { value, .. } => on_zeros.constant(value).is_some_and(|it| it.bits() == 0),
        _ => true,
    })
}

/// Whether the index along an axis serves only to address fields.
fn only_addresses(code: &Body, axis: u8) -> bool {
    code.insts.iter().all(|inst| {
        let is_index = |operand: &Value| code[*operand].op == Op::Vertex(axis);
        let uses = inst.op.operands().into_iter().filter(is_index).count();
        uses == usize::from(matches!(inst.op.place(), Some(Place::Field(..))))
    })
}
