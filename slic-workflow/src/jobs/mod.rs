//! One module for each job, with its request, its report and its method of [`Session`](crate::Session).

mod coarsen;
mod components;
mod info;
mod outlines;
mod overlay;
mod paint;
mod regions;
mod segment;

pub use coarsen::{Coarsen, CoarsenReport, Cut};
pub use components::{Components, ComponentsReport};
pub use info::{Info, InfoPart, info};
pub use outlines::{ChosenPlane, Outlines, OutlinesReport};
pub use overlay::{Overlay, OverlayReport};
pub use paint::{Paint, PaintReport};
pub use regions::{Feature, PlacedRegions, PlacedValues, Regions, RegionsReport, channel_suffixes};
pub use segment::{Bench, BenchReport, FrameReports, Segment, SegmentReport};
