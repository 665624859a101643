//! Labels, and any table, to polygons.

mod plane;
mod run;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use slic_host::regions::Background;
use slic_host::{Message, Remedy, message};
use slic_io::OutlineWriter;

pub use self::plane::ChosenPlane;
use crate::error::{Error, Result};
use crate::outputs::require;
use crate::overlay::Position;
use crate::report::{plain_report, texts};
use crate::session::Session;
use crate::table::DecimalMark;

/// A request to write each region of an image, a frame or a slice as polygons, for [`Session::outlines`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Outlines {
    /// The labels, from any program.
    pub labels: PathBuf,
    /// The polygons: a `.geojson` or a `.fgb`.
    pub output: PathBuf,
    /// A table with a column `label`, whose other columns become the regions' properties.
    pub table: Option<PathBuf>,
    /// The table's decimal mark, for numbers such as `1,234`. The default is the one that its other numbers show.
    pub decimal: Option<DecimalMark>,
    /// How many of the labels' pixels a boundary may move by. By default it follows their sides.
    pub simplify: Option<f64>,
    /// The slice of a volume: across its first axis, or across the one named.
    pub slice: Option<Position>,
    /// The frame, along the axis of frames or the one named.
    pub frame: Option<Position>,
    /// The label that is no region. The default is the one before the labels' first.
    pub background: Option<Background>,
}

impl Outlines {
    /// A request for the exact outlines of 2D labels.
    pub fn new(labels: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self { labels: labels.into(), output: output.into(), ..Self::default() }
    }

    fn check(&self) -> Result<()> {
        require("labels", &self.labels)?;
        require("output", &self.output)?;
        if !OutlineWriter::has_format_for(&self.output) {
            let path = format!("{}: ", self.output.display());
            return Err(Error::option(message!(
                path,
                Remedy::option("output"),
                " takes a name that ends in .geojson or .fgb"
            )));
        }
        if let Some(pixels) = self.simplify.filter(|pixels| !(pixels.is_finite() && *pixels >= 0.0)) {
            let allowed = format!(" is {pixels}, but must be a number of pixels from 0");
            return Err(Error::option(message!(Remedy::option("simplify"), allowed)));
        }
        Ok(())
    }
}

/// What [`Session::outlines`] wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OutlinesReport {
    /// The file.
    pub output: String,
    /// Its features, one for each region.
    pub regions: usize,
    /// The polygons of all their parts.
    pub polygons: u64,
    /// The vertices of all their rings.
    pub vertices: u64,
    /// `map` or `pixels`.
    pub coordinates: &'static str,
    /// The map's coordinate reference system, as `EPSG:32633` or as well-known text.
    pub crs: Option<String>,
    /// The label that was no region.
    pub background: Option<i128>,
    /// See [`Report::notes`](crate::Report::notes).
    #[serde(serialize_with = "texts")]
    pub notes: Vec<Message>,
    /// See [`Report::warnings`](crate::Report::warnings).
    #[serde(serialize_with = "texts")]
    pub warnings: Vec<Message>,
    /// The process's peak resident memory so far, on Linux.
    pub peak_host_bytes: Option<u64>,
}

plain_report!(OutlinesReport);

impl Session<'_> {
    /// Writes each region as valid polygons, on the labels' map or else in the pixels of their whole image. The labels
    /// are streamed. It is the CPU's work, so it opens no GPU unless one was asked for.
    ///
    /// # Errors
    /// If the request is wrong or leaves more than a plane, the labels are not whole numbers, a file cannot be read or
    /// written, or the table and the regions that cross one row do not fit the memory.
    pub fn outlines(&mut self, request: &Outlines) -> Result<OutlinesReport> {
        request.check()?;
        self.run(|bench| run::outlines(request, bench))
    }
}
