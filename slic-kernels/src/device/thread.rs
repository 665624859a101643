//! A thread's place in a one-dimensional grid, and the block's barrier.

use super::warp::LANES;

pub trait Thread {
    /// This thread's index in its block.
    fn thread(&self) -> u32;

    fn block(&self) -> u32;

    fn block_size(&self) -> u32;

    fn blocks(&self) -> u32;

    /// Waits for the whole block. Its earlier writes are then visible to all its threads.
    fn sync_threads(&self);

    #[inline(always)]
    fn lane(&self) -> u32 {
        self.thread() % LANES
    }

    /// This warp's index in the grid.
    #[inline(always)]
    fn warp(&self) -> u32 {
        self.block() * (self.block_size() / LANES) + self.thread() / LANES
    }
}
