//! Models with many fields and switches: `field_order`, folded `run_const`s, and fields without memory.

use super::engine::set_up;
use super::{Check, Verdict};
use crate::large::{self, LIVE_FIELDS, Text};
use alfven::dynamic::{Kind, Portion, Setup, Simulation};
use alfven::{Communicator, Device, Run};
use std::fmt::Display;

pub fn checks() -> Vec<Check> {
    checks![
        a_generated_model_does_the_work_of_one_written_by_hand,
        handles_follow_field_order,
        a_number_that_is_taken_or_out_of_range_is_refused,
        a_handle_of_no_field_stops_the_launch,
        a_parameter_is_needed_only_where_it_is_switched_on,
        what_is_switched_off_does_not_count_against_the_limits,
        a_restart_folds_the_values_of_the_snapshot,
        a_model_that_is_compiled_in_refuses_the_values_that_it_cannot_follow,
        fields_that_nothing_fills_read_as_zero_and_take_no_memory,
        a_restart_leaves_idle_fields_without_memory,
    ]
}

const PERIODIC: &str = "BoundConds wrap { periodic(BOUNDARY_XYZ) }";

fn setup(model: &str, device: Device, options: &[(&str, &str)]) -> Verdict<Setup> {
    let mut setup = Setup::of_text(model);
    setup.communicator(&Communicator::alone());
    setup.option("backend", device.to_string())?;
    setup.set("AC_ngrid", [6, 5, 8]);
    for (name, value) in options {
        setup.option(name, value)?;
    }
    Ok(setup)
}

fn read(sim: &mut Simulation, field: &str, portion: Portion) -> Verdict<Vec<f64>> {
    let mut values = vec![f64::NAN; sim.region(portion)?.shape().iter().product()];
    sim.read(field, portion, &mut values)?;
    Ok(values)
}

fn fields(sim: &Simulation) -> Vec<&str> {
    let fields = (sim.declarations().iter()).filter(|one| one.kind == Kind::Field);
    fields.map(|field| field.name.as_str()).collect()
}

fn memory(sim: &Simulation) -> u64 {
    sim.first_rank().memory_in_use()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, impl Display>, words: &[&str]) {
    let message = outcome.err().expect("it should be refused").to_string();
    let has_all = words.iter().all(|word| message.contains(word));
    assert!(has_all, "{message:?} lacks one of {words:?}");
}

fn a_generated_model_does_the_work_of_one_written_by_hand(device: Device) -> Verdict {
    let generated = large::generated(0, large::IDLE_MODULES);
    assert!(generated.model.lines().count() > 12_000);
    let folder = tempfile::tempdir()?;
    let stepped = |Text { model, conf }: Text| -> Verdict<Simulation> {
        let file = folder.path().join("run.conf");
        std::fs::write(&file, conf)?;
        let mut setup = setup(&model, device, &[("schedule", "direct")])?;
        setup.option("conf", file)?;
        let mut sim = setup.build()?;
        sim.simulate(&Run::new().steps(2))?;
        Ok(sim)
    };
    let (mut generated, mut by_hand) = (stepped(generated)?, stepped(large::by_hand())?);
    assert_eq!(fields(&generated).len(), 255);
    assert_eq!(fields(&generated)[..8], LIVE_FIELDS);
    for field in LIVE_FIELDS {
        let ours = read(&mut generated, field, Portion::Interior)?;
        let pairs = ours
            .iter()
            .zip(read(&mut by_hand, field, Portion::Interior)?);
        let worst = pairs.fold(0.0, |sum, (ours, theirs)| sum + (ours - theirs).abs());
        assert!(worst < 1e-13, "{field} is off by {worst}");
    }
    assert_eq!(memory(&generated), memory(&by_hand));
    let work = |sim: &mut Simulation| {
        let reports = sim.each(|rank| rank.kernel_reports(rank.steps("step")?))?;
        let each = reports[0].iter();
        Verdict::Ok(Vec::from_iter(each.map(|it| {
            (it.taps_per_vertex, it.bytes_per_vertex, it.flops_per_vertex)
        })))
    };
    let (ours, theirs) = (work(&mut generated)?, work(&mut by_hand)?);
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.into_iter().zip(theirs) {
        assert_eq!((ours.0, ours.1), (theirs.0, theirs.1));
        // The generated rates start from 0, and adding to that cannot be left out.
        assert!(ours.2 <= theirs.2 + 16, "{ours:?} against {theirs:?}");
    }
    Ok(())
}

const ORDERED: &str = "
    run_const int iu = 0, irho = 0
    input Field chosen
    Field FREE
    field_order(irho - 1) Field RHO
    field_order(iu - 1) Field3 U
    field_order(never_declared) Field LAST
    Kernel number() { for n in 0:NUM_FIELDS { write(Field(n), n) } }
    Kernel mark(Field f) { write(f, 10 * int(RHO) + int(U.y) + 100 * (RHO == irho - 1 && f != iu)) }
    BoundConds wrap { periodic(BOUNDARY_XYZ) }
    ComputeSteps step(wrap) { number() mark(chosen) }";

