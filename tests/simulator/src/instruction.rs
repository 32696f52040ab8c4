//! The decoded form of a kernel. Every value is held in the low bits of a `u64`.

/// A kernel.
#[derive(Debug, Default)]
pub struct Entry {
    pub name: String,
    pub param_bytes: u32,
    pub static_shared_bytes: u32,
    pub local_bytes: u32,
    pub max_threads: u32,
    /// The registers in use, which begin with [`SPECIAL_REGISTERS`].
    pub registers: usize,
    pub code: Vec<Instruction>,
    /// The line number and the text of each instruction.
    pub source: Vec<(u32, String)>,
}

pub const SPECIAL_REGISTERS: [&str; 13] = [
    "%tid.x",
    "%tid.y",
    "%tid.z",
    "%ntid.x",
    "%ntid.y",
    "%ntid.z",
    "%ctaid.x",
    "%ctaid.y",
    "%ctaid.z",
    "%nctaid.x",
    "%nctaid.y",
    "%nctaid.z",
    "%laneid",
];

pub type Register = u32;

#[derive(Debug, Clone, Copy)]
pub enum Operand {
    Register(Register),
    Immediate(u64),
}

#[derive(Debug, Clone, Copy)]
pub struct Address {
    pub base: Operand,
    pub offset: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Param,
    Global,
    Shared,
    Local,
}

/// An operand type. The untyped `.bN` are unsigned here, and `.pred` is one unsigned bit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Unsigned(u8),
    Signed(u8),
    F16,
    F32,
    F64,
}

impl Type {
    pub const PRED: Self = Self::Unsigned(1);
    pub const U32: Self = Self::Unsigned(32);
    pub const U64: Self = Self::Unsigned(64);

    pub fn named(name: &str) -> Option<Self> {
        let bits = || {
            name[1..]
                .parse()
                .ok()
                .filter(|n| [8, 16, 32, 64].contains(n))
        };
        match name {
            "pred" => Some(Self::PRED),
            "f16" => Some(Self::F16),
            "f32" => Some(Self::F32),
            "f64" => Some(Self::F64),
            _ if name.starts_with(['b', 'u']) => bits().map(Self::Unsigned),
            _ if name.starts_with('s') => bits().map(Self::Signed),
            _ => None,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Unsigned(bits) | Self::Signed(bits) => bits.into(),
            Self::F16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// The integer type of twice the width.
    pub fn widened(self) -> Self {
        match self {
            Self::Signed(bits) => Self::Signed(2 * bits),
            other => Self::Unsigned(2 * other.bits() as u8),
        }
    }

    /// Drops the bits above the type's width.
    pub fn truncate(self, value: u64) -> u64 {
        value & (u64::MAX >> (64 - self.bits()))
    }

    /// The integer that the low bits of `value` stand for.
    pub fn integer(self, value: u64) -> i128 {
        match self {
            Self::Signed(bits) => ((value << (64 - bits)) as i64 >> (64 - bits)).into(),
            _ => self.truncate(value).into(),
        }
    }
}

/// The outcomes for which a comparison holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Comparison {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

/// A function of up to three operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Function {
    Move,
    Select,
    Add,
    Sub,
    Mul,
    MulHigh,
    MulWide,
    MulAdd,
    MulAddWide,
    Div,
    Rem,
    Sqrt,
    /// These two see and give only the high word, and take subnormal numbers as zeros.
    RoughReciprocal,
    RoughInverseRoot,
    Reciprocal,
    Neg,
    Abs,
    Min,
    Max,
    MinOrNan,
    MaxOrNan,
    CopySign,
    And,
    Or,
    Xor,
    Not,
    ShiftLeft,
    ShiftRight,
    LeadingZeros,
    CountOnes,
    Pack,
    Exchange,
    Compare(Comparison),
    /// From the instruction's type, first rounding to a whole number if a rounding is given.
    Convert(Type, Option<Rounding>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vote {
    Any,
    All,
    Ballot,
}

#[derive(Debug)]
pub struct Instruction {
    /// The predicate, and the value that it must have.
    pub guard: Option<(Register, bool)>,
    pub op: Op,
}

#[derive(Debug)]
pub enum Op {
    Compute {
        function: Function,
        ty: Type,
        to: Register,
        from: [Operand; 3],
    },
    Unpack {
        to: [Register; 2],
        from: Operand,
    },
    Load {
        space: Space,
        ty: Type,
        to: Box<[Register]>,
        at: Address,
    },
    Store {
        space: Space,
        ty: Type,
        at: Address,
        from: Box<[Operand]>,
    },
    Atomic {
        space: Space,
        function: Function,
        ty: Type,
        to: Option<Register>,
        at: Address,
        from: Operand,
    },
    CopyAsync {
        to: Address,
        from: Address,
        bytes: u8,
    },
    CommitGroup,
    /// Waits until at most this many groups are in flight.
    WaitGroup(u32),
    WaitAll,
    Branch(u32),
    Return,
    Trap,
    Nothing,
    Collective(Collective),
}

/// An instruction that the lanes of a warp execute together.
#[derive(Debug)]
pub enum Collective {
    Barrier {
        id: Operand,
        threads: Option<Operand>,
        wait: bool,
    },
    WarpBarrier {
        mask: Operand,
    },
    Shuffle {
        mode: Shuffle,
        to: Register,
        value: Operand,
        lane: Operand,
        clamp: Operand,
        mask: Operand,
    },
    Vote {
        mode: Vote,
        to: Register,
        value: Operand,
        mask: Operand,
    },
}
