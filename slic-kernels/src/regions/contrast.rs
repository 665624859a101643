//! How much an image differs across each edge of the regions' graph: between the two regions' means, and between the
//! two voxels of each shared face.
//!
//! A face's contrast is a square root, so it is summed in fixed point. The type sets the scale for integers of up to 16
//! bits. Other types take a pass beforehand, which finds each edge's widest gap, so that no edge's accuracy depends on
//! another's values.

use super::fixed_point::{nearest, scale_for};
use super::{Rows, Stretch};
use crate::device::float::sqrt;
use crate::geometry::Dims;
use crate::samples::{Kind, Samples};
use crate::{Buf, Map, NONE, by_kind};

/// The voxels that a thread takes together. Their faces often belong to one edge, and then cost one addition.
const STRETCH: u32 = 8;

/// How far apart two samples are, given their bits.
#[inline(always)]
fn gap(kind: Kind, a: u64, b: u64) -> f64 {
    if kind.is_float() { (kind.value(a) - kind.value(b)).abs() } else { kind.key(a).abs_diff(kind.key(b)) as f64 }
}

/// The bits of the widest of some gaps. A NaN is wider than any.
#[inline(always)]
fn widest(gaps: impl Iterator<Item = f64>) -> u64 {
    gaps.fold(0, |most, gap| most.max(gap.to_bits()))
}

/// The Euclidean length of some gaps, times `scale`.
#[inline(always)]
fn length(gaps: impl Iterator<Item = f64>, scale: f64) -> f64 {
    sqrt(gaps.fold(0.0, |power, gap| power + (gap * scale) * (gap * scale)))
}

/// `value`, unless the widest gap behind it is not finite. Processors differ in their NaNs, so that is written out.
#[inline(always)]
fn if_finite(peak: f64, value: f64) -> f64 {
    match peak {
        _ if peak.is_nan() => f64::NAN,
        f64::INFINITY => peak,
        _ => value,
    }
}

/// The edges, and what is summed for each.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct EdgeSums {
    pub kind: Kind,
    /// The bits that a gap may have, so that no total overflows.
    pub precision: u32,
    /// Each edge's two rows, in order.
    pub edges: Buf<u32>,
    /// The first edge whose lower row is each row or a later one, and then the number of edges.
    pub starts: Buf<u32>,
    /// The bits of each edge's widest gap. Without it, the samples' type sets the limit.
    pub peaks: Buf<u64>,
    pub totals: Buf<u64>,
    pub faces: Buf<u64>,
    /// A flag: the edges are not those of these regions.
    pub foreign: Buf<u32>,
}

impl EdgeSums {
    #[inline(always)]
    fn find(&self, [low, high]: [u32; 2]) -> Option<usize> {
        let (mut first, mut end) = (self.starts.get(low as usize) as usize, self.starts.get(low as usize + 1) as usize);
        while first < end {
            let middle = first.midpoint(end);
            match self.edges.get(2 * middle + 1) {
                found if found == high => return Some(middle),
                found if found < high => first = middle + 1,
                _ => end = middle,
            }
        }
        None
    }

    #[inline(always)]
    fn peak(&self, edge: usize) -> f64 {
        if self.peaks.is_empty() {
            f64::from((1u32 << self.kind.bits()) - 1)
        } else {
            f64::from_bits(self.peaks.get(edge))
        }
    }

    /// What an edge's gaps are multiplied by.
    #[inline(always)]
    fn scale(&self, edge: usize) -> f64 {
        scale_for(self.peak(edge).abs(), self.precision)
    }
}

/// Adds a block's faces to their edges or, if there are no `totals`, raises the edges' peaks.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AddContrasts {
    pub rows: Rows,
    pub samples: Samples,
    pub sums: EdgeSums,
}

impl AddContrasts {
    #[inline(always)]
    fn stretches(&self) -> Dims {
        let [depth, height, width] = self.rows.core.dims.0;
        Dims([depth, height, width.div_ceil(STRETCH)])
    }

