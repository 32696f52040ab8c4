//! The driver layer on a real GPU: `cargo test -p alfven --features cuda cuda -- --ignored`.

use super::*;
use crate::backend::Strided;
use alfven_ir::{Finish, Reduction, Scalar, Type, accumulator};

fn read(gpu: &mut Cuda, stream: Stream, buffer: &Buffer) -> Result<Vec<u8>> {
    let mut bytes = vec![0xff; buffer.len()];
    gpu.download(stream, buffer, &mut bytes).map(|()| bytes)
}

fn filled(gpu: &mut Cuda, bytes: &[u8]) -> Result<Buffer> {
    let buffer = gpu.allocate(bytes.len())?;
    gpu.upload(Stream::MAIN, bytes, &buffer).map(|()| buffer)
}

#[test]
fn a_missing_gpu_is_an_error_that_says_why() {
    let message = Cuda::new(1000).err().expect("no such GPU").to_string();
    let causes = [
        "no NVIDIA driver",
        "stub library",
        "no CUDA GPU",
        "there is no GPU 1000",
    ];
    assert!(
        causes.iter().any(|cause| message.contains(cause)),
        "{message}"
    );
}

#[test]
#[ignore = "needs a GPU"]
fn the_report_describes_the_gpu() -> Result<()> {
    let report = Cuda::new(0)?.report()?;
    println!("{report}");
    let gpu = report.gpu.as_ref().expect("it is a GPU");
    assert_eq!((gpu.uuid, gpu.warp_size), (driver::device_uuids()?[0], 32));
    assert!(gpu.peak_bandwidth_gib() > 10.0 && report.free_memory < report.total_memory);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn failures_name_their_cause_and_leave_the_gpu_usable() -> Result<()> {
    let mut gpu = Cuda::new(0)?;
    let message = gpu.allocate(1 << 44).expect_err("too much").to_string();
    assert!(
        message.contains("17592186044416 bytes are needed"),
        "{message}"
    );
    let ptx = alfven_codegen::ptx_support::module();
    let message = gpu
        .device
        .assemble(&ptx.replace("6.3", "99.9"))
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("too old") && message.contains("99.9"),
        "{message}"
    );

    let cubin = std::thread::scope(|scope| scope.spawn(|| gpu.device.assemble(&ptx)).join());
    let probe = gpu.device.load(
        &cubin.unwrap()?,
        alfven_codegen::ptx_support::PROBE,
        60 << 10,
    )?;
    assert!(probe.resident_blocks(256, 60 << 10)? > 0 && probe.local_bytes == 0);
    let (start, end) = (
        driver::Event::timed(&gpu.device)?,
        driver::Event::timed(&gpu.device)?,
    );
    start.record(&gpu.streams[0])?;
    // SAFETY: it has no parameter and touches nothing.
    unsafe { probe.launch(&gpu.streams[0], [[9, 1, 1], [256, 1, 1]], 60 << 10, &[], []) }?;
    end.record(&gpu.streams[0])?;
    assert!(end.milliseconds_since(&start)? > 0.0 && end.is_reached()?);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_box_of_70000_planes_reaches_staging_memory_whole() -> Result<()> {
    let mut gpu = Cuda::new(0)?;
    let size = [3, 4, 70_000];
    let data: Vec<u8> = (0..5 * 4 * 70_000u64).flat_map(u64::to_le_bytes).collect();
    let (field, staging) = (
        filled(&mut gpu, &data)?,
        gpu.allocate_staging(data.len() / 5 * 3)?,
    );
    let from = Strided {
        buffer: 0,
        offset: 1,
        pitch: [5, 20],
    };
    let list = gpu.prepare_copies(
        &[BoxCopy {
            from,
            to: Strided::packed(1, 0, size),
            size,
        }],
        8,
    )?;
    let stream = gpu.create_stream(true)?;
    gpu.run_copies(stream, list, &[&field, &staging])?;
    let expected: Vec<u8> = data
        .chunks(40)
        .flat_map(|row| &row[8..32])
        .copied()
        .collect();
    assert!(read(&mut gpu, stream, &staging)? == expected);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn sums_conclude_as_on_the_host() -> Result<()> {
    let mut gpu = Cuda::new(0)?;
    let (kind, ty, finish) = (Reduction::Sum, Type::F64, Finish::Over(Scalar::from(3.0)));
    let (mut sums, mut expected) = (Vec::new(), Vec::new());
    for exponent in -330..310 {
        let mut words = vec![0; accumulator::words(kind, ty)];
        for term in [1.1, -2.3e-9, -f64::from(exponent % 3)] {
            accumulator::add_float(&mut words, term * 10f64.powf(exponent.into()));
        }
        let total = accumulator::total(kind, ty, &words);
        expected.extend(
            accumulator::finish(finish, total, total)
                .bits()
                .to_le_bytes(),
        );
        sums.extend(words.into_iter().flat_map(u64::to_le_bytes));
    }
    let (accumulators, target) = (&filled(&mut gpu, &sums)?, &gpu.allocate(expected.len())?);
    gpu.conclude(
        Stream::MAIN,
        &[Conclusion {
            kind,
            ty,
            finish,
            accumulators: accumulators.clone(),
            target: target.clone(),
        }],
    )?;
    assert!(read(&mut gpu, Stream::MAIN, target)? == expected);
    assert!(read(&mut gpu, Stream::MAIN, accumulators)? == vec![0; sums.len()]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn two_back_ends_of_one_process_share_memory_and_events() -> Result<()> {
    let (mut owner, mut peer) = (Cuda::new(0)?, Cuda::new(0)?);
    let (heap, heap_handle) = owner.allocate_shared(300)?;
    let (written, event_handle) = owner.create_shared_event()?;
    let (mapped, ready) = (
        peer.open_buffer(&heap_handle, 300)?,
        peer.open_event(&event_handle)?,
    );
    let sevens = filled(&mut owner, &[7; 100])?;
    owner.copy(Stream::MAIN, &sevens, &heap.slice(100, 100))?;
    owner.record(Stream::MAIN, written)?;
    peer.wait_for(Stream::MAIN, ready)?;
    assert_eq!(
        read(&mut peer, Stream::MAIN, &mapped)?,
        [[0; 100], [7; 100], [0; 100]].concat()
    );
    assert!(peer.has_reached(ready)?);
    drop((owner, peer, heap));
    std::thread::spawn(|| drop((mapped, sevens)))
        .join()
        .unwrap();
    Ok(())
}
