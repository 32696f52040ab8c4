//! From a path or a text to a simulation: finds and compiles the model, and gathers its parameters.

use super::options::HERE;
use super::simulation::VALUES;
use super::value::{Converter, require_shape};
use super::{Declaration, Dynamic, NamedOption, Simulation, Value, options_file};
use crate::api::Definition;
use crate::catalogue::{Catalogue, element_type};
use crate::monitor::Sink;
use crate::{
    Builder, Communicator, Device, Distribution, Error, Monitor, Notice, ProcessGrid, Result, Run,
    Snapshot, Transport,
};
use alfven_conf::{self as conf, Destination};
use alfven_frontend::diagnostic::Diagnostic;
use alfven_frontend::{Compilation, Input, Options, Outline, Report};
use alfven_ir::{ArrayId, FieldId, Model, Precision, Scalar, Settings};
use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MODEL_FILE: &str = "model.ac";
const CONF_FILE: &str = "run.conf";
const OPTIONS_FILE: &str = "run.options";

/// Describes a [`Simulation`]: its model, its parameters, and what it runs on.
///
/// Parameters come from the `.conf` files, then from the snapshot of the option `restart`, then from the
/// option `set`, and last from [`set`](Self::set). The default is a model with nothing in it.
///
/// A file of options, which is the folder's `run.options` unless the option `options` names another, fills in what
/// the setup and each [run](Simulation::simulate) leave open.
#[derive(Clone)]
pub struct Setup {
    source: Input,
    given: Vec<(&'static NamedOption, OsString)>,
    /// Those of the file of options, and then the `given`.
    pub(super) choices: Choices,
    /// The options for runs from that file, or else why it cannot be used.
    described: std::result::Result<Run, String>,
    values: Vec<(String, Value)>,
    world: Option<Communicator>,
    pub(super) sink: Sink,
    /// Kept until an option changes.
    compiled: Option<CompiledModel>,
    /// The names of the fields by their numbers, kept until an option or a value changes.
    fields: Option<Vec<String>>,
}

/// What the options have chosen.
#[derive(Clone, Debug, Default)]
pub(super) struct Choices {
    pub options: Option<PathBuf>,
    pub conf: Vec<PathBuf>,
    pub set: Vec<(String, String)>,
    pub include: Vec<PathBuf>,
    pub define: Vec<String>,
    pub precision: Option<Precision>,
    pub tolerant: bool,
    pub restart: Option<PathBuf>,
    pub regrids: bool,
    pub seed: Option<u64>,
    pub device: Device,
    pub ranks: Option<NonZeroUsize>,
    pub process_grid: Option<ProcessGrid>,
    pub position: Option<[usize; 3]>,
    pub transport: Option<Transport>,
    pub threads: Option<NonZeroUsize>,
    pub schedule: Option<String>,
    pub gpu: Option<usize>,
}

#[derive(Clone)]
struct CompiledModel {
    model: Arc<Model>,
    catalogue: Arc<Catalogue>,
    restart: Option<Snapshot>,
    warnings: Vec<String>,
    /// Set if the model is compiled in two stages and has only its declarations so far. It gives the code once the
    /// parameters are known.
    outline: Option<Arc<Outline>>,
}

/// A compiled model with its parameters.
pub(super) struct LoadedModel {
    pub settings: Settings,
    restart: Option<Snapshot>,
    import: Option<PathBuf>,
    regrids: bool,
    conf_files: Vec<(PathBuf, String)>,
    described: Run,
    catalogue: Arc<Catalogue>,
    /// Of the arrays that were given, which can be checked only once the grid is split.
    shapes: Vec<(ArrayId, Vec<usize>)>,
}

/// A value of [`Setup::set`], in the model's types.
struct GivenValue<'a> {
    target: Destination<'a>,
    scalars: Vec<Scalar>,
    shape: Vec<usize>,
}

impl Default for Setup {
    fn default() -> Self {
        Setup::of_text("")
    }
}

impl Setup {
    /// For an `.ac` file, or a folder with `model.ac` and, if present, `run.conf` and `run.options`.
    pub fn of(model: impl Into<PathBuf>) -> Self {
        Setup::new(Input::Path(model.into()))
    }

    /// For a model that is given as text. Messages call it `model.ac`, and its includes start from the
    /// working directory.
    pub fn of_text(text: impl Into<String>) -> Self {
        Setup::new(Input::Text {
            name: MODEL_FILE.to_owned(),
            text: text.into(),
            folder: Some(".".into()),
        })
    }

