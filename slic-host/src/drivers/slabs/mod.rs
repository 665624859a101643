//! A job from start to end, over slabs in order.

mod connect;
pub(super) mod feed;
mod refine;
pub(super) mod sizing;
pub(super) mod spool;
pub(super) mod survey;
mod wavefront;
mod windows;

use slic_kernels::Buf;
use slic_kernels::features::Levels;
use slic_kernels::update::Sums;

use self::connect::connect;
use self::feed::{FeatureFeed, Feed};
use self::sizing::{Sizer, Sizes, Supplies};
use self::wavefront::Wavefront;
use self::windows::Windows;
use super::summary::{Outcome, conclude, outline};
use super::{Request, Resources};
use crate::plan::{Clustering, Connection, Ending, Recipe, Refinement, Seeds, Task};
use crate::runtime::{Budget, Runtime, Stream};
use crate::stages::Context;
use crate::stages::exact::{self, ExactKMeans};
use crate::stages::facts::Facts;
use crate::stages::fast::{KMeans, Step};
use crate::stages::features::FeatureMaker;
use crate::stages::finish::Provisional;
use crate::stages::refine::Refiner;
use crate::transfer::{Delivery, Writer};
use crate::twins::Vectors;
use crate::{ErrorKind, Output, Result, Summary};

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

/// The passes over the image that a job's progress counts. The survey adds those that its percentiles take.
fn expected_passes(task: &Task<'_>) -> usize {
    let Recipe { looks: _, seeds, clustering, connection, ending, reads_centres: _ } = task.recipe();
    let survey = 1;
    let seeding = match seeds {
        // The census does not report.
        Seeds::Lattice | Seeds::Mask | Seeds::Given => 0,
    };
    let iterations = clustering.len() * task.options.iterations();
    let connecting = match connection {
        Connection::None | Connection::Skimage | Connection::Similar => 1,
    };
    let ending = match ending {
        Ending::Deliver => 0,
        Ending::Settle => 1,
        Ending::Refine => refine::PASSES,
    };
    survey + seeding + iterations + connecting + ending
}

pub(super) fn segment(
    runtime: &Runtime,
    resources: &Resources,
    request: &mut Request<'_>,
    output: &mut Output<'_>,
    fresh: bool,
) -> Result<Summary> {
    let Runtime { stream, pool, .. } = runtime;
    let _synced = stream.sync_on_drop();
    // The memory is planned for an image that has the samples which its description calls missing. Most have none, so
    // the survey first takes the task as it was given.
    let described = request.task()?;
    let as_given = described.as_given();
    let delivery = Delivery::new(stream, output, &described.geometry)?.beside(resources.reserved);
    let supplies = Supplies::new(stream, &described, request, delivery);
    let mut layout = described.layout(None)?;
    let sizer = Sizer::new(stream, &described, &layout, supplies);
    let budget = pool.budget(stream, resources.memory_limit, sizer.whole_bytes())?;
    let mut sizes = sizer.prepare(pool, budget)?;

    let mut task = as_given.as_ref().unwrap_or(&described);
    let monitor = request.watch.monitor_of(stream, task.geometry.voxels());
    monitor.expect(expected_passes(task));
    let mut writer = Writer::new(runtime, output, &task.geometry)?;
    let mut feed = Feed::new(runtime, task, (&mut request.image, request.mask.as_mut()), supplies, sizes)?;
    let mut fallback = as_given.as_ref().map(|_| &described);
    let facts = loop {
        if let Some(facts) = survey::survey(Context::new(runtime, task, &layout, &monitor), &mut feed, fallback.take())?
        {
            break facts;
        }
        monitor.expect(1 + expected_passes(&described) - expected_passes(task));
        task = &described;
        feed.mask_for(task)?;
    };
    if described.masked {
        // A sparse mask can leave fewer seeds, with wider windows.
        layout = task.layout(Some(facts.inside))?;
        sizes = Sizer::new(stream, task, &layout, supplies).prepare(pool, budget)?;
        feed.resize(sizes)?;
    }
    let has_early_passes = sizes.of_early_passes().is_some();
    writer.set_outbox(if has_early_passes { 0 } else { sizes.outbox_voxels(&task.geometry) })?;
    if fresh && !stream.is_host() {
        // Passes that make no labels leave the host time for all the pages.
        let planes = if has_early_passes { task.geometry.planes() } else { 0..sizes.window };
        writer.touch(task.geometry.slab(planes).voxels())?;
    }

    let context = Context { ids: request.ids, ..Context::new(runtime, task, &layout, &monitor) };
    let job = Surveyed { context, resources, facts: &facts, sizes };
    match (task.is_exact(), task.dtype.is_single()) {
        (false, _) => job.run_fast(feed, writer),
        (true, true) => job.run_exact::<f32>(feed, writer),
        (true, false) => job.run_exact::<f64>(feed, writer),
    }
}

