//! From regions back to voxels.

use ndarray::{Array1, ArrayBase, ArrayD, ArrayRef, ArrayViewMut, Axis, DataMut, Dimension, Slice};
use slic_kernels::regions::paint::Paint;
use slic_kernels::samples::Samples;

use super::Regions;
use crate::runtime::DeviceSpan;
use crate::runtime::Strided;
use crate::{DeviceArray, Element, Error, PinnedArray, Result};

/// A place to paint. It converts from a mutable `ndarray` array or view in C order, a [`PinnedArray`] or a
/// [`DeviceArray`].
pub struct Canvas<'a, A> {
    shape: Vec<usize>,
    surface: Surface<'a, A>,
}

enum Surface<'a, A> {
    /// `None` for an array that is not in C order.
    Host(Option<&'a mut [A]>),
    Device(DeviceSpan),
}

impl<A: Element> Canvas<'_, A> {
    /// An array in CUDA device memory, in C order.
    ///
    /// # Safety
    /// While it is painted, `address` must be the start of that many `A`s in the primary context of the engine's GPU,
    /// and nothing else may use them.
    pub unsafe fn from_device_ptr(address: u64, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), surface: Surface::Device(DeviceSpan::foreign(address)) }
    }
}

impl<'a, A: Element, D: Dimension> From<ArrayViewMut<'a, A, D>> for Canvas<'a, A> {
    fn from(view: ArrayViewMut<'a, A, D>) -> Self {
        Self { shape: view.shape().to_vec(), surface: Surface::Host(view.into_slice()) }
    }
}

impl<'a, A: Element, S: DataMut<Elem = A>, D: Dimension> From<&'a mut ArrayBase<S, D, A>> for Canvas<'a, A> {
    fn from(array: &'a mut ArrayBase<S, D, A>) -> Self {
        array.view_mut().into()
    }
}

impl<'a, A: Element> From<&'a mut PinnedArray<A>> for Canvas<'a, A> {
    fn from(array: &'a mut PinnedArray<A>) -> Self {
        array.view_mut().into()
    }
}

impl<'a, A: Element> From<&'a mut DeviceArray<A>> for Canvas<'a, A> {
    fn from(array: &'a mut DeviceArray<A>) -> Self {
        Self { shape: array.shape().to_vec(), surface: Surface::Device(array.span()) }
    }
}

impl Regions<'_> {
    /// Gives each voxel its region's value, and the background `fill`. `values` has one value or one row for each
    /// region; rows become a last axis of channels.
    pub fn paint<A: Element, D: Dimension>(&mut self, values: &ArrayRef<A, D>, fill: A) -> Result<ArrayD<A>> {
        let mut painted = self.work.zeros(self.painted_shape(values.shape())?)?;
        self.paint_into(values, fill, &mut painted)?;
        Ok(painted)
    }

    /// Does what [`paint`](Self::paint) does, into an array on the host or on the device.
    pub fn paint_into<'b, A: Element, D: Dimension>(
        &mut self,
        values: &ArrayRef<A, D>,
        fill: A,
        canvas: impl Into<Canvas<'b, A>>,
    ) -> Result<()> {
        let (canvas, shape, stream) = (canvas.into(), self.painted_shape(values.shape())?, self.work.stream());
        if canvas.shape != shape {
            return Err(Error::input(format!(
                "the output has shape {:?}, but must have shape {shape:?}",
                canvas.shape
            )));
        }
        let mut entries = values.raw_dim();
        entries[0] += 1;
        let mut palette = self.work.zeros(entries)?;
        palette.slice_axis_mut(Axis(0), Slice::from(..1)).fill(fill);
        palette.slice_axis_mut(Axis(0), Slice::from(1..)).assign(values);
        let array = Strided::of(palette.view()).channels_last(None);
        let bytes = self.work.upload(&array, palette.len() * size_of::<A>())?;
        let palette = Samples { bytes, kind: A::DTYPE.kind(), channels: (palette.len() / (self.len() + 1)) as u32 };
        let rows = self.rows.of_voxel;
        let paint = |canvas| stream.map(Paint { rows, palette, canvas });
        match canvas.surface {
            Surface::Device(span) => {
                paint(span.samples(stream, A::DTYPE, shape.iter().product())?)?;
                stream.sync()
            }
            Surface::Host(None) => Err(Error::input("the output must be contiguous and in C order")),
            Surface::Host(Some(target)) => {
                // SAFETY: the slice is borrowed alone, and the bytes that arrive are those of the palette's `A`s.
                let target = unsafe { std::slice::from_raw_parts_mut(target.as_mut_ptr().cast(), size_of_val(target)) };
                if let Some(near) = stream.bus().borrow_mut(target) {
                    return paint(near);
                }
                let far = self.work.buffer("region canvas", target.len())?;
                paint(far)?;
                stream.bus().read_into(far, target)
            }
        }
    }

    /// Labels in which row `r` is `first + r`, and the background is the number before `first` (`u32::MAX` before 0).
    /// [`ids`](Self::ids) and [`row_of`](Self::row_of) map between the rows and the old ids.
    pub fn relabel(&mut self, first: u32) -> Result<ArrayD<u32>> {
        self.paint(&self.consecutive(first)?, first.wrapping_sub(1))
    }

    /// Does what [`relabel`](Self::relabel) does, into an array on the host or on the device.
    pub fn relabel_into<'b>(&mut self, first: u32, canvas: impl Into<Canvas<'b, u32>>) -> Result<()> {
        self.paint_into(&self.consecutive(first)?, first.wrapping_sub(1), canvas)
    }

    fn consecutive(&self, first: u32) -> Result<Array1<u32>> {
        let most = u32::MAX - self.len().saturating_sub(1) as u32;
        if first > most {
            return Err(Error::option(
                "the first label",
                first,
                format_args!("at most {most} for {} regions", self.len()),
            ));
        }
        Ok((first..=u32::MAX).take(self.len()).collect())
    }

    fn painted_shape(&self, values: &[usize]) -> Result<Vec<usize>> {
        match *values {
            [rows] if rows == self.len() => Ok(self.shape.clone()),
            [rows, channels] if rows == self.len() && (1..1 << 31).contains(&channels) => {
                Ok([&self.shape[..], &[channels]].concat())
            }
            _ => Err(Error::input(format!(
                "the values have shape {values:?}, but must have one value or one row for each of the {} regions",
                self.len()
            ))),
        }
    }
}
