//! The blur before clustering: a Gaussian one that was asked for, or room for the automatic one.

use slic_kernels::geometry::each_axis;

use super::Geometry;
use crate::{DType, Error, Mode, Options, Result};

/// The widest blur, in voxels.
const MAX_SIGMA: f64 = 1000.0;

#[derive(Clone)]
pub(crate) struct Blur {
    /// The passes of the Gaussian blur, in order: each one's axis, and its weights from the centre outwards.
    pub passes: Vec<(usize, Vec<f64>)>,
    /// Whether the survey may choose a blur.
    pub is_automatic: bool,
    /// Each axis's share of that blur. Thick slices get less, so that it is equally wide in space.
    pub shares: [f64; 3],
}

impl Blur {
    pub fn new(geometry: &Geometry, options: &Options, dtype: DType, is_automatic: bool) -> Result<Self> {
        let exact = options.mode == Mode::Exact;
        let round = |value: f64| if exact && dtype.is_single() { f64::from(value as f32) } else { value };
        let widths = options.blur_sigma();
        let sigma = geometry.per_axis("sigma", &widths, 0.0)?;
        let mut spacing = match options.given_spacing() {
            Some(spacing) if widths.0.len() == 1 => geometry.per_axis("spacing", spacing, 1.0)?,
            _ => [1.0; 3],
        };
        // Exact mode also filters axes of length 1, which changes last bits.
        let mut axes: Vec<usize> = (0..3).filter(|&axis| exact || geometry.shape[axis] > 1).collect();
        axes.sort_by_key(|&axis| geometry.order[axis]);
        if options.segment_size.is_some() {
            let unit = axes.iter().map(|&axis| spacing[axis]).fold(f64::INFINITY, f64::min);
            spacing = spacing.map(|spacing| f64::from((spacing / unit) as f32));
        }
        let mut passes = Vec::new();
        for axis in axes {
            let sigma = round(round(sigma[axis]) / round(spacing[axis]));
            if sigma > MAX_SIGMA {
                return Err(Error::option(
                    "sigma",
                    format_args!("{sigma} voxels"),
                    format_args!("at most {MAX_SIGMA}"),
                ));
            }
            let (radius, factor) = ((4.0 * sigma + 0.5) as i64, round(-0.5 / round(sigma * sigma)));
            if radius > 0 {
                let curve: Vec<f64> =
                    (-radius..=radius).map(|offset| (factor * (offset * offset) as f64).exp()).collect();
                let total = pairwise_sum(&curve);
                passes.push((axis, curve[radius as usize..].iter().map(|weight| weight / total).collect()));
            }
        }
        Ok(Self { passes, is_automatic, shares: shares(geometry, options)? })
    }

    pub fn is_none(&self) -> bool {
        self.passes.is_empty() && !self.is_automatic
    }

    /// The voxels that a block needs on either side, along each axis.
    pub fn halo(&self) -> [u32; 3] {
        let mut halo = self.shares.map(|share| u32::from(self.is_automatic && share > 0.0));
        for (axis, weights) in &self.passes {
            halo[*axis] = weights.len() as u32 - 1;
        }
        halo
    }
}

/// The squared ratio of the finest spacing to each axis's, or 0 for an axis of one voxel.
fn shares(geometry: &Geometry, options: &Options) -> Result<[f64; 3]> {
    let spacing = options.given_spacing().map_or(Ok([1.0; 3]), |spacing| geometry.per_axis("spacing", spacing, 1.0))?;
    let is_long = |axis: usize| geometry.shape[axis] > 1;
    let finest = (0..3).filter(|&axis| is_long(axis)).map(|axis| spacing[axis]).fold(f64::INFINITY, f64::min);
    // Single precision makes the ratios the same in any unit.
    let ratio = |axis: usize| f64::from((finest / spacing[axis]) as f32);
    Ok(each_axis(|axis| if is_long(axis) { ratio(axis) * ratio(axis) } else { 0.0 }))
}

/// A sum in NumPy's order.
fn pairwise_sum(values: &[f64]) -> f64 {
    if values.len() > 128 {
        let (first, second) = values.split_at(values.len() / 16 * 8);
        return pairwise_sum(first) + pairwise_sum(second);
    }
    let (rows, rest) = values.as_chunks::<8>();
    let s = rows.iter().fold([0.0; 8], |sums, row| std::array::from_fn(|i| sums[i] + row[i]));
    rest.iter().fold(((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7])), |sum, value| sum + value)
}
