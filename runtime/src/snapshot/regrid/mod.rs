//! A restart into a run of another shape: another size of the grid, precision or list of fields.
//!
//! [`spacing`] keeps the box, [`weights`] says how each new vertex follows from the old ones, [`resample`]
//! applies that, and [`transfer`] connects it to the files and the device.

mod resample;
mod spacing;
mod transfer;
mod weights;

pub(super) use spacing::is_spacing;

use super::Snapshot;
use super::manifest::{self, SavedPrecision};
use super::settings::is_set_by_kernels;
use crate::Result;
use crate::engine::{Frame, TimeStep};
use alfven_ir::{ArrayId, ArrayKind, FieldId, Item, Model, ParameterId, Scalar, Settings};
use alfven_step::{Grid, Host, Loadable, Share, spell_size};
use spacing::{Spacing, is_close, sets_box};
use std::collections::BTreeSet;
use weights::RegridAxis;

/// The constants by which a model names the fields that lie half a cell up along x, y and z.
const STAGGERED: [&str; 3] = ["AC_staggered_x", "AC_staggered_y", "AC_staggered_z"];

/// How the data of a snapshot come into a run that differs from the one before.
pub(crate) struct Regrid {
    axes: [RegridAxis; 3],
    /// The new time step over the old, if both are known and they differ.
    time_step_ratio: Option<f64>,
    /// What the snapshot cannot give, so that `init` must.
    pub lacking: Vec<Loadable>,
}

impl Snapshot {
    /// Refuses a simulation of another shape, unless it is to [regrid](Snapshot::regrid). Then it drops what the
    /// simulation has no place for, and adds each difference to `notes`.
    pub(crate) fn fit(
        &mut self,
        host: &mut Host,
        notes: &mut Vec<String>,
    ) -> Result<Option<Regrid>> {
        match self.misfit(host.settings.model(), host.grid().size) {
            _ if self.regrids => Regrid::new(self, host, notes).map(Some),
            Some(why) => Err(self.refusal(format!(
                "{why}; to carry its data over, add the option `regrid` (--regrid)"
            ))),
            None => self.require_all_data().map(|()| None),
        }
    }

    /// The new fixed time step `dt` over the old one, if they differ and the snapshot holds `previous` values.
    pub(crate) fn time_step_ratio(&self, dt: Option<f64>) -> Option<f64> {
        let (old, new, manifest) = (self.clock().dt(), dt?, &self.manifest);
        let has_previous = manifest.fields.iter().any(|entry| entry.previous.is_some())
            || manifest.arrays.iter().any(|entry| entry.previous);
        (has_previous && old != 0.0 && !is_close(old, new)).then(|| new / old)
    }

    /// Whether a model on a grid of this size has the snapshot's size, precision and fields.
    pub(crate) fn has_shape_of(&self, model: &Model, size: [i32; 3]) -> bool {
        self.misfit(model, size).is_none()
    }

    /// The first thing that keeps its data from being taken as they are.
    fn misfit(&self, model: &Model, size: [i32; 3]) -> Option<String> {
        if self.manifest.grid.size != size {
            let [saved, wanted] =
                [self.manifest.grid.size, size].map(|[x, y, z]| format!("{{{x},{y},{z}}}"));
            return Some(format!(
                "its grid has the size AC_ngrid = {saved}, and this run's has {wanted}"
            ));
        }
        let [saved, wanted] = [self.manifest.precision.ty(), model.precision.real()];
        if saved != wanted {
            return Some(format!(
                "its precision is {saved}, and this run's is {wanted}"
            ));
        }
        let all = self.known_fields().chain(self.left_out());
        let saved = BTreeSet::from_iter(all.map(|name| model.spelt_in_full(name)));
        let wanted = BTreeSet::from_iter(model.fields.iter().map(|field| field.name.as_str()));
        // The first release let a model declare a `ComplexField`, but neither used nor saved it.
        let was_only_declared = |name: &str| {
            self.manifest.assigned.is_none()
                && (name.ends_with("_RE") || name.ends_with("_IM"))
                && FieldId::named(model, name).is_some_and(|field| model[field].auxiliary)
        };
        let added = wanted
            .difference(&saved)
            .find(|name| !was_only_declared(name));
        let dropped = saved.difference(&wanted).next();
        (added.map(|name| format!("it lacks the model's field `{name}`")))
            .or(dropped.map(|name| format!("it has a field `{name}`, which the model lacks")))
    }
}

