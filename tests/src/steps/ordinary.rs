//! Models of the kind that physicists write, and that a planner will want to fuse: a chain of one to four
//! stencil kernels, constant coefficients, simple walls, and many steps in one call.

use super::dice::Dice;
use super::shape::{AXES, Shape, sets_of_faces, wrap};
use super::text::Text;
use super::{Interlude, Subject};

const STENCILS: usize = 3;
/// About how many vertices the judge visits for each kernel of the chain.
const MOST_WORK: i32 = 8_000;

/// How the last kernel of the chain moves the state on.
#[derive(Clone, Copy, PartialEq)]
enum Scheme {
    Euler,
    Leapfrog,
    /// Each kernel of the chain moves some of the state, from the rest.
    Staggered,
    /// The chain runs once for each of three stages.
    RungeKutta,
    /// The same, and a further kernel ends each stage.
    RungeKuttaInTwoPasses,
}

/// What becomes of the reduction in a step.
#[derive(Clone, Copy, PartialEq)]
enum Reduced {
    Nothing,
    /// Only the host reads it.
    Watched,
    /// The last kernel of the chain reads it.
    Read,
    /// It sets the time step.
    Passed,
}

struct Author<'a> {
    dice: &'a Dice,
    shape: Shape,
    scheme: Scheme,
    reduced: Reduced,
    /// The kernel of the chain that reduces.
    reducer: usize,
    state: Vec<String>,
    coefficients: Vec<String>,
    /// The fields that each kernel of the chain writes.
    chain: Vec<Vec<String>>,
}

pub fn subject(dice: &Dice) -> Subject {
    let author = Author::new(dice);
    let mut text = author.shape.opening();
    author.declare(&mut text);
    (0..author.chain.len()).for_each(|link| author.kernel(&mut text, link));
    author.bounds(&mut text);
    author.init(&mut text);
    author.step(&mut text);

    let stages = if author.has_stages() { 3 } else { 1 };
    let affordable = MOST_WORK / (stages * author.shape.vertices());
    let steps = dice.within(5..=affordable.clamp(6, 40));
    let interlude = dice.pick(&[
        Interlude::Set("dt", 0.015),
        Interlude::Set("level", -0.4),
        Interlude::Halve(dice.pick(&author.fields())),
    ]);
    Subject {
        interlude: dice
            .one_in(6)
            .then(|| (dice.within(1..=steps) as u64, interlude)),
        closing_bounds: dice.one_in(4).then_some("walls"),
        ..Subject::new(&text.source, &author.shape.conf(), steps as u64)
    }
}

impl<'a> Author<'a> {
    fn new(dice: &'a Dice) -> Self {
        use Scheme::*;
        let periodic = match dice.below(5) {
            0 | 1 => [true; 3],
            2 => [false; 3],
            _ => [(); 3].map(|()| dice.one_in(2)),
        };
        let spans_tiles = dice.one_in(12);
        let shape = Shape::random(dice, periodic, |dimensions| match dimensions {
            1 if spans_tiles => [600, 1, 1],
            2 if spans_tiles => [140, 24, 1],
            _ if spans_tiles => [70, 14, 9],
            1 => [40, 1, 1],
            2 => [19, 13, 1],
            _ => [11, 8, 7],
        });
        let scheme = match dice.below(10) {
            0 => RungeKutta,
            1 => RungeKuttaInTwoPasses,
            _ => dice.pick(&[Euler, Euler, Leapfrog, Staggered]),
        };
        let names = |stem: &str, count| Vec::from_iter((0..count).map(|n| format!("{stem}{n}")));
        let mut state = names("U", dice.pick(&[1, 1, 2, 3]));
        let mut chain = Vec::from_iter(
            ["A", "B", "C"][..dice.pick(&[0, 0, 1, 1, 2, 3])]
                .iter()
                .map(|stem| names(stem, dice.pick(&[1, 1, 2]))),
        );
        chain.push(state.clone());
        if scheme == Staggered {
            state = chain.concat();
        }
        let reductions = [Reduced::Watched, Reduced::Read, Reduced::Passed];
        Author {
            reduced: match dice.one_in(5) {
                true => dice.pick(&reductions),
                false => Reduced::Nothing,
            },
            reducer: dice.below(chain.len()),
            coefficients: names("K", dice.pick(&[0, 1, 1, 2])),
            dice,
            shape,
            scheme,
            state,
            chain,
        }
    }

