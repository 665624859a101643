//! Histograms of oriented gradients, slice by slice.

use core::hint::select_unpredictable;

use super::by_key::{Term, Terms};
use super::fixed_point::{nearest, scale_for};
use super::{Rows, Stretch};
use crate::device::float::sqrt;
use crate::real::Real;
use crate::samples::{Kind, Samples};
use crate::{Buf, Map, NONE, by_kind};

/// The Sobel gradient `[along x, along y]` of the samples `at(row, column)` of a 3×3 window. One that is not finite
/// counts as zero.
#[inline(always)]
pub fn sobel(at: impl Fn(usize, usize) -> f64) -> [f64; 2] {
    let (falling, rising) = (at(2, 2) - at(0, 0), at(0, 2) - at(2, 0));
    let (across, down) = (at(1, 2) - at(1, 0), at(2, 1) - at(0, 1));
    let (x, y) = ((falling + rising) + (across + across), (falling - rising) + (down + down));
    // Zero times an infinity or a NaN is NaN, which equals nothing.
    let finite = x * 0.0 == y * 0.0;
    [select_unpredictable(finite, x, 0.0), select_unpredictable(finite, y, 0.0)]
}

/// The size of a gradient's larger component.
#[inline(always)]
pub fn steepness([x, y]: [f64; 2]) -> f64 {
    x.abs().at_least(y.abs())
}

#[inline(always)]
fn power([x, y]: [f64; 2]) -> f64 {
    x * x + y * y
}

#[inline(always)]
pub fn scaled([x, y]: [f64; 2], scale: f64) -> [f64; 2] {
    [x * scale, y * scale]
}

/// The longer of two scaled gradients, or `best` if they tie.
#[inline(always)]
pub fn longer(best: [f64; 2], next: [f64; 2]) -> [f64; 2] {
    let wins = power(next) > power(best);
    [select_unpredictable(wins, next[0], best[0]), select_unpredictable(wins, next[1], best[1])]
}

/// Stands for the cotangent of half a turn.
pub const HALF_TURN: f64 = -1e300;

/// The cotangent of a gradient's angle from the x axis, either way round. The angle has passed each bin edge whose
/// cotangent is at least this.
#[inline(always)]
pub fn cotangent([x, y]: [f64; 2]) -> f64 {
    let ratio = x / y.abs();
    let ratio = if ratio > HALF_TURN { ratio } else { HALF_TURN };
    // Below the axis the bins are counted backwards, so an angle that is on an edge has not passed it.
    if y < 0.0 { ratio + (ratio.abs() * f64::EPSILON + f64::MIN_POSITIVE) } else { ratio }
}

/// An image whose regions' gradients are wanted.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Field {
    pub rows: Rows,
    pub samples: Samples,
}

impl Field {
    /// The indices of the first held voxels of the line above a stretch, of its own, and of the one below. The image's
    /// edges repeat.
    #[inline(always)]
    pub fn lines(&self, Stretch { start: [_, y, x], first, .. }: Stretch) -> [usize; 3] {
        let held = self.rows.held;
        let (line, width) = (first - (x - held.origin[2]) as usize, held.dims.0[2] as usize);
        [
            if y > held.origin[1] { line - width } else { line },
            line,
            if y < self.rows.last(1) { line + width } else { line },
        ]
    }

    /// The held columns to the left of `x`, at it and to its right. The image's edges repeat.
    #[inline(always)]
    pub fn columns(&self, x: u32) -> [usize; 3] {
        let column = x - self.rows.held.origin[2];
        [column.saturating_sub(1) as usize, column as usize, (column + 1).min(self.rows.held.dims.0[2] - 1) as usize]
    }

    #[inline(always)]
    fn gradient(&self, voxel: Stretch, channel: usize) -> [f64; 2] {
        let (lines, columns) = (self.lines(voxel), self.columns(voxel.start[2]));
        by_kind!(samples = self.samples => sobel(
            #[inline(always)]
            |line, column| samples.value(samples.of_voxel(lines[line] + columns[column]).start + channel)
        ); U8 U16 F32)
    }
}

