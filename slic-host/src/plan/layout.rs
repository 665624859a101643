//! Where the seeds go, and the lengths that follow from it.

use slic_kernels::centres::Cells;
use slic_kernels::geometry::{Dims, each_axis};
use slic_kernels::seed::Lattice;

use super::refinement::size_of;
use super::{Geometry, Refinement};
use crate::values::Scale;
use crate::{Centres, Error, ErrorKind, Merge, Options, Result};

/// Labels have two tag bits while they are worked on, and all bits set means none.
const MAX_LABELS: u64 = (1 << 30) - 1;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Seeding {
    Lattice(Lattice),
    /// Spread over the mask.
    Mask,
    Given,
}

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub seeding: Seeding,
    pub centres: usize,
    pub scale: Scale,
    pub cells: Cells,
    pub spacing: [f64; 3],
    /// Pieces below this size are merged, and pieces are cut at that one.
    pub min_size: u32,
    pub max_size: u32,
    /// If the job is refined. The rest then describes the segments that refinement starts from.
    pub refinement: Option<Refinement>,
}

impl Layout {
    /// `inside` counts the voxels in the mask, if there is one.
    pub fn new(geometry: &Geometry, options: &Options, seeds: Option<&Centres>, inside: Option<u64>) -> Result<Self> {
        let (shape, voxels) = (geometry.shape, inside.unwrap_or(geometry.voxels()));
        let size = options.size_in_voxels().map(|size| geometry.per_axis("segment_size", size, 1.0)).transpose()?;
        let wanted = options.n_segments.unwrap_or(100) as u64;
        let spacing =
            options.given_spacing().map_or(Ok([1.0; 3]), |spacing| geometry.per_axis("spacing", spacing, 1.0))?;
        let refinement = options.refine.then(|| Refinement::new(shape, wanted, size, spacing, inside)).transpose()?;
        let (seeding, scale) = match (seeds, refinement.map(|refinement| refinement.first_size).or(size), inside) {
            (Some(_), ..) if options.refine => {
                return Err(Error::option("refine", true, "false with seeds, since it places its own"));
            }
            (Some(seeds), ..) => (Seeding::Given, given_scale(geometry, seeds, voxels)?),
            (None, Some(first_size), Some(_)) if options.refine => {
                // As in any job under a mask, the windows follow the image, so they are known before the mask is read.
                let (_, unmasked) =
                    sized(shape, Refinement::new(shape, wanted, size, spacing, None)?.first_size, None)?;
                let (seeding, scale) = sized(shape, first_size, inside)?;
                (seeding, Scale { window: unmasked.window, ..scale })
            }
            (None, Some(size), _) => sized(shape, size, inside)?,
            (None, None, _) if options.follows_voxel_size => evenly(shape, spacing, wanted, inside)?,
            (None, None, Some(inside)) => (Seeding::Mask, scattered(shape, wanted.min(inside), inside)?),
            (None, None, None) => {
                let lattice = regular_grid(shape, wanted as f64 + options.segments_fraction);
                let seeded = count(lattice.dims)?;
                let (step, window) = (largest(lattice.stride), window(shape, seeded));
                (Seeding::Lattice(lattice), Scale { seeded, step, window, gap: lattice.stride, size: None })
            }
        };
        let centres = seeds.map_or(scale.seeded as usize, |seeds| seeds.positions.nrows());
        // A cell is no longer than a window, so that a stray label is as confined as a centre's.
        let edge = |axis: usize| {
            scale.gap[axis].clamp(f64::from(scale.window[axis]) / 3.0, 2.0 * f64::from(scale.window[axis]))
        };
        let cells = Cells::new(shape, each_axis(|axis| edge(axis).max(1.0)));
        if centres as u64 + cells.dims.0.iter().map(|&len| u64::from(len)).product::<u64>() > MAX_LABELS {
            return Err(too_many(centres as u64));
        }
        let mean_size = voxels as f64 / f64::from(scale.seeded);
        let [min_size, max_size] = options.size_factors().map(|factor| (factor * mean_size) as u32);
        if max_size == 0 && options.enforce_connectivity && options.merge_rule() == Merge::Skimage {
            let allowed = format_args!("at least {}, or no segment could hold a voxel", 1.0 / mean_size);
            return Err(Error::option("max_size_factor", options.size_factors()[1], allowed));
        }
        let (spacing, step) = match scale.size {
            Some(size) if options.follows_voxel_size => unitless(shape, size, within_a_segment(shape, size, spacing)),
            Some(size) => unitless(shape, size, spacing),
            None => (spacing, scale.step),
        };
        Ok(Self { seeding, centres, scale: Scale { step, ..scale }, cells, spacing, min_size, max_size, refinement })
    }

