//! Every derivative converges to the right value at its stated order.

use super::waves::{Waves, exact};
use super::{Run, assert_near, assert_refused, probe};

const AXES: [char; 3] = ['x', 'y', 'z'];

struct Derivative {
    call: String,
    axes: Vec<usize>,
    limit: f64,
    accuracy: usize,
}

/// The functions of `derivs.h` at this order, and with `general` those of `general_derivs.h` too.
fn derivatives(order: usize, general: bool) -> Vec<Derivative> {
    let mut all = Vec::new();
    let mut add = |exists: bool, call: String, axes: Vec<usize>, accuracy| {
        all.extend(exists.then(|| Derivative {
            call,
            limit: exact(0, &axes),
            axes,
            accuracy,
        }));
    };
    let (five_points, seven_points) = (order >= 4, order >= 6);
    for (i, a) in AXES.into_iter().enumerate() {
        add(true, format!("der{a}(F)"), vec![i], order);
        add(true, format!("der{a}{a}(F)"), vec![i; 2], order);
        add(
            five_points,
            format!("der3{a}(F)"),
            vec![i; 3],
            order.min(6) - 2,
        );
        add(
            five_points,
            format!("der4{a}(F)"),
            vec![i; 4],
            order.min(6) - 2,
        );
        add(seven_points, format!("der5{a}(F)"), vec![i; 5], 2);
        add(seven_points, format!("der6{a}(F)"), vec![i; 6], 2);
        add(
            seven_points,
            format!("der6{a}_ignore_spacing(F) / AC_ds_6.{a}"),
            vec![i; 6],
            2,
        );
        add(
            seven_points,
            format!("der{a}_upwd(F) * 60 / AC_ds_5.{a}"),
            vec![i; 6],
            2,
        );
        add(
            order == 2,
            format!("der{a}_upwd(F) * 2 / AC_ds.{a}"),
            vec![i; 2],
            2,
        );
        add(general, format!("der{a}_2nd(F)"), vec![i], 2);
        add(general, format!("der{a}{a}_2nd(F)"), vec![i; 2], 2);
        add(
            general,
            format!("der{a}{a}_neighbours(F) + der{a}{a}_central_coeff() * F"),
            vec![i; 2],
            order,
        );
        add(
            general,
            format!("der{a}{a}_2nd(F, AC_inv_ds_2.{a})"),
            vec![i; 2],
            2,
        );
        add(general, format!("der{a}{a}_extended(F)"), vec![i; 2], order);
        add(
            general && order != 4,
            format!("der{a}_upwind(F, -1.0)"),
            vec![i],
            order.min(6) - 1,
        );
        for (j, b) in AXES.into_iter().enumerate().filter(|&(j, _)| j != i) {
            add(true, format!("der{a}{b}(F)"), vec![i, j], order);
            add(
                general && i < j,
                format!("der2{a}2{b}(F)"),
                vec![i, i, j, j],
                order,
            );
            add(
                general && seven_points,
                format!("der4{a}2{b}(F)"),
                vec![i, i, i, i, j, j],
                4,
            );
            add(
                general && seven_points,
                format!("der5{a}1{b}(F)"),
                vec![i, i, i, i, i, j],
                2,
            );
        }
    }
    all
}

fn calls(derivatives: &[Derivative]) -> Vec<&str> {
    derivatives
        .iter()
        .map(|derivative| derivative.call.as_str())
        .collect()
}

fn assert_convergence(waves: Waves, derivatives: &[Derivative]) {
    // High orders reach rounding error on a fine grid, and low ones need it to settle.
    let spacing = 0.06 * waves.order as f64;
    let [coarse, fine] =
        [spacing, spacing / 2.0].map(|spacing| waves.evaluate(spacing, &calls(derivatives)));
    for (
        at,
        Derivative {
            call,
            limit,
            accuracy,
            ..
        },
    ) in derivatives.iter().enumerate()
    {
        let observed = ((coarse[at] - limit) / (fine[at] - limit)).abs().log2();
        assert_near(
            &format!("the accuracy of {call} at order {}", waves.order),
            observed,
            *accuracy as f64,
            0.45,
        );
    }
}

#[test]
fn plain_derivatives_converge_at_their_order() {
    for (order, used) in [(2, 2), (4, 4), (6, 6), (8, 6)] {
        assert_convergence(
            Waves {
                order,
                header: "derivs.h",
                flat_axis: None,
            },
            &derivatives(used, false),
        );
    }
}

#[test]
fn general_derivatives_converge_at_their_order() {
    for order in [2, 4, 6, 8, 10] {
        assert_convergence(
            Waves {
                order,
                header: "general_derivs.h",
                flat_axis: None,
            },
            &derivatives(order, true),
        );
    }
}

#[test]
fn a_derivative_along_an_inactive_axis_is_exactly_zero() {
    let derivatives = derivatives(6, true);
    for axis in 0..3 {
        let waves = Waves {
            order: 6,
            header: "general_derivs.h",
            flat_axis: Some(axis),
        };
        for (derivative, value) in derivatives
            .iter()
            .zip(waves.evaluate(0.1, &calls(&derivatives)))
        {
            let (expected, tolerance) = if derivative.axes.contains(&axis) {
                (0.0, 0.0)
            } else {
                (derivative.limit, 1e-2)
            };
            assert_near(&derivative.call, value, expected, tolerance);
        }
    }
}

#[test]
fn upwind_derivatives_take_their_values_from_upstream() {
    let head = "hostdefine STENCIL_ORDER 2\n#include \"general_derivs.h\"\nField F";
    let setup = "x = vertexIdx.x - 1  write(F, x * x)";
    let mut run = Run::new(
        &probe(
            head,
            setup,
            &["derx_upwind(F, 1.0)", "derx_upwind(F, -1.0)"],
        ),
        "AC_ngrid = {5, 1, 1}",
        &["step"],
    );
    assert_eq!(
        [run.read("OUT_0")[[0, 0, 2]], run.read("OUT_1")[[0, 0, 2]]],
        [4.0 - 1.0, 9.0 - 4.0]
    );
}

#[test]
fn what_is_not_built_is_refused_by_name() {
    let grid = "AC_ngrid = {4, 4, 4}";
    let model = |order, header, call| {
        probe(
            &format!("hostdefine STENCIL_ORDER {order}\n#include \"{header}\"\nField F"),
            "",
            &[call],
        )
    };
    assert_refused(
        &model(2, "derivs.h", "der6y(F)"),
        grid,
        "der6y needs a STENCIL_ORDER of 6",
    );
    assert_refused(
        &model(
            6,
            "spherical_harmonics.h",
            "positive_real_spherical_harmonic(0, 0)",
        ),
        grid,
        "the multipole expansion",
    );
}
