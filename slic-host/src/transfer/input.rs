//! Where an image comes from, and where its labels go.

use std::fmt;

use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Data, DataMut, Dimension};

use crate::runtime::DeviceSpan;
use crate::runtime::{Strided, Strides};
use crate::{DType, Description, Element, LabelSink, Segmentation, SlabSource};

/// An image or a mask. It converts from an `ndarray` array or view of any layout, a [`PinnedArray`](crate::PinnedArray), a
/// [`DeviceArray`](crate::DeviceArray), a mutable [`SlabSource`], a [`Segmentation`], or a file that `slic-io` has opened.
pub struct Input<'a> {
    pub(crate) shape: Vec<usize>,
    pub(crate) dtype: DType,
    pub(crate) origin: Origin<'a>,
    pub(crate) description: Option<Description>,
}

pub(crate) enum Origin<'a> {
    Host(Strided<'a>),
    /// No stride is negative.
    Device(DeviceSpan, Strides),
    /// Boxed so that the lifetime can shrink.
    Source(Box<dyn SlabSource + 'a>),
}

impl<'a> Input<'a> {
    pub(crate) fn bare(shape: Vec<usize>, dtype: DType, origin: Origin<'a>) -> Self {
        Self { shape, dtype, origin, description: None }
    }

    /// An image that is read by slabs, with the source's description.
    pub fn from_source(source: &'a mut dyn SlabSource) -> Self {
        Self::from_owned_source(source)
    }

    /// Does what [`from_source`](Self::from_source) does, and keeps the source.
    pub fn from_owned_source(source: impl SlabSource + 'a) -> Self {
        let description = source.description();
        Self { description, ..Self::bare(source.shape().to_vec(), source.dtype(), Origin::Source(Box::new(source))) }
    }

    /// An image in CUDA device memory, in C order, such as a buffer of [cudarc](https://docs.rs/cudarc):
    ///
    /// ```no_run
    /// use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
    /// use slic_host::{DType, Device, Engine, Input, Options, Output};
    ///
    /// let shape = [480, 640];
    /// let stream = CudaContext::new(0)?.new_stream()?;
    /// let image = stream.clone_htod(&vec![0u8; 480 * 640])?;
    /// let mut labels = stream.alloc_zeros::<u32>(480 * 640)?;
    /// let mut engine = Engine::new(Device::Cuda(0))?;
    /// {
    ///     let (image, _reading) = image.device_ptr(&stream);
    ///     let (labels, _writing) = labels.device_ptr_mut(&stream);
    ///     // SAFETY: both buffers have this shape and are borrowed. They and the stream are in GPU 0's primary context.
    ///     unsafe {
    ///         let input = Input::from_device_ptr(image, DType::U8, &shape);
    ///         let job = engine.job(input, &Options::new().segment_size(16)).on_stream(stream.cu_stream().cast());
    ///         job.run_into(Output::from_device_ptr(labels, &shape))?;
    ///     }
    /// }
    /// let labels: Vec<u32> = stream.clone_dtoh(&labels)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Safety
    /// For the length of the job, `address` must be the start of that many initialised samples in the primary context
    /// of the engine's GPU, and nothing may write to them. See [`Job::on_stream`](crate::Job::on_stream).
    pub unsafe fn from_device_ptr(address: u64, dtype: DType, shape: &[usize]) -> Self {
        Self::on_device(DeviceSpan::foreign(address), dtype, shape)
    }

    /// An image in CUDA device memory, with each axis's length and its stride in samples.
    ///
    /// # Safety
    /// As for [`from_device_ptr`](Self::from_device_ptr), of every sample that the strides reach from `address`.
    pub unsafe fn from_strided_device_ptr(address: u64, dtype: DType, axes: &[(usize, usize)]) -> Self {
        let origin = Origin::Device(DeviceSpan::foreign(address), Strides::of(axes, dtype.size()));
        Self::bare(axes.iter().map(|&(len, _)| len).collect(), dtype, origin)
    }

    pub(crate) fn on_device(span: DeviceSpan, dtype: DType, shape: &[usize]) -> Self {
        Self::bare(shape.to_vec(), dtype, Origin::Device(span, Strides::packed(shape, dtype.size())))
    }

    pub(crate) fn is_on_device(&self) -> bool {
        matches!(self.origin, Origin::Device(..))
    }

    /// The same samples, which say this of themselves. It replaces any description that a source brought.
    #[must_use]
    pub fn described(self, description: Description) -> Self {
        Self { description: Some(description), ..self }
    }

    /// What the image says of itself, or `None` for a bare array.
    pub fn description(&self) -> Option<&Description> {
        self.description.as_ref()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type of the samples.
    pub fn dtype(&self) -> DType {
        self.dtype
    }
}

impl<'a, A: Element, D: Dimension> From<ArrayView<'a, A, D>> for Input<'a> {
    fn from(view: ArrayView<'a, A, D>) -> Self {
        Self::bare(view.shape().to_vec(), A::DTYPE, Origin::Host(Strided::of(view)))
    }
}

impl<'a, A: Element, S: Data<Elem = A>, D: Dimension> From<&'a ArrayBase<S, D, A>> for Input<'a> {
    fn from(array: &'a ArrayBase<S, D, A>) -> Self {
        array.view().into()
    }
}

