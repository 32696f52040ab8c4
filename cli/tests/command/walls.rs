//! A step that ends with a wall vertex off its condition is warned of, with the cure.

use crate::{Desk, errors, in_package};

const RUN: &str = "run m.ac --set AC_ngrid={8,1,1} --set AC_periodic_grid={false,true,true} \
                   --backend reference --steps 3 --every 1 --out o --overwrite";

const MODEL: &str = r#"hostdefine STENCIL_ORDER (2)
    #include "stdlib/bc.h"
    Field U
    gmem real given[1] = [2.0]
    hold(AcBoundary faces, Field f) {
        b = get_boundary(get_normal(faces))
        f[b.x][b.y][b.z] = given[0]
    }
    Kernel heat() { write(U, U + 1.0) }
    BoundConds plates { CONDITION }
    ComputeSteps step(plates) { heat() }
    ComputeSteps cured(plates) { heat() plates() }"#;

#[test]
fn a_wall_that_its_condition_would_change_is_warned_of_once() {
    let desk = Desk::new();
    for (condition, wall) in [
        ("ac_bc_sym(BOUNDARY_X, U, -1)", 0.0),
        ("hold(BOUNDARY_X_TOP, U)", 2.0),
    ] {
        desk.write("m.ac", MODEL.replace("CONDITION", condition));
        for ranks in [1, 2] {
            let run = format!("{RUN} --ranks {ranks}");
            let said = desk.notes(&run, "end the `ComputeSteps` with `plates()`");
            assert_eq!(said.matches("`U` up to 1.000e0").count(), 1, "{said}");
            assert_eq!(desk.field("o", "U")[7], wall + 1.0);

            assert_no_warning(&desk, &format!("{run} --step cured"));
            assert_eq!(desk.field("o", "U")[6..], [3.0, wall]);
        }
    }
    desk.write(
        "m.ac",
        MODEL.replace("CONDITION", "ac_bc_sym(BOUNDARY_X, U)"),
    );
    assert_no_warning(&desk, RUN);
}

#[track_caller]
fn assert_no_warning(desk: &Desk, line: &str) {
    let output = desk.command(line).output().unwrap();
    let said = errors(&output);
    assert!(
        output.status.success() && !said.contains("warning"),
        "{line}\n{said}"
    );
}

#[test]
fn no_example_with_walls_is_warned_of() {
    let (desk, mut walled) = (Desk::new(), 0);
    for entry in std::fs::read_dir(in_package("../examples")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let model = std::fs::read_to_string(in_package(&format!("../examples/{name}/model.ac")));
        if model.is_ok_and(|model| model.contains("bc.h")) {
            desk.copy_in(&format!("../examples/{name}"), &name);
            assert_no_warning(
                &desk,
                &format!("run {name} --backend reference --steps 2 --out {name}/out"),
            );
            walled += 1;
        }
    }
    assert!(walled >= 2);
}
