//! A restart with `--regrid`: onto another grid, in another precision, or with other fields.

use crate::{Desk, STATEFUL};
use alfven::Run;
use alfven::dynamic::Setup;
use std::f64::consts::TAU;

const RUN: &str = "run m.ac --backend reference --overwrite";
const REGRID: &str = "run m.ac --backend reference --overwrite --restart old --regrid --out new";

/// A smooth field in a box that is periodic along x and y, and has walls along z.
const SMOOTH: &str = "#include \"stdlib/grid\"
    Field F, HALF  const Field AC_staggered_x = [HALF], AC_staggered_z = [HALF]
    Profile<ZX> SHEET
    shape(real3 r) { return sin(2.0 * AC_REAL_PI * r.x + 1.0) * cos(AC_REAL_PI * r.y) * exp(r.z) }
    Kernel init() {
        r = grid_position()
        write(F, shape(r))
        write(HALF, shape(r + AC_ds * real3(0.5, 0.0, 0.5)))
        write(SHEET, shape(real3(r.x, 0.0, r.z)))
    }
    Kernel step() { write(F, F - SHEET * cos(AC_REAL_PI * grid_position().y)) }";
const SLAB: &str = "AC_ngrid = {12, 10, 11}; AC_periodic_grid = {true, true, false}";

fn smooth([x, y, z]: [f64; 3]) -> f64 {
    (TAU * x + 1.0).sin() * (0.5 * TAU * y).cos() * z.exp()
}

/// The greatest difference between a field and a function of position.
fn error(desk: &Desk, run: &str, field: &str, exact: impl Fn([f64; 3]) -> f64) -> f64 {
    let snapshot = desk.snapshot(run);
    let [x, y, z] = snapshot.coordinates();
    let values = snapshot.read(field, snapshot.size().map(|points| 0..points));
    let values = values.unwrap();
    let errors = values.indexed_iter();
    let errors = errors.map(|((k, j, i), value)| (value - exact([x[i], y[j], z[k]])).abs());
    errors.max_by(f64::total_cmp).unwrap()
}

fn smooth_run(spacing: &str) -> Desk {
    let desk = Desk::new();
    desk.write("m.ac", SMOOTH);
    desk.write("a.conf", format!("{SLAB}; {spacing}"));
    desk.succeeds(&format!("{RUN} --conf a.conf --steps 0 --out old"));
    desk
}

#[test]
fn smooth_fields_and_profiles_arrive_in_the_same_box_however_that_was_given() {
    for spacing in [
        "AC_len = {1, 2, 1}",
        "AC_ds = {0.08333333333333333, 0.2, 0.1}; AC_first_gridpoint = {0, 0.3, -1}",
    ] {
        let desk = smooth_run(spacing);
        let resized = format!("{REGRID} --conf a.conf --set AC_ngrid={{17,7,16}}");
        desk.notes(
            &format!("{resized} --steps 0"),
            "from 12 x 10 x 11 to 17 x 7 x 16 vertices, in the same box",
        );
        let [dx, _, dz] = desk.snapshot("new").spacing();
        assert!((dx * 17.0 - 1.0).abs() < 1e-15 && (dz * 15.0 - 1.0).abs() < 1e-15);
        assert!(error(&desk, "new", "F", smooth) < 1e-7);
        let staggered = |[x, y, z]: [f64; 3]| smooth([x + 0.5 * dx, y, z + 0.5 * dz]);
        assert!(error(&desk, "new", "HALF", staggered) < 1e-6);
        desk.succeeds(&format!("{resized} --steps 1"));
        assert!(error(&desk, "new", "F", |_| 0.0) < 1e-7);
    }
}

