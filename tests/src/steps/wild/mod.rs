//! Models that use all of the language at once, on small grids, with no regard for sense.
//!
//! Each has a random choice of [`Feature`]s, since one that turns a shortcut off would otherwise hide
//! the faults of that shortcut in nearly every model. None has a race between vertices, or anything
//! else that the language lets depend on the ranks.

mod control;
mod kernels;
mod walls;

use super::dice::Dice;
use super::shape::{AXES, Shape};
use super::text::Text;
use super::{Interlude, Subject};

const STENCILS: usize = 3;
const REAL_OUTPUTS: [&str; 4] = ["first", "second", "pair[0]", "pair[1]"];
const BOUNDS: [&str; 3] = ["walls", "other_walls", "third_walls"];

#[derive(Clone, Copy, PartialEq)]
enum Feature {
    Previous,
    Auxiliary,
    PartialWrites,
    IndexedLoads,
    IndexedStores,
    Profiles,
    Reductions,
    Random,
    Clock,
    /// `no_swap`, `fixed_boundary`, `single_precision`, and fields as arguments.
    Qualifiers,
    /// Branches, loops, assignments and nested steps.
    Control,
    SeveralBounds,
    /// Conditions that the model writes itself.
    OwnConditions,
    /// Conditions that read other fields.
    CoupledConditions,
    /// Conditions that read ghosts before setting them, or leave some as they are.
    KeptGhosts,
    /// Axes that wrap in one `BoundConds` and not in another, or that have walls on top of wrapping.
    MixedAxes,
}

struct Field {
    name: String,
    is_auxiliary: bool,
    is_communicated: bool,
}

struct Author<'a> {
    dice: &'a Dice,
    shape: Shape,
    /// Bit n is set if the model has the feature of that number.
    features: u32,
    fields: Vec<Field>,
    /// The axes of the profiles `P` and `Q`.
    profile_axes: Vec<usize>,
    bounds: &'static [&'static str],
    /// For each kernel, whether it takes a field.
    kernels: Vec<bool>,
}

pub fn subject(dice: &Dice) -> Subject {
    let author = Author::new(dice);
    let mut text = author.shape.opening();
    author.declare(&mut text);
    (0..author.kernels.len()).for_each(|kernel| author.kernel(&mut text, kernel));
    author.walls(&mut text);
    author.steps(&mut text);

    let mut conf = author.shape.conf();
    if author.has(Feature::MixedAxes) {
        conf += "\nAC_allow_non_periodic_bcs_with_periodic_grid = true";
    }
    let steps = dice.within(2..=6);
    let interlude = dice.pick(&[
        Interlude::Set("level", -0.4),
        Interlude::Halve(author.field().to_owned()),
        Interlude::Apply(dice.pick(author.bounds)),
    ]);
    Subject {
        interlude: dice
            .one_in(4)
            .then(|| (dice.within(1..=steps - 1) as u64, interlude)),
        ..Subject::new(&text.source, &conf, steps as u64)
    }
}

impl<'a> Author<'a> {
    fn new(dice: &'a Dice) -> Self {
        let periodic = [(); 3].map(|()| dice.one_in(3));
        let rarity = dice.pick(&[2, 2, 3, 4]);
        let mut author = Author {
            dice,
            shape: Shape::random(dice, periodic, |_| [8, 7, 6]),
            features: (0..32)
                .map(|bit| u32::from(dice.one_in(rarity)) << bit)
                .sum(),
            fields: Vec::new(),
            profile_axes: Vec::new(),
            bounds: &BOUNDS[..1],
            kernels: Vec::new(),
        };
        let active = author.shape.active();
        if author.has(Feature::MixedAxes) {
            for &axis in &active {
                author.shape.size[axis] = author.shape.size[axis].max(author.shape.width + 1);
            }
        }
        // That may be too thin for a mirror, which must then be refused.
        if dice.one_in(25) {
            author.shape.size[dice.pick(&active)] = 2;
        }
        for number in 0..dice.within(2..=5) {
            let is_auxiliary = number > 0 && author.may(Feature::Auxiliary, 2);
            author.fields.push(Field {
                name: format!("F{number}"),
                is_auxiliary,
                is_communicated: !is_auxiliary || !dice.one_in(3),
            });
        }
        if author.has(Feature::SeveralBounds) {
            author.bounds = &BOUNDS[..dice.pick(&[2, 2, 3])];
        }
        author.profile_axes = dice.some(1..=2, &active);
        let takes_field = |_| author.may(Feature::Qualifiers, 4);
        author.kernels = (0..dice.within(1..=5)).map(takes_field).collect();
        author
    }

