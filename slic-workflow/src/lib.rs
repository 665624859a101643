//! SLIC from file to file. A request names the files and the options, a [`Session`] runs it, and a [`Report`] says what
//! was done. The `slic` command and the Python package are both thin over this crate, so all three give a file one
//! meaning.
//!
//! ```
//! use slic_workflow::{Options, Segment, Session};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (scan, labels) = (folder.path().join("scan.nii.gz"), folder.path().join("labels.nii.gz"));
//! # let samples = ndarray::Array3::from_shape_fn((20, 30, 40), |(z, y, x)| (z * y + x) as u16);
//! # slic_io::WriteOptions::new().write_image(&scan, samples.view())?;
//! let request = Segment::new(scan, labels, Options::new().segment_size(10));
//! let report = Session::default().segment(&request)?;
//! assert_eq!(report.seeded, 2 * 3 * 4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The labels lie where the image does, and record how they were made. A file of any size works, by slabs if it must.
//!
//! | Request | Job | Report |
//! |---|---|---|
//! | [`Segment`] | An image to labels | [`SegmentReport`] |
//! | [`Regions`] | An image and its labels to a table and a graph | [`RegionsReport`] |
//! | [`Coarsen`] | An image and its labels to fewer, larger regions | [`CoarsenReport`] |
//! | [`Components`] | Classes to objects | [`ComponentsReport`] |
//! | [`Paint`] | Labels and a table's column to an image | [`PaintReport`] |
//! | [`Outlines`] | Labels, and any table, to polygons | [`OutlinesReport`] |
//! | [`Overlay`] | An image and its labels to a picture | [`OverlayReport`] |
//!
//! Requests can be read with serde, by the names of the command's flags in snake case. Reports serialise with the keys
//! of its `--json`. No job prints, and none leaves a part of an output behind when it fails or is cancelled.

#![warn(missing_debug_implementations, clippy::missing_errors_doc)]

// Each module uses only those above it, which a test checks.
mod error;

mod text;

mod values;

mod samples;

mod report;

mod monitor;

mod budget;

mod session;

mod image;

mod labels;

mod outputs;

mod table;

mod overlay;

mod jobs;

pub use budget::available_memory;
pub use error::{Error, ErrorKind, Result};
pub use image::Facts;
pub use jobs::{
    Bench, BenchReport, Coarsen, CoarsenReport, Components, ComponentsReport, Cut, Feature, FrameReports, Info,
    InfoPart, Overlay, OverlayReport, Paint, PaintReport, Regions, RegionsReport, Segment, SegmentReport, info,
};
pub use jobs::{ChosenPlane, Outlines, OutlinesReport, PlacedRegions, PlacedValues, channel_suffixes};
pub use labels::{Record, grid_with_spacing, label_options, label_writer_options, record};
pub use monitor::Event;
pub use overlay::{Layer, Position, View};
pub use report::{Report, Wording};
pub use session::{Resources, Session};
pub use slic_host::{Device, Message, Options, Remedy};
pub use table::{DecimalMark, Value};
pub use text::{counted, dimensions, intensity};
pub use values::{Alpha, Reading, SampleType};

/// The manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/rust.md")]
#[doc = include_str!("../../slic-host/README.md")]
#[doc = include_str!("../../slic-io/README.md")]
#[doc = include_str!("../README.md")]
struct Manual;
