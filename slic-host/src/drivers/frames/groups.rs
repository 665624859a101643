//! Brings frames to the device a group at a time, within the budget.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::samples::Samples;

use super::{FrameMask, Frames, frame_options, together};
use crate::drivers::slabs::feed::slabs;
use crate::drivers::slabs::sizing::{Sizer, Sizes, Supplies};
use crate::drivers::{Request, Resources, slabs};
use crate::plan::{Stack, Task};
use crate::runtime::{Arena, Budget, DeviceSpan, Footprint, MOST_FRAMES, Runtime, Stream};
use crate::transfer::{Delivery, Holding, Reader, Supply, Target, Writer};
use crate::{DType, ErrorKind, Input, Options, Output, Result, Stage, Summary};

/// A group of about this many voxels fills a GPU, and leaves copies enough to overlap with.
const GPU_GROUP: u64 = 1 << 23;
/// And this many keep one of the CPU's threads busy for long enough that waiting for the others does not count.
const THREAD_GROUP: u64 = 1 << 20;

/// The size of the fewest groups of at most `most` frames. They are of like sizes, since a small one costs as many launches.
fn even_share(frames: u64, most: u64) -> u64 {
    frames.div_ceil(frames.div_ceil(most))
}

/// The labels of a group, unless kernels can write to the output.
struct GroupLabels(Buf<u32>);

/// What all frames have in common once they are on the device, where their channels are last.
#[derive(Clone)]
struct FrameShape {
    options: Options,
    image: (Vec<usize>, DType),
    mask: Option<DType>,
    labels: Vec<usize>,
}

/// Some frames on the device.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub frames: u32,
    pub image: Samples,
    /// Each frame's part, or the one that they share.
    pub mask: Option<Samples>,
    pub shares_mask: bool,
    pub labels: Buf<u32>,
}

impl FrameShape {
    fn new(stack: &Stack, options: &Options, dtype: DType, mask: Option<DType>) -> Self {
        let (labels, geometry) = (stack.geometry.spatial.clone(), &stack.geometry);
        let image = labels.iter().copied().chain(geometry.channel_axis.map(|_| geometry.channels as usize)).collect();
        let options = frame_options(options, geometry.channel_axis.map(|_| labels.len()));
        Self { options, image: (image, dtype), mask, labels }
    }

    /// The task of a frame that shares its launches.
    fn task<'a>(&'a self, frames: &Frames<'a>) -> Result<Task<'a>> {
        let mask = self.mask.map(|dtype| (&self.labels[..], dtype));
        let task = Task::new(&self.options, (&self.image.0, self.image.1), mask)?;
        Ok(Task { seeds: frames.seeds, keep_centres: frames.keep_centres, is_in_group: true, ..task })
    }

    /// The job of one frame of a group.
    fn job(&self, stream: &Stream, group: Group, frame: usize) -> (Request<'_>, Output<'_>) {
        let input = |all: Buf<u8>, shape: &[usize], dtype: DType| {
            let bytes = shape.iter().product::<usize>() * dtype.size();
            Input::on_device(
                DeviceSpan::of(stream, all).after(if all.len() > bytes { frame * bytes } else { 0 }),
                dtype,
                shape,
            )
        };
        let mask = group.mask.zip(self.mask).map(|(mask, dtype)| input(mask.bytes, &self.labels, dtype));
        let request =
            Request { mask, ..Request::new(input(group.image.bytes, &self.image.0, self.image.1), &self.options) };
        let labels = DeviceSpan::of(stream, group.labels)
            .after(frame * self.labels.iter().product::<usize>() * size_of::<u32>());
        (request, Output { shape: Some(self.labels.clone()), target: Target::Device(labels) })
    }
}

pub(super) struct Grouping {
    shape: FrameShape,
    image: Supply,
    /// With the holding of a mask that the frames share.
    mask: Option<(Supply, Option<Holding>)>,
    delivery: Delivery,
    voxels: usize,
    /// The frames in a group.
    size: u32,
    /// The jobs that run at once, or `None` if frames share their launches.
    workers: Option<usize>,
    /// What each of those may use.
    share: Resources,
}

