//! Setting up a simulation.

use super::{Data, Definition, Model, Parameter, Simulation};
use crate::backend::Backend;
use crate::cluster::BackendOptions;
use crate::engine::Engine;
use crate::monitor::Sink;
use crate::{Communicator, Device, Distribution, Error, Monitor, Notice, Result};
use alfven_conf as conf;
use alfven_ir::{ParameterId, Scalar, Settings};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// One way in which parameters get values.
#[derive(Clone)]
enum Setting {
    Text(String),
    File(PathBuf),
    Values(ParameterId, Vec<Scalar>),
}

/// Sets up a [`Simulation`]. Of two values for one parameter, the later wins.
///
/// Only the grid's size, `AC_ngrid`, must be given. No choice of device, threads, schedule or ranks
/// changes a result.
#[must_use]
pub struct Builder<M> {
    base: Settings,
    settings: Vec<Setting>,
    options: BackendOptions,
    communicator: Option<Communicator>,
    distribution: Option<Distribution>,
    seed: Option<u64>,
    sink: Sink,
    marker: PhantomData<fn() -> M>,
}

impl<M> Clone for Builder<M> {
    fn clone(&self) -> Self {
        Builder {
            base: self.base.clone(),
            settings: self.settings.clone(),
            options: self.options.clone(),
            communicator: self.communicator.clone(),
            distribution: self.distribution.clone(),
            sink: self.sink.clone(),
            ..*self
        }
    }
}

impl<M: Model> Builder<M> {
    pub(crate) fn new(definition: Definition) -> Self {
        let Definition { model, conf, ptx } = definition;
        Builder {
            base: Settings::new(model),
            settings: Vec::from_iter((!conf.is_empty()).then(|| Setting::Text(conf.to_owned()))),
            options: BackendOptions {
                embedded: ptx,
                ..BackendOptions::default()
            },
            communicator: None,
            distribution: None,
            seed: None,
            sink: Sink::default(),
            marker: PhantomData,
        }
    }

    /// Gives a parameter or an input a value. Under several ranks, the value of rank 0 wins.
    pub fn set<T: Data>(mut self, parameter: Parameter<M, T>, value: T) -> Self {
        let mut leaves = Vec::new();
        value.flatten(&mut |leaf| leaves.push(leaf));
        self.settings
            .push(Setting::Values(ParameterId(parameter.index()), leaves));
        self
    }

    /// Takes values from the text of a `.conf` file, such as `"AC_ngrid = {64,64,64}"`.
    pub fn conf_text(mut self, text: impl Into<String>) -> Self {
        self.settings.push(Setting::Text(text.into()));
        self
    }

    /// Takes values from a `.conf` file, which [`build`](Self::build) reads.
    pub fn conf_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.push(Setting::File(path.into()));
        self
    }

    /// What to compute on. The default is [`Device::Auto`].
    pub fn device(mut self, device: Device) -> Self {
        self.options.device = device;
        self
    }

    /// Which of the visible GPUs to use. By default the ranks of a node take them in turn.
    pub fn gpu(mut self, ordinal: usize) -> Self {
        self.options.gpu = Some(ordinal);
        self
    }

    /// How many threads a CPU uses for this rank. By default the ranks of a node share all its cores.
    pub fn threads(mut self, threads: usize) -> Self {
        self.options.threads = Some(threads);
        self
    }

    /// Forces a schedule, such as `"direct"`. By default the first launches try several and keep the fastest.
    /// Schedules other than `"direct"` may come and go between releases.
    pub fn schedule(mut self, schedule: impl Into<String>) -> Self {
        self.options.schedule = Some(schedule.into());
        self
    }

    /// The ranks that share the grid. The default is [`Communicator::world`].
    pub fn communicator(mut self, communicator: &Communicator) -> Self {
        self.communicator = Some(communicator.clone());
        self
    }

    /// How the ranks share the grid and exchange data. The default is [`Distribution::from_env`].
    pub fn distribution(mut self, distribution: Distribution) -> Self {
        self.distribution = Some(distribution);
        self
    }

    /// The seed of the model's random numbers. The default is 0, or in a restart that of the snapshot.
    /// Another seed than the snapshot's starts another member of an ensemble from it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Who hears the warnings and the progress, and may stop the steps. By default they go to standard error.
    pub fn monitor(mut self, monitor: Arc<dyn Monitor>) -> Self {
        self.sink = Sink(Some(monitor));
        self
    }

    /// Starts from settings of the same model that are ready.
    #[doc(hidden)]
    pub fn with_settings(mut self, settings: Settings) -> Self {
        self.base = settings;
        self
    }

    /// Runs on a back end from outside this crate. For Alfven's own tests.
    #[doc(hidden)]
    pub fn custom_backend(
        mut self,
        make: impl Fn() -> Box<dyn Backend> + Send + Sync + 'static,
    ) -> Self {
        self.options.custom_backend = Some(Arc::new(make));
        self
    }

    /// Opens the device. The fields start as zeros, and each gets its memory once something fills it.
    ///
    /// # Errors
    /// If a value is bad, the grid's size is missing, the device is not there, or the grid does not fit. Also
    /// if the model was compiled for other `run_const` values, as a very large one or one with `field_order` is.
    pub fn build(self) -> Result<Simulation<M>> {
        static BUILT: AtomicU64 = AtomicU64::new(0);
        let comm = self
            .communicator
            .map_or_else(Communicator::world, Ok)?
            .heard_by(self.sink);
        let distribution = comm.agree(self.distribution.map_or_else(Distribution::from_env, Ok))?;
        let mut settings = self.base;
        let mut conf_files = Vec::new();
        for setting in self.settings {
            comm.agree(apply(setting, &mut settings, &mut conf_files, &comm))?;
        }
        comm.tell(
            settings
                .take_range_warnings()
                .into_iter()
                .map(Notice::Warning),
        );
        let mut engine = Box::new(Engine::new(settings, &comm, &distribution, &self.options)?);
        engine.conf_files = conf_files;
        let mut seed = [
            Scalar::from(self.seed.unwrap_or(0) as i64),
            self.seed.is_some().into(),
        ];
        comm.take_from_first_rank(&mut seed)?;
        (engine.host.random.seed, engine.has_own_seed) = (seed[0].bits(), seed[1].as_bool());
        let identity = BUILT.fetch_add(1, Ordering::Relaxed);
        Ok(Simulation {
            engine,
            history: Box::default(),
            strides: Default::default(),
            identity,
            scalars: Vec::new(),
            model: PhantomData,
        })
    }
}

fn apply(
    setting: Setting,
    settings: &mut Settings,
    conf_files: &mut Vec<(PathBuf, String)>,
    comm: &Communicator,
) -> Result<()> {
    match setting {
        Setting::Values(parameter, mut leaves) => {
            super::handles::require_known(parameter.0, settings.model().parameters.len())?;
            comm.take_from_first_rank(&mut leaves)?;
            Ok(settings.give(parameter, &leaves)?)
        }
        Setting::Text(text) => apply_conf("<conf>", &text, settings, comm),
        Setting::File(path) => {
            let text = conf::read(&path).map_err(Error::reading(&path))?;
            apply_conf(&path.display().to_string(), &text, settings, comm)?;
            conf_files.push((path, text));
            Ok(())
        }
    }
}

fn apply_conf(name: &str, text: &str, settings: &mut Settings, comm: &Communicator) -> Result<()> {
    let warnings = conf::apply(settings, text, name)?;
    comm.tell(warnings.into_iter().map(Notice::Warning));
    Ok(())
}
