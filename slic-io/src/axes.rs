//! The name, role and step of each axis.

use serde::{Deserialize, Serialize};
use slic_host::{AxisDescription, AxisRole};

use crate::VoxelSize;
use crate::metadata::conversion;

/// What a file says of one axis. The default is an axis of which it says nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedAxis {
    name: String,
    role: AxisRole,
    step: Option<f64>,
    unit: Option<String>,
    /// The coordinate of the first sample, in the step's unit.
    origin: Option<f64>,
    /// Whether the coordinates fall as the index rises.
    is_reversed: bool,
}

/// How far a gap may be from the mean gap, as a share of it, for coordinates to count as evenly spaced.
const EVENNESS: f64 = 0.01;

impl NamedAxis {
    /// An axis whose role follows from its name: `z`, `time` and `channel` have one, and `theta` has none.
    pub fn new(name: &str) -> Self {
        let AxisDescription { name, role, .. } = AxisDescription::new(name);
        Self { name, role, ..Self::default() }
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

    /// Sets the coordinate of the first sample, and what each further one adds to it, which may be negative.
    #[must_use]
    pub fn with_coordinates(self, origin: f64, step: f64, unit: Option<&str>) -> Self {
        let axis = self.with_step(step.abs(), unit);
        let has_step = axis.step.is_some();
        Self {
            origin: Some(origin).filter(|origin| has_step && origin.is_finite()),
            is_reversed: has_step && step < 0.0,
            ..axis
        }
    }

    /// Takes the origin and the step from the coordinate of each sample, if those are evenly spaced. Whatever it is
    /// called, an axis that is measured in a length is in space.
    #[must_use]
    pub fn measured(self, values: &[f64], unit: Option<&str>) -> Self {
        let is_length = self.role == AxisRole::Other && unit.is_some_and(|unit| conversion(unit, "m").is_some());
        let axis = if is_length { self.with_role(AxisRole::Space) } else { self };
        let &[first, .., last] = values else { return axis };
        let step = (last - first) / (values.len() - 1) as f64;
        let is_even = values.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() <= EVENNESS * step.abs());
        if is_even { axis.with_coordinates(first, step, unit) } else { axis }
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

    /// The step, which is negative where the coordinates fall as the index rises.
    pub fn signed_step(&self) -> Option<f64> {
        self.step.map(|step| if self.is_reversed { -step } else { step })
    }

    /// The coordinate of the first sample, if the file gives one for this axis by itself. That of a map or of a NIfTI
    /// file is in its [`Placement`](crate::Placement).
    pub fn origin(&self) -> Option<f64> {
        self.origin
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

    pub(crate) fn with_origin(self, origin: f64) -> Self {
        Self { origin: Some(origin).filter(|origin| origin.is_finite()), ..self }
    }

    /// Sets the step, and its direction by its sign.
    pub(crate) fn with_signed_step(self, step: f64, unit: Option<&str>) -> Self {
        Self { origin: self.origin, ..self.with_coordinates(0.0, step, unit) }
    }

    /// The axis whose samples lie at the indices `start + stride * i` of this one.
    pub(crate) fn sampled(&self, start: f64, stride: f64) -> Self {
        Self {
            origin: self.origin.map(|origin| origin + start * self.signed_step().unwrap_or(1.0)),
            step: self.step.map(|step| step * stride.abs()),
            is_reversed: self.step.is_some() && self.is_reversed != (stride < 0.0),
            ..self.clone()
        }
    }

    /// Whether the two have one letter or, without one, one name.
    pub(crate) fn is_named_like(&self, other: &Self) -> bool {
        match (self.letter(), other.letter()) {
            ('Q', 'Q') => !self.name.is_empty() && self.name.eq_ignore_ascii_case(&other.name),
            (own, other) => own == other,
        }
    }

    /// The step and the origin in another unit, if they will convert.
    pub(crate) fn in_unit(self, unit: &str) -> Self {
        let Some(factor) = self.unit().and_then(|own| conversion(own, unit)) else { return self };
        let converted = |length: f64| length * factor;
        Self { origin: self.origin.map(converted), step: self.step.map(converted), unit: Some(unit.to_owned()), ..self }
    }

    /// `X`, `Y`, `Z`, `T`, `C`, or `Q` for any other axis.
    pub(crate) fn letter(&self) -> char {
        match (self.role, AxisDescription::letter_of(&self.name)) {
            (AxisRole::Time, _) => 'T',
            (AxisRole::Channel, _) => 'C',
            (AxisRole::Space, letter @ ('X' | 'Y' | 'Z')) => letter,
            _ => 'Q',
        }
    }
}

impl From<&NamedAxis> for AxisDescription {
    fn from(axis: &NamedAxis) -> Self {
        let described = Self::new(axis.name()).with_role(axis.role);
        match axis.step {
            Some(step) => described.with_step(step, axis.unit()),
            None => described,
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
        let factor = axis.step.map_or(step, |earlier| step / earlier);
        axis.origin = axis.origin.map(|origin| origin * factor);
        axis.step = Some(step);
        axis.unit = size.unit().map(str::to_owned);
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
