//! The IR's arithmetic in PTX, with every edge spelt out. An explicit `.rn` keeps the assembler from
//! fusing anything.

use super::asm::{Asm, Reg, bits, def, signed};
use alfven_ir::{Binary, Compare, Op, Scalar, Type, Unary, Value};

/// Emits `op` if it is arithmetic on operands alone.
pub fn emit(asm: &mut Asm, op: &Op, ty: Type, get: impl Fn(Value) -> Reg) -> Option<Reg> {
    let (suffix, width) = (signed(ty), 8 * ty.bytes());
    Some(match *op {
        Op::Const(scalar) => asm.constant(scalar),
        Op::Unary(op, a) => unary(asm, op, get(a)),
        Op::Binary(op, a, b) => binary(asm, op, get(a), get(b)),
        Op::Compare(op, a, b) => compare(asm, op, get(a), get(b)),
        Op::Fma(a, b, c) => def!(asm, ty, "fma.rn.{suffix}", get(a), get(b), get(c)),
        Op::Select(condition, a, b) => select(asm, get(condition), get(a), get(b)),
        Op::Convert(a) => convert(asm, get(a), ty),
        Op::Reinterpret(a) => def!(asm, ty, "mov.b{width}", get(a)),
        _ => return None,
    })
}

fn unary(asm: &mut Asm, op: Unary, a: Reg) -> Reg {
    let (suffix, logic) = (signed(a.ty), bits(a.ty));
    let opcode = match op {
        Unary::Neg => format!("neg.{suffix}"),
        Unary::Abs => format!("abs.{suffix}"),
        Unary::Not => format!("not.{logic}"),
        Unary::Sqrt => format!("sqrt.rn.{suffix}"),
        Unary::Floor => format!("cvt.rmi.{suffix}.{suffix}"),
        Unary::Ceil => format!("cvt.rpi.{suffix}.{suffix}"),
        Unary::Trunc => format!("cvt.rzi.{suffix}.{suffix}"),
        Unary::Nearest => format!("cvt.rni.{suffix}.{suffix}"),
    };
    def!(asm, a.ty, "{opcode}", a)
}

pub fn binary(asm: &mut Asm, op: Binary, a: Reg, b: Reg) -> Reg {
    let (ty, suffix, logic) = (a.ty, signed(a.ty), bits(a.ty));
    let rounding = if ty.is_float() { ".rn" } else { "" };
    let opcode = match op {
        Binary::Add => format!("add{rounding}.{suffix}"),
        Binary::Sub => format!("sub{rounding}.{suffix}"),
        Binary::Mul if ty.is_float() => format!("mul.rn.{suffix}"),
        Binary::Mul => format!("mul.lo.{suffix}"),
        Binary::Div if ty.is_float() => format!("div.rn.{suffix}"),
        Binary::Div => return quotient(asm, a, b),
        Binary::Rem => {
            let quotient = quotient(asm, a, b);
            let product = binary(asm, Binary::Mul, quotient, b);
            return binary(asm, Binary::Sub, a, product);
        }
        Binary::Min => format!("min.{suffix}"),
        Binary::Max => format!("max.{suffix}"),
        Binary::And => format!("and.{logic}"),
        Binary::Or => format!("or.{logic}"),
        Binary::Xor => format!("xor.{logic}"),
        Binary::Shl => return shift(asm, "shl.b", a, b),
        Binary::Shr => return shift(asm, "shr.s", a, b),
        Binary::ShrLogical => return shift(asm, "shr.u", a, b),
    };
    def!(asm, ty, "{opcode}", a, b)
}

/// PTX leaves the divisors 0 and -1 open. For both, the IR's quotient equals the product.
fn quotient(asm: &mut Asm, a: Reg, b: Reg) -> Reg {
    let (ty, suffix, width) = (a.ty, signed(a.ty), 8 * a.ty.bytes());
    let successor = def!(asm, ty, "add.{suffix}", b, 1);
    let is_edge = def!(asm, Type::Bool, "setp.le.u{width}", successor, 1);
    let divisor = def!(asm, ty, "selp.{suffix}", 1, b, is_edge);
    let quotient = def!(asm, ty, "div.{suffix}", a, divisor);
    let product = binary(asm, Binary::Mul, a, b);
    select(asm, is_edge, product, quotient)
}

fn shift(asm: &mut Asm, opcode: &str, a: Reg, count: Reg) -> Reg {
    let width = 8 * a.ty.bytes();
    let count = convert(asm, count, Type::Int);
    let count = def!(asm, Type::Int, "and.b32", count, width - 1);
    def!(asm, a.ty, "{opcode}{width}", a, count)
}

fn compare(asm: &mut Asm, op: Compare, a: Reg, b: Reg) -> Reg {
    let suffix = signed(a.ty);
    let test = match op {
        Compare::Eq => "eq",
        Compare::Ne if a.ty.is_float() => "neu",
        Compare::Ne => "ne",
        Compare::Lt => "lt",
        Compare::Le => "le",
    };
    def!(asm, Type::Bool, "setp.{test}.{suffix}", a, b)
}

pub fn select(asm: &mut Asm, condition: Reg, a: Reg, b: Reg) -> Reg {
    if a.ty != Type::Bool {
        let suffix = bits(a.ty);
        return def!(asm, a.ty, "selp.{suffix}", a, b, condition);
    }
    let result = asm.copy(b);
    asm.when(condition).assign(result, a);
    result
}

pub fn convert(asm: &mut Asm, a: Reg, to: Type) -> Reg {
    let [source, target] = [a.ty, to].map(|ty| if ty == Type::F16 { "f16" } else { signed(ty) });
    match (a.ty, to) {
        (from, _) if from == to => a,
        (Type::Bool, _) => {
            let [one, zero] = [1, 0].map(|number| asm.constant(Scalar::from(number).convert(to)));
            select(asm, a, one, zero)
        }
        (from, Type::Bool) => {
            let zero = asm.constant(Scalar::zero(from));
            compare(asm, Compare::Ne, a, zero)
        }
        (Type::Long, Type::Int) => def!(asm, to, "cvt.u32.u64", a),
        (Type::Int, Type::Long) | (Type::F32, Type::F64) | (Type::F16, _) => {
            def!(asm, to, "cvt.{target}.{source}", a)
        }
        (_, Type::F16 | Type::F32 | Type::F64) => def!(asm, to, "cvt.rn.{target}.{source}", a),
        _ => {
            // The hardware saturates, but turns some NaNs into the least integer.
            let truncated = def!(asm, to, "cvt.rzi.{target}.{source}", a);
            let is_nan = compare(asm, Compare::Ne, a, a);
            def!(asm, to, "selp.{target}", 0, truncated, is_nan)
        }
    }
}
