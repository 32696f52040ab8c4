//! The memory of a simulation on one rank: fields, arrays, and the accumulators of reductions.

mod arrays;
mod budget;
mod fields;
mod profiles;
mod reductions;
mod widened;
mod zeros;

pub(crate) use arrays::{ArrayAccess, extents};
pub(crate) use budget::Budget;
pub(crate) use fields::Fields;

use crate::fft::Fourier;
use crate::multigrid::Multigrid;
use crate::rank::Rank;
use alfven_ir::{Model, Settings};

/// All of it.
pub(crate) struct Storage {
    pub fields: Fields,
    pub arrays: arrays::Arrays,
    pub accumulators: reductions::Accumulators,
    pub multigrid: Multigrid,
    pub fourier: Fourier,
    pub widened: widened::Widened,
}

impl Storage {
    pub fn new(model: &Model, fields: Fields) -> Self {
        Storage {
            fields,
            arrays: arrays::Arrays::new(model),
            accumulators: Default::default(),
            multigrid: Multigrid::default(),
            fourier: Fourier::default(),
            widened: Default::default(),
        }
    }

    /// The arrays, with all that it takes to keep them up to date.
    pub fn arrays<'a>(
        &'a mut self,
        rank: &'a mut Rank,
        settings: &'a mut Settings,
    ) -> ArrayAccess<'a> {
        ArrayAccess {
            arrays: &mut self.arrays,
            rank,
            settings,
        }
    }
}
