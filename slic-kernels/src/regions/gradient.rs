//! Histograms of oriented gradients, slice by slice.

use core::f64::consts::{FRAC_PI_4, SQRT_2};
use core::hint::select_unpredictable;

use super::fixed::{floor, nearest, scale_for};
use super::poll::{Ballot, Vote};
use super::{Rows, Run};
use crate::device::float::sqrt;
use crate::samples::Samples;
use crate::{Buf, Map, NONE, by_kind};

/// The Sobel gradient `[along x, along y]` of the samples `at(row, column)` of a 3×3 window. One that is not finite
/// counts as zero.
#[inline(always)]
pub fn sobel(at: impl Fn(usize, usize) -> f64) -> [f64; 2] {
    let (falling, rising) = (at(2, 2) - at(0, 0), at(0, 2) - at(2, 0));
    let (across, down) = (at(1, 2) - at(1, 0), at(2, 1) - at(0, 1));
    let (x, y) = ((falling + rising) + (across + across), (falling - rising) + (down + down));
    if (x.abs() < f64::INFINITY) & (y.abs() < f64::INFINITY) { [x, y] } else { [0.0; 2] }
}

/// The bits of a gradient's larger component, which sort as it does.
#[inline(always)]
pub fn steepness([x, y]: [f64; 2]) -> u64 {
    x.abs().to_bits().max(y.abs().to_bits())
}

#[inline(always)]
fn power([x, y]: [f64; 2]) -> f64 {
    x * x + y * y
}

/// The longest of the channels' gradients once they are scaled, or the first of those that are.
#[inline(always)]
pub fn strongest(channels: usize, scale: f64, of_channel: impl Fn(usize) -> [f64; 2]) -> [f64; 2] {
    let mut best = [0.0; 2];
    for channel in 0..channels {
        let [x, y] = of_channel(channel);
        let next = [x * scale, y * scale];
        let longer = (channel == 0) | (power(next) > power(best));
        best = [select_unpredictable(longer, next[0], best[0]), select_unpredictable(longer, next[1], best[1])];
    }
    best
}

/// The angle from x towards y in eighths of a turn, from 0 to 8. It is exact on the axes and the diagonals, within
/// 10^-12 elsewhere, and has the same bits on every processor.
#[inline(always)]
fn eighths([x, y]: [f64; 2]) -> f64 {
    const TERMS: [f64; 14] = {
        let (mut terms, mut n) = ([0.0; 14], 0);
        while n < terms.len() {
            terms[n] = if n % 2 == 0 { 1.0 } else { -1.0 } / (2 * n + 1) as f64 / FRAC_PI_4;
            n += 1;
        }
        terms
    };
    let steep = y.abs() > x.abs();
    let (short, long) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // The arctangent's series, about the nearer of the axis and the diagonal.
    let (base, rise, run) =
        if short > long * (SQRT_2 - 1.0) { (1.0, short - long, short + long) } else { (0.0, short, long) };
    let tangent = rise / if run > 0.0 { run } else { 1.0 };
    let (square, mut even, mut odd) = (tangent * tangent, TERMS[12], TERMS[13]);
    for n in (0..6).rev() {
        (even, odd) = (even * (square * square) + TERMS[2 * n], odd * (square * square) + TERMS[2 * n + 1]);
    }
    let angle = base + tangent * (even + odd * square);
    let angle = if steep { 2.0 - angle } else { angle };
    let angle = if x < 0.0 { 4.0 - angle } else { angle };
    if y < 0.0 { 8.0 - angle } else { angle }
}

/// An image whose regions' gradients are wanted.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Field {
    pub rows: Rows,
    pub samples: Samples,
}

impl Field {
    /// The indices of the first voxels of the line above a point, of its own, and of the one below. The edges repeat.
    #[inline(always)]
    pub fn lines(&self, [z, y, _]: [u32; 3]) -> [usize; 3] {
        let line = |y| self.rows.dims.index([z, y, 0]) as usize;
        [line(y.saturating_sub(1)), line(y), line((y + 1).min(self.rows.dims.0[1] - 1))]
    }

