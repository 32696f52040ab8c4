//! All that a host can see of a simulation.

use super::Subject;
use alfven::__private::Dynamic;
use alfven::ndarray::{ArrayD, Dimension, arr0};
use alfven::{Result, Simulation};
use alfven_ir::{ArrayKind, FieldId, Model, Op, ParameterKind, Scalar};
use std::collections::BTreeMap;

/// Fields, outputs, profiles and inputs by name, and `previous(F)` wherever a kernel can see it.
pub struct State {
    values: BTreeMap<String, ArrayD<f64>>,
    fields: Vec<String>,
}

/// Whether a kernel reads a field's out buffer, or lets it show where it does not write.
fn has_history(model: &Model, field: FieldId) -> bool {
    model.kernels.iter().any(|kernel| {
        let uniform = kernel.body.uniform_values();
        kernel.body.insts.iter().any(|inst| match inst.op {
            Op::Previous(read) => read == field,
            Op::Write {
                field: written,
                guard,
                ..
            } => written == field && !uniform[guard.index()],
            _ => false,
        })
    })
}

impl State {
    /// Takes it from a simulation, which is of no use afterwards.
    pub(super) fn of(
        mut sim: Simulation<Dynamic>,
        subject: &Subject,
        model: &Model,
    ) -> Result<Self> {
        let mut values = BTreeMap::new();
        for array in &model.arrays {
            let name = &array.name;
            let contents = match array.kind {
                ArrayKind::Output { global: true } if !array.element.is_float() => {
                    sim.read_array(sim.array::<i32>(name)?)?.mapv(f64::from)
                }
                ArrayKind::Output { global: true } | ArrayKind::Profile(_) => {
                    sim.read_array(sim.array(name)?)?
                }
                _ => continue,
            };
            values.insert(name.clone(), contents);
        }
        let inputs = model.parameters.iter();
        for input in inputs.filter(|it| it.kind == ParameterKind::Input && !it.origin.library) {
            let value = match sim.parameter::<i32>(&input.name) {
                Ok(whole) => sim.get(whole)?.into(),
                Err(_) => sim.get(sim.parameter::<f64>(&input.name)?)?,
            };
            values.insert(input.name.clone(), arr0(value).into_dyn());
        }

        let fields = sim.fields();
        for (name, field) in &fields {
            values.insert(name.clone(), sim.read(*field)?.into_dyn());
        }
        if let Some(bounds) = subject.closing_bounds {
            sim.apply(sim.bounds(bounds)?)?;
            for (name, field) in &fields {
                let padded = sim.read_part(*field, sim.padded())?;
                values.insert(format!("{name} with its ghosts"), padded.into_dyn());
            }
        }
        for (id, (name, field)) in FieldId::all(model).zip(&fields) {
            if has_history(model, id) {
                sim.swap(*field)?;
                values.insert(format!("previous({name})"), sim.read(*field)?.into_dyn());
            }
        }
        let fields = fields.into_iter().map(|(name, _)| name).collect();
        Ok(State { values, fields })
    }

    /// The elements of one part, with x fastest.
    pub fn get(&self, name: &str) -> Vec<f64> {
        self.values[name].iter().copied().collect()
    }

    /// Whether a comparison means something: all is finite, and some field differs between most vertices.
    pub fn is_lively(&self) -> bool {
        let is_varied = |name: &String| {
            let mut values = self.get(name);
            values.sort_by(f64::total_cmp);
            values.dedup();
            2 * values.len() > self.values[name].len()
        };
        self.values.values().flatten().all(|x| x.is_finite()) && self.fields.iter().any(is_varied)
    }

    /// The first bit that differs in each part, if any does.
    pub(super) fn difference(&self, found: &State) -> Option<String> {
        let differences = self.values.iter().filter_map(|(name, expected)| {
            let mut pairs = expected.indexed_iter().zip(&found.values[name]);
            let ((index, expected), found) =
                pairs.find(|&((_, &a), &b)| Scalar::from(a) != Scalar::from(b))?;
            let index = index.slice();
            Some(format!(
                "{name} at {index:?} is {found:e}, not {expected:e}"
            ))
        });
        differences.reduce(|all, next| all + "\n" + &next)
    }
}