#[test]
fn a_coarser_grid_loses_the_short_waves_and_a_flat_one_keeps_the_mean() {
    let desk = Desk::with_model(
        "#include \"stdlib/grid\"\nField F  Kernel step() {}
        Kernel init() { x = 2.0 * AC_REAL_PI * grid_position().x / 60.0  write(F, 2.0 + sin(3.0 * x) + cos(17.0 * x)) }",
    );
    desk.succeeds(&format!(
        "{RUN} --set AC_ngrid={{60,1,1}} --steps 0 --out old"
    ));
    desk.succeeds(&format!("{REGRID} --set AC_ngrid={{20,3,1}} --steps 0"));
    assert!(error(&desk, "new", "F", |[x, ..]| 2.0 + (TAU * x / 20.0).sin()) < 1e-7);
    desk.succeeds(&format!("{REGRID} --set AC_ngrid={{1,1,1}} --steps 0"));
    assert!(error(&desk, "new", "F", |_| 2.0) < 1e-14);
}

#[test]
fn all_state_arrives_with_the_same_bits_on_any_ranks_and_back_end() {
    let desk = Desk::new();
    let run = format!("{STATEFUL} --backend reference");
    desk.succeeds(&format!("{run} --steps 3 --out old --ranks 2"));
    let regrid = "--restart old --regrid --set AC_ngrid={9,4,12} --precision f32";
    desk.succeeds(&format!("{run} {regrid} --steps 2 --out one"));
    desk.succeeds(&format!(
        "{STATEFUL} --backend cpu {regrid} --steps 1 --out many --ranks 8 --decompose 2,2,2"
    ));
    desk.succeeds(&format!(
        "{run} --restart many --set AC_ngrid={{9,4,12}} --regrid --steps 1 --out many"
    ));
    desk.assert_same_runs("one", "many");

    // The last slab of the first buffer's ghosts across z is that above the top wall, which the start had made 3.
    let ghosts = std::fs::read(desk.path("one/latest/state/HEAT.ghosts.npy")).unwrap();
    let above = ghosts[128..].as_chunks().0[11 * 6..2 * 11 * 6].iter();
    let above = Vec::from_iter(above.map(|&bytes| f32::from_le_bytes(bytes)));
    assert!(
        above.iter().all(|&ghost| (ghost - 3.0).abs() < 1e-6),
        "{above:?}"
    );
}

#[test]
fn a_leapfrog_wave_goes_on_with_a_shorter_time_step() {
    let desk = Desk::with_model(
        "#include \"stdlib/operators.h\"\n#include \"stdlib/grid\"
        Field P  real dt
        Kernel lay(real t) { write(P, sin(grid_position().x - t)) }
        Kernel step() { write(P, 2.0 * P - previous(P) + dt * dt * laplace(P)) }
        ComputeSteps init(box) { lay(-dt) lay(0.0) }",
    );
    desk.write(
        "a.conf",
        format!("AC_ngrid = {{16,1,1}}; AC_len = {{{TAU},1,1}}; dt = 0.02"),
    );
    desk.succeeds(&format!("{RUN} --conf a.conf --until 1 --out old"));
    let finer = format!("{REGRID} --set AC_ngrid={{32,1,1}} --until 2");
    desk.notes(&finer, "`dt` stays 0.02");
    assert!(error(&desk, "new", "P", |[x, ..]| (x - 2.0).sin()) < 1e-4);
    desk.notes(&format!("{finer} --set dt=0.01"), "one new time step back");
    assert!(error(&desk, "new", "P", |[x, ..]| (x - 2.0).sin()) < 5e-3);

    let plain = format!("{RUN} --restart old --steps 1 --out plain");
    let said = desk.notes(&format!("{plain} --set dt=0.02"), "");
    assert!(!said.contains("`previous`"), "{said}");
    desk.notes(&format!("{plain} --set dt=0.01"), "one old time step back");
}

