//! How values are written in a packet, and how they are added on arrival.

use half::f16;

/// The type in which a sparse plan's values travel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wire {
    /// Sums are exact and rounded once, so they have the same bits for any ranks and tiers.
    #[default]
    Exact,
    /// Partial sums are rounded to `f64`. From here on, results depend on where the ranks run.
    F64,
    /// Partial sums are rounded to `f32`.
    F32,
    /// Partial sums are scaled by a power of two, taken from the greatest, and rounded to 16 bits.
    F16,
}

/// The meaning of the 64-bit cells that a pass moves: accumulator words, or the bits of an `f64`.
#[derive(Clone, Copy)]
pub(super) enum Codec {
    Words,
    F64,
    F32,
    F16 { scale: f64 },
}

impl Codec {
    /// The scale puts `bound` just below the top of the type's range.
    pub fn f16_up_to(bound: f64) -> Self {
        let exponent = (15.0 - bound.log2().ceil()).clamp(-1022.0, 1023.0);
        Self::F16 {
            scale: f64::from_bits(((exponent as i64 + 1023) as u64) << 52),
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Words | Self::F64 => 8,
            Self::F32 => 4,
            Self::F16 { .. } => 2,
        }
    }

    pub fn encode(self, cell: u64, packet: &mut Vec<u8>) {
        let value = f64::from_bits(cell);
        let bits = match self {
            Self::Words | Self::F64 => cell,
            Self::F32 => (value as f32).to_bits().into(),
            Self::F16 { scale } => f16::from_f64(value * scale).to_bits().into(),
        };
        packet.extend_from_slice(&bits.to_le_bytes()[..self.bytes()]);
    }

    pub fn decode(self, bytes: &[u8]) -> u64 {
        let bits = bytes
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self {
            Self::Words | Self::F64 => bits,
            Self::F32 => f64::from(f32::from_bits(bits as u32)).to_bits(),
            Self::F16 { scale } => (f16::from_bits(bits as u16).to_f64() / scale).to_bits(),
        }
    }

    pub fn add(self, sum: &mut u64, cell: u64) {
        *sum = match self {
            Self::Words => sum.wrapping_add(cell),
            _ => (f64::from_bits(*sum) + f64::from_bits(cell)).to_bits(),
        };
    }
}
