//! Refinement: from too many segments to the count that is wanted, with better boundaries.
//!
//! | Step | Halo | Result | Merged by |
//! |---|---|---|---|
//! | [`Refiner::add`] | none | Each segment's totals | Sums |
//! | [`Refiner::shift`], [`SHIFTS`] times | 2, 4 and 8 | Labels, and what their moves do to the totals | Sums |
//! | [`Refiner::add_faces`] | 1 | The pairs that touch | Sums |
//! | [`coarsen`] | | A new number for each segment | It needs no block |
//! | [`Refiner::shift`], [`SHIFTS`] times | 2, 4 and 8 | | |
//!
//! Labels count from 0 here, with [`NONE`](slic_kernels::NONE) outside the mask. Features are those before any blur,
//! which would smear the very boundaries that are sought.

pub(crate) mod coarsen;
mod rule;

use ndarray::Array2;
use slic_kernels::Buf;
use slic_kernels::features::Features;
use slic_kernels::geometry::Area;
use slic_kernels::refine::model::{Fit, Models};
use slic_kernels::refine::shift::{PHASES, Patch, Phase, Shift};
use slic_kernels::refine::{Shades, Totals};
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_key::SumByKey;
use slic_kernels::regions::by_row::ReduceByRow;
use slic_kernels::regions::contact::{FaceCounts, Faces};

use self::coarsen::EdgeList;
pub(crate) use self::rule::{Rule, Size};
use super::Context;
use super::facts::Facts;
use super::regions::key_set::{Set, SetSize};
use crate::plan::{Block, Geometry, Refinement};
use crate::runtime::{Arena, Lease};
use crate::{Centres, Result};

/// How often the boundaries shift before the merging, and again after it.
pub(crate) const SHIFTS: usize = 5;

pub(crate) struct TotalScratch(pub Totals);

impl TotalScratch {
    pub fn new(arena: &mut Arena, segments: usize, channels: usize) -> Self {
        Self(Totals { words: arena.buffer(segments * Totals::row_words(channels)), segments, channels })
    }
}

pub(crate) struct ModelScratch(Buf<u32>);

impl ModelScratch {
    pub fn new(arena: &mut Arena, segments: usize, channels: usize) -> Self {
        Self(arena.buffer(segments * Models::row_words(channels)))
    }
}

/// The faces between each pair of segments.
pub(crate) struct FaceSet {
    set: Set,
    counts: FaceCounts,
}

impl FaceSet {
    /// Compact segments have 3 pairs each in 2D and 7 in 3D, and those of a noisy image a few more.
    pub fn usual_pairs(geometry: &Geometry, segments: usize) -> usize {
        segments * if geometry.is_flat() { 4 } else { 9 }
    }

    pub fn new(arena: &mut Arena, size: SetSize) -> Self {
        Self {
            set: Set::new(arena, size),
            counts: FaceCounts { low: arena.buffer(3 * size.slots()), high: Buf::EMPTY },
        }
    }
}

/// The steps that look at blocks.
#[derive(Clone, Copy)]
pub(crate) struct Refiner<'a> {
    pub context: Context<'a>,
    pub rule: Rule,
}

fn rows(Block { core, held }: Block, labels: Buf<u32>) -> Rows {
    Rows { of_voxel: labels, core, held, frame_depth: u32::MAX }
}

impl<'a> Refiner<'a> {
    pub fn new(context: Context<'a>, refinement: Refinement, facts: &Facts) -> Self {
        Self { context, rule: Rule::new(context.task, refinement, facts) }
    }

    fn shades(&self, features: Features<f32>) -> Shades {
        Shades { features, dropped_bits: self.rule.dropped_bits }
    }

    /// Adds a block's core to the totals. The labels and the features are those of all that it holds.
    pub fn add(&self, totals: Totals, block: Block, labels: Buf<u32>, features: Features<f32>) -> Result<()> {
        self.context.stream.run(ReduceByRow::new(self.shades(features), rows(block, labels), totals.words))
    }

