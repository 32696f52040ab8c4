//! The interpreter with the habits of a GPU: it runs a GPU's plans, at a fraction of the simulator's cost.

use alfven::__private::backend::reference::Reference;
use alfven::__private::backend::{
    Backend, BoxCopy, Buffer, CopyList, Description, Launch, Prepared, Stream, Target,
};
use alfven::{DeviceReport, Result};
use alfven_ir::{Geometry, Routine};
use std::sync::Arc;

#[derive(Default)]
pub struct GpuHabits(Reference);

impl Backend for GpuHabits {
    alfven::on_host_memory!(allocate, allocate_staging, upload, download, copy, conclude);

    fn report(&self) -> Result<DeviceReport> {
        self.0.report()
    }

    fn prepare_copies(&mut self, copies: &[BoxCopy], element_bytes: usize) -> Result<CopyList> {
        self.0.prepare_copies(copies, element_bytes)
    }

    fn run_copies(&mut self, stream: Stream, list: CopyList, buffers: &[&Buffer]) -> Result<()> {
        self.0.run_copies(stream, list, buffers)
    }

    fn release_copies(&mut self, list: CopyList) {
        self.0.release_copies(list);
    }

    fn target(&self) -> Target {
        Target::GPU
    }

    fn prepare(&mut self, routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>> {
        self.0.prepare(routines)
    }

    fn launch(&mut self, stream: Stream, routine: Prepared, launch: &Launch) -> Result<()> {
        self.0.launch(stream, routine, launch)
    }

    fn describe(&self, routine: Prepared) -> Description {
        self.0.describe(routine)
    }
}
