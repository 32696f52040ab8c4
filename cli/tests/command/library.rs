//! `alfven::Run` with a step that the program takes itself.

use crate::Desk;
use alfven::{Device, Run, Stop};
use alfven_frontend::{Input, Options, compile};
use std::sync::Arc;

/// Runs on so many ranks. The program changes a parameter once, and chooses the time step.
fn host(desk: &Desk, ranks: usize, run: Run) -> Stop {
    let model = Arc::new(
        compile(&Input::Path(desk.path("stateful.ac")), &Options::default())
            .unwrap()
            .model,
    );
    let stops = alfven::run_ranks(ranks, |comm| {
        let builder =
            alfven::__private::builder(model.clone()).conf_file(desk.path("stateful.conf"));
        let mut simulation = builder
            .device(Device::Reference)
            .communicator(&comm)
            .build()?;
        let outcome = run.execute_with(&mut simulation, |simulation, clock| {
            if clock.step() == 2 {
                simulation.set(simulation.parameter::<f64>("strength")?, 1.0 / 3.0)?;
            }
            simulation.run(simulation.steps("limit")?)?;
            let dt = simulation.get(simulation.output::<f64>("dt_max")?)?;
            simulation.set(simulation.parameter::<f64>("dt")?, dt)?;
            simulation.set(simulation.parameter::<f64>("now")?, clock.time())?;
            simulation.run(simulation.steps("advance")?).map(|()| dt)
        });
        outcome.map(|outcome| outcome.stop)
    });
    stops.unwrap()[0]
}

#[test]
fn a_parameter_that_the_program_changed_comes_back() {
    let desk = Desk::new();
    let run = |folder| Run::new().until(0.6).series_every(2).out(desk.path(folder));
    assert_eq!(host(&desk, 1, run("whole")), Stop::Time);
    assert_eq!(host(&desk, 2, run("parts").steps(5)), Stop::Steps);
    assert_eq!(
        host(&desk, 3, run("parts").restart(desk.snapshot("parts"))),
        Stop::Time
    );
    desk.assert_same_runs("whole", "parts");
}
