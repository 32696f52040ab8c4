//! Every option that can be set by name.
//!
//! The command makes its flags from this table, Python its keywords and their documentation, and C passes
//! the names through. So a new option needs a row here, and no code in any of them.

use super::setup::Choices;
use crate::{Error, Result, Run};
use alfven_ir::Precision;
use std::ffi::OsStr;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

/// An option of [`Setup::option`](super::Setup::option) or of [`Run::option`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NamedOption {
    /// As the command spells it, without the leading dashes. An underscore may stand for a dash.
    pub name: &'static str,
    /// The command's one-letter spelling.
    pub letter: Option<char>,
    /// What it is about.
    pub topic: Topic,
    /// How many values it takes.
    pub count: Count,
    /// What stands for its value in a line of usage, such as `DIR`.
    pub placeholder: &'static str,
    /// All its values, if they are few.
    pub choices: &'static [&'static str],
    /// Whether it means nothing without the option `out`.
    pub needs_folder: bool,
    /// One sentence, with the default.
    pub help: &'static str,
    on_setup: Option<fn(&mut Choices, OptionText) -> ParsedOption<()>>,
    on_run: Option<fn(Run, OptionText) -> ParsedOption<Run>>,
}

/// What an option is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topic {
    /// Where a run starts and ends, and what it writes.
    Run,
    /// The model and its parameters.
    Model,
    /// What a run's start and its steps are.
    Steps,
    /// The kind of device, and the ranks.
    Machine,
    /// How each rank uses its device.
    Tuning,
    /// What the command settles by itself, and a host program may choose.
    Host,
    /// A run's light output, and its sources.
    Samples,
}

/// How many values an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Count {
    /// It is a switch, with the value `true` or `false`.
    Switch,
    /// A later value replaces an earlier one.
    One,
    /// Its values add up.
    Many,
}

const fn option(
    topic: Topic,
    name: &'static str,
    placeholder: &'static str,
    help: &'static str,
) -> NamedOption {
    NamedOption {
        name,
        letter: None,
        topic,
        count: if placeholder.is_empty() {
            Count::Switch
        } else {
            Count::One
        },
        placeholder,
        choices: &[],
        needs_folder: false,
        help,
        on_setup: None,
        on_run: None,
    }
}