    /// Freezes the totals for one shift of every block.
    pub fn fit(&self, totals: Totals, size: Size, scratch: &ModelScratch) -> Result<Models> {
        let kernel = Fit::new(totals, self.rule.balance(size), scratch.0);
        self.context.stream.map(kernel).map(|()| kernel.models)
    }

    /// Shifts the boundaries in an area that has these features, and adds the moves in the block's core to the totals.
    ///
    /// Slabs that come in order and begin at even planes need move only their cores, and hold one plane more on each
    /// side. A block that sees none of its neighbours' moves must move a halo of 2, 4 and 8 voxels along z, y and x.
    pub fn shift(
        &self,
        (models, totals): (Models, Totals),
        (Block { core, held }, labels): (Block, Buf<u32>),
        (moving, features): (Area, Features<f32>),
    ) -> Result<()> {
        let (Context { stream, task, .. }, (worths, reward)) = (self.context, self.rule.rewards());
        let patch = Patch { labels, held, shades: self.shades(features), moving, core };
        PHASES.iter().map(|&parities| Phase::of(moving, parities)).try_for_each(|phase| match task.geometry.is_flat() {
            true => stream.run(Shift::<true> { patch, phase, models, totals, worths, reward }),
            false => stream.run(Shift::<false> { patch, phase, models, totals, worths, reward }),
        })
    }

    /// Counts the faces between a block's core and the voxels that follow it along each axis.
    pub fn add_faces(&self, faces: &FaceSet, block: Block, labels: Buf<u32>) -> Result<()> {
        let faces = Faces { rows: rows(block, labels), pairs: faces.set.keys, counts: faces.counts };
        self.context.stream.run(SumByKey::new(faces))
    }

    /// The edges between so many segments, whose faces `add` counts. It tries ever larger sets, until one holds all.
    pub fn edges(&self, segments: usize, mut add: impl FnMut(&FaceSet) -> Result<()>) -> Result<Lease<EdgeList>> {
        let Context { runtime, stream, task, .. } = self.context;
        let mut size = SetSize::for_keys(FaceSet::usual_pairs(&task.geometry, segments));
        loop {
            let faces = runtime.lease(|arena| FaceSet::new(arena, size))?;
            faces.set.clear(stream)?;
            stream.fill(faces.counts.low, 0)?;
            add(&faces)?;
            if !faces.set.is_full(stream)? {
                return EdgeList::of_faces(runtime, faces.set, faces.counts, self.rule.face_worths());
            }
            size = size.grown(1)?;
        }
    }

    /// Each segment's centroid and mean colour.
    pub fn centres(&self, totals: Totals) -> Result<Centres> {
        let (Context { runtime, stream, task, .. }, segments) = (self.context, totals.segments);
        let (axes, words) = (task.geometry.spatial.len(), Totals::row_words(totals.channels));
        runtime.pool.make_room(stream, (8 * segments * (axes + totals.channels)) as u64);
        let (mut positions, mut colours) =
            (Array2::zeros((segments, axes)), Array2::zeros((segments, totals.channels)));
        let mut segment = 0;
        for piece in totals.words.pieces(words << 12) {
            for row in stream.bus().read(piece)?.chunks(words) {
                let mean = |word: usize| row[word] as f64 / row[0] as f64;
                for (axis, spatial) in (0..3).filter_map(|axis| Some((axis, task.geometry.spatial_axis(axis)?))) {
                    positions[[segment, spatial]] = mean(Totals::POSITION + axis);
                }
                for (channel, colour) in colours.row_mut(segment).iter_mut().enumerate() {
                    *colour = self.rule.colour(mean(Totals::SHADES + 2 * channel));
                }
                segment += 1;
            }
        }
        Ok(Centres { colours: Some(colours), ..Centres::from_positions(positions) })
    }
}
