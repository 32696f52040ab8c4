//! `alfven plot`: a slice of a field, a run as an animation, samples, or the time series.

use crate::{Result, print};
use alfven::{Colours, Cut, Plot};
use clap::{Args, ValueEnum};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  alfven plot out/latest T --out T.png                 the middle plane across z
  alfven plot out/latest T --slice y=0 --out T.png     another plane
  alfven plot out T --out T.gif                        every snapshot, as an animation
  alfven plot out/series.csv T.rms,energy --log --out history.png
  alfven plot out/slices/T.z8.npy --out T.gif          a film of sampled slices
  alfven plot out/spectra/U.npy --out U.png            spectra on logarithmic axes
  alfven plot out/probes/P.npy --colours diverging --out gather.png";

/// Draw a slice of a field, a run as an animation, samples, or the time series
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A snapshot, the folder of a run, its series.csv, or a file of its samples
    snapshot: PathBuf,
    /// A field; for series.csv, fields or columns parted by commas; for samples, a title if you like
    field: Option<String>,
    /// The picture: FILE.png, or FILE.gif to animate a run
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The axis to cut across, and the vertex on it, counted from 0 [default: the middle of z]
    #[arg(long, value_name = "AXIS[=INDEX]", value_parser = cut)]
    slice: Option<Cut>,
    /// The values at the ends of the colour bar or the vertical axis [default: those of the data]
    #[arg(long, value_name = "LOW,HIGH", value_parser = range, allow_hyphen_values = true)]
    range: Option<[f64; 2]>,
    /// Use a logarithmic scale for the values
    #[arg(long)]
    log: bool,
    /// The colours of a slice
    #[arg(long, value_name = "NAME", default_value = "viridis", alias = "colors")]
    colours: ColoursName,
    /// Interpolate between vertices
    #[arg(long)]
    smooth: bool,
    /// Frames per second of an animation
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=50))]
    fps: u16,
}

#[derive(Clone, Copy, ValueEnum)]
enum ColoursName {
    /// Dark blue to yellow
    Viridis,
    /// Black through red to yellow
    Inferno,
    /// Blue through white to red, centred on zero
    Diverging,
    /// Black to white
    Grey,
}

fn cut(text: &str) -> std::result::Result<Cut, &'static str> {
    let (axis, index) = text.split_once('=').map_or((text, None), |(axis, index)| {
        (axis, Some(index.trim().parse()))
    });
    match (axis.trim(), index.transpose()) {
        ("x" | "X", Ok(index)) => Ok(Cut::X(index)),
        ("y" | "Y", Ok(index)) => Ok(Cut::Y(index)),
        ("z" | "Z", Ok(index)) => Ok(Cut::Z(index)),
        _ => Err("expected x, y or z, with the index of a vertex if you like, such as z=12"),
    }
}

fn range(text: &str) -> std::result::Result<[f64; 2], &'static str> {
    let ends: Option<Vec<f64>> = text.split(',').map(|end| end.trim().parse().ok()).collect();
    match ends.as_deref() {
        Some(&[low, high]) if low < high && (high - low).is_finite() => Ok([low, high]),
        _ => Err("expected two rising numbers, such as -1,1"),
    }
}

pub fn plot(arguments: &Arguments) -> Result<()> {
    let source = &arguments.snapshot;
    let is_array = source.extension().is_some_and(|it| it == "npy");
    let stem = source.file_stem().filter(|_| is_array);
    let field = (arguments.field.clone()).or(stem.map(|stem| stem.to_string_lossy().into_owned()));
    let field = field.unwrap_or_else(|| crate::lacks("<FIELD>, the field to draw"));
    let mut plot =
        Plot::of(field)
            .frames_per_second(arguments.fps)
            .colours(match arguments.colours {
                ColoursName::Viridis => Colours::Viridis,
                ColoursName::Inferno => Colours::Inferno,
                ColoursName::Diverging => Colours::Diverging,
                ColoursName::Grey => Colours::Grey,
            });
    if let Some(cut) = arguments.slice {
        plot = plot.slice(cut);
    }
    if let Some([low, high]) = arguments.range {
        plot = plot.range(low, high);
    }
    if arguments.log {
        plot = plot.log();
    }
    if arguments.smooth {
        plot = plot.smooth();
    }
    plot.draw(&arguments.snapshot, &arguments.out)?;
    print(arguments.out.display())
}
