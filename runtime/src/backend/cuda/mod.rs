//! The CUDA back end.
//!
//! [`driver`] wraps NVIDIA's driver in handles that own what they name. [`routines`] compiles, tunes and launches a
//! model's kernels, and [`support`] has the fixed kernels. [`sharing`] lets other ranks open memory and events.

mod driver;
mod routines;
mod sharing;
mod support;
#[cfg(test)]
mod tests;

pub(crate) use driver::device_count;

use super::{
    Backend, BoxCopy, Buffer, Conclusion, CopyList, Description, Event, Launch, Prepared, Sharing,
    Stream, Target,
};
use crate::{DeviceReport, Result};
use alfven_ir::{Geometry, Routine};
use driver::{DeviceMemory, Gpu, PinnedMemory};
use routines::Routines;
use std::sync::Arc;
use support::{Copies, Support};

/// One logical device. Several may share a GPU, so it never resets one.
pub(crate) struct Cuda {
    device: Gpu,
    /// By [`Stream`].
    streams: Vec<driver::Stream>,
    /// Fills new memory, without waiting for the work in the other streams.
    set_up: driver::Stream,
    /// By [`Event`]. Other back ends of this process may hold the same one.
    events: Vec<Arc<driver::Event>>,
    /// By [`CopyList`]; none once released.
    copy_lists: Vec<Option<Copies>>,
    /// The devices whose memory this one reaches, kept open so that it still does.
    peers: Vec<Gpu>,
    support: Support,
    routines: Routines,
}

impl Cuda {
    /// Opens a GPU, and proves that it runs our code.
    pub fn new(ordinal: u32) -> Result<Self> {
        let device = Gpu::open(ordinal)?;
        let main = driver::Stream::new(&device, false)?;
        Ok(Cuda {
            support: Support::new(&device, &main)?,
            streams: vec![main],
            set_up: driver::Stream::new(&device, true)?,
            events: Vec::new(),
            copy_lists: Vec::new(),
            peers: Vec::new(),
            routines: Routines::new(device.clone()),
            device,
        })
    }

    /// Sets how the routines prepared from now on get their schedules.
    pub fn preferring(mut self, preference: alfven_codegen::ptx::Preference) -> Self {
        self.routines.preference = preference;
        self
    }

    /// Names the PTX that was built into the program.
    pub fn with_embedded(mut self, module: &'static str) -> Self {
        self.routines.embedded = module;
        self
    }

    /// Zeroes a new buffer, for all streams to see.
    fn cleared(&self, buffer: Buffer) -> Result<Buffer> {
        self.set_up.clear(&buffer)?;
        self.set_up.synchronize().map(|()| buffer)
    }

    fn add_event(&mut self, event: Arc<driver::Event>) -> Event {
        self.events.push(event);
        Event(self.events.len() - 1)
    }
}

impl Backend for Cuda {
    fn report(&self) -> Result<DeviceReport> {
        self.device.report()
    }

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        self.cleared(Buffer::new(DeviceMemory::new(&self.device, bytes)?, bytes))
    }

    fn allocate_staging(&mut self, bytes: usize) -> Result<Buffer> {
        Ok(Buffer::new(PinnedMemory::new(&self.device, bytes)?, bytes))
    }

    fn upload(&mut self, stream: Stream, data: &[u8], to: &Buffer) -> Result<()> {
        self.streams[stream.0].upload(data, to)
    }

    fn download(&mut self, stream: Stream, from: &Buffer, data: &mut [u8]) -> Result<()> {
        self.streams[stream.0].download(from, data)
    }

    fn copy(&mut self, stream: Stream, from: &Buffer, to: &Buffer) -> Result<()> {
        self.streams[stream.0].copy(from, to)
    }

    fn prepare_copies(&mut self, copies: &[BoxCopy], element_bytes: usize) -> Result<CopyList> {
        let copies = Copies::new(&self.device, &self.set_up, copies, element_bytes)?;
        let vacant = self.copy_lists.iter().position(Option::is_none);
        let place = vacant.unwrap_or_else(|| {
            self.copy_lists.push(None);
            self.copy_lists.len() - 1
        });
        self.copy_lists[place] = Some(copies);
        Ok(CopyList(place))
    }

    fn run_copies(&mut self, stream: Stream, list: CopyList, buffers: &[&Buffer]) -> Result<()> {
        let copies = self.copy_lists[list.0].as_ref();
        let copies = copies.expect("a list is not run after its release");
        self.support.copy(&self.streams[stream.0], copies, buffers)
    }

    fn release_copies(&mut self, list: CopyList) {
        self.copy_lists[list.0] = None;
    }

    fn target(&self) -> Target {
        Target::GPU.fusing_up_to(self.routines.preference.fused_steps())
    }

    fn estimate(&self, routine: &Routine, geometry: &Geometry) -> Option<f64> {
        self.routines.estimate(routine, geometry)
    }

    fn hold_launches(&mut self, holds: bool) -> Result<()> {
        self.streams[Stream::MAIN.0].hold_launches(holds)
    }

    fn replays(&self) -> u64 {
        self.streams[Stream::MAIN.0].replays()
    }

    fn prepare(&mut self, routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>> {
        self.routines.prepare(routines)
    }

    fn launch(&mut self, stream: Stream, routine: Prepared, launch: &Launch) -> Result<()> {
        self.routines
            .launch(&self.streams[stream.0], routine, launch)
    }

    fn tile(&self, routine: Prepared) -> [i32; 3] {
        self.routines.tile(routine)
    }

    fn is_tuning(&self) -> bool {
        self.routines.is_tuning()
    }

    fn describe(&self, routine: Prepared) -> Description {
        self.routines.describe(routine)
    }

    fn conclude(&mut self, stream: Stream, conclusions: &[Conclusion]) -> Result<()> {
        conclusions
            .iter()
            .try_for_each(|conclusion| self.support.conclude(&self.streams[stream.0], conclusion))
    }

    fn create_stream(&mut self, urgent: bool) -> Result<Stream> {
        self.streams
            .push(driver::Stream::new(&self.device, urgent)?);
        Ok(Stream(self.streams.len() - 1))
    }

    fn create_event(&mut self) -> Result<Event> {
        let event = driver::Event::new(&self.device)?;
        Ok(self.add_event(Arc::new(event)))
    }

    fn record(&mut self, stream: Stream, event: Event) -> Result<()> {
        self.events[event.0].record(&self.streams[stream.0])
    }

    fn wait_for(&mut self, stream: Stream, event: Event) -> Result<()> {
        self.streams[stream.0].wait_for(&self.events[event.0])
    }

    fn has_reached(&mut self, event: Event) -> Result<bool> {
        self.events[event.0].is_reached()
    }

    fn synchronize(&mut self, stream: Option<Stream>) -> Result<()> {
        match stream {
            Some(stream) => self.streams[stream.0].synchronize(),
            None => self
                .streams
                .iter()
                .try_for_each(driver::Stream::synchronize),
        }
    }

    fn wait_for_others(&mut self) -> Result<()> {
        self.device.synchronize()
    }

    fn ordinal(&self) -> Option<u32> {
        Some(self.device.ordinal())
    }

    fn sharing(&mut self) -> Option<&mut dyn Sharing> {
        Some(self)
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // Nobody is left to hear of a failure.
        let _ = self.synchronize(None);
    }
}
