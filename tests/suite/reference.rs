//! A slow and obvious fast mode: every centre scans its window, and one search after another makes the pieces.

use slic_host::ndarray::ArrayView2;
use slic_kernels::features::{LAB_SPAN, LEVELS, Levels, Scaling};

use crate::support::{Case, neighbours, padded, pieces};

pub type Labels = Vec<Option<u32>>;

/// The starts and strides of `skimage.util.regular_grid`.
fn grid(shape: [usize; 3], points: usize) -> [(usize, usize); 3] {
    let mut stride = [0.0; 3];
    let mut free = vec![0, 1, 2];
    free.sort_by_key(|&axis| shape[axis]);
    while let Some(&shortest) = free.first() {
        let space: usize = free.iter().map(|&axis| shape[axis]).product();
        let even = (space as f64 / points as f64).powf(1.0 / free.len() as f64).max(1.0);
        if shape[shortest] as f64 >= even {
            free.drain(..).for_each(|axis| stride[axis] = even);
        } else {
            stride[free.remove(0)] = shape[shortest] as f64;
        }
    }
    stride.map(|stride| ((stride / 2.0) as usize, stride.round_ties_even() as usize))
}

fn shape_of(case: &Case) -> [usize; 3] {
    padded(&case.image.shape()[..case.image.ndim() - 1])
}

/// Each voxel's levels, for a case with no blur.
pub fn features(case: &Case) -> Vec<Vec<f32>> {
    let voxels: Vec<&[u8]> = case.image.as_slice().unwrap().chunks(case.image.shape()[case.image.ndim() - 1]).collect();
    let inside = |voxel: &usize| case.mask.as_ref().is_none_or(|mask| mask.as_slice().unwrap()[*voxel]);
    let samples = (0..voxels.len()).filter(inside).flat_map(|voxel| voxels[voxel]);
    let (low, high) = (f64::from(*samples.clone().min().unwrap()), f64::from(*samples.max().unwrap()));
    let scaling = Levels { gain: 1.0, low, inverse_span: if high > low { 1.0 / (high - low) } else { 0.0 } };
    let unit = |sample: u8| scaling.unit(sample.into());
    let convert = |samples: &&[u8]| match **samples {
        [r, g, b] => scaling.lab_features([r, g, b].map(|sample| scaling.linear([unit(sample)]))).concat(),
        _ => samples.iter().map(|&sample| scaling.feature(unit(sample))).collect(),
    };
    voxels.iter().map(convert).collect()
}

fn mean_colour(features: &[Vec<f32>], voxels: &[usize]) -> Vec<f32> {
    let sum = |channel: usize| voxels.iter().map(|&voxel| f64::from(features[voxel][channel])).sum::<f64>();
    (0..features[0].len()).map(|channel| (sum(channel) / voxels.len() as f64) as f32).collect()
}

fn distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// The clusters of a case with no mask and no blur, numbered without gaps.
pub fn cluster(case: &Case) -> Labels {
    let (shape, features) = (shape_of(case), features(case));
    let point = |voxel: usize| [voxel / shape[2] / shape[1], voxel / shape[2] % shape[1], voxel % shape[2]];
    let lattice = grid(shape, case.n_segments);
    let on_lattice = |voxel: &usize| (0..3).all(|axis| point(*voxel)[axis] % lattice[axis].1 == lattice[axis].0);
    let mut members: Vec<Vec<usize>> = (0..features.len()).filter(on_lattice).map(|voxel| vec![voxel]).collect();
    let (window, step) = (grid(shape, members.len()), lattice.iter().map(|axis| axis.1).max().unwrap() as f64);
    let spacing = [&[1.0], &case.spacing[..]].concat().split_off(case.spacing.len() - 2);
    let span = if features[0].len() == 3 { LAB_SPAN } else { 1.0 };
    let base = (f64::from(span / LEVELS) * step / case.compactness).powi(2) as f32;
    let (mut spreads, mut labels) = (vec![0f32; members.len()], vec![None; features.len()]);
    for iteration in 0..case.iterations {
        let mut best = vec![f32::INFINITY; features.len()];
        for (index, voxels) in members.iter().enumerate().filter(|(_, voxels)| !voxels.is_empty()) {
            let sums = [0, 1, 2].map(|axis| voxels.iter().map(|&voxel| point(voxel)[axis]).sum::<usize>());
            let colour = mean_colour(&features, voxels);
            if case.slic_zero {
                spreads[index] =
                    voxels.iter().map(|&voxel| distance(&features[voxel], &colour)).fold(spreads[index], f32::max);
            }
            let limit = (step * step) as f32;
            let weight = if spreads[index] * base > limit { limit / spreads[index] } else { base };
            for voxel in 0..features.len() {
                let offsets = [0, 1, 2].map(|axis| (sums[axis] / voxels.len()) as isize - point(voxel)[axis] as isize);
                if (0..3).any(|axis| offsets[axis].unsigned_abs() > 2 * window[axis].1) {
                    continue;
                }
                let part = |axis: usize| (sums[axis] % voxels.len()) as f32 / voxels.len() as f32;
                let [z, y, x] =
                    [0, 1, 2].map(|axis| (spacing[axis] as f32 * (offsets[axis] as f32 + part(axis))).powi(2));
                let total =
                    (y + x) + z + if iteration == 0 { 0.0 } else { distance(&features[voxel], &colour) * weight };
                if total < best[voxel] {
                    (best[voxel], labels[voxel]) = (total, Some(index));
                }
            }
        }
        assert!(best.iter().all(|best| best.is_finite()), "this reference needs every voxel covered");
        members.iter_mut().for_each(Vec::clear);
        labels.iter().enumerate().for_each(|(voxel, label)| members[label.unwrap()].push(voxel));
    }
    let rank = |label: usize| members[..label].iter().filter(|voxels| !voxels.is_empty()).count() as u32;
    labels.into_iter().map(|label| label.map(rank)).collect()
}

