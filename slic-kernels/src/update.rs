//! Moving the centres in fast mode, and what both modes do to them between assignments.

use crate::centres::{Centre, Centres};
use crate::features::Features;
use crate::geometry::each_axis;
use crate::metric::{Fast, Metric};
use crate::real::Real;
use crate::{Buf, Map, NONE};

/// A row of integer sums for each cluster: its voxel count, their z, y and x, and their levels in each channel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sums {
    pub values: Buf<u64>,
    pub channels: u32,
}

impl Sums {
    pub const NONE: Self = Self { values: Buf::EMPTY, channels: 0 };
    /// Where the channels begin in a row.
    pub const COLOURS: usize = 4;

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    #[inline(always)]
    pub fn row(self, index: usize) -> Buf<u64> {
        let width = Self::COLOURS + self.channels as usize;
        self.values.part(index * width, width)
    }

    /// Writes a cluster's mean colour to its row of `colours`.
    #[inline(always)]
    pub fn mean_colour(self, index: usize, colours: Buf<f32>) {
        let (row, channels) = (self.row(index), self.channels as usize);
        for channel in 0..channels {
            colours.set(index * channels + channel, mean_level(row.get(Self::COLOURS + channel), row.get(0)));
        }
    }
}

#[inline(always)]
fn mean_level(sum: u64, count: u64) -> f32 {
    (sum as f64 / count.max(1) as f64) as f32
}

/// Writes each cluster's mean colour.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MeanColours {
    pub sums: Sums,
    pub colours: Buf<f32>,
    pub clusters: usize,
}

impl Map for MeanColours {
    fn items(&self) -> usize {
        self.clusters
    }

    #[inline(always)]
    fn map(&self, clusters: impl Iterator<Item = usize>) {
        clusters.for_each(|index| self.sums.mean_colour(index, self.colours));
    }
}

/// Gives a kernel whose items are centres only those that some cells list.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct InCells<K> {
    pub kernel: K,
    pub records: Buf<Centre<f32>>,
    /// The heads of those cells' lists.
    pub heads: Buf<u32>,
}

impl<K: Map> Map for InCells<K> {
    fn items(&self) -> usize {
        self.heads.len()
    }

    #[inline(always)]
    fn map(&self, cells: impl Iterator<Item = usize>) {
        for cell in cells {
            let mut next = self.heads.get(cell);
            // A centre's successor is read first, since the kernel may put the centre in another list.
            self.kernel.map(core::iter::from_fn(|| {
                let index = (next != NONE).then_some(next as usize)?;
                next = self.records.get(index).next;
                Some(index)
            }));
        }
    }
}

/// Weighs the centres and lists them in their cells, whose heads start as `NONE`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Link<M: Metric> {
    pub metric: M,
    /// Each frame's weight of colour in place of the metric's, or empty.
    pub colour_weights: Buf<f32>,
    pub centres: Centres<M::T>,
    /// What [`Spread`] found, or empty.
    pub spreads: Buf<u64>,
}

impl<M: Metric> Link<M> {
    #[inline(always)]
    fn link(&self, index: usize, centre: Centre<M::T>) {
        let spread = if self.spreads.is_empty() { 0 } else { self.spreads.get(index) };
        self.centres.link(index, Centre { weight: self.metric.weight(M::T::of(f64::from_bits(spread))), ..centre });
    }
}

impl<M: Metric> Map for Link<M> {
    fn items(&self) -> usize {
        self.centres.records.len()
    }

    #[inline(always)]
    fn map(&self, centres: impl Iterator<Item = usize>) {
        centres.for_each(|index| self.link(index, self.centres.records.get(index)));
    }
}

/// Does [`Update`]'s work in the channels, with an item for each channel of each centre.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MoveColours {
    pub sums: Sums,
    pub colours: Buf<f32>,
}

impl Map for MoveColours {
    fn items(&self) -> usize {
        self.colours.len()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        let channels = self.sums.channels.max(1) as usize;
        for place in places {
            let row = self.sums.row(place / channels);
            let slot = Sums::COLOURS + place % channels;
            self.colours.set(place, mean_level(row.get(slot), row.get(0)));
            row.set(slot, 0);
        }
    }
}

/// Moves each centre to its cluster's mean, clears the sums, and then does what [`Link`] does. If it is given no colours
/// for the centres, it leaves the channels to [`MoveColours`], which comes first.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Update {
    pub link: Link<Fast>,
    pub sums: Sums,
}

impl Map for Update {
    fn items(&self) -> usize {
        self.link.items()
    }

    #[inline(always)]
    fn map(&self, centres: impl Iterator<Item = usize>) {
        for index in centres {
            let row = self.sums.row(index);
            let [count, position @ ..] = row.get_array::<4>(0);
            let centre = if count == 0 {
                Centre::dead()
            } else {
                let whole = each_axis(|axis| position[axis] / count);
                let part = each_axis(|axis| (position[axis] - whole[axis] * count) as f32 / count as f32);
                Centre::new(each_axis(|axis| whole[axis] as i32), part)
            };
            let colours = self.link.centres.colours;
            if !colours.is_empty() {
                self.sums.mean_colour(index, colours);
            }
            self.link.link(index, centre);
            let slots = if colours.is_empty() { Sums::COLOURS } else { row.len() };
            (0..slots).for_each(|slot| row.set(slot, 0));
        }
    }
}

/// SLICO: raises each cluster's spread to the largest squared distance from its new colour to one of its voxels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Spread<T> {
    pub features: Features<T>,
    pub labels: Buf<u32>,
    pub colours: Buf<T>,
    /// The bits of an `f64` for each cluster.
    pub spreads: Buf<u64>,
}

impl<T: Real> Map for Spread<T> {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.labels.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels {
            let label = self.labels.get(voxel) as usize;
            if label < self.spreads.len() {
                let distance = T::ZERO.at_least(self.features.distance(voxel, self.colours, label));
                self.spreads.raise(label, distance.double().to_bits());
            }
        }
    }
}
