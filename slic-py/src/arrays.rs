//! Python's arrays as the library's inputs and outputs. `slic_rs/_arrays.py` decides which way each one comes.
//!
//! Memory is used where it is, without the GIL. As with NumPy's own functions, it is the caller's business not to write
//! to an array from another thread meanwhile.

use std::ops::Range;

use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD, Axis, ShapeBuilder};
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyArrayDyn, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rayon::prelude::*;
use slic_host::regions::Canvas;
use slic_host::{DType, Description, Device, Element, Input, Output};

use crate::description::Described;
use crate::errors::{Result, bad_input};
use crate::slabs::{Sink, Source};
use crate::{dlpack, threads};

/// Evaluates `$body` with `$T` standing for the Rust type of `$dtype`. Any type but those listed is `$otherwise`.
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_element!($dtype, $T => $body, else unreachable!("NumPy has no other type");
            Bool bool, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F16 half::f16, F32 f32, F64 f64)
    };
    ($dtype:expr, $T:ident => $body:expr, else $otherwise:expr; $($name:ident $rust:ty),*) => {
        match $dtype {
            $(slic_host::DType::$name => {
                type $T = $rust;
                $body
            })*
            _ => $otherwise,
        }
    };
}
pub(crate) use with_element;

/// The type that has one of NumPy's letters for a kind, or `B` for bfloat16, and this many bytes.
pub fn dtype_of_kind(kind: u8, size: usize) -> Option<DType> {
    let of_kind: &[DType] = match kind {
        b'b' => &[DType::Bool],
        b'u' => &[DType::U8, DType::U16, DType::U32, DType::U64],
        b'i' => &[DType::I8, DType::I16, DType::I32, DType::I64],
        b'f' => &[DType::F16, DType::F32, DType::F64],
        b'B' => &[DType::BF16],
        _ => &[],
    };
    of_kind.iter().copied().find(|dtype| dtype.size() == size)
}

pub fn unsupported_type(name: impl std::fmt::Display) -> PyErr {
    PyTypeError::new_err(format!(
        "an array has the type {name}, but must have bool, an integer type, float16, bfloat16, float32 or float64"
    ))
}

pub fn dtype_of(descriptor: &Bound<'_, PyArrayDescr>) -> PyResult<DType> {
    let is_native = descriptor.is_native_byteorder() != Some(false);
    let dtype = dtype_of_kind(descriptor.kind(), descriptor.itemsize()).filter(|_| is_native);
    dtype.ok_or_else(|| unsupported_type(descriptor))
}

/// The samples of an array, in the memory of the host or of a GPU.
pub struct Memory {
    /// That of the first sample. It is aligned.
    address: usize,
    pub dtype: DType,
    /// Each axis's length, and its stride in samples.
    axes: Vec<(usize, isize)>,
    /// `Cpu` for the host's memory.
    device: Device,
    writable: bool,
    _owner: Box<dyn Send + Sync>,
}

impl Memory {
    /// # Safety
    /// While `owner` lives, the samples that `axes` reach from `address` must be on `device`.
    pub unsafe fn new(
        (address, dtype, device): (usize, DType, Device),
        axes: impl Iterator<Item = (usize, isize)>,
        writable: bool,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        let mut axes = Vec::from_iter(axes);
        let is_empty = axes.iter().any(|&(len, _)| len == 0);
        // Libraries leave anything at all in the strides and the address that no sample needs.
        axes.iter_mut().filter(|(len, _)| is_empty || *len == 1).for_each(|(_, stride)| *stride = 0);
        let address = if is_empty { dtype.size() } else { address };
        if address == 0 || !address.is_multiple_of(dtype.size()) {
            return bad_input("an array's memory is missing, or not aligned for its type; pass a copy");
        }
        Ok(Self { address, dtype, axes, device, writable, _owner: Box::new(owner) })
    }

