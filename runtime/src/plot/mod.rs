//! Pictures of a run: a slice of a field, its snapshots as an animation, its samples, or the time series.

mod encode;
mod figure;
mod heatmap;
mod samples;
mod scale;
mod series;
mod slice;
mod warp;

pub use heatmap::Colours;
pub use slice::Cut;

use crate::{Error, Result, Snapshot};
use figure::Figure;
use samples::SampleFile;
use scale::Scale;
use std::path::Path;

/// Viewers show the frames of a faster GIF more slowly.
const MOST_FRAMES_PER_SECOND: u16 = 50;

/// Draws what a [`Run`](crate::Run) has written, as `alfven plot` does. It needs the `plot` feature.
///
/// ```no_run
/// use alfven::{Colours, Cut, Plot};
///
/// Plot::of("UX").slice(Cut::Y(Some(0))).colours(Colours::Diverging).draw("out/latest", "UX.png")?;
/// Plot::of("T").draw("out", "T.gif")?;
/// Plot::of("T.rms,energy").log().draw("out/series.csv", "history.png")?;
/// Plot::of("U").draw("out/spectra/U.npy", "spectra.png")?;
/// # Ok::<(), alfven::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Plot {
    field: String,
    cut: Option<Cut>,
    range: Option<[f64; 2]>,
    log: bool,
    colours: Colours,
    smooth: bool,
    frames_per_second: u16,
}

impl Plot {
    /// A picture of a field. For a time series it may be several fields or columns, parted by commas.
    /// For a file of samples it is only the title.
    pub fn of(field: impl Into<String>) -> Self {
        Plot {
            field: field.into(),
            cut: None,
            range: None,
            log: false,
            colours: Colours::Viridis,
            smooth: false,
            frames_per_second: 10,
        }
    }

    /// The plane to show. The default is the whole of a flat grid, and else the middle across z.
    pub fn slice(self, cut: Cut) -> Self {
        Plot {
            cut: Some(cut),
            ..self
        }
    }

    /// The values at the ends of the colour bar or the vertical axis, in place of those of the data.
    pub fn range(self, low: f64, high: f64) -> Self {
        Plot {
            range: Some([low, high]),
            ..self
        }
    }

    /// Uses a logarithmic scale for the values.
    pub fn log(self) -> Self {
        Plot { log: true, ..self }
    }

    /// The colours of a slice. The default is [`Colours::Viridis`].
    pub fn colours(self, colours: Colours) -> Self {
        Plot { colours, ..self }
    }

    /// Interpolates between vertices.
    pub fn smooth(self) -> Self {
        Plot {
            smooth: true,
            ..self
        }
    }

    /// The speed of an animation, from 1 to 50. The default is 10.
    pub fn frames_per_second(self, frames_per_second: u16) -> Self {
        Plot {
            frames_per_second,
            ..self
        }
    }

