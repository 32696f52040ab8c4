//! The fixed PTX kernels on the simulator, against plain loops and the host's accumulators.

use crate::sim::{Launch, Memory, Module};
use alfven_codegen::ptx_support::{self, conclude, copy};
use alfven_codegen::{BoxCopy, Strided};
use alfven_ir::{Finish, Reduction, Scalar, Type, accumulator};
use fastrand::Rng;

fn launch(entry: &str, blocks: u32, threads: u32, args: &[u8], memory: &mut Memory) {
    let launch = Launch {
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        shared_bytes: 0,
        args,
    };
    let module = Module::parse(&ptx_support::module()).unwrap_or_else(|error| panic!("{error}"));
    module
        .run(entry, &launch, memory)
        .unwrap_or_else(|error| panic!("{error}"));
}

/// Runs copies between new buffers of random bytes, and returns how many launches that took.
fn check_copies(random: &mut Rng, sizes: &[[usize; 3]], element_bytes: usize) -> usize {
    let mut buffers: Vec<Vec<u8>> = Vec::new();
    let mut corner = |[nx, ny, nz]: [usize; 3]| {
        let row = nx + random.usize(..4);
        let (offset, plane) = (random.usize(..9), row * (ny + random.usize(..3)));
        let len = offset + nx + (ny - 1) * row + (nz - 1) * plane;
        buffers.push((0..len * element_bytes).map(|_| random.u8(..)).collect());
        Strided {
            buffer: buffers.len() - 1,
            offset,
            pitch: [row, plane],
        }
    };
    let transfer = |&size| BoxCopy {
        to: corner(size),
        from: corner(size),
        size,
    };
    let transfers: Vec<_> = sizes.iter().map(transfer).collect();

    let mut memory = Memory::default();
    let addresses: Vec<u64> = buffers
        .iter()
        .map(|bytes| memory.alloc(bytes.clone()))
        .collect();
    let batches = copy::CopyBatch::plan(&transfers, element_bytes);
    for batch in &batches {
        let args = batch.parameters(memory.alloc(batch.table()), |buffer| addresses[buffer]);
        launch(
            &copy::entry(element_bytes),
            batch.blocks(),
            copy::BLOCK_THREADS,
            &args,
            &mut memory,
        );
    }

    for BoxCopy { from, to, size } in transfers {
        for (y, z) in (0..size[1]).flat_map(|y| (0..size[2]).map(move |z| (y, z))) {
            let [source, target] = [from, to].map(|at| {
                let start = at.offset + y * at.pitch[0] + z * at.pitch[1];
                start * element_bytes..(start + size[0]) * element_bytes
            });
            let row = buffers[from.buffer][source].to_vec();
            buffers[to.buffer][target].copy_from_slice(&row);
        }
    }
    for (expected, address) in buffers.iter().zip(addresses) {
        assert!(memory.bytes(address, expected.len()).unwrap() == expected);
    }
    batches.len()
}

#[test]
fn boxes_of_any_shape_are_copied_in_one_launch() {
    let sizes = [
        [3, 17, 19],
        [1, 1, 1],
        [300, 3, 2],
        [16, 16, 1],
        [257, 1, 1],
        [1, 1, 70],
    ];
    for element_bytes in [4, 8] {
        assert_eq!(
            check_copies(&mut Rng::with_seed(1), &sizes, element_bytes),
            1
        );
    }
}

#[test]
fn a_list_may_use_any_number_of_buffers() {
    assert_eq!(
        check_copies(&mut Rng::with_seed(2), &[[2, 1, 2]; 130], 8),
        2
    );
    assert_eq!(check_copies(&mut Rng::with_seed(2), &[], 8), 0);
}

/// A value near `like`, so that sums cancel and tie, or an edge value, or any value.
fn value(random: &mut Rng, ty: Type, like: u64) -> Scalar {
    const EDGES: [f64; 10] = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        5e-324,
        f64::MAX,
        f64::MIN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    let sign = u64::from(random.bool()) << (8 * ty.bytes() - 1);
    let bits = match random.u32(..12) {
        0 => return Scalar::from(EDGES[random.usize(..EDGES.len())]).convert(ty),
        1 => random.u64(..),
        2..5 => like,
        5..8 => (like >> 52).saturating_sub(random.u64(..110)) << 52,
        _ => like ^ random.u64(..) >> random.u32(6..64),
    };
    Scalar::from_bits(ty, bits ^ sign)
}

fn check_conclusion(
    random: &mut Rng,
    kind: Reduction,
    ty: Type,
    finish: Finish<Scalar>,
    count: u32,
) {
    let bytes_of = |scalar: Scalar| scalar.bits().to_le_bytes().into_iter().take(ty.bytes());
    let (mut sums, mut olds, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..count {
        let like = random.u64(..) >> [0, 0, 0, 7, 12, 50][random.usize(..6)];
        let mut words = vec![0; accumulator::words(kind, ty)];
        for _ in 0..random.u32(..6) {
            accumulator::add(kind, &mut words, value(random, ty, like));
        }
        if words.len() > 1 && random.u32(..4) == 0 {
            // As if each value had come many times, and then been carried.
            let times = random.u64(1..1 << 28);
            words
                .iter_mut()
                .for_each(|word| *word = word.wrapping_mul(times));
            if random.bool() {
                accumulator::normalise(&mut words);
            }
        }
        let (total, old) = (
            accumulator::total(kind, ty, &words),
            value(random, ty, like),
        );
        expected.push(accumulator::finish(finish, total, old).bits());
        olds.extend(bytes_of(old));
        sums.extend(words.into_iter().flat_map(u64::to_le_bytes));
    }

    let mut memory = Memory::default();
    let (accumulators, target) = (memory.alloc(sums.clone()), memory.alloc(olds.clone()));
    let arguments = conclude::ConcludeArguments {
        kind,
        ty,
        finish,
        accumulators,
        target,
        count,
    };
    launch(
        conclude::ENTRY,
        arguments.blocks(),
        conclude::BLOCK_THREADS,
        &arguments.bytes(),
        &mut memory,
    );

    let results = memory.bytes(target, olds.len()).unwrap().chunks(ty.bytes());
    for (nth, (bytes, expected)) in results.zip(expected).enumerate() {
        let bits = bytes
            .iter()
            .rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        assert_eq!(
            bits, expected,
            "accumulator {nth} of {kind:?}, {ty}, {finish:?}"
        );
    }
    assert!(
        memory
            .bytes(accumulators, sums.len())
            .unwrap()
            .iter()
            .all(|&byte| byte == 0)
    );
}

#[test]
fn every_reduction_concludes_with_the_bits_of_the_host() {
    let random = &mut Rng::with_seed(3);
    for ty in [Type::Int, Type::Long, Type::F32, Type::F64] {
        let operand = |value: f64| Scalar::from(value).convert(ty);
        let divisions = [3.0, 0.0, -1.0].map(|divisor| Finish::Over(operand(divisor)));
        let others = [
            Finish::Total,
            Finish::AddedToOld,
            Finish::RootOfTimes(operand(7.3)),
        ];
        for kind in [Reduction::Sum, Reduction::Min, Reduction::Max] {
            for finish in divisions.into_iter().chain(others) {
                check_conclusion(random, kind, ty, finish, 70);
            }
        }
    }
}

#[test]
fn sums_of_floats_are_rounded_as_on_the_host() {
    check_conclusion(
        &mut Rng::with_seed(4),
        Reduction::Sum,
        Type::F64,
        Finish::Total,
        10_000,
    );
}