    fn new(source: Input) -> Self {
        let mut setup = Setup {
            source,
            given: Vec::new(),
            described: Ok(Run::undescribed()),
            choices: Choices::default(),
            values: Vec::new(),
            world: None,
            sink: Sink::default(),
            compiled: None,
            fields: None,
        };
        setup.read_options();
        setup
    }

    /// Puts the options of the file before those that have been given.
    fn read_options(&mut self) {
        let of_folder = match &self.source {
            Input::Path(path) => Some(path.join(OPTIONS_FILE)).filter(|file| file.exists()),
            _ => None,
        };
        let Some(file) = self.choices.options.clone().or(of_folder) else {
            return;
        };
        let is_given = |name| self.given.iter().any(|(option, _)| option.name == name);
        let is_replaced = |option: &NamedOption| option.name == "conf" && is_given("conf");
        self.choices = Choices::default();
        self.described = options_file::apply(&file, &mut self.choices, is_replaced);
        for (option, value) in &self.given {
            let again = option.set_up(&mut self.choices, value, HERE.as_ref());
            again.expect("it was accepted when it was given");
        }
    }

    fn described(&self) -> Result<&Run> {
        let described = self.described.as_ref();
        described.map_err(|fault| Error::Invalid(fault.clone()))
    }

    /// The folder that `run` writes to, which the file of options may have chosen.
    pub fn folder_of(&self, run: &Run) -> Result<Option<PathBuf>> {
        let folder = run.folder().or(self.described()?.folder());
        Ok(folder.map(Path::to_owned))
    }

    /// Sets one of the [options](NamedOption::all) by its name, as in `option("backend", "cpu")`.
    pub fn option(&mut self, name: &str, value: impl AsRef<OsStr>) -> Result<()> {
        (self.compiled, self.fields) = (None, None);
        let (option, value) = (NamedOption::named(name)?, value.as_ref());
        option.set_up(&mut self.choices, value, HERE.as_ref())?;
        self.given.push((option, value.to_owned()));
        self.read_options();
        Ok(())
    }

