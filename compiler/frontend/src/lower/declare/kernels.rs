//! Lowers kernels.

use std::rc::Rc;

use alfven_ir::{Body, Builder, Kernel, KernelId, Op, Source, Swap, passes};

use super::records::data_type;
use super::{Definition, Level};
use crate::ast::{Function, Ident, QualifierKind as Q};
use crate::lower::context::{Frame, Purpose};
use crate::lower::{Lowerer, Outcome, Ty};
use crate::syntax::Dialect;

impl<'a> Lowerer<'a> {
    /// The prelude's kernels are left until a `ComputeSteps` calls them.
    pub(in crate::lower) fn lower_kernels(&mut self, tolerant: bool) {
        let mut kernels: Vec<_> = self.symbols.kernels.values().cloned().collect();
        kernels.sort_by_key(|kernel| kernel.order);
        for kernel in kernels
            .iter()
            .filter(|kernel| kernel.level != Level::Prelude)
        {
            let lowered = self.lower_kernel(kernel, tolerant);
            self.add_kernel(lowered);
        }
    }

    pub(super) fn lower_kernel(
        &mut self,
        definition: &Rc<Definition<'a>>,
        tolerant: bool,
    ) -> Kernel {
        let function = definition.function().expect("a kernel is a function");
        let mut arguments = Vec::new();
        let mut kernel = self.kernel(Purpose::Kernel, &function.name, |this| {
            let types = this.kernel_parameters(function)?;
            let names = function
                .params
                .iter()
                .map(|param| param.name.name.to_string());
            arguments = names.zip(types.iter().map(data_type)).collect();
            if this.fit.is_outline {
                return Ok(());
            }
            this.in_frame(Frame::of(definition.clone(), None), |this| {
                this.kernel_body(function, &types)
            })
        });
        kernel.arguments = arguments;
        kernel.origin.doc = function.doc.clone().unwrap_or_default();
        kernel.fixed_boundary = function.qualifiers.has(Q::FixedBoundary);
        kernel.swap = match self.parsed.dialect {
            _ if function.qualifiers.has(Q::NoSwap) => Swap::Nothing,
            Dialect::V2 => Swap::Everything,
            Dialect::Current => Swap::Written,
        };
        if definition.level == Level::User {
            self.findings.note_halt();
        }
        let errors = self.findings.take_errors();
        if !errors.is_empty() && (tolerant || definition.level != Level::User) {
            let rendered: Vec<String> = errors
                .iter()
                .map(|error| error.render(&self.parsed.sources))
                .collect();
            let message = format!("it does not compile\n{}", rendered.join("\n").trim_end());
            kernel.body = refusal(&kernel, message);
            self.symbols.faults.insert(definition.name(), errors);
        } else {
            self.findings.settle(errors);
        }
        kernel
    }

    pub(super) fn add_kernel(&mut self, kernel: Kernel) -> KernelId {
        self.model.kernels.push(kernel);
        KernelId(self.model.kernels.len() as u32 - 1)
    }

    /// The kernel that does what `code` lowers.
    pub(super) fn kernel(
        &mut self,
        purpose: Purpose,
        name: &Ident,
        mut code: impl FnMut(&mut Self) -> Outcome<()>,
    ) -> Kernel {
        let (_, cx) = self.whole_body(purpose, name.span, |this| {
            code(this).and_then(|()| this.emit_pending())
        });
        self.at = name.span;
        let body = self.verified(passes::prune(&cx.b.finish(Vec::new())));
        Kernel {
            name: name.name.to_string(),
            origin: self.origin(name.span, &None),
            body: self.read_before_assigning(body.unwrap_or_default()),
            is_condition: purpose == Purpose::Condition,
            profile_stencils: cx.profile_stencils.into_iter().collect(),
            ..Kernel::default()
        }
    }

    pub(super) fn kernel_parameters(&mut self, function: &'a Function) -> Outcome<Vec<Ty>> {
        let parameter = |param: &'a crate::ast::Param| {
            self.at = param.name.span;
            match &param.ty {
                None => self.fail(format!(
                    "the kernel's parameter `{}` needs a type",
                    param.name.name
                )),
                Some(ty) if ty.is_array => {
                    self.abandon("a kernel's parameter that points to the host's memory")
                }
                Some(ty) => self.named_type(&ty.name),
            }
        };
        function.params.iter().map(parameter).collect()
    }

    fn kernel_body(&mut self, function: &'a Function, types: &[Ty]) -> Outcome<()> {
        let mut leaves = 0..;
        let arguments = types.iter().map(|ty| {
            ty.build(&mut |prim| {
                self.source(Source::Argument(leaves.next().unwrap_or(0)), prim.ir())
            })
        });
        let arguments = arguments.collect();
        if let Some(qualifier) = function.qualifiers.get(Q::BoundaryCondition) {
            self.move_to(qualifier.span);
            self.unsupported("the qualifier `boundary_condition`");
        }
        self.function_body(function, arguments).map(drop)
    }
}

/// A body that refuses every launch.
fn refusal(kernel: &Kernel, message: String) -> Body {
    let mut b = Builder::new();
    b.at = kernel.origin.at;
    let guard = b.constant(true);
    b.effect(Op::Fail { message, guard });
    b.finish(Vec::new())
}
