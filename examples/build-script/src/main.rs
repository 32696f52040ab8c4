//! Times a model's `step` as `alfven bench` does: `cargo run --release -- [BACKEND [SIDE [STEPS]]]`.

use alfven::{Simulation, Statistic};
use std::error::Error;
use std::time::Instant;

include!(concat!(env!("OUT_DIR"), "/Timed.rs"));

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |nth, default: &str| std::env::args().nth(nth).unwrap_or(default.into());
    let (side, steps): (i32, u32) = (argument(2, "64").parse()?, argument(3, "20").parse()?);
    let mut simulation = Simulation::<Timed>::builder()
        .device(argument(1, "auto").parse()?)
        .set(Timed::AC_ngrid, [side; 3])
        .build()?;
    simulation.run(Timed::init)?;
    // The first steps try out schedules.
    for _ in 0..100 {
        simulation.advance(Timed::step, steps.into())?;
        if !simulation.is_tuning() {
            break;
        }
    }

    let mut batches = [0.0; 5];
    for milliseconds in &mut batches {
        simulation.synchronize()?;
        let start = Instant::now();
        simulation.advance(Timed::step, steps.into())?;
        simulation.synchronize()?;
        *milliseconds = 1e3 * start.elapsed().as_secs_f64() / f64::from(steps);
    }
    batches.sort_by(f64::total_cmp);
    println!("{:.4} ms per step on {}", batches[2], simulation.device());
    for (name, field) in simulation.fields() {
        println!(
            "rms of {name} = {}",
            simulation.reduce(Statistic::Rms, field)?
        );
    }
    Ok(())
}
