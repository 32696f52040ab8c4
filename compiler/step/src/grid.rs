//! The grid, and one rank's part of it.
//!
//! Global and local indices both count ghosts, so they differ by [`Grid::offset`].

use std::array::from_fn;
use std::collections::BTreeSet;

use alfven_ir::{
    Box3, DECOMPOSITION, FieldId, Item, Layout, Occasion, ParameterId, Precision, Scalar, Settings,
};

use crate::Elements;
use crate::refusal::{Refusal, Result};
use crate::shifts::{Lines, Shifts};

/// The parameters that follow from how the grid is split, and that differ between ranks.
pub(crate) const LOCAL_PARAMETERS: [&str; 3] = [DECOMPOSITION[0], DECOMPOSITION[1], RANK_OFFSET];
/// The parameter that is added to a local index to give the global one.
pub(crate) const RANK_OFFSET: &str = DECOMPOSITION[2];
const PROCESS_GRID: &str = DECOMPOSITION[3];
/// The other parameters that decide the size and the layout of the buffers.
const SHAPING_PARAMETERS: [&str; 4] = ["AC_ngrid", "AC_shear", "AC_nmin", PROCESS_GRID];

/// One rank's share of a grid.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// Its vertices, counted from the first interior one.
    pub subdomain: Box3,
    /// Its place among the subdomains.
    pub coordinate: [usize; 3],
    /// The subdomains along each axis.
    pub processes: [usize; 3],
    /// The axes along which ghosts come in messages.
    pub is_partitioned: [bool; 3],
}

impl Share {
    /// All of a grid.
    pub fn whole(size: [i32; 3]) -> Self {
        Share {
            subdomain: Box3::new([0; 3], size),
            coordinate: [0; 3],
            processes: [1; 3],
            is_partitioned: [false; 3],
        }
    }

    /// Sets the parameters that describe this share.
    pub(crate) fn tell(&self, settings: &mut Settings) -> Result<()> {
        let signed = |counts: [usize; 3]| counts.map(|count| count as i32);
        let local = [
            signed(self.coordinate),
            self.subdomain.size(),
            self.subdomain.start,
        ];
        for (name, value) in LOCAL_PARAMETERS
            .into_iter()
            .zip(local)
            .chain([(PROCESS_GRID, signed(self.processes))])
        {
            if let Some(parameter) = ParameterId::named(settings.model(), name) {
                settings.give(parameter, &value.map(Scalar::from))?;
            }
        }
        Ok(())
    }
}

/// The storage type and the grid that one field is declared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldStorage {
    /// The bits of an element.
    pub bits: i32,
    /// This rank's vertices, with ghosts.
    pub padded: [i32; 3],
    /// The ghost layers on each side.
    pub ghosts: [i32; 3],
}

/// The sizes and the storage of the grid.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The interior of the whole grid.
    pub size: [i32; 3],
    /// The global index of the local vertex (0, 0, 0).
    pub offset: [i32; 3],
    /// How this rank stores a field.
    pub layout: Layout,
    /// The bytes of a `real`.
    pub element_bytes: usize,
    /// The precision of the widest field, for which the layout is made.
    widest: Precision,
    pub(crate) share: Share,
    /// Whether a periodic x axis is a shearing boundary.
    pub(crate) shears: bool,
}

impl Grid {
    /// The interior size and the ghost widths that the settings describe.
    pub fn shape(settings: &mut Settings) -> Result<([i32; 3], [i32; 3])> {
        let size = triple(settings, "AC_ngrid")?.ok_or_else(|| {
            Refusal::new(
                "the size of the grid is not set: give it a value such as `AC_ngrid = {64,64,64}`",
            )
        })?;
        if size.iter().any(|&points| points < 1) {
            let size = spell_size(size);
            return Err(Refusal::new(format!(
                "`AC_ngrid` is {size}, but each axis needs at least 1 point"
            )));
        }
        let width = settings.model().ghost_width as i32;
        let usual = size.map(|points| if points == 1 { 0 } else { width });
        let ghosts = triple(settings, "AC_nmin")?.unwrap_or(usual);
        if ghosts.iter().any(|&layers| layers != 0 && layers != width) {
            return Err(Refusal::new(format!(
                "`AC_nmin` is {ghosts:?}, but each member must be the ghost width, {width}, or 0 on an inactive axis"
            )));
        }
        check_spacing(settings, size)?;
        Ok((size, ghosts))
    }

    /// The grid that the settings describe. It also sets the parameters that describe the rank's share.
    pub fn new(settings: &mut Settings, share: Share) -> Result<Self> {
        let ((size, ghosts), precision) = (Grid::shape(settings)?, settings.model().precision);
        let widest = Elements::of(settings).widest(precision);
        let layout = Layout::new(share.subdomain.size(), ghosts, widest).ok_or_else(|| {
            Refusal::new(format!(
                "a grid of {} is too large for any memory",
                spell_size(size)
            ))
        })?;
        share.tell(settings)?;
        Ok(Grid {
            size,
            offset: share.subdomain.start,
            layout,
            element_bytes: precision.bytes(),
            widest,
            share,
            shears: shears(settings, size, ghosts)?,
        })
    }

