//! The text of one instruction to its decoded form.
//!
//! Every modifier must be understood. So `.ftz`, `.approx` and an `add.f64` without `.rn`, which
//! the assembler is free to fuse, are all errors: none has one defined result.

use super::instruction::{
    Collective, Comparison, Function, Instruction, Op, Operand, Rounding, Shuffle, Space, Type,
    Vote,
};
use super::operands::{Decoded, Decoder, split};
use super::parse::Scope;

const ZERO: Operand = Operand::Immediate(0);

pub fn decode(text: &str, scope: &mut Scope) -> Decoded<Instruction> {
    let (guard, text) = match text.strip_prefix('@').and_then(|text| text.split_once(' ')) {
        Some((predicate, rest)) => {
            let (register, _) = scope.register(predicate.trim_start_matches('!'))?;
            (Some((register, !predicate.starts_with('!'))), rest.trim())
        }
        None => (None, text),
    };
    let (opcode, operands) = text.split_once(' ').unwrap_or((text, ""));
    let mut words = opcode.split('.');
    let name = words.next().unwrap_or_default();
    let mut decoder = Decoder {
        scope,
        modifiers: words.collect(),
        operands: split(operands),
    };
    decoder.operands.reverse();
    let op = decoder.op(name)?;
    if let Some(modifier) = decoder.modifiers.first() {
        return Err(format!("the modifier `.{modifier}` is not simulated here"));
    }
    if !decoder.operands.is_empty() {
        return Err("too many operands".into());
    }
    Ok(Instruction { guard, op })
}

