//! The CPU's versions of the kernels that work in warps and blocks, or that gain from vectors.
//!
//! A twin leaves the same results in the same arrays, and takes its arithmetic from the kernel. Each file has the name
//! of its kernel's module.

mod adopt;
mod assign;
mod bits;
mod channels;
mod components;
mod denoise;
mod features;
mod ordered;
mod picks;
mod poll;
mod range;
mod rank;
mod regions;
mod rows;
mod shift;
mod similar;
mod smooth;
mod split;

pub(crate) use assign::Vectors;
