//! Periodic boundaries that change what crosses them. An exchange first fills the ghosts with plain images, and
//! launches then *shift* those in place.
//!
//! - With `AC_shear`, the x ghosts of every field slide along y. They are copied into [`Lines`], which the ranks
//!   along y share, and interpolated from there. So the plan is the same however far they slide.
//! - On a Lagrangian grid, each coordinate gains the length of the domain where it wraps around its own axis.

use std::array::from_fn;
use std::ops::Range;

use alfven_ir::{
    ArrayId, Binary, Body, Box3, Builder, Compare, FieldId, Item, Model, Op, ParameterId, Place,
    Side, Source, Type, Unary, Value,
};

use crate::Grid;

/// The prelude declares it on a Lagrangian grid.
const LAGRANGIAN: &str = "__lagrangian_grid";
const COORDINATES: [&str; 3] = ["AC_COORDS_X", "AC_COORDS_Y", "AC_COORDS_Z"];
/// The six vertices of the interpolation, counted from the last one before the point.
const NODES: Range<i32> = -2..4;
/// How many fields the lines hold. Further fields take turns.
const MOST_SHEARED: usize = 8;
/// What the lines are called in a body.
pub(crate) const LINES: ArrayId = ArrayId(u32::MAX);

/// The shifts under one `BoundConds`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shifts {
    real: Type,
    /// `AC_shear_delta_y` and `AC_ds`, if x is a shearing boundary.
    shear: Option<[ParameterId; 2]>,
    /// For each axis its coordinate and its length, if that is shifted.
    coordinates: [Option<(FieldId, Source)>; 3],
    /// The local vertices that an exchange can fill with images.
    imaged: Box3,
    grid: Grid,
}

/// A rank's memory for shear. For some fields, it holds each line along y through the rank's x ghosts, at the
/// length of the whole grid. The order is y, z, the layer of ghosts and the field.
#[derive(Clone, Debug)]
pub struct Lines {
    /// The layers that this rank holds, where those beyond the high end of x follow those before the low end.
    layers: Range<i32>,
    /// The elements for one field along y, z and the layers. It is empty if the rank holds no such ghost.
    pub size: [usize; 3],
    /// How many fields fit.
    pub fields: usize,
}

impl Lines {
    /// The lines of a grid that shears.
    pub fn of(model: &Model, grid: &Grid) -> Option<Self> {
        let (ghosts, padded) = (grid.ghosts()[0], grid.layout.padded());
        let past_the_end = grid.offset[0] + padded[0] - grid.size[0];
        let layers = grid.offset[0].min(ghosts)..past_the_end.max(ghosts);
        grid.shears.then(|| Lines {
            size: [grid.size[1] as usize, padded[2] as usize, layers.len()],
            fields: model.fields.len().clamp(1, MOST_SHEARED),
            layers,
        })
    }

    /// The elements for one field.
    pub fn volume(&self) -> usize {
        self.size.iter().product()
    }

    /// Whether an `Int` can index the lines of any rank.
    pub(crate) fn can_index(size: [i32; 3], ghosts: [i32; 3]) -> bool {
        let lines = f64::from(2 * ghosts[0]) * (f64::from(size[2]) + f64::from(2 * ghosts[2]));
        lines * f64::from(size[1]) * MOST_SHEARED as f64 <= f64::from(i32::MAX)
    }
}

/// A thread of a launch over x ghosts. Its index is y, the layer and z, so that a row of threads is a line.
struct GhostThread {
    vertex: [Value; 3],
    is_low: Value,
    /// Where its line of the first field starts.
    line: Value,
}

impl Shifts {
    /// The shifts of a grid on which these axes are periodic.
    pub fn new(model: &Model, grid: &Grid, periodic: [bool; 3]) -> Self {
        let built_in = |name| ParameterId::named(model, name).expect("the prelude declares it");
        let wraps = |axis: usize| periodic[axis] && grid.ghosts()[axis] > 0;
        let is_lagrangian = Shifts::is_lagrangian(model);
        let (mut imaged, interior) = (grid.padded(), grid.interior());
        for axis in (0..3).filter(|&axis| !periodic[axis]) {
            (imaged.start[axis], imaged.end[axis]) = (interior.start[axis], interior.end[axis]);
        }
        Shifts {
            real: model.precision.real(),
            shear: (grid.shears && wraps(0)).then(|| ["AC_shear_delta_y", "AC_ds"].map(built_in)),
            coordinates: from_fn(|axis| {
                let field = FieldId::named(model, COORDINATES[axis])
                    .filter(|_| is_lagrangian && wraps(axis))?;
                Some((field, Source::Parameter(built_in("AC_len"), axis as u32)))
            }),
            imaged: grid.to_local(imaged),
            grid: *grid,
        }
    }

