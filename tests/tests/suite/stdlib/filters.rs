//! The filters of `smooth_max.h` and `shock.h`, against sums and maxima that are formed here.

use ndarray::Array3;

use super::{PERIODIC, Run, assert_near, assert_refused, probe, wrapped};

const BELL: &[f64] = &[70.0, 45.0, 9.0, 1.0];

enum Filter<'a> {
    /// The weights along an axis, from the centre outward.
    Mean(&'a [f64]),
    MaxInCube(i32),
    MaxInBall,
}

impl Filter<'_> {
    fn at(&self, field: &Array3<f64>, vertex: (usize, usize, usize)) -> f64 {
        let cube = ndarray::indices((7, 7, 7)).into_iter();
        let offsets = cube.map(|(x, y, z)| [x, y, z].map(|index| index as i32 - 3));
        let value = |offset| wrapped(field, vertex, offset);
        match self {
            Filter::Mean(row) => {
                let along = |by: i32| row.get(by.unsigned_abs() as usize).unwrap_or(&0.0);
                let weight = |offset: [i32; 3]| offset.map(along).into_iter().product::<f64>();
                let total: f64 = offsets.clone().map(weight).sum();
                offsets.map(|it| weight(it) * value(it)).sum::<f64>() / total
            }
            Filter::MaxInCube(radius) => {
                let near = offsets.filter(|it| it.iter().all(|by| by.abs() <= *radius));
                near.map(value).fold(f64::MIN, f64::max)
            }
            Filter::MaxInBall => {
                let near = offsets.filter(|it| it.iter().map(|by| by * by).sum::<i32>() <= 9);
                near.map(value).fold(f64::MIN, f64::max)
            }
        }
    }
}

#[track_caller]
fn assert_filters(order: u32, grid: &str, cases: &[(&str, Filter)]) {
    let head = format!(
        "hostdefine STENCIL_ORDER {order}\n#include \"smooth_max.h\"\n#include \"shock.h\"
        Field F  run_const int two = 2"
    );
    let calls: Vec<_> = cases.iter().map(|case| case.0).collect();
    // The values are negative, so that a tap of weight 0 would show in a maximum.
    let model = probe(&head, "write(F, -rand_uniform())", &calls);
    let mut run = Run::new(&model, &format!("AC_ngrid = {{{grid}}}"), &["step"]);
    let field = run.read("F");
    for (at, (call, filter)) in cases.iter().enumerate() {
        let filtered = run.read(&format!("OUT_{at}"));
        for (vertex, &actual) in filtered.indexed_iter().step_by(field.len().div_ceil(70)) {
            let what = format!("{call} on {grid} at {vertex:?}");
            assert_near(&what, actual, filter.at(&field, vertex), 1e-14);
        }
    }
}

#[test]
fn filters_have_their_weights_and_shapes_in_a_box_and_in_each_plane() {
    for grid in ["9, 8, 8", "9, 8, 1", "9, 1, 8", "1, 9, 8"] {
        let widest = match grid {
            "9, 8, 8" => Filter::MaxInCube(3),
            _ => Filter::MaxInBall,
        };
        let cases = [
            ("smooth(F)", Filter::Mean(BELL)),
            ("binomial_smooth(F)", Filter::Mean(&[20.0, 15.0, 6.0, 1.0])),
            ("smooth_121(Field3(F, F, F)).y", Filter::Mean(&[2.0, 1.0])),
            ("max5(F)", widest),
            ("max5(F, 1)", Filter::MaxInCube(1)),
            ("max5(F, two)", Filter::MaxInCube(2)),
            ("shock_max_stencil(F)", Filter::MaxInBall),
        ];
        assert_filters(6, grid, &cases);
    }
}

#[test]
fn on_a_line_smoothing_is_a_gaussian_whose_weights_sum_to_one() {
    let gaussian = [0.0, 1.0, 4.0, 9.0].map(|squared: f64| (-squared / 4.0).exp());
    for grid in ["16, 1, 1", "1, 1, 16"] {
        let cases = [
            ("smooth(F)", Filter::Mean(&gaussian)),
            ("shock_smooth_kernel(F)", Filter::Mean(BELL)),
            ("max5(F, 1)", Filter::MaxInCube(3)),
        ];
        assert_filters(6, grid, &cases);
    }
}

#[test]
fn filters_keep_within_narrow_ghosts() {
    let cases = [
        ("smooth(F)", Filter::Mean(&[14.0, 9.0])),
        ("shock_smooth_kernel(F)", Filter::Mean(&[14.0, 9.0])),
        ("max5(F)", Filter::MaxInCube(1)),
        ("shock_max_stencil(F)", Filter::MaxInCube(1)),
    ];
    assert_filters(2, "5, 4, 4", &cases);
    assert_filters(4, "7, 6, 1", &[("max5(F)", Filter::MaxInCube(2))]);
    for (call, reason) in [
        ("smooth(F)", "smooth needs a STENCIL_ORDER"),
        ("binomial_smooth(F)", "binomial_smooth needs"),
        ("max5(F, 3)", "the radius of max5"),
    ] {
        let head = "hostdefine STENCIL_ORDER 4\n#include \"smooth_max.h\"\nField F";
        assert_refused(&probe(head, "", &[call]), "AC_ngrid = {4, 4, 4}", reason);
    }
}

#[test]
fn shock_viscosity_is_the_smoothed_maximum_of_the_convergence() {
    // The model's own `smooth` must not take the place of the library's filter.
    let model = format!(
        "#include \"shock.h\"
        Field3 U  Field SHOCK, DIV, LNRHO  Field3 PUSH, EXPECTED
        Stencil smooth {{ [0][0][0] = 2.0 }}
        Kernel start() {{ write(U, real3(rand_uniform(), rand_uniform(), 0.0)) write(LNRHO, rand_uniform()) }}
        Kernel converge() {{ shock_divu(SHOCK, U) write(DIV, divergence(U)) }}
        Kernel widen() {{ shock_max(SHOCK) }}
        Kernel soften() {{ shock_smooth(SHOCK) }}
        Kernel push() {{
            write(PUSH, shock_momentum_update(SHOCK, U, LNRHO))
            write(EXPECTED, SHOCK * (DIV * gradient(LNRHO) + gradient_of_divergence(U)) + DIV * gradient(SHOCK))
        }}
        {PERIODIC} ComputeSteps step(sides) {{ start() converge() widen() soften() push() }}"
    );
    let conf = "AC_ngrid = {9, 8, 1}\nAC_ds = {0.7, 0.5, 0.1}";
    let mut run = Run::new(&model, conf, &["step"]);
    let filtered = |filter: Filter, field: Array3<f64>| {
        Array3::from_shape_fn(field.dim(), |vertex| filter.at(&field, vertex))
    };
    let convergence = run.read("DIV").mapv(|div| (-div).max(0.0));
    let expected = 0.25 * filtered(Filter::Mean(BELL), filtered(Filter::MaxInBall, convergence));
    let errors = [
        run.read("SHOCK") - expected,
        run.read("PUSH_Y") - run.read("EXPECTED_Y"),
    ];
    assert!(errors.iter().flatten().all(|error| error.abs() < 1e-13));
    assert!(run.peak("PUSH_Y") > 0.1);
}
