//! Runs the body of a `ComputeSteps`, ahead of the device.
//!
//! In a [survey](super::survey) there is no device, so the results of reductions are not known. The interpreter then
//! takes every branch that a later step or some result could lead to, and goes round each loop once.

use std::ops::Range;

use alfven_ir::{
    ArrayId, Binary, Command, Inst, Item, Known, Moment, Occasion, Op, Operation, Place, Scalar,
    Side, Source, StepsId, Type, Value, arithmetic,
};

use super::operations::OperationResult;
use super::programs::PreparedSteps;
use super::spell::spell;
use super::survey::{Notes, Trace};
use super::{Host, Runner};
use crate::StepEvent;
use crate::refusal::Refusal;

/// A stretch is cut after this many events, so that planning it takes bounded time.
const MOST_EVENTS: usize = 1024;

/// How far a value of a survey can be trusted. In a real run every value is fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    Fixed,
    /// It is right for the first time, and may differ later.
    Varying,
    /// It is a guess.
    Unknown,
}

/// A value that the host has computed, with the unset item that it depends on, if there is one.
#[derive(Clone, Copy)]
struct HostValue {
    scalar: Scalar,
    unset: Option<Item>,
    certainty: Certainty,
}

impl HostValue {
    fn new(known: impl Into<Known>, certainty: Certainty) -> Self {
        let Known { scalar, unset } = known.into();
        HostValue {
            scalar,
            unset,
            certainty,
        }
    }

    /// This value, if it also depends on `other`.
    fn and(self, other: HostValue) -> Self {
        HostValue {
            unset: self.unset.or(other.unset),
            certainty: self.certainty.max(other.certainty),
            ..self
        }
    }
}

/// Lists that are kept between steps, so that a step allocates nothing.
#[derive(Default)]
pub(super) struct ReusedLists {
    /// The values of the bodies that are running, outermost first.
    cells: Vec<HostValue>,
    /// The elements of their local arrays, by the position of each among `cells`.
    locals: rustc_hash::FxHashMap<usize, Vec<HostValue>>,
    carried: Vec<HostValue>,
    arguments: Vec<Known>,
    scalars: Vec<Scalar>,
    /// The elements of outputs that the host knows without asking the device.
    outputs: Vec<(ArrayId, i32, HostValue)>,
}

/// One `ComputeSteps` under way.
#[derive(Clone, Copy)]
struct StepsFrame<'p> {
    program: &'p PreparedSteps,
    /// Where its values start.
    base: usize,
    stencilled: Option<&'p [ArrayId]>,
}

pub(super) struct StepInterpreter<'a, R> {
    host: &'a mut Host,
    moment: Moment,
    runner: &'a mut R,
    notes: Option<&'a mut Notes>,
    /// The calls up to the end of the last stretch.
    made_calls: u64,
    /// In a survey, whether the step may never get here.
    is_in_doubt: bool,
    /// The defaults that could not be computed. They count as unset, since the step may not need them.
    failures: Vec<(Item, Refusal)>,
}

impl<'a, R: Runner> StepInterpreter<'a, R> {
    pub fn new(
        host: &'a mut Host,
        moment: Moment,
        runner: &'a mut R,
        notes: Option<&'a mut Notes>,
    ) -> Self {
        host.scratch.cells.clear();
        host.scratch.outputs.clear();
        StepInterpreter {
            made_calls: host.random.calls,
            host,
            moment,
            runner,
            notes,
            is_in_doubt: false,
            failures: Vec::new(),
        }
    }

    pub fn run(mut self, steps: StepsId) -> Result<Option<Scalar>, R::Error> {
        let outcome = self
            .steps(steps, None)
            .and_then(|result| self.cut().map(|()| result));
        if outcome.is_err() {
            self.host.recorder.discard();
            self.host.random.calls = self.made_calls;
        }
        outcome
    }

    fn steps(
        &mut self,
        steps: StepsId,
        stencilled: Option<&[ArrayId]>,
    ) -> Result<Option<Scalar>, R::Error> {
        let Host {
            programs,
            settings,
            recorder,
            target,
            scratch,
            ..
        } = &mut *self.host;
        let program = &*programs.ready(steps, settings, recorder, *target)?;
        let (base, length) = (scratch.cells.len(), program.body.insts.len());
        scratch.cells.resize(
            base + length,
            HostValue::new(Scalar::from(false), Certainty::Fixed),
        );
        recorder.begin();
        let frame = StepsFrame {
            program,
            base,
            stencilled: stencilled.or(program.stencilled.as_deref()),
        };
        self.range(frame, 0..length)?;
        let result = program
            .body
            .results
            .first()
            .map(|&result| self.needed(frame, result))
            .transpose()?;
        self.host.scratch.cells.truncate(base);
        Ok(result.map(|cell| cell.scalar))
    }

