//! Slab reads within a memory budget. Where blocks are deeper than slabs, a window of planes is read ahead, so that a
//! sweep does not decode each block anew for each slab.

use std::io;
use std::ops::Range;

use ndarray::ArrayViewMutD;

use super::Opened;
use super::gather::{copy, permuted, view};
use crate::Channels;
use crate::pixels::zeroed;

/// Bookkeeping of a read, and the stacks that its threads touch.
const OVERHEAD: u64 = 256 << 10;

/// Consecutive planes across one axis, each of them contiguous.
#[derive(Default)]
pub(crate) struct Window {
    bytes: Vec<u8>,
    axis: usize,
    held: Range<usize>,
}

/// How a budget is shared out.
struct Shares {
    workers: usize,
    window: u64,
}

impl Shares {
    fn new(image: &Opened, budget: u64) -> Self {
        // The axis of a job's slabs is the first spatial one longer than 1, which in a bare array may come second.
        let channels = Channels::of(&image.axes);
        let long = (0..image.shape.len()).filter(|&axis| image.shape[axis] > 1 && channels != Channels::Axis(axis));
        let reads_ahead =
            long.take(if channels == Channels::Unknown { 2 } else { 1 }).any(|axis| image.grain(axis) > 1);
        let for_workers = if reads_ahead { budget / 2 } else { budget };
        let workers = (for_workers / image.worker_bytes()).clamp(1, rayon::current_num_threads() as u64);
        // A block that is as large as the image, as a PNG is, must be decoded once only, whatever the budget.
        let left = budget.saturating_sub(workers * image.worker_bytes()).max(image.block_bytes());
        Self { workers: workers as usize, window: if reads_ahead { left.min(image.bytes() as u64) } else { 0 } }
    }
}

impl Window {
    /// The most bytes that slab reads of `image` hold or use.
    pub(crate) fn memory(image: &Opened, budget: u64) -> u64 {
        let Shares { workers, window } = Shares::new(image, budget);
        workers as u64 * image.worker_bytes() + window + image.store.resident() + OVERHEAD
    }

    pub(crate) fn read(
        &mut self,
        image: &Opened,
        budget: u64,
        axis: usize,
        range: Range<usize>,
        out: &mut [u8],
    ) -> io::Result<()> {
        let Shares { workers, window } = Shares::new(image, budget);
        let (plane, grain) = (image.plane_bytes(axis), image.grain(axis));
        let capacity = window as usize / plane;
        let mut shape = image.shape.clone();
        shape[axis] = range.len();
        let out = view(out, &shape, image.dtype.size());
        if grain == 1 || range.is_empty() || range.len() >= capacity {
            return image.read(axis, range, out, workers);
        }
        if self.bytes.len() != window as usize || self.axis != axis {
            *self = Self::default();
            *self = Self { bytes: zeroed(window as usize)?, axis, held: 0..0 };
        }
        if range.start < self.held.start || range.end > self.held.end {
            let kept = if self.held.contains(&range.start) { self.held.end - range.start } else { 0 };
            self.bytes.copy_within((self.held.len() - kept) * plane..self.held.len() * plane, 0);
            self.held = range.start..range.start + kept;
            let end = range.end.next_multiple_of(grain).min(range.start + capacity).min(image.shape[axis]);
            let missing = self.held.end..end;
            image.read(axis, missing.clone(), self.planes(image, missing), workers)?;
            self.held.end = end;
        }
        copy(self.planes(image, range).view(), out);
        Ok(())
    }

    /// The place of the planes in `range`, with the image's order of axes.
    fn planes(&mut self, image: &Opened, range: Range<usize>) -> ArrayViewMutD<'_, u8> {
        let plane = image.plane_bytes(self.axis);
        let bytes = &mut self.bytes[(range.start - self.held.start) * plane..][..range.len() * plane];
        let mut shape = image.shape.clone();
        shape[..=self.axis].rotate_right(1);
        shape[0] = range.len();
        let mut order: Vec<_> = (0..shape.len()).collect();
        order[..=self.axis].rotate_left(1);
        permuted(view(bytes, &shape, image.dtype.size()), &order)
    }
}
