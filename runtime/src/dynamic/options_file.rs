//! A file of options, such as `run.options` in a model's folder: the words of a command line, over many lines.

use super::setup::Choices;
use super::{Count, NamedOption, Topic};
use crate::Run;
use std::path::Path;

/// Whether a run goes on is no part of what it is.
const NOT_IN_FILES: [&str; 3] = ["options", "restart", "regrid"];

/// Gives the setup its options of a file, and returns a run with the others. The options for which `is_replaced`
/// holds are only checked.
pub(super) fn apply(
    file: &Path,
    choices: &mut Choices,
    is_replaced: impl Fn(&NamedOption) -> bool,
) -> Result<Run, String> {
    let (path, folder) = (file.display(), file.parent().unwrap_or(file));
    let text = alfven_text::read(file).map_err(|why| format!("cannot read {path}: {why}"))?;
    let mut run = Run::undescribed();
    for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let placed = |why: String| format!("{path}:{line}: {why}");
        for (option, value) in options_of(text).map_err(placed)? {
            let applied = match (option.is_for_setup(), value.as_ref()) {
                (true, value) if is_replaced(option) => option.check(value),
                (true, value) => option.set_up(choices, value, folder),
                (false, value) => option.on(run.clone(), value, folder).map(|it| run = it),
            };
            applied.map_err(|error| placed(error.to_string()))?;
        }
    }
    Ok(run)
}

/// The options of one line, each with its value.
fn options_of(line: &str) -> Result<Vec<(&'static NamedOption, String)>, String> {
    // Lines that were pasted from a job script end with a backslash.
    let words = shlex::split(line.trim_end().trim_end_matches('\\'));
    let mut words = words.ok_or("a quote is not closed")?.into_iter();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let (option, joined) = flag(&word)?;
        let name = option.name;
        if NOT_IN_FILES.contains(&name) || option.topic == Topic::Host {
            return Err(format!("`--{name}` cannot stand in a file of options"));
        }
        let value = match (joined, option.count) {
            (Some(value), _) => Some(value.to_owned()),
            (None, Count::Switch) => Some("true".to_owned()),
            (None, _) => words.next().filter(|next| !next.starts_with("--")),
        };
        options.push((option, value.ok_or(format!("`--{name}` needs a value"))?));
    }
    Ok(options)
}

/// The option that a word names, with its value if the word has that too, as in `--steps=5` or `-DFAST`.
fn flag(word: &str) -> Result<(&'static NamedOption, Option<&str>), String> {
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').unzip();
        let option = NamedOption::named(name.unwrap_or(long));
        return Ok((option.map_err(|error| error.to_string())?, value));
    }
    let short = NamedOption::all().iter().find_map(|option| {
        let value = word.strip_prefix('-')?.strip_prefix(option.letter?)?;
        Some((option, Some(value).filter(|it| !it.is_empty())))
    });
    short.ok_or_else(|| format!("expected an option, as in `--until 10`, found `{word}`"))
}
