//! Fast mode's iterations. Each is a sweep over the slabs that adds to integer sums, so slabs change nothing.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::features::{LAB_SPAN, LEVELS, Levels};
use slic_kernels::geometry::each_axis;
use slic_kernels::metric::Fast;
use slic_kernels::seed::{GAP_SCALE, Gaps};
use slic_kernels::update::{MeanColours, Spread, Sums, Update};

use super::cluster::{Clusters, ColourScale, Outcome};
use super::features::{FeatureFeed, Prepared};
use super::feed::Feed;
use super::store::Store;
use super::survey::Survey;
use super::windows::{Labeller, Windows};
use super::{Context, connect, mask_seeds, similar};
use crate::layout::{Scale, Seeding, largest};
use crate::{Merge, Result, Stage};

pub(super) fn segment<'a>(
    context: Context<'a>,
    feed: Feed<'a>,
    survey: &Survey,
    store: &mut Store<'_>,
) -> Result<Outcome> {
    let mut windows = Windows::new(context, store)?;
    let mut run = Run::new(context, feed, survey, windows.labels())?;
    let scale = run.cluster()?;
    let count = match context.task.options.merge {
        Merge::Skimage => connect::connect(context, &mut windows, &mut run)?,
        Merge::Similar => similar::connect(context, &mut windows, &mut run)?,
    };
    if context.task.keep_centres {
        run.update()?;
    }
    run.clusters.outcome(count, scale)
}

pub(super) struct Run<'a> {
    context: Context<'a>,
    pub features: FeatureFeed<'a, Levels>,
    clusters: Clusters<'a, Fast>,
    sums: Sums,
    /// Room for the labels of a chunk.
    labels: Buf<u32>,
    /// The spacing's unit in the metric: a power of two, so that it rounds nothing.
    unit: f64,
    colour_gain: f64,
}

fn power_of_two_near(value: f64) -> f64 {
    f64::from_bits(value.clamp(1e-300, 1e300).to_bits() & f64::INFINITY.to_bits())
}

impl<'a> Run<'a> {
    fn new(context: Context<'a>, feed: Feed<'a>, survey: &Survey, labels: Buf<u32>) -> Result<Self> {
        let Context { queue, task, layout, .. } = context;
        let ((low, high), channels) = (survey.range, task.geometry.channels);
        let gain = power_of_two_near(low.abs().max(high.abs())).recip();
        let inverse_span = if low < high { (high * gain - low * gain).recip() } else { 0.0 };
        let (offset, span) = match (task.lab, survey.unscaled) {
            (true, _) => (-f64::from(LAB_SPAN) / 2.0, LAB_SPAN.into()),
            (false, true) => (low, (high - low).min(f64::MAX)),
            (false, false) => (0.0, 1.0),
        };
        let colour_scale = ColourScale { offset, gain: span / f64::from(LEVELS) };

        let spacing = each_axis(|axis| if task.geometry.shape[axis] > 1 { layout.spacing[axis] } else { 0.0 });
        let unit = power_of_two_near(largest(spacing).max(1e-12));
        let spacing = spacing.map(|spacing| (spacing / unit).max(1e-15));
        let reach = layout.scale.window.map(|window| 2 * window as i32);
        let metric =
            Fast { spacing: spacing.map(|spacing| spacing as f32), reach, colour_weight: 0.0, step_squared: 1.0 };
        Ok(Self {
            context,
            features: FeatureFeed::new(context, feed, Levels { gain, low: low * gain, inverse_span }, None)?,
            clusters: Clusters::new(context, metric, spacing.map(f64::recip), colour_scale)?,
            sums: Sums {
                values: queue.filled("sums", layout.centres * (Sums::COLOURS + channels as usize), 0)?,
                channels,
            },
            labels,
            unit,
            colour_gain: colour_scale.gain,
        })
    }

    /// Brings colour into the metric, from the next link or update on.
    fn weigh_colour(&mut self, step: f64) {
        let (step, metric) = (step / self.unit, &mut self.clusters.metric);
        // The bounds keep distances finite and normal. Past them one of the two terms has no effect anyway.
        let weight = (self.colour_gain * step / self.context.task.compactness).powi(2).min(1e18);
        metric.colour_weight = if weight < 1e-30 { 0.0 } else { weight as f32 };
        metric.step_squared = step.powi(2).clamp(1e-20, 1e30) as f32;
    }

