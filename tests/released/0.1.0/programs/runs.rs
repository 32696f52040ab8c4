//! `Run`, `Snapshot` and `Plot`.

use crate::{Drift, builder, drifted};
use alfven::ndarray::s;
use alfven::{Clock, Colours, Cut, Error, Outcome, Plot, Result, Run, Snapshot, Stop};
use std::time::Duration;

#[test]
fn a_run_writes_snapshots_and_restarts() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out");
    let run = Run::new().out(&out).every(2).keep(2).series_every(1);
    let mut sim = builder().set(Drift::dt, 0.5).build()?;
    let limited = run.clone().until(2.4).wall_time(Duration::from_secs(3600));
    let outcome: Outcome = limited
        .stop_on_signals()
        .show_progress()
        .execute(&mut sim)?;
    assert_eq!(
        (outcome.stop, outcome.steps_taken, outcome.steps_left),
        (Stop::Time, 5, None)
    );

    let mut snapshot = Snapshot::open(outcome.snapshot.unwrap())?;
    assert_eq!(snapshot.clock(), outcome.clock);
    assert_eq!((snapshot.clock().step(), snapshot.clock().time()), (5, 2.5));
    assert_eq!(snapshot.size(), [4, 3, 2]);
    assert_eq!(
        (snapshot.spacing(), snapshot.origin()),
        ([1.0; 3], [0.5; 3])
    );
    assert_eq!(
        Vec::from_iter(snapshot.fields()),
        ["T", "SPARE", "B_X", "B_Y", "B_Z"]
    );
    assert_eq!(
        snapshot.read("T", [1..3, 0..3, 1..2])?,
        drifted(5).slice(s![1..2, .., 1..3])
    );
    assert!(snapshot.path().ends_with("step-000000005"));
    let steps = Snapshot::all_in(&out)?
        .into_iter()
        .map(|each| each.clock().step());
    assert_eq!(Vec::from_iter(steps), [4, 5]);

    let mut sim = builder().conf_text(snapshot.conf()).build()?;
    assert_eq!(sim.get(Drift::dt)?, 0.5);
    let outcome = run
        .clone()
        .restart(snapshot.clone())
        .steps(2)
        .execute(&mut sim)?;
    assert_eq!((outcome.stop, outcome.clock.time()), (Stop::Steps, 3.5));
    assert_eq!(sim.read(Drift::T)?, drifted(7));

    snapshot = Snapshot::open(out.join("latest"))?;
    snapshot.forget("dt");
    let mut sim = builder().set(Drift::dt, 1.0).build()?;
    let outcome = run.clone().restart(snapshot).steps(1).execute(&mut sim)?;
    assert_eq!(outcome.clock.time(), 4.5);

    assert!(run.execute(&mut builder().build()?).is_err());
    run.steps(1).overwrite().execute(&mut builder().build()?)?;
    assert_eq!(Snapshot::open(&out)?.clock().step(), 1);

    let mut sim = builder().build()?;
    let load = Run::new().init("").load("T", out.join("latest/T.npy"));
    load.steps(1).execute(&mut sim)?;
    assert_eq!(sim.read(Drift::T)?, drifted(2));
    Ok(())
}

#[test]
fn a_run_takes_lists_and_feeds_or_a_closure() -> Result<()> {
    let mut sim = builder().build()?;
    let run = Run::new().init("init, add(T, 1)").step("step, heat");
    run.feed("amount", "time")
        .time_step("twice_dt")
        .steps(3)
        .execute(&mut sim)?;
    assert_eq!(sim.read(Drift::T)?, drifted(3) + 2.5);

    let outcome = Run::new()
        .until(6.0)
        .execute_with(&mut sim, |sim, clock: Clock| {
            sim.run(Drift::step)?;
            Ok(1.0 + clock.step() as f64)
        })?;
    assert_eq!((outcome.clock.step(), outcome.clock.time()), (3, 6.0));
    assert_eq!(sim.read(Drift::T)?, drifted(3));
    Ok(())
}

#[test]
fn a_run_watches_for_nan() -> Result<()> {
    let mut sim = builder().set(Drift::unset, f64::INFINITY).build()?;
    let run = Run::new().step("broken").steps(1);
    assert!(matches!(run.execute(&mut sim), Err(Error::NotFinite(_))));
    assert_eq!(run.allow_nan().execute(&mut sim)?.stop, Stop::Steps);
    Ok(())
}

#[test]
fn a_plot_draws_what_a_run_wrote() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    Run::new()
        .steps(2)
        .every(1)
        .out(path("out"))
        .execute(&mut builder().build()?)?;
    let plot = Plot::of("T")
        .slice(Cut::Y(Some(0)))
        .colours(Colours::Inferno);
    plot.clone()
        .range(1.0, 200.0)
        .log()
        .smooth()
        .draw(path("out/latest"), path("T.png"))?;
    plot.frames_per_second(5).draw(path("out"), path("T.gif"))?;
    Plot::of("T.rms").draw(path("out/series.csv"), path("history.png"))?;
    let start = |name| std::fs::read(path(name)).unwrap()[..4].to_vec();
    assert_eq!(
        ["T.png", "T.gif", "history.png"].map(start),
        [*b"\x89PNG", *b"GIF8", *b"\x89PNG"]
    );
    Ok(())
}
