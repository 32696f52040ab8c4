//! What comes back from an absorbing layer. Lengths are in cells, and the speed of waves is 1.

use super::{Run, assert_near, assert_refused, probe};

const HEAD: &str = "hostdefine STENCIL_ORDER 4
    #include \"absorbing.h\"\n#include \"staggered.h\"\n#include \"operators.h\"\n#include \"grid\"
    Field P  Field3 U  auxiliary Field3 MEMORY_P, MEMORY_U
    real dt = 0.5, width
    // A Ricker wavelet whose spectrum peaks at a wavelength of 12.
    pulse(real r) { q = AC_REAL_PI * r / 12.0  return (1.0 - 2.0 * q * q) * exp(-q * q) }
    Kernel burst() { write(P, pulse(length((grid_position() - 0.5 * AC_len) * !AC_dimension_inactive))) }
    Kernel hold() { write(P, P + 0.5 * dt * dt * laplace(P)) }
    BoundConds sides { periodic(BOUNDARY_XYZ) }";

const LEAPFROG: &str = "
    Kernel leap() { write(P, sponge_leapfrog(P, laplace(P), sponge_rate(BOUNDARY_XYZ, width, 1.0), dt)) }
    ComputeSteps init(sides) { burst() hold() }
    ComputeSteps step(sides) { leap() }";

const SPONGE: &str = "
    Kernel push() { write(U, sponge(U - dt * gradient_up(P), 0.0, sum(absorbing_rates(BOUNDARY_XYZ, width, 1.0, 0.5)), dt)) }
    Kernel squeeze() { write(P, sponge(P - dt * divergence_down(U), 0.0, sponge_rate(BOUNDARY_XYZ, width, 1.0), dt)) }
    ComputeSteps init(sides) { burst() }
    ComputeSteps step(sides) { push() squeeze() }";

const PML: &str = "
    Kernel push() { write(U, U - dt * pml(gradient_up(P), MEMORY_P, absorbing_rates(BOUNDARY_XYZ, width, 1.0, 0.5), dt)) }
    Kernel squeeze() {
        slopes = real3(derx_down(U.x), dery_down(U.y), derz_down(U.z))
        write(P, P - dt * sum(pml(slopes, MEMORY_U, absorbing_rates(BOUNDARY_XYZ, width, 1.0), dt)))
    }
    ComputeSteps init(sides) { burst() }
    ComputeSteps step(sides) { push() squeeze() }";

/// The strongest echo of a pulse on a line, as a share of the pulse.
fn echo(scheme: &str, width: usize, remainder: f64) -> f64 {
    const INSIDE: usize = 40;
    let conf = format!(
        "AC_ngrid = {{{}, 1, 1}}; width = {width}; AC_absorbing_remainder = {remainder}",
        INSIDE + 2 * width + 1
    );
    let mut run = Run::native(&format!("{HEAD}{scheme}"), &conf, &["init"]);
    // By then both halves of the pulse have left the middle, where their echoes meet with twice their height of 1/2.
    run.advance(60);
    let middle = |_| {
        run.advance(1);
        run.read("P")[[0, 0, width + INSIDE / 2]].abs()
    };
    (0..4 * width + 80).map(middle).fold(0.0, f64::max)
}

#[test]
fn a_weak_layer_leaves_the_stated_remainder() {
    for scheme in [LEAPFROG, SPONGE, PML] {
        let share = echo(scheme, 24, 0.1) / echo(scheme, 24, 1.0);
        assert_near(scheme, share, 0.1, 0.01);
    }
}

#[test]
fn little_comes_back_from_a_layer() {
    for (scheme, width, most) in [(LEAPFROG, 24, 2e-2), (SPONGE, 24, 1e-4), (PML, 10, 2e-4)] {
        let echo = echo(scheme, width, 1e-4);
        println!("{width} cells: {echo:.1e}");
        assert!(echo < most, "{scheme}: {echo}");
    }
}

#[test]
fn a_matched_layer_also_takes_waves_at_a_slant_and_in_corners() {
    // With a margin of 20 nothing comes back within the time of 36.
    let inside = |scheme: &str, margin: usize, remainder: f64| {
        let side = 24 + 2 * margin;
        let conf = format!(
            "AC_ngrid = {{{side}, {side}, 1}}; width = 8; AC_absorbing_remainder = {remainder}"
        );
        let mut run = Run::native(&format!("{HEAD}{scheme}"), &conf, &["init"]);
        run.advance(72);
        let within = margin..margin + 24;
        (run.read("P").slice(ndarray::s![0, within.clone(), within])).to_owned()
    };
    let unbounded = inside(SPONGE, 20, 1.0);
    let [sponge, matched] = [SPONGE, PML].map(|scheme| {
        let echo = inside(scheme, 8, 1e-4) - &unbounded;
        echo.iter().fold(0.0, |most, echo| echo.abs().max(most))
    });
    println!("sponge {sponge:.1e}, matched {matched:.1e}");
    assert!(matched < 1e-4 && matched < sponge / 30.0);
}

#[test]
fn layers_lie_along_the_named_faces_only() {
    let rates = |width: &str| {
        let rate = format!("sponge_rate(BOUNDARY_X_Z_TOP, {width}, 1.0)");
        probe("#include \"absorbing.h\"", "", &[rate])
    };
    let conf = "AC_ngrid = {6, 4, 6}";
    let rate = Run::new(&rates("2.0"), conf, &["step"]).read("OUT_0");
    for ((z, _, x), &rate) in rate.indexed_iter() {
        assert_eq!(rate > 0.0, !(2..4).contains(&x) || z >= 4);
    }
    assert_eq!(rate[[0, 0, 0]], rate[[0, 0, 5]]);
    assert_refused(&rates("0.0"), conf, "must be positive");
}