    fn has_stages(&self) -> bool {
        matches!(
            self.scheme,
            Scheme::RungeKutta | Scheme::RungeKuttaInTwoPasses
        )
    }

    fn fields(&self) -> Vec<String> {
        [self.chain.concat(), self.coefficients.clone()].concat()
    }

    fn declare(&self, text: &mut Text) {
        let dice = self.dice;
        if self.has_stages() {
            text.line("#include \"stdlib/integrators.h\"");
        }
        for field in self.fields() {
            match !self.state.contains(&field) && dice.one_in(3) {
                true => text.line(format!("communicated auxiliary Field {field}")),
                false => text.line(format!("Field {field}")),
            }
        }
        text.line("real dt = 0.02");
        text.line("real level = 0.3");
        if self.reduced != Reduced::Nothing {
            text.line("global output real measure");
        }
        for number in 0..STENCILS {
            let (name, most_axes) = (format!("s{number}"), dice.pick(&[1, 1, 3]));
            text.line(
                self.shape
                    .stencil(dice, &name, &self.shape.active(), most_axes),
            );
        }
    }

    /// A stencil on one of these fields.
    fn around(&self, fields: &[String]) -> String {
        let (dice, field) = (self.dice, self.dice.pick(fields));
        match dice.one_in(2) {
            true => format!("0.3 * {}({field})", self.shape.derivative(dice)),
            false => format!("s{}({field})", dice.below(STENCILS)),
        }
    }

    /// The terms of what a kernel computes. The first needs the neighbours of the link before.
    fn terms(&self, link: usize) -> Vec<String> {
        let dice = self.dice;
        let before = &self.chain[(link + self.chain.len() - 1) % self.chain.len()];
        let known = [&self.chain[..link].concat(), &self.state[..]].concat();
        let factors = [&self.coefficients[..], &["level".to_owned()]].concat();
        let (field, factor) = (|| dice.pick(&known), || dice.pick(&factors));
        let other = |_| match dice.below(24) {
            0..=5 => self.around(&known),
            6..=9 => field(),
            10..=13 => format!("{} * {}", factor(), self.around(&known)),
            14..=16 if !self.coefficients.is_empty() => {
                format!("{} * {}", self.around(&self.coefficients), field())
            }
            17 | 18 => format!("min(fabs({}), 1.0) * {}", field(), self.around(&known)),
            19 => format!("({} > 0.0 ? {} : 0.0)", field(), self.around(&known)),
            20 => format!("sin({})", field()),
            21 => format!("0.05 * globalVertexIdx.{}", dice.pick(&AXES)),
            22 if dice.one_in(2) => dice.pick(&["real(AC_time)", "rand_uniform()"]).to_owned(),
            _ => factor(),
        };
        let mut terms = vec![self.around(before)];
        terms.extend((0..dice.within(0..=2)).map(other));
        if self.reduced == Reduced::Read && link + 1 == self.chain.len() {
            terms.push("measure / (1.0 + fabs(measure))".to_owned());
        }
        let weighted = terms.iter();
        Vec::from_iter(weighted.map(|term| format!("{} * {term}", dice.weight(0.8))))
    }

