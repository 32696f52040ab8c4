//! A trial in many of the GPU's schedules.

use super::{Trial, run};
use alfven::__private::backend::{Backend, reference::Reference};
use alfven_codegen::ptx::{
    self, GpuSpec, GridClass, Keep, March, Preference, Program, Schedule, Streaming,
};
use fastrand::Rng;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Direct, one of the cost model's candidates, and up to `marches` random ones that serve a trial.
pub fn schedules(trial: &Trial, target: &GpuSpec, marches: usize) -> Vec<Schedule> {
    let (routine, grid) = (
        trial.routine(),
        GridClass::of(&trial.geometry, trial.precision),
    );
    let mut rng = Rng::with_seed((trial.body.insts.len() as u64) << 32 | trial.vertices() as u64);

    let serves = |schedule: &Schedule| {
        let covers = |program: Program| {
            program
                .dimensions(&trial.geometry.layout, trial.region, 1)
                .is_some()
        };
        Program::new("trial", &routine, &grid, target, *schedule).is_ok_and(covers)
    };
    let mut candidates = ptx::candidates(&routine, &grid, target, &Preference::Tuned);
    rng.shuffle(&mut candidates);
    let candidate = candidates
        .into_iter()
        .filter(|&schedule| schedule != Schedule::Direct)
        .find(serves);
    let tries = (0..10 * marches).map(|_| Schedule::March(march(&mut rng)));
    [Schedule::Direct]
        .into_iter()
        .chain(candidate)
        .chain(tries.filter(serves).take(marches))
        .collect()
}

/// Runs a trial in each schedule, on the back end that `open` gives, and describes each failure.
pub fn disagreements(
    trial: &Trial,
    schedules: &[Schedule],
    open: impl Fn(Schedule) -> alfven::Result<Box<dyn Backend>>,
) -> Vec<String> {
    let alone = std::slice::from_ref(trial);
    let expected =
        &run(alone, &mut Reference::default()).expect("the interpreter runs any trial")[0];
    let fault = |schedule: Schedule| {
        let found = catch_unwind(AssertUnwindSafe(|| run(alone, &mut *open(schedule)?)));
        match found {
            Err(_) => Some("it panicked".to_owned()),
            Ok(Err(error)) => Some(error.to_string()),
            Ok(Ok(found)) => found[0].difference(expected),
        }
    };
    let describe = |&schedule| Some(format!("{trial} as {schedule}:\n    {}", fault(schedule)?));
    schedules.iter().filter_map(describe).collect()
}

/// Any march, which may not serve a routine.
pub fn march(rng: &mut Rng) -> March {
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
        stream: among(rng, &[Streaming::Load, Streaming::Early, Streaming::Shared]),
        ahead: rng.u32(1..=3),
        along: among(rng, &[1, 2, 2]),
        inline: among(rng, &[0, 4, 1000]),
        unroll: among(rng, &[1, 1, 2, 3]),
        planes: among(rng, &[0, 0, 1, 3, 8, 100]),
        parts: among(rng, &[1, 1, 2, 3]),
        fence: among(rng, &[0, 5]),
        tight: rng.bool(),
        ..March::default()
    }
}
