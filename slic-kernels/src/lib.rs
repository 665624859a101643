//! The kernels behind `slic-host`, in `no_std` Rust. They compile to PTX for the GPU and natively for the CPU.
//!
//! This crate is an internal part of `slic-host`, which pins its exact version. It has no stable interface.
//!
//! A kernel is a `#[repr(C)]` struct of its arguments that implements [`Kernel`], or [`Map`] when its items are
//! independent. Coordinates are `[z, y, x]`, and a 2D image is a volume whose `y` axis has length 1.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx, stdarch_nvptx, asm_experimental_arch, core_float_math))]
#![allow(missing_docs, reason = "a kernel's fields are documented where their names do not say enough")]
#![allow(clippy::needless_range_loop, reason = "constant trip counts keep arrays in registers")]

pub mod assign;
pub mod blocks;
pub mod centres;
pub mod channels;
pub mod connect;
pub mod copy;
pub mod denoise;
pub mod device;
mod entries;
pub mod features;
pub mod frames;
pub mod geometry;
mod kernel;
pub mod lab;
pub mod lattice;
pub mod layouts;
pub mod members;
pub mod metric;
pub mod motion;
pub mod ordered;
pub mod poll;
pub mod pooling;
pub mod probe;
pub mod pruned;
pub mod range;
pub mod rank;
pub mod real;
pub mod refine;
pub mod regions;
mod roots;
pub mod samples;
pub mod seed;
pub mod select;
pub mod smooth;
pub mod spectra;
pub mod update;

pub use device::memory::{Buf, Plain};
pub use entries::{ENTRIES, Entry, entry, of_frame};
pub use kernel::{Grid, Kernel, Map, Share};

/// No index, no centre, or a voxel outside the mask.
pub const NONE: u32 = u32::MAX;
