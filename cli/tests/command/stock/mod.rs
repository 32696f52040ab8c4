//! Astaroth's stock program, on a small model with the names that it looks for.

mod imports;
mod orders;

use crate::{Desk, errors};

const RUN: &str = "run stock --backend reference";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.copy_in("../tests/stock", "stock");
    desk
}

fn add_to_conf(desk: &Desk, lines: &str) {
    desk.write("stock/run.conf", desk.text("stock/run.conf") + lines + "\n");
}

/// Parameters as the newest snapshot of a run has them.
fn saved<const N: usize>(desk: &Desk, run: &str, names: [&str; N]) -> [f64; N] {
    let manifest = desk.text(&format!("{run}/latest/manifest.json"));
    names.map(|name| {
        let (_, rest) = manifest.split_once(&format!("\"{name}\": ")).unwrap();
        rest.split([',', '\n']).next().unwrap().parse().unwrap()
    })
}

/// The wave vector, the phase, and the two amplitudes.
fn wave(desk: &Desk, run: &str) -> [f64; 10] {
    #[rustfmt::skip]
    let names = [
        "AC_k_forcex", "AC_k_forcey", "AC_k_forcez", "AC_forcing_phase",
        "AC_ff_hel_rex", "AC_ff_hel_rey", "AC_ff_hel_rez", "AC_ff_hel_imx", "AC_ff_hel_imy", "AC_ff_hel_imz",
    ];
    saved(desk, run, names)
}

fn column(desk: &Desk, run: &str, name: &str) -> Vec<f64> {
    let text = desk.text(&format!("{run}/timeseries.ts"));
    let mut rows = text.lines().map(str::split_whitespace);
    let position = rows.next().unwrap().position(|it| it == name).unwrap();
    Vec::from_iter(rows.map(|mut row| row.nth(position).unwrap().parse::<f64>().unwrap()))
}

fn saved_steps(desk: &Desk, run: &str) -> Vec<u64> {
    let snapshots = alfven::Snapshot::all_in(desk.path(run)).unwrap();
    Vec::from_iter(snapshots.iter().map(|snapshot| snapshot.clock().step()))
}

#[track_caller]
fn assert_near(found: &[f64], wanted: &[f64], tolerance: f64) {
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance;
    assert!(
        found.len() == wanted.len() && found.iter().zip(wanted).all(is_near),
        "{found:?} is not {wanted:?}"
    );
}

/// Draws 1 to 3, from `std::mt19937` with the distributions of libstdc++, and the geometry in NumPy.
#[rustfmt::skip]
const WAVES: [[f64; 10]; 3] = [
    [2.0, -1.0, 1.0, 1.897424644289, 0.293187931242, 0.163384216469, -0.422991646015, -0.211968578608, -0.930129408893, -0.506192251678],
    [-1.0, 0.0, 2.0, 3.705404135757, -0.160155807651, 0.422134575324, -0.080077903826, 0.755137284863, 0.3581192729, 0.377568642431],
    [2.0, 0.0, 0.0, 2.449549302282, 0.0, 0.081299656127, -0.439761714925, 0.0, -0.87952342985, -0.162599312253],
];

#[test]
fn the_forcing_has_the_draws_of_libstdcxx_at_its_periods() {
    let desk = desk();
    let drawn = |options: &str| {
        desk.succeeds(&format!("{RUN} --out out --overwrite {options}"));
        wave(&desk, "out")
    };
    assert_near(&drawn("--steps 1"), &WAVES[0], 1e-11);
    assert_near(&drawn("--steps 3"), &WAVES[2], 1e-11);
    assert_eq!(saved(&desk, "out", ["AC_kaver"]), [0.5]);
    let seldom = "--steps 4 --set AC_forcing_period_steps=2 --precision f32";
    assert_near(&drawn(seldom), &WAVES[1], 1e-6);
    let timed =
        "--steps 5 --set AC_dt=1 --set AC_forcing_period_steps=0 --set AC_forcing_period_t=2";
    assert_near(&drawn(timed), &WAVES[2], 1e-11);
    assert_ne!(drawn("--steps 1 --seed 1")[3].round(), WAVES[0][3].round());
    desk.refuses(&format!("{RUN} --set AC_kmax=1.6"), "no vector of whole");
    desk.refuses(&format!("{RUN} --set AC_kmin=0"), "must be above 0");
}

