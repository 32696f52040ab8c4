//! The cost model: proposes a few schedules from a routine's footprint, the likeliest first.

use super::march::{Design, can_fuse};
use super::schedule::{Keep, March, Stream};
use super::{Grid, Preference, Schedule, Target};
use alfven_ir::Routine;

/// The schedules worth timing, each of which serves the routine. At least one stands for one call.
pub fn candidates(
    routine: &Routine,
    grid: &Grid,
    target: &Target,
    preference: &Preference,
) -> Vec<Schedule> {
    let serves = |march: &March| Design::new(routine, grid, target, *march).is_ok();
    let line = 128 / routine.precision.bytes() as u32;
    let mut schedules: Vec<Schedule> = match preference {
        Preference::Among(list) => list
            .iter()
            .copied()
            .filter(|schedule| {
                if let Schedule::March(march) = schedule {
                    serves(march)
                } else {
                    true
                }
            })
            .collect(),
        _ => {
            let mut marches: Vec<March> = [16, 8, 4]
                .map(|rows| March {
                    threads: [line, rows],
                    ..March::default()
                })
                .into();
            if can_fuse(routine, grid) {
                marches.push(March {
                    threads: [32, 8],
                    points: [2, 4],
                    keep: Keep::Column,
                    queue: true,
                    stream: Stream::Shared,
                    ahead: 2,
                    fuse: 3,
                    ..March::default()
                });
            }
            marches
                .into_iter()
                .filter(serves)
                .map(Schedule::March)
                .collect()
        }
    };
    if *preference == Preference::Tuned
        || schedules.iter().all(|schedule| schedule.fused_calls() > 1)
    {
        schedules.push(Schedule::Direct);
    }
    schedules
}
