//! Histograms of oriented gradients.

use std::f64::consts::TAU;

use ndarray::Array2;
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_key::SumByKey;
use slic_kernels::regions::gradient::{Field, HALF_TURN, Histograms, Orientations, Steepest, Unscale};
use slic_kernels::regions::intensity::is_narrow;
use slic_kernels::samples::{Kind, Samples};

use super::fetch;
use crate::plan::RegionTask;
use crate::runtime::{Arena, Stream};
use crate::{Error, Result};

pub(crate) const HALO: [u32; 3] = [0, 1, 1];
const MAX_BINS: usize = 4096;

pub(crate) fn check_bins(bins: usize) -> Result<usize> {
    match bins {
        1..=MAX_BINS => Ok(bins),
        _ => Err(Error::option("bins", bins, format_args!("from 1 to {MAX_BINS}"))),
    }
}

/// The cotangent of a bin's edge. It is exact at the eighths of a turn, the only edges that a gradient can lie on.
fn cotangent(edge: usize, bins: usize) -> f64 {
    if (8 * edge).is_multiple_of(bins) {
        [1.0, 0.0, -1.0, HALF_TURN][8 * edge / bins - 1]
    } else {
        (TAU * edge as f64 / bins as f64).tan().recip()
    }
}

pub(crate) struct HistogramSums(Histograms);

impl HistogramSums {
    pub fn new(arena: &mut Arena, task: &RegionTask, kind: Kind, regions: usize, bins: usize) -> Self {
        // A length has one bit more than a component, and is rounded as an `f64`.
        let precision = (63 - task.frame.wide_voxels().next_power_of_two().ilog2()).min(50);
        let (totals, peaks) = (arena.buffer(regions * bins), arena.buffer_if(!is_narrow(kind), regions));
        Self(Histograms { kind, peaks, precision, bins: bins as u32, edges: arena.buffer(bins / 2), totals })
    }

    pub fn result_bytes(regions: usize, bins: usize) -> usize {
        regions * bins * size_of::<f64>()
    }

    pub fn clear(&self, stream: &Stream) -> Result<()> {
        let (Histograms { totals, peaks, edges, .. }, bins) = (self.0, self.0.bins as usize);
        stream.bus().write_all((1..=bins / 2).map(|edge| cotangent(edge, bins)), edges)?;
        stream.fill(totals, 0)?;
        stream.fill(peaks, 0)
    }

    /// Whether all blocks must add their peaks before any adds its gradients.
    pub fn needs_peaks(&self) -> bool {
        !self.0.peaks.is_empty()
    }

    pub fn add_peaks(&self, stream: &Stream, rows: Rows, samples: Samples) -> Result<()> {
        stream.run(Steepest { field: Field { rows, samples }, peaks: self.0.peaks })
    }

    pub fn add_gradients(&self, stream: &Stream, rows: Rows, samples: Samples) -> Result<()> {
        stream.run(SumByKey::new(Orientations { field: Field { rows, samples }, histograms: self.0 }))
    }

    pub fn finish(&self, stream: &Stream) -> Result<Array2<f64>> {
        let (totals, bins) = (self.0.totals, self.0.bins as usize);
        stream.map(Unscale(self.0))?;
        fetch(stream, totals.cast(), (totals.len() / bins, bins))
    }
}
