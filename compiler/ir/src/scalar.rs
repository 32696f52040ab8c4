//! The types of the IR, and constants of those types.

use crate::half;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The type of a value. Structs and small arrays are split into these before the IR is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Type {
    /// True or false. Stored in memory as one byte.
    Bool,
    /// A signed 32-bit integer.
    Int,
    /// A signed 64-bit integer.
    Long,
    /// IEEE 754 binary32.
    F32,
    /// IEEE 754 binary64.
    F64,
    /// IEEE 754 binary16. It is only loaded, stored, and converted to and from the other floats.
    F16,
}

impl Type {
    /// Whether this is `F16`, `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::F32 | Type::F64)
    }

    /// Whether this is `Int` or `Long`.
    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Type::Int | Type::Long)
    }

    /// The size of one element in memory.
    pub fn bytes(self) -> usize {
        match self {
            Type::Bool => 1,
            Type::F16 => 2,
            Type::Int | Type::F32 => 4,
            Type::Long | Type::F64 => 8,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Type::Bool => "bool",
            Type::Int => "int",
            Type::Long => "long",
            Type::F16 => "f16",
            Type::F32 => "f32",
            Type::F64 => "f64",
        })
    }
}

/// The width of the language's `real`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Precision {
    /// 32 bits.
    F32,
    /// 64 bits.
    #[default]
    F64,
}

impl Precision {
    /// The type that `real` stands for.
    pub fn real(self) -> Type {
        match self {
            Precision::F32 => Type::F32,
            Precision::F64 => Type::F64,
        }
    }

    /// The size of one `real`.
    pub fn bytes(self) -> usize {
        self.real().bytes()
    }
}

/// A constant. Two are equal when their bits are, and every NaN has one pattern.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scalar {
    ty: Type,
    bits: u64,
}

impl Scalar {
    /// Zero, or false.
    pub fn zero(ty: Type) -> Self {
        Scalar { ty, bits: 0 }
    }

    /// The constant held in the low bytes of `bits`.
    pub fn from_bits(ty: Type, bits: u64) -> Self {
        match ty {
            Type::Bool => (bits as u8 != 0).into(),
            Type::Int => (bits as i32).into(),
            Type::Long => (bits as i64).into(),
            Type::F16 => Scalar::from(half::widen(bits as u16)).convert(ty),
            Type::F32 => f32::from_bits(bits as u32).into(),
            Type::F64 => f64::from_bits(bits).into(),
        }
    }

    /// The constant's type.
    pub fn ty(self) -> Type {
        self.ty
    }

    /// The bytes that memory holds for it, extended with zeros.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// Whether it differs from zero. NaN does.
    pub fn as_bool(self) -> bool {
        if self.ty.is_float() {
            self.as_f64() != 0.0
        } else {
            self.bits != 0
        }
    }

    /// As `convert(Type::Int)`.
    pub fn as_i32(self) -> i32 {
        if self.ty.is_float() {
            self.as_f64() as i32
        } else {
            self.bits as i32
        }
    }

    /// As `convert(Type::Long)`.
    pub fn as_i64(self) -> i64 {
        match self.ty {
            Type::Int => i64::from(self.bits as i32),
            Type::Bool | Type::Long => self.bits as i64,
            Type::F16 | Type::F32 | Type::F64 => self.as_f64() as i64,
        }
    }

    /// As `convert(Type::F32)`.
    pub fn as_f32(self) -> f32 {
        if self.ty.is_float() {
            self.as_f64() as f32
        } else {
            self.as_i64() as f32
        }
    }

    /// As `convert(Type::F64)`.
    pub fn as_f64(self) -> f64 {
        match self.ty {
            Type::F64 => f64::from_bits(self.bits),
            Type::F32 => f64::from(f32::from_bits(self.bits as u32)),
            Type::F16 => half::widen(self.bits as u16),
            _ => self.as_i64() as f64,
        }
    }

    /// Converts as Rust's `as` does: to the nearest float; from a float to an integer toward zero,
    /// saturating, with NaN giving 0; from `Long` to `Int` by wrapping; to `Bool` by `!= 0`.
    pub fn convert(self, to: Type) -> Scalar {
        match to {
            Type::Bool => self.as_bool().into(),
            Type::Int => self.as_i32().into(),
            Type::Long => self.as_i64().into(),
            Type::F16 => Scalar {
                ty: to,
                bits: half::nearest(self.as_f64()).into(),
            },
            Type::F32 => self.as_f32().into(),
            Type::F64 => self.as_f64().into(),
        }
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Scalar {
            ty: Type::Bool,
            bits: value.into(),
        }
    }
}

impl From<i32> for Scalar {
    fn from(value: i32) -> Self {
        Scalar {
            ty: Type::Int,
            bits: u64::from(value as u32),
        }
    }
}

impl From<i64> for Scalar {
    fn from(value: i64) -> Self {
        Scalar {
            ty: Type::Long,
            bits: value as u64,
        }
    }
}

impl From<f32> for Scalar {
    fn from(value: f32) -> Self {
        let bits = if value.is_nan() {
            0x7fc0_0000
        } else {
            value.to_bits()
        };
        Scalar {
            ty: Type::F32,
            bits: bits.into(),
        }
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        let bits = if value.is_nan() {
            0x7ff8_0000_0000_0000
        } else {
            value.to_bits()
        };
        Scalar {
            ty: Type::F64,
            bits,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.ty {
            Type::Bool => write!(f, "{}", self.as_bool()),
            Type::Int | Type::Long => write!(f, "{}", self.as_i64()),
            Type::F16 | Type::F32 => write!(f, "{:?}", self.as_f32()),
            Type::F64 => write!(f, "{:?}", self.as_f64()),
        }
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}:{}", self.ty)
    }
}
