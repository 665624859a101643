//! What follows from a job's options and its image's header. These are pure functions: they touch no device or sample.

mod axes;
mod block;
mod blur;
mod completion;
mod filters;
mod geometry;
mod grid;
mod label_ids;
mod layout;
mod pooling;
mod recipe;
mod refinement;
mod regions;
mod selection;
mod stack;
mod task;
mod voxel_size;

pub(crate) use block::{Block, overlap};
pub use completion::Completed;
pub(crate) use filters::{FilterSize, Filters, Tile};
pub(crate) use geometry::Geometry;
pub(crate) use grid::{Grid, Neighbour};
pub(crate) use layout::{Layout, Seeding, largest, more_labels};
pub(crate) use pooling::{FeatureGrid, PoolingTask};
pub(crate) use recipe::{Clustering, Connection, Ending, Look, Recipe, Seeds};
pub(crate) use refinement::Refinement;
pub(crate) use regions::RegionTask;
pub(crate) use selection::Selection;
pub(crate) use stack::Stack;
pub(crate) use task::Task;

/// A checked job, and where its seeds go.
#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    pub task: &'a Task<'a>,
    pub layout: &'a Layout,
    /// Whether kernels run as they do on a GPU, where some need more scratch than their CPU twins.
    pub grid: bool,
}
