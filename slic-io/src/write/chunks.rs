//! Cuts an array into chunks, a band at a time, for HDF5 and Zarr. The cuts depend on the shape alone, so a file is the
//! same however its samples arrived.

use std::io;

use ndarray::{ArrayViewD, Slice};

use super::{Budget, Layout};
use crate::codec::STATE_BYTES;
use crate::read::{contiguous_block, copy, view};

/// The most that one layer of chunks takes, which is the least that must be buffered.
pub(super) const LAYER_BYTES: usize = 8 << 20;

pub(super) struct Chunker {
    shape: Vec<usize>,
    size: usize,
    pub chunk: Vec<usize>,
    /// A band is one index along the axes before this one, whole chunks along it, and whole along those after it.
    axis: usize,
    /// Where the next band starts.
    start: Vec<usize>,
    budget: Budget,
}

impl Chunker {
    pub(super) fn new(layout: &Layout, chunk_bytes: usize, layer_bytes: usize) -> Self {
        let (shape, size, rank) = (layout.shape.clone(), layout.dtype.size(), layout.spatial_shape().len());
        let pixel = size * layout.channels();
        let mut chunk = contiguous_block(&shape[..rank], pixel, layer_bytes);
        let axis = (0..rank).rfind(|&axis| chunk[axis] < shape[axis]).unwrap_or(0);
        chunk[axis] = if chunk[axis] < shape[axis] { 1 << chunk[axis].ilog2() } else { chunk[axis] };
        // Halve the longest side until a chunk is small enough, which keeps it near a cube.
        while chunk.iter().product::<usize>() > (chunk_bytes / pixel).max(1) {
            let longest = chunk.iter_mut().rev().max_by_key(|len| **len).expect("an image has axes");
            *longest = longest.div_ceil(2);
        }
        chunk.extend(&shape[rank..]);
        Self { start: vec![0; shape.len()], shape, size, chunk, axis, budget: layout.budget }
    }

    /// The chunks along `axis` that one band holds. More than one keeps the threads busy where planes are small.
    fn depth(&self) -> usize {
        let layer = self.chunk[self.axis] * self.shape[self.axis + 1..].iter().product::<usize>() * self.size;
        (self.budget.band_bytes() / layer).max(1)
    }

    fn band_shape(&self) -> Vec<usize> {
        let mut shape = self.shape.clone();
        shape[..self.axis].fill(1);
        shape[self.axis] = (self.depth() * self.chunk[self.axis]).min(self.shape[self.axis] - self.start[self.axis]);
        shape
    }

    pub(super) fn next_band(&self) -> usize {
        self.band_shape().iter().product::<usize>() * self.size
    }

    pub(super) fn chunk_bytes(&self) -> usize {
        self.chunk.iter().product::<usize>() * self.size
    }

    /// What one thread uses: a chunk, its compressed form as it grows, and the codec.
    fn worker_bytes(&self) -> u64 {
        3 * self.chunk_bytes() as u64 + STATE_BYTES
    }

    pub(super) fn memory(&self) -> u64 {
        self.budget.workers_bytes(self.worker_bytes())
    }

    /// Calls `store` with the grid position and the samples of each chunk of the next band, on several threads. Chunks
    /// at the edge are padded with zeros.
    pub(super) fn cut<T: Send>(
        &mut self,
        band: &[u8],
        store: impl Fn(Vec<u64>, &[u8]) -> io::Result<T> + Sync,
    ) -> io::Result<Vec<T>> {
        let shape = self.band_shape();
        let band =
            ArrayViewD::from_shape([&shape[..], &[self.size]].concat(), band).expect("the band has the size asked for");
        let grid: Vec<_> = shape.iter().zip(&self.chunk).map(|(len, &chunk)| len.div_ceil(chunk)).collect();
        let stored = self.budget.in_parallel(grid.iter().product(), self.worker_bytes(), |mut index| {
            let mut samples = vec![0; self.chunk_bytes()];
            let (mut from, mut to) = (band.view(), view(&mut samples, &self.chunk, self.size));
            let mut position = vec![0; grid.len()];
            for axis in (0..grid.len()).rev() {
                let start = index % grid[axis] * self.chunk[axis];
                let len = self.chunk[axis].min(shape[axis] - start);
                from.slice_axis_inplace(ndarray::Axis(axis), Slice::from(start..start + len));
                to.slice_axis_inplace(ndarray::Axis(axis), Slice::from(..len));
                position[axis] = ((self.start[axis] + start) / self.chunk[axis]) as u64;
                index /= grid[axis];
            }
            copy(from, to);
            store(position, &samples)
        })?;
        for axis in (0..=self.axis).rev() {
            self.start[axis] = (self.start[axis] + shape[axis]) % self.shape[axis];
            if self.start[axis] > 0 {
                break;
            }
        }
        Ok(stored)
    }
}
