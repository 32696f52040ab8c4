//! Lists the launches and the transposes that one rank does in a transform. That needs no device and sends no message.

use super::half::Half;
use super::laplacian::Laplacian;
use super::line::{self, LinePass, PassShare};
use super::roots::ComplexNumber;
use super::routines::{FactorTable, LocalPass, Opposites, RoutineWriter};
use super::spread::{self, GridSpread, Sheet, SpreadData, with_range};
use crate::Decomposition;
use crate::transport::Moves;
use alfven_ir::{Body, Box3, Layout, Precision, ROW_ALIGNMENT, Routine};
use std::ops::Range;
use std::sync::Arc;

/// Buffers go by number. The work buffers come first: two pairs of a real and an imaginary part, between which passes
/// alternate.
pub const WORK_BUFFERS: usize = 4;
const TABLE: usize = WORK_BUFFERS;
const FIELD: usize = TABLE + 1;
/// The buffer of the modes' real parts. The next one has their imaginary parts.
const MODES: usize = FIELD + 1;

/// What a transform does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TransformKind {
    Forward,
    Backward,
    /// Adds the energy of a field to the shells.
    Spectrum,
    /// Solves `(shift - laplace) u = field`, and writes `u` to the buffer `MODES`.
    Invert(Laplacian),
}

pub enum TransformPart {
    Launch(Arc<Routine>, Box3),
    /// Moves data between ranks, by this entry of `Transform::moves`.
    Move(usize),
}

#[derive(Default)]
pub struct Transform {
    pub parts: Vec<TransformPart>,
    /// The sets of sends and receives. All ranks have equally many sets.
    pub moves: Vec<Moves>,
    /// The twiddles and other factors.
    pub table: Vec<f64>,
    /// How many elements each work buffer needs.
    pub room: [usize; WORK_BUFFERS],
}

pub struct TransformBuilder {
    transform: Transform,
    rank: usize,
    subdomains: GridSpread,
    layout: Layout,
    precision: Precision,
    half: Half,
}

/// Whether the real and the imaginary part are stored.
type Parts = [bool; 2];
const COMPLEX: Parts = [true; 2];

fn parts(sheet: &Sheet) -> Parts {
    sheet.planes.map(|plane| plane.is_some())
}

impl TransformBuilder {
    /// `layout` is that of the rank's fields.
    pub fn new(
        decomposition: &Decomposition,
        rank: usize,
        layout: Layout,
        precision: Precision,
        along: [bool; 3],
    ) -> Self {
        let subdomains = (0..decomposition.ranks()).map(|rank| decomposition.subdomain(rank));
        TransformBuilder {
            transform: Transform::default(),
            rank,
            subdomains: GridSpread::of_boxes(subdomains),
            layout,
            precision,
            half: Half::new(decomposition.grid, along),
        }
    }

    pub fn build(mut self, kind: TransformKind) -> Transform {
        let field = self.in_fields([Some(FIELD), None]);
        let modes = self.in_fields([Some(MODES), Some(MODES + 1)]);
        match kind {
            TransformKind::Forward => self.forward(field, modes),
            TransformKind::Backward => self.backward(modes, field),
            TransformKind::Spectrum => self.spectrum(field),
            TransformKind::Invert(laplacian) => self.invert(field, laplacian),
        }
        self.transform
    }

    fn forward(&mut self, field: SpreadData, modes: SpreadData) {
        let half = SpreadData {
            spread: modes.spread.within(self.half.modes()),
            ..modes
        };
        let made = self.half_of_modes(field, Some(&half));
        self.carry(&made, &half);
        let rest = modes.spread.within(self.half.rest());
        let opposites = self.opposites(&made, &rest);
        let body = self.writer().unfold(&opposites, &modes.sheet);
        self.launch("unfold", &body, rest.extent(self.rank));
    }

    /// Half of the modes of a field, of which each rank holds one box.
    fn modes_in_boxes(&mut self, field: SpreadData) -> SpreadData {
        let modes = self.half_of_modes(field, None);
        if modes.spread.is_boxes() {
            return modes;
        }
        let spread = self.lines(self.half.modes(), self.half.axis);
        self.carried(&modes, spread)
    }

    fn invert(&mut self, field: SpreadData, laplacian: Laplacian) {
        let (modes, size) = (self.modes_in_boxes(field), self.half.size);
        let extent = modes.spread.extent(self.rank);
        let dampings = [0, 1, 2].map(|axis| {
            let own = extent.start[axis]..extent.end[axis];
            let start = self.transform.table.len().wrapping_sub(own.start as usize);
            let damping = |mode| laplacian.damping(axis, mode as u64, size[axis] as u64);
            self.transform.table.extend(own.map(damping));
            start
        });
        let body = self
            .writer()
            .divide(self.half, &modes.sheet, (TABLE, dampings));
        self.launch("divide", &body, extent);
        let solution = self.in_fields([Some(MODES), None]);
        self.sum_modes(modes, &solution);
    }

