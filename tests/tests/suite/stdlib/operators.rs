//! Each operator against its definition in index notation.

use super::assert_near;
use super::waves::{ASPECT, Waves, exact};

const SPACING: f64 = 0.05;
/// The velocity that the expressions spell `U`.
const U: [f64; 3] = [0.3, -0.7, 1.1];

fn sum(term: impl Fn(usize) -> f64) -> f64 {
    (0..3).map(term).sum()
}

/// Member i of the curl, differentiated further along `axes`.
fn curl(i: usize, axes: &[usize]) -> f64 {
    let (j, k) = ((i + 1) % 3, (i + 2) % 3);
    exact(k, &[&[j], axes].concat()) - exact(j, &[&[k], axes].concat())
}

fn strain(i: usize, j: usize) -> f64 {
    (exact(i, &[j]) + exact(j, &[i])) / 2.0
        - if i == j {
            sum(|k| exact(k, &[k])) / 3.0
        } else {
            0.0
        }
}

/// The upwind dissipation of component i along j, over the fifth power of `SPACING`.
fn dissipation(i: usize, j: usize) -> f64 {
    exact(i, &[j; 6]) * ASPECT[j].powi(5) / 60.0
}

#[derive(Default)]
struct Checks(Vec<(String, f64)>);

impl Checks {
    fn scalar(&mut self, text: &str, value: f64) {
        self.0.push((
            text.replace('U', &format!("real3({}, {}, {})", U[0], U[1], U[2])),
            value,
        ));
    }

    fn vector(&mut self, text: &str, member: impl Fn(usize) -> f64) {
        for (i, axis) in ["x", "y", "z"].into_iter().enumerate() {
            self.scalar(&format!("({text}).{axis}"), member(i));
        }
    }

    fn matrix(&mut self, text: &str, element: impl Fn(usize, usize) -> f64) {
        for (i, j) in (0..9).map(|at| (at / 3, at % 3)) {
            self.scalar(&format!("({text})[{i}][{j}]"), element(i, j));
        }
    }

    fn assert(self, header: &'static str, tolerance: f64) {
        let texts: Vec<_> = self.0.iter().map(|(text, _)| text).collect();
        let values = Waves {
            order: 6,
            header,
            flat_axis: None,
        }
        .evaluate(SPACING, &texts);
        for ((text, expected), value) in self.0.iter().zip(values) {
            assert_near(text, value, *expected, tolerance);
        }
    }
}

#[test]
fn operators_of_first_and_second_derivatives() {
    let mut checks = Checks::default();
    checks.vector("gradient(F)", |i| exact(0, &[i]));
    checks.vector("laplace(V)", |i| sum(|j| exact(i, &[j, j])));
    checks.vector("gradient_of_divergence(V)", |i| sum(|j| exact(j, &[i, j])));
    for of in ["V", "gradient_tensor(V)"] {
        checks.scalar(&format!("divergence({of})"), sum(|i| exact(i, &[i])));
        checks.vector(&format!("curl({of})"), |i| curl(i, &[]));
    }
    checks.matrix("gradient_tensor(V)", |i, j| exact(i, &[j]));
    checks.matrix("hessian(F)", |i, j| exact(0, &[i, j]));
    checks.matrix("d2fi_dxj(V)", |i, j| exact(i, &[j, j]));
    checks.matrix("bij(V)", |i, j| curl(i, &[j]));
    checks.matrix("traceless_rateof_strain(V)", strain);
    checks.scalar("del2fi_dxjk(V)[0][1][2]", exact(2, &[0, 1]));
    checks.scalar(
        "contract(traceless_rateof_strain(V))",
        sum(|i| sum(|j| strain(i, j).powi(2))),
    );
    checks.scalar(
        "contract(hessian(F), gradient_tensor(V))",
        sum(|i| sum(|j| exact(0, &[i, j]) * exact(i, &[j]))),
    );
    checks.vector("u_dot_grad_vec(gradient_tensor(V), U)", |j| {
        sum(|i| U[i] * exact(i, &[j]))
    });
    checks.scalar(
        "length(U) + norm2(U)",
        sum(|i| U[i] * U[i]).sqrt() + sum(|i| U[i] * U[i]),
    );
    checks.assert("operators.h", 1e-8);
}

#[test]
fn operators_of_higher_derivatives() {
    let mut checks = Checks::default();
    checks.vector("del4(V)", |i| sum(|j| exact(i, &[j; 4])));
    checks.vector("del6(V)", |i| sum(|j| exact(i, &[j; 6])));
    checks.matrix("gij5(V)", |i, j| exact(i, &[j; 5]));
    checks.matrix("gij6(V)", |i, j| exact(i, &[j; 6]));
    checks.matrix("gij6_ignore_spacing(V) / AC_ds_6.x", |i, j| {
        exact(i, &[j; 6]) * ASPECT[j].powi(6)
    });
    checks.scalar("del6_masked(F, 2)", exact(0, &[0; 6]) + exact(0, &[2; 6]));
    checks.scalar("del6fj(F, U)", sum(|j| U[j] * exact(0, &[j; 6])));
    checks.matrix("gradient_upwd(V) * 60 / AC_ds_5.x", |i, j| {
        60.0 * dissipation(i, j)
    });
    let lost = |i| 60.0 * sum(|j| U[j].abs() * dissipation(i, j));
    checks.vector("del_upwd(U, V) * 60 / AC_ds_5.x", lost);
    checks.vector(
        "(gradient_tensor(V) * U - ugrad_upw(V, U)) * 60 / AC_ds_5.x",
        lost,
    );
    checks.assert("operators.h", 1e-2);
}

#[test]
fn general_operators() {
    let mut checks = Checks::default();
    let weighted = sum(|j| U[j] * exact(0, &[j, j]));
    checks.scalar("anisotropic_laplace(F, U)", weighted);
    checks.scalar("laplace(F, U * AC_inv_ds_2)", weighted);
    checks.scalar(
        "laplace_neighbours(F, U * AC_inv_ds_2) + anisotropic_laplace_central_coeff(U) * F",
        weighted,
    );
    for laplacian in [
        "laplace_2nd(F)",
        "laplace_extended(F)",
        "laplace_2nd_neighbours(F) + laplace_2nd_central_coeff() * F",
    ] {
        checks.scalar(laplacian, sum(|j| exact(0, &[j, j])));
    }
    checks.scalar("divergence_2nd(V)", sum(|i| exact(i, &[i])));
    checks.scalar("biharmonic(F)", sum(|i| sum(|j| exact(0, &[i, i, j, j]))));
    checks.vector("curlcurl(V)", |i| {
        curl((i + 2) % 3, &[(i + 1) % 3]) - curl((i + 1) % 3, &[(i + 2) % 3])
    });
    checks.vector("u_dot_grad(V, gradient_tensor(V), U)", |i| {
        sum(|j| U[j] * exact(i, &[j]))
    });
    checks.matrix("gradient_tensor(V, F)", |i, j| {
        exact(i, &[j]) * exact(0, &[]) + exact(i, &[]) * exact(0, &[j])
    });
    checks.matrix("u_dot_grad_mat(0, get_d2A(V), U)", |i, j| {
        sum(|k| U[k] * exact(k, &[i, j]))
    });
    checks.matrix("traceless_strain(gradient_tensor(V))", strain);
    checks.assert("general_operators.h", 2e-3);
}
