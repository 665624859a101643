//! The table of pooled values, whose *cells* are its rows' channels.
//!
//! A cell's sum is an integer. Its unit follows from the cell's own greatest value and its row's size, and is the smallest
//! with which no sum can overflow. So neither the other rows nor the other channels cost it any accuracy.

use crate::regions::fixed_point::scale_for;
use crate::samples::{Kind, Samples};
use crate::{Buf, Map};

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Mean,
    Sum,
    Max,
}

/// The exponent of an `f64` that is not finite.
const NOT_FINITE: u64 = 0x7ff;
/// In place of its sum, a cell with such a value has a bit for each infinity that it has met. A NaN counts as both.
const ABOVE: u64 = 1;
const BELOW: u64 = 2;

/// How large some values are.
#[derive(Clone, Copy)]
pub struct Peak {
    /// What the cell had before them. It is read early, so that no thread waits for it.
    known: u32,
    /// The upper half of the bits of the greatest magnitude.
    magnitude: u32,
    /// The sum of a tiny share of each. It is finite if they all are, and else the infinity or NaN that their sum is.
    trace: f64,
}

impl Peak {
    pub const NONE: Self = Self { known: 0, magnitude: 0, trace: 0.0 };

    #[inline(always)]
    pub fn with(self, value: f64) -> Self {
        const SHARE: f64 = 1.0 / (1u64 << 32) as f64;
        let magnitude = (value.to_bits() >> 32) as u32 & u32::MAX >> 1;
        Self { magnitude: self.magnitude.max(magnitude), trace: self.trace + value * SHARE, ..self }
    }
}

/// An integer above 0 that sorts as a value does. NaN is the greatest, and the two zeros are one.
#[inline(always)]
pub fn order_key(value: f64) -> u64 {
    if value.is_nan() { u64::MAX } else { Kind::F64.key((value + 0.0).to_bits()) }
}

/// What is known of a table's cells. All of it starts as zeros.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Cells {
    pub channels: u32,
    /// The voxels of each row, and those whose label has none.
    pub sizes: Buf<u64>,
    pub strays: Buf<u64>,
    /// The exponent of each cell's greatest magnitude and later its scale, or the `order_key` of its maximum.
    pub peaks: Buf<u64>,
    /// Each cell's sum, or the number of voxels that have its maximum.
    pub totals: Buf<u64>,
}

impl Cells {
    #[inline(always)]
    pub fn index(&self, row: u32, channel: u32) -> usize {
        row as usize * self.channels as usize + channel as usize
    }

    #[inline(always)]
    pub fn peak_so_far(&self, cell: usize) -> Peak {
        Peak { known: self.peaks.peek(cell) as u32, ..Peak::NONE }
    }

    #[inline(always)]
    pub fn raise_peak(&self, cell: usize, Peak { known, magnitude, trace }: Peak) {
        let exponent = magnitude >> 20;
        if exponent > known {
            self.peaks.fetch_max(cell, exponent.into());
        }
        if !trace.is_finite() {
            let met = if trace.is_nan() {
                ABOVE | BELOW
            } else if trace > 0.0 {
                ABOVE
            } else {
                BELOW
            };
            let earlier = self.totals.fetch_max(cell, met);
            if earlier | met == ABOVE | BELOW {
                self.totals.fetch_max(cell, ABOVE | BELOW);
            }
        }
    }

    /// What a cell's values are multiplied by, after [`ChooseUnits`]. It is 0 if any is not finite.
    #[inline(always)]
    pub fn scale(&self, cell: usize) -> f64 {
        f64::from_bits(self.peaks.get(cell))
    }

    /// A cell's sum over a divisor.
    #[inline(always)]
    fn quotient(&self, cell: usize, divisor: f64) -> f64 {
        let scale = self.scale(cell);
        match self.totals.get(cell) {
            total if scale > 0.0 => total as i64 as f64 / divisor / scale,
            ABOVE => f64::INFINITY,
            BELOW => f64::NEG_INFINITY,
            _ => f64::NAN,
        }
    }

    /// The size of a cell's row.
    #[inline(always)]
    fn size(&self, cell: usize) -> u64 {
        self.sizes.get(cell / self.channels.max(1) as usize)
    }
}

/// Puts each cell's [scale](Cells::scale) in the place of its peak.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ChooseUnits(pub Cells);

impl Map for ChooseUnits {
    fn items(&self) -> usize {
        self.0.peaks.len()
    }

    #[inline(always)]
    fn map(&self, cells: impl Iterator<Item = usize>) {
        for cell in cells {
            let peak = self.0.peaks.get(cell);
            let bits = self.0.size(cell).leading_zeros().saturating_sub(2);
            let scale = if peak == NOT_FINITE { 0.0 } else { scale_for(f64::from_bits(peak << 52), bits) };
            self.0.peaks.set(cell, scale.to_bits());
        }
    }
}

/// Writes the pooled values. A row without voxels has zeros, and all are NaN if any label has no row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Conclude {
    pub cells: Cells,
    pub reduction: Reduction,
    pub values: Samples,
}

impl Map for Conclude {
    fn items(&self) -> usize {
        self.cells.peaks.len()
    }

    #[inline(always)]
    fn map(&self, cells: impl Iterator<Item = usize>) {
        for cell in cells {
            let size = self.cells.size(cell);
            let value = match self.reduction {
                _ if self.cells.strays.get(0) > 0 => f64::NAN,
                _ if size == 0 => 0.0,
                Reduction::Mean => self.cells.quotient(cell, size as f64),
                Reduction::Sum => self.cells.quotient(cell, 1.0),
                Reduction::Max => Kind::F64.value_of_key(self.cells.peaks.get(cell)),
            };
            self.values.set_bits(cell, self.values.kind.nearest_float(value));
        }
    }
}

/// Divides each cell's gradient among the voxels that made its value: all of a mean's, and the ties for a maximum.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Divide {
    pub cells: Cells,
    pub reduction: Reduction,
    pub gradient: Samples,
    pub shares: Samples,
}

impl Map for Divide {
    fn items(&self) -> usize {
        self.cells.sizes.len() * self.cells.channels as usize
    }

    #[inline(always)]
    fn map(&self, cells: impl Iterator<Item = usize>) {
        for cell in cells {
            let voxels = match self.reduction {
                Reduction::Mean => self.cells.size(cell),
                Reduction::Sum => 1,
                Reduction::Max => self.cells.totals.get(cell),
            };
            let share = self.gradient.value(cell) / voxels.max(1) as f64;
            self.shares.set_bits(cell, self.shares.kind.nearest_float(share));
        }
    }
}
