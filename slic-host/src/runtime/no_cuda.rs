//! Stands for the GPU in a build without the `cuda` feature. No stream can be opened, so no method can be called.

use std::ffi::c_void;

use slic_kernels::{Buf, Kernel};

use super::{Cpu, Launch, Tuning};
use crate::runtime::Strided;
use crate::{Device, Error, ErrorKind, GpuInfo, Result};

fn missing() -> Error {
    Error::new(ErrorKind::DeviceUnavailable, "this build has no GPU support; build it again with `--features cuda`")
}

pub(crate) fn gpus() -> Result<Vec<GpuInfo>> {
    Err(missing())
}

/// The refusal costs nothing.
pub(crate) fn opens_at_once() -> bool {
    true
}

pub(crate) enum Memory {}

pub(crate) enum Stream {}

macro_rules! unreachable_methods {
    ($($name:ident($($type:ty),*) -> $result:ty;)*) => {$(
        pub fn $name(&self, $(_: $type),*) -> $result {
            match *self {}
        }
    )*};
}

impl Memory {
    unreachable_methods! {
        start() -> *mut u8;
    }
}

impl Stream {
    pub fn open(_: u32, _: Tuning) -> Result<Self> {
        Err(missing())
    }

    pub unsafe fn launch_in(&self, _: usize, _: Launch, _: &impl Kernel) -> Result<()> {
        match *self {}
    }

    pub unsafe fn clear_in(&self, _: usize, _: Buf<u8>) -> Result<()> {
        match *self {}
    }

    pub unsafe fn wait_for(&self, _: *mut c_void) -> Result<()> {
        match *self {}
    }

    unreachable_methods! {
        info() -> &GpuInfo;
        owner_of(usize) -> Result<Option<Device>>;
        free_memory() -> Result<u64>;
        allocate(usize) -> Result<Memory>;
        allocate_pinned(usize) -> Result<Memory>;
        launch(Launch, &impl Copy) -> Result<()>;
        fill(Buf<u8>, u8) -> Result<()>;
        copy(Buf<u8>, Buf<u8>) -> Result<()>;
        is_pinned(&[u8]) -> Result<bool>;
        upload(&Cpu, &Strided, usize, Buf<u8>) -> Result<()>;
        download(&Cpu, Buf<u8>, &mut [u8], bool) -> Result<()>;
        sync() -> Result<()>;
    }
}
