//! The public types that are plain values or traits. They depend on nothing else here, and every layer uses them.

mod axis;
mod centres;
mod description;
mod device;
mod dtype;
mod error;
mod job_plan;
mod message;
mod options;
mod progress;
pub(crate) mod regions;
mod slab;
mod summary;
mod unit;

pub use axis::{AxisDescription, AxisRole};
pub use centres::Centres;
pub(crate) use centres::Scale;
pub use description::{ColourSpace, Description, Labelling};
pub(crate) use description::{VoxelLengths, axis_index, has_channels_last};
pub use device::{Device, GpuInfo};
pub use dtype::{DType, Element};
pub(crate) use error::Bytes;
pub use error::{Error, ErrorKind, Result};
pub use job_plan::JobPlan;
pub use message::{Message, Remedy};
pub use options::{AxisChoice, Crop, IntensityRange, Merge, Mode, Nodata, Options, PerAxis, SegmentSize, Spacing};
pub(crate) use options::{MIN_SIZE_FACTOR, Missing};
pub use progress::{Progress, Stage};
pub use slab::{LabelSink, SlabSource};
pub(crate) use summary::intensity;
pub use summary::{Segmentation, Summary, Warning};
pub use unit::LengthUnit;
