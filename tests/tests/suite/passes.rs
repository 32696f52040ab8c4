//! No pass changes what a kernel does, by as much as a bit.

use alfven_ir::interpreter::{self, Address, Effect, Machine, Read};
use alfven_ir::passes::{self, Steering};
use alfven_ir::{Body, Routine, Scalar, Type, verify};
use alfven_tests::trial::{self, Trial};
use alfven_tests::values;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// One vertex of a trial, in fields that hold a hash of the place.
struct Recorder<'a> {
    trial: &'a Trial,
    vertex: [i32; 3],
    slots: &'a [Scalar],
    stored: FxHashMap<Address, Scalar>,
    effects: Vec<String>,
}

impl<'a> Recorder<'a> {
    fn new(trial: &'a Trial, vertex: [i32; 3], slots: &'a [Scalar]) -> Self {
        Recorder {
            trial,
            vertex,
            slots,
            stored: FxHashMap::default(),
            effects: Vec::new(),
        }
    }

    fn noise(&self, place: impl std::hash::Hash, ty: Type) -> Scalar {
        let mut rng = fastrand::Rng::with_seed(FxBuildHasher.hash_one(place));
        values::field_value(&mut rng, ty, self.trial.wild)
    }
}

impl Machine for Recorder<'_> {
    fn read(&mut self, what: Read, ty: Type) -> Scalar {
        match what {
            Read::Slot(slot) => self.slots[slot as usize],
            Read::Vertex(axis) => self.vertex[usize::from(axis)].into(),
            Read::Tap(field, offset) => {
                self.noise((field, self.trial.geometry.tapped(self.vertex, offset)), ty)
            }
            Read::Previous(field) => self.noise((self.vertex, field), ty),
            Read::Load(address) if self.stored.contains_key(&address) => self.stored[&address],
            Read::Source(_) | Read::Load(Address::Array(..)) => self.trial.read(what, ty),
            Read::Load(address) => self.noise(address, ty),
        }
    }

    fn apply(&mut self, effect: Effect) {
        if let Effect::Store(address, value) = effect {
            self.stored.insert(address, value);
        }
        self.effects.push(match effect {
            // Its number changes when a pass removes another.
            Effect::Reduce(_, index, value) => format!("Reduce({index}, {value:?})"),
            effect => format!("{effect:?}"),
        });
    }
}

/// The effects at some forty vertices.
fn effects(trial: &Trial, body: &Body, slots: &[Scalar]) -> Vec<String> {
    verify(body).unwrap_or_else(|flaw| panic!("{}: {flaw}\n{body}", trial.name));
    let vertices: Vec<_> = trial.region.points().collect();
    let at = |&vertex| {
        let mut recorder = Recorder::new(trial, vertex, slots);
        interpreter::results(body, &mut recorder);
        recorder.effects
    };
    vertices
        .iter()
        .step_by(vertices.len() / 40 + 1)
        .flat_map(at)
        .collect()
}

fn check(trial: &Trial) {
    let original = &trial.body;
    let steering = Steering::of(original);
    let specialised = steering.specialise(original, &trial.on_host(&steering.host));
    let routine = Routine::new("trial", trial.precision, &specialised);
    let hoisted = passes::hoist(original);
    let inactive = trial.geometry.layout.ghosts.map(|ghosts| ghosts == 0);
    let expected = effects(trial, original, &[]);
    assert!(!expected.is_empty());
    for (pass, body, slots) in [
        ("prune", passes::prune(original), vec![]),
        ("rewrite", passes::rewrite(original, |_, _, _| None), vec![]),
        (
            "flatten_axes",
            passes::flatten_axes(original, inactive),
            vec![],
        ),
        (
            "expand_functions",
            passes::expand_functions(original),
            vec![],
        ),
        ("specialise", specialised, vec![]),
        ("hoist", hoisted.device, trial.on_host(&hoisted.host)),
        ("all", routine.body, trial.on_host(&routine.host)),
    ] {
        let found = effects(trial, &body, &slots);
        let difference = (0..found.len().max(expected.len()))
            .map(|n| (expected.get(n), found.get(n)))
            .find(|(a, b)| a != b);
        assert_eq!(
            difference, None,
            "{}, after `{pass}`\n{original}\n{body}",
            trial.name
        );
    }
}

#[test]
fn operations_on_edge_values_survive_every_pass() {
    trial::tables().iter().for_each(check);
}

#[test]
fn random_kernels_survive_every_pass() {
    trial::seeds(100).for_each(|seed| check(&trial::random(seed)));
}