    /// The layout that scratch is sized by to serve this one and all of those. What only speed depends on is this one's.
    pub fn with_room_for(&self, others: &[Self]) -> Self {
        let mut all = self.clone();
        for other in others {
            all.centres = all.centres.max(other.centres);
            all.scale.window = each_axis(|axis| all.scale.window[axis].max(other.scale.window[axis]));
            all.cells = std::cmp::max_by_key(all.cells, other.cells, |cells| cells.dims.voxels());
            all.min_size = all.min_size.max(other.min_size);
            all.max_size = all.max_size.min(other.max_size);
        }
        all
    }

    /// How far a centre's window reaches on each side. No cluster spans more than twice this, and one voxel.
    pub fn reach(&self) -> [u32; 3] {
        self.scale.window.map(|window| 2 * window)
    }

    /// One more than the greatest label that an assignment can give: a centre's, or a cell's for a stray voxel.
    pub fn cluster_labels(&self) -> usize {
        self.centres + self.cells.dims.voxels()
    }
}

/// Adds to a count of labels.
pub(crate) fn more_labels(count: u32, more: u32) -> Result<u32> {
    let total = u64::from(count) + u64::from(more);
    if total < MAX_LABELS { Ok(total as u32) } else { Err(too_many(total)) }
}

fn too_many(labels: u64) -> Error {
    let message = format!(
        "the job needs {labels} labels, which is past the limit of 2^29 seeds and 2^30 pieces; ask for larger segments"
    );
    Error::new(ErrorKind::InvalidOption, message)
}

fn checked(seeds: u64) -> Result<u32> {
    if seeds > MAX_LABELS / 2 { Err(too_many(seeds)) } else { Ok(seeds as u32) }
}

fn count(Dims(dims): Dims) -> Result<u32> {
    checked(dims.iter().map(|&len| u64::from(len)).product())
}

pub(crate) fn largest(values: [f64; 3]) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

/// scikit-image's strides of about `points` evenly spread points, before they are rounded.
fn real_strides(shape: [u32; 3], points: f64) -> [f64; 3] {
    let mut by_length = [0, 1, 2];
    by_length.sort_by_key(|&axis| shape[axis]);
    let mut strides = shape.map(f64::from);
    for fixed in 0..3 {
        let free = &by_length[fixed..];
        let space = free.iter().map(|&axis| u64::from(shape[axis])).product::<u64>() as f64;
        let stride = (space / points).powf(1.0 / free.len() as f64);
        if f64::from(shape[free[0]]) >= stride {
            free.iter().for_each(|&axis| strides[axis] = stride.max(1.0));
            break;
        }
    }
    strides
}

/// `skimage.util.regular_grid`.
fn regular_grid(shape: [u32; 3], points: f64) -> Lattice {
    let real = real_strides(shape, points);
    let (start, stride) = (real.map(|stride| (stride / 2.0).floor()), real.map(f64::round_ties_even));
    let dims = Dims(each_axis(|axis| (shape[axis] - start[axis] as u32).div_ceil(stride[axis] as u32)));
    Lattice { start, stride, dims }
}

fn window(shape: [u32; 3], seeded: u32) -> [u32; 3] {
    regular_grid(shape, seeded.into()).stride.map(|stride| stride as u32)
}

/// The scale of seeds that are scattered over `inside` voxels.
fn scattered(shape: [u32; 3], seeds: u64, inside: u64) -> Result<Scale> {
    let seeded = checked(seeds)?;
    let share = inside as f64 / shape.iter().map(|&len| f64::from(len)).product::<f64>();
    let gap = real_strides(shape, seeds as f64 / share);
    Ok(Scale { seeded, step: largest(gap), window: window(shape, seeded), gap, size: None })
}

/// Seeds for segments of a given size, spread evenly so that no segment at an edge is a sliver.
pub(super) fn sized(shape: [u32; 3], size: [f64; 3], inside: Option<u64>) -> Result<(Seeding, Scale)> {
    let dims = Dims(each_axis(|axis| (f64::from(shape[axis]) / size[axis]).round().max(1.0) as u32));
    let stride = each_axis(|axis| f64::from(shape[axis]) / f64::from(dims.0[axis]));
    let (seeding, seeded) = match inside {
        Some(inside) => {
            (Seeding::Mask, checked((inside as f64 / stride.iter().product::<f64>()).round().max(1.0) as u64)?)
        }
        None => {
            (Seeding::Lattice(Lattice { start: stride.map(|stride| (stride - 0.5) / 2.0), stride, dims }), count(dims)?)
        }
    };
    let window = stride.map(|stride| stride.round() as u32);
    Ok((seeding, Scale { seeded, step: 0.0, window, gap: stride, size: Some(size) }))
}

