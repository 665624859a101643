//! The automatic blur: the filter (w, 1 - 2w, w) along x, y and z in turn, in one pass over the features.
//!
//! A neighbour that lies outside the image or the mask counts as the voxel itself.

use core::ops::Range;

use crate::features::{Features, nearest_level};
use crate::geometry::{Area, Dims, each_axis};
use crate::roots::each;
use crate::samples::Mask;
use crate::{Buf, Map};

/// The planes in an item's column. Each plane is filtered once, for the three voxels that need it.
pub const DEPTH: u32 = 8;
/// The columns of a volume that a GPU thread takes side by side, along y.
const ROWS: usize = 4;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Denoise {
    /// Holds the target's voxels, and their neighbours wherever the image has them.
    pub source: Features<f32>,
    pub source_area: Area,
    pub mask: Mask,
    pub target: Features<f32>,
    pub target_area: Area,
    /// The weight w along each axis, which is at most a third.
    pub weights: Buf<f32>,
}

/// The values of `N` voxels in a row, and whether each is inside the mask.
#[derive(Clone, Copy)]
struct Run<const N: usize> {
    values: [f32; N],
    inside: [bool; N],
}

#[inline(always)]
fn filter<const N: usize>(weight: f32, before: Run<N>, middle: Run<N>, after: Run<N>) -> Run<N> {
    let values = each(|i| {
        let own = middle.values[i];
        let before = if before.inside[i] { before.values[i] } else { own };
        let after = if after.inside[i] { after.values[i] } else { own };
        own + weight * ((before + after) - (own + own))
    });
    Run { values, inside: middle.inside }
}

/// What some columns side by side read of one channel.
struct Window<const N: usize, const MASKED: bool> {
    values: Buf<f32>,
    mask: Mask,
    weights: [f32; 3],
    /// The steps to the neighbours along each axis, which are 0 at the source's edges.
    back: [u32; 3],
    ahead: [u32; 3],
    /// How many rows of the source follow the first column's.
    rows_ahead: u32,
}

impl<const N: usize, const MASKED: bool> Window<N, MASKED> {
    #[inline(always)]
    fn load(&self, voxel: usize) -> Run<N> {
        let mut inside = [true; N];
        if MASKED {
            let mask = self.mask.0.get_array::<N>(voxel);
            for i in 0..N {
                inside[i] = mask[i] != 0;
            }
        }
        Run { values: self.values.get_array::<N>(voxel), inside }
    }

    /// The voxels, filtered along x.
    #[inline(always)]
    fn row(&self, voxel: u32) -> Run<N> {
        // With constant steps, the three loads share one address.
        let voxel = voxel as usize;
        let outside = Run { values: [0.0; N], inside: [false; N] };
        let before = if N > 1 || self.back[2] > 0 { self.load(voxel - 1) } else { outside };
        let after = if N > 1 || self.ahead[2] > 0 { self.load(voxel + 1) } else { outside };
        filter(self.weights[2], before, self.load(voxel), after)
    }

    /// Starts to fetch `R` rows in each of the next planes, so that a thread does not wait for memory once a plane.
    #[inline(always)]
    fn expect<const R: usize>(&self, voxel: u32, planes: u32) {
        for plane in 1..planes + 1 {
            for row in 0..R as u32 {
                let offset = plane * self.ahead[0] + row.min(self.rows_ahead) * self.ahead[1];
                self.values.prefetch((voxel + offset) as usize);
            }
        }
    }

    /// The voxels of `R` rows, filtered along x and y. Each row is filtered once, for the three that need it.
    #[inline(always)]
    fn plane<const R: usize>(&self, voxel: u32) -> [Run<N>; R] {
        let mut middle = self.row(voxel);
        let mut rows = [middle; R];
        if R == 1 && self.back[1] | self.ahead[1] == 0 {
            return rows;
        }
        let mut before = self.row(voxel - self.back[1]);
        for row in 0..R {
            let after = self.row(voxel + (row as u32 + 1).min(self.rows_ahead) * self.ahead[1]);
            rows[row] = filter(self.weights[1], before, middle, after);
            before = middle;
            middle = after;
        }
        rows
    }
}

