//! The names of devices.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// Where to run. It parses from, and displays as, `auto`, `cpu` and `cuda:N`; `cuda` is `cuda:0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU, once the process has had enough work to pay for opening it: about a second of the CPU's time. Until
    /// then, and if no GPU can be used, it is the CPU. The labels are the same.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The NVIDIA GPU with this index.
    Cuda(u32),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => (other.strip_prefix("cuda:").and_then(|index| index.parse().ok()).map(Self::Cuda))
                .ok_or_else(|| Error::option("device", text, "auto, cpu, cuda or cuda:N")),
        }
    }
}

/// A GPU, as the driver describes it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuInfo {
    /// The value that selects it.
    pub device: Device,
    /// Its product name.
    pub name: String,
    /// Its memory, in bytes.
    pub memory: u64,
    /// Its compute capability. The kernels need 7.0 or later.
    pub compute_capability: (u32, u32),
    /// The newest CUDA version that the driver supports.
    pub driver_version: (u32, u32),
}
