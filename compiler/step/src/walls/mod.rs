//! The boundary conditions of one `BoundConds`: what each does, and in which order they apply.
//!
//! A *wall* is one condition at one face. It *governs* the fields that it stores to. It *alters* a field if it may also
//! set interior vertices of it, as an antisymmetric condition sets the vertex on the wall to zero.
//!
//! | Module | Job |
//! |---|---|
//! | `facts` | Reads the code of a condition, to find what it reads and sets. |
//! | `kept` | Finds the fields whose ghosts carry information from one step to the next. |
//! | `jobs`, `merge` | Order the work of a refresh, and write its code. |
//! | `linear` | Describes the conditions of a field to a solver. |
//! | `drift` | Measures how far the vertices on a wall are from their condition. |

mod drift;
mod facts;
mod jobs;
mod kept;
mod linear;
mod merge;

use std::array::from_fn;
use std::collections::BTreeSet;

use alfven_ir::{Body, Bounds, BoundsId, Faces, FieldId, Item, Model, Source, Type};

pub use drift::Drift;
pub(crate) use facts::Fixed;
use facts::{Facts, Governed};
pub(crate) use jobs::{Job, Wanted};
pub(crate) use kept::kept_ghosts;
pub use linear::{Enclosure, Face};

use crate::refusal::{Refusal, Result};
use crate::shifts::Shifts;
use crate::variant::Variant;
use crate::{Grid, Shared, axis_of, face_name};

/// Which of a field's conditions are applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum ConditionSet {
    #[default]
    None,
    /// Only those that may set interior vertices.
    Altering,
    All,
}

/// One condition at one face, under the present settings.
#[derive(Debug)]
pub(crate) struct Wall {
    /// Which call of the `BoundConds` it is, in text order.
    condition: usize,
    pub variant: Shared<Variant>,
    /// Why it cannot run.
    pub refusal: Option<Refusal>,
    pub normal: [i32; 3],
    facts: Facts,
    /// Its priority. At an edge or a corner, the condition of highest rank among those of its faces sets the ghosts.
    rank: usize,
}

impl Wall {
    /// `deciding` is what chose the variant.
    pub fn new(
        condition: usize,
        normal: [i32; 3],
        (variant, refusal): (Shared<Variant>, Option<Refusal>),
        deciding: &Body,
        fixed: &Fixed,
    ) -> Self {
        let facts = Facts::of(&variant.body, deciding, normal, fixed);
        Wall {
            condition,
            variant,
            refusal,
            normal,
            facts,
            rank: 0,
        }
    }

    pub fn axis(&self) -> usize {
        axis_of(self.normal)
    }
}

/// A summary of all the conditions of one field.
#[derive(Clone, Debug, Default)]
pub(crate) struct Treatment {
    /// Its walls, by position.
    walls: Vec<usize>,
    /// Whether one of them alters it.
    pub is_altered: bool,
    /// The other fields that they read, directly or through the conditions of those.
    pub reads: Vec<FieldId>,
    /// The parameters, arrays and outputs that all these conditions read.
    pub items: Vec<Item>,
    /// Whether applying all of them again, or later, or in part, gives the same ghosts and does nothing else.
    pub is_repeatable: bool,
    /// Whether one of them reads the time or the number of the step.
    pub is_timed: bool,
    /// Whether one of the field's own conditions reads beyond the column of a subdomain, and so needs every image.
    pub reads_far: bool,
    /// Whether one of the field's own conditions overwrites periodic images.
    pub covers_images: bool,
    /// The axes along which it makes no difference if all these conditions come before the wrapping or after.
    pub uniform: [bool; 3],
    /// The axes whose periodic images of it are [shifted](Shifts).
    pub shifted: [bool; 3],
}

impl Treatment {
    pub fn is_shifted(&self) -> bool {
        self.shifted.contains(&true)
    }

    pub fn has_walls(&self) -> bool {
        !self.walls.is_empty()
    }
}

/// A `BoundConds` on one grid, under the present settings.
#[derive(Debug)]
pub struct Walls {
    /// The `BoundConds`. Without one, the axes of `AC_periodic_grid` are periodic.
    pub(crate) bounds: Option<BoundsId>,
    name: String,
    wrapped_faces: Faces,
    /// The axes that have a periodic face.
    pub(crate) periodic: [bool; 3],
    /// `AC_periodic_grid`, unless the conditions are allowed to disagree with it.
    declared_periodic: Option<[bool; 3]>,
    grid: Grid,
    pub(crate) walls: Vec<Wall>,
    /// By field.
    treatments: Vec<Treatment>,
    /// The values that a stretch holds for these conditions.
    pub(crate) sources: Vec<(Source, Type)>,
    /// Whether what a condition sets must be sent to other ranks before the next one runs.
    pub(crate) ships: bool,
    pub(crate) shifts: Shifts,
}

