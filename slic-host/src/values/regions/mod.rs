//! The options and the results of regions.

mod coarsening;
mod components;
mod filter_means;
mod grower;
mod hierarchy;
mod label_rule;
mod options;
mod outline;
mod pooling;
mod sink;
mod tables;

pub use coarsening::{Coarsening, Until};
pub use components::{ComponentOptions, Components};
pub use filter_means::{FilterMeans, check_scales};
pub use grower::Grower;
pub use hierarchy::Hierarchy;
pub(crate) use hierarchy::{Link, Tree};
pub use label_rule::LabelRule;
pub use options::{Background, RegionOptions};
pub(crate) use outline::Ring;
pub use outline::{Outline, OutlineSink};
pub use pooling::{Batching, PoolingOptions, Reduce};
pub use sink::PaintSink;
pub use tables::{Adjacency, Contrasts, Intensities, Majority, PrincipalAxes, Shapes, Surfaces};
