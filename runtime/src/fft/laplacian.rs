//! The Laplacian of the standard library on a periodic grid. Each Fourier mode is an eigenvector, so inverting it is a
//! division.

use super::roots::root;

/// Central second differences.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Laplacian {
    order: u32,
    /// One over the square of each spacing, as bits so that the type can be hashed.
    stiffness: [u64; 3],
}

impl Laplacian {
    pub fn new(order: u32, stiffness: [f64; 3]) -> Self {
        let stiffness = stiffness.map(f64::to_bits);
        Laplacian { order, stiffness }
    }

    /// Minus the eigenvalue of the second difference for a mode, along an axis of `n` vertices.
    pub(super) fn damping(self, axis: usize, mode: u64, n: u64) -> f64 {
        let (reach, mut ratio, mut sum) = (u64::from(self.order / 2), -1.0, 0.0);
        for distance in 1..=reach {
            ratio *= -((reach + 1 - distance) as f64) / (reach + distance) as f64;
            let weight = 2.0 * ratio / (distance * distance) as f64;
            // `1 - cos` is written with the sine of half the angle, so that long waves lose no digits.
            let [_, sine] = root(distance * mode % (2 * n), 2 * n);
            sum += 4.0 * weight * sine * sine;
        }
        f64::from_bits(self.stiffness[axis]) * sum
    }
}