    /// Gives a value to a parameter, a member such as `wind.x`, an input or an array. It is checked when the
    /// simulation is built. Under MPI the value of rank 0 wins, unless it is an array's.
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        self.fields = None;
        self.values.push((name.into(), value.into()));
    }

    /// The same, but it refuses a wrong name or type at once. The model is compiled to find out.
    pub fn try_set(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        let value = value.into();
        self.compiled()?.convert(name, &value, &mut Vec::new())?;
        self.set(name, value);
        Ok(())
    }

    /// The ranks that share the grid. By default they are those of `mpirun`, or else the option `ranks`
    /// makes them from threads. Unlike [`Communicator::world`], that default installs no hook for panics.
    pub fn communicator(&mut self, communicator: &Communicator) {
        self.world = Some(communicator.clone());
    }

    /// See [`Builder::monitor`].
    pub fn monitor(&mut self, monitor: Arc<dyn Monitor>) {
        self.sink = Sink(Some(monitor));
    }

    /// The names of the fields, in the order that `field_order` gives them with the values so far.
    pub fn fields(&mut self) -> Result<&[String]> {
        let fields = self
            .fields
            .take()
            .map_or_else(|| self.number_fields(), Ok)?;
        Ok(self.fields.insert(fields))
    }

    fn number_fields(&mut self) -> Result<Vec<String>> {
        let (compiled, mut order) = (self.compiled()?.clone(), Vec::new());
        let model = &compiled.model;
        if !model.wishes.is_empty() {
            let mut loaded = self.settle(&compiled, &Communicator::alone(), &mut Vec::new())?;
            order = loaded.settings.field_order()?;
        }
        order.extend(FieldId::all(model).skip(order.len()));
        let names = order.into_iter().map(|field| model[field].name.clone());
        Ok(names.filter(|name| !alfven_ir::is_internal(name)).collect())
    }

    /// What the model has, in order of declaration. It is compiled to find out.
    pub fn declarations(&mut self) -> Result<&[Declaration]> {
        Ok(&self.compiled()?.catalogue.all)
    }

    fn compiled(&mut self) -> Result<&CompiledModel> {
        let compiled = self.compiled.take().map_or_else(|| self.compile(), Ok)?;
        Ok(self.compiled.insert(compiled))
    }

    /// Opens the devices. The fields start as zeros, or as the snapshot of the option
    /// `restart` has them. Under MPI it is collective.
    pub fn build(&self) -> Result<Simulation> {
        let (mut simulation, restart) = self.allocate()?;
        restart.map_or(Ok(()), |snapshot| simulation.restore(&snapshot))?;
        (self.choices.import()).map_or(Ok(()), |path| simulation.restore_from(path))?;
        Ok(simulation)
    }

    /// For a simulation that exists for one run, as in `alfven run`. It leaves a restart to that run, which
    /// then knows its own steps when it compares them with the snapshot's.
    pub fn build_for(&self, run: Run) -> Result<(Simulation, Run)> {
        let (mut simulation, restart) = self.allocate()?;
        let file = std::mem::replace(&mut simulation.described, Run::undescribed());
        let run = self.choices.import().into_iter().fold(run, Run::import);
        let run = run.completed_by(&file, restart.is_none());
        let run = if self.choices.regrids {
            run.with_regrid(true)
        } else {
            run
        };
        Ok((simulation, restart.into_iter().fold(run, Run::restart)))
    }

    fn allocate(&self) -> Result<(Simulation, Option<Snapshot>)> {
        let world = self.world()?;
        let LoadedModel {
            settings,
            restart,
            conf_files,
            described,
            catalogue,
            shapes,
            ..
        } = self.load(&world)?;
        let (choices, model) = (&self.choices, settings.model().clone());
        let mut builder = Builder::<Dynamic>::new(Definition {
            model,
            ..Definition::default()
        })
        .with_settings(settings)
        .distribution(world.agree(choices.distribution())?)
        .device(choices.device);
        builder = choices.seed.into_iter().fold(builder, Builder::seed);
        builder = choices.gpu.into_iter().fold(builder, Builder::gpu);
        builder = choices
            .threads
            .map(NonZeroUsize::get)
            .into_iter()
            .fold(builder, Builder::threads);
        builder = choices.schedule.iter().fold(builder, Builder::schedule);
        builder = self.sink.0.iter().cloned().fold(builder, Builder::monitor);
        let mut simulation = Simulation::new(
            &choices.arranged(world)?,
            choices.ranks(),
            catalogue,
            |comm| {
                let mut rank = builder.clone().communicator(comm).build()?;
                let engine = rank.engine();
                engine.conf_files.clone_from(&conf_files);
                let checked = shapes.iter().try_for_each(|(array, given)| {
                    let wanted = engine.arrays().shape_for(*array, given)?;
                    require_shape(&engine.model[*array].name, given, &wanted)
                });
                comm.agree(checked).map(|()| rank)
            },
        )?;
        simulation.regrids = choices.regrids;
        simulation.described = described;
        Ok((simulation, restart))
    }

    pub(super) fn world(&self) -> Result<Communicator> {
        let world = self
            .world
            .clone()
            .map_or_else(Communicator::world_without_hook, Ok)?;
        Ok(world.heard_by(self.sink.clone()))
    }

    /// Whether the parameters are meant to be those of a whole run.
    pub(super) fn describes_run(&self) -> bool {
        self.choices.restart.is_some()
            || !self.conf_files().is_empty()
            || self.assigned().any(|name| name.starts_with("AC_ngrid"))
    }

    fn assigned(&self) -> impl Iterator<Item = &str> {
        let spelt = self.choices.set.iter().map(|(name, _)| name.as_str());
        spelt.chain(self.values.iter().map(|(name, _)| name.as_str()))
    }

    /// Compiles the model and gathers its parameters. Collective, so that a job reports a fault once.
    pub(super) fn load(&self, world: &Communicator) -> Result<LoadedModel> {
        let mut compiled = world.agree(self.compiled.clone().map_or_else(|| self.compile(), Ok))?;
        if let Some(outline) = compiled.outline.clone() {
            // The values are gathered once more below, since the name of a field then stands for its final number.
            let LoadedModel { settings, .. } = self.settle(&compiled, world, &mut Vec::new())?;
            let complete = world.agree(outline.complete(&settings).map_err(refusal))?;
            compiled = CompiledModel::new(Compilation::Done(Box::new(complete)), compiled.restart);
        }
        let mut notices = Vec::from_iter(compiled.warnings.iter().cloned().map(Notice::Warning));
        let loaded = self.settle(&compiled, world, &mut notices)?;
        world.tell(notices);
        Ok(loaded)
    }

    /// Gathers the parameters, with the values of rank 0. Collective.
    fn settle(
        &self,
        compiled: &CompiledModel,
        world: &Communicator,
        notices: &mut Vec<Notice>,
    ) -> Result<LoadedModel> {
        let names = Vec::from_iter(self.values.iter().map(|(name, _)| name.as_str()));
        world.require_equal("which parameters are set", &names.join(", "))?;
        let convert = |(name, value): &(String, Value)| compiled.convert(name, value, notices);
        let mut given: Vec<GivenValue> = world.agree(self.values.iter().map(convert).collect())?;
        for given in given
            .iter_mut()
            .filter(|given| matches!(given.target, Destination::Leaves { .. }))
        {
            world.take_from_first_rank(&mut given.scalars)?;
        }
        world.agree(self.gather(compiled, given, notices))
    }

    fn compile(&self) -> Result<CompiledModel> {
        self.described()?;
        let restart = self
            .choices
            .restart
            .as_ref()
            .filter(|_| self.choices.import().is_none())
            .map(Snapshot::open)
            .transpose()?
            .map(|snapshot| {
                if self.choices.regrids {
                    snapshot.regrid()
                } else {
                    snapshot
                }
            });
        let saved = restart
            .as_ref()
            .filter(|snapshot| snapshot.is_single_precision());
        let options = Options {
            precision: self
                .choices
                .precision
                .or(saved.map(|_| Precision::F32))
                .unwrap_or(Precision::F64),
            include_dirs: self.choices.include.clone(),
            defines: self.choices.define.clone(),
            tolerant: self.choices.tolerant,
        };
        let source = match &self.source {
            Input::Path(path) => &Input::Path(model_file(path)?),
            text => text,
        };
        let stage = alfven_frontend::begin(source, &options).map_err(refusal)?;
        Ok(CompiledModel::new(stage, restart))
    }

    fn conf_files(&self) -> Vec<PathBuf> {
        match &self.source {
            Input::Path(path) if self.choices.conf.is_empty() => {
                Vec::from_iter(Some(path.join(CONF_FILE)).filter(|file| file.exists()))
            }
            _ => self.choices.conf.clone(),
        }
    }

    fn gather(
        &self,
        compiled: &CompiledModel,
        given: Vec<GivenValue>,
        notices: &mut Vec<Notice>,
    ) -> Result<LoadedModel> {
        let (mut settings, mut restart) = (
            Settings::new(compiled.model.clone()),
            compiled.restart.clone(),
        );
        let mut conf_files = Vec::new();
        for file in self.conf_files() {
            let text = conf::read(&file).map_err(Error::reading(&file))?;
            let warnings = conf::apply(&mut settings, &text, &file.display().to_string())?;
            notices.extend(warnings.into_iter().map(Notice::Warning));
            conf_files.push((file, text));
        }
        if let Some(snapshot) = &mut restart {
            self.assigned().for_each(|name| snapshot.forget(name));
            notices.extend(
                snapshot
                    .overrule(&mut settings)?
                    .into_iter()
                    .map(Notice::Note),
            );
            // Where only a member is set, the others have come from the snapshot by now.
            let members = self.assigned().filter_map(|name| name.split_once('.'));
            members.for_each(|(name, _)| snapshot.forget(name));
        }
        for (name, value) in &self.choices.set {
            let warnings = conf::assign(&mut settings, &format!("{name}={value}"))?;
            notices.extend(warnings.into_iter().map(Notice::Warning));
        }
        let mut shapes = Vec::new();
        for GivenValue {
            target,
            scalars,
            shape,
        } in given
        {
            match target {
                Destination::Array(array) => {
                    settings.give_array(array, &scalars);
                    shapes.retain(|&(earlier, _)| earlier != array);
                    shapes.push((array, shape));
                }
                Destination::Leaves {
                    parameter, first, ..
                } => {
                    let whole = conf::with_member(&mut settings, parameter, first, &scalars)?;
                    settings.give(parameter, &whole)?;
                }
            }
        }
        if let Some(snapshot) = &restart {
            notices.extend(
                snapshot
                    .keep_box(&mut settings)?
                    .into_iter()
                    .map(Notice::Note),
            );
        }
        notices.extend(
            settings
                .take_range_warnings()
                .into_iter()
                .map(Notice::Warning),
        );
        Ok(LoadedModel {
            settings,
            restart,
            regrids: self.choices.regrids,
            import: self.choices.import().map(Path::to_owned),
            conf_files,
            described: self.described()?.clone(),
            catalogue: compiled.catalogue.clone(),
            shapes,
        })
    }
}

