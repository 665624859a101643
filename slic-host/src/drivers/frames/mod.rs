//! A stack of frames, each of which gets the labels of a job on that frame alone.
//!
//! Frames come to the device in *groups*, through the readers and the writer that slabs use, with a frame for a plane. On
//! a GPU a group's frames then share each launch, unless they are tracked. On the CPU they run as jobs of their own, side by
//! side. Frames that are too large for that run one by one, by slabs.

mod groups;
mod interleave;
mod surveyed;
mod together;
mod tracker;

use std::ops::ControlFlow;
use std::time::Duration;

pub(crate) use together::shares_launches;

use super::forecast::of_one_image;
use super::request::Watch;
use super::{Request, Resources, slabs, summary};
use crate::plan::{Stack, Task};
use crate::runtime::Runtime;
use crate::stages::Monitor;
use crate::transfer::{Delivery, SinkStandIn, Target};
use crate::{Centres, Error, Input, JobPlan, Options, Output, Result, Stage, Summary};
use groups::Grouping;
use tracker::Tracker;

/// What a frame's summary may hold on the heap: its warnings and notes, the figures of each channel, and its stages' times.
const REMARK_BYTES: usize = 512;
const CHANNEL_BYTES: usize = 32;
const TIME_BYTES: usize = 16 * size_of::<(Stage, Duration)>();

type StageTimes = Vec<(Stage, Duration)>;

/// A mask, and whether it has a part for each frame.
struct FrameMask<'a, 'i> {
    input: &'a mut Input<'i>,
    is_stack: bool,
}

/// What the frames of a job share.
struct Frames<'a> {
    runtime: &'a Runtime,
    resources: &'a Resources,
    stack: &'a Stack,
    seeds: Option<&'a Centres>,
    keep_centres: bool,
    monitor: &'a Monitor<'a>,
    /// Whether the frames after a bad one are segmented.
    keep_going: bool,
    tracker: Option<Tracker>,
    results: Vec<Result<Summary>>,
}

/// The options of one frame, whose channels lie along this axis.
fn frame_options(options: &Options, channel_axis: Option<usize>) -> Options {
    options.clone().frames(None).channel_axis(channel_axis.map(|axis| axis as isize))
}

impl Frames<'_> {
    /// Records the result of the next frame.
    fn push(&mut self, result: Result<Summary>) -> Result<()> {
        let channel_axis = self.stack.geometry.channel_axis;
        match result {
            Err(error) if !self.keep_going => return Err(error.in_frame(self.results.len())),
            result => self.results.push(result.map(|summary| Summary { channel_axis, ..summary })),
        }
        Ok(())
    }

    /// Runs the next frame on this thread, with its progress as a part of the whole job's.
    fn run_next(
        &mut self,
        runtime: &Runtime,
        resources: &Resources,
        request: Request<'_>,
        output: &mut Output<'_>,
    ) -> Result<()> {
        let (monitor, done, all) = (self.monitor, self.results.len() as f64, self.stack.frames as f64);
        let report =
            move |progress: crate::Progress| match monitor.reach(progress.stage, (done + progress.fraction) / all) {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            };
        let watch = Watch { time_stages: monitor.is_timed(), progress: Some(Box::new(report)) };
        let mut request = Request { seeds: self.seeds, keep_centres: self.keep_centres, watch, ..request };
        let result = match &mut self.tracker {
            Some(tracker) => tracker.segment(runtime, resources, request, output),
            None => slabs::segment(runtime, resources, &mut request, output, false),
        };
        monitor.add_times(result.as_ref().map_or(&[], |summary| &summary.stage_times));
        self.push(result)
    }

    fn one_by_one(
        &mut self,
        options: &Options,
        image: &mut Input<'_>,
        mut mask: Option<FrameMask<'_, '_>>,
        output: &mut Output<'_>,
    ) -> Result<()> {
        let (stack, options) = (self.stack, frame_options(options, self.stack.geometry.channel_axis));
        (0..stack.frames).try_for_each(|frame| {
            let mask =
                mask.as_mut().map(
                    |FrameMask { input, is_stack }| {
                        if *is_stack { input.frame(stack.label_axis(), frame) } else { input.reborrow() }
                    },
                );
            let request = Request { mask, ..Request::new(image.frame(stack.axis, frame), &options) };
            self.run_next(self.runtime, self.resources, request, &mut output.frame(&stack.geometry.spatial, frame))
        })
    }
}

/// Checks a request. It returns whether its mask has a part for each frame, and the bytes that frames leave behind.
fn check(request: &Request<'_>, stack: &Stack) -> Result<(bool, u64)> {
    let (all, one) = (stack.label_shape(), &stack.geometry.spatial);
    let mask = request.mask.as_ref();
    if let Some(shape) = mask.map(Input::shape).filter(|&shape| shape != all && shape != one) {
        return Err(Error::input(format!(
            "the mask has shape {shape:?}, but must have that of one frame, {one:?}, or that of all, {all:?}"
        )));
    }
    let (options, mut shape) =
        (frame_options(request.options, stack.geometry.channel_axis), request.image.shape.clone());
    shape.remove(stack.axis);
    let task = Task::new(&options, (&shape, request.image.dtype), mask.map(|mask| (&one[..], mask.dtype)))?;
    let row = size_of::<f64>() * (3 + task.channels());
    let summary = size_of::<Result<Summary>>() + REMARK_BYTES + CHANNEL_BYTES * task.channels();
    let times = if request.watch.time_stages { TIME_BYTES } else { 0 };
    let centres = row * Task { seeds: request.seeds, ..task }.layout(None)?.centres;
    let each = summary + times + usize::from(request.keep_centres) * centres;
    let kept = stack.frames as u64 * each as u64 + u64::from(options.track) * tracker::TABLES * centres as u64;
    Ok((mask.is_some_and(|mask| mask.shape == all), kept))
}

