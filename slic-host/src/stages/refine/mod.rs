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
use slic_kernels::refine::coarsen::Edges;
use slic_kernels::refine::model::{Fit, Models, Quad};
use slic_kernels::refine::shift::{PHASES, Patch, Phase, Shift};
use slic_kernels::refine::{Balance, Shades, Totals};
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_key::SumByKey;
use slic_kernels::regions::by_row::ReduceByRow;
use slic_kernels::regions::contact::{FaceCounts, Faces};

use self::coarsen::{Coarsener, EdgeList};
use self::rule::Rule;
pub(crate) use self::rule::Size;
use super::Context;
use super::facts::Facts;
use super::regions::key_set::{Set, SetSize};
use crate::plan::{Block, Geometry};
use crate::runtime::{Arena, Lease, Stream};
use crate::{Centres, Result};

/// How often the boundaries shift before the merging, and again after it.
pub(crate) const SHIFTS: usize = 5;
/// Rows of totals that are brought to the host at a time.
const READ_ROWS: usize = 1 << 12;

pub(crate) struct TotalScratch(pub Totals);

impl TotalScratch {
    pub fn new(arena: &mut Arena, segments: usize, channels: usize) -> Self {
        Self(Totals { words: arena.buffer(segments * Totals::row_words(channels)), segments, channels })
    }
}

pub(crate) struct ModelScratch {
    quads: Buf<Quad>,
    balance: Buf<Balance>,
    small: Buf<u8>,
}

impl ModelScratch {
    pub fn new(arena: &mut Arena, segments: usize, channels: usize) -> Self {
        let quads = arena.buffer(segments * Models::row_quads(channels));
        Self { quads, balance: arena.buffer(1), small: arena.buffer(segments) }
    }
}

/// Makes models of some totals, as often as those change.
pub(crate) struct Fitter<'a> {
    stream: &'a Stream,
    kernel: Fit,
    _scratch: Lease<ModelScratch>,
}

impl Fitter<'_> {
    /// Freezes the totals for one shift of every block.
    pub fn fit(&self) -> Result<Models> {
        self.stream.map(self.kernel)?;
        Ok(self.kernel.models)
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

/// The steps of refinement. Where frames share them, each has as many rows of totals as the one with most segments.
pub(crate) struct Refiner<'a> {
    pub context: Context<'a>,
    /// Each frame's. They differ only in their balances, counts and scales of colour.
    rules: Vec<Rule>,
}

fn rows(Block { core, held }: Block, labels: Buf<u32>) -> Rows {
    Rows { of_voxel: labels, core, held, frame_depth: u32::MAX }
}

impl<'a> Refiner<'a> {
    /// For the facts of each of the stream's frames.
    pub fn new(context: Context<'a>, frames: &[&Facts]) -> Self {
        let rule = |(frame, facts): (usize, &&Facts)| {
            let refinement = context.layout_of(frame).refinement.expect("a job that is refined has a refinement");
            Rule::new(context.task, refinement, facts)
        };
        Self { context, rules: frames.iter().enumerate().map(rule).collect() }
    }

    fn shades(&self, features: Features<f32>) -> Shades {
        Shades { features, dropped_bits: self.rules[0].dropped_bits }
    }

    /// Adds a block's core to the totals. The labels and the features are those of all that it holds.
    pub fn add(&self, totals: Totals, block: Block, labels: Buf<u32>, features: Features<f32>) -> Result<()> {
        self.context.stream.run(ReduceByRow::new(self.shades(features), rows(block, labels), totals.words))
    }

    /// `size` says which segments a frame has.
    pub fn fitter(&self, totals: Totals, size: impl Fn(usize) -> Size) -> Result<Fitter<'a>> {
        let Context { runtime, stream, .. } = self.context;
        let scratch = runtime.lease(|arena| ModelScratch::new(arena, totals.segments, totals.channels))?;
        let balances = Vec::from_iter(self.rules.iter().enumerate().map(|(frame, rule)| rule.balance(size(frame))));
        let own_balances = stream.bus().own_values(&balances, scratch.balance)?;
        let kernel = Fit::new(totals, balances[0], own_balances, scratch.quads, scratch.small);
        Ok(Fitter { stream, kernel, _scratch: scratch })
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
        let Context { stream, task, .. } = self.context;
        let rewards = self.rules[0].rewards();
        let patch = Patch { labels, held, shades: self.shades(features), moving, core };
        PHASES.iter().map(|&parities| Phase::of(moving, parities)).try_for_each(|phase| match task.geometry.is_flat() {
            true => stream.run(Shift::<true>::new(patch, phase, models, totals, rewards)),
            false => stream.run(Shift::<false>::new(patch, phase, models, totals, rewards)),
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
                return EdgeList::of_faces(runtime, faces.set, faces.counts, self.rules[0].face_worths());
            }
            size = size.grown(1)?;
        }
    }

    /// The merging of each frame's `segments` down to its count.
    pub fn coarsener(&self, totals: Totals, edges: Edges, segments: &[u32]) -> Result<Coarsener<'a>> {
        let goals = Vec::from_iter(self.rules.iter().zip(segments).map(|(rule, &segments)| rule.goal(segments)));
        Coarsener::new(self.context.runtime, totals, edges, &goals)
    }

    /// The centroids and mean colours of each frame's `segments`.
    pub fn centres(&self, totals: Totals, segments: &[u32]) -> Result<Vec<Centres>> {
        let Context { runtime, stream, task, .. } = self.context;
        let axes = task.geometry.spatial.len();
        let words = Totals::row_words(totals.channels);
        runtime.pool.make_room(stream, (8 * totals.segments * (axes + totals.channels)) as u64);
        let empty = |&rows: &u32| [axes, totals.channels].map(|columns| Array2::zeros((rows as usize, columns)));
        let mut tables = Vec::from_iter(segments.iter().map(empty));

        let mut places = (0..segments.len()).flat_map(|frame| (0..totals.segments).map(move |row| (frame, row)));
        for piece in totals.words.with_frames(stream.frames()).pieces(words * READ_ROWS) {
            for (row, (frame, segment)) in stream.bus().read_piece(piece)?.chunks(words).zip(&mut places) {
                if segment >= segments[frame] as usize {
                    continue;
                }
                let [positions, colours] = &mut tables[frame];
                let mean = |word: usize| row[word] as f64 / row[0] as f64;
                for (axis, spatial) in (0..3).filter_map(|axis| Some((axis, task.geometry.spatial_axis(axis)?))) {
                    positions[[segment, spatial]] = mean(Totals::POSITION + axis);
                }
                for (channel, colour) in colours.row_mut(segment).iter_mut().enumerate() {
                    *colour = self.rules[frame].colour(mean(Totals::SHADES + 2 * channel));
                }
            }
        }
        let centres = |[positions, colours]: [Array2<f64>; 2]| Centres {
            colours: Some(colours),
            ..Centres::from_positions(positions)
        };
        Ok(tables.into_iter().map(centres).collect())
    }
}
