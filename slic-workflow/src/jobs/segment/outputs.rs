//! The files that one segmentation writes. None takes its name until all have been computed.

use std::io;
use std::path::{Path, PathBuf};

use slic_host::{DType, LabelSink, PerAxis, Remedy, Spacing, Summary, message};
use slic_io::{AtomicFile, Commit, ImageWriter, LabelWriter, WriteOptions};

use super::Segment;
use super::task::Task;
use crate::budget::Share;
use crate::error::{Error, Result};
use crate::labels::label_writer_options;
use crate::monitor::Monitor;
use crate::outputs::unless_changed;
use crate::overlay::{Backdrop, Hints, Picture};

pub(super) struct Outputs {
    labels: Option<LabelWriter>,
    overlay: Option<Picture>,
    centres: Option<PathBuf>,
    encoding: Share,
}

impl Outputs {
    /// Fails if any of the paths cannot be written.
    pub fn create(request: &Segment, task: &Task, encoding: Share) -> Result<Self> {
        let mut outputs = Self { labels: None, overlay: None, centres: request.centres.clone(), encoding };
        if let Some(path) = &request.centres {
            // Their number is not known yet, so the path is only tried.
            AtomicFile::create(path)?;
        }
        if let Some(path) = &request.output {
            let grid = &task.subject.grid;
            let options = label_writer_options(grid.clone(), &task.record, task.outside_label);
            let options = options.label_type(request.dtype.map(|dtype| dtype.0));
            let options = options.overwrite(request.overwrite).memory_budget(encoding.bytes);
            outputs.labels = Some(options.create_labels(path, grid.shape())?);
        }
        if let Some(path) = &request.overlay {
            let image = &task.subject.image;
            let spacing = match &task.options.spacing {
                Some(Spacing::Lengths(PerAxis(lengths))) => Some(&lengths[..]),
                _ => None,
            };
            let hints = Hints { spacing, frame_axis: image.label_frame_axis() };
            let backdrop = task.outside_label.map_or(Backdrop::None, |label| Backdrop::Masked(label.into()));
            outputs.overlay = Some(Picture::create(path, image, &request.view, &hints, backdrop)?);
        }
        Ok(outputs)
    }

    /// Draws any overlay, writes any centres, and gives all the outputs their names.
    pub fn finish(self, task: &mut Task, summary: &Summary, monitor: &Monitor<'_>) -> Result<()> {
        let count = summary.frames().iter().map(Summary::count).max().unwrap_or(summary.count());
        if task.outside_label == Some(u32::MAX) && count > 1 << 31 {
            let cause = format!("{count} labels do not fit signed 32 bits; use ");
            return Err(Error::input(message!(cause, Remedy::set("start_label", 1))));
        }
        let picture = self.overlay.map(|overlay| overlay.draw(&mut task.subject.image, monitor)).transpose();
        let mut commit = Commit::new();
        if let Some(picture) = unless_changed(&task.watch, picture)? {
            picture.finish_with(&mut commit)?;
        }
        if let Some(path) = &self.centres {
            write_centres(path, summary)?.finish_with(&mut commit)?;
        }
        if let Some(labels) = self.labels {
            labels.finish_with(&mut commit)?;
        }
        monitor.commit(commit)
    }
}

/// With frames, each row starts with its frame.
fn write_centres(path: &Path, summary: &Summary) -> Result<ImageWriter> {
    let has_frames = !summary.frames().is_empty();
    let jobs = if has_frames { summary.frames() } else { std::slice::from_ref(summary) };
    let all: Vec<_> = jobs.iter().map(|job| job.centres().expect("the job kept its centres").positions()).collect();
    let rows = all.iter().map(|positions| positions.nrows()).sum();
    let columns = usize::from(has_frames) + all[0].ncols();
    let mut writer = WriteOptions::new().create_image(path, &[rows, columns], DType::F64)?;
    let mut row = Vec::with_capacity(columns);
    for (frame, positions) in all.iter().enumerate() {
        for position in positions.outer_iter() {
            row.clear();
            row.extend(has_frames.then_some(frame as f64));
            row.extend(position);
            writer.write::<f64>(&row)?;
        }
    }
    Ok(writer)
}

impl LabelSink for Outputs {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        if let Some(overlay) = &mut self.overlay {
            overlay.push(labels);
        }
        self.labels.as_mut().map_or(Ok(()), |writer| writer.write(labels))
    }

    fn uses_rayon(&self) -> bool {
        true
    }

    fn working_memory(&self) -> u64 {
        let labels = self.labels.as_ref().map_or(0, LabelWriter::working_memory);
        self.encoding.counted(labels) + self.overlay.as_ref().map_or(0, Picture::memory)
    }
}
