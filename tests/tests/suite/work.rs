//! The work that the engine asks of a back end, counted.

use alfven::__private::backend::reference::Reference;
use alfven::__private::backend::{
    Backend, BoxCopy, Buffer, Conclusion, CopyList, Description, Launch, Prepared, Stream, Target,
};
use alfven::__private::{self, Dynamic};
use alfven::{Communicator, Device, DeviceReport, Result, Simulation};
use alfven_frontend::{Input, Options};
use alfven_ir::{Geometry, Model, Routine};
use alfven_tests::checks::engine::{advance, read, set_up};
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Work {
    batches: usize,
    launches: usize,
    copies: usize,
}

/// The reference back end with other habits, which counts launches in place of running them.
struct Counting {
    inner: Reference,
    work: Arc<Mutex<Work>>,
    target: Target,
}

impl Backend for Counting {
    fn report(&self) -> Result<DeviceReport> {
        self.inner.report()
    }

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        self.inner.allocate(bytes)
    }

    fn allocate_staging(&mut self, bytes: usize) -> Result<Buffer> {
        self.inner.allocate_staging(bytes)
    }

    fn upload(&mut self, stream: Stream, data: &[u8], to: &Buffer) -> Result<()> {
        self.inner.upload(stream, data, to)
    }

    fn download(&mut self, stream: Stream, from: &Buffer, data: &mut [u8]) -> Result<()> {
        self.inner.download(stream, from, data)
    }

    fn copy(&mut self, stream: Stream, from: &Buffer, to: &Buffer) -> Result<()> {
        self.work.lock().unwrap().copies += 1;
        self.inner.copy(stream, from, to)
    }

    fn prepare_copies(&mut self, copies: &[BoxCopy], element_bytes: usize) -> Result<CopyList> {
        self.inner.prepare_copies(copies, element_bytes)
    }

    fn run_copies(&mut self, stream: Stream, list: CopyList, buffers: &[&Buffer]) -> Result<()> {
        self.work.lock().unwrap().copies += 1;
        self.inner.run_copies(stream, list, buffers)
    }

    fn release_copies(&mut self, list: CopyList) {
        self.inner.release_copies(list);
    }

    fn target(&self) -> Target {
        self.target
    }

    fn prepare(&mut self, routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>> {
        self.work.lock().unwrap().batches += 1;
        self.inner.prepare(routines)
    }

    fn launch(&mut self, _: Stream, _: Prepared, _: &Launch) -> Result<()> {
        self.work.lock().unwrap().launches += 1;
        Ok(())
    }

    fn describe(&self, routine: Prepared) -> Description {
        self.inner.describe(routine)
    }

    fn conclude(&mut self, stream: Stream, conclusions: &[Conclusion]) -> Result<()> {
        self.inner.conclude(stream, conclusions)
    }
}

const MODEL: &str = r#"
    hostdefine STENCIL_ORDER (2)
    #include "$AC_HOME/acc-runtime/stdlib/bc.h"
    Field3 U
    Field T
    input real dt
    bool heated = false
    gmem real heating[AC_mlocal.z]
    global output real hottest
    Stencil mean { [0][0][1] = 0.25, [0][-1][0] = 0.25, [1][1][-1] = 0.25, [-1][0][0] = 0.25 }
    Kernel stir() { write(U, real3(rand_uniform(), rand_uniform(), 1.0)) write(T, rand_uniform()) }
    Kernel flow(int stage, real step) {
        write(U, real3(mean(U_X), mean(U_Y), mean(U_Z)) + (stage == 0 ? step : step * previous(U_X)))
        if heated { write(T, mean(T) + heating[vertexIdx.z]) reduce_max(T, hottest) }
    }
    BoundConds wrap { periodic(BOUNDARY_XYZ) }
    BoundConds lid { periodic(BOUNDARY_XY) ac_bc_sym(BOUNDARY_Z, U, -1) ac_bc_a2(BOUNDARY_Z, T) }
    BoundConds closed { ac_bc_sym(BOUNDARY_XYZ) }
    ComputeSteps init(wrap) { stir() }
    ComputeSteps periodic_step(wrap) { flow(0, dt) flow(1, dt) }
    ComputeSteps lid_step(lid) { flow(0, dt) flow(1, dt) }
    ComputeSteps closed_step(closed) { flow(0, dt) flow(1, dt) }
