//! Exact mode's k-means. It sums each cluster in raster order, so its one block is the whole image.

use slic_kernels::Buf;
use slic_kernels::features::Rescale;
use slic_kernels::metric::Exact;
use slic_kernels::ordered::{BoundingBoxes, OrderedUpdate};
use slic_kernels::real::Real;
use slic_kernels::update::{Spread, Sums};

use super::assign::Listed;
use super::centres::{Clusters, ColourScale};
use super::features::Prepared;
use super::survey::Survey;
use super::{Context, exact_seeds};
use crate::plan::{Plan, Seeding, Task};
use crate::runtime::{Arena, Lease, Vectors};
use crate::{Result, Stage};

/// How samples become features, and what the blur then multiplies by.
pub(crate) fn scaling<T: Real>(task: &Task<'_>, survey: &Survey) -> (Rescale<T>, Option<T>) {
    let ratio = T::of(1.0 / task.compactness);
    let floor = if task.dtype.kind().is_signed() { -1.0 } else { f64::NEG_INFINITY };
    let gain = 1.0 / task.dtype.full_scale();
    let raw =
        Rescale { gain, floor, low: T::ZERO, span: T::ONE, ratio: if task.blur.is_none() { ratio } else { T::ONE } };
    let (low, high) = (raw.as_float(survey.range.0), raw.as_float(survey.range.1));
    (Rescale { low, span: if high == low { T::ONE } else { high - low }, ..raw }, Some(ratio))
}

pub(crate) struct BoxScratch(Buf<u32>);

impl BoxScratch {
    pub fn new(arena: &mut Arena, plan: Plan<'_>) -> Self {
        Self(arena.buffer_if(plan.grid, 6 * plan.layout.centres))
    }
}

pub(crate) struct ExactKMeans<'a, T: Real> {
    pub clusters: Clusters<'a, Exact<T>>,
    image: Prepared<T>,
    boxes: Lease<BoxScratch>,
}

impl<'a, T: Vectors> ExactKMeans<'a, T> {
    /// Places the centres.
    pub fn new(context: Context<'a>, image: Prepared<T>) -> Result<Self> {
        let Context { runtime, stream, task, layout, .. } = context;
        let seeds = match layout.seeding {
            Seeding::Mask => {
                // The lists of voxels take no more than the labels and pieces that the plan has room for later.
                runtime.pool.make_room(stream, 12 * task.geometry.voxels());
                Some(exact_seeds::spread(context, &stream.bus().read(image.mask.0)?)?)
            }
            _ => None,
        };
        let step = seeds.as_ref().map_or(layout.scale.step, |seeds| seeds.step);
        let spatial_weight = T::of(1.0 / f64::from((step as f32).squared()));
        let (spacing, reach) = (layout.spacing.map(T::of), layout.reach().map(|reach| T::of_int(reach as i32)));
        let metric = Exact { spacing, reach, spatial_weight, use_colour: true, slic_zero: task.options.slic_zero };
        let (unit_offset, gain) = (layout.spacing.map(|spacing| step / spacing), task.compactness);
        let mut clusters = Clusters::new(context, metric, unit_offset, ColourScale { offset: 0.0, gain })?;
        clusters.scale.step = step;
        match (layout.seeding, &seeds) {
            (Seeding::Lattice(lattice), _) => clusters.seed_lattice(lattice)?,
            (_, Some(seeds)) => clusters.seed_at(seeds.positions.iter().copied())?,
            _ => drop(clusters.seed_given()?),
        }
        clusters.link(Stage::Seed)?;
        Ok(Self { clusters, image, boxes: runtime.lease(|arena| BoxScratch::new(arena, context.plan()))? })
    }

    /// Runs all but the last assignment. A mask's seeds are first spread by position alone.
    pub fn iterate(&mut self, labels: Buf<u32>) -> Result<()> {
        let Context { stream, task, layout, .. } = self.clusters.context;
        let by_position = matches!(layout.seeding, Seeding::Mask).then_some((task.options.max_num_iter, false));
        for (iterations, use_colour) in by_position.into_iter().chain([(task.options.max_num_iter - 1, true)]) {
            self.clusters.metric.use_colour = use_colour;
            // A voxel that no centre covers keeps its label.
            stream.fill(labels, 0xff)?;
            (0..iterations).try_for_each(|_| self.assign(labels).and_then(|()| self.update(labels)))?;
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
        let Clusters { context: Context { stream, .. }, centres, metric, spreads, .. } = self.clusters;
        let Prepared { area, features, .. } = self.image;
        let clusters = BoundingBoxes { labels, dims: area.dims, boxes: self.boxes.0 };
        stream.fill(clusters.boxes, 0xff)?;
        stream.run(clusters)?;
        stream.run(OrderedUpdate { clusters, features, centres })?;
        if metric.slic_zero && metric.use_colour {
            stream.map(Spread { features, labels, colours: centres.colours, spreads })?;
        }
        self.clusters.link(Stage::Update)
    }
}
