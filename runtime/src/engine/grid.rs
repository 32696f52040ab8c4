//! The grid, and this rank's part of it.
//!
//! Global and local indices both count ghosts, so they differ by [`Grid::offset`].

use crate::cluster::Cluster;
use crate::{Decomposition, Error, Result};
use alfven_ir::{Box3, ParameterId, Scalar, Settings};
use std::array::from_fn;

/// The parameters that are given from the decomposition, and differ between ranks.
pub(super) const LOCAL_PARAMETERS: [&str; 3] =
    ["AC_domain_coordinates", "AC_nlocal", "AC_multigpu_offset"];

/// The other parameters on which the storage rests.
pub(super) const SHAPING_PARAMETERS: [&str; 4] =
    ["AC_ngrid", "AC_shear", "AC_nmin", "AC_domain_decomposition"];

/// The sizes and the storage of the grid.
pub(crate) struct Grid {
    /// The interior of the whole grid.
    pub size: [i32; 3],
    /// The global index of the local vertex (0, 0, 0).
    pub offset: [i32; 3],
    pub layout: alfven_ir::Layout,
    pub element_bytes: usize,
    pub decomposition: Decomposition,
}

impl Grid {
    /// Decomposes the grid that the settings describe, and tells them this rank's part.
    pub(super) fn new(settings: &mut Settings, cluster: &Cluster) -> Result<Self> {
        let (size, ghosts) = cluster.comm.agree(shape(settings))?;
        let decomposition = cluster.decompose(size, ghosts)?;
        let (rank, precision) = (cluster.comm.rank(), settings.model().precision);
        let subdomain = decomposition.subdomain(rank);
        let layout = alfven_ir::Layout::new(subdomain.size(), ghosts, precision).ok_or_else(|| {
            Error::Invalid(format!(
                "a grid of {} is too large for any memory",
                spell(size)
            ))
        });
        let layout = cluster.comm.agree(layout)?;
        let signed = |counts: [usize; 3]| counts.map(|count| count as i32);
        let local = [
            signed(decomposition.coordinate(rank)),
            subdomain.size(),
            subdomain.start,
        ];
        let processes = (
            "AC_domain_decomposition",
            signed(decomposition.process_grid()),
        );
        for (name, value) in LOCAL_PARAMETERS.into_iter().zip(local).chain([processes]) {
            if let Some(parameter) = ParameterId::named(settings.model(), name) {
                settings.give(parameter, &value.map(Scalar::from))?;
            }
        }
        Ok(Grid {
            size,
            offset: subdomain.start,
            layout,
            element_bytes: precision.bytes(),
            decomposition,
        })
    }

    /// The ghost layers on each side.
    pub fn ghosts(&self) -> [i32; 3] {
        self.layout.ghosts
    }

    /// The bytes of one buffer of a field.
    pub fn buffer_bytes(&self) -> usize {
        self.layout.len * self.element_bytes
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

    /// The same, counted from the first interior vertex as in a file.
    pub fn own_part(&self) -> Box3 {
        self.subdomain().shifted(self.ghosts().map(|width| -width))
    }

    /// The vertices for which a rank answers, in global indices: its interior, and the ghosts of the
    /// whole grid that lie beside it.
    pub fn owned_by(&self, rank: usize) -> Box3 {
        let mut owned = self.decomposition.subdomain(rank).shifted(self.ghosts());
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
        let (own, whole) = (self.subdomain(), self.interior());
        if side < 0 {
            own.start[axis] == whole.start[axis]
        } else {
            own.end[axis] == whole.end[axis]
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
}

/// The directions of the ghost regions that lie off the interior only along these axes.
pub(super) fn directions(axes: [bool; 3]) -> impl Iterator<Item = [i32; 3]> {
    let reach = axes.map(i32::from);
    let all = Box3::new(reach.map(|reach| -reach), reach.map(|reach| reach + 1));
    all.points().filter(|&direction| direction != [0; 3])
}

/// The axis along which the normal of a face points.
pub(super) fn axis_of(normal: [i32; 3]) -> usize {
    let axis = normal.iter().position(|&member| member != 0);
    axis.expect("a normal has an axis")
}

/// A size as `4 x 5 x 6`.
pub(super) fn spell([x, y, z]: [i32; 3]) -> String {
    format!("{x} x {y} x {z}")
}

/// A face as the language names it.
pub(super) fn face_name(axis: usize, side: i32) -> String {
    format!(
        "BOUNDARY_{}_{}",
        ["X", "Y", "Z"][axis],
        if side < 0 { "BOT" } else { "TOP" }
    )
}

/// The interior size and the ghost widths.
fn shape(settings: &mut Settings) -> Result<([i32; 3], [i32; 3])> {
    if settings
        .named("AC_shear")?
        .is_some_and(|leaves| leaves.iter().any(|leaf| leaf.as_bool()))
    {
        return Err(Error::Invalid(
            "`AC_shear` is set, but shearing boundaries are not supported".to_owned(),
        ));
    }
    let size = triple(settings, "AC_ngrid")?.ok_or_else(|| {
        Error::Invalid(
            "the size of the grid is not set: give it a value such as `AC_ngrid = {64,64,64}`"
                .to_owned(),
        )
    })?;
    if size.iter().any(|&points| points < 1) {
        return Err(Error::Invalid(format!(
            "`AC_ngrid` is {}, but each axis needs at least 1 point",
            spell(size)
        )));
    }
    let width = settings.model().ghost_width as i32;
    let usual = size.map(|points| if points == 1 { 0 } else { width });
    let ghosts = triple(settings, "AC_nmin")?.unwrap_or(usual);
    if ghosts.iter().any(|&layers| layers != 0 && layers != width) {
        return Err(Error::Invalid(format!(
            "`AC_nmin` is {ghosts:?}, but each member must be the ghost width, {width}, or 0 on an inactive axis"
        )));
    }
    check_spacing(settings, size)?;
    Ok((size, ghosts))
}

/// Nothing divides by the spacing of an axis with one vertex, so that may be zero.
fn check_spacing(settings: &mut Settings, size: [i32; 3]) -> Result<()> {
    let spacings = settings.named("AC_ds")?.unwrap_or_default();
    for ((spacing, points), axis) in spacings.iter().zip(size).zip(["x", "y", "z"]) {
        let number = spacing.as_f64();
        if !(number > 0.0 && number.is_finite() || number >= 0.0 && points == 1) {
            return Err(Error::Invalid(format!(
                "`AC_ds.{axis}`, the spacing of the grid, is {spacing}, but it must be positive and \
                 finite; unless it is set itself, it follows from `AC_len` or `AC_ds{axis}`"
            )));
        }
    }
    Ok(())
}

fn triple(settings: &mut Settings, name: &str) -> Result<Option<[i32; 3]>> {
    let leaves = settings
        .named(name)?
        .and_then(|leaves| <[Scalar; 3]>::try_from(leaves).ok());
    Ok(leaves.map(|leaves| leaves.map(Scalar::as_i32)))
}
