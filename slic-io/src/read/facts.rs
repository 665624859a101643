//! What a file says of an image, beyond its shape and its axes.

use std::ops::Range;
use std::path::PathBuf;

use slic_host::Message;

use crate::grid::Whole;
use crate::record::Attributes;
use crate::{ColourSpace, Location, Placement};

#[derive(Clone, Default)]
pub(crate) struct Facts {
    pub colour: Option<ColourSpace>,
    /// One for each channel, which is empty if the file gives that one none. Any other number of them is not used.
    pub channel_names: Vec<String>,
    /// The axis that has alpha, and its indices there, until `Opened::finish` has dealt with them.
    pub alpha: Option<(usize, Range<usize>)>,
    pub alpha_dropped: bool,
    pub nodata: Option<f64>,
    /// Whether the file has a mask of the samples that are missing, apart from its channels.
    pub has_mask: bool,
    /// `None` leaves the place to the coordinates of the axes.
    pub placement: Option<Placement>,
    /// `None` if the image is all there is, at full resolution.
    pub whole: Option<Whole>,
    pub has_chosen_names: bool,
    /// The code of TIFF and Exif for how to turn the image, from 2 to 8.
    pub orientation: Option<u8>,
    pub series: Choice,
    pub level: Choice,
    pub dataset: Option<String>,
    pub sources: Vec<PathBuf>,
    /// Whether all of the file is read, although its format could hold other images beside this one.
    pub fills_its_file: bool,
    /// Those of the images that this one joins, if it does.
    pub parts: Vec<Stored>,
    pub attributes: Attributes,
    /// What else was left out or guessed, in words.
    pub notes: Vec<Message>,
}

/// Where the samples of an image are kept.
#[derive(Clone)]
pub(crate) struct Stored {
    pub container: Container,
    /// The file or the folder that was opened, and the dataset in it.
    pub location: Location,
    /// The other files that are read.
    pub others: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
pub(crate) enum Container {
    /// A file that holds nothing else.
    File,
    /// A folder, of which only some files are read.
    Folder,
    Hdf5,
    Zarr,
}

/// One of several, counted from 0.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub index: usize,
    pub count: usize,
}

impl Default for Choice {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}
