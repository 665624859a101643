//! What a file says of an image, beyond its shape and its axes.

use std::ops::Range;
use std::path::PathBuf;

use crate::{ColourSpace, Placement};

#[derive(Clone, Default)]
pub(crate) struct Facts {
    pub colour: Option<ColourSpace>,
    /// The axis that has alpha, and its indices there, until `Opened::finish` has dealt with them.
    pub alpha: Option<(usize, Range<usize>)>,
    pub alpha_dropped: bool,
    pub nodata: Option<f64>,
    pub placement: Option<Placement>,
    /// The code of TIFF and Exif for how to turn the image, from 2 to 8.
    pub orientation: Option<u8>,
    pub series: Choice,
    pub level: Choice,
    pub dataset: Option<String>,
    pub sources: Vec<PathBuf>,
    pub attributes: Vec<(String, String)>,
    /// What else was left out or guessed, in words.
    pub notes: Vec<String>,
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
