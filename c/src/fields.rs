//! Copies of fields, reductions and probes.

use crate::boundary::{Status, given, names, slice, slice_mut, text};
use crate::handle::{Handle, with_simulation};
use alfven::dynamic::{self, Kind, Simulation};
use alfven::ndarray::ArrayView2;
use alfven::{Error, Real, Region, Result};
use std::ffi::{c_char, c_int};

/// The vertices that a copy reads or writes. Ghosts hold what last filled them; run a BoundConds to refresh them.
#[repr(C)]
#[allow(clippy::enum_variant_names, reason = "C has one scope for all")]
pub enum Portion {
    /// The interior of the whole grid. Under MPI every process has all of its data.
    AlfvenInterior = 0,
    /// The same with its ghosts.
    AlfvenPadded = 1,
    /// What this process computes: under MPI its subdomain, and otherwise the whole interior.
    AlfvenOwn = 2,
    /// The same with the ghosts around it.
    AlfvenOwnPadded = 3,
}

/// A portion arrives as an `int`, since C may pass a number that the enum does not have.
fn portion_of(number: c_int) -> Result<dynamic::Portion> {
    let all = [
        (Portion::AlfvenInterior as c_int, dynamic::Portion::Interior),
        (Portion::AlfvenPadded as c_int, dynamic::Portion::Padded),
        (Portion::AlfvenOwn as c_int, dynamic::Portion::Own),
        (
            Portion::AlfvenOwnPadded as c_int,
            dynamic::Portion::OwnPadded,
        ),
    ];
    let found = all.into_iter().find(|&(known, _)| known == number);
    found
        .map(|(_, portion)| portion)
        .ok_or_else(|| Error::Invalid(format!("{number} is no `alfven_portion`")))
}

pub unsafe fn region(start: *const usize, size: *const usize) -> Result<Region> {
    // SAFETY: as the caller's.
    let (start, size) = unsafe { (slice(start, 3, "start")?, slice(size, 3, "size")?) };
    Ok([0, 1, 2]
        .map(|axis| start[axis]..start[axis].saturating_add(size[axis]))
        .into())
}

unsafe fn box_of(start: *const usize, size: *const usize) -> Result<dynamic::Portion> {
    // SAFETY: as the caller's.
    unsafe { region(start, size) }.map(dynamic::Portion::Box)
}

fn extents(region: Region) -> [usize; 3] {
    let [z, y, x] = region.shape();
    [x, y, z]
}

/// Gives the first vertex and the size of an alfven_portion, each as x, y, z. Indices start at 0 with the first
/// ghost of the whole grid, as `globalVertexIdx` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_extent(
    simulation: Option<&Handle>,
    portion: c_int,
    start: *mut usize,
    size: *mut usize,
) -> Status {
    // SAFETY: the caller keeps to the header.
    with_simulation(simulation, |simulation| unsafe {
        let region = simulation.region(portion_of(portion)?)?;
        slice_mut(start, 3, "start")?.copy_from_slice(&region.start);
        slice_mut(size, 3, "size")?.copy_from_slice(&extents(region));
        Ok(())
    })
}

/// The host's array.
enum Values<T> {
    Read(*mut T),
    Written(*const T),
}

unsafe fn copy<T: Real>(
    simulation: Option<&Handle>,
    field: *const c_char,
    portion: impl FnOnce() -> Result<dynamic::Portion>,
    size: *const usize,
    values: Values<T>,
) -> Status {
    // SAFETY: as the caller's.
    with_simulation(simulation, |simulation| unsafe {
        let (field, portion, size) = (text(field, "field")?, portion()?, slice(size, 3, "size")?);
        let wanted = extents(simulation.region(portion)?);
        if size != wanted {
            // Make the collective copy fail, so that the other processes get an error too, rather than wait.
            let _ = simulation.read::<T>(field, portion, &mut []);
            return Err(Error::Invalid(format!(
                "that portion of `{field}` has the size {wanted:?} along x, y and z, not {size:?}"
            )));
        }
        let count = wanted.into_iter().product();
        match values {
            Values::Read(values) => {
                simulation.read(field, portion, slice_mut(values, count, "values")?)
            }
            Values::Written(values) => {
                simulation.write(field, portion, slice(values, count, "values")?)
            }
        }
    })
}

/// Copies an alfven_portion of a field into `values`, with x fastest. `size` has the extents of that array along
/// x, y and z, which must be those of the portion. The model may have either precision.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_read(
    simulation: Option<&Handle>,
    field: *const c_char,
    portion: c_int,
    size: *const usize,
    values: *mut f64,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe {
        copy(
            simulation,
            field,
            || portion_of(portion),
            size,
            Values::Read(values),
        )
    }
}

