//! Finds the driver when it is first called, so that a program built with CUDA also starts without one.
//!
//! cust links the driver's functions by name. Those that this crate reaches are defined here instead, which leaves the
//! linker no need for `libcuda`. Each forwards its arguments, all integers or pointers, to the real function.
//!
//! They are hidden from the dynamic linker. A shared library that exported them would capture other libraries' calls to
//! the driver, or have its own calls bound to the driver, whose newer status codes cust cannot hold.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::status::{NO_DRIVER, pass_on};

/// An address that is looked up when it is first needed. Threads that race all look it up, so none waits for another,
/// which a forked child would do for ever.
struct Address(AtomicUsize);

impl Address {
    const UNKNOWN: usize = usize::MAX;

    const fn new() -> Self {
        Self(AtomicUsize::new(Self::UNKNOWN))
    }

    fn get_or_find(&self, find: impl FnOnce() -> usize) -> usize {
        let mut address = self.0.load(Ordering::Acquire);
        if address == Self::UNKNOWN {
            address = find();
            self.0.store(address, Ordering::Release);
        }
        address
    }
}

/// The address of a function of the driver, or 0.
fn find(name: &CStr) -> usize {
    static LIBRARY: Address = Address::new();
    // SAFETY: both names end in NUL, and the library is never closed.
    unsafe {
        let library = LIBRARY.get_or_find(|| libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW) as usize);
        if library == 0 { 0 } else { libc::dlsym(library as *mut c_void, name.as_ptr()) as usize }
    }
}

type Pointer = *mut c_void;

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        std::arch::global_asm!(concat!(".hidden ", stringify!($name)));

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            static ADDRESS: Address = Address::new();
            let name = CStr::from_bytes_until_nul(concat!(stringify!($name), "\0").as_bytes()).unwrap_or_default();
            pass_on(match ADDRESS.get_or_find(|| find(name)) {
                0 => NO_DRIVER,
                // SAFETY: this is the function's signature in cuda.h, and the caller meets its terms.
                address => unsafe { std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> u32>(address)($($argument),*) },
            })
        }
    )*};
}

forward! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: Pointer);
    cuDeviceGetCount(count: Pointer);
    cuDeviceGet(device: Pointer, index: i32);
    cuDeviceGetName(name: Pointer, length: i32, device: i32);
    cuDeviceGetAttribute(value: Pointer, attribute: u32, device: i32);
    cuDeviceTotalMem_v2(bytes: Pointer, device: i32);
    cuDevicePrimaryCtxRetain(context: Pointer, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuCtxGetCurrent(context: Pointer);
    cuCtxSetCurrent(context: Pointer);
    cuCtxPushCurrent_v2(context: Pointer);
    cuCtxPopCurrent_v2(context: Pointer);
    cuModuleLoadDataEx(module: Pointer, image: Pointer, count: u32, options: Pointer, values: Pointer);
    cuModuleGetFunction(function: Pointer, module: Pointer, name: Pointer);
    cuModuleUnload(module: Pointer);
    cuLaunchKernel(
        function: Pointer, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: Pointer, parameters: Pointer, extra: Pointer
    );
    cuStreamCreateWithPriority(stream: Pointer, flags: u32, priority: i32);
    cuStreamSynchronize(stream: Pointer);
    cuStreamWaitEvent(stream: Pointer, event: Pointer, flags: u32);
    cuStreamDestroy_v2(stream: Pointer);
    cuEventCreate(event: Pointer, flags: u32);
    cuEventRecord(event: Pointer, stream: Pointer);
    cuEventDestroy_v2(event: Pointer);
    cuMemGetInfo_v2(free: Pointer, total: Pointer);
    cuMemAlloc_v2(address: Pointer, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemHostAlloc(start: Pointer, bytes: usize, flags: u32);
    cuMemFreeHost(start: Pointer);
    cuPointerGetAttributes(count: u32, attributes: Pointer, values: Pointer, address: u64);
    cuMemsetD8Async(address: u64, byte: u8, bytes: usize, stream: Pointer);
    cuMemcpyHtoDAsync_v2(target: u64, source: Pointer, bytes: usize, stream: Pointer);
    cuMemcpyDtoHAsync_v2(target: Pointer, source: u64, bytes: usize, stream: Pointer);
    cuMemcpyDtoDAsync_v2(target: u64, source: u64, bytes: usize, stream: Pointer);
}
