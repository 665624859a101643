//! How a job would run.

use crate::{Device, Error, Result};

/// How a job would run on its engine, as far as the headers tell. It comes from [`Job::plan`](crate::Job::plan).
///
/// A mask that is very sparse can still make the job need more.
#[derive(Debug)]
pub struct JobPlan {
    pub(crate) device: Device,
    pub(crate) least_limit: u64,
    pub(crate) bytes: u64,
    pub(crate) passes: u32,
    pub(crate) slabs: u32,
    pub(crate) refusal: Option<Error>,
}

impl JobPlan {
    /// Where the job would run. It is never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.device
    }

    /// The least memory limit that the job runs under, in bytes. It includes what its sources and its sink hold, and what
    /// is [held beside it](crate::Engine::set_memory_beside).
    pub fn least_limit(&self) -> u64 {
        self.least_limit
    }

    /// Whether the job fits the engine's limit and the memory that is free. If not, the other figures are those under
    /// its least limit.
    pub fn fits(&self) -> bool {
        self.refusal.is_none()
    }

    /// The bytes of its device's memory that the job would take. On the CPU they include all that the limit counts.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// How many times it would read the image.
    pub fn passes(&self) -> u32 {
        self.passes
    }

    /// The slabs that it would read the image in, or 1 if it fits in memory.
    pub fn slabs(&self) -> u32 {
        self.slabs
    }

    /// The plan, if the job [fits](Self::fits).
    ///
    /// # Errors
    /// The one that the job would be refused with.
    pub fn into_result(mut self) -> Result<Self> {
        self.refusal.take().map_or(Ok(self), Err)
    }
}
