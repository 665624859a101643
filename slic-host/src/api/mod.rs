//! The public types that do work. They check a call, and hand it to a driver.

mod arrays;
mod auto;
mod batch;
#[allow(missing_debug_implementations, clippy::missing_errors_doc)]
pub mod blocks;
mod devices;
mod engine;
#[cfg(feature = "internals")]
#[allow(missing_debug_implementations, clippy::missing_errors_doc)]
pub mod internals;
mod job;
pub mod memory;
pub mod regions;
mod worker;

pub use arrays::{DeviceArray, PinnedArray};
pub use devices::gpus;
pub use engine::{Engine, EngineBuilder};
pub use job::Job;
