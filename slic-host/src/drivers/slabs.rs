//! A job from start to end, over slabs in order.

use slic_kernels::Buf;

use super::connect::{Connected, connect, stashes};
use super::feed::{FeatureFeed, Feed};
use super::request::{conclude, outline, summarise};
use super::sizing::{Sizer, Sizes, Supplies};
use super::wavefront::Wavefront;
use super::windows::Windows;
use super::{Request, Resources, refine, similar, sweep};
use crate::plan::Seeding;
use crate::runtime::{Budget, Runtime, Stream, Vectors};
use crate::stages::exact::{self, ExactKMeans};
use crate::stages::fast::{self, KMeans, Step};
use crate::stages::refine::Refiner;
use crate::stages::{Context, survey::Survey};
use crate::transfer::{Delivery, Writer};
use crate::{ErrorKind, Merge, Output, Result, Summary};

pub(super) fn preflight(
    stream: &Stream,
    resources: &Resources,
    request: &Request<'_>,
    may_fall_back: bool,
) -> Result<Vec<usize>> {
    let task = request.task()?;
    let layout = task.layout(None)?;
    let supplies = Supplies::new(stream, &task, request, Delivery::to_host(stream).beside(resources.reserved));
    let budget = resources.memory_limit.map_or(Budget::Free(u64::MAX), Budget::Limit);
    match Sizer::new(stream, &task, &layout, supplies).check(budget) {
        Err(error) if !(may_fall_back && error.kind() == ErrorKind::OutOfMemory && !stream.is_host()) => Err(error),
        _ => Ok(task.geometry.spatial),
    }
}

pub(super) fn segment(
    runtime: &Runtime,
    resources: &Resources,
    request: &mut Request<'_>,
    output: &mut Output<'_>,
    fresh: bool,
) -> Result<Summary> {
    let Runtime { stream, pool, .. } = runtime;
    let (_synced, task) = (stream.sync_on_drop(), request.task()?);
    let supplies = Supplies::new(
        stream,
        &task,
        request,
        Delivery::new(stream, output, &task.geometry)?.beside(resources.reserved),
    );
    let mut layout = task.layout(None)?;
    let sizer = Sizer::new(stream, &task, &layout, supplies);
    let budget = pool.budget(stream, resources.memory_limit, sizer.whole_bytes())?;
    let mut sizes = sizer.prepare(pool, budget)?;

    let monitor = request.watch.monitor(stream, &task, &layout);
    let mut writer = Writer::new(runtime, output, &task.geometry)?;
    let mut feed = Feed::new(runtime, &task, (&mut request.image, request.mask.as_mut()), supplies, sizes)?;
    let (survey, ranges) = sweep::survey(Context::new(runtime, &task, &layout, &monitor), &mut feed)?;
    if task.masked {
        // A sparse mask can leave fewer seeds, with wider windows.
        layout = task.layout(Some(survey.inside))?;
        sizes = Sizer::new(stream, &task, &layout, supplies).prepare(pool, budget)?;
        feed.resize(sizes)?;
    }
    writer.set_outbox(sizes.outbox_voxels(&task.geometry))?;
    if fresh && !stream.is_host() {
        writer.touch(task.geometry.slab(0..sizes.window).voxels())?;
    }

    let context = Context { ids: request.ids, ..Context::new(runtime, &task, &layout, &monitor) };
    let job = Surveyed { context, resources, survey, sizes, feed, writer };
    match (task.is_exact(), task.dtype.is_single()) {
        (false, _) => job.run_fast(ranges),
        (true, true) => job.run_exact::<f32>(),
        (true, false) => job.run_exact::<f64>(),
    }
}

/// Places fast mode's centres.
fn seed<'a>(
    context: Context<'a>,
    survey: &Survey,
    sizes: Sizes,
    mask_seeds: Vec<[u32; 3]>,
    ignores_colour: bool,
) -> Result<KMeans<'a>> {
    let mut k_means = KMeans::new(context, survey, sizes.steps > 1)?;
    k_means.ignores_colour = ignores_colour;
    if sizes.boxes {
        k_means.keep_boxes()?;
    }
    k_means.seed(&mask_seeds).map(|()| k_means)
}

