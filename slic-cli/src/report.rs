//! What a segmentation read, did and wrote, for people and as JSON.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;
use slic_host::{Device, Engine, Summary};

use crate::console::{self, counted, intensity};
use crate::description::Description;
use crate::frames::{self, FrameReport};
use crate::memory;
use crate::targets::Target;
use crate::task::Task;

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    description: Description,
    options: serde_json::Value,
    device: String,
    device_name: String,
    fallback_reason: Option<String>,
    compactness: f64,
    lab: bool,
    range: Option<(f64, f64)>,
    channel_ranges: Option<Vec<(f64, f64)>>,
    slabs: u32,
    passes: u32,
    seeded: u32,
    segments: u32,
    outside_label: Option<i32>,
    frame_axis: Option<usize>,
    frames: Option<Vec<FrameReport>>,
    warnings: Vec<String>,
    peak_host_bytes: Option<u64>,
    peak_device_bytes: Option<u64>,
    output: Option<String>,
    overlay: Option<String>,
    centres: Option<String>,
}

impl Report {
    pub fn new(target: &Target, task: &Task, engine: &Engine, summary: &Summary) -> Self {
        let mut description = Description::of(&task.input);
        description.notes.extend(task.remarks.notes.iter().cloned());
        let name = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        Self {
            description,
            options: task.record.clone(),
            device: summary.device().to_string(),
            device_name: if summary.device() == engine.device() { engine.device_name() } else { "CPU".into() },
            fallback_reason: summary.fallback_reason().map(str::to_owned),
            compactness: summary.compactness(),
            lab: summary.used_lab(),
            range: summary.range(),
            channel_ranges: Some(summary.channel_ranges().to_vec()).filter(|ranges| !ranges.is_empty()),
            slabs: summary.slabs(),
            passes: summary.passes(),
            seeded: summary.seeded(),
            segments: summary.count(),
            outside_label: summary.outside_label().map(u32::cast_signed),
            frame_axis: task.input.frame_axis,
            frames: frames::reports(summary),
            warnings: task.remarks.warnings.iter().cloned().chain(frames::warnings(summary)).collect(),
            peak_host_bytes: memory::peak_resident(),
            peak_device_bytes: (summary.device() != Device::Cpu).then(|| summary.peak_memory()),
            output: name(&target.labels),
            overlay: name(&target.overlay),
            centres: name(&target.centres),
        }
    }

    pub fn print_warnings(&self) {
        self.warnings.iter().for_each(|warning| console::warn(format_args!("{}: {warning}", self.description.input)));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Read   {}", self.description)?;
        self.description.notes.iter().try_for_each(|note| writeln!(f, "Note   {note}"))?;
        write!(f, "Ran on {} ({})", self.device, self.device_name)?;
        if self.slabs > 1 {
            write!(f, " in {} slabs, reading the input {}", self.slabs, counted(self.passes.into(), "time"))?;
        }
        if let Some(reason) = &self.fallback_reason {
            write!(f, ", not a GPU: {reason}")?;
        }
        let (segments, seeds) = (counted(self.segments.into(), "segment"), counted(self.seeded.into(), "seed"));
        write!(f, "\nMade   {segments} from {seeds}")?;
        let counts = self.frames.iter().flatten().map(|frame| frame.segments);
        match counts.clone().min().zip(counts.max()) {
            Some((least, most)) if least < most => write!(f, ", {least} to {most} in a frame")?,
            Some((each, _)) => write!(f, ", {each} in each frame")?,
            None => {}
        }
        write!(f, "; compactness {}, ", self.compactness)?;
        match self.range {
            _ if self.channel_ranges.is_some() => f.write_str("a range for each channel")?,
            Some((low, high)) => write!(f, "range {} to {}", range_end(low), range_end(high))?,
            None => f.write_str("range unscaled")?,
        }
        let written: Vec<_> = [&self.output, &self.overlay, &self.centres].into_iter().flatten().cloned().collect();
        write!(f, "{}\nWrote  {}", if self.lab { ", Lab" } else { "" }, written.join(", "))
    }
}

/// A percentile lies between two samples, and its last digits are only rounding.
fn range_end(value: f64) -> String {
    let rounded = format!("{value:.11e}").parse().unwrap_or(value);
    std::cmp::min_by_key(intensity(value), intensity(rounded), String::len)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_range_shows_no_rounding_noise() {
        let ends = [43000.32400000002, 0.1f32.into(), 4294967295.0].map(super::range_end);
        assert_eq!(ends, ["43000.324", "0.1", "4294967295"]);
    }
}
