//! Slope-limited diffusion against a reconstruction that is done here.

use ndarray::Array3;

use super::{Run, assert_near, assert_refused, probe, wrapped};

const HEAD: &str = "hostdefine STENCIL_ORDER 4
    #include \"slope_limited_diffusion.h\"
    Field F, SPEED, LNRHO";
const NOISE: &str =
    "write(F, rand_uniform()) write(SPEED, rand_uniform()) write(LNRHO, rand_uniform())";
const ALL: &str = "get_slope_limited_all(F, SPEED, 5.0, 1.5, 2.0, LNRHO)";

/// The flux through the face between the middle two of four values, for h = 1.5 and a power of 2.
fn flux([a, b, c, d]: [f64; 4], speed: f64) -> f64 {
    let slope = |left: f64, right: f64| match left * right > 0.0 {
        true => left.signum() * left.abs().min(right.abs()),
        false => 0.0,
    };
    let jump = (c - 0.5 * slope(c - b, d - c)) - (b + 0.5 * slope(b - a, c - b));
    0.5 * speed * jump * (1.5 * jump / (c - b)).min(1.0).powi(2)
}

/// The values from two vertices below to two above, along an axis.
fn line(field: &Array3<f64>, vertex: (usize, usize, usize), axis: usize) -> [f64; 5] {
    let offset = |by| std::array::from_fn(|other| if other == axis { by } else { 0 });
    [-2, -1, 0, 1, 2].map(|by| wrapped(field, vertex, offset(by)))
}

/// Through the lower and the upper face.
fn fluxes([a, b, c, d, e]: [f64; 5], speed: [f64; 5]) -> [f64; 2] {
    [
        flux([a, b, c, d], 0.5 * (speed[1] + speed[2])),
        flux([b, c, d, e], 0.5 * (speed[2] + speed[3])),
    ]
}

#[test]
fn fluxes_divergence_and_heat_have_their_values() {
    let calls = [
        format!("{ALL}.x"),
        format!("{ALL}.y"),
        format!("{ALL}.z"),
        format!("{ALL}.w"),
        format!("{ALL}.v"),
        "get_slope_limited_divergence(Field3(LNRHO, F, F), SPEED, 5.0, 1.5, 2.0, true).y".into(),
        "get_slope_limited_average_fluxes(Field3(F, LNRHO, LNRHO), SPEED, 5.0, 1.5, 2.0)[0][2]"
            .into(),
        "get_slope_limited_divergence_and_average_fluxes(F, SPEED, 5.0, 1.5, 2.0).y".into(),
        "get_slope_limited_divergence_and_heat(F, SPEED, 5.0, 1.5, 2.0, LNRHO).y".into(),
    ];
    for (grid, axes) in [("6, 5, 5", &[0, 1, 2][..]), ("6, 1, 5", &[0, 2])] {
        let conf = format!("AC_ngrid = {{{grid}}}\nAC_ds = {{0.5, 2, 0.25}}");
        let mut run = Run::new(&probe(HEAD, NOISE, &calls), &conf, &["step"]);
        let [f, speed, lnrho] = ["F", "SPEED", "LNRHO"].map(|name| run.read(name));
        let momentum = &f * lnrho.exp();
        let actual: Vec<_> = (0..9).map(|at| run.read(&format!("OUT_{at}"))).collect();
        for (vertex, _) in f.indexed_iter() {
            let (mut divergence, mut of_exp, mut heat, mut mean) = (0.0, 0.0, 0.0, [0.0; 3]);
            for &axis in axes {
                let spacing = [0.5, 2.0, 0.25][axis];
                let [f, speed, p] = [&f, &speed, &momentum].map(|it| line(it, vertex, axis));
                let [lower, upper] = fluxes(f, speed);
                divergence += (upper - lower) / spacing;
                mean[axis] = 0.5 * (lower + upper);
                heat += 0.5 * (lower * (p[2] - p[1]) + upper * (p[3] - p[2])) / spacing;
                let [lower, upper] = fluxes(f.map(f64::exp), speed);
                of_exp += (upper - lower) / spacing;
            }
            let [x, y, z] = mean;
            let expected = [divergence, x, y, z, heat, of_exp, z, x, heat];
            for (at, expected) in expected.into_iter().enumerate() {
                assert_near(&calls[at], actual[at][vertex], expected, 1e-13);
            }
        }
    }
}

#[test]
fn only_a_kink_or_a_jump_diffuses() {
    // A plateau, a jump, another plateau, and a ramp that leads back.
    let setup = "values = [0.0, 0.0, 0.0, 6.0, 6.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0, 0.0]
        write(F, values[vertexIdx.x - AC_nmin.x])  write(SPEED, 1.0)";
    let model = probe(
        HEAD,
        setup,
        &["get_x_fluxes(F, SPEED, 5.0, 2.0, 1.0).right"],
    );
    let mut run = Run::new(&model, "AC_ngrid = {12, 1, 1}", &["step"]);
    assert_eq!(
        Vec::from_iter(run.read("OUT_0")),
        [
            0.0, 0.0, 3.0, 0.0, 0.0, -0.25, 0.0, 0.0, 0.0, 0.0, -0.25, 0.0
        ]
    );
}

#[test]
fn the_parts_and_the_characteristic_speed_have_their_values() {
    // Along y, F is 1, 4, 9, 16, 25 around the vertex.
    let setup = "write(F, pow(vertexIdx.y - AC_nmin.y + 1.0, 2.0))  write(SPEED, 3.0)";
    let cases = [
        ("sld_get_down(F) + 100 * sld_get_up(F)", 1604.0),
        ("sld_add_down(F) + 100 * sld_add_up(F)", 2513.0),
        (
            "sld_diff_down_down(F) + 10 * sld_diff_down(F) + 100 * sld_diff_up(F) + 1000 * sld_diff_up_up(F)",
            9753.0,
        ),
        ("log(sld_get_down_exp(F))", 4.0),
        (
            "get_down_slope(F, false) + 10 * get_y_slope(F, false) + 100 * get_up_slope(F, false)",
            376.5,
        ),
        (
            "get_y_interface_values(F, false).left_left + 100 * get_y_interface_values(F, false).left",
            655.5,
        ),
        (
            "get_y_interface_values(F, false).right + 100 * get_y_interface_values(F, false).right_right",
            1261.5,
        ),
        ("get_y_interpolated_characteristic_speeds(F).left", 6.5),
        (
            "calculate_characteristic_speed(2.0, Field3(SPEED, LNRHO, LNRHO), 0.5, 3.0)",
            7.5,
        ),
        (
            "calculate_characteristic_speed(2.0, Field3(SPEED, LNRHO, LNRHO), 0.5, 3.0, 10.0, real3(0, 6, 0), log(2.0), 8.0)",
            22.5,
        ),
    ];
    let model = probe(HEAD, setup, &cases.map(|(text, _)| text));
    let mut run = Run::new(&model, "AC_ngrid = {1, 5, 1}", &["step"]);
    for (at, (text, expected)) in cases.into_iter().enumerate() {
        let actual = run.read(&format!("OUT_{at}"))[[0, 2, 0]];
        assert_near(text, actual, expected, 1e-11);
    }
}

#[test]
fn one_layer_of_ghosts_is_refused() {
    let model = probe(&HEAD.replace('4', "2"), NOISE, &[format!("{ALL}.x")]);
    assert_refused(&model, "AC_ngrid = {4, 4, 4}", "STENCIL_ORDER of 4");
}
