//! Random stencil kernels on awkward grids, to exercise the schedules.

use super::{Trial, elements_of, precision_of};
use alfven_ir::{
    Box3, Builder, Compare, FieldId, Function, Geometry, Layout, Offset, Op, Scalar, Source, Value,
};
use fastrand::Rng;

/// A kernel that is a sum of products of stencils, like the right-hand side of a PDE.
pub fn stencils(seed: u64) -> Trial {
    let mut rng = Rng::with_seed(seed);
    let mut trial = on_random_grid(format!("stencils/{seed}"), seed, &mut rng, 2500);
    let real = trial.precision.real();
    let fields = rng.u32(1..=5);
    let mut b = Builder::new();
    let terms = stencil_sums(&mut b, &mut trial, &mut rng, fields);
    let (small, always) = (b.number(real, 0.125), b.constant(true));
    let mut writes = Vec::new();
    for field in (0..fields).map(FieldId) {
        if field.0 > 0 && rng.u8(..4) == 0 {
            continue;
        }
        let mut value = match rng.u8(..4) {
            0 => b.push(Op::Previous(field), real),
            _ => b.tap(field, [0; 3], real),
        };
        for &term in &terms {
            let factor = match rng.u8(..8) {
                0 => terms[rng.usize(..terms.len())],
                1 if term == terms[0] => b.call(Function::Exp, &[term]),
                2..5 if field.0 > 0 => continue,
                _ => small,
            };
            value = b.fma(term, factor, value);
        }
        let guard = if rng.u8(..8) == 0 {
            b.compare(Compare::Lt, terms[0], small)
        } else {
            always
        };
        writes.push(Op::Write {
            field,
            value,
            guard,
        });
    }
    writes.into_iter().for_each(|write| b.effect(write));
    trial.body = b.finish(Vec::new());
    let Geometry { layout, wrap } = trial.geometry;
    if trial.region == layout.interior_box()
        && (0..3).all(|axis| wrap[axis] || layout.ghosts[axis] == 0)
    {
        trial.launches = rng.u64(1..=9);
    }
    trial
}

/// An empty kernel on a grid of at most `most` vertices, whose sides are odd, prime, thinner than
/// the ghosts or just over a tile.
pub(super) fn on_random_grid(name: String, seed: u64, rng: &mut Rng, most: i32) -> Trial {
    const SIDES: [i32; 13] = [1, 2, 3, 4, 5, 7, 8, 11, 16, 17, 34, 64, 67];
    let mut sizes = std::iter::repeat_with(|| [(); 3].map(|()| SIDES[rng.usize(..SIDES.len())]));
    let size = sizes
        .find(|size| (most / 20..=most).contains(&size.iter().product()))
        .expect("it is endless");
    let mut trial = Trial::plain(name, precision_of(seed), size);
    trial.elements = elements_of(seed, 5);
    let width = [1, 1, 2, 3, 3, 4][rng.usize(..6)];
    let ghosts = size.map(|side| if side == 1 { 0 } else { width });
    let layout = Layout::new(size, ghosts, trial.precision).expect("the grid is small");
    let periodic = rng.bool();
    trial.geometry = Geometry {
        layout,
        wrap: ghosts.map(|ghosts| ghosts > 0 && (periodic || rng.bool())),
    };
    trial.region = layout.interior_box();
    if rng.u8(..4) == 0 {
        let Box3 { start, end } = &mut trial.region;
        for axis in 0..3 {
            start[axis] += rng.i32(0..=size[axis] / 3);
            end[axis] -= rng.i32(0..=size[axis] / 3);
        }
    }
    trial
}

/// One or two stencils of each field, with coefficients both literal and given at launch.
pub(super) fn stencil_sums(
    b: &mut Builder,
    trial: &mut Trial,
    rng: &mut Rng,
    fields: u32,
) -> Vec<Value> {
    let real = trial.precision.real();
    let mut coefficients = vec![b.number(real, 0.25)];
    for _ in 0..3 {
        let argument = Op::Source(Source::Argument(trial.arguments.len() as u32));
        trial
            .arguments
            .push(Scalar::from(0.3 * rng.f64()).convert(real));
        let coefficient = b.push(argument, real);
        coefficients.extend([coefficient, b.neg(coefficient)]);
    }
    let mut sums = Vec::new();
    for field in (0..fields).map(FieldId) {
        for _ in 0..rng.u8(1..=2) {
            let offsets = offsets(rng, trial.geometry.layout.ghosts);
            let taps: Vec<_> = offsets
                .into_iter()
                .map(|at| (at, coefficients[rng.usize(..coefficients.len())]))
                .collect();
            sums.push(b.stencil_sum(&taps, real, |b, offset| b.tap(field, offset, real)));
        }
    }
    sums
}

/// The centre, some lines through it, or scattered points; at times on one side only.
fn offsets(rng: &mut Rng, ghosts: [i32; 3]) -> Vec<Offset> {
    let width = ghosts.into_iter().fold(1, i32::max) as i8;
    let reach = if rng.bool() { width } else { rng.i8(1..=width) };
    let (shape, steps) = (
        rng.u8(..9),
        if rng.u8(..5) == 0 {
            1..=reach
        } else {
            -reach..=reach
        },
    );
    let lines: &[Offset] = match shape {
        0 => &[[0, 0, 0]],
        1 => &[[0, 0, 1]],
        2 => &[[1, 0, 0], [0, 1, 0]],
        3 => &[[1, 1, 0], [1, -1, 0]],
        4 => &[[1, 0, 1], [1, 0, -1]],
        5 => &[[0, 1, -1], [-1, 0, 0]],
        6 | 7 => &[[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        _ => &[],
    };
    let mut offsets: Vec<Offset> = lines
        .iter()
        .flat_map(|line| steps.clone().map(|step| line.map(|unit| unit * step)))
        .collect();
    if lines.is_empty() {
        offsets.extend((0..6).map(|_| [(); 3].map(|()| rng.i8(-reach..=reach))));
    }
    offsets.sort();
    offsets.dedup();
    offsets
}
