//! The kinds of processor that kernels are compiled for.

use std::fmt;

/// A set of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InstructionSet {
    /// 512-bit vectors on x86-64.
    Avx512,
    /// 256-bit vectors with fused multiply-add on x86-64.
    Avx2,
    /// 128-bit vectors on 64-bit Arm.
    Neon,
    /// None: the interpreter runs the kernels.
    Portable,
}

impl InstructionSet {
    /// All of them, the fastest first.
    pub const ALL: [Self; 4] = [Self::Avx512, Self::Avx2, Self::Neon, Self::Portable];

    /// The fastest that this processor has.
    pub fn best() -> Self {
        let mut available = Self::ALL.into_iter().filter(|set| set.is_available());
        available.next().unwrap_or(Self::Portable)
    }

    /// Whether this processor has it.
    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => {
                has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl")
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => has!("avx2") && has!("fma") && has!("f16c"),
            #[cfg(all(target_arch = "aarch64", target_endian = "little", unix))]
            Self::Neon => true,
            other => other == Self::Portable,
        }
    }

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        ["avx512", "avx2", "neon", "portable"][self as usize]
    }

    /// The size of a register.
    pub(super) fn register_bytes(self) -> usize {
        [64, 32, 16, 8][self as usize]
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["AVX-512", "AVX2", "NEON", "the interpreter"][*self as usize])
    }
}
