//! What one picture shows, and how plotters draws it.

use super::Plot;
use super::heatmap::Plane;
use super::scale::{PlotAxis, Scale};
use crate::{Error, Result};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{Ranged, ValueFormatter};
use plotters::prelude::*;
use plotters::style::register_font;

pub type Rgb = [u8; 3];
type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, BitMapBackend<'b>, Cartesian2d<Scale, Scale>>;
type Drawn<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The font is built in, so that pictures need nothing of the system.
const FONT: (&str, u32) = ("alfven", 19);
/// The pixels above and below the plotted area.
const ABOVE: u32 = 48;
const BELOW: u32 = 64;
/// The least width of a picture, for its title.
const NARROWEST: u32 = 600;
const CHART: [u32; 2] = [760, 440];
const BAR_WIDTH: u32 = 22;
const GAP: u32 = 28;
const EDGE: u32 = 10;
const TICK: u32 = 5;
/// The pixels for each tick of a vertical axis.
const TICK_ROOM: u32 = 50;
/// The most curves that the legend names, since more would not fit.
const MOST_NAMED: usize = 16;

/// The pixels of a picture, by rows from the top.
pub struct Canvas {
    pub width: u32,
    pub height: u32,
    pub pixels: Vec<Rgb>,
}

pub struct Curve {
    pub name: String,
    pub points: Vec<[f64; 2]>,
}

pub struct Figure {
    pub title: String,
    pub content: Content,
}

pub enum Content {
    Plane(Plane),
    /// Curves with their horizontal axis. A value that the scale cannot show leaves a gap.
    Curves(PlotAxis, Vec<Curve>),
}

/// The colour of the `index`th curve.
pub fn curve_colour(index: usize) -> Rgb {
    colorous::CATEGORY10[index % colorous::CATEGORY10.len()].as_array()
}

fn colour([red, green, blue]: Rgb) -> RGBColor {
    RGBColor(red, green, blue)
}

impl Content {
    /// Curves with a horizontal axis, named `across`, that just covers their points.
    pub fn curves(across: &str, log: bool, curves: Vec<Curve>) -> Self {
        let points = curves.iter().flat_map(|curve| &curve.points);
        let axis = PlotAxis {
            name: across.to_owned(),
            scale: Scale::covering(points.map(|point| point[0]), log),
        };
        Content::Curves(axis, curves)
    }
}

impl Figure {
    pub fn values(&self) -> Box<dyn Iterator<Item = f64> + '_> {
        match &self.content {
            Content::Plane(plane) => Box::new(plane.values.iter().copied()),
            Content::Curves(_, curves) => {
                Box::new(curves.iter().flat_map(|it| &it.points).map(|it| it[1]))
            }
        }
    }

    /// The size of the picture depends neither on the title nor on the values, so all frames of an animation have one size.
    pub fn draw(&self, scale: Scale, plot: &Plot) -> Result<Canvas> {
        let is_sound = register_font(FONT.0, FontStyle::Normal, dejavu::sans::regular()).is_ok();
        assert!(is_sound, "the built-in font can be read");
        let drawn = match &self.content {
            Content::Plane(plane) => self.draw_plane(plane, scale, plot),
            Content::Curves(across, curves) => self.draw_curves(across, plot.roomy(scale), curves),
        };
        drawn.map_err(|cause| Error::Invalid(format!("cannot draw the picture: {cause}")))
    }

    /// A white picture with the title, around a plotted area of this height.
    fn canvas(&self, width: u32, plotted: u32, draw: impl Fn(&Area) -> Drawn) -> Drawn<Canvas> {
        let (width, height) = (width.max(NARROWEST), ABOVE + plotted + BELOW);
        let mut pixels = vec![[255; 3]; (width * height) as usize];
        {
            let backend = BitMapBackend::with_buffer(pixels.as_flattened_mut(), (width, height));
            let (head, body) = backend.into_drawing_area().split_vertically(ABOVE);
            head.margin(14, 0, 0, 0).titled(&self.title, FONT)?;
            draw(&body)?;
        }
        Ok(Canvas {
            width,
            height,
            pixels,
        })
    }

    fn draw_curves(&self, across: &PlotAxis, scale: Scale, curves: &[Curve]) -> Drawn<Canvas> {
        let up = PlotAxis {
            name: String::new(),
            scale,
        };
        let left = room_beside(&up, CHART[1])?;
        self.canvas(left + CHART[0] + 2 * GAP, CHART[1], |body| {
            let area = body.margin(0, 0, 0, 2 * GAP);
            let mut chart = framed(&area, left, [across, &up], true)?;
            for (index, curve) in curves.iter().enumerate() {
                let style = colour(curve_colour(index)).stroke_width(2);
                let can_show =
                    |&[x, y]: &[f64; 2]| (across.scale.fraction(x) + scale.fraction(y)).is_finite();
                let stretches = || curve.points.split(|point| !can_show(point));
                let alone = stretches().filter(|stretch| stretch.len() == 1);
                let alone = alone.filter_map(|stretch| clipped(scale, stretch[0], stretch[0]));
                chart.draw_series(alone.map(|[at, _]| Circle::new(at, 2, style.filled())))?;
                let pieces = stretches().flat_map(|stretch| stretch.windows(2));
                let pieces = pieces.filter_map(|ends| clipped(scale, ends[0], ends[1]));
                // Plotters skips a thick line whose ends fall on one pixel, so a thin one is drawn too.
                let paths = pieces.flat_map(|ends| {
                    [1, 2].map(|width| PathElement::new(ends, style.stroke_width(width)))
                });
                let drawn = chart.draw_series(paths)?;
                if index < MOST_NAMED {
                    let mark = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style);
                    drawn.label(&curve.name).legend(mark);
                }
            }
            let mut legend = chart.configure_series_labels();
            legend.label_font(FONT).background_style(WHITE.mix(0.8));
            Ok(legend.position(SeriesLabelPosition::UpperRight).draw()?)
        })
    }

    fn draw_plane(&self, plane: &Plane, scale: Scale, plot: &Plot) -> Drawn<Canvas> {
        let ([width, height], [across, up]) = (plane.pixels(), &plane.axes);
        let values = PlotAxis {
            name: String::new(),
            scale,
        };
        let (left, right) = (room_beside(up, height)?, room_beside(&values, height)?);
        self.canvas(left + width + GAP + BAR_WIDTH + right, height, |body| {
            let (area, rest) = body.split_horizontally(left + width);
            let chart = framed(&area, left, [across, up], false)?;
            paint(&chart, |pixel| {
                let value = plane.value_at(pixel, [width, height], plot.smooth);
                value.map_or([255; 3], |value| plot.colours.at(scale.fraction(value)))
            })?;
            let (area, _) = rest.split_horizontally(GAP + BAR_WIDTH + right);
            let mut bar = (ChartBuilder::on(&area)
                .margin_left(GAP)
                .margin_bottom(BELOW))
            .right_y_label_area_size(right)
            .build_cartesian_2d(scale, scale)?;
            let mut mesh = bar.configure_mesh();
            mesh.disable_mesh().label_style(FONT);
            mesh.set_all_tick_mark_size(TICK);
            mesh.y_labels(ticks_beside(height)).draw()?;
            paint(&bar, |[_, row]| {
                plot.colours.at(f64::from(row) / f64::from(height - 1))
            })
        })
    }
}

