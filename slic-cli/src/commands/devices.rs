//! `slic devices`: what there is to run on.

use std::fmt;

use anyhow::{Result, ensure};
use serde::Serialize;
use slic_host::{Device, Engine, GpuInfo};

use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object instead
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Devices {
    cpu: String,
    gpus: Vec<Gpu>,
    no_gpu_reason: Option<String>,
}

#[derive(Serialize)]
struct Gpu {
    device: String,
    name: String,
    memory_bytes: u64,
    compute_capability: String,
    driver_version: String,
    elements_checked: usize,
    error: Option<String>,
}

impl Gpu {
    fn test(info: GpuInfo) -> Self {
        let outcome = Engine::new(info.device).and_then(|mut engine| engine.self_test());
        let version = |(major, minor)| format!("{major}.{minor}");
        Self {
            device: info.device.to_string(),
            name: info.name,
            memory_bytes: info.memory,
            compute_capability: version(info.compute_capability),
            driver_version: version(info.driver_version),
            elements_checked: *outcome.as_ref().unwrap_or(&0),
            error: outcome.err().map(|error| error.to_string()),
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    let (gpus, no_gpu_reason) = match slic_host::gpus() {
        Ok(gpus) => (gpus.into_iter().map(Gpu::test).collect(), None),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    let devices = Devices { cpu: Engine::new(Device::Cpu)?.device_name(), gpus, no_gpu_reason };
    if args.json { console::print_json(&devices) } else { console::print(&devices) }?;
    ensure!(devices.gpus.iter().all(|gpu| gpu.error.is_none()), "a GPU failed its test");
    Ok(())
}

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cpu     {}", self.cpu)?;
        for Gpu { device, name, memory_bytes, compute_capability, driver_version, elements_checked, error } in
            &self.gpus
        {
            let gibibytes = *memory_bytes as f64 / f64::from(1 << 30);
            write!(f, "\n{device:7} {name}, {gibibytes:.1} GiB, compute capability {compute_capability}, ")?;
            write!(f, "driver for CUDA {driver_version}\n        ")?;
            match error {
                None => write!(f, "test kernel passed: all {elements_checked} elements are right")?,
                Some(error) => write!(f, "cannot be used: {error}")?,
            }
        }
        self.no_gpu_reason.iter().try_for_each(|reason| write!(f, "\nNo GPU: {reason}"))
    }
}
