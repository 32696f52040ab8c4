//! The number of steps in a batch, which follows the speed of the run.

/// About how long a batch lasts, and so how soon a request to stop is heard.
const BATCH_SECONDS: f64 = 0.25;
/// Batches grow by at most this factor, since the first ones say little about the pace.
const BATCH_GROWTH: u64 = 8;

/// The most steps of a batch. All ranks must have the same.
#[derive(Clone, Copy)]
pub(crate) struct Stride(pub u64);

impl Default for Stride {
    fn default() -> Self {
        Stride(1)
    }
}

impl Stride {
    /// Learns from a batch that took the slowest rank so long.
    pub fn adjust(&mut self, steps: u64, nanoseconds: u64) {
        let fitting = (BATCH_SECONDS * 1e9 * steps as f64 / nanoseconds.max(1) as f64) as u64;
        self.0 = fitting.clamp(1, self.0.saturating_mul(BATCH_GROWTH));
    }
}
