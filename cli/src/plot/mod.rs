//! `alfven plot`: a slice of a field, a run as an animation, or the time series.

mod axis;
mod canvas;
mod chart;
mod encode;
mod heatmap;
mod series;
mod slice;

use crate::{Result, print};
use alfven::Snapshot;
use axis::Scale;
use clap::Args;
use heatmap::Colours;
use slice::{Cut, Slice};
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  alfven plot out/latest T --out T.png                 the middle plane across z
  alfven plot out/latest T --slice y=0 --out T.png     another plane
  alfven plot out T --out T.gif                        every snapshot, as an animation
  alfven plot out/series.csv T.rms,energy --log --out history.png";

/// Draw a slice of a field, a run as an animation, or the time series
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A snapshot, the folder of a run, or its series.csv
    snapshot: PathBuf,
    /// A field; for series.csv, fields or columns parted by commas
    field: String,
    /// The picture: FILE.png, or FILE.gif to animate a run
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The axis to cut across, and the vertex on it, counted from 0 [default: the middle of z]
    #[arg(long, value_name = "AXIS[=INDEX]")]
    slice: Option<Cut>,
    /// The values at the ends of the colour bar or the vertical axis [default: those of the data]
    #[arg(long, value_name = "LOW,HIGH", value_parser = range, allow_hyphen_values = true)]
    range: Option<[f64; 2]>,
    /// Use a logarithmic scale for the values
    #[arg(long)]
    log: bool,
    /// The colours of a slice
    #[arg(long, value_name = "NAME", default_value = "viridis", alias = "colors")]
    colours: Colours,
    /// Interpolate between vertices
    #[arg(long)]
    smooth: bool,
    /// Frames per second of an animation
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=50))]
    fps: u16,
}

fn range(text: &str) -> std::result::Result<[f64; 2], &'static str> {
    let ends: Option<Vec<f64>> = text.split(',').map(|end| end.trim().parse().ok()).collect();
    match ends.as_deref() {
        Some(&[low, high]) if low < high && (high - low).is_finite() => Ok([low, high]),
        _ => Err("expected two rising numbers, such as -1,1"),
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub fn plot(arguments: &Arguments) -> Result<()> {
    let (out, is_series) = (
        &arguments.out,
        arguments.snapshot.is_file() && !has_extension(&arguments.snapshot, "npy"),
    );
    if arguments.log && arguments.range.is_some_and(|[low, _]| low <= 0.0) {
        return Err("a logarithmic --range must be positive".into());
    }
    let bytes = match (has_extension(out, "png"), has_extension(out, "gif")) {
        (true, _) if is_series => encode::png(&series::draw(arguments)?)?,
        (true, _) => {
            let slice = Slice::read(&Snapshot::open(&arguments.snapshot)?, arguments)?;
            encode::png(&slice.draw(arguments.scale(slice.values())?, arguments))?
        }
        (_, true) if !is_series => animate(arguments)?,
        _ => {
            return Err(format!(
                "cannot write {}: a picture ends in .png, and the animation of a run in .gif",
                out.display()
            )
            .into());
        }
    };
    let written = out
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(out, bytes));
    written.map_err(|error| format!("cannot write {}: {error}", out.display()))?;
    print(out.display())
}

/// All frames share one scale, so the slices are read twice rather than all kept.
fn animate(arguments: &Arguments) -> Result<Vec<u8>> {
    let mut snapshots = Snapshot::all_in(&arguments.snapshot)?;
    if snapshots.is_empty() {
        snapshots = Snapshot::all_in(Snapshot::open(&arguments.snapshot)?.path().join(".."))?;
    }
    let mut ends = Vec::new();
    for snapshot in &snapshots {
        let slice = Slice::read(snapshot, arguments)?;
        let shown = || slice.values().filter(|&value| arguments.can_show(value));
        ends.extend([f64::min, f64::max].map(|pick| shown().fold(f64::NAN, pick)));
    }
    let scale = arguments.scale(ends.into_iter())?;
    let frames = snapshots
        .iter()
        .map(|snapshot| Ok(Slice::read(snapshot, arguments)?.draw(scale, arguments)));
    encode::gif(frames, arguments.colours, arguments.fps)
}

impl Arguments {
    fn can_show(&self, value: f64) -> bool {
        value.is_finite() && (!self.log || value > 0.0)
    }

    /// The scale for these values.
    fn scale(&self, values: impl Iterator<Item = f64>) -> Result<Scale> {
        let mut shown = values.filter(|&value| self.can_show(value)).peekable();
        match self.range {
            Some(range) => Ok(Scale::covering(range, self.log)),
            None if self.log && shown.peek().is_none() => Err(format!(
                "`{}` has no positive value for a logarithmic scale",
                self.field
            )
            .into()),
            None if matches!(self.colours, Colours::Diverging) && !self.log => Ok(Scale::covering(
                shown.flat_map(|value| [value, -value]),
                false,
            )),
            None => Ok(Scale::covering(shown, self.log)),
        }
    }

    /// As a scale for curves, which should not touch the frame.
    fn roomy(&self, scale: Scale) -> Scale {
        if self.range.is_some() {
            scale
        } else {
            scale.padded()
        }
    }
}
