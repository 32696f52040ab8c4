//! The boundary conditions of a wild model.

use super::{Author, Feature};
use crate::steps::shape::{faces, sets_of_faces, wrap};
use crate::steps::text::Text;

const OWN_CONDITIONS: usize = 3;

impl Author<'_> {
    pub(super) fn walls(&self, text: &mut Text) {
        if self.has(Feature::OwnConditions) {
            (0..OWN_CONDITIONS).for_each(|number| self.own_condition(text, number));
        }
        for name in self.bounds {
            text.block(format!("BoundConds {name}"), |text| self.bounds(text));
        }
    }

    fn bounds(&self, text: &mut Text) {
        let dice = self.dice;
        let flip = |wraps: bool| wraps != self.may(Feature::MixedAxes, 4);
        let walled = wrap(text, &self.shape, self.shape.periodic.map(flip));
        // A condition reads only fields that come before its own, or they might have no order.
        let order = dice.shuffled(&self.fields);
        let mut calls = Vec::new();
        for (position, field) in order.iter().enumerate() {
            let mut sets = sets_of_faces(dice, &walled);
            if !field.is_communicated || dice.one_in(150) {
                sets.truncate(dice.below(2));
            }
            if !walled.is_empty() && dice.one_in(6) {
                sets.push(faces(&[dice.pick(&walled)]));
            }
            if self.may(Feature::MixedAxes, 6) {
                sets.push(faces(&[dice.pick(&self.shape.active())]) + dice.pick(&["", "_TOP"]));
            }
            for set in sets {
                let other = match self.has(Feature::CoupledConditions) {
                    true => &order[dice.below(position.max(1))].name,
                    false => &field.name,
                };
                calls.push(self.condition(&format!("{set}, {}", field.name), other));
            }
        }
        if !walled.is_empty() && dice.one_in(12) {
            let for_all = dice.pick(&["ac_bc_sym", "ac_bc_a2"]);
            calls.push(format!("{for_all}({})", faces(&[dice.pick(&walled)])));
        }
        for call in dice.shuffled(calls) {
            text.line(call);
        }
    }

    /// A call whose first arguments are `target`. It may read the field `other`.
    fn condition(&self, target: &str, other: &str) -> String {
        let dice = self.dice;
        let amount = match dice.below(3) {
            0 => "level".to_owned(),
            _ => dice.weight(1.0),
        };
        dice.until(|| {
            Some(match dice.below(18) {
                0 | 1 => format!("ac_bc_sym({target}, 1)"),
                2 | 3 => format!("ac_bc_sym({target}, -1)"),
                4 => format!("ac_bc_a2({target})"),
                5 => format!("ac_const_bc({target}, {amount})"),
                6 => format!("ac_prescribed_derivative({target}, {amount})"),
                7 => format!("ac_flow_bc({target}, {})", dice.pick(&[1, -1])),
                8 if self.has(Feature::KeptGhosts) => format!("ac_fixed_bc({target})"),
                9.. if self.has(Feature::OwnConditions) => {
                    format!("c{}({target}, {other})", dice.below(OWN_CONDITIONS))
                }
                _ => return None,
            })
        })
    }

    fn own_condition(&self, text: &mut Text, number: usize) {
        let dice = self.dice;
        let head = format!("c{number}(AcBoundary faces, Field f, Field other)");
        text.block(head, |text| {
            let alteration = dice.below(8);
            let alter = |text: &mut Text| {
                let new = format!("0.6 * f[ac_outward(0)] + 0.3 * {}", self.wall_term("1"));
                text.line(format!("f[ac_outward(0)] = fold({new})"));
            };
            if alteration == 0 {
                alter(text);
            }
            let end = match self.may(Feature::KeptGhosts, 6) {
                true => "2",
                false => "NGHOST + 1",
            };
            text.block(format!("for k in 1:{end}"), |text| {
                text.sum("v", self.terms(3, || Some(self.wall_term("k"))));
                let (store, test) = ("f[ac_outward(k)] =", self.wall_test());
                text.line(match dice.below(6) {
                    0 => format!("if {test} {{ {store} fold(v) }} else {{ {store} 0.25 }}"),
                    1 if self.has(Feature::KeptGhosts) => {
                        format!("if {test} {{ {store} fold(v) }}")
                    }
                    _ => format!("{store} fold(v)"),
                });
            });
            match alteration {
                1 => alter(text),
                2 => text.block(format!("if {}", self.wall_test()), alter),
                _ => {}
            }
        });
    }

    fn wall_test(&self) -> String {
        match self.dice.below(5) {
            0 => "f[ac_outward(0)] > 0.0".to_owned(),
            1 => "other[ac_outward(0)] > 0.0".to_owned(),
            2 => format!("fold(5.0 * {}) > 0.0", self.position()),
            _ => self.shared_test(),
        }
    }

    /// Something that a condition may read for the ghost `layer` steps out.
    fn wall_term(&self, layer: &str) -> String {
        let dice = self.dice;
        dice.until(|| {
            let field = dice.pick(&["f", "other"]);
            Some(match dice.below(16) {
                0..=2 => format!("{field}[ac_outward(-{layer})]"),
                3 | 4 => format!("{field}[ac_outward(0)]"),
                5 | 6 => format!("{field}[ac_outward({layer} - 1)]"),
                7 | 8 if self.has(Feature::KeptGhosts) => format!("{field}[ac_outward({layer})]"),
                // No condition sets that layer, so the neighbours along the wall are safe to read.
                9 if self.has(Feature::IndexedLoads) => {
                    let tangent = dice.pick(&["n.y, n.z, n.x", "n.z, n.x, n.y"]);
                    let tangent = tangent.replace('n', "AC_boundary_normal");
                    format!("{field}[ac_outward(-1) + int3({tangent})]")
                }
                10 if self.has(Feature::Random) => "rand_uniform()".to_owned(),
                11 if self.has(Feature::Profiles) => dice.pick(&["P", "Q"]).to_owned(),
                12 => self.position(),
                13.. => self.shared_value(),
                _ => return None,
            })
        })
    }
}
