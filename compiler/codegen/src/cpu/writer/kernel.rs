//! The loops around a routine's body.

use super::prefetch::{Prefetch, prefetches};
use super::{Function, RareFunctions, Writer};
use crate::cpu::order::order;
use crate::cpu::passes::{self, Held};
use crate::cpu::spread::spreads;
use alfven_ir::{Layout, LocalMemory, Op, Routine, Type, Value};

/// The most vector registers that any instruction set has.
const REGISTERS: usize = 32;
/// A slot that is read again stays in a register for at most this many steps.
const STEPS_BETWEEN_REREADS: usize = 48;
/// Passes take turns when they hold about this many registers, which is at most 96 KiB of stack.
const MOST_HELD_REGISTERS: usize = 1536;

/// The choices that shape a routine's kernel. None changes a result.
#[derive(Clone, Debug)]
pub struct Form {
    /// One, unless the body is long.
    pub passes: Vec<Pass>,
    /// What the passes hand on.
    pub held: Vec<Held>,
    /// The most values, other than constants and slots, that are kept at once.
    pub pressure: usize,
    /// Whether slots are read where they are used. Many would otherwise each be spilled as a whole
    /// register.
    pub rereads_slots: bool,
}

/// One loop over the vectors.
#[derive(Clone, Debug)]
pub struct Pass {
    steps: Vec<Value>,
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
        // Passes take turns on many vectors, and there is local memory for only one.
        let (passes, held) = match routine.footprint.local_bytes {
            0 => passes::passes(&routine.body, &order.steps),
            _ => (vec![order.steps], Vec::new()),
        };
        let pass = |steps: Vec<Value>| Pass {
            prefetches: prefetches(routine, &steps),
            steps,
        };
        Form {
            passes: passes.into_iter().map(pass).collect(),
            held,
            pressure: order.pressure,
            rereads_slots: slots.count() + order.pressure > REGISTERS,
        }
    }
}

/// The kernel for a routine. Without a layout it serves any.
pub fn kernel(routine: &Routine, layout: Option<&Layout>, rare: &mut RareFunctions) -> Function {
    let (form, spreads) = (Form::of(routine), spreads(&routine.body));
    let mut writer = Writer::new(routine, &spreads, rare, 3);
    (writer.layout, writer.rereads_slots) = (layout, form.rereads_slots);
    writer.locals = LocalMemory::of(&routine.body);
    let loops = match &form.passes[..] {
        [only] => writer.rows(only),
        _ => writer.passes(&form),
    };
    let pitch = layout.map_or("task.pitch".to_owned(), |layout| {
        format!("{:?}", layout.pitch)
    });
    let once = writer.once.text(1);
    let statements = format!(
        "    align_stack();
    let pitch: [isize; 3] = {pitch};
    let (step, z, end) = (task.step, rows.z, rows.x[1] as isize);
    let mut slots = task.slots;
{once}{loops}"
    );
    Function {
        signature: "(task: &Task, rows: &Rows)".to_owned(),
        statements,
    }
}

const ROW: &str = "let row = y as isize * pitch[1] + z as isize * pitch[2];";

impl Writer<'_> {
    /// The loops of a kernel that has one pass.
    fn rows(&mut self, pass: &Pass) -> String {
        let (masks, body) = (self.module(Type::Bool), self.pass(pass, &[]));
        format!(
            "    for y in rows.y[0]..rows.y[1] {{
        {ROW}
        let mut x = rows.x[0] as isize;
        while x < end {{
{body}            x += {masks}::LANES as isize;
        }}
    }}
"
        )
    }

    /// The loops of a kernel that has several. They take turns on as many vectors as they can hold values for.
    fn passes(&mut self, form: &Form) -> String {
        let masks = self.module(Type::Bool);
        let member = |held: &Held| {
            let registers =
                vec![self.vector_type(held.value) + ","; self.parts(self.ty(held.value))];
            format!("core::mem::MaybeUninit<({})>,", registers.concat())
        };
        let members: String = form.held.iter().map(member).collect();
        let registers: usize = form
            .held
            .iter()
            .map(|held| self.parts(self.ty(held.value)))
            .sum();
        let vectors = (MOST_HELD_REGISTERS / registers.max(1)).max(1);
        let mut text = format!(
            "    let mut room = room_to_hold::<({members}), {vectors}>();
    let mut rest = rows.vectors({masks}::LANES);
    while !rest.is_done() {{
        let turn = rest.clone();
"
        );
        for pass in &form.passes {
            let body = self.pass(pass, &form.held);
            text += &format!(
                "        rest = turn.clone();
        for held in &mut room {{
            let Some((x, y)) = rest.next() else {{ break }};
            {ROW}
{body}        }}
"
            );
        }
        text + "    }\n"
    }

    /// The statements for one vector.
    fn pass(&mut self, pass: &Pass, held: &[Held]) -> String {
        let mut earlier: Vec<(usize, &Held)> = held.iter().enumerate().collect();
        earlier.retain(|(_, held)| !pass.steps.contains(&held.step));
        let mut prefetches = pass.prefetches.iter();
        // In a burst, prefetches would take all the buffers that loads need too.
        let spacing = (pass.steps.len() / pass.prefetches.len().max(1)).max(1);
        for (number, &step) in pass.steps.iter().enumerate() {
            if self.rereads_slots && number % STEPS_BETWEEN_REREADS == 0 {
                self.line("slots = afresh(slots);");
            }
            if number % spacing == 0
                && let Some(&prefetch) = prefetches.next()
            {
                self.prefetch(prefetch);
            }
            for operand in passes::operands(&self.routine.body, step) {
                if let Some(found) = earlier.iter().position(|(_, held)| held.value == operand) {
                    let (member, names) =
                        (earlier.swap_remove(found).0, self.name(operand).join(", "));
                    self.line(format!("let ({names},) = held.{member}.assume_init();"));
                }
            }
            self.step(step);
            for (member, held) in held
                .iter()
                .enumerate()
                .filter(|(_, held)| held.step == step)
            {
                let names = self.name(held.value).join(", ");
                self.line(format!("held.{member}.write(({names},));"));
            }
        }
        let masks = self.module(Type::Bool);
        let head = std::mem::take(&mut self.each_vector).text(3);
        let body = std::mem::take(&mut self.text);
        format!("            let live = {masks}::first(end - x);\n{head}{body}")
    }
}
