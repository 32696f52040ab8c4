//! The two sides of a compact Laplacian agree to its order, for a solution of Poisson's equation.

use super::{Run, assert_near, assert_refused, probe};

/// `U` is a plane wave along the diagonal of the axes that are not flat, and `F` its Laplacian.
fn model(expressions: &[&str]) -> String {
    let head = "#include \"compact_poisson_operators.h\"\n#include \"grid\"\nField U, F, SPIKE";
    let setup = "k = 2.0 * AC_REAL_PI * !AC_dimension_inactive
        write(U, sin(dot(k, grid_position())))
        write(F, -dot(k, k) * sin(dot(k, grid_position())))
        write(SPIKE, globalVertexIdx == AC_nmin ? 1.0 : 0.0)";
    probe(head, setup, expressions)
}

#[test]
fn compact_laplacians_have_their_order_in_one_to_three_dimensions() {
    for dimensions in 1..=3 {
        let [coarse, fine] = [16, 20].map(|n| {
            let [x, y, z] = [1, 3, 2].map(|axis| if axis <= dimensions { n } else { 1 });
            let conf = format!("AC_ngrid = {{{x}, {y}, {z}}}\nAC_len = {{1, 1, 1}}");
            let model = model(&[
                "compact_poisson_lhs_2nd_order(U) - F",
                "compact_poisson_lhs_4th_order(U) - compact_poisson_rhs_4th_order(F)",
                "compact_poisson_lhs(U) - compact_poisson_rhs(F)",
            ]);
            let mut run = Run::native(&model, &conf, &["step"]);
            ["OUT_0", "OUT_1", "OUT_2"].map(|field| run.read(field).std(0.0))
        });
        for (at, order) in [2.0, 4.0, 6.0].into_iter().enumerate() {
            let measured = (coarse[at] / fine[at]).log(1.25);
            assert_near(&format!("{dimensions} axes"), measured, order, 0.3);
        }
    }
}

#[test]
fn the_central_coefficient_is_all_the_weight_of_the_vertex() {
    let model = model(&[
        "compact_poisson_lhs_central_coeff()",
        "compact_poisson_lhs_neighbours(SPIKE)",
    ]);
    for (grid, order, centre, face) in [
        ("4, 4, 4", 6, -128.0 / 30.0, 14.0 / 30.0),
        ("4, 4, 1", 4, -20.0 / 6.0, 4.0 / 6.0),
        ("4, 1, 1", 6, -2.0, 1.0),
        ("4, 4, 4", 2, -6.0, 1.0),
    ] {
        let conf =
            format!("AC_ngrid = {{{grid}}}\nAC_ds = {{0.5, 0.5, 0.5}}\nAC_poisson_order = {order}");
        let mut run = Run::new(&model, &conf, &["step"]);
        let neighbours = run.read("OUT_1");
        assert_near(grid, run.read("OUT_0")[[0, 0, 0]], 4.0 * centre, 1e-13);
        assert_near(grid, neighbours[[0, 0, 0]], 0.0, 1e-13);
        assert_near(grid, neighbours[[0, 0, 1]], 4.0 * face, 1e-13);
    }
}

#[test]
fn a_grid_or_an_order_without_a_compact_form_is_refused() {
    for (setting, reason) in [
        ("AC_ds = {1, 1, 1.01}", "the same spacing"),
        ("AC_poisson_order = 8", "AC_poisson_order of 2, 4 or 6"),
    ] {
        let conf = format!("AC_ngrid = {{4, 4, 4}}\n{setting}");
        assert_refused(&model(&["compact_poisson_lhs(U)"]), &conf, reason);
    }
}