impl Decoder<'_> {
    fn op(&mut self, name: &str) -> Decoded<Op> {
        Ok(match name {
            "mov" => self.mov()?,
            "cvt" => self.convert()?,
            "setp" => self.compare()?,
            "cvta" if self.flag("global") => {
                self.flag("to");
                self.mov()?
            }
            "ld" => self.load()?,
            "st" => self.store()?,
            "red" | "atom" => self.atomic(name == "atom")?,
            "cp" if self.flag("async") => self.copy_async()?,
            "bra" => {
                self.flag("uni");
                let label = self.next()?;
                Op::Branch(*self.scope.labels.get(label).ok_or("no such label")?)
            }
            "ret" | "exit" => Op::Return,
            "trap" => Op::Trap,
            "prefetch" | "membar" | "fence" | "pmevent" => {
                self.modifiers.clear();
                self.operands.clear();
                Op::Nothing
            }
            "bar" | "barrier" => Op::Collective(self.barrier()?),
            "shfl" if self.flag("sync") => Op::Collective(self.shuffle()?),
            "vote" if self.flag("sync") => Op::Collective(self.vote()?),
            _ => self.arithmetic(name)?,
        })
    }

    fn arithmetic(&mut self, name: &str) -> Decoded<Op> {
        use Function::*;
        let ty = self
            .ty()
            .map_err(|_| format!("unknown instruction `{name}`, or no type"))?;
        if ty == Type::F16 {
            return Err("arithmetic on halves is not simulated".into());
        }
        let float = ty.is_float();
        if ty == Type::F64
            && ["rcp", "rsqrt"].contains(&name)
            && self.flag("ftz")
            && self.flag("approx")
        {
            let function = if name == "rcp" {
                RoughReciprocal
            } else {
                RoughInverseRoot
            };
            return self.compute(function, ty, ty, &[ty]);
        }
        let rounds = float && ["add", "sub", "mul", "div", "fma", "sqrt", "rcp"].contains(&name);
        if rounds && !self.flag("rn") {
            return Err("without `.rn` the rounding is not fixed".into());
        }
        let (function, result, inputs): (_, _, &[Type]) = match (name, float) {
            ("selp", _) => (Select, ty, &[ty, ty, Type::PRED]),
            ("add", _) => (Add, ty, &[ty; 2]),
            ("sub", _) => (Sub, ty, &[ty; 2]),
            ("div", _) => (Div, ty, &[ty; 2]),
            ("neg", _) => (Neg, ty, &[ty]),
            ("abs", _) => (Abs, ty, &[ty]),
            ("min", _) if ty == Type::F32 && self.flag("NaN") => (MinOrNan, ty, &[ty; 2]),
            ("max", _) if ty == Type::F32 && self.flag("NaN") => (MaxOrNan, ty, &[ty; 2]),
            ("min", _) => (Min, ty, &[ty; 2]),
            ("max", _) => (Max, ty, &[ty; 2]),
            ("mul", true) => (Mul, ty, &[ty; 2]),
            ("fma", true) => (MulAdd, ty, &[ty; 3]),
            ("sqrt", true) => (Sqrt, ty, &[ty]),
            ("rcp", true) => (Reciprocal, ty, &[ty]),
            ("copysign", true) => (CopySign, ty, &[ty; 2]),
            ("mul", false) if self.flag("lo") => (Mul, ty, &[ty; 2]),
            ("mul", false) if self.flag("hi") => (MulHigh, ty, &[ty; 2]),
            ("mul", false) if self.flag("wide") => (MulWide, ty.widened(), &[ty; 2]),
            ("mad", false) if self.flag("lo") => (MulAdd, ty, &[ty; 3]),
            ("mad", false) if self.flag("wide") => {
                (MulAddWide, ty.widened(), &[ty, ty, ty.widened()])
            }
            ("rem", false) => (Rem, ty, &[ty; 2]),
            ("and", false) => (And, ty, &[ty; 2]),
            ("or", false) => (Or, ty, &[ty; 2]),
            ("xor", false) => (Xor, ty, &[ty; 2]),
            ("not", false) => (Not, ty, &[ty]),
            ("shl", false) => (ShiftLeft, ty, &[ty, Type::U32]),
            ("shr", false) => (ShiftRight, ty, &[ty, Type::U32]),
            ("clz", false) => (LeadingZeros, Type::U32, &[ty]),
            ("popc", false) => (CountOnes, Type::U32, &[ty]),
            _ => return Err(format!("unknown instruction `{name}`")),
        };
        self.compute(function, ty, result, inputs)
    }

    fn compute(
        &mut self,
        function: Function,
        ty: Type,
        result: Type,
        inputs: &[Type],
    ) -> Decoded<Op> {
        let to = self.destination(result)?;
        let mut from = [ZERO; 3];
        for (operand, &ty) in from.iter_mut().zip(inputs) {
            *operand = self.source(ty)?;
        }
        Ok(Op::Compute {
            function,
            ty,
            to,
            from,
        })
    }

    fn mov(&mut self) -> Decoded<Op> {
        let ty = self.ty()?;
        match self
            .operands
            .iter()
            .position(|operand| operand.starts_with('{'))
        {
            None => self.compute(Function::Move, ty, ty, &[ty]),
            Some(0) => {
                let to = self.next()?;
                self.open_vector(2)?;
                self.operands.push(to);
                self.compute(Function::Pack, ty, Type::U64, &[Type::U32; 2])
            }
            Some(_) => {
                self.open_vector(2)?;
                let to = [self.destination(Type::U32)?, self.destination(Type::U32)?];
                Ok(Op::Unpack {
                    to,
                    from: self.source(Type::U64)?,
                })
            }
        }
    }

    fn convert(&mut self) -> Decoded<Op> {
        use Rounding::*;
        let (from, to) = (self.ty()?, self.ty()?);
        let mut rounding = None;
        if from.is_float() && (!to.is_float() || to == from) {
            rounding = Some(self.one_of(&[
                ("rni", Nearest),
                ("rzi", Zero),
                ("rmi", Down),
                ("rpi", Up),
            ])?);
        } else if to.is_float() && (!from.is_float() || to.bits() < from.bits()) {
            self.one_of(&[("rn", ())])?;
        }
        self.compute(Function::Convert(to, rounding), from, to, &[from])
    }

    fn compare(&mut self) -> Decoded<Op> {
        let ty = self.ty()?;
        let name = self.modifiers.pop().ok_or("no comparison is named")?;
        let ordered = name.strip_suffix('u').filter(|_| ty.is_float());
        let (less, equal, greater) = match ordered.unwrap_or(name) {
            "eq" => (false, true, false),
            "ne" => (true, false, true),
            "lt" | "lo" => (true, false, false),
            "le" | "ls" => (true, true, false),
            "gt" | "hi" => (false, false, true),
            "ge" | "hs" => (false, true, true),
            "num" => (true, true, true),
            "nan" => (false, false, false),
            _ => return Err(format!("unknown comparison `.{name}`")),
        };
        let unordered = ordered.is_some() || name == "nan";
        let comparison = Comparison {
            less,
            equal,
            greater,
            unordered,
        };
        self.compute(Function::Compare(comparison), ty, Type::PRED, &[ty; 2])
    }

    fn load(&mut self) -> Decoded<Op> {
        let (space, ty, lanes) = self.access()?;
        self.open_vector(lanes)?;
        let to = (0..lanes)
            .map(|_| self.destination(ty))
            .collect::<Decoded<_>>()?;
        Ok(Op::Load {
            space,
            ty,
            to,
            at: self.address()?,
        })
    }

    fn store(&mut self) -> Decoded<Op> {
        let (space, ty, lanes) = self.access()?;
        let at = self.address()?;
        self.open_vector(lanes)?;
        let from = (0..lanes)
            .map(|_| self.source(ty))
            .collect::<Decoded<_>>()?;
        Ok(Op::Store {
            space,
            ty,
            at,
            from,
        })
    }

    fn atomic(&mut self, returns: bool) -> Decoded<Op> {
        use Function::*;
        let (space, ty, _) = self.access()?;
        let functions = [
            ("add", Add),
            ("min", Min),
            ("max", Max),
            ("and", And),
            ("or", Or),
            ("xor", Xor),
            ("exch", Exchange),
        ];
        let function = self.one_of(&functions)?;
        let to = returns.then(|| self.destination(ty)).transpose()?;
        Ok(Op::Atomic {
            space,
            function,
            ty,
            to,
            at: self.address()?,
            from: self.source(ty)?,
        })
    }

    /// The space, the type and the number of vector lanes of a memory access.
    fn access(&mut self) -> Decoded<(Space, Type, usize)> {
        self.drop_hints();
        let spaces = [
            ("param", Space::Param),
            ("global", Space::Global),
            ("shared", Space::Shared),
            ("local", Space::Local),
        ];
        let (space, ty) = (self.one_of(&spaces)?, self.ty()?);
        let lanes = self.one_of(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
        if ty == Type::PRED || lanes * ty.bytes() > 16 || (space == Space::Shared && ty.bytes() < 2)
        {
            return Err("an access of this size is not simulated".into());
        }
        Ok((space, ty, lanes))
    }

    /// Caches and memory orders change nothing where threads run one at a time.
    fn drop_hints(&mut self) {
        const HINTS: [&str; 15] = [
            "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "volatile", "relaxed", "acquire",
            "release", "acq_rel", "cta", "gpu",
        ];
        self.modifiers.retain(|m| !HINTS.contains(m));
    }

    fn copy_async(&mut self) -> Decoded<Op> {
        if self.flag("commit_group") {
            return Ok(Op::CommitGroup);
        } else if self.flag("wait_all") {
            return Ok(Op::WaitAll);
        } else if self.flag("wait_group") {
            return Ok(Op::WaitGroup(self.constant()? as u32));
        }
        let sizes = self.one_of(&[("ca", &[4, 8, 16][..]), ("cg", &[16])])?;
        self.one_of(&[("shared", ())])?;
        self.one_of(&[("global", ())])?;
        self.drop_hints();
        let (to, from, bytes) = (self.address()?, self.address()?, self.constant()?);
        if !sizes.contains(&bytes) {
            return Err(format!("the size must be one of {sizes:?}"));
        }
        Ok(Op::CopyAsync {
            to,
            from,
            bytes: bytes as u8,
        })
    }

    fn barrier(&mut self) -> Decoded<Collective> {
        self.flag("aligned");
        let wait = self.one_of(&[("sync", true), ("arrive", false)])?;
        let first = self.source(Type::U32)?;
        if self.flag("warp") {
            return Ok(Collective::WarpBarrier { mask: first });
        }
        let counted = !wait || !self.operands.is_empty();
        let threads = counted.then(|| self.source(Type::U32)).transpose()?;
        Ok(Collective::Barrier {
            id: first,
            threads,
            wait,
        })
    }

    fn shuffle(&mut self) -> Decoded<Collective> {
        use Shuffle::*;
        let mode = self.one_of(&[
            ("up", Up),
            ("down", Down),
            ("bfly", Butterfly),
            ("idx", Index),
        ])?;
        let ty = self.one_of(&[("b32", Type::U32)])?;
        let (to, value) = (self.destination(ty)?, self.source(ty)?);
        let (lane, clamp, mask) = (self.source(ty)?, self.source(ty)?, self.source(ty)?);
        Ok(Collective::Shuffle {
            mode,
            to,
            value,
            lane,
            clamp,
            mask,
        })
    }

    fn vote(&mut self) -> Decoded<Collective> {
        let mode = self.one_of(&[
            ("any", Vote::Any),
            ("all", Vote::All),
            ("ballot", Vote::Ballot),
        ])?;
        let ty = self.ty()?;
        let (to, value) = (self.destination(ty)?, self.source(Type::PRED)?);
        Ok(Collective::Vote {
            mode,
            to,
            value,
            mask: self.source(Type::U32)?,
        })
    }
}
