//! Parameters, inputs, outputs, arrays and profiles, as flat lists of numbers.

use crate::boundary::{Status, given, slice, slice_mut, text};
use crate::handle::{Handle, with_simulation, with_state};
use alfven::dynamic::Value;
use alfven::{Error, Result};
use std::ffi::c_char;

unsafe fn set(
    simulation: Option<&Handle>,
    name: *const c_char,
    value: impl FnOnce() -> Result<Value>,
) -> Status {
    with_state(simulation, |state| {
        // SAFETY: as the caller's.
        let (name, value) = (unsafe { text(name, "name") }?, value()?);
        match &mut state.simulation {
            Some(simulation) => simulation.set(name, value),
            None => state.unbuilt()?.try_set(name, value),
        }
    })
}

fn flat<T: Copy + Into<Value>>(values: &[T]) -> Value {
    match values {
        [only] => (*only).into(),
        _ => Value::List(values.iter().map(|&value| value.into()).collect()),
    }
}

/// Sets a parameter, a member such as "wind.x", an input, an output, an array or a profile. A struct takes its
/// members in order, and an array its elements with the first index fastest. The grid's size and a `run_const`
/// must be set before alfven_build(). Under MPI a parameter takes the value of rank 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_set_reals(
    simulation: Option<&Handle>,
    name: *const c_char,
    values: *const f64,
    count: usize,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe {
        set(simulation, name, || {
            slice(values, count, "values").map(flat)
        })
    }
}

/// The same from integers. A `bool` takes 0 or 1, and an enum the number of a constant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_set_ints(
    simulation: Option<&Handle>,
    name: *const c_char,
    values: *const i64,
    count: usize,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe {
        set(simulation, name, || {
            slice(values, count, "values").map(flat)
        })
    }
}

/// The same for one real.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_set_real(
    simulation: Option<&Handle>,
    name: *const c_char,
    value: f64,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe { set(simulation, name, || Ok(value.into())) }
}

/// The same for one integer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_set_int(
    simulation: Option<&Handle>,
    name: *const c_char,
    value: i64,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe { set(simulation, name, || Ok(value.into())) }
}

/// The same for the name of an enum's constant, or of a field.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_set_name(
    simulation: Option<&Handle>,
    name: *const c_char,
    value: *const c_char,
) -> Status {
    // SAFETY: the caller keeps to the header.
    unsafe { set(simulation, name, || text(value, "value").map(Value::from)) }
}

unsafe fn get<T: Copy>(
    simulation: Option<&Handle>,
    name: *const c_char,
    (values, count): (*mut T, usize),
    wanted: &str,
    convert: fn(&Value) -> Option<T>,
) -> Status {
    with_simulation(simulation, |simulation| {
        // SAFETY: as the caller's.
        let (name, values) = unsafe { (text(name, "name")?, slice_mut(values, count, "values")?) };
        let mut found = Vec::new();
        simulation
            .get(name)?
            .for_each_leaf(&mut |leaf| found.push(convert(leaf)));
        if found.len() != count {
            return Err(Error::Invalid(format!(
                "the length of `{name}` is {}, not {count}",
                found.len()
            )));
        }
        let found: Option<Vec<T>> = found.into_iter().collect();
        values.copy_from_slice(
            &found.ok_or_else(|| Error::Type(format!("`{name}` does not hold {wanted}")))?,
        );
        Ok(())
    })
}

/// Reads what alfven_set_reals() sets. `count` must be its length. A profile spans the whole grid with its ghosts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_get_reals(
    simulation: Option<&Handle>,
    name: *const c_char,
    values: *mut f64,
    count: usize,
) -> Status {
    let convert = |value: &Value| match *value {
        Value::Real(number) => Some(number),
        Value::Int(number) => Some(number as f64),
        Value::Bool(truth) => Some(truth.into()),
        _ => None,
    };
    // SAFETY: the caller keeps to the header.
    unsafe { get(simulation, name, (values, count), "numbers", convert) }
}

/// The same for integers and truth values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_get_ints(
    simulation: Option<&Handle>,
    name: *const c_char,
    values: *mut i64,
    count: usize,
) -> Status {
    let convert = |value: &Value| match *value {
        Value::Int(number) => number.try_into().ok(),
        Value::Bool(truth) => Some(truth.into()),
        _ => None,
    };
    // SAFETY: the caller keeps to the header.
    unsafe {
        get(
            simulation,
            name,
            (values, count),
            "signed integers of 64 bits",
            convert,
        )
    }
}

/// Reads what alfven_set_name() sets. The text lasts until the simulation is closed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_get_name(
    simulation: Option<&Handle>,
    name: *const c_char,
    value: Option<&mut *const c_char>,
) -> Status {
    with_state(simulation, |state| {
        // SAFETY: the caller keeps to the header.
        let name = unsafe { text(name, "name") }?;
        let Value::Name(found) = state.built()?.get(name)? else {
            return Err(Error::Type(format!(
                "`{name}` is neither an enum nor a field"
            )));
        };
        *given(value, "value")? = state.lend(&found);
        Ok(())
    })
}

/// Says how many numbers a value has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_length(
    simulation: Option<&Handle>,
    name: *const c_char,
    length: Option<&mut usize>,
) -> Status {
    with_simulation(simulation, |simulation| {
        // SAFETY: the caller keeps to the header.
        let (value, length) = (
            simulation.get(unsafe { text(name, "name") }?)?,
            given(length, "length")?,
        );
        *length = 0;
        value.for_each_leaf(&mut |_| *length += 1);
        Ok(())
    })
}
