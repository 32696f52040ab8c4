//! What a solver must know of the conditions of a field: how they answer a change of its interior.
//!
//! Each condition is followed along one column, with every vertex as a sum of multiples of the interior
//! ones. Whatever does not depend on the field is dropped. With `u0` on the wall and `g` the first ghost:
//!
//! ```text
//! g = u1 + 2 h slope            g = u1            no layer is fixed, and nothing leaks
//! u0 = heat(x, y)         =>    u0 = 0            one layer is fixed, and all leaks into it
//! g = u1 - 2 h rate u0          g = u1 - c u0     no layer is fixed, and c / 2 leaks
//! ```

use std::collections::BTreeMap;

use alfven_ir::{
    Binary, Body, FieldId, Inst, Moment, Occasion, Op, Place, Precision, Scalar, Settings, Side,
    Source, Type, Unary, Value, arithmetic,
};

use super::{Walls, facts};
use crate::face_name;
use crate::refusal::{Refusal, Result};

/// A condition is followed for each outcome of this many tests that differ along its face.
const MOST_TESTS: usize = 8;

const NOT_LINEAR: &str = "is not linear in it";
const NOT_UNIFORM: &str = "depends on it in a way that differs along the face";
const NOT_PLAIN: &str =
    "does not set its ghosts, and perhaps its outer layers, from the vertices right inward of them";

/// A wall as an operator of second order sees it. Lengths are in cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Face {
    /// How many layers of interior vertices the condition sets. They are no unknowns.
    pub fixed: i32,
    /// The share of a cell that the first unknown stands for.
    pub share: f64,
    /// The flux through the wall for each unit of the first unknown.
    pub leak: f64,
}

/// The conditions of one field.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Enclosure {
    /// The low and the high face of each axis, unless it is periodic or flat.
    pub faces: [Option<[Face; 2]>; 3],
    /// Whether a constant can be added to the field without breaking them.
    pub admits_constants: bool,
}

impl Enclosure {
    /// Whether it has no wall.
    pub fn is_periodic(&self) -> bool {
        self.faces == [None; 3]
    }
}

/// The multiple of each interior vertex, by its depth below the wall vertex.
type Sum = BTreeMap<i32, f64>;

#[derive(Clone, PartialEq)]
enum LinearTerm {
    /// The same all over the face.
    Known(Scalar),
    /// This sum, plus something that does not depend on the field.
    Linear(Sum),
    /// Why it is neither.
    Unfit(&'static str),
}

impl LinearTerm {
    const FREE: LinearTerm = LinearTerm::Linear(Sum::new());

    fn sum(&self) -> Result<Sum, &'static str> {
        match self {
            LinearTerm::Known(_) => Ok(Sum::new()),
            LinearTerm::Linear(sum) => Ok(sum.clone()),
            LinearTerm::Unfit(why) => Err(why),
        }
    }

    fn is_free(&self) -> bool {
        matches!(self, LinearTerm::Known(_)) || *self == LinearTerm::FREE
    }

    fn plus(&self, factor: f64, other: &LinearTerm) -> LinearTerm {
        let added = self.sum().and_then(|mut sum| {
            for (depth, multiple) in other.sum()? {
                *sum.entry(depth).or_default() += factor * multiple;
            }
            sum.retain(|_, multiple| *multiple != 0.0);
            Ok(sum)
        });
        added.map_or_else(LinearTerm::Unfit, LinearTerm::Linear)
    }

    fn times(&self, other: &LinearTerm) -> LinearTerm {
        match (self, other) {
            (LinearTerm::Known(factor), term) | (term, LinearTerm::Known(factor)) => {
                LinearTerm::FREE.plus(factor.as_f64(), term)
            }
            (LinearTerm::Unfit(why), _) | (_, LinearTerm::Unfit(why)) => LinearTerm::Unfit(why),
            _ if self.is_free() && other.is_free() => LinearTerm::FREE,
            _ if self.is_free() || other.is_free() => LinearTerm::Unfit(NOT_UNIFORM),
            _ => LinearTerm::Unfit(NOT_LINEAR),
        }
    }

