//! What a driver is given.

use std::path::PathBuf;

use crate::plan::Task;
use crate::runtime::Stream;
use crate::stages::track::Ids;
use crate::stages::{Callback, Monitor};
use crate::{Centres, Input, Options, Result};

/// What a job may use.
#[derive(Clone, Debug, Default)]
pub(crate) struct Resources {
    pub memory_limit: Option<u64>,
    pub scratch_dir: Option<PathBuf>,
    /// The bytes of the limit that are held on the host beside the job: by the caller, or for other frames.
    pub reserved: u64,
}

impl Resources {
    /// The same, with this many more bytes held beside the job.
    pub fn beside(&self, bytes: u64) -> Self {
        Self { reserved: self.reserved.saturating_add(bytes), ..self.clone() }
    }

    pub fn scratch_dir(&self) -> PathBuf {
        self.scratch_dir.clone().unwrap_or_else(std::env::temp_dir)
    }
}

/// All that the caller says of a job, but its output.
pub(crate) struct Request<'a> {
    pub image: Input<'a>,
    pub options: &'a Options,
    pub mask: Option<Input<'a>>,
    pub seeds: Option<&'a Centres>,
    pub keep_centres: bool,
    pub watch: Watch<'a>,
    /// Those of earlier frames, for one frame of a stack that is tracked.
    pub ids: Option<&'a Ids>,
}

/// How the caller follows a job.
#[derive(Default)]
pub(crate) struct Watch<'a> {
    pub time_stages: bool,
    pub progress: Option<Box<Callback<'a>>>,
}

impl<'a> Request<'a> {
    pub fn new(image: Input<'a>, options: &'a Options) -> Self {
        Self { image, options, mask: None, seeds: None, keep_centres: false, watch: Watch::default(), ids: None }
    }

    pub fn task(&self) -> Result<Task<'a>> {
        let mask = self.mask.as_ref().map(|mask| (mask.shape(), mask.dtype));
        let task = Task::new(self.options, (self.image.shape(), self.image.dtype), mask)?;
        Ok(Task { seeds: self.seeds, keep_centres: self.keep_centres, ..task })
    }
}

impl Watch<'_> {
    /// The monitor of a job on so many voxels. It expects no passes yet.
    pub fn monitor_of<'a>(&'a mut self, stream: &'a Stream, voxels: u64) -> Monitor<'a> {
        let callback = self.progress.as_deref_mut().map(|callback| callback as &mut Callback<'_>);
        Monitor::new(stream, callback, self.time_stages, voxels)
    }
}