/// Finds the bits of each region's greatest [`steepness`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Steepest {
    pub field: Field,
    pub peaks: Buf<u64>,
}

impl Map for Steepest {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.field.rows.core.voxels()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let rows = &self.field.rows;
        for voxel in voxels {
            let voxel = rows.stretch(rows.core.dims.point(voxel as u32), 1);
            let row = rows.of_voxel.get(voxel.first);
            if row == NONE {
                continue;
            }
            for channel in 0..self.field.samples.channels as usize {
                self.peaks.raise(row as usize, steepness(self.field.gradient(voxel, channel)).to_bits());
            }
        }
    }
}

/// The histograms, while they are summed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Histograms {
    pub kind: Kind,
    /// What [`Steepest`] found. Without it, the samples' type sets the limit.
    pub peaks: Buf<u64>,
    /// The bits that a gradient's component may have, so that no total overflows.
    pub precision: u32,
    pub bins: u32,
    /// The cotangents of the bins' edges after 0 and up to half a turn, which fall.
    pub edges: Buf<f64>,
    /// Each row's bins, in fixed point.
    pub totals: Buf<u64>,
}

impl Histograms {
    /// What a region's gradients are multiplied by.
    #[inline(always)]
    pub fn scale(&self, row: u32) -> f64 {
        let peak = if self.peaks.is_empty() {
            4.0 * f64::from((1u32 << self.kind.bits()) - 1)
        } else if row == NONE {
            f64::MAX
        } else {
            f64::from_bits(self.peaks.get(row as usize))
        };
        scale_for(peak, self.precision)
    }

    /// How many edges the angle of this [`cotangent`] has passed.
    #[inline(always)]
    pub fn passed(&self, cotangent: f64) -> u64 {
        let (mut passed, mut open) = (0, self.edges.len());
        while open > 0 {
            let half = open.div_ceil(2);
            passed += select_unpredictable(cotangent <= self.edges.get(passed + half - 1), half, 0);
            open -= half;
        }
        passed as u64
    }

    /// The term for a scaled gradient that has passed so many edges.
    #[inline(always)]
    pub fn term(&self, row: u32, gradient: [f64; 2], passed: u64) -> Term {
        let bin = if gradient[1] < 0.0 { u64::from(self.bins) - 1 - passed } else { passed };
        let key = if row == NONE { Term::BLANK.key } else { u64::from(row) * u64::from(self.bins) + bin };
        Term { key, weight: nearest(sqrt(power(gradient))) }
    }
}

/// Adds a block's gradients to the histograms.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Orientations {
    pub field: Field,
    pub histograms: Histograms,
}

impl Terms for Orientations {
    const PER_VOXEL: usize = 1;

    #[inline(always)]
    fn rows(&self) -> &Rows {
        &self.field.rows
    }

    #[inline(always)]
    fn term(&self, _: usize, voxel: Stretch) -> Term {
        let (Self { field, histograms }, row) = (self, self.field.rows.of_voxel.get(voxel.first));
        let (scale, mut best) = (histograms.scale(row), [0.0; 2]);
        for channel in 0..field.samples.channels as usize {
            best = longer(best, scaled(field.gradient(voxel, channel), scale));
        }
        histograms.term(row, best, histograms.passed(cotangent(best)))
    }

    #[inline(always)]
    fn commit(&self, Term { key, weight }: Term) {
        self.histograms.totals.fetch_add(key as usize, weight);
    }
}

/// Replaces the totals by the bits of their real values.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Unscale(pub Histograms);

impl Map for Unscale {
    fn items(&self) -> usize {
        self.0.totals.len()
    }

    #[inline(always)]
    fn map(&self, cells: impl Iterator<Item = usize>) {
        let Histograms { totals, bins, .. } = self.0;
        for cell in cells {
            totals.set(cell, (totals.get(cell) as f64 / self.0.scale((cell / bins.max(1) as usize) as u32)).to_bits());
        }
    }
}
