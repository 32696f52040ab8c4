//! Reads of profiles.

use alfven_ir::{ArrayId, Compare, Offset, Place, Side, Value};

use crate::lower::value::Axes;
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Prim, Val, fields, refuse};

/// The profiles with these axes that a handle can be, each with whether it is that one.
pub fn profiles_of(cx: &mut Lowering, handle: Value, axes: Axes) -> Checked<Vec<(ArrayId, Value)>> {
    refuse::check_not_in_steps(cx, "a profile")?;
    let candidates = fields::candidates_of(cx, handle, cx.declared.profiles().len(), "profile")?;
    let profiles = candidates
        .into_iter()
        .map(|(number, is_this)| (cx.declared.profiles()[number], is_this));
    let alike: Vec<_> = profiles
        .filter(|((_, own), _)| *own == axes)
        .map(|((array, _), is_this)| (array, is_this))
        .collect();
    if alike.is_empty()
        && cx.code.constant(handle).is_some()
        && cx.code.decided(cx.code.guard) == Some(true)
    {
        return cx.report.fail("the profile of this number has other axes");
    }
    Ok(alike)
}

/// The entry at these local indices along the profile's axes. One index alone is flat.
pub fn profile_index(cx: &mut Lowering, axes: Axes, indices: &[Value]) -> Checked<Value> {
    let &[fast, slow] = indices else {
        return Ok(indices[0]);
    };
    let stride = top_level::built_in(cx, "AC_mlocal")?[usize::from(axes.0)];
    let rows = cx.code.b.mul(slow, stride);
    Ok(cx.code.b.add(rows, fast))
}

/// The entry of the vertex at `offset`. A profile is the same all along the axes that it lacks.
pub fn entry_near(cx: &mut Lowering, axes: Axes, offset: Offset) -> Checked<Value> {
    let (vertex, inactive) = (
        cx.code.vertex(),
        top_level::built_in(cx, "AC_dimension_inactive")?,
    );
    let along = |axis: u8| {
        let (b, axis) = (&mut cx.code.b, usize::from(axis));
        let [none, step] = [0, offset[axis]].map(|step| b.constant(i32::from(step)));
        let step = b.select(inactive[axis], none, step);
        b.add(vertex[axis], step)
    };
    let indices: Vec<Value> = axes.iter().map(along).collect();
    let (index, step) = (
        profile_index(cx, axes, &indices)?,
        offset[usize::from(axes.0)],
    );
    if indices.len() == 1 || step == 0 {
        return Ok(index);
    }
    // From a ghost vertex the step may leave the row, and the next row differs between ranks.
    let length = top_level::built_in(cx, "AC_mlocal")?[usize::from(axes.0)];
    let b = &mut cx.code.b;
    let nowhere = b.constant(-1);
    let [lower, higher] = match step < 0 {
        true => [nowhere, indices[0]],
        false => [indices[0], length],
    };
    let is_in_row = b.compare(Compare::Lt, lower, higher);
    Ok(b.select(is_in_row, index, nowhere))
}

/// Reads a profile at the entry of the vertex at `offset`.
pub fn profile_near(cx: &mut Lowering, profile: &Val, side: Side, offset: Offset) -> Checked {
    let &Val::Scalar(Prim::Profile(axes), handle) = profile else {
        return cx.report.mismatch("a profile", profile);
    };
    if axes.iter().any(|axis| offset[usize::from(axis)] != 0) {
        let profiles = profiles_of(cx, handle, axes)?;
        cx.code
            .profile_stencils
            .extend(profiles.into_iter().map(|(array, _)| array));
    }
    let index = entry_near(cx, axes, offset)?;
    load_profile(cx, profile, side, index)
}

/// Reads a profile at a flat index.
pub fn load_profile(cx: &mut Lowering, profile: &Val, side: Side, index: Value) -> Checked {
    let &Val::Scalar(Prim::Profile(axes), handle) = profile else {
        return cx.report.mismatch("a profile", profile);
    };
    let profiles = profiles_of(cx, handle, axes)?;
    fields::read_any(cx, profiles, |cx, array| {
        Ok(cx
            .code
            .b
            .load(Place::Array(array, side, index), cx.real.ir()))
    })
}
