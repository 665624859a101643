//! Brings the caller's arrays and sources to the kernels, and takes labels to its outputs, a few planes at a time.

mod frame;
mod input;
mod paged;
mod part;
mod reader;
mod scratch_file;
mod squeeze;
mod stand_in;
mod writer;

pub use input::{Input, Output};
pub(crate) use input::{Origin, Target};
pub(crate) use paged::Paged;
pub(crate) use reader::{Holding, Reader, Supply};
pub(crate) use scratch_file::ScratchFile;
pub(crate) use stand_in::SinkStandIn;
pub(crate) use writer::{Delivery, Store, Writer};
