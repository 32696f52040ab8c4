//! Features that compile but are not built are refused where, and only where, a run would be wrong.

use super::{PERIODIC, Run, assert_refused};

const GRID: &str = "AC_ngrid = {4, 4, 4}";

fn runs(model: &str, conf: &str) {
    Run::new(model, conf, &["step"]);
}

#[test]
fn lagrangian_coordinates_are_refused_across_a_periodic_boundary_of_their_own_axis() {
    // The prelude declares `AC_COORDS` before the model's text, so the macro must come from `-D`.
    let attempt = |value: &str, bounds: &str, conf: &str| {
        let model = format!(
            "#include \"derivs.h\"\n#include \"bc.h\"\nField F {bounds}
            Kernel k(Field f) {{ write(F, {value}) }}
            ComputeSteps step(sides) {{ k(AC_COORDS.y) }}"
        );
        Run::attempt_with(&model, &["AC_LAGRANGIAN_GRID=1"], conf, &["step"]).err()
    };
    for wrong in [
        "derx(AC_COORDS.x)",
        "dery(f)",
        "AC_COORDS.z[vertexIdx.x][vertexIdx.y][vertexIdx.z + 1]",
    ] {
        let error = attempt(wrong, PERIODIC, GRID).unwrap_or_default();
        assert!(error.contains("AC_LAGRANGIAN_GRID"), "{wrong}: {error}");
    }
    for sound in [
        "value(AC_COORDS.x)",
        "dery(AC_COORDS.x)",
        "derx(f)",
        "derx(F)",
    ] {
        assert_eq!(attempt(sound, PERIODIC, GRID), None, "{sound}");
    }
    assert_eq!(attempt("dery(f)", PERIODIC, "AC_ngrid = {4, 1, 4}"), None);
    let walls = "BoundConds sides { periodic(BOUNDARY_XZ) ac_bc_a2(BOUNDARY_Y, AC_COORDS) }";
    let conf = format!("{GRID}\nAC_periodic_grid = {{true, false, true}}");
    assert_eq!(attempt("dery(f)", walls, &conf), None);
}

#[test]
fn a_multigrid_stencil_is_refused_while_it_holds_placeholders() {
    let model = |centre: f64| {
        format!(
            "Field F  bool coarse = true
            Stencil gmg_laplace_level_1_r1 {{ [0][0][-1] = -1.0, [0][0][0] = {centre:?}, [0][0][1] = -1.0 }}
            Kernel k() {{ write(F, coarse ? gmg_laplace_level_1_r1(F) : 0.0) }}
            {PERIODIC} ComputeSteps step(sides) {{ k() }}"
        )
    };
    assert_refused(&model(-1.0), GRID, "multigrid");
    runs(&model(-1.0), &format!("{GRID}\ncoarse = false"));
    runs(&model(2.0), GRID);
}

#[test]
fn the_refusal_of_multigrid_points_to_the_solver() {
    let head = "#include \"geometric_multigrid.h\"\nField F";
    let model = super::probe(head, "", &["gmg_laplace(F, 1)"]);
    assert_refused(&model, GRID, "solve_poisson");
}
