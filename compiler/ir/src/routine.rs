//! A kernel in the form that back ends take.

use crate::passes::{self, Hoisted};
use crate::{
    Body, DataType, FieldId, Footprint, Inst, KernelId, Location, Model, Op, Precision, Scalar,
    Source, Type, Unary, Value, arithmetic,
};
use serde::{Deserialize, Serialize};

/// A kernel, usually specialised, split into the part that the host computes and the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routine {
    /// The kernel's name. Several routines may share it.
    pub name: String,
    /// The width of `real`. No field is wider.
    pub precision: Precision,
    /// Computes the slots, as its results.
    pub host: Body,
    /// What runs at each vertex. It has no `Source`, `Call` or `Fail`.
    pub body: Body,
    /// What `body` touches.
    pub footprint: Footprint,
    /// The first `Fail` that specialising did not rule out. Such a routine must not be launched.
    pub failure: Option<(String, Location)>,
}

impl Routine {
    /// Prepares a kernel's body for the back ends.
    pub fn new(name: &str, precision: Precision, body: &Body) -> Self {
        let failure = body.insts.iter().find_map(|inst| match &inst.op {
            Op::Fail { message, .. } => Some((message.clone(), inst.at)),
            _ => None,
        });
        let body = passes::keep_effects(body, |op| !matches!(op, Op::Fail { .. }));
        let Hoisted { host, device } = passes::hoist(&body);
        let body = passes::expand_functions(&device);
        Routine {
            name: name.to_owned(),
            precision,
            footprint: Footprint::of(&body),
            host,
            body,
            failure,
        }
    }

    /// A kernel as it is for any call and any parameters. A `Field` argument would repeat each of its taps for
    /// every field of the model, so the fields stand in for such arguments in the order of their declaration.
    /// If there are still too many taps, so does one field for each that the host chooses, as in `F[n]`.
    pub fn of_kernel(model: &Model, kernel: KernelId) -> Self {
        const MOST_TAPS: usize = 2048;
        let (kernel, mut fields) = (&model[kernel], (0..model.fields.len() as i32).cycle());
        let mut handles = Vec::new();
        for (_, ty) in &kernel.arguments {
            ty.for_each_leaf(&mut |leaf| {
                handles.push((*leaf == DataType::Field).then(|| fields.next()).flatten())
            });
        }
        let mut body = kernel.body.clone();
        if handles.iter().any(Option::is_some) {
            body = passes::rewrite(&body, |b, _, op| match *op {
                Op::Source(Source::Argument(number)) => {
                    handles[number as usize].map(|field| b.constant(field))
                }
                _ => None,
            });
        }
        // Only a plan can order the vertices on a ray, so here a read upstream counts as a plain tap.
        for inst in &mut body.insts {
            if let Op::Upstream { field, offset, .. } = inst.op {
                inst.op = Op::Tap { field, offset };
            }
        }
        let taps = body
            .insts
            .iter()
            .filter(|inst| matches!(inst.op, Op::Tap { .. }));
        if taps.count() > MOST_TAPS {
            body = passes::fix_choices(&body);
        }
        Routine::new(&kernel.name, model.precision, &body)
    }

    /// This routine, which was made for reals, for fields of these types.
    pub fn narrowed(self, element: impl Fn(FieldId) -> Type) -> Self {
        let body = passes::narrow(&self.body, element);
        Routine {
            footprint: Footprint::of(&body),
            body,
            ..self
        }
    }

    /// Whether a field of this type is narrower than `real`.
    pub fn is_narrow(&self, element: Type) -> bool {
        element.bytes() < self.precision.bytes()
    }

    /// Whether any of its fields is.
    pub fn has_narrow_fields(&self) -> bool {
        self.footprint
            .fields
            .iter()
            .any(|used| self.is_narrow(used.element))
    }

    /// The bytes of an element of its widest field, or of a real if it has none.
    pub fn widest_element(&self) -> usize {
        let widths = self
            .footprint
            .fields
            .iter()
            .map(|used| used.element.bytes());
        widths.max().unwrap_or(self.precision.bytes())
    }

    /// The type of each slot.
    pub fn slot_types(&self) -> Vec<Type> {
        self.host
            .results
            .iter()
            .map(|&result| self.host[result].ty)
            .collect()
    }

    /// A value of the body, such as a guard, if it follows from the slots without the device.
    pub fn known(&self, value: Value, slots: &[Scalar]) -> Option<Scalar> {
        match self.body[value].op {
            Op::Const(scalar) => Some(scalar),
            Op::Slot(slot) => Some(slots[slot as usize]),
            Op::Unary(op, operand) => Some(arithmetic::unary(op, self.known(operand, slots)?)),
            _ => None,
        }
    }

    /// The floating-point operations for each vertex, outside loops. A fused one counts as two.
    pub fn flops(&self) -> usize {
        let count = |(_, inst, depth): (Value, &Inst, usize)| match inst.op {
            _ if depth > 0 || !inst.ty.is_float() => 0,
            Op::Fma(..) => 2,
            Op::Binary(..) | Op::Unary(Unary::Sqrt, _) => 1,
            _ => 0,
        };
        self.body.iter_with_depth().map(count).sum()
    }
}
