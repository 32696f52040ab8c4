//! Runs `model.ac`, which `cargo build` compiles into this program: `cargo run --release`.

use alfven::{Run, Simulation, Statistic};

alfven_dsl::include_model!(Blob, "model.ac", conf = "run.conf");

fn main() -> alfven::Result<()> {
    let mut blob = Simulation::<Blob>::builder()
        .set(Blob::diffusivity, 0.03)
        .build()?;
    let run = Run::new().steps(200).out("out").every(20).overwrite();
    let outcome = run.show_progress().execute(&mut blob)?;
    let hottest = blob.reduce(Statistic::Max, Blob::T)?;
    println!("at t = {} the peak is {hottest:.4}", outcome.clock.time());
    Ok(())
}
