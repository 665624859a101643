//! The first iteration from a lattice, in closed form.
//!
//! Seeds have no colour yet, so a voxel goes to the nearest along each axis, and to the lower of two that tie. Each
//! cluster is then a box, and only its levels need adding up.

use crate::Map;
use crate::device::hint::rolled;
use crate::features::{Features, level_bits};
use crate::geometry::{Area, Dims, each_axis};
use crate::metric::{Fast, Metric};
use crate::real::Real;
use crate::seed::Lattice;
use crate::update::Sums;

/// The most voxels that one thread adds up, so that their levels fit 32 bits.
const PIECE: u32 = 256;
/// Voxels that a thread loads at a time.
const BATCH: u32 = 5;

impl Lattice {
    /// The first coordinate along an axis that goes to the seeds at `place`.
    #[inline(always)]
    pub fn cluster_start(&self, axis: usize, place: u32) -> u32 {
        match place {
            0 => 0,
            _ if place >= self.dims.0[axis] => u32::MAX,
            _ => (self.coordinate(axis, place - 1) + self.coordinate(axis, place)) / 2 + 1,
        }
    }

    /// The place along an axis of the seeds that a coordinate goes to.
    #[inline(always)]
    pub fn place(&self, axis: usize, coordinate: u32) -> u32 {
        // A cluster starts at most a voxel after the point halfway between the unrounded seeds.
        let guess = (f64::from(coordinate) - self.start[axis]) / self.stride[axis] + 0.5;
        let mut place = (guess as u32).min(self.dims.0[axis] - 1).saturating_sub(1);
        while self.cluster_start(axis, place + 1) <= coordinate {
            rolled();
            place += 1;
        }
        place
    }

    /// Whether the metric agrees with the closed form in an image of this shape.
    ///
    /// The nearest seed's window must cover each voxel, and no rounding may make another seed tie with it. Offsets from
    /// two seeds along an axis add up to at least the stride, rounded down, so their squares are equal or differ by
    /// that much. A distance is within 8 roundings of 2⁻²⁴, and the check allows for twice that on either side.
    pub fn has_closed_form(&self, metric: &Fast, shape: [u32; 3]) -> bool {
        let (weights, last) = (metric.axis_weights(), each_axis(|axis| self.coordinate(axis, self.dims.0[axis] - 1)));
        let farthest = each_axis(|axis| {
            let between = if self.dims.0[axis] > 1 { self.stride[axis] as u32 / 2 + 1 } else { 0 };
            between.max(self.coordinate(axis, 0)).max(last[axis].abs_diff(shape[axis] - 1))
        });
        let distance: f64 = (0..3).map(|axis| weights[axis] * f64::from(farthest[axis]).squared()).sum();
        (0..3).all(|axis| {
            let apart = weights[axis] * f64::from(self.stride[axis] as u32);
            farthest[axis] <= metric.reach[axis] as u32
                && (self.dims.0[axis] == 1 || apart > distance / f64::from(1 << 19))
        })
    }
}

/// Adds an area to the sums of a lattice's clusters. An item is one x of a piece of a row of clusters.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LatticeSums {
    pub lattice: Lattice,
    pub area: Area,
    pub features: Features<f32>,
    pub sums: Sums,
    /// The places of the lattice whose clusters have a row of the sums. They begin as all.
    pub places: Area,
    /// Along z and y: the first cluster that meets the area, a piece's length, and the pieces in a cluster.
    first: [u32; 2],
    piece: [u32; 2],
    pieces: [u32; 2],
    pub items: Dims,
}

