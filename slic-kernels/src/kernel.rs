//! What a kernel is.

use crate::device::Gpu;

/// How many threads a kernel needs.
#[derive(Clone, Copy, Debug)]
pub enum Grid {
    /// At least this many threads, in blocks of any whole number of warps, with no shared memory.
    Threads(usize),
    /// This many blocks of one warp each.
    Warps(u32),
    /// This many blocks, whose threads work together. The kernel takes any whole number of warps in a block;
    /// `threads` is the fastest.
    Blocks { blocks: u32, threads: u32 },
    /// The same, for a kernel that needs just this many threads in a block.
    Exactly { blocks: u32, threads: u32 },
}

/// The arguments and the body of a kernel.
pub trait Kernel: Copy + Send + Sync + 'static {
    /// Shared memory for each warp, in 8-byte words, if the grid has any.
    const SHARED_WORDS: u32 = crate::device::shared::WORDS_PER_WARP;

    fn grid(&self) -> Grid;

    /// The work of one thread.
    fn run(&self, gpu: &impl Gpu);
}

/// A kernel whose items may be shared out in any way. The CPU gives each worker a contiguous range.
pub trait Map: Copy + Send + Sync + 'static {
    /// Items for each GPU thread.
    const PER_THREAD: usize = 1;

    fn items(&self) -> usize;

    fn map(&self, items: impl Iterator<Item = usize>);

    /// The work of one GPU thread. A kernel that does little but wait for memory takes [batches](Share::batch) here.
    #[inline(always)]
    fn map_share(&self, share: Share) {
        self.map(share);
    }
}

/// The items in a batch.
pub const BATCH: usize = crate::assign::COLUMN;

/// The items of a [`Map`] that one GPU thread has yet to take.
pub struct Share {
    next: usize,
    step: usize,
    end: usize,
}

impl Share {
    /// Takes the next `BATCH` items, if that many are left, as a function from a place in the batch to its item. A thread
    /// that loads for all of them before it uses any value waits for memory once, and not for each.
    #[inline(always)]
    pub fn batch(&mut self) -> Option<impl Fn(usize) -> usize + Copy + use<>> {
        let (first, step) = (self.next, self.step);
        (first + (BATCH - 1) * step < self.end).then(|| {
            self.next += BATCH * step;
            move |place| first + place * step
        })
    }
}

impl Iterator for Share {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let item = self.next;
        self.next += self.step;
        (item < self.end).then_some(item)
    }
}

impl<M: Map> Kernel for M {
    fn grid(&self) -> Grid {
        Grid::Threads(self.items().div_ceil(M::PER_THREAD))
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        // A block takes a contiguous range, so that neighbours in the image are near each other in time.
        let step = gpu.block_size() as usize;
        let first = gpu.block() as usize * step * M::PER_THREAD;
        let end = self.items().min(first + step * M::PER_THREAD);
        self.map_share(Share { next: first + gpu.thread() as usize, step, end });
    }
}
