//! Decides which condition runs on which plane, and what must wait for what.
//!
//! By the language's rules each of the 26 regions of ghosts is a *job* of its own: faces, then edges, then corners,
//! each in the order of the ranks of their conditions. Few jobs really depend on each other, so they are dealt into
//! *waves*. The jobs of a wave touch nothing that another of them sets, and can share a launch.
//!
//! ```text
//!   order of the rules      waves
//!     8 3 3 3 7           2 1 1 1 2        an edge mirrors the ghosts of a face,
//!     1 . . . 2           1 . . . 1        so it waits for them
//!     6 4 4 4 5           2 1 1 1 2
//! ```

use alfven_ir::{Body, Box3, FieldId, Op, Place, Side};
use rustc_hash::FxHashMap;

use super::{ConditionSet, Walls};
use crate::{Reach, directions};

/// The ghosts of one field that conditions are to set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted {
    pub field: FieldId,
    pub level: ConditionSet,
    /// The regions. A condition sets all the layers of one.
    pub regions: Reach,
}

/// One condition on one plane. Every rank plans the same jobs.
#[derive(Clone, Debug)]
pub(crate) struct Job {
    /// The position among the walls.
    pub wall: usize,
    pub fields: Vec<FieldId>,
    /// One vertex thick along the normal, in global indices.
    pub plane: Box3,
}

impl Walls {
    /// The jobs that set these ghosts, in the order of the language's rules.
    pub(crate) fn jobs(&self, wanted: &[Wanted]) -> Vec<Job> {
        let mut jobs = Vec::new();
        for direction in directions(self.grid.ghosts().map(|layers| layers > 0)) {
            let (first, stage) = (
                jobs.len(),
                direction.iter().filter(|&&member| member != 0).count(),
            );
            for wanted in wanted.iter().filter(|wanted| wanted.regions.has(direction)) {
                let Some(wall) = self.owner(wanted, direction) else {
                    continue;
                };
                match jobs[first..]
                    .iter_mut()
                    .find(|(_, job): &&mut (usize, Job)| job.wall == wall)
                {
                    Some((_, job)) => job.fields.push(wanted.field),
                    None => {
                        let (mut plane, axis) =
                            (self.grid.region(direction), self.walls[wall].axis());
                        plane.end[axis] = plane.start[axis] + 1;
                        jobs.push((
                            stage,
                            Job {
                                wall,
                                fields: vec![wanted.field],
                                plane,
                            },
                        ));
                    }
                }
            }
        }
        jobs.sort_by_key(|(stage, job)| (*stage, self.walls[job.wall].rank, job.wall));
        jobs.into_iter().map(|(_, job)| job).collect()
    }

    /// The wall that sets a field in a region, if it is wanted: of the last-ranked condition that names one
    /// of the region's faces, z before y before x.
    fn owner(&self, wanted: &Wanted, direction: [i32; 3]) -> Option<usize> {
        let touches = |&position: &usize| {
            let wall = &self.walls[position];
            direction[wall.axis()] == wall.normal[wall.axis()]
        };
        let touching = self
            .treatment(wanted.field)
            .walls
            .iter()
            .copied()
            .filter(touches);
        let owner = touching
            .max_by_key(|&position| (self.walls[position].rank, self.walls[position].axis()))?;
        let alters = self.walls[owner].facts.of_field(wanted.field)?.alters;
        (wanted.level
            >= if alters {
                ConditionSet::Altering
            } else {
                ConditionSet::All
            })
        .then_some(owner)
    }

    /// Deals jobs into as few waves as their order allows.
    pub(crate) fn waves(&self, jobs: Vec<Job>) -> Vec<Vec<Job>> {
        let mut waves: Vec<Vec<Job>> = Vec::new();
        // For each field, the vertices that each job so far reads or sets, with its wave.
        let mut touched: FxHashMap<FieldId, Vec<(Box3, bool, usize)>> = FxHashMap::default();
        let mut floor = 0;
        for job in jobs {
            let touches = self.touches(&job);
            let after = touches.iter().flat_map(|(field, vertices, sets)| {
                let earlier = touched.get(field).into_iter().flatten();
                earlier.filter(move |(other, did_set, _)| {
                    (*sets || *did_set) && !vertices.intersect(other).is_empty()
                })
            });
            let mut wave = after.map(|(_, _, wave)| wave + 1).fold(floor, usize::max);
            if self.walls[job.wall]
                .variant
                .footprint
                .arrays
                .iter()
                .any(|used| !used.indexed[0].stores.is_empty())
            {
                // Nothing is known of where it stores in an array, so it runs alone.
                (wave, floor) = (waves.len(), waves.len() + 1);
            }
            for (field, vertices, sets) in touches {
                touched
                    .entry(field)
                    .or_default()
                    .push((vertices, sets, wave));
            }
            waves.resize_with(waves.len().max(wave + 1), Vec::new);
            waves[wave].push(job);
        }
        for wave in &mut waves {
            (0..3).for_each(|axis| self.join_along(axis, wave));
        }
        waves
    }

