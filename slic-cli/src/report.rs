//! What a segmentation read, did and wrote, for people and as JSON.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;
use slic_host::{Device, Engine, Summary};

use crate::console::{self, dimensions};
use crate::memory;
use crate::targets::Target;
use crate::task::Task;

#[derive(Serialize)]
pub struct Report {
    input: String,
    format: String,
    dataset: Option<String>,
    shape: Vec<usize>,
    dtype: String,
    channel_axis: Option<usize>,
    alpha_dropped: bool,
    voxel_size: Option<Vec<f64>>,
    voxel_unit: Option<String>,
    options: serde_json::Value,
    device: String,
    device_name: String,
    fallback_reason: Option<String>,
    compactness: f64,
    lab: bool,
    range: Option<(f64, f64)>,
    slabs: u32,
    passes: u32,
    seeded: u32,
    segments: u32,
    outside_label: Option<i32>,
    warnings: Vec<String>,
    peak_host_bytes: Option<u64>,
    peak_device_bytes: Option<u64>,
    output: Option<String>,
    overlay: Option<String>,
    centres: Option<String>,
    #[serde(skip)]
    description: String,
}

impl Report {
    pub fn new(target: &Target, task: &Task, engine: &Engine, summary: &Summary) -> Self {
        let (input, image) = (&task.input, &task.input.image);
        let name = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        Self {
            input: input.path.display().to_string(),
            format: image.format().to_string(),
            dataset: image.dataset().map(str::to_owned),
            shape: image.shape().to_vec(),
            dtype: image.dtype().to_string(),
            channel_axis: summary.channel_axis(),
            alpha_dropped: image.alpha_dropped(),
            voxel_size: input.voxel_size().map(|size| size.lengths().to_vec()),
            voxel_unit: input.voxel_size().and_then(|size| size.unit()).map(str::to_owned),
            options: task.record.clone(),
            device: summary.device().to_string(),
            device_name: if summary.device() == engine.device() { engine.device_name() } else { "CPU".into() },
            fallback_reason: summary.fallback_reason().map(str::to_owned),
            compactness: summary.compactness(),
            lab: summary.used_lab(),
            range: summary.range(),
            slabs: summary.slabs(),
            passes: summary.passes(),
            seeded: summary.seeded(),
            segments: summary.count(),
            outside_label: summary.outside_label().map(u32::cast_signed),
            warnings: summary.warnings().iter().map(ToString::to_string).collect(),
            peak_host_bytes: memory::peak_resident(),
            peak_device_bytes: (summary.device() != Device::Cpu).then(|| summary.peak_memory()),
            output: name(&target.labels),
            overlay: name(&target.overlay),
            centres: name(&target.centres),
            description: describe(task),
        }
    }

    pub fn print_warnings(&self) {
        self.warnings.iter().for_each(|warning| console::warn(format_args!("{}: {warning}", self.input)));
    }
}

/// `TIFF, 40 x 512 x 512 volume of u16, 2 channels, voxel size 2 x 0.5 x 0.5 µm`.
fn describe(Task { input, .. }: &Task) -> String {
    let (image, shape) = (&input.image, input.spatial_shape());
    let kind = if shape.len() == 2 { "image" } else { "volume" };
    let parts = [
        Some(image.dataset().map_or(image.format().to_string(), |dataset| format!("{} {dataset}", image.format()))),
        Some(format!("{} {kind} of {}", dimensions(&shape), image.dtype())),
        input.channel_axis.map(|_| counted(input.channels() as u64, "channel")),
        image.alpha_dropped().then(|| "alpha ignored".into()),
        input.voxel_size().map(|size| format!("voxel size {size}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As short as its precision allows: samples are often f32, and may be huge or tiny.
fn intensity(value: f64) -> String {
    let text = if f64::from(value as f32) == value { format!("{:?}", value as f32) } else { format!("{value:?}") };
    text.trim_end_matches(".0").to_owned()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Read   {}: {}", self.input, self.description)?;
        write!(f, "Ran on {} ({})", self.device, self.device_name)?;
        if self.slabs > 1 {
            write!(f, " in {} slabs, reading the input {}", self.slabs, counted(self.passes.into(), "time"))?;
        }
        if let Some(reason) = &self.fallback_reason {
            write!(f, ", not a GPU: {reason}")?;
        }
        let (segments, seeds) = (counted(self.segments.into(), "segment"), counted(self.seeded.into(), "seed"));
        write!(f, "\nMade   {segments} from {seeds}; compactness {}, ", self.compactness)?;
        match self.range {
            Some((low, high)) => write!(f, "range {} to {}", intensity(low), intensity(high))?,
            None => f.write_str("range unscaled")?,
        }
        let written: Vec<_> = [&self.output, &self.overlay, &self.centres].into_iter().flatten().cloned().collect();
        write!(f, "{}\nWrote  {}", if self.lab { ", Lab" } else { "" }, written.join(", "))
    }
}
