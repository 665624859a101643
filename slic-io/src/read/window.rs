//! Reads of slabs and boxes within a memory budget.
//!
//! A *layer* is the planes that one depth of blocks covers. Whole layers are decoded straight into place. Of a thinner
//! slab the rest of the layer waits in a window, so that a sweep decodes each block once.

use std::io;
use std::ops::Range;

use ndarray::{ArrayViewMutD, Axis};

use super::Opened;
use super::gather::{copy_in_parallel, view};
use super::store::{Region, lengths, whole};
use crate::Channels;
use crate::pixels::zeroed;

/// Bookkeeping of a read, and the stacks that its threads touch.
const OVERHEAD: u64 = 256 << 10;

pub(crate) struct Window {
    budget: u64,
    bytes: Vec<u8>,
    /// The box that `bytes` has, if any.
    held: Option<Region>,
    /// The box that was asked for last.
    last: Region,
}

/// How a budget is shared out.
struct Shares {
    workers: usize,
    window: u64,
}

impl Shares {
    /// A window that holds a third of a layer has each block decoded three times, which three times the workers make up
    /// for. This finds the quickest pair.
    fn new(image: &Opened, budget: u64) -> Self {
        let stored = image.order.iter().zip(image.store.block());
        let blocks = stored.filter_map(|(axis, &len)| Some(image.shape[(*axis)?].div_ceil(len))).product();
        let most_workers = (budget / image.worker_bytes()).clamp(1, rayon::current_num_threads().min(blocks) as u64);
        // The axis of a job's slabs is the first spatial one longer than 1. In a bare array it may come second, but that
        // is less likely and gets less room.
        let channels = Channels::of(&image.axes);
        let long = (0..image.shape.len()).filter(|&axis| image.shape[axis] > 1 && channels != Channels::Axis(axis));
        let mut likely = long.zip([budget, budget / 4]).take(1 + usize::from(channels == Channels::Unknown));
        let Some((axis, most_bytes)) = likely.find(|&(axis, _)| image.grain(axis) > 1) else {
            return Self { workers: most_workers as usize, window: 0 };
        };
        let (plane, depth) = (image.plane_bytes(axis) as u64, image.shape[axis] as u64);
        let layer = depth.min(image.grain(axis) as u64);
        // Enough layers to give each worker two blocks.
        let ample = (2 * most_workers * image.block_bytes()).div_ceil(layer * plane) * layer;
        let planes = |workers: u64| {
            let room = budget.saturating_sub(workers * image.worker_bytes()).min(most_bytes);
            // A block that is as large as the image, as a PNG is, must be decoded once only, whatever the budget.
            (room.max(image.block_bytes()) / plane).min(ample).min(depth)
        };
        let time = |workers: u64| layer.div_ceil(planes(workers).max(1)) as f64 / workers as f64;
        let workers = (1..=most_workers).min_by(|&a, &b| time(a).total_cmp(&time(b))).unwrap_or(1);
        Self { workers: workers as usize, window: planes(workers) * plane }
    }
}

fn with(region: &[Range<usize>], axis: usize, range: Range<usize>) -> Region {
    let mut region = region.to_vec();
    region[axis] = range;
    region
}

fn bytes_in(image: &Opened, region: &[Range<usize>]) -> usize {
    region.iter().map(Range::len).product::<usize>() * image.dtype.size()
}

impl Window {
    pub(crate) fn new(budget: u64) -> Self {
        Self { budget, bytes: Vec::new(), held: None, last: Region::new() }
    }

    pub(crate) fn budget(&self) -> u64 {
        self.budget
    }

    /// The most bytes that reads of `image` hold or use.
    pub(crate) fn memory(&self, image: &Opened) -> u64 {
        let Shares { workers, window } = Shares::new(image, self.budget);
        workers as u64 * image.worker_bytes() + window + image.store.resident() + OVERHEAD
    }

    /// Fills `out` with a box. The next is expected to follow as this one follows the last, or else along `axis`.
    pub(crate) fn read(
        &mut self,
        image: &Opened,
        axis: usize,
        wanted: &[Range<usize>],
        out: &mut [u8],
    ) -> io::Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let last = std::mem::replace(&mut self.last, wanted.to_vec());
        let follows = |&axis: &usize| with(wanted, axis, last[axis].start..wanted[axis].start) == last;
        let swept = (0..last.len()).find(follows);
        let (axis, shares) = (swept.unwrap_or(axis), Shares::new(image, self.budget));
        let (Range { mut start, end }, len, grain) = (wanted[axis].clone(), image.shape[axis], image.grain(axis));
        let capacity = if grain == 1 { 0 } else { shares.window as usize / bytes_in(image, &with(wanted, axis, 0..1)) };
        // Only a sweep over whole planes is read ahead by more than a layer.
        let sweeps = (swept.is_some() || start == 0) && with(wanted, axis, 0..len) == whole(&image.shape);
        let phase = image.phase(axis);
        let furthest = if sweeps { len } else { len.min((end + phase).next_multiple_of(grain) - phase) };
        // The last edge of a layer after `start` and up to `end`, or else `end`.
        let edge = |start: usize, end: usize| {
            let last = end.saturating_sub((end + phase) % grain);
            if end < len && last > start { last } else { end }
        };