    /// The vertices of each field that a job may touch, and whether it sets them.
    fn touches(&self, job: &Job) -> Vec<(FieldId, Box3, bool)> {
        let (wall, padded) = (&self.walls[job.wall], self.grid.padded());
        let mut columns = job.plane;
        for axis in (0..3).filter(|&axis| !wall.facts.local[axis]) {
            (columns.start[axis], columns.end[axis]) = (padded.start[axis], padded.end[axis]);
        }
        let layers = |range: &std::ops::Range<i32>| {
            let mut vertices = columns;
            (vertices.start[wall.axis()], vertices.end[wall.axis()]) = (range.start, range.end);
            vertices.intersect(&padded)
        };
        let mut touches = Vec::new();
        for governed in job
            .fields
            .iter()
            .filter_map(|&field| wall.facts.of_field(field))
        {
            touches.push((governed.field, layers(&governed.sets), true));
            touches.extend(
                governed
                    .loads
                    .iter()
                    .map(|(field, range)| (*field, layers(range), false)),
            );
        }
        touches
    }

    /// Joins any two jobs that do the same, on planes that meet along `axis`.
    fn join_along(&self, axis: usize, jobs: &mut Vec<Job>) {
        jobs.sort_by_key(|job| (job.wall, job.plane.start[axis]));
        for job in std::mem::take(jobs) {
            let continues = |earlier: &&mut Job| {
                let mut sequel = earlier.plane;
                (sequel.start[axis], sequel.end[axis]) =
                    (earlier.plane.end[axis], job.plane.end[axis]);
                (&earlier.fields, sequel) == (&job.fields, job.plane)
            };
            let alike = jobs
                .iter_mut()
                .rev()
                .take_while(|earlier| earlier.wall == job.wall);
            match alike
                .into_iter()
                .find(continues)
                .filter(|_| self.walls[job.wall].facts.local[axis])
            {
                Some(earlier) => earlier.plane.end[axis] = job.plane.end[axis],
                None => jobs.push(job),
            }
        }
    }

    /// The fields that the code of a job names. Some may come twice.
    pub(crate) fn touched(&self, job: &Job) -> impl Iterator<Item = FieldId> {
        let facts = &self.walls[job.wall].facts;
        job.fields
            .iter()
            .filter_map(|&field| facts.of_field(field))
            .flat_map(|governed| governed.touched.iter().copied())
    }

    /// Whether a wall does nothing to a field that is all zeros.
    pub(crate) fn keeps_zeros(&self, wall: usize, field: FieldId) -> bool {
        let facts = &self.walls[wall].facts;
        !facts.has_effects && facts.of_field(field).is_some_and(|it| it.keeps_zeros)
    }

    /// A job in the form that fusion needs, for a tap at `offset`: its code at the face, and the columns that it sets.
    /// There is no result if the job is not a function of each column alone. The inner result is `None` if it only
    /// repeats another job at periodic images.
    pub(crate) fn as_map(&self, job: &Job, offset: [i32; 3]) -> Option<Option<(&Body, Box3)>> {
        let (facts, mut plane) = (&self.walls[job.wall].facts, job.plane);
        let (interior, unwalled) = (self.grid.interior(), self.unwalled());
        let has_loop = facts.code.insts.iter().any(|inst| inst.op == Op::Loop);
        let stores_out = facts
            .code
            .insts
            .iter()
            .any(|inst| matches!(inst.op.place(), Some(Place::Field(_, Side::Out, _))));
        let sees_place = |axis: usize| {
            axis != self.walls[job.wall].axis()
                && !facts.uniform[axis]
                && ((unwalled[axis] && offset[axis] != 0) || self.grid.is_split())
        };
        if facts.has_effects
            || has_loop
            || stores_out
            || facts.local != [true; 3]
            || (0..3).any(sees_place)
        {
            return None;
        }
        for axis in (0..3).filter(|&axis| unwalled[axis]) {
            if plane.end[axis] <= interior.start[axis] || plane.start[axis] >= interior.end[axis] {
                return Some(None);
            }
            (plane.start[axis], plane.end[axis]) = (i32::MIN / 2, i32::MAX / 2);
        }
        Some(Some((&facts.code, plane)))
    }

    /// This rank's part of a job's plane, in local indices.
    pub(crate) fn local_plane(&self, job: &Job) -> Box3 {
        let wall = &self.walls[job.wall];
        match self.grid.touches(wall.axis(), wall.normal[wall.axis()]) {
            true => self.grid.to_local(job.plane),
            false => Box3::default(),
        }
    }
}
