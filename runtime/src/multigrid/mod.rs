//! Geometric multigrid. It is the preconditioner of the solvers in the library's `solvers.h`, wherever Fourier
//! transforms do not serve: between walls, and on a curved or stretched grid.
//!
//! It roughly inverts `shift - laplace`, at second order whatever the model's order, and with boundary conditions that
//! only resemble the model's. That is enough, because a preconditioner decides how fast a solve converges, and never to
//! what.
//!
//! [`metric`] has the shape of the grid, [`mod@line`] the mathematics of one axis, [`cycle`] the order of the work, and
//! [`passes`] the routines.

mod cycle;
mod line;
mod metric;
mod passes;

use std::sync::Arc;

use alfven_ir::{ArrayId, Box3, Geometry, Item, Known, Occasion, Routine, Scalar, Settings};
use alfven_step::{Enclosure, Face};
use rustc_hash::FxHashMap;

use crate::backend::{Buffer, Launch, Prepared, Stream};
use crate::rank::Rank;
use crate::transport::Shuffle;
use crate::{Error, Result};
use cycle::{Action, CORRECTION, Cycle, RESIDUAL};
use metric::Metric;
use passes::CyclePass;

/// A cycle is kept for each set of boundary conditions, up to this many. Then the least recently used one is dropped.
const MOST_CYCLES: usize = 8;

/// A cycle with what it needs on the device.
struct LoadedCycle {
    enclosure: Enclosure,
    actions: Vec<Action>,
    shuffle: Shuffle,
    tables: [Buffer; 2],
}

/// The cycles of one simulation, which share their code and their buffers.
#[derive(Default)]
pub(crate) struct Multigrid {
    /// The most recently used is last.
    cycles: Vec<LoadedCycle>,
    code: FxHashMap<CyclePass, (Arc<Routine>, Prepared)>,
    buffers: Vec<Option<Buffer>>,
    /// The arrays that describe the grid. If one has changed since `epoch`, the cycles are made anew.
    tables: Vec<Item>,
    epoch: u64,
}

/// Rounds the walls' coefficients to five binary digits, so that one which changes slowly seldom needs a new cycle.
fn rounded(enclosure: &Enclosure) -> Enclosure {
    let round = |number: f64| f64::from_bits((number.to_bits() + (1 << 47)) >> 48 << 48);
    let face = |face: Face| Face {
        share: round(face.share),
        leak: round(face.leak),
        ..face
    };
    Enclosure {
        faces: enclosure
            .faces
            .map(|faces| faces.map(|faces| faces.map(face))),
        ..*enclosure
    }
}

impl Multigrid {
    /// Queues one cycle, from a residual to a correction. Collective.
    pub fn run(
        &mut self,
        rank: &mut Rank,
        settings: &mut Settings,
        (enclosure, stiffness, shift): (&Enclosure, [f64; 3], f64),
        fields: [&Buffer; 2],
    ) -> Result<()> {
        if settings.changed_since(&self.tables, self.epoch) {
            rank.synchronize(None)?;
            for ready in self.cycles.drain(..) {
                ready.shuffle.release(&mut *rank.backend);
            }
        }
        self.epoch = settings.epoch();
        let enclosure = rounded(enclosure);
        let known = self
            .cycles
            .iter()
            .position(|ready| ready.enclosure == enclosure);
        let ready = match known {
            Some(known) => self.cycles.remove(known),
            None => {
                let tables = ArrayId::all(&rank.model).filter(|&array| settings.is_table(array));
                self.tables = tables.map(Item::Array).collect();
                let metric = Metric::new(settings, rank.grid.size, stiffness)?;
                self.prepare(rank, enclosure, &metric)?
            }
        };
        self.cycles.push(ready);
        let LoadedCycle {
            actions,
            shuffle,
            tables,
            ..
        } = self.cycles.last_mut().expect("it has just been added");

        let buffer = |number: usize| match number {
            RESIDUAL | CORRECTION => fields[number],
            _ => self.buffers[number]
                .as_ref()
                .expect("the cycle has been prepared"),
        };
        let (real, mut slots) = (rank.model.precision.real(), Vec::new());
        for action in actions.iter() {
            match action {
                &Action::Exchange {
                    number,
                    buffer: within,
                } => shuffle.run(&mut *rank.backend, number, &[buffer(within)])?,
                Action::Launch { size, .. } if size.contains(&0) => {}
                Action::Launch {
                    pass,
                    size,
                    buffers,
                    arguments,
                    weight,
                } => {
                    let (routine, prepared) = &self.code[pass];
                    // A negative shift can make the operator indefinite. The cycle for the positive shift is still a useful
                    // preconditioner.
                    let reals =
                        [shift.abs(), *weight].map(|number| Scalar::from(number).convert(real));
                    let arguments = arguments
                        .iter()
                        .map(|&number| Scalar::from(number))
                        .chain(reals);
                    let occasion = Occasion {
                        arguments: &Vec::from_iter(arguments.map(Known::from)),
                        ..Occasion::default()
                    };
                    slots.clear();
                    settings.evaluate(&routine.host, &occasion, &mut slots)?;
                    let [result, source, estimate] = buffers.map(buffer);
                    let all = [result, source, estimate, &tables[0], &tables[1]];
                    let arrays = routine.footprint.arrays.iter();
                    let launch = Launch {
                        region: Box3::new([0; 3], *size),
                        slots: &Vec::from_iter(slots.iter().map(|slot| slot.scalar)),
                        fields: &[],
                        arrays: &Vec::from_iter(arrays.map(|used| [all[used.array.index()]; 2])),
                        accumulators: &[],
                    };
                    rank.backend.launch(Stream::MAIN, *prepared, &launch)?;
                }
            }
        }
        Ok(())
    }

