//! Runs a *scan*, in which each vertex waits for the one before it on a ray. The plan has cut it into launches over
//! ranges of planes, with exchanges between them.

use super::launch::{BoundLaunch, LaunchScratch};
use crate::backend::Stream;
use crate::rank::Rank;
use crate::storage::Storage;
use crate::{Activity, Result};
use alfven_ir::{Op, Source};
use alfven_step::plan::{Scan, ScanPart};

/// Runs all parts of a scan, or `only` its launches or its exchanges.
pub(super) fn run(
    bound: BoundLaunch,
    scan: &Scan,
    only: Option<Activity>,
    (rank, storage): (&mut Rank, &Storage),
    scratch: &mut LaunchScratch,
) -> Result<()> {
    let host = &bound.compiled.code.routine.host;
    let plane_slots = [0, 1].map(|nth| {
        let argument = Op::Source(Source::Argument(bound.launch.inputs.len() as u32 + nth));
        (host.results.iter()).position(|&slot| host[slot].op == argument)
    });
    let mut slots = std::mem::take(&mut scratch.slots);
    slots.clone_from(&bound.armed.slots);
    for &part in &scan.parts {
        match part {
            ScanPart::Planes(planes) if only != Some(Activity::Communication) => {
                for (slot, plane) in plane_slots.into_iter().zip(planes) {
                    slot.into_iter().for_each(|slot| slots[slot] = plane.into());
                }
                bound.run_with(&slots, Stream::MAIN, scan.threads, rank, storage, scratch)?;
            }
            ScanPart::Exchange if only != Some(Activity::Computation) => {
                let exchange = bound.armed.seams.expect("a scan has its exchange");
                let buffer = |nth: usize| storage.fields.of(bound.plan, scan.seams[nth].0);
                rank.halo.exchange(&mut *rank.backend, exchange, buffer)?;
            }
            _ => {}
        }
    }
    scratch.slots = slots;
    Ok(())
}