"#;

const CONF: &str = "AC_ngrid = {6,5,4}\nAC_allow_non_periodic_bcs_with_periodic_grid = True";

fn model() -> Arc<Model> {
    Arc::new(
        alfven_frontend::compile(&Input::text(MODEL), &Options::default())
            .unwrap()
            .model,
    )
}

fn counted(target: Target) -> (Simulation<Dynamic>, Arc<Mutex<Work>>) {
    let work = Arc::<Mutex<Work>>::default();
    let tally = work.clone();
    let backend = move || -> Box<dyn Backend> {
        Box::new(Counting {
            inner: Reference::default(),
            work: tally.clone(),
            target,
        })
    };
    let builder = __private::builder(model())
        .conf_text(CONF)
        .communicator(&Communicator::alone());
    let mut sim = builder.custom_backend(backend).build().unwrap();
    sim.set(sim.parameter("dt").unwrap(), 0.5).unwrap();
    (sim, work)
}

#[test]
fn periodic_axes_cost_no_pass_and_a_gpu_sets_independent_walls_in_one_launch() {
    // On the closed box the stencil reads faces, then edges, then corners.
    for (target, walls) in [(Target::GPU, [0, 1, 3]), (Target::CPU, [0, 2, 10])] {
        for (steps, walls) in ["periodic_step", "lid_step", "closed_step"]
            .into_iter()
            .zip(walls)
        {
            let (mut sim, work) = counted(target);
            advance(&mut sim, steps, 1).unwrap();
            assert_eq!(
                std::mem::take(&mut *work.lock().unwrap()).batches,
                1,
                "{steps}"
            );
            advance(&mut sim, steps, 1).unwrap();
            let expected = Work {
                batches: 0,
                launches: 2 * (1 + walls),
                copies: 0,
            };
            assert_eq!(*work.lock().unwrap(), expected, "{steps}, {target:?}");
        }
    }
}

#[test]
fn a_steady_step_allocates_nothing_even_if_an_input_changes() {
    let (mut sim, _) = counted(Target::CPU);
    sim.set(sim.parameter("heated").unwrap(), true).unwrap();
    sim.write_array(sim.array("heating").unwrap(), &[1.0; 6])
        .unwrap();
    let (dt, sequences) = (
        sim.parameter("dt").unwrap(),
        ["init", "lid_step"].map(|name| sim.steps(name).unwrap()),
    );
    let allocations = [0.1, 0.2, 0.3, 0.4].map(|step| {
        let allocations = allocation_counter::measure(|| {
            sim.set(dt, step).unwrap();
            for steps in sequences {
                sim.advance(steps, 3).unwrap();
            }
        });
        allocations.count_total
    });
    assert!(allocations[0] > 0);
    assert_eq!(allocations[2..], [0, 0]);
}

#[test]
fn generic_routines_give_the_same_bits_as_specialised_ones() {
    const SWITCHES: &str = r"
        Field T
        input int bits
        Stencil mean { [0][0][1] = 0.5, [0][-1][0] = 0.3, [1][1][-1] = 0.2 }
        Kernel stir() { write(T, 0.1 * vertexIdx.x + 0.03 * vertexIdx.y * vertexIdx.z) }
        Kernel mix(int bits) {
            real sum = T
            for n in 0:6 { if (bits & (1 << n)) != 0 { sum = sum * mean(T) + 0.1 * n } }
            write(T, sum)
        }
        BoundConds wrap { periodic(BOUNDARY_XYZ) }
        ComputeSteps step(wrap) { stir() mix(bits) }
    ";
    // Only the first 32 combinations that occur get a routine of their own.
    let run = |order: Vec<i32>| {
        let builder = set_up(SWITCHES, "AC_ngrid = {6,5,4}", Device::Cpu).unwrap();
        let mut sim = builder.build().unwrap();
        let result = |bits| {
            sim.set(sim.parameter("bits").unwrap(), bits).unwrap();
            advance(&mut sim, "step", 1).unwrap();
            read(&mut sim, "T").unwrap()
        };
        Vec::from_iter(order.into_iter().map(result))
    };
    let (rising, mut falling) = (run((0..64).collect()), run((0..64).rev().collect()));
    falling.reverse();
    assert!(rising == falling && rising[62] != rising[63]);
}
