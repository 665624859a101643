//! Jobs as graphs of pure tasks, over blocks that are cut along every axis, for the workers of a cluster.
//!
//! A [`Graph`] is a list of *passes*. A pass has a task for each block, or for each row of blocks, or a few that merge
//! what the blocks have found. A task makes *parts*, which are bytes, and perhaps its block's labels. It takes its
//! block's samples and some parts of earlier tasks, and its time and memory follow those and not the image. Whoever runs
//! the tasks needs to know no more than that: the order, the transport and the retries are theirs.
//!
//! The graph follows from the options and the header alone, and no block has more than its 26 neighbours to talk to.

mod chains;
mod graph;
mod halo;
mod k_means;
mod rank;
mod refine;
mod regions;
mod relabel;
mod seeds;
mod segment;
mod stitch;
mod survey;
mod weak;
mod work;

pub(crate) use graph::Graph;
pub use graph::{Needs, Part, PassInfo};
pub(crate) use regions::RegionJob;
pub use regions::{Measure, Measured};
pub(crate) use segment::segmentation;
pub use work::{Given, Outcome};
