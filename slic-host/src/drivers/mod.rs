//! The loops that take the stages over an image.
//!
//! [`slabs`] runs every job: its blocks are whole planes, in order, and a job in memory has one. `blocks` cuts along
//! every axis and takes the blocks in any order, as the workers of a cluster would.

#[cfg(feature = "internals")]
pub(crate) mod blocks;
mod connect;
mod feed;
pub(crate) mod regions;
mod request;
mod similar;
mod sizing;
pub(crate) mod slabs;
mod sweep;
mod wavefront;
mod windows;

pub(crate) use request::{Request, Resources};
