//! Samples, sources, and intervals of simulated time.

use crate::{Desk, npy, wait_until};
use std::fs;
use std::process::Stdio;

/// `T` is the step's number, plus 10 times the vertex's y.
const MODEL: &str = "
Field T
Field3 U
real dt = 0.3
real rate = 1.0
Kernel mark() { write(T, 10.0 * (globalVertexIdx.y - AC_nmin.y)) }
Kernel grow() { write(T, T + rate) }
ComputeSteps init(box) { mark() }
ComputeSteps step(box) { grow() }";
const RUN: &str = "run m.ac --conf m.conf --backend reference -q";
const SAMPLES: &str = "--slice T:x --probe T:points.csv --source T:points.csv:amounts.csv";

fn desk() -> Desk {
    let desk = Desk::with_model(MODEL);
    let conf = "AC_ngrid = {4,3,2}; AC_ds = {1,1,1}; AC_first_gridpoint = {0,0,0}";
    desk.write("m.conf", conf);
    desk.write("points.csv", "x,y,z\n0,0.5,0\n3,2,1\n");
    desk.write("amounts.csv", "1,2\n3,4\n5,6\n7,8\n9,10\n11,12\n");
    desk
}

/// The shape of a file of doubles, and as many of them as that counts.
fn array(desk: &Desk, name: &str) -> (Vec<usize>, Vec<f64>) {
    let bytes = fs::read(desk.path(name)).unwrap();
    let (header, data) = bytes.split_at(128);
    let header = String::from_utf8_lossy(header);
    let extents = header.split(['(', ')']).nth(1).unwrap().split(", ");
    let shape = Vec::from_iter(extents.map(|extent| extent.parse().unwrap()));
    let values = &data.as_chunks().0[..shape.iter().product()];
    (
        shape,
        values.iter().copied().map(f64::from_le_bytes).collect(),
    )
}

fn steps(desk: &Desk, table: &str) -> Vec<u64> {
    let text = desk.text(table);
    let firsts = text.lines().skip(1).map(|row| row.split(',').next());
    firsts.map(|step| step.unwrap().parse().unwrap()).collect()
}

#[track_caller]
fn assert_same_samples(desk: &Desk, a: &str, b: &str) {
    for file in ["samples.csv", "slices/T.x2.npy", "probes/T.npy"] {
        let [a, b] = [a, b].map(|run| fs::read(desk.path(run).join(file)).unwrap());
        assert_eq!(a, b, "{file}");
    }
}

#[test]
fn each_sample_is_a_row_of_each_file() {
    let desk = desk();
    desk.write(
        "more.npy",
        npy("<i8", "(3,)", [1i64; 3].map(i64::to_le_bytes)),
    );
    desk.succeeds(&format!(
        "{RUN} --steps 5 --out out --sample-every 2 --slice T:x --slice T:X=2 --slice U:z=0 \
         --probe T:points.csv --probe T:more.npy --project T:1,0,1"
    ));
    assert_eq!(
        desk.text("out/samples.csv"),
        "step,time\n0,0.0\n2,0.6\n4,1.2\n"
    );
    assert_eq!(
        desk.list("out/slices"),
        ["T.x2.npy", "U_X.z0.npy", "U_Y.z0.npy", "U_Z.z0.npy"]
    );
    let (shape, values) = array(&desk, "out/slices/T.x2.npy");
    assert_eq!(
        (&shape[..], &values[15..]),
        (&[3, 2, 3][..], &[4.0, 14.0, 24.0][..])
    );
    assert_eq!(
        array(&desk, "out/probes/T.npy"),
        (vec![3, 3], vec![5., 20., 10., 7., 22., 12., 9., 24., 14.])
    );
    let (shape, sums) = array(&desk, "out/projections/T.1_0_1.npy");
    assert_eq!((shape, sums[..15].iter().sum()), (vec![3, 3, 5], 240.0));
}

