//! The small functions of `math`, `grid`, `utils` and their like.

use super::{PERIODIC, Run, assert_near, probe};

const HEADERS: &str = "#include \"math\"\n#include \"general_grid\"\n#include \"utils\"\n#include \"average.h\"\n#include \"colors.h\"\n#include \"map.h\"\n#include \"operators.h\"";

#[test]
fn functions_have_their_values() {
    // F is 1 at the vertex (3, 3, 3) and 0 elsewhere; the values are those at (4, 3, 3).
    let gaussian = |d: i32| {
        (f64::from(d * d) / -4.0).exp()
            / (-3..=3)
                .map(|k| (f64::from(k * k) / -4.0).exp())
                .sum::<f64>()
    };
    let cases = [
        ("norm(real3(2, 3, 6))", 7.0),
        (
            "precise_sqrt_dot2(real3(2e200, -3e200, 6e200)) / 1e200 + precise_sqrt_dot2(real3(0, 0, 0))",
            7.0,
        ),
        ("sign(2.0, -1.0) + 10 * sign(-2.0, 0.0)", 18.0),
        ("modulo(-1.0, 3.0)", 2.0),
        ("nint(2.6)", 3.0),
        ("set_min_val(1.0, 2.0) + 10 * set_max_val(1.0, 2.0)", 12.0),
        (
            "set_zero_below_threshold(1.0, 1.0) + set_zero_below_threshold(3.0, 1.0)",
            3.0,
        ),
        (
            "minmod_alt(2.0, 6.0) + 10 * minmod_alt(-6.0, -4.0) + minmod_alt(5.0, -7.0)",
            -19.0,
        ),
        (
            "tanh_step_function(1.5, 1.0, 2.0, 3.0, 7.0)",
            5.0 + 2.0 * 1_f64.tanh(),
        ),
        (
            "quintic_step(2.0, 1.0, 2.0)",
            0.5 + 15.0 / 32.0 - 5.0 / 64.0 + 3.0 / 512.0,
        ),
        (
            "quintic_step(9.0, 1.0, 2.0) + quintic_step(1.0, 1.0, 2.0, 1.0)",
            1.0,
        ),
        (
            "tini_sqrt_div(6.0, 2.0, 8.0) + tini_sqrt_div(6.0, 0.0, 8.0) + tini_sqrt_div_separate(6.0, 4.0, 9.0)",
            2.5,
        ),
        ("array_val([F, G])[1]", 2.0),
        (
            "interpolate_middle_left(F) + interpolate_middle_right(F)",
            0.5,
        ),
        ("ugrad_upw([G, F], real3(1, 0, 0))[1]", -2.0),
        ("average_radius_1(F)", 1.0 / 27.0),
        (
            "gaussian_smooth(F)",
            gaussian(1) * gaussian(0) * gaussian(0),
        ),
        ("gaussian_smooth_inplace(G)", 2.0),
        (
            "grid_position().x + 100 * grid_position(vertexIdx + int3(0, 1, 0)).y",
            4.5 * 0.5 + 100.0 * 4.5 * 2.0,
        ),
        ("grid_center().z", 7.0 * 3.0 / 2.0 + 1.5),
        ("get_integration_weight()", 3.0),
        (
            "radial_window() + gaussian_window()",
            1.0 + (-0.25_f64).exp(),
        ),
        (
            "ac_map_norm(ac_map_get_value(Field3(F, G, F))) + ac_map_inner_product(ac_map_exp(real3(0, 0, 0)))",
            5.0,
        ),
        (
            "is_of_color(AC_COLOR_YELLOW, 4) + 2 * red_black_is_of_color(AC_COLOR_RED)",
            1.0,
        ),
    ];
    let setup = "write(F, globalVertexIdx - AC_nmin == int3(3, 3, 3) ? 1.0 : 0.0)  write(G, 2.0)";
    let model = probe(
        &format!("{HEADERS}\nField F, G"),
        setup,
        &cases.map(|(text, _)| text),
    );
    let mut run = Run::new(
        &model,
        "AC_ngrid = {7, 7, 7}\nAC_ds = {0.5, 2.0, 3.0}\nAC_window_radius = 1",
        &["step"],
    );
    for (at, (text, expected)) in cases.into_iter().enumerate() {
        assert_near(
            text,
            run.read(&format!("OUT_{at}"))[[3, 3, 4]],
            expected,
            1e-13,
        );
    }
}

#[test]
fn random_values_have_their_moments() {
    let model = format!(
        "{HEADERS}\nField UNIFORM, NORMAL
        Kernel draw() {{ write(NORMAL, box_muller_transform()) }}
        {PERIODIC} ComputeSteps step(sides) {{ randomize() draw() }}"
    );
    let mut run = Run::new(&model, "AC_ngrid = {100, 100, 1}", &["step"]);
    for (field, deviation) in [("UNIFORM", 1e-5 / 3_f64.sqrt()), ("NORMAL", 1.0)] {
        let values = run.read(field) / deviation;
        assert_near(field, values.mean().unwrap(), 0.0, 0.04);
        assert_near(field, values.std(0.0), 1.0, 0.04);
    }
}