    pub fn is_lagrangian(model: &Model) -> bool {
        ParameterId::named(model, LAGRANGIAN).is_some()
    }

    /// The axes across whose ends a field is shifted.
    pub fn axes(&self, field: FieldId) -> [bool; 3] {
        from_fn(|axis| {
            let is_coordinate = self.coordinates[axis].is_some_and(|(it, _)| it == field);
            is_coordinate || (axis == 0 && self.shear.is_some())
        })
    }

    /// The input that says how far the x ghosts slide, if they do.
    pub fn displacement(&self) -> Option<Item> {
        self.shear.map(|[delta, _]| Item::Parameter(delta))
    }

    fn shear_sources(&self) -> Option<[Source; 2]> {
        let [delta, spacing] = self.shear?;
        Some([Source::Parameter(delta, 0), Source::Parameter(spacing, 1)])
    }

    /// What their code reads of the host.
    pub fn sources(&self) -> impl Iterator<Item = (Source, Type)> {
        let lengths = self.coordinates.into_iter().flatten();
        (self.shear_sources().into_iter().flatten())
            .chain(lengths.map(|(_, length)| length))
            .map(|source| (source, self.real))
    }

    /// The code and the box that shift a coordinate, for each end of its axis.
    pub fn of_coordinate(&self, field: FieldId) -> Vec<(Body, Box3)> {
        let mut launches = Vec::new();
        for (axis, coordinate) in self.coordinates.into_iter().enumerate() {
            let Some((_, length)) = coordinate.filter(|&(it, _)| it == field) else {
                continue;
            };
            let (size, ghosts) = (self.grid.size[axis], self.grid.ghosts()[axis]);
            // An axis that is shorter than its ghosts is wrapped several times.
            let most = (ghosts + size - 1) / size;
            for wraps in (-most..=most).filter(|&wraps| wraps != 0) {
                let (mut b, mut image) = (Builder::new(), self.imaged);
                image.start[axis] = ghosts + wraps * size - self.grid.offset[axis];
                image.end[axis] = image.start[axis] + size;
                let vertex = [0, 1, 2].map(|axis| b.push(Op::Vertex(axis), Type::Int));
                let place = Place::Field(field, Side::In, vertex);
                let (plain, wraps) = (b.load(place, self.real), b.number(self.real, wraps));
                let length = b.push(Op::Source(length), self.real);
                let shifted = b.fma(wraps, length, plain);
                store(&mut b, place, shifted);
                launches.push((b.finish(Vec::new()), image.intersect(&self.imaged)));
            }
        }
        launches
    }

    /// The code and the box that copy this rank's part of the lines from the ghosts of some fields.
    pub fn gather(&self, lines: &Lines, fields: &[FieldId]) -> (Body, Box3) {
        let mut b = Builder::new();
        let GhostThread { vertex, line, .. } = self.ghost(&mut b, lines);
        let y = self.global_y(&mut b, vertex);
        let element = b.add(line, y);
        for (nth, &field) in fields.iter().enumerate() {
            let value = b.load(Place::Field(field, Side::In, vertex), self.real);
            let place = in_lines(&mut b, lines, nth, element);
            store(&mut b, place, value);
        }
        let threads = self.threads(lines, self.grid.layout.interior_box());
        (crate::body_tools::tidy(&b.finish(Vec::new())), threads)
    }

