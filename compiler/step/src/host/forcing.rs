//! The random waves of Astaroth's forcing, with the draws of its stock program.
//!
//! A wave follows from the seed, the shell and its own number, so a snapshot need keep only that number. The
//! generator and the list of the shell are kept here only to save time.

use alfven_ir::{ArrayId, Scalar};
use rand_mt::Mt;

use super::Host;
use super::operations::OperationResult;
use crate::refusal::{Refusal, Result};

/// The output that takes a wave. `stock.ac` says what its elements are.
const OUTPUT: &str = "__drawn_wave";
/// Astaroth's. The seed of a run is added to it.
const SEED: u32 = 312_256_655;
/// It keeps the vectors of a shell under 2^32, and their list small.
const LONGEST: f64 = 512.0;

pub(super) struct ForcingWaves {
    seed: u64,
    lengths: [f64; 2],
    shell: Shell,
    generator: Mt,
    /// The waves that have been drawn, and the latest of them.
    count: u64,
    latest: [f64; 5],
}

impl Host {
    pub(super) fn draw_wave(&mut self, operands: &[Scalar]) -> Result<OperationResult> {
        let output = ArrayId::named(self.settings.model(), OUTPUT)
            .ok_or_else(|| Refusal::new(format!("there is no `{OUTPUT}`")))?;
        let (seed, number) = (self.random.seed, operands[0].as_i64().max(0) as u64);
        let lengths = [1, 2].map(|nth| operands[nth].as_f64());
        let is_on_the_way = |waves: &ForcingWaves| {
            (waves.seed, waves.lengths) == (seed, lengths) && waves.count <= number + 1
        };
        let waves = match self.waves.take() {
            Some(waves) if is_on_the_way(&waves) => waves,
            _ => Box::new(ForcingWaves::new(seed, lengths)?),
        };
        let wave = self.waves.insert(waves).numbered(number);
        Ok(OperationResult::Knows(
            output,
            wave.map(Scalar::from).into(),
        ))
    }
}

impl ForcingWaves {
    fn new(seed: u64, lengths @ [least, greatest]: [f64; 2]) -> Result<Self> {
        let refusal = |why: &str| {
            Refusal::new(format!(
                "the forcing cannot have `AC_kmin` = {least} and `AC_kmax` = {greatest}: {why}"
            ))
        };
        if !(least > 0.0 && greatest <= LONGEST) {
            return Err(refusal(&format!(
                "they must be above 0, and at most {LONGEST}"
            )));
        }
        let shell = Shell::between(least, greatest);
        if shell.count == 0 {
            return Err(refusal(
                "no vector of whole numbers has a length between them",
            ));
        }
        Ok(ForcingWaves {
            seed,
            lengths,
            shell,
            generator: Mt::new(SEED.wrapping_add((seed ^ (seed >> 32)) as u32)),
            count: 0,
            latest: [0.0; 5],
        })
    }

    fn numbered(&mut self, number: u64) -> [f64; 5] {
        while self.count <= number {
            let index = self.index_below(self.shell.count);
            let [x, y, z] = self.shell.vector(index).map(f64::from);
            self.latest = [x, y, z, self.uniform(), self.uniform()];
            self.count += 1;
        }
        self.latest
    }

    /// As libstdc++ draws it, by Lemire's method.
    fn index_below(&mut self, count: u32) -> u32 {
        loop {
            let product = u64::from(self.generator.next_u32()) * u64::from(count);
            if product as u32 >= count.wrapping_neg() % count {
                return (product >> 32) as u32;
            }
        }
    }

    fn uniform(&mut self) -> f64 {
        let [low, high] = [(); 2].map(|()| u64::from(self.generator.next_u32()));
        (high << 32 | low) as f64 / 2f64.powi(64)
    }
}

/// The vectors of whole numbers within two lengths, in rising order, with x slowest and z fastest.
struct Shell {
    /// Each run of consecutive z, as the vectors before it and its first vector.
    runs: Vec<(u32, [i32; 3])>,
    count: u32,
}

impl Shell {
    fn between(least: f64, greatest: f64) -> Self {
        let (reach, mut runs, mut count) = (greatest.max(0.0) as i32, Vec::new(), 0);
        let depths = Vec::from_iter(0..=reach);
        for x in -reach..=reach {
            for y in -reach..=reach {
                let length = |z: i32| f64::from(x * x + y * y + z * z).sqrt();
                let inner = depths.partition_point(|&z| length(z) < least) as i32;
                let beyond = depths.partition_point(|&z| length(z) <= greatest) as i32;
                for run in [1 - beyond..1 - inner.max(1), inner..beyond] {
                    if !run.is_empty() {
                        runs.push((count, [x, y, run.start]));
                        count += run.len() as u32;
                    }
                }
            }
        }
        Shell { runs, count }
    }

    fn vector(&self, index: u32) -> [i32; 3] {
        let next = self.runs.partition_point(|&(before, _)| before <= index);
        let (before, [x, y, z]) = self.runs[next - 1];
        [x, y, z + (index - before) as i32]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_lists_its_vectors_in_rising_order() {
        for (least, greatest) in [(0.8, 1.2), (1.0, 2.0), (4.5, 5.5), (1.1, 1.2), (3.0, 2.0)] {
            let cube = (0..13 * 13 * 13).map(|n| [n / 169 - 6, n / 13 % 13 - 6, n % 13 - 6]);
            let length = |[x, y, z]: [i32; 3]| f64::from(x * x + y * y + z * z).sqrt();
            let expected = cube.filter(|&k| (least..=greatest).contains(&length(k)));
            let shell = Shell::between(least, greatest);
            let listed = (0..shell.count).map(|index| shell.vector(index));
            assert_eq!(Vec::from_iter(listed), Vec::from_iter(expected));
        }
    }
}
