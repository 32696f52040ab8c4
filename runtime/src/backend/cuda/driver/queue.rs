//! Streams, the copies that they queue, and events.

use super::replay::Replay;
use super::status::{Status, call};
use super::{Gpu, IpcHandle, Opaque};
use crate::Result;
use crate::backend::Buffer;
use cust::sys::{
    CUevent_flags::*, CUevent_st, CUipcEventHandle, CUstream, CUstream_flags, CUstream_st,
};
use std::ffi::c_char;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A queue of work that never waits for the default stream.
#[derive(Debug)]
pub(crate) struct Stream {
    raw: Opaque<CUstream_st>,
    replay: Mutex<Replay>,
    device: Gpu,
}

impl Stream {
    /// An urgent stream has the highest priority, and any other the lowest.
    pub fn new(device: &Gpu, urgent: bool) -> Result<Self> {
        device.enter()?;
        let (mut least, mut greatest, mut raw) = (0, 0, std::ptr::null_mut());
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: they write two integers and one handle.
        unsafe {
            call!(cuCtxGetStreamPriorityRange(&mut least, &mut greatest))
                .check("ask for the stream priorities")?;
            let priority = if urgent { greatest } else { least };
            call!(cuStreamCreateWithPriority(&mut raw, flags, priority))
                .check("create a stream")?;
        }
        Ok(Stream {
            raw: Opaque(raw),
            replay: Mutex::default(),
            device: device.clone(),
        })
    }

    /// Blocks until it is idle. A fault in an earlier kernel shows here.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { call!(cuStreamSynchronize(self.enter()?)) }
            .check(format_args!("finish the work queued on {}", self.device))
    }

    /// Makes later work wait for the event's latest record.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: the stream and the event are alive.
        unsafe { call!(cuStreamWaitEvent(self.enter()?, event.raw.0, 0)) }
            .check("wait for an event")
    }

    /// Queues the filling of device memory with zeros.
    pub fn clear(&self, buffer: &Buffer) -> Result<()> {
        if buffer.len() == 0 {
            return Ok(());
        }
        // SAFETY: the range is the buffer's, and memory waits for the device before it is freed.
        unsafe {
            call!(cuMemsetD8Async(
                buffer.address(),
                0,
                buffer.len(),
                self.enter()?
            ))
        }
        .check("clear GPU memory")
    }

    /// Queues a copy between buffers of one length, each on a device or page-locked.
    pub fn copy(&self, from: &Buffer, to: &Buffer) -> Result<()> {
        assert_eq!(from.len(), to.len());
        if to.len() == 0 {
            return Ok(());
        }
        // SAFETY: the ranges are the buffers', and memory waits for the device before it is freed.
        unsafe {
            call!(cuMemcpyAsync(
                to.address(),
                from.address(),
                to.len(),
                self.enter()?
            ))
        }
        .check("copy GPU memory")
    }

    /// Fills a buffer in stream order, and waits until the data has arrived.
    pub fn upload(&self, data: &[u8], to: &Buffer) -> Result<()> {
        assert_eq!(data.len(), to.len());
        if !data.is_empty() {
            let from = data.as_ptr().expose_provenance() as u64;
            // SAFETY: the lengths agree, and `data` stays borrowed until the stream is idle.
            unsafe { call!(cuMemcpyAsync(to.address(), from, data.len(), self.enter()?)) }
                .check("copy to the GPU")?;
        }
        self.synchronize()
    }

    /// Reads a buffer in stream order, and waits until the data has arrived.
    pub fn download(&self, from: &Buffer, data: &mut [u8]) -> Result<()> {
        assert_eq!(data.len(), from.len());
        if !data.is_empty() {
            let to = data.as_mut_ptr().expose_provenance() as u64;
            // SAFETY: the lengths agree, and `data` stays borrowed until the stream is idle.
            unsafe { call!(cuMemcpyAsync(to, from.address(), data.len(), self.enter()?)) }
                .check("copy from the GPU")?;
        }
        self.synchronize()
    }

    /// See [`crate::backend::Backend::hold_launches`].
    pub fn hold_launches(&self, holds: bool) -> Result<()> {
        let mut replay = self.replay();
        let must_release = replay.holds && (!holds || replay.has_enough());
        replay.holds = holds;
        drop(replay);
        if must_release {
            self.enter().map(drop)
        } else {
            Ok(())
        }
    }

    /// How many graphs it has launched.
    pub fn replays(&self) -> u64 {
        self.replay().replays
    }

    pub(super) fn replay(&self) -> MutexGuard<'_, Replay> {
        self.replay.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes its context current, queues the launches that it holds, and gives the driver's handle.
    pub(super) fn enter(&self) -> Result<CUstream> {
        self.device.enter()?;
        // SAFETY: the stream is alive, and its context has just been made current.
        unsafe { self.replay().release(&self.device, self.raw.0) }.map(|()| self.raw.0)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Ok(raw) = self.enter() {
            // SAFETY: nothing uses the handle again, and the driver lets queued work finish.
            unsafe { call!(cuStreamDestroy_v2(raw)) }.ignore();
        }
    }
}

