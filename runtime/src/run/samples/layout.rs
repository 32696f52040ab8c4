//! What a file of samples holds. `samples.json` lists the layouts of a run, for restarts and for readers.

use crate::engine::{Frame, is_default};
use crate::{Error, Result};
use alfven_ir::{CoordinateSystem, Type};
use serde::{Deserialize, Serialize};
use std::path::{Component, Path};

pub(super) const FILE: &str = "samples.json";

/// The description of one file of samples, which holds an array whose first axis counts the samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SampleLayout {
    /// Its path from the run's folder, such as `slices/T.z8.npy`.
    pub file: String,
    pub element: Type,
    /// The axes of one sample, slowest first.
    pub axes: Vec<SampleAxis>,
    /// For probes, where each lies in the model's coordinates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub points: Vec<[f64; 3]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SampleAxis {
    /// Only an axis of the grid is called `x`, `y` or `z`. That of a spectrum is `k`.
    pub name: String,
    pub positions: Vec<f64>,
    /// For an axis of the grid, the coordinate system that its positions are in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub system: CoordinateSystem,
}

impl SampleAxis {
    pub const OF_GRID: [&str; 3] = ["x", "y", "z"];

    pub fn of_grid(frame: &Frame, axis: usize) -> Self {
        SampleAxis {
            name: Self::OF_GRID[axis].to_owned(),
            positions: std::mem::take(&mut frame.coordinates()[axis]),
            system: frame.system,
        }
    }

    /// An axis whose entries are only numbered.
    pub fn counting(name: &str, entries: usize) -> Self {
        SampleAxis {
            name: name.to_owned(),
            positions: (0..entries).map(|entry| entry as f64).collect(),
            system: CoordinateSystem::default(),
        }
    }
}

impl SampleLayout {
    /// For the file `FOLDER/STEM.npy`.
    pub fn new(folder: &str, stem: &str, element: Type, axes: Vec<SampleAxis>) -> Self {
        SampleLayout {
            file: format!("{folder}/{stem}.npy"),
            element,
            axes,
            points: Vec::new(),
        }
    }

    /// The shape of the file when it has so many samples.
    pub fn shape(&self, samples: usize) -> Vec<usize> {
        let of_one = self.axes.iter().map(|axis| axis.positions.len());
        [samples].into_iter().chain(of_one).collect()
    }

    pub fn row_bytes(&self) -> usize {
        self.shape(1).iter().product::<usize>() * self.element.bytes()
    }

    /// The layouts of the samples in the folder of a run.
    pub fn all_in(run: &Path) -> Result<Vec<Self>> {
        let path = run.join(FILE);
        let text = std::fs::read(&path).map_err(Error::reading(&path))?;
        let is_inside = |layout: &SampleLayout| {
            let mut parts = Path::new(&layout.file).components();
            parts.all(|part| matches!(part, Component::Normal(_)))
        };
        let layouts = serde_json::from_slice::<Vec<Self>>(&text).ok();
        layouts
            .filter(|layouts| layouts.iter().all(is_inside))
            .ok_or_else(|| Error::Invalid(format!("{} is damaged", path.display())))
    }
}
