//! The GPU, through `cust`.

mod context;
mod copy;
mod foreign;
#[cfg(target_os = "linux")]
mod forward;
mod ptx;
mod ptx_parts;
mod status;

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex};

use cust::memory::{DeviceBuffer, DevicePointer};
use cust::stream::StreamFlags;
use cust::sys;
use slic_kernels::Buf;
use slic_kernels::rank::Scan;

use context::{Card, InContext};
pub(crate) use context::{gpus, opens_at_once};
use status::Check;

use super::{Launch, Tuning};
use crate::values::Bytes;
use crate::{Device, GpuInfo, Result};

/// An allocation on the device, or a pinned one on the host. It keeps its context alive.
pub(crate) struct Memory {
    address: u64,
    _owner: InContext<Allocation>,
}

enum Allocation {
    Device { _buffer: DeviceBuffer<u8> },
    Pinned(usize),
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Self::Pinned(address) = *self {
            // SAFETY: `cuMemHostAlloc` gave this address, and every copy that used it has been waited for.
            unsafe { sys::cuMemFreeHost(address as *mut c_void) };
        }
    }
}

impl Memory {
    pub fn start(&self) -> *mut u8 {
        self.address as *mut u8
    }

    fn pinned(card: &Arc<Card>, bytes: usize) -> Result<Self> {
        let (_current, mut start) = (card.make_current()?, ptr::null_mut());
        // SAFETY: `start` is a valid place for the result.
        unsafe { sys::cuMemHostAlloc(&mut start, bytes.max(1), sys::CU_MEMHOSTALLOC_PORTABLE) }
            .check(format_args!("pin {} of host memory", Bytes(bytes as u64)))?;
        Ok(Self { address: start as u64, _owner: card.own(Allocation::Pinned(start as usize)) })
    }
}

/// An ordered stream of work on a GPU.
pub(crate) struct Stream {
    card: Arc<Card>,
    stream: InContext<cust::stream::Stream>,
    /// Those that no copy is using. They are made when one first needs them.
    staging: Mutex<Vec<copy::Staging>>,
    oldest_kernels: bool,
}

/// It waits for CUDA's default stream, which is how the Python package orders jobs after the work on their inputs.
fn new_stream(card: &Arc<Card>) -> Result<InContext<cust::stream::Stream>> {
    let _current = card.make_current()?;
    Ok(card.own(cust::stream::Stream::new(StreamFlags::DEFAULT, None).check("create a stream")?))
}

impl Stream {
    pub fn open(index: u32, tuning: Tuning) -> Result<Self> {
        let card = Card::open(index)?;
        // A driver that cannot load kernels shows itself here, where the CPU can still take its place. Nearly every job
        // needs this one.
        let name = slic_kernels::entry::<Scan>().expect("the scan is a kernel").name;
        card.make_current().and_then(|_current| card.module(name, tuning.oldest_kernels))?;
        Ok(Self { stream: new_stream(&card)?, card, staging: Mutex::default(), oldest_kernels: tuning.oldest_kernels })
    }

    pub fn info(&self) -> &GpuInfo {
        &self.card.info
    }

    /// The GPU whose own memory has this address, if any has. Managed memory belongs to none.
    pub fn owner_of(&self, address: usize) -> Result<Option<Device>> {
        use sys::CUpointer_attribute::*;
        let (_current, mut found) = (self.card.make_current()?, [0u32; 3]);
        let mut asked =
            [CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL];
        let mut places = found.each_mut().map(|place| ptr::from_mut(place).cast::<c_void>());
        // SAFETY: each of the three attributes has a place of 32 bits, and none is larger.
        unsafe { sys::cuPointerGetAttributes(3, asked.as_mut_ptr(), places.as_mut_ptr(), address as u64) }
            .check("look up a device pointer")?;
        let [kind, managed, index] = found;
        Ok((kind == sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 && managed == 0).then_some(Device::Cuda(index)))
    }

    pub fn free_memory(&self) -> Result<u64> {
        let _current = self.card.make_current()?;
        Ok(cust::memory::mem_get_info().check("ask for the free memory")?.0 as u64)
    }

    pub fn allocate(&self, bytes: usize) -> Result<Memory> {
        let _current = self.card.make_current()?;
        // SAFETY: the host never reads the bytes as anything but plain numbers.
        let buffer = unsafe { DeviceBuffer::<u8>::uninitialized(bytes.max(1)) }
            .check(format_args!("allocate {} on the GPU", Bytes(bytes as u64)))?;
        let address = DevicePointer::as_raw(&buffer.as_device_ptr());
        Ok(Memory { address, _owner: self.card.own(Allocation::Device { _buffer: buffer }) })
    }

    pub fn allocate_pinned(&self, bytes: usize) -> Result<Memory> {
        let memory = Memory::pinned(&self.card, bytes)?;
        // SAFETY: the allocation has this many bytes, and nothing else uses it yet.
        unsafe { memory.start().write_bytes(0, bytes) };
        Ok(memory)
    }

    pub fn launch(&self, launch: Launch, parameter: &impl Copy) -> Result<()> {
        self.launch_raw(launch, ptr::from_ref(parameter).cast())
    }

    fn launch_raw(
        &self,
        Launch { name, blocks, frames, threads, shared_words }: Launch,
        kernel: *const c_void,
    ) -> Result<()> {
        let _current = self.card.make_current()?;
        let module = self.card.module(name, self.oldest_kernels)?;
        let function = module.get_function(name).check(format_args!("find the kernel {name}"))?;
        // SAFETY: `entry` ties the name to the type of the one parameter, which has the same layout on both
        // sides, and the kernel's `Buf`s are in this device's memory.
        unsafe { self.stream.launch(&function, (blocks, frames), threads, 8 * shared_words, &[kernel.cast_mut()]) }
            .check(format_args!("launch the kernel {name}"))
    }

    pub fn fill(&self, buffer: Buf<u8>, byte: u8) -> Result<()> {
        let _current = self.card.make_current()?;
        // SAFETY: the buffer is in this device's memory.
        unsafe { sys::cuMemsetD8Async(buffer.as_ptr() as u64, byte, buffer.len(), self.stream.as_inner()) }
            .check("fill a buffer")
    }

    pub fn copy(&self, source: Buf<u8>, target: Buf<u8>) -> Result<()> {
        let (_current, bytes) = (self.card.make_current()?, source.len().min(target.len()));
        // SAFETY: both buffers are in this device's memory, and have this many bytes.
        unsafe {
            sys::cuMemcpyDtoDAsync_v2(target.as_ptr() as u64, source.as_ptr() as u64, bytes, self.stream.as_inner())
        }
        .check("copy a buffer")
    }

    pub fn sync(&self) -> Result<()> {
        let _current = self.card.make_current()?;
        self.stream.synchronize().check("run the kernels")
    }

    /// # Safety
    /// `stream` must be null or a live `CUstream` of this GPU's primary context.
    pub unsafe fn wait_for(&self, stream: *mut c_void) -> Result<()> {
        let (_current, mut event) = (self.card.make_current()?, ptr::null_mut());
        const NO_TIMING: u32 = 2;
        // SAFETY: the caller vouches for the stream, and the driver keeps a destroyed event until it has been waited for.
        unsafe {
            sys::cuEventCreate(&mut event, NO_TIMING).check("create an event")?;
            let waited = (sys::cuEventRecord(event, stream.cast()).check("use the given stream")).and_then(|()| {
                sys::cuStreamWaitEvent(self.stream.as_inner(), event, 0).check("wait for the given stream")
            });
            sys::cuEventDestroy_v2(event);
            waited
        }
    }
}
