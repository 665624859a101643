//! Affine maps from indices to coordinates.

use crate::grid::IndexMap;

/// Where each voxel of an array lies, as [`Placement::affine`](crate::Placement::affine) gives it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Affine {
    /// X, Y and Z of the centre of the first voxel.
    pub origin: [f64; 3],
    /// What one index along each axis adds to those. It is zero for an axis that is not in space.
    pub steps: Vec<[f64; 3]>,
}

impl Affine {
    /// X, Y and Z at an index for each axis. Whole indices are the centres of voxels.
    pub fn position(&self, indices: &[f64]) -> [f64; 3] {
        let moves =
            |coordinate: usize| self.steps.iter().zip(indices).map(move |(step, index)| step[coordinate] * index);
        [0, 1, 2].map(|coordinate| self.origin[coordinate] + moves(coordinate).sum::<f64>())
    }

    /// One that only scales and shifts each of three axes.
    pub(crate) fn diagonal([i, j, k]: [f64; 3], origin: [f64; 3]) -> Self {
        Self { origin, steps: vec![[i, 0.0, 0.0], [0.0, j, 0.0], [0.0, 0.0, k]] }
    }

    /// From three rows of four, as NIfTI has them.
    pub(crate) fn from_rows(rows: &[f64; 12]) -> Self {
        let column = |column: usize| [0, 1, 2].map(|row| rows[4 * row + column]);
        Self { origin: column(3), steps: (0..3).map(column).collect() }
    }

    /// Three rows of four, for the first three axes.
    pub(crate) fn rows(&self) -> [f64; 12] {
        std::array::from_fn(|at| if at % 4 == 3 { self.origin[at / 4] } else { self.steps[at % 4][at / 4] })
    }

    /// The affine of the new array of `map`, which has `rank` axes.
    pub(crate) fn mapped(&self, map: &IndexMap, rank: usize) -> Self {
        let starts: Vec<_> = map.0.iter().map(|along| along.start).collect();
        let step =
            |axis| map.old_axis(axis).map_or([0.0; 3], |old| self.steps[old].map(|step| step * map.0[old].stride));
        Self { origin: self.position(&starts), steps: (0..rank).map(step).collect() }
    }

    /// The volume of a voxel of the first three axes, which is negative if they are left-handed.
    pub(crate) fn determinant(&self) -> f64 {
        dot(self.steps[0], cross(self.steps[1], self.steps[2]))
    }

    /// How many steps along each of the first three axes add up to `vector`.
    pub(crate) fn steps_to(&self, vector: [f64; 3]) -> [f64; 3] {
        let normal = |axis: usize| cross(self.steps[(axis + 1) % 3], self.steps[(axis + 2) % 3]);
        [0, 1, 2].map(|axis| dot(vector, normal(axis)) / self.determinant())
    }

    /// Whether all numbers agree to within the rounding of a 32-bit float.
    pub(crate) fn is_near(&self, other: &Self) -> bool {
        let scale = self.steps.iter().map(|&step| length(step)).fold(0.0, f64::max);
        let is_near = |own: &[f64; 3], other: &[f64; 3]| {
            own.iter().zip(other).all(|(own, other)| (own - other).abs() <= 1e-5 * scale + 1e-6 * own.abs())
        };
        is_near(&self.origin, &other.origin)
            && self.steps.iter().zip(&other.steps).all(|(own, other)| is_near(own, other))
    }
}

pub(crate) fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(crate) fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub(crate) fn length(vector: [f64; 3]) -> f64 {
    vector[0].hypot(vector[1]).hypot(vector[2])
}