const ORPHAN: u32 = 1 << 30;

/// scikit-image's connectivity. With `mend`, as in fast mode under a mask, a piece that touches no earlier one
/// joins the lowest label that it comes to touch, and islands are numbered last.
pub fn connect(case: &Case, clusters: &Labels, seeded: u32, mend: bool) -> Labels {
    let inside = case.mask.as_ref().map_or(clusters.len(), |mask| mask.iter().filter(|&&inside| inside).count());
    let [min, max] = case.size_factors.map(|factor| (factor * (inside as f64 / f64::from(seeded))) as usize);
    let (shape, mut labels, mut counter) = (shape_of(case), vec![None; clusters.len()], 0);
    for start in 0..clusters.len() {
        if clusters[start].is_none() || labels[start].is_some() {
            continue;
        }
        let (mut piece, mut next, mut adjacent) = (vec![start], 0, if mend { ORPHAN } else { counter });
        labels[start] = Some(counter);
        while let Some(&voxel) = piece.get(next) {
            for other in neighbours(shape, voxel) {
                match labels[other] {
                    None if clusters[other] == clusters[start] && piece.len() < max => {
                        labels[other] = Some(counter);
                        piece.push(other);
                    }
                    Some(label) if label != counter => adjacent = label,
                    _ => (),
                }
            }
            next += 1;
        }
        if piece.len() < min {
            piece.iter().for_each(|&voxel| labels[voxel] = Some(adjacent));
        } else {
            counter += 1;
        }
    }
    settle_orphans(shape, labels, counter)
}

/// Orphans that touch join the lowest label that any of them touches, or else get the next of their own.
fn settle_orphans(shape: [usize; 3], mut labels: Labels, mut counter: u32) -> Labels {
    let orphans: Vec<_> = labels.iter().map(|&label| (label == Some(ORPHAN)).then_some(())).collect();
    for group in pieces(shape, &orphans) {
        let around = group.iter().flat_map(|&voxel| neighbours(shape, voxel));
        let lowest = around.filter_map(|other| labels[other]).filter(|&label| label != ORPHAN).min();
        group.iter().for_each(|&voxel| labels[voxel] = Some(lowest.unwrap_or(counter)));
        counter += u32::from(lowest.is_none());
    }
    labels
}

/// The `similar` merge. `colours` are the centres', as a job gives them to its caller.
pub fn merge_similar(case: &Case, clusters: &Labels, colours: ArrayView2<'_, f64>) -> Labels {
    let shape = shape_of(case);
    let pieces = pieces(shape, clusters);
    let mut piece_of = vec![None; clusters.len()];
    for (piece, voxels) in pieces.iter().enumerate() {
        voxels.iter().for_each(|&voxel| piece_of[voxel] = Some(piece));
    }
    let cluster_of = |piece: usize| clusters[pieces[piece][0]].unwrap() as usize;
    let mut cores = std::collections::HashMap::new();
    for piece in 0..pieces.len() {
        let core = cores.entry(cluster_of(piece)).or_insert(piece);
        if pieces[piece].len() > pieces[*core].len() {
            *core = piece;
        }
    }
    let is_core = |piece: usize| cores[&cluster_of(piece)] == piece;

    let (offset, span) = if colours.ncols() == 3 { (f64::from(LAB_SPAN) / 2.0, LAB_SPAN.into()) } else { (0.0, 1.0) };
    let levels = colours.mapv(|colour| ((colour + offset) / span * f64::from(LEVELS)) as f32);
    // The clusters of stray voxels come after the centres', and have no colour.
    let distance = |a: usize, b: usize| match a.max(b) < levels.nrows() {
        true => distance(&levels.row(a).to_vec(), &levels.row(b).to_vec()),
        false => f32::INFINITY,
    };
    let choice = |piece: usize| {
        let around = pieces[piece].iter().flat_map(|&voxel| neighbours(shape, voxel));
        let touched = around.filter_map(|voxel| Some((piece_of[voxel]?, voxel)));
        let allowed = touched.filter(|&(other, _)| is_core(other) || other < piece);
        let key = |&(other, voxel): &(usize, usize)| {
            (!is_core(other), distance(cluster_of(piece), cluster_of(other)).to_bits(), voxel)
        };
        allowed.min_by_key(key).map(|(other, _)| other)
    };
    let targets = Vec::from_iter((0..pieces.len()).map(|piece| if is_core(piece) { None } else { choice(piece) }));

    let mut counter = 0;
    let mut own_labels = vec![ORPHAN; pieces.len()];
    for piece in 0..pieces.len() {
        if is_core(piece) || (targets[piece].is_none() && case.mask.is_none()) {
            own_labels[piece] = counter;
            counter += 1;
        }
    }
    let label = |piece: usize| own_labels[std::iter::successors(Some(piece), |&piece| targets[piece]).last().unwrap()];
    let labels = Vec::from_iter((0..pieces.len()).map(label));
    settle_orphans(shape, piece_of.iter().map(|piece| piece.map(|piece| labels[piece])).collect(), counter)
}