impl Walls {
    pub(crate) fn new(
        model: &Model,
        grid: &Grid,
        (id, bounds): (Option<BoundsId>, &Bounds),
        declared_periodic: Option<[bool; 3]>,
        walls: Vec<Wall>,
    ) -> Result<Self> {
        let periodic = bounds.periodic.axes();
        let (mut seen, shifts) = (
            rustc_hash::FxHashSet::default(),
            Shifts::new(model, grid, periodic),
        );
        let sources = walls
            .iter()
            .flat_map(|wall| wall.variant.sources.iter().copied())
            .chain(shifts.sources())
            .filter(|(source, _)| seen.insert(*source));
        let mut all = Walls {
            bounds: id,
            name: bounds.name.clone(),
            wrapped_faces: bounds.periodic,
            periodic,
            declared_periodic,
            grid: *grid,
            sources: sources.collect(),
            walls,
            treatments: vec![Treatment::default(); FieldId::stored(model).len()],
            ships: false,
            shifts,
        };
        all.rank(model)?;
        let unwalled = all.unwalled();
        all.ships = (0..3)
            .filter(|&axis| grid.share.processes[axis] > 1)
            .any(|axis| {
                let is_thin_at_wall = !unwalled[axis] && grid.thinnest(axis) <= grid.ghosts()[axis];
                is_thin_at_wall || all.walls.iter().any(|wall| !wall.facts.local[axis])
            });
        for (position, wall) in all.walls.iter().enumerate() {
            wall.facts
                .governed
                .iter()
                .for_each(|governed| all.treatments[governed.field.index()].walls.push(position));
        }
        all.treatments = FieldId::stored(model)
            .map(|field| all.summarise(field))
            .collect();
        Ok(all)
    }

    fn of_field(&self, field: FieldId) -> impl Iterator<Item = (&Wall, &Governed)> + Clone {
        let walls = self.treatments[field.index()]
            .walls
            .iter()
            .map(|&position| &self.walls[position]);
        walls.filter_map(move |wall| Some((wall, wall.facts.of_field(field)?)))
    }

    fn summarise(&self, field: FieldId) -> Treatment {
        let (mut reads, mut pending) = (BTreeSet::from([field]), vec![field]);
        while let Some(reader) = pending.pop() {
            let read = self
                .of_field(reader)
                .flat_map(|(_, governed)| governed.reads());
            pending.extend(read.filter(|&other| reads.insert(other)));
        }
        let (own, all) = (
            self.of_field(field),
            reads.iter().flat_map(|&other| self.of_field(other)),
        );
        let covers_images = |wall: &Wall| self.periodic[wall.axis()];
        let is_pure = |(wall, governed): (&Wall, &Governed)| {
            !governed.alters && !wall.facts.has_effects && !covers_images(wall)
        };
        let items: BTreeSet<Item> = all
            .clone()
            .flat_map(|(_, governed)| &governed.items)
            .copied()
            .chain(self.shifts.displacement())
            .collect();
        let is_plain = |axis: usize| reads.iter().all(|&read| !self.shifts.axes(read)[axis]);
        Treatment {
            walls: self.treatments[field.index()].walls.clone(),
            is_altered: own.clone().any(|(_, governed)| governed.alters),
            items: Vec::from_iter(items),
            is_repeatable: all.clone().all(is_pure),
            is_timed: all.clone().any(|(wall, _)| wall.facts.is_timed),
            reads_far: own
                .clone()
                .any(|(wall, _)| self.ships || wall.facts.depth > self.grid.thinnest(wall.axis())),
            covers_images: own.clone().any(|(wall, _)| covers_images(wall)),
            uniform: from_fn(|axis| {
                is_plain(axis) && all.clone().all(|(wall, _)| wall.facts.uniform[axis])
            }),
            shifted: self.shifts.axes(field),
            reads: reads
                .iter()
                .copied()
                .filter(|&other| other != field)
                .collect(),
        }
    }

    pub(crate) fn treatment(&self, field: FieldId) -> &Treatment {
        &self.treatments[field.index()]
    }

    /// Whether some of these ghosts of a field lie beyond a wall that governs it.
    pub(crate) fn meets(&self, field: FieldId, reach: &crate::Reach) -> bool {
        self.of_field(field).any(|(wall, _)| reach.has(wall.normal))
    }

    /// The axes at which no condition sets anything.
    pub(crate) fn unwalled(&self) -> [bool; 3] {
        from_fn(|axis| {
            !self
                .walls
                .iter()
                .any(|wall| wall.axis() == axis && !wall.facts.governed.is_empty())
        })
    }

