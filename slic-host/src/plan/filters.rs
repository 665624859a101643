//! The weights of the regions' filters, and the tiles in which they are made.

use std::ops::Range;

use slic_kernels::geometry::{Area, Dims, each_axis};
use slic_kernels::regions::filters::convolve::WEIGHTS_PER_OFFSET;

use super::RegionTask;
use crate::values::regions::check_scales;
use crate::{Description, Result};

/// A Gaussian is cut off at this many deviations, as SciPy's is.
const TRUNCATION: f64 = 4.0;
/// Below this deviation in voxels, samples of a Gaussian's derivatives no longer measure a derivative: at 0.5, the second
/// gives -0.56 for an image of ones. Central differences of the Gaussian take their place.
const LEAST_SAMPLED_SIGMA: f64 = 0.8;
/// The most voxels of a tile along z, y and x: in a volume, and in a plane. Larger tiles leave the caches.
const TILE_SIDES: [[u32; 3]; 2] = [[16, 256, 256], [1, 1024, 1024]];
/// The same for tests, whose images are small.
const SHORT_TILE_SIDES: [[u32; 3]; 2] = [[5, 11, 37], [1, 23, 41]];

/// One scale's filter along one axis.
pub(crate) struct Taps {
    /// As [`Convolve`](slic_kernels::regions::filters::convolve::Convolve) takes them.
    pub weights: Vec<f32>,
    /// What SciPy's second derivative gives for an image of ones. It is not quite 0, since the filter is cut off.
    curvature_of_one: f64,
}

impl Taps {
    /// The scale and the derivatives are in units of the finest axis's voxels, of which this axis's are `step` long.
    fn new(scale: f64, step: f64) -> Self {
        let sigma = scale / step;
        let radius = (TRUNCATION * sigma + 0.5) as i32;
        let curve = |offset: i32| (-0.5 * (f64::from(offset) / sigma).powi(2)).exp();
        let total: f64 = (-radius..=radius).map(curve).sum();
        let gaussian = |offset: i32| if offset.abs() <= radius { curve(offset) / total } else { 0.0 };
        let is_sampled = sigma >= LEAST_SAMPLED_SIGMA;
        let derivatives = |offset: i32| {
            let [before, here, after] = [-1, 0, 1].map(|shift| gaussian(offset + shift));
            if is_sampled {
                let ratio = f64::from(offset) / (sigma * sigma);
                [ratio * here, (ratio * ratio - 1.0 / (sigma * sigma)) * here]
            } else {
                [0.5 * (before - after), before + after - 2.0 * here]
            }
        };
        let reach = radius + i32::from(!is_sampled);
        let excess = if is_sampled { (-reach..=reach).map(|offset| derivatives(offset)[1]).sum() } else { 0.0 };
        let weights = (0..=reach).flat_map(|offset| {
            let [slope, curvature] = derivatives(offset);
            [gaussian(offset), slope / step, (curvature - excess * gaussian(offset)) / (step * step)]
        });
        Self { weights: weights.map(|weight| weight as f32).collect(), curvature_of_one: excess / (step * step) }
    }

    fn radius(&self) -> u32 {
        (self.weights.len() / WEIGHTS_PER_OFFSET - 1) as u32
    }
}

/// The filters at all scales.
pub(crate) struct Filters {
    /// The axes that are filtered, in the order of the passes.
    pub axes: Vec<usize>,
    /// For each scale, those of each pass.
    pub taps: Vec<Vec<Taps>>,
    pub size: FilterSize,
}

impl Filters {
    /// `image_steps` is the voxel size of the image along z, y and x, which counts if the labels have none.
    pub fn new(task: &RegionTask, scales: &[f64], image_steps: Option<[f64; 3]>, short_tiles: bool) -> Result<Self> {
        check_scales(scales)?;
        let mut axes: Vec<usize> = (0..3).filter(|&axis| task.frame.0[axis] > 1).collect();
        if axes.is_empty() {
            axes.push(2);
        }
        let steps = task.voxel_size.or(image_steps).unwrap_or([1.0; 3]);
        let finest = axes.iter().map(|&axis| steps[axis]).fold(f64::INFINITY, f64::min);
        // Single precision makes the ratios the same in any unit.
        let step = |axis: usize| f64::from((steps[axis] / finest).min(f32::MAX.into()) as f32);
        let of_scale = |&scale: &f64| axes.iter().map(|&axis| Taps::new(scale, step(axis))).collect();
        let taps: Vec<Vec<Taps>> = scales.iter().map(of_scale).collect();
        let mut halo = [0; 3];
        for (pass, &axis) in axes.iter().enumerate() {
            halo[axis] = taps.iter().map(|of_scale| of_scale[pass].radius()).max().unwrap_or(0);
        }
        let sides = if short_tiles { SHORT_TILE_SIDES } else { TILE_SIDES };
        let size = FilterSize {
            scales: scales.len(),
            weights: taps.iter().flatten().map(|taps| taps.weights.len()).sum(),
            halo,
            tile_sides: sides[usize::from(task.frame.0[0] == 1)],
        };
        Ok(Self { axes, taps, size })
    }

