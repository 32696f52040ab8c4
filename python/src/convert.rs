//! Names, values and arrays, from and to Python.

use crate::error::raise;
use alfven::Error;
use alfven::dynamic::Value;
use alfven::ndarray::{Array, Dimension};
use pyo3::IntoPyObjectExt;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyString, PyTuple};

/// The deepest nesting of a value. It exceeds what any model needs, and stops a list that contains itself before the stack
/// overflows.
const DEEPEST: usize = 32;

/// A `str` argument, which is refused with an exception of our own.
pub struct StrArgument(pub String);

impl FromPyObject<'_, '_> for StrArgument {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        match object.cast::<PyString>() {
            Ok(text) => Ok(StrArgument(text.to_string_lossy().into_owned())),
            Err(_) => Err(wrong_type(&object, "a name must be a str")),
        }
    }
}

pub fn borrowed(names: &[StrArgument]) -> Vec<&str> {
    names.iter().map(|name| name.0.as_str()).collect()
}

fn wrong_type(object: &Bound<PyAny>, rule: &str) -> PyErr {
    let refuse = |given| raise(object.py(), Error::Type(format!("{rule}, not {given}")));
    object
        .get_type()
        .name()
        .map_or_else(|failure| failure, refuse)
}

/// Converts a Python object to a value. `name` is what it will be assigned to, for error messages.
pub fn value_of(name: &str, object: &Bound<PyAny>) -> PyResult<Value> {
    nested_value(name, object, 0)
}

fn nested_value(name: &str, object: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    let invalid = |what| {
        raise(
            object.py(),
            Error::Invalid(format!("the value for `{name}` {what}")),
        )
    };
    if let Ok(number) = object.cast::<PyFloat>() {
        Ok(Value::Real(number.value()))
    } else if let Ok(truth) = object.cast::<PyBool>() {
        Ok(Value::Bool(truth.is_true()))
    } else if object.is_instance_of::<PyInt>() {
        let whole = object.extract().map(Value::Int);
        whole
            .or_else(|_| object.extract().map(Value::Real))
            .map_err(|_| invalid("is too large"))
    } else if let Ok(text) = object.cast::<PyString>() {
        Ok(Value::Name(text.to_string_lossy().into_owned()))
    } else if let Ok(number) = object.cast::<PyComplex>() {
        Ok([number.real(), number.imag()].into())
    } else if depth == DEEPEST {
        Err(invalid("is nested too deeply"))
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        let members = object
            .try_iter()?
            .map(|member| nested_value(name, &member?, depth + 1));
        members.collect::<PyResult<_>>().map(Value::List)
    } else if object.hasattr("tolist")? {
        // The arrays and scalars of NumPy, PyTorch and CuPy.
        nested_value(name, &object.call_method0("tolist")?, depth + 1)
    } else {
        Err(wrong_type(
            object,
            &format!("`{name}` takes numbers, truth values or names"),
        ))
    }
}

/// Converts a value to a Python object. A struct becomes a tuple, and an array becomes a NumPy array.
pub fn object_of<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    let each = |values: &mut dyn Iterator<Item = &Value>| {
        values
            .map(|value| object_of(py, value))
            .collect::<PyResult<Vec<_>>>()
    };
    match value {
        Value::Bool(truth) => truth.into_bound_py_any(py),
        Value::Int(number) => number.into_bound_py_any(py),
        Value::Real(number) => number.into_bound_py_any(py),
        Value::Name(name) => name.into_bound_py_any(py),
        Value::List(members) => Ok(PyTuple::new(py, each(&mut members.iter())?)?.into_any()),
        Value::Array(elements) => {
            let flat = py
                .import("numpy")?
                .call_method1("array", (each(&mut elements.iter())?,))?;
            flat.call_method1("reshape", (elements.shape(),))
        }
        other => Err(raise(
            py,
            Error::Type(format!("Python has no form for {other:?}")),
        )),
    }
}

pub fn array_of<'py, D: Dimension>(
    py: Python<'py>,
    values: &Array<f64, D>,
) -> PyResult<Bound<'py, PyAny>> {
    let array = py
        .import("numpy")?
        .call_method1("empty", (values.shape(),))?;
    let packed = values.as_standard_layout();
    PyBuffer::get(&array)?
        .copy_from_slice(py, packed.as_slice().expect("the layout is standard"))?;
    Ok(array)
}

pub fn points_of(py: Python, buffer: &PyBuffer<f64>) -> PyResult<Vec<[f64; 3]>> {
    Ok(buffer.to_vec(py)?.as_chunks().0.to_vec())
}
