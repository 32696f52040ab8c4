//! Orders a body's instructions so that few values are alive at once.
//!
//! ```text
//! a = tap +1; b = tap -1; dx = a - b      a = tap +1; b = tap -1; dx = a - b
//! ... the other first derivatives ...     dxx = a + b
//! dxx = a + b                             ... the other first derivatives ...
//! ```
//!
//! The body's own order is the guide. A tap is read when it is first needed. After each step, any
//! small piece of later arithmetic that would free a register at no cost is brought forward. Loads,
//! effects and loops keep their order.

use alfven_ir::{Body, FieldId, Op, Place, Unary, Value};

/// The most instructions that are brought forward together.
const LOOK_AHEAD: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Takes no step of its own: a constant, or a part of a loop.
    None,
    /// A tap or `previous`, even one inside a loop.
    Read,
    Arithmetic,
    Pinned,
}

/// The outcome.
pub struct Order {
    /// Every read, and all that stands outside loops other than constants, slots and the vertex.
    /// A loop is named by its opening.
    pub steps: Vec<Value>,
    /// The most values that are alive at once.
    pub pressure: usize,
}

struct Planner<'a> {
    body: &'a Body,
    roles: Vec<Role>,
    /// The distinct steps whose results a step needs.
    inputs: Vec<Vec<usize>>,
    /// The steps not yet taken that need a step's result.
    waiting: Vec<Vec<usize>>,
    taken: Vec<bool>,
    alive: usize,
    order: Order,
}

/// Whether an operation is available everywhere without a step. A slot's sign is folded into the
/// multiply-add that uses it.
pub fn is_ambient(body: &Body, op: &Op) -> bool {
    match *op {
        Op::Unary(Unary::Neg, magnitude) => matches!(body[magnitude].op, Op::Slot(_)),
        _ => matches!(op, Op::Const(_) | Op::Slot(_) | Op::Vertex(_)),
    }
}

/// Whether an operation reads a field at a fixed place, and so may move.
pub fn is_read(op: &Op) -> bool {
    matches!(op, Op::Tap { .. } | Op::Previous(_))
}

/// Orders a routine's body.
pub fn order(body: &Body) -> Order {
    let mut planner = Planner::new(body);
    for step in 0..body.insts.len() {
        if matches!(planner.roles[step], Role::Arithmetic | Role::Pinned) && !planner.taken[step] {
            let mut touched = planner.take_reads_spoilt_by(step);
            planner.take(step, &mut touched);
            planner.bring_forward(touched);
        }
    }
    planner.order
}

impl<'a> Planner<'a> {
    fn new(body: &'a Body) -> Self {
        let count = body.insts.len();
        let mut planner = Planner {
            body,
            roles: vec![Role::None; count],
            inputs: vec![Vec::new(); count],
            waiting: vec![Vec::new(); count],
            taken: vec![false; count],
            alive: 0,
            order: Order {
                steps: Vec::new(),
                pressure: 0,
            },
        };
        let mut step_of: Vec<Option<usize>> = vec![None; count];
        let mut current = 0..0;
        for (position, inst) in body.insts.iter().enumerate() {
            if position == current.end {
                current = body.extent(position);
            }
            let (step, role) = match inst.op {
                ref op if is_ambient(body, op) => continue,
                ref op if is_read(op) => (position, Role::Read),
                ref op if op.is_arithmetic() && current.len() == 1 => (position, Role::Arithmetic),
                _ => (current.start, Role::Pinned),
            };
            // A local array fills no register, and its uses keep their order in any case.
            let is_local = matches!(inst.op, Op::Local { .. });
            (step_of[position], planner.roles[step]) = ((!is_local).then_some(step), role);
            for input in inst
                .op
                .operands()
                .iter()
                .filter_map(|operand| step_of[operand.index()])
            {
                if input != step && !planner.inputs[step].contains(&input) {
                    planner.inputs[step].push(input);
                    planner.waiting[input].push(step);
                }
            }
        }
        planner
    }

    /// Reads see the data from before the kernel, and a field's two buffers may be one.
    fn take_reads_spoilt_by(&mut self, step: usize) -> Vec<usize> {
        let body = self.body;
        let mut touched = Vec::new();
        for inst in &body.insts[body.extent(step)] {
            let (changed, anywhere): (FieldId, bool) = match inst.op {
                Op::Write { field, .. } => (field, false),
                Op::Store {
                    place: Place::Field(field, ..),
                    ..
                } => (field, true),
                _ => continue,
            };
            for (read, inst) in body.insts.iter().enumerate() {
                let is_spoilt = match inst.op {
                    Op::Tap { field, offset } => field == changed && (anywhere || offset == [0; 3]),
                    Op::Previous(field) => field == changed,
                    _ => false,
                };
                if is_spoilt {
                    self.take(read, &mut touched);
                }
            }
        }
        touched
    }

    /// Takes a step, after those that it needs, and notes whose users may have become cheap.
    fn take(&mut self, step: usize, touched: &mut Vec<usize>) {
        if self.taken[step] {
            return;
        }
        let inputs = std::mem::take(&mut self.inputs[step]);
        for &input in &inputs {
            self.take(input, touched);
        }
        for input in inputs {
            self.waiting[input].retain(|&user| user != step);
            self.alive -= usize::from(self.waiting[input].is_empty());
            touched.push(input);
        }
        self.taken[step] = true;
        self.alive += usize::from(!self.waiting[step].is_empty());
        self.order.pressure = self.order.pressure.max(self.alive);
        self.order.steps.push(Value(step as u32));
        touched.push(step);
    }

    fn bring_forward(&mut self, mut touched: Vec<usize>) {
        while let Some(value) = touched.pop() {
            if self.waiting[value].is_empty() {
                continue;
            }
            // The piece is all that it takes to be done with the value.
            let users = self.waiting[value].clone();
            if self.piece(&users).is_some_and(|piece| self.is_free(&piece)) {
                users
                    .into_iter()
                    .for_each(|user| self.take(user, &mut touched));
            }
        }
    }

    /// The steps that `goals` still need, themselves included, if they are few and may move.
    fn piece(&self, goals: &[usize]) -> Option<Vec<usize>> {
        let mut piece = goals.to_vec();
        let mut next = 0;
        while let Some(&step) = piece.get(next) {
            if piece.len() > LOOK_AHEAD || self.roles[step] == Role::Pinned {
                return None;
            }
            for &input in &self.inputs[step] {
                if !self.taken[input] && !piece.contains(&input) {
                    piece.push(input);
                }
            }
            next += 1;
        }
        Some(piece)
    }

    /// Whether no more values are alive after these steps than before.
    fn is_free(&self, piece: &[usize]) -> bool {
        let outlives = |step: &usize| self.waiting[*step].iter().any(|user| !piece.contains(user));
        let inputs = piece.iter().flat_map(|&step| &self.inputs[step]).copied();
        let mut dying: Vec<usize> = inputs
            .filter(|&input| self.taken[input] && !outlives(&input))
            .collect();
        dying.sort_unstable();
        dying.dedup();
        piece.iter().filter(|step| outlives(step)).count() <= dying.len()
    }
}