    /// Whichever of two terms a test picks whose outcome is not known.
    fn either(&self, other: &LinearTerm, test: &LinearTerm) -> LinearTerm {
        match (test, self.sum(), other.sum()) {
            (&LinearTerm::Unfit(why), ..) | (_, Err(why), _) | (.., Err(why)) => {
                LinearTerm::Unfit(why)
            }
            (_, Ok(one), Ok(another)) if one == another => LinearTerm::Linear(one),
            _ => LinearTerm::Unfit(NOT_UNIFORM),
        }
    }
}

/// One pass through the code of a condition.
struct ColumnTrace<'a> {
    code: &'a Body,
    field: FieldId,
    axis: usize,
    /// The index of the wall vertex, and the step that leads inward.
    wall: [i32; 2],
    /// Bit n is the outcome of the nth test that differs along the face.
    outcomes: u32,
    tests: usize,
    terms: Vec<LinearTerm>,
    /// The vertices that have been set, by depth.
    set: BTreeMap<i32, LinearTerm>,
}

impl ColumnTrace<'_> {
    fn depth(&self, side: Side, index: [Value; 3]) -> Option<i32> {
        let is_own = |along: usize| self.code[index[along]].op == Op::Vertex(along as u8);
        let layer = self.code.constant(index[self.axis])?.as_i32();
        (side == Side::In && (0..3).all(|along| along == self.axis || is_own(along))).then(|| {
            layer
                .saturating_sub(self.wall[0])
                .saturating_mul(self.wall[1])
        })
    }

    /// A ghost that has not been set holds what the model put there.
    fn at(&self, depth: i32) -> LinearTerm {
        let itself = || LinearTerm::Linear(Sum::from_iter((depth >= 0).then_some((depth, 1.0))));
        self.set.get(&depth).cloned().unwrap_or_else(itself)
    }

    fn follow(&mut self, inst: &Inst) -> Result<LinearTerm, &'static str> {
        let of = |value: Value| &self.terms[value.index()];
        Ok(match inst.op {
            Op::Load(Place::Field(field, side, index)) if field == self.field => (self
                .depth(side, index))
            .map_or(LinearTerm::Unfit(NOT_PLAIN), |depth| self.at(depth)),
            Op::Store {
                place: Place::Field(_, side, index),
                value,
                guard,
            } => {
                let depth = self.depth(side, index).ok_or(NOT_PLAIN)?;
                let new = match of(guard) {
                    LinearTerm::Known(holds) if holds.as_bool() => of(value).clone(),
                    LinearTerm::Known(_) => return Ok(LinearTerm::FREE),
                    test => of(value).either(&self.at(depth), test),
                };
                self.set.insert(depth, new);
                LinearTerm::FREE
            }
            Op::Unary(Unary::Neg, a) if !of(a).is_free() => LinearTerm::FREE.plus(-1.0, of(a)),
            Op::Convert(a) if !of(a).is_free() && inst.ty.is_float() => of(a).clone(),
            Op::Select(test, a, b) => match of(test) {
                LinearTerm::Known(holds) => of(if holds.as_bool() { a } else { b }).clone(),
                test => of(a).either(of(b), test),
            },
            // What follows from a loop or a local array counts as free, so the field must stay out of them.
            Op::Repeat(ref next) if !next.iter().all(|&next| of(next).is_free()) => {
                return Err(NOT_PLAIN);
            }
            Op::Carried(value) | Op::Store { value, .. } if !of(value).is_free() => {
                return Err(NOT_PLAIN);
            }
            Op::Repeat(_) => LinearTerm::FREE,
            ref op if op.operands().into_iter().all(|a| of(a).is_free()) => self.free(inst),
            Op::Binary(Binary::Add, a, b) => of(a).plus(1.0, of(b)),
            Op::Binary(Binary::Sub, a, b) => of(a).plus(-1.0, of(b)),
            Op::Binary(Binary::Mul, a, b) => of(a).times(of(b)),
            Op::Fma(a, b, c) => of(a).times(of(b)).plus(1.0, of(c)),
            Op::Binary(Binary::Div, a, b) if of(b).is_free() => match of(b) {
                LinearTerm::Known(divisor) => LinearTerm::FREE.plus(1.0 / divisor.as_f64(), of(a)),
                divisor => of(a).times(divisor),
            },
            _ => LinearTerm::Unfit(NOT_LINEAR),
        })
    }

    /// An instruction none of whose operands depends on the field.
    fn free(&mut self, inst: &Inst) -> LinearTerm {
        let known = |value: Value| match self.terms[value.index()] {
            LinearTerm::Known(scalar) => Some(scalar),
            _ => None,
        };
        let result = (inst.op.operands().into_iter().all(|a| known(a).is_some()))
            .then(|| arithmetic::evaluate(&inst.op, inst.ty, |a| known(a).expect("it is known")));
        match result.flatten() {
            Some(scalar) => LinearTerm::Known(scalar),
            None if inst.ty == Type::Bool
                && matches!(inst.op, Op::Compare(..) | Op::Load(_))
                && self.tests < MOST_TESTS =>
            {
                self.tests += 1;
                LinearTerm::Known((self.outcomes >> (self.tests - 1) & 1 != 0).into())
            }
            None => LinearTerm::FREE,
        }
    }

    /// The vertices that the code changes, by depth, or why it is of no use to a solver.
    fn run(
        &mut self,
        settings: &mut Settings,
        occasion: &Occasion,
    ) -> Result<Result<BTreeMap<i32, Sum>, &'static str>> {
        (self.tests, self.terms, self.set) = Default::default();
        for inst in &self.code.insts {
            let index = match inst.op {
                Op::Source(Source::Parameter(..) | Source::Given(_)) => Some(0),
                Op::Source(source) if source.is_timed() => Some(0),
                Op::Entry { index, .. } => match self.terms[index.index()] {
                    LinearTerm::Known(index) => Some(index.as_i32()),
                    _ => None,
                },
                _ => None,
            };
            let term = match index {
                Some(index) => {
                    LinearTerm::Known(settings.read(&inst.op, index, inst.ty, occasion)?.scalar)
                }
                None => match self.follow(inst) {
                    Ok(term) => term,
                    Err(why) => return Ok(Err(why)),
                },
            };
            self.terms.push(term);
        }
        let is_changed = |(depth, term): &(&i32, &LinearTerm)| {
            **term != LinearTerm::Linear([(**depth, 1.0)].into())
        };
        let changed = self.set.iter().filter(is_changed);
        Ok(changed
            .map(|(&depth, term)| Ok((depth, term.sum()?)))
            .collect())
    }
}

