//! Random models on each back end, on any ranks and across a restart, against the judge.

use super::{Check, Verdict};
use crate::steps::{Computer, Subject, Tested, Way};
use crate::trial::seeds;
use alfven::Device;

const SAMPLE: u64 = 30;
const SAMPLE_ON_THE_SIMULATOR: u64 = 4;

pub fn checks(device: Device) -> Vec<Check> {
    let mut checks = checks![most_models_run_and_stay_lively];
    for tested in Tested::all(device) {
        let sample = match tested {
            Tested::Device(_) => SAMPLE,
            Tested::Simulator => SAMPLE_ON_THE_SIMULATOR,
        };
        let seeds = seeds(sample);
        // Shrinking is slow, so it waits until a seed is asked for alone.
        let shrinks = seeds.clone().count() == 1;
        checks.extend(seeds.map(|seed| {
            let name = format!("random_steps/{tested}/{seed}");
            Check::new(name, move |_| agrees(tested, seed, shrinks))
                .quick_if(tested == Tested::Device(device) && seed < 8)
                .only_in_sweeps_if(seed > sample / 3)
        }));
    }
    checks
}

fn agrees(tested: Tested, seed: u64, shrinks: bool) -> Verdict {
    let subject = Subject::random(seed);
    let verdict = (subject.assorted_ways(tested, seed)).and_then(|it| subject.judge(it, shrinks));
    let again = format!("ALFVEN_SEEDS={seed}..{} random_steps/{tested}/", seed + 1);
    Ok(verdict
        .map(drop)
        .map_err(|flaw| format!("{flaw}\n--- to repeat it: {again}"))?)
}

/// Models that were refused, or whose fields were flat or not finite, would agree whatever went wrong.
fn most_models_run_and_stay_lively(device: Device) -> Verdict {
    let (mut lively, mut degenerate, mut refused) = (0, 0, 0);
    for seed in seeds(SAMPLE) {
        match Subject::random(seed).outcome(&Way::plain(Computer::Device(device, None)))? {
            Ok(state) if state.is_lively() => lively += 1,
            Ok(_) => degenerate += 1,
            Err(_) => refused += 1,
        }
    }
    let census = format!("{lively} models are lively, {degenerate} degenerate, {refused} refused");
    println!("{census}");
    // A few seeds may well be unlucky.
    match degenerate + refused <= 3 + lively / 10 {
        true => Ok(()),
        false => Err(census.into()),
    }
}
