//! Refuses the uses of Astaroth's features that would compile, but need work that its host does.

use alfven_ir::{Compare, FieldId, Offset, Value};

use crate::lower::context::Purpose;
use crate::lower::declare::Definition;
use crate::lower::{Lowerer, Outcome, Prim};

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

    /// On a Lagrangian grid, a coordinate gains the length of the domain where it wraps around its
    /// own axis. `reaches` says along which axes a read leaves the vertex.
    pub(super) fn refuse_wrapped_coordinates(
        &mut self,
        field: FieldId,
        is_this: Value,
        reaches: [bool; 3],
    ) -> Outcome<()> {
        let name = &self.model[field].name;
        let axes = ["AC_COORDS_X", "AC_COORDS_Y", "AC_COORDS_Z"];
        let axis = axes.iter().position(|known| known == name);
        // A boundary condition leaves the vertex towards its wall, where nothing wraps.
        let is_kernel = self.cx.purpose == Purpose::Kernel;
        let Some(axis) = axis.filter(|&axis| reaches[axis] && is_kernel) else {
            return Ok(());
        };
        let is_lagrangian = self.global("AC_lagrangian_grid")?;
        let is_lagrangian = self.number_as(is_lagrangian, Prim::Bool)?;
        let is_periodic = self.built_in("AC_periodic_grid")?[axis];
        let ghosts = self.built_in("AC_nmin")?[axis];
        let (none, b) = (self.int(0), &mut self.cx.b);
        let has_ghosts = b.compare(Compare::Ne, ghosts, none);
        let conditions = [is_lagrangian, is_this, is_periodic, has_ghosts].into_iter();
        let guard = conditions.fold(self.cx.guard, |all, next| b.and(all, next));
        let message = format!(
            "with `AC_LAGRANGIAN_GRID`, reading `{}` across a periodic boundary is not supported",
            axes[axis]
        );
        self.refuse_if(guard, message);
        Ok(())
    }
}
