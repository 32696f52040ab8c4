use super::*;
use crate::{Error, Monitor, Notice, Progress, Run, Snapshot, Stop};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const MODEL: &str = r#"
Field T
Field3 U
real dt = 0.25
real3 wind = real3(1.0, 2.0, 3.0)
global output real total
gmem real table[2][3]
Stencil east { [0][0][1] = 1 }
Kernel mark() { write(T, globalVertexIdx.x + 10.0 * globalVertexIdx.y + 100.0 * globalVertexIdx.z) }
Kernel shift() { write(T, east(T) + dt) }
Kernel add(real amount) { write(T, T + amount) }
Kernel sum() { reduce_sum(T, total) }
BoundConds box { periodic(BOUNDARY_XYZ) }
ComputeSteps init(box) { mark() }
ComputeSteps step(box) {
    shift()
    sum()
}
"#;
const VOLUME: usize = 8 * 6 * 6;

fn setup(ranks: usize) -> Setup {
    let mut setup = Setup::of_text(MODEL);
    setup.option("backend", "reference").unwrap();
    setup.option("ranks", ranks.to_string()).unwrap();
    setup.set("AC_ngrid", [8, 6, 6]);
    setup.set("AC_ds", [0.5, 1.0, 1.0]);
    setup.set("AC_periodic_grid", [true; 3]);
    setup
}

fn temperature(simulation: &mut Simulation) -> Vec<f64> {
    let mut values = vec![0.0; VOLUME];
    simulation
        .read("T", Portion::Interior, &mut values)
        .unwrap();
    values
}

#[derive(Default)]
struct Listener {
    notices: Mutex<Vec<Notice>>,
    has_seen_progress: AtomicBool,
}

impl Monitor for Listener {
    fn notice(&self, notice: &Notice) {
        self.notices.lock().unwrap().push(notice.clone());
    }

    fn progress(&self, _: &Progress) {
        self.has_seen_progress.store(true, Relaxed);
    }

    fn wants_stop(&self) -> bool {
        self.has_seen_progress.load(Relaxed)
    }
}

#[test]
fn any_ranks_and_precision_shift_what_was_written() -> crate::Result<()> {
    let start = Vec::from_iter((0..VOLUME).map(|index| index as f64));
    let shifted = (0..VOLUME).map(|index| (index / 8 * 8 + (index + 2) % 8) as f64 + 0.5);
    let shifted = Vec::from_iter(shifted);
    for (ranks, precision) in [(1, "f64"), (4, "f64"), (2, "f32")] {
        let mut setup = setup(ranks);
        setup.option("precision", precision)?;
        let mut simulation = setup.build()?;
        simulation.write("T", Portion::Interior, &start)?;
        simulation.advance("step", 2)?;
        assert_eq!(temperature(&mut simulation), shifted);
        assert_eq!(simulation.get("total")?, Value::Real(shifted.iter().sum()));
        assert_eq!(
            (simulation.clock().step(), simulation.clock().time()),
            (2, 0.5)
        );
    }
    Ok(())
}

#[test]
fn mistakes_have_kinds_and_change_nothing() -> crate::Result<()> {
    assert!(matches!(
        Setup::of_text("Kernel k() { x = y }").build(),
        Err(Error::Model(_))
    ));
    let mut simulation = setup(2).build()?;
    assert!(
        matches!(simulation.set("dtt", 1.0), Err(Error::Unknown(text)) if text.contains("`dt`"))
    );
    assert!(matches!(simulation.set("dt", "soon"), Err(Error::Type(_))));
    assert!(matches!(
        simulation.set("wind", [1.0, 2.0]),
        Err(Error::Invalid(_))
    ));
    assert!(matches!(
        simulation.set("table", [[0.0; 3]; 2]),
        Err(Error::Invalid(_))
    ));
    let ragged = Value::List(vec![[0.0; 2].into(), [0.0; 1].into(), [0.0; 3].into()]);
    assert!(
        matches!(simulation.set("table", ragged), Err(Error::Invalid(text)) if text.contains("differ in length"))
    );
    assert!(matches!(
        simulation.set("AC_ngrid", [4, 4, 4]),
        Err(Error::Invalid(_))
    ));
    assert!(matches!(
        simulation.write("T", Portion::Interior, &[0.0; 3]),
        Err(Error::Invalid(_))
    ));
    assert!(matches!(simulation.run("T"), Err(Error::Unknown(_))));
    assert!(matches!(
        simulation.launch("add", &[], None),
        Err(Error::Type(_))
    ));
    simulation.set("wind.y", 5)?;
    assert_eq!(simulation.get("wind")?, [1.0, 5.0, 3.0].into());
    simulation.advance("step", 1)?;
    assert_eq!(temperature(&mut simulation), [0.25; VOLUME]);
    Ok(())
}

