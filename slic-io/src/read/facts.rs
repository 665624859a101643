//! What a file says of an image, beyond its shape and its axes.

use std::ops::Range;
use std::path::PathBuf;

use slic_host::Message;

use crate::grid::Whole;
use crate::record::Attributes;
use crate::{ColourSpace, Placement};

#[derive(Clone, Default)]
pub(crate) struct Facts {
    pub colour: Option<ColourSpace>,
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
    pub attributes: Attributes,
    /// What else was left out or guessed, in words.
    pub notes: Vec<Message>,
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
