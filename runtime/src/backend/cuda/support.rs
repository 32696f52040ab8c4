//! Launches of the fixed kernels: box copies and the ends of reductions.

use super::driver::{DeviceMemory, Function, Gpu, Module, Stream};
use crate::backend::{BoxCopy, Buffer, Conclusion};
use crate::{Error, Result};
use alfven_codegen::ptx_support::{self, conclude, copy};
use alfven_ir::{Type, accumulator};

/// The kernels, loaded.
pub(super) struct Support {
    /// For elements of 2, 4 and 8 bytes.
    copies: [Function; 3],
    conclude: Function,
}

/// A list of box copies, with its tables on the device.
pub(super) struct Copies {
    element_bytes: usize,
    batches: Vec<(copy::CopyBatch, Buffer)>,
    /// The least length of each buffer, in bytes.
    extents: Vec<usize>,
}

impl Copies {
    pub fn new(
        device: &Gpu,
        stream: &Stream,
        copies: &[BoxCopy],
        element_bytes: usize,
    ) -> Result<Self> {
        assert!(matches!(element_bytes, 2 | 4 | 8));
        let mut extents = Vec::new();
        for copy in copies {
            for at in [copy.from, copy.to] {
                extents.resize(extents.len().max(at.buffer + 1), 0);
                extents[at.buffer] =
                    usize::max(extents[at.buffer], at.end(copy.size) * element_bytes);
            }
        }
        let mut batches = Vec::new();
        for batch in copy::CopyBatch::plan(copies, element_bytes) {
            let bytes = batch.table();
            let table = Buffer::new(DeviceMemory::new(device, bytes.len())?, bytes.len());
            stream.upload(&bytes, &table)?;
            batches.push((batch, table));
        }
        Ok(Copies {
            element_bytes,
            batches,
            extents,
        })
    }
}

impl Support {
    /// Loads the kernels, and runs an empty one as a proof.
    pub fn new(device: &Gpu, stream: &Stream) -> Result<Self> {
        let module = Module::new(device, ptx_support::module().as_bytes())?;
        let probe = module.function(ptx_support::PROBE, 0)?;
        // SAFETY: it has no parameter and touches nothing.
        unsafe { probe.launch(stream, [[1; 3]; 2], 0, &[], []) }?;
        stream.synchronize()?;
        let copy = |bytes| module.function(&copy::entry(bytes), 0);
        Ok(Support {
            copies: [copy(2)?, copy(4)?, copy(8)?],
            conclude: module.function(conclude::ENTRY, 0)?,
        })
    }

    pub fn copy(&self, stream: &Stream, copies: &Copies, buffers: &[&Buffer]) -> Result<()> {
        let fits = |(number, &extent): (usize, &usize)| buffers[number].len() >= extent;
        assert!(
            copies.extents.iter().enumerate().all(fits),
            "a copy leaves its buffer"
        );
        let kernel = &self.copies[copies.element_bytes.ilog2() as usize - 1];
        for (batch, table) in &copies.batches {
            let parameter = batch.parameters(table.address(), |number| buffers[number].address());
            let (grid, block) = ([batch.blocks(), 1, 1], [copy::BLOCK_THREADS, 1, 1]);
            // SAFETY: the batch lays out the parameter, and its boxes lie inside these buffers.
            unsafe {
                kernel.launch(
                    stream,
                    [grid, block],
                    0,
                    &parameter,
                    buffers.iter().copied().chain([table]),
                )
            }?;
        }
        Ok(())
    }

    pub fn conclude(&self, stream: &Stream, conclusion: &Conclusion) -> Result<()> {
        let &Conclusion {
            kind,
            ty,
            finish,
            ref accumulators,
            ref target,
        } = conclusion;
        assert_ne!(ty, Type::Bool, "only numbers are reduced");
        let count = target.len() / ty.bytes();
        assert!(accumulators.len() >= 8 * accumulator::words(kind, ty) * count);
        let too_many = |_| Error::Invalid(format!("cannot reduce into {count} elements at once"));
        let arguments = conclude::ConcludeArguments {
            kind,
            ty,
            finish,
            accumulators: accumulators.address(),
            target: target.address(),
            count: u32::try_from(count).map_err(too_many)?,
        };
        let (grid, block) = ([arguments.blocks(), 1, 1], [conclude::BLOCK_THREADS, 1, 1]);
        // SAFETY: both buffers hold `count` entries.
        unsafe {
            self.conclude.launch(
                stream,
                [grid, block],
                0,
                &arguments.bytes(),
                [accumulators, target],
            )
        }
    }
}
