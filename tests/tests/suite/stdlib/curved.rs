//! The order of convergence of every operator on curved and stretched grids.
//!
//! The answers owe nothing to the formulas for these coordinates: the fields are carried to Cartesian space, and are
//! differentiated there numerically. Only the middle vertex is read.

use std::array::from_fn;
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use alfven::__private::builder;
use alfven::Device;
use alfven_frontend::{Input, Options, compile};

use super::{Run, assert_refused, probe};

type Vector = [f64; 3];

const MIDDLE: Vector = [2.0, 0.9, 0.6];
/// Those of `V.x`, `V.y` and `V.z`, along the coordinates. The field `F` is `V.x`.
const WAVE_NUMBERS: [Vector; 3] = [[1.0, 0.8, -0.6], [-0.5, 1.1, 0.9], [0.7, -0.4, 1.2]];
const PHASE: f64 = 0.7;
const ASPECT: Vector = [1.0, 0.7, 1.2];
/// The velocity that the expressions spell `u`.
const U: Vector = [0.3, -0.7, 1.1];
const HEADERS: &str =
    "#include \"general_operators.h\"\n#include \"general_grid\"\nField3 V\nconst Field F = V_X";

#[derive(Clone, Copy, Debug, PartialEq)]
enum System {
    Cartesian,
    Spherical,
    Cylindrical,
}

fn sum(term: impl Fn(usize) -> f64) -> f64 {
    (0..3).map(term).sum()
}

/// The derivative along an axis, to about 1e-13.
fn slope(function: impl Fn(Vector) -> f64, at: Vector, axis: usize) -> f64 {
    const STEP: f64 = 0.015;
    let moved = |by: f64| function(from_fn(|it| at[it] + f64::from(it == axis) * by * STEP));
    let weights = [4.0 / 5.0, -1.0 / 5.0, 4.0 / 105.0, -1.0 / 280.0];
    let term = |(k, weight): (i32, f64)| weight * (moved(k.into()) - moved((-k).into()));
    (1..).zip(weights).map(term).sum::<f64>() / STEP
}

fn member(i: usize, q: Vector) -> f64 {
    (PHASE + sum(|j| WAVE_NUMBERS[i][j] * (q[j] - MIDDLE[j]))).sin()
}

impl System {
    fn place(self, [r, b, c]: Vector) -> Vector {
        match self {
            System::Cartesian => [r, b, c],
            System::Spherical => [r * b.sin() * c.cos(), r * b.sin() * c.sin(), r * b.cos()],
            System::Cylindrical => [r * b.cos(), r * b.sin(), c],
        }
    }

    fn coordinates(self, [x, y, z]: Vector) -> Vector {
        match self {
            System::Cartesian => [x, y, z],
            System::Spherical => [x.hypot(y).hypot(z), x.hypot(y).atan2(z), y.atan2(x)],
            System::Cylindrical => [x.hypot(y), y.atan2(x), z],
        }
    }

