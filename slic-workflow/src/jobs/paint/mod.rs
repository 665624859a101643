//! Labels and a table's column to an image. The labels are streamed, so their size is no limit.

mod lookup;
mod run;
mod types;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use slic_host::{AxisChoice, Message, Nodata};

use crate::error::Result;
use crate::outputs::require;
use crate::report::{plain_report, texts};
use crate::session::Session;
use crate::table::{DecimalMark, Value};
use crate::values::SampleType;

/// A request to give each region its value from a table, for [`Session::paint`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Paint {
    /// The labels.
    pub labels: PathBuf,
    /// A table with a column `label`, as [`Regions`](crate::Regions), a spreadsheet, R or pandas saves it.
    pub table: PathBuf,
    /// The column whose numbers are painted.
    pub column: String,
    /// The image, in a format of labels or as `.png`. It has the labels' place and record.
    pub output: PathBuf,
    /// The value of the background, and of regions that have no row or an empty cell. The default is 0. It becomes the
    /// image's nodata value, unless a row has it too.
    pub fill: Option<Value>,
    /// The type of the samples. The default is the narrowest that holds every value exactly.
    pub dtype: Option<SampleType>,
    /// The table's decimal mark, for numbers such as `1,234`. The default is the one that its other numbers show.
    pub decimal: Option<DecimalMark>,
    /// The axis that the table's column `frame` counts along. The default is the labels' own, or else their axis of time.
    pub frames: Option<AxisChoice>,
    /// The label of missing voxels, which get the fill, in place of the file's nodata value.
    pub nodata: Option<Nodata>,
    /// Whether the image may replace what is not an earlier result. An input is never replaced.
    pub overwrite: bool,
}

impl Paint {
    /// A request to paint a column with the defaults.
    pub fn new(
        labels: impl Into<PathBuf>,
        table: impl Into<PathBuf>,
        column: impl Into<String>,
        output: impl Into<PathBuf>,
    ) -> Self {
        Self {
            labels: labels.into(),
            table: table.into(),
            column: column.into(),
            output: output.into(),
            ..Self::default()
        }
    }
}

/// What [`Session::paint`] painted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PaintReport {
    /// The image's file.
    pub output: String,
    /// The type of its samples.
    pub dtype: String,
    /// The regions that were painted from a row.
    pub regions: usize,
    /// The voxels that are not background and have no row.
    pub voxels_without_row: u64,
    /// See [`Report::notes`](crate::Report::notes).
    #[serde(serialize_with = "texts")]
    pub notes: Vec<Message>,
    /// See [`Report::warnings`](crate::Report::warnings).
    #[serde(serialize_with = "texts")]
    pub warnings: Vec<Message>,
    /// The process's peak resident memory so far, on Linux.
    pub peak_host_bytes: Option<u64>,
}

plain_report!(PaintReport);

impl Session<'_> {
    /// Gives each voxel the number that its label's row has in a table. Only the table must fit in memory, and it needs
    /// no device.
    ///
    /// # Errors
    /// If the request is wrong, a file cannot be read or written, or the table is ambiguous or too large.
    pub fn paint(&mut self, request: &Paint) -> Result<PaintReport> {
        require("labels", &request.labels)?;
        require("table", &request.table)?;
        require("output", &request.output)?;
        self.run(|bench| run::paint(request, bench))
    }
}