    fn cell(&self, frame: StepsFrame, value: Value) -> HostValue {
        self.host.scratch.cells[frame.base + value.index()]
    }

    /// The scalar of a value that the step needs. It is a fault if the value depends on something unset.
    fn needed(&mut self, frame: StepsFrame, value: Value) -> Result<HostValue, R::Error> {
        let cell = self.cell(frame, value);
        let Some(item) = cell.unset else {
            return Ok(cell);
        };
        self.refuse(
            Refusal::unset(self.host.settings.model(), &frame.program.title, item),
            cell.certainty == Certainty::Unknown,
        )?;
        Ok(HostValue::new(cell.scalar, Certainty::Unknown))
    }

    /// Reports a fault. That ends a real run, but a survey notes it and goes on.
    fn refuse(&mut self, refusal: Refusal, rests_on_guess: bool) -> Result<(), R::Error> {
        let mut failures = self.failures.iter();
        let failure = failures.rfind(|(item, _)| refusal.unset == Some(*item));
        let refusal = failure.map_or(refusal, |(_, failure)| failure.clone());
        match &mut self.notes {
            // A guess may well fail a test that the real value passes.
            Some(_) if rests_on_guess && refusal.unset.is_none() => {}
            Some(notes) => notes
                .refusals
                .push((refusal, self.is_in_doubt || rests_on_guess)),
            None => return Err(refusal.into()),
        }
        Ok(())
    }

    fn certainty_of(&self, item: Item) -> Certainty {
        let notes = self.notes.as_ref();
        notes.map_or(Certainty::Fixed, |notes| notes.assignments.certainty(item))
    }

    fn cut(&mut self) -> Result<(), R::Error> {
        let Host {
            recorder,
            settings,
            random,
            ..
        } = &mut *self.host;
        recorder.cut(|stretch| match &mut self.notes {
            Some(notes) => {
                notes
                    .traces
                    .push(Trace::Stretch(stretch.clone(), self.is_in_doubt));
                Ok(())
            }
            None => self.runner.submit(stretch, settings),
        })?;
        self.made_calls = random.calls;
        Ok(())
    }

    fn trace(&mut self, trace: impl FnOnce(&Host) -> Trace) {
        if let Some(notes) = &mut self.notes {
            notes.traces.push(trace(self.host));
        }
    }

    fn range(&mut self, frame: StepsFrame, range: Range<usize>) -> Result<(), R::Error> {
        let (body, mut position) = (&frame.program.body, range.start);
        // In a survey, the guard of the branch that is open, and whether there was doubt outside it.
        let mut branch: Option<(Value, bool)> = None;
        while position < range.end {
            let (value, inst) = (Value(position as u32), &body.insts[position]);
            if let Some((guard, was_in_doubt)) = branch
                && (inst.op == Op::Loop || inst.op.guard().is_some_and(|other| other != guard))
            {
                self.leave(was_in_doubt)?;
                branch = None;
            }
            if inst.op == Op::Loop {
                position = self.repeat(frame, position)?;
            } else if let Some(guard) = inst.op.guard() {
                let holds = self.needed(frame, guard)?;
                if holds.certainty > Certainty::Fixed
                    && branch.is_none()
                    && matches!(inst.op, Op::Command { .. })
                {
                    branch = Some((guard, self.enter(frame, "if", guard, holds, inst)?));
                }
                if holds.scalar.as_bool() || holds.certainty > Certainty::Fixed {
                    self.effect(frame, value, holds)?;
                }
            } else {
                self.host.scratch.cells[frame.base + position] = self.compute(frame, value)?;
            }
            position += 1;
        }
        branch.map_or(Ok(()), |(_, was_in_doubt)| self.leave(was_in_doubt))
    }

