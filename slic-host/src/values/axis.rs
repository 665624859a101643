//! The name, role and step of one axis.

use serde::{Deserialize, Serialize};

/// What an axis runs over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AxisRole {
    /// A direction in space.
    Space,
    /// Time.
    Time,
    /// Colours, stains or bands.
    Channel,
    /// Anything else, such as an angle, or an axis that has no name.
    #[default]
    Other,
}

/// What an image says of one of its axes. The default is an axis of which it says nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AxisDescription {
    /// Its name, or nothing.
    pub name: String,
    /// What it runs over.
    pub role: AxisRole,
    /// The distance or the time between samples. Only its size counts, and only if that is finite and above 0.
    pub step: Option<f64>,
    /// The unit of the step.
    pub unit: Option<String>,
}

/// Each letter, and the names that files give to its axis.
const NAMES: [(char, &str); 5] = [
    ('X', "x col cols column columns width lon longitude easting"),
    ('Y', "y row rows height lat latitude northing"),
    ('Z', "z depth plane planes slice slices"),
    ('T', "t time timepoint"),
    (
        'C',
        "c s ch chan channel channels color colors colour colours rgb rgba band bands stain stains wavelength feature \
         features component components",
    ),
];

impl AxisDescription {
    /// An axis whose role follows from its name: `z`, `time` and `channel` have one, and `theta` has none.
    pub fn new(name: &str) -> Self {
        let name = name.trim();
        let role = match Self::letter_of(name) {
            'X' | 'Y' | 'Z' => AxisRole::Space,
            'T' => AxisRole::Time,
            'C' => AxisRole::Channel,
            _ => AxisRole::Other,
        };
        // These are what NeXus, tifffile, xarray and netCDF put where there is no name.
        let is_filler = matches!(name, "." | "q" | "Q") || name.trim_start_matches("phony_").starts_with("dim_");
        let name = if is_filler { String::new() } else { name.to_owned() };
        Self { name, role, step: None, unit: None }
    }

    /// `X`, `Y`, `Z`, `T` or `C` for the names that stand for those axes, and `Q` for any other.
    pub fn letter_of(name: &str) -> char {
        let found = NAMES.iter().find(|(_, names)| names.split(' ').any(|known| known.eq_ignore_ascii_case(name)));
        found.map_or('Q', |&(letter, _)| letter)
    }

    /// Gives the axis another role than its name implies.
    #[must_use]
    pub fn with_role(self, role: AxisRole) -> Self {
        Self { role, ..self }
    }

    /// Sets the distance between samples.
    #[must_use]
    pub fn with_step(self, step: f64, unit: Option<&str>) -> Self {
        Self { step: Some(step), unit: unit.map(str::to_owned), ..self }
    }
}
