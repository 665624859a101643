//! How a job fits its memory: whole, or by slabs of what depth. Planning allocates nothing.

use slic_kernels::connect::adopt::{MEDIUM, TINY};
use slic_kernels::range::RANKS;
use slic_kernels::rank::CHUNK;

use crate::error::Bytes;
use crate::geometry::Geometry;
use crate::layout::Layout;
use crate::{DType, Error, ErrorKind, IntensityRange, Merge, Mode, Options, Result};

/// Kernels index a slab with 31 bits, and need a little room above its last voxel.
const MAX_SLAB_VOXELS: u64 = (1 << 31) - (1 << 20);
/// Slabs are read in multiples of this many planes, which is the depth of a tile.
pub(crate) const GRAIN: u32 = 8;
/// Larger reads than this gain nothing.
const AMPLE_READ_VOXELS: u64 = 1 << 27;
/// Labels pass between a GPU and a file in at least this many at a time.
pub(crate) const BOUNCE_LABELS: u64 = 1 << 20;

/// What a job's memory depends on.
#[derive(Clone, Copy)]
pub(crate) struct Demand<'a> {
    pub geometry: &'a Geometry,
    pub layout: &'a Layout,
    pub options: &'a Options,
    pub dtype: DType,
    /// The blur's radius along the slab axis, if there is a blur.
    pub halo: Option<u32>,
    /// Bytes for each voxel in the buffers that the image and the mask pass through.
    pub staging: u64,
    pub masked: bool,
    /// Whether the kernels run as they do on a GPU.
    pub grid: bool,
    /// What the sources and the sink hold.
    pub fixed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    /// Planes of the image that are read and assigned at a time.
    pub chunk: u32,
    /// Planes of labels that are connected at a time.
    pub window: u32,
    /// Whether all is in memory at once.
    pub whole: bool,
    pub bytes: u64,
}

/// How much memory a job may take.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Budget {
    /// The engine's limit.
    Limit(u64),
    /// What the device has free.
    Free(u64),
}

impl Budget {
    /// Allows a job by slabs to pass its limit by a fifth, for what only its data could tell.
    pub fn allow_extra(self, plan: Plan, bytes: u64) -> Result<()> {
        match self {
            Self::Limit(limit) if !plan.whole && bytes > limit / 5 => {
                Err(too_small(limit, 5 * bytes, "the mask has very many separate specks"))
            }
            _ => Ok(()),
        }
    }
}

fn too_small(limit: u64, least: u64, remark: &str) -> Error {
    let (limit, least) = (Bytes(limit), Bytes(least));
    let message = format!("the memory limit of {limit} is too small: the smallest that would do is {least} ({remark})");
    Error::new(ErrorKind::OutOfMemory, message)
}

