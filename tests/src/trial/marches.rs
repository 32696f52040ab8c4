//! Random settings of the march schedule.

use super::Trial;
use alfven_codegen::ptx::{Grid, Keep, March, Program, Schedule, Stream, Target};
use fastrand::Rng;

/// Up to `count` random marches that serve a trial on `target`.
pub fn marches(trial: &Trial, target: &Target, count: usize) -> Vec<Schedule> {
    let (routine, grid) = (trial.routine(), Grid::of(&trial.geometry, trial.precision));
    let mut rng = Rng::with_seed((trial.body.insts.len() as u64) << 32 | trial.vertices() as u64);
    let serves = |schedule: &Schedule| {
        let program = Program::new("trial", &routine, &grid, target, *schedule);
        program.is_ok_and(|program| {
            program
                .dimensions(&trial.geometry.layout, trial.region, 1)
                .is_some()
        })
    };
    let most_fused = (trial.launches as u32 - 1).clamp(1, 4);
    let tries = (0..10 * count).map(|_| Schedule::March(march(&mut rng, most_fused)));
    tries.filter(serves).take(count).collect()
}

fn march(rng: &mut Rng, most_fused: u32) -> March {
    fn among<T: Copy>(rng: &mut Rng, list: &[T]) -> T {
        list[rng.usize(..list.len())]
    }
    March {
        threads: among(
            rng,
            &[[16, 2], [32, 1], [8, 4], [16, 4], [32, 2], [16, 8], [32, 8]],
        ),
        points: [among(rng, &[1, 1, 2, 4]), among(rng, &[1, 1, 2, 3])],
        keep: among(
            rng,
            &[
                Keep::All,
                Keep::Summed,
                Keep::Upper,
                Keep::Column,
                Keep::Newest,
            ],
        ),
        queue: rng.bool(),
        stream: among(rng, &[Stream::Load, Stream::Early, Stream::Shared]),
        ahead: rng.u32(1..=3),
        fuse: rng.u32(1..=most_fused),
        unroll: among(rng, &[1, 1, 2, 3]),
        planes: among(rng, &[0, 0, 1, 3, 8, 100]),
        evict: rng.bool(),
        parts: among(rng, &[1, 1, 2, 3]),
        ..March::default()
    }
}