    /// Takes the faces between a run of one edge's voxels and those that lie `stride` further on.
    #[inline(always)]
    fn add_run(&self, samples: Samples, run: Stretch, stride: usize, edge: usize) {
        let (sums, step) = (&self.sums, stride * samples.channels as usize);
        let gaps =
            |voxel| samples.of_voxel(voxel).map(|at| gap(samples.kind, samples.bits(at), samples.bits(at + step)));
        if sums.totals.is_empty() {
            return sums.peaks.raise(edge, run.voxels().fold(0, |most, voxel| most.max(widest(gaps(voxel)))));
        }
        // The total of an edge whose peak is not finite may wrap, and is not used.
        let scale = sums.scale(edge);
        let total = run.voxels().fold(0u64, |total, voxel| total.wrapping_add(nearest(length(gaps(voxel), scale))));
        sums.totals.fetch_add(edge, total);
        sums.faces.fetch_add(edge, run.len.into());
    }

    #[inline(always)]
    fn add_stretch(&self, samples: Samples, stretch: Stretch, axis: usize) {
        let ((len, stride), mut step) = (self.rows.reach(stretch, axis), 0);
        let pair = |step: u32| [0, stride].map(|on| self.rows.of_voxel.get(stretch.first + step as usize + on));
        while step < len {
            let (start, [here, there]) = (step, pair(step));
            step += 1;
            if here == there || here.max(there) == NONE {
                continue;
            }
            while step < len && matches!(pair(step), [a, b] if a == here && b == there) {
                step += 1;
            }
            match self.sums.find([here.min(there), here.max(there)]) {
                Some(edge) => self.add_run(samples, stretch.part(start, step - start), stride, edge),
                None => self.sums.foreign.store(0, 1),
            }
        }
    }
}

impl Map for AddContrasts {
    fn items(&self) -> usize {
        self.stretches().voxels()
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let (stretches, width) = (self.stretches(), self.rows.core.dims.0[2]);
        by_kind!(samples = self.samples => for item in items {
            let [z, y, x] = stretches.point(item as u32);
            let stretch = self.rows.stretch([z, y, x * STRETCH], STRETCH.min(width - x * STRETCH));
            for axis in 0..3 {
                self.add_stretch(samples, stretch, axis);
            }
        }; U8 U16 F32);
    }
}

/// Replaces each edge's total by the bits of its mean contrast, and its faces by those of its colour difference.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WeighEdges {
    pub sums: EdgeSums,
    /// Each region's mean in each channel.
    pub means: Buf<f64>,
    pub channels: u32,
    /// A flag: voxels were left out, so an edge may have no faces.
    pub has_gaps: u32,
}

impl Map for WeighEdges {
    fn items(&self) -> usize {
        self.sums.totals.len()
    }

    #[inline(always)]
    fn map(&self, edges: impl Iterator<Item = usize>) {
        let (sums, channels) = (&self.sums, self.channels as usize);
        for edge in edges {
            let faces = sums.faces.get(edge);
            if faces == 0 && self.has_gaps == 0 {
                sums.foreign.store(0, 1);
            }
            let contrast = sums.totals.get(edge) as f64 / faces as f64 / sums.scale(edge);
            let contrast = if faces == 0 { f64::NAN } else { if_finite(sums.peak(edge), contrast) };
            sums.totals.set(edge, contrast.to_bits());

            let mean =
                |end: usize, channel| self.means.get(sums.edges.get(2 * edge + end) as usize * channels + channel);
            let gaps = (0..channels).map(|channel| (mean(0, channel) - mean(1, channel)).abs());
            let peak = f64::from_bits(widest(gaps.clone()));
            // Scaling by a power of two changes no digit, and keeps the squares in range.
            let scale = scale_for(peak.abs(), sums.precision);
            sums.faces.set(edge, if_finite(peak, length(gaps, scale) / scale).to_bits());
        }
    }
}
