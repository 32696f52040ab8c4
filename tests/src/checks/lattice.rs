//! What checks share that work out whole fields by themselves, and hold every way of running a model to them.

use super::Verdict;
use crate::steps::{Dice, State, Subject, Tested, Way};
use crate::trial::seeds;
use alfven_ir::{Box3, Precision};
use std::ops::{Index, IndexMut};

/// A number at each interior vertex.
#[derive(Clone)]
pub struct Lattice {
    extent: Box3,
    values: Vec<f64>,
}

impl Lattice {
    pub fn new(size: [i32; 3], value: impl Fn([i32; 3]) -> f64) -> Self {
        let extent = Box3::new([0; 3], size);
        let values = extent.points().map(value).collect();
        Lattice { extent, values }
    }

    /// With x fastest.
    pub fn vertices(&self) -> impl Iterator<Item = [i32; 3]> + use<> {
        self.extent.points()
    }

    pub fn contains(&self, vertex: [i32; 3]) -> bool {
        self.extent.contains(vertex)
    }

    /// The value whose periodic image a vertex is.
    pub fn wrapped(&self, vertex: [i32; 3]) -> f64 {
        self[std::array::from_fn(|axis| vertex[axis].rem_euclid(self.extent.end[axis]))]
    }

    fn position(&self, vertex @ [x, y, z]: [i32; 3]) -> usize {
        assert!(self.contains(vertex));
        (x + self.extent.end[0] * (y + self.extent.end[1] * z)) as usize
    }

    /// Requires a field to have these values, but for rounding.
    pub fn require(&self, state: &State, name: &str, precision: Precision) -> Verdict {
        let tolerance = match precision {
            Precision::F64 => 1e-13,
            Precision::F32 => 1e-5,
        };
        let found = state.get(name);
        assert_eq!(found.len(), self.values.len());
        for (vertex, found) in self.vertices().zip(found) {
            let expected = self[vertex];
            let is_near = (found - expected).abs() <= tolerance * (1.0 + expected.abs());
            if !is_near {
                return Err(format!("{name} at {vertex:?} is {found}, not {expected}").into());
            }
        }
        Ok(())
    }
}

impl Index<[i32; 3]> for Lattice {
    type Output = f64;

    fn index(&self, vertex: [i32; 3]) -> &f64 {
        &self.values[self.position(vertex)]
    }
}

impl IndexMut<[i32; 3]> for Lattice {
    fn index_mut(&mut self, vertex: [i32; 3]) -> &mut f64 {
        let position = self.position(vertex);
        &mut self.values[position]
    }
}

/// The judge's state, once the back ends have reached it on one rank, on each split, and from a snapshot.
/// The simulator is slow, and runs on one rank alone.
pub fn in_some_ways(subject: &Subject, tested: Tested, splits: &[[usize; 3]]) -> Verdict<State> {
    let [usual, other, _] = tested.computers(&Dice::new(0)).map(Way::plain);
    let mut ways = vec![usual];
    if tested != Tested::Simulator {
        let spread = [usual, other].into_iter().cycle().zip(splits);
        ways.extend(spread.map(|(way, &split)| way.split(split)));
        ways.push(other.restarted(subject.steps / 2, usual.split(splits[1])));
    }
    Ok(subject.judge(ways, false)??)
}

/// Requires random models to give the same bits however they are run, once `vary` has changed them.
pub fn variations_agree(tested: Tested, vary: impl Fn(&mut Subject, &Dice)) -> Verdict {
    let (mut have_run, mut refusals) = (0, Vec::new());
    for seed in seeds(if tested == Tested::Simulator { 1 } else { 3 }) {
        let mut subject = Subject::random(seed);
        vary(&mut subject, &Dice::new(seed));
        let ways = subject.assorted_ways(tested, seed);
        let outcome = ways.and_then(|ways| subject.judge(ways, false));
        match outcome.map_err(|flaw| format!("with the seed {seed}, {flaw}"))? {
            Ok(_) => have_run += 1,
            Err(refusal) => refusals.push(refusal),
        }
    }
    println!(
        "{have_run} models have run, and {} were refused",
        refusals.len()
    );
    assert!(have_run > 0, "all are refused: {refusals:?}");
    Ok(())
}
