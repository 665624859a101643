//! Arrays in pinned memory and in device memory.

use std::marker::PhantomData;

use ndarray::{ArrayD, ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Dimension};

use crate::runtime::Strided;
use crate::runtime::{Allocation, DeviceSpan, host};
use crate::transfer::Target;
use crate::{Element, Engine, Error, Input, Output, Result};

/// A host array in C order that the GPU can copy at the bus's full speed. Pinning is slow, so reuse it.
///
/// It comes from [`Engine::pinned`], and may outlive the engine. From a CPU engine it is ordinary memory.
pub struct PinnedArray<A> {
    memory: Allocation,
    shape: Vec<usize>,
    element: PhantomData<A>,
}

impl<A: Element> PinnedArray<A> {
    /// The elements.
    pub fn view(&self) -> ArrayViewD<'_, A> {
        // SAFETY: the memory holds this many elements, which began as zeros and are only written as `A`s.
        unsafe { ArrayViewD::from_shape_ptr(self.shape.as_slice(), self.memory.start().cast()) }
    }

    /// The elements, to write to.
    pub fn view_mut(&mut self) -> ArrayViewMutD<'_, A> {
        // SAFETY: as in `view`, and the borrow is exclusive.
        unsafe { ArrayViewMutD::from_shape_ptr(self.shape.as_slice(), self.memory.start().cast()) }
    }
}

/// An array in C order in the memory of an engine's device, which for a CPU engine is the host's.
///
/// It comes from [`Engine::upload`] or [`Engine::device_array`], and may outlive the engine.
pub struct DeviceArray<A> {
    memory: Allocation,
    shape: Vec<usize>,
    element: PhantomData<A>,
}

impl<A: Element> DeviceArray<A> {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The address of the first element, for other CUDA code in the device's primary context.
    pub fn device_ptr(&self) -> u64 {
        self.memory.start() as u64
    }

    pub(crate) fn span(&self) -> DeviceSpan {
        self.memory.span()
    }
}

impl<'a, A: Element> From<&'a PinnedArray<A>> for Input<'a> {
    fn from(array: &'a PinnedArray<A>) -> Self {
        array.view().into()
    }
}

impl<'a, A: Element> From<&'a DeviceArray<A>> for Input<'a> {
    fn from(array: &'a DeviceArray<A>) -> Self {
        Self::on_device(array.span(), A::DTYPE, array.shape())
    }
}

impl<'a> From<&'a mut PinnedArray<u32>> for Output<'a> {
    fn from(array: &'a mut PinnedArray<u32>) -> Self {
        array.view_mut().into()
    }
}

impl<'a> From<&'a mut DeviceArray<u32>> for Output<'a> {
    fn from(array: &'a mut DeviceArray<u32>) -> Self {
        Self { shape: Some(array.shape().to_vec()), target: Target::Device(array.span()) }
    }
}

fn size_of_array<A>(shape: &[usize]) -> Result<usize> {
    let largest = shape.iter().try_fold(size_of::<A>(), |bytes, &len| bytes.checked_mul(len.max(1)));
    match largest {
        Some(bytes) if isize::try_from(bytes).is_ok() => Ok(shape.iter().product::<usize>() * size_of::<A>()),
        _ => Err(Error::input(format!("an array of shape {shape:?} is too large to address"))),
    }
}

impl Engine {
    /// A pinned array of zeros.
    ///
    /// # Errors
    /// If the host cannot pin that much memory.
    pub fn pinned<A: Element>(&self, shape: &[usize]) -> Result<PinnedArray<A>> {
        let memory = Allocation::pinned(self.stream(), size_of_array::<A>(shape)?)?;
        Ok(PinnedArray { memory, shape: shape.to_vec(), element: PhantomData })
    }

    /// An array of zeros on the device.
    ///
    /// # Errors
    /// If the device's memory cannot hold it.
    pub fn device_array<A: Element>(&self, shape: &[usize]) -> Result<DeviceArray<A>> {
        let (stream, bytes) = (self.stream(), size_of_array::<A>(shape)?);
        let memory = Allocation::on_device(stream, bytes)?;
        stream.fill(memory.span().buffer::<u8>(stream, bytes)?, 0)?;
        stream.sync()?;
        Ok(DeviceArray { memory, shape: shape.to_vec(), element: PhantomData })
    }

    /// Copies an array of any layout to the device.
    ///
    /// # Errors
    /// As for [`device_array`](Self::device_array).
    pub fn upload<A: Element, D: Dimension>(&self, array: ArrayView<'_, A, D>) -> Result<DeviceArray<A>> {
        let mut copy = self.device_array(array.shape())?;
        self.upload_into(array, &mut copy)?;
        Ok(copy)
    }

    /// Does what [`upload`](Self::upload) does, into an array that exists.
    ///
    /// # Errors
    /// If the shapes differ.
    pub fn upload_into<A: Element, D: Dimension>(
        &self,
        array: ArrayView<'_, A, D>,
        target: &mut DeviceArray<A>,
    ) -> Result<()> {
        check_shapes(array.shape(), target.shape())?;
        let stream = self.stream();
        let target = target.span().buffer(stream, array.len() * size_of::<A>())?;
        stream.bus().upload(&Strided::of(array).in_order(None, None), 0, target)
    }

    /// Copies an array from the device.
    ///
    /// # Errors
    /// If the host's memory cannot hold it, or it is on another device.
    pub fn download<A: Element>(&self, array: &DeviceArray<A>) -> Result<ArrayD<A>> {
        let mut copy = host::zeroed_array::<A>(&self.stream().cpu, &array.shape)?;
        self.download_into(array, copy.view_mut())?;
        Ok(copy)
    }

    /// Does what [`download`](Self::download) does, into an array that exists.
    ///
    /// # Errors
    /// If the shapes differ, or the target is not contiguous and in C order.
    pub fn download_into<A: Element, D: Dimension>(
        &self,
        array: &DeviceArray<A>,
        target: ArrayViewMut<'_, A, D>,
    ) -> Result<()> {
        check_shapes(array.shape(), target.shape())?;
        let values = target.into_slice().ok_or_else(|| Error::input("the target must be contiguous and in C order"))?;
        let bytes = size_of_val(values);
        // SAFETY: the slice is borrowed alone, and the bytes that arrive are those of valid `A`s.
        let target = unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast::<u8>(), bytes) };
        let stream = self.stream();
        stream.bus().read_into(array.span().buffer(stream, bytes)?, target)
    }
}

fn check_shapes(source: &[usize], target: &[usize]) -> Result<()> {
    if source != target {
        return Err(Error::input(format!("an array of shape {source:?} cannot be copied into one of {target:?}")));
    }
    Ok(())
}

impl<A> std::fmt::Debug for PinnedArray<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PinnedArray").field("shape", &self.shape).finish_non_exhaustive()
    }
}

impl<A> std::fmt::Debug for DeviceArray<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DeviceArray").field("shape", &self.shape).finish_non_exhaustive()
    }
}
