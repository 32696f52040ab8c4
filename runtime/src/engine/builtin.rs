//! The routines that the runtime offers for the fields of any model: reductions, and mirroring into the ghosts.
//!
//! Each numbers its fields from 0. The caller decides at the launch which of the model's fields those are.

use alfven_ir::{
    ArrayId, Builder, FieldId, Finish, Function, Op, Place, Precision, Reduction, Routine, Side,
    Source, Type, Unary, Value,
};

/// What is measured at each vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measured {
    /// One field.
    Scalar,
    /// The length of a vector of three fields.
    Length,
    /// `|B| / sqrt(4 pi exp(ln rho))`, of the three fields of `B` and then `ln rho`.
    AlfvenSpeed,
}

/// What is made of a [`Measured`] over all vertices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The sum.
    Sum,
    /// The sum of the squares.
    Squares,
    /// The sum of the squared exponentials of the components.
    SquaredExponentials,
}

impl Measure {
    /// How the vertices combine.
    pub fn reduction(self) -> Reduction {
        match self {
            Measure::Min => Reduction::Min,
            Measure::Max => Reduction::Max,
            _ => Reduction::Sum,
        }
    }

    /// Whether this measure of a quantity goes through squares.
    pub fn takes_squares(self, quantity: Measured) -> bool {
        quantity != Measured::Scalar
            || matches!(self, Measure::Squares | Measure::SquaredExponentials)
    }
}

/// A routine with one reduction for each of `measures`, in that order. Squares are taken in doubles, of
/// values that are first multiplied by its one slot, if it has one.
pub fn measure(quantity: Measured, measures: &[Measure], precision: Precision) -> Routine {
    let mut b = Builder::new();
    let mut name = format!("reduce_{quantity:?}");
    for (position, &measure) in measures.iter().enumerate() {
        let value = term(&mut b, quantity, measure, precision.real());
        let (index, guard) = (b.constant(position as i32), b.constant(true));
        b.effect(Op::Reduce {
            kind: measure.reduction(),
            target: ArrayId(0),
            index,
            value,
            guard,
            finish: Finish::Total,
        });
        name += &format!("_{measure:?}");
    }
    Routine::new(&name.to_lowercase(), precision, &b.finish(Vec::new()))
}

/// What one vertex contributes.
fn term(b: &mut Builder, quantity: Measured, measure: Measure, real: Type) -> Value {
    let count = if quantity == Measured::Scalar { 1 } else { 3 };
    let mut components: Vec<Value> = (0..count)
        .map(|field| b.tap(FieldId(field), [0; 3], real))
        .collect();
    if !measure.takes_squares(quantity) {
        return components[0];
    }
    let scale = b.push(Op::Source(Source::Argument(0)), Type::F64);
    for component in &mut components {
        *component = b.convert(*component, Type::F64);
        if measure == Measure::SquaredExponentials {
            *component = b.call(Function::Exp, &[*component]);
        }
        *component = b.mul(scale, *component);
    }
    let first = b.mul(components[0], components[0]);
    let mut square = components[1..]
        .iter()
        .fold(first, |sum, &next| b.fma(next, next, sum));
    if quantity == Measured::AlfvenSpeed {
        let log_density = b.tap(FieldId(3), [0; 3], real);
        let log_density = b.convert(log_density, Type::F64);
        let density = b.call(Function::Exp, &[log_density]);
        let four_pi = b.number(Type::F64, 4.0 * std::f64::consts::PI);
        let inertia = b.mul(four_pi, density);
        square = b.div(square, inertia);
    }
    match measure {
        Measure::Squares | Measure::SquaredExponentials => square,
        _ => b.unary(Unary::Sqrt, square),
    }
}

/// Sets each vertex `v` of a field to `sign` times the vertex `shift + scale * v`. Its arguments are
/// three `Int`s of `shift`, three of `scale`, and the real `sign`.
pub fn mirror(precision: Precision) -> Routine {
    let mut b = Builder::new();
    let here = [0, 1, 2].map(|axis| b.push(Op::Vertex(axis), Type::Int));
    let there = [0, 1, 2].map(|axis| {
        let [shift, scale] =
            [axis, 3 + axis].map(|index| b.push(Op::Source(Source::Argument(index)), Type::Int));
        let scaled = b.mul(scale, here[axis as usize]);
        b.add(shift, scaled)
    });
    let sign = b.push(Op::Source(Source::Argument(6)), precision.real());
    let original = b.load(Place::Field(FieldId(0), Side::In, there), precision.real());
    let (value, guard) = (b.mul(sign, original), b.constant(true));
    let place = Place::Field(FieldId(0), Side::In, here);
    b.effect(Op::Store {
        place,
        value,
        guard,
    });
    Routine::new("mirror", precision, &b.finish(Vec::new()))
}
