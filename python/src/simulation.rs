//! The methods of a simulation. Python has checked the types and the shapes of their arrays.

use crate::convert::{StrArgument, array_of, borrowed, object_of, points_of, value_of};
use crate::dlpack::View;
use crate::error::raise;
use crate::shared::SharedSimulation;
use alfven::dynamic::{Kind, Portion, Setup};
use alfven::ndarray::ArrayView2;
use alfven::{Communicator, Error, Real, Region, Run, Stop};
use pyo3::buffer::{Element, PyBuffer, PyUntypedBuffer};
use pyo3::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;

/// The first vertex and the one past the last, each as x, y, z.
type Corners = ([usize; 3], [usize; 3]);
/// A name, a kind, a type, a comment, whether it is built in, and the members.
type DeclarationTuple = (String, String, String, String, bool, Vec<String>);
/// The step, the time, the steps taken, why it ended, and the last snapshot.
type OutcomeTuple = (u64, f64, u64, &'static str, Option<PathBuf>);

/// Either a box, or this process's own part of the grid, with or without its ghosts.
#[derive(FromPyObject, Clone, Copy)]
enum PortionArgument {
    Box([usize; 3], [usize; 3]),
    Own(bool),
}

impl From<PortionArgument> for Portion {
    fn from(place: PortionArgument) -> Self {
        match place {
            PortionArgument::Box(start, end) => Portion::Box(Region { start, end }),
            PortionArgument::Own(false) => Portion::Own,
            PortionArgument::Own(true) => Portion::OwnPadded,
        }
    }
}

#[pyclass(frozen, module = "alfven._native")]
pub struct Simulation(SharedSimulation);

impl Simulation {
    fn read_into<T: Real + Element + Send + Sync>(
        &self,
        py: Python,
        name: &str,
        place: PortionArgument,
        buffer: &PyBuffer<T>,
    ) -> PyResult<()> {
        let values = buffer.as_slice_ptr().filter(|_| !buffer.readonly());
        // SAFETY: the buffer keeps the memory, which is that of a new array that nobody else has seen.
        let values = unsafe { values.ok_or_else(|| not_packed(py))?.as_mut() };
        self.0
            .call(py, |simulation| simulation.read(name, place.into(), values))
    }

    fn write_from<T: Real + Element + Send + Sync>(
        &self,
        py: Python,
        name: &str,
        place: PortionArgument,
        buffer: &PyBuffer<T>,
    ) -> PyResult<()> {
        // SAFETY: the buffer keeps the memory, which is not the simulation's. The numbers are only copied, so
        // a thread that changes them meanwhile does no more harm than it would to NumPy.
        let values = unsafe {
            buffer
                .as_slice_ptr()
                .ok_or_else(|| not_packed(py))?
                .as_ref()
        };
        self.0.call(py, |simulation| {
            simulation.write(name, place.into(), values)
        })
    }
}

fn not_packed(py: Python) -> PyErr {
    raise(
        py,
        Error::Invalid("the array must be contiguous".to_owned()),
    )
}

#[pymethods]
impl Simulation {
    #[new]
    fn new(
        py: Python,
        path: Option<PathBuf>,
        source: StrArgument,
        options: Vec<(StrArgument, OsString)>,
        values: Vec<(StrArgument, Bound<PyAny>)>,
        communicator: Option<i32>,
    ) -> PyResult<Self> {
        let mut setup = path.map_or_else(|| Setup::of_text(source.0), Setup::of);
        for (StrArgument(name), value) in values {
            setup.set(&name, value_of(&name, &value)?);
        }
        let describe = move || {
            for (name, value) in options {
                setup.option(&name.0, value)?;
            }
            if let Some(handle) = communicator {
                setup.communicator(&Communicator::from_fortran_handle(handle)?);
            }
            Ok(setup)
        };
        SharedSimulation::build(py, describe).map(Simulation)
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.0.close(py)
    }

    fn declarations(&self, py: Python) -> PyResult<Vec<DeclarationTuple>> {
        self.0.call(py, |simulation| {
            let all = simulation.declarations().iter().cloned();
            let spell = |one: alfven::dynamic::Declaration| {
                (
                    one.name,
                    one.kind.to_string(),
                    one.type_name,
                    one.doc,
                    one.is_built_in,
                    one.members,
                )
            };
            Ok(all.map(spell).collect())
        })
    }

    /// Checks that `name` is declared as one of `kinds`. The error helps to find the right name.
    fn require(&self, py: Python, name: StrArgument, kinds: Vec<String>) -> PyResult<()> {
        self.0.call(py, |simulation| {
            let kinds = kinds
                .iter()
                .map(|kind| kind.parse())
                .collect::<Result<Vec<Kind>, _>>()?;
            simulation.declaration(&name.0, &kinds).map(drop)
        })
    }

    /// The description, the back end, whether reals have 32 bits, and the ranks in all and in this process.
    fn machine(&self, py: Python) -> PyResult<(String, String, bool, usize, usize)> {
        self.0.call(py, |simulation| {
            let ranks = simulation.first_rank().communicator().size();
            let (device, is_single) = (
                simulation.device().to_string(),
                simulation.is_single_precision(),
            );
            Ok((
                simulation.describe()?,
                device,
                is_single,
                ranks,
                simulation.local_ranks(),
            ))
        })
    }

    /// The whole grid and then this process's part, each without and with its ghosts.
    fn boxes(&self, py: Python) -> PyResult<Vec<Corners>> {
        self.0.call(py, |simulation| {
            let portions = [
                Portion::Interior,
                Portion::Padded,
                Portion::Own,
                Portion::OwnPadded,
            ];
            let corners = |portion| {
                simulation
                    .region(portion)
                    .map(|region| (region.start, region.end))
            };
            portions.into_iter().map(corners).collect()
        })
    }

    fn clock(&self, py: Python) -> PyResult<(u64, f64)> {
        self.0.call(py, |simulation| {
            Ok((simulation.clock().step(), simulation.clock().time()))
        })
    }

    fn coordinates(&self, py: Python) -> PyResult<[Vec<f64>; 3]> {
        self.0.call(py, |simulation| simulation.coordinates())
    }

    fn get<'py>(&self, py: Python<'py>, name: StrArgument) -> PyResult<Bound<'py, PyAny>> {
        object_of(py, &self.0.call(py, |simulation| simulation.get(&name.0))?)
    }

    fn set(&self, py: Python, name: StrArgument, value: &Bound<PyAny>) -> PyResult<()> {
        let value = value_of(&name.0, value)?;
        self.0.call(py, |simulation| simulation.set(&name.0, value))
    }

    fn run(&self, py: Python, list: StrArgument) -> PyResult<()> {
        self.0.call(py, |simulation| simulation.run(&list.0))
    }

    fn advance(
        &self,
        py: Python,
        list: StrArgument,
        count: u64,
        report: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        self.0
            .reporting(py, report, |simulation| simulation.advance(&list.0, count))
    }

    fn launch(
        &self,
        py: Python,
        kernel: StrArgument,
        arguments: Vec<Bound<PyAny>>,
        corners: Corners,
    ) -> PyResult<()> {
        let arguments = arguments
            .iter()
            .map(|argument| value_of(&kernel.0, argument));
        let (arguments, (start, end)) = (arguments.collect::<PyResult<Vec<_>>>()?, corners);
        self.0.call(py, |simulation| {
            simulation.launch(&kernel.0, &arguments, Some(Region { start, end }))
        })
    }

    fn swap(&self, py: Python, name: StrArgument) -> PyResult<()> {
        self.0.call(py, |simulation| simulation.swap(&name.0))
    }

    fn synchronize(&self, py: Python) -> PyResult<()> {
        self.0.call(py, |simulation| simulation.synchronize())
    }

    fn element_bytes(&self, py: Python, name: StrArgument) -> PyResult<usize> {
        self.0
            .call(py, |simulation| simulation.element_bytes(&name.0))
    }

    fn read(
        &self,
        py: Python,
        name: StrArgument,
        place: PortionArgument,
        array: &Bound<PyAny>,
    ) -> PyResult<()> {
        let buffer = PyUntypedBuffer::get(array)?;
        match buffer.item_size() {
            4 => self.read_into::<f32>(py, &name.0, place, buffer.as_typed()?),
            _ => self.read_into::<f64>(py, &name.0, place, buffer.as_typed()?),
        }
    }

    fn write(
        &self,
        py: Python,
        name: StrArgument,
        place: PortionArgument,
        array: &Bound<PyAny>,
    ) -> PyResult<()> {
        let buffer = PyUntypedBuffer::get(array)?;
        match buffer.item_size() {
            4 => self.write_from::<f32>(py, &name.0, place, buffer.as_typed()?),
            _ => self.write_from::<f64>(py, &name.0, place, buffer.as_typed()?),
        }
    }

    /// Whether the array of every process has passed its checks. It is collective, so that no process waits for one whose array
    /// was refused.
    fn agree(&self, py: Python, is_fit: bool) -> PyResult<bool> {
        self.0.call(py, |simulation| {
            let mut unfit = [f64::from(!is_fit)];
            if simulation.local_ranks() == 1 {
                simulation.first_rank().communicator().max(&mut unfit)?;
            }
            Ok(unfit == [0.0])
        })
    }

    fn reduce(&self, py: Python, statistic: StrArgument, names: Vec<StrArgument>) -> PyResult<f64> {
        self.0.call(py, |simulation| {
            simulation.reduce(&statistic.0, &borrowed(&names))
        })
    }

    fn probe<'py>(
        &self,
        py: Python<'py>,
        names: Vec<StrArgument>,
        points: PyBuffer<f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let points = points_of(py, &points)?;
        array_of(
            py,
            &self.0.call(py, |simulation| {
                simulation.probe(&borrowed(&names), &points)
            })?,
        )
    }

    fn deposit(
        &self,
        py: Python,
        names: Vec<StrArgument>,
        points: PyBuffer<f64>,
        amounts: PyBuffer<f64>,
    ) -> PyResult<()> {
        let (points, amounts) = (points_of(py, &points)?, amounts.to_vec(py)?);
        self.0.call(py, |simulation| {
            let amounts = ArrayView2::from_shape((points.len(), names.len()), &amounts);
            let amounts = amounts.map_err(|error| Error::Invalid(error.to_string()))?;
            simulation.deposit(&borrowed(&names), &points, amounts)
        })
    }

    fn project<'py>(
        &self,
        py: Python<'py>,
        names: Vec<StrArgument>,
        direction: [f64; 3],
    ) -> PyResult<Bound<'py, PyAny>> {
        array_of(
            py,
            &self.0.call(py, |simulation| {
                simulation.project(&borrowed(&names), direction)
            })?,
        )
    }

    fn view(&self, py: Python, name: StrArgument, rank: usize, is_copy: bool) -> PyResult<View> {
        let view = self.0.call(py, |simulation| match is_copy {
            true => simulation.compact_copy(&name.0, rank),
            false => simulation.view(&name.0, rank),
        })?;
        Ok(View { view, is_copy })
    }

    fn simulate(
        &self,
        py: Python,
        options: Vec<(StrArgument, OsString)>,
        report: Option<Py<PyAny>>,
    ) -> PyResult<OutcomeTuple> {
        let outcome = self.0.reporting(py, report, |simulation| {
            let add =
                |run: Run, (name, value): &(StrArgument, OsString)| run.option(&name.0, value);
            simulation.simulate(&options.iter().try_fold(Run::new().show_progress(), add)?)
        })?;
        let stop = match outcome.stop {
            Stop::Steps => "steps",
            Stop::Time => "until",
            Stop::WallTime => "wall_time",
            Stop::Signal(name) => name,
            Stop::File => "STOP",
            _ => "request",
        };
        Ok((
            outcome.clock.step(),
            outcome.clock.time(),
            outcome.steps_taken,
            stop,
            outcome.snapshot,
        ))
    }

    fn save(&self, py: Python, folder: PathBuf, overwrite: bool) -> PyResult<PathBuf> {
        self.0
            .call(py, |simulation| simulation.save(folder, overwrite))
    }

    fn restore(&self, py: Python, snapshot: PathBuf) -> PyResult<()> {
        self.0
            .call(py, |simulation| simulation.restore_from(snapshot))
    }
}