impl Grouping {
    /// The largest groups that fit and are worth having, if any do.
    pub fn plan(
        frames: &Frames<'_>,
        options: &Options,
        image: &Input<'_>,
        mask: Option<&FrameMask<'_, '_>>,
        output: &Output<'_>,
    ) -> Result<Option<Self>> {
        let &Frames { runtime: runtime @ Runtime { stream, pool, .. }, resources, stack, seeds, keep_centres, .. } =
            frames;
        let (geometry, voxels) = (&stack.geometry, stack.geometry.voxels());
        let shape = FrameShape::new(stack, options, image.dtype, mask.map(|mask| mask.input.dtype));
        let nothing = Samples { bytes: Buf::EMPTY, kind: image.dtype.kind(), channels: 0 };
        let empty = Group { frames: 1, image: nothing, mask: Some(nothing), shares_mask: false, labels: Buf::EMPTY };
        let (request, labels) = shape.job(stream, empty, 0);
        let request = Request { seeds, keep_centres: keep_centres || options.track, ..request };
        let task = request.task()?;
        let together = together::shares_launches(stream, &task);
        let task = Task { is_in_group: together, ..task };
        let (layout, supplies) =
            (task.layout(None)?, Supplies::new(stream, &task, &request, Delivery::new(stream, &labels, geometry)?));
        // A mask may leave a layout that needs more, and a frame in a group needs its range.
        let job_bytes = Sizer::new(stream, &task, &layout, supplies).whole_bytes();
        let job_bytes = job_bytes.saturating_add(if task.masked { job_bytes / 4 } else { 0 }).saturating_add(256);
        let job_bytes = job_bytes.saturating_add(if together { together::footprint(&task).device } else { 0 });

        let mask = mask.map(|FrameMask { input, is_stack }| match is_stack {
            true => (Supply::along(stream, input, stack.label_axis(), None), None),
            false => (Supply::new(stream, input, geometry, None), Some(Sizes::whole(geometry).holding)),
        });
        let workers = (!together).then(|| if options.track { 1 } else { runtime.workers(stack.frames, voxels) });
        let size = match workers {
            Some(workers) if stream.is_host() => workers as u64 * (THREAD_GROUP / voxels).max(workers.min(4) as u64),
            Some(workers) => (GPU_GROUP / voxels).max(workers as u64),
            None => even_share(stack.frames as u64, (GPU_GROUP / voxels).max(1)),
        };
        let mut plan = Self {
            image: Supply::along(stream, image, stack.axis, stack.channel_axis),
            mask,
            delivery: Delivery::of_planes(stream, output, &stack.label_shape(), voxels)?,
            voxels: voxels as usize,
            size: size.min(stack.frames as u64).min(MOST_FRAMES.into()) as u32,
            workers,
            share: Resources { reserved: 0, ..resources.clone() },
            shape: shape.clone(),
        };
        let held = |plan: &Self| plan.footprint(stack) + Footprint { device: 0, host: resources.reserved };
        let around = |plan: &Self| held(plan).charge(stream);
        // A limit holds for the host too, where the device is a GPU.
        let host_fits = |plan: &Self| resources.memory_limit.is_none_or(|limit| held(plan).host <= limit);
        let bytes = |plan: &Self| {
            around(plan).saturating_add(
                job_bytes.saturating_mul(plan.workers.map_or(plan.size.into(), |workers| workers as u64)),
            )
        };
        if resources.memory_limit.is_some() {
            runtime.release();
        }
        let budget = pool.budget(stream, resources.memory_limit, bytes(&plan))?;
        while bytes(&plan) > budget.bytes() || !host_fits(&plan) || job_bytes == u64::MAX {
            if plan.size == 1 {
                return Ok(None);
            }
            plan.size /= 2;
            plan.workers = plan.workers.map(|workers| workers.min(plan.size as usize));
        }
        if let Budget::Limit(limit) = budget {
            plan.share.memory_limit = Some((limit - around(&plan)) / plan.workers.unwrap_or(1) as u64);
        }
        pool.prepare(stream, budget, bytes(&plan));
        Ok(Some(plan))
    }

    /// There is room for the next group to arrive. The ring is a multiple of a group, so none lies at both its ends.
    fn holding(&self) -> Holding {
        Holding { ring: 2 * self.size, span: 0, read: self.size, cache: false }
    }

    fn outbox(&self, stack: &Stack) -> usize {
        if (self.size as usize) < stack.frames { self.size as usize * self.voxels } else { 0 }
    }

    fn labels(&self, arena: &mut Arena) -> GroupLabels {
        GroupLabels(arena.buffer_if(!self.delivery.in_place, self.size as usize * self.voxels))
    }

    fn footprint(&self, stack: &Stack) -> Footprint {
        Footprint::of(|arena| self.image.scratch(arena, self.holding()))
            + Footprint::of(|arena| {
                self.mask.map(|(mask, shared)| mask.scratch(arena, shared.unwrap_or(self.holding())))
            })
            + Footprint::of(|arena| self.delivery.scratch::<u32>(arena, self.outbox(stack)))
            + Footprint::of(|arena| self.labels(arena))
    }

