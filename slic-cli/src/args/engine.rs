//! The flags that say where to run, and with what resources.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use slic_host::{Device, Engine, EngineBuilder};

use super::values;
use crate::memory;

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct DeviceArgs {
    /// Where to run. `auto` takes the first GPU if it can be used, and otherwise the CPU
    #[arg(long, value_name = "auto|cpu|cuda[:N]", default_value = "auto")]
    device: Device,

    #[command(flatten)]
    threads: ThreadArgs,
}

impl DeviceArgs {
    /// Starts the threads too, but no more than fit in `memory`.
    fn builder_within(&self, memory: Option<u64>) -> Result<EngineBuilder> {
        self.threads.start(memory)?;
        Ok(Engine::builder().device(self.device))
    }

    /// An engine and threads that keep to a limit.
    pub fn engine_within(&self, limit: Option<u64>) -> Result<Engine> {
        Ok(limit.into_iter().fold(self.builder_within(limit)?, EngineBuilder::memory_limit).build()?)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct ThreadArgs {
    /// CPU threads, for reading and writing too [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), allow_hyphen_values = true)]
    threads: Option<u16>,
}

impl ThreadArgs {
    /// Starts the process's one thread pool, which the engine shares with the readers and writers. Opening a file may
    /// use it, so this comes first. It has no more threads than fit in `memory`.
    pub fn start(&self, memory: Option<u64>) -> Result<()> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(memory::threads(self.threads.map(usize::from), memory));
        pool.build_global().context("cannot start the threads")
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct EngineArgs {
    #[command(flatten)]
    device: DeviceArgs,

    /// The most memory to use on the host and on the GPU, such as 192MiB or 8GiB. A larger job runs by slabs, with the
    /// same labels
    #[arg(long, value_name = "SIZE", value_parser = values::size, allow_hyphen_values = true)]
    pub memory_limit: Option<u64>,

    /// Where a job that runs by slabs may keep scratch files, of 4 or more bytes a voxel [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    pub scratch_dir: Option<PathBuf>,
}

impl EngineArgs {
    pub fn engine(&self) -> Result<Engine> {
        Ok(self.builder(self.memory_limit)?.build()?)
    }

    /// Starts as many of the threads as fit in `memory`.
    pub fn builder(&self, memory: Option<u64>) -> Result<EngineBuilder> {
        let mut builder = self.device.builder_within(memory)?;
        if let Some(bytes) = self.memory_limit {
            builder = builder.memory_limit(bytes);
        }
        if let Some(folder) = &self.scratch_dir {
            ensure!(folder.is_dir(), "{}: the scratch folder does not exist", folder.display());
            builder = builder.scratch_dir(folder);
        }
        Ok(builder)
    }
}
