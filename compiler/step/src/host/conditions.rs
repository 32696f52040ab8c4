//! Keeps the walls of a `BoundConds` up to date with the settings.
//!
//! A condition is specialised like any kernel, so a change of a parameter may change its code, or only its arguments.

use alfven_ir::{
    Bounds, BoundsId, Faces, Item, KernelId, Moment, Occasion, Op, ParameterId, Scalar, Settings,
    Source,
};

use crate::refusal::{Refusal, Result};
use crate::shifts::Shifts;
use crate::variant::{LaunchRole, Specialiser, Variant, in_role};
use crate::walls::{Fixed, Wall, Walls};
use crate::{Grid, Shared, axis_of};

const PERIODIC_GRID: &str = "AC_periodic_grid";
const MAY_DISAGREE: &str = "AC_allow_non_periodic_bcs_with_periodic_grid";
/// Beyond this many different walls, the earlier ones are forgotten.
const MOST_KEPT_WALLS: usize = 64;

/// A `BoundConds` on one grid.
pub(super) struct Conditions {
    id: Option<BoundsId>,
    bounds: Bounds,
    /// `AC_periodic_grid`, unless the conditions are allowed to disagree with it.
    declared_periodic: Option<[bool; 3]>,
    /// For each condition at each face: its position in the text, the outward normal, and its code.
    faces: Vec<(usize, [i32; 3], Specialiser)>,
    /// The items that the conditions can read.
    pub items: Vec<Item>,
    reads_moment: bool,
    /// When the walls and their values were last computed: the epoch of the settings, and the moment of the run.
    valid_at: Option<(u64, Moment)>,
    /// The epoch up to which the changes of `items` have been recorded.
    pub announced_at: Option<u64>,
    /// The walls under each choice of variants so far, the present one first.
    known: Vec<Shared<Walls>>,
    /// One for each source of the present walls.
    pub values: Vec<Scalar>,
    /// Kept only so that an update allocates nothing.
    choices: Vec<(Shared<Variant>, Option<Refusal>)>,
}

impl Conditions {
    /// Without a `BoundConds`, the axes of `AC_periodic_grid` wrap.
    pub fn new(
        id: Option<BoundsId>,
        settings: &mut Settings,
        grid: &Grid,
        varies: impl Fn(Source) -> bool,
    ) -> Result<Self> {
        let model = settings.model().clone();
        let periodic = Grid::periodic(settings)?;
        let may_disagree = settings
            .named(MAY_DISAGREE)?
            .is_some_and(|leaves| leaves.iter().any(|leaf| leaf.as_bool()));
        let implied = || {
            let wrapping = (0..3).filter(|&axis| periodic.is_none_or(|periodic| periodic[axis]));
            Bounds {
                name: PERIODIC_GRID.to_owned(),
                periodic: Faces(wrapping.map(|axis| 3 << (2 * axis)).sum()),
                ..Bounds::default()
            }
        };
        let bounds = id.map_or_else(implied, |id| model[id].clone());

        let (flat, mut faces) = (grid.ghosts().map(|layers| layers == 0), Vec::new());
        for (position, &(named, kernel)) in bounds.conditions.iter().enumerate() {
            let declared = &model[kernel];
            let title = format!(
                "the condition `{}` of `{}` at {}",
                declared.name,
                bounds.name,
                model.describe(declared.origin.at)
            );
            for normal in named.normals().filter(|&normal| !flat[axis_of(normal)]) {
                let role = LaunchRole::Condition(normal);
                let body = in_role(&model, &declared.body, role, flat);
                faces.push((
                    position,
                    normal,
                    Specialiser::new(kernel, role, title.clone(), body, &varies),
                ));
            }
        }
        let items: std::collections::BTreeSet<Item> = faces
            .iter()
            .flat_map(|(.., code)| &code.items)
            .copied()
            .chain(Shifts::new(&model, grid, bounds.periodic.axes()).displacement())
            .collect();
        Ok(Conditions {
            id,
            bounds,
            declared_periodic: periodic.filter(|_| !may_disagree),
            items: Vec::from_iter(items),
            reads_moment: faces.iter().any(|(.., code)| code.reads_moment),
            faces,
            valid_at: None,
            announced_at: None,
            known: Vec::new(),
            values: Vec::new(),
            choices: Vec::new(),
        })
    }

    /// The walls as of the last [`Conditions::update`].
    pub fn walls(&self) -> &Shared<Walls> {
        &self.known[0]
    }

    /// Forgets all that was learnt from settings which no longer hold.
    pub fn forget(&mut self) {
        (self.valid_at, self.announced_at) = (None, None);
        self.faces.iter_mut().for_each(|(.., code)| code.forget());
    }

    /// Brings the walls and their values up to date, and says whether they may have changed.
    pub fn update(
        &mut self,
        settings: &mut Settings,
        moment: Moment,
        (grid, fixed): (&Grid, &Fixed),
        unset_switches: &mut Vec<(ParameterId, KernelId)>,
    ) -> Result<bool> {
        let holds = self.valid_at.take().is_some_and(|(epoch, then)| {
            (!self.reads_moment || then == moment) && !settings.changed_since(&self.items, epoch)
        });
        if !holds {
            self.choices.clear();
            for (.., code) in &mut self.faces {
                let choice = code.choose(settings, &[], moment, unset_switches)?;
                self.choices
                    .push((choice.variant.clone(), choice.refusal.clone()));
            }
            self.select_walls(settings, grid, fixed)?;
            self.values.clear();
            for &(source, ty) in &self.known[0].sources {
                let occasion = Occasion {
                    moment,
                    ..Occasion::default()
                };
                self.values
                    .push(settings.read(&Op::Source(source), 0, ty, &occasion)?.scalar);
            }
        }
        self.valid_at = Some((settings.epoch(), moment));
        Ok(!holds)
    }

    fn select_walls(&mut self, settings: &Settings, grid: &Grid, fixed: &Fixed) -> Result<()> {
        let is_chosen = |walls: &Shared<Walls>| {
            let mut pairs = walls.walls.iter().zip(&self.choices);
            pairs.all(|(wall, (variant, refusal))| {
                wall.variant == *variant && wall.refusal == *refusal
            })
        };
        if let Some(position) = self.known.iter().position(is_chosen) {
            self.known.swap(0, position);
            return Ok(());
        }
        let walls = self.faces.iter().zip(self.choices.drain(..));
        let walls = walls.map(|((position, normal, code), choice)| {
            Wall::new(*position, *normal, choice, code.decisions(), fixed)
        });
        let walls = Walls::new(
            settings.model(),
            grid,
            (self.id, &self.bounds),
            self.declared_periodic,
            walls.collect(),
        )?;
        self.known.truncate(MOST_KEPT_WALLS);
        self.known.insert(0, Shared::new(walls));
        Ok(())
    }
}