    pub fn run(
        &self,
        frames: &mut Frames<'_>,
        image: &mut Input<'_>,
        mask: Option<FrameMask<'_, '_>>,
        output: &mut Output<'_>,
    ) -> Result<()> {
        let &mut Frames { runtime, stack, monitor, .. } = frames;
        let mut image = Reader::new(runtime, image, self.image)?;
        image.hold(self.holding())?;
        let mask = mask.zip(self.mask).map(|(mask, (supply, shared))| {
            let mut reader = Reader::new(runtime, mask.input, supply)?;
            reader.hold(shared.unwrap_or(self.holding())).map(|()| (reader, shared.map(|_| stack.geometry.planes())))
        });
        let (mut mask, own) = (mask.transpose()?, runtime.lease(|arena| self.labels(arena))?);
        let mut writer = Writer::with(runtime, output, self.delivery, stack.frames * self.voxels)?;
        writer.set_outbox(self.outbox(stack))?;
        let bring = |reader: &mut Reader<'_>, planes: Range<u32>| {
            reader.advance(planes.clone()).and_then(|()| reader.planes(planes))
        };
        for range in slabs(0..stack.frames as u32, self.size) {
            let (first, len) = (range.start as usize * self.voxels, range.len() * self.voxels);
            let group = Group {
                frames: range.len() as u32,
                image: bring(&mut image, range.clone())?,
                mask: mask
                    .as_mut()
                    .map(|(mask, shared)| bring(mask, shared.clone().unwrap_or(range.clone())))
                    .transpose()?,
                shares_mask: self.mask.is_some_and(|(_, shared)| shared.is_some()),
                labels: writer.in_place.map_or_else(|| own.0.part(0, len), |all| all.part(first, len)),
            };
            monitor.spent(Stage::Upload)?;
            self.segment(frames, group)?;
            writer.deliver(first, group.labels)?;
            monitor.spent(Stage::Download)?;
            monitor.reach(Stage::Download, f64::from(range.end) / stack.frames as f64)?;
        }
        writer.finish()?;
        let peak = runtime.pool.peak();
        for summary in frames.results.iter_mut().flatten() {
            summary.peak_memory = peak + self.workers.unwrap_or(0) as u64 * summary.peak_memory;
        }
        if self.share.memory_limit.is_some() {
            runtime.release();
        }
        Ok(())
    }

    /// Gives jobs of their own to the frames that shared launches have left without a result.
    fn run_left(
        &self,
        runtime: &Runtime,
        left: Vec<usize>,
        alone: &(dyn Fn(&Runtime, usize) -> Result<Summary> + Sync),
    ) -> Result<Vec<Result<Summary>>> {
        if left.is_empty() {
            return Ok(Vec::new());
        }
        // The workers have streams and pools of their own.
        runtime.stream.sync()?;
        if self.share.memory_limit.is_none() {
            return Ok(runtime.share(runtime.workers(left.len(), self.voxels as u64), left.into_iter(), alone));
        }
        // Under a limit, the share is that of one job.
        runtime.release();
        let results = runtime.share(1, left.into_iter(), alone);
        runtime.release();
        Ok(results)
    }

    fn segment(&self, frames: &mut Frames<'_>, group: Group) -> Result<()> {
        let &mut Frames { runtime, seeds, keep_centres, monitor, .. } = frames;
        let (stream, all, time_stages) = (&runtime.stream, 0..group.frames as usize, monitor.is_timed());
        let alone = |worker: &Runtime, frame| {
            let (mut request, mut output) = self.shape.job(stream, group, frame);
            (request.seeds, request.keep_centres, request.watch.time_stages) = (seeds, keep_centres, time_stages);
            slabs::segment(worker, &self.share, &mut request, &mut output, false)
        };
        let Some(workers) = self.workers else {
            let summaries = match together::segment(runtime, monitor, &self.shape.task(frames)?, group) {
                // Masks and refinement can need more than a plan foresees. A job of its own can turn to slabs.
                Err(error) if error.kind() == ErrorKind::OutOfMemory => vec![None; all.len()],
                summaries => summaries?,
            };
            let left = Vec::from_iter(all.filter(|&frame| summaries[frame].is_none()));
            let mut left = self.run_left(runtime, left, &alone)?.into_iter();
            return summaries.into_iter().try_for_each(|summary| {
                frames.push(summary.map_or_else(|| left.next().expect("each frame that was left has a result"), Ok))
            });
        };
        // The workers have streams of their own.
        stream.sync()?;
        if workers == 1 {
            return runtime.with_worker(false, |worker| {
                all.map(|frame| self.shape.job(stream, group, frame))
                    .try_for_each(|(request, mut output)| frames.run_next(worker, &self.share, request, &mut output))
            })?;
        }
        runtime.share(workers, all, alone).into_iter().try_for_each(|result| {
            monitor.add_times(result.as_ref().map_or(&[], |summary| &summary.stage_times));
            frames.push(result)
        })
    }
}
