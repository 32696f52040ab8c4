//! The text of a model. Each statement is a line and each block is indented, which shrinking relies on.

use std::fmt::{Display, Write};

#[derive(Default)]
pub struct Text {
    pub source: String,
    depth: usize,
}

impl Text {
    pub fn line(&mut self, line: impl Display) {
        writeln!(self.source, "{}{line}", "    ".repeat(self.depth)).expect("a string takes text");
    }

    pub fn block(&mut self, head: impl Display, body: impl FnOnce(&mut Text)) {
        self.lines_within(format!("{head} {{"), body);
    }

    /// A block whose brace is somewhere in its `opening` line.
    pub fn lines_within(&mut self, opening: String, body: impl FnOnce(&mut Text)) {
        self.line(opening);
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line("}");
    }

    /// Declares a local that is the sum of the terms.
    pub fn sum(&mut self, name: &str, terms: impl IntoIterator<Item = String>) {
        self.line(format!("real {name} = 0.0"));
        for term in terms {
            self.line(format!("{name} += {term}"));
        }
    }
}
