//! Operations on registers. Each function gives an expression for each register of its result.

use super::Writer;
use alfven_ir::{Binary, Op, Type, Value};
use std::fmt::Debug;

fn spelling(op: impl Debug) -> String {
    format!("{op:?}").to_lowercase()
}

impl Writer<'_> {
    pub(super) fn arithmetic(&mut self, op: &Op, ty: Type) -> Vec<String> {
        match *op {
            Op::Unary(op, a) => self.apply(ty, &spelling(op), &[a]),
            Op::Binary(Binary::ShrLogical, a, b) => self.apply(ty, "shr_logical", &[a, b]),
            Op::Binary(op, a, b) => self.apply(ty, &spelling(op), &[a, b]),
            Op::Fma(a, b, c) => self.apply(ty, "fma", &[a, b, c]),
            Op::Compare(op, a, b) => {
                let masks = self.apply(self.ty(a), &spelling(op), &[a, b]);
                self.as_bool(self.ty(a), masks)
            }
            Op::Select(condition, a, b) => {
                let operands = [self.register(condition)];
                let (a, b) = (self.registers(a), self.registers(b));
                self.select(ty, &operands[0], a, b)
            }
            Op::Convert(a) => self.convert(a, ty),
            Op::Reinterpret(a) if ty.is_float() => self.apply(ty, "from_bits", &[a]),
            Op::Reinterpret(a) => self.apply(self.ty(a), "to_bits", &[a]),
            _ => unreachable!("a routine's body has no {op:?} here"),
        }
    }

    fn apply(&mut self, ty: Type, function: &str, operands: &[Value]) -> Vec<String> {
        let operands: Vec<_> = operands
            .iter()
            .map(|&operand| self.registers(operand))
            .collect();
        self.call(ty, function, &operands)
    }

    /// Calls a function of a type's module on each register in turn.
    pub(super) fn call(&self, ty: Type, function: &str, operands: &[Vec<String>]) -> Vec<String> {
        let call = |part: usize| {
            let arguments: Vec<&str> = operands.iter().map(|parts| parts[part].as_str()).collect();
            format!("{}::{function}({})", self.module(ty), arguments.join(", "))
        };
        (0..self.parts(ty)).map(call).collect()
    }

    pub(super) fn select(
        &self,
        ty: Type,
        condition: &str,
        a: Vec<String>,
        b: Vec<String>,
    ) -> Vec<String> {
        self.call(ty, "select", &[self.as_masks(ty, condition), a, b])
    }

    /// A `Bool` as masks for the registers of a type.
    pub(super) fn as_masks(&self, ty: Type, condition: &str) -> Vec<String> {
        let condition = vec![condition.to_owned()];
        match (self.is_wide(Type::Bool), self.is_wide(ty)) {
            (false, true) => self.widen("m64_from_m32", &condition),
            (true, false) => narrow("m32_from_m64", &condition),
            _ => condition,
        }
    }

    /// The reverse of [`Writer::as_masks`].
    fn as_bool(&self, ty: Type, masks: Vec<String>) -> Vec<String> {
        match (self.is_wide(ty), self.is_wide(Type::Bool)) {
            (false, true) => self.widen("m64_from_m32", &masks),
            (true, false) => narrow("m32_from_m64", &masks),
            _ => masks,
        }
    }

    fn widen(&self, function: &str, narrow: &[String]) -> Vec<String> {
        let part = |part| format!("convert::{function}({})[{part}]", narrow[0]);
        (0..self.parts(Type::Long)).map(part).collect()
    }

    pub(super) fn convert(&mut self, value: Value, to: Type) -> Vec<String> {
        let (from, registers) = (self.ty(value), self.registers(value));
        let whole = |ty: Type, number: &str| {
            let literal = format!("{number}{}", super::lane(ty));
            self.call(ty, "splat", &[vec![literal; 2]])
        };
        let function = format!("{}_from_{}", self.module(to), self.module(from));
        match (from, to) {
            _ if from == to => registers,
            (Type::Bool, _) => self.select(to, &registers[0], whole(to, "1"), whole(to, "0")),
            (_, Type::Bool) => {
                self.as_bool(from, self.call(from, "ne", &[registers, whole(from, "0")]))
            }
            _ if from.bytes() < to.bytes() => self.widen(&function, &registers),
            _ if from.bytes() > to.bytes() => narrow(&function, &registers),
            _ if to.is_float() => self.call(to, "from_int", &[registers]),
            _ => self.call(from, "to_int", &[registers]),
        }
    }
}

/// A lone register fills both halves.
fn narrow(function: &str, wide: &[String]) -> Vec<String> {
    vec![format!(
        "convert::{function}({}, {})",
        wide[0],
        wide[wide.len() - 1]
    )]
}
