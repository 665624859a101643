//! The steps that measure and paint regions.
//!
//! Each has a table of integers, which it clears, lets blocks add to in any order, and then turns into its result. A
//! block comes as [`Rows`](slic_kernels::regions::Rows), with the halo that the step's `HALO` asks for.

pub(crate) mod adjacency;
pub(crate) mod axes;
pub(crate) mod components;
pub(crate) mod contrast;
pub(crate) mod filters;
pub(crate) mod hierarchy;
pub(crate) mod index;
pub(crate) mod intensities;
pub(crate) mod key_set;
pub(crate) mod majority;
pub(crate) mod merge;
pub(crate) mod neighbours;
pub(crate) mod paint;
pub(crate) mod shapes;
pub(crate) mod surfaces;
pub(crate) mod texture;

use ndarray::{Array, Dimension, IntoDimension};
use slic_kernels::{Buf, Plain};

use crate::runtime::{Stream, host};
use crate::{Element, Result};

pub(crate) fn zeros<A: Element, D: Dimension>(
    stream: &Stream,
    shape: impl IntoDimension<Dim = D>,
) -> Result<Array<A, D>> {
    let array = host::zeroed_array(&stream.cpu, shape.into_dimension().slice())?;
    Ok(array.into_dimensionality().expect("the array has this shape"))
}

/// A new host array with a buffer's values, once pending kernels are done.
fn fetch<A: Element + Plain, D: Dimension>(
    stream: &Stream,
    source: Buf<A>,
    shape: impl IntoDimension<Dim = D>,
) -> Result<Array<A, D>> {
    let mut array = zeros(stream, shape)?;
    stream.bus().read_into(source, elements_mut(&mut array))?;
    Ok(array)
}

/// The elements of an array that [`zeros`] made.
fn elements_mut<A, D: Dimension>(array: &mut Array<A, D>) -> &mut [A] {
    array.as_slice_mut().expect("a new array is in C order")
}
