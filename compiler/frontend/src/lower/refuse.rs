//! Refuses what cannot run.
//!
//! A fault that only some values of the parameters reach is not an error in the model. It becomes an `Op::Fail` under
//! a guard, which stops a launch if the host finds that the guard can hold.

use std::mem;

use alfven_ir::{ArrayId, ArrayKind, Body, Op, Value};

use super::emit::BodyPurpose;
use super::report::Reporter;
use super::{Checked, Lowering, Reported};

/// Refuses any launch in which `guard` can hold.
pub fn refuse_if(cx: &mut Lowering, guard: Value, message: String) {
    if cx.code.decided(guard) == Some(false) {
        return;
    }
    if cx.code.purpose != BodyPurpose::Steps && !cx.code.host_can_rule_out(guard) {
        cx.report.warn_user(format!(
            "{message}, so a kernel that reaches this cannot run"
        ));
    }
    let place = cx
        .declared
        .location(cx.report.user_site().unwrap_or(cx.report.at));
    let outer = mem::replace(&mut cx.code.b.at, place);
    cx.code.b.effect(Op::Fail { message, guard });
    cx.code.b.at = outer;
}

/// Refuses a launch that gets here. The caller goes on with a value that is never used.
pub fn unsupported(cx: &mut Lowering, feature: &str) {
    refuse_if(cx, cx.code.guard, format!("{feature} is not supported"));
}

/// Refuses every launch, for a feature that gives no value to go on with.
pub fn abandon<T>(cx: &mut Lowering, feature: &str) -> Checked<T> {
    let message = format!("{feature} is not supported");
    if matches!(cx.code.purpose, BodyPurpose::Host | BodyPurpose::Steps) {
        return cx.report.fail(message);
    }
    let always = cx.code.b.constant(true);
    refuse_if(cx, always, message);
    Err(Reported)
}

/// Refuses `what`, which only a kernel can reach, in a `ComputeSteps`.
pub fn check_not_in_steps(cx: &mut Lowering, what: &str) -> Checked<()> {
    if !cx.code.is_in_steps() {
        return Ok(());
    }
    let message = format!("the host needs a value here, and cannot reach {what}");
    let error = cx
        .report
        .error(message)
        .note("a `ComputeSteps` may use constants, parameters, inputs and `global` outputs");
    let help =
        "have a kernel reduce what you need into a `global output`, as in `reduce_max(T, peak)`";
    Err(cx.report.raise(error.help(help)))
}

/// Refuses an array that the host's side of a step may not read.
pub fn check_readable_in_steps(cx: &mut Lowering, array: ArrayId) -> Checked<()> {
    match cx.declared.model()[array].kind {
        ArrayKind::Device => check_not_in_steps(cx, "a `gmem` array"),
        ArrayKind::Output { global: false }
            if cx.code.decided(cx.code.guard) != Some(false) && !cx.report.is_in_prelude() =>
        {
            let name = &cx.declared.model()[array].name;
            let error = cx
                .report
                .error(format!(
                    "each rank has its own `{name}`, so a `ComputeSteps` cannot read it"
                ))
                .note("the ranks would part ways")
                .help("declare it as a `global output`");
            Err(cx.report.raise(error))
        }
        _ => Ok(()),
    }
}

/// Refuses the built-in function `name` in a `ComputeSteps` and in a boundary condition.
pub fn check_in_kernel(cx: &mut Lowering, name: &str) -> Checked<()> {
    if cx.code.is_in_steps() {
        let error = cx
            .report
            .error(format!("a `ComputeSteps` cannot use `{name}`"));
        return Err(cx
            .report
            .raise(error.help("do that in a kernel, and call the kernel")));
    }
    if cx.code.purpose != BodyPurpose::Condition {
        return Ok(());
    }
    let error = cx
        .report
        .error(format!("a boundary condition cannot use `{name}`"));
    Err(cx
        .report
        .raise(error.help("set a ghost by its indices, as in `F[i][j][k] = 0.0`")))
}

/// Fails where `holds`. The launch is refused if the host can tell, and otherwise the vertex prints the error.
pub fn fail_where(cx: &mut Lowering, holds: Value, text: &str) {
    let guard = cx.code.b.and(cx.code.guard, holds);
    if cx.code.b.is_uniform(guard) || cx.code.is_in_steps() {
        refuse_if(cx, guard, text.to_owned());
    } else {
        cx.code.b.effect(Op::Print {
            format: format!("error: {}\n", escaped(text)),
            arguments: Vec::new(),
            guard,
        });
    }
}

/// Text that a format prints as it is. A NUL would end the format on a GPU.
pub fn escaped(text: &str) -> String {
    text.replace('%', "%%").replace('\0', "")
}

/// Checks the rules of the IR, which only a bug in the front end can break.
pub fn verified(report: &mut Reporter, body: Body) -> Checked<Body> {
    match alfven_ir::verify(&body) {
        Ok(()) => Ok(body),
        Err(flaw) => report.fail(format!("bug in Alfven: in the code made for this, {flaw}")),
    }
}
