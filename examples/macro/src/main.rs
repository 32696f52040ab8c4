//! Burgers' equation, with each step as long as the flow allows: `cargo run --release`.

use alfven::{Simulation, Statistic};
use std::f64::consts::TAU;

alfven_dsl::include_model!(Burgers, "burgers.ac");

const COURANT_NUMBER: f64 = 0.25;

fn main() -> alfven::Result<()> {
    let mut flow = Simulation::<Burgers>::builder()
        .set(Burgers::AC_ngrid, [128, 128, 1])
        .set(Burgers::AC_len, [TAU; 3])
        .set(Burgers::AC_periodic_grid, [true; 3])
        .build()?;
    flow.run(Burgers::init)?;

    let [spacing, ..] = flow.get(Burgers::AC_ds)?;
    let viscous_limit = 0.2 * spacing * spacing / flow.get(Burgers::nu)?;
    let (mut time, mut steps) = (0.0, 0);
    for stop in [0.5, 1.0, 1.5, 2.0] {
        while time < stop {
            let fastest = flow.reduce(Statistic::Max, Burgers::U)?;
            assert!(fastest.is_finite(), "the flow blew up at t = {time}");
            let longest = viscous_limit.min(COURANT_NUMBER * spacing / fastest);
            let next = f64::min(time + longest, stop);
            flow.set(Burgers::dt, next - time)?;
            flow.run(Burgers::step)?;
            (time, steps) = (next, steps + 1);
        }
        let rms = flow.reduce(Statistic::Rms, Burgers::U)?;
        println!("t = {time:.3}  steps = {steps:3}  rms speed = {rms:.6}");
    }
    Ok(())
}
