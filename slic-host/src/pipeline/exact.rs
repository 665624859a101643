//! Exact mode's iterations, which hold the whole image.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::features::Rescale;
use slic_kernels::metric::Exact;
use slic_kernels::ordered::{Bound, OrderedUpdate};
use slic_kernels::real::Real;
use slic_kernels::update::{Spread, Sums};

use super::cluster::{Clusters, ColourScale, Outcome};
use super::features::{FeatureFeed, Prepared};
use super::feed::Feed;
use super::store::Store;
use super::survey::Survey;
use super::windows::{Labeller, Windows};
use super::{Context, connect, exact_seeds};
use crate::backend::Vectors;
use crate::layout::{Scale, Seeding};
use crate::{Result, Stage};

fn rescale<T: Real>(context: Context<'_>, survey: &Survey, ratio: T) -> Rescale<T> {
    let dtype = context.task.dtype;
    let floor = if dtype.kind().is_signed() { -1.0 } else { f64::NEG_INFINITY };
    let raw = Rescale { gain: 1.0 / dtype.full_scale(), floor, low: T::ZERO, span: T::ONE, ratio };
    let (low, high) = (raw.as_float(survey.range.0), raw.as_float(survey.range.1));
    Rescale { low, span: if high == low { T::ONE } else { high - low }, ..raw }
}

pub(super) fn segment<'a, T: Vectors>(
    context: Context<'a>,
    feed: Feed<'a>,
    survey: &Survey,
    store: &mut Store<'_>,
) -> Result<Outcome> {
    let Context { queue, task, layout, .. } = context;
    let ratio = T::of(1.0 / task.compactness);
    let scaling = rescale(context, survey, if task.blur.halo().is_some() { T::ONE } else { ratio });
    let (mut features, mut whole) = (FeatureFeed::new(context, feed, scaling, Some(ratio))?, None);
    features.sweep(task.geometry.planes(), |prepared| {
        whole = Some(prepared);
        Ok(())
    })?;
    let image = whole.expect("a sweep over an image visits it");

    let seeds = match layout.seeding {
        Seeding::Mask => Some(exact_seeds::spread(context, &queue.read(image.mask.0)?)?),
        _ => None,
    };
    let scale = Scale { step: seeds.as_ref().map_or(layout.scale.step, |seeds| seeds.step), ..layout.scale };
    let spatial_weight = T::of(1.0 / f64::from((scale.step as f32).squared()));
    let (spacing, reach) = (layout.spacing.map(T::of), scale.window.map(|window| T::of_int(2 * window as i32)));
    let metric = Exact { spacing, reach, spatial_weight, use_colour: true, slic_zero: task.options.slic_zero };
    let unit_offset = layout.spacing.map(|spacing| scale.step / spacing);
    let clusters = Clusters::new(context, metric, unit_offset, ColourScale { offset: 0.0, gain: task.compactness })?;
    match (layout.seeding, &seeds) {
        (Seeding::Lattice(lattice), _) => clusters.seed_lattice(lattice)?,
        (_, Some(seeds)) => clusters.seed_at(seeds.positions.iter().copied())?,
        _ => drop(clusters.seed_given()?),
    }
    clusters.link(Stage::Seed)?;

    let mut windows = Windows::new(context, store)?;
    let mut run = Run { context, clusters, image, labels: windows.labels() };
    if seeds.is_some() {
        run.iterate(task.options.max_num_iter, false)?;
    }
    run.iterate(task.options.max_num_iter - 1, true)?;
    let count = connect::connect(context, &mut windows, &mut run)?;
    run.clusters.outcome(count, scale)
}

struct Run<'a, T: Real> {
    context: Context<'a>,
    clusters: Clusters<'a, Exact<T>>,
    image: Prepared<T>,
    labels: Buf<u32>,
}

impl<T: Vectors> Run<'_, T> {
    /// Starts with no voxel labelled.
    fn iterate(&mut self, iterations: usize, use_colour: bool) -> Result<()> {
        self.clusters.metric.use_colour = use_colour;
        self.context.queue.fill(self.labels, 0xff)?;
        (0..iterations).try_for_each(|_| self.assign().and_then(|()| self.update()))
    }

    fn assign(&self) -> Result<()> {
        self.clusters.assign(self.image, self.labels, Sums::NONE)?;
        self.context.monitor.advance(Stage::Assign, self.labels.len())
    }

    fn update(&self) -> Result<()> {
        let (queue, labels, Prepared { slab, features, .. }) = (self.context.queue, self.labels, self.image);
        let Clusters { centres, metric, spreads, .. } = self.clusters;
        let bound = Bound { labels, dims: slab.dims, boxes: queue.filled("boxes", 6 * centres.records.len(), 0xff)? };
        queue.run(bound)?;
        queue.run(OrderedUpdate { bound, features, centres })?;
        if metric.slic_zero && metric.use_colour {
            queue.map(Spread { features, labels, colours: centres.colours, spreads })?;
        }
        self.clusters.link(Stage::Update)
    }
}

impl<T: Vectors> Labeller for Run<'_, T> {
    fn label_count(&self) -> usize {
        self.clusters.centres.records.len()
    }

    fn label(&mut self, _: Range<u32>, _: Buf<u32>) -> Result<()> {
        let task = self.context.task;
        self.assign()?;
        if task.options.max_num_iter > 1 {
            self.clusters.probe(self.image)?;
        }
        if task.keep_centres { self.update() } else { Ok(()) }
    }
}
