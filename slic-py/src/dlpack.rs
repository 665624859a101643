//! The arrays of PyTorch, CuPy, JAX and others, through DLPack.
//!
//! An array's library is asked to put the work of its current stream before CUDA's default stream. An engine's streams
//! all wait for that one, so a call follows the caller's work without stopping the host, and it has ended when it returns.

use std::ffi::c_void;

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDataTypeCode, DLDevice, DLDeviceType};
use dlpark::python::consumer::stream;
use dlpark::python::{DlpackStream, ImportRequest, StreamArg, dlpack_device, from_dlpack};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use slic_host::Device;

use crate::arrays::{Memory, dtype_of_kind, unsupported_type};
use crate::errors::{InputError, Result, bad_input};

/// DLPack's number for CUDA's default stream.
const DEFAULT_STREAM: usize = 1;

struct DefaultStream;

// SAFETY: the default stream always exists.
unsafe impl DlpackStream for DefaultStream {
    fn as_python_arg(&self, _: Python<'_>, _: DLDevice) -> PyResult<StreamArg> {
        Ok(stream::cuda(std::ptr::null_mut()))
    }

    /// If the library is on the default stream already, it can hand the array over without running any Python.
    unsafe fn wait_for_producer(&self, _: DLDevice, producer: *mut c_void) -> PyResult<bool> {
        Ok(producer.is_null() || producer.addr() == DEFAULT_STREAM)
    }
}

fn gpu(device: DLDevice) -> Result<Option<u32>> {
    match device.device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST => Ok(None),
        DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => Ok(Some(device.device_id as u32)),
        DLDeviceType(other) => bad_input(format!(
            "an array is on a device of DLPack's type {other}, which is no NVIDIA GPU; move it to the CPU"
        )),
    }
}

/// The number of the GPU that an array is on.
#[pyfunction]
pub fn gpu_of(array: &Bound<'_, PyAny>) -> Result<Option<u32>> {
    gpu(dlpack_device(array.as_borrowed())?)
}

pub fn import(array: &Bound<'_, PyAny>) -> Result<Memory> {
    let request = ImportRequest::new(array.as_borrowed())?;
    let on_gpu = gpu(request.device()?)?.is_some();
    let imported = request.import(on_gpu.then_some(&DefaultStream), None).or_else(|_| {
        // Libraries from before DLPack 1.0 take no other argument.
        let arguments = [("stream", on_gpu.then_some(DEFAULT_STREAM))].into_py_dict(array.py())?;
        from_dlpack(array.call_method("__dlpack__", (), Some(&arguments))?.as_borrowed(), None, None)
    })?;
    let invalid = |error| InputError::new_err(format!("an array's DLPack description is invalid: {error}"));
    let tensor = imported.validate().map_err(invalid)?;
    let described = tensor.dtype();
    let kind = match described.code {
        DLDataTypeCode::BOOL => b'b',
        DLDataTypeCode::UINT => b'u',
        DLDataTypeCode::INT => b'i',
        DLDataTypeCode::FLOAT => b'f',
        DLDataTypeCode::BFLOAT => b'B',
        _ => b'?',
    };
    let Some(dtype) = dtype_of_kind(kind, usize::from(described.bits / 8)).filter(|_| described.lanes == 1) else {
        return Err(unsupported_type(array.getattr("dtype")?).into());
    };
    let strides = tensor.strides_or_compact().map_err(invalid)?;
    let axes = Vec::from_iter(tensor.shape().iter().zip(&*strides).map(|(&len, &step)| (len as usize, step as isize)));
    let address = tensor.data_ptr().expose_provenance() + tensor.byte_offset() as usize;
    let place = (address, dtype, gpu(tensor.device())?.map_or(Device::Cpu, Device::Cuda));
    let writable = !imported.flags().intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED);
    // SAFETY: DLPack promises those samples until the deleter is called.
    unsafe { Memory::new(place, axes.into_iter(), writable, imported.into_deleter()) }
}
