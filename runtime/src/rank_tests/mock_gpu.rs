//! A stand-in for GPUs, whose streams run late and in any order that their events allow.
//!
//! Work runs only when something waits for it, or by chance. A missing wait gives wrong data.

use crate::backend::{
    Backend, BoxCopy, Buffer, Conclusion, CopyList, Description, Event, Launch, Prepared,
    SharedHandle, Sharing, Stream, Target, host, reference::Reference,
};
use crate::{DeviceReport, Error, GpuReport, Result};
use alfven_ir::{Geometry, Routine};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

/// A queue, and how many of its steps must be done.
type Mark = (usize, usize);

enum Step {
    Work(Box<dyn FnOnce() + Send>),
    Wait(Mark),
}

/// The queues, events and exports of all devices of one test.
#[derive(Default)]
pub(super) struct Machine {
    /// What is left of each queue, and how many steps it has done.
    queues: Vec<(VecDeque<Step>, usize)>,
    events: Vec<Option<Mark>>,
    exports: Vec<Buffer>,
}

impl Machine {
    fn end_of(&self, queue: usize) -> Mark {
        (queue, self.queues[queue].1 + self.queues[queue].0.len())
    }

    fn run_to(&mut self, (queue, steps): Mark) {
        while self.queues[queue].1 < steps {
            match self.queues[queue].0.pop_front().unwrap() {
                Step::Work(work) => work(),
                Step::Wait(mark) => self.run_to(mark),
            }
            self.queues[queue].1 += 1;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    CannotOpen,
    /// Opening a handle succeeds, but maps other memory.
    OpensElsewhere,
}

pub(super) struct MockGpu {
    machine: Arc<Mutex<Machine>>,
    worker: Arc<Mutex<Reference>>,
    /// The machine's queue for each stream.
    streams: Vec<usize>,
    exported: Vec<usize>,
    random: fastrand::Rng,
    pub uuid: u8,
    pub fault: Option<Fault>,
}

impl MockGpu {
    pub fn new(machine: &Arc<Mutex<Machine>>, seed: usize) -> Self {
        let (worker, streams, exported) = Default::default();
        let random = fastrand::Rng::with_seed(seed as u64);
        let mut gpu = Self {
            machine: machine.clone(),
            worker,
            streams,
            exported,
            random,
            uuid: 0,
            fault: None,
        };
        gpu.create_stream(false).unwrap();
        gpu
    }

    fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().unwrap()
    }

    fn queue(
        &mut self,
        stream: Stream,
        work: impl FnOnce(&mut Reference) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let worker = self.worker.clone();
        let step = Step::Work(Box::new(move || work(&mut worker.lock().unwrap()).unwrap()));
        self.machine().queues[self.streams[stream.0]]
            .0
            .push_back(step);
        // Some streams are eager and others lazy, so that one runs far ahead of another.
        if self
            .random
            .usize(..1 + 15 * (self.streams[stream.0] / 2 % 2))
            == 0
        {
            self.synchronize(Some(stream))?;
        }
        Ok(())
    }
}

fn owned<const N: usize>(buffers: &[[&Buffer; N]]) -> Vec<[Buffer; N]> {
    buffers
        .iter()
        .map(|buffers| buffers.map(Buffer::clone))
        .collect()
}

impl Backend for MockGpu {
    crate::on_host_memory!(allocate, allocate_staging);

    fn report(&self) -> Result<DeviceReport> {
        let gpu = GpuReport {
            uuid: [self.uuid; 16],
            ..Default::default()
        };
        Ok(DeviceReport {
            gpu: Some(gpu),
            ..Default::default()
        })
    }

    fn upload(&mut self, stream: Stream, data: &[u8], to: &Buffer) -> Result<()> {
        let (data, to) = (data.to_vec(), to.clone());
        self.queue(stream, move |worker| worker.upload(stream, &data, &to))
    }

    fn download(&mut self, stream: Stream, from: &Buffer, data: &mut [u8]) -> Result<()> {
        self.synchronize(Some(stream))
            .map(|()| host::download(from, data))
    }

    fn copy(&mut self, stream: Stream, from: &Buffer, to: &Buffer) -> Result<()> {
        let (from, to) = (from.clone(), to.clone());
        self.queue(stream, move |worker| worker.copy(stream, &from, &to))
    }

    fn prepare_copies(&mut self, copies: &[BoxCopy], element_bytes: usize) -> Result<CopyList> {
        self.worker
            .lock()
            .unwrap()
            .prepare_copies(copies, element_bytes)
    }

