//! The modifiers and operands of an instruction, taken one by one.

use super::instruction::{Address, Operand, Register, Type};
use super::parse::Scope;

pub type Decoded<T> = Result<T, String>;

/// Splits at the commas that are outside braces.
pub fn split(operands: &str) -> Vec<&str> {
    let mut in_braces = false;
    let separates = |c| {
        in_braces = (in_braces || c == '{') && c != '}';
        c == ',' && !in_braces
    };
    operands
        .split(separates)
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .collect()
}

fn integer(text: &str) -> Option<u64> {
    let digits = text.trim_start_matches('-').trim_end_matches('U');
    let magnitude = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    };
    Some(if text.starts_with('-') {
        magnitude.wrapping_neg()
    } else {
        magnitude
    })
}

fn immediate(text: &str, ty: Type) -> Option<u64> {
    match (text.split_at_checked(2), ty) {
        (Some(("0d" | "0D", hex)), _) if ty.bits() == 64 && hex.len() == 16 => {
            u64::from_str_radix(hex, 16).ok()
        }
        (Some(("0f" | "0F", hex)), _) if ty.bits() == 32 && hex.len() == 8 => {
            u64::from_str_radix(hex, 16).ok()
        }
        (_, Type::F64) => text.parse().ok().map(f64::to_bits),
        (_, Type::F32) => text.parse().ok().map(|x: f64| (x as f32).to_bits().into()),
        _ => integer(text).map(|value| ty.truncate(value)),
    }
}

/// What is left to be read of an instruction. The operands are in reverse.
pub struct Decoder<'a> {
    pub scope: &'a mut Scope,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<&'a str>,
}

impl<'a> Decoder<'a> {
    pub fn flag(&mut self, name: &str) -> bool {
        let position = self.modifiers.iter().position(|&modifier| modifier == name);
        position.map(|index| self.modifiers.remove(index)).is_some()
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Decoded<T> {
        let chosen = choices.iter().find(|(name, _)| self.flag(name));
        let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>();
        chosen
            .map(|&(_, value)| value)
            .ok_or_else(|| format!("one of {:?} is needed", names()))
    }

    pub fn ty(&mut self) -> Decoded<Type> {
        self.modifiers
            .pop()
            .and_then(Type::named)
            .ok_or_else(|| "a type is missing".into())
    }

    pub fn next(&mut self) -> Decoded<&'a str> {
        self.operands.pop().ok_or_else(|| "too few operands".into())
    }

    /// Replaces the next operand, `{a, b}`, by its elements.
    pub fn open_vector(&mut self, lanes: usize) -> Decoded<()> {
        let elements = split(self.next()?.trim_matches(['{', '}']));
        if elements.len() != lanes {
            return Err(format!(
                "{} elements where {lanes} are needed",
                elements.len()
            ));
        }
        self.operands.extend(elements.into_iter().rev());
        Ok(())
    }

    pub fn constant(&mut self) -> Decoded<u64> {
        integer(self.next()?).ok_or_else(|| "a constant is needed".into())
    }

    pub fn destination(&mut self, ty: Type) -> Decoded<Register> {
        let name = self.next()?;
        let (register, bits) = self.scope.register(name)?;
        // Bytes and half words live in wider registers.
        if bits == ty.bits() || ([8, 16].contains(&ty.bits()) && bits > ty.bits()) {
            Ok(register)
        } else {
            Err(format!("`{name}` has {bits} bits, not {}", ty.bits()))
        }
    }

    pub fn source(&mut self, ty: Type) -> Decoded<Operand> {
        let text = self.next()?;
        let symbol = self.scope.symbols.get(text).map(|&address| address.into());
        if let Some(value) = symbol.or_else(|| immediate(text, ty)) {
            return Ok(Operand::Immediate(value));
        }
        self.operands.push(text);
        self.destination(ty).map(Operand::Register)
    }

    pub fn address(&mut self) -> Decoded<Address> {
        let text = self
            .next()?
            .strip_prefix('[')
            .and_then(|text| text.strip_suffix(']'));
        let text = text.ok_or("an address is needed")?;
        let (base, offset) = text.split_once('+').unwrap_or((text, "0"));
        let offset = integer(offset.trim()).and_then(|offset| i32::try_from(offset as i64).ok());
        let base = match self.scope.symbols.get(base.trim()) {
            Some(&address) => Operand::Immediate(address.into()),
            None => Operand::Register(self.scope.register(base.trim())?.0),
        };
        Ok(Address {
            base,
            offset: offset.ok_or("the offset is not a 32-bit integer")?,
        })
    }
}