    fn spectrum(&mut self, field: SpreadData) {
        let modes = self.modes_in_boxes(field);
        let body = self.writer().shells(self.half, &modes.sheet);
        self.launch("shells", &body, modes.spread.extent(self.rank));
    }

    fn backward(&mut self, modes: SpreadData, field: SpreadData) {
        let (half, axes) = (self.half, self.half.axes());
        let spread = self.lines(half.modes(), axes[axes.len() - 1]);
        let opposites = self.opposites(&modes, &spread.within(half.paired()));
        let data = self.spare(&opposites.sheet, spread, COMPLEX);
        let mut own = modes.sheet;
        if !modes.spread.covers(&data.spread) {
            self.carry(&modes, &data);
            own = data.sheet;
        }
        let body = self.writer().fold(&own, &opposites, &data.sheet);
        self.launch("fold", &body, data.spread.extent(self.rank));
        self.sum_modes(data, &field);
    }

    /// Sets a field to the real part of the sum of half of the modes.
    fn sum_modes(&mut self, mut data: SpreadData, field: &SpreadData) {
        let half = self.half;
        for axis in half.axes().into_iter().rev() {
            let (n, reads) = (half.size[axis] as usize, half.modes().end[axis] as usize);
            let goal = Some(field).filter(|_| axis == half.axis);
            data = self.transform(data, axis, &line::passes(n, [reads, n], true), goal);
        }
        self.carry(&data, field);
    }

    fn half_of_modes(&mut self, mut data: SpreadData, goal: Option<&SpreadData>) -> SpreadData {
        let (half, axes) = (self.half, self.half.axes());
        for &axis in &axes {
            let (n, keeps) = (half.size[axis] as usize, half.modes().end[axis] as usize);
            let (mut passes, is_last) =
                (line::passes(n, [n, keeps], false), axes.ends_with(&[axis]));
            let points = axes
                .iter()
                .map(|&axis| f64::from(half.size[axis]))
                .product();
            passes.last_mut().expect("a line has a pass").divisor = is_last.then_some(points);
            data = self.transform(data, axis, &passes, goal.filter(|_| is_last));
        }
        data
    }

    /// Runs the passes along an axis. With a `goal`, the last pass stores only the parts (real or imaginary) that the goal has,
    /// and writes straight into it if it is spread over the ranks in the same way.
    fn transform(
        &mut self,
        mut data: SpreadData,
        axis: usize,
        passes: &[LinePass],
        goal: Option<&SpreadData>,
    ) -> SpreadData {
        let grid = with_range(self.half.modes(), axis, 0..passes[0].reads);
        let lines = self.lines(grid, axis);
        if !data.spread.has_lines(grid, axis) && lines.has_lines(grid, axis) {
            data = self.carried(&data, lines);
        }
        let (is_cut, ranks) = (!data.spread.has_lines(grid, axis), self.subdomains.0.len());
        for (nth, pass) in passes.iter().enumerate() {
            let (share, spread) = if is_cut {
                let shares = || (0..ranks).map(|rank| pass.share(rank, ranks));
                let inputs =
                    GridSpread::of_ranges(grid, axis, shares().map(|share| pass.inputs(&share)));
                data = self.carried(&data, inputs);
                let outputs = shares().map(|share| pass.outputs(&share));
                (
                    pass.share(self.rank, ranks),
                    GridSpread::of_ranges(grid, axis, outputs),
                )
            } else {
                let boxes = data
                    .spread
                    .boxes()
                    .map(|part| with_range(part, axis, 0..pass.keeps));
                (pass.share(0, 1), GridSpread::of_boxes(boxes))
            };
            let next = match goal.filter(|_| nth + 1 == passes.len()) {
                Some(goal) if goal.spread == spread => goal.clone(),
                goal => self.spare(
                    &data.sheet,
                    spread,
                    goal.map_or(COMPLEX, |goal| parts(&goal.sheet)),
                ),
            };
            self.pass(pass, &share, axis, &data.sheet, &next);
            data = next;
        }
        data
    }

