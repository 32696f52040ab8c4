//! The boundary conditions of one `BoundConds`, ranked and understood.

mod facts;
mod jobs;

use super::needs::{Conditions, Need};
use super::program::{Host, Invocation, Variant};
use super::{Engine, Grid};
use crate::halo::Reach;
use crate::{Combine, Error, Result};
use alfven_ir::derive::{self, Role};
use alfven_ir::{BoundsId, Box3, Call, Faces, FieldId, Model, Scalar};
use facts::{Facts, Governed};
use std::array::from_fn;
use std::sync::Arc;

/// One condition at one face.
struct Wall {
    /// Which call of the `BoundConds` it is, in text order.
    condition: usize,
    call: Call,
    axis: usize,
    /// -1 at the low end, 1 at the high.
    side: i32,
    /// Never launched: it shows what the condition does under the present settings.
    probe: Invocation,
    studied: Option<Arc<Variant>>,
    facts: Facts,
    /// Of the conditions that govern a field at a region's faces, the one of highest rank sets it.
    rank: usize,
}

impl Wall {
    fn normal(&self) -> [i32; 3] {
        from_fn(|axis| if axis == self.axis { self.side } else { 0 })
    }
}

/// A `BoundConds` on one grid.
pub(super) struct Walls {
    pub bounds: Option<BoundsId>,
    name: String,
    wrapped_faces: Faces,
    /// The axes that have a periodic face.
    pub periodic: [bool; 3],
    ghosts: [i32; 3],
    walls: Vec<Wall>,
    /// `AC_periodic_grid`, unless the conditions are allowed to disagree with it.
    declared_periodic: Option<[bool; 3]>,
    /// Whether what a condition sets must be sent to other ranks before the next one runs.
    pub ships: bool,
    /// Rises whenever a plan that was made from these would no longer hold.
    pub version: u64,
    /// The epoch of the settings for which all this holds.
    studied_at: Option<u64>,
}

impl Engine {
    /// Lends out a `BoundConds`, up to date with the settings. None stands for `AC_periodic_grid`.
    pub(super) fn with_walls<T>(
        &mut self,
        bounds: Option<BoundsId>,
        work: impl FnOnce(&mut Self, &mut Walls) -> Result<T>,
    ) -> Result<T> {
        let position = bounds.map_or(self.model.bounds.len(), BoundsId::index);
        let mut walls = match self.walls[position].take() {
            Some(walls) => walls,
            None => Box::new(self.new_walls(bounds)?),
        };
        let outcome = self.study(&mut walls).and_then(|()| work(self, &mut walls));
        self.walls[position] = Some(walls);
        outcome
    }

    pub(super) fn periodic_grid(&mut self) -> Result<Option<[bool; 3]>> {
        let leaves = self.host.settings.named("AC_periodic_grid")?;
        Ok(leaves
            .and_then(|leaves| <[Scalar; 3]>::try_from(leaves).ok())
            .map(|leaves| leaves.map(Scalar::as_bool)))
    }

    fn new_walls(&mut self, id: Option<BoundsId>) -> Result<Walls> {
        let (model, ghosts) = (self.model.clone(), self.grid.ghosts());
        let grid = self.periodic_grid()?.unwrap_or([true; 3]);
        let implied = alfven_ir::Bounds {
            name: "AC_periodic_grid".to_owned(),
            periodic: Faces(
                (0..3)
                    .filter(|&axis| grid[axis])
                    .map(|axis| 3 << (2 * axis))
                    .sum(),
            ),
            ..Default::default()
        };
        let bounds = id.map_or(&implied, |id| &model[id]);
        let mut walls = Vec::new();
        for (condition, (faces, call)) in bounds.conditions.iter().enumerate() {
            for normal in derive::normals(*faces) {
                let axis = normal
                    .iter()
                    .position(|&member| member != 0)
                    .expect("a normal has an axis");
                if ghosts[axis] > 0 {
                    let probe =
                        self.host
                            .invocation(call, Role::condition(call, normal), Box3::default());
                    let (call, facts) = (call.clone(), Facts::default());
                    walls.push(Wall {
                        condition,
                        call,
                        axis,
                        side: normal[axis],
                        probe,
                        studied: None,
                        facts,
                        rank: 0,
                    });
                }
            }
        }
        let may_disagree = self
            .host
            .settings
            .named("AC_allow_non_periodic_bcs_with_periodic_grid")?;
        let may_disagree =
            may_disagree.is_some_and(|leaves| leaves.iter().any(|leaf| leaf.as_bool()));
        Ok(Walls {
            bounds: id,
            name: bounds.name.clone(),
            wrapped_faces: bounds.periodic,
            periodic: from_fn(|axis| {
                bounds.periodic.has(axis, false) || bounds.periodic.has(axis, true)
            }),
            declared_periodic: self.periodic_grid()?.filter(|_| !may_disagree),
            ghosts,
            walls,
            ships: false,
            version: 0,
            studied_at: None,
        })
    }

