//! Curved and stretched grids: vertices from a file, restarts, and the coordinates of the output.

use crate::Desk;
use alfven::CoordinateSystem;

const MODEL: &str = "hostdefine STENCIL_ORDER (2)
#include \"stdlib/general_operators.h\"
#include \"stdlib/general_grid\"
#include \"stdlib/bc.h\"
Field HEIGHT, SLOPE
Kernel mark() { write(HEIGHT, grid_position().z) }
Kernel measure() { write(SLOPE, derz(HEIGHT)) }
BoundConds slab { periodic(BOUNDARY_XY) ac_prescribed_derivative(BOUNDARY_Z, HEIGHT, 1.0) }
ComputeSteps init(slab) { mark() }
ComputeSteps step(slab) { measure() }";
const RUN: &str =
    "run m.ac --backend reference --set AC_ngrid={2,1,5} --set AC_periodic_grid.z=false";
const HEIGHTS: [f64; 5] = [0.0, 1.0, 3.0, 7.0, 15.0];

fn stretched() -> (Desk, String) {
    let desk = Desk::with_model(MODEL);
    desk.write(
        "z.csv",
        "level,z (m)\r\n0,0\r\n1,1\r\n2,3\r\n3,7\r\n4,15\r\n",
    );
    (desk, format!("{RUN} --set AC_nonequidistant_grid.z=true"))
}

fn last_number(desk: &Desk, file: &str) -> f64 {
    let bytes = std::fs::read(desk.path(file)).unwrap();
    f64::from_le_bytes(*bytes.last_chunk().unwrap())
}

#[test]
fn vertices_from_a_file_reach_the_operators_the_output_and_a_restart_on_other_ranks() {
    let (desk, run) = stretched();
    desk.write("points.csv", "0.5,0,9.5\n");
    desk.write("amounts.csv", "0\n8\n");
    desk.succeeds(&format!(
        "{run} --load AC_z=z.csv --steps 1 --out a --ranks 2"
    ));
    let samples = "--probe HEIGHT:points.csv --source SLOPE:points.csv:amounts.csv";
    desk.succeeds(&format!("{run} --restart a --steps 1 --out b {samples}"));
    assert_eq!(desk.snapshot("b").coordinates()[2], HEIGHTS);
    assert!(desk.text("b/run.xdmf").contains(">0.0 1.0 3.0 7.0 15.0<"));
    assert_eq!(last_number(&desk, "b/probes/HEIGHT.npy"), 9.5);
    let slopes = desk.field("b", "SLOPE").into_iter().step_by(2);
    let mut pairs = slopes.zip([1.0, 1.0, 1.0, 6.5, 3.5]);
    assert!(pairs.all(|(found, expected)| (found - expected).abs() < 1e-14));
}

#[test]
fn what_would_take_a_stretched_grid_for_an_even_one_is_refused() {
    let (desk, run) = stretched();
    let loaded = format!("{run} --load AC_z=z.csv --steps 1");
    desk.succeeds(&format!("{loaded} --out a"));
    desk.refuses(
        &format!("{loaded} --out b --spectrum SLOPE"),
        "a spectrum needs a uniform",
    );
    desk.refuses(
        &format!("{loaded} --out b --project SLOPE:z"),
        "a line of sight needs a uniform",
    );
    desk.refuses(
        &format!("{loaded} --set AC_ngrid.z=6"),
        "each of the 6 vertices",
    );
    desk.refuses(
        &format!("{run} --restart a --regrid --set AC_ngrid.z=9 --steps 1"),
        "cannot change the size of z",
    );
    let output = desk
        .command(&format!("{RUN} --load AC_z=z.csv --steps 1"))
        .output();
    assert!(crate::errors(&output.unwrap()).contains("set `AC_nonequidistant_grid.z = true`"));
}

#[test]
fn the_snapshots_of_a_curved_grid_share_one_file_of_cartesian_points() {
    use std::os::unix::fs::MetadataExt;
    let desk = Desk::with_model(MODEL);
    desk.succeeds(&format!(
        "{RUN} --set AC_coordinate_system=AC_SPHERICAL_COORDINATES --set AC_first_gridpoint={{2,1,0}} --steps 1 --every 1 --out a"
    ));
    assert_eq!(
        desk.snapshot("a").coordinate_system(),
        CoordinateSystem::Spherical
    );
    let points = "a/latest/state/grid-points.npy";
    assert!((last_number(&desk, points) - 3.0 * 1f64.cos()).abs() < 1e-15);
    assert_eq!(desk.path(points).metadata().unwrap().nlink(), 2);
    assert!(
        desk.text("a/latest/fields.xdmf")
            .contains(">state/grid-points.npy<")
    );
}