    fn pass(
        &mut self,
        pass: &LinePass,
        share: &PassShare,
        axis: usize,
        from: &Sheet,
        to: &SpreadData,
    ) {
        let extent = to.spread.extent(self.rank);
        if extent.is_empty() {
            return;
        }
        let (inputs, outputs) = (pass.inputs(share), pass.outputs(share));
        let mut factors = |all: &[ComplexNumber], ranges: &[Range<usize>]| {
            let own = ranges.iter().flat_map(|range| &all[range.clone()]);
            (!all.is_empty()).then(|| self.table(own.copied()))
        };
        let local = LocalPass {
            axis,
            blocks: share.blocks.len(),
            radix: pass.radix,
            span: share.columns.len(),
            given_rows: pass.reads.div_ceil(pass.span),
            reads: inputs.iter().map(Range::len).sum(),
            keeps: outputs.iter().map(Range::len).sum(),
            before: factors(&pass.before, &inputs),
            after: factors(&pass.after, &outputs),
            twiddles: (pass.span > 1).then(|| self.table(pass.twiddles(share))),
            divisor: pass.divisor,
        };
        let [from, to] = [from, &to.sheet].map(|sheet| sheet.exchanged_if(pass.is_inverse));
        let body = self.writer().pass(&local, &from, &to);
        let name = format!("{}{}", ["x", "y", "z"][axis], pass.radix);
        self.launch(
            &name,
            &body,
            with_range(extent, axis, 0..share.butterflies()),
        );
    }

    /// Brings to each rank the modes that are opposite to those of its box, unless all ranks have them already.
    fn opposites(&mut self, modes: &SpreadData, boxes: &GridSpread) -> Opposites {
        let wanted = boxes.opposite(self.half);
        let held = match modes.spread.covers(&wanted) {
            true => modes.clone(),
            false => self.carried(modes, wanted),
        };
        Opposites {
            sheet: held.sheet,
            extent: held.spread.extent(self.rank),
            half: self.half,
        }
    }

    fn lines(&self, grid: Box3, axis: usize) -> GridSpread {
        GridSpread::of_lines(grid, axis, self.subdomains.0.len())
    }

    fn in_fields(&self, planes: [Option<usize>; 2]) -> SpreadData {
        let (corner, layout) = (self.subdomains.extent(self.rank).start, &self.layout);
        SpreadData {
            spread: self.subdomains.clone(),
            sheet: Sheet::new(
                planes,
                corner,
                layout.stored_at(layout.ghosts),
                layout.pitch,
            ),
        }
    }

    /// Room in the pair of work buffers that `busy` does not use.
    fn spare(&mut self, busy: &Sheet, spread: GridSpread, parts: Parts) -> SpreadData {
        let first = if busy.planes[0] == Some(0) { 2 } else { 0 };
        let (extent, line) = (
            spread.extent(self.rank),
            ROW_ALIGNMENT / self.precision.bytes(),
        );
        let size = extent.size().map(|size| size as usize);
        // An odd number of cache lines keeps the rows of a butterfly out of each other's cache sets.
        let padded = |length: usize| match length < 4 * line {
            true => length,
            false => (length.div_ceil(line) | 1) * line,
        };
        let pitch = [1, padded(size[0]), padded(padded(size[0]) * size[1])];
        let planes = [0, 1].map(|part| parts[part].then_some(first + part));
        for plane in planes.into_iter().flatten() {
            self.transform.room[plane] = self.transform.room[plane].max(pitch[2] * size[2]);
        }
        let sheet = Sheet::new(planes, extent.start, 0, pitch);
        SpreadData { spread, sheet }
    }

    fn carried(&mut self, from: &SpreadData, spread: GridSpread) -> SpreadData {
        let to = self.spare(&from.sheet, spread, parts(&from.sheet));
        self.carry(from, &to);
        to
    }

    /// Copies, unless the data is already there.
    fn carry(&mut self, from: &SpreadData, to: &SpreadData) {
        if from.sheet.planes != to.sheet.planes {
            self.transform
                .parts
                .push(TransformPart::Move(self.transform.moves.len()));
            self.transform
                .moves
                .push(spread::moves(self.rank, from, to));
        }
    }

    fn table(&mut self, numbers: impl Iterator<Item = ComplexNumber>) -> FactorTable {
        let (re, im): (Vec<f64>, Vec<f64>) = numbers.map(<(f64, f64)>::from).unzip();
        let starts = [re, im].map(|part| {
            self.transform.table.extend(&part);
            self.transform.table.len() - part.len()
        });
        FactorTable {
            buffer: TABLE,
            starts,
        }
    }

    fn writer(&self) -> RoutineWriter {
        RoutineWriter::new(self.precision.real())
    }

    fn launch(&mut self, name: &str, body: &Body, region: Box3) {
        if !region.is_empty() {
            let routine = Routine::new(&format!("fft_{name}"), self.precision, body);
            self.transform
                .parts
                .push(TransformPart::Launch(Arc::new(routine), region));
        }
    }
}
