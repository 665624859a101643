//! A segmentation from start to end, the same on every device.

mod cluster;
mod connect;
mod exact;
mod exact_seeds;
mod fast;
mod features;
mod feed;
mod mask_seeds;
mod monitor;
mod similar;
mod store;
mod survey;
mod windows;

use std::ops::ControlFlow;

use crate::backend::Queue;
use crate::engine::Resources;
use crate::geometry::Geometry;
use crate::input::Target;
use crate::layout::{Layout, Seeding};
use crate::plan::{Budget, Demand, Plan};
use crate::{
    Centres, DType, Error, ErrorKind, Input, Mode, Options, Output, Progress, Result, Stage, Summary, Warning,
};
use features::Blur;
use feed::Feed;
use monitor::Monitor;
use store::Store;

type Callback<'a> = dyn FnMut(Progress) -> ControlFlow<()> + 'a;

/// All that the caller says of a job, but its output.
pub(crate) struct Request<'a> {
    pub image: Input<'a>,
    pub options: &'a Options,
    pub mask: Option<Input<'a>>,
    pub seeds: Option<&'a Centres>,
    pub keep_centres: bool,
    pub time_stages: bool,
    pub progress: Option<Box<Callback<'a>>>,
}

/// A request that has been checked.
struct Task<'a> {
    geometry: Geometry,
    options: &'a Options,
    seeds: Option<&'a Centres>,
    keep_centres: bool,
    dtype: DType,
    masked: bool,
    lab: bool,
    compactness: f64,
    blur: Blur,
    staging: u64,
    fixed: u64,
}

/// What the stages of a running job share.
#[derive(Clone, Copy)]
struct Context<'a> {
    queue: &'a Queue,
    task: &'a Task<'a>,
    layout: &'a Layout,
    plan: Plan,
    budget: Budget,
    monitor: &'a Monitor<'a>,
}

/// Below this, a job does not ask how much memory is free.
const SMALL_JOB_BYTES: u64 = 64 << 20;

impl<'a> Task<'a> {
    fn new(queue: &Queue, request: &Request<'a>) -> Result<Self> {
        let Request { image, options, mask, .. } = request;
        options.validate()?;
        let geometry = Geometry::new(&image.shape, options.channel_axis)?;
        if let Some(mask) = mask.as_ref().filter(|mask| mask.shape != geometry.spatial) {
            let (mask, image) = (&mask.shape, &geometry.spatial);
            return Err(Error::input(format!(
                "the mask has shape {mask:?}, but the image's spatial shape is {image:?}"
            )));
        }
        // As in scikit-image, an image with no channel axis ignores convert2lab.
        let lab = geometry.channel_axis.is_some() && options.convert2lab.unwrap_or(geometry.channels == 3);
        if lab && geometry.channels != 3 {
            return Err(Error::option(
                "convert2lab",
                true,
                format_args!("false for {} channels; Lab needs 3", geometry.channels),
            ));
        }
        let inputs = [(Some(image), geometry.channel_axis, geometry.channels), (mask.as_ref(), None, 1)];
        let (staging, fixed) = inputs.into_iter().fold((0, 0), |sums, (input, channel_axis, channels)| {
            let (staging, fixed) = input.map_or((0, 0), |input| feed::overhead(queue, input, channel_axis, channels));
            (sums.0 + staging, sums.1 + fixed)
        });
        Ok(Self {
            blur: Blur::new(&geometry, options, image.dtype)?,
            geometry,
            options,
            seeds: request.seeds,
            keep_centres: request.keep_centres,
            dtype: image.dtype,
            masked: mask.is_some() || options.nodata.is_some(),
            lab,
            compactness: options.compactness.unwrap_or(if lab { 10.0 } else { 0.1 }),
            staging,
            fixed,
        })
    }

    /// `inside` counts the voxels in the mask, once that is known.
    fn layout(&self, inside: Option<u64>) -> Result<Layout> {
        let inside = self.masked.then(|| inside.unwrap_or(self.geometry.voxels()));
        Layout::new(&self.geometry, self.options, self.seeds, inside)
    }

    fn demand<'b>(&'b self, queue: &Queue, layout: &'b Layout) -> Demand<'b> {
        let Self { ref geometry, options, dtype, staging, masked, fixed, .. } = *self;
        Demand {
            geometry,
            layout,
            options,
            dtype,
            halo: self.blur.halo(),
            staging,
            masked,
            grid: queue.has_grid(),
            fixed,
        }
    }

    /// The engine's limit or what the device has free, whichever is less.
    fn budget(&self, queue: &Queue, resources: &Resources, layout: &Layout) -> Result<Budget> {
        let (held, limit) = (queue.held(), resources.memory_limit);
        let whole = self.demand(queue, layout).whole();
        let need = whole.map_or(u64::MAX, |plan| plan.bytes).min(limit.unwrap_or(u64::MAX));
        let surely_fits =
            need <= SMALL_JOB_BYTES || (limit.is_none() && whole.is_some_and(|plan| queue.is_warm_for(plan)));
        let free = if surely_fits { None } else { queue.free_memory()? };
        Ok(match (limit, free.map(|free| free - free / 16 + held)) {
            (Some(limit), free) if free.is_none_or(|free| limit <= free) => Budget::Limit(limit),
            (_, free) => Budget::Free(free.unwrap_or(u64::MAX)),
        })
    }
}

