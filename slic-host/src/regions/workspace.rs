//! The engine's memory while it works on regions, and the ways in and out of it.

use std::collections::HashMap;

use ndarray::{Array, Dimension, IntoDimension};
use slic_kernels::Buf;
use slic_kernels::device::memory::Number;
use slic_kernels::regions::keys::Keys;
use slic_kernels::samples::Samples;

use crate::plan::Geometry;
use crate::runtime::Strided;
use crate::runtime::{Budget, Lease, Stream, host};
use crate::stages::rank::Ranker;
use crate::transfer::Origin;
use crate::{Element, Engine, Error, Input, Result};

/// A set's slots are numbered in 32 bits.
const MOST_SLOT_BITS: u32 = 31;

/// It has the engine to itself, so a buffer keeps its contents until its name is asked for again.
pub(super) struct Workspace<'a> {
    pub engine: &'a Engine,
    buffers: HashMap<&'static str, Lease<Buf<u64>>>,
}

impl<'a> Workspace<'a> {
    pub fn new(engine: &'a mut Engine) -> Self {
        let budget = engine.resources.memory_limit.map_or(Budget::Free(u64::MAX), Budget::Limit);
        engine.runtime().pool.prepare(engine.stream(), budget, engine.resources.memory_limit.unwrap_or(0));
        Self { engine, buffers: HashMap::new() }
    }

    pub fn stream(&self) -> &'a Stream {
        self.engine.stream()
    }

    pub fn ranker(&self, items: usize) -> Result<Lease<Ranker>> {
        self.engine.runtime().lease(|arena| Ranker::new(arena, items))
    }

    pub fn buffer<T: Number>(&mut self, name: &'static str, len: usize) -> Result<Buf<T>> {
        let words = (len * size_of::<T>()).div_ceil(8);
        let lease = match self.buffers.remove(name).filter(|lease| lease.len() >= words) {
            Some(lease) => lease,
            None => self.engine.runtime().lease(|arena| arena.buffer(words))?,
        };
        Ok(self.buffers.entry(name).or_insert(lease).cast().part(0, len))
    }

    pub fn filled<T: Number>(&mut self, name: &'static str, len: usize, byte: u8) -> Result<Buf<T>> {
        let buffer = self.buffer(name, len)?;
        self.stream().fill(buffer, byte).map(|()| buffer)
    }

    /// Lets `fill` add keys to a set of at least `slots` slots, and again to a larger one until they all fit.
    pub fn collect<T>(&mut self, slots: usize, mut fill: impl FnMut(&mut Self, Keys) -> Result<T>) -> Result<T> {
        let mut bits = slots.next_power_of_two().ilog2().clamp(8, MOST_SLOT_BITS);
        loop {
            let slots = self.filled("region keys", (1 << bits) + 1, 0xff)?;
            let keys = Keys { slots, bits, full: self.filled("region flag", 1, 0)? };
            let filled = fill(self, keys)?;
            if self.stream().bus().read(keys.full)?[0] == 0 {
                return Ok(filled);
            } else if bits == MOST_SLOT_BITS {
                return Err(Error::input(
                    "the labels are past the limit of 10^9 regions, or pairs of regions that touch",
                ));
            }
            bits = MOST_SLOT_BITS.min(bits + 2);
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
            Origin::Device(span) => span.samples(self.stream(), dtype, len)?,
            Origin::Host(array) => {
                let array = array.channels_last(channel_axis);
                match array.as_bytes().and_then(|bytes| self.stream().bus().borrow(bytes)) {
                    Some(near) => near,
                    None => self.upload(&array, len * dtype.size())?,
                }
            }
            Origin::Source(mut source) => {
                let _counted = self.engine.runtime().lease(|arena| arena.count_host((len * dtype.size()) as u64))?;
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
        self.stream().sync()?;
        self.stream().bus().upload(array, 0, buffer).map(|()| buffer)
    }

    pub fn zeros<A: Element, D: Dimension>(&self, shape: impl IntoDimension<Dim = D>) -> Result<Array<A, D>> {
        let array = host::zeroed_array(&self.stream().cpu, shape.into_dimension().slice())?;
        Ok(array.into_dimensionality().expect("the array has this shape"))
    }

    /// A new host array with a buffer's values, once pending kernels are done.
    pub fn fetch<A, D>(&self, source: Buf<A>, shape: impl IntoDimension<Dim = D>) -> Result<Array<A, D>>
    where
        A: Element + Number,
        D: Dimension,
    {
        let mut array = self.zeros(shape)?;
        self.stream().bus().read_into(source, elements_mut(&mut array))?;
        Ok(array)
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        // After an error, kernels may be pending. The next use of the device reports any fault of theirs.
        let _ = self.stream().sync();
        if self.engine.resources.memory_limit.is_some() {
            self.buffers.clear();
            self.engine.runtime().release();
        }
    }
}

/// The elements of an array that [`Workspace::zeros`] made.
pub(super) fn elements_mut<A, D: Dimension>(array: &mut Array<A, D>) -> &mut [A] {
    array.as_slice_mut().expect("a new array is in C order")
}
