//! Large local arrays that are indexed at run time, which are kept in the vertex's own memory.
//!
//! ```text
//! real t[1000]                        %0 = local 1000
//! for i in 0:n { t[i] = F }           loop ... store %0[i], tap F
//! ```
//!
//! Any other array is split into scalars, and an index that is no constant costs a select for each.
//! Which kind an array is shows only when such an index is met, or a very large value. The body is then lowered again from
//! its start, and this time every variable that holds an array of that type is *stored*.
//!
//! Arrays are values, but a stored one changes in place. That is sound because only a statement
//! changes a variable, and only one of its own function. So an expression may hand a stored array
//! on, to a function too, and it is copied when it is given to another variable.

mod placement;
mod whole;

use std::rc::Rc;

use alfven_ir::{Compare, Op, Place, Type, Value};

use super::{Lowerer, Outcome, Prim, Ty, Val};
pub use placement::Placement;

/// Up to this many scalars, selects are about as fast as memory, and specialising may remove them.
const MOST_SELECTED: usize = 64;

/// An array, or a struct with one, or a part of those, in local memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub ty: Ty,
    /// For each type of scalar in it, the IR's array and the index of the first one.
    runs: Vec<(Value, Value)>,
    /// Whether the indices that led to it were all in range.
    exists: Value,
    /// Whether it is the result of an operation, which nothing else refers to.
    is_temporary: bool,
}

/// How many scalars of a type of the IR a value holds.
fn count(ty: &Ty, kind: Type) -> usize {
    match ty {
        Ty::Prim(prim) => usize::from(prim.ir() == kind),
        Ty::Struct(record) => record.members.iter().map(|(_, ty)| count(ty, kind)).sum(),
        Ty::Array(element, length) => length * count(element, kind),
    }
}

