//! The name, role and step of each axis.

use crate::VoxelSize;
use crate::metadata::conversion;

/// What an axis runs over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AxisRole {
    /// A direction in space.
    Space,
    /// Time.
    Time,
    /// Colours, stains or bands.
    Channel,
    /// Anything else, such as an angle, or an axis that the file does not name.
    #[default]
    Other,
}

/// What a file says of one axis. The default is an axis of which it says nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamedAxis {
    name: String,
    role: AxisRole,
    step: Option<f64>,
    unit: Option<String>,
    /// The coordinate of the first sample, in the step's unit.
    pub(crate) origin: f64,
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

fn letter_of(name: &str) -> char {
    let found = NAMES.iter().find(|(_, names)| names.split(' ').any(|known| known.eq_ignore_ascii_case(name)));
    found.map_or('Q', |&(letter, _)| letter)
}

impl NamedAxis {
    /// An axis whose role follows from its name: `z`, `time` and `channel` have one, and `theta` has none.
    pub fn new(name: &str) -> Self {
        let name = name.trim();
        let role = match letter_of(name) {
            'X' | 'Y' | 'Z' => AxisRole::Space,
            'T' => AxisRole::Time,
            'C' => AxisRole::Channel,
            _ => AxisRole::Other,
        };
        // These are what NeXus, tifffile, xarray and netCDF put where there is no name.
        let is_filler = matches!(name, "." | "q" | "Q") || name.trim_start_matches("phony_").starts_with("dim_");
        Self { name: if is_filler { String::new() } else { name.to_owned() }, role, ..Self::default() }
    }

    /// Gives the axis another role than its name implies.
    #[must_use]
    pub fn with_role(self, role: AxisRole) -> Self {
        Self { role, ..self }
    }

    /// Sets the distance between samples. One that is not finite and positive leaves the axis without.
    #[must_use]
    pub fn with_step(self, step: f64, unit: Option<&str>) -> Self {
        let size = VoxelSize::new(&[step], unit);
        let unit = size.as_ref().and_then(VoxelSize::unit).map(str::to_owned);
        Self { step: size.map(|_| step), unit, ..self }
    }

    /// The name, which is empty if the file gives none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the axis runs over.
    pub fn role(&self) -> AxisRole {
        self.role
    }

    /// The distance or the time between samples.
    pub fn step(&self) -> Option<f64> {
        self.step
    }

    /// The unit of the step.
    pub fn unit(&self) -> Option<&str> {
        self.unit.as_deref()
    }

    /// The same step under another name, with that name's role.
    pub(crate) fn renamed(&self, name: &str) -> Self {
        let Self { name, role, .. } = Self::new(name);
        Self { name, role, ..self.clone() }
    }

    /// The axis of samples that are `factor` times as far apart.
    pub(crate) fn scaled(self, factor: f64) -> Self {
        Self { step: self.step.map(|step| step * factor), ..self }
    }

    /// The step and the origin in another unit, if they will convert.
    pub(crate) fn in_unit(self, unit: &str) -> Self {
        let Some(factor) = self.unit().and_then(|own| conversion(own, unit)) else { return self };
        Self { origin: self.origin * factor, unit: Some(unit.to_owned()), ..self.scaled(factor) }
    }

    /// `X`, `Y`, `Z`, `T`, `C`, or `Q` for any other axis.
    pub(crate) fn letter(&self) -> char {
        match (self.role, letter_of(&self.name)) {
            (AxisRole::Time, _) => 'T',
            (AxisRole::Channel, _) => 'C',
            (AxisRole::Space, letter @ ('X' | 'Y' | 'Z')) => letter,
            _ => 'Q',
        }
    }
}

/// An axis for each of `letters`.
pub(crate) fn lettered(letters: &str) -> Vec<NamedAxis> {
    letters.chars().map(|letter| NamedAxis::new(&letter.to_ascii_lowercase().to_string())).collect()
}

pub(crate) fn letters(axes: &[NamedAxis]) -> String {
    axes.iter().map(NamedAxis::letter).collect()
}

/// The sets of axes that a voxel size may be for, from the widest to the narrowest.
const MEASURED: [&[AxisRole]; 3] =
    [&[AxisRole::Space, AxisRole::Other, AxisRole::Time], &[AxisRole::Space, AxisRole::Other], &[AxisRole::Space]];

/// The voxel size of the widest set of axes that has one.
pub(crate) fn voxel_size(axes: &[NamedAxis]) -> Option<VoxelSize> {
    MEASURED.iter().find_map(|roles| VoxelSize::of(axes.iter().filter(|axis| roles.contains(&axis.role))))
}

/// Gives the lengths of `size` to the widest set of axes of their number. Returns whether there is one.
pub(crate) fn set_voxel_size(axes: &mut [NamedAxis], size: &VoxelSize) -> bool {
    let count = |roles: &[AxisRole]| axes.iter().filter(|axis| roles.contains(&axis.role)).count();
    let Some(roles) = MEASURED.iter().find(|roles| count(roles) == size.lengths().len()) else { return false };
    for (axis, &step) in axes.iter_mut().filter(|axis| roles.contains(&axis.role)).zip(size.lengths()) {
        // The origin stays as many steps from zero as it was.
        axis.origin *= axis.step.map_or(step, |earlier| step / earlier);
        (axis.step, axis.unit) = (Some(step), size.unit().map(str::to_owned));
    }
    true
}

/// Calls the last axes that have no name `x`, `y` and `z`, as far as other axes leave those names free.
pub(crate) fn name_the_unnamed(axes: &mut [NamedAxis]) {
    let taken = letters(axes);
    let mut free = lettered("XYZ").into_iter().filter(|axis| !taken.contains(axis.letter()));
    for axis in axes.iter_mut().rev().filter(|axis| axis.name.is_empty()) {
        let named = match axis.role {
            AxisRole::Time => NamedAxis::new("t"),
            AxisRole::Channel => NamedAxis::new("c"),
            _ => free.next().unwrap_or_default(),
        };
        (axis.name, axis.role) = (named.name, named.role);
    }
}
