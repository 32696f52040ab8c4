//! The loops around a routine's body.

use super::prefetch::{Prefetch, prefetches};
use super::{Function, RareFunctions, Writer};
use crate::cpu::order::order;
use crate::cpu::spread::spreads;
use alfven_ir::{Layout, Op, Routine, Type, Value};

/// The most vector registers that any instruction set has.
const REGISTERS: usize = 32;
/// A slot that is read again stays in a register for at most this many steps.
const STEPS_BETWEEN_REREADS: usize = 48;

/// The choices that shape a routine's kernel. None changes a result.
#[derive(Clone, Debug)]
pub struct Form {
    steps: Vec<Value>,
    /// The most values, other than constants and slots, that are kept at once.
    pub pressure: usize,
    /// Whether slots are read where they are used. Many would otherwise each be spilled as a whole
    /// register.
    pub rereads_slots: bool,
    /// What it asks the processor to fetch.
    pub prefetches: Vec<Prefetch>,
}

impl Form {
    /// The form of a routine's kernel.
    pub fn of(routine: &Routine) -> Self {
        let order = order(&routine.body);
        let slots = routine
            .body
            .insts
            .iter()
            .filter(|inst| matches!(inst.op, Op::Slot(_)));
        Form {
            pressure: order.pressure,
            rereads_slots: slots.count() + order.pressure > REGISTERS,
            prefetches: prefetches(routine),
            steps: order.steps,
        }
    }
}

/// The kernel for a routine. Without a layout it serves any.
pub fn kernel(routine: &Routine, layout: Option<&Layout>, rare: &mut RareFunctions) -> Function {
    let (form, spreads) = (Form::of(routine), spreads(&routine.body));
    let mut writer = Writer::new(routine, &spreads, rare, 3);
    (writer.layout, writer.rereads_slots) = (layout, form.rereads_slots);
    writer.body(&form);
    let pitch = layout.map_or("task.pitch".to_owned(), |layout| {
        format!("{:?}", layout.pitch)
    });
    let (once, each_vector) = (writer.once.text(1), writer.each_vector.text(3));
    let (masks, body) = (writer.module(Type::Bool), &writer.text);
    let statements = format!(
        "    align_stack();
    let pitch: [isize; 3] = {pitch};
    let (step, z, end) = (task.step, rows.z, rows.x[1] as isize);
    let mut slots = task.slots;
{once}    for y in rows.y[0]..rows.y[1] {{
        let row = y as isize * pitch[1] + z as isize * pitch[2];
        let mut x = rows.x[0] as isize;
        while x < end {{
            let live = {masks}::first(end - x);
{each_vector}{body}            x += {masks}::LANES as isize;
        }}
    }}
"
    );
    Function {
        signature: "(task: &Task, rows: &Rows)".to_owned(),
        statements,
    }
}

impl Writer<'_> {
    fn body(&mut self, form: &Form) {
        let mut prefetches = form.prefetches.iter();
        // In a burst, prefetches would take all the buffers that loads need too.
        let spacing = (form.steps.len() / form.prefetches.len().max(1)).max(1);
        for (number, &step) in form.steps.iter().enumerate() {
            if form.rereads_slots && number % STEPS_BETWEEN_REREADS == 0 {
                self.line("slots = afresh(slots);");
            }
            if number % spacing == 0
                && let Some(&prefetch) = prefetches.next()
            {
                self.prefetch(prefetch);
            }
            self.step(step);
        }
    }
}
