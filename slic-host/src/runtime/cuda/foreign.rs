//! Work in a stream that another library owns.

use std::ffi::c_void;
use std::ptr;

use cust::sys;
use slic_kernels::{Buf, Kernel};

use super::Stream;
use super::status::Check;
use crate::Result;
use crate::runtime::Launch;

impl Stream {
    /// # Safety
    /// `handle` must be null or a live `CUstream` of this GPU's primary context.
    pub unsafe fn launch_in(&self, handle: usize, launch: Launch, kernel: &impl Kernel) -> Result<()> {
        let Launch { name, blocks, frames, threads, shared_words } = launch;
        let _current = self.card.make_current()?;
        let module = self.card.module(name, self.oldest_kernels)?;
        let function = module.get_function(name).check(format_args!("find the kernel {name}"))?.to_raw();
        let stream = handle as sys::CUstream;
        let mut parameter = ptr::from_ref(kernel).cast::<c_void>().cast_mut();
        let shared = 8 * shared_words;
        // SAFETY: as in `Stream::launch`, and the caller vouches for the stream.
        unsafe {
            sys::cuLaunchKernel(
                function,
                blocks,
                frames,
                1,
                threads,
                1,
                1,
                shared,
                stream,
                &mut parameter,
                ptr::null_mut(),
            )
        }
        .check(format_args!("launch the kernel {name}"))
    }

    /// # Safety
    /// As for [`Stream::launch_in`].
    pub unsafe fn clear_in(&self, handle: usize, buffer: Buf<u8>) -> Result<()> {
        let _current = self.card.make_current()?;
        // SAFETY: the buffer is in this device's memory, and the caller vouches for the stream.
        unsafe { sys::cuMemsetD8Async(buffer.as_ptr() as u64, 0, buffer.len(), handle as sys::CUstream) }
            .check("fill a buffer")
    }
}
