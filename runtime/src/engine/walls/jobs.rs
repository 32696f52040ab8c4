//! Which condition is launched on which plane, and in what order.
//!
//! By the language's rules each of the 26 regions is a launch of its own: faces, then edges, then
//! corners. Most conditions treat each column apart from its neighbours and each field apart from the
//! others. An edge then depends only on regions of lower rank, so a face and its edges are one launch.
//!
//! ```text
//!   4 2 2 2 4        2 2 2 2 2
//!   1 . . . 1   =>   1 . . . 1       walls in x, then in z
//!   4 3 3 3 4        3 3 3 3 3
//! ```

use super::super::Grid;
use super::super::grid::directions;
use super::super::needs::{Conditions, Need};
use super::Walls;
use alfven_ir::{Box3, FieldId};
use std::array::from_fn;

/// One launch of a condition. Every rank plans the same jobs.
#[derive(Debug)]
pub(in crate::engine) struct Job {
    /// The position among the walls.
    pub wall: usize,
    pub fields: Vec<FieldId>,
    /// One vertex thick along the normal, in global indices.
    pub plane: Box3,
    /// 1 for a face, 2 for an edge and 3 for a corner.
    stage: usize,
}

impl Walls {
    /// The launches that meet these needs, in order.
    pub(in crate::engine) fn jobs(&self, grid: &Grid, needs: &[Need]) -> Vec<Job> {
        let unwalled = self.unwalled();
        let spanned: [bool; 3] = from_fn(|axis| unwalled[axis] && self.is_local_along(axis));
        let regions = directions(from_fn(|axis| self.ghosts[axis] > 0 && !spanned[axis]));
        let mut jobs: Vec<Job> = regions
            .flat_map(|direction| self.jobs_in(grid, direction, spanned, needs))
            .collect();
        let order = |job: &Job| (self.walls[job.wall].rank, job.wall);
        if self.is_separable() {
            (0..3).for_each(|axis| join_along(axis, &mut jobs));
            jobs.sort_by_key(order);
        } else {
            jobs.sort_by_key(|job| (job.stage, order(job)));
        }
        jobs
    }

    fn is_separable(&self) -> bool {
        let governed = self.walls.iter().flat_map(|wall| &wall.facts.governed);
        let mut read = governed.flat_map(|governed| &governed.reads);
        !self.ships
            && (0..3).all(|axis| self.is_local_along(axis))
            && read.all(|&field| self.of_field(field).next().is_none())
    }

    /// The jobs of one region, which takes in the ghosts of the `spanned` axes.
    fn jobs_in(
        &self,
        grid: &Grid,
        direction: [i32; 3],
        spanned: [bool; 3],
        needs: &[Need],
    ) -> Vec<Job> {
        let mut region = grid.region(direction);
        for axis in (0..3).filter(|&axis| spanned[axis]) {
            (region.start[axis], region.end[axis]) = (0, grid.padded().end[axis]);
        }
        let stage = direction.iter().filter(|&&member| member != 0).count();
        let mut jobs: Vec<Job> = Vec::new();
        for need in needs {
            let Some(wall) = self.owner(need, direction) else {
                continue;
            };
            let (mut plane, axis) = (region, self.walls[wall].axis);
            plane.end[axis] = plane.start[axis] + 1;
            match jobs.iter_mut().find(|job| job.wall == wall) {
                Some(job) => job.fields.push(need.field),
                None => jobs.push(Job {
                    wall,
                    fields: vec![need.field],
                    plane,
                    stage,
                }),
            }
        }
        jobs
    }

    /// The wall that sets a field in a region, if the need asks for it: of the last-ranked condition that
    /// names one of the region's faces, z before y before x.
    fn owner(&self, need: &Need, direction: [i32; 3]) -> Option<usize> {
        let touching = self
            .walls
            .iter()
            .enumerate()
            .filter(|(_, wall)| direction[wall.axis] == wall.side);
        let governing = touching.filter_map(|(position, wall)| {
            Some((position, wall, wall.facts.of_field(need.field)?))
        });
        let (position, _, governed) =
            governing.max_by_key(|(_, wall, _)| (wall.rank, wall.axis))?;
        let least = if governed.alters {
            Conditions::Altering
        } else {
            Conditions::All
        };
        (need.conditions >= least).then_some(position)
    }
}

/// Makes one of any two jobs that do the same on planes which meet along `axis`.
fn join_along(axis: usize, jobs: &mut Vec<Job>) {
    jobs.sort_by_key(|job| job.plane.start[axis]);
    for job in std::mem::take(jobs) {
        let continues = |earlier: &&mut Job| {
            let mut sequel = earlier.plane;
            (sequel.start[axis], sequel.end[axis]) = (earlier.plane.end[axis], job.plane.end[axis]);
            (earlier.wall, &earlier.fields, sequel) == (job.wall, &job.fields, job.plane)
        };
        match jobs.iter_mut().find(continues) {
            Some(earlier) => earlier.plane.end[axis] = job.plane.end[axis],
            None => jobs.push(job),
        }
    }
}
