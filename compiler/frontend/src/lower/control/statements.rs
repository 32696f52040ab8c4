//! Function bodies, blocks and branches.

use std::mem;

use alfven_ir::{Source, Type, Value};

use super::flow::{Flow, Way};
use crate::ast::{Block, Expr, Function, Stmt, StmtKind};
use crate::lower::context::Role;
use crate::lower::{Lowerer, Outcome, Prim, Stop, Val};
use crate::syntax::Dialect;

impl<'a> Lowerer<'a> {
    /// Runs a function in the frame that has been opened for it.
    pub(in crate::lower) fn function_body(
        &mut self,
        function: &'a Function,
        arguments: Vec<Val>,
    ) -> Outcome {
        let role = match self.parsed.dialect {
            Dialect::Current => Role::Parameter,
            Dialect::V2 => Role::Argument,
        };
        for (param, argument) in function.params.iter().zip(arguments) {
            self.add_local(&param.name.name, param.name.span, role, argument);
        }
        let mut flow = self.block(&function.body);
        self.at = function.name.span;
        if flow.exits[Way::Break as usize].is_some() || flow.exits[Way::Continue as usize].is_some()
        {
            return self.fail(format!(
                "`{}` has a `break` or `continue` outside any loop",
                function.name.name
            ));
        }
        let always_returns = flow.diverges;
        match self.rejoin(&mut flow, Way::Return) {
            _ if self.findings.is_halted() => Err(Stop),
            None => Ok(Val::Void),
            Some((_, Val::Poison)) => Err(Stop),
            Some((_, result)) if always_returns => Ok(result),
            Some((_, Val::Void)) => Ok(Val::Void),
            Some((returned, result)) => {
                self.warn_if_return_is_missing(function);
                if let Val::Stored(stored) = &result {
                    let zero = self.number(Prim::Int, 0);
                    return Ok(self
                        .choose_stored(&stored.ty, returned, &result, &zero)?
                        .into());
                }
                Ok(result.with_leaves(&mut |prim, value| {
                    let zero = self.blank(prim);
                    self.cx.b.select(returned, value, zero)
                }))
            }
        }
    }

    pub(super) fn block(&mut self, block: &'a Block) -> Flow {
        self.scope(|this| {
            let mut flow = Flow::default();
            for stmt in &block.stmts {
                this.extend(&mut flow, |this| {
                    this.nested(|this| this.statement(stmt)).unwrap_or_default()
                });
                if flow.diverges || this.findings.is_halted() {
                    break;
                }
            }
            flow
        })
    }

    pub(super) fn scope(&mut self, f: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let outer = self.frame().locals.len();
        let mut flow = f(self);
        self.drop_locals(outer);
        for exit in flow.exits.iter_mut().flatten() {
            exit.state.locals.truncate(outer);
        }
        flow
    }

    fn statement(&mut self, stmt: &'a Stmt) -> Outcome<Flow> {
        self.move_to(stmt.span);
        match &stmt.kind {
            StmtKind::Declare {
                qualifiers,
                ty,
                declarators,
            } => self.declare(qualifiers, ty.as_ref(), declarators),
            StmtKind::Assign { place, op, value } => self.assignment(place, *op, value)?,
            StmtKind::Unpack { places, value } => self.unpack(places, value),
            StmtKind::Call(call) => _ = self.call_expr(call)?,
            StmtKind::Return(value) => {
                let result = value
                    .as_ref()
                    .map_or(Ok(Val::Void), |value| self.returned(value));
                return Ok(self.leave(Way::Return, result.unwrap_or(Val::Poison)));
            }
            StmtKind::Break => return Ok(self.leave(Way::Break, Val::Void)),
            StmtKind::Continue => return Ok(self.leave(Way::Continue, Val::Void)),
            StmtKind::If { arms, otherwise } => return Ok(self.branches(arms, otherwise.as_ref())),
            StmtKind::While { condition, body } => return Ok(self.while_loop(condition, body)),
            StmtKind::ForRange {
                variable,
                start,
                end,
                body,
            } => return self.range_loop(variable, [start, end], body),
            StmtKind::ForEach {
                variable,
                array,
                body,
            } => return self.each_loop(variable, array, body),
            StmtKind::Block(block) => return Ok(self.block(block)),
        }
        Ok(Flow::default())
    }

    fn returned(&mut self, value: &'a Expr) -> Outcome {
        let val = self.expr_in_place(value)?;
        if self.is_in_steps() && val == Val::Void {
            let error = self.error_at(value.span, "`return` takes this call as its value");
            return Err(self.report(error.help("to leave before the call, write `{ return }`")));
        }
        let function = self
            .frame()
            .function
            .as_ref()
            .and_then(|definition| definition.function());
        match function {
            Some(Function {
                result: Some(ty), ..
            }) if !(ty.is_array && matches!(val, Val::Memory(_))) => {
                let ty = self.named_type(&ty.name)?;
                self.convert(val, &ty)
            }
            Some(Function {
                is_kernel: true, ..
            }) if val != Val::Void => self.fail("a kernel cannot return a value"),
            _ => self.settle(val),
        }
    }

    /// The truth of a condition. One that has an error is left open, so that both ways are checked.
    pub(super) fn test(&mut self, condition: &'a Expr) -> Value {
        self.condition(condition).unwrap_or_else(|Stop| {
            let unknown = self.source(Source::BoxStart(0), Type::Int);
            self.equals(unknown, 0)
        })
    }

    fn branches(&mut self, arms: &'a [(Expr, Block)], otherwise: Option<&'a Block>) -> Flow {
        let (entry, span) = (self.cx.guard, self.at);
        let mut open = Vec::new();
        let mut last = otherwise;
        for (condition, block) in arms {
            self.move_to(condition.span);
            let holds = self.test(condition);
            match self.decided(holds) {
                Some(true) => {
                    last = Some(block);
                    break;
                }
                Some(false) => {}
                None => {
                    let before = self.snapshot();
                    let flow = self.only_if(holds, |this| this.block(block));
                    open.push((holds, (flow, mem::replace(&mut self.cx.state, before))));
                    let fails = self.cx.b.not(holds);
                    self.cx.guard = self.cx.b.and(self.cx.guard, fails);
                }
            }
        }
        let flow = last.map_or_else(Flow::default, |block| self.block(block));
        self.cx.guard = entry;
        self.move_to(span);
        open.into_iter()
            .rfold(flow, |rest, (holds, arm)| self.join(holds, arm, rest))
    }
}
