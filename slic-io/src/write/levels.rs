//! Makes the coarser levels of a pyramid from the rows of the finest, as those pass. A level's sample is one of the
//! finest level's and never a mean, which of labels would be no label.

use crate::grid::Along;

/// The rows that are taken at a time fill about this much.
const BAND_BYTES: usize = 1 << 20;

/// Which index of the finest level each index of a coarser one takes, along one axis.
#[derive(Clone, Copy)]
struct Picks {
    along: Along,
    len: usize,
    finest_len: usize,
}

impl Picks {
    /// The nearest index, or the lower of two. No two indices take the same, even at the far edge.
    fn at(&self, index: usize) -> usize {
        let nearest = (self.along.at(0) - 0.5).ceil().max(0.0) + (self.along.stride.max(1.0) * index as f64).round();
        (nearest as usize).min(self.finest_len - (self.len - index))
    }
}

/// The indices of the finest level that a level of `len` takes along one axis.
#[cfg(feature = "zarr")]
pub(super) fn picks(finest_len: usize, len: usize, along: Along) -> Vec<usize> {
    (0..len).map(|index| Picks { along, len, finest_len }.at(index)).collect()
}

/// Picks the samples of one level.
pub(super) struct Reducer {
    /// Those of each axis but the last.
    outer: Vec<Picks>,
    columns: Picks,
    /// The bytes of a voxel, with its channels.
    voxel_bytes: usize,
    /// The rows of the finest level that have passed, and those of this one that have been made.
    rows_seen: usize,
    rows_made: usize,
}

impl Reducer {
    /// `alongs` give the indices of the finest level from those of this one, which is nowhere longer.
    pub(super) fn new(finest: &[usize], shape: &[usize], alongs: &[Along], voxel_bytes: usize) -> Self {
        let picks = |axis: usize| Picks { along: alongs[axis], len: shape[axis], finest_len: finest[axis] };
        let last = shape.len() - 1;
        Self { outer: (0..last).map(picks).collect(), columns: picks(last), voxel_bytes, rows_seen: 0, rows_made: 0 }
    }

    /// The row of the finest level that the next row is made of, unless all have been made.
    fn next_source(&self) -> Option<usize> {
        let mut rest = self.rows_made;
        let mut source = 0;
        let mut stride = 1;
        for picks in self.outer.iter().rev() {
            source += stride * picks.at(rest % picks.len);
            stride *= picks.finest_len;
            rest /= picks.len;
        }
        (rest == 0).then_some(source)
    }

    /// This level's rows among the next whole `rows` of the finest.
    pub(super) fn reduce(&mut self, rows: &[u8]) -> Vec<u8> {
        let row_bytes = self.columns.finest_len * self.voxel_bytes;
        let first = self.rows_seen;
        self.rows_seen += rows.len() / row_bytes;
        let mut sources = Vec::new();
        while let Some(source) = self.next_source().filter(|&source| source < self.rows_seen) {
            sources.push(&rows[(source - first) * row_bytes..][..row_bytes]);
            self.rows_made += 1;
        }
        let reduced_row_bytes = self.columns.len * self.voxel_bytes;
        let mut reduced = vec![0; sources.len() * reduced_row_bytes];
        if sources.is_empty() {
            return reduced;
        }
        let starts: Vec<_> = (0..self.columns.len).map(|column| self.columns.at(column) * self.voxel_bytes).collect();
        for (to, from) in reduced.chunks_exact_mut(reduced_row_bytes).zip(sources) {
            // With a constant size a voxel is copied by one instruction, and not by a call.
            match self.voxel_bytes {
                1 => pick(to, from, &starts, 1),
                2 => pick(to, from, &starts, 2),
                4 => pick(to, from, &starts, 4),
                bytes => pick(to, from, &starts, bytes),
            }
        }
        reduced
    }
}

#[inline(always)]
fn pick(to: &mut [u8], from: &[u8], starts: &[usize], voxel_bytes: usize) {
    for (voxel, &start) in to.chunks_exact_mut(voxel_bytes).zip(starts) {
        voxel.copy_from_slice(&from[start..][..voxel_bytes]);
    }
}

/// Cuts the finest level into bands of whole rows. They do not depend on the budget, and so nor does the order in which
/// the levels are written.
pub(super) struct Rows {
    row_bytes: usize,
    width: usize,
    /// The bytes that have not come yet.
    left: usize,
}

impl Rows {
    pub(super) fn new(shape: &[usize], voxel_bytes: usize) -> Self {
        let width = shape[shape.len() - 1];
        Self { row_bytes: width * voxel_bytes, width, left: shape.iter().product::<usize>() * voxel_bytes }
    }

    fn band_rows(&self) -> usize {
        (BAND_BYTES / self.row_bytes).max(1)
    }

    pub(super) fn next_band(&self) -> usize {
        self.left.min(self.band_rows() * self.row_bytes)
    }

    pub(super) fn pass(&mut self, band: &[u8]) {
        self.left -= band.len();
    }

    /// The most that a [`Reducer`] uses on a band.
    pub(super) fn reducer_bytes(&self) -> u64 {
        let lists = self.width * size_of::<usize>() + 3 * self.band_rows() * size_of::<&[u8]>();
        (self.band_rows() * self.row_bytes + lists) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_has_its_shape_and_the_nearest_samples_in_bands_of_any_size() {
        let finest = [5, 7, 9];
        let samples: Vec<u16> = (0..5 * 7 * 9).collect();
        let halved = |axis| Along { axis: Some(axis), start: 0.5, stride: 2.0 };
        let spanning = |axis: usize, len| Along::spanning(axis, finest[axis], len);
        for (shape, alongs, picks) in [
            ([5, 4, 4], [Along::same(0), halved(1), halved(2)], [&[0, 1, 2, 3, 4][..], &[0, 2, 4, 6], &[0, 2, 4, 6]]),
            ([1, 7, 3], [spanning(0, 1), spanning(1, 7), spanning(2, 3)], [&[2], &[0, 1, 2, 3, 4, 5, 6], &[1, 4, 7]]),
            ([4, 1, 1], [halved(0), halved(1), halved(2)], [&[0, 2, 3, 4], &[0], &[0]]),
        ] {
            let rows = picks[0].iter().flat_map(|z| picks[1].iter().map(move |y| z * 7 + y));
            let expected: Vec<u16> = rows.flat_map(|row| picks[2].iter().map(move |x| row * 9 + x)).collect();
            for band_rows in [1, 4, 35] {
                let mut reducer = Reducer::new(&finest, &shape, &alongs, 2);
                let bands = samples.chunks(band_rows * 9);
                let found: Vec<u8> = bands.flat_map(|band| reducer.reduce(bytemuck::cast_slice(band))).collect();
                assert_eq!(found, bytemuck::cast_slice::<u16, u8>(&expected), "{shape:?}");
            }
        }
    }
}