/// A job whose samples have been looked at.
#[derive(Clone, Copy)]
struct Surveyed<'a> {
    context: Context<'a>,
    resources: &'a Resources,
    facts: &'a Facts,
    sizes: Sizes,
}

impl<'a> Surveyed<'a> {
    fn windows<'w>(self, writer: Writer<'w>) -> Result<Windows<'a, 'w>> {
        let mut windows = Windows::new(self.context, writer, self.sizes)?;
        match self.context.task.recipe().ending {
            Ending::Deliver => (),
            Ending::Settle | Ending::Refine => windows.reserve_stash(&self.resources.scratch_dir())?,
        }
        Ok(windows)
    }

    fn run_fast(self, mut feed: Feed<'_>, writer: Writer<'_>) -> Result<Summary> {
        let Self { context, facts, sizes, .. } = self;
        let Context { task, layout, .. } = context;
        let Recipe { looks: _, seeds: _, clustering: _, connection: _, ending, reads_centres } = task.recipe();
        let mask_seeds = survey::mask_seeds(context, &mut feed, facts)?;
        let mut windows = self.windows(writer)?;
        let maker = FeatureMaker::fast(context, &[facts], sizes.span_voxels(&task.geometry), true)?;
        let mut features = FeatureFeed::new(context, feed, maker);
        if sizes.is_whole(&task.geometry) {
            // A GPU then has work while the seeding's short kernels are launched.
            features.bring_and_make(task.geometry.planes())?;
        }

        let spare_seeds = if ending == Ending::Refine { mask_seeds.clone() } else { Vec::new() };
        let (wavefront, provisional) = self.cluster(features, &mut windows, mask_seeds, false)?;
        let summary = match ending {
            Ending::Deliver | Ending::Settle => {
                let (mut features, k_means) = wavefront.into_parts();
                let passes = features.feed.image.passes()?;
                drop(features);
                let clusters = k_means.finish()?;
                let count = finish(context, windows, provisional)?;
                let summary = outline(context, facts, Outcome { count, only_grid: clusters.gave_only_the_grid()?[0] });
                let centres = reads_centres.then(|| clusters.read()).transpose()?;
                Summary { passes, ..conclude(context, summary, centres)? }
            }
            Ending::Refine => {
                let refinement = layout.refinement.expect("a job that is refined has a refinement");
                self.refine(refinement, (wavefront, provisional), windows, spare_seeds)?
            }
        };
        let slabs = if sizes.is_whole(&task.geometry) { 1 } else { task.geometry.shape[0].div_ceil(sizes.slab).max(2) };
        Ok(Summary { slabs, ..summary })
    }

    /// Takes fast mode from the seeds to connected labels.
    fn cluster<'f>(
        self,
        features: FeatureFeed<'a, 'f, Levels>,
        windows: &mut Windows<'_, '_>,
        mask_seeds: Vec<[u32; 3]>,
        ignores_colour: bool,
    ) -> Result<(Wavefront<'a, 'f>, Provisional)> {
        let Self { context, facts, sizes, .. } = self;
        let mut k_means = KMeans::new(context, &[facts], sizes.most_steps() > 1)?;
        if ignores_colour {
            k_means.ignore_colour(0);
        }
        if sizes.boxes {
            k_means.keep_boxes()?;
        }
        k_means.seed(&[mask_seeds])?;

        let mut wavefront = Wavefront::new(context, features, k_means)?;
        let early = sizes.of_early_passes();
        if let Some(early) = early {
            windows.vacate()?;
            wavefront.features.resize(early)?;
        }
        for &clustering in context.task.recipe().clustering {
            let steps = Step::of(clustering, context.task);
            match clustering {
                Clustering::ByPosition => {
                    wavefront.run(&steps, Buf::EMPTY)?;
                    wavefront.k_means.settle_mask_seeds()?;
                }
                Clustering::ByColour => {
                    let (early_steps, last_steps) = steps.split_at(steps.len().saturating_sub(sizes.steps));
                    wavefront.run(early_steps, windows.labels())?;
                    if early.is_some() {
                        wavefront.features.resize(sizes)?;
                        windows.occupy()?;
                    }
                    wavefront.run(last_steps, windows.labels())?;
                }
            }
        }
        let sums = wavefront.k_means.last_sums();
        let provisional = connect(context, windows, sums, |planes, labels| wavefront.label(planes, labels))?;
        Ok((wavefront, provisional))
    }

    /// Refines what [`Surveyed::cluster`] has made. `spare_seeds` are the mask's, in case that is too few segments.
    fn refine(
        self,
        refinement: Refinement,
        (mut wavefront, mut provisional): (Wavefront<'a, '_>, Provisional),
        mut windows: Windows<'a, '_>,
        spare_seeds: Vec<[u32; 3]>,
    ) -> Result<Summary> {
        let Self { context, facts, resources, .. } = self;
        if refinement.needs_more_than(provisional.strong) {
            let (features, _) = wavefront.into_parts();
            (wavefront, provisional) = self.cluster(features, &mut windows, spare_seeds, true)?;
        } else {
            drop(spare_seeds);
        }
        let only_grid = wavefront.k_means.gave_only_the_grid()?[0];
        let (mut features, _) = wavefront.into_parts();
        let refiner = Refiner::new(context, &[facts]);
        let (count, centres) =
            refine::finish(refiner, windows, provisional, (&mut features, &resources.scratch_dir()))?;
        let summary = conclude(context, outline(context, facts, Outcome { count, only_grid }), centres)?;
        Ok(Summary { passes: features.feed.image.passes()?, ..summary })
    }

    fn run_exact<T: Vectors>(self, feed: Feed<'_>, writer: Writer<'_>) -> Result<Summary> {
        let Self { context, facts, sizes, .. } = self;
        // Exact mode places its own seeds, and `connect` and `finish` follow the rest.
        let Recipe { looks: _, seeds: _, clustering, connection: _, ending: _, reads_centres } = context.task.recipe();
        let mut features = FeatureFeed::new(context, feed, exact::feature_maker::<T>(context, &[facts])?);
        let mut k_means = ExactKMeans::new(context, features.bring_and_make(context.task.geometry.planes())?)?;
        if sizes.boxes {
            k_means.clusters.keep_boxes()?;
        }
        let mut windows = self.windows(writer)?;
        for &clustering in clustering {
            k_means.iterate(clustering, windows.labels())?;
        }
        let provisional = connect(context, &mut windows, Sums::NONE, |_, labels| k_means.label(labels))?;
        drop(features);
        let count = finish(context, windows, provisional)?;
        let only_grid = k_means.clusters.gave_only_the_grid()?[0];
        let summary = outline(context, facts, Outcome { count, only_grid });
        conclude(context, summary, reads_centres.then(|| k_means.clusters.read()).transpose()?)
    }
}

/// Returns the number of connected labels, once the output has them all.
fn finish(context: Context<'_>, windows: Windows<'_, '_>, provisional: Provisional) -> Result<u32> {
    match context.task.recipe().ending {
        Ending::Deliver => windows.close(provisional.strong),
        Ending::Settle | Ending::Refine => windows.finish(provisional),
    }
}
