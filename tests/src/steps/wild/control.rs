//! The `ComputeSteps` of a wild model.

use super::{Author, Feature, REAL_OUTPUTS};
use crate::steps::text::Text;

/// Where a statement stands.
#[derive(Clone, Copy)]
struct Context {
    /// How many blocks are around it.
    depth: usize,
    /// How many of the nested steps it may run.
    callable: usize,
    /// The depth of the innermost loop, which names its counter.
    in_loop: Option<usize>,
}

impl Author<'_> {
    pub(super) fn steps(&self, text: &mut Text) {
        let dice = self.dice;
        text.block("Kernel seed()", |text| {
            for (number, field) in self.fields.iter().enumerate() {
                if number == 0 || !dice.one_in(6) {
                    text.line(format!("write({}, rand_uniform() - 0.4)", field.name));
                }
            }
        });
        let nested = match self.has(Feature::Control) {
            true => dice.below(3),
            false => 0,
        };
        let head = |name: &str| format!("ComputeSteps {name}({})", dice.pick(self.bounds));
        let outermost = |callable| Context {
            depth: 0,
            callable,
            in_loop: None,
        };
        for number in 0..nested {
            text.block(head(&format!("part{number}")), |text| {
                self.statements(text, dice.within(1..=2), outermost(number))
            });
        }
        text.block(head("init"), |text| {
            text.line("seed()");
            self.statements(text, dice.within(0..=2), outermost(nested));
        });
        text.block(head("step"), |text| {
            // Every kernel is called, if not every time.
            for kernel in dice.shuffled(0..self.kernels.len()) {
                match self.may(Feature::Control, 4) {
                    true => text.block(format!("if {}", self.shared_test()), |text| {
                        text.line(self.call(kernel, outermost(nested)))
                    }),
                    false => text.line(self.call(kernel, outermost(nested))),
                }
                self.statements(text, dice.within(0..=1), outermost(nested));
            }
        });
    }

    fn call(&self, kernel: usize, context: Context) -> String {
        let dice = self.dice;
        let stage = match (dice.below(4), context.in_loop) {
            (0 | 1, Some(depth)) => format!("n{depth}"),
            (2, _) => "phase".to_owned(),
            _ => dice.below(3).to_string(),
        };
        let amount = match self.has(Feature::Control) {
            true => dice.pick(&["", "0.5 * ", "level - "]).to_owned() + &self.shared_value(),
            false => dice.pick(&["level", "drive", "0.1"]).to_owned(),
        };
        match self.kernels[kernel] {
            true => {
                let field = dice.pick(&self.communicated());
                format!("k{kernel}({stage}, {amount}, {field})")
            }
            false => format!("k{kernel}({stage}, {amount})"),
        }
    }

    fn statements(&self, text: &mut Text, count: i32, context: Context) {
        (0..count).for_each(|_| self.statement(text, context));
    }

    fn statement(&self, text: &mut Text, context: Context) {
        let (dice, depth) = (self.dice, context.depth);
        let inside = |text: &mut Text, in_loop| {
            let context = Context {
                depth: depth + 1,
                in_loop,
                ..context
            };
            self.statements(text, dice.within(1..=2), context)
        };
        let changed = |name: &str| format!("{name} = fold(0.7 * {name} + {})", self.shared_value());
        match self.has(Feature::Control).then(|| dice.below(16)) {
            Some(0 | 1) if depth < 2 => {
                text.block(format!("if {}", self.shared_test()), |text| {
                    inside(text, context.in_loop)
                });
                if dice.one_in(2) {
                    text.block("else", |text| inside(text, context.in_loop));
                }
            }
            Some(2) if depth < 2 => {
                let end = dice.pick(&["2", "3", "phase + 1"]);
                text.block(format!("for n{depth} in 0:{end}"), |text| {
                    inside(text, Some(depth))
                });
            }
            // The counter is on the loop's own line, so that no shrinking makes it endless.
            Some(3) if depth < 2 => {
                let opening = format!("n{depth} = 0 while n{depth} < 3 {{ n{depth} += 1");
                text.lines_within(opening, |text| {
                    inside(text, Some(depth));
                    text.line(format!("rounds += n{depth}"));
                    text.line(format!("if {} break", self.shared_test()));
                });
            }
            Some(4..=6) if context.callable > 0 => {
                text.line(format!("part{}()", dice.below(context.callable)))
            }
            Some(7) => text.line(format!("{}()", dice.pick(self.bounds))),
            Some(8) => text.line(changed("drive")),
            Some(9) => text.line(changed(dice.pick(&REAL_OUTPUTS))),
            Some(10) => {
                text.line(dice.pick(&["phase = 1 - phase", "dt = 0.1 + 0.1 * fabs(drive)"]))
            }
            _ => text.line(self.call(dice.below(self.kernels.len()), context)),
        }
    }
}
