//! The `alfven` command as a function, which the program and the Python package call. It is internal.

mod bench;
mod check;
mod emit;
mod info;
mod new;
mod options;
mod plot;
mod run;
mod simulation;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const EXAMPLES: &str = "\
Examples:
  alfven new blob                          write a model to start from
  alfven run blob --steps 500 --out out    run it
  alfven plot out/latest T --out T.png     look at the result

`alfven help COMMAND` has the options and more examples.";

/// Runs stencil models on CPUs, GPUs and clusters, with the same bits on each.
#[derive(Parser)]
#[command(name = "alfven", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
    Bench(bench::Arguments),
    Check(check::Arguments),
    Emit(emit::Arguments),
    Plot(plot::Arguments),
    Info(info::Arguments),
    New(new::Arguments),
    /// Print a script that completes this command's options in a shell
    #[command(after_help = "Example:\n  source <(alfven completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Does what the words of a command line say, and returns the exit status. Wrong usage ends the process.
pub fn main(words: Vec<OsString>) -> u8 {
    let spelt = Vec::from_iter(words.iter().map(|word| word.to_string_lossy().into_owned()));
    let outcome = match parse(words, &spelt).command {
        Command::Run(arguments) => run::run(&arguments, &spelt),
        Command::Bench(arguments) => bench::bench(&arguments),
        Command::Check(arguments) => check::check(&arguments),
        Command::Emit(arguments) => emit::emit(&arguments),
        Command::Plot(arguments) => plot::plot(&arguments),
        Command::Info(arguments) => info::info(&arguments),
        Command::New(arguments) => new::new(&arguments),
        Command::Completions { shell } => completions(shell),
    };
    let Err(error) = outcome else {
        return 0;
    };
    let message = error.to_string();
    // The compiler's diagnostics carry their own labels.
    let is_labelled = message.starts_with("error:") || message.starts_with("warning:");
    note(format_args!(
        "{}{message}",
        if is_labelled { "" } else { "error: " }
    ));
    1
}

/// Exits on wrong usage. The commonest mistake gets a tip: the shell turns `--set v={1,2}` into `--set v=1 v=2`.
fn parse(words: Vec<OsString>, spelt: &[String]) -> Arguments {
    Arguments::try_parse_from(words).unwrap_or_else(|mut error| {
        let name = |word: &str| word.split_once('=').map(|(name, _)| name.to_owned());
        let is_split = |words: &[String]| {
            words[0] == "--set" && name(&words[1]).is_some() && name(&words[1]) == name(&words[2])
        };
        if spelt.windows(3).any(is_split) {
            let tip = "the shell expands braces, so quote the value: --set 'NAME={1,2,3}'";
            error.insert(
                ContextKind::Suggested,
                ContextValue::StyledStrs(vec![tip.into()]),
            );
        }
        error.exit()
    })
}

/// Exits as clap does for a missing argument, for one that is required only in some cases.
fn lacks(what: &str) -> ! {
    let kind = clap::error::ErrorKind::MissingRequiredArgument;
    clap::Error::raw(
        kind,
        format!("a required argument was not provided: {what}\n"),
    )
    .exit()
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "alfven", &mut script);
    print(String::from_utf8(script)?.trim_end())
}

/// Writes a line of results. A reader that has seen enough, such as `head`, is no error.
fn print(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Writes a line of diagnostics, in one piece so that those of ranks do not mix.
fn note(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

#[test]
fn the_options_are_consistent() {
    Arguments::command().debug_assert();
}
