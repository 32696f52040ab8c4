//! The work that a step hands to the runtime because no kernel can do it, such as a Fourier transform.
//!
//! The library asks for such work with an [`Operation`]. The host answers some of those itself. Each of the others ends
//! the stretch, and becomes an [`Errand`] for the runtime.

use alfven_ir::{
    ArrayId, BoundsId, FieldId, Location, Model, Moment, Operation, Precision, Scalar, Type,
};

use super::Host;
use crate::refusal::{Refusal, Result};
use crate::walls::{Enclosure, Face};

/// The output that [`Operation::DescribeWalls`] fills. `solvers.h` says what its elements are.
pub(super) const WALLS_OUTPUT: &str = "__solver_walls";

/// Work on whole fields, for a [`super::Runner`]. It reads and sets their interiors.
#[derive(Clone, Debug, PartialEq)]
pub enum Errand {
    /// Makes `shift * correction - laplace(correction)` roughly equal `residual`, under the homogeneous form of the
    /// boundary conditions. With Fourier transforms it does so exactly.
    Invert {
        /// What is read.
        residual: FieldId,
        /// What is set.
        correction: FieldId,
        /// The multiple of the field itself in the operator.
        shift: f64,
        /// The order of the finite differences.
        order: u32,
        /// One over the square of each spacing.
        stiffness: [f64; 3],
        /// The conditions.
        enclosure: Box<Enclosure>,
        /// Whether the grid is periodic, uniform and Cartesian.
        is_by_transforms: bool,
    },
    /// A Fourier transform between a real field and its modes.
    Fourier {
        /// The real field. It may be one of `modes`.
        field: FieldId,
        /// The real and the imaginary parts.
        modes: [FieldId; 2],
        /// Whether it sets the modes, and not the field.
        is_forward: bool,
        /// The axes that it transforms.
        along: [bool; 3],
    },
    /// Lets all ranks, and the other tables, follow the tables of the grid that a kernel has stored to.
    SettleTables,
}

impl Errand {
    /// The fields that it reads or sets.
    pub fn fields(&self) -> Vec<FieldId> {
        match *self {
            Errand::Invert {
                residual,
                correction,
                ..
            } => vec![residual, correction],
            Errand::Fourier { field, modes, .. } => vec![field, modes[0], modes[1]],
            Errand::SettleTables => Vec::new(),
        }
    }

    pub(super) fn changed_fields(&self) -> Vec<FieldId> {
        match *self {
            Errand::Invert { correction, .. } => vec![correction],
            Errand::Fourier {
                modes,
                is_forward: true,
                ..
            } => modes.into(),
            Errand::Fourier { field, .. } => vec![field],
            Errand::SettleTables => Vec::new(),
        }
    }

    /// For `alfven emit plan`.
    pub(super) fn text(&self, model: &Model) -> String {
        match *self {
            Errand::SettleTables => "gather the tables of the grid".to_owned(),
            Errand::Invert {
                residual,
                correction,
                is_by_transforms,
                ..
            } => format!(
                "{}: {} from {}",
                if is_by_transforms {
                    "solve by transforms"
                } else {
                    "multigrid"
                },
                model[correction].name,
                model[residual].name
            ),
            Errand::Fourier {
                field,
                modes,
                is_forward,
                ..
            } => {
                let [field, re, im] = [field, modes[0], modes[1]].map(|field| &model[field].name);
                match is_forward {
                    true => format!("forward transform: {re}, {im} from {field}"),
                    false => format!("backward transform: {field} from {re}, {im}"),
                }
            }
        }
    }
}

/// What an [`Operation`] comes to.
pub(super) enum OperationResult {
    /// The host knows these elements of an output, which the device never holds.
    Knows(ArrayId, Vec<Scalar>),
    Stale(FieldId),
    Errand(Errand),
}