    fn has(&self, feature: Feature) -> bool {
        self.features >> feature as u32 & 1 != 0
    }

    /// Whether to use a feature here.
    fn may(&self, feature: Feature, one_in: usize) -> bool {
        self.has(feature) && self.dice.one_in(one_in)
    }

    fn field(&self) -> &str {
        &self.fields[self.dice.below(self.fields.len())].name
    }

    fn communicated(&self) -> Vec<&str> {
        let fields = self.fields.iter().filter(|field| field.is_communicated);
        fields.map(|field| field.name.as_str()).collect()
    }

    fn declare(&self, text: &mut Text) {
        for field in &self.fields {
            let qualifiers = match (field.is_auxiliary, field.is_communicated) {
                (true, true) => "communicated auxiliary ",
                (true, false) => "auxiliary ",
                _ if self.may(Feature::Qualifiers, 6) => "single_precision ",
                _ => "",
            };
            text.line(format!("{qualifiers}Field {}", field.name));
        }
        text.line("real level = 0.3");
        text.line("input real dt = 0.125");
        text.line("input real drive = 0.7");
        text.line("input int phase = 1");
        text.line("real like_drive = drive");
        text.line("int like_phase = phase");
        text.line("global output real first, second, pair[2]");
        text.line("global output int count, rounds");
        for number in 0..STENCILS {
            // A tap along an axis of one vertex stays where it is.
            let axes = match self.dice.one_in(8) {
                true => vec![0, 1, 2],
                false => self.shape.active(),
            };
            let name = format!("s{number}");
            text.line(self.shape.stencil(self.dice, &name, &axes, 3));
        }
        if self.has(Feature::Profiles) {
            let letters = self.profile_axes.iter().map(|&axis| AXES[axis]);
            let kind = letters.collect::<String>().to_uppercase();
            text.line(format!("Profile<{kind}> P, Q"));
            text.line(
                self.shape
                    .stencil(self.dice, "along", &self.profile_axes, 1),
            );
        }
        // Unlike a function that flattens out, this passes every difference on.
        text.line("fold(real x) { return x - 2.0 * round(0.5 * x) }");
    }

    /// A real that is the same at every vertex, and that a `ComputeSteps` can read.
    fn shared_value(&self) -> String {
        let dice = self.dice;
        dice.until(|| {
            Some(match dice.below(9) {
                0 => dice.weight(1.0),
                1 => "level".to_owned(),
                2 => "drive".to_owned(),
                3..=5 if self.has(Feature::Reductions) => dice.pick(&REAL_OUTPUTS).to_owned(),
                6 if self.has(Feature::Reductions) => "0.03 * count".to_owned(),
                7 if self.has(Feature::Clock) => dice
                    .pick(&["real(AC_time)", "0.3 * real(AC_step)"])
                    .to_owned(),
                8 if self.has(Feature::Random) => "rand_shared()".to_owned(),
                _ => return None,
            })
        })
    }

    /// A condition of the same kind.
    fn shared_test(&self) -> String {
        let dice = self.dice;
        match dice.below(4) {
            0 => format!("phase == {}", dice.below(2)),
            1 if self.has(Feature::Clock) => {
                format!("AC_step % {} == {}", dice.within(2..=3), dice.below(2))
            }
            _ => format!("fold(7.0 * {}) > 0.0", self.shared_value()),
        }
    }

    /// A real that depends on the place along one axis.
    fn position(&self) -> String {
        format!("0.17 * globalVertexIdx.{}", self.dice.pick(&AXES))
    }

    /// Between one and `most` terms, each with a weight.
    fn terms(&self, most: i32, term: impl Fn() -> Option<String>) -> Vec<String> {
        let dice = self.dice;
        let weighted = |_| format!("{} * {}", dice.weight(1.0), dice.until(&term));
        (0..dice.within(1..=most)).map(weighted).collect()
    }
}