    /// This grid with a margin for the deep exchanges of fused launches. An axis along which ghosts travel between
    /// ranks gets up to `depth(thickness)` layers in all, where `thickness` is that of its thinnest subdomain.
    pub fn deepened(self, depth: impl Fn(i32) -> i32) -> Self {
        let Layout {
            interior, ghosts, ..
        } = self.layout;
        let margin = from_fn(|axis| {
            let depth = depth(self.thinnest(axis)).min(self.thinnest(axis));
            let serves =
                self.share.is_partitioned[axis] && ghosts[axis] > 0 && depth > ghosts[axis];
            if serves { depth - ghosts[axis] } else { 0 }
        });
        let layout = Layout::with_margin(interior, ghosts, margin, self.widest);
        Grid {
            layout: layout.unwrap_or(self.layout),
            ..self
        }
    }

    /// `AC_periodic_grid`, if it is set.
    pub fn periodic(settings: &mut Settings) -> Result<Option<[bool; 3]>> {
        Ok(triple(settings, "AC_periodic_grid")?.map(|axes| axes.map(|wraps| wraps != 0)))
    }

    /// The axes whose last vertex has the first as its neighbour. At a shearing boundary it has another.
    pub fn closed_axes(&self, settings: &mut Settings) -> Result<[bool; 3]> {
        let [x, y, z] = Grid::periodic(settings)?.unwrap_or([true; 3]);
        Ok([x && !self.shears, y, z])
    }

    /// Whether the parameter of this name is given from the decomposition, and so is no part of a run's state.
    pub fn is_from_decomposition(name: &str) -> bool {
        LOCAL_PARAMETERS.contains(&name) || name == PROCESS_GRID
    }

    /// The ghost layers on each side.
    pub fn ghosts(&self) -> [i32; 3] {
        self.layout.ghosts
    }

    /// How the back ends hold a field of reals.
    pub fn storage(&self) -> FieldStorage {
        FieldStorage {
            bits: 8 * self.element_bytes as i32,
            padded: self.layout.padded(),
            ghosts: self.ghosts(),
        }
    }

    /// What a field is declared with, unless that rests on a parameter that is not set.
    pub fn storage_of(&self, field: FieldId, settings: &mut Settings) -> Option<FieldStorage> {
        let (model, mut results) = (settings.model().clone(), Vec::new());
        let Some(body) = &model[field].storage else {
            return Some(self.storage());
        };
        settings
            .evaluate(body, &Occasion::default(), &mut results)
            .ok()?;
        let number = |nth: usize| results[nth].scalar.as_i32();
        results
            .iter()
            .all(|known| known.unset.is_none())
            .then(|| FieldStorage {
                bits: number(0),
                padded: from_fn(|axis| number(1 + axis)),
                ghosts: from_fn(|axis| number(4 + axis)),
            })
    }

    /// The bytes of one buffer of the widest field.
    pub fn buffer_bytes(&self) -> usize {
        self.layout.bytes(self.widest.real())
    }

    /// The interior of the whole grid, in global indices.
    pub fn interior(&self) -> Box3 {
        Box3::new([0; 3], self.size).shifted(self.ghosts())
    }

    /// The whole grid with its ghosts, in global indices.
    pub fn padded(&self) -> Box3 {
        Box3::new(
            [0; 3],
            from_fn(|axis| self.size[axis] + 2 * self.ghosts()[axis]),
        )
    }

    /// This rank's interior, in global indices.
    pub fn subdomain(&self) -> Box3 {
        self.layout.interior_box().shifted(self.offset)
    }

    /// This rank's interior, counted from the first interior vertex of the whole grid, as in a file.
    pub fn own_part(&self) -> Box3 {
        self.share.subdomain
    }

    /// The vertices that this rank owns: see [`Grid::owned_with`].
    pub fn owned(&self) -> Box3 {
        self.owned_with(self.own_part())
    }

    /// The vertices that the rank with this part owns, in global indices. They are its interior, and the ghosts of the
    /// whole grid that lie beside it.
    pub fn owned_with(&self, part: Box3) -> Box3 {
        let mut owned = part.shifted(self.ghosts());
        let (interior, padded) = (self.interior(), self.padded());
        for axis in 0..3 {
            if owned.start[axis] == interior.start[axis] {
                owned.start[axis] = padded.start[axis];
            }
            if owned.end[axis] == interior.end[axis] {
                owned.end[axis] = padded.end[axis];
            }
        }
        owned
    }

    /// The part of a global box that this rank stores, in local indices.
    pub fn to_local(&self, global: Box3) -> Box3 {
        global
            .shifted(self.offset.map(|offset| -offset))
            .intersect(&self.layout.padded_box())
    }

