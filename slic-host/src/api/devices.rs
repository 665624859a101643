//! Listing and testing devices.

use slic_kernels::probe::{SelfTest, scramble};

use crate::runtime::{Budget, cuda};
use crate::{Engine, Error, ErrorKind, GpuInfo, Result};

/// Lists the GPUs.
///
/// # Errors
/// If there is none. The message says what is missing and how to mend it.
pub fn gpus() -> Result<Vec<GpuInfo>> {
    cuda::gpus()
}

impl Engine {
    /// Runs a kernel over a size that is no multiple of a block, checks every element, and returns their number.
    ///
    /// # Errors
    /// If the device fails, or an element is wrong.
    pub fn self_test(&mut self) -> Result<usize> {
        const ELEMENTS: usize = 1_000_003;
        let runtime = self.runtime();
        let stream = &runtime.stream;
        runtime.pool.prepare(stream, Budget::Free(u64::MAX), 0);
        let kernel = runtime.lease(|arena| SelfTest(arena.buffer(ELEMENTS)))?;
        stream.fill(kernel.0, 0xff)?;
        stream.map(*kernel)?;
        match stream.bus().read(kernel.0)?.into_iter().zip(0..).find(|&(value, place)| value != scramble(place)) {
            None => Ok(ELEMENTS),
            Some((_, place)) => {
                Err(Error::new(ErrorKind::Device, format!("the test kernel got element {place} wrong")))
            }
        }
    }
}
