//! Pooling and painting of arrays that `slic_rs/_pooling.py` has laid out.
//!
//! They come as bare addresses, since DLPack would make CUDA's default stream wait for the caller's.

use std::ptr;

use pyo3::prelude::*;
use slic_host::regions::{Batching, Pooling as Ready, PoolingOptions, Reduce};
use slic_host::{DType, Device};

use crate::arrays::{Memory, Writable, with_element};
use crate::engine::Engine;
use crate::errors::{Result, bad_input};
use crate::threads::without_gil;

/// An array in C order on the engine's device: its address, NumPy's letter for its kind or `B` for bfloat16, the bytes of
/// a sample, and its shape.
#[derive(FromPyObject)]
struct Span(usize, char, usize, Vec<usize>);

impl Span {
    fn memory(&self, device: Device) -> Result<Memory> {
        let Self(address, kind, size, shape) = self;
        let dtype = crate::arrays::dtype_of_kind(*kind as u8, *size);
        let Some(dtype) = dtype else { return bad_input(format!("no sample has the kind {kind} and {size} bytes")) };
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        let axes = shape.iter().enumerate().map(|(axis, &len)| (len, stride(axis)));
        // SAFETY: the package passes only arrays of its own making or checking, and holds them during the call.
        unsafe { Memory::new((*address, dtype, device), axes, true, ()) }
    }

    fn writable(&self, device: Device) -> Result<(DType, Writable)> {
        let memory = self.memory(device)?;
        Ok((memory.dtype, Writable::new_array(memory)))
    }
}

/// A CUDA stream's handle, and the address and the bytes of scratch that lasts in its order.
type InStream = Option<(usize, u64, u64)>;

macro_rules! with_float {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_element!($dtype, $T => $body, else bad_input("the features must have a floating-point type");
            F16 half::f16, BF16 half::bf16, F32 f32, F64 f64)
    };
}

/// Labels, and how they are pooled over. Each method is the library's.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct Pooling {
    engine: Py<Engine>,
    labels: Span,
    options: PoolingOptions,
}

impl Pooling {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        stream: InStream,
        work: impl FnOnce(&mut Ready<'_>, Device) -> Result<T> + Send,
    ) -> Result<T> {
        let loan = self.engine.get().lend(py)?;
        without_gil(py, || {
            let loan = &mut { loan };
            let engine = loan.engine()?;
            let device = engine.device();
            let labels = self.labels.memory(device)?;
            let mut pooling = engine.pooling(labels.input(device)?, &self.options)?;
            if let Some((handle, scratch, bytes)) = stream {
                // SAFETY: the package passes PyTorch's current stream, whose allocator frees memory in that stream's order.
                unsafe { pooling.on_stream(ptr::with_exposed_provenance_mut(handle), scratch, bytes) };
            }
            work(&mut pooling, device)
        })
    }
}

#[pymethods]
impl Pooling {
    #[new]
    fn new(engine: Py<Engine>, labels: Span, rows: usize, first: u32, is_packed: bool, channels_first: bool) -> Self {
        let batching = if is_packed { Batching::Packed } else { Batching::Padded };
        let options = PoolingOptions::new(rows).first_label(first).batching(batching).channels_first(channels_first);
        Self { engine, labels, options }
    }

    fn scratch_bytes(&self, py: Python<'_>, features: Vec<usize>) -> Result<u64> {
        self.with(py, None, |pooling, _| Ok(pooling.scratch_bytes(&features)?))
    }

    fn pool(&self, py: Python<'_>, features: Span, reduce: &str, table: Span, stream: InStream) -> Result<()> {
        let reduce: Reduce = reduce.parse()?;
        self.with(py, stream, |pooling, device| {
            let features = features.memory(device)?;
            let (dtype, mut table) = table.writable(device)?;
            with_float!(dtype, A => Ok(pooling.pool(features.input(device)?, reduce, table.canvas::<A>(device)?)?))
        })
    }

    fn pool_gradient(
        &self,
        py: Python<'_>,
        of_table: Span,
        reduce: &str,
        features: Option<Span>,
        of_features: Span,
        stream: InStream,
    ) -> Result<()> {
        let reduce: Reduce = reduce.parse()?;
        self.with(py, stream, |pooling, device| {
            let of_table = of_table.memory(device)?;
            let features = features.map(|features| features.memory(device)).transpose()?;
            let features = features.as_ref().map(|features| features.input(device)).transpose()?;
            let (dtype, mut target) = of_features.writable(device)?;
            with_float!(dtype, A => {
                Ok(pooling.pool_gradient(of_table.input(device)?, reduce, features, target.canvas::<A>(device)?)?)
            })
        })
    }

    /// `fill` has the bytes of one sample. Samples that are not floating-point come as unsigned ones.
    fn paint(&self, py: Python<'_>, table: Span, fill: &[u8], painting: Span, stream: InStream) -> Result<()> {
        self.with(py, stream, |pooling, device| {
            let table = table.memory(device)?;
            let (dtype, mut painting) = painting.writable(device)?;
            with_element!(dtype, A => {
                let fill: A = bytemuck::pod_read_unaligned(fill);
                Ok(pooling.paint(table.input(device)?, fill, painting.canvas(device)?)?)
            }, else bad_input("the values must be unsigned or floating-point");
                U8 u8, U16 u16, U32 u32, U64 u64, F16 half::f16, BF16 half::bf16, F32 f32, F64 f64)
        })
    }

    fn sizes(&self, py: Python<'_>, sizes: Span, stream: InStream) -> Result<()> {
        self.with(py, stream, |pooling, device| Ok(pooling.sizes(sizes.writable(device)?.1.canvas(device)?)?))
    }
}
