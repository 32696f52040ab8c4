//! Makes a command's flags from the library's table of options, and passes their values on.

use crate::Result;
use alfven::Run;
use alfven::dynamic::{Count, NamedOption, Setup, Topic};
use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use std::ffi::OsString;
use std::marker::PhantomData;

/// Which options a command takes.
pub trait Scope {
    fn takes(option: &NamedOption) -> bool;
}

/// The options that were given, each with one value.
pub struct Options<S> {
    given: Vec<(&'static NamedOption, OsString)>,
    scope: PhantomData<fn() -> S>,
}

impl<S: Scope> Options<S> {
    fn all() -> impl Iterator<Item = &'static NamedOption> {
        NamedOption::all().iter().filter(|option| S::takes(option))
    }

    /// Gives each option to the setup or to the run, whichever takes it.
    pub fn apply(&self, mut setup: Setup, mut run: Run) -> Result<(Setup, Run)> {
        for (option, value) in &self.given {
            if option.is_for_setup() {
                setup.option(option.name, value)?;
            } else {
                run = run.option(option.name, value)?;
            }
        }
        let folder = setup.folder_of(&run)?;
        let mut given = self.given.iter().filter(|(_, value)| value != "false");
        if let Some((option, _)) = given.find(|(it, _)| it.needs_folder && folder.is_none()) {
            crate::lacks(&format!("--out <DIR>, which --{} needs", option.name));
        }
        Ok((setup, run))
    }
}

fn flag(option: &'static NamedOption) -> Arg {
    let heading = match option.topic {
        Topic::Samples => Some("Samples"),
        Topic::Model => Some("Model"),
        Topic::Steps => Some("What to run"),
        Topic::Machine | Topic::Tuning => Some("Machine"),
        _ => None,
    };
    let flag = Arg::new(option.name)
        .long(option.name)
        .short(option.letter)
        .help(option.help)
        .help_heading(heading);
    let flag = match option.count {
        Count::Switch => return flag.action(ArgAction::SetTrue),
        Count::Many => flag.action(ArgAction::Append),
        _ => flag.action(ArgAction::Set),
    };
    let flag = flag
        .value_name(option.placeholder)
        .allow_hyphen_values(option.placeholder == "TIME");
    match option.choices {
        [] => flag.value_parser(OsStringValueParser::new().try_map(|value| option.check(&value))),
        choices => flag.value_parser(PossibleValuesParser::new(choices)),
    }
}

impl<S: Scope> Args for Options<S> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::all().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<S: Scope> FromArgMatches for Options<S> {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let values = |option: &'static NamedOption| {
            let values = matches.get_raw(option.name).into_iter().flatten();
            values.map(move |value| (option, value.to_owned()))
        };
        Ok(Options {
            given: Self::all().flat_map(values).collect(),
            scope: PhantomData,
        })
    }

    fn update_from_arg_matches(
        &mut self,
        matches: &ArgMatches,
    ) -> std::result::Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
