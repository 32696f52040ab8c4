//! The calls by which the library has the runtime do what no kernel can.

use alfven_ir::{Command, Operation};

use crate::lower::{Lowerer, Outcome, Val};

impl Lowerer<'_> {
    pub(super) fn operate(&mut self, operation: Operation, arguments: &[Val]) -> Outcome<()> {
        if !self.is_in_steps() {
            return self.fail("this works on the whole grid, so only a `ComputeSteps` can call it");
        }
        let operands = arguments.iter().flat_map(Val::leaves).collect();
        (self.cx.b).command(Command::Operate(operation), operands, self.cx.guard);
        Ok(())
    }
}
