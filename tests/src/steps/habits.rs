//! The interpreter with the habits of a GPU: it runs a GPU's plans, at a fraction of the simulator's cost.

use alfven::__private::backend::reference::Reference;
use alfven::__private::backend::{
    Backend, BoxCopy, Buffer, CopyList, Description, Launch, Prepared, Stream, Target,
};
use alfven::{DeviceReport, Result};
use alfven_ir::{Geometry, Routine};
use std::sync::Arc;

/// The interpreter declines a fused launch whose first stage covers more vertices.
const MOST_VERTICES: i32 = 6000;

/// It fuses all that it can, with up to this many steps in a launch, or with 0 no stencil calls.
pub struct GpuHabits(pub Reference, pub u32);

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
        Target::GPU.fusing_up_to(Some(self.1))
    }

    fn estimate(&self, routine: &Routine, geometry: &Geometry) -> Option<f64> {
        let along = |axis: usize| {
            let [below, above] = routine.footprint.reach(axis);
            geometry.layout.interior[axis] + (below + above) as i32
        };
        let is_affordable = (0..3).map(along).product::<i32>() <= MOST_VERTICES;
        (is_affordable || !routine.footprint.is_staged).then_some(0.0)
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
