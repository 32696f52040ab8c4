//! Which arrays are tables of the grid, and what each holds.

use crate::{ArrayId, ArrayKind, Model, Op, ParameterId, Source};

/// The parameter by which a model with the library's `general_grid/vars.h` is known.
pub(super) const EXPONENT: &str = "AC_power_law_mapping_exponent";

/// A function of the coordinate q, or of its derivatives by the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TableQuantity {
    Position,
    /// Half a cell up.
    Midpoint,
    /// The only one whose table has no ghosts.
    Reciprocal,
    Sine,
    SineOfMidpoint,
    Cosine,
    Cosecant,
    Cotangent,
    Derivative(u32),
    InverseDerivative,
    Tilde,
}

/// An array with an entry for each vertex along an axis of the subdomain.
#[derive(Clone, Copy, Debug)]
pub(super) struct GridTable {
    pub axis: usize,
    pub quantity: TableQuantity,
}

fn named(name: &str) -> Option<GridTable> {
    use TableQuantity::*;
    let (axis, quantity) = match name.strip_prefix("AC_")? {
        "x" | "r" => (0, Position),
        "y" | "theta" => (1, Position),
        "z" | "phi" => (2, Position),
        "x12" => (0, Midpoint),
        "y12" => (1, Midpoint),
        "z12" => (2, Midpoint),
        "inv_r" | "inv_cyl_r" => (0, Reciprocal),
        "sin_theta" => (1, Sine),
        "sinth12" => (1, SineOfMidpoint),
        "cos_theta" => (1, Cosine),
        "inv_sin_theta" => (1, Cosecant),
        "cot_theta" => (1, Cotangent),
        "sin_phi" => (2, Sine),
        "cos_phi" => (2, Cosine),
        other => {
            let (stem, axis) = other.rsplit_once('_')?;
            let quantity = match stem {
                "mapping_func_derivative" => Derivative(1),
                "mapping_func_2nd_derivative" => Derivative(2),
                "mapping_func_3rd_derivative" => Derivative(3),
                "inv_mapping_func_derivative" => InverseDerivative,
                "mapping_func_tilde" => Tilde,
                _ => return None,
            };
            (["x", "y", "z"].iter().position(|&it| it == axis)?, quantity)
        }
    };
    Some(GridTable { axis, quantity })
}

impl GridTable {
    /// A model may declare a table again, but an array of another size or type is its own.
    pub fn of(model: &Model, array: ArrayId) -> Option<Self> {
        let declared = &model[array];
        let table = named(&declared.name)?;
        let size = match table.has_ghosts() {
            true => "AC_mlocal",
            false => "AC_nlocal",
        };
        let size = Source::Parameter(ParameterId::named(model, size)?, table.axis as u32);
        let is_table = (declared.origin.library || ParameterId::named(model, EXPONENT).is_some())
            && declared.kind == ArrayKind::Device
            && declared.element == model.precision.real()
            && matches!(declared.extents.results[..], [only] if declared.extents[only].op == Op::Source(size));
        is_table.then_some(table)
    }

    pub fn has_ghosts(self) -> bool {
        self.quantity != TableQuantity::Reciprocal
    }
}
