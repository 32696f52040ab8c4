use super::{Error, Launch, Memory, Module, Trap};

/// Runs `body` in one block, and returns the buffer: a `u64` for each thread, at first 100 + its index.
///
/// `%r0` is the thread's index, `%rd1` its element of the buffer, `%r1` its eight bytes of shared
/// memory and `%r2` those of the thread that mirrors it. `%p0` holds in the first warp.
fn run(threads: u32, body: &str) -> Result<Vec<u64>, Error> {
    let last = threads - 1;
    let module = Module::parse(&format!(
        ".version 8.0
        .target sm_80
        .address_size 64
        .extern .shared .align 16 .b8 tile[];
        .visible .entry test(.param .align 8 .b8 args[8])
        .maxntid 64, 1, 1
        .minnctapersm 2
        {{
            .reg .pred %p<4>; .reg .b32 %r<8>; .reg .b64 %rd<8>; .reg .f32 %f<4>; .reg .f64 %fd<4>;
            ld.param.u64 %rd0, [args+0]; // the buffer
            cvta.to.global.u64 %rd0, %rd0;
            mov.u32 %r0, %tid.x;
            mad.wide.s32 %rd1, %r0, 8, %rd0;
            mov.u32 %r1, tile;
            mad.lo.s32 %r1, %r0, 8, %r1;
            sub.s32 %r2, {last}, %r0;
            shl.b32 %r2, %r2, 3;
            setp.lt.u32 %p0, %r0, 32;
            {body}
            ret;
        }}"
    ))?;
    let mut memory = Memory::default();
    let buffer = memory.alloc(
        (100..100 + u64::from(threads))
            .flat_map(u64::to_le_bytes)
            .collect(),
    );
    let args = &buffer.to_le_bytes();
    let launch = Launch {
        grid: [1; 3],
        block: [threads, 1, 1],
        shared_bytes: 8 * threads,
        args,
    };
    module.run("test", &launch, &mut memory)?;
    let bytes = memory.free(buffer).unwrap();
    Ok(bytes
        .as_chunks()
        .0
        .iter()
        .map(|&chunk| u64::from_le_bytes(chunk))
        .collect())
}

macro_rules! assert_traps {
    ($body:expr, $trap:pat) => {
        let outcome = run(64, &$body);
        assert!(
            matches!(outcome, Err(Error::Trap { trap: $trap, .. })),
            "{outcome:?}"
        );
    };
}

const PUBLISH: &str = "ld.global.nc.u64 %rd2, [%rd1]; st.shared.u64 [%r1], %rd2;";
const COPY: &str = "cp.async.ca.shared.global [%r1], [%rd1], 8; cp.async.commit_group;";
const MIRROR: &str = "ld.shared.u64 %rd2, [%r2]; st.global.u64 [%rd1], %rd2;";

fn mirrored() -> Vec<u64> {
    (100..164).rev().collect()
}

