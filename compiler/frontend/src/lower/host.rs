//! Bodies that the host evaluates, such as defaults and sizes.

use alfven_ir::{Body, Op, Source, Value, passes};

use super::emit::BodyPurpose;
use super::{Checked, Lowering, refuse};
use crate::source::Span;

/// A body that the host evaluates. `what` names its results in errors.
pub fn body<'a>(
    cx: &mut Lowering<'a>,
    span: Span,
    what: &str,
    f: impl FnMut(&mut Lowering<'a>) -> Checked<Vec<Value>>,
) -> Checked<Body> {
    let (results, code) = cx.in_restartable_body(BodyPurpose::Host, span, f);
    let body = passes::prune(&code.b.finish(results?));
    let is_known = |op: &Op| match op {
        Op::Source(source) => {
            !source.is_fleeting() && !matches!(source, Source::Step | Source::Time)
        }
        Op::Loop | Op::Carried(_) | Op::Repeat(_) | Op::Fail { .. } => true,
        Op::Local { .. } => true,
        op => op.is_arithmetic() || op.local_array().is_some(),
    };
    if code.state.pending.is_empty() && body.insts.iter().all(|inst| is_known(&inst.op)) {
        return refuse::verified(&mut cx.report, body);
    }
    let message = format!("{what} must be known on the host");
    let error = cx.report.error_at(span, message).note(
        "it may use constants and parameters, but no vertex, time, field, output or `gmem` array",
    );
    Err(cx.report.raise(error))
}
