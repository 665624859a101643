//! The options and the results of regions.

mod coarsening;
mod options;
mod sink;
mod tables;

pub use coarsening::{Coarsening, Until};
pub use options::{Background, RegionOptions};
pub use sink::PaintSink;
pub use tables::{Adjacency, Contrasts, Intensities, Majority, PrincipalAxes, Shapes};
