//! The steps of a segmentation. None has a loop over the image: the drivers own those.
//!
//! A stage is a function of the plan, one [`Block`](crate::plan::Block) and the state near it. What it finds merges with
//! the results of other blocks in any order: by integer sums, minima and maxima, or through the stitch. Its scratch
//! is a struct whose `new` takes an [`Arena`](crate::runtime::Arena).

pub(crate) mod assign;
pub(crate) mod centres;
pub(crate) mod exact;
mod exact_seeds;
pub(crate) mod facts;
pub(crate) mod fast;
pub(crate) mod features;
pub(crate) mod finish;
pub(crate) mod mask;
pub(crate) mod mask_seeds;
mod monitor;
pub(crate) mod outlines;
pub(crate) mod pieces;
pub(crate) mod poll;
pub(crate) mod pooling;
pub(crate) mod rank;
pub(crate) mod refine;
pub(crate) mod regions;
pub(crate) mod similar;
pub(crate) mod survey;
pub(crate) mod table;
pub(crate) mod track;

pub(crate) use monitor::{Callback, Monitor};

use crate::plan::{Layout, Plan, Task};
use crate::runtime::{Runtime, Stream};

/// What the stages of a running job share.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub runtime: &'a Runtime,
    /// The runtime's.
    pub stream: &'a Stream,
    pub task: &'a Task<'a>,
    /// If frames have layouts of their own, it has room for any of those.
    pub layout: &'a Layout,
    /// Those of the stream's frames, or none if they all have the same.
    pub own_layouts: &'a [Layout],
    pub monitor: &'a Monitor<'a>,
    /// The labels that the segments of earlier frames had, if they are tracked.
    pub ids: Option<&'a track::Ids>,
}

impl<'a> Context<'a> {
    pub fn new(runtime: &'a Runtime, task: &'a Task<'a>, layout: &'a Layout, monitor: &'a Monitor<'a>) -> Self {
        Self { runtime, stream: &runtime.stream, task, layout, own_layouts: &[], monitor, ids: None }
    }

    pub fn layout_of(self, frame: usize) -> &'a Layout {
        self.own_layouts.get(frame).unwrap_or(self.layout)
    }

    pub fn plan(self) -> Plan<'a> {
        Plan { task: self.task, layout: self.layout, grid: self.stream.has_grid() }
    }

    /// Whether the job takes the GPU's kernels for [many channels](slic_kernels::spectra).
    pub fn has_spectra(self) -> bool {
        self.stream.has_grid() && self.task.geometry.channels >= slic_kernels::spectra::LEAST_CHANNELS
    }
}