    /// The code and the box that set the ghosts from the lines: the low ones to the values at y minus the displacement,
    /// and the high ones to those at y plus it.
    pub fn slide(&self, lines: &Lines, fields: &[FieldId]) -> (Body, Box3) {
        let mut b = Builder::new();
        let ghost = self.ghost(&mut b, lines);
        let (whole, weights) = self.interpolation(&mut b);
        let y = self.global_y(&mut b, ghost.vertex);
        let elements = Vec::from_iter(NODES.map(|node| {
            let ahead = with(&mut b, Binary::Add, whole, node);
            let behind = b.neg(ahead);
            let step = b.select(ghost.is_low, behind, ahead);
            let (moved, length) = (b.add(y, step), b.constant(self.grid.size[1]));
            let (rest, zero) = (b.binary(Binary::Rem, moved, length), b.constant(0));
            let (is_negative, raised) = (b.compare(Compare::Lt, rest, zero), b.add(rest, length));
            let wrapped = b.select(is_negative, raised, rest);
            b.add(ghost.line, wrapped)
        }));
        for (nth, &field) in fields.iter().enumerate() {
            let mut sum = b.number(self.real, 0);
            for (&element, &weight) in elements.iter().zip(&weights) {
                let place = in_lines(&mut b, lines, nth, element);
                let value = b.load(place, self.real);
                sum = b.fma(weight, value, sum);
            }
            store(&mut b, Place::Field(field, Side::In, ghost.vertex), sum);
        }
        (b.finish(Vec::new()), self.threads(lines, self.imaged))
    }

    /// The whole vertices in the displacement, less whole turns around y, and Lagrange's weights for the rest.
    /// The host computes both, in 64 bits.
    fn interpolation(&self, b: &mut Builder) -> (Value, Vec<Value>) {
        let [delta, spacing] = self.shear_sources().expect("it shears").map(|source| {
            let value = b.push(Op::Source(source), self.real);
            b.convert(value, Type::F64)
        });
        let vertices = b.div(delta, spacing);
        let whole = b.unary(Unary::Floor, vertices);
        let fraction = b.sub(vertices, whole);
        let weights = NODES.map(|node| {
            let (mut product, mut divisor) = (b.constant(1.0_f64), 1);
            for other in NODES.filter(|&other| other != node) {
                let distance = with(b, Binary::Sub, fraction, other);
                (product, divisor) = (b.mul(product, distance), divisor * (node - other));
            }
            let weight = with(b, Binary::Div, product, divisor);
            b.convert(weight, self.real)
        });
        let (weights, whole) = (weights.collect(), b.convert(whole, Type::Long));
        let whole = with(b, Binary::Rem, whole, self.grid.size[1]);
        (b.convert(whole, Type::Int), weights)
    }

    fn ghost(&self, b: &mut Builder, lines: &Lines) -> GhostThread {
        let [y, layer, z] = [0, 1, 2].map(|axis| b.push(Op::Vertex(axis), Type::Int));
        let ghosts = b.constant(self.grid.ghosts()[0]);
        let is_low = b.compare(Compare::Lt, layer, ghosts);
        let [low, high] = [0, self.grid.size[0]].map(|it| b.constant(it - self.grid.offset[0]));
        let to_local = b.select(is_low, low, high);
        let earlier_layers = with(b, Binary::Sub, layer, lines.layers.start);
        let earlier_lines = with(b, Binary::Mul, earlier_layers, lines.size[1] as i32);
        let number = b.add(earlier_lines, z);
        GhostThread {
            vertex: [b.add(layer, to_local), y, z],
            is_low,
            line: with(b, Binary::Mul, number, self.grid.size[1]),
        }
    }

    /// Counted from the first interior vertex.
    fn global_y(&self, b: &mut Builder, vertex: [Value; 3]) -> Value {
        let shift = self.grid.offset[1] - self.grid.ghosts()[1];
        with(b, Binary::Add, vertex[1], shift)
    }

    /// One for each x ghost that is an image, and has the y of a box.
    fn threads(&self, lines: &Lines, rows: Box3) -> Box3 {
        Box3::new(
            [rows.start[1], lines.layers.start, self.imaged.start[2]],
            [rows.end[1], lines.layers.end, self.imaged.end[2]],
        )
    }
}

fn in_lines(b: &mut Builder, lines: &Lines, nth: usize, element: Value) -> Place {
    let index = with(b, Binary::Add, element, (nth * lines.volume()) as i32);
    Place::Array(LINES, Side::In, index)
}

fn with(b: &mut Builder, op: Binary, value: Value, number: i32) -> Value {
    let number = b.number(b.ty(value), number);
    b.binary(op, value, number)
}

fn store(b: &mut Builder, place: Place, value: Value) {
    let guard = b.constant(true);
    b.effect(Op::Store {
        place,
        value,
        guard,
    });
}
