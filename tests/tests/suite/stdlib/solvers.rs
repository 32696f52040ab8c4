//! Each solver recovers a known solution from its right-hand side.

use std::f64::consts::PI;

use super::{Run, assert_near, probe};

/// Solves `apply(X) = B` between walls of zeros, and gives the largest error.
fn error_after(
    iterations: u64,
    apply: &str,
    kernels: &str,
    [init, step]: [&str; 2],
    conf: &str,
) -> f64 {
    let model = format!(
        "hostdefine STENCIL_ORDER 2
        #include \"poisson.h\"
        #include \"cg.h\"
        #include \"bicgstab.h\"
        #include \"bc.h\"
        Field KNOWN, B, X, R, P, Z
        real amplitude = 1.0
        apply(Field f) {{ return {apply} }}
        Kernel choose() {{ write(KNOWN, amplitude * rand_uniform()) }}
        Kernel pose() {{ write(B, apply(KNOWN)) }}
        {kernels}
        BoundConds walls {{ ac_const_bc(BOUNDARY_XY, [KNOWN, X, P, BICGSTAB_P, BICGSTAB_S, BICGSTAB_Y, BICGSTAB_Z], 0.0) }}
        ComputeSteps init(walls) {{ choose() pose() {init} }}
        ComputeSteps step(walls) {{ {step} }}"
    );
    let grid =
        "AC_ngrid = {5, 4, 1}\nAC_ds = {0.5, 0.7, 1}\nAC_periodic_grid = {false, false, true}";
    let mut run = Run::new(&model, &format!("{grid}\n{conf}"), &["init"]);
    run.advance(iterations);
    let errors = (run.read("X") - run.read("KNOWN"))
        .into_iter()
        .map(f64::abs);
    errors.max_by(f64::total_cmp).unwrap()
}

#[test]
fn jacobi_and_sor_converge_and_sor_is_faster() {
    let jacobi = "Kernel relax() { write(X, poisson_jacobi_update(B, X)) }";
    let sor = "Kernel relax(int color) { poisson_sor_red_black_extended(color, B, X, 1.35, -1.0) }";
    assert!(error_after(200, "laplace(f)", jacobi, ["", "relax()"], "") < 1e-12);
    assert!(error_after(30, "laplace(f)", jacobi, ["", "relax()"], "") > 1e-4);
    assert!(
        error_after(
            30,
            "-laplace(f)",
            sor,
            ["", "relax(SOR_RED) relax(SOR_BLACK)"],
            ""
        ) < 1e-11
    );
}

/// In exact arithmetic a Krylov method ends within as many iterations as there are unknowns. It must
/// stay there while its residual underflows, and also if that is zero from the start.
const ITERATIONS_AND_AMPLITUDES: [(u64, f64); 3] = [(20, 1.0), (400, 1.0), (2, 0.0)];

#[test]
fn conjugate_gradients_end_in_twenty_iterations_and_stay_there() {
    for (variant, weight) in [
        ("", "1.0"),
        ("_local", "1.0"),
        ("", "(1.0 + 0.1 * vertexIdx.x)"),
    ] {
        let kernels = format!(
            "Kernel begin() {{ write(R, B) write(P, {weight} * B) }}
            Kernel measure() {{ cg_compute_inner_products{variant}(apply(P), P, R, {weight} * R) }}
            Kernel advance() {{ cg_advance_solution{variant}(X, apply(P), P, R) }}
            Kernel precondition() {{ cg_compute_rp1Tzp1{variant}(R, {weight} * R) }}
            Kernel turn() {{ cg_next_direction{variant}(P, {weight} * R) }}"
        );
        for (iterations, amplitude) in ITERATIONS_AND_AMPLITUDES {
            let conf = format!(
                "AC_cg_preconditioned = {}\namplitude = {amplitude}",
                weight != "1.0"
            );
            let steps = ["begin()", "measure() advance() precondition() turn()"];
            let error = error_after(iterations, "-laplace(f)", &kernels, steps, &conf);
            assert!(
                error < 1e-11,
                "cg{variant}, {weight}, {iterations} iterations: {error}"
            );
        }
    }
}

#[test]
fn bicgstab_solves_an_unsymmetric_system() {
    for (variant, first, second) in [("", "P", "S"), ("_preconditioned", "Y", "Z")] {
        let kernels = format!(
            "Kernel begin() {{ write([BICGSTAB_R, BICGSTAB_R0, BICGSTAB_P], value(B)) }}
            Kernel a() {{ bicgstab_compute_rho_prev() write(BICGSTAB_Y, (1.0 + 0.1 * vertexIdx.x) * BICGSTAB_P) }}
            Kernel b() {{ bicgstab_compute_v_and_r0Tv(apply(BICGSTAB_{first})) }}
            Kernel c() {{ bicgstab_compute_h_and_s{variant}(X) }}
            Kernel d() {{ write(BICGSTAB_Z, (1.0 + 0.1 * vertexIdx.x) * BICGSTAB_S) }}
            Kernel e() {{ bicgstab_compute_t(apply(BICGSTAB_{second})) }}
            Kernel f() {{ bicgstab_compute_next_solution{variant}(X) }}
            Kernel g() {{ bicgstab_compute_rho_next() }}
            Kernel h() {{ bicgstab_update_p() }}"
        );
        for (iterations, amplitude) in ITERATIONS_AND_AMPLITUDES {
            let (steps, conf) = (
                ["begin()", "a() b() c() d() e() f() g() h()"],
                format!("amplitude = {amplitude}"),
            );
            let error = error_after(iterations, "derx(f) - laplace(f)", &kernels, steps, &conf);
            assert!(
                error < 1e-10,
                "bicgstab{variant}, {iterations} iterations: {error}"
            );
        }
    }
}

#[test]
fn chebyshev_acceleration_finds_a_good_factor_by_itself() {
    let kernels = "Field OMEGA
        Kernel start() { write(OMEGA, initial_sor_omega()) poisson_sor_red_black(SOR_BLACK, B, X, 1.0) }
        Kernel relax(int color) {
            poisson_sor_red_black(color, B, X, OMEGA)
            write(OMEGA, update_sor_omega(OMEGA))
        }
        Kernel plain(int color) { poisson_sor_red_black(color, B, X, 1.0) }";
    let error = |step| error_after(20, "laplace(f)", kernels, ["start()", step], "");
    assert!(
        error("relax(SOR_RED) relax(SOR_BLACK)") < 0.01 * error("plain(SOR_RED) plain(SOR_BLACK)")
    );
}

#[test]
fn chebyshev_factors_follow_from_the_axes_that_are_not_flat() {
    let head = "hostdefine STENCIL_ORDER 2\n#include \"poisson.h\"";
    let model = probe(head, "", &["initial_sor_omega()", "update_sor_omega(1.5)"]);
    let conf = "AC_ngrid = {5, 1, 4}\nAC_ds = {0.5, 0.1, 1}";
    let mut run = Run::new(&model, conf, &["step"]);
    let squared = ((4.0 * (PI / 5.0).cos() + (PI / 4.0).cos()) / 5.0).powi(2);
    for (field, share) in [("OUT_0", 0.5), ("OUT_1", 1.5 / 4.0)] {
        assert_near(field, run.peak(field), 1.0 / (1.0 - share * squared), 1e-14);
    }
}
