//! Reads of fields, and stores by index.
//!
//! A handle that is not a constant stands for each field that it can be, under the condition that
//! it is that one. Specialising on the kernel's arguments leaves only one of them.

use std::collections::BTreeSet;

use alfven_ir::{Compare, FieldId, NO_SUCH_FIELD, Offset, Op, Place, Scalar, Side, Type, Value};
use rustc_hash::FxHashSet;

use crate::lower::context::{Key, Memo, Purpose};
use crate::lower::declare::Level;
use crate::lower::{Lowerer, Outcome, Prim, Val};
use crate::syntax::Dialect;

impl Lowerer<'_> {
    /// The numbers below `count` that `handle` can be, each with whether it is.
    pub(super) fn candidates(
        &mut self,
        handle: Value,
        count: usize,
        what: &str,
    ) -> Outcome<Vec<(usize, Value)>> {
        if let Some(number) = self.constant(handle).map(|number| number.as_i32()) {
            return match usize::try_from(number) {
                Ok(number) if number < count => Ok(vec![(number, self.cx.b.constant(true))]),
                _ if self.decided(self.cx.guard) != Some(true) => Ok(Vec::new()),
                _ if number == -1 => self.fail(format!("this handle has not been given a {what}")),
                _ => self.fail(format!(
                    "there is no {what} number {number}: the model has {count}"
                )),
            };
        }
        let mut numbers = BTreeSet::new();
        let (mut seen, mut pending) = (FxHashSet::default(), vec![handle]);
        while let Some(value) = pending.pop() {
            match self.cx.b.body()[value].op {
                _ if !seen.insert(value) => {}
                Op::Const(number) => numbers.extend(
                    usize::try_from(number.as_i32())
                        .ok()
                        .filter(|&number| number < count),
                ),
                Op::Select(_, a, b) => pending.extend([a, b]),
                _ => {
                    numbers.extend(0..count);
                    break;
                }
            }
        }
        self.spend(numbers.len() + seen.len())?;
        Ok(numbers
            .into_iter()
            .map(|number| (number, self.equals(handle, number)))
            .collect())
    }

    pub(super) fn fields_of(&mut self, handle: Value) -> Outcome<Vec<(FieldId, Value)>> {
        if self.is_in_steps() {
            let number = self.constant(handle).map(|number| number.as_i32() as usize);
            let field = number.and_then(|number| self.model.fields.get(number));
            let what = field.map(|field| format!("the field `{}`", field.name));
            self.check_not_in_steps(what.as_deref().unwrap_or("a field"))?;
        }
        // Only the library reaches its own fields, and by name.
        let count = match self.constant(handle).is_some() && self.level_of(self.at) != Level::User {
            true => self.model.fields.len(),
            false => self.own_fields(),
        };
        let candidates = self.candidates(handle, count, "field")?;
        self.require_field(handle, count);
        let checked = candidates.into_iter().map(|(number, is_this)| {
            let field = FieldId(number as u32);
            self.check_storage(field, is_this)
                .map(|()| (field, is_this))
        });
        checked.collect()
    }

    /// Fails where a handle is not below `count`. An index beyond an array of fields gives a choice that ends
    /// in -1, and reads zero as with any array.
    fn require_field(&mut self, handle: Value, count: usize) {
        let is_field = |number: Scalar| (number.as_i32() as usize) < count;
        let key = Key::Numbered(handle, self.cx.guard);
        if self.constant(handle).is_some_and(is_field) || self.cx.recall(key).is_some() {
            return;
        }
        self.cx.remember(key, Memo::Val(Val::Void));
        let (mut seen, mut pending) = (FxHashSet::default(), vec![handle]);
        while let Some(value) = pending.pop() {
            match self.cx.b.body()[value].op {
                _ if !seen.insert(value) => {}
                Op::Select(_, a, b) => pending.extend([a, b]),
                Op::Const(number) if is_field(number) => {}
                Op::Const(number) if number.as_i32() == -1 && value != handle => {}
                _ => {
                    let (first, end, b) = (self.int(0), self.int(count), &mut self.cx.b);
                    let [low, high] = [
                        b.compare(Compare::Lt, handle, first),
                        b.compare(Compare::Le, end, handle),
                    ];
                    let is_outside = b.or(low, high);
                    return self.fail_where(is_outside, NO_SUCH_FIELD);
                }
            }
        }
    }

    /// What `read` gives for the candidate that holds, or zero.
    pub(super) fn read_any<T>(
        &mut self,
        candidates: Vec<(T, Value)>,
        mut read: impl FnMut(&mut Self, T) -> Outcome<Value>,
    ) -> Outcome {
        let mut result = self.cx.b.number(self.real.ir(), 0);
        for (candidate, is_this) in candidates.into_iter().rev() {
            let value = read(self, candidate)?;
            result = self.cx.b.select(is_this, value, result);
        }
        Ok(Val::Scalar(self.real, result))
    }

    pub(super) fn read_field(
        &mut self,
        handle: &Val,
        read: impl FnMut(&mut Self, FieldId) -> Outcome<Value>,
    ) -> Outcome {
        let &Val::Scalar(Prim::Field, handle) = handle else {
            return self.mismatch("a field", handle);
        };
        let fields = self.fields_of(handle)?;
        self.read_any(fields, read)
    }

    pub(super) fn vertex(&mut self) -> [Value; 3] {
        [0, 1, 2].map(|axis| self.cx.b.push(Op::Vertex(axis), Type::Int))
    }

    /// A condition runs among the ghosts, where a tap could leave the buffer; a load cannot.
    pub(super) fn tap(&mut self, field: FieldId, offset: Offset) -> Value {
        if self.cx.purpose != Purpose::Condition {
            return self.cx.b.tap(field, offset, self.real.ir());
        }
        let vertex = self.vertex();
        let index = std::array::from_fn(|axis| {
            let step = self.cx.b.constant(i32::from(offset[axis]));
            self.cx.b.add(vertex[axis], step)
        });
        self.cx
            .b
            .load(Place::Field(field, Side::In, index), self.real.ir())
    }

    /// A field at a constant number of vertices from this one.
    pub(super) fn neighbour(&mut self, handle: &Val, steps: &[Val]) -> Outcome {
        let (mut offset, width) = ([0; 3], self.model.ghost_width);
        for (along, step) in offset.iter_mut().zip(steps) {
            let step = self.index(step)?;
            *along = match self.constant(step).map(|step| step.as_i32()) {
                Some(step) if step.unsigned_abs() <= width => step as i8,
                Some(step) => {
                    let error = self.error(format!(
                        "this reads {step} vertices away, but the ghost width is {width}"
                    ));
                    return Err(self.report(error.help(format!(
                        "write `hostdefine STENCIL_ORDER ({})`",
                        2 * u64::from(step.unsigned_abs())
                    ))));
                }
                None => {
                    let error = self.error("the offsets of a neighbour must be constants");
                    return Err(self.report(
                        error.help("read both neighbours, and choose between their values"),
                    ));
                }
            };
        }
        self.read_field(handle, |this, field| Ok(this.tap(field, offset)))
    }

    pub(in crate::lower) fn value_of(&mut self, handle: &Val) -> Outcome {
        match handle {
            Val::Scalar(Prim::Profile(_), _) => self.profile_near(handle, Side::In, [0; 3]),
            _ => self.read_field(handle, |this, field| Ok(this.tap(field, [0; 3]))),
        }
    }

    pub(super) fn previous_of(&mut self, handle: &Val) -> Outcome {
        if let Val::Scalar(Prim::Profile(_), _) = handle {
            return self.profile_near(handle, Side::Out, [0; 3]);
        }
        self.read_field(handle, |this, field| {
            Ok(match this.model[field].auxiliary {
                true => this.tap(field, [0; 3]),
                false => this.cx.b.push(Op::Previous(field), this.real.ir()),
            })
        })
    }

    /// In the 2.x dialect, indexing near the vertex is how stencils are written.
    pub(in crate::lower) fn load_field(&mut self, handle: &Val, index: [Value; 3]) -> Outcome {
        let offset = match self.parsed.dialect {
            Dialect::V2 => self.offset_from_vertex(index)?,
            Dialect::Current => None,
        };
        self.read_field(handle, |this, field| {
            Ok(match offset {
                Some(offset) => this.tap(field, offset),
                None => this
                    .cx
                    .b
                    .load(Place::Field(field, Side::In, index), this.real.ir()),
            })
        })
    }

    fn offset_from_vertex(&mut self, index: [Value; 3]) -> Outcome<Option<Offset>> {
        let vertex = self.vertex();
        let mut offset = [0; 3];
        for axis in 0..3 {
            let difference = self.cx.b.sub(index[axis], vertex[axis]);
            let Some(step) = self.constant(difference).map(|step| step.as_i32()) else {
                self.unsupported(
                    "reading a field at a distance from the vertex that is not a constant",
                );
                return Ok(None);
            };
            if step.unsigned_abs() > self.model.ghost_width {
                return self.fail(format!(
                    "this reads {step} vertices away, but the ghost width is {}",
                    self.model.ghost_width
                ));
            }
            offset[axis] = step as i8;
        }
        Ok(Some(offset))
    }

    pub(in crate::lower) fn store_field(
        &mut self,
        handle: Value,
        side: Side,
        index: [Value; 3],
        value: Value,
    ) -> Outcome<()> {
        for (field, is_this) in self.fields_of(handle)? {
            let guard = self.cx.b.and(self.cx.guard, is_this);
            let side = if self.model[field].auxiliary {
                Side::In
            } else {
                side
            };
            let value = self.as_stored(field, value)?;
            self.cx.b.effect(Op::Store {
                place: Place::Field(field, side, index),
                value,
                guard,
            });
        }
        Ok(())
    }
}