/// The face that these vertices make, and whether a constant satisfies it.
fn face(set: &BTreeMap<i32, Sum>, precision: Precision) -> Result<(Face, bool), &'static str> {
    let fixed = (0..).take_while(|depth| set.contains_key(depth)).count() as i32;
    let follows_inner =
        |(&depth, sum): (&i32, &Sum)| depth < 0 || sum.keys().all(|&read| read >= fixed);
    if set.range(fixed..).next().is_some() || !set.iter().all(follows_inner) {
        return Err(NOT_PLAIN);
    }
    let rounding = match precision {
        Precision::F32 => f64::from(f32::EPSILON),
        Precision::F64 => f64::EPSILON,
    };
    let loss = |sum: &Sum| {
        let lost = 1.0 - sum.values().sum::<f64>();
        let size: f64 = sum.values().map(|multiple| multiple.abs()).sum();
        if lost.abs() <= 4.0 * rounding * size {
            0.0
        } else {
            lost
        }
    };
    // The vertex just outside the first unknown, for a constant and for a straight line.
    let outside = set.get(&(fixed - 1)).cloned().unwrap_or_default();
    let tilt: f64 = (outside.iter())
        .map(|(depth, multiple)| f64::from(depth - fixed) * multiple)
        .sum();
    let share = if tilt > -1.0 {
        (1.0 / (1.0 + tilt)).clamp(0.5, 2.0)
    } else {
        1.0
    };
    let leak = if tilt > -1.0 {
        share * loss(&outside).abs()
    } else {
        1.0
    };
    let admits_constants = loss(&outside) == 0.0 && set.values().all(|sum| loss(sum) == 0.0);
    match leak.is_finite() {
        true => Ok((Face { fixed, share, leak }, admits_constants)),
        false => Err("has a coefficient that is not finite"),
    }
}