    /// The Laplacian of an image of ones.
    pub fn laplacian_of_one(&self, scale: usize) -> f64 {
        self.taps[scale].iter().map(|taps| taps.curvature_of_one).sum()
    }

    /// A voxel's weight in its own blur.
    pub fn own_weight(&self, scale: usize) -> f64 {
        self.taps[scale].iter().map(|taps| f64::from(taps.weights[0])).product()
    }
}

/// The voxel size that a description gives some axes of an array, along z, y and x. An axis of one voxel needs none.
pub(super) fn described_steps(description: &Description, shape: &[usize], axes: &[usize]) -> Option<[f64; 3]> {
    description.check(shape).ok()?;
    let long_axes: Vec<usize> = axes.iter().copied().filter(|&axis| shape[axis] > 1).collect();
    let mut lengths = description.voxel_size(&long_axes)?.lengths.into_iter();
    let mut steps = [1.0; 3];
    for (step, &axis) in steps[3 - axes.len()..].iter_mut().zip(axes) {
        if shape[axis] > 1 {
            *step = lengths.next()?;
        }
    }
    Some(steps)
}

/// What the filters' memory depends on.
#[derive(Clone, Copy)]
pub(crate) struct FilterSize {
    pub scales: usize,
    /// The number of all weights.
    pub weights: usize,
    /// The widest filter's radius along each axis.
    pub halo: [u32; 3],
    tile_sides: [u32; 3],
}

/// A box that is filtered at once. It lies within one frame along z, or has whole frames.
#[derive(Clone, Copy)]
pub(crate) struct Tile {
    pub core: Area,
    /// The core, and what the widest filter reaches within its frames.
    pub source: Area,
}

impl FilterSize {
    /// The lengths that no tile of a slab of this size passes.
    fn most_lengths(&self, task: &RegionTask, slab: Dims) -> [u32; 3] {
        let [depth, height, width] = each_axis(|axis| self.tile_sides[axis].min(slab.0[axis]));
        // Small planes come in greater numbers.
        let room = self.tile_sides.iter().product::<u32>() / (height * width);
        let frame_depth = task.frame.0[0];
        let depth = depth.max(room).min(slab.0[0]);
        [if depth >= frame_depth { depth - depth % frame_depth } else { depth }, height, width]
    }

    /// A tile that has as many voxels along each axis as any of a slab of this size.
    pub fn largest_tile(&self, task: &RegionTask, slab: Dims) -> Tile {
        let core = self.most_lengths(task, slab);
        let source = each_axis(|axis| (core[axis] + 2 * self.halo[axis]).min(task.frame.0[axis]).max(core[axis]));
        let area = |lengths| Area { origin: [0; 3], dims: Dims(lengths) };
        Tile { core: area(core), source: area(source) }
    }

    /// The tiles of a slab.
    pub fn tiles(&self, task: &RegionTask, slab: Area) -> Vec<Tile> {
        let most = self.most_lengths(task, slab.dims);
        let frame_depth = task.frame.0[0];
        let mut layers = Vec::new();
        if most[0] >= frame_depth {
            layers.extend(cut(slab.along(0), most[0]));
        } else {
            for frame in cut(slab.along(0), frame_depth) {
                layers.extend(cut_evenly(frame, most[0]));
            }
        }
        let mut tiles = Vec::new();
        for z in layers {
            for y in cut_evenly(slab.along(1), most[1]) {
                for x in cut_evenly(slab.along(2), most[2]) {
                    let core = slab.with(0, z.clone()).with(1, y.clone()).with(2, x);
                    tiles.push(Tile { core, source: self.reach(task, core) });
                }
            }
        }
        tiles
    }

    /// An area, and what the widest filter reaches within its frames.
    pub fn reach(&self, task: &RegionTask, mut area: Area) -> Area {
        for axis in 0..3 {
            let Range { start, end } = area.along(axis);
            let length = task.frame.0[axis];
            let first = start.saturating_sub(self.halo[axis]).max(start - start % length);
            area = area.with(axis, first..(end + self.halo[axis]).min(end.next_multiple_of(length)));
        }
        area
    }
}

fn cut(range: Range<u32>, length: u32) -> impl Iterator<Item = Range<u32>> {
    let end = range.end;
    range.step_by(length as usize).map(move |start| start..end.min(start + length))
}

/// Cuts a range into as few pieces of at most `most` as can be, of about one length.
fn cut_evenly(range: Range<u32>, most: u32) -> impl Iterator<Item = Range<u32>> {
    let len = range.len() as u32;
    cut(range, len.div_ceil(len.div_ceil(most)))
}