    /// Opens a branch or a loop of a survey, and returns whether there was doubt before.
    fn enter(
        &mut self,
        frame: StepsFrame,
        keyword: &str,
        test: Value,
        holds: HostValue,
        inst: &Inst,
    ) -> Result<bool, R::Error> {
        self.cut()?;
        self.trace(|host| {
            let model = host.settings.model();
            Trace::Enter(
                format!("{keyword} {}", spell(model, &frame.program.body, test)),
                inst.at,
            )
        });
        let is_sure = holds.scalar.as_bool() && holds.certainty < Certainty::Unknown;
        let was_in_doubt = self.is_in_doubt;
        self.is_in_doubt |= !is_sure;
        Ok(was_in_doubt)
    }

    fn leave(&mut self, was_in_doubt: bool) -> Result<(), R::Error> {
        self.cut()?;
        self.trace(|_| Trace::Leave);
        self.host
            .scratch
            .outputs
            .iter_mut()
            .for_each(|(.., cell)| cell.certainty = Certainty::Unknown);
        self.is_in_doubt = was_in_doubt;
        Ok(())
    }

    /// Runs the loop that opens at a position, and returns that of its end.
    fn repeat(&mut self, frame: StepsFrame, opening: usize) -> Result<usize, R::Error> {
        let body = &frame.program.body;
        let shape = body.loop_at(opening);
        let (next, test) = (body.next_values(&shape), Value(shape.carried.start as u32));
        let carried = frame.base + shape.carried.start..frame.base + shape.carried.end;
        self.range(frame, shape.carried.clone())?;
        let goes_on = self.needed(frame, test)?;
        if self.notes.is_some()
            && (goes_on.scalar.as_bool() || goes_on.certainty > Certainty::Fixed)
        {
            let doubt = |cells: &mut [HostValue], least: Certainty| {
                cells
                    .iter_mut()
                    .for_each(|cell| cell.certainty = cell.certainty.max(least))
            };
            let was_in_doubt = self.enter(
                frame,
                "repeat while",
                next[0],
                goes_on,
                &body.insts[opening],
            )?;
            doubt(
                &mut self.host.scratch.cells[carried.clone()],
                Certainty::Varying,
            );
            let notes = self.notes.as_mut();
            let mark = notes.map_or(0, |notes| notes.assignments.open_loop());
            self.range(frame, shape.carried.end..shape.repeat)?;
            self.needed(frame, next[0])?;
            if let Some(notes) = &mut self.notes {
                notes.assignments.close_loop(mark);
            }
            self.leave(was_in_doubt)?;
            doubt(&mut self.host.scratch.cells[carried], Certainty::Unknown);
            return Ok(shape.repeat);
        }
        while self.needed(frame, test)?.scalar.as_bool() {
            self.cut()?;
            self.runner.go_round(body.insts[opening].at)?;
            self.range(frame, shape.carried.end..shape.repeat)?;
            self.cut()?;
            let ReusedLists {
                cells,
                carried: moving,
                ..
            } = &mut self.host.scratch;
            moving.clear();
            moving.extend(next.iter().map(|next| cells[frame.base + next.index()]));
            cells[carried.clone()].copy_from_slice(moving);
        }
        Ok(shape.repeat)
    }

    fn local_element(
        &mut self,
        frame: StepsFrame,
        array: Value,
        index: HostValue,
    ) -> Option<&mut HostValue> {
        let elements = self
            .host
            .scratch
            .locals
            .get_mut(&(frame.base + array.index()))?;
        elements.get_mut(usize::try_from(index.scalar.as_i32()).ok()?)
    }

    fn compute(&mut self, frame: StepsFrame, value: Value) -> Result<HostValue, R::Error> {
        let inst = &frame.program.body[value];
        let get = |value| self.cell(frame, value);
        Ok(match inst.op {
            Op::Source(_) => self.read(inst, 0)?,
            Op::Entry { index, .. } => {
                let index = get(index);
                self.read(inst, index.scalar.as_i32())?.and(index)
            }
            Op::Fetch {
                output,
                index,
                wanted,
            } => {
                let (index, wanted) = (get(index), get(wanted));
                match wanted.scalar.as_bool() || wanted.certainty > Certainty::Fixed {
                    true => self
                        .fetch(output, index.scalar.as_i32(), inst.ty)?
                        .and(index),
                    false => HostValue::new(Scalar::zero(inst.ty), Certainty::Fixed),
                }
            }
            Op::Carried(initial) => get(initial),
            Op::Local { length } => {
                let zero = HostValue::new(Scalar::zero(inst.ty), Certainty::Fixed);
                let elements = self
                    .host
                    .scratch
                    .locals
                    .entry(frame.base + value.index())
                    .or_default();
                elements.clear();
                elements.resize(length as usize, zero);
                zero
            }
            Op::Load(Place::Local(array, index)) => {
                let (whole, index) = (get(array), get(index));
                let element = self.local_element(frame, array, index).copied();
                element.unwrap_or(whole).and(whole).and(index)
            }
            // The side that is not chosen may be unset without harm.
            Op::Select(condition, a, b) => get(if get(condition).scalar.as_bool() {
                a
            } else {
                b
            })
            .and(get(condition)),
            Op::Binary(op @ (Binary::And | Binary::Or), a, b) if inst.ty == Type::Bool => {
                let decides = |cell: &HostValue| {
                    cell.unset.is_none()
                        && cell.certainty == Certainty::Fixed
                        && cell.scalar.as_bool() == (op == Binary::Or)
                };
                [get(a), get(b)]
                    .into_iter()
                    .find(decides)
                    .unwrap_or_else(|| self.arithmetic(frame, inst))
            }
            _ => self.arithmetic(frame, inst),
        })
    }

