//! The small values that requests share. Each parses from the text of its flag, and serde reads it through that text.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};
use slic_host::{DType, Remedy, message};
use slic_io::{Image, OpenOptions};

use crate::error::{Error, Result};

/// The text of a string, a number, or a list of those with commas between them.
fn text_of(data: &serde_json::Value) -> String {
    match data {
        serde_json::Value::String(text) => text.clone(),
        serde_json::Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

pub(crate) fn deserialize_text<'de, D: Deserializer<'de>, T: FromStr<Err = Error>>(data: D) -> Result<T, D::Error> {
    text_of(&Deserialize::deserialize(data)?).parse().map_err(de::Error::custom)
}

/// Reads a list, or one text with commas between the items. Null is an empty list.
pub(crate) fn deserialize_list<'de, D, T>(data: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: std::fmt::Display>,
{
    let data: Option<serde_json::Value> = Deserialize::deserialize(data)?;
    let text = data.as_ref().map(text_of).unwrap_or_default();
    text.split_terminator(',').map(|item| item.trim().parse().map_err(de::Error::custom)).collect()
}

/// Reads a flattened struct. Its errors name their field, which serde would have lost.
pub(crate) fn deserialize_flat<'de, D: Deserializer<'de>, T: Deserialize<'de>>(data: D) -> Result<T, D::Error> {
    serde_path_to_error::deserialize(data).map_err(de::Error::custom)
}

/// Lets serde read these types through their text.
macro_rules! deserialize_by_text {
    ($($type:ty),*) => {$(
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(data: D) -> Result<Self, D::Error> {
                $crate::values::deserialize_text(data)
            }
        }
    )*};
}
pub(crate) use deserialize_by_text;

deserialize_by_text!(Alpha, SampleType);

/// What becomes of an image's alpha band.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Alpha {
    /// It is left out, and so is a TIFF's internal mask.
    Ignore,
    /// It is a channel like the others.
    Channel,
    /// Only the voxels where it is not zero are segmented.
    Mask,
}

impl FromStr for Alpha {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "ignore" => Ok(Self::Ignore),
            "channel" => Ok(Self::Channel),
            "mask" => Ok(Self::Mask),
            _ => Err(Error::option("expected ignore, channel or mask")),
        }
    }
}

/// Which part of a file is read. In a request's JSON its fields stand among the others.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reading {
    /// One of the file's images, counted from 1. The default is the first.
    pub series: Option<usize>,
    /// A level of a pyramid. The default is 0, the full resolution.
    pub level: Option<usize>,
    /// By default an alpha band is left out.
    pub alpha: Option<Alpha>,
    /// Further files whose bands join the first as channels, such as a satellite's. They are matched by place.
    pub add_channel: Vec<PathBuf>,
    /// Where a gzipped file may be unpacked.
    #[serde(skip)]
    pub(crate) scratch_dir: Option<PathBuf>,
}

impl Reading {
    /// The same, with a folder for gzipped files.
    pub(crate) fn unpacking_in(&self, scratch_dir: Option<&PathBuf>) -> Self {
        Self { scratch_dir: scratch_dir.cloned(), ..self.clone() }
    }

    /// Opens a file, with the further channels, as `options` say.
    pub(crate) fn open(&self, path: &Path, options: &OpenOptions) -> Result<Image> {
        if self.add_channel.is_empty() {
            return Ok(options.open(path)?);
        }
        let paths: Vec<_> = [path].into_iter().chain(self.add_channel.iter().map(PathBuf::as_path)).collect();
        Ok(options.open_channels(&paths)?)
    }

    pub(crate) fn options(&self) -> OpenOptions {
        let mut options = OpenOptions::new();
        if self.alpha == Some(Alpha::Channel) {
            options = options.alpha(slic_io::Alpha::Channel);
        }
        if let Some(series) = self.series {
            options = options.series(series);
        }
        if let Some(level) = self.level {
            options = options.level(level);
        }
        if let Some(folder) = &self.scratch_dir {
            options = options.scratch_dir(folder);
        }
        options
    }
}

/// Further channels belong to one image.
pub(crate) fn check_added_channels(added: &[PathBuf], inputs: &[PathBuf]) -> Result<()> {
    if !added.is_empty() && inputs.len() > 1 {
        return Err(Error::option(message!(Remedy::option("add_channel"), " takes one input, and there are several")));
    }
    Ok(())
}

/// The type of an output's samples. It parses from names such as `u8` and `f32`, and from NumPy's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleType(pub DType);

impl FromStr for SampleType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        use DType::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
        let name = text.to_ascii_lowercase().replace("uint", "u").replace("int", "i").replace("float", "f");
        let mut all = [U8, U16, U32, U64, I8, I16, I32, I64, F32, F64].into_iter();
        let found = all.find(|dtype| dtype.to_string() == name);
        found
            .map(Self)
            .ok_or_else(|| Error::option("expected one of u8, u16, u32, u64, i8, i16, i32, i64, f32 and f64"))
    }
}