    /// Ranks the conditions. They keep the order of the text, except that one which reads a field follows one that sets
    /// it on a shared face.
    fn rank(&mut self, model: &Model) -> Result<()> {
        let mut follows: Vec<(usize, usize)> = Vec::new();
        for reader in &self.walls {
            let reads = reader.facts.governed.iter().flat_map(Governed::reads);
            for field in reads.filter(|&field| reader.facts.of_field(field).is_none()) {
                let sets = |setter: &&Wall| {
                    setter.normal == reader.normal && setter.facts.of_field(field).is_some()
                };
                follows.extend(
                    self.walls
                        .iter()
                        .filter(sets)
                        .map(|setter| (reader.condition, setter.condition)),
                );
            }
        }
        let mut waiting: Vec<usize> = self.walls.iter().map(|wall| wall.condition).collect();
        waiting.dedup();
        for rank in 0..waiting.len() {
            let is_ready =
                |&condition: &usize| follows.iter().all(|&(reader, _)| reader != condition);
            let next = waiting
                .iter()
                .position(is_ready)
                .ok_or_else(|| self.cycle(model, &waiting))?;
            let condition = waiting.remove(next);
            follows.retain(|&(_, setter)| setter != condition);
            self.walls
                .iter_mut()
                .filter(|wall| wall.condition == condition)
                .for_each(|wall| wall.rank = rank);
        }
        Ok(())
    }

    fn cycle(&self, model: &Model, waiting: &[usize]) -> Refusal {
        let involved = self
            .walls
            .iter()
            .filter(|wall| waiting.contains(&wall.condition));
        let mut places: Vec<String> = involved
            .map(|wall| model.describe(model[wall.variant.kernel].origin.at))
            .collect();
        places.dedup();
        Refusal::new(format!(
            "the conditions of `{}` cannot be put in order: each of those at {} reads a field that another sets on the same face",
            self.name,
            places.join(", ")
        ))
    }

    /// Whether a condition sets the ghosts of a field at a face, rather than `periodic`; or else why a
    /// stencil cannot read them.
    pub(crate) fn governs_at(&self, field: FieldId, normal: [i32; 3]) -> Result<bool> {
        let (axis, name) = (axis_of(normal), &self.name);
        let mut here = self
            .of_field(field)
            .filter(|(wall, _)| wall.normal == normal);
        let is_wall = here.clone().next().is_some();
        if !is_wall && !self.wrapped_faces.has(axis, normal[axis] > 0) {
            let broken = self
                .walls
                .iter()
                .filter(|wall| wall.normal == normal)
                .find_map(|wall| wall.refusal.clone());
            return Err(broken
                .unwrap_or_else(|| Refusal::new(format!("no condition of `{name}` sets them"))));
        }
        if self
            .declared_periodic
            .is_some_and(|periodic| periodic[axis] == is_wall)
        {
            let (kind, member) = (
                if is_wall { "a wall" } else { "periodic" },
                ["x", "y", "z"][axis],
            );
            return Err(Refusal::new(format!(
                "`{name}` makes that face {kind} while `AC_periodic_grid.{member}` is {is_wall}: \
                 change one of them, or set `AC_allow_non_periodic_bcs_with_periodic_grid`"
            )));
        }
        here.try_for_each(|(wall, _)| self.check_depth(wall))
            .map(|()| is_wall)
    }

    /// Refuses a condition that reads past the far end of the interior, where it would find ghosts of the
    /// opposite wall that may not have been set.
    fn check_depth(&self, wall: &Wall) -> Result<()> {
        let (depth, points) = (wall.facts.depth, self.grid.size[wall.axis()]);
        // A condition that cannot run at all has a better reason of its own.
        if depth <= points || wall.refusal.is_some() {
            return Ok(());
        }
        Err(Refusal::new(format!(
            "the condition of `{}` there reads {depth} vertices inward from the wall, and the grid \
             has only {points} along that axis",
            self.name
        )))
    }

    /// Refuses to fill all the ghosts of a field if the grid is too thin for one of its conditions.
    pub(crate) fn require_depth(&self, model: &Model, field: FieldId) -> Result<()> {
        self.of_field(field).try_for_each(|(wall, _)| {
            self.check_depth(wall).map_err(|why| {
                let (name, face) = (
                    &model[field].name,
                    face_name(wall.axis(), wall.normal[wall.axis()]),
                );
                Refusal::new(format!(
                    "cannot fill the ghosts of `{name}` at {face}: {why}"
                ))
            })
        })
    }

    /// Refuses a shearing boundary that has no periodic y to slide along.
    pub(crate) fn require_shiftable(&self) -> Result<()> {
        match self.shifts.displacement().is_none() || self.periodic[1] {
            true => Ok(()),
            false => Err(Refusal::new(format!(
                "with `AC_shear`, the x ghosts slide around y, but `{}` makes x periodic and not y",
                self.name
            ))),
        }
    }

    /// Refuses to apply a field's conditions if one of them cannot run.
    pub(crate) fn require_runnable(&self, field: FieldId) -> Result<()> {
        self.of_field(field)
            .find_map(|(wall, _)| wall.refusal.clone())
            .map_or(Ok(()), Err)
    }

    /// Whether all the ghosts of a field can be filled.
    pub(crate) fn can_fill(&self, field: FieldId) -> bool {
        let mut walls = self
            .treatment(field)
            .reads
            .iter()
            .chain([&field])
            .flat_map(|&field| self.of_field(field));
        walls.all(|(wall, _)| wall.refusal.is_none() && self.check_depth(wall).is_ok())
    }
}