#[rustfmt::skip]
static OPTIONS: &[NamedOption] = {
    use Topic::{Host, Machine, Model, Samples, Steps, Tuning};
    &[
    option(Topic::Run, "steps", "N", "Stop after N steps, counted from the start or the restart [default: 100, if there is no other limit]")
        .of_run(|run, text| Ok(run.steps(text.parse()?))),
    option(Topic::Run, "until", "TIME", "Stop at this simulated time")
        .of_run(|run, text| Ok(run.until(text.parse()?))),
    option(Topic::Run, "wall-time", "DURATION", "Stop after this long, such as 90s, 30m, 11.5h or 11:30:00; leave time for the last snapshot")
        .of_run(|run, text| Ok(run.wall_time(duration(text.plain()?)?))),
    option(Topic::Run, "out", "DIR", "Write the time series and a last snapshot to DIR")
        .of_run(|run, text| Ok(run.out(text.path()?))),
    option(Topic::Run, "every", "N", "Also write a snapshot every N steps, or every so much simulated time, as in 0.5t").with_folder()
        .of_run(|mut run, text| { run.every = Some(text.parse()?); Ok(run) }),
    option(Topic::Run, "keep", "N", "Keep only the newest N snapshots").with_folder()
        .of_run(|run, text| Ok(run.keep(text.parse::<NonZeroUsize>()?.get()))),
    option(Topic::Run, "fields", "LIST", "Put only these fields in the snapshots, parted by commas [default: all]").with_folder().many()
        .of_run(|run, text| names(text.plain()?).map(|names| run.fields(names))),
    option(Topic::Run, "series-every", "N", "Add a row to DIR/series.csv every N steps, or as in 0.5t [default: 10; 100 from step 100; 1000 from step 10000]").with_folder()
        .of_run(|mut run, text| { run.series_every = Some(text.parse()?); Ok(run) }),
    option(Topic::Run, "format", "FORMAT", "With `astaroth`, also write timeseries.ts and the slices of Astaroth's stock program to DIR [default: alfven]").with_folder().among(&["alfven", "astaroth"])
        .of_run(|mut run, text| { run.astaroth_format = Some(is_astaroth(text.plain()?)?); Ok(run) }),
    option(Topic::Run, "overwrite", "", "Remove the snapshots in DIR that are in the way").with_folder()
        .of_run(|run, text| text.switch(run, Run::overwrite)),
    option(Topic::Run, "restart", "SNAPSHOT", "Go on from a snapshot, such as out/latest, from Astaroth's output-snapshots, or from a varfile of the Pencil Code")
        .of_setup(|choices, text| text.path().map(|path| choices.restart = Some(path)))
        .of_run(|run, text| run.restart_from(text.path()?).map_err(|error| error.to_string())),
    option(Topic::Run, "regrid", "", "Let a restart change the size of the grid, the precision or the list of fields")
        .of_setup(|choices, text| text.truth().map(|is_on| choices.regrids = is_on))
        .of_run(|run, text| Ok(run.with_regrid(text.truth()?))),
    option(Topic::Run, "allow-nan", "", "Go on although a field holds NaN or infinity")
        .of_run(|run, text| text.switch(run, Run::allow_nan)),
    option(Topic::Run, "quiet", "", "Show no progress").or('q')
        .of_run(|run, text| Ok(run.with_progress(!text.truth()?))),

    option(Samples, "sample-every", "N", "Take a sample at the start and every N steps, or as in 0.5t; DIR/samples.csv lists them [default: 1]").with_folder()
        .of_run(|mut run, text| { run.sampling.interval = Some(text.parse()?); Ok(run) }),
    option(Samples, "slice", "FIELD:AXIS[=INDEX]", "Sample a plane, such as T:z=8, or T:z for the middle, into DIR/slices").with_folder().many()
        .of_run(|run, text| text.of_name(plane).map(|(name, (axis, index))| run.slice(name, axis, index))),
    option(Samples, "spectrum", "FIELD", "Sample the energy of a field or a vector in shells of wavenumber, into DIR/spectra").with_folder().many()
        .of_run(|run, text| Ok(run.spectrum(text.plain()?))),
    option(Samples, "probe", "FIELD:POINTS", "Sample a field at the rows of x, y, z in a .npy or CSV file, into DIR/probes").with_folder().many()
        .of_run(|run, text| text.of_name(Ok).map(|(name, points)| run.probe(name, text.file(points)))),
    option(Samples, "profile", "NAME", "Sample a profile of the model, into DIR/profiles").with_folder().many()
        .of_run(|run, text| Ok(run.profile(text.plain()?))),
    option(Samples, "project", "FIELD:DIRECTION", "Sample the sums along lines of sight, such as T:z or T:1,1,0, into DIR/projections").with_folder().many()
        .of_run(|run, text| text.of_name(direction).map(|(name, direction)| run.project(name, direction))),
    option(Samples, "source", "FIELD:POINTS:AMOUNTS", "After each step, add that step's row of the file AMOUNTS to a field at the points").many()
        .of_run(|run, text| text.of_name(two_files).map(|(name, [points, amounts])| run.source(name, text.file(points), text.file(amounts)))),

    option(Model, "options", "FILE", "Read further options from FILE instead of the folder's run.options; those given here win")
        .of_setup(|choices, text| text.path().map(|path| choices.options = Some(path))),
    option(Model, "conf", "FILE", "Read parameters from FILE instead of the folder's run.conf; may be repeated").many()
        .of_setup(|choices, text| text.path().map(|path| choices.conf.push(path))),
    option(Model, "set", "NAME=VALUE", "Set a parameter or an input; wins over files and snapshots").many()
        .of_setup(|choices, text| text.pair().map(|(name, value)| choices.set.push((name.into(), value.into())))),
    option(Model, "include", "DIR", "Also search DIR for includes").or('I').many()
        .of_setup(|choices, text| text.path().map(|path| choices.include.push(path))),
    option(Model, "define", "NAME[=VALUE]", "Define a macro").or('D').many()
        .of_setup(|choices, text| text.parse().map(|definition| choices.define.push(definition))),
    option(Model, "precision", "PRECISION", "The width of `real` [default: f64, or that of the snapshot]").among(&["f64", "f32"])
        .of_setup(|choices, text| precision(text.plain()?).map(|precision| choices.precision = Some(precision))),

    option(Steps, "init", "LIST", "ComputeSteps or kernels to run once, parted by commas [default: init]").many()
        .of_run(|run, text| Ok(run.also_init(text.plain()?))),
    option(Steps, "step", "LIST", "ComputeSteps or kernels to run every step, such as `find_dt,stage(0),stage(1)` [default: step]").many()
        .of_run(|run, text| Ok(run.also_step(filled_list(text.plain()?)?))),
    option(Steps, "feed", "INPUT=SOURCE", "Before each item of the lists, set an input from an output, `time` or `step`").many()
        .of_run(|run, text| text.pair().map(|(input, source)| run.feed(input, source.trim()))),
    option(Steps, "dt", "NAME", "The parameter, input or output that holds the time step [default: AC_dt, dt, time_step or timestep]")
        .of_run(|run, text| Ok(run.time_step(text.plain()?))),
    option(Steps, "load", "FIELD=FILE.npy", "Fill a field, a profile or an array from a NumPy file; a field has the shape (nz, ny, nx)").many()
        .of_run(|run, text| text.pair().map(|(name, file)| run.load(name, text.file(file)))),
    option(Steps, "seed", "N", "The seed of the model's random numbers [default: 0, or that of the snapshot]")
        .of_setup(|choices, text| text.parse().map(|seed| choices.seed = Some(seed))),

    option(Machine, "backend", "NAME", "What to compute on; each gives the same bits [default: auto]").among(&["auto", "cuda", "cpu", "reference"])
        .of_setup(|choices, text| text.parse().map(|device| choices.device = device)),
    option(Machine, "ranks", "N", "Split the grid into N subdomains in this process; under mpirun each process has one [default: 1]")
        .of_setup(|choices, text| text.parse().map(|ranks| choices.ranks = Some(ranks))),
    option(Machine, "decompose", "X,Y,Z", "The subdomains along each axis, or `auto`, `pencils` or `slabs`")
        .of_setup(|choices, text| text.parse().map(|grid| choices.process_grid = Some(grid))),
    option(Machine, "transport", "NAME", "Force the way in which halos travel: `local`, `ipc`, `direct` or `staged`, a list, or `no-NAME`")
        .of_setup(|choices, text| text.parse().map(|transport| choices.transport = Some(transport))),
    option(Tuning, "threads", "N", "The threads of each rank on the CPU [default: all cores]")
        .of_setup(|choices, text| text.parse().map(|threads| choices.threads = Some(threads))),
    option(Tuning, "schedule", "NAME", "Force a schedule, such as `direct` or `march` [default: tuned]")
        .of_setup(|choices, text| text.parse().map(|schedule| choices.schedule = Some(schedule))),

    option(Host, "gpu", "N", "Which of the visible GPUs to use, counted from 0 [default: the ranks of a node take them in turn]")
        .of_setup(|choices, text| text.parse().map(|gpu| choices.gpu = Some(gpu))),
    option(Host, "position", "X,Y,Z", "Where this MPI process lies in the process grid of `decompose`, counted from 0 [default: chosen by Alfven]")
        .of_setup(|choices, text| triple(text.plain()?).map(|position| choices.position = Some(position))),
    option(Host, "tolerant", "", "Report a fault in a kernel only if that kernel is to run, as `alfven run` does")
        .of_setup(|choices, text| text.truth().map(|is_on| choices.tolerant = is_on)),
    option(Host, "stop-on-signals", "", "Stop and save on SIGINT, SIGTERM or SIGUSR1, as `alfven run` does; a second SIGINT ends the process")
        .of_run(|run, text| text.switch(run, Run::stop_on_signals)),
    ]
};