fn ticks_beside(height: u32) -> usize {
    (height / TICK_ROOM) as usize
}

/// The width of the widest number on a scale with so many ticks.
fn widest_label(scale: Scale, ticks: usize) -> Drawn<u32> {
    let font = FONT.into_font();
    let mut labels = scale
        .key_points(ticks)
        .into_iter()
        .map(|it| scale.format_ext(&it));
    labels.try_fold(0, |widest, label| Ok(font.box_size(&label)?.0.max(widest)))
}

/// The width that the numbers and the name of a vertical axis take.
fn room_beside(axis: &PlotAxis, height: u32) -> Drawn<u32> {
    let name = if axis.name.is_empty() { 0 } else { GAP };
    Ok(widest_label(axis.scale, ticks_beside(height))? + GAP + name)
}

/// A chart with its two axes.
fn framed<'a, 'b>(
    area: &'a Area<'b>,
    left: u32,
    [across, up]: [&PlotAxis; 2],
    has_grid: bool,
) -> Drawn<Chart<'a, 'b>> {
    let mut chart = (ChartBuilder::on(area).x_label_area_size(BELOW))
        .margin_left(EDGE)
        .y_label_area_size(left - EDGE)
        .build_cartesian_2d(across.scale, up.scale)?;
    let (width, height) = chart.plotting_area().dim_in_pixel();
    let fitting = width / (widest_label(across.scale, 10)? + GAP);
    let grid = BLACK.mix(if has_grid { 0.1 } else { 0.0 });
    (chart.configure_mesh().label_style(FONT))
        .set_all_tick_mark_size(TICK)
        .light_line_style(TRANSPARENT)
        .bold_line_style(grid)
        .max_light_lines(0)
        .x_labels(fitting.clamp(2, 10) as usize)
        .y_labels(ticks_beside(height))
        .x_desc(&across.name)
        .y_desc(&up.name)
        .draw()?;
    Ok(chart)
}

/// Colours each pixel of the plotted area. `shade` gets its column and row, counted from the lower left corner.
fn paint(chart: &Chart, shade: impl Fn([u32; 2]) -> Rgb) -> Drawn {
    let area = chart.plotting_area().strip_coord_spec();
    let (width, height) = area.dim_in_pixel();
    let rows = (0..height).rev();
    let pixels = rows.flat_map(|row| (0..width).map(move |column| [column, row]));
    let bytes = pixels.flat_map(shade).collect();
    let picture = BitMapElement::with_owned_buffer((0, 0), (width, height), bytes);
    Ok(area.draw(&picture.ok_or("a pixel has three bytes")?)?)
}

/// The part of a line that lies within the vertical scale. Plotters would draw the rest along the edge.
fn clipped(scale: Scale, from: [f64; 2], to: [f64; 2]) -> Option<[(f64, f64); 2]> {
    let heights = [from, to].map(|[_, y]| scale.fraction(y));
    let end = |[x, y]: [f64; 2], height: f64| match height.clamp(0.0, 1.0) {
        edge if edge == height => (x, y),
        edge => {
            let share = (edge - heights[0]) / (heights[1] - heights[0]);
            (from[0] + share * (to[0] - from[0]), scale.value_at(edge))
        }
    };
    let is_seen = heights[0].min(heights[1]) <= 1.0 && heights[0].max(heights[1]) >= 0.0;
    is_seen.then(|| [end(from, heights[0]), end(to, heights[1])])
}
