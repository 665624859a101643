//! What an image is, and what of its file was left out or guessed.

use std::fmt;

use serde::Serialize;
use slic_host::{Message, Remedy, message};
use slic_io::{AxisRole, Channels, ColourSpace, NamedAxis, VoxelSize};

use super::ImageFile;
use crate::text::{counted, dimensions, intensity};
use crate::values::Alpha;

/// What a file's header says, and how its axes were taken. It displays as one line.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Facts {
    /// The path, as it was given.
    pub input: String,
    /// The container's format.
    pub format: String,
    /// The dataset within an HDF5 file or a Zarr group.
    pub dataset: Option<String>,
    /// The length of each axis, that of the channels included.
    pub shape: Vec<usize>,
    /// The type of the samples.
    pub dtype: String,
    /// A letter for each axis, as in `ZCYX`, with `Q` for one that has no known role.
    pub axes: String,
    /// Each axis's name, if it has one.
    pub axis_names: Vec<Option<String>>,
    /// The axis that was taken for the channels.
    pub channel_axis: Option<usize>,
    /// How many channels there are.
    pub channels: usize,
    /// `RGB`, `Lab`, `CMYK` or `separate`, if the file says.
    pub colour_space: Option<String>,
    /// Whether an alpha band was left out of the samples.
    pub alpha_dropped: bool,
    /// The distance between samples along each axis of one frame.
    pub voxel_size: Option<Vec<f64>>,
    /// The unit of the voxel size.
    pub voxel_unit: Option<String>,
    /// The file's nodata value. It is text, because JSON has no NaN.
    pub nodata: Option<String>,
    /// The code by which the file asks viewers to turn it. It is not applied.
    pub orientation: Option<u8>,
    /// Which of the file's images this is, counted from 1.
    pub series: usize,
    /// How many images the file has.
    pub series_count: usize,
    /// Which level of a pyramid this is.
    pub level: usize,
    /// How many levels there are.
    pub level_count: usize,
    #[serde(skip)]
    line: String,
}

impl Facts {
    pub(crate) fn of(file: &ImageFile) -> Self {
        let image = &file.image;
        let size = voxel_size(file);
        let name = |axis: &NamedAxis| Some(axis.name().to_owned()).filter(|name| !name.is_empty());
        Self {
            input: file.path.display().to_string(),
            format: image.format().to_string(),
            dataset: image.dataset().map(str::to_owned),
            shape: image.shape().to_vec(),
            dtype: image.dtype().to_string(),
            axes: image.axes().to_owned(),
            axis_names: image.named_axes().iter().map(name).collect(),
            channel_axis: file.channel_axis,
            channels: file.all_channels(),
            colour_space: file.colour_space().map(|colour| colour.to_string()),
            alpha_dropped: image.alpha_dropped(),
            voxel_size: size.as_ref().map(|size| size.lengths().to_vec()),
            voxel_unit: size.as_ref().and_then(VoxelSize::unit).map(str::to_owned),
            nodata: image.nodata().map(|value| intensity(value).to_lowercase()),
            orientation: image.orientation(),
            series: image.series(),
            series_count: image.series_count(),
            level: image.level(),
            level_count: image.level_count(),
            line: line(file, size),
        }
    }

    /// Adds a phrase to the line that it displays as.
    pub(crate) fn add_to_line(&mut self, phrase: &str) {
        self.line = format!("{}, {phrase}", self.line);
    }
}

impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.input, self.line)
    }
}

/// The steps of one frame's axes or, where that has four, of the three in space.
fn voxel_size(file: &ImageFile) -> Option<VoxelSize> {
    if file.axes_in_frame().len() <= 3 {
        return file.voxel_size();
    }
    VoxelSize::of(file.image.named_axes().iter().filter(|axis| axis.role() == AxisRole::Space))
}

/// `TIFF, 40 x 512 x 512 volume of u16, 2 channels, voxel size 2 x 0.5 x 0.5 µm`.
fn line(file: &ImageFile, size: Option<VoxelSize>) -> String {
    let image = &file.image;
    let mut phrases = vec![match image.dataset() {
        Some(dataset) => format!("{} {dataset}", image.format()),
        None => image.format().to_string(),
    }];
    let frame_shape: Vec<_> = file.axes_in_frame().into_iter().map(|axis| image.shape()[axis]).collect();
    let kind = match frame_shape.len() {
        2 => "image",
        3 => "volume",
        _ => "array",
    };
    phrases.push(format!("{} {kind} of {}", dimensions(&frame_shape), image.dtype()));
    if let Some(axis) = file.frame_axis {
        phrases.push(format!("{} along axis {axis}", counted(image.shape()[axis] as u64, "frame")));
    }
    if file.channel_axis.is_some() {
        let channels = counted(file.all_channels() as u64, "channel");
        phrases.push(match file.colour_space() {
            Some(colour @ (ColourSpace::Lab | ColourSpace::Cmyk)) => format!("{channels} of {colour}"),
            _ => channels,
        });
    }
    if image.alpha_dropped() {
        let is_the_mask = file.reading.alpha == Some(Alpha::Mask);
        phrases.push(if is_the_mask { "alpha as the mask" } else { "alpha ignored" }.to_owned());
    }
    if let Some(size) = size {
        phrases.push(format!("voxel size {size}"));
    }
    phrases.join(", ")
}

/// What the file has beyond what was read, each with the option that decides it. `is_settled` says that more than the
/// file and its shape decided the channel axis.
pub(crate) fn notes_on_reading(file: &ImageFile, is_settled: bool) -> Vec<Message> {
    let image = &file.image;
    let mut notes = Vec::new();
    if image.series_count() > 1 {
        let which = format!("this is series {} of {}; ", image.series(), image.series_count());
        notes.push(message!(which, Remedy::option("series"), " chooses another"));
    }
    if image.level_count() > 1 {
        let last = image.level_count() - 1;
        let which = format!("this is level {} of a pyramid with levels 0 to {last}; ", image.level());
        notes.push(message!(which, Remedy::option("level"), " chooses another"));
    }
    if image.alpha_dropped() && file.reading.alpha.is_none() {
        let keep = Remedy::set("alpha", "channel");
        let mask = Remedy::set("alpha", "mask");
        notes.push(message!("the alpha band was left out; ", keep, " keeps it, and ", mask, " masks by it"));
    }
    if let Some(code) = image.orientation() {
        let turn = orientation(code);
        notes.push(format!("the orientation tag ({turn}) was not applied, so results are in stored order").into());
    }
    if file.channel_axis.is_some() && !is_settled && image.channels() == Channels::Unknown {
        let guess = "the file does not say where its channels are, so its last axis was taken; ";
        notes.push(message!(guess, Remedy::option("channel_axis"), " decides"));
    }
    notes.extend_from_slice(image.note_messages());
    notes
}

/// What a viewer does for an orientation's code.
fn orientation(code: u8) -> &'static str {
    match code {
        2 => "mirror left and right",
        3 => "turn by 180°",
        4 => "mirror top and bottom",
        6 => "turn clockwise",
        8 => "turn anticlockwise",
        _ => "mirror across a diagonal",
    }
}

/// What was left out of labels, a mask or another file that goes with an image. No option chooses a part of those.
pub(crate) fn notes_on_a_companion(file: &ImageFile) -> Vec<Message> {
    let image = &file.image;
    let mut notes = Vec::new();
    if image.series_count() > 1 {
        notes.push(format!("only series {} of {} was read", image.series(), image.series_count()).into());
    }
    if image.alpha_dropped() {
        notes.push("the alpha band was left out".into());
    }
    notes.extend_from_slice(image.note_messages());
    notes
}
