//! The code of jobs: one alone, or a whole wave as one launch.
//!
//! A merged launch is a row of threads. Each job takes a run of them, and finds its vertex by dividing.
//!
//! ```text
//!   x low of T on 1 x 64 x 64         if 0 <= i < 4096    { at (0, 1 + i % 64, 1 + i / 64), set T }
//!   y low of U on 64 x 1 x 64    =>   if 4096 <= i < 8192 { at (1 + j % 64, 0, 1 + j / 64), set U }
//! ```

use alfven_ir::{Binary, Body, Box3, Compare, Location, Op, Source, Type};

use super::{Job, Walls, facts};
use crate::body_tools;

/// Each job starts on a multiple of this, so that the threads of a warp take the same branch.
const WARP: usize = 32;

impl Walls {
    /// The code that one vertex of this rank's part of a job runs.
    pub(crate) fn code(&self, job: &Job) -> Body {
        let plane = self.local_plane(job);
        let mut body = facts::setting(&self.walls[job.wall].variant.body, &job.fields);
        for inst in &mut body.insts {
            match inst.op {
                Op::Source(Source::BoxStart(axis)) => {
                    inst.op = Op::Const(plane.start[usize::from(axis)].into())
                }
                Op::Source(Source::BoxEnd(axis)) => {
                    inst.op = Op::Const(plane.end[usize::from(axis)].into())
                }
                _ => {}
            }
        }
        body
    }

    /// Whether a job can be part of a merged launch, in which no thread is at the vertex that it works on.
    pub(crate) fn can_merge(&self, job: &Job) -> bool {
        self.walls[job.wall]
            .variant
            .footprint
            .fields
            .iter()
            .all(|used| !used.previous)
    }

    /// The threads that a job takes in a merged launch.
    pub(crate) fn threads(&self, job: &Job) -> usize {
        self.local_plane(job).volume().next_multiple_of(WARP)
    }

    /// The code and the box of one launch for independent jobs.
    pub(crate) fn merged(&self, jobs: &[Job]) -> (Body, Box3) {
        let (mut body, at, mut first) = (Body::default(), Location::default(), 0);
        let thread = body_tools::push(&mut body, Op::Vertex(0), Type::Int, at);
        for job in jobs {
            let (plane, body) = (self.local_plane(job), &mut body);
            let int = |body: &mut Body, number: i32| {
                body_tools::push(body, Op::Const(number.into()), Type::Int, at)
            };
            let with = |body: &mut Body, op, value, number| {
                let number = int(body, number);
                body_tools::push(body, Op::Binary(op, value, number), Type::Int, at)
            };
            let [start, end] = [first, first + plane.volume() as i32].map(|bound| int(body, bound));
            let [is_past_start, is_before_end] =
                [(Compare::Le, start, thread), (Compare::Lt, thread, end)].map(|(op, a, b)| {
                    body_tools::push(body, Op::Compare(op, a, b), Type::Bool, at)
                });
            let is_its = body_tools::push(
                body,
                Op::Binary(Binary::And, is_past_start, is_before_end),
                Type::Bool,
                at,
            );

            // A loop of at most one trip is the IR's branch.
            body_tools::push(body, Op::Loop, Type::Bool, at);
            body_tools::push(body, Op::Carried(is_its), Type::Bool, at);
            let mut rest = with(body, Binary::Sub, thread, first);
            let vertex = [0, 1, 2].map(|axis| {
                let size = plane.size()[axis];
                let is_last = plane.size()[axis + 1..].iter().all(|&later| later == 1);
                let index = match (size, is_last) {
                    (1, _) => int(body, 0),
                    (_, true) => rest,
                    _ => {
                        let index = with(body, Binary::Rem, rest, size);
                        rest = with(body, Binary::Div, rest, size);
                        index
                    }
                };
                with(body, Binary::Add, index, plane.start[axis])
            });
            body_tools::append(body, &self.code(job), |op| match op {
                Op::Vertex(axis) => body_tools::same_as(vertex[usize::from(axis)]),
                op => op,
            });
            let again = body_tools::push(body, Op::Const(false.into()), Type::Bool, at);
            body_tools::push(body, Op::Repeat(vec![again]), Type::Bool, at);
            first += self.threads(job) as i32;
        }
        (body_tools::tidy(&body), Box3::new([0; 3], [first, 1, 1]))
    }
}