    /// Whether this rank's interior touches the low (-1) or the high (1) end of an axis.
    pub fn touches(&self, axis: usize, side: i32) -> bool {
        let own = self.own_part();
        if side < 0 {
            own.start[axis] == 0
        } else {
            own.end[axis] == self.size[axis]
        }
    }

    /// The ghost region of the whole grid in a direction whose members are -1, 0 or 1.
    pub fn region(&self, direction: [i32; 3]) -> Box3 {
        let (interior, padded) = (self.interior(), self.padded());
        let cut = |axis: usize, step: i32| {
            [
                0,
                interior.start[axis],
                interior.end[axis],
                padded.end[axis],
            ][(direction[axis] + 1 + step) as usize]
        };
        Box3::new(from_fn(|axis| cut(axis, 0)), from_fn(|axis| cut(axis, 1)))
    }

    /// Whether there is more than one subdomain.
    pub(crate) fn is_split(&self) -> bool {
        self.share.processes != [1; 3]
    }

    /// The vertices of the thinnest subdomain along an axis.
    pub(crate) fn thinnest(&self, axis: usize) -> i32 {
        self.size[axis] / self.share.processes[axis] as i32
    }
}

/// The parameters that describe the grid, and those from which their defaults are computed.
pub(crate) fn shaping(settings: &Settings) -> BTreeSet<ParameterId> {
    let (model, mut found) = (settings.model(), BTreeSet::new());
    let names = LOCAL_PARAMETERS.iter().chain(&SHAPING_PARAMETERS);
    let mut pending: Vec<_> = names
        .filter_map(|name| ParameterId::named(model, name))
        .collect();
    while let Some(parameter) = pending.pop() {
        if found.insert(parameter) && !settings.is_given(Item::Parameter(parameter)) {
            for read in model[parameter].default.iter().flat_map(Item::read_by) {
                if let Item::Parameter(read) = read {
                    pending.push(read);
                }
            }
        }
    }
    found
}

/// The directions of the ghost regions that lie off the interior only along these axes.
pub fn directions(axes: [bool; 3]) -> impl Iterator<Item = [i32; 3]> {
    let reach = axes.map(i32::from);
    let all = Box3::new(reach.map(|reach| -reach), reach.map(|reach| reach + 1));
    all.points().filter(|&direction| direction != [0; 3])
}

/// The axis along which the normal of a face points.
pub fn axis_of(normal: [i32; 3]) -> usize {
    normal
        .iter()
        .position(|&member| member != 0)
        .expect("a normal has an axis")
}

/// A size as `4 x 5 x 6`.
pub fn spell_size([x, y, z]: [i32; 3]) -> String {
    format!("{x} x {y} x {z}")
}

/// A face as the language names it.
pub fn face_name(axis: usize, side: i32) -> String {
    format!(
        "BOUNDARY_{}_{}",
        ["X", "Y", "Z"][axis],
        if side < 0 { "BOT" } else { "TOP" }
    )
}

/// Nothing divides by the spacing of an axis with one vertex, so that may be zero.
fn check_spacing(settings: &mut Settings, size: [i32; 3]) -> Result<()> {
    let spacings = settings.named("AC_ds")?.unwrap_or_default();
    for ((spacing, points), axis) in spacings.iter().zip(size).zip(["x", "y", "z"]) {
        let number = spacing.as_f64();
        if !(number > 0.0 && number.is_finite() || number >= 0.0 && points == 1) {
            return Err(Refusal::new(format!(
                "`AC_ds.{axis}`, the spacing of the grid, is {spacing}, but it must be positive and \
                 finite; unless it is set itself, it follows from `AC_len` or `AC_ds{axis}`"
            )));
        }
    }
    Ok(())
}

/// Whether `AC_shear` has any effect, which takes ghosts along both x and y.
fn shears(settings: &mut Settings, size: [i32; 3], ghosts: [i32; 3]) -> Result<bool> {
    let is_set = settings
        .named("AC_shear")?
        .is_some_and(|leaves| leaves.iter().any(|leaf| leaf.as_bool()));
    if !is_set || ghosts[0] == 0 || ghosts[1] == 0 {
        return Ok(false);
    }
    let obstacle = match () {
        () if size[0] < ghosts[0] => "x has fewer vertices than layers of ghosts",
        () if triple(settings, "AC_nonequidistant_grid")?.is_some_and(|axes| axes[1] != 0) => {
            "y is stretched"
        }
        () if Shifts::is_lagrangian(settings.model()) => "the grid is Lagrangian",
        () if !Lines::can_index(size, ghosts) => "the faces across x are this large",
        () => return Ok(true),
    };
    Err(Refusal::new(format!(
        "`AC_shear` is set, but shearing boundaries are not supported when {obstacle}"
    )))
}

fn triple(settings: &mut Settings, name: &str) -> Result<Option<[i32; 3]>> {
    let leaves = settings
        .named(name)?
        .and_then(|leaves| <[Scalar; 3]>::try_from(leaves).ok());
    Ok(leaves.map(|leaves| leaves.map(Scalar::as_i32)))
}