#[test]
fn arithmetic_follows_the_manual_at_its_edges() {
    let nan = "0d7FF8000000000000";
    let wide = [
        (
            "fma.rn.f64 %rd2, 0d3FF0000000000001, 0d3FEFFFFFFFFFFFFE, -1.0",
            (-f64::EPSILON * f64::EPSILON).to_bits(),
        ),
        ("min.f64 %rd2, 0.0, -0.0", 1 << 63),
        (&format!("max.f64 %rd2, {nan}, 2.0"), 2f64.to_bits()),
        ("copysign.f64 %rd2, -1.0, 3.0", (-3f64).to_bits()),
        ("cvt.rni.f64.f64 %rd2, 2.5", 2f64.to_bits()),
        ("cvt.rmi.s64.f64 %rd2, -0.5", u64::MAX),
        ("mul.wide.s32 %rd2, -2, 0x40000000", (-1i64 << 31) as u64),
        ("mul.hi.u64 %rd2, -1, -1", u64::MAX - 1),
        ("mov.b64 %rd2, {1, 2}", 1 | 2 << 32),
    ];
    for (instruction, expected) in wide {
        let body = format!("{instruction}; st.global.b64 [%rd1], %rd2;");
        assert_eq!(run(1, &body).unwrap(), [expected], "{instruction}");
    }
    let narrow = [
        ("shl.b32 %r3, 1, 32", 0),
        ("shr.s32 %r3, -8, 99", 0xffff_ffff),
        ("shr.u32 %r3, -8, 28", 15),
        ("rem.s32 %r3, -7, 4", 0xffff_fffd),
        ("clz.b32 %r3, 1", 31),
        ("cvt.rzi.s32.f64 %r3, 1e30", 0x7fff_ffff),
        (&format!("cvt.rzi.s32.f64 %r3, {nan}"), 0x8000_0000),
        ("cvt.rzi.s32.f32 %r3, 0f7FC00000", 0),
        ("min.NaN.f32 %r3, 0f7FC00000, 1.0", 0x7fff_ffff),
        (
            &format!("setp.ne.f64 %p1, {nan}, 1.0; selp.b32 %r3, 1, 0, %p1"),
            0,
        ),
        (
            &format!("setp.neu.f64 %p1, {nan}, 1.0; selp.b32 %r3, 1, 0, %p1"),
            1,
        ),
        ("mov.b64 {%r4, %r3}, 0x500000004", 5),
    ];
    for (instruction, expected) in narrow {
        let body = format!("{instruction}; st.global.v2.b32 [%rd1], {{%r3, 0}};");
        assert_eq!(run(1, &body).unwrap(), [expected], "{instruction}");
    }
}

#[test]
fn loops_and_guards_differ_by_thread() {
    let triangle = "mov.u32 %r3, 0;
        $top: add.s32 %r3, %r3, %r0; add.s32 %r0, %r0, -1; setp.le.s32 %p1, %r0, 0;
        @!%p1 bra $top;
        st.global.u32 [%rd1], %r3;";
    assert_eq!(run(5, triangle).unwrap(), [0, 1, 3, 6, 10]);
}

#[test]
fn stray_accesses_trap() {
    assert_traps!(
        "ld.global.f64 %fd0, [%rd1+8];",
        Trap::OutOfBounds { offset: 512, .. }
    );
    assert_traps!(
        "st.global.f64 [%rd1+-8], 1.0;",
        Trap::OutOfBounds { offset: -8, .. }
    );
    assert_traps!(
        "ld.shared.f64 %fd0, [%r1+8];",
        Trap::OutOfBounds { offset: 512, .. }
    );
    assert_traps!(
        "ld.param.u32 %r3, [args+8];",
        Trap::OutOfBounds { offset: 8, .. }
    );
    assert_traps!(
        "mov.b64 %rd2, 0; ld.global.u32 %r3, [%rd2];",
        Trap::Unmapped(0)
    );
    assert_traps!(
        "ld.global.v2.f64 {%fd0, %fd1}, [%rd1];",
        Trap::Misaligned { bytes: 16, .. }
    );
}

#[test]
fn an_unwritten_register_traps() {
    assert_traps!(
        "@%p0 mov.u32 %r3, 1; add.s32 %r3, %r3, 1;",
        Trap::Uninitialised(_)
    );
}

#[test]
fn unwritten_shared_memory_is_nan() {
    assert!(f64::from_bits(run(1, MIRROR).unwrap()[0]).is_nan());
}

#[test]
fn a_barrier_orders_shared_memory() {
    assert_eq!(
        run(64, &format!("{PUBLISH} bar.sync 0; {MIRROR}")).unwrap(),
        mirrored()
    );
    assert_traps!(format!("{PUBLISH} {MIRROR}"), Trap::Race { .. });
    assert_traps!(
        format!("{PUBLISH} bar.sync 0; {MIRROR} {PUBLISH}"),
        Trap::Race { .. }
    );
    assert_traps!(
        "st.shared.u32 [tile], %r0;",
        Trap::Race {
            action: "wrote",
            ..
        }
    );
    let last_reader_writes =
        "ld.shared.u32 %r3, [tile]; setp.eq.u32 %p1, %r0, 63; @%p1 st.shared.u32 [tile], 0;";
    assert_traps!(last_reader_writes, Trap::Race { action: "read", .. });
}

