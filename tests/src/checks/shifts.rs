//! Shearing boundaries and the coordinates of Lagrangian grids. The values are worked out here, apart from the judge.

use super::engine::{advance, set_up};
use super::lattice::{Lattice, in_some_ways, variations_agree};
use super::{Check, Verdict};
use crate::steps::{Dice, Subject, Tested};
use alfven::Device;
use alfven_ir::Precision;
use std::array::from_fn;

pub fn checks(device: Device) -> Vec<Check> {
    let mut checks = checks![shear_is_refused_where_it_would_be_wrong];
    let everywhere = on_each_back_end![
        x_ghosts_slide_along_y,
        coordinates_gain_the_length_of_the_domain,
        random_models_with_shear_agree,
    ];
    checks.extend(everywhere(device));
    checks
}

/// The polynomial through the six vertices around `y`, by Neville's scheme.
fn interpolated(y: f64, value: impl Fn(i32) -> f64) -> f64 {
    let first = y.floor() as i32 - 2;
    let mut values: [f64; 6] = from_fn(|nth| value(first + nth as i32));
    for span in 1..6 {
        for nth in 0..6 - span {
            let share = (y - f64::from(first) - nth as f64) / span as f64;
            values[nth] += share * (values[nth + 1] - values[nth]);
        }
    }
    values[0]
}

/// `look` runs twice on the same F, and the second time must see the new displacement. That starts negative, and
/// ends beyond a whole turn. F also has more companions than share the lines at once.
fn x_ghosts_slide_along_y(tested: Tested) -> Verdict {
    const SIZE: [i32; 3] = [4, 7, 3];
    const TAPS: [[i32; 3]; 4] = [[-2, 0, 0], [1, 2, 0], [-1, -1, 1], [2, 0, -1]];
    let source = r#"
        hostdefine STENCIL_ORDER (4)
        #include "stdlib/bc.h"
        Field F[9], SEEN
        Stencil around { [0][0][-2] = 0.25, [0][2][1] = 0.25, [1][-1][-1] = 0.25, [-1][0][2] = 0.25 }
        Kernel fill() {
            at = globalVertexIdx - AC_nmin
            for n in 0:9 { write(F[n], 0.125 * ((at.x + at.y * at.y + 7 * at.z + n) % 11)) }
        }
        Kernel look() { write(SEEN, 0.5 * SEEN + around(F[0])) }
        Kernel stir() { for n in 0:9 { write(F[n], around(F[n])) } }
        BoundConds sides { ALONG_Z periodic(BOUNDARY_XY) }
        ComputeSteps init(sides) {
            fill()
            AC_shear_delta_y = -2.375
        }
        ComputeSteps step(sides) {
            look()
            AC_shear_delta_y += 3.6875
            look()
            stir()
        }"#;
    let mirrors = "for_all(BOUNDARY_Z)";
    let for_all = "for_all(AcBoundary faces) { for n in 0:9 { ac_bc_sym(faces, F[n]) } }";
    for (wraps, precision) in [(true, Precision::F32), (false, Precision::F64)] {
        let source = source.replace(
            "ALONG_Z",
            if wraps {
                "periodic(BOUNDARY_Z)"
            } else {
                mirrors
            },
        );
        let conf = format!(
            "AC_ngrid = {{4,7,3}}\nAC_ds = {{1.0,0.5,1.0}}\nAC_shear = true\nAC_periodic_grid = {{true,true,{wraps}}}"
        );
        let mut subject = Subject::new(&format!("{source}\n{for_all}"), &conf, 2);
        subject.precision = precision;
        let state = in_some_ways(&subject, tested, &[[2, 2, 2], [1, 3, 1], [4, 1, 1]])?;

        let around = |field: &Lattice, vertex: [i32; 3], delta: f64| -> f64 {
            let tap = |offset: [i32; 3]| {
                let [x, y, z] = from_fn(|axis| vertex[axis] + offset[axis]);
                let z = if wraps { z } else { 2 - (2 - z.abs()).abs() };
                let slid = f64::from(y) + f64::from(x.div_euclid(SIZE[0])) * delta / 0.5;
                0.25 * interpolated(slid, |y| field.wrapped([x, y, z]))
            };
            TAPS.into_iter().map(tap).sum()
        };
        let label = |n| move |[x, y, z]: [i32; 3]| 0.125 * f64::from((x + y * y + 7 * z + n) % 11);
        let mut fields = [0, 8].map(|n| Lattice::new(SIZE, label(n)));
        let (mut seen, mut delta) = (Lattice::new(SIZE, |_| 0.0), -2.375);
        for _ in 0..subject.steps {
            for more in [0.0, 3.6875] {
                delta += more;
                seen = Lattice::new(SIZE, |at| 0.5 * seen[at] + around(&fields[0], at, delta));
            }
            fields = fields.map(|old| Lattice::new(SIZE, |at| around(&old, at, delta)));
        }
        for (field, name) in fields.iter().chain([&seen]).zip(["F_0", "F_8", "SEEN"]) {
            field.require(&state, name, precision)?;
        }
    }
    Ok(())
}

