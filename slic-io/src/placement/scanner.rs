//! A NIfTI's two affines, from voxel indices to the scanner's coordinates.

use serde::{Deserialize, Serialize};

use super::Affine;
use super::affine::length;
use crate::grid::{Grid, IndexMap};
use crate::nifti_header::{unit_code, unit_symbol};
use crate::{NamedAxis, Placement};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scanner {
    /// What the quaternion and the matrix each lead to, or 0 for one that is not in use.
    pub codes: [f64; 2],
    /// The last three terms of a rotation's unit quaternion, and then a translation.
    pub quaternion: [f64; 6],
    /// The sign of the third axis, and then the voxel size. The quaternion's affine scales by these.
    pub scales: [f64; 4],
    /// Three rows of four.
    pub matrix: [f64; 12],
    /// NIfTI's code for the unit of length.
    pub unit: u8,
    /// Whether the numbers came from NIfTI-2, and so need 64 bits.
    pub is_wide: bool,
}

impl Scanner {
    /// The codes of an affine that leads to the scanner's coordinates, and of one that lines up with another file.
    const SCANNER: f64 = 1.0;
    const ALIGNED: f64 = 2.0;

    /// The header's terms for a grid whose first three axes are the file's.
    pub(crate) fn of(grid: &Grid) -> Self {
        let placement = grid.placement();
        if let Some(placement) = placement
            && let Some(scanner) = placement.scanner()
        {
            return scanner.mapped(&over_three_axes(&placement.indices));
        }
        let axes = grid.upright();
        let unit = match axes.iter().take(3).rev().find_map(NamedAxis::unit) {
            Some("pm" | "Å" | "nm" | "µm") => "µm",
            Some("m" | "km") => "m",
            _ => "mm",
        };
        let axes = [0, 1, 2].map(|axis| axes.get(axis).cloned().unwrap_or_default().in_unit(unit));
        let steps = axes.each_ref().map(|axis| axis.signed_step().unwrap_or(1.0));
        let upright = || Affine::diagonal(steps, axes.each_ref().map(|axis| axis.origin().unwrap_or(0.0)));
        let affine = placement.and_then(|placement| on_the_map(placement, steps)).unwrap_or_else(upright);
        Self::aligned(&affine, Some(unit).filter(|_| axes.iter().any(|axis| axis.unit() == Some(unit))))
    }

    /// The terms of a scanner's `affine`. The quaternion, which cannot shear, is given `at_right_angles`.
    pub(crate) fn in_millimetres(affine: &Affine, at_right_angles: &Affine) -> Self {
        let mut scanner = Self { codes: [Self::SCANNER; 2], ..Self::aligned(affine, Some("mm")) };
        scanner.set_quaternion(at_right_angles);
        scanner
    }

    /// Terms that have only a matrix.
    fn aligned(affine: &Affine, unit: Option<&str>) -> Self {
        let [i, j, k] = [0, 1, 2].map(|axis| length(affine.steps[axis]));
        Self {
            codes: [0.0, Self::ALIGNED],
            quaternion: [0.0; 6],
            scales: [1.0, i, j, k],
            matrix: affine.rows(),
            unit: unit_code(unit),
            is_wide: false,
        }
    }

    pub(super) fn is_stated(&self) -> bool {
        self.codes != [0.0; 2]
    }

    /// Whether these may be the terms that [`of`](Self::of) makes up for an image that has only a voxel size.
    pub(crate) fn may_be_made_up(&self) -> bool {
        let Affine { origin, steps } = self.affine();
        let upright = Affine::diagonal([0, 1, 2].map(|axis| steps[axis][axis].abs()), origin);
        self.codes == [0.0, Self::ALIGNED] && steps == upright.steps
    }

