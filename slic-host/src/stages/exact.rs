//! Exact mode's k-means. It sums each cluster in raster order, so its one block is the whole image.

use slic_kernels::features::Rescale;
use slic_kernels::geometry::{Dims, each_axis};
use slic_kernels::metric::Exact;
use slic_kernels::ordered::{BoundingBoxes, OrderedUpdate, RunningSums};
use slic_kernels::real::Real;
use slic_kernels::update::{Spread, Sums};
use slic_kernels::{Buf, NONE};

use super::assign::Listed;
use super::centres::{Clusters, ColourScale, Lengths, Units};
use super::facts::Facts;
use super::features::{FeatureMaker, Prepared};
use super::{Context, exact_seeds};
use crate::plan::{Clustering, Layout, Plan, Seeding, Task};
use crate::runtime::{Arena, Lease, Stream};
use crate::twins::Vectors;
use crate::{Result, Stage};

/// A warp adds up this many voxels of a cluster's box in one launch, which takes an H100 some 40 ms. A display's
/// watchdog ends a launch after two seconds.
const LAUNCH_VOXELS: u32 = 1 << 20;

/// Exact mode's maker of features, for the facts of each of the stream's frames.
pub(crate) fn feature_maker<'a, T: Real>(
    context: Context<'a>,
    frames: &[&Facts],
) -> Result<FeatureMaker<'a, Rescale<T>>> {
    let task = context.task;
    let ratio = T::of(1.0 / task.compactness);
    let raw = Rescale {
        gain: 1.0 / task.dtype.full_scale(),
        floor: if task.dtype.kind().is_signed() { -1.0 } else { f64::NEG_INFINITY },
        low: T::ZERO,
        span: T::ONE,
        ratio: if task.blur.is_none() { ratio } else { T::ONE },
    };
    let scaling = |facts: &&Facts| {
        let low = raw.as_float(facts.range.0);
        let high = raw.as_float(facts.range.1);
        Rescale { low, span: if high == low { T::ONE } else { high - low }, ..raw }
    };
    let scalings = Vec::from_iter(frames.iter().map(scaling));
    FeatureMaker::new(context, &scalings, Some(ratio), task.geometry.voxels() as usize, true)
}

/// What a GPU needs to add up the clusters in order.
pub(crate) struct BoxScratch<T> {
    boxes: Buf<u32>,
    running: RunningSums<T>,
    /// The voxels of a box for each launch, and the launches that the largest box needs.
    stretch: u32,
    launches: u32,
}

impl<T: Real> BoxScratch<T> {
    pub fn new(arena: &mut Arena, stream: &Stream, Plan { task, layout, grid }: Plan<'_>) -> Self {
        let stretch = if stream.tuning.short_launches { 64 } else { LAUNCH_VOXELS };
        let window = Dims(each_axis(|axis| task.geometry.shape[axis].min(2 * layout.reach()[axis] + 1)));
        let launches = if grid { window.wide_voxels().div_ceil(stretch.into()) as u32 } else { 1 };
        let running = RunningSums {
            sums: arena.buffer_if(launches > 1, (3 + task.channels()) * layout.centres),
            counts: arena.buffer_if(launches > 1, layout.centres),
            start: 0,
            end: NONE,
        };
        Self { boxes: arena.buffer_if(grid, 6 * layout.centres), running, stretch, launches }
    }
}

fn lengths(_: &Task<'_>, layout: &Layout, step: f64) -> Lengths {
    let step_term = 1.0 / f64::from((step as f32).squared());
    Lengths { spacing: layout.spacing, step_term, unit_offset: layout.spacing.map(|spacing| step / spacing) }
}

pub(crate) struct ExactKMeans<'a, T: Real> {
    pub clusters: Clusters<'a, Exact<T>>,
    image: Prepared<T>,
    boxes: Lease<BoxScratch<T>>,
}