/// A point in a stream. It counts as reached until it is recorded.
#[derive(Debug)]
pub(crate) struct Event {
    raw: Opaque<CUevent_st>,
    device: Gpu,
}

impl Event {
    /// One that only orders work, which is the cheapest kind.
    pub fn new(device: &Gpu) -> Result<Self> {
        Self::with_flags(device, CU_EVENT_DISABLE_TIMING as u32)
    }

    /// One that notes when it was reached.
    pub fn timed(device: &Gpu) -> Result<Self> {
        Self::with_flags(device, CU_EVENT_DEFAULT as u32)
    }

    /// One that other processes can import, with their handle to it.
    pub fn exported(device: &Gpu) -> Result<(Self, IpcHandle)> {
        let flags = CU_EVENT_DISABLE_TIMING as u32 | CU_EVENT_INTERPROCESS as u32;
        let event = Self::with_flags(device, flags)?;
        let mut handle = CUipcEventHandle { reserved: [0; 64] };
        // SAFETY: the event is alive, and it writes one handle.
        unsafe { call!(cuIpcGetEventHandle(&mut handle, event.raw.0)) }
            .check_available("share an event between processes")?;
        Ok((event, handle.reserved.map(|byte| byte.to_ne_bytes()[0])))
    }

    /// Opens another process's event, which must outlive the use of this one.
    pub fn import(device: &Gpu, handle: IpcHandle) -> Result<Self> {
        device.enter()?;
        let reserved = handle.map(|byte| c_char::from_ne_bytes([byte]));
        let mut raw = std::ptr::null_mut();
        // SAFETY: the driver checks the bytes, and writes one handle.
        unsafe {
            call!(cuIpcOpenEventHandle(
                &mut raw,
                CUipcEventHandle { reserved }
            ))
        }
        .check_available("open the event of another process")?;
        Ok(Event {
            raw: Opaque(raw),
            device: device.clone(),
        })
    }

    /// Puts it at the present end of a stream of its own device.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the event and the stream are alive.
        unsafe { call!(cuEventRecord(self.raw.0, stream.enter()?)) }.check("record an event")
    }

    /// Whether its latest record has been reached. It does not block.
    pub fn is_reached(&self) -> Result<bool> {
        self.device.enter()?;
        // SAFETY: the event is alive.
        match unsafe { call!(cuEventQuery(self.raw.0)) } {
            Status::NOT_READY => Ok(false),
            status => status.check("poll an event").map(|()| true),
        }
    }

    /// The milliseconds from `start` to this event, after waiting for it. Both are timed and recorded.
    pub fn milliseconds_since(&self, start: &Event) -> Result<f32> {
        self.device.enter()?;
        let mut elapsed = 0.0;
        // SAFETY: the events are alive, and it writes one float.
        unsafe {
            call!(cuEventSynchronize(self.raw.0)).check("wait for an event")?;
            call!(cuEventElapsedTime(&mut elapsed, start.raw.0, self.raw.0))
                .check("read a timer")?;
        }
        Ok(elapsed)
    }

    fn with_flags(device: &Gpu, flags: u32) -> Result<Self> {
        device.enter()?;
        let mut raw = std::ptr::null_mut();
        // SAFETY: it writes one handle.
        unsafe { call!(cuEventCreate(&mut raw, flags)) }.check("create an event")?;
        Ok(Event {
            raw: Opaque(raw),
            device: device.clone(),
        })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.device.enter().is_ok() {
            // SAFETY: nothing uses the handle again, and the driver lets a pending record finish.
            unsafe { call!(cuEventDestroy_v2(self.raw.0)) }.ignore();
        }
    }
}
