//! From the driver's status codes to errors that say what to do.
//!
//! cust's codes are a closed enum that lacks the newer ones and merges others, so while this crate is calling,
//! `forward` records the true code here and hands cust one that it knows.

use std::cell::Cell;
use std::fmt::Display;
use std::marker::PhantomData;

use cust::error::CudaResult;
use cust::sys::CUresult;

use crate::{Error, ErrorKind, Result};

/// Stands for a driver library that is not there.
pub(super) const NO_DRIVER: u32 = u32::MAX;

pub(super) const FORKED: &str = "this process was forked from one that had used CUDA; \
    start it by spawning (in Python, with the start method \"spawn\"), or use the CPU";

thread_local! {
    static WATCHES: Cell<u32> = const { Cell::new(0) };
    static RECORDED: Cell<Option<u32>> = const { Cell::new(None) };
}

/// While one lives, this thread's driver calls are this crate's.
pub(super) struct Watch(PhantomData<*const ()>);

impl Watch {
    pub fn start() -> Self {
        WATCHES.set(WATCHES.get() + 1);
        Self(PhantomData)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        WATCHES.set(WATCHES.get() - 1);
    }
}

/// The code that a driver call's caller gets. Other CUDA users get the driver's own.
#[cfg(target_os = "linux")]
pub(super) fn pass_on(code: u32) -> u32 {
    if code != 0 && WATCHES.get() > 0 {
        RECORDED.set(Some(code));
        CUresult::CUDA_ERROR_UNKNOWN as u32
    } else if code == NO_DRIVER {
        CUresult::CUDA_ERROR_NO_DEVICE as u32
    } else {
        code
    }
}

fn explain(code: u32, doing: impl Display) -> Error {
    use ErrorKind::{Device, DeviceUnavailable, OutOfMemory};
    let (kind, cause) = match RECORDED.take().unwrap_or(code) {
        NO_DRIVER => {
            return Error::new(
                DeviceUnavailable,
                "there is no NVIDIA driver (libcuda.so.1 was not found); install one, or use the CPU",
            );
        }
        2 => (OutOfMemory, "out of memory; free some, set a lower memory limit, or use the CPU".to_owned()),
        3 => (DeviceUnavailable, format!("the driver is not initialised, as happens when {FORKED}")),
        34 => (
            DeviceUnavailable,
            "there is no NVIDIA driver, only the toolkit's stub of libcuda; install one, or use the CPU".to_owned(),
        ),
        35 | 36 | 222 => (DeviceUnavailable, "the NVIDIA driver is too old; update it".to_owned()),
        46 => (DeviceUnavailable, "the GPU is busy or in exclusive use; see nvidia-smi".to_owned()),
        100 => (DeviceUnavailable, "the driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES".to_owned()),
        221 => (
            DeviceUnavailable,
            "the driver's compiler, libnvidia-ptxjitcompiler, is missing; install it, or give it to the container"
                .to_owned(),
        ),
        223 => (DeviceUnavailable, "the driver may not compile kernels; unset CUDA_DISABLE_PTX_JIT".to_owned()),
        802 => (
            DeviceUnavailable,
            "the system is not ready; check that the driver's daemons, such as nvidia-fabricmanager, are running"
                .to_owned(),
        ),
        804 => (
            DeviceUnavailable,
            "libcuda is one for forward compatibility, which this GPU lacks; use the driver's own library".to_owned(),
        ),
        803 => (
            DeviceUnavailable,
            "the NVIDIA driver's library and kernel module do not match; reboot, or install it again".to_owned(),
        ),
        702 => (
            Device,
            "the display's watchdog ended a kernel that ran too long (CUDA error 702, launch timed out), after which \
             this process cannot use the GPU; start it again on a GPU that drives no display, or use the CPU"
                .to_owned(),
        ),
        code @ (226 | 700 | 710 | 714..=719 | 721 | 810 | 911) => (
            Device,
            format!("the GPU failed with CUDA error {code}, after which this process cannot use it; start it again"),
        ),
        code => (Device, format!("CUDA error {code}")),
    };
    Error::new(kind, format!("cannot {doing}: {cause}"))
}

pub(super) trait Check<T> {
    fn check(self, doing: impl Display) -> Result<T>;
}

impl<T> Check<T> for CudaResult<T> {
    fn check(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| explain(error as u32, doing))
    }
}

impl Check<()> for CUresult {
    fn check(self, doing: impl Display) -> Result<()> {
        if self == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(explain(self as u32, doing)) }
    }
}