/// About `wanted` seeds that lie equally far apart along every axis, where voxels have this `spacing`.
fn evenly(shape: [u32; 3], spacing: [f64; 3], wanted: u64, inside: Option<u64>) -> Result<(Seeding, Scale)> {
    let unmasked = sized(shape, even_size(shape, spacing, wanted as f64), None)?;
    let Some(inside) = inside else { return Ok(unmasked) };
    let seeded = checked(wanted.min(inside))?;
    let share = inside as f64 / Dims(shape).wide_voxels() as f64;
    let size = even_size(shape, spacing, f64::from(seeded) / share);
    // As in any job under a mask, the windows follow the image, so they are known before the mask is read.
    let window = unmasked.1.window;
    Ok((Seeding::Mask, Scale { seeded, step: 0.0, window, gap: size, size: Some(size) }))
}

/// The size in voxels of segments that are as near to cubes as they can be if about `count` of them fill the image.
fn even_size(shape: [u32; 3], spacing: [f64; 3], count: f64) -> [f64; 3] {
    let mut rest = shape;
    let mut count = count;
    let mut size = [1.0; 3];
    // The axis with the fewest segments gets a whole number of them first, and the others make up for its rounding.
    loop {
        let ideal = size_of(rest, spacing.map(f64::recip), Dims(rest).wide_voxels() as f64 / count);
        let segments = each_axis(|axis| f64::from(rest[axis]) / ideal[axis]);
        let open = (0..3).filter(|&axis| rest[axis] > 1);
        let Some(axis) = open.min_by(|&a, &b| segments[a].total_cmp(&segments[b])) else { return size };
        let whole = segments[axis].round();
        size[axis] = f64::from(shape[axis]) / whole;
        count /= whole;
        rest[axis] = 1;
    }
}

/// The spacing, with no slice thicker than a segment is long. Segments lie in one such slice anyway, and its thickness
/// would otherwise become the length that distances within it are measured by.
fn within_a_segment(shape: [u32; 3], size: [f64; 3], spacing: [f64; 3]) -> [f64; 3] {
    let length =
        largest(each_axis(|axis| if shape[axis] > 1 && size[axis] > 1.0 { size[axis] * spacing[axis] } else { 0.0 }));
    if length > 0.0 { spacing.map(|spacing| spacing.min(length)) } else { spacing }
}

/// The spacing and the step for segments of a given size, whatever the spacing's unit. Where the spacing is the same
/// along all axes, distance is measured in segment lengths, so that segments keep the shape that was asked for.
pub(super) fn unitless(shape: [u32; 3], size: [f64; 3], spacing: [f64; 3]) -> ([f64; 3], f64) {
    let long = |values: [f64; 3]| each_axis(|axis| if shape[axis] > 1 || axis == 0 { values[axis] } else { values[0] });
    let (size, spacing) = (long(size), long(spacing));
    let spacing = if spacing == [spacing[0]; 3] { size.map(f64::recip) } else { spacing };
    let unit = spacing.into_iter().fold(f64::INFINITY, f64::min);
    let ratios = spacing.map(|spacing| f64::from((spacing / unit) as f32));
    (ratios, largest(each_axis(|axis| size[axis] * ratios[axis])))
}

fn given_scale(geometry: &Geometry, seeds: &Centres, inside: u64) -> Result<Scale> {
    let (positions, shape) = (&seeds.positions, &geometry.spatial);
    if positions.nrows() == 0 || positions.ncols() != shape.len() {
        let (rows, columns) = positions.dim();
        return Err(Error::input(format!(
            "there are {rows} seeds of {columns} coordinates, but an image of shape {shape:?} needs at least one, of {}",
            shape.len()
        )));
    }
    checked(positions.nrows() as u64)?;
    let outside =
        |seed: &ndarray::ArrayView1<f64>| seed.iter().zip(shape).any(|(at, &len)| !(0.0..len as f64).contains(at));
    if let Some(seed) = positions.rows().into_iter().find(outside) {
        return Err(Error::input(format!("the seed at {seed} lies outside the image of shape {shape:?}")));
    }
    if let Some(colours) = seeds.colours.as_ref().filter(|colours| colours.ncols() != geometry.channels as usize) {
        return Err(Error::input(format!(
            "the seeds have {} channels, but the image has {}",
            colours.ncols(),
            geometry.channels
        )));
    }
    match seeds.origin {
        Some((shape, scale)) if shape == geometry.shape && scale.step > 0.0 => Ok(scale),
        _ => scattered(geometry.shape, positions.nrows() as u64, inside),
    }
}