#[test]
fn a_restart_keeps_complex_fields_and_continues_a_spectrum() {
    const SAMPLES: &str = "--spectrum T --slice MODES:z";
    let desk = desk();
    desk.write(
        "m.ac",
        "Field T  ComplexField MODES
        Kernel wave() { write(T, 1.0 + 2.0 * cos(M_PI * globalVertexIdx.x / 2.0)) }
        Kernel double_modes() { write(MODES, 2.0 * MODES) }
        BoundConds box { periodic(BOUNDARY_XYZ) }
        ComputeSteps init(box) { wave()  fft_forward(MODES, T) }
        ComputeSteps step(box) { double_modes()  fft_backward(T, MODES) }",
    );
    desk.write("m.conf", "AC_ngrid = {4, 1, 1}");
    desk.succeeds(&format!("{RUN} --steps 1 --out out {SAMPLES}"));
    desk.succeeds(&format!(
        "run m.ac --restart out/latest --steps 1 --out out {SAMPLES} --ranks 2"
    ));
    assert_eq!(
        desk.list("out/slices"),
        ["MODES_IM.z0.npy", "MODES_RE.z0.npy"]
    );
    let (shape, energies) = array(&desk, "out/spectra/T.npy");
    let expected = [0.5, 1.0, 0.0, 2.0, 4.0, 0.0, 8.0, 16.0, 0.0];
    assert_eq!(shape, [3, 3]);
    let is_near = |(found, expected): (&f64, f64)| (found - expected).abs() < 1e-13;
    assert!(energies.iter().zip(expected).all(is_near), "{energies:?}");
}

#[test]
fn a_source_adds_a_row_after_each_step_until_it_has_none() {
    let desk = desk();
    desk.write("point.csv", "1,2,0");
    let amounts = (1..=6).map(|amount| f64::from(amount).to_le_bytes());
    desk.write("each.npy", npy("<f8", "(2, 1, 3)", amounts));
    desk.write("all.csv", "100");
    desk.notes(
        &format!(
            "{RUN} --steps 3 --out out --probe U:point.csv \
             --source U:point.csv:each.npy --source U:point.csv:all.csv"
        ),
        "each.npy has 2 rows, so its source adds nothing after step 2",
    );
    assert_eq!(array(&desk, "out/probes/U_X.npy").1, [0., 101., 105., 105.]);
    assert_eq!(array(&desk, "out/probes/U_Z.npy").1, [0., 103., 109., 109.]);
}

#[test]
fn a_restart_tells_of_a_source_that_it_drops_or_adds() {
    let desk = desk();
    desk.write("point.csv", "1,2,0");
    desk.write("rows.csv", "1\n2\n3\n4");
    let (run, source) = (
        format!("{RUN} --steps 1 --out out"),
        "--source T:point.csv:rows.csv",
    );
    desk.succeeds(&format!("{run} {source}"));
    desk.notes(
        &format!("{run} --restart out"),
        "had a source of `T` with rows left",
    );
    desk.notes(
        &format!("{run} --restart out {source}"),
        "a source adds to `T` from here on",
    );
}

#[test]
fn more_rows_than_the_device_holds_at_once_keep_their_order() {
    let desk = desk();
    desk.write("point.csv", "0,0,0");
    desk.write(
        "ramp.csv",
        String::from_iter((0..1100).map(|it| format!("{it}\n"))),
    );
    desk.succeeds(
        "run m.ac --conf m.conf --steps 1100 --series-every 5000 --threads 1 --out out \
         --source U_X:point.csv:ramp.csv --probe U_X:point.csv",
    );
    let sums = (0..=1100).map(|step| f64::from(step * (step - 1) / 2));
    assert_eq!(array(&desk, "out/probes/U_X.npy").1, Vec::from_iter(sums));
}

#[test]
fn intervals_of_time_fall_on_the_first_step_at_or_past_each_multiple() {
    let desk = desk();
    let run = format!("{RUN} --out out --every 0.9t --series-every 1t --sample-every 0.5t");
    desk.succeeds(&format!("{run} --steps 3"));
    desk.succeeds(&format!("{run} --steps 5 --restart out/latest"));
    assert_eq!(steps(&desk, "out/samples.csv"), [0, 2, 4, 5, 7]);
    assert_eq!(steps(&desk, "out/series.csv"), [0, 4, 7, 8]);
    let snapshots = alfven::Snapshot::all_in(desk.path("out")).unwrap();
    let saved = Vec::from_iter(snapshots.iter().map(|it| it.clock().step()));
    assert_eq!(saved, [0, 3, 6, 8]);
}

#[test]
fn a_restart_gives_the_samples_of_an_unbroken_run() {
    let desk = desk();
    let run = format!("{RUN} {SAMPLES} --sample-every 2 --every 2");
    desk.succeeds(&format!("{run} --steps 6 --out whole"));
    desk.succeeds(&format!("{run} --steps 3 --out parts"));
    desk.succeeds(&format!(
        "{run} --steps 3 --out copy --restart parts/latest"
    ));
    desk.succeeds(&format!(
        "{run} --steps 1 --out parts --restart parts/latest --ranks 2"
    ));
    desk.succeeds(&format!(
        "{run} --steps 2 --out parts --restart parts/latest"
    ));
    assert_same_samples(&desk, "whole", "copy");
    assert_same_samples(&desk, "whole", "parts");
    assert!(!desk.path("parts/samples.replaced1").exists());
}