    /// The Cartesian members of each unit vector.
    fn basis(self, [_, b, c]: Vector) -> [Vector; 3] {
        let ((sin, cos), (y, x)) = (b.sin_cos(), c.sin_cos());
        match self {
            System::Cartesian => [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
            System::Spherical => [
                [sin * x, sin * y, cos],
                [cos * x, cos * y, -sin],
                [-y, x, 0.0],
            ],
            System::Cylindrical => [[cos, sin, 0.0], [-sin, cos, 0.0], [0.0, 0.0, 1.0]],
        }
    }

    /// The length of a unit of a coordinate.
    fn length(self, q: Vector, axis: usize) -> f64 {
        sum(|i| slope(|q| self.place(q)[i], q, axis).powi(2)).sqrt()
    }

    /// The derivative by length along a coordinate line.
    fn along(self, function: impl Fn(Vector) -> f64, q: Vector, axis: usize) -> f64 {
        slope(function, q, axis) / self.length(q, axis)
    }

    /// A Cartesian member of V at a Cartesian place.
    fn carried(self, i: usize, place: Vector) -> f64 {
        let q = self.coordinates(place);
        let basis = self.basis(q);
        sum(|j| member(j, q) * basis[j][i])
    }

    /// The members along the coordinates of a Cartesian vector.
    fn projected(self, q: Vector, cartesian: impl Fn(usize) -> f64) -> Vector {
        let vector: Vector = from_fn(cartesian);
        self.basis(q).map(|unit| sum(|i| unit[i] * vector[i]))
    }

    /// The true gradient of V.
    fn gradient(self, q: Vector) -> [Vector; 3] {
        let rows: [Vector; 3] =
            from_fn(|i| self.projected(q, |j| slope(|it| self.carried(i, it), self.place(q), j)));
        self.basis(q)
            .map(|unit| from_fn(|j| sum(|i| unit[i] * rows[i][j])))
    }

    fn curl(self, q: Vector) -> Vector {
        let c = self.gradient(q);
        from_fn(|i| c[(i + 2) % 3][(i + 1) % 3] - c[(i + 1) % 3][(i + 2) % 3])
    }

    fn laplace(self, function: impl Fn(Vector) -> f64 + Copy) -> f64 {
        sum(|j| slope(|it| slope(function, it, j), self.place(MIDDLE), j))
    }
}

/// An expression, its order of accuracy, and the suffix and the value of each of its members.
struct Operator(&'static str, u32, Vec<(String, f64)>);

fn scalar(text: &'static str, order: u32, value: f64) -> Operator {
    Operator(text, order, vec![(String::new(), value)])
}

fn vector(text: &'static str, order: u32, value: Vector) -> Operator {
    let suffixes = [".x", ".y", ".z"].map(String::from);
    Operator(text, order, suffixes.into_iter().zip(value).collect())
}

fn matrix(text: &'static str, order: u32, element: impl Fn(usize, usize) -> f64) -> Operator {
    let members = (0..9).map(|at| (format!("[{}][{}]", at / 3, at % 3), element(at / 3, at % 3)));
    Operator(text, order, members.collect())
}

fn operators(system: System, n: u32) -> Vec<Operator> {
    let (q, c, curl) = (MIDDLE, system.gradient(MIDDLE), system.curl(MIDDLE));
    let first = |i, j| system.along(|q| member(i, q), q, j);
    let second = |i: usize, j: usize, k: usize| {
        let lengths = system.length(q, j) * system.length(q, k);
        -WAVE_NUMBERS[i][j] * WAVE_NUMBERS[i][k] * PHASE.sin() / lengths
    };
    let divergence = |q| {
        let c = system.gradient(q);
        sum(|i| c[i][i])
    };
    let strain =
        |i: usize, j: usize| (c[i][j] + c[j][i]) / 2.0 - f64::from(i == j) * divergence(q) / 3.0;
    let laplace = system.laplace(|it| member(0, system.coordinates(it)));
    let of_vector = system.projected(q, |i| system.laplace(|it| system.carried(i, it)));
    let of_divergence = from_fn(|j| system.along(divergence, q, j));
    let twice = |n, i, j| system.along(|q| system.along(|q| member(n, q), q, i), q, j);
    vec![
        vector("gradient(F)", n, from_fn(|j| first(0, j))),
        matrix("gradient_tensor(V)", n, first),
        matrix("gradient_tensor(V, F)", n, |i, j| {
            PHASE.sin() * (first(i, j) + first(0, j))
        }),
        matrix("hessian(F)", n, |j, k| second(0, j, k)),
        matrix("d2fi_dxj(V)", n, |i, j| second(i, j, j)),
        matrix(
            "Matrix(get_d2A(V)[1][0], get_d2A(V)[2][0], get_d2A(V)[2][1])",
            n,
            |row, k| twice(k, [1, 2, 2][row], [0, 0, 1][row]),
        ),
        scalar("divergence(V)", n, divergence(q)),
        scalar("divergence(m, V)", n, divergence(q)),
        scalar("divergence_2nd(V)", 2, divergence(q)),
        vector("curl(V)", n, curl),
        vector("curl(m, V)", n, curl),
        vector(
            "u_dot_grad(V, m, u)",
            n,
            from_fn(|i| sum(|j| c[i][j] * U[j])),
        ),
        matrix("traceless_rateof_strain(V)", n, strain),
        matrix("traceless_strain(m, divergence(V), V)", n, strain),
        scalar("laplace(F)", n, laplace),
        scalar("laplace(F, AC_inv_ds_2)", n, laplace),
        scalar(
            "laplace_neighbours(F) + laplace_central_coeff() * F",
            n,
            laplace,
        ),
        scalar("laplace_2nd(F)", 2, laplace),
        scalar(
            "laplace_2nd_neighbours(F) + laplace_2nd_central_coeff() * F",
            2,
            laplace,
        ),
        vector("laplace(V)", n, of_vector),
        vector("laplace_2nd(V)", 2, of_vector),
        vector("gradient_of_divergence(V)", n, of_divergence),
        vector(
            "curlcurl(V)",
            n,
            from_fn(|i| of_divergence[i] - of_vector[i]),
        ),
        matrix("bij(V)", n, |i, j| {
            system.along(|q| system.curl(q)[i], q, j)
        }),
    ]
}

/// Those of seven points. But for the upwind ones, they are derivatives only where the axis is not stretched.
fn higher_operators(system: System, is_stretched: bool) -> Vec<Operator> {
    let nth = |n: i32| -> Vector {
        let wave = (PHASE + f64::from(n) * FRAC_PI_2).sin();
        from_fn(|j| (WAVE_NUMBERS[0][j] / system.length(MIDDLE, j)).powi(n) * wave)
    };
    let c = system.gradient(MIDDLE);
    let mut all = vec![
        scalar("ugrad_upw(F, u)", 5, sum(|j| U[j] * nth(1)[j])),
        vector("ugrad_upw(V, u)", 5, from_fn(|i| sum(|j| c[i][j] * U[j]))),
        scalar("derz_upwind(F, -1.0)", 5, nth(1)[2]),
    ];
    if !is_stretched {
        let dissipation = from_fn(|j| nth(6)[j] * (system.length(MIDDLE, j) * ASPECT[j]).powi(5));
        all.extend([
            vector("real3(der3x(F), der3y(F), der3z(F))", 4, nth(3)),
            scalar("del4(F)", 4, sum(|j| nth(4)[j])),
            vector("gradient5(F)", 2, nth(5)),
            vector("gradient6(F)", 2, nth(6)),
            vector("gradient_upwd(F) * 60 / AC_ds_5.x", 2, dissipation),
        ]);
    }
    all
}

fn conf(system: System, is_stretched: bool, order: u32, spacing: f64) -> String {
    let (reach, name) = (order as i32 / 2, format!("{system:?}").to_uppercase());
    let list = |members: Vector| format!("{{{}}}", members.map(|it| it.to_string()).join(", "));
    let first = from_fn(|axis| MIDDLE[axis] - f64::from(reach) * spacing * ASPECT[axis]);
    let mut text = format!(
        "AC_coordinate_system = AC_{name}_COORDINATES\nAC_ngrid = {}\nAC_ds = {}\nAC_first_gridpoint = {}\n",
        list([f64::from(order + 1); 3]),
        list(ASPECT.map(|aspect| aspect * spacing)),
        list(first)
    );
    for (axis, name) in ["x", "y", "z"]
        .into_iter()
        .enumerate()
        .filter(|_| is_stretched)
    {
        // Neither the spacing nor the first vertex of the uniform axis is theirs.
        let vertex = |s: i32| MIDDLE[axis] + (0.8 * ASPECT[axis] * spacing * f64::from(s)).exp_m1();
        let vertices = Vec::from_iter((-2 * reach..=2 * reach).map(vertex));
        text += &format!("AC_nonequidistant_grid.{name} = true\nAC_{name} = {vertices:?}\n");
    }
    text
}

fn assert_convergence(system: System, order: u32, is_stretched: bool, more: &str) {
    let mut all = operators(system, order);
    all.extend(
        higher_operators(system, is_stretched)
            .into_iter()
            .filter(|_| order == 6),
    );
    let [x, y, z] = U;
    let head = format!(
        "hostdefine STENCIL_ORDER {order}\n{HEADERS}\nconst real3 u = real3({x}, {y}, {z})\nconst Matrix m = gradient_tensor(V)"
    );
    let spelt = |[x, y, z]: Vector| format!("real3({x}, {y}, {z})");
    let waves = WAVE_NUMBERS.map(|k| format!("sin({PHASE} + dot({}, q))", spelt(k)));
    let setup = format!(
        "q = grid_position() - {}  write(V, real3({}))",
        spelt(MIDDLE),
        waves.join(",")
    );
    let (mut head, mut texts) = (head, Vec::new());
    for (nth, Operator(text, _, members)) in all.iter().enumerate() {
        let ty = match members.len() {
            1 => "real",
            3 => "real3",
            _ => "Matrix",
        };
        head += &format!("\nconst {ty} result_{nth} = {text}");
        texts.extend(
            members
                .iter()
                .map(|(suffix, _)| format!("result_{nth}{suffix}")),
        );
    }
    let compiled = compile(
        &Input::text(probe(&head, &setup, &texts)),
        &Options::default(),
    );
    let model = Arc::new(compiled.unwrap_or_else(|report| panic!("{report}")).model);

    let [coarse, fine] = [0.12, 0.06].map(|spacing| {
        let builder = builder(model.clone()).conf_text(conf(system, is_stretched, order, spacing));
        let mut run = Run(builder
            .conf_text(more)
            .device(Device::Reference)
            .build()
            .unwrap());
        run.advance(1);
        let mut found = (0..).map(|at| run.read(&format!("OUT_{at}"))[[order as usize / 2; 3]]);
        let error = |Operator(_, _, members): &Operator| {
            let errors = members
                .iter()
                .zip(&mut found)
                .map(|(exact, found)| found - exact.1);
            errors.fold(0.0, f64::hypot)
        };
        Vec::from_iter(all.iter().map(error))
    });
    for (nth, Operator(text, order, _)) in all.iter().enumerate() {
        let found = (coarse[nth] / fine[nth]).log2();
        assert!(
            (found - f64::from(*order)).abs() < 0.5,
            "{text}, {system:?}, stretched: {is_stretched}: the order is {found}, and the error {:e}",
            fine[nth]
        );
    }
}

#[test]
fn operators_converge_at_their_order_in_spherical_coordinates() {
    assert_convergence(System::Spherical, 6, false, "");
    assert_convergence(System::Spherical, 6, true, "");
}

#[test]
fn operators_converge_at_their_order_in_cylindrical_coordinates() {
    assert_convergence(System::Cylindrical, 6, false, "");
    assert_convergence(System::Cylindrical, 2, true, "");
}

#[test]
fn operators_converge_at_their_order_on_stretched_axes_with_either_mixed_derivative() {
    assert_convergence(System::Cartesian, 6, true, "");
    assert_convergence(System::Spherical, 4, true, "AC_bidiagonal_derij = false");
}

#[test]
fn positions_and_volumes_are_those_of_the_coordinate_system() {
    let texts = [
        "grid_xyz().x",
        "grid_xyz().y",
        "grid_xyz().z",
        "get_integration_weight()",
    ];
    for system in [System::Cartesian, System::Spherical, System::Cylindrical] {
        let mut run = Run::new(
            &probe(HEADERS, "", &texts),
            &conf(system, true, 6, 0.01),
            &["step"],
        );
        let volume = (0..3).map(|axis| system.length(MIDDLE, axis) * 0.008 * ASPECT[axis]);
        let expected = system.place(MIDDLE).into_iter().chain([volume.product()]);
        for (at, expected) in expected.enumerate() {
            let found = run.read(&format!("OUT_{at}"))[[3; 3]];
            super::assert_near(texts[at], found / expected, 1.0, 1e-10);
        }
    }
}

#[test]
fn a_ray_is_as_long_as_the_cell_that_it_crosses() {
    let head = format!("{HEADERS}\n#include \"radiation_ray.h\"");
    let conf = "AC_ngrid = {3,1,1}; AC_periodic_grid.x = false; AC_nonequidistant_grid.x = true; AC_x = [1, 2, 4]
        AC_coordinate_system = AC_SPHERICAL_COORDINATES";
    let texts = [
        "incoming_ray_length(int3(1, 0, 0))",
        "outgoing_ray_length(int3(1, 0, 0))",
    ];
    let model = probe(&head, "", &texts).replace("BOUNDARY_XYZ", "BOUNDARY_YZ");
    let mut run = Run::new(&model, conf, &["step"]);
    assert_eq!(
        ["OUT_0", "OUT_1"].map(|it| run.read(it)[[0, 0, 1]]),
        [1.0, 2.0]
    );
    assert_refused(&model.replace("1, 0, 0", "1, 1, 0"), conf, "not straight");
}

#[test]
fn what_would_ignore_the_shape_of_the_grid_is_refused() {
    let [spherical, stretched] = [(System::Spherical, false), (System::Cartesian, true)]
        .map(|(system, is_stretched)| conf(system, is_stretched, 6, 0.1));
    let plain = "#include \"operators.h\"\n#include \"grid\"\n#include \"courant.h\"\nField F";
    for (head, call, conf, why) in [
        (
            plain,
            "laplace(F)",
            &spherical,
            "include general_operators.h",
        ),
        (
            plain,
            "F > 0.0 ? derx(F) : 0.0",
            &stretched,
            "plain headers",
        ),
        (plain, "grid_position().x", &stretched, "plain headers"),
        (plain, "diffusion_rate(1.0)", &spherical, "plain headers"),
        (
            HEADERS,
            "curl(gradient_tensor(V)).x",
            &spherical,
            "curl(m, v)",
        ),
        (HEADERS, "biharmonic(F)", &stretched, "uniform Cartesian"),
    ] {
        assert_refused(&probe(head, "", &[call]), conf, why);
    }
}

#[test]
fn the_host_can_compute_with_the_measures_of_a_uniform_grid_only() {
    let head = format!(
        "{HEADERS}\nreal volume = get_integration_weight()\nStencil scaled {{ [0][0][0] = laplace_central_coeff() }}"
    );
    let model = probe(&head, "write(F, 1.0)", &["volume", "scaled(F)"]);
    let mut run = Run::new(&model, "AC_ngrid = {4,1,1}\nAC_ds = {0.5,2,3}", &["step"]);
    assert_eq!(
        [run.peak("OUT_0"), run.peak("OUT_1")],
        [3.0, 4.0 * 49.0 / 18.0]
    );
    assert_refused(
        &model,
        &conf(System::Cylindrical, false, 6, 0.1),
        "only a kernel",
    );
}