impl NamedOption {
    const fn of_setup(mut self, apply: fn(&mut Choices, OptionText) -> ParsedOption<()>) -> Self {
        self.on_setup = Some(apply);
        self
    }

    const fn of_run(mut self, apply: fn(Run, OptionText) -> ParsedOption<Run>) -> Self {
        self.on_run = Some(apply);
        self
    }

    const fn many(mut self) -> Self {
        self.count = Count::Many;
        self
    }

    const fn or(mut self, letter: char) -> Self {
        self.letter = Some(letter);
        self
    }

    const fn among(mut self, choices: &'static [&'static str]) -> Self {
        self.choices = choices;
        self
    }

    const fn with_folder(mut self) -> Self {
        self.needs_folder = true;
        self
    }

    /// Every option.
    pub fn all() -> &'static [NamedOption] {
        OPTIONS
    }

    /// The option of this name.
    pub fn named(name: &str) -> Result<&'static NamedOption> {
        let dashed = name.replace('_', "-");
        let found = OPTIONS.iter().find(|option| option.name == dashed);
        found.ok_or_else(|| {
            let hint = alfven_text::suggestion(&dashed, OPTIONS.iter().map(|option| option.name));
            Error::Unknown(format!("there is no option `{name}`{hint}"))
        })
    }

    /// Whether a [`Setup`](super::Setup) takes it.
    pub fn is_for_setup(&self) -> bool {
        self.on_setup.is_some()
    }

    /// Whether a [`Run`] takes it.
    pub fn is_for_run(&self) -> bool {
        self.on_run.is_some()
    }

    /// Says what is wrong with the form of a value. It opens no file.
    pub fn check(&self, value: &OsStr) -> Result<()> {
        let checked = match (self.on_setup, self.on_run) {
            (Some(apply), _) => apply(&mut Choices::default(), OptionText(value, HERE.as_ref())),
            (_, Some(apply)) => apply(Run::new(), OptionText(value, HERE.as_ref())).map(drop),
            _ => Ok(()),
        };
        checked.map_err(Error::Invalid)
    }

    /// Paths start from `folder`.
    pub(super) fn set_up(&self, choices: &mut Choices, value: &OsStr, folder: &Path) -> Result<()> {
        let apply = self.on_setup.ok_or_else(|| {
            let name = self.name;
            Error::Invalid(format!(
                "the option `{name}` belongs to a run, so give it to `simulate`"
            ))
        })?;
        apply(choices, OptionText(value, folder)).map_err(self.refusing(value))
    }

    /// The same for a run.
    pub(super) fn on(&self, run: Run, value: &OsStr, folder: &Path) -> Result<Run> {
        let apply = self.on_run.ok_or_else(|| {
            let name = self.name;
            Error::Invalid(format!(
                "the option `{name}` must be given before the simulation is built"
            ))
        })?;
        apply(run, OptionText(value, folder)).map_err(self.refusing(value))
    }

    fn refusing(&self, value: &OsStr) -> impl FnOnce(String) -> Error {
        move |why| {
            Error::Invalid(format!(
                "the option `{}` cannot be `{}`: {why}",
                self.name,
                value.display()
            ))
        }
    }
}

