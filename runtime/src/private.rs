//! For generated code and Alfven's tests. Nothing here is covered by the promise
//! of compatibility.

pub use crate::api::make::*;
pub use crate::api::{Definition, Dynamic};
pub use crate::run::{Rehearsal, Stepper};
pub use alfven_ir::{self as ir, Scalar};
pub use alfven_step as step;

/// The seam between the runtime and a device.
pub mod backend {
    pub use crate::backend::*;
}

/// Starts to set up a simulation of a model that was compiled at run time.
pub fn builder(model: std::sync::Arc<ir::Model>) -> crate::Builder<Dynamic> {
    crate::Builder::new(Definition {
        model,
        ..Definition::default()
    })
}

/// What generated code holds of a model: its IR in postcard's encoding, and its `.conf`.
pub fn definition(ir: &[u8], conf: &'static str, ptx: &'static str) -> Definition {
    let model = postcard::from_bytes(ir)
        .expect("`alfven` and the generator of the model are of one version");
    Definition {
        model: std::sync::Arc::new(model),
        conf,
        ptx,
    }
}
