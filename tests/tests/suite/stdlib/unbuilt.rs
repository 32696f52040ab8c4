//! Features that compile but are not built are refused where, and only where, a run would be wrong.

use super::{PERIODIC, Run, assert_refused};

const GRID: &str = "AC_ngrid = {4, 4, 4}";

fn runs(model: &str, conf: &str) {
    Run::new(model, conf, &["step"]);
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