    /// Seeds the centres and runs all but the last assignment.
    fn cluster(&mut self) -> Result<Scale> {
        let Context { task, layout, .. } = self.context;
        let (mut scale, iterations) = (layout.scale, task.options.max_num_iter);
        let mut coloured = false;
        match layout.seeding {
            Seeding::Lattice(lattice) => self.clusters.seed_lattice(lattice)?,
            Seeding::Given => coloured = self.clusters.seed_given()?,
            Seeding::Mask => {
                self.clusters.seed_at(mask_seeds::spread(self.context, &mut self.features.feed)?.into_iter())?;
                self.clusters.link(Stage::Seed)?;
                for _ in 0..iterations {
                    self.accumulate(false)?;
                    self.update()?;
                }
                if scale.size.is_none() {
                    scale.step = self.mean_gap()?.unwrap_or(scale.step);
                }
                coloured = true;
            }
        }
        // Centres with no colour yet are all equally far from a voxel's, so the first assignment goes by position.
        if coloured {
            self.weigh_colour(scale.step);
        }
        self.clusters.link(Stage::Seed)?;
        for _ in 1..iterations {
            self.accumulate(task.options.slic_zero)?;
            self.weigh_colour(scale.step);
            self.update()?;
        }
        Ok(scale)
    }

    /// Assigns every voxel and adds it to the sums. For SLICO it then raises the spreads.
    fn accumulate(&mut self, slic_zero: bool) -> Result<()> {
        let Self { context: Context { queue, task, layout, plan, monitor, .. }, ref clusters, sums, labels, .. } =
            *self;
        let kept = if slic_zero && plan.whole { labels } else { Buf::EMPTY };
        self.features.sweep(task.geometry.planes(), |prepared| {
            clusters.assign(prepared, kept, sums)?;
            monitor.advance(Stage::Assign, prepared.features.voxels)
        })?;
        if !slic_zero {
            return Ok(());
        }
        let colours = queue.buffer("next colours", clusters.centres.colours.len())?;
        queue.map(MeanColours { sums, colours, clusters: layout.centres })?;
        self.features.sweep(task.geometry.planes(), |prepared| {
            let labels = labels.part(0, prepared.features.voxels);
            if !plan.whole {
                clusters.assign(prepared, labels, Sums::NONE)?;
            }
            queue.map(Spread { features: prepared.features, labels, colours, spreads: clusters.spreads })?;
            monitor.advance(Stage::Update, 0)
        })
    }

    fn update(&self) -> Result<()> {
        self.context.queue.map(Update { link: self.clusters.unlink()?, sums: self.sums })?;
        self.context.monitor.spent(Stage::Update)
    }

    /// scikit-image's step under a mask: the largest mean offset, along any axis, from a centre to the nearest other.
    fn mean_gap(&self) -> Result<Option<f64>> {
        let Context { queue, layout, .. } = self.context;
        let margins = [layout.scale.gap.map(|gap| (1.25 * gap).ceil() as i32), self.clusters.search.far];
        let sums = queue.filled("gaps", 4, 0)?;
        queue.map(Gaps { centres: self.clusters.centres, margins, sums })?;
        let sums = queue.read(sums)?;
        let gap = largest(each_axis(|axis| sums[axis] as f64)) / (sums[3] as f64 * f64::from(GAP_SCALE));
        Ok((gap > 0.0).then_some(gap))
    }
}

impl Labeller for Run<'_> {
    fn label_count(&self) -> usize {
        self.clusters.centres.label_count()
    }

    fn label(&mut self, planes: Range<u32>, labels: Buf<u32>) -> Result<()> {
        let (Context { task, monitor, .. }, clusters) = (self.context, &self.clusters);
        let (sums, mut done) = (if task.keep_centres { self.sums } else { Sums::NONE }, 0);
        self.features.sweep(planes, |prepared: Prepared<f32>| {
            clusters.assign(prepared, labels.part(done, prepared.features.voxels), sums)?;
            done += prepared.features.voxels;
            if task.options.max_num_iter > 1 {
                clusters.probe(prepared)?;
            }
            monitor.advance(Stage::Assign, prepared.features.voxels)
        })
    }
}