#[test]
fn init_gives_new_fields_their_values_and_changes_nothing_else() {
    const MODEL: &str = "Field U, OTHER  input real gain  global output real total
        Kernel lay() { write(U, 1.0) }
        Kernel derive() { write(OTHER, 10.0 * U) }
        Kernel shake() { write(U, U + rand_uniform())  reduce_sum(1.0, total) }
        Kernel grow(real by) { write(U, by * U + previous(U) + rand_uniform())  reduce_sum_add(1.0, total) }
        ComputeSteps init(box) { gain = 2.0  lay() derive() shake() }
        ComputeSteps step(box) { grow(gain) }";
    let desk = Desk::with_model(MODEL);
    let grid = "--set AC_ngrid={4,3,1}";
    desk.succeeds(&format!("{RUN} {grid} --steps 2 --out old"));
    desk.succeeds(&format!("{RUN} {grid} --steps 4 --out whole"));
    desk.write(
        "m.ac",
        desk.text("m.ac")
            .replace("OTHER", "NEW")
            .replace("gain = 2.0", "gain = 7.0"),
    );

    let said = desk.notes(&format!("{REGRID} --steps 2 --ranks 2"), "drops `OTHER`");
    assert!(said.contains("first values to `NEW`"), "{said}");
    assert_eq!(desk.field("new", "U"), desk.field("whole", "U"));
    let tenfold = desk.field("old", "U").into_iter().map(|u| 10.0 * u);
    assert_eq!(desk.field("new", "NEW"), Vec::from_iter(tenfold));
    assert!(
        desk.text("new/latest/manifest.json")
            .contains("\"total\": 60.0")
    );

    desk.notes(
        &format!("{REGRID} --steps 0 --init ''"),
        "there is no `init`",
    );
    assert_eq!(desk.field("new", "NEW"), [0.0; 12]);
    desk.succeeds(&format!("{REGRID} --steps 0 --load NEW=old/latest/U.npy"));
    assert_eq!(desk.field("new", "NEW"), desk.field("old", "U"));
}

#[test]
fn an_array_whose_size_follows_the_grid_is_made_anew() {
    let desk = Desk::with_model(
        "Field U  gmem real table[AC_mlocal.x], given[AC_ngrid.x]  real weights[2]
        Kernel init() { table[vertexIdx.x] = 1.0 * AC_ngrid.x }
        Kernel step() { write(U, table[vertexIdx.x] + given[0] + weights[1]) }",
    );
    let start = "--set AC_ngrid={6,1,1} --set given=[1,1,1,1,1,1] --set weights=[0,0.5]";
    desk.succeeds(&format!("{RUN} {start} --steps 1 --out old --ranks 2"));
    let coarser = format!("{REGRID} --set AC_ngrid={{3,1,1}} --steps 1 --precision f32");
    desk.refuses(&coarser, "`given`");
    desk.notes(
        &format!("{coarser} --set given=[20,0,0]"),
        "the size of `table` follows the grid",
    );
    assert_eq!(desk.field("new", "U"), [23.5; 3]);
}

#[test]
fn another_precision_rounds_the_data_and_takes_the_digits_of_the_conf() {
    let desk = Desk::with_model(
        "Field U, TINY  real h  Kernel step() { write(U, h)  write(TINY, 1e-30 * 1e-30 * h) }",
    );
    desk.write("a.conf", "AC_ngrid = {2,1,1}; AC_ds = {0.1,1,1}; h = 0.1");
    desk.succeeds(&format!("{RUN} --conf a.conf --steps 1 --out old"));
    let said = desk.notes(
        &format!("{REGRID} --steps 0 --precision f32"),
        "`TINY` reaches 1",
    );
    assert!(
        said.contains("from f64 to f32") && !said.contains("`h`"),
        "{said}"
    );
    assert_eq!(desk.field("new", "U"), [f64::from(0.1f32); 2]);
    desk.succeeds(&format!(
        "{RUN} --conf a.conf --restart new --regrid --precision f64 --steps 1 --out back"
    ));
    assert_eq!(desk.field("back", "U"), [0.1; 2]);
    assert_eq!(desk.snapshot("back").spacing()[0], 0.1);
}

