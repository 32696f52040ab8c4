//! The ghosts that each condition leaves, on all six faces.

use super::{Run, assert_near};

const LENGTH: usize = 9;
const SPACING: [f64; 3] = [0.5, 0.25, 2.0];

/// The interior at index i of the walled axis: of degree six, and of opposite signs at the two ends.
fn profile(i: f64) -> f64 {
    1.0 + i - 1e-4 * i.powi(6)
}

/// Ghost k of a wall at b, whose outward normal is n, on an axis of the given spacing.
struct Ghost {
    b: f64,
    n: f64,
    k: f64,
    spacing: f64,
}

impl Ghost {
    fn mirror(&self) -> f64 {
        profile(self.b - self.k * self.n)
    }
}

/// Applies `condition`, in which `FACES` stands for both walls of one axis, on each axis in turn.
fn assert_ghosts(condition: &str, expected: impl Fn(Ghost) -> f64) {
    for (axis, (name, others)) in [("X", "YZ"), ("Y", "XZ"), ("Z", "XY")]
        .into_iter()
        .enumerate()
    {
        let reads = [-3, -2, -1, 0, 1, 2, 3].map(|k| {
            let [x, y, z] = [0, 1, 2].map(|along| if along == axis { k } else { 0 });
            format!("Stencil at{0} {{ [{z}][{y}][{x}] = 1 }} Field AT{0}  Kernel read{0}() {{ write(AT{0}, at{0}(V.y)) }}", k + 3)
        });
        let model = format!(
            "#include \"bc.h\"
            Field3 V
            {}
            Kernel fill() {{ i = real(globalVertexIdx.{} - NGHOST)  write(V, 1.0 + i - 1e-4 * pow(i, 6.0)) }}
            BoundConds walls {{ periodic(BOUNDARY_{others}) {} }}
            ComputeSteps step(walls) {{ fill() read0() read1() read2() read4() read5() read6() }}",
            reads.join("\n"),
            name.to_lowercase(),
            condition.replace("FACES", &format!("BOUNDARY_{name}")),
        );
        let triple = |member: &dyn Fn(usize) -> String| [0, 1, 2].map(member).join(", ");
        let conf = format!(
            "AC_ngrid = {{{}}}\nAC_periodic_grid = {{{}}}\nAC_ds = {{{}}}",
            triple(&|along| if along == axis { LENGTH } else { 3 }.to_string()),
            triple(&|along| (along != axis).to_string()),
            triple(&|along| SPACING[along].to_string()),
        );
        let mut run = Run::new(&model, &conf, &["step"]);
        for (b, n, k) in (1..=3).flat_map(|k| [(0, -1, k), (LENGTH - 1, 1, k)]) {
            let index = [2, 1, 0].map(|along| if along == axis { b } else { 1 });
            let ghost = Ghost {
                b: b as f64,
                n: n.into(),
                k: k.into(),
                spacing: SPACING[axis],
            };
            let what = format!("{condition}, ghost {} along {name}", n * k);
            assert_near(
                &what,
                run.read(&format!("AT{}", 3 + n * k))[index],
                expected(ghost),
                1e-10,
            );
        }
    }
}

#[test]
fn mirrors() {
    assert_ghosts("ac_bc_sym(FACES, V)", |ghost| ghost.mirror());
    assert_ghosts("ac_bc_sym(FACES)", |ghost| ghost.mirror());
    assert_ghosts("ac_bc_sym(FACES, V, -1)", |ghost| -ghost.mirror());
    assert_ghosts("ac_bc_a2(FACES, V)", |ghost| {
        2.0 * profile(ghost.b) - ghost.mirror()
    });
    assert_ghosts("ac_bc_a2(FACES)", |ghost| {
        2.0 * profile(ghost.b) - ghost.mirror()
    });
}

#[test]
fn given_values_and_slopes() {
    assert_ghosts("ac_const_bc(FACES, V, 2.5)", |_| 2.5);
    assert_ghosts("ac_const_bc(FACES, 2.5)", |_| 2.5);
    assert_ghosts("ac_fixed_bc(FACES, V)", |_| 0.0);
    assert_ghosts("ac_prescribed_derivative(FACES, V, 3.0)", |ghost| {
        ghost.mirror() + 6.0 * ghost.k * ghost.n * ghost.spacing
    });
}

#[test]
fn flow_conditions_follow_the_sign_on_the_boundary() {
    // The profile points inward at both walls.
    assert_ghosts("ac_flow_bc(FACES, V_Y, 1)", |ghost| -ghost.mirror());
    assert_ghosts("ac_flow_bc(FACES, V_Y, -1)", |ghost| ghost.mirror());
}

#[test]
fn extrapolation_is_exact_for_degree_six() {
    assert_ghosts("ac_set_ghosts_for_onesided_derivs(FACES, V)", |ghost| {
        profile(ghost.b + ghost.k * ghost.n)
    });
}

#[test]
fn extrapolation_refuses_a_subdomain_that_lacks_seven_vertices() {
    let model = "#include \"bc.h\"
        Field F
        Stencil above { [1][0][0] = 1 }
        Kernel shift() { write(F, above(F)) }
        BoundConds walls { periodic(BOUNDARY_XY) ac_set_ghosts_for_onesided_derivs(BOUNDARY_Z, F) }
        ComputeSteps step(walls) { shift() }";
    let conf = "AC_ngrid = {8, 8, 3}\nAC_periodic_grid = {true, true, false}";
    let error = Run::attempt(model, conf, &["step"]).err().unwrap();
    assert!(error.contains("too thin"), "{error}");
}
