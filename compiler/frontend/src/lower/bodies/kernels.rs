//! Lowers kernels.

use std::rc::Rc;

use alfven_ir::{Body, Builder, Kernel, Op, Source, Swap, passes};
use rustc_hash::FxHashMap;

use super::assigned;
use crate::ast::{Function, Ident, QualifierKind as Q};
use crate::diagnostic::Diagnostic;
use crate::lower::builtin::effects;
use crate::lower::declare::structs;
use crate::lower::emit::BodyPurpose;
use crate::lower::report::CallFrame;
use crate::lower::symbols::{Callable, Level};
use crate::lower::value::types::data_type;
use crate::lower::{Checked, Lowering, Ty, refuse, walk};
use crate::syntax::Dialect;

/// Lowers kernels, and decides when their errors are reported.
pub struct KernelLowerer<'a> {
    /// Whether the errors in the user's kernels, too, are put off until they are launched.
    tolerant: bool,
    /// The errors that have been put off. Those of the library's kernels count if the model calls them.
    faults: FxHashMap<&'a str, Vec<Diagnostic>>,
}

impl<'a> KernelLowerer<'a> {
    pub fn new(tolerant: bool) -> Self {
        KernelLowerer {
            tolerant,
            faults: FxHashMap::default(),
        }
    }

    /// Lowers all kernels but the prelude's, which wait until a `ComputeSteps` calls them.
    pub fn lower_all(&mut self, cx: &mut Lowering<'a>) {
        let mut kernels = Vec::from_iter(
            cx.symbols
                .kernels
                .values()
                .filter(|kernel| kernel.level != Level::Prelude),
        );
        kernels.sort_by_key(|kernel| kernel.order);
        for kernel in kernels {
            let lowered = self.lower(cx, kernel);
            cx.declared.add_kernel(lowered);
        }
    }

    /// Lowers the prelude's kernels that a `ComputeSteps` has called, and reports the faults of the library's.
    pub fn finish_called(&mut self, cx: &mut Lowering<'a>) {
        for call in cx.calls.take_kernel_calls() {
            if cx.declared.model()[call.kernel].name.is_empty() {
                let lowered = self.lower(cx, &call.definition);
                cx.declared.replace_kernel(call.kernel, lowered);
            }
            if call.is_by_user && !self.tolerant {
                let faults = self.faults.remove(call.definition.name());
                cx.report.findings.settle(faults.unwrap_or_default());
            }
        }
    }

    fn lower(&mut self, cx: &mut Lowering<'a>, definition: &Rc<Callable<'a>>) -> Kernel {
        let function = definition.function().expect("a kernel is a function");
        let mut arguments = Vec::new();
        let mut kernel = kernel_from(cx, BodyPurpose::Kernel, &function.name, |cx| {
            let types = kernel_parameters(cx, function)?;
            let names = function
                .params
                .iter()
                .map(|param| param.name.name.to_string());
            arguments = names.zip(types.iter().map(data_type)).collect();
            if cx.fit.is_outline() {
                return Ok(());
            }
            kernel_body(cx, definition, function, &types)
        });
        kernel.arguments = arguments;
        kernel.origin.doc = function.doc.clone().unwrap_or_default();
        kernel.fixed_boundary = function.qualifiers.has(Q::FixedBoundary);
        kernel.swap = match cx.parsed.dialect {
            _ if function.qualifiers.has(Q::NoSwap) => Swap::Nothing,
            Dialect::V2 => Swap::Everything,
            Dialect::Current => Swap::Written,
        };
        if definition.level == Level::User {
            cx.report.findings.note_halt();
        }
        let errors = cx.report.findings.take_errors();
        if !errors.is_empty() && (self.tolerant || definition.level != Level::User) {
            let rendered: Vec<String> = errors
                .iter()
                .map(|error| error.render(&cx.parsed.sources))
                .collect();
            let message = format!("it does not compile\n{}", rendered.join("\n").trim_end());
            kernel.body = refusal(&kernel, message);
            self.faults.insert(definition.name(), errors);
        } else {
            cx.report.findings.settle(errors);
        }
        kernel
    }
}

/// The kernel that does what `code` lowers.
pub fn kernel_from<'a>(
    cx: &mut Lowering<'a>,
    purpose: BodyPurpose,
    name: &Ident,
    mut code: impl FnMut(&mut Lowering<'a>) -> Checked<()>,
) -> Kernel {
    let (_, code) = cx.in_restartable_body(purpose, name.span, |cx| {
        code(cx).and_then(|()| effects::emit_pending(cx))
    });
    cx.report.at = name.span;
    let body = refuse::verified(&mut cx.report, passes::prune(&code.b.finish(Vec::new())));
    Kernel {
        name: name.name.to_string(),
        origin: cx.declared.origin(name.span, &None),
        body: assigned::read_before_assigning(cx, body.unwrap_or_default()),
        is_condition: purpose == BodyPurpose::Condition,
        profile_stencils: code.profile_stencils.into_iter().collect(),
        ..Kernel::default()
    }
}

pub fn kernel_parameters<'a>(cx: &mut Lowering<'a>, function: &'a Function) -> Checked<Vec<Ty>> {
    let parameter = |param: &'a crate::ast::Param| {
        cx.report.at = param.name.span;
        match &param.ty {
            None => cx.report.fail(format!(
                "the kernel's parameter `{}` needs a type",
                param.name.name
            )),
            Some(ty) if ty.is_array => {
                refuse::abandon(cx, "a kernel's parameter that points to the host's memory")
            }
            Some(ty) => structs::named_type(cx, &ty.name),
        }
    };
    function.params.iter().map(parameter).collect()
}

fn kernel_body<'a>(
    cx: &mut Lowering<'a>,
    definition: &Rc<Callable<'a>>,
    function: &'a Function,
    types: &[Ty],
) -> Checked<()> {
    let mut leaves = 0..;
    let arguments = types.iter().map(|ty| {
        ty.build(&mut |prim| {
            cx.code
                .source(Source::Argument(leaves.next().unwrap_or(0)), prim.ir())
        })
    });
    let arguments = arguments.collect();
    if let Some(qualifier) = function.qualifiers.get(Q::BoundaryCondition) {
        cx.in_frame(CallFrame::of(definition.clone(), None), |cx| {
            cx.move_to(qualifier.span);
            refuse::unsupported(cx, "the qualifier `boundary_condition`");
        });
    }
    walk::run_function(cx, definition, None, arguments).map(drop)
}

/// A body that refuses every launch.
fn refusal(kernel: &Kernel, message: String) -> Body {
    let mut b = Builder::new();
    b.at = kernel.origin.at;
    let guard = b.constant(true);
    b.effect(Op::Fail { message, guard });
    b.finish(Vec::new())
}
