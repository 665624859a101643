//! What a file says of its axes.

use std::fmt;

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
    /// Reads axis letters, of which `C` stands for channels and `Q` for an axis of unknown meaning.
    pub(crate) fn of(axes: &str) -> Self {
        match axes.find('C') {
            Some(axis) => Self::Axis(axis),
            None if axes.contains('Q') => Self::Unknown,
            None => Self::None,
        }
    }
}

/// The distance between samples along each axis but the channel axis.
#[derive(Clone, Debug, PartialEq)]
pub struct VoxelSize {
    lengths: Vec<f64>,
    unit: Option<String>,
}

impl VoxelSize {
    /// Returns `None` unless there are lengths and all are finite and positive. Common spellings of a unit, such as
    /// `micron` and `um`, become one: `Å`, `nm`, `µm`, `mm`, `cm`, `m` or `inch`.
    pub fn new(lengths: &[f64], unit: Option<&str>) -> Option<Self> {
        let unit = unit.map(str::trim).filter(|unit| !matches!(*unit, "" | "pixel" | "pixels"));
        let unit = unit.map(|unit| known_unit(unit).map_or(unit, |(symbol, _)| symbol).to_owned());
        let valid = !lengths.is_empty() && lengths.iter().all(|length| length.is_finite() && *length > 0.0);
        valid.then(|| Self { lengths: lengths.to_vec(), unit })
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

/// The symbol of a unit, and its length in micrometres.
fn known_unit(name: &str) -> Option<(&'static str, f64)> {
    let name = name.to_lowercase().replace("metre", "meter");
    Some(match name.strip_suffix('s').unwrap_or(&name) {
        "å" | "angstrom" | "ångström" | "\\u00c5" => ("Å", 1e-4),
        "nm" | "nanometer" => ("nm", 1e-3),
        "µm" | "μm" | "um" | "micron" | "micrometer" | "\\u00b5m" => ("µm", 1.0),
        "mm" | "millimeter" => ("mm", 1e3),
        "cm" | "centimeter" => ("cm", 1e4),
        "m" | "meter" => ("m", 1e6),
        "in" | "inch" => ("inch", 25_400.0),
        _ => return None,
    })
}