    fn prepare(
        &mut self,
        rank: &mut Rank,
        enclosure: Enclosure,
        metric: &Metric,
    ) -> Result<LoadedCycle> {
        let place = (&rank.decomposition, rank.cluster.comm.rank());
        let cycle = Cycle::new(place, &rank.grid.layout, &enclosure, metric);
        let tables = self.provide(rank, &cycle);
        let tables = rank.cluster.comm.agree(tables)?;
        if self.cycles.len() == MOST_CYCLES {
            self.cycles.remove(0).shuffle.release(&mut *rank.backend);
        }
        Ok(LoadedCycle {
            enclosure,
            shuffle: Shuffle::new(
                &rank.cluster,
                &mut *rank.backend,
                &cycle.exchanges,
                rank.grid.element_bytes,
            )?,
            actions: cycle.actions,
            tables,
        })
    }

    /// Allocates the buffers and compiles the routines that a cycle still lacks, and uploads its two tables.
    fn provide(&mut self, rank: &mut Rank, cycle: &Cycle) -> Result<[Buffer; 2]> {
        let (precision, layout) = (rank.model.precision, rank.grid.layout);
        if (cycle.lengths.iter().chain([&layout.len])).any(|&length| length > i32::MAX as usize) {
            return Err(Error::Invalid(
                "a solve takes at most 2^31 vertices on each rank; use more ranks".into(),
            ));
        }
        // Queued work may use a buffer that is about to be replaced.
        rank.synchronize(None)?;
        self.buffers
            .resize(self.buffers.len().max(cycle.lengths.len()), None);
        for (buffer, length) in self
            .buffers
            .iter_mut()
            .zip(&cycle.lengths)
            .skip(CORRECTION + 1)
        {
            let (old, bytes) = (
                buffer.as_ref().map_or(0, Buffer::len),
                length.max(&1) * precision.bytes(),
            );
            if old < bytes {
                rank.budget
                    .commit(1, bytes - old, || "the levels of multigrid".into())?;
                *buffer = Some(rank.backend.allocate(bytes)?);
            }
        }

        let mut new: Vec<CyclePass> = Vec::new();
        for action in &cycle.actions {
            if let Action::Launch { pass, .. } = action
                && !self.code.contains_key(pass)
                && !new.contains(pass)
            {
                new.push(*pass);
            }
        }
        let geometry = Geometry {
            layout,
            wrap: [false; 3],
        };
        let batch = Vec::from_iter(
            new.iter()
                .map(|pass| (Arc::new(pass.routine(precision)), geometry)),
        );
        let prepared = rank.backend.prepare(&batch)?;
        let routines = batch.into_iter().map(|(routine, _)| routine);
        self.code
            .extend(new.into_iter().zip(routines.zip(prepared)));

        let mut upload = |bytes: &[u8]| -> Result<Buffer> {
            let buffer = rank.backend.allocate(bytes.len().max(8))?;
            rank.backend
                .upload(Stream::MAIN, bytes, &buffer.slice(0, bytes.len()))?;
            Ok(buffer)
        };
        let numbers = cycle
            .numbers
            .iter()
            .map(|&number| Scalar::from(number).convert(precision.real()));
        let numbers = numbers.flat_map(|number| {
            number
                .bits()
                .to_le_bytes()
                .into_iter()
                .take(precision.bytes())
        });
        Ok([
            upload(&Vec::from_iter(numbers))?,
            upload(bytemuck::cast_slice(&cycle.nodes))?,
        ])
    }
}
