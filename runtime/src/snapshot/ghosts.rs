//! The ghosts around the whole grid, for the few fields where they are state and not a function of the
//! interior: kernels index them directly, or a condition reads or keeps what they held.

use crate::Result;
use crate::engine::{Engine, Selection};
use alfven_ir::{Box3, FieldId, Side};

fn shell(engine: &Engine) -> Vec<Box3> {
    between(engine.grid.interior(), engine.grid.padded())
}

/// The six slabs between the interior and the edge of the padded grid: across z, y and x, low before high.
pub(super) fn between(interior: Box3, padded: Box3) -> Vec<Box3> {
    let mut rest = padded;
    let mut slabs = Vec::new();
    for axis in [2, 1, 0] {
        let (mut low, mut high) = (rest, rest);
        (low.end[axis], high.start[axis]) = (interior.start[axis], interior.end[axis]);
        (rest.start[axis], rest.end[axis]) = (interior.start[axis], interior.end[axis]);
        slabs.extend([low, high]);
    }
    slabs
}

/// The bytes of the ghosts of one buffer.
pub(super) fn bytes(engine: &Engine) -> usize {
    shell(engine).iter().map(Box3::volume).sum::<usize>() * engine.grid.element_bytes
}

/// The ghosts of one buffer, on every rank. Collective.
pub(super) fn read(engine: &mut Engine, field: FieldId, side: Side) -> Result<Vec<u8>> {
    let (slabs, element_bytes, mut data) = (shell(engine), engine.grid.element_bytes, Vec::new());
    for &slab in &slabs {
        let filled = data.len();
        data.resize(filled + slab.volume() * element_bytes, 0);
        engine.read(field, side, &Selection::of_box(slab), &mut data[filled..])?;
    }
    Ok(data)
}

/// The inverse of [`read`]. Collective.
pub(super) fn write(
    engine: &mut Engine,
    field: FieldId,
    side: Side,
    mut data: &[u8],
) -> Result<()> {
    shell(engine).into_iter().try_for_each(|slab| {
        let own = data.split_off(..slab.volume() * engine.grid.element_bytes);
        engine.write(
            field,
            side,
            &Selection::of_box(slab),
            own.expect("the data fill the shell"),
        )
    })
}