impl Demand<'_> {
    fn sized(&self, chunk: u32, window: u32, whole: bool) -> Plan {
        let Self { geometry, layout, options, .. } = *self;
        let (channels, plane, exact) = (u64::from(geometry.channels), geometry.plane(), options.mode == Mode::Exact);
        let real = if exact && !self.dtype.is_single() { 8 } else { 4 };
        let (centres, cells) = (layout.centres as u64, layout.cells.dims.voxels() as u64);
        let similar = options.merge == Merge::Similar;

        let per_centre = 16 + 4 * real + channels * real + if exact { 24 } else { 8 * (4 + channels) };
        let mut bytes = self.fixed + centres * per_centre + cells * 4;
        bytes += u64::from(options.slic_zero) * centres * (8 + 4 * channels);
        bytes += u64::from(similar || !options.enforce_connectivity) * (centres + cells) * 4;
        bytes += u64::from(similar) * (centres + cells) * (40 + 12 * channels);
        if let IntensityRange::Percentiles(..) = options.range {
            // The histograms, and their copy on the host.
            bytes += (16 * RANKS as u64) << self.dtype.digit_bits();
        }
        // The mask's census, the seeds made of it, and the tables of weak labels.
        bytes += u64::from(self.masked) * (centres * 160 + geometry.voxels() / 32);

        let read = u64::from(geometry.shape[0].min(chunk + 2 * self.halo.unwrap_or(0))) * plane;
        let features = channels * real * if self.halo.is_some() { 2 } else { 1 };
        bytes += read * (self.staging * if whole { 1 } else { 2 } + features + 2 * u64::from(self.masked));

        let held = u64::from(window) * plane;
        bytes += 8 * held + 4 * (held / CHUNK as u64 + 1);
        if similar {
            bytes += held * (12 + 8 * channels);
        } else if options.enforce_connectivity {
            bytes += 4 * (held / u64::from(layout.max_size).max(1)) + u64::from(exact && self.masked) * 4 * held;
            bytes += u64::from(self.grid) * 4 * (held + held / u64::from(TINY) + held / u64::from(MEDIUM));
        }
        Plan { chunk, window, whole, bytes }
    }

    pub fn whole(&self) -> Option<Plan> {
        let depth = self.geometry.shape[0];
        (self.geometry.voxels() <= MAX_SLAB_VOXELS).then(|| self.sized(depth, depth, true))
    }

    /// The plan by slabs that has `spare` more planes than the least.
    fn slabs(&self, spare: u32) -> Option<Plan> {
        let (depth, plane) = (self.geometry.shape[0], self.geometry.plane());
        // A cluster spans at most 4W + 1 planes. With two more, every window settles at least one plane.
        let least = if self.options.enforce_connectivity { 4 * self.layout.scale.window[0] + 3 } else { 2 };
        let chunk = (spare / 4).min((AMPLE_READ_VOXELS / plane) as u32) / GRAIN * GRAIN + GRAIN;
        let window = (least.max(GRAIN) + spare).min(depth);
        let deepest = window.max(depth.min(chunk + 2 * self.halo.unwrap_or(0)));
        (u64::from(deepest) * plane <= MAX_SLAB_VOXELS).then(|| self.sized(chunk, window, false))
    }

    pub fn plan(&self, budget: Budget) -> Result<Plan> {
        let (Budget::Limit(bytes) | Budget::Free(bytes)) = budget;
        let fits = |plan: &Plan| plan.bytes <= bytes;
        if let Some(plan) = self.whole().filter(fits) {
            return Ok(plan);
        }
        let smallest = self.slabs(0).filter(|_| self.options.mode == Mode::Fast);
        let Some(mut plan) = smallest.filter(fits) else {
            return Err(self.refusal(budget, smallest.into_iter().chain(self.whole()).map(|plan| plan.bytes).min()));
        };
        let mut spare = 0;
        for bit in (0..=self.geometry.shape[0].ilog2()).rev() {
            if let Some(larger) = self.slabs(spare | 1 << bit).filter(fits) {
                (plan, spare) = (larger, spare | 1 << bit);
            }
        }
        Ok(plan)
    }

    fn refusal(&self, budget: Budget, least: Option<u64>) -> Error {
        let cure = match self.options.mode {
            Mode::Exact => "exact mode cannot run by slabs, but fast mode can",
            _ => "smaller segments need less",
        };
        match (least, budget) {
            (None, _) => {
                Error::input(format!("the job must hold more than 2^31 voxels at once, which is the limit; {cure}"))
            }
            (Some(least), Budget::Limit(limit)) => too_small(limit, least, cure),
            (Some(least), Budget::Free(free)) => {
                let (least, free) = (Bytes(least), Bytes(free));
                let message = format!(
                    "the job needs {least} of memory, but {free} is free; free some or use another device ({cure})"
                );
                Error::new(ErrorKind::OutOfMemory, message)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(shape: [usize; 3], options: &Options, limit: u64) -> Result<Plan> {
        let geometry = &Geometry::new(&shape, None)?;
        let layout = &Layout::new(geometry, options, None, None)?;
        let demand = Demand {
            geometry,
            layout,
            options,
            dtype: DType::U16,
            halo: None,
            staging: 2,
            masked: false,
            grid: true,
            fixed: 0,
        };
        demand.plan(Budget::Limit(limit))
    }

    const SYNCHROTRON: [usize; 3] = [2160, 2560, 2560];

    #[test]
    fn fourteen_billion_voxels_run_by_slabs_within_any_limit_that_is_accepted() {
        for gibibytes in [8, 16, 80, 4096] {
            let plan = plan(SYNCHROTRON, &Options::new().segment_size(10.0), gibibytes << 30).unwrap();
            assert!(!plan.whole && plan.bytes <= gibibytes << 30, "{plan:?}");
            assert!(plan.window >= 43 && u64::from(plan.window) * 2560 * 2560 < 1 << 31, "{plan:?}");
            assert!(plan.chunk.is_multiple_of(GRAIN));
        }
    }

    #[test]
    fn a_refusal_names_the_smallest_limit() {
        let options = Options::new().segment_size(10.0);
        let message = plan(SYNCHROTRON, &options, 1 << 30).unwrap_err().to_string();
        let least: u64 = message.split("would do is ").nth(1).unwrap().split("MiB").next().unwrap().parse().unwrap();
        assert!(plan(SYNCHROTRON, &options, least << 20).is_ok());
        assert!(plan(SYNCHROTRON, &options, (least - 1) << 20).is_err());
    }

    #[test]
    fn exact_mode_and_too_many_labels_are_refused() {
        let exact = plan(SYNCHROTRON, &Options::new().mode(Mode::Exact), u64::MAX).unwrap_err();
        assert!(exact.to_string().contains("exact mode cannot run by slabs"), "{exact}");
        let labels = plan(SYNCHROTRON, &Options::new().segment_size(1.0), u64::MAX).unwrap_err();
        assert!(labels.to_string().contains("14155776000 labels"), "{labels}");
    }
}