impl Regrid {
    fn new(snapshot: &mut Snapshot, host: &mut Host, notes: &mut Vec<String>) -> Result<Self> {
        let (model, settings) = (host.settings.model().clone(), &mut host.settings);
        let axes = axes(snapshot, settings, notes)?;
        if snapshot.manifest.precision != SavedPrecision::of(model.precision) {
            let [old, new] = [snapshot.manifest.precision.ty(), model.precision.real()];
            notes.push(format!("the snapshot is converted from {old} to {new}"));
        }
        let field_of = |name: &str| FieldId::named(&model, model.spelt_in_full(name));
        let dropped = snapshot.fields().filter(|name| field_of(name).is_none());
        notes.extend(
            listed(dropped)
                .map(|names| format!("the restart drops {names}, which the model lacks")),
        );
        (snapshot.manifest.fields).retain(|entry| field_of(&entry.name).is_some());

        let saved = BTreeSet::from_iter(snapshot.known_fields().filter_map(field_of));
        let added = FieldId::all(&model).filter(|field| !saved.contains(field));
        let mut lacking = Vec::from_iter(added.map(Loadable::Field));
        let resized = resized_arrays(settings, snapshot.manifest.grid.size)?;
        for array in ArrayId::all(&model) {
            let mut entries = snapshot.manifest.arrays.iter();
            let is_saved = entries.any(|entry| snapshot.array_of(&model, entry) == Some(array));
            let is_computed = is_set_by_kernels(&model, array)
                || matches!(model[array].kind, ArrayKind::Profile(_));
            if is_saved && resized.contains(&array) {
                let name = &model[array].name;
                notes.push(format!(
                    "the size of `{name}` follows the grid, so the snapshot's elements are dropped"
                ));
                (snapshot.manifest.arrays).retain(|entry| model.spelt_in_full(&entry.name) != name);
            }
            let is_set = snapshot.forgotten.contains(&model[array].name);
            if is_computed && !is_set && (!is_saved || resized.contains(&array)) {
                lacking.push(Loadable::Array(array));
            }
        }
        Ok(Regrid {
            axes,
            time_step_ratio: None,
            lacking,
        })
    }

    /// Whether it would do nothing that a plain restart does not.
    pub fn is_idle(&self, snapshot: &Snapshot, host: &Host) -> bool {
        self.time_step_ratio.is_none()
            && self.lacking.is_empty()
            && snapshot.has_shape_of(host.settings.model(), host.grid().size)
    }

    /// Whether the grid has another size.
    pub fn resizes(&self) -> bool {
        (self.axes.iter()).any(|axis| axis.points[0] != axis.points[1])
    }

    /// Prepares to move `previous` to the new time step, if that is fixed and differs. Returns a note if so.
    pub fn pace(&mut self, snapshot: &Snapshot, dt: Option<f64>) -> Option<String> {
        self.time_step_ratio = snapshot.time_step_ratio(dt);
        self.time_step_ratio.map(|_| {
            "`previous` is moved linearly in time, so that it lies one new time step back"
                .to_owned()
        })
    }

    /// A note for each parameter that keeps the snapshot's value although it may be meant to follow the grid: by
    /// its default, by being `assigned_by_init`, or as the fixed `time_step`.
    pub fn kept_parameters(
        &self,
        snapshot: &Snapshot,
        model: &std::sync::Arc<Model>,
        assigned_by_init: BTreeSet<ParameterId>,
        time_step: Option<TimeStep>,
    ) -> Vec<String> {
        if !self.resizes() {
            return Vec::new();
        }
        let grid = ["AC_ngrid", "AC_ds"].map(|name| ParameterId::named(model, name));
        let grid = Vec::from_iter(grid.into_iter().flatten().map(Item::Parameter));
        let followers = Settings::new(model.clone()).with_dependents(&grid);
        let note = |name: &str, value| {
            let parameter = ParameterId::named(model, name).filter(|_| !sets_box(name))?;
            let may_follow = followers.contains(&Item::Parameter(parameter))
                || assigned_by_init.contains(&parameter)
                || time_step == Some(TimeStep::Parameter(parameter));
            may_follow.then(|| format!("`{name}` stays {value}, as in the run before; if it should follow the grid, change it with --set"))
        };
        Vec::from_iter(
            snapshot
                .given()
                .filter_map(|(name, value)| note(name, value)),
        )
    }

    fn axes_of(&self, model: &Model, field: FieldId) -> [RegridAxis; 3] {
        std::array::from_fn(|axis| {
            let mut aliases = model.aliases.iter();
            match aliases
                .any(|alias| alias.name == STAGGERED[axis] && alias.fields.contains(&field))
            {
                true => self.axes[axis].staggered(),
                false => self.axes[axis],
            }
        })
    }
}

/// Names in backticks, if there are any.
pub(crate) fn listed<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names = Vec::from_iter(names.map(|name| format!("`{name}`")));
    (!names.is_empty()).then(|| names.join(", "))
}

