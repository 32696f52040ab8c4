//! Pixels, lines and text.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

pub type Rgb = [u8; 3];

pub const PAPER: Rgb = [255; 3];
pub const INK: Rgb = [25; 3];

const WEIGHT: FontWeight = FontWeight::Regular;
const SIZE: RasterHeight = RasterHeight::Size20;
pub const LINE_HEIGHT: i32 = SIZE.val() as i32;
const LETTER_WIDTH: i32 = get_raster_width(WEIGHT, SIZE) as i32;

pub fn text_width(text: &str) -> i32 {
    text.chars().count() as i32 * LETTER_WIDTH
}

/// A box of pixels. `y` grows downwards.
#[derive(Clone, Copy)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    pub fn new(x: i32, y: i32, width: i32, height: i32) -> Self {
        Self {
            x,
            y,
            width,
            height,
        }
    }

    pub fn right(self) -> i32 {
        self.x + self.width
    }

    pub fn bottom(self) -> i32 {
        self.y + self.height
    }
}

/// A picture. Drawing outside it does nothing.
pub struct Canvas {
    pub width: i32,
    pub height: i32,
    pub pixels: Vec<Rgb>,
}

impl Canvas {
    pub fn new(width: i32, height: i32) -> Self {
        let pixels = vec![PAPER; (width * height) as usize];
        Self {
            width,
            height,
            pixels,
        }
    }

    pub fn set(&mut self, x: i32, y: i32, colour: Rgb) {
        if let Some(pixel) = self.pixel(x, y) {
            *pixel = colour;
        }
    }

    fn pixel(&mut self, x: i32, y: i32) -> Option<&mut Rgb> {
        let inside = (0..self.width).contains(&x) && (0..self.height).contains(&y);
        inside.then(|| &mut self.pixels[(y * self.width + x) as usize])
    }

    fn blend(&mut self, x: i32, y: i32, colour: Rgb, opacity: f64) {
        if let Some(pixel) = self.pixel(x, y) {
            for (old, new) in pixel.iter_mut().zip(colour) {
                *old = (f64::from(*old) * (1.0 - opacity) + f64::from(new) * opacity).round() as u8;
            }
        }
    }

    pub fn fill(&mut self, rect: Rect, colour: Rgb) {
        for y in rect.y..rect.bottom() {
            for x in rect.x..rect.right() {
                self.set(x, y, colour);
            }
        }
    }

    /// Draws a border just outside `rect`.
    pub fn outline(&mut self, rect: Rect) {
        for y in [rect.y - 1, rect.bottom()] {
            self.fill(Rect::new(rect.x - 1, y, rect.width + 2, 1), INK);
        }
        for x in [rect.x - 1, rect.right()] {
            self.fill(Rect::new(x, rect.y, 1, rect.height), INK);
        }
    }

    /// Draws the part of a smooth line that lies within `clip`.
    pub fn line(&mut self, from: [f64; 2], to: [f64; 2], colour: Rgb, clip: Rect) {
        const RADIUS: f64 = 1.4;
        let span = |axis: usize, low: i32, high: i32| {
            let first = (from[axis].min(to[axis]) - RADIUS).max(low.into());
            let last = (from[axis].max(to[axis]) + RADIUS).min((high - 1).into());
            first as i32..=last as i32
        };
        let along = [to[0] - from[0], to[1] - from[1]];
        let length_squared = (along[0] * along[0] + along[1] * along[1]).max(f64::MIN_POSITIVE);
        for y in span(1, clip.y, clip.bottom()) {
            for x in span(0, clip.x, clip.right()) {
                let [dx, dy] = [f64::from(x) - from[0], f64::from(y) - from[1]];
                let nearest = ((dx * along[0] + dy * along[1]) / length_squared).clamp(0.0, 1.0);
                let distance = (dx - nearest * along[0]).hypot(dy - nearest * along[1]);
                if distance < RADIUS {
                    self.blend(x, y, colour, (RADIUS - distance).min(1.0));
                }
            }
        }
    }

    /// Writes `text` with its top left corner at `(x, y)`.
    pub fn text(&mut self, x: i32, y: i32, text: &str) {
        let glyph = |letter| get_raster(letter, WEIGHT, SIZE).or(get_raster('?', WEIGHT, SIZE));
        for (place, glyph) in (0..).zip(text.chars().filter_map(glyph)) {
            for (row, opacities) in (y..).zip(glyph.raster()) {
                for (column, &opacity) in (x + place * LETTER_WIDTH..).zip(*opacities) {
                    self.blend(column, row, INK, f64::from(opacity) / 255.0);
                }
            }
        }
    }

    pub fn centred_text(&mut self, x: i32, y: i32, text: &str) {
        self.text(x - text_width(text) / 2, y, text);
    }
}
