//! Copies between the host and a stream's memory. Each is complete when it returns.

use rayon::prelude::*;
use slic_kernels::{Buf, Plain};

use super::{HostBuffer, Stream, Strided};
use crate::Result;

/// Bytes that one thread fills or copies at a time.
const PIECE: usize = 1 << 18;

fn bytes_of<T: Plain>(values: &[T]) -> &[u8] {
    // SAFETY: a plain value has no padding.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

fn bytes_of_mut<T: Plain>(values: &mut [T]) -> &mut [u8] {
    // SAFETY: a plain value has no padding, and any bytes make one.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}

#[derive(Clone, Copy)]
pub(crate) struct Bus<'a>(pub(super) &'a Stream);

impl Bus<'_> {
    /// Lets kernels read a host slice in place, if they can. The borrow must outlast their use of it.
    pub fn borrow<T: Plain>(self, values: &[T]) -> Option<Buf<T>> {
        // SAFETY: the slice is valid, and kernels do not write to their inputs.
        self.0.is_host().then(|| unsafe { Buf::from_raw(values.as_ptr().cast_mut(), values.len()) })
    }

    /// Lets kernels write a host slice in place, if they can. The borrow must outlast their use of it.
    pub fn borrow_mut<T: Plain>(self, values: &mut [T]) -> Option<Buf<T>> {
        // SAFETY: the slice is valid, and borrowed alone.
        self.0.is_host().then(|| unsafe { Buf::from_raw(values.as_mut_ptr(), values.len()) })
    }

    /// Shows `look` a buffer as a slice, if it is in host memory. No kernel may be writing to it.
    pub fn in_place<T: Plain, R>(self, buffer: Buf<T>, look: impl FnOnce(&[T]) -> R) -> Option<R> {
        // SAFETY: the buffer is in host memory, where a kernel is done when its launch returns.
        self.0.is_host().then(|| look(unsafe { std::slice::from_raw_parts(buffer.as_ptr(), buffer.len()) }))
    }

    /// Lets `change` have a buffer as a slice, if it is in host memory. No kernel may be using it.
    pub fn in_place_mut<T: Plain, R>(self, buffer: Buf<T>, change: impl FnOnce(&mut [T]) -> R) -> Option<R> {
        // SAFETY: as in `in_place`.
        self.0.is_host().then(|| change(unsafe { std::slice::from_raw_parts_mut(buffer.as_ptr(), buffer.len()) }))
    }

    /// Shares out the pieces of a buffer in host memory, each with its offset.
    pub(super) fn each_piece(self, buffer: Buf<u8>, work: impl Fn(usize, &mut [u8]) + Sync) {
        self.in_place_mut(buffer, |bytes| self.each_host_piece(bytes, work));
    }

    fn each_host_piece(self, bytes: &mut [u8], work: impl Fn(usize, &mut [u8]) + Sync) {
        if bytes.len() <= PIECE || self.0.cpu.threads() == 1 {
            return work(0, bytes);
        }
        self.0.cpu.install(|| bytes.par_chunks_mut(PIECE).enumerate().for_each(|(at, piece)| work(at * PIECE, piece)));
    }

    /// Whether a GPU copies to and from these values with no help from the host's threads.
    pub fn is_pinned<T: Plain>(self, values: &[T]) -> Result<bool> {
        self.0.gpu.as_ref().map_or(Ok(false), |gpu| gpu.is_pinned(bytes_of(values)))
    }

    /// Fills host memory from byte `offset` of a host array.
    pub fn gather(self, array: &Strided, offset: usize, target: &mut [u8]) {
        self.each_host_piece(target, |at, piece| array.copy_to(offset + at, piece));
    }

    /// Fills `target` from byte `offset` of a host array. It runs beside pending kernels, which must not use `target`.
    pub fn upload(self, array: &Strided, offset: usize, target: Buf<u8>) -> Result<()> {
        match &self.0.gpu {
            _ if target.is_empty() => (),
            Some(gpu) => gpu.upload(&self.0.cpu, array, offset, target)?,
            None => self.each_piece(target, |at, piece| array.copy_to(offset + at, piece)),
        }
        Ok(())
    }

    /// Fills `target` from a buffer of its length. It runs beside pending kernels, which must not write to `source`.
    pub fn download<T: Plain>(self, source: Buf<T>, target: &mut [T]) -> Result<()> {
        self.bring_back(source, target, false)
    }

    /// Fills `target` from a buffer of its length, once pending kernels are done.
    pub fn read_into<T: Plain>(self, source: Buf<T>, target: &mut [T]) -> Result<()> {
        self.bring_back(source, target, true)
    }

    fn bring_back<T: Plain>(self, source: Buf<T>, target: &mut [T], after_kernels: bool) -> Result<()> {
        assert_eq!(source.len(), target.len());
        match (self.borrow_mut(target), &self.0.gpu) {
            (Some(target), _) => self.0.copy(source, target),
            (None, Some(gpu)) if !target.is_empty() => {
                gpu.download(&self.0.cpu, source.bytes(), bytes_of_mut(target), after_kernels)
            }
            (None, _) => Ok(()),
        }
    }

    /// Shows `take` a buffer's bytes in order, each part with its offset: in place, or through `bounce`. No pending
    /// kernel may write to it.
    pub fn drain(
        self,
        source: Buf<u8>,
        bounce: &mut HostBuffer,
        mut take: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        if let Some(outcome) = self.in_place(source, |bytes| take(0, bytes)) {
            return outcome;
        }
        let bounce = bounce.get()?;
        source.pieces(bounce.len()).zip((0..).step_by(bounce.len())).try_for_each(|(piece, offset)| {
            self.download(piece, &mut bounce[..piece.len()])?;
            take(offset, &bounce[..piece.len()])
        })
    }

    /// The reverse of [`Bus::drain`], once pending kernels are done.
    pub fn pour(
        self,
        target: Buf<u8>,
        bounce: &mut HostBuffer,
        mut give: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if let Some(outcome) = self.in_place_mut(target, |bytes| give(0, bytes)) {
            return outcome;
        }
        let bounce = bounce.get()?;
        target.pieces(bounce.len()).zip((0..).step_by(bounce.len())).try_for_each(|(piece, offset)| {
            give(offset, &mut bounce[..piece.len()])?;
            self.write(&bounce[..piece.len()], piece)
        })
    }

    /// Gives `work` a buffer's values on the host, for good: what the buffer holds afterwards is unspecified.
    pub fn consume<T: Plain, R>(self, source: Buf<T>, work: impl FnOnce(&mut [T]) -> Result<R>) -> Result<R> {
        if self.0.is_host() {
            return self.in_place_mut(source, work).expect("the buffer is in host memory");
        }
        work(&mut self.read(source)?)
    }

    /// Fills a buffer, once pending kernels are done.
    pub fn write<T: Plain>(self, values: &[T], target: Buf<T>) -> Result<()> {
        assert_eq!(values.len(), target.len());
        self.0.sync()?;
        self.upload(&Strided::flat(bytes_of(values)), 0, target.bytes())
    }

    /// Does what [`Bus::write`] does, with the values of each of the stream's frames in turn.
    pub fn write_frames<T: Plain>(self, values: &[T], target: Buf<T>) -> Result<()> {
        self.write(values, target.with_frames(self.0.frames))
    }

    /// The array from which kernels take each frame's own value. It is empty if all have the first one's.
    pub fn own_values<T: Plain>(self, values: &[T], target: Buf<T>) -> Result<Buf<T>> {
        if values.windows(2).all(|pair| bytes_of(&pair[..1]) == bytes_of(&pair[1..])) {
            return Ok(Buf::EMPTY);
        }
        self.write_frames(values, target).map(|()| target)
    }

    /// Does what [`Bus::write`] does, without holding all the values at once.
    pub fn write_all<T: Plain>(self, mut values: impl Iterator<Item = T>, target: Buf<T>) -> Result<()> {
        let most = PIECE / size_of::<T>();
        target.pieces(most).try_for_each(|piece| self.write(&Vec::from_iter(values.by_ref().take(piece.len())), piece))
    }

    /// A copy of a buffer, once pending kernels are done. It has the part of each of the stream's frames in turn.
    pub fn read<T: Plain>(self, source: Buf<T>) -> Result<Vec<T>> {
        self.read_piece(source.with_frames(self.0.frames))
    }

    /// A copy of just these values, once pending kernels are done.
    pub fn read_piece<T: Plain>(self, source: Buf<T>) -> Result<Vec<T>> {
        // SAFETY: any bytes make a plain value.
        let mut values = vec![unsafe { std::mem::zeroed() }; source.len()];
        self.read_into(source, &mut values).map(|()| values)
    }
}