fn handles_follow_field_order(device: Device) -> Verdict {
    let mut setup = setup(ORDERED, device, &[("ranks", "2")])?;
    assert_eq!(
        setup.fields()?,
        ["FREE", "RHO", "U_X", "U_Y", "U_Z", "LAST"]
    );
    setup.try_set("iu", 1)?;
    setup.try_set("irho", 5)?;
    setup.try_set("chosen", "FREE")?;
    let order = ["U_X", "U_Y", "U_Z", "FREE", "RHO", "LAST"];
    assert_eq!(setup.fields()?, order);
    let mut sim = setup.build()?;
    assert_eq!(fields(&sim), order);
    assert_eq!(sim.declaration("U", &[Kind::Group])?.members, order[..3]);
    sim.run("step")?;
    for (field, value) in order.into_iter().zip([0.0, 1.0, 2.0, 141.0, 4.0, 5.0]) {
        assert_eq!(sim.reduce("min", &[field])?, value, "{field}");
    }
    Ok(())
}

fn a_number_that_is_taken_or_out_of_range_is_refused(device: Device) -> Verdict {
    for (values, words) in [
        (["iu=1", "irho=3"], ["model.ac:6", "`U_Z` is 2", "`RHO`"]),
        (["iu=5", "irho=1"], ["model.ac:6", "`U_Z` is 6", "0 to 5"]),
        (["iu=0", "irho=-1"], ["model.ac:5", "`RHO` is -2", "0 to 5"]),
    ] {
        let options = values.map(|value| ("set", value));
        assert_refused(setup(ORDERED, device, &options)?.build(), &words);
    }
    Ok(())
}

fn a_handle_of_no_field_stops_the_launch(device: Device) -> Verdict {
    let model = "Field C[2]
        int n
        bool is_on = false
        Kernel one() { write(C[0], value(Field(n))) }
        Kernel all() { for i in 0:n + 1 { write(Field(i), 1.0) } }
        Kernel some() { if is_on { write(Field(2), 1.0) } }
        Kernel element() { write(C[0], value(C[n])) }";
    let mut sim = setup(model, device, &[("set", "n=1")])?.build()?;
    sim.run("all,one,some")?;
    sim.set("n", 2)?;
    sim.set("is_on", true)?;
    for (kernel, place) in [("one", ":4"), ("all", ":5"), ("some", ":6")] {
        assert_refused(sim.run(kernel), &["no field with this number", place]);
    }
    sim.run("element")?;
    assert_eq!(sim.reduce("max", &["C_0"])?, 0.0);
    Ok(())
}

fn a_parameter_is_needed_only_where_it_is_switched_on(device: Device) -> Verdict {
    let model = "Field T
        bool has_drag = false, has_gain = false
        real drag, gain
        Kernel k() {
            rate = 1.0
            if has_drag { if drag > 0.0 { rate -= T } }
            if has_gain { if gain > 0.0 { rate += T } }
            write(T, T + rate)
        }";
    let mut sim = setup(model, device, &[])?.build()?;
    sim.run("k")?;
    sim.set("has_gain", true)?;
    assert_refused(sim.run("k"), &["`gain`", "not set"]);
    Ok(())
}

/// A model that passes a limit wherever `endless` is reached.
fn beyond_limits() -> String {
    let calls = (0..1100).map(|n| format!("endless{n}() {{ return endless{}() }}\n", n + 1));
    String::from_iter(calls)
        + PERIODIC
        + "
    endless1100() { return 1.0 }
    Field T
    run_const bool lslow, lterms[2] = [true, false]
    run_const int copies = 2, twice = 2 * copies
    run_const real drag = 0.0, gain = 1.0
    int shift = 0
    run_const int follower = shift + 1
    Kernel add(real dt) {
        if lslow || lterms[1] || twice > 10 || drag > 0.0 { write(T, endless0()) }
        else { write(T, T + dt * (gain * twice + follower)) }
    }
    ComputeSteps step(wrap) { add(AC_dt) }"
}

fn what_is_switched_off_does_not_count_against_the_limits(device: Device) -> Verdict {
    let options = [("set", "AC_dt=0.5"), ("ranks", "2")];
    let mut setup = setup(&beyond_limits(), device, &options)?;
    setup.try_set("copies", 3)?;
    let mut sim = setup.build()?;
    sim.run("step")?;
    sim.set("shift", 9)?;
    sim.run("step")?;
    assert_eq!(sim.reduce("max", &["T"])?, 0.5 * (7.0 + 16.0));
    sim.set("lterms", [true, false])?;
    assert_refused(sim.set("lterms", [true, true]), &["`lterms`", "before"]);
    setup.try_set("drag", 1.0)?;
    assert_refused(setup.build(), &["more than the limit"]);
    Ok(())
}

