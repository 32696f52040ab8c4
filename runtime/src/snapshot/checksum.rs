//! A checksum that ranks compute on their own parts and add up, so that it does not depend on the layout.
//!
//! It is the wrapping sum over all elements of `mix(bits + (index + 1) * STRIDE)`.

use crate::{Combine, Communicator, Result, npy};
use alfven_ir::{Box3, Scalar, Type};

const STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;
const MULTIPLIER: u64 = 0xd6e8_feb8_6659_fd93;

/// One to one, so that a change in a single element always changes the sum.
fn mix(word: u64) -> u64 {
    let product = (word ^ (word >> 32)).wrapping_mul(MULTIPLIER);
    product ^ (product >> 32)
}

/// The share of consecutive elements, of which the first has the index `first`.
pub(super) fn of_run(first: u64, data: &[u8], ty: Type) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn in_wide_vectors(first: u64, data: &[u8], ty: Type) -> u64 {
            by_width(first, data, ty)
        }
        // SAFETY: the processor has the feature.
        return unsafe { in_wide_vectors(first, data, ty) };
    }
    by_width(first, data, ty)
}

#[inline(always)]
fn by_width(first: u64, data: &[u8], ty: Type) -> u64 {
    match ty.bytes() {
        8 => sum::<8>(first, data),
        4 => sum::<4>(first, data),
        _ => sum::<1>(first, data),
    }
}

#[inline(always)]
fn sum<const BYTES: usize>(first: u64, data: &[u8]) -> u64 {
    let (mut place, mut total) = (first.wrapping_mul(STRIDE), 0u64);
    for element in data.as_chunks::<BYTES>().0 {
        let mut bits = [0; 8];
        bits[..BYTES].copy_from_slice(element);
        place = place.wrapping_add(STRIDE);
        total = total.wrapping_add(mix(u64::from_le_bytes(bits).wrapping_add(place)));
    }
    total
}

/// The share of `part` of a grid of `size`.
pub(super) fn of_box(size: [i32; 3], part: Box3, mut data: &[u8], ty: Type) -> u64 {
    let shares = npy::runs(size, part).map(|(first, length)| {
        let run = data
            .split_off(..length * ty.bytes())
            .expect("the data fill the box");
        of_run(first, run, ty)
    });
    shares.fold(0, u64::wrapping_add)
}

/// Replaces each share by the checksum of the whole. Collective.
pub(super) fn add_over_ranks(comm: &Communicator, shares: &mut [u64]) -> Result<()> {
    // Halves cannot overflow, which some MPI libraries would saturate.
    let mut halves: Vec<u64> = shares
        .iter()
        .flat_map(|share| [share & 0xffff_ffff, share >> 32])
        .collect();
    comm.all_reduce(&mut halves, Combine::Add)?;
    for (share, [low, high]) in shares.iter_mut().zip(halves.as_chunks().0) {
        *share = low.wrapping_add(high << 32);
    }
    Ok(())
}

/// Gives every NaN the one pattern that is saved. Back ends differ in the rest of its bits.
pub(super) fn unify_nans(data: &mut [u8], ty: Type) {
    let nan = Scalar::from(f64::NAN).convert(ty).bits();
    if ty == Type::F64 {
        let elements = data.as_chunks_mut().0.iter_mut();
        elements
            .filter(|bytes| f64::from_le_bytes(**bytes).is_nan())
            .for_each(|bytes| *bytes = nan.to_le_bytes());
    } else {
        let elements = data.as_chunks_mut().0.iter_mut();
        let nan = (nan as u32).to_le_bytes();
        elements
            .filter(|bytes| f32::from_le_bytes(**bytes).is_nan())
            .for_each(|bytes| *bytes = nan);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_and_swapped_elements_are_noticed() {
        let of = |values: [f64; 2]| of_run(0, bytemuck::cast_slice(&values), Type::F64);
        let sums = [
            [0.0, 0.0],
            [-0.0, -0.0],
            [1.0, 2.0],
            [2.0, 1.0],
            [-1.0, -2.0],
        ]
        .map(of);
        assert_eq!(
            std::collections::BTreeSet::from_iter(sums.into_iter().chain([0])).len(),
            6
        );
    }

    #[test]
    fn all_nans_are_saved_alike() {
        let mut values = [f64::from_bits(u64::MAX), f64::NAN, f64::INFINITY];
        unify_nans(bytemuck::cast_slice_mut(&mut values), Type::F64);
        assert_eq!(
            values.map(f64::to_bits),
            [0x7ff8 << 48, 0x7ff8 << 48, 0x7ff0 << 48]
        );
    }
}
