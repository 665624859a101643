//! Jobs as graphs of pure tasks, over blocks that are cut along every axis, for the workers of a cluster.
//!
//! A [`Graph`] is a list of *passes*. A pass has a task for each block, or for each row of blocks, or a few that merge
//! what the blocks have found. A task takes its block's samples and some [parts](Part) of earlier tasks, and makes parts
//! of its own or, in the end, its block's labels. Whoever runs the tasks needs to know no more than that: the order, the
//! transport and the retries are theirs.
//!
//! The graph follows from the options and the header alone, and no block has more than its 26 neighbours to talk to.
//!
//! Kernels make and read all that is large in a part. So the host only moves bytes, and a [`Processor`] that can
//! [keep](keep) a part on its GPU need not even do that.

mod chains;
mod deferred;
mod features;
mod graph;
mod halo;
mod k_means;
mod keep;
mod label_index;
mod paint;
mod part;
mod processor;
mod rank;
mod refine;
mod regions;
mod runs;
mod samples;
mod seeds;
mod segment;
mod stitch;
mod sums;
mod survey;
mod totals;
mod weak;
mod work;

pub(crate) use graph::Graph;
pub use graph::{Address, Needs, PassInfo};
pub use part::{Part, PartView, Ticket};
pub(crate) use processor::Processor;
pub use processor::Usage;
pub(crate) use regions::RegionJob;
pub use regions::{Measure, Measured};
pub(crate) use segment::segmentation;
pub use work::{Given, Outcome};