    pub(super) fn unit_symbol(&self) -> Option<&'static str> {
        unit_symbol(self.unit)
    }

    /// The matrix, unless only the quaternion is in use. nibabel and FSL choose so too.
    pub(crate) fn affine(&self) -> Affine {
        match self.codes {
            [quaternion, 0.0] if quaternion != 0.0 => self.quaternion_affine(),
            _ => Affine::from_rows(&self.matrix),
        }
    }

    fn quaternion_affine(&self) -> Affine {
        let [b, c, d, x, y, z] = self.quaternion;
        let a = (1.0 - b * b - c * c - d * d).max(0.0).sqrt();
        let directions = [
            [a * a + b * b - c * c - d * d, 2.0 * (b * c + a * d), 2.0 * (b * d - a * c)],
            [2.0 * (b * c - a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d + a * b)],
            [2.0 * (b * d + a * c), 2.0 * (c * d - a * b), a * a + d * d - b * b - c * c],
        ];
        let [sign, i, j, k] = self.scales;
        let sizes = [i, j, if sign < 0.0 { -k } else { k }];
        let steps = (0..3).map(|axis| directions[axis].map(|part| part * sizes[axis])).collect();
        Affine { origin: [x, y, z], steps }
    }

    /// Sets the quaternion and the scales to an affine whose axes are at right angles.
    fn set_quaternion(&mut self, affine: &Affine) {
        let sign = if affine.determinant() < 0.0 { -1.0 } else { 1.0 };
        let [i, j, k] = [0, 1, 2].map(|axis| length(affine.steps[axis]));
        let sizes = [i, j, sign * k];
        let rotation = |row: usize, column: usize| affine.steps[column][row] / sizes[column];
        let trace = rotation(0, 0) + rotation(1, 1) + rotation(2, 2);
        // This is four times the product of two of the quaternion's terms.
        let product = |first: usize, second: usize| match (first.min(second), first.max(second)) {
            (0, 0) => 1.0 + trace,
            (0, term) => rotation((term + 1) % 3, term % 3) - rotation(term % 3, (term + 1) % 3),
            (low, high) if low == high => 1.0 + 2.0 * rotation(low - 1, low - 1) - trace,
            (low, high) => rotation(low - 1, high - 1) + rotation(high - 1, low - 1),
        };
        // Dividing by the largest term loses the least. The first term, which is not stored, must not be negative.
        let largest = (0..4).max_by(|&a, &b| product(a, a).total_cmp(&product(b, b))).unwrap_or(0);
        let divisor = (2.0 * product(largest, largest).sqrt()).copysign(product(0, largest));
        let [b, c, d] = [1, 2, 3].map(|term| product(term, largest) / divisor);
        let [x, y, z] = affine.origin;
        self.quaternion = [b, c, d, x, y, z];
        self.scales = [sign, i, j, k];
    }

    /// The terms of the new array of `map`, which has three axes.
    fn mapped(&self, map: &IndexMap) -> Self {
        let mut mapped = self.clone();
        if *map == IndexMap::identity(3) {
            return mapped;
        }
        if !self.is_stated() {
            // Without an affine, viewers would centre the crop.
            mapped.codes[1] = Self::ALIGNED;
        }
        mapped.matrix = Affine::from_rows(&self.matrix).mapped(map, 3).rows();
        let by_quaternion = self.quaternion_affine().mapped(map, 3);
        let is_crop = map.0.iter().enumerate().all(|(axis, along)| along.axis == Some(axis) && along.stride == 1.0);
        if is_crop || !by_quaternion.determinant().is_normal() {
            mapped.quaternion[3..].copy_from_slice(&by_quaternion.origin);
        } else {
            mapped.set_quaternion(&by_quaternion);
        }
        mapped
    }
}

/// `map` with the indices that run along none of the first three axes given to those that are left.
fn over_three_axes(map: &IndexMap) -> IndexMap {
    let mut free = (0..3).filter(|&axis| map.old_axis(axis).is_none());
    let mut complete = map.clone();
    for along in complete.0.iter_mut().filter(|along| along.axis.is_none_or(|axis| axis >= 3)) {
        along.axis = free.next();
    }
    complete
}

/// The affine of a map over three axes, of which the one that is not on the map points up.
fn on_the_map(placement: &Placement, steps: [f64; 3]) -> Option<Affine> {
    placement.map()?;
    let mut affine = placement.affine()?;
    affine.steps.resize(3, [0.0; 3]);
    let height = (0..3).find(|&axis| placement.indices.old_axis(axis).is_none())?;
    affine.steps[height] = [0.0, 0.0, steps[height]];
    affine.determinant().is_normal().then_some(affine)
}