/// z is shorter than its ghosts, so it wraps twice. Where y has walls, they hold its coordinate at 0.
fn coordinates_gain_the_length_of_the_domain(tested: Tested) -> Verdict {
    const SIZE: [i32; 3] = [5, 4, 2];
    const SPACING: [f64; 3] = [0.5, 1.0, 2.0];
    const TAPS: [[i32; 3]; 3] = [[-3, 1, 0], [2, 0, 3], [0, -2, -3]];
    let source = r#"
        #include "stdlib/bc.h"
        Field3 SEEN
        Stencil around { [0][1][-3] = 0.25, [3][0][2] = 0.25, [-3][-2][0] = 0.5 }
        Kernel fill() { write(AC_COORDS, (globalVertexIdx - AC_nmin) * AC_ds) }
        Kernel look() { write(SEEN, real3(around(AC_COORDS.x), around(AC_COORDS.y), around(AC_COORDS.z))) }
        Kernel drift() { write(AC_COORDS, AC_COORDS + 0.25 * SEEN) }
        BoundConds sides { periodic(BOUNDARY_XZ) ALONG_Y }
        ComputeSteps init(sides) { fill() }
        ComputeSteps step(sides) { look() sides() drift() }"#;
    let walls = "ac_const_bc(BOUNDARY_Y, AC_COORDS, 0.0)";
    for (wraps, precision) in [(true, Precision::F64), (false, Precision::F32)] {
        let source = source.replace(
            "ALONG_Y",
            if wraps { "periodic(BOUNDARY_Y)" } else { walls },
        );
        let conf = format!(
            "AC_ngrid = {{5,4,2}}\nAC_ds = {{0.5,1.0,2.0}}\nAC_periodic_grid = {{true,{wraps},true}}"
        );
        let mut subject = Subject::new(&source, &conf, 2);
        (subject.precision, subject.defines) = (precision, &["AC_LAGRANGIAN_GRID=1"]);
        let state = in_some_ways(&subject, tested, &[[2, 2, 2], [4, 1, 1]])?;

        for (axis, name) in ["AC_COORDS_X", "AC_COORDS_Y", "AC_COORDS_Z"]
            .into_iter()
            .enumerate()
        {
            let mut field = Lattice::new(SIZE, |at| f64::from(at[axis]) * SPACING[axis]);
            for _ in 0..subject.steps {
                let tap = |vertex: [i32; 3], offset: [i32; 3]| {
                    let at: [i32; 3] = from_fn(|axis| vertex[axis] + offset[axis]);
                    let whole_turns = at[axis] - at[axis].rem_euclid(SIZE[axis]);
                    match wraps || (0..SIZE[1]).contains(&at[1]) {
                        true => field.wrapped(at) + f64::from(whole_turns) * SPACING[axis],
                        false => 0.0,
                    }
                };
                field = Lattice::new(SIZE, |at| {
                    let [a, b, c] = TAPS.map(|offset| tap(at, offset));
                    field[at] + 0.25 * (0.25 * a + 0.25 * b + 0.5 * c)
                });
            }
            field.require(&state, name, precision)?;
        }
    }
    Ok(())
}

/// The displacement grows before some calls of the step. Grids on which shear is refused go without.
fn random_models_with_shear_agree(tested: Tested) -> Verdict {
    variations_agree(tested, |subject, dice: &Dice| {
        let is_too_thin = subject.conf.contains("AC_ngrid = {2,");
        subject.conf += &format!("\nAC_shear = {}\nAC_shear_delta_y = 0.3", !is_too_thin);
        let (head, steps) = (subject.source.split_once("ComputeSteps step")).expect("it has one");
        let sheared = |line: &str| match line.ends_with(')') && dice.one_in(3) {
            true => format!("{line}\nAC_shear_delta_y += 0.7\n"),
            false => format!("{line}\n"),
        };
        let steps = String::from_iter(steps.lines().map(sheared));
        subject.source = format!("{head}ComputeSteps step{steps}");
    })
}

fn shear_is_refused_where_it_would_be_wrong(device: Device) -> Verdict {
    let refusal = |bounds: &str, step: &str, conf: &str| {
        let model = format!(
            "#include \"stdlib/solvers.h\"\n#include \"stdlib/bc.h\"\nField F, G
            Kernel look() {{ write(G, neighbour(F, 1, 0, 0)) }}
            BoundConds sides {{ {bounds} }}
            ComputeSteps step(sides) {{ {step} }}"
        );
        let attempt = || -> Verdict {
            let mut sim = set_up(&model, &format!("AC_shear = true\n{conf}"), device)?.build()?;
            Ok(advance(&mut sim, "step", 1)?)
        };
        attempt().map_or_else(|error| error.to_string(), |()| "it runs".to_owned())
    };
    let (all, cube) = ("periodic(BOUNDARY_XYZ)", "AC_ngrid = {4,4,4}");
    let stretched = "AC_ngrid = {4,4,4}\nAC_nonequidistant_grid = {false,true,false}";
    for (bounds, step, conf, words) in [
        (
            "periodic(BOUNDARY_XZ)",
            "look()",
            cube,
            "x periodic and not y",
        ),
        (all, "solve_poisson(F, G, 0.1)", cube, "shearing boundary"),
        (all, "look()", "AC_ngrid = {2,4,4}", "fewer vertices"),
        (all, "look()", stretched, "y is stretched"),
        (all, "look()", "AC_ngrid = {2,1,4}", "it runs"),
    ] {
        let refusal = refusal(bounds, step, conf);
        assert!(refusal.contains(words), "{step} with {conf}: {refusal}");
    }
    Ok(())
}
