//! What depends on the shape of a cell, on grids whose radius grows by a fixed factor from vertex to vertex.

use std::f64::consts::PI;

use super::{Run, assert_near, assert_refused};

/// The radius is 2 to the power of the index. The second angle or height starts at 0, in steps of 0.25.
const GRID: &str = "AC_ngrid = {3, 3, 4}
    AC_periodic_grid = {false, false, true}
    AC_first_gridpoint = {1, 0.5, 0}
    AC_ds = {1.5, 0.5, 0.25}
    AC_nonequidistant_grid = {true, false, false}
    AC_power_law_mapping_exponent = 0";

/// The value of each expression at the middle vertex, where r is 2 and the first angle is 1.
fn measure<const N: usize>(system: &str, header: &str, expressions: [&str; N]) -> (Run, [f64; N]) {
    let conf = format!("{GRID}\nAC_coordinate_system = AC_{system}_COORDINATES");
    let mut run = Run::new(&model(header, &expressions), &conf, &["step"]);
    let values = std::array::from_fn(|at| run.read(&format!("OUT_{at}"))[[1, 1, 1]]);
    (run, values)
}

fn model(header: &str, expressions: &[&str]) -> String {
    let head = format!("hostdefine STENCIL_ORDER 2\n#include \"bc.h\"\n{header}\nField RAMP, ZERO");
    let setup = "write(RAMP, dot(vertexIdx, real3(1, 2, 3)))";
    super::probe(&head, setup, expressions).replace(
        "periodic(BOUNDARY_XYZ)",
        "periodic(BOUNDARY_Z) ac_bc_a2(BOUNDARY_XY)",
    )
}

#[test]
fn slope_limited_diffusion_weighs_each_face_by_its_area() {
    let fluxes = "sld_fluxes(sld_flux(1.0, 5.0), sld_flux(2.0, 7.0), sld_flux(3.0, 4.0))";
    let divergence = format!("get_slope_limited_divergence({fluxes})");
    let heat = format!("get_slope_limited_heating({fluxes}, RAMP, ZERO)");
    let (inner, outer, sine) = (2_f64.sqrt(), 8_f64.sqrt(), 1_f64.sin());
    // The net flux along x and along y, and the lengths of a unit of y and of z.
    for (system, radial, polar, [y, z]) in [
        ("CARTESIAN", 4.0, 5.0, [1.0, 1.0]),
        ("CYLINDRICAL", (5.0 * outer - inner) / 2.0, 5.0, [2.0, 1.0]),
        (
            "SPHERICAL",
            (5.0 * 8.0 - 2.0) / 4.0,
            (7.0 * 1.25_f64.sin() - 2.0 * 0.75_f64.sin()) / sine,
            [2.0, 2.0 * sine],
        ),
    ] {
        let (_, actual) = measure(
            system,
            "#include \"slope_limited_diffusion.h\"",
            [&divergence, &heat],
        );
        let expected = radial / (outer - inner) + polar / (0.5 * y) + 1.0 / (0.25 * z);
        assert_near(system, actual[0], expected, 1e-12);
        // The radius grows at r ln 2 for each vertex, and the upper face takes the next vertex's rate.
        let radial = (1.0 / 2.0 + 5.0 / 4.0) / 2_f64.ln();
        let expected = 0.5 * (radial + 9.0 * 2.0 / (0.5 * y) + 7.0 * 3.0 / (0.25 * z));
        assert_near(system, actual[1], expected, 1e-12);
    }
}

#[test]
fn chebyshev_factors_follow_the_sides_of_the_cell() {
    let (_, [omega]) = measure(
        "SPHERICAL",
        "#include \"poisson.h\"",
        ["initial_sor_omega()"],
    );
    let sides = [2.0 * 2_f64.ln(), 2.0 * 0.5, 2.0 * 1_f64.sin() * 0.25];
    let [x, y, z] = sides.map(|side| side.powi(-2));
    let radius = ((x + y) * (PI / 3.0).cos() + z * (PI / 4.0).cos()) / (x + y + z);
    assert_near("omega", omega, 1.0 / (1.0 - radius * radius / 2.0), 1e-13);
}

#[test]
fn a_sink_attracts_and_swallows_only_what_flows_inward_at_the_inner_wall() {
    let header = "#include \"sink_particle.h\"
        real AC_central_sink_particle_mass = 6.0
        swallow() { calculate_sink_particle_rhs(vertexIdx.z == AC_nmin.z ? 1.0 : -2.0, 3.0)  return 0.0 }";
    let calls = ["force_from_sink_particle(10.0).x", "swallow()"];
    let (mut run, [force, _]) = measure("SPHERICAL", header, calls);
    assert_near("the force", force, -15.0, 1e-13);
    let area = 3.0 * 0.25 * 0.5 * [0.5_f64, 1.0, 1.5].map(f64::sin).iter().sum::<f64>();
    let swallowed = run.output("AC_central_sink_particle_rhs");
    assert_near("the inflow", swallowed, 6.0 * area, 1e-13);
    assert_refused(&model(header, &calls), GRID, "the sink particle needs");
}
