//! Restarts from Astaroth's snapshots and from the Pencil Code's varfiles.

use super::{RUN, WAVES, add_to_conf, assert_near, column, desk, wave};
use crate::Desk;
use std::fs;

const FIELDS: [&str; 5] = [
    "VTXBUF_LNRHO",
    "VTXBUF_UUX",
    "VTXBUF_UUY",
    "VTXBUF_UUZ",
    "VTXBUF_AZ",
];
const SIZE: [i32; 3] = [6, 4, 5];
const INDEX: &str = "old/output-snapshots/snapshots_info.csv";

/// Values that differ between all vertices, and that an f32 holds.
fn marks(base: usize, from: [i32; 3], to: [i32; 3]) -> Vec<f64> {
    let row = move |y, z| (from[0]..to[0]).map(move |x| f64::from(x + 16 * y + 256 * z));
    let plane = move |z| (from[1]..to[1]).flat_map(move |y| row(y, z));
    let values = (from[2]..to[2]).flat_map(plane);
    Vec::from_iter(values.map(|value| value / 4096.0 + base as f64))
}

fn bytes(values: Vec<f64>, is_double: bool) -> Vec<u8> {
    let one = |value: f64| match is_double {
        true => value.to_le_bytes().to_vec(),
        false => (value as f32).to_le_bytes().to_vec(),
    };
    values.into_iter().flat_map(one).collect()
}

/// Slot 0 is from step 0, and slot 1 from step 2, on 3 x 2 x 1 ranks.
fn write_snapshots(desk: &Desk, is_double: bool) {
    fs::create_dir_all(desk.path("old/output-snapshots")).unwrap();
    for (slot, nth) in (0..10).map(|file| (file / 5, file % 5)) {
        for (x, y) in (0..6).map(|rank| (rank / 2 * 2, rank % 2 * 2)) {
            let name = format!(
                "old/output-snapshots/{}-segment-{x}-{y}-0-{slot}.mesh",
                FIELDS[nth]
            );
            let values = marks(10 * slot + nth, [x, y, 0], [x + 2, y + 2, 5]);
            desk.write(&name, bytes(values, is_double));
        }
    }
    let kind = u8::from(is_double);
    let names = "use_double,mx,my,mz,step_number,modstep,t_step,t_step(exact)";
    let rows = format!("{kind},4,4,7,0,0,0,0x0p+0\n{kind},4,4,7,2,1,0.333333,0x1.5555555555555p-2");
    desk.write(INDEX, format!("{names}\n{rows}\n"));
}

#[track_caller]
fn assert_holds(desk: &Desk, run: &str, base: usize) {
    for (nth, field) in FIELDS.iter().enumerate() {
        assert_eq!(desk.field(run, field), marks(base + nth, [0; 3], SIZE));
    }
}

#[test]
fn astaroths_snapshots_are_assembled_on_any_ranks_and_in_either_precision() {
    for (is_double, options) in [(true, "--ranks 4 --precision f32"), (false, "--ranks 5")] {
        let desk = desk();
        write_snapshots(&desk, is_double);
        let run = format!("{RUN} {options} --steps 0 --overwrite --out out --restart");
        desk.succeeds(&format!("{run} old/output-snapshots"));
        assert_holds(&desk, "out", 10);
        let clock = desk.snapshot("out").clock();
        assert_eq!((clock.step(), clock.time()), (2, 1.0 / 3.0));
        assert_eq!(desk.field("out", "BFIELDX")[0], 28.0);

        desk.notes(
            &format!("{run} old --set AC_start_step=0"),
            "a new run starts",
        );
        assert_holds(&desk, "out", 0);
        assert_eq!(desk.snapshot("out").clock().step(), 0);
    }
}

