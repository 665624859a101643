//! Fast mode's k-means. A [`Step`] visits every block and adds to integer sums, so the blocks' order changes nothing.
//!
//! A step then *concludes* for all centres at once, or for those in some layers of cells as soon as no block that they
//! cover is left. Centres that have moved are listed in the other of two sets of cells, so the next step can begin behind
//! this one. The number of moves so far is a centre's *generation*, and its parity says which set lists it.

mod in_blocks;

use std::cell::Cell;
use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::features::{LAB_SPAN, LEVELS, Levels};
use slic_kernels::geometry::each_axis;
use slic_kernels::lattice::LatticeSums;
use slic_kernels::metric::Fast;
use slic_kernels::seed::{GAP_SCALE, Gaps};
use slic_kernels::update::{InCells, MeanColours, MoveColours, Spread, Sums, Update};

use super::Context;
use super::assign::Listed;
use super::centres::{Clusters, ColourScale, Lengths, Units};
use super::facts::Facts;
use super::features::Prepared;
use crate::plan::{Clustering, Connection, Layout, Plan, Seeding, Task, largest};
use crate::runtime::{Arena, Lease};
use crate::{Result, Stage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Assigns each voxel and adds it to the sums. It concludes by moving the centres to their means.
    Move,
    /// The first half of a SLICO iteration: the same, but it concludes by noting the mean colours.
    Recolour,
    /// The second half: raises each cluster's spread about that colour. It concludes by moving the centres.
    Spread,
    /// The last assignment, which gives labels.
    Label,
}

impl Step {
    /// The steps of a run of iterations.
    pub fn of(clustering: Clustering, task: &Task<'_>) -> Vec<Self> {
        let iterations = task.options.iterations();
        match clustering {
            Clustering::ByPosition => vec![Self::Move; iterations],
            Clustering::ByColour => {
                let iteration: &[_] =
                    if task.options.slic_zero { &[Self::Recolour, Self::Spread] } else { &[Self::Move] };
                [&iteration.repeat(iterations - 1)[..], &[Self::Label]].concat()
            }
        }
    }

    pub fn moves(self) -> bool {
        matches!(self, Self::Move | Self::Spread)
    }
}

pub(crate) struct SumScratch {
    sums: Sums,
    /// SLICO's next colours, or empty.
    next_colours: Buf<f32>,
    /// The second set of cells, if steps follow each other closely.
    other_heads: Buf<u32>,
    gaps: Buf<u64>,
    /// The weight of colour, for frames that share their launches.
    colour_weight: Buf<f32>,
}

impl SumScratch {
    pub fn new(arena: &mut Arena, Plan { task, layout, .. }: Plan<'_>, overlapping: bool) -> Self {
        let values = arena.buffer(layout.centres * (Sums::COLOURS + task.channels()));
        Self {
            sums: Sums { values, channels: task.geometry.channels },
            next_colours: arena.buffer_if(task.options.slic_zero, layout.centres * task.channels()),
            other_heads: arena.buffer_if(overlapping, layout.cells.dims.voxels()),
            gaps: arena.buffer_if(task.masked, 4),
            colour_weight: arena.buffer(1),
        }
    }
}

fn power_of_two_near(value: f64) -> f64 {
    f64::from_bits(value.clamp(1e-300, 1e300).to_bits() & f64::INFINITY.to_bits())
}

/// How the samples of a range become features.
pub(super) fn levels((low, high): (f64, f64)) -> Levels {
    let gain = power_of_two_near(low.abs().max(high.abs())).recip();
    let inverse_span = if low < high { (high * gain - low * gain).recip() } else { 0.0 };
    Levels { gain, low: low * gain, inverse_span }
}

