//! Everything that touches the device, grouped as `cuda_std` groups it.
//!
//! Kernels see the GPU through [`Gpu`], which the real device and the tests' pretend grid both implement.

pub mod atomic;
pub mod float;
pub mod hint;
pub mod memory;
#[cfg(target_arch = "nvptx64")]
pub(crate) mod nvptx;
pub mod shared;
pub mod thread;
pub mod warp;
pub mod words;

/// One GPU thread's view of the device.
pub trait Gpu: thread::Thread + warp::Warp + shared::Shared {}

impl<G: thread::Thread + warp::Warp + shared::Shared> Gpu for G {}
