//! Internal to Alfven: reads `.conf` files and single `name=value` assignments into [`Settings`].
//!
//! A later setting wins. In a file, an unknown name and stray text are warnings, since one file often
//! serves several models; a bad value for a known name is an error. A number that its type
//! holds only in part, such as `1e-50` in f32, is a warning.
//!
//! Nothing here is covered by the promise of compatibility.

mod literal;
mod target;
mod text;

pub use alfven_text::read;
pub use target::Destination;

use alfven_ir::{DataType, Item, Model, ParameterId, Scalar, SettingError, Settings};
use alfven_text::suggestion;
use literal::quoted;
use std::collections::BTreeMap;
use text::{Statement, UnclosedComment};

/// The most errors, and the most warnings, that one file is reported to have.
const MOST_MESSAGES: usize = 50;

/// Names that only tune Astaroth, or that it no longer reads.
const IGNORED: [&str; 11] = [
    "AC_allow_non_divisible_grid",
    "AC_decompose_strategy",
    "AC_include_3d_halo_corners",
    "AC_init_type",
    "AC_max_tpb_for_reduce_kernels",
    "AC_proc_mapping_strategy",
    "AC_raytracing_block_factors",
    "AC_skip_single_gpu_optim",
    "AC_sparse_autotuning",
    "AC_thread_block_loop_factors",
    "AC_use_cuda_aware_mpi",
];

/// Gives what a file sets, and returns the warnings. Each message starts with `file` and a line.
pub fn apply(settings: &mut Settings, text: &str, file: &str) -> Result<Vec<String>, SettingError> {
    let statements = text::statements(text).map_err(|UnclosedComment(line)| {
        SettingError(format!("{file}:{line}: this `/*` is never closed"))
    })?;
    let mut reader = Reader::new(settings);
    let (mut warnings, mut errors) = (Vec::new(), Vec::new());
    for statement in &statements {
        let place = |message| format!("{file}:{}: {message}", statement.line);
        match reader.take(statement, warnings.len() < MOST_MESSAGES) {
            Ok(loss) => warnings.extend(loss.map(place)),
            Err(Rejection::Skipped(why)) => warnings.push(place(format!("ignored: {why}"))),
            Err(Rejection::Bad(why)) => errors.push(place(why)),
        }
    }
    if errors.is_empty() {
        errors.extend(reader.finish().err().map(|why| format!("{file}: {why}")));
    }
    if errors.is_empty() {
        Ok(shortened(warnings, file))
    } else {
        Err(SettingError(shortened(errors, file).join("\n")))
    }
}

/// Gives what one `name=value` sets, and returns the warnings. Here an unknown name is an error.
pub fn assign(settings: &mut Settings, assignment: &str) -> Result<Vec<String>, SettingError> {
    let refuse = |why: String| SettingError(format!("cannot set {}: {why}", quoted(assignment)));
    let statements = text::statements(assignment).unwrap_or_default();
    if statements.is_empty() || statements.iter().any(|one| one.sides().is_none()) {
        return Err(refuse("expected NAME=VALUE".to_owned()));
    }
    let (mut reader, mut warnings) = (Reader::new(settings), Vec::new());
    for statement in &statements {
        let taken = reader.take(statement, true);
        warnings
            .extend(taken.map_err(|(Rejection::Skipped(why) | Rejection::Bad(why))| refuse(why))?);
    }
    reader.finish().map_err(refuse)?;
    Ok(warnings)
}

/// The scalars of a value of type `ty` that Alfven wrote, in the spelling of a `.conf` file.
pub fn value(model: &Model, ty: &DataType, text: &str) -> Result<Vec<Scalar>, String> {
    target::parse(model, ty, text, &mut Vec::new())
}

/// As [`value`], for what a user wrote: a number that its type cannot hold is an error.
pub fn exact_value(model: &Model, ty: &DataType, text: &str) -> Result<Vec<Scalar>, String> {
    let mut losses = Vec::new();
    let values = target::parse(model, ty, text, &mut losses)?;
    losses.into_iter().next().map_or(Ok(values), Err)
}

fn shortened(mut messages: Vec<String>, file: &str) -> Vec<String> {
    if let Some(more @ 1..) = messages.len().checked_sub(MOST_MESSAGES) {
        messages.truncate(MOST_MESSAGES);
        messages.push(format!("{file}: and {more} more"));
    }
    messages
}

/// Why a statement sets nothing.
enum Rejection {
    /// It is not meant for this model.
    Skipped(String),
    /// It is, and it is wrong.
    Bad(String),
}

/// Gathers parameters before giving them, since a struct may come member by member.
struct Reader<'a> {
    settings: &'a mut Settings,
    leaves: BTreeMap<ParameterId, Vec<Option<Scalar>>>,
}

impl<'a> Reader<'a> {
    fn new(settings: &'a mut Settings) -> Self {
        Reader {
            settings,
            leaves: BTreeMap::new(),
        }
    }

