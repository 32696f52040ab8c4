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
    /// None in particular.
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
                has!("avx512f")
                    && has!("avx512dq")
                    && has!("avx512bw")
                    && has!("avx512vl")
                    && has!("bmi2")
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => has!("avx2") && has!("fma"),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => std::arch::is_aarch64_feature_detected!("neon"),
            other => other == Self::Portable,
        }
    }

    /// Its name in lower case, which is also that of its module in [`super::lanes`].
    pub fn name(self) -> &'static str {
        ["avx512", "avx2", "neon", "portable"][self as usize]
    }

    /// The size of a register.
    pub fn register_bytes(self) -> usize {
        [64, 32, 16, 8][self as usize]
    }

    /// The number of vector registers.
    pub fn registers(self) -> usize {
        [32, 16, 32, 16][self as usize]
    }

    pub(super) fn target_features(self) -> Option<&'static str> {
        match self {
            Self::Avx512 => Some("avx512f,avx512dq,avx512bw,avx512vl,bmi2"),
            Self::Avx2 => Some("avx2,fma"),
            Self::Neon => Some("neon"),
            Self::Portable => None,
        }
    }

    pub(super) fn library(self) -> &'static str {
        match self {
            Self::Avx512 => include_str!("lanes/avx512.rs"),
            Self::Avx2 => include_str!("lanes/avx2.rs"),
            Self::Neon => include_str!("lanes/neon.rs"),
            Self::Portable => include_str!("lanes/portable.rs"),
        }
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["AVX-512", "AVX2", "NEON", "portable code"][*self as usize])
    }
}