    fn arithmetic(&self, frame: StepsFrame, inst: &Inst) -> HostValue {
        let operands = std::cell::Cell::new(HostValue::new(Scalar::from(false), Certainty::Fixed));
        let scalar = arithmetic::evaluate(&inst.op, inst.ty, |operand| {
            operands.set(operands.get().and(self.cell(frame, operand)));
            self.cell(frame, operand).scalar
        });
        HostValue {
            scalar: scalar.expect("the front end leaves nothing else in a step"),
            ..operands.get()
        }
    }

    fn now(&self) -> Moment {
        Moment {
            random_key: self.host.random.key(),
            ..self.moment
        }
    }

    fn read(&mut self, inst: &Inst, index: i32) -> Result<HostValue, R::Error> {
        let occasion = Occasion {
            moment: self.now(),
            ..Occasion::default()
        };
        let item = match inst.op {
            Op::Source(Source::Parameter(parameter, _)) => Some(Item::Parameter(parameter)),
            Op::Entry { array, .. } => Some(Item::Array(array)),
            _ => None,
        };
        let outcome = self.host.settings.read(&inst.op, index, inst.ty, &occasion);
        let known = match (outcome, item) {
            (Err(failure), Some(item)) => {
                self.failures.retain(|(other, _)| *other != item);
                self.failures.push((item, failure.into()));
                Known {
                    scalar: Scalar::zero(inst.ty),
                    unset: Some(item),
                }
            }
            (outcome, _) => outcome.map_err(Refusal::from)?,
        };
        let certainty = match (&inst.op, item) {
            _ if self.notes.is_none() => Certainty::Fixed,
            (_, Some(item)) => self.certainty_of(item),
            (Op::Source(Source::RandomKey), _) => Certainty::Unknown,
            (Op::Source(source), _) if source.is_timed() => Certainty::Varying,
            _ => Certainty::Fixed,
        };
        Ok(HostValue::new(known, certainty))
    }

    fn fetch(&mut self, output: ArrayId, index: i32, ty: Type) -> Result<HostValue, R::Error> {
        if let Some(&(.., cell)) = self
            .host
            .scratch
            .outputs
            .iter()
            .find(|known| (known.0, known.1) == (output, index))
        {
            return Ok(cell);
        }
        self.cut()?;
        let cell = match (&mut self.notes, usize::try_from(index)) {
            (Some(notes), _) => {
                notes.traces.push(Trace::Wait(output));
                // The guess is not zero, because a step may divide by it.
                HostValue::new(Scalar::from(1).convert(ty), Certainty::Unknown)
            }
            (None, Ok(element)) => {
                let fetched = self
                    .runner
                    .fetch(output, element, &mut self.host.settings)?;
                HostValue::new(fetched.unwrap_or(Scalar::zero(ty)), Certainty::Fixed)
            }
            (None, Err(_)) => HostValue::new(Scalar::zero(ty), Certainty::Fixed),
        };
        self.host.scratch.outputs.push((output, index, cell));
        Ok(cell)
    }

    /// Gathers values that the step cannot do without, and says how certain they are.
    fn gather(&mut self, frame: StepsFrame, values: &[Value]) -> Result<Certainty, R::Error> {
        let mut certainty = Certainty::Fixed;
        self.host.scratch.scalars.clear();
        for &value in values {
            let cell = self.needed(frame, value)?;
            certainty = certainty.max(cell.certainty);
            self.host.scratch.scalars.push(cell.scalar);
        }
        Ok(certainty)
    }