/// The same for an array of `float`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_read_float(
    simulation: Option<&Handle>,
    field: *const c_char,
    portion: c_int,
    size: *const usize,
    values: *mut f32,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe {
        copy(
            simulation,
            field,
            || portion_of(portion),
            size,
            Values::Read(values),
        )
    }
}

/// Sets what alfven_read() reads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_write(
    simulation: Option<&Handle>,
    field: *const c_char,
    portion: c_int,
    size: *const usize,
    values: *const f64,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe {
        copy(
            simulation,
            field,
            || portion_of(portion),
            size,
            Values::Written(values),
        )
    }
}

/// The same for an array of `float`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_write_float(
    simulation: Option<&Handle>,
    field: *const c_char,
    portion: c_int,
    size: *const usize,
    values: *const f32,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe {
        copy(
            simulation,
            field,
            || portion_of(portion),
            size,
            Values::Written(values),
        )
    }
}

/// Copies a box of a field, with indices as in alfven_extent(). Under MPI every process passes the same box, and
/// has all of its data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_read_box(
    simulation: Option<&Handle>,
    field: *const c_char,
    start: *const usize,
    size: *const usize,
    values: *mut f64,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe {
        copy(
            simulation,
            field,
            || box_of(start, size),
            size,
            Values::Read(values),
        )
    }
}

/// The same for an array of `float`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_read_box_float(
    simulation: Option<&Handle>,
    field: *const c_char,
    start: *const usize,
    size: *const usize,
    values: *mut f32,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe {
        copy(
            simulation,
            field,
            || box_of(start, size),
            size,
            Values::Read(values),
        )
    }
}

/// Sets what alfven_read_box() reads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_write_box(
    simulation: Option<&Handle>,
    field: *const c_char,
    start: *const usize,
    size: *const usize,
    values: *const f64,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe {
        copy(
            simulation,
            field,
            || box_of(start, size),
            size,
            Values::Written(values),
        )
    }
}

/// The same for an array of `float`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_write_box_float(
    simulation: Option<&Handle>,
    field: *const c_char,
    start: *const usize,
    size: *const usize,
    values: *const f32,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe {
        copy(
            simulation,
            field,
            || box_of(start, size),
            size,
            Values::Written(values),
        )
    }
}

/// Reduces the interior of the whole grid to its "max", "min", "sum", "mean", "rms" or "rms_exp". `fields` is a
/// field, a Field3, or three names parted by commas; of a vector it is the length that is reduced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_reduce(
    simulation: Option<&Handle>,
    statistic: *const c_char,
    fields: *const c_char,
    result: Option<&mut f64>,
) -> Status {
    // SAFETY: the caller keeps to the header.
    with_simulation(simulation, |simulation| unsafe {
        *given(result, "result")? = simulation.reduce(
            text(statistic, "statistic")?,
            &names(text(fields, "fields")?),
        )?;
        Ok(())
    })
}

/// Refuses a group of fields, since the caller's array has only one number for each point.
fn require_one(simulation: &Simulation, field: &str) -> Result<()> {
    simulation.declaration(field, &[Kind::Field]).map(drop)
}

/// Interpolates a field trilinearly at `count` points. Each is x, y, z in the model's coordinates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_probe(
    simulation: Option<&Handle>,
    field: *const c_char,
    points: *const f64,
    count: usize,
    values: *mut f64,
) -> Status {
    // SAFETY: the caller keeps to the header.
    with_simulation(simulation, |simulation| unsafe {
        let (field, points) = (
            text(field, "field")?,
            slice(points.cast(), count, "points")?,
        );
        require_one(simulation, field)?;
        let found = simulation.probe(&[field], points)?;
        slice_mut(values, count, "values")?
            .iter_mut()
            .zip(found)
            .for_each(|(value, found)| *value = found);
        Ok(())
    })
}

/// Adds an amount to the vertices around each point, with the weights of alfven_probe().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_deposit(
    simulation: Option<&Handle>,
    field: *const c_char,
    points: *const f64,
    count: usize,
    amounts: *const f64,
) -> Status {
    // SAFETY: the caller keeps to the header.
    with_simulation(simulation, |simulation| unsafe {
        let (field, points) = (
            text(field, "field")?,
            slice(points.cast(), count, "points")?,
        );
        require_one(simulation, field)?;
        let amounts = ArrayView2::from(slice::<[f64; 1]>(amounts.cast(), count, "amounts")?);
        simulation.deposit(&[field], points, amounts)
    })
}