        let mut out = view(out, &lengths(wanted), image.dtype.size());
        while start < end {
            let first = with(wanted, axis, start..start + 1);
            let holds = |held: &Region| held.iter().zip(&first).all(|(a, b)| a.start <= b.start && b.end <= a.end);
            if !self.held.as_ref().is_some_and(holds) && end - start < capacity.min(furthest - start) {
                self.fill(image, &shares, with(wanted, axis, start..edge(start, furthest.min(start + capacity))))?;
            }
            let held = self.held.clone().filter(holds);
            let direct_end = if capacity > 0 { edge(start, end) } else { end };
            let stop = held.as_ref().map_or(direct_end, |held| end.min(held[axis].end));
            let (region, part) = (with(wanted, axis, start..stop), out.split_at(Axis(axis), stop - start));
            match held {
                Some(held) => self.copy(image, &held, &region, part.0),
                None => image.read(&region, part.0, shares.workers)?,
            }
            (start, out) = (stop, part.1);
        }
        Ok(())
    }

    fn fill(&mut self, image: &Opened, shares: &Shares, region: Region) -> io::Result<()> {
        self.held = None;
        if self.bytes.len() != shares.window as usize {
            self.bytes = Vec::new();
            self.bytes = zeroed(shares.window as usize)?;
        }
        image.read(&region, self.array(image, &region), shares.workers)?;
        self.held = Some(region);
        Ok(())
    }

    fn copy(&mut self, image: &Opened, held: &Region, part: &Region, out: ArrayViewMutD<'_, u8>) {
        let mut array = self.array(image, held);
        for (axis, (part, held)) in part.iter().zip(held).enumerate() {
            array.slice_axis_inplace(Axis(axis), (part.start - held.start..part.end - held.start).into());
        }
        copy_in_parallel(array.view(), out);
    }

    /// The window as an array of this box.
    fn array(&mut self, image: &Opened, region: &Region) -> ArrayViewMutD<'_, u8> {
        view(&mut self.bytes[..bytes_in(image, region)], &lengths(region), image.dtype.size())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use ndarray::{Array3, ArrayView3, s};
    use slic_host::DType;

    use super::*;
    use crate::Format;
    use crate::read::Store;

    const SHAPE: [usize; 3] = [40, 32, 32];

    fn sample((z, y, x): (usize, usize, usize)) -> u8 {
        (z * 41 + y * 13 + x) as u8
    }

    /// Chunks of 16 x 8 x 8, and a count of those that were decoded.
    struct Counted(Arc<AtomicUsize>);

    impl Store for Counted {
        fn block(&self) -> &[usize] {
            &[16, 8, 8]
        }

        fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
            self.0.fetch_add(1, Relaxed);
            let at = |(z, y, x)| sample((region[0].start + z, region[1].start + y, region[2].start + x));
            out.iter_mut().zip(Array3::from_shape_fn((16, 8, 8), at)).for_each(|(out, value)| *out = value);
            Ok(())
        }

        fn scratch(&self) -> u64 {
            0
        }
    }

    /// The chunks that are decoded in a sweep over a box, by slabs of `depth`.
    fn decoded(budget: u64, region: [Range<usize>; 3], depth: usize) -> usize {
        let (count, all) = (Arc::<AtomicUsize>::default(), Array3::from_shape_fn(SHAPE, sample));
        let image = Opened::new(Format::Zarr, SHAPE.into(), DType::U8, Box::new(Counted(count.clone())));
        let mut window = Window::new(budget);
        for first in region[0].clone().step_by(depth) {
            let slab = with(&region, 0, first..region[0].end.min(first + depth));
            let expected = all.slice(s![slab[0].clone(), slab[1].clone(), slab[2].clone()]);
            let mut out = vec![0; expected.len()];
            window.read(&image, 0, &slab, &mut out).unwrap();
            assert_eq!(ArrayView3::from_shape(expected.dim(), &out).unwrap(), expected);
        }
        count.load(Relaxed)
    }

    #[test]
    fn a_sweep_decodes_each_chunk_once_if_a_layer_fits() {
        for depth in [1, 5, 8, 16, 19, 32, 40] {
            assert_eq!(decoded(1 << 20, [0..40, 0..32, 0..32], depth), 3 * 16, "{depth}");
            assert_eq!(decoded(1 << 20, [3..30, 9..20, 24..32], depth), 2 * 2, "{depth}");
        }
    }

    #[test]
    fn a_small_budget_costs_only_time() {
        for (budget, depth) in [0, 3000, 9000].into_iter().flat_map(|budget| [1, 7, 24].map(|depth| (budget, depth))) {
            assert!(decoded(budget, [0..40, 0..32, 0..32], depth) > 3 * 16);
            decoded(budget, [3..30, 9..20, 24..32], depth);
        }
    }
}
