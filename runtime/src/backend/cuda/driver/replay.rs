//! Holds the launches of a stream back, and queues a sequence that has come before as one graph.
//!
//! A small kernel takes less time than the host needs to launch it, and the GPU also starts it sooner when it
//! is part of a graph. Any other use of the stream first queues what is held, so the order of work stays.

use super::Gpu;
use super::graph::{Graph, LaunchShape};
use crate::Result;
use crate::backend::Buffer;
use cust::sys::CUstream;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Fewer launches start sooner one by one.
const LEAST_LAUNCHES: usize = 3;
/// A graph ends with the first plan that brings it to this many.
const ENOUGH_LAUNCHES: usize = 48;
/// Making a graph costs about as much as launching it this often without one.
const UNRECORDED_RUNS: u32 = 3;
/// The buffers of a field swap from step to step, so one sequence of kernels comes with several sets of addresses. Each
/// set gets a graph, up to this many.
const MOST_TURNS: usize = 6;
/// Beyond this many sequences, all are forgotten.
const MOST_SEQUENCES: usize = 256;

/// What is held back of one stream, and its graphs.
#[derive(Debug, Default)]
pub(super) struct Replay {
    pub holds: bool,
    shapes: Vec<LaunchShape>,
    /// Where the parameter of each launch lies in `bytes`.
    parameters: Vec<Range<usize>>,
    bytes: Vec<u8>,
    /// Freeing memory waits only for work that has been queued.
    buffers: Vec<Buffer>,
    sequences: FxHashMap<Vec<LaunchShape>, Sequence>,
    /// How many graphs have been launched.
    pub replays: u64,
}

#[derive(Debug, Default)]
struct Sequence {
    runs: u32,
    graphs: Vec<Graph>,
}

impl Replay {
    /// # Safety
    ///
    /// See [`super::Function::launch`].
    pub unsafe fn hold<'a>(
        &mut self,
        shape: LaunchShape,
        parameter: &[u8],
        buffers: impl IntoIterator<Item = &'a Buffer>,
    ) {
        self.shapes.push(shape);
        self.parameters
            .push(self.bytes.len()..self.bytes.len() + parameter.len());
        self.bytes.extend_from_slice(parameter);
        self.buffers.extend(buffers.into_iter().cloned());
    }

    pub fn has_enough(&self) -> bool {
        self.shapes.len() >= ENOUGH_LAUNCHES
    }

    /// Queues all that is held.
    ///
    /// # Safety
    ///
    /// The stream is alive, and its context is current.
    pub unsafe fn release(&mut self, device: &Gpu, stream: CUstream) -> Result<()> {
        // SAFETY: `hold` was vouched for each launch, whose buffers are still here.
        let outcome = unsafe { self.launch(device, stream) };
        self.shapes.clear();
        self.parameters.clear();
        self.bytes.clear();
        self.buffers.clear();
        outcome
    }

    unsafe fn launch(&mut self, device: &Gpu, stream: CUstream) -> Result<()> {
        let parameters = self
            .parameters
            .iter()
            .map(|range| &self.bytes[range.clone()]);
        let mut launches = self.shapes.iter().zip(parameters.clone());
        if self.shapes.len() >= LEAST_LAUNCHES && !self.sequences.contains_key(&self.shapes) {
            if self.sequences.len() == MOST_SEQUENCES {
                self.sequences.clear();
            }
            self.sequences
                .insert(self.shapes.clone(), Sequence::default());
        }
        let sequence = self.sequences.get_mut(&self.shapes).and_then(|sequence| {
            sequence.runs = sequence.runs.saturating_add(1);
            (sequence.runs > UNRECORDED_RUNS).then_some(sequence)
        });
        // SAFETY: the caller vouches for the launches, and a graph is kept under the shapes that made it.
        unsafe {
            let Some(Sequence { graphs, .. }) = sequence else {
                return launches.try_for_each(|(shape, parameter)| shape.launch(stream, parameter));
            };
            let nearest = graphs
                .iter()
                .map(|graph| graph.differences(parameters.clone()))
                .zip(0..)
                .min();
            let chosen = match nearest {
                Some((differences, nearest)) if differences == 0 || graphs.len() == MOST_TURNS => {
                    nearest
                }
                _ => {
                    graphs.push(Graph::new(device, launches.clone())?);
                    graphs.len() - 1
                }
            };
            self.replays += 1;
            graphs[chosen].launch(stream, launches)
        }
    }
}
