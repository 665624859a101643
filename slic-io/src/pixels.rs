//! An image's samples in memory.

use std::{fmt, io};

use ndarray::ArrayViewD;
use slic_host::DType;

use crate::Sample;
use crate::read::Opened;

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
        Self::filled(&image.shape, image.dtype, |out| image.read_all(out, rayon::current_num_threads()))
    }

    /// Samples that `fill` gives, of which every `bool` must be 0 or 1.
    pub(crate) fn filled(
        shape: &[usize],
        dtype: DType,
        fill: impl FnOnce(&mut [u8]) -> io::Result<()>,
    ) -> io::Result<Self> {
        let len = shape.iter().product::<usize>() * dtype.size();
        let mut words = zeroed(len.div_ceil(8))?;
        fill(&mut bytemuck::cast_slice_mut(&mut words)[..len])?;
        Ok(Self { shape: shape.to_vec(), dtype, words, len })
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
pub(crate) fn zeroed<T: Sample>(len: usize) -> io::Result<Vec<T>> {
    slic_host::memory::zeroed(len).map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))
}
