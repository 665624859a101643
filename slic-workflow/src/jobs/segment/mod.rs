//! An image to labels.

mod bench;
mod checksum;
mod outputs;
mod report;
mod run;
mod seeds;
mod task;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use slic_host::{Options, Remedy, message};
use slic_io::{Claims, Location};

pub use self::bench::{Bench, BenchReport};
pub use self::report::{FrameReports, SegmentReport};
use crate::error::{Error, Result};
use crate::outputs::{
    Destination, PICTURE_FORMATS, check_format, claim, has_format, label_formats, names_a_folder, require,
};
use crate::overlay::View;
use crate::values::{Reading, SampleType, check_added_channels, deserialize_flat};

/// A request to segment one image, for [`Session::segment`](crate::Session::segment).
///
/// Each output may be a folder, which then takes a file that is named after the input. One output is enough.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Segment {
    /// A file, a Zarr store or a folder of slices. A dataset follows a colon: `scan.h5:/data`.
    pub input: PathBuf,
    /// The labels, with one of the [endings of labels](slic_io::Format::label_endings), or as a dataset: `ws.h5:/labels`.
    pub output: Option<PathBuf>,
    /// The labels' extension, where `output` is a folder. The default is `npy`.
    pub format: Option<String>,
    /// The labels' integer type, which they must fit. The default is `u32`, or `i32` if masked voxels are -1.
    pub dtype: Option<SampleType>,
    /// A picture of the segments: a `.png` or a `.tif`.
    pub overlay: Option<PathBuf>,
    /// What that picture shows.
    pub view: View,
    /// The final centres, as a `.npy` with a row of coordinates for each.
    pub centres: Option<PathBuf>,
    /// Whether the labels may replace what is not an earlier result. An input is never replaced.
    pub overwrite: bool,
    /// An image that is not zero where the input is to be segmented. It is matched to the input by its place, and may be
    /// of a lower resolution.
    pub mask: Option<PathBuf>,
    /// The first centres, as `centres` writes them.
    pub seeds: Option<PathBuf>,
    /// Which part of the image's file is read.
    #[serde(flatten, deserialize_with = "deserialize_flat")]
    pub reading: Reading,
    /// What to compute. The file's axes, colour space, nodata value and voxel size decide what these leave open.
    pub options: Options,
}

impl Segment {
    /// A request for the labels alone.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>, options: Options) -> Self {
        Self { input: input.into(), output: Some(output.into()), options, ..Self::default() }
    }

    /// This request for each of some inputs in place of its own. With several, its outputs are folders, which are made.
    ///
    /// # Errors
    /// If the options or the outputs' names are wrong, or an output would replace any input or another output.
    pub fn for_each<'a>(&'a self, inputs: &'a [PathBuf]) -> Result<impl Iterator<Item = Self> + 'a> {
        self.options.validate()?;
        check_added_channels(&self.reading.add_channel, inputs)?;
        let [labels, overlay, centres] = self.destinations(inputs.len() > 1)?;
        let request_for = move |input: &PathBuf| Self {
            input: input.clone(),
            output: labels.map(|to| to.file_for(input)),
            overlay: overlay.map(|to| to.file_for(input)),
            centres: centres.map(|to| to.file_for(input)),
            ..self.clone()
        };
        // Each job guards its own inputs, and this guards those of the others.
        if inputs.len() > 1 {
            let mut claims = Claims::new();
            inputs.iter().chain(&self.mask).chain(&self.seeds).for_each(|input| claims.read_path(input));
            for request in inputs.iter().map(request_for) {
                request.outputs().try_for_each(|output| claim(&mut claims, output))?;
            }
        }
        [labels, overlay, centres].into_iter().flatten().try_for_each(Destination::prepare)?;
        Ok(inputs.iter().map(request_for))
    }

    /// This request, checked, with a file for each output.
    fn resolved(&self) -> Result<Self> {
        require("input", &self.input)?;
        let mut requests = self.for_each(std::slice::from_ref(&self.input))?;
        Ok(requests.next().expect("there is one input"))
    }

    fn outputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.output.iter().chain(&self.overlay).chain(&self.centres)
    }

    /// Those of the labels, the overlay and the centres.
    fn destinations(&self, has_several_inputs: bool) -> Result<[Option<Destination<'_>>; 3]> {
        if self.view != View::default() && self.overlay.is_none() {
            let [slice, frame, zoom, draw, overlay] = ["slice", "frame", "zoom", "draw", "overlay"].map(Remedy::option);
            let all = message!(slice, ", ", frame, ", ", zoom, " and ", draw);
            return Err(Error::option(message!(all, " choose what ", overlay, " shows; give that too")));
        }
        let format = self.format.as_deref().unwrap_or("npy");
        let formats = label_formats();
        if !formats.contains(&format) {
            let allowed = format!(" is {format}, but must be one of {}", formats.join(", "));
            return Err(Error::option(message!(Remedy::option("format"), allowed)));
        }
        let labels = destination("output", self.output.as_deref(), has_several_inputs, format, &formats)?;
        if let Some(Destination::File(path)) = labels
            && self.format.is_some()
            && !has_format(path, format)
        {
            let contradiction = format!(" contradicts the extension of {}", path.display());
            return Err(Error::option(message!(Remedy::set("format", format), contradiction)));
        }
        let overlay = destination("overlay", self.overlay.as_deref(), has_several_inputs, "png", &PICTURE_FORMATS)?;
        let centres = destination("centres", self.centres.as_deref(), has_several_inputs, "npy", &["npy"])?;
        Ok([labels, overlay, centres])
    }
}

/// Where the output of an `option` goes. `extension` is that of the files in a folder, and a file may have any that is
/// `allowed`.
fn destination<'a>(
    option: &'static str,
    path: Option<&'a Path>,
    has_several_inputs: bool,
    extension: &'a str,
    allowed: &[&str],
) -> Result<Option<Destination<'a>>> {
    let Some(path) = path else { return Ok(None) };
    if has_several_inputs && Location::parse(path).format().is_some() {
        let takes = format!(" takes a folder, not {}", path.display());
        return Err(Error::option(message!("with several inputs ", Remedy::option(option), takes)));
    }
    if has_several_inputs || names_a_folder(path) {
        return Ok(Some(Destination::Folder(path, extension)));
    }
    check_format(option, path, allowed, ", or a folder")?;
    Ok(Some(Destination::File(path)))
}
