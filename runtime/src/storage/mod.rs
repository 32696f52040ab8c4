//! The memory of a simulation on one rank: fields, arrays, the accumulators of reductions, and the work space of
//! multigrid and of Fourier transforms. Nothing is allocated before it is needed.

mod arrays;
mod fields;
mod profiles;
mod reductions;
mod shear_lines;
mod widened;
mod zeros;

pub(crate) use arrays::{ArrayAccess, extents};

use crate::Result;
use crate::fft::Fourier;
use crate::multigrid::Multigrid;
use crate::rank::Rank;
use alfven_ir::{FieldId, Settings};

/// All the memory of a simulation on this rank.
pub(crate) struct Storage {
    pub fields: fields::Fields,
    pub arrays: arrays::Arrays,
    pub accumulators: reductions::Accumulators,
    pub multigrid: Multigrid,
    pub fourier: Fourier,
    pub widened: widened::Widened,
}

impl Storage {
    /// Collective.
    pub fn new(rank: &mut Rank) -> Result<Self> {
        let mut arrays = arrays::Arrays::new(&rank.model);
        arrays.lines = shear_lines::SharedLines::new(rank)?;
        Ok(Storage {
            fields: fields::Fields::new(FieldId::stored(&rank.model).len()),
            arrays,
            accumulators: Default::default(),
            multigrid: Multigrid::default(),
            fourier: Fourier::default(),
            widened: Default::default(),
        })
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
