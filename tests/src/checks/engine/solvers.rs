//! `solve_poisson` and `solve_helmholtz`, judged by a residual that a kernel of the model's own computes.

use super::{Check, Sim, Verdict, advance, assert_refused, read, set_up, set_up_in};
use alfven::ndarray::Array3;
use alfven::{Device, Distribution};
use alfven_ir::Precision;
use fastrand::Rng;
use std::fmt::Write;

pub fn checks() -> Vec<Check> {
    checks![
        random_problems_are_solved_in_few_iterations,
        iterations_do_not_grow_with_the_grid,
        a_periodic_grid_takes_one_iteration,
        a_solve_has_the_same_bits_on_any_ranks_and_on_the_interpreter,
        a_solve_starts_from_the_present_values,
        a_source_that_vanishes_beside_the_walls_is_no_obstacle,
        what_cannot_be_solved_is_refused_with_the_name_of_the_field,
        a_model_sees_nothing_of_the_solver_and_may_have_its_own,
    ]
}

/// Each condition as the end of its call, with whether it fixes the wall vertex and whether it admits a constant.
const CONDITIONS: [(&str, bool, bool); 8] = [
    ("ac_bc_sym(FACE, U, -1)", true, false),
    ("ac_bc_sym(FACE, U)", false, true),
    ("ac_prescribed_derivative(FACE, U, 0.5)", false, true),
    ("ac_const_bc(FACE, U, 2.0)", false, false),
    ("between(FACE, U, 1.0)", false, true),
    ("between(FACE, U, -1.0)", false, false),
    ("patches(FACE, U)", true, false),
    ("cooling(FACE, U)", false, false),
];
const FIXED: usize = 0;
const CLOSED: usize = 1;

const MODEL: &str = r#"
#include "stdlib/operators.h"
#include "stdlib/bc.h"
Field U, SOURCE, LEFT
real shift = 0.0, tolerance = 1e-10, loudness = 1.0, level = 1.0

between(AcBoundary faces, Field f, real parity) {
    for k in 1:NGHOST + 1 { f[ac_outward(k)] = parity * f[ac_outward(1 - k)] }
}
patches(AcBoundary faces, Field f) {
    if (globalVertexIdx.x + globalVertexIdx.y + globalVertexIdx.z) % 7 < 3 { f[ac_outward(0)] = 0.01 }
    else { f[ac_outward(0)] = -0.02 }
    ac_bc_a2(faces, f)
}
cooling(AcBoundary faces, Field f) {
    for k in 1:NGHOST + 1 { f[ac_outward(k)] = f[ac_outward(-k)] - 0.3 * k * (f[ac_outward(0)] - 1.0) }
}
radiating(AcBoundary faces, Field f) {
    for k in 1:NGHOST + 1 { f[ac_outward(k)] = f[ac_outward(-k)] - pow(f[ac_outward(0)], 4.0) }
}
spotted(AcBoundary faces, Field f) { ac_bc_sym(faces, f, globalVertexIdx.y % 2 == 0 ? 1 : -1) }

Kernel fill() { write(SOURCE, loudness * (rand_uniform() + sin(0.2 * globalVertexIdx.x)) + level) }
fixed_boundary Kernel judge() { write(LEFT, laplace(U) - shift * U - SOURCE) }
ComputeSteps init(walls) { fill() }
ComputeSteps step(walls) { solve_helmholtz(U, SOURCE, shift, tolerance) judge() }
"#;

#[derive(Clone, Debug)]
struct Problem {
    order: u32,
    size: [usize; 3],
    spacing: [f64; 3],
    /// Positions among the [`CONDITIONS`], unless the axis is periodic.
    walls: [Option<[usize; 2]>; 3],
    shift: f64,
}

impl Problem {
    fn cube(order: u32, size: [usize; 3], walls: Option<[usize; 2]>) -> Self {
        Problem {
            order,
            size,
            spacing: [1.0; 3],
            walls: size.map(|points| walls.filter(|_| points > 1)),
            shift: 0.0,
        }
    }

