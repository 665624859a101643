//! Where an image lies in the world.
//!
//! Each format says that in its own terms. A placement keeps those as the first file had them, beside a map from the
//! array's indices to that file's. So crops, levels and turns lose nothing, and only a writer works out new terms.

mod affine;
mod cell;
mod map;
mod scanner;
mod system;

use std::mem::discriminant;

pub use affine::Affine;
#[cfg(feature = "dicom")]
pub(crate) use affine::length;
pub(crate) use affine::{cross, dot};
pub(crate) use cell::{Cell, Imod};
pub(crate) use map::Map;
pub(crate) use scanner::Scanner;
use serde::{Deserialize, Serialize};
pub use system::CoordinateSystem;

use crate::grid::{Along, IndexMap};
use crate::metadata::conversion;
use crate::{AxisRole, NamedAxis};

/// Where an image lies: on a map, in a scanner, in an MRC file's cell, or at the coordinates of its axes.
///
/// It comes from [`Image::placement`](crate::Image::placement) or from a [`Grid`](crate::Grid), which crops, resizes
/// and compares it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub(crate) terms: Box<Terms>,
    /// The indices of the terms, from those of the array.
    pub(crate) indices: IndexMap,
    /// How many axes the array has.
    pub(crate) rank: usize,
    /// False for a place that the file's writer may have made up. It is used where it fits, and refuses nothing.
    pub(crate) is_certain: bool,
}

/// Each has three indices, but for a map, which has a column and a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Terms {
    Map(Map),
    Scanner(Scanner),
    Cell(Cell),
    /// Coordinates along X, Y and Z, as a microscope's stage has them.
    Stage {
        origin: [f64; 3],
        steps: [f64; 3],
        unit: Option<String>,
    },
}

/// The coordinate that an axis runs closest to.
pub(crate) struct Line<'a> {
    /// 0, 1 or 2 for X, Y or Z.
    pub coordinate: usize,
    pub origin: f64,
    pub step: f64,
    pub unit: Option<&'a str>,
}

impl Terms {
    fn index_count(&self) -> usize {
        if matches!(self, Self::Map(_)) { 2 } else { 3 }
    }

    /// The affine of the terms' own indices, which has three steps.
    fn affine(&self) -> Option<Affine> {
        let affine = match self {
            Self::Map(map) => map.affine()?,
            Self::Scanner(scanner) => scanner.affine(),
            Self::Cell(cell) => cell.affine(),
            Self::Stage { origin, steps, .. } => Affine::diagonal(*steps, *origin),
        };
        (affine.determinant().is_normal() && affine.origin.iter().all(|number| number.is_finite())).then_some(affine)
    }
}

impl Placement {
    /// `axes` are the array's axes that the terms' indices run along, among `rank`.
    pub(crate) fn new(terms: Terms, axes: &[Option<usize>], rank: usize) -> Self {
        let indices = axes.iter().map(|&axis| Along { axis, ..Along::FIRST }).collect();
        Self { terms: Box::new(terms), indices, rank, is_certain: true }
    }

    /// The place that the coordinates of the axes in space give, if any has them.
    pub(crate) fn of_coordinates(axes: &[NamedAxis]) -> Option<Self> {
        let in_space: Vec<_> = (0..axes.len()).rev().filter(|&axis| axes[axis].role() == AxisRole::Space).collect();
        let unit = in_space.iter().find(|&&axis| axes[axis].origin().is_some()).map(|&axis| axes[axis].unit())?;
        let mut own =
            ['X', 'Y', 'Z'].map(|letter| in_space.iter().copied().find(|&axis| axes[axis].letter() == letter));
        // Axes of other names take the coordinates that are left, from the last axis on.
        let mut unlettered = in_space.iter().copied().filter(|&axis| axes[axis].letter() == 'Q');
        for axis in own.iter_mut().filter(|axis| axis.is_none()) {
            *axis = unlettered.next();
        }
        let measured =
            own.map(|axis| axis.map(|axis| axes[axis].clone().in_unit(unit.unwrap_or_default())).unwrap_or_default());
        let terms = Terms::Stage {
            origin: measured.each_ref().map(|axis| axis.origin().unwrap_or(0.0)),
            steps: measured.each_ref().map(|axis| axis.signed_step().unwrap_or(1.0)),
            unit: unit.map(str::to_owned),
        };
        Some(Self::new(terms, &own, axes.len()))
    }

