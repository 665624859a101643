//! The options and the results of regions.

mod coarsening;
mod options;
mod outline;
mod sink;
mod tables;

pub use coarsening::{Coarsening, Until};
pub use options::{Background, RegionOptions};
pub(crate) use outline::Ring;
pub use outline::{Outline, OutlineSink};
pub use sink::PaintSink;
pub use tables::{Adjacency, Contrasts, Intensities, Majority, PrincipalAxes, Shapes, Surfaces};
