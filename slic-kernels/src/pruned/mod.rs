//! The GPU's fast assignment, for centres that all weigh colour alike. Its labels are those of
//! [`assign`](crate::assign).
//!
//! Take a voxel's position and colour as one point `v`, with a weight for each coordinate, and let `|.|²` and the dot
//! product use those weights. Its distance to a centre `P` is `|v|² + |P|² - 2 v.P`. The first term is the same for all
//! centres, so which of two is nearer is a linear question. Both shortcuts rest on that, and both hand whatever their
//! rounding leaves in doubt to the true distance.
//!
//! A warp takes a *patch* of eight tiles, or of four in a small area, and needs no other warp:
//!
//! | Step | Work |
//! |---|---|
//! | `boxes` | Covers each tile's points with four tight boxes, one to a lane |
//! | `lists` | Lists for each tile the centres that may win somewhere in one of its boxes: `nearby` finds them, and `duel` tests them |
//! | `keys` | Finds each voxel's nearest among them by an integer that is linear in the voxel |
//! | `tally` | Adds the tile to the sums through shared memory |
//!
//! Exact mode, and a tile with many ties, take the true distance to the listed centres. A tile whose list overflows
//! takes the general search.

mod boxes;
mod duel;
mod keys;
mod lists;
mod nearby;
mod tally;
mod tiling;
mod voxels;

use crate::assign::{Assignment, Column};
use crate::centres::Centre;
use crate::device::Gpu;
use crate::device::hint::{anew, rolled};
use crate::device::warp::LANES;
use crate::device::words::Words;
use crate::features::LEVELS;
use crate::frames::PerFrame;
use crate::geometry::{Dims, each_axis};
use crate::layouts::{OwnLayout, TakesLayout};
use crate::metric::Metric;
use crate::real::Real;
use crate::{Buf, Grid, Kernel};

pub use tiling::Tiling;

pub const MAX_CHANNELS: usize = 4;
/// Tiles in a patch.
const TILES: u32 = 8;
/// The most centres that a tile lists, and that the tiles of a patch do together.
const TILE_CENTRES: u32 = keys::TAGS - 1;
const PATCH_CENTRES: u32 = 256;

/// A point's coordinates: the axes along which a tile extends, and then the channels. The rest are unused.
type Point = [f32; 3 + MAX_CHANNELS];

/// The voxel of the image and the colour that points are taken from.
type Origin<const C: usize> = ([i32; 3], [f32; C]);

/// What the shortcuts know of the metric, and what they keep between assignments.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pruning {
    axis_weights: [f32; 3],
    colour_weight: f32,
    /// Each frame's `colour_weight`, or empty.
    pub colour_weights: Buf<f32>,
    /// A centre's window surely covers what is this near to its whole position.
    covered: [i32; 3],
    /// Whether `boxes` holds what the last assignment of this area left.
    pub reuse: bool,
    /// Patches that begin before this plane of the area do not use the references that are kept with the boxes.
    pub referring_from: u32,
    /// Room to keep the boxes, or empty.
    pub boxes: Buf<u32>,
}

impl Pruning {
    /// `colour_weight` is what every centre multiplies squared differences of colour by. There is no result outside the
    /// range in which the error bounds hold: offsets are exact in single precision, weights are normal numbers, and in
    /// fast mode no tile is so small in the metric that underflow could matter.
    pub fn new<M: Metric>(metric: &M, colour_weight: f32, covered: [i32; 3], tiling: Tiling) -> Option<Self> {
        let weights = metric.axis_weights();
        let mut axes = (0..3).filter(|&axis| !tiling.flat || axis != 1);
        let sound = (M::EXACT || axes.clone().any(|axis| weights[axis] >= 1.0))
            && axes.all(|axis| (1e-31..1e20).contains(&weights[axis]) && covered[axis] < 1 << 20);
        let axis_weights = weights.map(|weight| weight as f32);
        sound.then_some(Self {
            axis_weights,
            colour_weight,
            colour_weights: Buf::EMPTY,
            covered,
            reuse: false,
            referring_from: 0,
            boxes: Buf::EMPTY,
        })
    }

    /// Whether keys can tell apart centres that are `gap` apart, beside the whole range of levels. Where they cannot,
    /// the general search is faster.
    pub fn resolves(&self, gap: [f64; 3]) -> bool {
        let spatial = each_axis(|axis| self.axis_weights[axis].double() * gap[axis].squared());
        self.colour_weight.double() * LEVELS.double().squared() <= 1e5 * spatial.into_iter().fold(0.0, f64::max)
    }
}

