//! The tables of curved and stretched grids, and solves on such grids.

use super::{Check, Sim, Verdict, advance, assert_refused, on_ranks, read, set_up, tabulate};
use alfven::ndarray::Array3;
use alfven::{Device, Distribution, ProcessGrid};
use std::f64::consts::PI;

pub fn checks() -> Vec<Check> {
    checks![
        the_default_tables_follow_the_power_law_on_any_ranks,
        vertices_give_the_same_tables_whoever_sets_them_on_any_ranks,
        vertices_that_are_missing_or_do_not_rise_are_refused,
        solves_take_few_iterations_on_curved_and_stretched_grids,
        a_solve_through_the_poles_has_the_same_bits_on_any_ranks,
    ]
}

const TABLES: &str = r#"
#include "stdlib/general_operators.h"
#include "stdlib/general_grid"
Field BELOW, FACE, SLOPE, TILDE, INV_R
Kernel lay_out() {
    s = globalVertexIdx.x - NGHOST
    AC_x[vertexIdx.x] = 1.0 + s * (s + 9) / 16.0
}
Kernel show() {
    write(BELOW, AC_r[vertexIdx.x - NGHOST])
    write(FACE, AC_x12[vertexIdx.x - 1])
    write(SLOPE, AC_mapping_func_derivative_x[vertexIdx.x + 1])
    write(TILDE, AC_mapping_func_tilde_x[vertexIdx.x])
    write(INV_R, AC_INV_R)
}
Kernel upright() { write(SLOPE, grid_inv_spacing().z) }
BoundConds none { periodic(BOUNDARY_YZ) }
ComputeSteps by_kernel(none) { lay_out() show() }
ComputeSteps step(none) { show() }
ComputeSteps along_z(none) { upright() }
"#;
const STRETCHED: &str =
    "AC_ngrid = {12, 1, 1}; AC_periodic_grid.x = false; AC_nonequidistant_grid.x = true";

fn shown(sim: &mut Sim, steps: &str) -> Verdict<Vec<Array3<f64>>> {
    advance(sim, steps, 1)?;
    let names = ["BELOW", "FACE", "SLOPE", "TILDE", "INV_R"];
    Ok(names
        .into_iter()
        .map(|name| read(sim, name))
        .collect::<Result<_, _>>()?)
}

