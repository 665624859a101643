//! The flags that say where to run, and with what resources.

use anyhow::{Context, Result};
use slic_host::Device;
use slic_workflow::Resources;

use crate::memory;

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct ThreadArgs {
    /// CPU threads, for reading and writing too [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), allow_hyphen_values = true)]
    threads: Option<u16>,
}

impl ThreadArgs {
    /// Starts the process's one thread pool, which the engine shares with the readers and writers. It has no more
    /// threads than fit in `memory`.
    pub fn start(&self, memory: Option<u64>) -> Result<()> {
        let threads = memory::threads(self.threads.map(usize::from), memory);
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().context("cannot start the threads")
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct LimitArgs {
    #[command(flatten)]
    pub threads: ThreadArgs,

    /// The most memory to use on the host and on the GPU, such as 192MiB or 8GiB. A larger job runs by slabs, with the
    /// same result
    #[arg(long, value_name = "SIZE", value_parser = slic_host::memory::parse_size, allow_hyphen_values = true)]
    pub memory_limit: Option<u64>,
}

impl LimitArgs {
    pub fn resources(&self) -> Resources {
        let mut resources = Resources::default();
        resources.memory_limit = self.memory_limit;
        resources
    }

    /// Starts the threads too.
    pub fn start(&self) -> Result<Resources> {
        self.threads.start(self.memory_limit)?;
        Ok(self.resources())
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct DeviceArgs {
    /// Where to run. `auto` takes the first GPU if there is enough work to pay for opening it, and otherwise the CPU
    #[arg(long, value_name = "auto|cpu|cuda[:N]", default_value = "auto")]
    pub device: Device,

    #[command(flatten)]
    pub limit: LimitArgs,
}

impl DeviceArgs {
    /// Starts the threads too.
    pub fn start(&self) -> Result<Resources> {
        let mut resources = self.limit.start()?;
        resources.device = self.device;
        Ok(resources)
    }
}