/// How the two grids lie to each other.
fn axes(
    snapshot: &Snapshot,
    settings: &mut Settings,
    notes: &mut Vec<String>,
) -> Result<[RegridAxis; 3]> {
    let (model, spacing) = (settings.model().clone(), Spacing::new(snapshot, settings)?);
    let frames = [&snapshot.manifest.grid, &Frame::of(settings, spacing.size)];
    for axis in (0..3).filter(|&axis| spacing.is_resized(axis)) {
        if frames[0].vertices[axis].is_some() || settings.is_stretched(axis) {
            return Err(snapshot.refusal(format!(
                "the option `regrid` cannot change the size of {}, which is stretched or has been given its vertices",
                ["x", "y", "z"][axis]
            )));
        }
    }
    let shears = settings.named("AC_shear")?;
    if spacing.is_resized(0) && shears.is_some_and(|leaves| leaves[0].as_bool()) {
        return Err(snapshot.refusal(
            "the option `regrid` cannot change the size of x while `AC_shear` is set".to_owned(),
        ));
    }
    let mut before = Settings::new(model.clone());
    if let Some(saved) = snapshot.manifest.parameters.get("AC_periodic_grid") {
        let assignment = format!("AC_periodic_grid={}", manifest::to_conf(saved));
        alfven_conf::assign(&mut before, &assignment)?;
    }
    let was_periodic = Grid::periodic(&mut before)?.unwrap_or([true; 3]);
    if (0..3).any(|axis| spacing.is_resized(axis) && was_periodic[axis] != spacing.periodic[axis]) {
        return Err(snapshot.refusal(format!(
            "it has AC_periodic_grid = {was_periodic:?}, and an axis cannot change both that and its size"
        )));
    }
    spacing.check(settings)?;
    if frames[0].size != frames[1].size {
        let [old, new] = frames.map(|frame| spell_size(frame.size));
        let place = match spacing.keeps_box(settings)? {
            true => "in the same box",
            false => "and stretched to fill the new box",
        };
        notes.push(format!(
            "the fields are carried from {old} to {new} vertices, {place}"
        ));
        let is_staggered = model.files.iter().any(|file| file.ends_with("staggered.h"));
        if is_staggered
            && !(model.aliases.iter()).any(|alias| STAGGERED.contains(&alias.name.as_str()))
        {
            notes.push(format!(
                "all fields are taken to lie on the vertices; name those that do not, as in `const Field {} = [U_X]`",
                STAGGERED[0]
            ));
        }
    }
    // The data of such a grid may have walls along any axis.
    let may_have_walls = settings.named("AC_allow_non_periodic_bcs_with_periodic_grid")?;
    let may_have_walls =
        may_have_walls.is_some_and(|leaves| leaves.iter().any(|leaf| leaf.as_bool()));
    let (_, ghosts) = Grid::shape(settings)?;
    Ok(std::array::from_fn(|axis| {
        let (points, is_periodic) = (spacing.points(axis), spacing.periodic[axis]);
        let first = |frame: &Frame| match is_periodic && spacing.is_resized(axis) {
            true => frame.origin[axis] / frame.spacing[axis],
            false => 0.0,
        };
        RegridAxis {
            points,
            cells: spacing.cells(axis),
            first: frames.map(first),
            wraps: is_periodic && !may_have_walls,
            inside: points[0],
            ghosts: match points {
                [old, new] if old == new => ghosts[axis],
                [1, _] => 0,
                _ => model.ghost_width as i32,
            },
        }
    }))
}

/// The arrays whose extents differ between the grid of the settings and one of the `old` size. Both are taken
/// whole, so that all ranks find the same.
fn resized_arrays(settings: &mut Settings, old: [i32; 3]) -> Result<BTreeSet<ArrayId>> {
    let (model, new) = (settings.model().clone(), Grid::shape(settings)?.0);
    let extents_on = |size: [i32; 3]| -> Result<Vec<Option<Vec<usize>>>> {
        let mut settings = settings.clone();
        if let Some(parameter) = ParameterId::named(&model, "AC_ngrid") {
            settings.give(parameter, &size.map(Scalar::from))?;
        }
        Grid::new(&mut settings, Share::whole(size))?;
        let extents = |array: ArrayId| match model[array].kind {
            ArrayKind::Profile(_) => None,
            _ => settings.extents(array).ok(),
        };
        Ok(Vec::from_iter(ArrayId::all(&model).map(extents)))
    };
    let (old, new) = (extents_on(old)?, extents_on(new)?);
    Ok(ArrayId::all(&model)
        .filter(|array| old[array.index()] != new[array.index()])
        .collect())
}
