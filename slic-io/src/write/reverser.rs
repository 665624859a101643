//! Turns arrays from C order into Fortran order, in bounded memory.
//!
//! Each band of planes is transposed in memory and appended to a scratch file. There the first axis is fastest, but
//! only within a band, so each line of the result has a piece in every band. Once an array is whole, many lines at a
//! time are joined from those pieces, which takes one long read for each band.

use std::fs::File;
use std::io::{self, Seek, Write};

use ndarray::ArrayViewD;

use super::Budget;
use crate::read::{copy, read_at, view};

pub(super) struct Reverser {
    scratch: File,
    shape: Vec<usize>,
    size: usize,
    /// The samples in a plane, which is also the number of lines in the result.
    plane: usize,
    /// The planes in a full band, and those of this array that have come.
    depth: usize,
    done: usize,
}

impl Reverser {
    /// For arrays of `shape`, one after another, with samples of `size` bytes.
    pub(super) fn new(scratch: File, shape: &[usize], size: usize, budget: Budget) -> Self {
        let plane: usize = shape[1..].iter().product();
        let depth = (budget.band_bytes() / (plane * size)).clamp(1, shape[0]);
        Self { scratch, shape: shape.to_vec(), size, plane, depth, done: 0 }
    }

    pub(super) fn next_band(&self) -> usize {
        self.depth.min(self.shape[0] - self.done) * self.plane * self.size
    }

    /// How many lines are joined at a time.
    fn lines(&self) -> usize {
        (self.depth * self.plane / self.shape[0]).max(1)
    }

    pub(super) fn memory(&self) -> u64 {
        2 * (self.size * (self.depth * self.plane).max(self.shape[0])) as u64
    }

    /// Takes the next band, and writes the array to `out` if that completes it.
    pub(super) fn push(&mut self, band: &[u8], out: &mut impl Write) -> io::Result<()> {
        let shape = [&[band.len() / self.plane / self.size], &self.shape[1..]].concat();
        let from =
            ArrayViewD::from_shape([&shape[..], &[self.size]].concat(), band).expect("the band has the size asked for");
        let order: Vec<_> = (0..shape.len()).rev().chain([shape.len()]).collect();
        let (reversed, mut turned): (Vec<_>, _) = (shape.iter().rev().copied().collect(), vec![0; band.len()]);
        copy(from.permuted_axes(order), view(&mut turned, &reversed, self.size));
        if self.depth == self.shape[0] {
            return out.write_all(&turned);
        }
        self.scratch.write_all(&turned)?;
        drop(turned);
        self.done = (self.done + shape[0]) % self.shape[0];
        if self.done == 0 { self.join(out) } else { Ok(()) }
    }

    fn join(&mut self, out: &mut impl Write) -> io::Result<()> {
        let (line_bytes, mut pieces) = (self.shape[0] * self.size, Vec::new());
        for first in (0..self.plane).step_by(self.lines()) {
            let count = self.lines().min(self.plane - first);
            let mut lines = vec![0; count * line_bytes];
            for start in (0..self.shape[0]).step_by(self.depth) {
                let piece = self.depth.min(self.shape[0] - start) * self.size;
                pieces.resize(count * piece, 0);
                read_at(&self.scratch, (start * self.plane * self.size + first * piece) as u64, &mut pieces)?;
                for (line, piece) in lines.chunks_exact_mut(line_bytes).zip(pieces.chunks_exact(piece)) {
                    line[start * self.size..][..piece.len()].copy_from_slice(piece);
                }
            }
            out.write_all(&lines)?;
        }
        self.scratch.rewind()
    }
}