/// Takes the steps from the seeds up to the last assignment.
fn iterate(context: Context<'_>, wavefront: &mut Wavefront<'_, '_>, windows: &Windows<'_, '_>) -> Result<()> {
    if let Seeding::Mask = context.layout.seeding {
        wavefront.run(&Step::by_position(context.task), Buf::EMPTY)?;
        wavefront.k_means.settle_mask_seeds()?;
    }
    wavefront.run(&Step::by_colour(context.task), windows.labels())
}

/// A job whose samples have been looked at.
struct Surveyed<'a, 'f, 'w> {
    context: Context<'a>,
    resources: &'a Resources,
    survey: Survey,
    sizes: Sizes,
    feed: Feed<'f>,
    writer: Writer<'w>,
}

impl Surveyed<'_, '_, '_> {
    fn run_fast(self, ranges: Vec<(f64, f64)>) -> Result<Summary> {
        let Self { context: context @ Context { task, layout, .. }, resources, survey, sizes, mut feed, writer } = self;
        let mask_seeds = sweep::mask_seeds(context, &mut feed, &survey)?;
        let spare_seeds = if task.options.refine { mask_seeds.clone() } else { Vec::new() };
        let (mut windows, folder) = (Windows::new(context, writer, sizes.window)?, resources.scratch_dir());
        if stashes(task) {
            windows.reserve_stash(&folder)?;
        }
        let mut features = FeatureFeed::new(context, feed, fast::scaling(&survey))?;
        features.maker.scale_channels(&ranges)?;
        if sizes.is_whole(&task.geometry) {
            // A GPU then has work while the seeding's short kernels are launched.
            features.bring_and_make(task.geometry.planes())?;
        }
        let k_means = seed(context, &survey, sizes, mask_seeds, false)?;
        let mut wavefront = Wavefront::new(context, features, k_means)?;
        iterate(context, &mut wavefront, &windows)?;
        let summary = if let Some(refinement) = layout.refinement {
            let mut provisional = similar::connect(context, &mut windows, &mut wavefront, &folder)?;
            if refinement.needs_more_than(provisional.strong) {
                drop(provisional);
                let (features, _) = wavefront.into_parts();
                wavefront = Wavefront::new(context, features, seed(context, &survey, sizes, spare_seeds, true)?)?;
                iterate(context, &mut wavefront, &windows)?;
                provisional = similar::connect(context, &mut windows, &mut wavefront, &folder)?;
            } else {
                drop(spare_seeds);
            }
            let only_grid = wavefront.k_means.gave_only_the_grid()?;
            let (mut features, _) = wavefront.into_parts();
            let refiner = Refiner::new(context, refinement, &survey);
            let (count, centres) = refine::finish(refiner, windows, provisional, (&mut features, &folder))?;
            let summary = conclude(context, outline(context, &survey, only_grid, count), centres)?;
            Summary { passes: features.feed.image.passes()?, ..summary }
        } else {
            let connected = match task.options.merge_rule() {
                Merge::Skimage => connect(context, &mut windows, |planes, labels| wavefront.label(planes, labels))?,
                Merge::Similar => Connected::Stashed(similar::connect(context, &mut windows, &mut wavefront, &folder)?),
            };
            let passes = wavefront.features.feed.image.passes()?;
            let (_, k_means) = wavefront.into_parts();
            Summary { passes, ..summarise(context, &survey, &k_means.finish()?, connected.finish(windows)?)? }
        };
        let slabs = if sizes.is_whole(&task.geometry) { 1 } else { task.geometry.shape[0].div_ceil(sizes.slab).max(2) };
        let channel_ranges = if task.options.has_range_per_channel() { ranges } else { Vec::new() };
        Ok(Summary { slabs, channel_ranges, ..summary })
    }

    fn run_exact<T: Vectors>(self) -> Result<Summary> {
        let Self { context: context @ Context { task, .. }, survey, sizes, feed, writer, .. } = self;
        let mut features = FeatureFeed::new(context, feed, exact::scaling::<T>(task, &survey))?;
        let mut k_means = ExactKMeans::new(context, features.bring_and_make(task.geometry.planes())?)?;
        if sizes.boxes {
            k_means.clusters.keep_boxes()?;
        }
        let mut windows = Windows::new(context, writer, sizes.window)?;
        k_means.iterate(windows.labels())?;
        let connected = connect(context, &mut windows, |_, labels| k_means.label(labels))?;
        drop(features);
        summarise(context, &survey, &k_means.clusters, connected.finish(windows)?)
    }
}