impl<'a, T: Vectors> ExactKMeans<'a, T> {
    /// Places the centres.
    pub fn new(context: Context<'a>, image: Prepared<T>) -> Result<Self> {
        let Context { runtime, stream, task, layout, .. } = context;
        let seeds = match layout.seeding {
            Seeding::Mask => {
                // The lists of voxels take no more than the labels and pieces that the plan has room for later.
                runtime.pool.make_room(stream, 12 * task.geometry.voxels());
                Some(exact_seeds::of_frames(context, image.mask)?)
            }
            _ => None,
        };
        let seeds_of = |frame: usize| seeds.as_ref().map(|seeds| &seeds[frame % seeds.len()]);
        let units = |frame: usize| Units {
            colour_scale: ColourScale { offset: 0.0, gain: task.compactness },
            step: seeds_of(frame).map_or(context.layout_of(frame).scale.step, |seeds| seeds.step),
        };
        let metric = Exact {
            spacing: [T::ONE; 3],
            reach: [T::ZERO; 3],
            spatial_weight: T::ONE,
            use_colour: true,
            slic_zero: task.options.slic_zero,
        };
        let clusters = Clusters::new(context, metric, lengths, (0..stream.frames() as usize).map(units).collect())?;
        match (layout.seeding, &seeds) {
            (Seeding::Lattice(lattice), _) => clusters.seed_lattice(lattice)?,
            (_, Some(seeds)) => clusters.seed_at(|frame| seeds[frame % seeds.len()].positions.iter().copied())?,
            _ => drop(clusters.seed_given()?),
        }
        clusters.link(Stage::Seed)?;
        Ok(Self { clusters, image, boxes: runtime.lease(|arena| BoxScratch::new(arena, stream, context.plan()))? })
    }

    /// Takes a run of iterations, but for the last assignment of all.
    pub fn iterate(&mut self, clustering: Clustering, labels: Buf<u32>) -> Result<()> {
        let Context { stream, task, .. } = self.clusters.context;
        let iterations = match clustering {
            Clustering::ByPosition => task.options.max_num_iter,
            Clustering::ByColour => task.options.max_num_iter - 1,
        };
        self.clusters.metric.use_colour = clustering == Clustering::ByColour;
        // A voxel that no centre covers keeps its label.
        stream.fill(labels, 0xff)?;
        for _ in 0..iterations {
            self.assign(labels)?;
            self.update(labels)?;
        }
        Ok(())
    }

    /// The last assignment.
    pub fn label(&self, labels: Buf<u32>) -> Result<()> {
        self.assign(labels)?;
        self.clusters.drop_boxes();
        self.clusters.probe(self.clusters.centres.heads, self.image)?;
        if self.clusters.context.task.keep_centres { self.update(labels) } else { Ok(()) }
    }

    fn assign(&self, labels: Buf<u32>) -> Result<()> {
        let listed =
            Listed { heads: self.clusters.centres.heads, colour_weight: self.clusters.metric.use_colour.into() };
        self.clusters.assign(listed, self.image, labels, Sums::NONE)?;
        self.clusters.context.monitor.advance(Stage::Assign, labels.len())
    }

    fn update(&self, labels: Buf<u32>) -> Result<()> {
        let Clusters { context: Context { stream, monitor, .. }, centres, metric, spreads, .. } = self.clusters;
        let Prepared { area, features, .. } = self.image;
        let BoxScratch { boxes, running, stretch, launches } = *self.boxes;
        let clusters = BoundingBoxes { labels, dims: area.dims, boxes };
        stream.fill(clusters.boxes, 0xff)?;
        stream.run(clusters)?;
        for launch in 0..launches {
            if launch > 0 {
                monitor.pulse(Stage::Update)?;
            }
            // A voxel that keeps an old label can make a box larger than a window, so the last launch has no end.
            let end = if launch + 1 < launches { (launch + 1) * stretch } else { NONE };
            let running = RunningSums { start: launch * stretch, end, ..running };
            stream.run(OrderedUpdate { clusters, features, centres, running })?;
        }
        if metric.slic_zero && metric.use_colour {
            stream.map(Spread { features, labels, colours: centres.colours, spreads })?;
        }
        self.clusters.link(Stage::Update)
    }
}
