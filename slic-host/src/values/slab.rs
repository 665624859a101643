//! Images that are read, and labels that are written, a slab at a time.

use std::io;
use std::ops::Range;

use ndarray::{ArrayViewD, ArrayViewMutD, Axis};

use crate::{DType, Description};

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
    /// `axis` is the first spatial axis longer than 1, so it is 0 for most images, or else that of the
    /// [`frames`](crate::Options::frames).
    ///
    /// # Errors
    /// Any error ends the job, and is the source of its error.
    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()>;

    /// Fills `out`, as [`read`](Self::read) does, with a box that has a range along every axis. A job on a part of the
    /// image reads it this way. `axis` is one that `read` can be given.
    ///
    /// The provided method reads whole planes across `axis`, through a buffer of 1 MiB or one plane, and keeps a part
    /// of them. A source that can read less should.
    ///
    /// # Errors
    /// As for `read`.
    fn read_box(&mut self, axis: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        let (mut shape, size) = (self.shape().to_vec(), self.dtype().size());
        if (0..shape.len()).all(|other| other == axis || ranges[other] == (0..shape[other])) {
            return self.read(axis, ranges[axis].clone(), out);
        }
        let plane = shape.iter().product::<usize>() / shape[axis] * size;
        let depth = ((1 << 20) / plane).clamp(1, ranges[axis].len().max(1));
        // Words are aligned for any sample. The bytes of each sample lie along one more axis.
        let (mut words, mut kept) = (vec![0u64; (depth * plane).div_ceil(8)], ranges.to_vec());
        shape.push(size);
        kept.push(0..size);
        let out = ArrayViewMutD::from_shape(Vec::from_iter(kept.iter().map(Range::len)), out);
        let (mut out, firsts) = (out.map_err(io::Error::other)?, ranges[axis].clone().step_by(depth));
        for (mut part, first) in out.axis_chunks_iter_mut(Axis(axis), depth).zip(firsts) {
            (shape[axis], kept[axis]) = (part.shape()[axis], 0..part.shape()[axis]);
            let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..shape[axis] * plane];
            self.read(axis, first..first + shape[axis], bytes)?;
            let planes = ArrayViewD::from_shape(&shape[..], bytes).map_err(io::Error::other)?;
            part.assign(&planes.slice_each_axis(|each| kept[each.axis.index()].clone().into()));
        }
        Ok(())
    }

    /// The most memory that the source holds or uses during a read, in bytes. It counts towards a memory limit.
    fn working_memory(&self) -> u64 {
        0
    }

    /// Whether it reads on rayon's threads. An engine that has [threads](crate::EngineBuilder::threads) of its own then
    /// lends it those, where it would otherwise use the global pool. The default is false.
    fn uses_rayon(&self) -> bool {
        false
    }

    /// What the image says of itself. The default is `None`, for a bare array.
    fn description(&self) -> Option<Description> {
        None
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

    fn read_box(&mut self, axis: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        (**self).read_box(axis, ranges, out)
    }

    fn working_memory(&self) -> u64 {
        (**self).working_memory()
    }

    fn uses_rayon(&self) -> bool {
        (**self).uses_rayon()
    }

    fn description(&self) -> Option<Description> {
        (**self).description()
    }
}

/// Takes a job's labels a slab at a time.
///
/// The job only appends. When it returns `Ok` every label has been written, and the owner completes the output;
/// otherwise the owner discards it.
pub trait LabelSink: Send {
    /// Appends the next labels in C order. Each call brings whole steps along the first axis that is longer than 1.
    ///
    /// # Errors
    /// Any error ends the job, and is the source of its error.
    fn write(&mut self, labels: &[u32]) -> io::Result<()>;

    /// The most memory that the sink holds or uses during a write, in bytes. It counts towards a memory limit.
    fn working_memory(&self) -> u64 {
        0
    }

    /// Whether it writes on rayon's threads, as for a [source](SlabSource::uses_rayon). The default is false.
    fn uses_rayon(&self) -> bool {
        false
    }
}