    fn random(rng: &mut Rng) -> Self {
        let first = rng.usize(..3);
        let size = [0, 1, 2].map(|axis| match axis == first || rng.u8(..4) > 0 {
            true => rng.usize(4..24),
            false => 1,
        });
        let mut walls = || [0; 2].map(|_| rng.usize(..CONDITIONS.len()));
        let walls = size.map(|points| Some(walls()).filter(|_| points > 1));
        Problem {
            order: [2, 4, 6][rng.usize(..3)],
            size,
            spacing: [0; 3].map(|_| [0.1, 0.1, 0.13, 0.2, 1.0][rng.usize(..5)]),
            walls: walls.map(|walls| walls.filter(|_| rng.u8(..3) > 0)),
            shift: [0.0, 0.0, 0.01, 300.0][rng.usize(..4)],
        }
    }

    fn model(&self) -> String {
        let mut text = format!(
            "hostdefine STENCIL_ORDER ({})\n{MODEL}\nBoundConds walls {{\n",
            self.order
        );
        for (walls, axis) in self.walls.iter().zip(["X", "Y", "Z"]) {
            let Some(walls) = walls else {
                _ = writeln!(text, "periodic(BOUNDARY_{axis})");
                continue;
            };
            for (&kind, end) in walls.iter().zip(["BOT", "TOP"]) {
                let call = CONDITIONS[kind]
                    .0
                    .replace("FACE", &format!("BOUNDARY_{axis}_{end}"));
                _ = writeln!(text, "{call}");
            }
        }
        text + "}\n"
    }

    fn conf(&self) -> String {
        let periodic = self.walls.map(|walls| walls.is_none());
        let text = format!(
            "AC_ngrid = {:?}\nAC_ds = {:?}\nAC_periodic_grid = {periodic:?}\nshift = {:?}\n",
            self.size, self.spacing, self.shift
        );
        text.replace('[', "{").replace(']', "}")
    }

    fn start(&self, more: &str, device: Device) -> Verdict<Sim> {
        let mut sim = set_up(&self.model(), &self.conf(), device)?
            .conf_text(more)
            .threads(1)
            .build()?;
        advance(&mut sim, "init", 1)?;
        Ok(sim)
    }

    fn is_singular(&self) -> bool {
        let mut kinds = self.walls.iter().flatten().flatten();
        self.shift == 0.0 && kinds.all(|&kind| CONDITIONS[kind].2)
    }

    /// The L2 norm of a field over the vertices that have an equation, without any part that none can remove.
    fn norm(&self, field: &Array3<f64>) -> f64 {
        let is_free = |(z, y, x): (usize, usize, usize)| {
            (0..3).all(|axis| {
                let [low, high] = self.walls[axis]
                    .map_or([false; 2], |walls| walls.map(|kind| CONDITIONS[kind].1));
                (usize::from(low)..self.size[axis] - usize::from(high)).contains(&[x, y, z][axis])
            })
        };
        let mean = field.mean().filter(|_| self.is_singular()).unwrap_or(0.0);
        let free = field.indexed_iter().filter(|&(index, _)| is_free(index));
        free.map(|(_, value)| (value - mean).powi(2))
            .sum::<f64>()
            .sqrt()
    }

    /// Solves it to 1e-10, checks that, and returns the iterations.
    fn solve(&self, device: Device) -> Verdict<i32> {
        let mut sim = self.start("", device)?;
        let source = read(&mut sim, "SOURCE")?;
        advance(&mut sim, "step", 1).map_err(|error| format!("{self:?}: {error}"))?;
        assert_eq!(read(&mut sim, "SOURCE")?, source);
        let residual = self.norm(&read(&mut sim, "LEFT")?) / self.norm(&source);
        let told: f64 = sim.get(sim.output("AC_solver_residual")?)?;
        assert!(
            told <= 1e-10 && (residual - told).abs() < 0.2 * told + 1e-12,
            "{self:?}: {residual:e}, {told:e}"
        );
        if self.is_singular() {
            let solution = read(&mut sim, "U")?;
            let mean = solution.mean().unwrap_or(f64::NAN);
            assert!(
                mean.abs() < 1e-14 * self.norm(&solution),
                "{self:?}: {mean:e}"
            );
        }
        iterations(&mut sim)
    }

