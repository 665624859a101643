//! The loops that take the stages over an image.
//!
//! [`slabs`] runs every job: its blocks are whole planes, in order, and a job in memory has one. [`blocks`] cuts along
//! every axis, and makes a graph of tasks for the workers of a cluster. [`frames`] runs a stack of images.

// Its public types are hidden, and only for the Python package.
#[allow(missing_debug_implementations, clippy::missing_errors_doc)]
pub(crate) mod blocks;
mod forecast;
pub(crate) mod frames;
pub(crate) mod outlines;
mod refine;
pub(crate) mod regions;
mod request;
mod slabs;
mod summary;

pub(crate) use forecast::forecast;
pub(crate) use request::{Request, Resources, Watch};

use crate::plan::Stack;
use crate::runtime::{Runtime, Stream};
use crate::{Output, Result, Summary};

/// Checks all that can be checked before new labels are allocated, and returns their shape. If the job may fall back to
/// the CPU, a lack of memory is left for later.
pub(crate) fn preflight(
    stream: &Stream,
    resources: &Resources,
    request: &Request<'_>,
    may_fall_back: bool,
) -> Result<Vec<usize>> {
    match Stack::of(request.options, request.image.shape())? {
        Some(stack) => frames::preflight(request, &stack),
        None => slabs::preflight(stream, resources, request, may_fall_back),
    }
}

/// Runs a job. `fresh` says that the output's pages have never been touched.
pub(crate) fn segment(
    runtime: &Runtime,
    resources: &Resources,
    request: &mut Request<'_>,
    output: &mut Output<'_>,
    fresh: bool,
) -> Result<Summary> {
    match Stack::of(request.options, request.image.shape())? {
        Some(stack) => frames::segment(runtime, resources, (request, &stack), output),
        None => slabs::segment(runtime, resources, request, output, fresh),
    }
}
