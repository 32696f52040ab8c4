//! The header of a `.npy` file: a magic string, a length, and a Python dictionary.

use alfven_ir::{Scalar, Type};
use std::io::{self, Read};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The length of the headers that we write. It has room for any three extents.
pub(crate) const HEADER_BYTES: usize = 128;
const LONGEST_HEADER: usize = 1 << 16;

/// How one element is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct StoredType {
    /// NumPy's letter: `f`, `i`, `u` or `b`.
    kind: u8,
    pub bytes: usize,
    big_endian: bool,
}

impl StoredType {
    /// The form that memory has on the machines that we run on.
    pub fn of(ty: Type) -> Self {
        let kind = match ty {
            Type::Bool => b'b',
            Type::Int | Type::Long => b'i',
            Type::F16 | Type::F32 | Type::F64 => b'f',
        };
        StoredType {
            kind,
            bytes: ty.bytes(),
            big_endian: false,
        }
    }

    fn parse(descr: &str) -> Option<Self> {
        let &[order, kind, digit] = descr.as_bytes() else {
            return None;
        };
        let bytes = usize::from(digit.checked_sub(b'0')?);
        let is_known = matches!(
            (kind, bytes),
            (b'f', 2 | 4 | 8) | (b'i' | b'u', 1 | 2 | 4 | 8) | (b'b', 1)
        );
        (is_known && b"<>|=".contains(&order)).then_some(StoredType {
            kind,
            bytes,
            big_endian: order == b'>',
        })
    }

    pub fn is_float(self) -> bool {
        self.kind == b'f'
    }

    pub fn is_unsigned(self) -> bool {
        self.kind == b'u'
    }

    pub fn decode(self, stored: &[u8], ty: Type) -> Scalar {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = match self.big_endian {
            true => stored.iter().fold(0, append),
            false => stored.iter().rev().fold(0, append),
        };
        let unused = 64 - 8 * self.bytes;
        let value = match (self.kind, self.bytes) {
            (b'f', 2) => Scalar::from_bits(Type::F16, bits),
            (b'f', 4) => Scalar::from_bits(Type::F32, bits),
            (b'f', _) => Scalar::from_bits(Type::F64, bits),
            (b'i', _) => ((bits << unused) as i64 >> unused).into(),
            // No scalar has the upper half of `uint64`. An integer type keeps its bits, as a `size_t` does.
            _ if matches!(ty, Type::F16 | Type::F64) => (bits as f64).into(),
            _ if ty == Type::F32 => (bits as f32).into(),
            _ => (bits as i64).into(),
        };
        value.convert(ty)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct NpyHeader {
    pub element: StoredType,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
    /// Where the data start.
    pub length: u64,
}

impl NpyHeader {
    pub fn read(file: &mut impl Read) -> io::Result<Self> {
        let mut take = |count: usize| {
            let mut bytes = vec![0; count];
            file.read_exact(&mut bytes)
                .map(|()| bytes)
                .map_err(|error| match error.kind() {
                    io::ErrorKind::UnexpectedEof => {
                        io::Error::other("it is too short for a .npy file")
                    }
                    _ => error,
                })
        };
        let start = take(MAGIC.len() + 2)?;
        let width = match start.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ if start.starts_with(b"PK") => {
                return Err(io::Error::other(
                    "it is a .npz archive; save the array with numpy.save",
                ));
            }
            _ => return Err(io::Error::other("it is not a .npy file")),
        };
        let damaged = || io::Error::other("its header is damaged");
        let length = take(width)?
            .iter()
            .rev()
            .fold(0, |length, &byte| length << 8 | usize::from(byte));
        if length > LONGEST_HEADER {
            return Err(damaged());
        }
        let text = String::from_utf8_lossy(&take(length)?)
            .replace('"', "'")
            .replace(' ', "");
        let after = |key: &str| {
            text.split_once(&format!("'{key}':"))
                .map(|(_, rest)| rest)
                .ok_or_else(damaged)
        };
        let descr = after("descr")?.split('\'').nth(1).ok_or_else(damaged)?;
        let element = StoredType::parse(descr).ok_or_else(|| {
            io::Error::other(format!(
                "its elements are of type {descr:?}; convert them with .astype(float)"
            ))
        })?;
        let extents = after("shape")?
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(')'))
            .ok_or_else(damaged)?
            .0;
        let shape = extents
            .split_terminator(',')
            .map(|extent| extent.trim_end_matches('L').parse());
        let fortran_order = match after("fortran_order")? {
            order if order.starts_with("True") => true,
            order if order.starts_with("False") => false,
            _ => return Err(damaged()),
        };
        Ok(NpyHeader {
            element,
            fortran_order,
            shape: shape.collect::<Result<_, _>>().map_err(|_| damaged())?,
            length: (start.len() + width + length) as u64,
        })
    }
}

/// A shape as Python prints it.
pub(crate) fn spell_shape(shape: &[usize]) -> String {
    let extents: Vec<String> = shape.iter().map(usize::to_string).collect();
    format!(
        "({}{})",
        extents.join(", "),
        if shape.len() == 1 { "," } else { "" }
    )
}

/// The header of an array in C order.
pub(crate) fn header(ty: Type, shape: &[usize]) -> Vec<u8> {
    let StoredType { kind, bytes, .. } = StoredType::of(ty);
    let (order, kind, shape) = (
        if bytes == 1 { '|' } else { '<' },
        char::from(kind),
        spell_shape(shape),
    );
    let text =
        format!("{{'descr': '{order}{kind}{bytes}', 'fortran_order': False, 'shape': {shape}, }}");
    let before = MAGIC.len() + 4;
    let length = (before + text.len() + 1).next_multiple_of(HEADER_BYTES) - before;
    let padded = format!("{text:<0$}\n", length - 1);
    [
        MAGIC,
        &[1, 0],
        &(length as u16).to_le_bytes(),
        padded.as_bytes(),
    ]
    .concat()
}
