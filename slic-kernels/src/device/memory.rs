//! A kernel's view of an array.

use crate::frames::PerFrame;

/// A pointer and a length, in the memory of whichever processor runs the kernel.
///
/// Indices are checked on the CPU, where the tests run every kernel, and unchecked on the GPU.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Buf<T> {
    start: *mut T,
    len: usize,
    /// The bytes from one [frame](crate::frames)'s array to the next one's.
    stride: usize,
}

// SAFETY: `from_raw` makes its caller answer for races between the threads that share a `Buf`.
unsafe impl<T: Send> Send for Buf<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Buf<T> {}

impl<T: Copy> Buf<T> {
    /// Stands for an array that a kernel is not given.
    pub const EMPTY: Self = Self { start: core::ptr::dangling_mut(), len: 0, stride: 0 };

    /// # Safety
    /// Whenever the `Buf` or a copy is read or written, `start` must be aligned and valid for that use of `len`
    /// initialised values. While one thread writes a value, others may touch it only if all use the atomic methods.
    pub const unsafe fn from_raw(start: *mut T, len: usize) -> Self {
        Self { start, len, stride: 0 }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        self.start
    }

    /// The `len` values from `first` on.
    #[inline(always)]
    pub fn part(self, first: usize, len: usize) -> Self {
        #[cfg(not(target_arch = "nvptx64"))]
        assert!(first <= self.len && len <= self.len - first, "a kernel's range is out of bounds");
        Self { start: self.start.wrapping_add(first), len, ..self }
    }

    /// The first of `frames` equal parts, which knows where the others are.
    pub fn first_of(self, frames: u32) -> Self {
        let len = self.len / frames as usize;
        Self { start: self.start, len, stride: len * size_of::<T>() }
    }

    /// The same array, for all frames.
    pub fn shared(self) -> Self {
        Self { stride: 0, ..self }
    }

    /// The arrays of this frame and the following ones, which must have no gaps between them.
    pub fn with_frames(self, frames: u32) -> Self {
        assert!(frames == 1 || self.stride == self.len * size_of::<T>(), "the frames' arrays do not follow each other");
        Self { len: self.len * frames as usize, ..self }
    }

    /// A frame's value in an array that has one for each frame, unless it is empty.
    #[inline(always)]
    pub fn value_of(self, frame: u32) -> Option<T> {
        (!self.is_empty()).then(|| self.of_frame(frame).get(0))
    }

    /// Its parts in order, each of at most `most` values.
    pub fn pieces(self, most: usize) -> impl Iterator<Item = Self> {
        (0..self.len).step_by(most).map(move |first| self.part(first, most.min(self.len - first)))
    }

    #[inline(always)]
    pub(super) fn at(self, index: usize) -> *mut T {
        #[cfg(not(target_arch = "nvptx64"))]
        assert!(index < self.len, "a kernel's index is out of bounds");
        self.start.wrapping_add(index)
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> T {
        // SAFETY: `at` stays within the array, which `from_raw`'s caller keeps valid and free of races.
        unsafe { self.at(index).read() }
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: T) {
        // SAFETY: as in `get`.
        unsafe { self.at(index).write(value) }
    }

    /// Starts to bring a value into a GPU's shared cache. Unlike a load, that takes no register until the value comes.
    #[inline(always)]
    pub fn prefetch(self, index: usize) {
        let _address = self.at(index);
        #[cfg(target_arch = "nvptx64")]
        // SAFETY: the address lies in an array in global memory, and nothing is changed.
        unsafe {
            core::arch::asm!("prefetch.global.L2 [{}];", in(reg64) _address, options(readonly, nostack));
        }
    }

    /// The `N` values from `first` on.
    #[inline(always)]
    pub fn get_array<const N: usize>(self, first: usize) -> [T; N] {
        // SAFETY: as in `get`, with `part` checking the range.
        unsafe { self.part(first, N).start.cast::<[T; N]>().read() }
    }

    /// Fills `values` with those from `first` on.
    #[inline(always)]
    pub fn get_slice(self, first: usize, values: &mut [T]) {
        // SAFETY: as in `get_array`. Nothing else points into `values`.
        unsafe { self.part(first, values.len()).start.copy_to_nonoverlapping(values.as_mut_ptr(), values.len()) }
    }

    #[inline(always)]
    pub fn set_array<const N: usize>(self, first: usize, values: [T; N]) {
        // SAFETY: as in `get_array`.
        unsafe { self.part(first, N).start.cast::<[T; N]>().write(values) }
    }
}

impl<T: Copy> PerFrame for Buf<T> {
    #[inline(always)]
    fn of_frame(self, frame: u32) -> Self {
        Self { start: self.start.wrapping_byte_add(frame as usize * self.stride), ..self }
    }
}

/// A value that can cross between processors as its bytes.
///
/// # Safety
/// It has no padding and no pointer, and every bit pattern is valid.
pub unsafe trait Plain: Copy + Send + Sync + 'static {}

/// A plain number.
pub trait Number: Plain + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}
        // SAFETY: it is a primitive number.
        unsafe impl Plain for $type {}
        impl Number for $type {}
    )*};
}
numbers!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

impl<T: Plain> Buf<T> {
    /// Reads a value in global memory that no thread of this launch writes. The GPU loads one that is aligned to 16
    /// bytes whole, which takes fewer transactions than the fields that are used do one by one.
    #[inline(always)]
    pub fn get_constant(self, index: usize) -> T {
        #[cfg(target_arch = "nvptx64")]
        // SAFETY: the loads read the bytes of one value of the array, and any bytes make a plain value.
        unsafe {
            use core::arch::asm;
            let (address, mut words) = (self.at(index).cast::<u32>(), [0u32; 12]);
            if size_of::<T>() == 4 && align_of::<T>() == 4 {
                asm!("ld.global.nc.u32 {}, [{}];", out(reg32) words[0], in(reg64) address, options(readonly, nostack));
                return core::mem::transmute_copy(&words);
            }
            if align_of::<T>() == 16 && size_of::<T>() <= size_of_val(&words) {
                for first in 0..size_of::<T>() / 16 {
                    let [a, b, c, d] = &mut words.as_chunks_mut().0[first];
                    asm!(
                        "ld.global.nc.v4.u32 {{{}, {}, {}, {}}}, [{}];",
                        out(reg32) *a, out(reg32) *b, out(reg32) *c, out(reg32) *d,
                        in(reg64) address.add(4 * first), options(readonly, nostack),
                    );
                }
                return core::mem::transmute_copy(&words);
            }
        }
        self.get(index)
    }

    #[inline(always)]
    pub fn bytes(self) -> Buf<u8> {
        Buf { start: self.start.cast(), len: self.len * size_of::<T>(), stride: self.stride }
    }
}

impl<T: Number> Buf<T> {
    /// The same bytes as other numbers.
    #[inline(always)]
    pub fn cast<U: Number>(self) -> Buf<U> {
        let start = self.start.cast::<U>();
        #[cfg(not(target_arch = "nvptx64"))]
        assert!(self.len == 0 || start.is_aligned(), "a kernel's array is misaligned");
        Buf { start, len: self.len * size_of::<T>() / size_of::<U>(), stride: self.stride }
    }
}