impl Run {
    /// Sets one of the [options](NamedOption::all) of `alfven run` by its name, as in `option("until", "50")`.
    pub fn option(self, name: &str, value: impl AsRef<OsStr>) -> Result<Self> {
        let (option, value) = (NamedOption::named(name)?, value.as_ref());
        let run = option.on(self, value, HERE.as_ref())?;
        let needs_folder = option.needs_folder && value != "false";
        Ok(run.needing_folder_for(needs_folder.then_some(option.name)))
    }
}

/// A value, or what was expected in its place.
type ParsedOption<T> = std::result::Result<T, String>;

/// The working directory, as the start of a path.
pub(super) const HERE: &str = "";

/// The value of an option, and the folder from which its paths start. Only a path may be other than Unicode.
#[derive(Clone, Copy)]
struct OptionText<'a>(&'a OsStr, &'a Path);

impl<'a> OptionText<'a> {
    fn plain(self) -> ParsedOption<&'a str> {
        self.0
            .to_str()
            .ok_or_else(|| "expected text in UTF-8".to_owned())
    }

    fn path(self) -> ParsedOption<PathBuf> {
        let path = (!self.0.is_empty()).then(|| self.file(self.0));
        path.ok_or_else(|| "expected a path".to_owned())
    }

    /// A path within the value. No shell has expanded the `~` of `NAME=~/file`, or one in a file of options.
    fn file(self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let below_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
        below_home.map_or_else(|| self.1.join(path), |(rest, home)| home.join(rest))
    }

    fn parse<T: FromStr<Err: Display>>(self) -> ParsedOption<T> {
        self.plain()?
            .parse()
            .map_err(|error: T::Err| error.to_string())
    }

    fn truth(self) -> ParsedOption<bool> {
        self.parse()
            .map_err(|_| "expected `true` or `false`".to_owned())
    }

    fn switch(self, run: Run, on: fn(Run) -> Run) -> ParsedOption<Run> {
        Ok(if self.truth()? { on(run) } else { run })
    }

    /// The sides of `NAME:VALUE`. A Python dict gives `=` in place of the colon.
    fn of_name<T>(self, read: fn(&'a str) -> ParsedOption<T>) -> ParsedOption<(&'a str, T)> {
        let sides = self.plain()?.split_once([':', '=']);
        let sides = sides.filter(|(name, value)| !name.trim().is_empty() && !value.is_empty());
        let (name, value) = sides.ok_or("expected the name of a field, `:` and more")?;
        Ok((name.trim(), read(value)?))
    }

    /// The sides of `NAME=VALUE`.
    fn pair(self) -> ParsedOption<(&'a str, &'a str)> {
        let pair = self
            .plain()?
            .split_once('=')
            .map(|(name, value)| (name.trim(), value));
        let pair = pair.filter(|(name, value)| !name.is_empty() && !value.is_empty());
        pair.ok_or_else(|| "expected a name, `=` and a value".to_owned())
    }
}