impl<'a, A: Element, D: Dimension> From<&'a ArrayRef<A, D>> for Input<'a> {
    fn from(array: &'a ArrayRef<A, D>) -> Self {
        array.view().into()
    }
}

impl<'a, S: SlabSource> From<&'a mut S> for Input<'a> {
    fn from(source: &'a mut S) -> Self {
        Self::from_source(source)
    }
}

impl<'a> From<&'a Segmentation> for Input<'a> {
    /// The labels, described by their first value and their frames.
    fn from(segmentation: &'a Segmentation) -> Self {
        let labelling = Some(segmentation.summary().labelling());
        Self::from(segmentation.labels()).described(Description { labelling, ..Description::default() })
    }
}

/// A place for labels, in the image's shape without its channel axis. It converts from a mutable `ndarray` array or
/// view in C order, a [`PinnedArray`](crate::PinnedArray), a [`DeviceArray`](crate::DeviceArray), or a [`LabelSink`] such
/// as a writer of `slic-io`. If a job fails, what it holds is unspecified.
pub struct Output<'a> {
    /// A sink takes any shape.
    pub(crate) shape: Option<Vec<usize>>,
    pub(crate) target: Target<'a>,
}

pub(crate) enum Target<'a> {
    /// `None` for an array that is not in C order.
    Host(Option<&'a mut [u32]>),
    Device(DeviceSpan),
    Sink {
        sink: &'a mut dyn LabelSink,
        written: bool,
    },
}

impl<'a> Output<'a> {
    /// Labels that are written by slabs.
    pub fn from_sink(sink: &'a mut dyn LabelSink) -> Self {
        Self { shape: None, target: Target::Sink { sink, written: false } }
    }

    /// Labels in CUDA device memory, in C order.
    ///
    /// # Safety
    /// For the length of the job, `address` must be the start of that many `u32`s in the primary context of the
    /// engine's GPU, and nothing else may use them. See [`Job::on_stream`](crate::Job::on_stream).
    pub unsafe fn from_device_ptr(address: u64, shape: &[usize]) -> Self {
        Self { shape: Some(shape.to_vec()), target: Target::Device(DeviceSpan::foreign(address)) }
    }
}

impl<'a, D: Dimension> From<ArrayViewMut<'a, u32, D>> for Output<'a> {
    fn from(view: ArrayViewMut<'a, u32, D>) -> Self {
        Self { shape: Some(view.shape().to_vec()), target: Target::Host(view.into_slice()) }
    }
}

impl<'a, S: DataMut<Elem = u32>, D: Dimension> From<&'a mut ArrayBase<S, D, u32>> for Output<'a> {
    fn from(array: &'a mut ArrayBase<S, D, u32>) -> Self {
        array.view_mut().into()
    }
}

impl<'a, S: LabelSink> From<&'a mut S> for Output<'a> {
    fn from(sink: &'a mut S) -> Self {
        Self::from_sink(sink)
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("shape", &self.shape).field("dtype", &self.dtype).finish_non_exhaustive()
    }
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("shape", &self.shape).finish_non_exhaustive()
    }
}
