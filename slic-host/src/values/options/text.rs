//! The options' values as text, which the command's flags take, and as serde's data, which `slic_options` holds.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{AxisChoice, Crop, IntensityRange, Merge, Mode, Nodata, PerAxis, SegmentSize, Spacing};
use crate::values::regions::Background;
use crate::{Error, ErrorKind, LengthUnit, Result};

/// A value that can be read from text.
pub(super) trait FromText: Sized {
    /// What the text must be, for an error.
    const FORM: &str;

    /// `text` has no spaces around it.
    fn from_text(text: &str) -> Option<Self>;
}

/// The value of the option `name`.
pub(super) fn parse<T: FromText>(name: &str, text: &str) -> Result<T> {
    T::from_text(text.trim()).ok_or_else(|| Error::option(name, format_args!("`{text}`"), T::FORM))
}

/// Values with commas between them.
fn list<T: FromText>(text: &str) -> Option<Vec<T>> {
    text.split(',').map(|item| T::from_text(item.trim())).collect()
}

fn write_list(f: &mut fmt::Formatter<'_>, items: impl Iterator<Item = impl Display>) -> fmt::Result {
    let items: Vec<_> = items.map(|item| item.to_string()).collect();
    f.write_str(&items.join(","))
}

impl<T: FromText> FromText for Option<T> {
    const FORM: &str = T::FORM;

    fn from_text(text: &str) -> Option<Self> {
        T::from_text(text).map(Some)
    }
}

macro_rules! from_text_by {
    ($($type:ty: $form:literal, $read:expr;)*) => {$(
        impl FromText for $type {
            const FORM: &str = $form;

            fn from_text(text: &str) -> Option<Self> {
                $read(text)
            }
        }
    )*};
}

from_text_by! {
    bool: "true or false", standard;
    u32: "a whole number that is not negative", standard;
    usize: "a whole number that is not negative", standard;
    f64: "a number", standard;
    Vec<usize>: "whole numbers with commas between them", list;
    Vec<f64>: "numbers with commas between them", list;
    PerAxis: "a number, or one for each axis with commas between them", per_axis;
    Mode: "fast or exact", mode;
    Merge: "skimage or similar", merge;
    IntensityRange: "auto, minmax, none, two values such as 0,4095, or two percentiles such as p1,p99", range;
    LengthUnit: "a unit of length, such as nm, um, mm or m", LengthUnit::named;
    SegmentSize: "a length or one for each axis, in voxels or with a unit: 10, or 2,10,10, or 5um", segment_size;
    Spacing: "a number for each axis with commas between them, file or none", spacing;
    Nodata: "a number, nan or none", nodata;
    AxisChoice: "the number or the name of an axis, or none", axis;
    Background: "a label, or none", background;
    Crop: "a range for each axis, such as 100:356, :64 or : for a whole axis, with commas between them", crop;
}

fn standard<T: FromStr>(text: &str) -> Option<T> {
    text.to_ascii_lowercase().parse().ok()
}

fn per_axis(text: &str) -> Option<PerAxis> {
    list(text).map(PerAxis)
}

fn mode(text: &str) -> Option<Mode> {
    [Mode::Fast, Mode::Exact].into_iter().find(|mode| text.eq_ignore_ascii_case(&mode.to_string()))
}

fn merge(text: &str) -> Option<Merge> {
    [Merge::Skimage, Merge::Similar].into_iter().find(|merge| text.eq_ignore_ascii_case(&merge.to_string()))
}

fn range(text: &str) -> Option<IntensityRange> {
    let text = text.to_ascii_lowercase();
    let Some((low, high)) = text.split_once(',') else {
        let named = [IntensityRange::Auto, IntensityRange::MinMax, IntensityRange::Unscaled];
        return named.into_iter().find(|range| text == range.to_string());
    };
    let [low, high] = [low, high].map(str::trim);
    match (low.strip_prefix('p'), high.strip_prefix('p')) {
        (Some(low), Some(high)) => Some(IntensityRange::Percentiles(standard(low)?, standard(high)?)),
        _ => Some(IntensityRange::Values(standard(low)?, standard(high)?)),
    }
}

fn segment_size(text: &str) -> Option<SegmentSize> {
    if let Some(voxels) = per_axis(text) {
        return Some(voxels.into());
    }
    let lengths = text.trim_end_matches(char::is_alphabetic);
    let unit = LengthUnit::named(&text[lengths.len()..])?;
    Some(SegmentSize { lengths: per_axis(lengths)?, unit: Some(unit) })
}