impl LatticeSums {
    pub fn new(lattice: Lattice, area: Area, features: Features<f32>, sums: Sums) -> Self {
        let (mut first, mut piece, mut pieces, mut items) = ([0; 2], [0; 2], [0; 2], area.dims);
        for axis in [1, 0] {
            let (range, most) = (area.along(axis), if axis == 1 { PIECE.isqrt() } else { (PIECE / piece[1]).min(64) });
            let places = lattice.place(axis, range.start)..lattice.place(axis, range.end - 1) + 1;
            let longest = places.clone().map(|place| Self::span(&lattice, area, axis, place).len() as u32).max();
            let longest = longest.unwrap_or(1).max(1);
            pieces[axis] = longest.div_ceil(most);
            (first[axis], piece[axis]) = (places.start, longest.div_ceil(pieces[axis]));
            items.0[axis] = places.len() as u32 * pieces[axis];
        }
        let places = Area { origin: [0; 3], dims: lattice.dims };
        Self { lattice, area, features, sums, places, first, piece, pieces, items }
    }

    /// The coordinates in an area that go to the seeds at a place.
    #[inline(always)]
    fn span(lattice: &Lattice, area: Area, axis: usize, place: u32) -> core::ops::Range<u32> {
        let (start, end) = (area.origin[axis], area.origin[axis] + area.dims.0[axis]);
        lattice.cluster_start(axis, place).max(start)..lattice.cluster_start(axis, place + 1).min(end)
    }

    /// Along z and y, an item's place in the lattice and its first coordinates and lengths, unless it is empty.
    #[inline(always)]
    pub fn piece(&self, item: [u32; 2]) -> Option<([u32; 2], [u32; 2], [u32; 2])> {
        let (mut place, mut start, mut len) = ([0; 2], [0; 2], [0; 2]);
        for axis in 0..2 {
            place[axis] = self.first[axis] + item[axis] / self.pieces[axis].max(1);
            let span = Self::span(&self.lattice, self.area, axis, place[axis]);
            start[axis] = span.start + item[axis] % self.pieces[axis].max(1) * self.piece[axis];
            len[axis] = span.end.saturating_sub(start[axis]).min(self.piece[axis]);
        }
        (len[0] * len[1] > 0).then_some((place, start, len))
    }

    /// Adds the count and the positions of a box of voxels to a cluster's sums.
    #[inline(always)]
    pub fn add_box(&self, cluster: usize, start: [u32; 3], len: [u32; 3]) {
        let (row, count) = (self.sums.row(cluster), Dims(len).wide_voxels());
        row.fetch_add(0, count);
        for axis in 0..3 {
            let within = count * u64::from(len[axis] - 1) / 2;
            row.fetch_add(1 + axis, count * u64::from(start[axis]) + within);
        }
    }
}

impl Map for LatticeSums {
    fn items(&self) -> usize {
        self.items.voxels()
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let Self { lattice, area, features, .. } = self;
        for item in items {
            let item = self.items.point(item as u32);
            let x = area.origin[2] + item[2];
            let Some(([z, y], start, len)) = self.piece([item[0], item[1]]) else { continue };
            let (place, start) = ([z, y, lattice.place(2, x)], [start[0], start[1], x]);
            let (cluster, span) = (self.places.voxel(place) as usize, Self::span(lattice, *area, 2, place[2]));
            if x == span.start {
                self.add_box(cluster, start, [len[0], len[1], span.end - x]);
            }
            let (first, plane, row) = (area.voxel(start), area.dims.plane(), area.dims.0[2]);
            for channel in 0..features.channels as usize {
                rolled();
                let mut sum = 0;
                for y in 0..len[1] {
                    rolled();
                    // Loads that do not wait for each other keep the memory busy.
                    for z in (0..len[0]).step_by(BATCH as usize) {
                        rolled();
                        for step in 0..BATCH {
                            let z = z + step;
                            let voxel = first + z.min(len[0] - 1) * plane + y * row;
                            sum += level_bits(features.get(channel, voxel as usize)) * u32::from(z < len[0]);
                        }
                    }
                }
                self.sums.row(cluster).fetch_add(Sums::COLOURS + channel, sum.into());
            }
        }
    }
}