#[test]
fn the_time_step_comes_from_the_third_substep_unless_that_is_turned_off() {
    let desk = desk();
    let run = format!("{RUN} --steps 2 --series-every 1 --format astaroth --out out --overwrite");
    desk.succeeds(&run);
    assert_near(
        &column(&desk, "out", "dt"),
        &[1.0, 1.0 / 3.0, 1.0 / 6.0],
        1e-7,
    );
    assert_eq!(desk.snapshot("out").clock().time(), 1.0 + 1.0 / 3.0);
    // Other parameters, so the limit of the run before no longer holds.
    desk.succeeds(&format!(
        "{RUN} --steps 1 --restart out --out more --set AC_cdt=7"
    ));
    assert_eq!(saved(&desk, "more", ["AC_dt"]), [1.0]);
    desk.succeeds(&format!("{run} --set AC_timestep_calc_with_rhs=false"));
    assert_near(
        &column(&desk, "out", "dt"),
        &[1.0, 1.0 / 4.0, 1.0 / 7.0],
        1e-7,
    );
    desk.succeeds(&format!("{run} --set AC_dt=0.5"));
    assert_eq!(column(&desk, "out", "dt"), [0.5; 3]);
}

#[test]
fn the_shock_kernels_run_in_order_before_each_substep() {
    let desk = desk();
    desk.succeeds(&format!(
        "{RUN} -D LSHOCK --init ShockTurb --steps 1 --out out"
    ));
    assert_eq!(desk.field("out", "VTXBUF_SHOCK"), [14.0; 120]);
    desk.refuses(&format!("{RUN} --init ShockTurb"), "set `LSHOCK` to 1");
}

#[test]
fn the_conf_says_when_to_write_and_when_to_end_unless_an_option_does() {
    let desk = desk();
    let run = format!("{RUN} --set AC_dt=0.25 --format astaroth --out out --overwrite");
    add_to_conf(&desk, "AC_bin_save_t = 0.75; AC_slice_save_t = 1e666");
    desk.succeeds(&run);
    assert_eq!(saved_steps(&desk, "out"), [0, 3, 4, 6]);
    assert_eq!(column(&desk, "out", "step"), [0.0, 2.0, 4.0, 6.0]);
    assert_eq!(
        desk.text("out/ac_slices_info.csv"),
        "step,t\n0,0.0\n3,0.75\n6,1.5\n"
    );

    add_to_conf(&desk, "AC_num_snapshots = 2; AC_max_time = 1.2");
    desk.succeeds(&run);
    assert_eq!(saved_steps(&desk, "out"), [4, 5]);
    assert_eq!(
        desk.list("out/output-slices"),
        ["step_000000000000", "step_000000000003"]
    );
    assert_eq!(desk.list("out/output-slices.replaced").len(), 3);
    desk.succeeds(&format!("{run} --every 2 --series-every 3"));
    assert_eq!(saved_steps(&desk, "out"), [0, 2, 4, 5]);
    assert_eq!(column(&desk, "out", "step"), [0.0, 3.0, 5.0]);

    add_to_conf(
        &desk,
        "AC_max_time = -1; AC_max_steps = 8; AC_save_steps = 7",
    );
    desk.succeeds(&format!("{RUN} --format astaroth --out out --restart out"));
    assert_eq!(column(&desk, "out", "step"), [0.0, 3.0, 7.0, 8.0]);
}

