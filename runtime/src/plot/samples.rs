//! Draws a file of samples: planes, spectra, or values against time. A *gather*, as in seismology, shows a line of values
//! against time in colours.

use super::figure::{Content, Curve, Figure};
use super::heatmap::Plane;
use super::scale::{PlotAxis, Scale, rounded};
use super::warp::{self, Warp};
use super::{Plot, series, slice};
use crate::npy::NpyFile;
use crate::run::{SAMPLE_LIST, SampleLayout};
use crate::{Error, Result};
use std::path::Path;

/// The most curves in one picture. Of more spectra only some are drawn, and more probes are drawn as a gather.
const MOST_CURVES: usize = 6;

pub struct SampleFile {
    name: String,
    layout: SampleLayout,
    file: NpyFile,
    /// The time and the step of each sample.
    clocks: Vec<[f64; 2]>,
}

impl SampleFile {
    /// None unless a run lists this file among its samples.
    pub fn open(path: &Path, plot: &Plot) -> Result<Option<Self>> {
        let full = path.canonicalize().unwrap_or_default();
        let found = full.ancestors().nth(2).and_then(|run| {
            let mut layouts = SampleLayout::all_in(run).ok()?.into_iter();
            Some((run, layouts.find(|it| run.join(&it.file) == full)?))
        });
        let Some((run, mut layout)) = found else {
            return Ok(None);
        };
        let refuse = |why| Error::Invalid(format!("cannot draw {}: {why}", path.display()));
        // Read the list before the file. A run that is under way writes the list last, so every listed sample is complete.
        let mut clocks = series::read(&run.join(SAMPLE_LIST), "step")?
            .remove(0)
            .points;
        let file = NpyFile::open_growing(path)?;
        clocks.truncate(file.shape().first().copied().unwrap_or(0));
        if clocks.is_empty() {
            return Err(refuse("it has no sample yet"));
        }
        let shape = layout.shape(file.shape()[0]);
        if file.shape() != shape || shape.contains(&0) || !(2..=3).contains(&shape.len()) {
            return Err(refuse("its shape is not that of the run's samples"));
        }
        if plot.cut.is_some() {
            return Err(refuse("only a snapshot can be sliced"));
        }
        for axis in &mut layout.axes {
            if let Some(nth) = ["x", "y", "z"].iter().position(|&it| it == axis.name) {
                axis.name = warp::names(axis.system)[nth].to_owned();
            }
        }
        let name = plot.field.clone();
        Ok(Some(SampleFile {
            name,
            layout,
            file,
            clocks,
        }))
    }

    pub fn count(&self) -> usize {
        self.clocks.len()
    }

    pub fn is_spectrum(&self) -> bool {
        self.layout.file.starts_with("spectra/")
    }

    fn row(&mut self, sample: usize) -> Result<Vec<f64>> {
        self.file.read_rows(sample..sample + 1)
    }

    /// A sample that has one axis, as a curve.
    fn curve(&mut self, sample: usize, name: String) -> Result<Curve> {
        let (values, positions) = (self.row(sample)?, &self.layout.axes[0].positions);
        let points = positions.iter().zip(values).map(|(&x, y)| [x, y]);
        // Shell 0 of a spectrum, the mean, has no place on a logarithmic axis.
        let points = points.skip(self.is_spectrum().into()).collect();
        Ok(Curve { name, points })
    }

    /// One sample, as a frame of a film.
    pub fn frame(&mut self, sample: usize) -> Result<Figure> {
        let [time, step] = self.clocks[sample];
        let content = match &self.layout.axes.clone()[..] {
            [up, across] => {
                let axes = [across, up].map(|axis| (&*axis.name, &*axis.positions));
                let values = self.row(sample)?;
                slice::content(&self.name, axes, values)
            }
            axes => {
                let curves = vec![self.curve(sample, self.name.clone())?];
                Content::curves(&axes[0].name, self.is_spectrum(), curves)
            }
        };
        let title = format!("{}, step {step}, t = {}", self.name, rounded(time, 3));
        Ok(Figure { title, content })
    }

    /// What a still picture shows: the last plane, some of the spectra, or all lines against time.
    pub fn summary(&mut self) -> Result<Figure> {
        let last = self.count() - 1;
        let content = match self.layout.axes.len() {
            1 if self.is_spectrum() => {
                let gaps = last.min(MOST_CURVES - 1);
                let curves = (0..=gaps).map(|nth| {
                    let sample = nth * last / gaps.max(1);
                    self.curve(
                        sample,
                        format!("t = {}", rounded(self.clocks[sample][0], 3)),
                    )
                });
                let curves = curves.collect::<Result<_>>()?;
                Content::curves(&self.layout.axes[0].name, true, curves)
            }
            1 if (1..=MOST_CURVES).contains(&self.layout.points.len()) => self.traces()?,
            1 if last > 0 => self.gather()?,
            _ => return self.frame(last),
        };
        let title = self.name.clone();
        Ok(Figure { title, content })
    }

    /// A curve for each probe.
    fn traces(&mut self) -> Result<Content> {
        let mut curves = Vec::from_iter(self.layout.points.iter().map(|point| Curve {
            name: format!("at ({})", point.map(|it| rounded(it, 3)).join(", ")),
            points: Vec::new(),
        }));
        for sample in 0..self.count() {
            for (curve, value) in curves.iter_mut().zip(self.row(sample)?) {
                curve.points.push([self.clocks[sample][0], value]);
            }
        }
        Ok(Content::curves("time", false, curves))
    }

    /// All samples as one plane, with positions across and time downwards. Samples need not be evenly spaced in time, so each
    /// row of the plane shows the sample that is nearest to its time.
    fn gather(&mut self) -> Result<Content> {
        let mut by_time = Vec::from_iter(self.clocks.iter().map(|it| it[0]).zip(0..));
        by_time.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (rows, mut values) = (by_time.len(), Vec::new());
        let (first, last) = (by_time[0].0, by_time[rows - 1].0);
        let spacing = (last - first) / (rows - 1) as f64;
        let borders = Vec::from_iter(by_time.windows(2).map(|it| it[0].0.midpoint(it[1].0)));
        for time in (0..rows).rev().map(|row| first + row as f64 * spacing) {
            let nearest = borders.partition_point(|&border| border < time);
            values.extend(self.row(by_time[nearest].1)?);
        }
        let line = &self.layout.axes[0];
        let time = PlotAxis {
            name: "time".to_owned(),
            scale: Scale {
                is_reversed: true,
                ..Scale::covering([first - 0.5 * spacing, last + 0.5 * spacing], false)
            },
        };
        let mut axes = [slice::axis_of_cells(&line.name, &line.positions), time];
        let times = Vec::from_iter((0..rows).map(|row| first + row as f64 * spacing));
        Ok(Content::Plane(Plane {
            warp: Warp::new([&line.positions, &times], &mut axes),
            axes,
            size: [line.positions.len(), rows],
            values,
            is_to_scale: false,
        }))
    }
}