    /// Draws a snapshot, the folder of a run, or its `series.csv`. A `picture` that ends in `.png` shows
    /// one state or the series, and one that ends in `.gif` shows every snapshot on one scale.
    ///
    /// The source may also be a file of samples, such as `out/slices/T.z8.npy`. A `.gif` then has a frame for
    /// each. A `.png` shows the last plane, some spectra on logarithmic axes, or probes or a profile against time.
    ///
    /// # Errors
    /// If a setting is out of range, the source lacks what is asked for, or a file cannot be read or written.
    pub fn draw(&self, source: impl AsRef<Path>, picture: impl AsRef<Path>) -> Result<()> {
        let (source, picture) = (source.as_ref(), picture.as_ref());
        let (is_series, samples) = (
            source.is_file() && !has_extension(source, "npy"),
            SampleFile::open(source, self)?,
        );
        let log = self.log || samples.as_ref().is_some_and(SampleFile::is_spectrum);
        let plot = Plot {
            log,
            ..self.clone()
        };
        plot.check()?;
        let bytes = match (
            has_extension(picture, "png"),
            has_extension(picture, "gif"),
            samples,
        ) {
            (true, _, Some(mut samples)) => plot.still(&samples.summary()?)?,
            (true, ..) if is_series => plot.still(&series::figure(source, &plot.field)?)?,
            (true, ..) => plot.still(&slice::figure(&Snapshot::open(source)?, &plot)?)?,
            (_, true, Some(mut samples)) => plot.film(samples.count(), |nth| samples.frame(nth))?,
            (_, true, None) if !is_series => {
                let mut all = Snapshot::all_in(source)?;
                if all.is_empty() {
                    all = Snapshot::all_in(Snapshot::open(source)?.path().join(".."))?;
                }
                plot.film(all.len(), |nth| slice::figure(&all[nth], &plot))?
            }
            _ => {
                return Err(Error::Invalid(format!(
                    "cannot write {}: a picture ends in .png, and the animation of a run in .gif",
                    picture.display()
                )));
            }
        };
        picture
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::write(picture, bytes))
            .map_err(Error::writing(picture))
    }

    fn check(&self) -> Result<()> {
        let fault = match self.range {
            Some([low, high]) if !(low < high && (high - low).is_finite()) => {
                format!("a range needs two rising finite numbers, and this is {low},{high}")
            }
            Some([low, _]) if self.log && low <= 0.0 => {
                "a logarithmic range must be positive".to_owned()
            }
            _ if !(1..=MOST_FRAMES_PER_SECOND).contains(&self.frames_per_second) => {
                format!("an animation has from 1 to {MOST_FRAMES_PER_SECOND} frames per second")
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(fault))
    }

    fn still(&self, figure: &Figure) -> Result<Vec<u8>> {
        encode::png(&figure.draw(self.scale(figure.values())?, self)?)
    }

    /// An animation. All frames share one scale, so each is read twice: first for its range, and then to draw it. Keeping them
    /// all would take too much memory.
    fn film(
        &self,
        count: usize,
        mut frame: impl FnMut(usize) -> Result<Figure>,
    ) -> Result<Vec<u8>> {
        let mut ends = Vec::new();
        for nth in 0..count {
            let figure = frame(nth)?;
            let shown = || figure.values().filter(|&value| self.can_show(value));
            ends.extend([f64::min, f64::max].map(|pick| shown().fold(f64::NAN, pick)));
        }
        let scale = self.scale(ends.into_iter())?;
        let frames = (0..count).map(|nth| frame(nth)?.draw(scale, self));
        encode::gif(frames, self.colours, self.frames_per_second)
    }

    fn can_show(&self, value: f64) -> bool {
        value.is_finite() && (!self.log || value > 0.0)
    }

    /// The scale for these values.
    fn scale(&self, values: impl Iterator<Item = f64>) -> Result<Scale> {
        let mut shown = values.filter(|&value| self.can_show(value)).peekable();
        match self.range {
            Some(range) => Ok(Scale::covering(range, self.log)),
            None if self.log && shown.peek().is_none() => Err(Error::Invalid(format!(
                "`{}` has no positive value for a logarithmic scale",
                self.field
            ))),
            None if self.colours == Colours::Diverging && !self.log => Ok(Scale::covering(
                shown.flat_map(|value| [value, -value]),
                false,
            )),
            None => Ok(Scale::covering(shown, self.log)),
        }
    }

    /// Pads the scale so that curves do not touch the frame, unless the user has set the range.
    fn roomy(&self, scale: Scale) -> Scale {
        if self.range.is_some() {
            scale
        } else {
            scale.padded()
        }
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_is_drawn_and_wrong_settings_are_refused_before_anything_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let [series, picture] = ["series.csv", "new/T.png"].map(|name| folder.path().join(name));
        std::fs::write(&series, "step,time,T.max\n0,0,1\n1,0.5,2\n").unwrap();
        for (plot, fault) in [
            (Plot::of("T").range(1.0, 1.0), "two rising"),
            (Plot::of("T").range(f64::NAN, 1.0), "two rising"),
            (Plot::of("T").range(0.0, f64::INFINITY), "two rising"),
            (Plot::of("T").range(0.0, 1.0).log(), "must be positive"),
            (Plot::of("T").frames_per_second(0), "from 1 to 50"),
            (Plot::of("U"), "no column `U`"),
        ] {
            let error = plot.draw(&series, &picture).unwrap_err().to_string();
            assert!(error.contains(fault) && !picture.exists(), "{error}");
        }
        Plot::of("T").log().draw(&series, &picture).unwrap();
        assert!(std::fs::read(picture).unwrap().starts_with(b"\x89PNG"));
    }
}
