//! Copying a few bytes, arrays of any layout, and some of a group's frames.

use crate::device::memory::Number;
use crate::samples::Samples;
use crate::{Buf, Map};

/// Copies a few bytes. The target may be pinned memory of the host.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CopyBytes {
    pub source: Buf<u8>,
    pub target: Buf<u8>,
}

impl Map for CopyBytes {
    fn items(&self) -> usize {
        self.source.len()
    }

    #[inline(always)]
    fn map(&self, bytes: impl Iterator<Item = usize>) {
        bytes.for_each(|byte| self.target.set(byte, self.source.get(byte)));
    }
}

/// The most axes that an array has: frames, three in space, and channels.
pub const MOST_AXES: usize = 5;

/// Copies samples from an array of any layout, in raster order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Gather {
    pub source: Samples,
    /// Each axis's length and its stride in samples, the last axis first. Those that the array lacks have length 1.
    pub axes: [[usize; 2]; MOST_AXES],
    /// The first sample that is copied, in raster order.
    pub first: usize,
    pub target: Buf<u8>,
    /// Of every `step` samples of the target, only the one at `place` is copied.
    pub step: usize,
    pub place: usize,
}

impl Gather {
    #[inline(always)]
    fn copy<T: Number>(&self, samples: impl Iterator<Item = usize>) {
        for sample in samples.map(|item| item * self.step + self.place) {
            let (mut rest, mut index) = (self.first + sample, 0);
            for axis in 0..MOST_AXES {
                let [len, stride] = self.axes[axis];
                (rest, index) = (rest / len.max(1), index + rest % len.max(1) * stride);
            }
            self.target.cast::<T>().set(sample, self.source.bytes.cast::<T>().get(index));
        }
    }
}

impl Map for Gather {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        (self.target.len() >> (self.source.kind.bits() / 8).trailing_zeros()) / self.step.max(1)
    }

    #[inline(always)]
    fn map(&self, samples: impl Iterator<Item = usize>) {
        match self.source.kind.bits() {
            8 => self.copy::<u8>(samples),
            16 => self.copy::<u16>(samples),
            32 => self.copy::<u32>(samples),
            _ => self.copy::<u64>(samples),
        }
    }
}

/// Copies the labels of the frames that are chosen.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CopyFrames {
    pub source: Buf<u32>,
    pub target: Buf<u32>,
    /// Its one value is 0 for a frame that stays as it is.
    pub is_chosen: Buf<u8>,
}

impl Map for CopyFrames {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.source.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        if self.is_chosen.get(0) != 0 {
            voxels.for_each(|voxel| self.target.set(voxel, self.source.get(voxel)));
        }
    }
}
