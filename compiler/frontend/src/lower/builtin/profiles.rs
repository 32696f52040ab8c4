//! Reads of profiles.

use alfven_ir::{ArrayId, Compare, Offset, Place, Side, Value};

use crate::lower::types::Axes;
use crate::lower::{Lowerer, Outcome, Prim, Val};

impl Lowerer<'_> {
    pub(super) fn profiles_of(
        &mut self,
        handle: Value,
        axes: Axes,
    ) -> Outcome<Vec<(ArrayId, Value)>> {
        self.check_not_in_steps("a profile")?;
        let candidates = self.candidates(handle, self.storage.profiles.len(), "profile")?;
        let profiles = candidates
            .into_iter()
            .map(|(number, is_this)| (self.storage.profiles[number], is_this));
        let alike: Vec<_> = profiles
            .filter(|((_, own), _)| *own == axes)
            .map(|((array, _), is_this)| (array, is_this))
            .collect();
        if alike.is_empty()
            && self.constant(handle).is_some()
            && self.decided(self.cx.guard) == Some(true)
        {
            return self.fail("the profile of this number has other axes");
        }
        Ok(alike)
    }

    /// The entry at these local indices along the profile's axes. One index alone is flat.
    pub(in crate::lower) fn profile_index(
        &mut self,
        axes: Axes,
        indices: &[Value],
    ) -> Outcome<Value> {
        let &[fast, slow] = indices else {
            return Ok(indices[0]);
        };
        let stride = self.built_in("AC_mlocal")?[usize::from(axes.0)];
        let rows = self.cx.b.mul(slow, stride);
        Ok(self.cx.b.add(rows, fast))
    }

    /// The entry of the vertex at `offset`. A profile is the same all along the axes that it lacks.
    pub(super) fn entry_near(&mut self, axes: Axes, offset: Offset) -> Outcome<Value> {
        let (vertex, inactive) = (self.vertex(), self.built_in("AC_dimension_inactive")?);
        let along = |axis: u8| {
            let (b, axis) = (&mut self.cx.b, usize::from(axis));
            let [none, step] = [0, offset[axis]].map(|step| b.constant(i32::from(step)));
            let step = b.select(inactive[axis], none, step);
            b.add(vertex[axis], step)
        };
        let indices: Vec<Value> = axes.iter().map(along).collect();
        let (index, step) = (
            self.profile_index(axes, &indices)?,
            offset[usize::from(axes.0)],
        );
        if indices.len() == 1 || step == 0 {
            return Ok(index);
        }
        // From a ghost vertex the step may leave the row, and the next row differs between ranks.
        let length = self.built_in("AC_mlocal")?[usize::from(axes.0)];
        let b = &mut self.cx.b;
        let nowhere = b.constant(-1);
        let [lower, higher] = match step < 0 {
            true => [nowhere, indices[0]],
            false => [indices[0], length],
        };
        let is_in_row = b.compare(Compare::Lt, lower, higher);
        Ok(b.select(is_in_row, index, nowhere))
    }

    pub(super) fn profile_near(&mut self, profile: &Val, side: Side, offset: Offset) -> Outcome {
        let &Val::Scalar(Prim::Profile(axes), handle) = profile else {
            return self.mismatch("a profile", profile);
        };
        if axes.iter().any(|axis| offset[usize::from(axis)] != 0) {
            let profiles = self.profiles_of(handle, axes)?;
            self.cx
                .profile_stencils
                .extend(profiles.into_iter().map(|(array, _)| array));
        }
        let index = self.entry_near(axes, offset)?;
        self.load_profile(profile, side, index)
    }

    pub(in crate::lower) fn load_profile(
        &mut self,
        profile: &Val,
        side: Side,
        index: Value,
    ) -> Outcome {
        let &Val::Scalar(Prim::Profile(axes), handle) = profile else {
            return self.mismatch("a profile", profile);
        };
        let profiles = self.profiles_of(handle, axes)?;
        self.read_any(profiles, |this, array| {
            Ok(this
                .cx
                .b
                .load(Place::Array(array, side, index), this.real.ir()))
        })
    }
}
