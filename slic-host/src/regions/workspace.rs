//! The engine's memory while it works on regions, and the ways in and out of it.

use std::collections::HashMap;

use ndarray::{Array, Dimension, IntoDimension};
use slic_kernels::Buf;
use slic_kernels::regions::keys::Keys;
use slic_kernels::samples::Samples;

use crate::backend::{DeviceSpan, Queue, host};
use crate::error::Bytes;
use crate::geometry::Geometry;
use crate::input::Origin;
use crate::strided::Strided;
use crate::{DType, Element, Engine, Error, ErrorKind, Input, Result};

/// A set's slots are numbered in 32 bits.
const MOST_SLOT_BITS: u32 = 31;

/// It has the engine to itself, so a buffer keeps its contents until its name is asked for again.
pub(super) struct Workspace<'a> {
    pub engine: &'a Engine,
    /// The bytes that each buffer has grown to.
    sizes: HashMap<&'static str, u64>,
}

impl<'a> Workspace<'a> {
    pub fn new(engine: &'a mut Engine) -> Self {
        if engine.resources.memory_limit.is_some() {
            engine.release_memory();
        }
        Self { engine, sizes: HashMap::new() }
    }

    pub fn queue(&self) -> &'a Queue {
        self.engine.queue()
    }

    /// Counts a buffer towards the memory limit.
    fn reserve(&mut self, name: &'static str, bytes: usize) -> Result<()> {
        let held = self.sizes.get(name).copied().unwrap_or(0);
        let bytes = held.max(bytes as u64);
        let total = self.sizes.values().sum::<u64>() - held + bytes;
        if let Some(limit) = self.engine.resources.memory_limit.filter(|&limit| total > limit) {
            let message = format!(
                "the regions need at least {} and cannot run by slabs, but the memory limit is {}",
                Bytes(total),
                Bytes(limit)
            );
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        self.sizes.insert(name, bytes);
        Ok(())
    }

    pub fn buffer<T: Copy>(&mut self, name: &'static str, len: usize) -> Result<Buf<T>> {
        self.reserve(name, len * size_of::<T>())?;
        self.queue().buffer(name, len)
    }

    pub fn filled<T: Copy>(&mut self, name: &'static str, len: usize, byte: u8) -> Result<Buf<T>> {
        let buffer = self.buffer(name, len)?;
        self.queue().fill(buffer, byte).map(|()| buffer)
    }

    /// Lets `fill` add keys to a set of at least `slots` slots, and again to a larger one until they all fit.
    pub fn collect<T>(&mut self, slots: usize, mut fill: impl FnMut(&mut Self, Keys) -> Result<T>) -> Result<T> {
        let mut bits = slots.next_power_of_two().ilog2().clamp(8, MOST_SLOT_BITS);
        loop {
            let slots = self.filled("region keys", (1 << bits) + 1, 0xff)?;
            let keys = Keys { slots, bits, full: self.filled("region flag", 1, 0)? };
            let filled = fill(self, keys)?;
            if self.queue().read(keys.full)?[0] == 0 {
                return Ok(filled);
            } else if bits == MOST_SLOT_BITS {
                return Err(Error::input(
                    "the labels are past the limit of 10^9 regions, or pairs of regions that touch",
                ));
            }
            bits = MOST_SLOT_BITS.min(bits + 2);
        }
    }

    /// The bytes of an array that the caller has on the device.
    pub fn adopt(&self, span: DeviceSpan, dtype: DType, len: usize) -> Result<Buf<u8>> {
        match dtype.size() {
            1 => self.queue().adopt::<u8>(span, len),
            2 => self.queue().adopt::<u16>(span, len).map(Buf::cast),
            4 => self.queue().adopt::<u32>(span, len).map(Buf::cast),
            _ => self.queue().adopt::<u64>(span, len).map(Buf::cast),
        }
    }

    /// Puts a whole input where kernels can read it, until the next is brought or its borrow ends.
    pub fn bring(&mut self, input: Input<'_>, geometry: &Geometry) -> Result<Samples> {
        let (Input { shape, dtype, origin }, channel_axis) = (input, geometry.channel_axis);
        let len = shape.iter().product::<usize>();
        let bytes = match origin {
            Origin::Device(_) if geometry.channels > 1 && channel_axis != Some(shape.len() - 1) => {
                return Err(Error::input("an image on the device must have its channels last"));
            }
            Origin::Device(span) => self.adopt(span, dtype, len)?,
            Origin::Host(array) => {
                let array = array.channels_last(channel_axis);
                match array.as_bytes().and_then(|bytes| self.queue().borrow(bytes)) {
                    Some(near) => near,
                    None => self.upload(&array, len * dtype.size())?,
                }
            }
            Origin::Source(mut source) => {
                self.reserve("source", len * dtype.size())?;
                let axis =
                    geometry.slab_axis() + usize::from(channel_axis.is_some_and(|axis| axis <= geometry.slab_axis()));
                let mut memory = host::Memory::zeroed(len * dtype.size())?;
                source
                    .read(axis, 0..shape[axis], memory.bytes_mut())
                    .map_err(|error| Error::io("read the input", error))?;
                let array = Strided::packed(memory.bytes_mut(), &shape, dtype.size()).channels_last(channel_axis);
                self.upload(&array, len * dtype.size())?
            }
        };
        Ok(Samples { bytes, kind: dtype.kind(), channels: geometry.channels })
    }

    /// Copies a host array to the buffer for inputs.
    pub fn upload(&mut self, array: &Strided<'_>, bytes: usize) -> Result<Buf<u8>> {
        let buffer = self.buffer("image", bytes)?;
        self.queue().sync()?;
        self.queue().upload(array, 0, buffer).map(|()| buffer)
    }

    pub fn zeros<A: Element, D: Dimension>(&self, shape: impl IntoDimension<Dim = D>) -> Result<Array<A, D>> {
        let array = host::zeroed_array(self.queue().cpu(), shape.into_dimension().slice())?;
        Ok(array.into_dimensionality().expect("the array has this shape"))
    }

    /// A new host array with a buffer's values, once pending kernels are done.
    pub fn fetch<A, D>(&self, source: Buf<A>, shape: impl IntoDimension<Dim = D>) -> Result<Array<A, D>>
    where
        A: Element + bytemuck::Pod + slic_kernels::device::memory::Number,
        D: Dimension,
    {
        let mut array = self.zeros(shape)?;
        self.queue().download(source.cast(), bytemuck::cast_slice_mut(elements_mut(&mut array)))?;
        Ok(array)
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        // After an error, kernels may be pending. The next use of the device reports any fault of theirs.
        let _ = self.queue().sync();
        if self.engine.resources.memory_limit.is_some() {
            self.queue().release();
        }
    }
}

/// The elements of an array that [`Workspace::zeros`] made.
pub(super) fn elements_mut<A, D: Dimension>(array: &mut Array<A, D>) -> &mut [A] {
    array.as_slice_mut().expect("a new array is in C order")
}