#[test]
fn samples_that_a_run_does_not_continue_are_kept_apart() {
    let desk = desk();
    let run = format!("{RUN} --out out --overwrite --steps 4 --every 2");
    desk.succeeds(&format!("{run} {SAMPLES}"));
    desk.succeeds(&format!(
        "{run} {SAMPLES} --restart out/step-000000002 --set rate=2"
    ));
    assert_eq!(steps(&desk, "out/samples.csv"), [0, 1, 2, 3, 4, 5, 6]);
    assert_eq!(steps(&desk, "out/samples.replaced1/samples.csv"), [3, 4]);
    desk.notes(
        &format!("{run} --slice T:y --restart out/latest"),
        "samples.old1",
    );
    assert_eq!(steps(&desk, "out/samples.csv"), [6, 7, 8, 9, 10]);
    assert_eq!(array(&desk, "out/samples.old1/probes/T.npy").0, [7, 2]);
    desk.notes(&run, "samples.old2");
    assert!(!desk.path("out/samples.csv").exists() && !desk.path("out/slices").exists());
}

#[test]
fn samples_can_be_read_during_a_run_and_continued_after_a_kill() {
    let desk = desk();
    let run = format!("{RUN} {SAMPLES} --every 1000000");
    let mut command = desk.command(&format!("{run} --steps 999999 --out killed"));
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| {
        desk.path("killed/latest").exists() && steps(&desk, "killed/samples.csv").len() > 8
    });
    child.kill().and_then(|()| child.wait()).unwrap();
    let listed = steps(&desk, "killed/samples.csv").len();
    assert!(array(&desk, "killed/slices/T.x2.npy").0[0] >= listed);
    desk.succeeds(&format!(
        "{run} --steps 7 --out killed --restart killed/latest"
    ));
    desk.succeeds(&format!("{run} --steps 7 --out whole"));
    assert_same_samples(&desk, "whole", "killed");
}

#[test]
fn the_seismic_shot_is_the_same_from_its_formula_and_as_a_source() {
    let desk = Desk::new();
    desk.copy_in("../examples/seismic-shot", "shot");
    let gather = |options: &str| {
        desk.succeeds(&format!(
            "run shot --steps 12 --out out --overwrite {options}"
        ));
        array(&desk, "out/probes/P.npy")
    };
    let ((shape, own), (_, recorded)) = (gather(""), gather("--options shot/recorded.options"));
    let peak = own.iter().fold(0.0, |peak, value| value.abs().max(peak));
    assert!(shape == [7, 77] && peak > 0.0);
    assert!((own.iter().zip(recorded)).all(|(own, other)| (own - other).abs() < 1e-5 * peak));
}

#[test]
fn what_cannot_be_sampled_is_refused_before_anything_is_written() {
    let desk = desk();
    desk.write("far.csv", "0,0,0\n0,3,0");
    desk.write("flat.csv", "0,0");
    desk.write("one.csv", "1\n2");
    desk.write("empty.csv", "x,y,z\n");
    for (options, cause) in [
        ("--slice G:z", "no field `G`"),
        ("--slice T:z=2", "from 0 to 1"),
        ("--spectrum G", "no field `G`"),
        ("--profile T", "no profile `T`"),
        ("--project T:0,0,0", "cannot run along"),
        (
            "--probe T:far.csv",
            "point 1 of far.csv, [0.0, 3.0, 0.0], lies outside",
        ),
        ("--probe T:flat.csv", "shape (1, 2)"),
        ("--probe T:empty.csv", "no numbers"),
        ("--probe T:lost.npy", "cannot read lost.npy"),
        ("--source T:points.csv:one.csv", "needs (steps, 2)"),
    ] {
        desk.refuses(&format!("{RUN} --out out {options}"), cause);
    }
    desk.refuses(
        "check m.ac --conf m.conf --out out --probe T:far.csv",
        "outside",
    );
    desk.write("m.ac", desk.text("m.ac").replace("real dt = 0.3", ""));
    desk.refuses(&format!("{RUN} --out out --every 2t"), "needs a time step");
    assert!(!desk.path("out").exists());
}

#[test]
fn the_gallery_s_turbulence_starts_in_the_shell_of_its_force() {
    let desk = Desk::new();
    desk.copy_in("../examples/forced-turbulence", "stirred");
    desk.succeeds("run stirred --set AC_ngrid={6,6,6} --set power=1e-6 --until 2 --out out --backend reference");
    let (shape, spectra) = array(&desk, "out/spectra/U.npy");
    let last = &spectra[shape[1]..];
    assert_eq!(shape[0], 2);
    assert!(last[2] > 0.999 * last.iter().sum::<f64>(), "{last:?}");
}