impl LoadedModel {
    /// The run, with its file of options, and from the snapshot if there is one.
    pub fn starting(&self, run: &Run) -> Run {
        let run = self.restart.iter().cloned().fold(run.clone(), Run::restart);
        let run = self.import.as_deref().into_iter().fold(run, Run::import);
        let run = if self.regrids {
            run.with_regrid(true)
        } else {
            run
        };
        run.completed_by(&self.described, true)
    }
}

fn refusal(report: impl AsRef<Report>) -> Error {
    Error::Model(report.as_ref().to_string())
}

impl CompiledModel {
    fn new(stage: Compilation, restart: Option<Snapshot>) -> Self {
        let (model, warnings, outline) = match stage {
            Compilation::Waiting(outline) => {
                (outline.model.clone(), Vec::new(), Some(outline.into()))
            }
            Compilation::Done(compiled) => {
                let alfven_frontend::Compiled { model, report, .. } = *compiled;
                let render = |warning: &Diagnostic| {
                    let text = warning.render(&report.sources);
                    text.trim_start_matches("warning: ").trim_end().to_owned()
                };
                let warnings = report.diagnostics.iter().map(render).collect();
                (Arc::new(model), warnings, None)
            }
        };
        CompiledModel {
            catalogue: Arc::new(Catalogue::of(&model)),
            model,
            restart,
            warnings,
            outline,
        }
    }

