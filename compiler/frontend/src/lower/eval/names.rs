//! What a name stands for: a local, else a global, else a built-in variable.

use alfven_ir::{EnumId, Op, ParameterKind, Source, Type, Value};

use crate::lower::context::{Key, Memo, Purpose, Role};
use crate::lower::declare::{Binding, Level, Symbol};
use crate::lower::{Lowerer, Outcome, Prim, Stop, Val};

const VARIABLES: [&str; 10] = [
    "AC_ITERATION_NUMBER",
    "AC_step",
    "AC_time",
    "vertexIdx",
    "start",
    "end",
    "NGHOST",
    "STENCIL_ORDER",
    "NUM_FIELDS",
    "NUM_PROFILES",
];

const VERTEX: &str = "a vertex or its box";

impl<'a> Lowerer<'a> {
    pub(super) fn name(&mut self, name: &str) -> Outcome {
        match self
            .frame()
            .find(name)
            .map(|slot| &self.cx.state.locals[slot])
        {
            Some(Val::Poison) => Err(Stop),
            Some(val) => Ok(val.clone()),
            None => self.global(name),
        }
    }

    /// The scalars of a global that the prelude declares.
    pub(in crate::lower) fn built_in(&mut self, name: &str) -> Outcome<Vec<Value>> {
        Ok(self.global(name)?.leaves())
    }

    pub(in crate::lower) fn global_binding(&mut self, name: &str) -> Option<Binding> {
        match self.symbols.values.get(name) {
            Some(&Symbol::Global(index)) if self.frame().find(name).is_none() => {
                self.binding(index).ok()
            }
            _ => None,
        }
    }

    pub(in crate::lower) fn global(&mut self, name: &str) -> Outcome {
        match self.symbols.values.get(name) {
            Some(&Symbol::Global(index)) => self.declared(index),
            Some(&Symbol::Enumerator(index, position)) => {
                if self.model.enums[index].constants.len() <= position {
                    self.number_enum(index)?;
                }
                let value = self.model.enums[index].constants[position].1;
                Ok(self.number(Prim::Enum(EnumId(index as u32)), value))
            }
            None => match self.storage.parts.get(name) {
                Some(binding) => self.bound(binding.clone()),
                None => self.variable(name),
            },
        }
    }

    fn declared(&mut self, index: usize) -> Outcome {
        if let Some(Memo::Val(val)) = self.cx.recall(Key::Global(index)) {
            return Ok(val.clone());
        }
        let global = self.symbols.globals[index];
        let (ty, declarator) = (&global.declaration.ty, &global.declaration.declarator);
        let val = match self.binding(index)? {
            Binding::Constant if global.value.is_none() => {
                return self.fail(format!(
                    "the constant `{}` has no value",
                    declarator.name.name
                ));
            }
            // The fault is then in the user's text, and not in the prelude's.
            Binding::Constant
                if self.is_in_steps()
                    && global.level == Level::Prelude
                    && matches!(
                        &*declarator.name.name,
                        "globalVertexIdx" | "localCompdomainVertexIdx" | "tid"
                    ) =>
            {
                return self.check_not_in_steps(VERTEX).map(|()| Val::Poison);
            }
            Binding::Constant => self.defining(&declarator.name, |this| {
                this.at_top_level(|this| {
                    let val = this.initial_value(Some(ty), &declarator.dims, global.value)?;
                    this.placed(&declarator.name.name, Role::Constant, val)
                })
            })?,
            // Memory may change between two reads.
            binding @ Binding::Memory(_) => return self.bound(binding),
            binding => self.bound(binding)?,
        };
        self.cx.remember(Key::Global(index), Memo::Val(val.clone()));
        Ok(val)
    }