fn a_restart_folds_the_values_of_the_snapshot(device: Device) -> Verdict {
    let model = beyond_limits().replace("[true, false]", "[true, true]");
    let values = ["AC_dt=1", "copies=3", "lterms=[true,false]"].map(|value| ("set", value));
    let folder = tempfile::tempdir()?;
    let mut first = setup(&model, device, &values)?.build()?;
    first.simulate(&Run::new().steps(1).out(folder.path()))?;
    let mut again = setup(&model, device, &[])?;
    again.option("restart", folder.path())?;
    let mut again = again.build()?;
    again.advance("step", 1)?;
    assert_eq!(again.reduce("max", &["T"])?, 14.0);
    Ok(())
}

fn a_model_that_is_compiled_in_refuses_the_values_that_it_cannot_follow(device: Device) -> Verdict {
    const GRID: &str = "AC_ngrid = {4,4,4}";
    let large = set_up(&beyond_limits(), GRID, device)?;
    let mut sim = large.clone().conf_text("gain = 3\nAC_dt = 1").build()?;
    sim.run(sim.steps("step")?)?;
    assert_eq!(sim.read(sim.field("T")?)?[[0, 0, 0]], 13.0);
    let words = ["`twice`", "compiled for 4", ".conf"];
    assert_refused(large.conf_text("copies = 1").build(), &words);

    let ordered = set_up(ORDERED, GRID, device)?;
    ordered.clone().conf_text("irho = 2\niu = 3").build()?;
    let words = ["`RHO` the number 0", "as number 1"];
    assert_refused(ordered.conf_text("irho = 1").build(), &words);
    Ok(())
}

/// `T` gains what it finds of `UNSET`, all of which are zero. More fields are busy than one packet holds.
const MOSTLY_IDLE: &str = r#"
    #include "stdlib/bc.h"
    Field T, UNSET[3], IDLE[20]
    run_const bool3 AC_periodic_grid = {true, true, false}
    Kernel warm() {
        found = neighbour(UNSET[0], 1, 0, 0) + neighbour(UNSET[1], 0, 0, -1) + previous(UNSET[2])
        write(T, T + 1.0 + found)
    }
    Kernel label() { for f in IDLE { write(f, globalVertexIdx.y) } }
    BoundConds walls { periodic(BOUNDARY_XY) ac_bc_sym(BOUNDARY_Z) }
    ComputeSteps step(walls) { warm() walls() }"#;

fn fields_that_nothing_fills_read_as_zero_and_take_no_memory(device: Device) -> Verdict {
    for ranks in ["1,1,1", "1,1,2"] {
        let options = [("ranks", &ranks[4..]), ("decompose", ranks)];
        let mut sim = setup(MOSTLY_IDLE, device, &options)?.build()?;
        assert!(
            read(&mut sim, "T", Portion::Padded)?
                .iter()
                .all(|&it| it == 0.0)
        );
        assert_eq!(memory(&sim), 0);
        sim.write("T", Portion::Interior, &[1.0; 240])?;
        let buffer = memory(&sim);
        sim.advance("step", 2)?;
        assert_eq!(sim.reduce("rms", &["IDLE_7"])?, 0.0);
        assert_eq!(memory(&sim) / buffer, 2);

        sim.write("UNSET_1", Portion::Interior, &[10.0; 240])?;
        sim.advance("step", 1)?;
        assert_eq!(read(&mut sim, "T", Portion::Interior)?, [14.0; 240]);
        assert_eq!(sim.reduce("max", &["UNSET_0"])?, 0.0);
        assert_eq!(memory(&sim) / buffer, 3);

        sim.run("label,walls")?;
        for field in ["IDLE_0", "IDLE_19"] {
            let padded = read(&mut sim, field, Portion::Padded)?;
            assert!(padded.iter().all(|y| (3.0..8.0).contains(y)), "{field}");
        }
    }
    Ok(())
}

fn a_restart_leaves_idle_fields_without_memory(device: Device) -> Verdict {
    let folder = tempfile::tempdir()?;
    let mut first = setup(MOSTLY_IDLE, device, &[])?.build()?;
    let (all, few) = (folder.path().join("all"), folder.path().join("few"));
    first.simulate(&Run::new().steps(1).out(&all))?;
    first.simulate(&Run::new().steps(1).out(&few).fields(["T"]))?;
    for (saved, value) in [(&all, 2.0), (&few, 3.0)] {
        let mut again = setup(MOSTLY_IDLE, device, &[])?;
        again.option("restart", saved)?;
        let mut again = again.build()?;
        again.advance("step", 1)?;
        assert_eq!(read(&mut again, "T", Portion::Interior)?, [value; 240]);
        assert!(memory(&again) <= memory(&first));

        again.write("UNSET_1", Portion::Interior, &[10.0; 240])?;
        again.restore(&alfven::Snapshot::open(saved)?)?;
        again.advance("step", 1)?;
        assert_eq!(read(&mut again, "T", Portion::Interior)?, [value; 240]);
    }
    Ok(())
}