fn precision(text: &str) -> ParsedOption<Precision> {
    match text {
        "f64" => Ok(Precision::F64),
        "f32" => Ok(Precision::F32),
        _ => Err("expected f64 or f32".to_owned()),
    }
}

fn is_astaroth(format: &str) -> ParsedOption<bool> {
    match format {
        "alfven" => Ok(false),
        "astaroth" => Ok(true),
        _ => Err("expected alfven or astaroth".to_owned()),
    }
}

fn triple<T: FromStr>(text: &str) -> ParsedOption<[T; 3]> {
    let numbers: Option<Vec<T>> = text
        .split(',')
        .map(|item| item.trim().parse().ok())
        .collect();
    let triple = numbers.and_then(|numbers| numbers.try_into().ok());
    triple.ok_or_else(|| "expected three whole numbers such as 0,1,0".to_owned())
}

fn axis(text: &str) -> Option<char> {
    let letter = text.trim().to_lowercase().parse().ok();
    letter.filter(|letter| ('x'..='z').contains(letter))
}

fn plane(text: &str) -> ParsedOption<(char, Option<usize>)> {
    let plane = match text.split_once('=') {
        Some((letter, index)) => axis(letter).zip(index.trim().parse().ok().map(Some)),
        None => axis(text).map(|axis| (axis, None)),
    };
    plane.ok_or_else(|| "expected x, y or z, or the number of a plane as in z=8".to_owned())
}

fn direction(text: &str) -> ParsedOption<[f64; 3]> {
    let along = axis(text).map(|axis| ['x', 'y', 'z'].map(|it| f64::from(it == axis)));
    (along.or(triple(text).ok()))
        .ok_or_else(|| "expected x, y or z, or three numbers such as 1,0.5,0".to_owned())
}

/// If the paths hold colons themselves, the first ends with its extension.
fn two_files(text: &str) -> ParsedOption<[&str; 2]> {
    let colons = Vec::from_iter(text.match_indices(':').map(|(at, _)| at));
    let ends_file = |&at: &usize| [".npy", ".csv"].iter().any(|it| text[..at].ends_with(it));
    let parting = colons.iter().find(|at| colons.len() == 1 || ends_file(at));
    let files = parting.map(|&at| [&text[..at], &text[at + 1..]]);
    let files = files.filter(|files| !files.contains(&""));
    files.ok_or_else(|| "expected the file of the points, `:` and that of the amounts".to_owned())
}

fn names(text: &str) -> ParsedOption<Vec<&str>> {
    let names = Vec::from_iter(text.split(',').map(str::trim));
    let is_whole = !names.contains(&"");
    (is_whole.then_some(names)).ok_or_else(|| "expected names, parted by commas".to_owned())
}

/// Refuses an empty list, so that an unset shell variable does not make a run whose steps do nothing.
pub(super) fn filled_list(text: &str) -> ParsedOption<&str> {
    if text.split(',').all(|item| item.trim().is_empty()) {
        return Err("expected at least one ComputeSteps or kernel".to_owned());
    }
    Ok(text)
}

fn duration(text: &str) -> ParsedOption<Duration> {
    const UNITS: [(&str, f64); 6] = [
        ("min", 60.0),
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
        ("d", 86400.0),
        ("", 1.0),
    ];
    let number = |digits: &str| {
        digits
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|number| *number >= 0.0)
    };
    let seconds = match text.split(':').map(number).collect::<Vec<_>>()[..] {
        [Some(hours), Some(minutes), Some(seconds)] => {
            Some(3600.0 * hours + 60.0 * minutes + seconds)
        }
        _ => UNITS
            .iter()
            .find_map(|(unit, seconds)| Some(number(text.strip_suffix(unit)?)? * seconds)),
    };
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| {
            "expected a length of time such as 90s, 30m, 11.5h, 2d or 11:30:00".to_owned()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_units_or_three_parts() {
        let seconds = |text| duration(text).ok().map(|duration| duration.as_secs());
        assert_eq!(
            ["90", "90s", "1.5m", "1.5 min", "0:01:30"].map(seconds),
            [Some(90); 5]
        );
        assert_eq!(["1:30", "-1", "inf", "soon", "5ms"].map(seconds), [None; 5]);
    }
}