    /// The place on a map of the coordinate system `system`, if the axes X and Y have coordinates.
    pub(crate) fn of_map_coordinates(axes: &[NamedAxis], system: &str) -> Option<Self> {
        let find = |letter| axes.iter().position(|axis| axis.letter() == letter);
        let (columns, rows) = (find('X')?, find('Y')?);
        let origin = [axes[columns].origin()?, axes[rows].origin()?, 0.0];
        let affine = Affine::diagonal([axes[columns].signed_step()?, axes[rows].signed_step()?, 1.0], origin);
        let map = Map::default().with_system(system).with_affine(&affine);
        Some(Self::new(Terms::Map(map), &[Some(columns), Some(rows)], axes.len()))
    }

    /// The coordinates of every voxel: easting and northing on a map, and right, front and up in a scanner. `None` for
    /// a map that has only control points or a sensor's model.
    pub fn affine(&self) -> Option<Affine> {
        Some(self.terms.affine()?.mapped(&self.indices, self.rank))
    }

    /// The unit of the coordinates, if the file names one.
    pub fn unit(&self) -> Option<&str> {
        match &*self.terms {
            Terms::Map(map) => map.unit(),
            Terms::Scanner(scanner) => scanner.unit_symbol(),
            Terms::Cell(_) => Some("Å"),
            Terms::Stage { unit, .. } => unit.as_deref(),
        }
    }

    /// The EPSG code of a map's coordinate system, if it has one.
    pub fn epsg(&self) -> Option<u16> {
        self.map()?.epsg()
    }

    pub(crate) fn map(&self) -> Option<&Map> {
        if let Terms::Map(map) = &*self.terms { Some(map) } else { None }
    }

    pub(crate) fn scanner(&self) -> Option<&Scanner> {
        if let Terms::Scanner(scanner) = &*self.terms { Some(scanner) } else { None }
    }

    pub(crate) fn cell(&self) -> Option<&Cell> {
        if let Terms::Cell(cell) = &*self.terms { Some(cell) } else { None }
    }

    /// The placement of the new array of `map`, which has `rank` axes.
    pub(crate) fn mapped(&self, map: &IndexMap, rank: usize) -> Self {
        Self { indices: self.indices.then(map), rank, ..self.clone() }
    }

    /// Whether a placement that was read from a record suits an array of `rank` axes.
    pub(crate) fn is_sound(&self, rank: usize) -> bool {
        self.rank == rank && self.indices.0.len() == self.terms.index_count() && self.indices.is_sound(rank)
    }

    /// Whether the file gave the place, and did not only leave the header's fields empty.
    pub(crate) fn is_stated(&self) -> bool {
        match &*self.terms {
            Terms::Scanner(scanner) => scanner.is_stated(),
            Terms::Cell(cell) => cell.is_stated(),
            Terms::Map(_) | Terms::Stage { .. } => true,
        }
    }

    pub(crate) fn is_of_the_kind_of(&self, other: &Self) -> bool {
        discriminant(&*self.terms) == discriminant(&*other.terms) && self.is_stated() && other.is_stated()
    }

    /// In what way the coordinate system differs from that of `other`, if both are maps and it does.
    pub(crate) fn difference_in_system(&self, other: &Self) -> Option<String> {
        self.map()?.difference_in_system(other.map()?)
    }

    /// Whether the place is in the affine alone. That of the other kinds is also in the coordinates of the axes.
    fn needs_affine(&self) -> bool {
        matches!(*self.terms, Terms::Map(_) | Terms::Scanner(_)) && self.is_stated()
    }

    /// The first voxel of `other`, and its step along each axis, in the indices of these terms.
    pub(crate) fn own_indices_of(&self, other: &Self) -> Option<([f64; 3], Vec<[f64; 3]>)> {
        let own = self.terms.affine().filter(|_| self.needs_affine())?;
        let factor = other.unit().zip(self.unit()).and_then(|(from, to)| conversion(from, to)).unwrap_or(1.0);
        let other = other.affine()?;
        let start =
            own.steps_to([0, 1, 2].map(|coordinate| other.origin[coordinate] * factor - own.origin[coordinate]));
        let steps = other.steps.iter().map(|step| own.steps_to(step.map(|number| number * factor))).collect();
        Some((start, steps))
    }

    /// The coordinate that an axis of a map or a scan runs closest to.
    pub(crate) fn line(&self, axis: usize) -> Option<Line<'_>> {
        self.indices.old_axis(axis).filter(|_| self.needs_affine())?;
        let Affine { origin, steps } = self.affine()?;
        let step = steps[axis];
        let coordinate = (0..3).max_by(|&a, &b| step[a].abs().total_cmp(&step[b].abs()))?;
        let step = affine::length(step).copysign(step[coordinate]);
        Some(Line { coordinate, origin: origin[coordinate], step, unit: self.unit() })
    }
}