fn the_default_tables_follow_the_power_law_on_any_ranks(device: Device) -> Verdict {
    for exponent in [0.5, 0.0] {
        let q = |s: f64| match exponent {
            0.0 => 4f64.powf(s / 11.0),
            _ => (1.0 + s / 11.0).powi(2),
        };
        let conf = format!(
            "{STRETCHED}; AC_first_gridpoint = {{1,0,0}}; AC_len = {{3,1,1}}; AC_power_law_mapping_exponent = {exponent}"
        );
        let slope = |s: f64| (q(s + 1e-4) - q(s - 1e-4)) / 2e-4;
        let tilde = |s: f64| (1.0 / slope(s + 1e-2) - 1.0 / slope(s - 1e-2)) / 2e-2;
        on_ranks(&set_up(TABLES, &conf, device)?, &[1, 3], |sim| {
            for (nth, found) in shown(sim, "step")?.into_iter().enumerate() {
                let expected = tabulate(sim.interior(), |[x, ..]| {
                    let s = x as f64 - 3.0;
                    [q(s - 3.0), q(s - 0.5), slope(s + 1.0), tilde(s), 1.0 / q(s)][nth]
                });
                let errors = &found - &expected;
                assert!(errors.iter().all(|it| it.abs() < 1e-5), "{nth}: {errors}");
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn vertices_give_the_same_tables_whoever_sets_them_on_any_ranks(device: Device) -> Verdict {
    let vertex = |s: i32| 1.0 + f64::from(s * (s + 9)) / 16.0;
    let vertices = Vec::from_iter((0..12).map(vertex));
    let builder = set_up(TABLES, STRETCHED, device)?;
    let by_conf = builder.clone().conf_text(format!("AC_x = {vertices:?}"));
    let expected = shown(&mut by_conf.build()?, "step")?;
    assert!((expected[2][[0, 0, 5]] - 21.0 / 16.0).abs() < 1e-14);
    on_ranks(&builder, &[1, 3], |sim| {
        assert_eq!(shown(sim, "by_kernel")?, expected);
        Ok(())
    })?;
    // On two ranks, a part with its ghosts is as long as the whole axis without.
    on_ranks(&builder, &[1, 2], |sim| {
        let table = sim.array::<f64>("AC_x")?;
        sim.write_array(table, &vertices)?;
        assert_eq!(shown(sim, "step")?, expected);
        let own = sim.read_array(table)?;
        sim.write_array(table, &(&own * 2.0))?;
        assert_eq!(shown(sim, "step")?[0], &expected[0] * 2.0);
        Ok(())
    })
}

fn vertices_that_are_missing_or_do_not_rise_are_refused(device: Device) -> Verdict {
    let conf = "AC_ngrid = {1, 1, 4}; AC_nonequidistant_grid.z = true; AC_len = {1, 1, 5}";
    let mut sim = set_up(TABLES, conf, device)?.build()?;
    assert_refused(
        advance(&mut sim, "along_z", 1),
        &["`upright`", "--load AC_z="],
    );
    let table = sim.array::<f64>("AC_z")?;
    for (vertices, why) in [
        ([0.0, 1.0, 1.0, 3.0], "vertex 2"),
        ([0.0, 1.0, f64::NAN, 3.0], "must rise"),
        ([0.0, 2.0, 4.0, 6.0], "`AC_len.z` is its period"),
        ([0.0, 0.01, 0.02, 3.0], "abruptly"),
    ] {
        assert_refused(sim.write_array(table, &vertices), &["`AC_z`", why]);
    }
    sim.write_array(table, &[0.0, 1.0, 2.5, 4.0])?;
    Ok(advance(&mut sim, "along_z", 1)?)
}

const SOLVE: &str = r#"
#include "stdlib/general_operators.h"
#include "stdlib/general_grid"
#include "stdlib/bc.h"
Field U, SOURCE, EXACT
real shift = 0.0, tolerance = 1e-10
between(AcBoundary faces, Field f) { for k in 1:NGHOST + 1 { f[ac_outward(k)] = f[ac_outward(1 - k)] } }
Kernel crowd() {
    if AC_nonequidistant_grid.y { AC_y[vertexIdx.y] = tanh(4.0 * (globalVertexIdx.y - NGHOST) / AC_nintervals.y - 2.0) }
}
Kernel fill() { write(EXACT, rand_uniform() + sin(0.2 * globalVertexIdx.x)) }
Kernel derive() { write(SOURCE, laplace(EXACT) - shift * EXACT) }
#define BOTH(condition) condition(U) condition(EXACT)
#define FIXED_X(f) ac_bc_sym(BOUNDARY_X, f, -1)
#define CLOSED_X(f) ac_bc_sym(BOUNDARY_X, f)
#define CLOSED_Y(f) ac_bc_sym(BOUNDARY_Y, f)
#define POLES(f) between(BOUNDARY_Y, f)
ComputeSteps step(walls) { crowd() fill() derive() solve_helmholtz(U, SOURCE, shift, tolerance) }
"#;

/// The conditions and the settings of a shell that reaches to half a cell from the poles.
fn shell([nx, ny, nz]: [u32; 3]) -> (&'static str, String) {
    let cell = PI / f64::from(ny);
    let conf = format!(
        "AC_coordinate_system = AC_SPHERICAL_COORDINATES; AC_periodic_grid = {{false, false, true}}
        AC_ngrid = {{{nx}, {ny}, {nz}}}; AC_first_gridpoint = {{0.1, {}, 0}}; AC_len = {{0.9, {}, 6.3}}",
        cell / 2.0,
        PI - cell
    );
    ("BOTH(FIXED_X) BOTH(POLES) periodic(BOUNDARY_Z)", conf)
}

fn solver(
    order: u32,
    (walls, conf): &(&str, String),
    device: Device,
) -> Verdict<alfven::Builder<super::Dynamic>> {
    let model =
        format!("hostdefine STENCIL_ORDER ({order})\n{SOLVE}\nBoundConds walls {{ {walls} }}");
    Ok(set_up(&model, conf, device)?.threads(1))
}

fn solves_take_few_iterations_on_curved_and_stretched_grids(device: Device) -> Verdict {
    let pipe = "AC_coordinate_system = AC_CYLINDRICAL_COORDINATES; AC_periodic_grid.x = false; AC_ngrid = {12, 16, 6}
        AC_first_gridpoint = {0.1, 0, 0}; AC_len = {0.9, 6.3, 1}; shift = 2";
    let duct = "AC_ngrid = {40, 33, 1}; AC_periodic_grid = {false, false, true}; AC_nonequidistant_grid = {true, true, false}
        AC_first_gridpoint = {0.01, 0, 0}; AC_len = {1, 1, 1}; AC_power_law_mapping_exponent = 0";
    for (order, problem) in [
        (6, shell([12, 16, 16])),
        (2, ("BOTH(CLOSED_X) periodic(BOUNDARY_YZ)", pipe.to_owned())),
        (4, ("BOTH(CLOSED_X) BOTH(CLOSED_Y)", duct.to_owned())),
    ] {
        let mut sim = solver(order, &problem, device)?.build()?;
        advance(&mut sim, "step", 1).map_err(|error| format!("{problem:?}: {error}"))?;
        let iterations: i32 = sim.get(sim.output("AC_solver_iterations")?)?;
        assert!(iterations <= 30, "{problem:?} took {iterations}");
        let errors = read(&mut sim, "U")? - read(&mut sim, "EXACT")?;
        let constant = errors.mean().filter(|_| order == 4).unwrap_or(0.0);
        let worst = errors
            .iter()
            .map(|it| (it - constant).abs())
            .max_by(f64::total_cmp);
        assert!(worst < Some(1e-4), "{problem:?} is off by {worst:?}");
    }
    Ok(())
}

fn a_solve_through_the_poles_has_the_same_bits_on_any_ranks(device: Device) -> Verdict {
    let builder = solver(2, &shell([5, 10, 6]), device)?.conf_text("tolerance = 1e-3");
    let solution = |mut sim: Sim| -> Verdict<_> {
        advance(&mut sim, "step", 1)?;
        Ok(read(&mut sim, "U")?.mapv(f64::to_bits))
    };
    let expected = solution(builder.clone().device(Device::Reference).build()?)?;
    let mut distribution = Distribution::default();
    distribution.process_grid = ProcessGrid::Exactly([1, 2, 2]);
    let builder = builder.distribution(distribution);
    let found = alfven::run_ranks(4, |comm| {
        solution(builder.clone().communicator(&comm).build()?)
    })?;
    assert_eq!(found[0], expected);
    Ok(())
}