    /// The columns to the left of `x`, at it and to its right. The edges repeat.
    #[inline(always)]
    pub fn columns(&self, x: u32) -> [usize; 3] {
        [x.saturating_sub(1) as usize, x as usize, (x + 1).min(self.rows.dims.0[2] - 1) as usize]
    }

    #[inline(always)]
    fn gradient(&self, point: [u32; 3], channel: usize) -> [f64; 2] {
        let (lines, columns) = (self.lines(point), self.columns(point[2]));
        by_kind!(samples = self.samples => sobel(
            #[inline(always)]
            |line, column| samples.value(samples.of_voxel(lines[line] + columns[column]).start + channel)
        ); U8 U16 F32)
    }
}

/// Finds each region's greatest [`steepness`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Steepest {
    pub field: Field,
    pub peaks: Buf<u64>,
}

impl Map for Steepest {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.field.rows.of_voxel.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let Rows { of_voxel, dims } = self.field.rows;
        for voxel in voxels.filter(|&voxel| of_voxel.get(voxel) != NONE) {
            for channel in 0..self.field.samples.channels as usize {
                let gradient = self.field.gradient(dims.point(voxel as u32), channel);
                self.peaks.raise(of_voxel.get(voxel) as usize, steepness(gradient));
            }
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Orientations {
    pub field: Field,
    /// What [`Steepest`] found. Without it, the samples' type sets the limit.
    pub peaks: Buf<u64>,
    /// The bits that a gradient's component may have, so that no total overflows.
    pub precision: u32,
    pub bins: u32,
    /// Each row's bins, in fixed point.
    pub totals: Buf<u64>,
}

impl Orientations {
    /// What a region's gradients are multiplied by.
    #[inline(always)]
    pub fn scale(&self, row: u32) -> f64 {
        let peak = if self.peaks.is_empty() {
            4.0 * f64::from((1u32 << self.field.samples.kind.bits()) - 1)
        } else if row == NONE {
            f64::MAX
        } else {
            f64::from_bits(self.peaks.get(row as usize))
        };
        scale_for(peak, self.precision)
    }

    /// The vote for a scaled gradient.
    #[inline(always)]
    pub fn cast(&self, row: u32, gradient: [f64; 2]) -> Vote {
        let (place, last) = (eighths(gradient) * (f64::from(self.bins) / 8.0), f64::from(self.bins - 1));
        let key = u64::from(row) * u64::from(self.bins) + floor(if place < last { place } else { last });
        Vote { key: if row == NONE { Vote::BLANK.key } else { key }, weight: nearest(sqrt(power(gradient))) }
    }
}

impl Ballot for Orientations {
    const ROUNDS: usize = 1;

    #[inline(always)]
    fn vote(&self, _: usize, voxel: Run) -> Vote {
        let (field, row) = (&self.field, self.field.rows.of_voxel.get(voxel.first));
        let gradient = strongest(
            field.samples.channels as usize,
            self.scale(row),
            #[inline(always)]
            |channel| field.gradient(voxel.start, channel),
        );
        self.cast(row, gradient)
    }

    #[inline(always)]
    fn commit(&self, Vote { key, weight }: Vote) {
        self.totals.fetch_add(key as usize, weight);
    }
}

/// Replaces the totals by the bits of their real values.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Unscale(pub Orientations);

impl Map for Unscale {
    fn items(&self) -> usize {
        self.0.totals.len()
    }

    #[inline(always)]
    fn map(&self, cells: impl Iterator<Item = usize>) {
        let Orientations { totals, bins, .. } = self.0;
        for cell in cells {
            totals.set(cell, (totals.get(cell) as f64 / self.0.scale((cell / bins.max(1) as usize) as u32)).to_bits());
        }
    }
}