impl Walls {
    /// How the conditions of a field close it in, or why a solver cannot work under them.
    pub(crate) fn enclosure(
        &self,
        field: FieldId,
        settings: &mut Settings,
        moment: Moment,
    ) -> Result<Enclosure> {
        let mut enclosure = Enclosure {
            faces: [None; 3],
            admits_constants: true,
        };
        for axis in 0..3 {
            let name = ["x", "y", "z"][axis];
            if self.grid.ghosts()[axis] == 0 && self.grid.size[axis] > 1 {
                return Err(Refusal::new(format!(
                    "the {name} axis has several vertices and no ghosts"
                )));
            } else if self.grid.ghosts()[axis] == 0 {
                continue;
            }
            let [low, high] = [-1, 1].map(|side| self.face(field, axis, side, settings, moment));
            match (low?, high?) {
                (Some(low), Some(high)) => {
                    enclosure.faces[axis] = Some([low.0, high.0]);
                    enclosure.admits_constants &= low.1 && high.1;
                }
                (None, None) => {}
                _ => {
                    return Err(Refusal::new(format!(
                        "the {name} axis is periodic at one end only"
                    )));
                }
            }
        }
        Ok(enclosure)
    }

    /// None for a periodic face.
    fn face(
        &self,
        field: FieldId,
        axis: usize,
        side: i32,
        settings: &mut Settings,
        moment: Moment,
    ) -> Result<Option<(Face, bool)>> {
        let normal = std::array::from_fn(|other| if other == axis { side } else { 0 });
        let name = face_name(axis, side);
        (self.governs_at(field, normal))
            .map_err(|why| Refusal::new(format!("it needs its ghosts at {name}, but {why}")))?;
        let here = self
            .of_field(field)
            .filter(|(wall, _)| wall.normal == normal);
        let Some((wall, _)) = here.max_by_key(|(wall, _)| wall.rank) else {
            return Ok(None);
        };
        wall.refusal.clone().map_or(Ok(()), Err)?;

        let model = settings.model().clone();
        let unfit = |why: &str| {
            let condition = &model[wall.variant.kernel];
            let at = model.describe(condition.origin.at);
            Refusal::new(format!(
                "its condition at {name}, `{}` at {at}, {why}",
                condition.name
            ))
        };
        let interior = self.grid.interior();
        let mut column = ColumnTrace {
            code: &facts::setting(&wall.facts.code, &[field]),
            field,
            axis,
            wall: match side {
                ..0 => [interior.start[axis], 1],
                _ => [interior.end[axis] - 1, -1],
            },
            outcomes: 0,
            tests: 0,
            terms: Vec::new(),
            set: BTreeMap::new(),
        };
        let occasion = Occasion {
            moment,
            ..Occasion::default()
        };
        let set = column.run(settings, &occasion)?.map_err(unfit)?;
        while column.outcomes + 1 < 1 << column.tests {
            column.outcomes += 1;
            if column.run(settings, &occasion)?.map_err(unfit)? != set {
                return Err(unfit(NOT_UNIFORM));
            }
        }
        face(&set, model.precision).map(Some).map_err(unfit)
    }
}
