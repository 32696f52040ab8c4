//! The box stays as it was when the number of vertices changes, so the spacing must follow.

use crate::snapshot::Snapshot;
use crate::{Error, Result};
use alfven_ir::{Item, ParameterId, Scalar, Settings};
use alfven_step::Grid;
use std::ops::Range;

/// The parameters that can set the spacing, with their axes. The last follows from the others, if a model has those.
const SPACINGS: [(&str, Range<usize>); 4] = [
    ("AC_dsx", 0..1),
    ("AC_dsy", 1..2),
    ("AC_dsz", 2..3),
    ("AC_ds", 0..3),
];
const LENGTH: &str = "AC_len";

pub(in crate::snapshot) fn is_spacing(name: &str) -> bool {
    SPACINGS.iter().any(|spacing| spacing.0 == name)
}

pub(super) fn sets_box(name: &str) -> bool {
    name == LENGTH || is_spacing(name)
}

/// Whether two numbers differ by no more than the rounding of an f32, or of a decimal that a user has typed.
pub(super) fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-6 * a.abs().max(b.abs())
}

/// The snapshot's box, on the grid that some settings describe.
pub(super) struct Spacing<'a> {
    snapshot: &'a Snapshot,
    pub size: [i32; 3],
    pub periodic: [bool; 3],
}

impl<'a> Spacing<'a> {
    pub fn new(snapshot: &'a Snapshot, settings: &mut Settings) -> Result<Self> {
        Ok(Spacing {
            snapshot,
            size: Grid::shape(settings)?.0,
            periodic: Grid::periodic(settings)?.unwrap_or([true; 3]),
        })
    }

    /// The old and the new vertices along an axis.
    pub fn points(&self, axis: usize) -> [i32; 2] {
        [self.snapshot.manifest.grid.size[axis], self.size[axis]]
    }

    /// The old and the new cells that fill the box.
    pub fn cells(&self, axis: usize) -> [i32; 2] {
        (self.points(axis)).map(|points| points - i32::from(!self.periodic[axis]))
    }

    /// Whether an axis has another size, and more than one vertex on both grids.
    pub fn is_resized(&self, axis: usize) -> bool {
        let [old, new] = self.points(axis);
        old != new && old.min(new) > 1
    }

    fn scaled(&self, axis: usize, spacing: f64) -> f64 {
        let [old, new] = self.cells(axis).map(f64::from);
        match self.is_resized(axis) {
            true => spacing * old / new,
            false => spacing,
        }
    }

    /// The spacing that keeps the box.
    fn wanted(&self) -> [f64; 3] {
        [0, 1, 2].map(|axis| self.scaled(axis, self.snapshot.spacing()[axis]))
    }

    pub fn keeps_box(&self, settings: &mut Settings) -> Result<bool> {
        let found = settings.named("AC_ds")?.unwrap_or_default();
        let is_kept = |(axis, found): (usize, &Scalar)| {
            self.points(axis).contains(&1) || is_close(found.as_f64(), self.wanted()[axis])
        };
        Ok(found.iter().enumerate().all(is_kept))
    }

    /// Whether the user has chosen another box: by overriding the snapshot, or by a parameter that the run before had
    /// not set.
    fn is_chosen(&self, settings: &Settings) -> bool {
        let (model, snapshot) = (settings.model(), self.snapshot);
        ParameterId::all(model).any(|parameter| {
            let name = &model[parameter].name;
            let is_new = settings.is_given(Item::Parameter(parameter))
                && !snapshot.manifest.given.contains(name);
            sets_box(name) && (is_new || snapshot.forgotten.contains(name))
        })
    }

    /// Refuses a box that has changed without the user's word.
    pub fn check(&self, settings: &mut Settings) -> Result<()> {
        if self.keeps_box(settings)? || self.is_chosen(settings) {
            return Ok(());
        }
        let [x, y, z] = self.wanted();
        Err(self.snapshot.refusal(format!(
            "this run's spacing makes another box; to keep the box, build the simulation with AC_ds = {{{x}, {y}, {z}}}"
        )))
    }

    /// Gives the spacing that keeps the box, and says where that overrules the `.conf`.
    fn give(&self, settings: &mut Settings) -> Result<Vec<String>> {
        let (model, snapshot) = (settings.model().clone(), self.snapshot);
        let is_forgotten = |name: &str| snapshot.forgotten.iter().any(|other| other == name);
        // Such a model's own stencils would not follow `AC_ds`.
        let is_fixed = model.constants.iter().any(|fixed| is_spacing(&fixed.name));
        let must_keep = !is_fixed && !self.is_chosen(settings);
        let mut notes = Vec::new();
        for (name, axes) in SPACINGS {
            let Some(parameter) = ParameterId::named(&model, name) else {
                continue;
            };
            let was_given = snapshot.manifest.given.iter().any(|given| given == name);
            let saved = snapshot.leaves(&model, parameter)?.filter(|_| was_given);
            // Every model has the older names, but only some use them.
            let is_idle = model[parameter].origin.library && model[parameter].default.is_none();
            let wanted = match saved {
                None if is_idle => continue,
                _ if is_forgotten(name) || is_forgotten(LENGTH) => continue,
                Some(saved) => Vec::from_iter(
                    axes.zip(saved)
                        .map(|(axis, old)| self.scaled(axis, old.as_f64())),
                ),
                None if must_keep && !self.keeps_box(settings)? => self.wanted()[axes].to_vec(),
                None => continue,
            };
            let is_given = settings.is_given(Item::Parameter(parameter));
            if let Some(own) = settings.named(name)?.filter(|_| is_given) {
                let is_same = |(own, &wanted): (&Scalar, &f64)| is_close(own.as_f64(), wanted);
                if own.iter().zip(&wanted).all(is_same) && !snapshot.has_shape_of(&model, self.size)
                {
                    continue;
                }
                if own
                    .iter()
                    .map(|own| own.as_f64())
                    .ne(wanted.iter().copied())
                {
                    notes.push(format!(
                        "`{name}` takes the value that keeps the snapshot's box, and not that of the .conf; --set changes it"
                    ));
                }
            }
            let leaves = Vec::from_iter(wanted.into_iter().map(Scalar::from));
            settings.give(parameter, &leaves).map_err(Error::from)?;
        }
        Ok(notes)
    }
}

impl Snapshot {
    /// Completes [`Snapshot::overrule`] once the size of the new grid is known.
    pub(crate) fn keep_box(&self, settings: &mut Settings) -> Result<Vec<String>> {
        match self.regrids {
            true => Spacing::new(self, settings)?.give(settings),
            false => Ok(Vec::new()),
        }
    }
}