    fn convert(
        &self,
        name: &str,
        value: &Value,
        notices: &mut Vec<Notice>,
    ) -> Result<GivenValue<'_>> {
        let target = Destination::named(&self.model, name).map_err(Error::Invalid)?;
        let target = target.ok_or_else(|| self.catalogue.lack(name, &VALUES[..3]))?;
        let mut converter = Converter::new(&self.model, name);
        let scalars = match target {
            Destination::Leaves { ty, .. } => converter.scalars(ty, value)?,
            Destination::Array(array) => {
                converter.elements(&element_type(&self.model[array]), value)?
            }
        };
        notices.extend(converter.warning.map(Notice::Warning));
        Ok(GivenValue {
            target,
            scalars,
            shape: value.shape(),
        })
    }
}

/// The `.ac` file that a path stands for.
fn model_file(path: &Path) -> Result<PathBuf> {
    if !path.metadata().map_err(Error::reading(path))?.is_dir() {
        return Ok(path.to_owned());
    }
    Some(path.join(MODEL_FILE))
        .filter(|inside| inside.exists())
        .ok_or_else(|| {
            Error::Invalid(format!(
                "the folder {} has no {MODEL_FILE}; name the .ac file itself",
                path.display()
            ))
        })
}

impl Choices {
    /// What the option `restart` names, if another program wrote that.
    fn import(&self) -> Option<&Path> {
        (self.restart.as_deref()).filter(|path| crate::run::is_foreign(path))
    }

    pub fn ranks(&self) -> usize {
        self.ranks.map_or(1, NonZeroUsize::get)
    }

    pub fn distribution(&self) -> Result<Distribution> {
        let mut distribution = Distribution::from_env()?;
        distribution.process_grid = self.process_grid.unwrap_or(distribution.process_grid);
        distribution.transport = self.transport.unwrap_or(distribution.transport);
        distribution.keeps_order = self.position.is_some();
        Ok(distribution)
    }

    /// Numbers the ranks so that each gets the subdomain that it has asked for. Collective.
    fn arranged(&self, world: Communicator) -> Result<Communicator> {
        let Some(position @ [x, y, z]) = self.position else {
            return Ok(world);
        };
        let number = match self.process_grid {
            Some(ProcessGrid::Exactly(extent))
                if (0..3).any(|axis| position[axis] >= extent[axis]) =>
            {
                Err(format!(
                    "the position {position:?} lies outside the process grid {extent:?}"
                ))
            }
            Some(ProcessGrid::Exactly(extent))
                if extent.into_iter().try_fold(1, usize::checked_mul) != Some(world.size()) =>
            {
                Err(format!(
                    "the process grid {extent:?} does not have one place for each of the {} processes",
                    world.size()
                ))
            }
            Some(ProcessGrid::Exactly([_, ny, nz])) => Ok((x * ny + y) * nz + z),
            _ => Err(
                "a position needs the extent of the process grid, as `decompose` gives it"
                    .to_owned(),
            ),
        };
        let number = world.agree(number.map_err(Error::Invalid))?;
        let arranged = world.split(0, number)?;
        world.require(arranged.rank() == number, || {
            Error::Invalid("two processes have the same position in the process grid".to_owned())
        })?;
        Ok(arranged)
    }
}
