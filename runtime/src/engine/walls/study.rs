//! Making the walls of a `BoundConds`, and keeping what is known of them up to date with the settings.

use super::facts::Facts;
use super::{Wall, Walls};
use crate::engine::Engine;
use crate::engine::grid::axis_of;
use crate::{Combine, Result};
use alfven_ir::derive::{self, Role};
use alfven_ir::{BoundsId, Box3, Faces};
use std::array::from_fn;
use std::sync::Arc;

impl Engine {
    /// Lends out a `BoundConds`, up to date with the settings. None stands for `AC_periodic_grid`.
    pub(in crate::engine) fn with_walls<T>(
        &mut self,
        bounds: Option<BoundsId>,
        work: impl FnOnce(&mut Self, &mut Walls) -> Result<T>,
    ) -> Result<T> {
        let position = bounds.map_or(self.model.bounds.len(), BoundsId::index);
        let mut walls = match self.walls[position].take() {
            Some(walls) => walls,
            None => Box::new(self.new_walls(bounds)?),
        };
        let outcome = self.study(&mut walls).and_then(|()| work(self, &mut walls));
        self.walls[position] = Some(walls);
        outcome
    }

    fn new_walls(&mut self, id: Option<BoundsId>) -> Result<Walls> {
        let (model, ghosts) = (self.model.clone(), self.grid.ghosts());
        let grid = self.periodic_grid()?.unwrap_or([true; 3]);
        let implied = alfven_ir::Bounds {
            name: "AC_periodic_grid".to_owned(),
            periodic: Faces(
                (0..3)
                    .filter(|&axis| grid[axis])
                    .map(|axis| 3 << (2 * axis))
                    .sum(),
            ),
            ..Default::default()
        };
        let bounds = id.map_or(&implied, |id| &model[id]);
        let mut walls = Vec::new();
        for (condition, (faces, call)) in bounds.conditions.iter().enumerate() {
            for normal in derive::normals(*faces) {
                let axis = axis_of(normal);
                if ghosts[axis] > 0 {
                    let probe =
                        self.host
                            .invocation(call, Role::condition(call, normal), Box3::default());
                    let (call, facts) = (call.clone(), Facts::default());
                    walls.push(Wall {
                        condition,
                        call,
                        axis,
                        side: normal[axis],
                        probe,
                        studied: None,
                        facts,
                        rank: 0,
                    });
                }
            }
        }
        let may_disagree = self
            .host
            .settings
            .named("AC_allow_non_periodic_bcs_with_periodic_grid")?;
        let may_disagree =
            may_disagree.is_some_and(|leaves| leaves.iter().any(|leaf| leaf.as_bool()));
        Ok(Walls {
            bounds: id,
            name: bounds.name.clone(),
            wrapped_faces: bounds.periodic,
            periodic: from_fn(|axis| {
                bounds.periodic.has(axis, false) || bounds.periodic.has(axis, true)
            }),
            declared_periodic: self.periodic_grid()?.filter(|_| !may_disagree),
            size: self.grid.size,
            ghosts,
            walls,
            ships: false,
            version: 0,
            studied_at: None,
        })
    }

    /// What a condition does can depend on local indices, so the ranks at its wall speak for all.
    fn agree_on_facts(&self, walls: &mut Walls) -> Result<()> {
        let mut words = Vec::new();
        for wall in &walls.walls {
            let is_here = self.grid.touches(wall.axis, wall.side);
            let mut claim = |word: u64| words.push(if is_here { word } else { 0 });
            claim(wall.facts.depth as u64);
            for governed in &wall.facts.governed {
                claim(governed.alters.into());
                claim((!governed.overwrites).into());
            }
        }
        if !words.is_empty() {
            self.cluster.all_reduce(&mut words, Combine::Max)?;
        }
        let mut words = words.into_iter();
        let mut agreed = || words.next().expect("there is a word for each claim");
        for wall in &mut walls.walls {
            wall.facts.depth = agreed() as i32;
            for governed in &mut wall.facts.governed {
                governed.alters = agreed() != 0;
                governed.overwrites = agreed() == 0;
            }
        }
        Ok(())
    }

    /// Learns what the conditions do, if the settings have changed it.
    fn study(&mut self, walls: &mut Walls) -> Result<()> {
        let epoch = Some(self.host.settings.epoch());
        if walls.studied_at == epoch {
            return Ok(());
        }
        let mut changed = walls.studied_at.take().is_none();
        for wall in &mut walls.walls {
            self.update(&mut wall.probe, 0)?;
            let (variant, layout) = (wall.probe.variant(), &self.grid.layout);
            if !wall
                .studied
                .as_ref()
                .is_some_and(|studied| Arc::ptr_eq(studied, variant))
            {
                let plane = if wall.side < 0 {
                    0
                } else {
                    layout.interior_box().end[wall.axis]
                };
                wall.facts = Facts::of(
                    &variant.exact,
                    &wall.probe.exact_slots,
                    layout,
                    wall.axis,
                    plane,
                );
                (wall.studied, changed) = (Some(variant.clone()), true);
            }
        }
        if changed {
            self.agree_on_facts(walls)?;
            walls.rank(&self.model)?;
            let decomposition = &self.grid.decomposition;
            let reads_across_seam = (0..3)
                .any(|axis| decomposition.process_grid()[axis] > 1 && !walls.is_local_along(axis));
            walls.ships = reads_across_seam || decomposition.is_thin_at_walls(walls.unwalled());
            walls.version += 1;
        }
        walls.studied_at = epoch;
        Ok(())
    }
}