/// How features become the colours that the caller sees.
pub(crate) fn colour_scale(task: &Task<'_>, facts: &Facts) -> ColourScale {
    let (low, high) = facts.range;
    // Features are weighted against the greatest weight, so that they stay within their levels.
    let weight = task.options.greatest_weight();
    let (offset, span) = match (task.lab, facts.unscaled) {
        (true, _) => (-f64::from(LAB_SPAN) / 2.0 * weight, LAB_SPAN.into()),
        (false, true) => (low, (high - low).min(f64::MAX)),
        (false, false) => (0.0, 1.0),
    };
    ColourScale { offset, gain: span / f64::from(LEVELS) * weight }
}

/// The step that the sums of [`Gaps`] give.
pub(crate) fn step_of_gaps(layout: &Layout, sums: &[u64]) -> f64 {
    let gap = largest(each_axis(|axis| sums[axis] as f64)) / (sums[3] as f64 * f64::from(GAP_SCALE));
    if gap > 0.0 { gap } else { layout.scale.step }
}

/// A layout's spacing, with 0 along an axis of one voxel, and its unit in the metric: a power of two, so that it rounds
/// nothing.
fn spacing_and_unit(task: &Task<'_>, layout: &Layout) -> ([f64; 3], f64) {
    let spacing = each_axis(|axis| if task.geometry.shape[axis] > 1 { layout.spacing[axis] } else { 0.0 });
    (spacing, power_of_two_near(largest(spacing).max(1e-12)))
}

fn lengths(task: &Task<'_>, layout: &Layout, step: f64) -> Lengths {
    let (spacing, unit) = spacing_and_unit(task, layout);
    let spacing = spacing.map(|spacing| (spacing / unit).max(1e-15));
    Lengths { spacing, step_term: (step / unit).powi(2).clamp(1e-20, 1e30), unit_offset: spacing.map(f64::recip) }
}

pub(crate) struct KMeans<'a> {
    clusters: Clusters<'a, Fast>,
    scratch: Lease<SumScratch>,
    /// The cells of even and of odd generations, counted from the last time that all centres had one.
    heads: [Buf<u32>; 2],
    /// Each frame's, unless colour never counts in it.
    compactness: Vec<Option<f64>>,
    /// Whether generation 0 is the seeds, and they were weighed without colour.
    colourless: Cell<bool>,
}

impl<'a> KMeans<'a> {
    /// For the facts of each of the stream's frames.
    pub fn new(context: Context<'a>, frames: &[&Facts], overlapping: bool) -> Result<Self> {
        let Context { runtime, stream, task, .. } = context;
        let units = |(frame, facts): (usize, &&Facts)| Units {
            colour_scale: colour_scale(task, facts),
            step: context.layout_of(frame).scale.step,
        };
        let metric = Fast { spacing: [1.0; 3], reach: [0; 3], colour_weight: 0.0, step_squared: 1.0 };
        let clusters = Clusters::new(context, metric, lengths, frames.iter().enumerate().map(units).collect())?;
        let scratch = runtime.lease(|arena| SumScratch::new(arena, context.plan(), overlapping))?;
        stream.fill(scratch.sums.values, 0)?;
        stream.fill(scratch.other_heads, 0xff)?;
        let heads = [clusters.centres.heads, scratch.other_heads];
        let compactness = frames.iter().map(|facts| Some(facts.compactness)).collect();
        Ok(Self { heads, clusters, scratch, compactness, colourless: Cell::new(false) })
    }

    /// Has a frame cluster by position alone. This comes before the seeds are placed.
    pub fn ignore_colour(&mut self, frame: usize) {
        self.compactness[frame] = None;
    }

    /// See [`Clusters::keep_boxes`].
    pub fn keep_boxes(&mut self) -> Result<()> {
        self.clusters.keep_boxes()
    }

