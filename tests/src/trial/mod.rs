//! Generated kernels with their data, on which every back end must agree with the interpreter.
//!
//! A trial works at the level of the IR and of the back ends' seam, so it reaches what no model in
//! the language happens to. A failure names the trial, and a name such as `random/17` gives the seed.

mod code;
mod random;
mod run;
mod schedules;
mod stencils;
mod tables;

pub use random::random;
pub use run::{Outcome, run};
pub use schedules::{disagreements, march, schedules};
pub use stencils::stencils;
pub use tables::tables;

use alfven_ir::interpreter::{self, Address, Read};
use alfven_ir::{
    Body, Box3, FieldId, Geometry, Layout, Precision, Routine, Scalar, Source, Type, passes,
};
use std::{fmt, ops::Range};

/// A kernel and all that a launch of it needs.
pub struct Trial {
    /// What it is, with its seed.
    pub name: String,
    /// The width of `real`.
    pub precision: Precision,
    /// The types in which the first fields are stored. The others hold reals, as do those whose type is wider.
    pub elements: Vec<Type>,
    /// The kernel, as no pass has seen it.
    pub body: Body,
    /// The values of its `Source::Argument`s.
    pub arguments: Vec<Scalar>,
    /// What each array holds at first, by id.
    pub arrays: Vec<Vec<Scalar>>,
    /// The grid.
    pub geometry: Geometry,
    /// The vertices to launch.
    pub region: Box3,
    /// Whether the fields hold edge values as well as ordinary ones.
    pub wild: bool,
    /// How often it is launched, with a swap after each launch.
    pub launches: u64,
}

impl Trial {
    /// A single launch, of an empty kernel so far, over a grid with no ghosts.
    fn plain(name: String, precision: Precision, size: [i32; 3]) -> Self {
        let layout = Layout::new(size, [0; 3], precision).expect("the grid is small");
        Trial {
            name,
            precision,
            elements: Vec::new(),
            body: Body::default(),
            arguments: Vec::new(),
            arrays: Vec::new(),
            geometry: Geometry {
                layout,
                wrap: [false; 3],
            },
            region: layout.interior_box(),
            wild: false,
            launches: 1,
        }
    }

    /// The results of a host part of the kernel.
    pub fn on_host(&self, host: &Body) -> Vec<Scalar> {
        interpreter::results(host, &mut |read, ty| self.read(read, ty))
    }

    /// An argument, or what an array holds at first. Panics on any other read.
    pub fn read(&self, read: Read, ty: Type) -> Scalar {
        match read {
            Read::Source(Source::Argument(index)) => self.arguments[index as usize],
            Read::Load(Address::Array(array, _, index)) => {
                let element = self.arrays[array.index()].get(index as usize);
                element.copied().unwrap_or(Scalar::zero(ty))
            }
            _ => unreachable!("a trial has no value for {read:?}"),
        }
    }

    /// The kernel as back ends take it.
    pub fn routine(&self) -> Routine {
        let inactive = self.geometry.layout.ghosts.map(|ghosts| ghosts == 0);
        let real = self.precision.real();
        let element = |field: FieldId| match self.elements.get(field.index()) {
            Some(&narrow) if narrow.bytes() < real.bytes() => narrow,
            _ => real,
        };
        let body = passes::narrow(&passes::flatten_axes(&self.body, inactive), element);
        Routine::new("trial", self.precision, &body)
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Geometry { layout, wrap } = self.geometry;
        write!(
            f,
            "{} ({}, elements {:?}, size {:?}, ghosts {:?}, wrap {wrap:?}, {} launches)",
            self.name,
            self.precision.real(),
            self.elements,
            layout.interior,
            layout.ghosts,
            self.launches
        )
    }
}

/// The seeds `0..count`, or for a longer search the range in `ALFVEN_SEEDS`, such as `100..500`.
pub fn seeds(count: u64) -> Range<u64> {
    let Ok(text) = std::env::var("ALFVEN_SEEDS") else {
        return 0..count;
    };
    let parsed = text
        .split_once("..")
        .and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    parsed.expect("ALFVEN_SEEDS must be a range such as 100..500")
}

/// Two seeds in five store some fields, or all, in fewer bits.
pub(crate) fn elements_of(seed: u64, fields: usize) -> Vec<Type> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut any = || [Type::F16, Type::F32, Type::F64][rng.usize(..3)];
    match seed % 5 {
        1 => vec![[Type::F16, Type::F32][usize::from(seed % 4 == 2)]; fields],
        2 => Vec::from_iter((0..fields).map(|_| any())),
        _ => Vec::new(),
    }
}

/// Seeds take the precisions in turn.
pub(crate) fn precision_of(seed: u64) -> Precision {
    [Precision::F64, Precision::F32][seed as usize % 2]
}
