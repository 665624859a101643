//! Where a painting goes.

use std::io;

use ndarray::{ArrayBase, ArrayViewMut, DataMut, Dimension};

use super::PaintSink;
use crate::plan::RegionTask;
use crate::runtime::{DeviceSpan, Stream};
use crate::transfer::{Delivery, Target};
use crate::{DeviceArray, Element, Error, LabelSink, Output, PinnedArray, Result};

/// A place to paint. It converts from a mutable `ndarray` array or view in C order, a [`PinnedArray`], a
/// [`DeviceArray`] or a writer of `slic-io`, and for labels from an [`Output`].
pub struct Canvas<'a, A> {
    /// A sink takes any shape.
    pub(super) shape: Option<Vec<usize>>,
    pub(super) surface: Surface<'a, A>,
}

pub(super) enum Surface<'a, A> {
    /// `None` for an array that is not in C order.
    Host(Option<&'a mut [A]>),
    Device(DeviceSpan),
    Sink(super::Unshared<Box<dyn PaintSink<A> + 'a>>),
}

impl<A> Surface<'_, A> {
    /// How a painting of these labels gets there.
    pub(super) fn delivery(&mut self, stream: &Stream, task: &RegionTask, channels: usize) -> Delivery {
        match self {
            Self::Host(_) => Delivery::to_host(stream),
            Self::Device(_) => Delivery::to_device(),
            Self::Sink(sink) => {
                let plane_bytes = task.plane() * channels * size_of::<A>();
                Delivery::to_sink(stream, task.planes(), plane_bytes, sink.get().working_memory())
            }
        }
    }
}

/// A sink that is only borrowed.
struct Borrowed<'a, S: ?Sized>(&'a mut S);

impl<A> PaintSink<A> for Borrowed<'_, dyn PaintSink<A> + '_> {
    fn write(&mut self, values: &[A]) -> io::Result<()> {
        self.0.write(values)
    }

    fn working_memory(&self) -> u64 {
        self.0.working_memory()
    }

    fn uses_rayon(&self) -> bool {
        self.0.uses_rayon()
    }
}

impl PaintSink<u32> for Borrowed<'_, dyn LabelSink + '_> {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        self.0.write(labels)
    }

    fn working_memory(&self) -> u64 {
        self.0.working_memory()
    }

    fn uses_rayon(&self) -> bool {
        self.0.uses_rayon()
    }
}

impl<'a, A: Element> Canvas<'a, A> {
    /// Fails unless it can take a painting of this shape.
    pub(super) fn check(&self, shape: &[usize]) -> Result<()> {
        if let Some(given) = self.shape.as_ref().filter(|&given| given != shape) {
            return Err(Error::input(format!("the output has shape {given:?}, but must have shape {shape:?}")));
        }
        if let Surface::Host(None) = self.surface {
            return Err(Error::input("the output must be contiguous and in C order"));
        }
        Ok(())
    }

    /// A painting that is written by slabs.
    pub fn from_sink(sink: &'a mut dyn PaintSink<A>) -> Self {
        Self { shape: None, surface: Surface::Sink(super::Unshared(Box::new(Borrowed(sink)))) }
    }

    /// An array in CUDA device memory, in C order.
    ///
    /// # Safety
    /// While it is painted, `address` must be the start of that many `A`s in the primary context of the engine's GPU,
    /// and nothing else may use them.
    pub unsafe fn from_device_ptr(address: u64, shape: &[usize]) -> Self {
        Self { shape: Some(shape.to_vec()), surface: Surface::Device(DeviceSpan::foreign(address)) }
    }
}

impl<'a, A: Element, D: Dimension> From<ArrayViewMut<'a, A, D>> for Canvas<'a, A> {
    fn from(view: ArrayViewMut<'a, A, D>) -> Self {
        Self { shape: Some(view.shape().to_vec()), surface: Surface::Host(view.into_slice()) }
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
        Self { shape: Some(array.shape().to_vec()), surface: Surface::Device(array.span()) }
    }
}

impl<'a> From<Output<'a>> for Canvas<'a, u32> {
    fn from(Output { shape, target }: Output<'a>) -> Self {
        let surface = match target {
            Target::Host(labels) => Surface::Host(labels),
            Target::Device(span) => Surface::Device(span),
            Target::Sink { sink, .. } => Surface::Sink(super::Unshared(Box::new(Borrowed(sink)))),
        };
        Self { shape, surface }
    }
}

impl<A> std::fmt::Debug for Canvas<'_, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Canvas").field("shape", &self.shape).finish_non_exhaustive()
    }
}
