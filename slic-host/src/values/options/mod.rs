//! What to compute.
//!
//! An option is one row of the list here, and a builder method that says what it means. [`rules`] gives what a job
//! takes for those that were not given, [`check`] refuses bad ones, and [`text`] reads and writes their values.

mod check;
mod part;
mod rules;
mod text;
mod types;

use serde::{Deserialize, Serialize};

pub(crate) use rules::MIN_SIZE_FACTOR;
pub(crate) use types::Missing;
pub use types::{AxisChoice, Crop, IntensityRange, Merge, Mode, Nodata, PerAxis, SegmentSize, Spacing};

use crate::{Error, ErrorKind, Result};

/// Makes the struct, its defaults, its names and its parser from one list.
macro_rules! options {
    ($($(#[$attribute:meta])* $name:ident: $type:ty = $default:expr,)*) => {
        /// The options of a segmentation, with scikit-image's names and meanings. They are checked when a job runs.
        ///
        /// ```
        /// let mut options = slic_host::Options::new().n_segments(400).compactness(20.0).sigma(1.0);
        /// options.set("range", "p1,p99")?;
        /// assert_eq!(options.range, Some(slic_host::IntensityRange::Percentiles(1.0, 99.0)));
        /// # Ok::<(), slic_host::Error>(())
        /// ```
        ///
        /// Each field has a method of its name, which says what it means. A field that is `None` was not given, and a
        /// job takes it from the input's [`Description`](crate::Description) or its default. With serde the keys are
        /// the [names](Self::NAMES), and one that is missing or null was not given.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        #[must_use]
        pub struct Options {
            $(
                #[doc = concat!("See [`", stringify!($name), "`](Self::", stringify!($name), "()).")]
                $(#[$attribute])*
                pub $name: $type,
            )*
            /// What a count that is no whole number has beyond `n_segments`.
            #[serde(skip)]
            pub(crate) segments_fraction: f64,
            #[serde(skip)]
            pub(crate) missing: Missing,
            /// Whether the spacing is the proportions of the image's own voxels, which also space the seeds.
            #[serde(skip)]
            pub(crate) follows_voxel_size: bool,
        }

        impl Options {
            /// The name of every option.
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];

            /// The defaults.
            pub fn new() -> Self {
                Self { $($name: $default,)* segments_fraction: 0.0, missing: Missing::default(), follows_voxel_size: false }
            }

            /// Gives an option the value that `text` stands for, as the command's flags have it.
            ///
            /// # Errors
            /// If no option has that name, or the text is not of its form. [`validate`](Self::validate) checks the value.
            pub fn set(&mut self, name: &str, text: &str) -> Result<()> {
                match name {
                    $(stringify!($name) => self.$name = text::parse(name, text)?,)*
                    _ => return Err(Error::new(ErrorKind::InvalidOption, format!("there is no option `{name}`"))),
                }
                Ok(())
            }
        }
    };
}

options! {
    n_segments: Option<usize> = None,
    segment_size: Option<SegmentSize> = None,
    compactness: Option<f64> = None,
    max_num_iter: usize = 10,
    sigma: Option<PerAxis> = None,
    spacing: Option<Spacing> = None,
    convert2lab: Option<bool> = None,
    enforce_connectivity: bool = true,
    min_size_factor: Option<f64> = None,
    max_size_factor: Option<f64> = None,
    slic_zero: bool = false,
    start_label: u32 = 1,
    channel_axis: Option<AxisChoice> = None,
    frames: Option<AxisChoice> = None,
    track: bool = false,
    mode: Mode = Mode::Fast,
    merge: Option<Merge> = None,
    refine: bool = false,
    range: Option<IntensityRange> = None,
    nodata: Option<Nodata> = None,
    #[serde(skip_serializing_if = "Option::is_none")]
    crop: Option<Crop> = None,
    #[serde(skip_serializing_if = "Option::is_none")]
    channels: Option<Vec<usize>> = None,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel_weights: Option<Vec<f64>> = None,
    #[serde(skip_serializing_if = "Option::is_none")]
    range_per_channel: Option<bool> = None,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// About how many segments to make. The default is 100.
    pub fn n_segments(self, count: usize) -> Self {
        Self { n_segments: Some(count), segments_fraction: 0.0, ..self }
    }

    /// For the Python package: scikit-image takes a count that is no whole number, and its fraction can move the seeds.
    #[doc(hidden)]
    pub fn fractional_segments(self, count: f64) -> Self {
        Self { n_segments: Some(count as usize), segments_fraction: count - count.floor(), ..self }
    }

    /// About how long a segment is along each axis, in voxels or in a unit, instead of
    /// [`n_segments`](Self::n_segments). Where the input's voxel size is the [`spacing`](Self::spacing), one number of
    /// voxels is that along the finest axis. Only the ratios of any other spacing matter. Fast mode only.
    pub fn segment_size(self, size: impl Into<SegmentSize>) -> Self {
        Self { segment_size: Some(size.into()), ..self }
    }

    /// How much position counts against colour; higher gives squarer segments. The default is 10 when Lab is used.
    /// Otherwise fast mode follows the image's noise, and exact mode takes 0.1.
    pub fn compactness(self, compactness: f64) -> Self {
        Self { compactness: Some(compactness), ..self }
    }

    /// The number of k-means iterations. The default is 10.
    pub fn max_num_iter(self, iterations: usize) -> Self {
        Self { max_num_iter: iterations, ..self }
    }

    /// The width of a Gaussian blur before clustering. One value is divided by each axis's spacing; a value for each
    /// axis is in voxels. By default, fast mode blurs a noisy image slightly unless the compactness is given.
    pub fn sigma(self, sigma: impl Into<PerAxis>) -> Self {
        Self { sigma: Some(sigma.into()), ..self }
    }

    /// The distance between voxels along each spatial axis. Numbers weigh distances, as in scikit-image.
    ///
    /// In fast mode the default is the voxel size in the input's description, whatever its unit, which also spaces the
    /// seeds evenly. [`Spacing::None`] takes voxels for cubes.
    pub fn spacing(self, spacing: impl Into<Spacing>) -> Self {
        Self { spacing: Some(spacing.into()), follows_voxel_size: false, ..self }
    }

    /// Whether the channels are RGB, to be converted to Lab. By default they are if there are three.
    pub fn convert2lab(self, convert: bool) -> Self {
        Self { convert2lab: Some(convert), ..self }
    }

    /// Whether to make each label one connected piece. The default is true.
    pub fn enforce_connectivity(self, enforce: bool) -> Self {
        Self { enforce_connectivity: enforce, ..self }
    }

    /// Pieces smaller than this times the mean segment join a neighbour. The default is 0.5.
    pub fn min_size_factor(self, factor: f64) -> Self {
        Self { min_size_factor: Some(factor), ..self }
    }

    /// Pieces larger than this times the mean segment are cut. The default is 3.
    pub fn max_size_factor(self, factor: f64) -> Self {
        Self { max_size_factor: Some(factor), ..self }
    }

    /// Whether to run SLICO, which adapts the compactness to each segment. The default is false.
    pub fn slic_zero(self, adapt: bool) -> Self {
        Self { slic_zero: adapt, ..self }
    }

    /// The first label, 0 or 1. The default is 1. Voxels outside a mask get the label before it: 0, or `u32::MAX`
    /// (which is -1 as an `i32`) when labels start at 0.
    pub fn start_label(self, label: u32) -> Self {
        Self { start_label: label, ..self }
    }

    /// The axis that holds the channels, by number or by name, or `None` for a grey image. The default is the one in
    /// the input's description. Otherwise an array of shape (H, W, 3) is colour, any other with three axes is a volume,
    /// and one with four has its channels last; but fast mode refuses to guess that an axis of 2 to 4 lies in space
    /// beside two of 16 or more.
    pub fn channel_axis(self, axis: impl Into<AxisChoice>) -> Self {
        Self { channel_axis: Some(axis.into()), ..self }
    }

    /// Fast or exact arithmetic. The default is fast.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// How fragments are merged. The default is [`Merge::Similar`], or [`Merge::Skimage`] if a size factor is given. Exact
    /// mode has only the latter.
    pub fn merge(self, merge: Merge) -> Self {
        Self { merge: Some(merge), ..self }
    }

    /// Whether to refine the segments, for better boundaries and exactly the count that is asked for. It starts from four
    /// times as many, made in half the iterations and with [`Merge::Similar`]; shifts their boundaries; merges them; and
    /// shifts again. The default is false. Fast mode only, and not with seeds or tracking.
    pub fn refine(self, refine: bool) -> Self {
        Self { refine, ..self }
    }

    /// The intensities that are scaled to 0 and 1. By default, fast mode keeps outliers from crushing the contrast. Exact
    /// mode has only [`IntensityRange::MinMax`].
    pub fn range(self, range: IntensityRange) -> Self {
        Self { range: Some(range), ..self }
    }

    /// Masks the voxels that have this value, which may be NaN, in any channel, or in all if they are described as a
    /// colour. In an input that has a description NaN is missing too, and the default is the described value; those mask
    /// only if a sample has them, and never with [`Nodata::None`]. Fast mode only.
    pub fn nodata(self, value: impl Into<Nodata>) -> Self {
        Self { nodata: Some(value.into()), ..self }
    }

    /// Segments each index along this axis by itself, given by number or by name. The labels keep the axis, and
    /// each frame's are those of a job on that frame alone. A mask has the shape of one frame's labels, or of all. The
    /// default is the time axis in the input's description; with `None`, the array is one image.
    pub fn frames(self, axis: impl Into<AxisChoice>) -> Self {
        Self { frames: Some(axis.into()), ..self }
    }

    /// Whether each of the [`frames`](Self::frames) starts from the centres of the one before, so that a segment keeps
    /// its label from frame to frame. A frame's labels may then have gaps. The default is false. Fast mode only.
    pub fn track(self, track: bool) -> Self {
        Self { track, ..self }
    }
}
