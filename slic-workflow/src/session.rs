//! Where jobs run: the device, the memory, and the callback.

use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use slic_host::{Device, Engine};

use crate::budget::Budget;
use crate::error::{Error, ErrorKind, Result};
use crate::monitor::{Callback, Event, Monitor};

/// What a [`Session`]'s jobs may use. Their threads are those of rayon's current pool.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Resources {
    /// Where to run. The default is [`Device::Auto`].
    pub device: Device,
    /// The most bytes to use, on the host and on the GPU each. A larger job runs by slabs, with the same result. The
    /// default is whatever is free.
    pub memory_limit: Option<u64>,
    /// Where scratch files go. The default is the system's temporary folder.
    pub scratch_dir: Option<PathBuf>,
}

/// Runs jobs, and keeps its device warm from one to the next.
///
/// ```no_run
/// use std::ops::ControlFlow;
/// use slic_workflow::{Event, Options, Resources, Segment, Session};
///
/// let mut resources = Resources::default();
/// resources.memory_limit = Some(8 << 30);
/// let mut session = Session::new(resources).on_event(|event| {
///     if let Event::Progress(share) = event {
///         eprint!("\r{:3.0}%", 100.0 * share);
///     }
///     ControlFlow::Continue(())
/// });
/// session.segment(&Segment::new("huge.zarr", "labels.zarr", Options::new().segment_size(10.0)))?;
/// # Ok::<(), slic_workflow::Error>(())
/// ```
pub struct Session<'a> {
    resources: Resources,
    engine: EngineSlot<'a>,
    callback: Box<Callback<'a>>,
}

enum EngineSlot<'a> {
    Unopened,
    Own(Box<Engine>),
    Borrowed(&'a mut Engine),
}

impl Default for Session<'_> {
    fn default() -> Self {
        Self::new(Resources::default())
    }
}

impl<'a> Session<'a> {
    /// A session that opens its device when a job first needs it.
    pub fn new(resources: Resources) -> Self {
        Self { resources, engine: EngineSlot::Unopened, callback: Box::new(|_| ControlFlow::Continue(())) }
    }

    /// A session on an engine that exists already, with its memory limit and its scratch folder.
    pub fn on(engine: &'a mut Engine) -> Self {
        let resources = Resources {
            device: engine.device_in_use(),
            memory_limit: engine.memory_limit(),
            scratch_dir: engine.scratch_dir().map(PathBuf::from),
        };
        Self { engine: EngineSlot::Borrowed(engine), ..Self::new(resources) }
    }

    /// Has jobs tell `callback` how far they are and what they wait for. If it breaks, the job ends with
    /// [`ErrorKind::Cancelled`] and writes nothing. Any of a job's threads may call it, but only one at a time.
    #[must_use]
    pub fn on_event(self, callback: impl FnMut(Event<'_>) -> ControlFlow<()> + Send + 'a) -> Self {
        let callback = Mutex::new(callback);
        let shared = move |event: Event<'_>| callback.lock().unwrap_or_else(PoisonError::into_inner)(event);
        Self { callback: Box::new(shared), ..self }
    }

    /// Opens the device now, if it is not open. [`Device::Auto`] still waits for work that pays for a GPU.
    ///
    /// # Errors
    /// If the GPU that was asked for cannot be used, or the scratch folder does not exist.
    pub fn open_device(&mut self) -> Result<()> {
        self.engine.open(&self.resources).map(drop)
    }

    pub(crate) fn run<T>(&mut self, job: impl FnOnce(&mut Workbench<'_, 'a>) -> Result<T>) -> Result<T> {
        let monitor = Monitor::new(&*self.callback);
        let budget = Budget::new(self.resources.memory_limit);
        let mut bench = Workbench { resources: &self.resources, budget, monitor: &monitor, engine: &mut self.engine };
        let outcome = monitor.check().and_then(|()| job(&mut bench));
        bench.make_room();
        monitor.outcome(outcome)
    }
}

impl fmt::Debug for Session<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("resources", &self.resources).finish_non_exhaustive()
    }
}

impl EngineSlot<'_> {
    fn get(&mut self) -> Option<&mut Engine> {
        match self {
            Self::Unopened => None,
            Self::Own(engine) => Some(engine),
            Self::Borrowed(engine) => Some(engine),
        }
    }

    fn open(&mut self, resources: &Resources) -> Result<&mut Engine> {
        if matches!(self, Self::Unopened) {
            *self = Self::Own(Box::new(new_engine(resources)?));
        }
        Ok(self.get().expect("it has been opened"))
    }
}

fn new_engine(resources: &Resources) -> Result<Engine> {
    let mut builder = Engine::builder().device(resources.device);
    if let Some(bytes) = resources.memory_limit {
        builder = builder.memory_limit(bytes);
    }
    if let Some(folder) = &resources.scratch_dir {
        if !folder.is_dir() {
            return Err(Error::new(ErrorKind::Io, format!("{}: the scratch folder does not exist", folder.display())));
        }
        builder = builder.scratch_dir(folder);
    }
    Ok(builder.build()?)
}

/// What a session lends to one job.
pub(crate) struct Workbench<'job, 'session> {
    pub resources: &'job Resources,
    pub budget: Budget,
    pub monitor: &'job Monitor<'job>,
    engine: &'job mut EngineSlot<'session>,
}

impl Workbench<'_, '_> {
    pub fn engine(&mut self) -> Result<&mut Engine> {
        self.engine.open(self.resources)
    }

    /// Whether a job will try to open a GPU, which takes some tenths of a second. `needs_it` answers for [`Device::Auto`].
    pub fn will_open_a_gpu(&mut self, needs_it: impl FnOnce(&mut Engine) -> Result<bool>) -> Result<bool> {
        match self.resources.device {
            Device::Auto if cfg!(feature = "cuda") => {
                let engine = self.engine()?;
                Ok(engine.device_in_use() == Device::Cpu && needs_it(engine)?)
            }
            Device::Cuda(_) => Ok(cfg!(feature = "cuda") && matches!(self.engine, EngineSlot::Unopened)),
            _ => Ok(false),
        }
    }

    /// The engine for a job that a GPU does not speed up. It is the CPU's unless a GPU is open, or was asked for.
    pub fn engine_for_the_host<'e>(&'e mut self, own: &'e mut Option<Engine>) -> Result<&'e mut Engine> {
        if self.resources.device != Device::Auto || !self.will_open_a_gpu(|_| Ok(true))? {
            return self.engine();
        }
        Ok(own.insert(new_engine(&Resources { device: Device::Cpu, ..self.resources.clone() })?))
    }

    /// Does `work` while another thread opens the device.
    pub fn while_opening<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Self { engine, resources, .. } = self;
        std::thread::scope(|scope| {
            let opening = scope.spawn(|| engine.open(resources).map(|engine| engine.device()));
            let outcome = work();
            opening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            outcome
        })
    }

    /// Frees what the engine holds, unless memory is plentiful. It would crowd out the work that follows.
    pub fn make_room(&mut self) {
        let Some(engine) = self.engine.get() else { return };
        engine.set_memory_beside(0);
        let held_on_host = if engine.device_in_use() == Device::Cpu { engine.memory_held() } else { 0 };
        if self.budget.limit.is_some() || held_on_host > self.budget.bytes / 4 {
            engine.release_memory();
        }
    }
}