    fn most_iterations(&self) -> i32 {
        if self.order == 2 { 15 } else { 30 }
    }
}

fn iterations(sim: &mut Sim) -> Verdict<i32> {
    Ok(sim.get(sim.output("AC_solver_iterations")?)?)
}

fn random_problems_are_solved_in_few_iterations(device: Device) -> Verdict {
    for seed in 0..12 {
        let problem = Problem::random(&mut Rng::with_seed(seed));
        let iterations = problem.solve(device)?;
        assert!(
            iterations <= problem.most_iterations(),
            "{problem:?} took {iterations}"
        );
    }
    Ok(())
}

fn iterations_do_not_grow_with_the_grid(device: Device) -> Verdict {
    for (order, walls) in [(2, Some([CLOSED; 2])), (6, Some([FIXED, CLOSED]))] {
        let [few, many] =
            [[17, 14, 1], [257, 198, 1]].map(|size| Problem::cube(order, size, walls));
        let (few, most, many) = (
            few.solve(device)?,
            many.most_iterations(),
            many.solve(device)?,
        );
        assert!(many <= most.min(few + 2), "{few} iterations became {many}");
    }
    Ok(())
}

fn a_periodic_grid_takes_one_iteration(device: Device) -> Verdict {
    for (order, size, shift) in [
        (2, [1, 37, 1], 0.0),
        (4, [12, 1, 7], 2.5),
        (6, [5, 8, 6], 0.0),
        (6, [9, 4, 1], -0.7),
    ] {
        let problem = Problem {
            spacing: [0.5, 1.0, 0.8],
            shift,
            ..Problem::cube(order, size, None)
        };
        assert_eq!(problem.solve(device)?, 1, "{problem:?}");
    }
    Ok(())
}

fn a_solve_has_the_same_bits_on_any_ranks_and_on_the_interpreter(device: Device) -> Verdict {
    let walled = Problem {
        walls: [Some([FIXED, 7]), None, Some([4, FIXED])],
        spacing: [0.1, 0.3, 0.1],
        ..Problem::cube(2, [5, 7, 9], None)
    };
    let closed = Problem {
        walls: [None, Some([CLOSED, 2]), None],
        ..Problem::cube(4, [11, 9, 1], None)
    };
    let trials = [
        (walled, Precision::F64, [[5, 1, 1], [1, 2, 2]]),
        (closed, Precision::F32, [[3, 1, 1], [2, 2, 1]]),
        (
            Problem::cube(2, [6, 5, 4], None),
            Precision::F64,
            [[3, 1, 1], [1, 2, 2]],
        ),
        (
            Problem::cube(2, [70, 1, 1], None),
            Precision::F32,
            [[2, 1, 1], [3, 1, 1]],
        ),
    ];
    for (problem, precision, process_grids) in trials {
        let builder = set_up_in(precision, &problem.model(), &problem.conf(), device)?;
        let builder = builder.conf_text("tolerance = 1e-4").threads(1);
        let solution = |mut sim: Sim| -> Verdict<_> {
            advance(&mut sim, "init", 1)?;
            advance(&mut sim, "step", 1)?;
            Ok(read(&mut sim, "U")?.mapv(f64::to_bits))
        };
        let expected = solution(builder.clone().device(Device::Reference).build()?)?;
        assert_eq!(solution(builder.clone().build()?)?, expected);
        for process_grid in process_grids {
            let mut distribution = Distribution::default();
            distribution.process_grid = alfven::ProcessGrid::Exactly(process_grid);
            let builder = builder.clone().distribution(distribution);
            let found = alfven::run_ranks(process_grid.iter().product(), |comm| {
                solution(builder.clone().communicator(&comm).build()?)
            })?;
            assert_eq!(found[0], expected, "on {process_grid:?}");
        }
    }
    Ok(())
}

fn a_solve_starts_from_the_present_values(device: Device) -> Verdict {
    let mut sim = Problem::cube(2, [12, 9, 1], Some([FIXED; 2])).start("", device)?;
    advance(&mut sim, "step", 1)?;
    let (first, solution) = (iterations(&mut sim)?, read(&mut sim, "U")?);
    advance(&mut sim, "step", 1)?;
    assert_eq!((first > 0, iterations(&mut sim)?), (true, 0));
    assert_eq!(read(&mut sim, "U")?, solution);
    Ok(())
}

