//! Divisions and square roots that a GPU computes side by side round as the host's do.
//! Where there is no GPU, the PTX simulator stands in.

use super::engine::{advance, read, set_up};
use super::{Check, Verdict};
use crate::simulated::Simulated;
use alfven::Device;
use alfven::ndarray::{Array3, Zip};
use alfven_codegen::ptx::Preference;
use alfven_ir::Scalar;
use fastrand::Rng;

const MODEL: &str = "Field A, B, OVER, UNDER, ROOT
Kernel divide() {
    write(OVER, A / B)
    write(UNDER, B / A)
    write(ROOT, sqrt(A))
}
BoundConds wrap { periodic(BOUNDARY_XYZ) }
ComputeSteps step(wrap) { divide() }";

pub fn checks() -> Vec<Check> {
    checks![hard_operands_round_correctly]
}

/// Any number, but often one with an extreme exponent, or with digits that are nearly all zeros or all ones.
fn hard(rng: &mut Rng) -> f64 {
    const DIGITS: u64 = (1 << 52) - 1;
    let few = rng.u64(..) & ((1 << rng.u32(0..34)) - 1);
    let digits = [rng.u64(..=DIGITS), few, DIGITS - few][rng.usize(..3)];
    let exponents = [1020..1027, 1020..1027, 0..2048, 0..60, 2000..2048];
    let range = exponents[rng.usize(..5)].clone();
    let exponent = rng.u64(range);
    f64::from_bits(u64::from(rng.u8(..8) == 0) << 63 | exponent << 52 | digits)
}

fn hard_operands_round_correctly(device: Device) -> Verdict {
    let (size, mut rng) = (
        if device == Device::Cuda { 256 } else { 24 },
        Rng::with_seed(7),
    );
    let mut builder = set_up(
        MODEL,
        &format!("AC_ngrid = {{{size},{size},{size}}}"),
        device,
    )?;
    if device != Device::Cuda {
        builder = builder.custom_backend(|| Box::new(Simulated::new(90, Preference::Tuned, 0)));
    }
    let mut sim = builder.build()?;
    let [a, b] = [(); 2].map(|()| Array3::from_shape_simple_fn([size; 3], || hard(&mut rng)));
    sim.write(sim.field("A")?, &a)?;
    sim.write(sim.field("B")?, &b)?;
    advance(&mut sim, "step", 1)?;
    for (name, expected) in [("OVER", &a / &b), ("UNDER", &b / &a), ("ROOT", a.sqrt())] {
        let found = read(&mut sim, name)?;
        Zip::from(&found)
            .and(&expected)
            .and(&a)
            .and(&b)
            .for_each(|&found, &expected, a, b| {
                assert!(
                    Scalar::from(found) == Scalar::from(expected),
                    "{name} of {a:e} and {b:e} is {found:e}, not {expected:e}"
                );
            });
    }
    Ok(())
}
