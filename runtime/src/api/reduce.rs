//! Reductions of fields, which a model need not declare.

use super::{Field, Model, Simulation};
use crate::engine::{self, Measure};
use crate::{Error, Result};
use std::fmt;

/// What [`Simulation::reduce`] makes of the interior vertices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Statistic {
    /// The greatest value.
    Max,
    /// The least value.
    Min,
    /// The exact sum, rounded once.
    Sum,
    /// The root of the mean of the squares.
    Rms,
    /// The same of the exponential of a scalar, or of the vector of its components' exponentials.
    RmsExp,
}

/// What [`Simulation::reduce`] measures at each vertex. A field, or an array of three, converts into one.
#[non_exhaustive]
pub enum Quantity<M> {
    /// The value of a field.
    Scalar(Field<M>),
    /// The length of a vector.
    Vector([Field<M>; 3]),
    /// The Alfvén speed `|B| / sqrt(4 pi exp(ln rho))`, of the magnetic field and the logarithm of the density.
    AlfvenSpeed([Field<M>; 3], Field<M>),
}

impl<M> fmt::Debug for Quantity<M> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(field) => write!(f, "Scalar({field:?})"),
            Self::Vector(components) => write!(f, "Vector({components:?})"),
            Self::AlfvenSpeed(b, lnrho) => write!(f, "AlfvenSpeed({b:?}, {lnrho:?})"),
        }
    }
}

impl<M> Copy for Quantity<M> {}

impl<M> Clone for Quantity<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> From<Field<M>> for Quantity<M> {
    fn from(field: Field<M>) -> Self {
        Quantity::Scalar(field)
    }
}

impl<M> From<[Field<M>; 3]> for Quantity<M> {
    fn from(components: [Field<M>; 3]) -> Self {
        Quantity::Vector(components)
    }
}

impl<M: Model> Simulation<M> {
    /// Reduces the interior of the whole grid to one number, on every rank. It is NaN if any vertex is, and
    /// has the same bits on every device and for every number of threads and ranks.
    ///
    /// # Errors
    /// The Alfvén speed has no [`Statistic::RmsExp`].
    pub fn reduce(
        &mut self,
        statistic: Statistic,
        quantity: impl Into<Quantity<M>>,
    ) -> Result<M::Real> {
        let _call = self.engine.soundness.enter()?;
        let (quantity, fields) = match quantity.into() {
            Quantity::Scalar(field) => (engine::Measured::Scalar, vec![field]),
            Quantity::Vector(components) => (engine::Measured::Length, components.to_vec()),
            Quantity::AlfvenSpeed(..) if statistic == Statistic::RmsExp => {
                return Err(Error::Invalid(
                    "the Alfvén speed has no `RmsExp`".to_owned(),
                ));
            }
            Quantity::AlfvenSpeed([x, y, z], log_density) => {
                (engine::Measured::AlfvenSpeed, vec![x, y, z, log_density])
            }
        };
        let measure = match statistic {
            Statistic::Max => Measure::Max,
            Statistic::Min => Measure::Min,
            Statistic::Sum => Measure::Sum,
            Statistic::Rms => Measure::Squares,
            Statistic::RmsExp => Measure::SquaredExponentials,
        };
        let fields = self.ids(&fields)?;
        let [result] = self.engine.measure(quantity, [measure], &fields)?;
        Ok(super::data::sealed::Element::from_scalar(result.into()))
    }
}
