//! Images that are read, and labels that are written, a slab at a time.

use std::io;
use std::ops::Range;

use crate::DType;

/// An image that is read a slab at a time, so that it never has to fit in memory.
///
/// A job that cannot hold the image reads it several times, each time from the first slab to the last.
pub trait SlabSource: Send {
    /// The length of each axis, the channel axis included.
    fn shape(&self) -> &[usize];

    /// The type of the samples.
    fn dtype(&self) -> DType;

    /// Fills `out` with the part of the image whose index along `axis` lies in `range`, in C order and in this
    /// machine's byte order. `out` has exactly that size and is aligned for the sample type.
    ///
    /// `axis` is the first spatial axis longer than 1, so it is 0 for most images.
    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()>;

    /// The most memory that the source holds or uses during a read, in bytes. It counts towards a memory limit.
    fn working_memory(&self) -> u64 {
        0
    }
}

impl<S: SlabSource + ?Sized> SlabSource for &mut S {
    fn shape(&self) -> &[usize] {
        (**self).shape()
    }

    fn dtype(&self) -> DType {
        (**self).dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        (**self).read(axis, range, out)
    }

    fn working_memory(&self) -> u64 {
        (**self).working_memory()
    }
}

/// Takes a job's labels a slab at a time.
///
/// The job only appends. When it returns `Ok` every label has been written, and the owner completes the output;
/// otherwise the owner discards it.
pub trait LabelSink: Send {
    /// Appends the next labels in C order. Each call brings whole steps along the first axis that is longer than 1.
    fn write(&mut self, labels: &[u32]) -> io::Result<()>;

    /// The most memory that the sink holds or uses during a write, in bytes. It counts towards a memory limit.
    fn working_memory(&self) -> u64 {
        0
    }
}
