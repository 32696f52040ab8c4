//! The language's `print`.

use alfven_ir::Scalar;
use alfven_ir::printf::format;
use std::io::Write;

/// Prints to standard output.
pub fn print(pattern: &str, arguments: &[Scalar]) {
    write(&format(pattern, arguments));
}

/// Prints text that is formatted already.
pub fn write(text: &str) {
    // A closed pipe is no reason to stop a run.
    let _ = std::io::stdout().write_all(text.as_bytes());
}