    /// That of a NumPy array, or of any array that has DLPack.
    pub fn of(array: &Bound<'_, PyAny>) -> Result<Self> {
        let Ok(array) = array.cast::<PyUntypedArray>() else { return dlpack::import(array) };
        let dtype = dtype_of(&array.dtype())?;
        let (size, axes) = (dtype.size() as isize, array.shape().iter().zip(array.strides()));
        if axes.clone().any(|(&len, stride)| len > 1 && stride % size != 0) {
            return bad_input("an array's strides are no whole numbers of samples; pass a copy");
        }
        // SAFETY: the fields are those of a live array, which keeps its samples while anything refers to it.
        unsafe {
            let raw = &*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr());
            let (place, writable) =
                ((raw.data as usize, dtype, Device::Cpu), raw.flags & numpy::npyffi::NPY_ARRAY_WRITEABLE != 0);
            Self::new(place, axes.map(|(&len, stride)| (len, stride / size)), writable, array.clone().unbind())
        }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|&(len, _)| len).collect()
    }

    /// The addresses from the lowest sample to the end of the highest.
    fn extent(&self) -> Range<usize> {
        let reach = |side: fn(isize, isize) -> isize| {
            let samples: isize = self.axes.iter().map(|&(len, stride)| side(stride, 0) * (len as isize - 1)).sum();
            self.address.wrapping_add_signed(samples * self.dtype.size() as isize)
        };
        reach(isize::min)..reach(isize::max) + self.dtype.size()
    }

    fn is_in_c_order(&self) -> bool {
        let mut long = self.axes.iter().rev().filter(|&&(len, _)| len > 1);
        let is_empty = self.axes.iter().any(|&(len, _)| len == 0);
        is_empty || long.try_fold(1, |inner, &(len, stride)| (stride == inner).then(|| inner * len as isize)).is_some()
    }

    /// Whether it is on a GPU, which must then be the engine's.
    fn is_on_gpu(&self, engine: Device) -> Result<bool> {
        match self.device {
            Device::Cpu => Ok(false),
            device if device == engine => Ok(true),
            device => bad_input(format!("an array is on {device}, but the engine runs on {engine}; move one of them")),
        }
    }

    /// The samples of a host array of `A`s.
    pub fn view<A: Element>(&self) -> Result<ArrayViewD<'_, A>> {
        assert_eq!(A::DTYPE, self.dtype);
        self.is_on_gpu(Device::Cpu)?;
        let strides = Vec::from_iter(self.axes.iter().map(|(_, stride)| stride.unsigned_abs()));
        // SAFETY: the owner keeps these samples on the host. ndarray wants the lowest address, and no negative stride.
        let mut view =
            unsafe { ArrayViewD::from_shape_ptr(self.shape().strides(strides), self.extent().start as *const A) };
        (0..self.axes.len()).filter(|&axis| self.axes[axis].1 < 0).for_each(|axis| view.invert_axis(Axis(axis)));
        Ok(view)
    }

    pub fn input(&self, engine: Device) -> Result<Input<'_>> {
        if !self.is_on_gpu(engine)? {
            // NumPy lacks this type, so `with_element` does too.
            if self.dtype == DType::BF16 {
                return Ok(self.view::<half::bf16>()?.into());
            }
            return with_element!(self.dtype, A => Ok(self.view::<A>()?.into()));
        }
        let axes = self.axes.iter().map(|&(len, stride)| Some((len, usize::try_from(stride).ok()?)));
        let Some(axes) = axes.collect::<Option<Vec<_>>>() else {
            return bad_input("an array on a GPU has a negative stride; pass a copy");
        };
        // SAFETY: the owner keeps the samples on the engine's GPU, and `dlpack` has put the work that makes them first.
        Ok(unsafe { Input::from_strided_device_ptr(self.address as u64, self.dtype, &axes) })
    }
}

/// An array to read.
pub struct Readable {
    samples: Samples,
    description: Option<Description>,
}

enum Samples {
    Memory(Memory),
    Slabs(Source),
}

impl Readable {
    /// That of an array, or of a pair of an array and any description.
    pub fn of(array: &Bound<'_, PyAny>) -> Result<Self> {
        if let Ok(pair) = array.cast::<PyTuple>() {
            let (array, described): (Bound<'_, PyAny>, Option<Described>) = pair.extract()?;
            return Ok(Self { description: described.map(|described| described.for_engine()), ..Self::of(&array)? });
        }
        let samples = match is_in_memory(array)? {
            true => Samples::Memory(Memory::of(array)?),
            false => Samples::Slabs(Source::new(array)?),
        };
        Ok(Self { samples, description: None })
    }

    pub fn is_on_a_gpu(&self) -> bool {
        matches!(&self.samples, Samples::Memory(memory) if memory.device != Device::Cpu)
    }

    /// The input for an engine on this device.
    pub fn input(&mut self, engine: Device) -> Result<Input<'_>> {
        let input = match &mut self.samples {
            Samples::Memory(memory) => memory.input(engine)?,
            Samples::Slabs(source) => Input::from_source(source),
        };
        Ok(match &self.description {
            Some(description) => input.described(description.clone()),
            None => input,
        })
    }
}

fn is_in_memory(array: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(array.is_instance_of::<PyUntypedArray>() || array.hasattr(pyo3::intern!(array.py(), "__dlpack__"))?)
}

/// An array to fill, which shares no memory with the inputs of its call.
pub struct Writable(Target);

enum Target {
    /// It is writable and in C order.
    Memory(Memory),
    Slabs(Sink),
}