impl PerFrame for Pruning {
    #[inline(always)]
    fn of_frame(mut self, frame: u32) -> Self {
        if !self.colour_weights.is_empty() {
            self.colour_weight = self.colour_weights.of_frame(frame).get(0);
        }
        self.boxes = self.boxes.of_frame(frame);
        self
    }
}

/// Only for fast mode, where a window covers all that it reaches.
impl TakesLayout for Pruning {
    #[inline(always)]
    fn with_layout(self, layout: &OwnLayout) -> Self {
        let axis_weights = each_axis(|axis| (layout.spacing[axis] as f32).squared());
        Self { axis_weights, covered: layout.reach, ..self }
    }
}

/// The pruned assignment for `C` channels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AssignPruned<M: Metric, const C: usize, const FLAT: bool> {
    pub job: Assignment<M>,
    pub(crate) pruning: Pruning,
    layers: u32,
    patches: Dims,
    /// [`keys::TAGS`], hidden from the compiler, which would shift and add on the GPU's busier pipe.
    tags: u32,
}

impl<M: Metric, const C: usize, const FLAT: bool> AssignPruned<M, C, FLAT> {
    pub fn new(job: Assignment<M>, tiling: Tiling, pruning: Pruning) -> Self {
        let (layers, patches) = tiling.patches(job.area.dims);
        Self { job, pruning, layers, patches, tags: keys::TAGS }
    }
}

/// One warp's work.
struct Patch<'a, G, M: Metric, const C: usize, const FLAT: bool> {
    gpu: &'a G,
    job: &'a Assignment<M>,
    pruning: &'a Pruning,
    tags: u32,
    lane: u32,
    /// The voxels in a plane of the area.
    plane: u32,
    /// Its layers of tiles.
    layers: u32,
    /// Its corner in the area.
    origin: [u32; 3],
    /// Whether all its voxels lie in the area, and there is no mask.
    is_plain: bool,
    /// The indices of the centres that any tile lists.
    listed: Words,
    /// A list for each tile, whose bytes are places in `listed`.
    lists: Words,
    /// For each tile, the length of its list and the range of its colours.
    headers: Words,
    /// Each step lays this out for itself.
    work: Words,
}

const fn larger(a: u32, b: u32) -> u32 {
    if a > b { a } else { b }
}

/// The words of shared memory that the steps take turns to use.
const fn work_words(tiling: Tiling, channels: usize, exact: bool) -> u32 {
    let by_keys = larger(keys::work_words(tiling), tally::work_words(channels));
    larger(duel::work_words(channels), if exact { 0 } else { by_keys })
}

const LIST_WORDS: u32 = TILES * keys::TAGS / 4;

const fn header_words(channels: usize) -> u32 {
    1 + 2 * channels as u32
}

impl<'a, G: Gpu, M: Metric, const C: usize, const FLAT: bool> Patch<'a, G, M, C, FLAT> {
    const TILING: Tiling = Tiling::new(FLAT);
    const TILE: [u32; 3] = Self::TILING.tile();
    /// How many of a [`Point`]'s coordinates are axes, and how many it has.
    const AXES: usize = if FLAT { 2 } else { 3 };
    const COORDINATES: usize = Self::AXES + C;

    #[inline(always)]
    fn new(gpu: &'a G, kernel: &'a AssignPruned<M, C, FLAT>) -> Self {
        let (place, mut taken) = (kernel.patches.point(gpu.block()), 0);
        let mut take = |len| {
            taken += len;
            gpu.shared_words().part(taken - len, len)
        };
        let (size, Assignment { area, mask, .. }) = (Self::TILING.patch(kernel.layers), &kernel.job);
        let origin = each_axis(|axis| if FLAT && axis == 1 { 0 } else { place[axis] * size[axis] });
        let fits = each_axis(|axis| origin[axis] + size[axis] <= area.dims.0[axis]);
        Self {
            gpu,
            job: &kernel.job,
            pruning: &kernel.pruning,
            tags: kernel.tags,
            lane: gpu.lane(),
            plane: area.dims.plane(),
            layers: kernel.layers,
            origin,
            is_plain: fits[0] & fits[1] & fits[2] & mask.is_all(),
            work: take(work_words(Self::TILING, C, M::EXACT)),
            listed: take(PATCH_CENTRES),
            lists: take(LIST_WORDS),
            headers: take(TILES * header_words(C)),
        }
    }

