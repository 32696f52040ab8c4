//! Staggered differences converge at their order, also beside walls.

use super::{Run, assert_near, assert_refused, probe};

const GRID: &str = "AC_ngrid = {8, 1, 1}";

/// The greatest errors of the four operators, and of a mean of second order, on a ring of `points` along `axis`.
fn errors(order: usize, axis: usize, points: usize) -> Vec<f64> {
    let a = ["x", "y", "z"][axis];
    let head = format!(
        "hostdefine STENCIL_ORDER {order}\n#include \"staggered.h\"\n#include \"grid\"
        Field F  at(real cells) {{ return grid_position().{a} + cells * AC_ds.{a} }}"
    );
    let expressions = [
        format!("der{a}_up(F) - cos(at(0.5))"),
        format!("der{a}_down(F) - cos(at(-0.5))"),
        format!("mid{a}_up(F) - sin(at(0.5))"),
        format!("mid{a}_down(F) - sin(at(-0.5))"),
        format!("mid{a}_up(F, 2) - sin(at(0.5))"),
    ];
    let (mut size, mut length) = ([1; 3], [1.0; 3]);
    (size[axis], length[axis]) = (points, std::f64::consts::TAU);
    let conf = format!("AC_ngrid = {size:?}\nAC_len = {length:?}");
    let model = probe(&head, "write(F, sin(at(0.0)))", &expressions);
    let mut run = Run::new(&model, &conf, &["step"]);
    Vec::from_iter((0..expressions.len()).map(|at| run.peak(&format!("OUT_{at}"))))
}

#[test]
fn differences_and_means_converge_at_the_order_of_the_model() {
    for order in [2, 4, 6, 8, 10] {
        let [coarse, fine] = [16, 32].map(|points| errors(order, order % 3, points));
        for (at, expected) in [order, order, order, order, 2].into_iter().enumerate() {
            let what = format!("expression {at} at order {order}");
            assert_near(&what, (coarse[at] / fine[at]).log2(), expected as f64, 0.15);
        }
    }
}

#[test]
fn a_curl_has_no_divergence_and_a_gradient_no_curl() {
    for (way, size) in [("up", "{4, 5, 3}"), ("down", "{4, 1, 5}")] {
        let model = format!(
            "#include \"staggered.h\"
            Field3 V, CURL, SLOPE, TWIST  Field SOURCE
            Kernel fill() {{ write(V, real3(rand_uniform(), rand_uniform(), rand_uniform())) }}
            Kernel once() {{ write(CURL, curl_{way}(V))  write(SLOPE, gradient_{way}(V.x)) }}
            Kernel twice() {{ write(SOURCE, divergence_{way}(CURL))  write(TWIST, curl_{way}(SLOPE)) }}
            {} ComputeSteps step(sides) {{ fill() once() twice() }}",
            super::PERIODIC
        );
        let conf = format!("AC_ngrid = {size}\nAC_ds = {{1, 0.7, 1.3}}");
        let mut run = Run::new(&model, &conf, &["step"]);
        assert!(run.peak("CURL_Y") > 0.1 && run.peak("SLOPE_Z") > 0.1);
        for field in ["SOURCE", "TWIST_X", "TWIST_Y", "TWIST_Z"] {
            assert_near(field, run.peak(field), 0.0, 1e-14);
        }
    }
}

#[test]
fn a_field_that_meets_its_wall_condition_keeps_the_full_order() {
    // The walls are at 0 and pi.
    for (condition, field, slope) in [
        ("sym(BOUNDARY_Y, F)", "cos(y)", "-sin(y)"),
        ("sym(BOUNDARY_Y, F, -1)", "sin(y)", "cos(y)"),
        ("value(BOUNDARY_Y, F, 3.0)", "3.0 + sin(y)", "cos(y)"),
        (
            "derivative(BOUNDARY_Y, F, 2.0)",
            "2.0 * y + cos(y)",
            "2.0 - sin(y)",
        ),
    ] {
        let model = format!(
            "#include \"staggered.h\"\n#include \"grid\"
            Field F, ERROR
            Kernel fill() {{ y = grid_position().y + 0.5 * AC_ds.y  write(F, y > AC_len.y ? 99.0 : {field}) }}
            Kernel compare() {{ y = grid_position().y  write(ERROR, dery_down(F) - ({slope})) }}
            BoundConds walls {{ ac_staggered_bc_{condition} }}
            ComputeSteps step(walls) {{ fill() compare() }}"
        );
        let [coarse, fine] = [9, 17].map(|points| {
            let conf = format!(
                "AC_ngrid = {{1, {points}, 1}}\nAC_len = {{1, {}, 1}}\nAC_periodic_grid = {{true, false, true}}",
                std::f64::consts::PI
            );
            Run::new(&model, &conf, &["step"]).peak("ERROR")
        });
        assert_near(condition, (coarse / fine).log2(), 6.0, 0.1);
    }
}

#[test]
fn an_order_that_is_odd_or_beyond_the_ghosts_is_refused() {
    for order in [0, 3, 8] {
        let call = [format!("derx_up(F, {order})")];
        let model = probe("#include \"staggered.h\"\nField F", "", &call);
        assert_refused(&model, GRID, "must be even, and from 2 to STENCIL_ORDER");
    }
}
