//! The CPU's versions of the kernels that work in warps and blocks, or that gain from vectors.
//!
//! A twin leaves the same results in the same arrays, and takes its arithmetic from the kernel. Each file has the name
//! of its kernel's module.

mod adopt;
mod assign;
mod bits;
mod blocks;
mod channels;
mod components;
mod denoise;
mod features;
mod number;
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

/// Does what [`by_kind!`](slic_kernels::by_kind) does, with code of their own for 16-bit floats too, which then vectorise.
macro_rules! by_vector_kind {
    ($name:ident = $samples:expr => $body:expr) => {
        slic_kernels::by_kind!($name = $samples => $body; Bool U8 U16 F16 BF16 F32)
    };
}
use by_vector_kind;
