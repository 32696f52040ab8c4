//! One routine in one schedule: its PTX, and how to launch it.

use super::arguments::{ArgumentLayout, Bindings};
use super::asm::{Asm, put};
use super::march::{Design, Tiling};
use super::print::{self, Printer};
use super::reduce::{self, Reductions};
use super::walk::EntryState;
use super::{GpuSpec, GridClass, Schedule, direct};
use alfven_ir::{Box3, Layout, Routine};

/// Larger parameter blocks need a newer driver.
const CLASSIC_PARAMETER_BYTES: usize = 4096;

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions {
    /// The grid.
    pub blocks: [u32; 3],
    /// The block.
    pub threads: [u32; 3],
    pub(super) planes_per_block: i32,
}

/// A PTX entry.
#[derive(Clone, Debug)]
pub struct Program {
    /// The name of the entry.
    pub entry: String,
    /// Its schedule.
    pub schedule: Schedule,
    /// The dynamic shared memory of a block.
    pub shared_bytes: u32,
    /// The reals that are loaded for each vertex, not counting rims and warm-up.
    pub loads_per_point: f64,
    text: String,
    prints: bool,
    target: GpuSpec,
    arguments: ArgumentLayout,
    coverage: Coverage,
}

#[derive(Clone, Copy, Debug)]
enum Coverage {
    Direct { gathered_axes: [bool; 3] },
    March(Tiling),
}

impl Program {
    /// Emits a routine as an entry called after `name`, or says why the schedule cannot serve it.
    pub fn new(
        name: &str,
        routine: &Routine,
        grid: &GridClass,
        target: &GpuSpec,
        schedule: Schedule,
    ) -> Result<Self, &'static str> {
        let name = entry_name(name);
        let (mut asm, arguments) = (Asm::default(), ArgumentLayout::of(routine));
        let reductions = Reductions::begin(&mut asm, routine, &arguments);
        let mut entry = EntryState {
            routine,
            arguments: arguments.clone(),
            reductions,
            printer: Printer::new(&name),
        };
        let (threads, blocks, program);
        match schedule {
            Schedule::Direct if routine.footprint.is_staged => {
                return Err("its stages need a march");
            }
            Schedule::Direct => {
                (threads, blocks) = (direct::THREADS, direct::emit(&mut asm, &mut entry, grid));
                program = Program::direct(name, routine, target);
            }
            Schedule::March(march) => {
                let design = Design::new(routine, grid, target, march)?;
                design.emit(&mut asm, &mut entry, grid, target);
                (threads, blocks) = (march.thread_count(), march.blocks);
                program = Program {
                    schedule,
                    shared_bytes: design.shared_bytes(),
                    loads_per_point: f64::from(design.loads())
                        / f64::from(march.points[0] * march.points[1]),
                    coverage: Coverage::March(design.tiling()),
                    ..Program::direct(name, routine, target)
                };
            }
        }
        let Program {
            entry: name,
            shared_bytes,
            ..
        } = &program;
        entry.reductions.end(&mut asm);
        put!(asm, "ret");
        let text = format!(
            "\n// {schedule}, {shared_bytes} bytes of shared memory\n{}.visible .entry {name}(.param .align 8 .b8 args[{}])\n.maxntid {threads}, 1, 1\n.minnctapersm {blocks}\n{{\n{}}}\n",
            entry.printer.definitions(),
            arguments.bytes,
            asm.finish()
        );
        Ok(Program { text, ..program })
    }

    /// All but the text.
    fn direct(entry: String, routine: &Routine, target: &GpuSpec) -> Self {
        let previous = routine
            .footprint
            .fields
            .iter()
            .filter(|field| field.previous);
        Program {
            entry,
            schedule: Schedule::Direct,
            shared_bytes: reduce::shared_bytes(routine) as u32,
            loads_per_point: (routine.footprint.tap_count() + previous.count()) as f64,
            text: String::new(),
            prints: routine.footprint.prints,
            target: *target,
            arguments: ArgumentLayout::of(routine),
            coverage: Coverage::Direct {
                gathered_axes: direct::gathered_axes(routine),
            },
        }
    }

    /// The entry that was emitted for a routine under `name`, in a module whose entries are all direct.
    pub(super) fn within(
        module: &str,
        name: &str,
        routine: &Routine,
        target: &GpuSpec,
    ) -> Option<Self> {
        const HEADING: &str = "\n// direct, ";
        let program = Program::direct(entry_name(name), routine, target);
        let declaration = format!(".entry {}(", program.entry);
        let text = module
            .split(HEADING)
            .find(|text| text.contains(&declaration))?;
        Some(Program {
            text: format!("{HEADING}{text}"),
            ..program
        })
    }

    /// A module with this entry alone.
    pub fn module(&self) -> String {
        link(std::slice::from_ref(self), &self.target)
    }

    /// The threads of a block.
    pub fn threads(&self) -> u32 {
        match self.schedule {
            Schedule::Direct => direct::THREADS,
            Schedule::March(march) => march.thread_count(),
        }
    }

    /// The vertices that one block writes in a plane, or 1 where blocks adapt to the box.
    pub fn tile(&self) -> [i32; 3] {
        match self.coverage {
            Coverage::Direct { .. } => [1; 3],
            Coverage::March(Tiling {
                written_tile: [x, y],
                march,
                ..
            }) => march.turn([x, y, 1]),
        }
    }

    /// The launch for a box that is not empty, if `resident_blocks` fit on each multiprocessor. The
    /// direct schedule covers any box; a march may not.
    pub fn dimensions(
        &self,
        layout: &Layout,
        region: Box3,
        resident_blocks: u32,
    ) -> Option<Dimensions> {
        match self.coverage {
            Coverage::Direct { gathered_axes } => {
                Some(direct::dimensions(region, gathered_axes, &self.target))
            }
            Coverage::March(tiling) => tiling.dimensions(
                layout,
                region,
                resident_blocks.max(1) * self.target.multiprocessors,
            ),
        }
    }

    /// Fills `block` with the entry's one parameter.
    pub fn pack(
        &self,
        bindings: Bindings<
            impl Iterator<Item = [u64; 2]>,
            impl Iterator<Item = ([u64; 2], usize)>,
            impl Iterator<Item = (u64, usize)>,
        >,
        dimensions: &Dimensions,
        block: &mut Vec<u8>,
    ) {
        self.arguments
            .pack(bindings, dimensions.planes_per_block, block);
    }
}

fn entry_name(name: &str) -> String {
    let plain = name
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    "alfven_".chars().chain(plain).collect()
}

/// One module of entries with distinct names, in the oldest version of PTX that will do.
pub(super) fn link(programs: &[Program], target: &GpuSpec) -> String {
    let arch = target.ptx_arch();
    let version = match arch {
        _ if programs
            .iter()
            .any(|program| program.arguments.bytes > CLASSIC_PARAMETER_BYTES) =>
        {
            "8.1"
        }
        70 | 75 => "6.3",
        80 => "7.4",
        _ => "7.8",
    };
    let mut text = format!(
        ".version {version}\n.target sm_{arch}\n.address_size 64\n\n.extern .shared .align 16 .b8 shared[];\n"
    );
    if programs.iter().any(|program| program.prints) {
        text += print::DECLARATION;
    }
    text.extend(programs.iter().map(|program| program.text.as_str()));
    text
}
