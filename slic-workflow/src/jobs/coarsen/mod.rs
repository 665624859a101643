//! An image and its labels to fewer, larger regions.

mod run;
mod tables;

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use slic_host::regions::Background;
use slic_host::{AxisChoice, Message, Nodata, Remedy, message};

use crate::error::{Error, Result};
use crate::outputs::{check_format, label_formats, require};
use crate::report::{plain_report, texts};
use crate::session::Session;
use crate::values::{Reading, SampleType, deserialize_flat, deserialize_list};

/// A request to merge regions that touch and look alike, for [`Session::coarsen`]. It needs a `count`, a `threshold` or
/// `markers`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Coarsen {
    /// The image.
    pub input: PathBuf,
    /// Its labels, from any program. They may be for a part of it, or for a level.
    pub labels: PathBuf,
    /// The new labels, which count from 1 and have 0 for the background.
    pub output: PathBuf,
    /// Their integer type, which they must fit. The default is `u32`.
    pub dtype: Option<SampleType>,
    /// Cuts the regions' hierarchy where this many are left, in each frame. Each of several counts has an output of its own,
    /// such as `objects-20.tif` for `objects.tif`.
    #[serde(deserialize_with = "deserialize_list")]
    pub count: Vec<u32>,
    /// Merges while regions that touch have means less than this far apart, in the samples' unit.
    pub threshold: Option<f64>,
    /// An image of markers, which spread across the weakest boundaries. Their values are the new labels.
    pub markers: Option<PathBuf>,
    /// A table of each old label and its new one.
    pub map: Option<PathBuf>,
    /// A table of the hierarchy's merges, in the form of SciPy's `linkage`. It needs a `count`.
    pub linkage: Option<PathBuf>,
    /// The image's axis along which each index is merged by itself. The default is the one that the labels record.
    pub frames: Option<AxisChoice>,
    /// The label that is no region. The default is the one before the labels' first.
    pub background: Option<Background>,
    /// The image's axis of channels. The default is the file's, or else one that the labels lack.
    pub channel_axis: Option<AxisChoice>,
    /// The value of the image's missing samples, in place of the file's. With `none`, no file has any.
    pub nodata: Option<Nodata>,
    /// Whether the labels may replace what is not an earlier result. An input is never replaced.
    pub overwrite: bool,
    /// Which part of the image's file is read. The default level is that of the labels.
    #[serde(flatten, deserialize_with = "deserialize_flat")]
    pub reading: Reading,
}

/// What [`Session::coarsen`] made.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CoarsenReport {
    /// The file of the new labels, or of several the first.
    pub output: String,
    /// The regions of the old labels, in all frames.
    pub regions_before: usize,
    /// Those of the new.
    pub regions: u64,
    /// The result for each count.
    pub cuts: Vec<Cut>,
    /// How many frames there are.
    pub frames: Option<usize>,
    /// The old label that was no region.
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
    /// From opening the inputs to closing the outputs.
    pub elapsed_ms: f64,
}

plain_report!(CoarsenReport);

/// The labels that [`Session::coarsen`] made for one count.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cut {
    /// The count that was asked for.
    pub count: u32,
    /// The labels' file.
    pub output: String,
    /// Their regions, in all frames.
    pub regions: u64,
}

impl Session<'_> {
    /// Merges regions that touch and look alike, down to a count, up to a difference, or around markers.
    ///
    /// # Errors
    /// If the request is wrong, a file cannot be read or written, the labels do not lie on the image, or their graph does
    /// not fit the memory.
    pub fn coarsen(&mut self, request: &Coarsen) -> Result<CoarsenReport> {
        require("input", &request.input)?;
        require("labels", &request.labels)?;
        check_format("output", &request.output, &label_formats(), "")?;
        request.check_goal()?;
        self.run(|bench| run::coarsen(request, bench))
    }
}

impl Coarsen {
    /// A request that merges until this many regions are left.
    pub fn new(input: impl Into<PathBuf>, labels: impl Into<PathBuf>, output: impl Into<PathBuf>, count: u32) -> Self {
        Self {
            input: input.into(),
            labels: labels.into(),
            output: output.into(),
            count: vec![count],
            ..Self::default()
        }
    }

    fn check_goal(&self) -> Result<()> {
        let [count, threshold, markers, linkage] = ["count", "threshold", "markers", "linkage"].map(Remedy::option);
        let goals = [!self.count.is_empty(), self.threshold.is_some(), self.markers.is_some()];
        let mut seen = HashSet::new();
        let fault = if goals.into_iter().filter(|&is_given| is_given).count() != 1 {
            message!("give either ", count, " or ", threshold, " or ", markers)
        } else if self.count.contains(&0) {
            message!(count, " is 0, but must be at least 1")
        } else if let Some(repeated) = self.count.iter().find(|&&count| !seen.insert(count)) {
            message!(count, format!(" has {repeated} twice"))
        } else if let Some(wrong) = self.threshold.filter(|&difference| difference.is_nan() || difference < 0.0) {
            message!(threshold, format!(" is {wrong}, but must be 0 or more"))
        } else if self.linkage.is_some() && self.count.is_empty() {
            message!(linkage, " needs ", count, ", since only that is a cut of the hierarchy")
        } else {
            return Ok(());
        };
        Err(Error::option(fault))
    }
}