fn a_source_that_vanishes_beside_the_walls_is_no_obstacle(device: Device) -> Verdict {
    // Each with the value that the field then has everywhere.
    for (walls, level) in [
        (Some([3, CLOSED]), 2.0),
        (Some([FIXED; 2]), 0.0),
        (Some([CLOSED; 2]), 0.0),
    ] {
        let mut sim = Problem::cube(2, [12, 9, 1], walls).start("level = 0", device)?;
        for loudness in [1.0, 1e-25, 1.0, 0.0] {
            sim.set(sim.parameter("loudness")?, loudness)?;
            advance(&mut sim, "init", 1)?;
            advance(&mut sim, "step", 1)?;
            let is_level = read(&mut sim, "U")?
                .iter()
                .all(|value| (value - level).abs() < 1e-8);
            assert_eq!(is_level, loudness < 1.0, "{walls:?} at {loudness}");
        }
    }
    Ok(())
}

fn what_cannot_be_solved_is_refused_with_the_name_of_the_field(device: Device) -> Verdict {
    let problem = Problem::cube(2, [12, 9, 1], Some([FIXED, CLOSED]));
    let top = "ac_bc_sym(BOUNDARY_X_TOP, U)";
    for (condition, why) in [
        ("radiating(BOUNDARY_X_TOP, U)", "is not linear"),
        ("ac_flow_bc(BOUNDARY_X_TOP, U, 1)", "is not linear"),
        ("spotted(BOUNDARY_X_TOP, U)", "differs along the face"),
        ("", "no condition"),
    ] {
        let mut sim = set_up(
            &problem.model().replace(top, condition),
            &problem.conf(),
            device,
        )?
        .build()?;
        let words = ["model.ac:", "cannot solve for `U`", "BOUNDARY_X_TOP", why];
        assert_refused(advance(&mut sim, "step", 1), &words);
    }

    let mut sim = problem.start("tolerance = 1e-30", device)?;
    assert_refused(
        advance(&mut sim, "step", 1),
        &["model.ac:", "`U` does not converge", "1.0e-30"],
    );
    sim.set(sim.parameter("tolerance")?, 1e-8)?;
    let source = read(&mut sim, "SOURCE")?;
    sim.write(sim.field("SOURCE")?, &(&source * f64::NAN))?;
    assert_refused(
        advance(&mut sim, "step", 1),
        &["`U` does not converge", "not finite"],
    );
    sim.write(sim.field("SOURCE")?, &(&source * 2.0))?;
    Ok(advance(&mut sim, "step", 1)?)
}

fn a_model_sees_nothing_of_the_solver_and_may_have_its_own(device: Device) -> Verdict {
    let plain = "#define source 3\n Field A, B\n global output int count\n laplace(Field f) { return 0.0 }\n\
        Kernel fill() { write(B, globalVertexIdx.x % 2 == 0 ? 4.0 : -4.0) }\n BoundConds ring { periodic(BOUNDARY_XYZ) }\n\
        ComputeSteps step(ring) { fill() solve_poisson(A, B, 1e-12) count = NUM_FIELDS }";
    let own =
        format!("{plain}\n Kernel solve_poisson(Field a, Field b, real c) {{ write(a, 7.0) }}");
    for (model, amplitude) in [(plain, 1.0), (&own, 7.0)] {
        let model = format!("hostdefine STENCIL_ORDER (2)\n{model}");
        let mut sim = set_up(&model, "AC_ngrid = {6, 1, 1}", device)?.build()?;
        advance(&mut sim, "step", 1)?;
        assert!(
            read(&mut sim, "A")?
                .iter()
                .all(|value| (value.abs() - amplitude).abs() < 1e-10)
        );
        assert_eq!(sim.get(sim.output::<i32>("count")?)?, 2);
        assert!(sim.field("__RESIDUAL").is_err());
    }
    Ok(())
}
