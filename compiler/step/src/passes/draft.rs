//! A *draft* is a plan whose boundary conditions are not launches yet.
//!
//! They are still jobs on planes of the whole grid. So a draft is the same on every rank, and all ranks fuse it alike.

use crate::Shared;
use crate::plan::{Application, FieldOperand, Launch, Node, Plan, Purpose, Version};
use crate::walls::{Job, Walls};
use alfven_ir::{FieldId, Footprint};
use std::collections::BTreeMap;

/// The jobs and the threads of one merged launch. More would overflow its parameter block, or an index.
const MOST_MERGED: (usize, usize) = (64, 1 << 30);

#[derive(Clone)]
pub(super) struct Draft {
    /// The versions, the fields and the final state. Its list of nodes is still empty.
    pub plan: Plan,
    pub pieces: Vec<DraftPiece>,
}

/// A finished node, or a wave of boundary conditions.
#[derive(Clone)]
pub(super) enum DraftPiece {
    Node(Node),
    Wave(Wave),
}

/// Jobs that do not depend on each other.
#[derive(Clone)]
pub(super) struct Wave {
    pub walls: Shared<Walls>,
    /// Where the values of the conditions start in the stretch.
    pub values: u32,
    pub jobs: Vec<Job>,
    /// The versions of the fields that the jobs touch.
    pub operands: BTreeMap<FieldId, FieldOperand>,
}

impl DraftPiece {
    pub fn call(&self) -> Option<&Launch> {
        match self {
            DraftPiece::Node(node) => node.calls(),
            DraftPiece::Wave(_) => None,
        }
    }

    pub fn uses(&self) -> Vec<Version> {
        match self {
            DraftPiece::Node(node) => node.uses(),
            DraftPiece::Wave(wave) => wave.jobs.iter().flat_map(|job| wave.uses(job)).collect(),
        }
    }
}

impl Wave {
    pub fn version(&self, field: FieldId) -> Version {
        self.operands[&field].sides()[0]
    }

    pub fn uses(&self, job: &Job) -> impl Iterator<Item = Version> {
        self.walls
            .touched(job)
            .flat_map(|field| self.operands[&field].sides())
    }

    /// This rank's part of the jobs, in as few launches as `merges` allows.
    fn launches(&self, merges: bool) -> Vec<Node> {
        let walls = &self.walls;
        let jobs = Vec::from_iter(
            self.jobs
                .iter()
                .filter(|job| !walls.local_plane(job).is_empty())
                .cloned(),
        );
        let (mut rest, mut launches) = (&jobs[..], Vec::new());
        while let Some(first) = rest.first() {
            let mut threads = 0;
            let fits = |job: &&Job| {
                threads += walls.threads(job);
                merges && walls.can_merge(job) && threads <= MOST_MERGED.1
            };
            let count = rest
                .iter()
                .take(MOST_MERGED.0)
                .take_while(fits)
                .count()
                .max(1);
            let group = rest.split_off(..count).expect("there are that many");
            let (body, region) = if count == 1 {
                (walls.code(first), walls.local_plane(first))
            } else {
                walls.merged(group)
            };
            let applications = group.iter().map(|job| Application {
                condition: walls.walls[job.wall].variant.kernel,
                normal: walls.walls[job.wall].normal,
                versions: job
                    .fields
                    .iter()
                    .map(|&field| self.version(field))
                    .collect(),
            });
            let operands = Footprint::of(&body)
                .fields
                .iter()
                .map(|used| (used.field, self.operands[&used.field]))
                .collect();
            let purpose = Purpose::Conditions(applications.collect());
            launches.push(Node::Launch(super::versions::launch(
                purpose,
                body,
                operands,
                (&walls.sources, self.values),
                region,
            )));
        }
        launches
    }
}

impl Draft {
    /// For each version, the position of the last piece that needs it; past the end if it outlives the plan.
    pub fn last_uses(&self) -> Vec<Option<usize>> {
        self.plan
            .last_uses_by(self.pieces.iter().map(DraftPiece::uses))
    }

    /// Marks as spent the versions that the next draft replaces without reading them.
    pub fn note_spent(&mut self, next: &Draft) {
        let last_uses = next.last_uses();
        for passage in &mut self.plan.fields {
            if let Some(later) = next
                .plan
                .fields
                .iter()
                .find(|later| later.field == passage.field)
            {
                let first = [Some(later.first.0), later.first.1];
                passage.is_spent = first.map(|version| {
                    version.is_some_and(|version| last_uses[version.0 as usize].is_none())
                });
            }
        }
    }

    /// Turns the jobs into launches.
    pub fn into_plan(self, merges: bool) -> Plan {
        let nodes = self.pieces.into_iter().flat_map(|piece| match piece {
            DraftPiece::Node(node) => vec![node],
            DraftPiece::Wave(wave) => wave.launches(merges),
        });
        Plan {
            nodes: nodes.collect(),
            ..self.plan
        }
    }
}
