//! A sweep repeats one kind of check over many models or seeds. Only a part of it runs, unless `ALFVEN_SWEEPS` is set.

use std::io::Write;
use std::iter::StepBy;

/// How to get what is left out.
pub const ADVICE: &str = "ALFVEN_SWEEPS=1 runs all";

/// Whether sweeps run in full. Whoever names seeds wants all of them.
pub fn are_whole() -> bool {
    ["ALFVEN_SWEEPS", "ALFVEN_SEEDS"]
        .iter()
        .any(|name| std::env::var_os(name).is_some())
}

/// All of `items` in a whole sweep, or else one in `stride`, with a note that names the test.
pub fn thinned<I: Iterator>(items: I, stride: usize) -> StepBy<I> {
    if are_whole() {
        return items.step_by(1);
    }
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // The harness would swallow what `eprintln!` prints.
    writeln!(
        std::io::stderr(),
        "note: {test} runs one check in {stride}; {ADVICE}"
    )
    .expect("the note can be printed");
    items.step_by(stride)
}