    fn bound(&mut self, binding: Binding) -> Outcome {
        match binding {
            Binding::Constant => unreachable!("a constant is evaluated from its declaration"),
            Binding::Unsupported(feature) => self.abandon(&feature),
            Binding::Handles {
                ty,
                mut field,
                mut profile,
            } => Ok(ty.build(&mut |prim| {
                let next = if prim == Prim::Field {
                    &mut field
                } else {
                    &mut profile
                };
                *next += 1;
                self.int(match prim {
                    Prim::Field => self.storage.handle(*next - 1),
                    _ => *next - 1,
                })
            })),
            Binding::Parameter(id, _)
                if self.model[id].kind == ParameterKind::Input
                    && self.cx.purpose == Purpose::Kernel =>
            {
                let error = self.error(format!(
                    "a kernel cannot read the input `{}`",
                    self.model[id].name
                ));
                Err(self.report(error.help(
                    "give the kernel a parameter, and pass the input to it in the `ComputeSteps`",
                )))
            }
            Binding::Parameter(id, ty) => Ok(ty.build_numbered(|leaf, prim| {
                let value = self.source(Source::Parameter(id, leaf as u32), prim.ir());
                self.folded_if_whole(value)
            })),
            Binding::Memory(array) if self.storage.memory(array).extents.is_empty() => {
                self.read_whole(array)
            }
            Binding::Memory(array) => Ok(Val::Memory(array)),
        }
    }

    fn per_axis(&mut self, op: impl Fn(u8) -> Op) -> Val {
        self.core_type("int3")
            .build_numbered(|axis, _| self.cx.b.push(op(axis as u8), Type::Int))
    }

    fn variable(&mut self, name: &str) -> Outcome {
        if matches!(name, "vertexIdx" | "__vertex" | "start" | "__start" | "end") {
            self.check_not_in_steps(VERTEX)?;
        }
        let count = match name {
            "AC_step" => {
                return Ok(Val::Scalar(
                    Prim::Long,
                    self.source(Source::Step, Type::Long),
                ));
            }
            "AC_time" => {
                return Ok(Val::Scalar(
                    Prim::Double,
                    self.source(Source::Time, Type::F64),
                ));
            }
            "vertexIdx" | "__vertex" => return Ok(self.per_axis(Op::Vertex)),
            "start" | "__start" => {
                return Ok(self.per_axis(|axis| Op::Source(Source::BoxStart(axis))));
            }
            "__older_spacing" => return self.older_spacing(),
            "end" => return Ok(self.per_axis(|axis| Op::Source(Source::BoxEnd(axis)))),
            "AC_boundary_normal" => {
                return Ok(self.per_axis(|axis| Op::Source(Source::Normal(axis))));
            }
            "AC_ITERATION_NUMBER" => {
                return Ok(Val::Scalar(
                    Prim::Int,
                    self.source(Source::Iteration, Type::Int),
                ));
            }
            "threadIdx" | "blockIdx" | "blockDim" | "gridDim" => {
                self.unsupported(&format!("`{name}`"));
                return Ok(self.per_axis(Op::Vertex));
            }
            "FIELD_IN" | "FIELD_OUT" => return self.abandon(&format!("`{name}`")),
            "NGHOST" => self.model.ghost_width as usize,
            "STENCIL_ORDER" => self.parsed.stencil_order as usize,
            "NUM_FIELDS" | "NUM_PROFILES" if !self.storage.is_counted => {
                return self.fail(format!(
                    "`{name}` is not known until all fields and enums are declared"
                ));
            }
            "NUM_FIELDS" => self.real_fields(),
            "NUM_PROFILES" => self.storage.profiles.len(),
            _ => return Err(self.unknown_name(name)),
        };
        Ok(Val::Scalar(Prim::Int, self.int(count)))
    }

    fn unknown_name(&mut self, name: &str) -> Stop {
        if self.findings.is_muted {
            return Stop;
        }
        // The search for a similar name is long, and a loop may come here many times.
        self.findings.work += self.symbols.values.len() / 4;
        let error = self.error(format!("unknown name `{name}`"));
        let error = if name.starts_with("AC_COORDS") {
            error.help("`AC_COORDS` exists only with `-D AC_LAGRANGIAN_GRID=1`")
        } else if let Some(assigned) = self.first_assignment(name).filter(|&span| span != self.at) {
            error
                .related(
                    assigned,
                    "a local exists only from here to the end of its block",
                )
                .help(format!(
                    "declare it earlier, outside that block, as in `real {name} = 0.0`"
                ))
        } else if let Some(cure) = name.parse().ok().and_then(alfven_text::cure) {
            error.help(cure)
        } else if self.symbols.functions.contains_key(name) {
            error.help(format!("`{name}` is a function; call it as `{name}(...)`"))
        } else {
            let locals = self.frame().locals.iter().map(|local| local.name);
            let globals = self
                .symbols
                .values
                .keys()
                .copied()
                .chain(self.storage.parts.keys().map(String::as_str));
            error.suggest(name, locals.chain(globals).chain(VARIABLES))
        };
        self.report(error)
    }
}
