//! Runs trials on a back end, and compares what they leave.

use super::Trial;
use crate::values;
use alfven::__private::backend::{Backend, Buffer, Conclusion, Launch, Prepared, Stream};
use alfven::Result;
use alfven_ir::{Box3, FieldUse, Routine, Scalar, Side, Type, accumulator};
use fastrand::Rng;
use std::sync::Arc;

/// What came of a trial.
pub struct Outcome {
    /// All that it left in memory, in named parts.
    parts: Vec<(String, Vec<Scalar>)>,
}

/// Runs each trial. They are prepared together, so that a compiler can use all cores.
pub fn run(trials: &[Trial], backend: &mut dyn Backend) -> Result<Vec<Outcome>> {
    let routines: Vec<_> = trials
        .iter()
        .map(|trial| (Arc::new(trial.routine()), trial.geometry))
        .collect();
    let prepared = backend.prepare(&routines)?;
    let mut outcomes = Vec::new();
    for ((trial, (routine, _)), prepared) in trials.iter().zip(&routines).zip(prepared) {
        let outcome = Session {
            trial,
            routine,
            prepared,
            backend,
        }
        .run();
        outcomes.push(
            outcome.map_err(|cause| alfven::Error::Backend(format!("{}: {cause}", trial.name)))?,
        );
    }
    Ok(outcomes)
}

impl Outcome {
    /// Says where it first differs from `expected`, if it does.
    pub fn difference(&self, expected: &Outcome) -> Option<String> {
        self.parts
            .iter()
            .zip(&expected.parts)
            .find_map(|((part, found), (_, expected))| {
                let mut wrong =
                    (0..expected.len()).filter(|&index| found[index] != expected[index]);
                let first = wrong.next()?;
                Some(format!(
                    "{part}: element {first} is {:?}, not {:?}; {} of {} differ",
                    found[first],
                    expected[first],
                    1 + wrong.count(),
                    expected.len()
                ))
            })
    }
}

struct Session<'a> {
    trial: &'a Trial,
    routine: &'a Routine,
    prepared: Prepared,
    backend: &'a mut dyn Backend,
}