    /// The same patch, for a step that should not leave what it works out in registers for the others.
    #[inline(always)]
    fn anew(&self) -> Self {
        let origin = each_axis(|axis| if FLAT && axis == 1 { 0 } else { anew(self.origin[axis]) });
        Self { lane: anew(self.lane) % LANES, plane: anew(self.plane), origin, ..*self }
    }

    /// The axis that a point's coordinate lies along.
    const fn axis(coordinate: usize) -> usize {
        if FLAT { 2 * coordinate } else { coordinate }
    }

    #[inline(always)]
    fn weight(&self, coordinate: usize) -> f32 {
        let Pruning { axis_weights, colour_weight, .. } = self.pruning;
        if coordinate < Self::AXES { axis_weights[Self::axis(coordinate)] } else { *colour_weight }
    }

    /// A centre as a point.
    #[inline(always)]
    fn point(&self, index: u32, centre: &Centre<M::T>, (voxel, colour): Origin<C>) -> Point {
        let (mut point, means) = (Point::default(), self.job.centres.colours.get_array::<C>(index as usize * C));
        for i in 0..Self::AXES {
            point[i] = M::offset(Self::axis(i), centre, voxel[Self::axis(i)]);
        }
        // Where colour does not count, a NaN in it must not either.
        let counts = !M::EXACT || self.pruning.colour_weight > 0.0;
        for channel in 0..C {
            let offset = (means[channel] - M::T::of(colour[channel].into())).single();
            point[Self::AXES + channel] = if counts { offset } else { 0.0 };
        }
        point
    }

    #[inline(always)]
    fn header(&self, tile: u32) -> Words {
        self.headers.part(tile * header_words(C), header_words(C))
    }

    /// The index of the centre at a place in a tile's list.
    #[inline(always)]
    fn listed(&self, tile: u32, place: u32) -> u32 {
        self.listed.get(self.lists.get_byte(tile * keys::TAGS + place))
    }

    /// Assigns a tile by the true distance.
    #[inline(always)]
    fn assign_by_distance(&self, tile: u32) {
        let (gpu, Assignment { metric, centres, .. }) = (self.gpu, self.job);
        let mut column = Column::<M, C>::new(self.job, self.corner(tile), Self::TILE, self.offset());
        let (len, extent) = (self.header(tile).get(0), column.tile);
        if len > TILE_CENTRES {
            column.search(gpu);
        } else {
            let mut place = 0;
            while place < len {
                rolled();
                let index = self.listed(tile, place);
                column.visit(gpu, index, metric.least_term(0, &centres.records.get(index as usize), &extent));
                place += 1;
            }
        }
        column.finish(gpu);
    }
}

impl<M: Metric, const C: usize, const FLAT: bool> Kernel for AssignPruned<M, C, FLAT> {
    const SHARED_WORDS: u32 =
        (work_words(Tiling::new(FLAT), C, M::EXACT) + PATCH_CENTRES + LIST_WORDS + TILES * header_words(C)) / 2;

    fn grid(&self) -> Grid {
        Grid::Warps(self.patches.voxels() as u32)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let patch = Patch::new(gpu, self);
        let (bounds, reference) = patch.anew().boxes();
        let reference = patch.anew().make_lists(&bounds, reference);
        patch.anew().keep_reference(reference);
        // It has a bit for each tile that still needs the true distance.
        let mut left = gpu.ballot((gpu.lane() < patch.tiles()) & patch.is_in_area(patch.corner(gpu.lane() % TILES)));
        // Once the keys have left too many doubts, they are not tried on lists that are about as long.
        let (mut tile, mut longest) = (0, TILE_CENTRES);
        while !M::EXACT && tile < patch.tiles() {
            rolled();
            let (patch, len) = (patch.anew(), patch.header(tile).get(0));
            if len == 0 {
                left &= !(u32::from(self.job.labels.is_empty()) << tile);
            } else if len <= longest {
                if patch.assign_by_keys(tile, len) {
                    left ^= 1 << tile;
                } else if len > LANES {
                    longest = len - len / 4;
                }
            }
            tile += 1;
        }
        while left != 0 {
            let tile = left.ilog2();
            left ^= 1 << tile;
            patch.anew().assign_by_distance(tile);
        }
    }
}
