//! One segmentation, from its description to its result.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ops::ControlFlow;

use super::auto::Work;
use crate::drivers::{self, Request, Watch};
use crate::plan::Selection;
use crate::runtime::{Runtime, host};
use crate::transfer::Target;
use crate::{
    Centres, Completed, Device, Engine, ErrorKind, Input, JobPlan, Options, Output, Progress, Result, Segmentation,
    Summary,
};

/// A segmentation that is being described. It comes from [`Engine::job`].
#[must_use = "a job does nothing until `run` or `run_into` is called"]
pub struct Job<'a> {
    venue: Venue<'a>,
    image: Input<'a>,
    options: Cow<'a, Options>,
    mask: Option<Input<'a>>,
    seeds: Option<&'a Centres>,
    keep_centres: bool,
    watch: Watch<'a>,
}

/// Where a job may run.
#[derive(Clone, Copy)]
struct Venue<'a> {
    engine: &'a Engine,
    /// The runtime, if that is settled before the job's options are completed.
    runtime: Option<&'a Runtime>,
    stream: Option<*mut c_void>,
    may_fall_back: bool,
}

/// A job on the part of the image that its options select, which knows nothing of the rest.
struct Selected<'a> {
    venue: Venue<'a>,
    request: Request<'a>,
    completed: &'a Completed,
    work: Work,
}

impl<'a> Job<'a> {
    pub(crate) fn new(
        engine: &'a Engine,
        runtime: Option<&'a Runtime>,
        image: Input<'a>,
        options: Cow<'a, Options>,
    ) -> Self {
        let venue = Venue { engine, runtime, stream: None, may_fall_back: engine.is_auto() };
        Self { venue, image, options, mask: None, seeds: None, keep_centres: false, watch: Watch::default() }
    }

    /// Segments only the voxels where the mask is not zero. It has the image's shape without the channel axis, and
    /// may have more axes of length 1.
    pub fn mask(mut self, mask: impl Into<Input<'a>>) -> Self {
        self.mask = Some(mask.into());
        self
    }

    /// Starts from these centres, such as those of the previous video frame. They take the place of `n_segments` and
    /// `segment_size`.
    pub fn seeds(mut self, centres: &'a Centres) -> Self {
        self.seeds = Some(centres);
        self
    }

    /// Whether to put the final centres in the summary.
    pub fn keep_centres(mut self, keep: bool) -> Self {
        self.keep_centres = keep;
        self
    }

    /// Whether to put each stage's time in the summary. On a GPU the stages then wait for each other.
    pub fn time_stages(mut self, time: bool) -> Self {
        self.watch.time_stages = time;
        self
    }

    /// Calls `callback`, on this thread, after each step. If it breaks, the job ends with [`ErrorKind::Cancelled`].
    pub fn on_progress(mut self, callback: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Self {
        self.watch.progress = Some(Box::new(callback));
        self
    }

    /// Makes the job wait, on the GPU, for the work that is now in this CUDA stream, such as that which makes its
    /// input. The labels are complete when the job returns, so later work in any stream sees them.
    ///
    /// # Safety
    /// `stream` must be null, or a `CUstream` in the primary context of the engine's GPU that outlives the job.
    pub unsafe fn on_stream(mut self, stream: *mut c_void) -> Self {
        self.venue.stream = Some(stream);
        self
    }

    /// Whether an engine for [`Device::Auto`] runs the job again on the CPU if the GPU has too little memory. The
    /// default is true.
    pub fn may_fall_back(mut self, may: bool) -> Self {
        self.venue.may_fall_back = may && self.venue.engine.is_auto();
        self
    }

    /// Says how [`run`](Self::run), or [`run_into`](Self::run_into) a host array, would go. It reads no sample.
    ///
    /// ```
    /// use slic_host::{Device, Engine, Options, ndarray::Array3};
    ///
    /// let scan = Array3::<u16>::zeros((200, 32, 32));
    /// let options = Options::new().segment_size(4.0);
    /// let least = Engine::new(Device::Cpu)?.job(&scan, &options).plan()?.least_limit();
    /// let mut engine = Engine::builder().device(Device::Cpu).memory_limit(least).build()?;
    /// let plan = engine.job(&scan, &options).plan()?;
    /// assert!(plan.fits() && plan.slabs() > 1);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// For all that the options and the headers decide, but for too little memory, which the plan tells of.
    pub fn plan(&self) -> Result<JobPlan> {
        self.forecast(None)
    }

    /// Does what [`plan`](Self::plan) does, for a [sink](crate::LabelSink) that has this working memory.
    ///
    /// # Errors
    /// As for [`plan`](Self::plan).
    pub fn plan_for_sink(&self, working_memory: u64) -> Result<JobPlan> {
        self.forecast(Some(working_memory))
    }

    /// Whether it would run on the engine's [`device`](Engine::device), as far as the amount of work decides that. If not,
    /// [`Device::Auto`] leaves the GPU unopened. This opens nothing.
    ///
    /// # Errors
    /// If the options do not suit the image.
    pub fn needs_the_device(&self) -> Result<bool> {
        self.stand_in().selected(|selected| Ok(selected.needs_the_device()))
    }

    fn forecast(&self, sink_memory: Option<u64>) -> Result<JobPlan> {
        self.stand_in().selected(|selected| selected.forecast(selected.runtime(sink_memory)?, sink_memory))
    }

    /// The same job, on inputs that have only their headers.
    fn stand_in(&self) -> Job<'_> {
        Job {
            venue: self.venue,
            image: self.image.stand_in(),
            options: Cow::Borrowed(&self.options),
            mask: self.mask.as_ref().map(Input::stand_in),
            seeds: self.seeds,
            keep_centres: self.keep_centres,
            watch: Watch { time_stages: self.watch.time_stages, progress: None },
        }
    }