impl Session<'_> {
    fn run(&mut self) -> Result<Outcome> {
        let (trial, footprint) = (self.trial, &self.routine.footprint);
        let mut fields: Vec<_> = footprint
            .fields
            .iter()
            .map(|used| self.field(used))
            .collect::<Result<_>>()?;
        let (mut arrays, mut accumulators, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for used in &footprint.arrays {
            let contents = &trial.arrays[used.array.index()];
            arrays.push([self.buffer(contents)?, self.buffer(contents)?]);
        }
        for used in &footprint.reductions {
            let contents = &trial.arrays[used.target.index()];
            let length = used.element.map_or(contents.len(), |_| 1);
            accumulators.push(
                self.backend
                    .allocate(8 * accumulator::words(used.kind, used.ty) * length)?,
            );
            targets.push(self.buffer(&contents[..length])?);
        }
        let slots = trial.on_host(&self.routine.host);
        self.launch(&slots, &mut fields, &arrays, &accumulators)?;

        let mut parts = Vec::new();
        for (used, sides) in footprint.fields.iter().zip(&fields) {
            for side in [Side::In, Side::Out] {
                let name = format!("{:?} {side:?} over {:?}", used.field, self.defined_box());
                parts.push((name, self.read_field(&sides[side as usize], used.element)?));
            }
        }
        for (used, sides) in footprint.arrays.iter().zip(&arrays) {
            for side in [Side::In, Side::Out] {
                let name = format!("{:?} {side:?} in rows of {}", used.array, trial.vertices());
                parts.push((name, self.read(&sides[side as usize], used.element)?));
            }
        }
        for ((used, accumulators), target) in
            footprint.reductions.iter().zip(&accumulators).zip(&targets)
        {
            let finish = used
                .finish
                .map(|operand| self.routine.known(operand, &slots).expect("it is uniform"));
            let conclusion = Conclusion {
                kind: used.kind,
                ty: used.ty,
                finish,
                accumulators: accumulators.clone(),
                target: target.clone(),
            };
            self.backend.conclude(Stream::MAIN, &[conclusion])?;
            parts.push((format!("{used:?}"), self.read(target, used.ty)?));
        }
        Ok(Outcome { parts })
    }

    /// Lets the back end hold the launches, as the runtime does.
    fn launch(
        &mut self,
        slots: &[Scalar],
        fields: &mut [[Buffer; 2]],
        arrays: &[[Buffer; 2]],
        accumulators: &[Buffer],
    ) -> Result<()> {
        self.backend.hold_launches(self.trial.launches > 1)?;
        for _ in 0..self.trial.launches {
            let launch = Launch {
                region: self.trial.region,
                slots,
                fields: &fields
                    .iter()
                    .map(<[Buffer; 2]>::each_ref)
                    .collect::<Vec<_>>(),
                arrays: &arrays
                    .iter()
                    .map(<[Buffer; 2]>::each_ref)
                    .collect::<Vec<_>>(),
                accumulators: &accumulators.iter().collect::<Vec<_>>(),
            };
            self.backend.launch(Stream::MAIN, self.prepared, &launch)?;
            let uses = self.routine.footprint.fields.iter().zip(&mut *fields);
            uses.filter(|(used, _)| used.write.is_some())
                .for_each(|(_, sides)| sides.reverse());
        }
        self.backend.hold_launches(false)
    }

    /// A field's two buffers; in some trials one and the same, where the runtime might share them.
    fn field(&mut self, used: &FieldUse) -> Result<[Buffer; 2]> {
        let seed = 2 * u64::from(used.field.0);
        let first = self.buffer(&self.noise(seed, used.element))?;
        let may_share = !used.reads_off_centre() && !used.previous && !used.indexed[0].any();
        if may_share && self.trial.launches == 1 && self.trial.vertices() % 2 == 0 {
            return Ok([first.clone(), first]);
        }
        Ok([first, self.buffer(&self.noise(seed + 1, used.element))?])
    }

    /// The contents of a buffer, with the periodic images in its ghosts and NaN between its rows.
    fn noise(&self, seed: u64, element: Type) -> Vec<Scalar> {
        let geometry = &self.trial.geometry;
        let index = |vertex| {
            geometry
                .layout
                .index(vertex)
                .expect("the vertex is in the grid")
        };
        let length = geometry.layout.bytes(element) / element.bytes();
        let mut contents = vec![Scalar::from(f64::NAN).convert(element); length];
        let mut rng = Rng::with_seed(seed);
        for vertex in self.defined_box().points() {
            contents[index(vertex)] = values::field_value(&mut rng, element, self.trial.wild);
        }
        for vertex in geometry.layout.padded_box().points() {
            contents[index(vertex)] = contents[index(geometry.tapped(vertex, [0; 3]))];
        }
        contents
    }

    /// All vertices but the ghosts of wrapped axes, which some back ends keep up and others do not.
    fn defined_box(&self) -> Box3 {
        let geometry = &self.trial.geometry;
        let along = |axis: usize| match geometry.wrap[axis] {
            true => geometry.layout.interior_box(),
            false => geometry.layout.padded_box(),
        };
        Box3 {
            start: [0, 1, 2].map(|axis| along(axis).start[axis]),
            end: [0, 1, 2].map(|axis| along(axis).end[axis]),
        }
    }

    fn read_field(&mut self, buffer: &Buffer, element: Type) -> Result<Vec<Scalar>> {
        let all = self.read(buffer, element)?;
        let indices = self
            .defined_box()
            .points()
            .filter_map(|vertex| self.trial.geometry.layout.index(vertex));
        Ok(indices.map(|index| all[index]).collect())
    }

    fn buffer(&mut self, contents: &[Scalar]) -> Result<Buffer> {
        let bytes = |scalar: &Scalar| {
            scalar
                .bits()
                .to_le_bytes()
                .into_iter()
                .take(scalar.ty().bytes())
        };
        let bytes: Vec<u8> = contents.iter().flat_map(bytes).collect();
        let buffer = self.backend.allocate(bytes.len())?;
        self.backend.upload(Stream::MAIN, &bytes, &buffer)?;
        Ok(buffer)
    }

    fn read(&mut self, buffer: &Buffer, ty: Type) -> Result<Vec<Scalar>> {
        let mut bytes = vec![0; buffer.len()];
        self.backend.download(Stream::MAIN, buffer, &mut bytes)?;
        let bits = |bytes: &[u8]| {
            bytes
                .iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        Ok(bytes
            .chunks(ty.bytes())
            .map(|element| Scalar::from_bits(ty, bits(element)))
            .collect())
    }
}
