//! Elementary functions, extremes and random numbers.

use alfven_ir::{Binary, Compare, Function, Source, Type, Unary, Value, math};

use crate::ast::BinaryOp;
use crate::lower::eval::Number;
use crate::lower::{Lowerer, Outcome, Prim, Val};

#[derive(Clone, Copy)]
pub enum Maths {
    Elementary(Function),
    /// An operation of the IR on floats.
    Exact(Unary),
    /// Keeps an integer an integer.
    Abs,
    Classify(Class),
}

#[derive(Clone, Copy)]
pub enum Class {
    Nan,
    Infinite,
    Finite,
}

impl Lowerer<'_> {
    /// Structs and arrays are taken member by member.
    pub(super) fn maths(&mut self, name: &str, function: Maths, arguments: &[Val]) -> Outcome {
        let first = self.decay(arguments[0].clone())?;
        if first.is_named("complex") && !matches!(function, Maths::Abs | Maths::Exact(Unary::Abs)) {
            return self.fail(format!("`{name}` is not defined for `complex`"));
        }
        match (function, arguments.get(1)) {
            (Maths::Elementary(function), Some(second)) => {
                let second = self.decay(second.clone())?;
                self.pairwise(name, first, second, &|this, a, b| {
                    this.elementary(function, a, b)
                })
            }
            _ => self.map(&first, &mut |this, part| {
                this.scalar(part.clone())
                    .map(|number| this.function_of(function, number))
            }),
        }
    }

    fn pairwise(
        &mut self,
        name: &str,
        a: Val,
        b: Val,
        f: &dyn Fn(&mut Self, Number, Number) -> Val,
    ) -> Outcome {
        match (&a, &b) {
            (&Val::Scalar(a, x), &Val::Scalar(b, y)) => Ok(f(self, (a, x), (b, y))),
            _ => self.zip(name, &a, &b, &mut |this, a, b| this.pairwise(name, a, b, f)),
        }
    }

    fn float_type(&self, prim: Prim) -> Prim {
        if prim.is_float() { prim } else { self.real }
    }

    fn function_of(&mut self, function: Maths, number: Number) -> Val {
        let prim = match function {
            Maths::Abs => number.0.common(Prim::Int),
            _ => self.float_type(number.0),
        };
        let x = self.cast(number, prim);
        let b = &mut self.cx.b;
        match function {
            Maths::Elementary(function) => Val::Scalar(prim, b.call(function, &[x])),
            Maths::Exact(op) => Val::Scalar(prim, b.unary(op, x)),
            Maths::Abs if prim.is_unsigned() => Val::Scalar(prim, x),
            Maths::Abs => Val::Scalar(prim, b.unary(Unary::Abs, x)),
            Maths::Classify(class) => {
                let (magnitude, infinity) =
                    (b.unary(Unary::Abs, x), b.number(prim.ir(), f64::INFINITY));
                Val::Scalar(
                    Prim::Bool,
                    match class {
                        Class::Nan => b.compare(Compare::Ne, x, x),
                        Class::Infinite => b.compare(Compare::Eq, magnitude, infinity),
                        Class::Finite => b.compare(Compare::Lt, magnitude, infinity),
                    },
                )
            }
        }
    }

    fn elementary(&mut self, function: Function, a: Number, b: Number) -> Val {
        let prim = self.float_type(a.0.common(b.0));
        let (x, y) = (self.cast(a, prim), self.cast(b, prim));
        let power = self.small_power(x, y).filter(|_| function == Function::Pow);
        Val::Scalar(
            prim,
            power.unwrap_or_else(|| self.cx.b.call(function, &[x, y])),
        )
    }

    /// A power that a few multiplications give within the 2 ulp of `pow`.
    fn small_power(&mut self, x: Value, exponent: Value) -> Option<Value> {
        let exponent = self.constant(exponent)?.as_f64();
        let b = &mut self.cx.b;
        let one = b.number(b.ty(x), 1);
        Some(match exponent {
            -1.0 => b.div(one, x),
            0.0 => one,
            1.0 => x,
            2.0 => b.mul(x, x),
            3.0 | 4.0 => {
                let square = b.mul(x, x);
                b.mul(square, if exponent == 3.0 { x } else { square })
            }
            _ => return None,
        })
    }

    /// `min` or `max` of several values, or of the members of one.
    pub(super) fn extreme(&mut self, name: &str, is_max: bool, arguments: &[Val]) -> Outcome {
        let mut operands = arguments
            .iter()
            .map(|argument| self.decay(argument.clone()))
            .collect::<Outcome<Vec<_>>>()?;
        if let [only] = &operands[..] {
            if only.parts().is_empty() {
                return self.fail(format!(
                    "`{name}` takes two or more numbers, or one struct or array"
                ));
            }
            let mut scalars = Vec::new();
            only.with_leaves(&mut |prim, value| {
                scalars.push(Val::Scalar(prim, value));
                value
            });
            operands = scalars;
        }
        self.spend(operands.len())?;
        let mut operands = operands.into_iter();
        let first = operands.next().unwrap_or(Val::Void);
        operands.try_fold(first, |a, b| {
            self.pairwise(name, a, b, &|this, a, b| this.extreme_of_two(is_max, a, b))
        })
    }

    fn extreme_of_two(&mut self, is_max: bool, a: Number, b: Number) -> Val {
        let (prim, x, y) = self.promote(a, b);
        let (order, op) = match is_max {
            true => (BinaryOp::Gt, Binary::Max),
            false => (BinaryOp::Lt, Binary::Min),
        };
        // The IR's own extremes are signed.
        if prim.is_unsigned()
            && let Some(is_first) = self.comparison(order, a, b)
        {
            return Val::Scalar(prim, self.cx.b.select(is_first, x, y));
        }
        Val::Scalar(prim, self.cx.b.binary(op, x, y))
    }

    /// A function of the call, the draw and the vertex's place in the whole grid, ghosts included.
    /// A number that every vertex draws alike.
    pub(super) fn shared_random(&mut self) -> Val {
        let (key, one) = (self.source(Source::RandomKey, Type::Long), self.int(1));
        let (b, draw) = (&mut self.cx.b, self.cx.state.shared_draws);
        // No vertex has this index, so the number is none of those of `rand_uniform`.
        let nowhere = b.constant(-1i64);
        let number = math::random(b, key, draw, nowhere, self.real.ir());
        if self.is_in_steps() {
            self.cx
                .b
                .command(alfven_ir::Command::Draw, Vec::new(), self.cx.guard);
        } else {
            self.cx.state.shared_draws = self.cx.b.add(draw, one);
        }
        Val::Scalar(self.real, number)
    }

    pub(super) fn random(&mut self) -> Outcome {
        if self.is_in_steps() {
            let error = self.error(
                "`rand_uniform` draws a number for each vertex, and a `ComputeSteps` has no vertex",
            );
            return Err(self.report(error.help("`rand_shared()` draws one for the whole grid")));
        }
        let (position, sizes) = (
            self.built_in("__global_vertex")?,
            self.built_in("AC_mgrid")?,
        );
        let (key, one) = (self.source(Source::RandomKey, Type::Long), self.int(1));
        let b = &mut self.cx.b;
        let mut vertex = b.constant(0i64);
        for axis in (0..3).rev() {
            let [index, size] =
                [position[axis], sizes[axis]].map(|value| b.convert(value, Type::Long));
            let rows = b.mul(vertex, size);
            vertex = b.add(rows, index);
        }
        let draw = self.cx.state.draws;
        self.cx.state.draws = b.add(draw, one);
        Ok(Val::Scalar(
            self.real,
            math::random(b, key, draw, vertex, self.real.ir()),
        ))
    }
}