impl Host {
    pub(super) fn operate(
        &mut self,
        (operation, operands): (Operation, &[Scalar]),
        bounds: Option<BoundsId>,
        moment: Moment,
        at: Location,
    ) -> Result<OperationResult> {
        let model = self.settings.model().clone();
        let refusal = |message: String| Refusal::new(format!("{}: {message}", model.describe(at)));
        let field = |nth: usize| {
            let number = operands[nth].as_i32();
            (FieldId::stored(&model).find(|field| field.0 as i32 == number))
                .ok_or_else(|| refusal(format!("there is no field number {number}")))
        };
        match operation {
            Operation::MakeStale => field(0).map(OperationResult::Stale),
            Operation::DescribeWalls => {
                let output = ArrayId::named(&model, WALLS_OUTPUT)
                    .ok_or_else(|| refusal(format!("there is no `{WALLS_OUTPUT}`")))?;
                let solved = field(0)?;
                let walls = self.recorder.walls(&mut self.settings, bounds, moment)?;
                let enclosure = match model[solved].communicated {
                    true if walls.treatment(solved).is_shifted() => Err(Refusal::new(
                        "solves are not supported across a shearing boundary, or for `AC_COORDS`",
                    )),
                    true => walls.enclosure(solved, &mut self.settings, moment),
                    false => Err(Refusal::new("it is `auxiliary` and not `communicated`")),
                };
                self.enclosure = enclosure.map_err(|why| Refusal {
                    unset: why.unset,
                    ..refusal(format!("cannot solve for `{}`: {why}", model[solved].name))
                })?;
                Ok(OperationResult::Knows(output, elements(&self.enclosure)))
            }
            Operation::Invert => Ok(OperationResult::Errand(Errand::Invert {
                residual: field(0)?,
                correction: field(1)?,
                shift: operands[2].as_f64(),
                order: operands[3].as_i32() as u32,
                stiffness: [4, 5, 6].map(|nth| operands[nth].as_f64()),
                enclosure: Box::new(self.enclosure),
                is_by_transforms: self.enclosure.is_periodic() && !operands[7].as_bool(),
            })),
            Operation::Fourier => {
                let (modes, is_forward) = ([field(1)?, field(2)?], operands[3].as_bool());
                if is_forward && modes[0] == modes[1] {
                    return Err(refusal(format!(
                        "the real and the imaginary parts of the modes must be two fields, but both are `{}`",
                        model[modes[0]].name
                    )));
                }
                Ok(OperationResult::Errand(Errand::Fourier {
                    field: field(0)?,
                    modes,
                    is_forward,
                    along: [true, true, operands[4].as_bool()],
                }))
            }
            Operation::DrawWave => self.draw_wave(operands),
            Operation::GiveUp => Err(refusal(failure(
                &model,
                field(0)?,
                self.elements[field(0)?],
                &operands[1..],
            ))),
        }
    }
}

fn elements(enclosure: &Enclosure) -> Vec<Scalar> {
    let open = Face {
        fixed: 0,
        share: 1.0,
        leak: 0.0,
    };
    let faces = enclosure
        .faces
        .iter()
        .flat_map(|ends| ends.unwrap_or([open; 2]));
    let numbers = faces.flat_map(|face| [face.fixed.into(), face.share]);
    let last = f64::from(u8::from(enclosure.admits_constants));
    numbers.chain([last]).map(Scalar::from).collect()
}

fn failure(model: &Model, field: FieldId, element: Type, figures: &[Scalar]) -> String {
    let [iterations, residual, tolerance] = [0, 1, 2].map(|nth| figures[nth].as_f64());
    let start = format!("the solve for `{}` does not converge", model[field].name);
    if !residual.is_finite() {
        return format!(
            "{start}: after {iterations} iterations its residual is not finite; look for a NaN or an \
             infinity in the field, the right-hand side, the shift and the conditions"
        );
    }
    let cure = match model.precision {
        _ if element != model.precision.real() => {
            &format!("a larger tolerance, or a field that is not stored in {element}")
        }
        Precision::F32 => "a larger tolerance, or double precision",
        Precision::F64 => "a larger tolerance",
    };
    format!(
        "{start}: after {iterations} iterations its relative residual is {residual:.1e}, and the tolerance \
         is {tolerance:.1e}; if rounding is the limit, use {cure}"
    )
}