    /// Places the centres. Those of a mask are at the `mask_seeds` of their frame, or at the only ones, and
    /// [`Clustering::ByPosition`] and [`KMeans::settle_mask_seeds`] must follow.
    pub fn seed(&mut self, mask_seeds: &[Vec<[u32; 3]>]) -> Result<()> {
        let seeding = self.clusters.context.layout.seeding;
        let of_mask = |frame: usize| mask_seeds[frame % mask_seeds.len()].iter().map(|seed| seed.map(f64::from));
        match seeding {
            Seeding::Lattice(lattice) => self.clusters.seed_lattice(lattice)?,
            Seeding::Given if self.clusters.seed_given()? => self.weigh_colour()?,
            Seeding::Given => (),
            Seeding::Mask => self.clusters.seed_at(of_mask)?,
        }
        // Centres with no colour yet are all equally far from a voxel's, so the first assignment goes by position.
        self.clusters.link(Stage::Seed)?;
        self.colourless.set(self.clusters.metric.colour_weight == 0.0);
        if matches!(seeding, Seeding::Mask) { Ok(()) } else { self.weigh_colour() }
    }

    /// Takes scikit-image's step under a mask: the largest mean offset, along any axis, from a centre to the nearest
    /// other. Colour counts from here on.
    pub fn settle_mask_seeds(&mut self) -> Result<()> {
        let context @ Context { stream, layout, .. } = self.clusters.context;
        if layout.scale.size.is_none() {
            let gaps = self.gaps();
            stream.fill(gaps.sums, 0)?;
            stream.map(gaps)?;
            for (frame, sums) in stream.bus().read(gaps.sums)?.chunks(gaps.sums.len()).enumerate() {
                self.clusters.units[frame].step = step_of_gaps(context.layout_of(frame), sums);
            }
            self.clusters.take_steps()?;
        }
        self.weigh_colour()?;
        self.colourless.set(false);
        self.clusters.link(Stage::Seed)
    }

    fn gaps(&self) -> Gaps {
        let Clusters { centres, common, .. } = &self.clusters;
        Gaps { centres: *centres, margins: [common.gap_margin, common.search.far], sums: self.scratch.gaps }
    }

    /// What a frame's metric multiplies squared differences of levels by.
    fn colour_weight(&self, frame: usize) -> f32 {
        let Some(compactness) = self.compactness[frame] else { return 0.0 };
        let context = self.clusters.context;
        let Units { colour_scale, step } = self.clusters.units[frame];
        let (_, unit) = spacing_and_unit(context.task, context.layout_of(frame));
        // The bounds keep distances finite and normal. Past them one of the two terms has no effect anyway.
        let weight = (colour_scale.gain * (step / unit) / compactness).powi(2).min(1e18);
        if weight < 1e-30 { 0.0 } else { weight as f32 }
    }

    /// Brings colour into the metric, from the next link or move on.
    fn weigh_colour(&mut self) -> Result<()> {
        let weights = Vec::from_iter((0..self.compactness.len()).map(|frame| self.colour_weight(frame)));
        let bus = self.clusters.context.stream.bus();
        self.clusters.colour_weights = bus.own_values(&weights, self.scratch.colour_weight)?;
        // The frame in which colour counts most decides which kernel is fastest.
        self.clusters.metric.colour_weight = weights.into_iter().fold(0.0, f32::max);
        Ok(())
    }

    /// Assigns a block to the centres of a generation.
    fn assign(&self, generation: usize, block: Prepared<f32>, labels: Buf<u32>, sums: Sums) -> Result<()> {
        let Clusters { context: Context { stream, task, layout, .. }, metric, .. } = &self.clusters;
        let colourless = generation == 0 && self.colourless.get();
        if let Seeding::Lattice(lattice) = layout.seeding
            && colourless
            && labels.is_empty()
            && block.mask.is_all()
            && self.clusters.takes_shortcut(true)
            && lattice.has_closed_form(metric, task.geometry.shape)
        {
            return stream.run(LatticeSums::new(lattice, block.area, block.features, sums));
        }
        let colour_weight = if colourless { 0.0 } else { metric.colour_weight };
        self.clusters.assign(Listed { heads: self.heads[generation % 2], colour_weight }, block, labels, sums)
    }

