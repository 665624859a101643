//! What a map from one grid to another amounts to.

use std::ops::Range;

use super::{Along, IndexMap, long_axes};

/// How far apart the centres of two voxels may be and count as one, in voxels. Headers round to 32 bits or six digits.
pub(super) const TOLERANCE: f64 = 0.1;
/// How far a grid of another resolution may fall short at an edge, in its own voxels. A level's length is rounded down,
/// and its writer may leave out the shift of half a voxel.
const EDGE_SLACK: f64 = 1.5;
/// Voxels whose sizes differ by less than this share are of one resolution.
const SAME_SIZE: f64 = 0.01;

/// How a grid lies to a target, as [`Grid::fit`](crate::Grid::fit) finds it. In every case but the last,
/// [`Image::aligned`](crate::Image::aligned) reads an image on the target.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fit {
    /// They have the same voxels in the same order.
    Same,
    /// They have the same voxels, but differ in the order or the direction of their axes, or in axes of length 1.
    Turned,
    /// The target is a box of the grid, perhaps turned.
    Contains {
        /// The box, along the grid's axes.
        ranges: Vec<Range<usize>>,
    },
    /// The grid covers the target at another resolution.
    Resampled,
    /// The grid does not cover the target, for this reason.
    Elsewhere(String),
}

/// Checks that `map` puts every voxel of the shape `target` within `shape`, and rounds it where the voxels coincide.
pub(super) fn classify(map: &IndexMap, shape: &[usize], target: &[usize]) -> Result<(IndexMap, Fit), String> {
    let followers = |axis| map.0.iter().filter(|along| along.axis == Some(axis)).count();
    if long_axes(target).into_iter().any(|axis| followers(axis) != 1) {
        return Err(differing_shapes(shape, target));
    }
    let mut rounded = Vec::new();
    let mut ranges = Vec::new();
    let mut is_resampled = false;
    let mut is_shifted = false;
    for (&along, &len) in map.0.iter().zip(shape) {
        let count = along.axis.map_or(1, |axis| target[axis]);
        let along = if count == 1 { Along { stride: 1.0, ..along } } else { along };
        let whole_voxels = Along { start: along.start.round(), stride: along.stride.signum(), ..along };
        let coincides = [0, count - 1].iter().all(|&at| (along.at(at) - whole_voxels.at(at)).abs() <= TOLERANCE);
        let (along, slack) = if coincides { (whole_voxels, 0.0) } else { (along, EDGE_SLACK) };

        let ends = [along.at(0), along.at(count - 1)];
        if !ends.iter().all(|end| (-slack..=(len - 1) as f64 + slack).contains(end)) {
            return Err(match ends.iter().any(|end| (0.0..len as f64).contains(end)) || ends[0] * ends[1] < 0.0 {
                true => "it covers only a part of that space".into(),
                false => "it lies in another place".into(),
            });
        }
        is_resampled |= (along.stride.abs() - 1.0).abs() > SAME_SIZE;
        is_shifted |= !coincides;
        ranges.push(ends[0].min(ends[1]) as usize..ends[0].max(ends[1]) as usize + 1);
        rounded.push(along);
    }

    let is_unmoved = |axis: usize| rounded[axis] == Along::same(axis);
    let fit = if is_resampled {
        Fit::Resampled
    } else if is_shifted {
        return Err("its voxels are shifted by a fraction of their size".into());
    } else if !ranges.iter().map(Range::len).eq(shape.iter().copied()) {
        Fit::Contains { ranges }
    } else if shape == target && long_axes(shape).into_iter().all(is_unmoved) {
        Fit::Same
    } else {
        Fit::Turned
    };
    Ok((IndexMap(rounded), fit))
}

pub(super) fn differing_shapes(shape: &[usize], target: &[usize]) -> String {
    let show = |shape: &[usize]| shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ");
    format!("it has the shape {}, and not {}", show(shape), show(target))
}
