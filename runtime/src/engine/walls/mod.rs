//! The boundary conditions of one `BoundConds`, ranked and understood.

mod facts;
mod jobs;
mod order;
mod study;

use super::Grid;
use super::grid::face_name;
use super::needs::{Conditions, Need};
use super::program::{Host, Invocation, Variant};
use crate::halo::Reach;
use crate::{Error, Result};
use alfven_ir::derive::Role;
use alfven_ir::{BoundsId, Box3, Call, Faces, FieldId, Model};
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
    /// The interior of the whole grid.
    size: [i32; 3],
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

impl Walls {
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
        let mut here = self.of_field(field).filter(|(wall, _)| is_here(wall));
        here.try_for_each(|(wall, _)| self.check_depth(wall))?;
        Ok(is_wall)
    }

    /// Refuses a condition that reads past the far end of the interior, where it would find ghosts of the
    /// opposite wall that may not have been set.
    fn check_depth(&self, wall: &Wall) -> Result<(), String> {
        let (depth, points) = (wall.facts.depth, self.size[wall.axis]);
        // A condition that cannot run at all has a better reason of its own.
        if depth <= points || wall.probe.check().is_err() {
            return Ok(());
        }
        Err(format!(
            "the condition of `{}` there reads {depth} vertices inward from the wall, and the grid \
             has only {points} along that axis",
            self.name
        ))
    }

    /// Refuses to fill all the ghosts of a field if the grid is too thin for one of its conditions.
    pub fn require_depth(&self, model: &Model, field: FieldId) -> Result<()> {
        self.of_field(field).try_for_each(|(wall, _)| {
            self.check_depth(wall).map_err(|why| {
                let (name, face) = (&model[field].name, face_name(wall.axis, wall.side));
                Error::Invalid(format!(
                    "cannot fill the ghosts of `{name}` at {face}: {why}"
                ))
            })
        })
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