#[test]
fn a_run_of_astaroth_goes_on_in_its_folder_with_its_series_and_its_draws() {
    let desk = desk();
    desk.succeeds(&format!("{RUN} --format astaroth --out ours --steps 4"));
    write_snapshots(&desk, true);
    desk.write(
        "old/timeseries.ts",
        desk.text("ours/timeseries.ts").replacen('\n', "  \n", 1),
    );
    add_to_conf(&desk, "AC_start_step = -1");
    desk.succeeds(&format!(
        "{RUN} --format astaroth --out old --restart old --steps 1"
    ));
    assert_near(&wave(&desk, "old"), &WAVES[2], 1e-11);
    assert_eq!(column(&desk, "old", "step"), [0.0, 2.0, 3.0]);
    assert_near(&column(&desk, "old", "dt")[..2], &[1.0, 1.0 / 11.26], 1e-3);
    assert_eq!(desk.text("old/timeseries.ts.replaced").lines().count(), 3);
    // From now on the folder stands for our own snapshots.
    desk.succeeds(&format!("{RUN} --out old --restart old --steps 1"));
    assert_eq!(desk.snapshot("old").clock().step(), 4);
}

#[test]
fn snapshots_that_do_not_fit_are_refused_before_the_run() {
    let desk = desk();
    write_snapshots(&desk, true);
    let refuses =
        |options: &str, cause| desk.refuses(&format!("check stock --restart old {options}"), cause);
    refuses("--set AC_nz=6", "do not fill this run's grid of 6 x 4 x 6");
    refuses("--set AC_start_step=7", "it must be -1");
    refuses("-D LSHOCK", "no files for `VTXBUF_SHOCK`");
    refuses("--regrid", "only Alfven's snapshots");
    let segment = "old/output-snapshots/VTXBUF_AZ-segment-4-2-0-1.mesh";
    desk.write(segment, [0; 8]);
    refuses("", "4-2-0-1.mesh has 8 bytes");
    fs::remove_file(desk.path(segment)).unwrap();
    refuses("", "some are missing");
    // The slot before is whole, and one of its files names it.
    desk.notes(
        &format!(
            "check stock --restart {}",
            segment.replace("1.mesh", "0.mesh")
        ),
        "slot 0",
    );
    desk.write(INDEX, desk.text(INDEX).replace("p-2", ""));
    refuses("", "snapshots_info.csv:3");
}

#[test]
fn a_varfile_loses_its_ghosts_and_its_potential_is_scaled() {
    let desk = desk();
    let padded = |nth| marks(nth, [-3; 3], SIZE.map(|points| points + 3));
    let run = format!("{RUN} --steps 0 --overwrite --out out --restart var.dat");
    desk.write("var.dat", bytes((0..5).flat_map(padded).collect(), false));
    desk.notes(&format!("{run} --ranks 4"), "32-bit reals");
    assert_holds(&desk, "out", 0);

    desk.write("var.dat", bytes((0..5).flat_map(padded).collect(), true));
    desk.succeeds(&format!("{run} --set AC_scaling_factor=3"));
    assert_eq!(desk.field("out", "VTXBUF_UUZ"), marks(3, [0; 3], SIZE));
    assert_eq!(
        ["VTXBUF_AZ", "BFIELDX"].map(|it| desk.field("out", it)[0]),
        [12.0, 24.0]
    );
    desk.refuses(&format!("{run} --set AC_nx=7"), "it has 52800 bytes");
}

#[test]
fn a_program_that_sets_options_by_name_gets_the_same_run() -> alfven::Result<()> {
    let desk = desk();
    write_snapshots(&desk, true);
    desk.succeeds(&format!(
        "{RUN} --format astaroth --out command --restart old"
    ));
    let mut setup = alfven::dynamic::Setup::of(desk.path("stock"));
    setup.option("backend", "reference")?;
    setup.option("restart", desk.path("old"))?;
    let mut simulation = setup.build()?;
    assert_eq!(simulation.clock().step(), 2);
    let run = alfven::Run::new()
        .out(desk.path("program"))
        .option("format", "astaroth")?;
    simulation.simulate(&run.clone().steps(2))?;
    simulation.simulate(&run)?;
    assert_eq!(
        desk.text("program/timeseries.ts"),
        desk.text("command/timeseries.ts")
    );
    Ok(())
}