#[test]
fn a_named_barrier_orders_only_those_who_wait() {
    let (arrive, wait) = ("@%p0 bar.arrive 1, 64;", "@!%p0 bar.sync 1, 64;");
    let consumed = run(64, &format!("{PUBLISH} {arrive} {wait} @%p0 ret; {MIRROR}")).unwrap();
    assert_eq!(consumed[32..], mirrored()[32..]);
    assert_traps!(
        format!("{PUBLISH} {arrive} {wait} {MIRROR}"),
        Trap::Race { .. }
    );
    assert_traps!(
        format!("{PUBLISH} @%p0 bar.sync 1, 32; @!%p0 bar.sync 2, 32; {MIRROR}"),
        Trap::Race { .. }
    );
}

#[test]
fn a_copy_needs_its_wait_and_then_a_barrier() {
    let wait = "cp.async.wait_group 0;";
    assert_eq!(
        run(64, &format!("{COPY} {wait} bar.sync 0; {MIRROR}")).unwrap(),
        mirrored()
    );
    assert_traps!(
        format!("{COPY} bar.sync 0; {MIRROR}"),
        Trap::CopyInFlight { .. }
    );
    assert_traps!(
        format!("{COPY} cp.async.wait_group 1; bar.sync 0; {MIRROR}"),
        Trap::CopyInFlight { .. }
    );
    assert_traps!(format!("{COPY} {wait} {MIRROR}"), Trap::Race { .. });
}

#[test]
fn shuffles_and_atomics_sum_a_block() {
    let steps = [16, 8, 4, 2, 1]
        .map(|n| format!("shfl.sync.bfly.b32 %r3, %r0, {n}, 31, -1; add.s32 %r0, %r0, %r3;"));
    let finish = "setp.eq.u32 %p1, %laneid, 0; @%p1 red.global.add.u32 [%rd0], %r0;";
    assert_eq!(
        run(64, &(steps.concat() + finish)).unwrap()[0],
        100 + 63 * 64 / 2
    );
    let down = "shfl.sync.down.b32 %r3, %r0, 1, 31, -1; st.global.u32 [%rd1], %r3;";
    assert_eq!(run(64, down).unwrap()[30..33], [31, 31, 33]);
}

#[test]
fn votes_span_one_warp() {
    let vote = |mode| {
        let body = format!(
            "setp.lt.u32 %p1, %r0, 33; vote.sync.{mode}.pred %p2, %p1, -1; @%p2 st.global.u32 [%rd1], 1;"
        );
        let result = run(64, &body).unwrap();
        [result[0], result[63]]
    };
    assert_eq!((vote("any"), vote("all")), ([1, 1], [1, 163]));
}

#[test]
fn hangs_trap() {
    assert_traps!("@%p0 bar.sync 0; @!%p0 bar.sync 1;", Trap::Deadlock);
    assert_traps!(
        "setp.eq.u32 %p1, %r0, 0; @%p1 bar.sync 0; bar.sync 0;",
        Trap::Deadlock
    );
    assert_traps!("forever: bra.uni forever;", Trap::Runaway);
}

#[test]
fn what_is_not_simulated_is_refused() {
    for (body, reason) in [
        ("sin.approx.f32 %f0, 1.0;", "unknown instruction `sin`"),
        ("add.f64 %fd0, 1.0, 1.0;", "`.rn`"),
        ("add.rn.ftz.f32 %f0, 1.0, 1.0;", "`.ftz`"),
        ("mov.u32 %r8, 0;", "`%r8` is not declared"),
        ("mov.u32 %rd2, 0;", "has 64 bits"),
        ("bra nowhere;", "no such label"),
    ] {
        let message = run(1, body).unwrap_err().to_string();
        assert!(
            message.contains(reason) && message.contains("line 19"),
            "{message}"
        );
    }
    assert!(matches!(run(65, ""), Err(Error::Launch { .. })));
}
