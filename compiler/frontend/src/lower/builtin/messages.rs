//! `print`, and the errors that a model raises itself.

use alfven_ir::printf::{self, Conversion, Piece};
use alfven_ir::{Op, Type, Value};

use crate::lower::context::{Key, Memo};
use crate::lower::{Lowerer, Outcome, Prim, Val};

impl Lowerer<'_> {
    pub(super) fn text<'v>(&mut self, val: &'v Val) -> Outcome<&'v str> {
        match val {
            Val::Text(text) => Ok(text),
            _ => self.mismatch("a string", val),
        }
    }

    /// Strings are pasted into the format, and each number is converted to what its conversion reads.
    pub(super) fn print(&mut self, format: &Val, given: &[Val]) -> Outcome<()> {
        let pieces = printf::parse(self.text(format)?)
            .or_else(|reason| self.fail(format!("this format cannot be printed: {reason}")))?;
        let wanted = pieces
            .iter()
            .filter(|piece| matches!(piece, Piece::Conversion(_)))
            .count();
        let mismatch = format!(
            "this format prints {wanted} values, but it is given {}",
            given.len()
        );
        if wanted > given.len() {
            return self.fail(mismatch);
        } else if wanted < given.len() {
            self.warn_user(mismatch);
        }
        let (mut format, mut arguments, mut given) = (String::new(), Vec::new(), given.iter());
        for piece in pieces {
            format += &match piece {
                Piece::Text(text) => escaped(text),
                Piece::Conversion(conversion) => self.conversion(
                    conversion,
                    given.next().unwrap_or(&Val::Void),
                    &mut arguments,
                )?,
            };
        }
        if arguments.len() > printf::MOST_ARGUMENTS {
            return self.fail(format!(
                "`print` takes at most {} numbers",
                printf::MOST_ARGUMENTS
            ));
        }
        self.cx.b.effect(Op::Print {
            format,
            arguments,
            guard: self.cx.guard,
        });
        Ok(())
    }

    fn conversion(
        &mut self,
        mut conversion: Conversion,
        val: &Val,
        arguments: &mut Vec<Value>,
    ) -> Outcome<String> {
        if conversion.letter == 's' {
            return Ok(escaped(&conversion.text(self.text(val)?)));
        }
        let number = match *val {
            Val::Scalar(prim, handle) if prim.is_handle() && !conversion.is_float() => {
                (Prim::Int, handle)
            }
            _ => self.scalar(val.clone())?,
        };
        if number.0.is_float() && !conversion.is_float() {
            self.warn_user(format!(
                "`{conversion}` prints only the whole part of a real"
            ));
        }
        conversion.long =
            !conversion.is_float() && conversion.letter != 'c' && number.0.ir() == Type::Long;
        arguments.push(match (conversion.is_float(), conversion.long) {
            (true, _) => self.cast(number, Prim::Double),
            (_, true) => number.1,
            _ => self.cast(number, Prim::Int),
        });
        Ok(conversion.to_string())
    }

    /// Refuses the launch if the host can tell that the condition holds; else the vertex prints.
    pub(super) fn fail_if(&mut self, condition: Val, text: &Val) -> Outcome<()> {
        let (holds, text) = (
            self.number_as(condition, Prim::Bool)?,
            self.text(text)?.trim_end(),
        );
        self.fail_where(holds, text);
        Ok(())
    }

    pub(super) fn fail_where(&mut self, holds: Value, text: &str) {
        let guard = self.cx.b.and(self.cx.guard, holds);
        if self.cx.b.is_uniform(guard) || self.is_in_steps() {
            self.refuse_if(guard, text.to_owned());
        } else {
            self.cx.b.effect(Op::Print {
                format: format!("error: {}\n", escaped(text)),
                arguments: Vec::new(),
                guard,
            });
        }
    }

    /// The library asks at every derivative, and one refusal under each guard is enough.
    pub(super) fn refuse_once(&mut self, condition: Val, text: &Val) -> Outcome<()> {
        let (holds, text) = (self.number_as(condition, Prim::Bool)?, self.text(text)?);
        let guard = self.cx.b.and(self.cx.guard, holds);
        if self.cx.recall(Key::Refusal(guard)).is_none() {
            self.cx.remember(Key::Refusal(guard), Memo::Val(Val::Void));
            self.refuse_if(guard, text.to_owned());
        }
        Ok(())
    }

    /// An error in the user's call of the library. Behind a parameter it waits for the launch.
    pub(super) fn library_error(&mut self, text: &str) -> Outcome<()> {
        if self.is_reached_by_choice() {
            self.refuse_if(self.cx.guard, text.to_owned());
            return Ok(());
        }
        self.fail(text)
    }
}

/// Text that a format prints as it is. A NUL would end the format on a GPU.
fn escaped(text: &str) -> String {
    text.replace('%', "%%").replace('\0', "")
}
