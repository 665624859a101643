//! An image's samples in memory.

use std::{fmt, io};

use ndarray::ArrayViewD;
use slic_host::DType;

use crate::read::Opened;

/// A type of sample: `bool`, an integer of 8 to 64 bits, `half::f16`, `f32` or `f64`.
pub trait Sample: sealed::Sealed {
    /// The name of this type at run time.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed: bytemuck::CheckedBitPattern + bytemuck::NoUninit + Send + Sync {}
}

macro_rules! samples {
    ($($rust:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $rust {}
        impl Sample for $rust {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

samples!(bool => Bool, u8 => U8, i8 => I8, u16 => U16, i16 => I16, u32 => U32, i32 => I32, u64 => U64, i64 => I64);
samples!(half::f16 => F16, f32 => F32, f64 => F64);

/// All the samples of an image, in C order and in this machine's byte order.
#[derive(Clone)]
pub struct Pixels {
    shape: Vec<usize>,
    dtype: DType,
    /// Words, so that the bytes are aligned for every sample type.
    words: Vec<u64>,
    len: usize,
}

impl Pixels {
    pub(crate) fn read(image: &Opened) -> io::Result<Self> {
        let (len, mut words) = (image.bytes(), zeroed(image.bytes().div_ceil(8))?);
        image.read_all(&mut bytemuck::cast_slice_mut(&mut words)[..len], rayon::current_num_threads())?;
        Ok(Self { shape: image.shape.clone(), dtype: image.dtype, words, len })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type of the samples.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The samples as bytes, aligned for their type.
    pub fn as_bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }

    /// The samples, or `None` if `T` is not their type.
    pub fn as_slice<T: Sample>(&self) -> Option<&[T]> {
        // SAFETY: the words hold this many aligned samples. Only `bool` has invalid values, and reading leaves none. A
        // checked cast would scan them all on each call.
        (T::DTYPE == self.dtype)
            .then(|| unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), self.len / size_of::<T>()) })
    }

    /// The samples as an array, or `None` if `T` is not their type.
    pub fn view<T: Sample>(&self) -> Option<ArrayViewD<'_, T>> {
        ArrayViewD::from_shape(self.shape(), self.as_slice()?).ok()
    }
}

impl fmt::Debug for Pixels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pixels").field("shape", &self.shape).field("dtype", &self.dtype).finish_non_exhaustive()
    }
}

/// Allocates zeros that take no memory until they are written, and fails where `vec!` would abort.
pub(crate) fn zeroed<T: bytemuck::Zeroable>(len: usize) -> io::Result<Vec<T>> {
    let mut buffer = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| {
        let bytes = len.saturating_mul(size_of::<T>());
        io::Error::new(io::ErrorKind::OutOfMemory, format!("{bytes} bytes do not fit in memory"))
    })?;
    prefer_huge_pages(&mut buffer);
    Ok(buffer)
}

/// With 4 KiB pages, faulting a large buffer in takes longer than copying a cached file into it.
fn prefer_huge_pages<T>(buffer: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = buffer.as_mut_ptr().cast::<u8>();
    let skip = start.align_offset(HUGE_PAGE);
    let len = size_of_val(buffer).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: `skip + len` is within `buffer`, and this advice changes neither contents nor access rights.
        unsafe {
            libc::madvise(start.add(skip).cast(), len, libc::MADV_HUGEPAGE);
        }
    }
}
