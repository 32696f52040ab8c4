//! The code keeps the form that makes it fast. That of x86-64 is decoded again, whether or not this
//! processor can run it.

use super::crowded::crowded;
use alfven_codegen::cpu::{self, InstructionSet, MachineCode};
use alfven_frontend::{Input, Options};
use alfven_ir::{Layout, Routine};

fn mhd_stage(set: InstructionSet) -> MachineCode {
    let text = include_str!("../../../../examples/mhd/model.ac");
    let compiled = alfven_frontend::compile(&Input::text(text), &Options::default());
    let model = compiled.unwrap().model;
    let kernel = model.kernels.iter().find(|kernel| kernel.name == "stage_1");
    let routine = Routine::new("stage", model.precision, &kernel.unwrap().body);
    let layout = Layout::new([128; 3], [3; 3], model.precision).unwrap();
    cpu::compile(&routine, &layout, set).unwrap()
}

#[test]
fn mhd_takes_two_passes_and_spills_little() {
    let program = mhd_stage(InstructionSet::Neon);
    assert_eq!(program.passes.len(), 2);
    let [held, spilled] = [program.held_bytes, program.spilled_bytes].map(|bytes| bytes / 16);
    assert!(held <= 20 && spilled <= 8, "{held} held, {spilled} spilled");
}

#[test]
fn the_work_of_compiling_is_in_proportion_to_the_kernel() {
    let [short, long] = [1500, 12_000].map(|steps| {
        let trial = crowded(0, steps);
        let (routine, layout) = (trial.routine(), trial.geometry.layout);
        let work = allocation_counter::measure(|| {
            cpu::compile(&routine, &layout, InstructionSet::Neon).unwrap();
        });
        let counts = [work.count_total, work.bytes_total];
        counts.map(|count| count as f64 / routine.body.insts.len() as f64)
    });
    for (short, long) in short.into_iter().zip(long) {
        assert!(
            long < 1.25 * short,
            "{short} and {long} for each instruction"
        );
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::*;
    use alfven_tests::trial;
    use iced_x86::{CpuidFeature::*, Decoder, DecoderOptions, Instruction, Register};

    fn decoded(program: &MachineCode) -> Vec<Instruction> {
        let decoder = Decoder::new(64, &program.code, DecoderOptions::NONE);
        decoder.into_iter().collect()
    }

    #[test]
    fn code_needs_only_its_instruction_set_and_holds_no_address() {
        let plain = [X64, INTEL8086, INTEL186, INTEL386, CMOV, SSE, AVX];
        let generated = (0..8).flat_map(|seed| [trial::random(seed), crowded(seed, 100)]);
        let trials = Vec::from_iter(trial::tables().into_iter().chain(generated));
        for (set, features) in [
            (InstructionSet::Avx2, &[AVX2, FMA, F16C][..]),
            (
                InstructionSet::Avx512,
                &[AVX512F, AVX512DQ, AVX512BW, AVX512VL],
            ),
        ] {
            for trial in &trials {
                let code =
                    decoded(&cpu::compile(&trial.routine(), &trial.geometry.layout, set).unwrap());
                let starts = Vec::from_iter(code.iter().map(Instruction::ip));
                for inst in &code {
                    let is_allowed = |need| plain.contains(need) || features.contains(need);
                    let goal = inst.near_branch_target();
                    assert!(
                        !inst.is_invalid()
                            && inst.cpuid_features().iter().all(is_allowed)
                            && inst.memory_base() != Register::RIP
                            && starts.binary_search(&goal).is_ok(),
                        "{:?} in {trial} with {set}",
                        inst.code()
                    );
                }
            }
        }
    }

    #[test]
    fn mhd_is_mostly_arithmetic_on_whole_registers() {
        for (set, bytes, most) in [
            (InstructionSet::Avx2, 32, 2000),
            (InstructionSet::Avx512, 64, 2000),
        ] {
            let code = decoded(&mhd_stage(set));
            let is_fused = |inst: &&Instruction| {
                format!("{:?}", inst.mnemonic()).contains("madd")
                    && inst.op0_register().size() == bytes
            };
            assert!(code.iter().filter(is_fused).count() > 200);
            assert!(code.len() < most, "{} instructions with {set}", code.len());
        }
    }
}
