//! The host's memory as an engine sees and takes it, for those who write a source or a sink.

use crate::runtime::host;
use crate::{Element, Result};

/// The bytes that this process could still take, if the system says. On Linux that respects its control groups, by
/// which SLURM, Docker and systemd set limits.
pub fn available() -> Option<u64> {
    host::available()
}

/// Zeros that take no memory until they are written, and then huge pages if there are many. It fails where `vec!` would
/// abort.
pub fn zeroed<A: Element>(len: usize) -> Result<Vec<A>> {
    host::zeroed_vec(len)
}
