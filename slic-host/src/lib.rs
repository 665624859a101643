//! SLIC superpixels and supervoxels with scikit-image's labels, on an NVIDIA GPU (feature `cuda`) or on the CPU.
//!
//! # One call
//! ```
//! use slic_host::{Options, ndarray::Array3, slic};
//!
//! let photo = Array3::from_shape_fn((60, 80, 3), |(_, x, channel)| if x < 30 && channel == 0 { 200u8 } else { 20 });
//! let result = slic(&photo, &Options::new().n_segments(12))?;
//! assert_eq!(result.labels().shape(), [60, 80]);
//! assert_ne!(result.labels()[[10, 29]], result.labels()[[10, 30]]);
//! # Ok::<(), slic_host::Error>(())
//! ```
//!
//! # Building
//! On Linux the feature `cuda` needs no toolkit if you build with `CUDA_LIBRARY_PATH=/`.
//!
//! Unoptimised, the CPU's loops are many times slower. This in your `Cargo.toml` optimises only your dependencies:
//! ```toml
//! [profile.dev.package."*"]
//! opt-level = 3
//! ```
//!
//! # A volume, with a mask and progress
//! An [`Engine`] keeps its device and buffers from one [`Job`] to the next.
//! ```
//! use std::ops::ControlFlow;
//! use slic_host::{Device, Engine, Options, ndarray::Array3};
//!
//! let scan = Array3::from_shape_fn((16, 40, 40), |(z, y, x)| (z * y + x) as u16);
//! let sample = scan.mapv(|value| value > 20);
//! let options = Options::new().segment_size([2, 10, 10]).spacing([5, 1, 1]);
//! let mut engine = Engine::new(Device::Auto)?;
//! let result = engine.job(&scan, &options).mask(&sample).on_progress(|_| ControlFlow::Continue(())).run()?;
//! assert_eq!(result.labels()[[0, 0, 0]], 0);
//! # Ok::<(), slic_host::Error>(())
//! ```
//!
//! # With the `image` crate
//! The `image` feature makes that crate's buffers inputs, and [`boundaries`] draws the result.
//! ```
//! # #[cfg(feature = "image")] {
//! use slic_host::boundaries::{BoundaryOptions, draw_boundaries};
//! use slic_host::{Options, image::{Rgb, RgbImage}, ndarray::ArrayViewMut3, slic};
//!
//! let mut photo = RgbImage::from_fn(80, 60, |x, _| Rgb([if x < 30 { 200 } else { 20 }, 20, 20]));
//! let result = slic(&photo, &Options::new().n_segments(12))?;
//! let mut pixels = ArrayViewMut3::from_shape((60, 80, 3), &mut photo)?;
//! draw_boundaries(&mut pixels, &result.labels(), &[255, 214, 0], &BoundaryOptions::new())?;
//! assert_eq!(photo[(30, 10)], Rgb([255, 214, 0]));
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # A stack of frames
//! Each frame gets the labels of a job on it alone. On a GPU, small frames share their launches.
//! ```
//! use slic_host::{Options, ndarray::Array3, slic};
//!
//! let digits = Array3::from_shape_fn((100, 28, 28), |(frame, y, x)| (frame + y * x) as u8);
//! let result = slic(&digits, &Options::new().frames(0).n_segments(16))?;
//! assert_eq!(result.labels().shape(), [100, 28, 28]);
//! assert_eq!(result.summary().frames().len(), 100);
//! # Ok::<(), slic_host::Error>(())
//! ```
//!
//! # Larger than memory
//! A job that does not fit runs by slabs, with the same labels. With a [`SlabSource`] and a [`LabelSink`], which
//! `slic-io` has for files, nothing ever holds the whole volume.
//! ```
//! use slic_host::{Engine, Options, ndarray::Array3, slic};
//!
//! let scan = Array3::from_shape_fn((200, 32, 32), |(z, y, x)| (z * y + x) as u16);
//! let options = Options::new().segment_size(4);
//! let result = Engine::builder().memory_limit(1 << 20).build()?.job(&scan, &options).run()?;
//! assert!(result.summary().slabs() > 1);
//! assert_eq!(result.labels(), slic(&scan, &options)?.labels());
//! # Ok::<(), slic_host::Error>(())
//! ```

#![warn(missing_debug_implementations, clippy::missing_errors_doc)]

mod api;
pub mod boundaries;
mod drivers;
#[cfg(feature = "image")]
mod image_buffers;
mod plan;
mod runtime;
mod stages;
mod transfer;
mod twins;
mod values;

use std::sync::atomic::{AtomicBool, Ordering};

#[doc(hidden)]
pub use api::blocks;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub use api::internals;
pub use api::{DeviceArray, Engine, EngineBuilder, Job, PinnedArray, gpus, memory, regions};
#[cfg(feature = "image")]
pub use image;
pub use plan::Completed;
pub use transfer::{Input, Output};
pub use values::{
    AxisChoice, AxisDescription, AxisRole, Centres, ColourSpace, Crop, DType, Description, Device, Element, Error,
    ErrorKind, GpuInfo, IntensityRange, JobPlan, LabelSink, Labelling, LengthUnit, Merge, Message, Mode, Nodata,
    Options, PerAxis, Progress, Remedy, Result, SegmentSize, Segmentation, SlabSource, Spacing, Stage, Summary,
    Warning,
};
pub use {half, ndarray};

/// Segments an image or a volume on [`Device::Auto`].
///
/// A GPU's context stays open once a call has used it, but buffers do not. For many images, reuse an [`Engine`].
///
/// # Errors
/// As for [`Job::run`].
pub fn slic<'a>(image: impl Into<Input<'a>>, options: &Options) -> Result<Segmentation> {
    // This is no lock, so a child that is forked meanwhile has nothing to wait for.
    static CONTEXT_IS_KEPT: AtomicBool = AtomicBool::new(false);
    let mut engine = Engine::new(Device::Auto)?;
    let result = engine.job(image.into(), options).run();
    if engine.device_in_use() != Device::Cpu && !CONTEXT_IS_KEPT.swap(true, Ordering::Relaxed) {
        std::mem::forget(engine.sibling());
    }
    result
}
