//! Principal axes, from the second moments.

use nalgebra::{Matrix2, Matrix3};
use rayon::prelude::*;
use slic_kernels::Buf;
use slic_kernels::regions::shape::{Covary, MomentTable, PAIRS};

use super::{elements_mut, fetch, zeros};
use crate::Result;
use crate::runtime::{Arena, Stream};
use crate::values::regions::PrincipalAxes;

pub(crate) struct AxesScratch {
    covariances: Buf<f64>,
}

impl AxesScratch {
    pub fn new(arena: &mut Arena, regions: usize) -> Self {
        Self { covariances: arena.buffer(regions * PAIRS.len()) }
    }

    pub fn result_bytes(regions: usize, axes: usize) -> usize {
        regions * (axes + axes * axes) * size_of::<f64>()
    }

    pub fn finish(&self, stream: &Stream, table: MomentTable, axes: usize) -> Result<PrincipalAxes> {
        stream.map(Covary { table, covariances: self.covariances })?;
        let rows = self.covariances.len() / PAIRS.len();
        let (mut lengths, mut directions) = (zeros(stream, (rows, axes))?, zeros(stream, (rows, axes, axes))?);
        let mut decompose_all = |covariances: &[f64]| {
            let regions = (
                covariances.par_chunks(PAIRS.len()),
                elements_mut(&mut lengths).par_chunks_mut(axes),
                elements_mut(&mut directions).par_chunks_mut(axes * axes),
            );
            stream.cpu.install(|| {
                (regions.into_par_iter().with_min_len(256))
                    .for_each(|(covariance, lengths, directions)| decompose(covariance, lengths, directions));
            });
        };
        if stream.bus().in_place(self.covariances, &mut decompose_all).is_none() {
            decompose_all(elements_mut(&mut fetch(stream, self.covariances, self.covariances.len())?));
        }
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