    fn effect(
        &mut self,
        frame: StepsFrame,
        value: Value,
        holds: HostValue,
    ) -> Result<(), R::Error> {
        let inst = &frame.program.body[value];
        match &inst.op {
            Op::Command {
                command, operands, ..
            } => self.command(frame, value, (*command, operands), holds)?,
            Op::Print {
                format, arguments, ..
            } => {
                self.gather(frame, arguments)?;
                if self.notes.is_none() {
                    self.cut()?;
                    self.runner.print(
                        format,
                        &self.host.scratch.scalars,
                        &mut self.host.settings,
                    )?;
                }
            }
            &Op::Store {
                place: Place::Local(array, index),
                value: new,
                ..
            } => {
                let (index, new) = (self.needed(frame, index)?, self.cell(frame, new));
                if let Some(element) = self.local_element(frame, array, index) {
                    *element = new;
                }
                // Where a survey is unsure of a store, it is unsure of every element.
                if holds.and(index).certainty > Certainty::Fixed || self.is_in_doubt {
                    self.host.scratch.cells[frame.base + array.index()].certainty =
                        Certainty::Unknown;
                }
            }
            // If the test only might fail in a later step, a survey does not count it as a fault.
            Op::Fail { .. }
                if !holds.scalar.as_bool()
                    || holds.certainty == Certainty::Unknown
                    || self.is_in_doubt => {}
            Op::Fail { message, .. } => {
                let at = self.host.settings.model().describe(inst.at);
                self.refuse(
                    Refusal::new(format!(
                        "{at}: {} cannot go on: {message}",
                        frame.program.title
                    )),
                    false,
                )?;
            }
            op => unreachable!("the front end leaves no {op:?} in a step"),
        }
        if self.host.recorder.len() >= MOST_EVENTS {
            self.cut()?;
        }
        Ok(())
    }

    fn command(
        &mut self,
        frame: StepsFrame,
        value: Value,
        (command, operands): (Command, &[Value]),
        holds: HostValue,
    ) -> Result<(), R::Error> {
        let moment = self.now();
        match command {
            Command::Call(_) => self.call(frame, value, operands)?,
            Command::Run(_)
                if self
                    .notes
                    .as_mut()
                    .is_some_and(|notes| notes.is_exhausted()) => {}
            Command::Run(steps) => drop(self.steps(steps, frame.stencilled)?),
            Command::Fill(bounds) => {
                let outcome = self
                    .host
                    .recorder
                    .fill(&mut self.host.settings, bounds, moment);
                outcome.or_else(|refusal| self.refuse(refusal, false))?;
            }
            Command::Give(parameter) => {
                let (certainty, changes) = (
                    self.gather(frame, operands)?,
                    &frame.program.changes[&value],
                );
                if let Some(notes) = &mut self.notes {
                    let certainty = match self.is_in_doubt {
                        true => Certainty::Unknown,
                        false => certainty.max(holds.certainty),
                    };
                    notes.assignments.note(parameter, changes, certainty);
                } else if changes.iter().any(|item| matches!(item, Item::Array(_))) {
                    // An array is uploaded when a launch needs it, so the launches so far must come first.
                    self.cut()?;
                    self.runner.drain(&mut self.host.settings)?;
                }
                let Host {
                    settings,
                    shaping,
                    scratch,
                    recorder,
                    ..
                } = &mut *self.host;
                changes
                    .iter()
                    .for_each(|&item| recorder.push(StepEvent::Changed(item)));
                super::give(settings, shaping, parameter, &scratch.scalars)
                    .or_else(|refusal| self.refuse(refusal, certainty == Certainty::Unknown))?;
                if self.notes.is_none() {
                    self.host.assigned.insert(parameter);
                }
            }
            Command::Set(output) => {
                let certainty = self.gather(frame, operands)?;
                let Host {
                    scratch,
                    recorder,
                    settings,
                    ..
                } = &mut *self.host;
                let (index, new) = (scratch.scalars[0].as_i32(), scratch.scalars[1]);
                // Every output has a first element, and asking for its size allocates.
                let length: usize = if index == 0 {
                    1
                } else {
                    settings
                        .extents(output)
                        .map_err(Refusal::from)?
                        .iter()
                        .product()
                };
                if usize::try_from(index).is_ok_and(|index| index < length) {
                    scratch
                        .outputs
                        .retain(|known| (known.0, known.1) != (output, index));
                    // A later trip of a loop may find another value there.
                    let least = if self.notes.is_some() {
                        Certainty::Varying
                    } else {
                        Certainty::Fixed
                    };
                    scratch.outputs.push((
                        output,
                        index,
                        HostValue::new(new, certainty.max(least)),
                    ));
                    recorder.set(output, index as u32, new);
                }
            }
            Command::Draw => self.host.random.calls = self.host.random.calls.wrapping_add(1),
            Command::Operate(operation) => self.operate(frame, value, operation, operands)?,
        }
        Ok(())
    }

