//! Filling and copying a queue's buffers.

use rayon::prelude::*;
use slic_kernels::Buf;

use super::Queue;
use crate::Result;
use crate::strided::Strided;

/// Bytes that one thread fills or copies at a time.
const PIECE: usize = 1 << 18;

fn bytes_of<T: Copy>(buffer: Buf<T>) -> Buf<u8> {
    // SAFETY: these are the same bytes, on the same terms.
    unsafe { Buf::from_raw(buffer.as_ptr().cast(), buffer.len() * size_of::<T>()) }
}

/// The bytes of plain numbers, or of the kernels' structs, which have no padding.
fn slice_bytes<T: Copy>(values: &[T]) -> &[u8] {
    // SAFETY: every byte of such a value is initialised.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

impl Queue {
    /// Lets kernels read a host slice in place, if they can. The borrow must outlast their use of it.
    pub fn borrow<T: Copy>(&self, values: &[T]) -> Option<Buf<T>> {
        // SAFETY: the slice is valid, and kernels do not write to their inputs.
        self.is_host().then(|| unsafe { Buf::from_raw(values.as_ptr().cast_mut(), values.len()) })
    }

    /// Lets kernels write a host slice in place, if they can. The borrow must outlast their use of it.
    pub fn borrow_mut<T: Copy>(&self, values: &mut [T]) -> Option<Buf<T>> {
        // SAFETY: the slice is valid, and borrowed alone.
        self.is_host().then(|| unsafe { Buf::from_raw(values.as_mut_ptr(), values.len()) })
    }

    /// Shares out the pieces of a buffer in host memory, each with its offset.
    fn each_piece(&self, buffer: Buf<u8>, work: impl Fn(usize, &mut [u8]) + Sync) {
        // SAFETY: the buffer is in host memory, and no kernel runs on the CPU while the queue copies.
        let bytes = unsafe { std::slice::from_raw_parts_mut(buffer.as_ptr(), buffer.len()) };
        if bytes.len() <= PIECE {
            return work(0, bytes);
        }
        self.cpu.install(|| bytes.par_chunks_mut(PIECE).enumerate().for_each(|(at, piece)| work(at * PIECE, piece)));
    }

    /// Sets every byte.
    pub fn fill<T: Copy>(&self, buffer: Buf<T>, byte: u8) -> Result<()> {
        match &self.gpu {
            _ if buffer.is_empty() => (),
            Some(gpu) => gpu.fill(bytes_of(buffer), byte)?,
            None => self.each_piece(bytes_of(buffer), |_, piece| piece.fill(byte)),
        }
        Ok(())
    }

    /// Copies between buffers of one length that do not overlap.
    pub fn copy<T: Copy>(&self, source: Buf<T>, target: Buf<T>) -> Result<()> {
        let (source, target) = (bytes_of(source), bytes_of(target));
        assert_eq!(source.len(), target.len());
        match &self.gpu {
            _ if source.is_empty() => (),
            Some(gpu) => gpu.copy(source, target)?,
            None => self.each_piece(target, |offset, piece| {
                let part = source.part(offset, piece.len());
                // SAFETY: as in `each_piece`, and the buffers are apart.
                piece.copy_from_slice(unsafe { std::slice::from_raw_parts(part.as_ptr(), part.len()) });
            }),
        }
        Ok(())
    }

    /// Fills `target` from byte `offset` of a host array. It runs beside pending kernels, which must not use `target`.
    pub fn upload(&self, array: &Strided, offset: usize, target: Buf<u8>) -> Result<()> {
        match &self.gpu {
            _ if target.is_empty() => (),
            Some(gpu) => gpu.upload(&self.cpu, array, offset, target)?,
            None => self.each_piece(target, |at, piece| array.copy_to(offset + at, piece)),
        }
        Ok(())
    }

    /// Fills `target` from a buffer of its length, once pending kernels are done.
    pub fn download(&self, source: Buf<u8>, target: &mut [u8]) -> Result<()> {
        assert_eq!(source.len(), target.len());
        match (self.borrow_mut(target), &self.gpu) {
            (Some(target), _) => self.copy(source, target),
            (None, Some(gpu)) if !target.is_empty() => gpu.download(&self.cpu, source, target),
            (None, _) => Ok(()),
        }
    }

    /// Fills a buffer, once pending kernels are done.
    pub fn write<T: Copy>(&self, values: &[T], target: Buf<T>) -> Result<()> {
        assert_eq!(values.len(), target.len());
        self.sync()?;
        let bytes = slice_bytes(values);
        self.upload(&Strided::packed(bytes, &[bytes.len()], 1), 0, bytes_of(target))
    }

    /// A copy of a buffer of plain numbers, once pending kernels are done.
    pub fn read<T: Copy>(&self, source: Buf<T>) -> Result<Vec<T>> {
        let (mut values, bytes) = (Vec::<T>::with_capacity(source.len()), bytes_of(source));
        // SAFETY: the capacity is zeroed before it is viewed, and then holds the bytes of `source.len()` values.
        unsafe {
            values.as_mut_ptr().write_bytes(0, source.len());
            self.download(bytes, std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), bytes.len()))?;
            values.set_len(source.len());
        }
        Ok(values)
    }

    /// Shows `look` a buffer's values on the host, in place or through `bounce`.
    pub fn view<R>(&self, source: Buf<u32>, bounce: &mut Vec<u32>, look: impl FnOnce(&[u32]) -> R) -> Result<R> {
        if self.is_host() {
            // SAFETY: as in `each_piece`.
            return Ok(look(unsafe { std::slice::from_raw_parts(source.as_ptr(), source.len()) }));
        }
        bounce.resize(source.len(), 0);
        self.download(source.cast(), bytemuck::cast_slice_mut(bounce))?;
        Ok(look(bounce))
    }
}
