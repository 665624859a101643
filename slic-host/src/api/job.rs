//! One segmentation, from its description to its result.

use std::ffi::c_void;
use std::ops::ControlFlow;

use crate::drivers::{self, Request};
use crate::plan::Selection;
use crate::runtime::{Runtime, host};
use crate::transfer::{Origin, Target};
use crate::{Centres, Device, Engine, ErrorKind, Input, Options, Output, Progress, Result, Segmentation, Summary};

/// A segmentation that is being described. It comes from [`Engine::job`].
#[must_use = "a job does nothing until `run` or `run_into` is called"]
pub struct Job<'a> {
    engine: &'a Engine,
    pub(super) runtime: &'a Runtime,
    pub(super) request: Request<'a>,
    stream: Option<*mut c_void>,
}

impl<'a> Job<'a> {
    pub(crate) fn new(engine: &'a Engine, runtime: &'a Runtime, image: Input<'a>, options: &'a Options) -> Self {
        Self { engine, runtime, request: Request::new(image, options), stream: None }
    }

    /// Segments only the voxels where the mask is not zero. It has the image's shape without the channel axis.
    pub fn mask(mut self, mask: impl Into<Input<'a>>) -> Self {
        self.request.mask = Some(mask.into());
        self
    }

    /// Starts from these centres, such as those of the previous video frame. They take the place of `n_segments` and
    /// `segment_size`.
    pub fn seeds(mut self, centres: &'a Centres) -> Self {
        self.request.seeds = Some(centres);
        self
    }

    /// Whether to put the final centres in the summary.
    pub fn keep_centres(mut self, keep: bool) -> Self {
        self.request.keep_centres = keep;
        self
    }

    /// Whether to put each stage's time in the summary. On a GPU the stages then wait for each other.
    pub fn time_stages(mut self, time: bool) -> Self {
        self.request.watch.time_stages = time;
        self
    }

    /// Calls `callback`, on this thread, after each step. If it breaks, the job ends with [`ErrorKind::Cancelled`].
    pub fn on_progress(mut self, callback: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Self {
        self.request.watch.progress = Some(Box::new(callback));
        self
    }

    /// Makes the job wait, on the GPU, for the work that is now in this CUDA stream, such as that which makes its
    /// input. The labels are complete when the job returns, so later work in any stream sees them.
    ///
    /// # Safety
    /// `stream` must be null, or a `CUstream` in the primary context of the engine's GPU that outlives the job.
    pub unsafe fn on_stream(mut self, stream: *mut c_void) -> Self {
        self.stream = Some(stream);
        self
    }

    /// Runs the job, and returns new labels.
    pub fn run(self) -> Result<Segmentation> {
        self.on_selection(|job| job.run_new())
    }

    fn run_new(self) -> Result<Segmentation> {
        let shape = drivers::preflight(&self.runtime.stream, &self.engine.resources, &self.request, self.engine.auto)?;
        let mut labels = host::zeroed_array(&self.runtime.stream.cpu, &shape)?;
        let fresh = host::comes_fresh(labels.len() * size_of::<u32>());
        let summary = self.execute((&mut labels).into(), fresh)?;
        Ok(Segmentation { labels, summary })
    }

    /// Runs the job, and writes the labels to `output`.
    pub fn run_into<'b>(self, output: impl Into<Output<'b>>) -> Result<Summary> {
        self.on_selection(|job| job.execute(output.into(), false))
    }

    /// Gives `run` the job on the part of the image that the options select, which knows nothing of the rest.
    fn on_selection<R>(self, run: impl FnOnce(Job<'_>) -> Result<R>) -> Result<R> {
        let Some(selection) = Selection::of(self.request.options, self.request.image.shape())? else {
            return run(self);
        };
        let mask =
            self.request.mask.map(|mask| selection.of_mask(mask.shape()).map(|ranges| mask.cropped(&ranges, None)));
        let (image, mask) = (self.request.image.selected(&self.runtime.stream.cpu, &selection), mask.transpose()?);
        run(Job { request: Request { image, mask, options: &selection.options, ..self.request }, ..self })
    }

    /// `fresh` says that the output's pages have never been touched.
    fn execute(mut self, mut output: Output<'_>, fresh: bool) -> Result<Summary> {
        let Self { engine, runtime, .. } = self;
        if let Some(stream) = self.stream {
            // SAFETY: the caller of `on_stream` vouched for it.
            unsafe { runtime.stream.wait_for(stream)? };
        }
        let mut run = |runtime| drivers::segment(runtime, &engine.resources, &mut self.request, &mut output, fresh);
        let error = match run(runtime) {
            Ok(summary) => return Ok(Summary { fallback: engine.fallback.clone(), ..summary }),
            Err(error) => error,
        };
        let mut inputs = std::iter::once(&self.request.image).chain(&self.request.mask);
        let repeatable = matches!(output.target, Target::Host(_) | Target::Sink { written: false, .. })
            && !inputs.any(|input| matches!(input.origin, Origin::Device(..)));
        if !(engine.auto
            && repeatable
            && error.kind() == ErrorKind::OutOfMemory
            && runtime.stream.device() != Device::Cpu)
        {
            return Err(error);
        }
        runtime.release();
        let summary = drivers::segment(
            &Runtime::new(runtime.stream.cpu_sibling()),
            &engine.resources,
            &mut self.request,
            &mut output,
            fresh,
        )?;
        Ok(Summary { fallback: Some(error.to_string()), ..summary })
    }
}
