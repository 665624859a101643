//! The files that one segmentation writes. None takes its name until all have been computed.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use slic_host::{DType, LabelSink, Summary};
use slic_io::{AtomicFile, ImageWriter, LabelWriter, WriteOptions};

use crate::input::Input;
use crate::interrupt;
use crate::overlay::Overlay;
use crate::targets::Target;
use crate::task::Task;

/// Enough to keep one thread compressing.
const BYTES_PER_ENCODER: u64 = 8 << 20;

/// The code and stacks that are resident in any run. A memory limit is for the whole process, so they count.
const PROGRAM_BYTES: u64 = 8 << 20;

pub struct Outputs {
    labels: Option<LabelWriter>,
    overlay: Option<Overlay>,
    centres: Option<PathBuf>,
    signed: bool,
}

impl Outputs {
    /// Fails if any of the paths cannot be written. `outside` is the label of masked voxels, and encoding may use up
    /// to `budget` bytes.
    pub fn create(target: &Target, task: &Task, outside: Option<u32>, budget: u64) -> Result<Self> {
        let signed = outside == Some(u32::MAX);
        let options = task
            .input
            .write_options()
            .attribute("slic_version", env!("CARGO_PKG_VERSION"))
            .attribute("slic_options", task.record.to_string())
            .memory_budget(budget.min(BYTES_PER_ENCODER * rayon::current_num_threads() as u64))
            .signed(signed);
        let shape = task.input.spatial_shape();
        let labels = |path| interrupt::track(|| options.create_labels(path, &shape), LabelWriter::temporary_path);
        if let Some(path) = &target.centres {
            // Their number is not known yet, so the path is only tried.
            interrupt::track(|| AtomicFile::create(path), AtomicFile::temporary_path)?;
        }
        Ok(Self {
            labels: target.labels.as_ref().map(labels).transpose()?,
            overlay: target.overlay.as_ref().map(|path| Overlay::create(path, &task.input, outside)).transpose()?,
            centres: target.centres.clone(),
            signed,
        })
    }

    pub fn finish(self, input: &mut Input, summary: &Summary) -> Result<()> {
        let count = summary.count();
        ensure!(!self.signed || count <= 1 << 31, "{count} labels do not fit signed 32 bits; use --start-label 1");
        let overlay = self.overlay.map(|overlay| overlay.draw(input)).transpose()?;
        let centres = self.centres.zip(summary.centres()).map(|(path, centres)| write_centres(&path, centres));
        let centres = centres.transpose()?;
        interrupt::defer(|| {
            self.labels.into_iter().try_for_each(LabelWriter::finish)?;
            Ok(overlay.into_iter().chain(centres).try_for_each(ImageWriter::finish)?)
        })
    }
}

fn write_centres(path: &Path, centres: &slic_host::Centres) -> Result<ImageWriter> {
    let positions = centres.positions();
    let create = || WriteOptions::new().create_image(path, positions.shape(), DType::F64);
    let mut writer = interrupt::track(create, ImageWriter::temporary_path)?;
    writer.write(&positions.iter().copied().collect::<Vec<_>>())?;
    Ok(writer)
}

impl LabelSink for Outputs {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        if let Some(overlay) = &mut self.overlay {
            overlay.push(labels);
        }
        let Some(writer) = &mut self.labels else { return Ok(()) };
        interrupt::write_in_pieces(labels, |piece| writer.write(piece))
    }

    fn working_memory(&self) -> u64 {
        let labels = self.labels.as_ref().map_or(0, LabelWriter::working_memory);
        PROGRAM_BYTES + labels + self.overlay.as_ref().map_or(0, Overlay::memory)
    }
}
