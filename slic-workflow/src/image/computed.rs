//! An image that is computed from files as it is read.

use std::io;
use std::ops::Range;

use bytemuck::Pod;
use slic_host::{DType, Element, SlabSource};

use super::whole;
use crate::error::Result;

/// About how many samples are computed at once.
const PIECE_SAMPLES: usize = 1 << 17;
/// The most that a sample takes while it is computed: as it was read, as an `f64`, as the result, and its flags.
const BYTES_PER_SAMPLE: usize = 32;

/// Cuts a box of an array into pieces of about `samples` samples, or of one plane. They follow each other in C order.
pub(crate) fn pieces(
    shape: &[usize],
    ranges: &[Range<usize>],
    samples: usize,
) -> impl Iterator<Item = Vec<Range<usize>>> + use<> {
    let axis = shape.iter().position(|&len| len > 1).unwrap_or(0);
    let plane: usize = ranges[axis + 1..].iter().map(Range::len).product();
    let depth = (samples / plane.max(1)).max(1);
    let ranges = ranges.to_vec();
    ranges[axis].clone().step_by(depth).map(move |start| {
        let mut piece = ranges.clone();
        piece[axis] = start..ranges[axis].end.min(start.saturating_add(depth));
        piece
    })
}

type Compute<'a, T> = dyn FnMut(&[Range<usize>]) -> Result<Vec<T>> + Send + 'a;

/// A source that makes its samples a piece at a time.
pub(crate) struct Computed<'a, T> {
    shape: Vec<usize>,
    file_memory: u64,
    compute: Box<Compute<'a, T>>,
}

impl<'a, T> Computed<'a, T> {
    /// `compute` gives the samples of a box, in C order. `file_memory` is the working memory of the files that it reads.
    pub fn new(
        shape: Vec<usize>,
        file_memory: u64,
        compute: impl FnMut(&[Range<usize>]) -> Result<Vec<T>> + Send + 'a,
    ) -> Self {
        Self { shape, file_memory, compute: Box::new(compute) }
    }
}

impl<T: Element + Pod> SlabSource for Computed<'_, T> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        T::DTYPE
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        let mut ranges = whole(&self.shape);
        ranges[axis] = range;
        self.read_box(axis, &ranges, out)
    }

    fn read_box(&mut self, _: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        let mut done = 0;
        for piece in pieces(&self.shape, ranges, PIECE_SAMPLES) {
            let samples = (self.compute)(&piece)?;
            let bytes: &[u8] = bytemuck::cast_slice(&samples);
            out[done..][..bytes.len()].copy_from_slice(bytes);
            done += bytes.len();
        }
        Ok(())
    }

    fn uses_rayon(&self) -> bool {
        true
    }

    fn working_memory(&self) -> u64 {
        let largest = pieces(&self.shape, &whole(&self.shape), PIECE_SAMPLES).next().unwrap_or_default();
        let samples: usize = largest.iter().map(Range::len).product();
        self.file_memory + (samples * BYTES_PER_SAMPLE) as u64
    }
}