    fn kernel(&self, text: &mut Text, link: usize) {
        let head = format!("Kernel link{link}(int stage, real h)");
        text.block(head, |text| {
            for field in &self.chain[link] {
                let rate = field.to_lowercase();
                text.sum(&rate, self.terms(link));
                let new = match self.scheme {
                    _ if !self.state.contains(field) => rate,
                    Scheme::Euler | Scheme::Staggered => format!("{field} + h * {rate}"),
                    Scheme::Leapfrog => format!("2.0 * {field} - previous({field}) + h * {rate}"),
                    Scheme::RungeKutta => format!("rk3({field}, {rate}, stage, h)"),
                    Scheme::RungeKuttaInTwoPasses => {
                        format!("rk3_intermediate({field}, {rate}, stage, h)")
                    }
                };
                text.line(format!("write({field}, {new})"));
            }
            if self.reduced != Reduced::Nothing && link == self.reducer {
                let kind = self.dice.pick(&["sum", "max", "min", "average"]);
                let value = self.chain[link][0].to_lowercase();
                text.line(format!("reduce_{kind}({value}, measure)"));
            }
        });
    }

    fn bounds(&self, text: &mut Text) {
        let dice = self.dice;
        text.block("copy(AcBoundary faces, Field f)", |text| {
            text.line("for k in 1:NGHOST + 1 { f[ac_outward(k)] = f[ac_outward(0)] }");
        });
        let kinds = [
            "ac_bc_sym(@, 1)",
            "ac_bc_sym(@, 1)",
            "ac_bc_sym(@, -1)",
            "ac_const_bc(@, 0.0)",
            "ac_const_bc(@, level)",
            "copy(@)",
            "copy(@)",
            "ac_bc_a2(@)",
            "ac_prescribed_derivative(@, level)",
        ];
        let kinds = dice.some(1..=4, &kinds);
        text.block("BoundConds walls", |text| {
            let walled = wrap(text, &self.shape, self.shape.periodic);
            for field in self.fields() {
                for faces in sets_of_faces(dice, &walled) {
                    text.line(dice.pick(&kinds).replace('@', &format!("{faces}, {field}")));
                }
            }
        });
    }

    fn init(&self, text: &mut Text) {
        text.block("Kernel seed()", |text| {
            for field in self.state.iter().chain(&self.coefficients) {
                text.line(format!("write({field}, rand_uniform() - 0.4)"));
            }
        });
        text.block("Kernel nudge()", |text| {
            for field in &self.state {
                text.line(format!("write({field}, {field} + 0.01 * rand_uniform())"));
            }
        });
        text.block("ComputeSteps init(walls)", |text| {
            text.line("seed()");
            if self.scheme == Scheme::Leapfrog || self.dice.one_in(4) {
                text.line("nudge()");
            }
        });
    }

    fn step(&self, text: &mut Text) {
        let dice = self.dice;
        let ends_pointwise = self.scheme == Scheme::RungeKuttaInTwoPasses || dice.one_in(8);
        if ends_pointwise {
            text.block("Kernel settle(int stage)", |text| {
                for field in &self.state {
                    text.line(match self.scheme {
                        Scheme::RungeKuttaInTwoPasses => {
                            format!("write({field}, rk3_final({field}, stage))")
                        }
                        _ => format!("write({field}, max(0.99 * {field}, -0.35))"),
                    });
                }
            });
        }
        let length = match self.reduced {
            Reduced::Passed => "dt / (1.0 + fabs(measure))",
            _ => "dt",
        };
        let calls = |text: &mut Text, stage: &str| {
            for link in 0..self.chain.len() {
                text.line(format!("link{link}({stage}, {length})"));
            }
            if ends_pointwise {
                text.line(format!("settle({stage})"));
            }
        };
        text.block("ComputeSteps step(walls)", |text| {
            match self.has_stages() {
                true if dice.one_in(2) => text.block("for n in 0:3", |text| calls(text, "n")),
                true => (0..3).for_each(|stage| calls(text, &stage.to_string())),
                false => calls(text, "0"),
            }
            if dice.one_in(10) {
                text.line("walls()");
            }
        });
    }
}
