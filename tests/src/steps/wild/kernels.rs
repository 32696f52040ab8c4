//! The kernels of a wild model.

use super::{Author, Feature, REAL_OUTPUTS, STENCILS};
use crate::steps::shape::AXES;
use crate::steps::text::Text;

/// The fields that one kernel may touch in each way.
struct Scope<'a> {
    /// At its own vertex.
    here: Vec<&'a str>,
    /// With a stencil.
    tapped: Vec<&'a str>,
    /// By index, at other vertices.
    loaded: Vec<&'a str>,
}

/// A kernel cannot read an input, but it can read a parameter whose default follows one.
fn without_inputs(code: String) -> String {
    code.replace("drive", "like_drive")
        .replace("phase", "like_phase")
}

impl Author<'_> {
    pub(super) fn kernel(&self, text: &mut Text, number: usize) {
        let (dice, takes_field) = (self.dice, self.kernels[number]);
        let all = Vec::from_iter(self.fields.iter().map(|field| field.name.as_str()));
        // It would be a race to read the neighbours of a field that the kernel assigns by index.
        let stored = (!takes_field && self.may(Feature::IndexedStores, 3)).then(|| self.field());
        let is_pointwise = dice.one_in(3);
        let for_neighbours = |mut fields: Vec<_>| {
            fields.retain(|&field| Some(field) != stored && !is_pointwise);
            fields.extend((takes_field && !is_pointwise).then_some("given"));
            fields
        };
        let scope = Scope {
            tapped: for_neighbours(self.communicated()),
            loaded: for_neighbours(all.clone()),
            here: all.clone(),
        };
        let mut written = dice.some(1..=3, &all);
        written.retain(|&field| Some(field) != stored);
        if takes_field && dice.one_in(2) {
            written = vec!["given"];
        }

        let qualifier = match self.may(Feature::Qualifiers, 3) {
            true => dice.pick(&["no_swap ", "fixed_boundary "]),
            false => "",
        };
        let last = if takes_field { ", Field given" } else { "" };
        let head = format!("{qualifier}Kernel k{number}(int stage, real amount{last})");
        text.block(head, |text| {
            let mut locals = (0..).map(|number| format!("v{number}"));
            let mut value = |text: &mut Text| {
                let local = locals.next().expect("there is no end of names");
                text.sum(&local, self.terms(4, || self.kernel_term(&scope)));
                format!("fold({local})")
            };
            for field in written {
                let write = format!("write({field}, {})", value(text));
                self.perhaps_guarded(text, &write);
            }
            if let Some(field) = stored {
                let store = format!("{field}[vertexIdx] = {}", value(text));
                self.perhaps_guarded(text, &store);
            }
            for output in dice.some(0..=2, &[&REAL_OUTPUTS[..], &["count"]].concat()) {
                if self.has(Feature::Reductions) {
                    let reduction = self.reduction(&value(text), output);
                    self.perhaps_guarded(text, &reduction);
                }
            }
            if self.may(Feature::Profiles, 2) {
                let kind = dice.pick(&["sum", "average"]);
                let value = value(text);
                text.line(format!("reduce_{kind}({value}, P)"));
            }
            if self.may(Feature::Profiles, 4) {
                // All the vertices that share an entry must write the same.
                let (old, axis) = (dice.pick(&["Q", "previous(Q)"]), AXES[self.profile_axes[0]]);
                let new = format!("0.7 * {old} + 0.4 * P + amount + 0.3 * globalVertexIdx.{axis}");
                text.line(format!("write(Q, fold({new}))"));
            }
        });
    }

    fn reduction(&self, value: &str, output: &str) -> String {
        if output == "count" {
            return format!("reduce_sum(int(9.0 * {value}), count)");
        }
        let kinds = ["sum", "max", "min", "average", "sum_add", "rms"];
        format!("reduce_{}({value}, {output})", self.dice.pick(&kinds))
    }

    fn perhaps_guarded(&self, text: &mut Text, statement: &str) {
        if !self.may(Feature::PartialWrites, 2) {
            return text.line(statement);
        }
        let dice = self.dice;
        let test = match dice.below(9) {
            0 | 1 => format!("globalVertexIdx.{} % 2 == 0", dice.pick(&AXES)),
            2 | 3 => format!("{} > 0.1", self.field()),
            4 | 5 => format!("stage != {}", dice.below(3)),
            6 => "amount > 0.2".to_owned(),
            _ => without_inputs(self.shared_test()),
        };
        text.line(format!("if {test} {{ {statement} }}"));
    }

    fn kernel_term(&self, scope: &Scope) -> Option<String> {
        let dice = self.dice;
        let among = |fields: &[&str]| (!fields.is_empty()).then(|| dice.pick(fields).to_owned());
        let offset = || {
            let [x, y, z] = self
                .shape
                .offset(dice, &dice.some(1..=3, &self.shape.active()));
            format!("int3({x}, {y}, {z})")
        };
        Some(match dice.below(24) {
            0..=3 => among(&scope.here)?,
            4..=8 => format!("s{}({})", dice.below(STENCILS), among(&scope.tapped)?),
            9 | 10 => format!("{}({})", self.shape.derivative(dice), among(&scope.tapped)?),
            11 if self.has(Feature::Control) => {
                format!("neighbour({}, {})", among(&scope.tapped)?, offset())
            }
            12..=14 if self.has(Feature::Previous) => format!("previous({})", self.field()),
            15 if self.has(Feature::IndexedLoads) => {
                format!("{}[vertexIdx + {}]", among(&scope.loaded)?, offset())
            }
            16 if self.has(Feature::IndexedLoads) => {
                format!("{}[vertexIdx]", among(&scope.loaded)?)
            }
            17 | 18 if self.has(Feature::Profiles) => {
                among(&["P", "Q", "along(P)", "along(Q)", "previous(Q)"])?
            }
            19 if self.has(Feature::Random) => "rand_uniform()".to_owned(),
            20 => among(&["amount", "amount", "stage"])?,
            21 => self.position(),
            22 | 23 => without_inputs(self.shared_value()),
            _ => return None,
        })
    }
}
