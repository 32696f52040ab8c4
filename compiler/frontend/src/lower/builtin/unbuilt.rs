//! Refuses the uses of Astaroth's features that would compile, but need work that its host does.

use alfven_ir::{Offset, Value};

use crate::lower::Lowerer;
use crate::lower::declare::Definition;

impl Lowerer<'_> {
    /// The stencils of Astaroth's multigrid hold one placeholder in every tap, until its host loads
    /// the true coefficients. A copy that has been given coefficients of its own is sound.
    pub(super) fn refuse_placeholders(&mut self, stencil: &Definition, taps: &[(Offset, Value)]) {
        let name = stencil.name();
        if name.starts_with("gmg_laplace_") && taps.iter().all(|tap| tap.1 == taps[0].1) {
            self.unsupported(&format!(
                "multigrid, whose stencil `{name}` holds only placeholders,"
            ));
        }
    }
}