impl Lowerer<'_> {
    /// New memory, which holds zeros.
    pub(super) fn allocate_stored(&mut self, ty: &Ty) -> Outcome<Stored> {
        self.check_size(ty)?;
        self.spend(1 + ty.leaves() / 16)?;
        let first = self.int(0);
        let kinds = [Type::Bool, Type::Int, Type::Long, Type::F32, Type::F64].into_iter();
        let lengths = kinds.map(|kind| (kind, count(ty, kind) as u32));
        let runs = lengths
            .filter(|&(_, length)| length > 0)
            .map(|(kind, length)| (self.cx.b.local(length, kind), first));
        Ok(Stored {
            runs: runs.collect(),
            ty: ty.clone(),
            exists: self.cx.b.constant(true),
            is_temporary: true,
        })
    }

    /// Where a member or an element lies. Unless the index is a constant, all parts have one type.
    pub(super) fn stored_part(&mut self, whole: &Stored, index: Value) -> Stored {
        let known = self.constant(index).map(|index| index.as_i32() as usize);
        let member = known.filter(|&position| !whole.ty.is_array() && position < whole.ty.width());
        let ty = whole.ty.part(member.unwrap_or(0));
        let mut runs = whole.runs.clone();
        for (array, first) in &mut runs {
            let kind = self.cx.b.ty(*array);
            let skipped = match member {
                Some(position) => {
                    let earlier = (0..position).map(|other| count(whole.ty.part(other), kind));
                    self.int(earlier.sum())
                }
                None => {
                    let stride = self.int(count(ty, kind));
                    self.cx.b.mul(index, stride)
                }
            };
            *first = self.cx.b.add(*first, skipped);
        }
        let (zero, width) = (self.int(0), self.int(whole.ty.width()));
        let b = &mut self.cx.b;
        let bounds = [(Compare::Le, zero, index), (Compare::Lt, index, width)];
        let exists = bounds.into_iter().fold(whole.exists, |all, (op, x, y)| {
            let holds = b.compare(op, x, y);
            b.and(all, holds)
        });
        Stored {
            ty: ty.clone(),
            runs,
            exists,
            is_temporary: false,
        }
    }

    /// The place of a scalar. It has none if it is an element of an empty array.
    fn place_of(&mut self, scalar: &Stored, prim: Prim) -> Option<Place> {
        let b = &mut self.cx.b;
        let mut runs = scalar.runs.iter();
        let &(array, index) = runs.find(|(array, _)| b.ty(*array) == prim.ir())?;
        let nowhere = b.constant(-1);
        Some(Place::Local(array, b.select(scalar.exists, index, nowhere)))
    }

    /// A member or an element, which stays in memory if it is large itself.
    pub(super) fn read_part(&mut self, whole: &Stored, index: Value) -> Outcome {
        let part = self.stored_part(whole, index);
        match part.ty.leaves() > MOST_SELECTED {
            true => Ok(part.into()),
            false => self.load_stored(&part),
        }
    }

    fn load_stored(&mut self, stored: &Stored) -> Outcome {
        if let Ty::Prim(prim) = stored.ty {
            let value = match self.place_of(stored, prim) {
                Some(place) => self.cx.b.load(place, prim.ir()),
                None => self.blank(prim),
            };
            return Ok(Val::Scalar(prim, value));
        }
        self.spend(stored.ty.width())?;
        let parts = (0..stored.ty.width()).map(|position| {
            let index = self.int(position);
            let part = self.stored_part(stored, index);
            self.load_stored(&part)
        });
        let parts = parts.collect::<Outcome<Rc<[Val]>>>()?;
        Ok(Val::Aggregate(stored.ty.clone(), parts))
    }

    /// The value as separate scalars, which is what all code takes that does not ask for a stored one.
    pub(super) fn split(&mut self, val: Val) -> Outcome {
        match val {
            Val::Stored(stored) => self.load_stored(&stored),
            _ => Ok(val),
        }
    }

    /// Assigns a value of the same shape, or fills with a scalar, where the vertex gets here.
    pub(super) fn store(&mut self, to: &Stored, val: &Val) -> Outcome<()> {
        let store_part = |this: &mut Self, index: Value| {
            let part = match val {
                Val::Scalar(..) => val.clone(),
                Val::Stored(from) => this.read_part(from, index)?,
                _ => {
                    let position = this.constant(index).expect("only memory is looped over");
                    val.parts()[position.as_i32() as usize].clone()
                }
            };
            let place = this.stored_part(to, index);
            this.store(&place, &part)
        };
        match (&to.ty, val) {
            (&Ty::Prim(prim), _) => {
                let value = self.number_as(val.clone(), prim)?;
                if let Some(place) = self.place_of(to, prim) {
                    let guard = self.cx.guard;
                    self.cx.b.effect(Op::Store {
                        place,
                        value,
                        guard,
                    });
                }
                Ok(())
            }
            (&Ty::Array(_, length), Val::Scalar(..) | Val::Stored(_)) => {
                let trip = |this: &mut Self, index, _| store_part(this, index).map(|()| Val::Void);
                self.count_up(0..length, Val::Void, trip).map(drop)
            }
            _ => {
                self.spend(to.ty.width())?;
                (0..to.ty.width()).try_for_each(|position| {
                    let index = self.int(position);
                    store_part(self, index)
                })
            }
        }
    }

    /// A copy of `val`, as for [`Self::store`].
    fn stored_copy(&mut self, ty: &Ty, val: &Val) -> Outcome<Stored> {
        let copy = self.allocate_stored(ty)?;
        self.store(&copy, val).map(|()| copy)
    }

    /// A loop of the IR, in which `trip` gives the next value of `carried` from the index and the last.
    fn count_up(
        &mut self,
        range: std::ops::Range<usize>,
        carried: Val,
        trip: impl FnOnce(&mut Self, Value, Val) -> Outcome,
    ) -> Outcome {
        if range.is_empty() {
            return Ok(carried);
        }
        let (start, end, one) = (self.int(range.start), self.int(range.end), self.int(1));
        let initial = [vec![self.cx.guard, start], carried.leaves()].concat();
        let mark = self.mark();
        let heads = self.cx.b.begin_loop(&initial);
        let mut values = heads[2..].iter().copied();
        let carried = carried.with_leaves(&mut |_, old| values.next().unwrap_or(old));
        let next = match trip(self, heads[1], carried.clone()) {
            Ok(next) => next,
            Err(stop) => {
                self.cx.b.end_loop(heads);
                self.cx.forget(&mark);
                return Err(stop);
            }
        };
        let b = &mut self.cx.b;
        let index = b.add(heads[1], one);
        let again = b.compare(Compare::Lt, index, end);
        b.end_loop([vec![again, index], next.leaves()].concat());
        self.cx.forget(&mark);
        Ok(carried)
    }
}

impl From<Stored> for Val {
    fn from(stored: Stored) -> Val {
        Val::Stored(Rc::new(stored))
    }
}
