//! The Courant time step is the classical one, and stable.

use super::{PERIODIC, Run, assert_near, assert_refused};

const GRID: &str = "AC_ngrid = {4, 1, 2}\nAC_ds = {0.5, 0.001, 0.25}";

fn asking(limit: &str, arguments: &str) -> String {
    format!(
        "#include \"courant.h\"
        global output real dt
        Kernel measure() {{ i = globalVertexIdx.x - AC_nmin.x  limit_time_step({limit}) }}
        {PERIODIC} ComputeSteps step(sides) {{ measure()  dt = courant_time_step({arguments}) }}"
    )
}

#[test]
fn the_fastest_vertex_sets_the_time_step_and_a_flat_axis_does_not_count() {
    let all = 3.0 * 2.0 + 4.0 + 2.0 * 20f64.sqrt() + 2.0 * 0.1 * 20.0;
    for (limit, arguments, expected) in [
        ("real3(-1.0 * i, 7.0, 1.0), 2.0, 0.1", "0.5", 0.5 / all),
        ("hyperdiffusion_rate(0.5)", "1.0", 1.0 / (16.0 * 4160.0)),
        ("2.0", "0.5, 0.1", 0.1),
        ("2.0", "0.5, 3.0", 0.25),
        ("0.0", "0.5, 3.0", 3.0),
    ] {
        let dt = Run::new(&asking(limit, arguments), GRID, &["step"]).output("dt");
        assert_near(limit, dt / expected, 1.0, 1e-14);
    }
    assert_refused(&asking("0.0", "0.5"), GRID, "nothing limits the time step");
}

#[test]
fn a_courant_number_of_0_7_is_stable_at_the_highest_order_and_1_1_is_not() {
    let model = format!(
        "hostdefine STENCIL_ORDER 10
        #include \"general_operators.h\"\n#include \"integrators.h\"\n#include \"courant.h\"
        Field P, U  real courant, wind, c, nu
        Kernel init() {{ write(P, rand_uniform() - 0.5) }}
        Kernel measure() {{ limit_time_step(real3(wind, 0.0, 0.0), c, nu) }}
        Kernel substep(int stage, real dt) {{
            write(P, rk3(P, nu * laplace(P) - wind * derx(P) - c * derx(U), stage, dt))
            write(U, rk3(U, nu * laplace(U) - wind * derx(U) - c * derx(P), stage, dt))
        }}
        {PERIODIC} ComputeSteps start(sides) {{ init() measure() }}
        ComputeSteps step(sides) {{ for stage in 0:3 {{ substep(stage, courant_time_step(courant)) }} }}"
    );
    for [wind, c, nu] in [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]] {
        let peak = |courant: f64| {
            let conf = format!(
                "AC_ngrid = {{16, 1, 1}}; courant = {courant}; wind = {wind}; c = {c}; nu = {nu}"
            );
            let mut run = Run::new(&model, &conf, &["start"]);
            run.advance(40);
            run.peak("P")
        };
        assert!(peak(0.7) < 1.0);
        // Terms that add up peak at different wavelengths, which leaves room.
        assert!(wind + c + nu > 1 || peak(1.1) > 10.0);
    }
}
