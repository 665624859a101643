//! Histograms of oriented gradients.

use std::f64::consts::TAU;

use ndarray::Array2;
use slic_kernels::Buf;
use slic_kernels::regions::gradient::{Field, HALF_TURN, Orientations, Steepest, Unscale};
use slic_kernels::regions::intensity::is_narrow;
use slic_kernels::regions::poll::Poll;
use slic_kernels::regions::tile::Tiling;

use super::Regions;
use crate::{Error, Input, Result};

const MAX_BINS: usize = 4096;

/// The cotangent of a bin's edge. It is exact at the eighths of a turn, the only edges that a gradient can lie on.
fn cotangent(edge: usize, bins: usize) -> f64 {
    if (8 * edge).is_multiple_of(bins) {
        [1.0, 0.0, -1.0, HALF_TURN][8 * edge / bins - 1]
    } else {
        (TAU * edge as f64 / bins as f64).tan().recip()
    }
}

impl Regions<'_> {
    /// Each region's histogram of gradient directions, weighted by the gradients' lengths.
    ///
    /// The gradient is the 3×3 Sobel operator's over the last two spatial axes, with the image's edges repeated. Of
    /// several channels the longest counts, and one that is not finite is left out. Bin `k` holds the angles from
    /// `k / bins` of a turn up to but without `(k + 1) / bins`, from the last axis towards the one before it. Spacing
    /// plays no part.
    pub fn gradient_histograms<'b>(&mut self, image: impl Into<Input<'b>>, bins: usize) -> Result<Array2<f64>> {
        if !(1..=MAX_BINS).contains(&bins) {
            return Err(Error::option("the number of bins", bins, format_args!("from 1 to {MAX_BINS}")));
        }
        let (field, rows) = (Field { rows: self.rows, samples: self.bring(image.into())? }, self.len());
        let (stream, dims) = (self.work.stream(), self.rows.dims);
        if rows == 0 {
            return Ok(Array2::zeros((0, bins)));
        }
        let (totals, mut peaks) = (self.work.filled("region sums", rows * bins, 0)?, Buf::EMPTY);
        if !is_narrow(field.samples.kind) {
            peaks = self.work.filled("region extremes", rows, 0)?;
            stream.run(Steepest { field, peaks })?;
        }
        let edges = self.work.buffer("region reals", bins / 2)?;
        stream.bus().write(&Vec::from_iter((1..=bins / 2).map(|edge| cotangent(edge, bins))), edges)?;
        // A length has one bit more than a component, and is rounded as an `f64`.
        let precision = (63 - dims.voxels().next_power_of_two().ilog2()).min(50);
        let ballot = Orientations { field, peaks, precision, bins: bins as u32, edges, totals };
        stream.run(Poll { ballot, tiling: Tiling::new(dims) })?;
        stream.map(Unscale(ballot))?;
        self.work.fetch(totals.cast(), (rows, bins))
    }
}