/// Where a [`Writable`] takes values of one type.
enum Place<'a, A> {
    Host(ArrayViewMutD<'a, A>),
    Gpu(u64, Vec<usize>),
    Slabs(&'a mut Sink),
}

impl Writable {
    pub fn of<'a>(array: &Bound<'_, PyAny>, inputs: impl IntoIterator<Item = &'a Readable>) -> Result<Self> {
        if !is_in_memory(array)? {
            return Ok(Self(Target::Slabs(Sink::new(array)?)));
        }
        let memory = Memory::of(array)?;
        let overlaps = |input: &Readable| {
            let Samples::Memory(input) = &input.samples else { return false };
            let (own, other) = (memory.extent(), input.extent());
            input.device == memory.device && own.start < other.end && other.start < own.end
        };
        if !memory.writable || !memory.is_in_c_order() {
            return bad_input("out must be writable, contiguous and in C order");
        } else if inputs.into_iter().any(overlaps) {
            return bad_input("out shares memory with an input");
        }
        Ok(Self(Target::Memory(memory)))
    }

    /// An array in C order that was made for a call's result.
    pub fn new_array(memory: Memory) -> Self {
        assert!(memory.writable && memory.is_in_c_order());
        Self(Target::Memory(memory))
    }

    /// Only the size of `A` matters, so signed arrays take labels too.
    fn place<A: Element + bytemuck::Pod>(&mut self, engine: Device) -> Result<Place<'_, A>> {
        match &mut self.0 {
            Target::Slabs(sink) => Ok(Place::Slabs(sink)),
            Target::Memory(memory) if memory.dtype.size() != size_of::<A>() => {
                bad_input(format!("out has the type {}, but needs {} bytes a sample", memory.dtype, size_of::<A>()))
            }
            Target::Memory(memory) if memory.is_on_gpu(engine)? => {
                Ok(Place::Gpu(memory.address as u64, memory.shape()))
            }
            Target::Memory(memory) => {
                // SAFETY: `of` found the samples writable, contiguous and apart from the inputs. Any bits are an `A`.
                Ok(Place::Host(unsafe { ArrayViewMutD::from_shape_ptr(memory.shape(), memory.address as *mut A) }))
            }
        }
    }

    pub fn is_on_a_gpu(&self) -> bool {
        matches!(&self.0, Target::Memory(memory) if memory.device != Device::Cpu)
    }

    pub fn output(&mut self, engine: Device) -> Result<Output<'_>> {
        if let Target::Memory(Memory { dtype, .. }) = self.0
            && ![DType::U32, DType::I32].contains(&dtype)
        {
            return Err(PyTypeError::new_err(format!(
                "out has the type {dtype}, but must have uint32, int32 or int64"
            ))
            .into());
        }
        Ok(match self.place(engine)? {
            Place::Host(view) => view.into(),
            // SAFETY: the array is borrowed alone, and has that many samples of this size on the engine's GPU.
            Place::Gpu(address, shape) => unsafe { Output::from_device_ptr(address, &shape) },
            Place::Slabs(sink) => Output::from_sink(sink),
        })
    }

    pub fn canvas<A: Element + bytemuck::Pod>(&mut self, engine: Device) -> Result<Canvas<'_, A>> {
        Ok(match self.place(engine)? {
            Place::Host(view) => view.into(),
            // SAFETY: as in `output`.
            Place::Gpu(address, shape) => unsafe { Canvas::from_device_ptr(address, &shape) },
            Place::Slabs(sink) => Canvas::from_sink(sink),
        })
    }
}

/// Refuses an array that could not be filled in a call with these inputs.
#[pyfunction]
pub fn check_out(out: &Bound<'_, PyAny>, inputs: Vec<Bound<'_, PyAny>>) -> Result<()> {
    let inputs = inputs.iter().map(Readable::of).collect::<Result<Vec<_>>>()?;
    Writable::of(out, &inputs).map(drop)
}

/// `labels.astype(int64)` on all cores. On one, that takes ten times as long as a GPU's segmentation.
#[pyfunction]
pub fn widen<'py>(py: Python<'py>, labels: PyReadonlyArrayDyn<'py, i32>) -> Result<Bound<'py, PyArrayDyn<i64>>> {
    const PIECE: usize = 1 << 18;
    let (shape, narrow) = (labels.shape(), labels.as_slice().map_err(PyErr::from)?);
    let mut wide = slic_host::memory::zeroed::<i64>(narrow.len())?;
    let copy =
        |(wide, narrow): (&mut [i64], &[i32])| wide.iter_mut().zip(narrow).for_each(|(to, &from)| *to = from.into());
    if narrow.len() <= PIECE {
        copy((&mut wide, narrow));
    } else {
        threads::on_all_cores(py, || {
            wide.par_chunks_mut(PIECE).zip(narrow.par_chunks(PIECE)).for_each(copy);
            Ok(())
        })?;
    }
    Ok(ArrayD::from_shape_vec(shape, wide).expect("the lengths are equal").into_pyarray(py))
}
