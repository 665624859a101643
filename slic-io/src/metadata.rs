//! What a file says of its axes.

use std::fmt;

use slic_host::LengthUnit;

use crate::{AxisRole, NamedAxis};

/// What a file's metadata says of the channel axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Channels {
    /// This axis holds colours or channels.
    Axis(usize),
    /// No axis holds channels.
    None,
    /// The file is a bare array and does not say.
    Unknown,
}

impl Channels {
    pub(crate) fn of(axes: &[NamedAxis]) -> Self {
        let roles: Vec<_> = axes.iter().map(NamedAxis::role).collect();
        match (roles.iter().position(|&role| role == AxisRole::Channel), &roles[..]) {
            (Some(axis), _) => Self::Axis(axis),
            // One unnamed axis before two in space is a stack of slices.
            (None, [_, AxisRole::Space, AxisRole::Space]) => Self::None,
            (None, _) if roles.contains(&AxisRole::Other) => Self::Unknown,
            (None, _) => Self::None,
        }
    }
}

/// The names of the axes in ilastik's attribute `axistags`.
pub(crate) fn ilastik_names(tags: &str) -> Option<Vec<String>> {
    let tags: serde_json::Value = serde_json::from_str(tags).ok()?;
    tags["axes"].as_array()?.iter().map(|axis| Some(axis["key"].as_str()?.to_owned())).collect()
}

/// The entries of a JSON object that are text.
pub(crate) fn text_entries(object: &serde_json::Value) -> Vec<(String, String)> {
    let entries = object.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

/// The distance between samples along each axis but the channel axis.
#[derive(Clone, Debug, PartialEq)]
pub struct VoxelSize {
    lengths: Vec<f64>,
    unit: Option<String>,
}

impl VoxelSize {
    /// Returns `None` unless there are lengths and all are finite and positive. Common spellings of a unit, such as
    /// `micron` and `um`, become one: `pm`, `Å`, `nm`, `µm`, `mm`, `cm`, `m`, `km` or `inch`.
    pub fn new(lengths: &[f64], unit: Option<&str>) -> Option<Self> {
        let unit = unit.map(str::trim).filter(|unit| !matches!(*unit, "" | "pixel" | "pixels"));
        let unit = unit.map(|unit| known_unit(unit).map_or(unit, |(symbol, _)| symbol).to_owned());
        let valid = !lengths.is_empty() && lengths.iter().all(|length| length.is_finite() && *length > 0.0);
        valid.then(|| Self { lengths: lengths.to_vec(), unit })
    }

    /// The steps of these axes, in the unit of the last. `None` if one has none, or has a unit that will not convert.
    pub fn of<'a>(axes: impl IntoIterator<Item = &'a NamedAxis>) -> Option<Self> {
        Self::from_steps(axes.into_iter().map(|axis| Some((axis.step()?, axis.unit()))))
    }

    /// Joins a length and a unit for each axis, in the unit of the last. `None` if one is missing or will not convert.
    fn from_steps<S: AsRef<str>>(steps: impl Iterator<Item = Option<(f64, Option<S>)>>) -> Option<Self> {
        let steps = steps.map(|step| step.and_then(|(len, unit)| Self::new(&[len], unit.as_ref().map(S::as_ref))));
        let steps: Vec<_> = steps.collect::<Option<_>>()?;
        let last = steps.last()?;
        let convert = |step: &Self| match step.unit == last.unit {
            true => Some(step.lengths[0]),
            false => Some(step.micrometres()?[0] / known_unit(last.unit()?)?.1),
        };
        Self::new(&steps.iter().map(convert).collect::<Option<Vec<_>>>()?, last.unit())
    }

    /// Reads the keys `voxel_size` and `unit`, as the writers record them.
    pub(crate) fn from_json(object: &serde_json::Value) -> Option<Self> {
        let lengths = object["voxel_size"].as_array()?.iter().map(serde_json::Value::as_f64);
        Self::new(&lengths.collect::<Option<Vec<_>>>()?, object["unit"].as_str())
    }

    /// The lengths in micrometres, if the unit is a known one.
    pub(crate) fn micrometres(&self) -> Option<Vec<f64>> {
        let (_, scale) = known_unit(self.unit()?)?;
        Some(self.lengths.iter().map(|length| length * scale).collect())
    }

    /// One length for each axis but the channel axis, in the order of the image's shape.
    pub fn lengths(&self) -> &[f64] {
        &self.lengths
    }

    /// The unit of all the lengths, if the file names one.
    pub fn unit(&self) -> Option<&str> {
        self.unit.as_deref()
    }
}

impl fmt::Display for VoxelSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Files hold sizes as f32 or as fractions, so further digits are noise.
        let lengths: Vec<_> = self.lengths.iter().map(|&length| (length as f32).to_string()).collect();
        f.write_str(&lengths.join(" x "))?;
        self.unit.iter().try_for_each(|unit| write!(f, " {unit}"))
    }
}

/// How many of the unit `to` are in one of `from`, if both are known units of length.
pub(crate) fn conversion(from: &str, to: &str) -> Option<f64> {
    Some(known_unit(from)?.1 / known_unit(to)?.1)
}

/// The symbol of a unit, and its length in micrometres.
fn known_unit(name: &str) -> Option<(&'static str, f64)> {
    let unit: LengthUnit = name.parse().ok()?;
    Some((unit.symbol(), unit.micrometres()))
}