    /// Runs the job, and returns new labels.
    ///
    /// # Errors
    /// If the options do not suit the image, the mask or the seeds; a sample that is not masked is NaN or infinite; the
    /// job does not fit the memory even by slabs; a source or the GPU fails; or the callback stops it. The
    /// [`ErrorKind`] says which.
    pub fn run(self) -> Result<Segmentation> {
        self.selected(|selected| {
            let runtime = selected.runtime(None)?;
            let Venue { engine, may_fall_back, .. } = selected.venue;
            let shape = drivers::preflight(&runtime.stream, &engine.resources, &selected.request, may_fall_back)?;
            let mut labels = host::zeroed_array(engine.cpu(), &shape)?;
            let fresh = host::comes_fresh(labels.len() * size_of::<u32>());
            let summary = selected.execute(runtime, (&mut labels).into(), fresh)?;
            Ok(Segmentation { labels, summary })
        })
    }

    /// Runs the job, and writes the labels to `output`.
    ///
    /// # Errors
    /// As for [`run`](Self::run), or if the output has another shape or is a sink that fails.
    pub fn run_into<'b>(self, output: impl Into<Output<'b>>) -> Result<Summary> {
        let output = output.into();
        self.selected(|selected| {
            let runtime = match &output.target {
                Target::Host(_) => selected.runtime(None)?,
                Target::Sink { sink, .. } => selected.runtime(Some(sink.working_memory()))?,
                Target::Device(_) => selected.venue.runtime.unwrap_or_else(|| selected.venue.engine.runtime()),
            };
            selected.execute(runtime, output, false)
        })
    }

    /// Completes the options, and gives `run` the job that they select.
    fn selected<R>(self, run: impl FnOnce(Selected<'_>) -> Result<R>) -> Result<R> {
        let Self { venue, mut image, options, mut mask, seeds, keep_centres, watch } = self;
        let mut completed = options.complete(image.shape(), image.description())?;
        if let Some(given) = mask {
            completed.take_nodata_of_the_mask(given.description(), given.dtype);
            let shapes = completed.mask_shapes(image.shape());
            mask = Some(given.squeezed_to(&shapes.each_ref().map(Vec::as_slice)));
        }
        let work = Work::of_job(&completed, image.shape());
        let selection = Selection::of(&completed.options, image.shape())?;
        let mut options = &completed.options;
        if let Some(selection) = &selection {
            if let Some(whole) = mask {
                let ranges = selection.of_mask(whole.shape())?;
                mask = Some(whole.cropped(&ranges, None));
            }
            image = image.selected(venue.engine.cpu(), selection);
            options = &selection.options;
        }
        let request = Request { image, mask, options, seeds, keep_centres, watch, ids: None };
        run(Selected { venue, request, completed: &completed, work })
    }
}

impl<'a> Selected<'a> {
    fn has_device_input(&self) -> bool {
        let mut inputs = std::iter::once(&self.request.image).chain(&self.request.mask);
        inputs.any(Input::is_on_device)
    }

    fn needs_the_device(&self) -> bool {
        self.venue.stream.is_some() || self.has_device_input() || !self.venue.engine.defers(self.work)
    }

    /// Where it runs. `sink_memory` is `None` for labels that go to a host array.
    fn runtime(&self, sink_memory: Option<u64>) -> Result<&'a Runtime> {
        let engine = self.venue.engine;
        if let Some(settled) = self.venue.runtime {
            return Ok(settled);
        }
        if self.needs_the_device() {
            return Ok(engine.runtime());
        }
        // A limit holds for the host and for a GPU each, so a GPU may fit a job that the CPU cannot.
        let cpu = engine.runtime_in_use();
        let fits = engine.memory_limit().is_none() || self.forecast(cpu, sink_memory)?.fits();
        Ok(if fits { cpu } else { engine.runtime() })
    }

    fn forecast(&self, runtime: &Runtime, sink_memory: Option<u64>) -> Result<JobPlan> {
        drivers::forecast(runtime, &self.venue.engine.resources, &self.request, sink_memory)
    }

    /// `fresh` says that the output's pages have never been touched.
    fn execute(mut self, runtime: &Runtime, mut output: Output<'_>, fresh: bool) -> Result<Summary> {
        let Venue { engine, stream, may_fall_back, .. } = self.venue;
        if let Some(stream) = stream {
            // SAFETY: the caller of `on_stream` vouched for it.
            unsafe { runtime.stream.wait_for(stream)? };
        }
        engine.count(self.work);
        let mut summary = match drivers::segment(runtime, &engine.resources, &mut self.request, &mut output, fresh) {
            Ok(summary) => Summary { fallback: engine.reason_for_the_cpu().map(str::to_owned), ..summary },
            Err(error) => {
                let gpu_is_full = error.kind() == ErrorKind::OutOfMemory && runtime.stream.device() != Device::Cpu;
                let is_unwritten = matches!(output.target, Target::Host(_) | Target::Sink { written: false, .. });
                if !(gpu_is_full && may_fall_back && is_unwritten && !self.has_device_input()) {
                    return Err(error);
                }
                runtime.release();
                let cpu = Runtime::new(runtime.stream.cpu_sibling());
                let summary = drivers::segment(&cpu, &engine.resources, &mut self.request, &mut output, fresh)?;
                Summary { fallback: Some(error.to_string()), ..summary }
            }
        };
        summary.take_notes_of(self.completed);
        Ok(summary)
    }
}

impl std::fmt::Debug for Job<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Job")
            .field("image", &self.image)
            .field("mask", &self.mask)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