#[test]
fn runs_and_steps_go_on_from_each_other_and_from_snapshots() -> crate::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out");
    let mut unbroken = setup(1).build()?;
    unbroken.simulate(&Run::new().steps(7))?;

    let mut first = setup(2).build()?;
    first.simulate(&Run::new().steps(2).out(&out))?;
    first.advance("step", 1)?;
    first.simulate(&Run::new().steps(2).out(&out))?;
    first.advance("step", 1)?;
    first.save(&out, false)?;
    let steps = Snapshot::all_in(&out)?
        .into_iter()
        .map(|saved| saved.clock().step());
    assert_eq!(Vec::from_iter(steps), [2, 5, 6]);

    let mut again = setup(1);
    again.option("restart", &out)?;
    let mut second = again.build()?;
    assert_eq!(
        second.simulate(&Run::new().steps(1).out(&out))?.clock,
        unbroken.clock()
    );
    assert_eq!(temperature(&mut second), temperature(&mut unbroken));
    Ok(())
}

#[test]
fn a_monitor_hears_warnings_and_stops_between_steps() -> crate::Result<()> {
    let (listener, mut setup) = (Arc::new(Listener::default()), setup(2));
    setup.option("precision", "f32")?;
    setup.monitor(listener.clone());
    let mut simulation = setup.build()?;
    simulation.set("wind.x", 1e300)?;
    assert!(
        matches!(&listener.notices.lock().unwrap()[..], [Notice::Warning(text)] if text.contains("wind.x"))
    );
    assert!(matches!(
        simulation.advance("step", u64::MAX),
        Err(Error::Interrupted(_))
    ));
    let taken = simulation.clock().step();
    assert_eq!(simulation.reduce("max", &["T"])?, 0.25 * taken as f64);
    assert_eq!(
        simulation.simulate(&Run::new().steps(1000))?.stop,
        Stop::Request
    );
    Ok(())
}

#[test]
fn after_a_panic_on_one_rank_all_work_is_refused() -> crate::Result<()> {
    let mut simulation = setup(2).build()?;
    let outcome = simulation.each(|rank| {
        assert_eq!(rank.communicator().rank(), 0, "a bug");
        rank.synchronize()
    });
    assert!(matches!(outcome, Err(Error::Broken(text)) if text.contains("a bug")));
    assert!(matches!(simulation.run("init"), Err(Error::Broken(_))));
    Ok(())
}

#[test]
fn a_step_sees_what_was_written_through_a_view_which_then_is_stale() -> crate::Result<()> {
    let mut simulation = setup(1).build()?;
    simulation.advance("step", 1)?;
    let view = simulation.view("T", 0)?;
    // SAFETY: the first vertex lies in the host's memory, which the view keeps and nothing else uses now.
    unsafe { (view.address() as *mut f64).write(9.0) };
    assert!(!view.is_stale());
    simulation.advance("step", 1)?;
    assert!(view.is_stale());
    assert_eq!(temperature(&mut simulation)[6..8], [0.5, 9.25]);
    Ok(())
}

#[test]
fn points_are_in_the_coordinates_of_the_model() -> crate::Result<()> {
    let mut simulation = setup(2).build()?;
    simulation.run("init")?;
    let [x, y, z] = simulation.coordinates()?;
    let first = temperature(&mut simulation)[0];
    let found = simulation.probe(&["T", "U"], &[[x[2] + 0.25, y[1], z[3]]])?;
    assert_eq!(found.row(0).to_vec(), [first + 312.5, 0.0, 0.0, 0.0]);
    Ok(())
}