/// Checks all that can be checked before new labels are allocated, and returns their shape.
pub(crate) fn preflight(request: &Request<'_>, stack: &Stack) -> Result<Vec<usize>> {
    check(request, stack).map(|_| stack.label_shape())
}

/// Says how a job would run.
pub(super) fn forecast(
    runtime: &Runtime,
    resources: &Resources,
    (request, stack): (&Request<'_>, &Stack),
    sink_memory: Option<u64>,
) -> Result<JobPlan> {
    let (is_stack, kept) = check(request, stack)?;
    let resources = &resources.beside(kept);
    let sink_memory = interleave::sink_memory(resources, stack, sink_memory);
    let (mut image, mut mask) = (request.image.stand_in(), request.mask.as_ref().map(Input::stand_in));

    // Frames that run one by one need the least.
    let options = frame_options(request.options, stack.geometry.channel_axis);
    let first = Request {
        mask: mask.as_mut().map(|mask| if is_stack { mask.frame(stack.label_axis(), 0) } else { mask.reborrow() }),
        seeds: request.seeds,
        keep_centres: request.keep_centres || options.track,
        ..Request::new(image.frame(stack.axis, 0), &options)
    };
    let one_by_one = of_one_image(runtime, resources, &first, sink_memory)?;
    drop(first);

    let mut watch = Watch::default();
    let frames = Frames {
        runtime,
        resources,
        stack,
        seeds: request.seeds,
        keep_centres: request.keep_centres,
        monitor: &watch.monitor_of(&runtime.stream, 1),
        keep_going: false,
        tracker: None,
        results: Vec::new(),
    };
    let mut sink = sink_memory.map(SinkStandIn);
    let output = match &mut sink {
        Some(sink) => Output::from_sink(sink),
        None => Output { shape: None, target: Target::Host(Some(&mut [])) },
    };
    let mask = mask.as_mut().map(|input| FrameMask { input, is_stack });
    Ok(match Grouping::plan(&frames, request.options, &image, mask.as_ref(), &output)? {
        Some(_) => JobPlan { bytes: runtime.pool.planned(), passes: 1, slabs: 1, refusal: None, ..one_by_one },
        None => one_by_one,
    })
}

/// Returns each frame's result and, for the summary of them all, the stages' times. Unless it is to `keep_going`, the
/// first bad frame is the error of the whole job.
fn run(
    runtime: &Runtime,
    resources: &Resources,
    (request, stack): (&mut Request<'_>, &Stack),
    output: &mut Output<'_>,
    keep_going: bool,
) -> Result<(Vec<Result<Summary>>, StageTimes)> {
    let stream = &runtime.stream;
    let voxels = stack.geometry.voxels();
    let (is_stack, kept) = check(request, stack)?;
    let resources = &resources.beside(kept);
    let _synced = stream.sync_on_drop();
    Delivery::of_planes(stream, output, &stack.label_shape(), voxels)?;
    let Request { image, options, mask, seeds, keep_centres, watch, .. } = request;
    let monitor = watch.monitor_of(stream, voxels * stack.frames as u64);
    monitor.expect(1);
    let (tracker, results) = (options.track.then(Tracker::default), Vec::with_capacity(stack.frames));
    let results = interleave::frame_by_frame(runtime, resources, stack, output, |output| {
        let mut frames = Frames {
            runtime,
            resources,
            stack,
            seeds: *seeds,
            keep_centres: *keep_centres,
            monitor: &monitor,
            keep_going,
            tracker,
            results,
        };
        let mask = mask.as_mut().map(|input| FrameMask { input, is_stack });
        match Grouping::plan(&frames, options, image, mask.as_ref(), output)? {
            Some(grouping) => grouping.run(&mut frames, image, mask, output)?,
            None => frames.one_by_one(options, image, mask, output)?,
        }
        Ok(frames.results)
    })?;
    Ok((results, monitor.finish(Stage::Download)?))
}

/// The result of each frame of a stack. A bad frame does not stop the others.
pub(crate) fn each(
    runtime: &Runtime,
    resources: &Resources,
    job: (&mut Request<'_>, &Stack),
    output: &mut Output<'_>,
) -> Result<Vec<Result<Summary>>> {
    run(runtime, resources, job, output, true).map(|(results, _)| results)
}

pub(crate) fn segment(
    runtime: &Runtime,
    resources: &Resources,
    (request, stack): (&mut Request<'_>, &Stack),
    output: &mut Output<'_>,
) -> Result<Summary> {
    let (results, stage_times) = run(runtime, resources, (request, stack), output, false)?;
    let frames = results.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(Summary { channel_axis: stack.channel_axis, stage_times, ..summary::of_frames(frames) })
}