    fn operate(
        &mut self,
        frame: StepsFrame,
        value: Value,
        operation: Operation,
        operands: &[Value],
    ) -> Result<(), R::Error> {
        let rests_on_guess = self.gather(frame, operands)? == Certainty::Unknown;
        let (scalars, moment) = (self.host.scratch.scalars.clone(), self.now());
        let (bounds, at) = (frame.program.bounds, frame.program.body[value].at);
        match self.host.operate((operation, &scalars), bounds, moment, at) {
            Ok(OperationResult::Knows(output, elements)) => {
                let known = &mut self.host.scratch.outputs;
                known.retain(|(other, ..)| *other != output);
                let cells = elements
                    .into_iter()
                    .map(|element| HostValue::new(element, Certainty::Fixed));
                known.extend((0..).zip(cells).map(|(index, cell)| (output, index, cell)));
            }
            Ok(OperationResult::Stale(field)) => {
                self.host.recorder.push(StepEvent::Open(field, Side::In))
            }
            Ok(OperationResult::Errand(errand)) => self.send_on(errand)?,
            Err(refusal) => self.refuse(refusal, rests_on_guess)?,
        }
        Ok(())
    }

    fn send_on(&mut self, errand: super::Errand) -> Result<(), R::Error> {
        for field in errand.changed_fields() {
            self.host.recorder.push(StepEvent::Open(field, Side::In));
        }
        self.cut()?;
        match &mut self.notes {
            Some(notes) => notes.traces.push(Trace::Errand(errand)),
            None => self.runner.operate(&errand, &mut self.host.settings)?,
        }
        Ok(())
    }

    fn call(
        &mut self,
        frame: StepsFrame,
        value: Value,
        operands: &[Value],
    ) -> Result<(), R::Error> {
        let (moment, callee) = (self.now(), frame.program.callees[&value]);
        let Host {
            scratch,
            recorder,
            settings,
            random,
            ..
        } = &mut *self.host;
        let cells = &scratch.cells[frame.base..];
        scratch.arguments.clear();
        scratch.arguments.extend(operands.iter().map(|operand| {
            let HostValue { scalar, unset, .. } = cells[operand.index()];
            Known { scalar, unset }
        }));
        random.calls = random.calls.wrapping_add(1);
        let context = (frame.program.bounds, frame.stencilled.unwrap_or_default());
        let refusal = match recorder.call(settings, (callee, &scratch.arguments), context, moment) {
            Ok(call) => {
                let reductions = &call.variant.footprint.reductions;
                scratch.outputs.retain(|(output, ..)| {
                    reductions
                        .iter()
                        .all(|reduction| reduction.target != *output)
                });
                let sets_table = call.variant.footprint.arrays.iter().any(|used| {
                    settings.is_table(used.array) && !used.indexed[0].stores.is_empty()
                });
                return match sets_table {
                    true => self.send_on(super::Errand::SettleTables),
                    false => Ok(()),
                };
            }
            Err(refusal) => refusal,
        };
        let is_guess = |source| match source {
            Source::Argument(number) => {
                cells[operands[number as usize].index()].certainty == Certainty::Unknown
            }
            Source::Parameter(parameter, _) => self.notes.as_ref().is_some_and(|notes| {
                notes.assignments.certainty(Item::Parameter(parameter)) == Certainty::Unknown
            }),
            _ => false,
        };
        let lacks_guess = |number: usize| {
            let unset = cells[operands[number].index()].unset;
            unset.is_some() && unset == refusal.unset && is_guess(Source::Argument(number as u32))
        };
        let rests_on_guess = crate::body_tools::reads(recorder.decisions(callee), is_guess)
            || (0..operands.len()).any(lacks_guess);
        self.refuse(refusal, rests_on_guess)
    }
}
