//! Reads snapshots, for the xarray back end.

use crate::convert::array_of;
use crate::error::detached;
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(frozen, module = "alfven._native")]
pub struct Snapshot(alfven::Snapshot);

#[pymethods]
impl Snapshot {
    #[new]
    fn new(py: Python, path: PathBuf) -> PyResult<Self> {
        detached(py, || alfven::Snapshot::open(path).map(Snapshot))
    }

    #[staticmethod]
    fn all_in(py: Python, run: PathBuf) -> PyResult<Vec<Self>> {
        let all = detached(py, || alfven::Snapshot::all_in(run))?;
        Ok(all.into_iter().map(Snapshot).collect())
    }

    /// Makes a snapshot picklable, since Dask sends it to its workers.
    fn __getnewargs__(&self) -> (PathBuf,) {
        (self.0.path().to_owned(),)
    }

    fn clock(&self) -> (u64, f64) {
        (self.0.clock().step(), self.0.clock().time())
    }

    fn coordinates(&self) -> [Vec<f64>; 3] {
        self.0.coordinates()
    }

    fn coordinate_system(&self) -> String {
        format!("{:?}", self.0.coordinate_system()).to_lowercase()
    }

    fn is_single_precision(&self, field: &str) -> bool {
        self.0.holds_in_single_precision(field)
    }

    fn fields(&self) -> Vec<&str> {
        self.0.fields().collect()
    }

    fn read<'py>(
        &self,
        py: Python<'py>,
        field: &str,
        ranges: [(usize, usize); 3],
    ) -> PyResult<Bound<'py, PyAny>> {
        let ranges = ranges.map(|(start, end)| start..end);
        array_of(py, &detached(py, || self.0.read(field, ranges))?)
    }
}
