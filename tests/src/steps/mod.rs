//! Random models, whose steps must give the same bits however they are run.
//!
//! A seed gives a [`Subject`], which is ordinary or wild, and some [`Way`]s to run it. The judge is
//! the reference back end on one rank, where every call and every region of ghosts is a launch of its own.

mod dice;
mod habits;
mod ordinary;
mod shape;
mod shrink;
mod state;
mod text;
mod way;
mod wild;

pub use dice::Dice;
pub use state::State;
pub use way::{Computer, Tested, Way};

use crate::checks::Verdict;
use alfven_frontend::{Input, Options, compile};
use alfven_ir::{Model, Precision};
use std::fmt;
use std::sync::Arc;

/// A model with a `ComputeSteps` named `init` and one named `step`, and what to do with it.
#[derive(Clone)]
pub struct Subject {
    /// The text of the model.
    pub source: String,
    /// That of its `.conf` file.
    pub conf: String,
    /// The width of its reals.
    pub precision: Precision,
    /// The macros that it is compiled with, as `NAME=VALUE`.
    pub defines: &'static [&'static str],
    /// How often `step` runs.
    pub steps: u64,
    /// What the host does, and after how many steps.
    pub interlude: Option<(u64, Interlude)>,
    /// A `BoundConds` that sets every ghost. It is applied at the end, and the ghosts are compared too.
    pub closing_bounds: Option<&'static str>,
}

/// What a host program does between two steps.
#[derive(Clone, Debug)]
pub enum Interlude {
    /// Sets a real parameter.
    Set(&'static str, f64),
    /// Reads a field, and writes half of it back.
    Halve(String),
    /// Applies a `BoundConds`.
    Apply(&'static str),
}

/// What a run comes to: its last state, or why it is refused.
pub type Outcome = Result<State, String>;

impl Subject {
    /// A model in f64 that the host leaves alone.
    pub fn new(source: &str, conf: &str, steps: u64) -> Self {
        Subject {
            source: source.to_owned(),
            conf: conf.to_owned(),
            precision: Precision::F64,
            defines: &[],
            steps,
            interlude: None,
            closing_bounds: None,
        }
    }

    /// Seeds take the precisions in turn, and pairs of seeds the two kinds of model.
    pub fn random(seed: u64) -> Self {
        let generate = [ordinary::subject, wild::subject][seed as usize / 2 % 2];
        let subject = generate(&Dice::new(seed));
        Subject {
            precision: crate::trial::precision_of(seed),
            source: with_narrow_fields(&subject.source, seed),
            ..subject
        }
    }

    fn compile(&self) -> Verdict<Arc<Model>> {
        let options = Options {
            precision: self.precision,
            defines: self.defines.iter().map(|&it| it.to_owned()).collect(),
            ..Options::default()
        };
        let compiled = compile(&Input::text(&self.source), &options);
        Ok(Arc::new(
            compiled.map_err(|report| report.to_string())?.model,
        ))
    }

    /// Runs it in one way.
    pub fn outcome(&self, way: &Way) -> Verdict<Outcome> {
        way.run(self, &self.compile()?)
    }

    /// The ways in which a seed tries it.
    pub fn assorted_ways(&self, tested: Tested, seed: u64) -> Verdict<Vec<Way>> {
        let ways = || Way::assorted(self, &self.compile()?, tested, &Dice::new(!seed));
        Ok(ways().map_err(|cause| format!("{cause}\n{self}"))?)
    }

    /// The judge's outcome, once it has come about in each of the ways.
    /// If `shrinks`, a failure shows only those lines of the model without which it goes away.
    pub fn judge(&self, ways: Vec<Way>, shrinks: bool) -> Verdict<Outcome> {
        let with_text = |cause| format!("{cause}\n{self}");
        let model = self.compile().map_err(with_text)?;
        let expected = Way::JUDGE.run(self, &model).map_err(with_text)?;
        for way in ways {
            if let Some(flaw) = flaw(&expected, way.run(self, &model)) {
                let (subject, flaw) = match shrinks {
                    true => shrink::least(self.clone(), flaw, &way),
                    false => (self.clone(), flaw),
                };
                return Err(format!("{flaw}\n{way}\n{subject}").into());
            }
        }
        Ok(expected)
    }
}

/// Has the fields stored as those of a trial with this seed are, unless they say otherwise.
fn with_narrow_fields(source: &str, seed: u64) -> String {
    let mut elements = crate::trial::elements_of(seed, source.lines().count()).into_iter();
    let line = |line: &str| {
        let declares = ["Field ", "auxiliary ", "communicated "]
            .iter()
            .any(|it| line.starts_with(it));
        match elements.next().filter(|_| declares) {
            Some(alfven_ir::Type::F16) => format!("half_precision {line}\n"),
            Some(alfven_ir::Type::F32) => format!("single_precision {line}\n"),
            _ => format!("{line}\n"),
        }
    };
    source.lines().map(line).collect()
}

/// What is wrong with a run.
fn flaw(expected: &Outcome, found: Verdict<Outcome>) -> Option<String> {
    match (expected, found) {
        (_, Err(failure)) => Some(format!("it fails: {failure}")),
        (Ok(expected), Ok(Ok(found))) => expected.difference(&found),
        (Ok(_), Ok(Err(refusal))) => Some(format!("the judge runs it, but here {refusal}")),
        (Err(refusal), Ok(Ok(_))) => Some(format!("it runs, but for the judge {refusal}")),
        (Err(_), Ok(Err(_))) => None,
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} steps in {}", self.steps, self.precision.real())?;
        if let Some((step, interlude)) = &self.interlude {
            write!(f, ", with {interlude:?} after {step}")?;
        }
        if let Some(bounds) = self.closing_bounds {
            write!(f, ", and then `{bounds}`")?;
        }
        let (conf, source) = (&self.conf, &self.source);
        write!(f, "\n--- run.conf\n{conf}\n--- model.ac\n{source}")
    }
}
