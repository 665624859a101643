//! An image and its labels to a table, a graph and a mean image.

mod channel_names;
mod columns;
mod features;
mod mean_image;
mod measure;
mod placed;
mod run;
mod smoothing;
mod subject;
mod tables;
mod timing;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use slic_host::regions::{Background, check_scales};
use slic_host::{AxisChoice, Message, Nodata, Remedy, Spacing, message};

pub use self::channel_names::channel_suffixes;
pub use self::features::Feature;
pub use self::placed::{PlacedRegions, PlacedValues};
use crate::error::{Error, Result};
use crate::outputs::require;
use crate::report::{plain_report, texts};
use crate::session::Session;
use crate::table::DecimalMark;
use crate::values::{Reading, check_added_channels, deserialize_flat};

/// The most bins that a histogram of gradients has.
const MAX_BINS: usize = 4096;

/// A request to measure the regions of labels, for [`Session::regions`].
///
/// With several inputs, `labels`, the features, `majority` and `mean_image` are folders with a file for each, named as
/// [`Segment`](crate::Segment) names them. Each table is one file for all of them, or a folder too.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Regions {
    /// The images.
    pub inputs: Vec<PathBuf>,
    /// Their labels, from any program. They may be for a part of an image, or for a level.
    pub labels: PathBuf,
    /// The table, as `.csv` or `.tsv`: a row for each region, with the columns of scikit-image's `regionprops_table`.
    pub output: PathBuf,
    /// A table of the pairs of regions that share a face.
    pub edges: Option<PathBuf>,
    /// Whether that table says how much the image differs across each edge.
    pub contrast: bool,
    /// Further images to measure.
    pub features: Vec<Feature>,
    /// Scribbles, whose commonest value other than 0 is found in each region.
    pub majority: Option<PathBuf>,
    /// The image's axis along which each index is measured by itself. The default is the one that the labels record.
    pub frames: Option<AxisChoice>,
    /// A table of where each frame's rows lie in the other two.
    pub offsets: Option<PathBuf>,
    /// The bins of a histogram of oriented gradients, from 1 to 4096.
    pub hog_bins: Option<usize>,
    /// The scales, in voxels along the finest axis, at which the input's filters are measured: a Gaussian, its gradient's
    /// length and its Laplacian. They follow the `spacing`, or else the files' voxel size.
    pub scales: Option<Vec<f64>>,
    /// Whether each column that is measured in an image also gets its mean over each region's neighbours.
    pub neighbour_means: bool,
    /// A table with a classifier's probabilities for each label, to smooth on the regions' graph.
    pub probabilities: Option<PathBuf>,
    /// That table's column for each class.
    pub classes: Vec<String>,
    /// The strength of the smoothing. The default is 1.
    pub smoothing: Option<f64>,
    /// That table's decimal mark, for numbers such as `1,234`. The default is the one that its other numbers show.
    pub decimal: Option<DecimalMark>,
    /// Whether to find the lengths and directions of the principal axes.
    pub axes: bool,
    /// Whether to measure each region's perimeter, or in 3D its surface.
    pub perimeter: bool,
    /// Whether the columns of channels end in the names that the files give those, and not in their numbers.
    pub channel_names: bool,
    /// An image in which each region has its mean.
    pub mean_image: Option<PathBuf>,
    /// Whether that image may replace what is not an earlier result. An input is never replaced.
    pub overwrite: bool,
    /// The label that is no region. The default is the one before the labels' first.
    pub background: Option<Background>,
    /// A voxel's lengths. The default is 1 for each.
    pub spacing: Option<Spacing>,
    /// The image's axis of channels. The default is the file's, or else one that the labels lack.
    pub channel_axis: Option<AxisChoice>,
    /// The value of the image's missing samples, in place of the file's. With `none`, no file has any.
    pub nodata: Option<Nodata>,
    /// Which part of the image's file is read. The default level is that of the labels.
    #[serde(flatten, deserialize_with = "deserialize_flat")]
    pub reading: Reading,
    /// Measures so many more times with the arrays on the device, for the report's `steps_ms`.
    pub repeat: Option<NonZeroU32>,
}

impl Regions {
    /// A request for the table of one image.
    pub fn new(input: impl Into<PathBuf>, labels: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self { inputs: vec![input.into()], labels: labels.into(), output: output.into(), ..Self::default() }
    }

    fn check(&self) -> Result<()> {
        require("inputs", self.inputs.first().unwrap_or(&PathBuf::new()))?;
        require("labels", &self.labels)?;
        require("output", &self.output)?;
        check_added_channels(&self.reading.add_channel, &self.inputs)?;
        if self.contrast && self.edges.is_none() {
            return Err(Error::option(message!(Remedy::option("contrast"), " needs ", Remedy::option("edges"))));
        }
        if let Some(bins) = self.hog_bins.filter(|bins| !(1..=MAX_BINS).contains(bins)) {
            let allowed = format!(" is {bins}, but must be from 1 to {MAX_BINS}");
            return Err(Error::option(message!(Remedy::option("hog_bins"), allowed)));
        }
        self.scales.as_deref().map_or(Ok(()), check_scales)?;
        self.check_smoothing()?;
        features::check_names(&self.features)
    }

    fn needs_contrasts(&self) -> bool {
        self.contrast || self.probabilities.is_some()
    }

    fn needs_graph(&self) -> bool {
        self.edges.is_some() || self.neighbour_means || self.needs_contrasts()
    }

    /// How many steps read the input.
    fn steps_on_the_input(&self) -> usize {
        let optional = [self.needs_contrasts(), self.hog_bins.is_some(), self.scales.is_some()];
        1 + optional.into_iter().filter(|&is_asked| is_asked).count()
    }
}

/// What [`Session::regions`] found of one input.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RegionsReport {
    /// The image.
    pub input: String,
    /// The table that has its rows.
    pub output: String,
    /// How many regions it has, in all frames.
    pub regions: usize,
    /// How many pairs of them touch, if anything that was asked needs them.
    pub edges: Option<usize>,
    /// How many frames it has.
    pub frames: Option<usize>,
    /// The label that was no region.
    pub background: Option<i128>,
    /// Where the job ran.
    pub device: String,
    /// The GPU's name, or the CPU's threads and instructions.
    pub device_name: String,
    /// See [`Report::notes`](crate::Report::notes).
    #[serde(serialize_with = "texts")]
    pub notes: Vec<Message>,
    /// See [`Report::warnings`](crate::Report::warnings).
    #[serde(serialize_with = "texts")]
    pub warnings: Vec<Message>,
    /// The process's peak resident memory so far, on Linux.
    pub peak_host_bytes: Option<u64>,
    /// Each step's median time, if the request had `repeat`.
    pub steps_ms: Option<BTreeMap<&'static str, f64>>,
}

plain_report!(RegionsReport);

impl Session<'_> {
    /// Measures the regions of each input, and lists those that touch. It returns a report for each input.
    ///
    /// # Errors
    /// If the request is wrong, a file cannot be read or written or does not lie on its image, or the tables do not fit
    /// the memory. If any input fails, nothing is written.
    pub fn regions(&mut self, request: &Regions) -> Result<Vec<RegionsReport>> {
        request.check()?;
        self.run(|bench| run::regions(request, bench))
    }
}
