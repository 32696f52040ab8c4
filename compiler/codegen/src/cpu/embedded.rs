//! Kernels that are compiled with a user's crate, for every instruction set and any grid.

use super::InstructionSet;
use super::lanes::task::Kernel;
use super::writer::{self, Function};
use alfven_ir::Routine;

/// Names the code of a routine's kernel, in the same way on every machine.
pub fn fingerprint(routine: &Routine) -> u128 {
    let text = format!("{}\n{}", routine.precision.real(), routine.body);
    xxhash_rust::xxh3::xxh3_128(text.as_bytes())
}

/// An expression of type [`EmbeddedKernels`]: a call of [`crate::cpu_kernels`], which the user's
/// crate reaches at `macro_path`. The text itself holds no `unsafe`.
pub fn embed(routines: &[Routine], macro_path: &str) -> String {
    let item = |name: String, function: &Function| {
        format!(
            "{name} [{}] {{\n{}}}\n",
            function.signature, function.statements
        )
    };
    let (mut fingerprints, mut rare, mut kernels) = (Vec::new(), Vec::new(), String::new());
    for routine in routines {
        let fingerprint = fingerprint(routine);
        if !fingerprints.contains(&fingerprint) {
            let name = format!("kernel_{}", fingerprints.len());
            kernels += &item(name, &writer::kernel(routine, None, &mut rare));
            fingerprints.push(fingerprint);
        }
    }
    let rare = rare
        .iter()
        .enumerate()
        .map(|(number, function)| item(format!("rare_{number}"), function));
    let fingerprints = fingerprints
        .iter()
        .map(|fingerprint| format!("{fingerprint:#034x},\n"));
    let (rare, fingerprints): (String, String) = (rare.collect(), fingerprints.collect());
    format!("{macro_path}! {{\n[\n{fingerprints}]\n{{\n{kernels}}}\n{{\n{rare}}}\n}}")
}

/// The kernels of one model in a user's program.
#[derive(Clone, Copy, Default)]
pub struct EmbeddedKernels {
    fingerprints: &'static [u128],
    /// For each instruction set, a kernel for each fingerprint.
    versions: &'static [(InstructionSet, &'static [Kernel])],
    is_optimised: Option<fn() -> bool>,
}

impl EmbeddedKernels {
    /// For [`crate::cpu_kernels`].
    ///
    /// # Safety
    /// Each kernel must be what [`embed`] wrote for its fingerprint, on the lanes of its set.
    pub const unsafe fn new(
        fingerprints: &'static [u128],
        versions: &'static [(InstructionSet, &'static [Kernel])],
        is_optimised: fn() -> bool,
    ) -> Self {
        EmbeddedKernels {
            fingerprints,
            versions,
            is_optimised: Some(is_optimised),
        }
    }

    /// Whether there is no kernel.
    pub fn is_empty(&self) -> bool {
        self.fingerprints.is_empty()
    }

    /// The kernel for a routine, if there is one.
    pub fn find(&self, routine: &Routine, set: InstructionSet) -> Option<Kernel> {
        let (_, kernels) = self.versions.iter().find(|(version, _)| *version == set)?;
        let wanted = fingerprint(routine);
        Some(
            kernels[self
                .fingerprints
                .iter()
                .position(|&known| known == wanted)?],
        )
    }

    /// Whether the crate that holds them was compiled with optimisation.
    pub fn is_optimised(&self) -> bool {
        self.is_optimised.is_none_or(|probe| probe())
    }
}

/// Whether the calling crate is optimised. No `cfg` tells that, but only an optimised crate inlines
/// a function that merely asks for it, and then no call moves the stack pointer.
#[inline(always)]
pub fn caller_is_optimised() -> bool {
    #[inline(always)]
    fn stack_pointer() -> usize {
        #[allow(unused_mut, unused_assignments)]
        let mut pointer = 0;
        // SAFETY: either instruction only copies a register.
        #[allow(unused_unsafe)]
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, preserves_flags));
        }
        pointer
    }
    #[inline]
    fn stack_pointer_of_a_callee() -> usize {
        stack_pointer()
    }
    stack_pointer() == stack_pointer_of_a_callee()
}

/// Compiles what [`cpu::embed`](crate::cpu::embed) wrote, once for each instruction set of the target.
#[macro_export]
macro_rules! cpu_kernels {
    ($fingerprints:tt $kernels:tt $rare:tt) => {{
        #[cfg(target_arch = "x86_64")]
        $crate::cpu_kernels!(avx512 target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,bmi2"), $kernels $rare);
        #[cfg(target_arch = "x86_64")]
        $crate::cpu_kernels!(avx2 target_feature(enable = "avx2,fma"), $kernels $rare);
        #[cfg(target_arch = "aarch64")]
        $crate::cpu_kernels!(neon target_feature(enable = "neon"), $kernels $rare);
        #[cfg(not(target_arch = "aarch64"))]
        $crate::cpu_kernels!(portable allow(unused), $kernels $rare);
        fn is_optimised() -> bool {
            $crate::cpu::caller_is_optimised()
        }
        const VERSIONS: &[($crate::cpu::InstructionSet, &[$crate::cpu::lanes::task::Kernel])] = &[
            #[cfg(target_arch = "x86_64")]
            ($crate::cpu::InstructionSet::Avx512, avx512::KERNELS),
            #[cfg(target_arch = "x86_64")]
            ($crate::cpu::InstructionSet::Avx2, avx2::KERNELS),
            #[cfg(target_arch = "aarch64")]
            ($crate::cpu::InstructionSet::Neon, neon::KERNELS),
            #[cfg(not(target_arch = "aarch64"))]
            ($crate::cpu::InstructionSet::Portable, portable::KERNELS),
        ];
        // SAFETY: `embed` lists fingerprints and kernels in the same order.
        unsafe { $crate::cpu::EmbeddedKernels::new(&$fingerprints, VERSIONS, is_optimised) }
    }};
    (
        $set:ident $features:meta,
        { $($kernel:ident [$($signature:tt)*] $body:tt)* }
        { $($rare:ident [$($rare_signature:tt)*] $rare_body:tt)* }
    ) => {
        #[allow(unused, unused_results, trivial_numeric_casts, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
        mod $set {
            use $crate::cpu::lanes::{memory::*, task::*, $set::*};
            pub(super) const KERNELS: &[Kernel] = &[$($kernel),*];
            $(#[$features] unsafe extern "C" fn $kernel $($signature)* { unsafe $body })*
            $(#[$features] #[cold] #[inline(never)] unsafe fn $rare $($rare_signature)* { unsafe $rare_body })*
        }
    };
}