    /// Takes a step in one block. Only [`Step::Move`] needs no room for `labels`. If they are `lasting`, SLICO finds them
    /// there again in its second half.
    pub fn visit(
        &self,
        (step, generation): (Step, usize),
        block: Prepared<f32>,
        labels: Buf<u32>,
        lasting: bool,
    ) -> Result<()> {
        let (Context { stream, task, monitor, .. }, clusters) = (self.clusters.context, &self.clusters);
        let (heads, sums, features) = (self.heads[generation % 2], self.scratch.sums, block.features);
        match step {
            Step::Move => self.assign(generation, block, Buf::EMPTY, sums)?,
            Step::Recolour => self.assign(generation, block, if lasting { labels } else { Buf::EMPTY }, sums)?,
            Step::Spread => {
                if !lasting {
                    self.assign(generation, block, labels, Sums::NONE)?;
                }
                stream.map(Spread {
                    features,
                    labels,
                    colours: self.scratch.next_colours,
                    spreads: clusters.spreads,
                })?;
                return monitor.advance(Stage::Update, 0);
            }
            Step::Label => {
                let recipe = task.recipe();
                let needs_sums = recipe.reads_centres || recipe.connection == Connection::Similar;
                self.assign(generation, block, labels, if needs_sums { sums } else { Sums::NONE })?;
                clusters.drop_boxes();
                clusters.probe(heads, block)?;
            }
        }
        monitor.advance(Stage::Assign, block.area.voxels())
    }

    /// The sums of the last assignment, if the recipe needs them. A centre's are whole once its window has its labels.
    pub fn last_sums(&self) -> Sums {
        self.scratch.sums
    }

    fn mean_colours(&self) -> MeanColours {
        let clusters = self.clusters.centres.records.len();
        MeanColours { sums: self.scratch.sums, colours: self.scratch.next_colours, clusters }
    }

    /// Concludes a step for all centres, once it has visited every block. They stay in generation 0.
    pub fn conclude(&self, step: Step) -> Result<()> {
        let Context { stream, monitor, .. } = self.clusters.context;
        if step == Step::Recolour {
            stream.map(self.mean_colours())?;
        } else {
            self.colourless.set(false);
            stream.fill(self.heads[0], 0xff)?;
            let sums = self.scratch.sums;
            let mut link = self.clusters.linker(self.heads[0]);
            if self.clusters.context.has_spectra() {
                stream.map(MoveColours { sums, colours: link.centres.colours })?;
                link.centres.colours = Buf::EMPTY;
            }
            stream.map(Update { link, sums })?;
        }
        monitor.spent(Stage::Update)
    }

    /// Concludes a step for the centres in some layers of cells along the first axis.
    pub fn conclude_layers(&self, (step, generation): (Step, usize), layers: Range<u32>) -> Result<()> {
        let (Context { stream, layout, monitor, .. }, records) = (self.clusters.context, self.clusters.centres.records);
        let layer = layout.cells.dims.plane() as usize;
        let heads = self.heads[generation % 2].part(layers.start as usize * layer, layers.len() * layer);
        if step == Step::Recolour {
            stream.map(InCells { kernel: self.mean_colours(), records, heads })?;
        } else {
            let link = self.clusters.linker(self.heads[(generation + 1) % 2]);
            stream.map(InCells { kernel: Update { link, sums: self.scratch.sums }, records, heads })?;
            stream.fill(heads, 0xff)?;
        }
        monitor.spent(Stage::Update)
    }

    /// Says that all centres have reached a generation, which is 0 from now on.
    pub fn rebase(&mut self, generation: usize) {
        *self.colourless.get_mut() &= generation == 0;
        self.heads.rotate_left(generation % 2);
        self.clusters.centres.heads = self.heads[0];
    }

    /// See [`Clusters::gave_only_the_grid`].
    pub fn gave_only_the_grid(&self) -> Result<Vec<bool>> {
        self.clusters.gave_only_the_grid()
    }

    /// Gives up the sums, after one more move if the caller wants the centres.
    pub fn finish(self) -> Result<Clusters<'a, Fast>> {
        if self.clusters.context.task.keep_centres {
            self.conclude(Step::Label)?;
        }
        Ok(self.clusters)
    }
}
