//! The routines of a model on a GPU: their schedules, code and tuning.

use super::driver::{Device, Stream};
use crate::backend::{Description, Launch, Prepared};
use crate::{Error, Result};
use alfven_ir::{Geometry, Routine};
use std::sync::Arc;

/// Every routine that a device has prepared. The methods are those of [`crate::backend::Backend`].
pub(super) struct Routines {
    device: Device,
}

impl Routines {
    pub fn new(device: Device) -> Self {
        Routines { device }
    }

    pub fn prepare(&mut self, _routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>> {
        Err(Error::Unavailable(format!(
            "no schedule is implemented for {}",
            self.device
        )))
    }

    pub fn launch(&mut self, _stream: &Stream, _routine: Prepared, _launch: &Launch) -> Result<()> {
        unreachable!("nothing has been prepared")
    }

    pub fn launch_repeatedly(
        &mut self,
        stream: &Stream,
        routine: Prepared,
        launch: &Launch,
        _at_most: u64,
    ) -> Result<u64> {
        self.launch(stream, routine, launch).map(|()| 1)
    }

    pub fn tile(&self, _routine: Prepared) -> [i32; 3] {
        [1; 3]
    }

    pub fn is_tuning(&self) -> bool {
        false
    }

    pub fn describe(&self, _routine: Prepared) -> Description {
        Description::default()
    }
}