#[test]
fn the_series_and_the_slices_have_the_stock_programs_form() {
    let desk = desk();
    desk.succeeds(&format!(
        "{RUN} --init constant --format astaroth --out out"
    ));
    let series = desk.text("out/timeseries.ts");
    let (names, rows) = series.split_once('\n').unwrap();
    assert!(
        names.starts_with(
            "step  t_step  dt  uu_total_min  uu_total_rms  uu_total_max  bb_total_min"
        )
    );
    assert!(names.ends_with("BFIELDY_max  BFIELDZ_min  BFIELDZ_rms  BFIELDZ_max"));
    assert!(rows.starts_with("0 0.000000e+00 5.000000e-01 1.732051e+00 "));
    // `get_bfield` has made the first of the members 2, and the density is e.
    let first = ["bb_total_rms", "vA_total_max"].map(|name| column(&desk, "out", name)[0]);
    assert_near(&first, &[6f64.sqrt(), (6.0 / 1f64.exp()).sqrt()], 1e-6);

    let step = "step_000000000006";
    let file =
        format!("out/output-slices/{step}/VTXBUF_UUY-segment-at_0_0_2-dims_6_4-{step}.slice");
    let plane = desk.field("out", "VTXBUF_UUY")[48..72].to_vec();
    let bytes = Vec::from_iter(plane.into_iter().flat_map(f64::to_le_bytes));
    assert_eq!(std::fs::read(desk.path(&file)).unwrap(), bytes);
    assert_eq!(
        desk.text("out/ac_grid_info.csv"),
        "nxgrid,nygrid,nzgrid,dsx,dsy,dsz\n6,4,5,0.5,0.25,2.0\n"
    );
}

#[test]
fn neither_a_restart_on_other_ranks_nor_the_format_changes_a_bit() {
    for options in [
        "--precision f32 --set AC_forcing_period_steps=0 --set AC_forcing_period_t=0.3",
        "--set AC_timestep_calc_with_rhs=false",
    ] {
        let desk = desk();
        let run = format!("{RUN} -D LSHOCK --init randomize {options}");
        desk.succeeds(&format!("{run} --out plain"));
        let run = format!("{run} --format astaroth");
        desk.succeeds(&format!("{run} --out whole"));
        desk.succeeds(&format!("{run} --out parts --steps 3 --ranks 2"));
        desk.succeeds(&format!("{run} --out parts --restart parts --ranks 3"));
        desk.assert_same_runs("whole", "parts");
        desk.assert_same_runs("whole", "plain");
        for file in ["timeseries.ts", "ac_slices_info.csv"] {
            let [whole, parts] = ["whole", "parts"].map(|run| desk.text(&format!("{run}/{file}")));
            assert_eq!(whole, parts);
        }
    }
}

#[test]
fn one_warning_says_all_that_an_older_conf_asks_for_in_vain() {
    let desk = desk();
    let said = |line: &str| errors(&desk.command(line).output().unwrap());
    assert_eq!(said(&format!("{RUN} --quiet --init randomize")), "");

    let conf = desk
        .text("stock/run.conf")
        .replace("AC_lforcing = True", "AC_nu_shock = 1");
    desk.write("stock/run.conf", conf);
    for line in [&format!("{RUN} --quiet"), "check stock"] {
        let said = said(line);
        assert_eq!(said.matches("warning").count(), 1, "{said}");
        for lack in ["starts as zero", "no shock viscosity", "no forcing"] {
            assert!(said.contains(lack), "{said}");
        }
    }
    let mended = "--quiet --init '' -D LSHOCK --set AC_lforcing=false";
    assert_eq!(said(&format!("{RUN} {mended}")), "");
    add_to_conf(&desk, "AC_bc_type_top_z = BOUNDCOND_A2");
    desk.notes("check stock", "no longer makes a wall");
}

#[test]
fn the_older_names_of_the_spacing_give_way_to_the_newer() {
    let desk = desk();
    let spacing = |options: &str| {
        desk.succeeds(&format!("{RUN} --steps 0 {options}"));
        desk.snapshot(options.split(' ').nth(1).unwrap()).spacing()
    };
    assert_eq!(spacing("--out old"), [0.5, 0.25, 2.0]);
    assert_eq!(spacing("--out new --set AC_len={6,8,15}"), [1.0, 2.0, 3.0]);
    let finer = "--out fine --restart old --regrid --set AC_nx=12";
    assert_eq!(spacing(finer), [0.25, 0.25, 2.0]);
}