impl Denoise {
    /// The columns along each axis, in groups of so many rows.
    #[inline(always)]
    pub fn columns(&self, group: u32) -> Dims {
        let [planes, rows, width] = self.target_area.dims.0;
        Dims([planes.div_ceil(DEPTH), rows.div_ceil(group), width])
    }

    /// The rows that one GPU thread takes. With a mask, more than one would take too many registers.
    #[inline(always)]
    fn group(&self) -> u32 {
        if self.target_area.dims.0[1] > 1 && self.mask.is_all() { ROWS as u32 } else { 1 }
    }

    /// The places in a row of the target whose voxels have both their neighbours along it.
    pub fn inner(&self) -> Range<u32> {
        let (source, target) = (self.source_area.along(2), self.target_area.along(2));
        u32::from(source.start == target.start)..target.len() as u32 - u32::from(source.end == target.end)
    }

    /// Filters `N` columns from this one on, in each of `R` rows. Unless `N` is 1, all must be
    /// [inner](Self::inner) ones, and unless `R` is 1 there must be no mask.
    #[inline(always)]
    pub fn filter_columns<const N: usize, const R: usize>(&self, column: [u32; 3]) {
        for channel in 0..self.source.channels as usize {
            if R > 1 || self.mask.is_all() {
                self.filter_channel::<N, R, false>(column, channel);
            } else {
                self.filter_channel::<N, R, true>(column, channel);
            }
        }
    }

    #[inline(always)]
    fn filter_channel<const N: usize, const R: usize, const MASKED: bool>(
        &self,
        [layer, y, x]: [u32; 3],
        channel: usize,
    ) {
        let source_dims = self.source_area.dims;
        let target_dims = self.target_area.dims;
        let start = [layer * DEPTH, y, x];
        let at = each_axis(|axis| self.target_area.origin[axis] + start[axis] - self.source_area.origin[axis]);
        let strides = source_dims.strides();
        let window = Window::<N, MASKED> {
            values: self.source.values.part(channel * self.source.voxels, self.source.voxels),
            mask: self.mask,
            weights: self.weights.get_array(0),
            back: each_axis(|axis| if at[axis] > 0 { strides[axis] } else { 0 }),
            ahead: each_axis(|axis| if at[axis] + 1 < source_dims.0[axis] { strides[axis] } else { 0 }),
            rows_ahead: source_dims.0[1] - 1 - at[1],
        };

        let mut voxel = source_dims.index(at);
        if R > 1 {
            window.expect::<R>(voxel, DEPTH.min(source_dims.0[0] - 1 - at[0]));
        }
        let mut before = window.plane::<R>(voxel - window.back[0]);
        let mut middle = window.plane::<R>(voxel);
        let first = channel * self.target.voxels + target_dims.index(start) as usize;
        for step in 0..DEPTH.min(target_dims.0[0] - start[0]) {
            if at[0] + step + 1 < source_dims.0[0] {
                voxel += strides[0];
            }
            let after = window.plane::<R>(voxel);
            for row in 0..R {
                if y + (row as u32) < target_dims.0[1] {
                    let blurred = filter(window.weights[0], before[row], middle[row], after[row]).values;
                    let place = first + target_dims.index([step, row as u32, 0]) as usize;
                    self.target.values.set_array::<N>(place, each(|i| nearest_level(blurred[i])));
                }
            }
            before = middle;
            middle = after;
        }
    }
}

impl Map for Denoise {
    fn items(&self) -> usize {
        self.columns(self.group()).voxels()
    }

    #[inline(always)]
    fn map(&self, columns: impl Iterator<Item = usize>) {
        for column in columns {
            let [layer, group, x] = self.columns(self.group()).point(column as u32);
            if self.group() == 1 {
                self.filter_columns::<1, 1>([layer, group, x]);
            } else {
                self.filter_columns::<1, ROWS>([layer, group * ROWS as u32, x]);
            }
        }
    }
}
