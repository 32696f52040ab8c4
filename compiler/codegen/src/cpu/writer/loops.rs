//! Loops. One runs until its last lane is done, and a lane that is done keeps its values.

use super::{Function, Spread, Writer};
use crate::cpu::order::{is_ambient, is_read};
use alfven_ir::{LoopShape, Op, Type, Value};

impl Writer<'_> {
    pub(super) fn write_loop(&mut self, opening: usize) {
        let body = &self.routine.body;
        let shape = body.loop_at(opening);
        let carried: Vec<Value> = shape
            .carried
            .clone()
            .map(|position| Value(position as u32))
            .collect();
        for &value in &carried {
            let initial = self.registers(body[value].op.operands()[0]);
            for (name, initial) in self.name(value).iter().zip(initial) {
                self.line(format!("let mut {name} = {initial};"));
            }
        }
        let (masks, condition) = (self.module(Type::Bool), self.register(carried[0]));
        let inner = format!("active_{condition}");
        let outer = std::mem::replace(&mut self.active, inner.clone());
        let is_rare = self.is_rare(&shape);
        let running = format!("{masks}::and({outer}, {condition})");
        self.line(format!(
            "{} {masks}::any({running}) {{",
            if is_rare { "if" } else { "while" }
        ));
        self.depth += 1;
        self.line(format!("let {inner} = {running};"));
        let next = if is_rare {
            self.call_rare(&shape, &carried)
        } else {
            self.iteration(&shape, &carried)
        };
        let names: Vec<String> = carried
            .iter()
            .flat_map(|&value| self.registers(value))
            .collect();
        self.line(format!("{} = {next};", tuple(&names)));
        self.depth -= 1;
        self.line("}");
        self.active = outer;
    }

    /// Writes one pass, and gives a tuple of the next values.
    fn iteration(&mut self, shape: &LoopShape, carried: &[Value]) -> String {
        let body = &self.routine.body;
        let mut position = shape.carried.end;
        while position < shape.repeat {
            let op = &body.insts[position].op;
            // Taps were read before the loop.
            if !is_ambient(body, op) && !is_read(op) {
                self.step(Value(position as u32));
            }
            position = body.extent(position).end;
        }
        let lanes_part_ways = self.spread(carried[0]) != Spread::Same;
        let mut results = Vec::new();
        for (&value, &next) in carried.iter().zip(body.next_values(shape)) {
            let (old, next) = (self.registers(value), self.registers(next));
            results.extend(if lanes_part_ways {
                self.select(self.ty(value), &self.active, next, old)
            } else {
                next
            });
        }
        tuple(&results)
    }

    /// Whether a loop is plain arithmetic that runs at most once, as `Builder::rarely` makes it.
    fn is_rare(&self, shape: &LoopShape) -> bool {
        let body = &self.routine.body;
        let is_plain = |op: &Op| match op {
            Op::Entry { .. } | Op::Load(_) => false,
            op => op.guard().is_none(),
        };
        body.constant(body.next_values(shape)[0]) == Some(false.into())
            && body.insts[shape.carried.end..shape.repeat]
                .iter()
                .all(|inst| is_plain(&inst.op))
    }

    /// Puts the pass into a function, so that twenty sines compile their rare case once.
    fn call_rare(&mut self, shape: &LoopShape, carried: &[Value]) -> String {
        let body = &self.routine.body;
        let mut inputs = carried.to_vec();
        for operand in body.insts[shape.carried.end..=shape.repeat]
            .iter()
            .flat_map(|inst| inst.op.operands())
        {
            let is_outside = match body[operand].op {
                Op::Const(_) => false,
                Op::Slot(_) | Op::Vertex(_) | Op::Tap { .. } | Op::Previous(_) => true,
                _ => operand.index() < shape.carried.start,
            };
            if is_outside && !inputs.contains(&operand) {
                inputs.push(operand);
            }
        }
        let function =
            Writer::new(self.routine, self.spreads, self.rare, 1).function(shape, carried, &inputs);
        let number = self
            .rare
            .iter()
            .position(|known| *known == function)
            .unwrap_or_else(|| {
                self.rare.push(function);
                self.rare.len() - 1
            });
        let arguments: Vec<String> = inputs
            .iter()
            .flat_map(|&input| self.registers(input))
            .collect();
        format!("rare_{number}({}, {})", self.active, arguments.join(", "))
    }

    fn function(mut self, shape: &LoopShape, carried: &[Value], inputs: &[Value]) -> Function {
        let mut parameters = vec![format!("live: {}::Vector", self.module(Type::Bool))];
        let mut results = Vec::new();
        for &input in inputs {
            let vector = self.vector_type(input);
            for name in self.name(input) {
                parameters.push(format!("{name}: {vector}"));
                results.extend(carried.contains(&input).then(|| vector.clone()));
            }
        }
        self.parameters = inputs.to_vec();
        let next = self.iteration(shape, carried);
        self.line(next);
        Function {
            signature: format!("({}) -> {}", parameters.join(", "), tuple(&results)),
            statements: self.once.text(1) + &self.text,
        }
    }
}

fn tuple(members: &[String]) -> String {
    format!("({},)", members.join(", "))
}