/// Checks all that can be checked before the labels are allocated, and returns their shape. If the job may fall back
/// to the CPU, a lack of memory is left for later.
pub(crate) fn preflight(
    queue: &Queue,
    resources: &Resources,
    request: &Request<'_>,
    may_fall_back: bool,
) -> Result<Vec<usize>> {
    let task = Task::new(queue, request)?;
    let layout = task.layout(None)?;
    match task.demand(queue, &layout).plan(resources.memory_limit.map_or(Budget::Free(u64::MAX), Budget::Limit)) {
        Err(error) if !(may_fall_back && error.kind() == ErrorKind::OutOfMemory && !queue.is_host()) => Err(error),
        _ => Ok(task.geometry.spatial),
    }
}

/// Runs a job. `fresh` says that the output's pages have never been touched.
pub(crate) fn segment(
    queue: &Queue,
    resources: &Resources,
    request: &mut Request<'_>,
    output: &mut Output<'_>,
    fresh: bool,
) -> Result<Summary> {
    /// Kernels may be using the caller's arrays, so no way out of a job leaves any pending.
    struct Drain<'a>(&'a Queue);
    impl Drop for Drain<'_> {
        fn drop(&mut self) {
            let _ = self.0.sync();
        }
    }
    let _drain = Drain(queue);

    let mut task = Task::new(queue, request)?;
    if let Some(shape) = output.shape.as_ref().filter(|&shape| *shape != task.geometry.spatial) {
        return Err(Error::input(format!(
            "the output has shape {shape:?}, but the labels have {:?}",
            task.geometry.spatial
        )));
    }
    if let Target::Sink { sink, .. } = &output.target {
        task.fixed += sink.working_memory() + store::bounce_labels(&task.geometry) as u64 * 4;
    }
    let mut layout = task.layout(None)?;
    let budget = task.budget(queue, resources, &layout)?;
    let mut plan = task.demand(queue, &layout).plan(budget)?;
    queue.prepare(plan, budget);

    let callback = request.progress.as_deref_mut().map(|callback| callback as &mut Callback<'_>);
    let monitor = Monitor::new(queue, callback, request.time_stages, task.geometry.voxels());
    monitor.expect(task.options.max_num_iter * if matches!(layout.seeding, Seeding::Mask) { 2 } else { 1 } + 2);
    Store::open(queue, &task.geometry, resources, (&mut output.target, fresh), |store| {
        let mut feed = Feed::new(queue, &task, &mut request.image, request.mask.as_mut(), plan)?;
        let survey = survey::survey(
            Context { queue, task: &task, layout: &layout, plan, budget, monitor: &monitor },
            &mut feed,
        )?;
        store.warm_up();
        if task.masked {
            // A sparse mask can leave fewer seeds, with wider windows.
            layout = task.layout(Some(survey.inside))?;
            plan = if plan.whole { plan } else { task.demand(queue, &layout).plan(budget)? };
            feed.replan(queue, plan);
        }
        let context = Context { queue, task: &task, layout: &layout, plan, budget, monitor: &monitor };
        let outcome = match (task.options.mode, task.dtype.is_single()) {
            (Mode::Fast, _) => fast::segment(context, feed, &survey, store),
            (Mode::Exact, true) => exact::segment::<f32>(context, feed, &survey, store),
            (Mode::Exact, false) => exact::segment::<f64>(context, feed, &survey, store),
        }?;
        queue.sync()?;
        let stage_times = monitor.finish(Stage::Download)?;

        let (count, seeded, compactness) = (outcome.count, layout.centres as u32, task.compactness);
        let (least, greatest) = survey.extremes;
        let warnings = [
            (least == greatest).then_some(Warning::ConstantInput { value: least }),
            (least != greatest && outcome.only_grid).then_some(Warning::SeedGrid { compactness }),
            (count < seeded.div_ceil(2)).then_some(Warning::LostSeeds { seeded, count }),
        ];
        Ok(Summary {
            count,
            seeded,
            outside_label: task.masked.then_some(task.options.start_label.wrapping_sub(1)),
            channel_axis: task.geometry.channel_axis,
            compactness,
            lab: task.lab,
            range: (!survey.unscaled).then_some(survey.range),
            device: queue.device(),
            fallback: None,
            slabs: if plan.whole { 1 } else { task.geometry.shape[0].div_ceil(plan.chunk).max(2) },
            peak_memory: queue.take_used(),
            warnings: warnings.into_iter().flatten().collect(),
            stage_times,
            centres: outcome.centres,
        })
    })
}
