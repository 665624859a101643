//! Paintings that are written a slab at a time.

use std::io;

/// Takes a painting a slab at a time, as a [`LabelSink`](crate::LabelSink) takes labels.
pub trait PaintSink<A>: Send {
    /// Appends the next values in C order, with any channels last. Each call brings whole steps along the first axis
    /// that is longer than 1.
    ///
    /// # Errors
    /// Any error ends the job, and is the source of its error.
    fn write(&mut self, values: &[A]) -> io::Result<()>;

    /// The most memory that the sink holds or uses during a write, in bytes. It counts towards a memory limit.
    fn working_memory(&self) -> u64 {
        0
    }

    /// Whether it writes on rayon's threads, as for a [source](crate::SlabSource::uses_rayon). The default is false.
    fn uses_rayon(&self) -> bool {
        false
    }
}
