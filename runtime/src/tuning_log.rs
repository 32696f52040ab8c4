//! The times that tuning has measured, for somebody who wants to know why a schedule or a fusion won.
//!
//! They go to the `log` crate. The command, Python and C have no logger, and a library must not install one for
//! its process, so `ALFVEN_LOG_TUNING` also prints them.

use crate::monitor::show;
use std::fmt::Arguments;

const TARGET: &str = "alfven::tuning";

fn is_printed() -> bool {
    std::env::var_os("ALFVEN_LOG_TUNING").is_some()
}

/// Whether anybody would see a line.
#[cfg(feature = "cuda")]
pub(crate) fn is_on() -> bool {
    is_printed() || log::log_enabled!(target: TARGET, log::Level::Debug)
}

pub(crate) fn write(line: Arguments) {
    log::debug!(target: TARGET, "{line}");
    if is_printed() {
        show(&format!("{line}\n"));
    }
}