    /// What a condition does can depend on local indices, so the ranks at its wall speak for all.
    fn agree_on_facts(&self, walls: &mut Walls) -> Result<()> {
        let mut words = Vec::new();
        for wall in &walls.walls {
            let is_here = self.grid.touches(wall.axis, wall.side);
            let claims = wall
                .facts
                .governed
                .iter()
                .map(|governed| [governed.alters, !governed.overwrites]);
            words.extend(claims.map(|claims| claims.map(|claim| u64::from(is_here && claim))));
        }
        if !words.is_empty() {
            self.cluster
                .all_reduce(words.as_flattened_mut(), Combine::Max)?;
        }
        let all = walls
            .walls
            .iter_mut()
            .flat_map(|wall| &mut wall.facts.governed);
        for (governed, [alters, keeps]) in all.zip(words) {
            (governed.alters, governed.overwrites) = (alters != 0, keeps == 0);
        }
        Ok(())
    }

    /// Learns what the conditions do, if the settings have changed it.
    fn study(&mut self, walls: &mut Walls) -> Result<()> {
        let epoch = Some(self.host.settings.epoch());
        if walls.studied_at == epoch {
            return Ok(());
        }
        let mut changed = walls.studied_at.take().is_none();
        for wall in &mut walls.walls {
            self.update(&mut wall.probe, 0)?;
            let (variant, layout) = (wall.probe.variant(), &self.grid.layout);
            if !wall
                .studied
                .as_ref()
                .is_some_and(|studied| Arc::ptr_eq(studied, variant))
            {
                let plane = if wall.side < 0 {
                    0
                } else {
                    layout.interior_box().end[wall.axis]
                };
                wall.facts = Facts::of(
                    &variant.exact,
                    &wall.probe.exact_slots,
                    layout,
                    wall.axis,
                    plane,
                );
                (wall.studied, changed) = (Some(variant.clone()), true);
            }
        }
        if changed {
            self.agree_on_facts(walls)?;
            walls.rank(&self.model)?;
            let decomposition = &self.grid.decomposition;
            let reads_across_seam = (0..3)
                .any(|axis| decomposition.process_grid()[axis] > 1 && !walls.is_local_along(axis));
            walls.ships = reads_across_seam || decomposition.is_thin_at_walls(walls.unwalled());
            walls.version += 1;
        }
        walls.studied_at = epoch;
        Ok(())
    }
}

impl Walls {
    /// Text order, except that a condition which reads a field follows one that sets it on a shared face.
    fn rank(&mut self, model: &Model) -> Result<()> {
        let mut waiting: Vec<usize> = self.walls.iter().map(|wall| wall.condition).collect();
        waiting.dedup();
        for rank in 0..waiting.len() {
            let is_ready = |&reader: &usize| {
                !waiting
                    .iter()
                    .any(|&setter| self.must_follow(reader, setter))
            };
            let next = waiting
                .iter()
                .position(is_ready)
                .ok_or_else(|| self.cycle(model, &waiting))?;
            let condition = waiting.remove(next);
            self.walls
                .iter_mut()
                .filter(|wall| wall.condition == condition)
                .for_each(|wall| wall.rank = rank);
        }
        Ok(())
    }

    fn must_follow(&self, reader: usize, setter: usize) -> bool {
        let of = |condition| {
            self.walls
                .iter()
                .filter(move |wall| wall.condition == condition)
        };
        of(reader).any(|reader| {
            let reads = reader
                .facts
                .governed
                .iter()
                .flat_map(|governed| &governed.reads);
            let mut foreign = reads.filter(|&&field| reader.facts.of_field(field).is_none());
            foreign.any(|&field| {
                of(setter).any(|setter| {
                    setter.normal() == reader.normal() && setter.facts.of_field(field).is_some()
                })
            })
        })
    }

    fn cycle(&self, model: &Model, waiting: &[usize]) -> Error {
        let involved = self
            .walls
            .iter()
            .filter(|wall| waiting.contains(&wall.condition));
        let mut places: Vec<String> = involved.map(|wall| model.describe(wall.call.at)).collect();
        places.dedup();
        Error::Invalid(format!(
            "the conditions of `{}` cannot be put in order: each of those at {} reads a field that another sets on the same face",
            self.name,
            places.join(", ")
        ))
    }

    fn of_field(&self, field: FieldId) -> impl Iterator<Item = (&Wall, &Governed)> {
        self.walls
            .iter()
            .filter_map(move |wall| Some((wall, wall.facts.of_field(field)?)))
    }