    fn run_copies(&mut self, stream: Stream, list: CopyList, buffers: &[&Buffer]) -> Result<()> {
        let buffers: Vec<Buffer> = buffers.iter().copied().cloned().collect();
        self.queue(stream, move |worker| {
            worker.run_copies(stream, list, &Vec::from_iter(&buffers))
        })
    }

    /// Queued work may still need the list.
    fn release_copies(&mut self, _: CopyList) {}

    fn target(&self) -> Target {
        Target::GPU
    }

    fn prepare(&mut self, routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>> {
        self.worker.lock().unwrap().prepare(routines)
    }

    fn launch(&mut self, stream: Stream, routine: Prepared, launch: &Launch) -> Result<()> {
        let (region, slots) = (launch.region, launch.slots.to_vec());
        let (fields, arrays) = (owned(launch.fields), owned(launch.arrays));
        let accumulators: Vec<Buffer> = launch.accumulators.iter().copied().cloned().collect();
        self.queue(stream, move |worker| {
            let [fields, arrays] =
                [&fields, &arrays].map(|list| Vec::from_iter(list.iter().map(<[_; 2]>::each_ref)));
            let accumulators = &Vec::from_iter(&accumulators);
            worker.launch(
                stream,
                routine,
                &Launch {
                    region,
                    slots: &slots,
                    fields: &fields,
                    arrays: &arrays,
                    accumulators,
                },
            )
        })
    }

    fn describe(&self, routine: Prepared) -> Description {
        self.worker.lock().unwrap().describe(routine)
    }

    fn conclude(&mut self, stream: Stream, conclusions: &[Conclusion]) -> Result<()> {
        let conclusions = conclusions.to_vec();
        self.queue(stream, move |worker| worker.conclude(stream, &conclusions))
    }

    fn create_stream(&mut self, _: bool) -> Result<Stream> {
        let mut machine = self.machine.lock().unwrap();
        self.streams.push(machine.queues.len());
        machine.queues.push(Default::default());
        Ok(Stream(self.streams.len() - 1))
    }

    fn create_event(&mut self) -> Result<Event> {
        let events = &mut self.machine().events;
        events.push(None);
        Ok(Event(events.len() - 1))
    }

    fn record(&mut self, stream: Stream, event: Event) -> Result<()> {
        let mut machine = self.machine();
        machine.events[event.0] = Some(machine.end_of(self.streams[stream.0]));
        Ok(())
    }

    fn wait_for(&mut self, stream: Stream, event: Event) -> Result<()> {
        let mut machine = self.machine();
        let wait = machine.events[event.0].map(Step::Wait);
        machine.queues[self.streams[stream.0]].0.extend(wait);
        Ok(())
    }

    fn has_reached(&mut self, event: Event) -> Result<bool> {
        let mut machine = self.machine.lock().unwrap();
        let Some(mark) = machine.events[event.0] else {
            return Ok(true);
        };
        if self.random.bool() {
            machine.run_to(mark);
        }
        Ok(machine.queues[mark.0].1 >= mark.1)
    }

    fn synchronize(&mut self, stream: Option<Stream>) -> Result<()> {
        let mut machine = self.machine();
        for &queue in stream.map_or(&self.streams[..], |stream| {
            &self.streams[stream.0..=stream.0]
        }) {
            let end = machine.end_of(queue);
            machine.run_to(end);
        }
        Ok(())
    }

    fn sharing(&mut self) -> Option<&mut dyn Sharing> {
        Some(self)
    }
}

impl Sharing for MockGpu {
    fn allocate_shared(&mut self, bytes: usize) -> Result<(Buffer, SharedHandle)> {
        let (buffer, mut machine) = (host::allocate(bytes)?, self.machine.lock().unwrap());
        let number = machine.exports.len();
        machine.exports.push(buffer.clone());
        self.exported.push(number);
        Ok((buffer, number.to_ne_bytes().into()))
    }

    fn open_buffer(&mut self, handle: &[u8], bytes: usize) -> Result<Buffer> {
        let number = bytemuck::pod_read_unaligned(handle);
        assert!(
            !self.exported.contains(&number),
            "a device opened its own handle"
        );
        match self.fault {
            Some(Fault::CannotOpen) => Err(Error::Unavailable("invalid handle".into())),
            Some(Fault::OpensElsewhere) => host::allocate(bytes),
            None => Ok(self.machine().exports[number].clone()),
        }
    }

    fn create_shared_event(&mut self) -> Result<(Event, SharedHandle)> {
        self.create_event()
            .map(|event| (event, event.0.to_ne_bytes().into()))
    }

    fn open_event(&mut self, handle: &[u8]) -> Result<Event> {
        Ok(Event(bytemuck::pod_read_unaligned(handle)))
    }

    fn reach_peer(&mut self, _: [u8; 16]) -> Result<()> {
        Ok(())
    }
}
