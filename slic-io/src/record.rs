//! What our outputs record of themselves, in two attributes of JSON.
//!
//! `slic_place` has the whole [`Grid`], so that a place passes without loss through formats that have other terms for it
//! or none. Other programs copy attributes that they do not know while they crop or turn an image, so it is believed only
//! while the shape and the format's own terms agree with it. `slic_options` is the caller's, but its `frames` is kept
//! true to the order of the axes in the file.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use slic_host::Labelling;

use crate::placement::Scanner;
use crate::read::checked_bytes;
use crate::{Grid, Placement};

pub(crate) const PLACE_KEY: &str = "slic_place";
pub(crate) const OPTIONS_KEY: &str = "slic_options";
pub(crate) const VERSION_KEY: &str = "slic_version";

/// How far a format's own step or origin may be from the record's, as a share of the step. TIFF stores fractions.
const TOLERANCE: f64 = 1e-3;

/// The attribute `slic_place`. Files hold it for good, so a field is only ever added, with a default.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    /// Without channels.
    pub grid: Grid,
    /// The length of a further, last axis of channels, or else 1.
    pub channels: usize,
    /// Text, because JSON has no NaN.
    nodata: Option<String>,
}

impl Record {
    pub(crate) fn new(grid: Grid, channels: usize, nodata: Option<f64>) -> Self {
        Self { grid, channels, nodata: nodata.map(|value| format!("{value:?}")) }
    }

    pub(crate) fn text(&self) -> String {
        serde_json::to_string(self).expect("a record has only text as keys")
    }

    /// `None` if the text is damaged.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|record: &Self| checked_bytes(record.grid.shape(), 1).is_ok())
    }

    pub(crate) fn nodata(&self) -> Option<f64> {
        self.nodata.as_ref()?.parse().ok()
    }
}

/// Whether the format's own terms, which give the grid `stored`, are those that were written for `recorded`. The two
/// have one shape.
pub(crate) fn agrees(recorded: &Grid, stored: &Grid) -> bool {
    if let Some(scanner) = stored.placement().and_then(Placement::scanner) {
        return Scanner::of(recorded).affine().is_near(&scanner.affine());
    }
    if let Some(on_map) = stored.placement().filter(|placement| placement.map().is_some()) {
        let Some(placement) = recorded.placement().filter(|placement| placement.map().is_some()) else { return false };
        return placement.difference_in_system(on_map).is_none()
            && match (placement.affine(), on_map.affine()) {
                (Some(recorded), Some(stored)) => recorded.is_near(&stored),
                (recorded, stored) => recorded == stored,
            };
    }
    let written = recorded.upright();
    let has_steps = written.iter().any(|axis| axis.step().is_some());
    written.into_iter().zip(&stored.axes).all(|(written, stored)| {
        let written = written.in_unit(stored.unit().unwrap_or_default());
        let step = written.step().unwrap_or(1.0);
        let is_near = |stored: f64, written: f64| (stored - written).abs() <= TOLERANCE * step + 1e-6 * written.abs();
        // Formats that need a step for every axis are given 1 for those that have none.
        let is_filled_in = has_steps && written.step().is_none();
        is_filled_in
            || (stored.step().is_none_or(|stored| is_near(stored, step))
                && stored.origin().is_none_or(|stored| is_near(stored, written.origin().unwrap_or(0.0))))
    })
}

/// A file's attributes.
pub(crate) type Attributes = Vec<(String, String)>;

pub(crate) fn attribute<'a>(attributes: &'a Attributes, key: &str) -> Option<&'a str> {
    attributes.iter().find(|(known, _)| known == key).map(|(_, text)| text.as_str())
}

/// The options among `attributes`, or null.
pub(crate) fn options(attributes: &Attributes) -> Value {
    attribute(attributes, OPTIONS_KEY).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

/// The axis that the options give as that of the frames.
pub(crate) fn frame_axis(attributes: &Attributes) -> Option<usize> {
    options(attributes)["frames"].as_u64()?.try_into().ok()
}

/// How the labels are numbered, if the options say.
pub(crate) fn labelling(attributes: &Attributes) -> Option<Labelling> {
    let frame_axis = frame_axis(attributes);
    let start_label = options(attributes)["start_label"].as_u64().and_then(|first| first.try_into().ok());
    (frame_axis.is_some() || start_label.is_some())
        .then(|| Labelling { frame_axis, start_label: start_label.unwrap_or(1) })
}

/// Has the options follow the frames to the axis that `moved` gives for their old one.
pub(crate) fn move_frames(attributes: &mut Attributes, moved: impl FnOnce(usize) -> Option<usize>) {
    let Some(old) = frame_axis(attributes) else { return };
    let new = moved(old);
    if new == Some(old) {
        return;
    }
    let mut options = options(attributes);
    options["frames"] = new.into();
    for (_, text) in attributes.iter_mut().filter(|(key, _)| key == OPTIONS_KEY) {
        *text = options.to_string();
    }
}

/// Whether the options say something without which the labels would be misread.
pub(crate) fn has_telling_options(attributes: &Attributes) -> bool {
    let options = options(attributes);
    frame_axis(attributes).is_some()
        || options["start_label"].as_u64().is_some_and(|first| first != 1)
        || options["level"].as_u64().is_some_and(|level| level > 0)
        || !options["crop"].is_null()
}