    /// The axes at which no condition sets anything.
    pub fn unwalled(&self) -> [bool; 3] {
        from_fn(|axis| {
            !self
                .walls
                .iter()
                .any(|wall| wall.axis == axis && !wall.facts.governed.is_empty())
        })
    }

    /// Whether every field is periodic along an axis.
    pub fn only_wraps(&self, axis: usize) -> bool {
        self.periodic[axis] && self.unwalled()[axis]
    }

    fn is_local_along(&self, axis: usize) -> bool {
        self.ghosts[axis] == 0 || self.walls.iter().all(|wall| wall.facts.local[axis])
    }

    /// Whether it makes no difference if the conditions come before the wrapping of an axis or after it.
    pub fn is_uniform_along(&self, axis: usize) -> bool {
        self.walls.iter().all(|wall| wall.facts.uniform[axis])
    }

    /// Whether a condition sets interior vertices of a field.
    pub fn alters(&self, field: FieldId) -> bool {
        self.of_field(field).any(|(_, governed)| governed.alters)
    }

    /// Whether a refresh of a field leaves nothing of what its ghosts held.
    pub fn overwrites(&self, field: FieldId) -> bool {
        self.of_field(field)
            .all(|(_, governed)| governed.overwrites)
    }

    /// Whether the conditions of a need neither set interior vertices nor read those of other fields.
    pub fn leaves_interior(&self, need: &Need) -> bool {
        need.conditions == Conditions::None
            || self
                .of_field(need.field)
                .all(|(_, governed)| !governed.alters && governed.reads.is_empty())
    }

    /// Whether a condition sets the ghosts of a field at a face, rather than `periodic`; or else why a
    /// stencil cannot read them.
    pub fn governs_at(&self, field: FieldId, axis: usize, side: i32) -> Result<bool, String> {
        let is_here = |wall: &Wall| (wall.axis, wall.side) == (axis, side);
        let is_wall = self.of_field(field).any(|(wall, _)| is_here(wall));
        let name = &self.name;
        if !is_wall && !self.wrapped_faces.has(axis, side > 0) {
            let broken = self
                .walls
                .iter()
                .filter(|wall| is_here(wall))
                .find_map(|wall| wall.probe.check().err());
            return Err(broken.map_or_else(
                || format!("no condition of `{name}` sets them"),
                |cause| cause.to_string(),
            ));
        }
        if self
            .declared_periodic
            .is_some_and(|periodic| periodic[axis] == is_wall)
        {
            let (kind, member) = (
                if is_wall { "a wall" } else { "periodic" },
                ["x", "y", "z"][axis],
            );
            return Err(format!(
                "`{name}` makes that face {kind} while `AC_periodic_grid.{member}` is {is_wall}: \
                 change one of them, or set `AC_allow_non_periodic_bcs_with_periodic_grid`"
            ));
        }
        Ok(is_wall)
    }

    /// All the ghosts of a field.
    pub fn full_need(&self, field: FieldId) -> Need {
        let conditions = if self.of_field(field).next().is_some() {
            Conditions::All
        } else {
            Conditions::None
        };
        Need {
            field,
            images: Reach::full(self.ghosts),
            conditions,
        }
    }

    /// Widens `needs` to all the ghosts of a field.
    pub fn need_all(&self, field: FieldId, needs: &mut Vec<Need>) {
        needs.retain(|need| need.field != field);
        needs.push(self.full_need(field));
    }

    /// Widens `needs` to the fields that their conditions read.
    pub fn add_what_conditions_read(&self, model: &Model, needs: &mut Vec<Need>) {
        loop {
            let applied = needs
                .iter()
                .filter(|need| need.conditions != Conditions::None);
            let mut read = applied
                .flat_map(|need| self.of_field(need.field))
                .flat_map(|(_, governed)| &governed.reads);
            match read.find(|&&field| {
                model[field].communicated && !needs.contains(&self.full_need(field))
            }) {
                Some(&field) => self.need_all(field, needs),
                None => return,
            }
        }
    }

    /// The conditions that a need may launch.
    pub fn conditions_of(&self, need: &Need) -> impl Iterator<Item = &Invocation> {
        self.of_field(need.field)
            .filter(|_| need.conditions != Conditions::None)
            .map(|(wall, _)| &wall.probe)
    }

    /// This rank's part of a job.
    pub fn invocation(&self, host: &mut Host, grid: &Grid, job: jobs::Job) -> Invocation {
        let wall = &self.walls[job.wall];
        let region = if grid.touches(wall.axis, wall.side) {
            grid.to_local(job.plane)
        } else {
            Box3::default()
        };
        host.invocation(
            &wall.call,
            Role::condition(&wall.call, wall.normal()),
            region,
        )
        .governing(job.fields)
    }
}
