//! Reads an image at another resolution, by taking the nearest voxel.

use std::io;
use std::ops::Range;

use super::Opened;
use super::store::{Region, lengths};
use crate::grid::{Along, Grid, IndexMap};

/// The most bytes of the image, and the most voxels along an axis, that are held at once.
const PIECE_BYTES: usize = 1 << 20;
const PIECE_LEN: usize = 1 << 14;

/// For each axis, the image's index at each index of the result. The axes are in one order, and run the same way.
pub(crate) struct Nearest(pub IndexMap);

/// Reads a box of the image. The next is likely to follow along the axis that comes first.
type ReadPiece<'a> = dyn FnMut(usize, &Region, &mut [u8]) -> io::Result<()> + 'a;

impl Nearest {
    /// Turns and crops `image` towards the new array of `map`, which has `grid`. Returns what is then left to do, unless
    /// the voxels coincide.
    pub(crate) fn arrange(image: &mut Opened, map: &IndexMap, grid: &Grid) -> Option<Self> {
        let count = |along: &Along| along.axis.map_or(1, |axis| grid.shape[axis]);
        let mut turned = map.clone();
        let mut shape = vec![1; grid.shape.len()];
        let mut rest = IndexMap::identity(shape.len());
        for (along, &len) in turned.0.iter_mut().zip(&image.shape) {
            let [first, last] = [0, count(along) - 1].map(|index| nearest(along, index, len));
            let direction = along.stride.signum();
            if let Some(axis) = along.axis.filter(|_| count(along) > 1) {
                shape[axis] = first.abs_diff(last) + 1;
                rest.0[axis].start = (along.start - first as f64) * direction;
                rest.0[axis].stride = along.stride.abs();
            }
            along.start = first as f64;
            along.stride = direction;
        }
        if shape == grid.shape && rest == IndexMap::identity(shape.len()) {
            image.rearrange(&turned, grid.clone());
            return None;
        }
        image.rearrange(&turned, Grid::new(&shape, grid.axes.clone()));
        Some(Self(rest))
    }

    /// The piece, and a table of indices for each axis.
    pub(crate) fn memory(&self) -> u64 {
        (PIECE_BYTES + self.0.0.len() * PIECE_LEN * size_of::<usize>()) as u64
    }

    /// Fills `out` with a box of the result.
    pub(crate) fn read(
        &self,
        image: &Opened,
        wanted: &[Range<usize>],
        out: &mut [u8],
        read_piece: &mut ReadPiece<'_>,
    ) -> io::Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let nearest = |axis: usize, index: usize| nearest(&self.0.0[axis], index, image.shape[axis]);
        let covering =
            |(axis, range): (usize, &Range<usize>)| nearest(axis, range.start)..nearest(axis, range.end - 1) + 1;
        let region: Region = wanted.iter().enumerate().map(covering).collect();
        let size = image.dtype.size();
        let bytes = lengths(&region).iter().product::<usize>() * size;
        let first_long = wanted.iter().position(|range| range.len() > 1).unwrap_or(0);

        if bytes > PIECE_BYTES || wanted.iter().any(|range| range.len() > PIECE_LEN) {
            let Range { start, end } = wanted[first_long];
            let middle = start.midpoint(end);
            let (head, tail) = out.split_at_mut(out.len() / (end - start) * (middle - start));
            for (range, out) in [(start..middle, head), (middle..end, tail)] {
                let mut half = wanted.to_vec();
                half[first_long] = range;
                self.read(image, &half, out, read_piece)?;
            }
            return Ok(());
        }

        let mut piece = vec![0; bytes];
        read_piece(first_long, &region, &mut piece)?;
        let table = |axis: usize| wanted[axis].clone().map(|index| nearest(axis, index) - region[axis].start).collect();
        let tables: Vec<Vec<usize>> = (0..wanted.len()).map(table).collect();
        spread(&piece, &lengths(&region), &tables, out);
        Ok(())
    }
}

fn nearest(along: &Along, index: usize, len: usize) -> usize {
    (along.at(index).round() as usize).min(len - 1)
}

/// Fills `out` with the samples of `piece`, an array of `shape`, at the indices in a table for each axis.
fn spread(piece: &[u8], shape: &[usize], tables: &[Vec<usize>], out: &mut [u8]) {
    let Some((table, inner_tables)) = tables.split_first() else { return out.copy_from_slice(piece) };
    let from_bytes = piece.len() / shape[0];
    let to_bytes = out.len() / table.len();
    for (at, &index) in table.iter().enumerate() {
        if at > 0 && table[at - 1] == index {
            out.copy_within((at - 1) * to_bytes..at * to_bytes, at * to_bytes);
        } else {
            let from = &piece[index * from_bytes..][..from_bytes];
            spread(from, &shape[1..], inner_tables, &mut out[at * to_bytes..][..to_bytes]);
        }
    }
}