fn spacing(text: &str) -> Option<Spacing> {
    match text.to_ascii_lowercase().as_str() {
        "none" => Some(Spacing::None),
        "file" => Some(Spacing::File),
        lengths => per_axis(lengths).map(Spacing::Lengths),
    }
}

fn nodata(text: &str) -> Option<Nodata> {
    if text.eq_ignore_ascii_case("none") { Some(Nodata::None) } else { standard(text).map(Nodata::Value) }
}

fn axis(text: &str) -> Option<AxisChoice> {
    match text.parse() {
        Ok(index) => Some(AxisChoice::Index(index)),
        Err(_) if text.is_empty() => None,
        Err(_) if text.eq_ignore_ascii_case("none") => Some(AxisChoice::None),
        Err(_) => Some(text.into()),
    }
}

fn background(text: &str) -> Option<Background> {
    if text.eq_ignore_ascii_case("none") { Some(Background::None) } else { standard(text).map(Background::Id) }
}

fn crop(text: &str) -> Option<Crop> {
    let bound = |text: &str| match text.trim() {
        "" => Some(None),
        index => standard(index).map(Some),
    };
    let range = |text: &str| {
        let (start, end) = text.split_once(':')?;
        Some([bound(start)?, bound(end)?])
    };
    text.split(',').map(range).collect::<Option<_>>().map(Crop)
}

impl Display for PerAxis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_list(f, self.0.iter())
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fast => "fast",
            Self::Exact => "exact",
        })
    }
}

impl Display for Merge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Skimage => "skimage",
            Self::Similar => "similar",
        })
    }
}

impl Display for IntensityRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::MinMax => f.write_str("minmax"),
            Self::Unscaled => f.write_str("none"),
            Self::Values(low, high) => write!(f, "{low},{high}"),
            Self::Percentiles(low, high) => write!(f, "p{low},p{high}"),
        }
    }
}

impl Display for LengthUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.symbol())
    }
}

impl Display for SegmentSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.lengths, self.unit.map_or("", LengthUnit::symbol))
    }
}

impl Display for Spacing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::File => f.write_str("file"),
            Self::Lengths(lengths) => lengths.fmt(f),
        }
    }
}

impl Display for Nodata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            // `Debug` gives an exponent to values such as the least `f32`, which rasters often use.
            Self::Value(value) => f.write_str(&format!("{value:?}").to_lowercase()),
        }
    }
}

impl Display for AxisChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Index(index) => index.fmt(f),
            Self::Name(name) => f.write_str(name),
        }
    }
}

impl Display for Background {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Id(id) => id.fmt(f),
        }
    }
}

impl Display for Crop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = |index: Option<isize>| index.map_or(String::new(), |index| index.to_string());
        write_list(f, self.0.iter().map(|&[start, end]| format!("{}:{}", bound(start), bound(end))))
    }
}

macro_rules! from_str {
    ($($type:ty),*) => {$(
        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                let wrong = || Error::new(ErrorKind::InvalidOption, format!("expected {}", Self::FORM));
                Self::from_text(text.trim()).ok_or_else(wrong)
            }
        }
    )*};
}

from_str!(PerAxis, Mode, Merge, IntensityRange, LengthUnit, SegmentSize, Spacing, Nodata, AxisChoice, Crop, Background);

/// The forms in which serde may bring a value. Each is read through its text.
#[derive(Deserialize)]
#[serde(untagged)]
enum Data {
    /// An id may have more digits than an `f64`.
    Whole(u64),
    Number(f64),
    Numbers(Vec<f64>),
    Text(String),
}

macro_rules! deserialize {
    ($($type:ty),*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = match Data::deserialize(deserializer)? {
                    Data::Whole(number) => number.to_string(),
                    Data::Number(number) => number.to_string(),
                    Data::Numbers(numbers) => PerAxis(numbers).to_string(),
                    Data::Text(text) => text,
                };
                text.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

deserialize!(PerAxis, Mode, Merge, IntensityRange, SegmentSize, Spacing, Nodata, AxisChoice, Background);

macro_rules! serialize_as_text {
    ($($type:ty),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )*};
}

// A nodata value is text because JSON has no NaN.
serialize_as_text!(Mode, Merge, IntensityRange, Nodata, Background);

impl Serialize for PerAxis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl Serialize for SegmentSize {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.unit {
            None => self.lengths.serialize(serializer),
            Some(_) => serializer.collect_str(self),
        }
    }
}

impl Serialize for Spacing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Lengths(lengths) => lengths.serialize(serializer),
            Self::None | Self::File => serializer.collect_str(self),
        }
    }
}

impl Serialize for AxisChoice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Index(index) => index.serialize(serializer),
            Self::None | Self::Name(_) => serializer.collect_str(self),
        }
    }
}
