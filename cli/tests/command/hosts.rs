//! Models that expect a host program.

use crate::{COUNTER, Desk};

const HOSTED: &str = "
Field F, G
Profile<Z> P
gmem int table[2]
input real amount
input int number
global output real largest
Kernel fill(real v) { write(F, v) }
Kernel double_it() { write(F, 2.0 * F) }
Kernel add(Field f, real v) { write(f, f + v) }
Kernel measure() { reduce_max(F, largest) }
Kernel look_up() { write(G, value(P) + table[1]) }
BoundConds box { periodic(BOUNDARY_XYZ) }
ComputeSteps survey(box) { measure() }
ComputeSteps grow(box) { add(F, amount) add(G, number) }
";
const RUN: &str = "run m.ac --set AC_ngrid={2,2,3} --backend reference --out out --overwrite";

fn desk_with(model: &str) -> Desk {
    let desk = Desk::new();
    desk.write("m.ac", model);
    desk
}

/// The first value of each of these fields after a run with these options.
fn outcome<const N: usize>(desk: &Desk, options: &str, fields: [&str; N]) -> [f64; N] {
    desk.succeeds(&format!("{RUN} {options}"));
    fields.map(|field| desk.field("out", field)[0])
}

fn npy(shape: &str, values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    crate::npy("<f4", shape, values.into_iter().map(f32::to_le_bytes))
}

#[test]
fn an_unclear_model_says_what_it_offers() {
    let desk = desk_with(HOSTED);
    desk.refuses(RUN, "survey, grow");
    desk.refuses(&format!("{RUN} --step grwo"), "did you mean `grow`");
    desk.refuses(&format!("{RUN} --step add"), "add(Field f, real v)");
    desk.refuses(&format!("{RUN} --step grow"), "amount");
    desk.refuses(
        &format!("{RUN} --step grow --feed amount=larges"),
        "did you mean `largest`",
    );
    desk.refuses(&format!("{RUN} --step double_it --until 1"), "--dt");
}

#[test]
fn lists_take_kernels_arguments_and_inputs() {
    let desk = desk_with(HOSTED);
    let options = "--steps 2 --set amount=1 --init 'fill(3),double_it' --step 'add(G, amount), grow(number=10)' --step double_it";
    assert_eq!(outcome(&desk, options, ["F", "G"]), [30.0, 22.0]);
}

#[test]
fn inputs_are_fed_from_an_output_the_step_and_the_time() {
    let desk = desk_with(HOSTED);
    let options = "--steps 4 --init 'fill(1)' --step survey,grow --feed amount=largest --feed number=step --dt amount --ranks 2";
    assert_eq!(outcome(&desk, options, ["F", "G"]), [16.0, 6.0]);
    assert_eq!(desk.snapshot("out").clock().time(), 15.0);
    assert_eq!(
        outcome(
            &desk,
            "--steps 3 --step grow --set number=2 --dt number --feed amount=time",
            ["F"]
        ),
        [6.0]
    );
}

#[test]
fn load_fills_fields_profiles_and_arrays() {
    let desk = desk_with(HOSTED);
    desk.write("f.npy", npy("(3, 2, 2)", [5.0; 12]));
    desk.write("p.npy", npy("(3,)", [1.0, 2.0, 3.0]));
    desk.write("t.npy", npy("(2,)", [0.0, 10.0]));
    let loads =
        "--steps 1 --step look_up --load F=f.npy --load P=p.npy --load table=t.npy --ranks 3";
    assert_eq!(
        outcome(&desk, &format!("{loads} --init 'fill(1)'"), ["F"]),
        [5.0]
    );
    assert_eq!(
        outcome(&desk, &format!("{loads} --init double_it"), ["F"]),
        [10.0]
    );
    assert_eq!(
        desk.field("out", "G"),
        [[11.0; 4], [12.0; 4], [13.0; 4]].concat()
    );

    desk.write("transposed.npy", npy("(5, 4, 3)", [0.0; 60]));
    desk.write("t.npy", npy("(2,)", [0.0, 0.5]));
    desk.refuses(
        &format!("{COUNTER} --load N=transposed.npy"),
        "needs (3, 4, 5); the fastest axis",
    );
    desk.refuses(&format!("{COUNTER} --load N=m.ac"), "not a .npy file");
    desk.refuses(&format!("{COUNTER} --load BAT=f.npy"), "did you mean `BAD`");
    desk.refuses(&format!("{RUN} {loads}"), "holds 0.5");
}

#[test]
fn the_standalone_solver_needs_no_flags() {
    let desk = desk_with(
        "#include \"standalone_params.h\"
        Field F, WHEN
        real AC_cs2_sound = 16.0, AC_nu_visc = 0.001
        Kernel limit() { reduce_min(0.5 + F, AC_dt_min) reduce_max(4.0, UU_MAX_ADVEC) }
        Kernel solve(real dt, real now) { write(F, F + dt) write(WHEN, now) }
        BoundConds box { periodic(BOUNDARY_XYZ) }
        ComputeSteps AC_calc_timestep(box) { limit() }
        ComputeSteps AC_rhs(box) { solve(AC_dt, AC_current_time) }",
    );
    assert_eq!(
        outcome(&desk, "--set AC_max_steps=3", ["F", "WHEN"]),
        [3.5, 1.5]
    );
    assert_eq!(
        outcome(&desk, "--steps 1 --restart out/latest", ["F", "WHEN"]),
        [7.5, 3.5]
    );
    assert_eq!(outcome(&desk, "--steps 3 --set AC_dt=2", ["F"]), [6.0]);
    let from_speeds = "--steps 1 --set AC_additive_timestep=false --set AC_cdt=0.5 --set AC_cdtv=1";
    assert_eq!(outcome(&desk, from_speeds, ["F"]), [0.5 / (4.0 + 4.0)]);
}

#[test]
fn a_2x_model_runs_three_stages_with_its_own_conf() {
    let desk = desk_with(
        "uniform Scalar AC_dt;
        uniform ScalarField H;
        out ScalarField h(H);
        Kernel void solve() { h = h + AC_dt * (step_number + 1); }",
    );
    desk.write("a.conf", "AC_nx = 4\nAC_ny = 3\nAC_nz = 2\nAC_dt = 0.5");
    desk.succeeds("run m.ac --conf a.conf --steps 1 --backend reference --out out");
    // The out buffer alternates, so the last stage adds to the first.
    assert_eq!(desk.field("out", "H"), [0.5 * (1.0 + 3.0); 24]);
    assert_eq!(desk.snapshot("out").clock().time(), 0.5);
}
