//! Pictures as PNG and GIF bytes.

use super::figure::{Canvas, Rgb, curve_colour};
use super::heatmap::Colours;
use crate::{Error, Result};
use std::collections::HashMap;

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("cannot encode the picture: {cause}"))
}

pub fn png(canvas: &Canvas) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, canvas.width, canvas.height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header().map_err(refusal)?;
    writer
        .write_image_data(canvas.pixels.as_flattened())
        .map_err(refusal)?;
    writer.finish().map_err(refusal)?;
    Ok(bytes)
}

/// A looping animation of `frames`, which all have one size. `colours` is their colour map, from which the palette is made.
pub fn gif(
    frames: impl Iterator<Item = Result<Canvas>>,
    colours: Colours,
    frames_per_second: u16,
) -> Result<Vec<u8>> {
    let ramp = |colours: Colours, count: u8| {
        (0..count).map(move |step| colours.at(f64::from(step) / f64::from(count - 1)))
    };
    let palette: Vec<Rgb> = (ramp(Colours::Grey, 32)
        .chain(ramp(colours, 223))
        .chain([curve_colour(0)]))
    .collect();
    let mut nearest = HashMap::new();
    let mut encoder = None;
    for (canvas, delay) in frames.zip(delays(frames_per_second)) {
        let canvas = canvas?;
        let (width, height) = (
            canvas.width.try_into().map_err(refusal)?,
            canvas.height.try_into().map_err(refusal)?,
        );
        let encoder = match &mut encoder {
            Some(encoder) => encoder,
            None => {
                let mut new = gif::Encoder::new(Vec::new(), width, height, palette.as_flattened())
                    .map_err(refusal)?;
                new.set_repeat(gif::Repeat::Infinite).map_err(refusal)?;
                encoder.insert(new)
            }
        };
        let mut indices = Vec::with_capacity(canvas.pixels.len());
        for run in canvas.pixels.chunk_by(|a, b| a == b) {
            let index = nearest
                .entry(run[0])
                .or_insert_with(|| nearest_in(&palette, run[0]));
            indices.resize(indices.len() + run.len(), *index);
        }
        let mut frame = gif::Frame::from_indexed_pixels(width, height, indices, None);
        frame.delay = delay;
        encoder.write_frame(&frame).map_err(refusal)?;
    }
    encoder
        .ok_or_else(|| refusal("there are no frames"))?
        .into_inner()
        .map_err(refusal)
}

/// How long each frame stays, in GIF's unit of a hundredth of a second. The delays differ so that each second is whole.
fn delays(frames_per_second: u16) -> impl Iterator<Item = u16> {
    let start = move |frame: u16| 100 * frame / frames_per_second;
    (0..frames_per_second)
        .map(move |frame| start(frame + 1) - start(frame))
        .cycle()
}

fn nearest_in(palette: &[Rgb], colour: Rgb) -> u8 {
    let distance = |entry: &Rgb| -> u32 {
        (entry.iter().zip(colour))
            .map(|(a, b)| u32::from(a.abs_diff(b)).pow(2))
            .sum()
    };
    let best = (0..=u8::MAX)
        .zip(palette)
        .min_by_key(|(_, entry)| distance(entry));
    best.map_or(0, |(index, _)| index)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_film_plays_at_the_rate_that_was_asked_for() {
        for rate in [1, 10, 24, 34, 50] {
            let two_seconds = super::delays(rate).take(2 * usize::from(rate));
            assert_eq!(two_seconds.sum::<u16>(), 200, "at {rate} frames a second");
        }
    }
}
