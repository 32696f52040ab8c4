//! From a launch to the routine that a back end takes.

use super::Plan;
use crate::Grid;
use alfven_ir::{ArrayId, Footprint, Geometry, Model, Op, Place, Routine, Side};

use super::{Launch, Purpose};

/// A routine, and the arrays that it is to be given.
#[derive(Clone, Debug)]
pub struct LaunchCode {
    /// Its fields are the operands of the launch. Its host part reads the launch's inputs as arguments.
    pub routine: std::sync::Arc<Routine>,
    /// In the order of the routine's footprint.
    pub arrays: Vec<ArrayOperand>,
}

/// The memory behind one array of a routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArrayOperand {
    /// An array of the model.
    Array(ArrayId),
    /// A copy of a profile's out buffer, made just before the launch. Many vertices share an entry of a
    /// profile, so a kernel that writes one cannot read `previous` from the buffer itself.
    SavedPrevious(ArrayId),
    /// The rank's [`Lines`](crate::Lines).
    Lines,
}

impl Launch {
    /// What its kernels are called.
    pub fn name(&self, model: &Model) -> String {
        let name = |kernel: &alfven_ir::KernelId| model[*kernel].name.as_str();
        match &self.purpose {
            Purpose::Calls { kernels, .. } => {
                let mut seen = rustc_hash::FxHashSet::default();
                Vec::from_iter(
                    kernels
                        .iter()
                        .filter(|&kernel| seen.insert(kernel))
                        .map(name),
                )
                .join("_and_")
            }
            Purpose::ByHand(kernel) | Purpose::GhostSums(kernel) => name(kernel).to_owned(),
            Purpose::Inflow(kernel) => format!("inflow_of_{}", name(kernel)),
            Purpose::Shift(name) => (*name).to_owned(),
            Purpose::Conditions(applications) => match &applications[..] {
                [only] => name(&only.condition).to_owned(),
                _ => "walls".to_owned(),
            },
        }
    }

    /// Its code. On one rank it depends on nothing but [`Launch::body`], apart from its name.
    pub fn code(&self, model: &Model) -> LaunchCode {
        let body = self.scan.as_ref().map_or(&self.body, |scan| &scan.body);
        let mut routine = Routine::new(&self.name(model), model.precision, body);
        let is_written = |array: ArrayId| {
            let used = &routine.footprint.arrays[routine.footprint.array_position(array)];
            !used.indexed[Side::Out as usize].stores.is_empty()
        };
        let operand = |op: &Op| match *op {
            Op::Load(Place::Array(array, Side::Out, _)) if is_written(array) => {
                Some(ArrayOperand::SavedPrevious(array))
            }
            Op::Entry { array, .. } => Some(ArrayOperand::Array(array)),
            _ => match op.place()? {
                Place::Array(crate::shifts::LINES, ..) => Some(ArrayOperand::Lines),
                Place::Array(array, ..) => Some(ArrayOperand::Array(array)),
                Place::Field(..) | Place::Local(..) => None,
            },
        };
        let operands: Vec<_> = routine
            .body
            .insts
            .iter()
            .map(|inst| operand(&inst.op))
            .collect();
        let mut arrays: Vec<ArrayOperand> = operands.iter().flatten().copied().collect();
        arrays.sort();
        arrays.dedup();
        for (inst, operand) in routine.body.insts.iter_mut().zip(operands) {
            if let Op::Entry { array, .. }
            | Op::Load(Place::Array(array, ..))
            | Op::Store {
                place: Place::Array(array, ..),
                ..
            } = &mut inst.op
            {
                *array = ArrayId(arrays.partition_point(|&other| Some(other) < operand) as u32);
            }
        }
        routine.footprint = Footprint::of(&routine.body);
        LaunchCode {
            routine: routine.into(),
            arrays,
        }
    }
}

/// The routines that these plans launch on a grid, each once.
pub fn routines<'a>(
    plans: impl Iterator<Item = &'a Plan>,
    model: &Model,
    grid: &Grid,
) -> Vec<(Routine, Geometry)> {
    let mut routines = Vec::new();
    for launch in plans.flat_map(Plan::launches) {
        let routine = (
            Routine::clone(&launch.code(model).routine),
            Geometry {
                layout: grid.layout,
                wrap: launch.wrap,
            },
        );
        if !routines.contains(&routine) {
            routines.push(routine);
        }
    }
    routines
}