#[test]
fn what_cannot_be_carried_over_is_refused_and_nothing_is_lost() {
    let desk = smooth_run("AC_len = {1, 2, 1}");
    let finer = format!("{REGRID} --set AC_ngrid={{12,10,21}} --steps 0");
    desk.refuses(
        &finer.replace("--out new", "--out old"),
        "a folder of its own",
    );
    desk.refuses(
        &finer.replace("--restart old", "--conf a.conf"),
        "needs the option `restart`",
    );
    desk.refuses(
        &format!("{finer} --set AC_periodic_grid={{true,true,true}}"),
        "cannot change both",
    );
    desk.notes(
        &format!("{finer} --set AC_len={{1,2,5}}"),
        "stretched to fill the new box",
    );
    desk.notes(
        "check m.ac --restart old --regrid --set AC_ngrid={6,5,4}",
        "in the same box",
    );

    let mut damaged = std::fs::read(desk.path("old/latest/F.npy")).unwrap();
    damaged[500] ^= 1;
    desk.write("old/latest/F.npy", damaged);
    desk.refuses(&format!("{finer} --ranks 2"), "F.npy is damaged");
}

#[test]
fn a_program_regrids_into_a_simulation_that_it_has_built() -> alfven::Result<()> {
    let desk = smooth_run("AC_ds = {0.08333333333333333, 0.2, 0.1}");
    desk.succeeds(&format!("{REGRID} --set AC_ngrid={{24,10,11}} --steps 0"));
    let restart = |spacing: &str| {
        let mut setup = Setup::of(desk.path("m.ac"));
        setup.option("backend", "reference")?;
        setup.option("conf", desk.path("a.conf"))?;
        setup.option("set", "AC_ngrid.x=24")?;
        setup.option("set", format!("AC_ds.x={spacing}"))?;
        let run = Run::new().restart(desk.snapshot("old").regrid());
        setup.build()?.simulate(&run.steps(0).out(desk.path("own")))
    };
    let refusal = restart("0.5").unwrap_err().to_string();
    assert!(refusal.contains("AC_ds = {0.041666"), "{refusal}");
    restart("0.04166667")?;
    assert_eq!(desk.field("own", "F"), desk.field("new", "F"));
    Ok(())
}

#[test]
fn a_simulation_that_is_built_with_the_option_regrids_whenever_it_restores() -> alfven::Result<()> {
    let desk = smooth_run("AC_len = {1, 2, 1}");
    let with_dye = "Field DYE  Kernel dye() { write(DYE, 2.0 * F) }  BoundConds none {}
        ComputeSteps init(none) { lay() dye() }";
    desk.write(
        "m.ac",
        SMOOTH.replace("Kernel init", "Kernel lay") + with_dye,
    );
    desk.succeeds(&format!("{REGRID} --set AC_ngrid={{5,10,11}} --steps 0"));

    let mut setup = Setup::of(desk.path("m.ac"));
    setup.option("backend", "reference")?;
    setup.option("regrid", "true")?;
    setup.option("set", "AC_ngrid={5,10,11}")?;
    setup.option("restart", desk.path("old"))?;
    let mut simulation = setup.build()?;
    simulation.save(desk.path("built"), false)?;
    simulation.advance("step", 1)?;
    simulation.restore(&desk.snapshot("old"))?;
    let refusal = simulation.save(desk.path("old"), true).unwrap_err();
    assert!(refusal.to_string().contains("a folder of its own"));
    simulation.save(desk.path("restored"), false)?;
    for run in ["built", "restored"] {
        assert_eq!(desk.field(run, "DYE"), desk.field("new", "DYE"));
    }
    Ok(())
}

#[test]
fn a_shearing_box_keeps_the_size_of_x() {
    let desk = smooth_run("AC_len = {1, 2, 1}");
    let shearing = format!("{REGRID} --conf a.conf --steps 0 --set AC_shear=true");
    desk.refuses(
        &format!("{shearing} --set AC_ngrid.x=16"),
        "the size of x while `AC_shear` is set",
    );
}