    /// Returns a warning if the type cannot hold the value.
    fn take(&mut self, statement: &Statement, suggests: bool) -> Result<Option<String>, Rejection> {
        let model = self.settings.model().clone();
        let (name, value) = statement.sides().unwrap_or((&statement.text, ""));
        let target = match Destination::named(&model, name).map_err(Rejection::Bad)? {
            Some(target) => target,
            None if IGNORED.contains(&name) => return Ok(None),
            None if name.starts_with("AC_bc_type_") => return old_condition(name, value),
            None => return Err(unknown(&model, statement, name, suggests)),
        };
        let bad = |why| Rejection::Bad(format!("`{name}`: {why}"));
        let mut losses = Vec::new();
        match target {
            Destination::Array(array) => {
                let values = target::elements(&model[array], value, &mut losses).map_err(bad)?;
                self.settings.give_array(array, &values);
            }
            Destination::Leaves {
                parameter,
                first,
                ty,
            } => {
                let values = target::parse(&model, ty, value, &mut losses).map_err(bad)?;
                let unset = || vec![None; model[parameter].ty.leaves().len()];
                let leaves = self.leaves.entry(parameter).or_insert_with(unset);
                for (leaf, value) in leaves[first..].iter_mut().zip(values) {
                    *leaf = Some(value);
                }
            }
        }
        Ok(losses.first().map(|first| match losses.len() {
            1 => format!("`{name}`: {first}"),
            count => format!("`{name}`: {first}; in all, {count} of its numbers are out of range"),
        }))
    }

    /// Gives the parameters. A member that was left out keeps the value that it had.
    fn finish(self) -> Result<(), String> {
        let (whole, partial): (Vec<_>, Vec<_>) =
            (self.leaves.into_iter()).partition(|(_, leaves)| leaves.iter().all(Option::is_some));
        for (parameter, leaves) in whole.into_iter().chain(partial) {
            let values = completed(self.settings, parameter, leaves).map_err(|error| error.0)?;
            self.settings
                .give(parameter, &values)
                .map_err(|error| error.0)?;
        }
        Ok(())
    }
}

/// The leaves of a parameter, with those of `member` in place from the leaf `first` on.
pub fn with_member(
    settings: &mut Settings,
    parameter: ParameterId,
    first: usize,
    member: &[Scalar],
) -> Result<Vec<Scalar>, SettingError> {
    let positions = 0..settings.model()[parameter].ty.leaves().len();
    let leaves = positions.map(|leaf| member.get(leaf.wrapping_sub(first)).copied());
    completed(settings, parameter, leaves.collect())
}

/// Fills the gaps with the values that the parameter has.
fn completed(
    settings: &mut Settings,
    parameter: ParameterId,
    mut leaves: Vec<Option<Scalar>>,
) -> Result<Vec<Scalar>, SettingError> {
    if leaves.contains(&None) {
        let name = Item::Parameter(parameter).name(settings.model()).to_owned();
        for (leaf, old) in leaves.iter_mut().zip(settings.value(parameter)?) {
            // `AC_nx` and its kin may come one at a time; the runtime checks the grid's size.
            if leaf.is_none() && old.unset.is_some() && name != "AC_ngrid" {
                return Err(SettingError(format!(
                    "only some members of `{name}` have a value"
                )));
            }
            leaf.get_or_insert(old.scalar);
        }
    }
    Ok(leaves.into_iter().flatten().collect())
}

/// Older Astaroth took the conditions from the file. Most files name the periodic one, which asks for nothing.
fn old_condition(name: &str, value: &str) -> Result<Option<String>, Rejection> {
    match value {
        "0" | "BOUNDCOND_PERIODIC" => Ok(None),
        _ => Err(Rejection::Skipped(format!(
            "`{name}` no longer makes a wall; write the condition into the model's `BoundConds`"
        ))),
    }
}

/// What to say of a statement whose left side, `name`, is nothing that the model can be given.
fn unknown(model: &Model, statement: &Statement, name: &str, suggests: bool) -> Rejection {
    let is_word = alfven_text::continues_name;
    let is_known = |word: &&str| matches!(Destination::named(model, word), Ok(Some(_)));
    let mut words = name.split(|c| !is_word(c)).filter(|word| !word.is_empty());
    let is_assignment = statement.sides().is_some();
    // `dt: 0.1`, `real dt = 0.1` and `dt[0] = 0.1` are meant to set `dt`; a title that mentions it is not.
    let subject = if is_assignment {
        let indexed = name.split_once(['[', '(']).map(|(base, _)| base.trim());
        indexed.filter(is_known).or(words.next_back())
    } else {
        words.next()
    };
    let found = quoted(&statement.text);
    if let Some(word) = subject.filter(is_known) {
        return Rejection::Bad(format!("expected `{word} = VALUE`, found {found}"));
    }
    if !is_assignment || !name.chars().all(|c| is_word(c) || c == '.') {
        return Rejection::Skipped(format!("{found} is not of the form `name = value`"));
    }
    let root = name.split_once('.').map_or(name, |(root, _)| root);
    let hint = if suggests {
        suggestion(root, target::names(model))
    } else {
        String::new()
    };
    Rejection::Skipped(format!("the model has no parameter {}{hint}", quoted(root)))
}

#[cfg(test)]
mod tests;
