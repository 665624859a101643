//! Principal axes, from the second moments.

use nalgebra::{Matrix2, Matrix3};
use ndarray::{Array2, Array3, ArrayView2, ArrayView3};
use rayon::prelude::*;
use slic_kernels::regions::shape::{Covary, PAIRS};

use super::Regions;
use super::workspace::elements_mut;
use crate::Result;

/// The axes of the ellipse or ellipsoid that has each region's second moments, the longest first. It comes from
/// [`Regions::principal_axes`].
#[derive(Clone, Debug, PartialEq)]
pub struct PrincipalAxes {
    lengths: Array2<f64>,
    directions: Array3<f64>,
}

impl PrincipalAxes {
    /// The full lengths in the spacing's unit. The first is scikit-image's `axis_major_length`, and the last its
    /// `axis_minor_length`.
    pub fn lengths(&self) -> ArrayView2<'_, f64> {
        self.lengths.view()
    }

    /// The unit vector of each length, indexed by row, principal axis and array axis. Its largest component is
    /// positive.
    pub fn directions(&self) -> ArrayView3<'_, f64> {
        self.directions.view()
    }
}

impl Regions<'_> {
    /// Finds each region's principal axes. They are NaN for a region whose size times the square of its box's longest
    /// side reaches 2⁶⁴, which takes a side of more than 90,000 voxels.
    pub fn principal_axes(&mut self) -> Result<PrincipalAxes> {
        let (records, rows, axes) = (self.moments()?, self.len(), self.shape.len());
        let covariances = self.work.buffer("region reals", rows * PAIRS.len())?;
        self.work.stream().map(Covary { records, covariances })?;
        let mut covariances = self.work.fetch(covariances, rows * PAIRS.len())?;
        let (mut lengths, mut directions) = (self.work.zeros((rows, axes))?, self.work.zeros((rows, axes, axes))?);
        let regions = (
            elements_mut(&mut covariances).par_chunks(PAIRS.len()),
            elements_mut(&mut lengths).par_chunks_mut(axes),
            elements_mut(&mut directions).par_chunks_mut(axes * axes),
        );
        self.work.stream().cpu.install(|| {
            (regions.into_par_iter().with_min_len(256))
                .for_each(|(covariance, lengths, directions)| decompose(covariance, lengths, directions));
        });
        Ok(PrincipalAxes { lengths, directions })
    }
}

fn decompose(covariance: &[f64], lengths: &mut [f64], directions: &mut [f64]) {
    if covariance[0].is_nan() {
        lengths.fill(f64::NAN);
        return directions.fill(f64::NAN);
    }
    let mut matrix = Matrix3::zeros();
    for (&[a, b], &value) in PAIRS.iter().zip(covariance) {
        (matrix[(a, b)], matrix[(b, a)]) = (value, value);
    }
    if lengths.len() == 2 {
        let eigen = Matrix2::from(matrix.fixed_view::<2, 2>(1, 1)).symmetric_eigen();
        arrange::<2>(eigen.eigenvalues.into(), eigen.eigenvectors.into(), lengths, directions);
    } else {
        let eigen = matrix.symmetric_eigen();
        arrange::<3>(eigen.eigenvalues.into(), eigen.eigenvectors.into(), lengths, directions);
    }
}

fn arrange<const N: usize>(variances: [f64; N], vectors: [[f64; N]; N], lengths: &mut [f64], directions: &mut [f64]) {
    let mut order: [usize; N] = std::array::from_fn(|axis| axis);
    order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
    for ((axis, length), direction) in order.into_iter().zip(lengths).zip(directions.as_chunks_mut().0) {
        // Along a semi-axis a, a solid ellipsoid in N dimensions has the variance a² / (N + 2).
        *length = 2.0 * (variances[axis].max(0.0) * (N + 2) as f64).sqrt();
        let largest = vectors[axis].into_iter().fold(0.0, |a: f64, b| if b.abs() > a.abs() { b } else { a });
        *direction = vectors[axis].map(|component| component * largest.signum() + 0.0);
    }
}
