//! A block's features. They are made a slab at a time, and kept whole where there is room.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::features::Features;
use slic_kernels::geometry::Area;
use slic_kernels::samples::Mask;

use super::keep::Content;
use super::part::Body;
use super::segment::Stage;
use super::work::Work;
use crate::Result;
use crate::drivers::slabs::feed::slabs;
use crate::plan::{Block, Ending};
use crate::stages::Context;
use crate::stages::features::{FeatureMaker, Prepared};

/// The scratch of a slab, in bytes. The CPU's is small enough to last from task to task, and so needs no new pages.
const THREAD_SLAB_BYTES: u64 = 1 << 26;
const GPU_SLAB_BYTES: u64 = 1 << 29;
/// A slab's depth is a multiple of that of the CPU's tiles where it can be.
const SLAB_GRAIN: u32 = 16;

impl Work<'_> {
    /// The block's core in slabs, whose scratch has so many bytes for each voxel of a slab and its halo.
    pub fn slabs(&self, halo: [u32; 3], voxel_bytes: usize) -> impl Iterator<Item = Block> {
        let stream = &self.runtime.stream;
        let Block { core, held } = self.block(halo);
        let wanted = if stream.has_grid() { GPU_SLAB_BYTES } else { THREAD_SLAB_BYTES * stream.cpu.threads() as u64 };
        let bytes = wanted.min(self.runtime.pool.room(stream) / 2);
        let planes = bytes / (u64::from(held.dims.plane()) * voxel_bytes as u64);
        // A slab that is thinner than its halo would spend most of its time on that.
        let depth = (planes.min(u32::MAX.into()) as u32).saturating_sub(2 * halo[0]).max(2 * halo[0]).max(1);
        let depth = if depth > SLAB_GRAIN { depth - depth % SLAB_GRAIN } else { depth };
        let slab = move |planes| Block::new(&self.grid.geometry, core.with(0, planes), halo);
        slabs(core.along(0), depth.min(core.dims.0[0])).map(slab)
    }
}

/// The most voxels that any of some slabs holds.
pub(super) fn most_voxels(slabs: &[Block]) -> usize {
    slabs.iter().map(|slab| slab.held.voxels()).fold(0, usize::max)
}

impl Stage<'_, '_> {
    /// Shows `visit` the features of the block's core, a slab at a time, with the range of its voxels in the core.
    fn make_features(&self, mut visit: impl FnMut(Prepared<f32>, Range<usize>) -> Result<()>) -> Result<()> {
        let task = self.context.task;
        let blurs = self.facts().blur > 0.0 || !task.blur.passes.is_empty();
        let halo = if blurs { task.blur.halo() } else { [0; 3] };
        self.with_samples(|samples| {
            let voxel_bytes = task.channels() * (task.dtype.size() + 2 * size_of::<f32>()) + 4;
            let slabs = Vec::from_iter(self.work.slabs(halo, voxel_bytes));
            let maker = FeatureMaker::fast(self.context, &[self.facts()], most_voxels(&slabs), false)?;
            let scratch = samples.scratch(most_voxels(&slabs), blurs)?;
            for slab in slabs {
                let features = maker.make(slab, samples.of(&scratch, slab.held)?)?;
                let first = self.work.core().voxel(slab.core.origin) as usize;
                visit(features, first..first + slab.core.voxels())?;
            }
            Ok(())
        })
    }

    fn describe_features(&self, body: &mut Body) -> Prepared<f32> {
        let task = self.context.task;
        let area = self.work.core();
        let voxels = area.voxels();
        let features =
            Features { values: body.array(voxels * task.channels()), voxels, channels: task.geometry.channels };
        Prepared { area, features, mask: Mask(body.array(if task.masked { voxels } else { 0 })) }
    }

    /// Makes the features of the core and keeps them, if there is room.
    fn keep_features(&self) -> Result<Option<Buf<u64>>> {
        let Context { stream, task, .. } = self.context;
        let Some(buffer) = self.work.room_to_keep(Body::len(|body| self.describe_features(body)))? else {
            return Ok(None);
        };
        let words = buffer.words;
        let whole = Body::over(words, |body| self.describe_features(body));
        self.make_features(|slab, voxels| {
            for channel in 0..task.channels() {
                let of = |all: Features<f32>, first: usize| all.values.part(channel * all.voxels + first, voxels.len());
                stream.copy(of(slab.features, 0), of(whole.features, voxels.start))?;
            }
            stream.copy(slab.mask.0, whole.mask.part(voxels.start, voxels.len()).0)
        })?;
        self.work.keep(self.ticket(), Content::Features, buffer)?;
        if task.recipe().ending != Ending::Refine {
            self.give_up_chunks();
        }
        Ok(Some(words))
    }

    /// Shows `visit` the features of the block's core in one or more slabs, each with the range of its voxels in the
    /// core. Unless this `is_last` pass to need them, they are kept.
    pub fn each_slab(
        &self,
        is_last: bool,
        mut visit: impl FnMut(Prepared<f32>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut kept = self.work.kept(self.ticket(), Content::Features);
        if is_last {
            self.work.give_up(self.ticket(), Content::Features);
        } else if kept.is_none() {
            kept = self.keep_features()?;
        }
        match kept {
            Some(words) => visit(Body::over(words, |body| self.describe_features(body)), 0..self.work.core().voxels()),
            None => self.make_features(visit),
        }
    }

    /// Shows `visit` the features of an area that the block holds, before the blur.
    pub fn with_sharp_features<R>(&self, area: Area, visit: impl FnOnce(Features<f32>) -> Result<R>) -> Result<R> {
        self.with_samples(|samples| {
            let maker = FeatureMaker::fast(self.context, &[self.facts()], area.voxels(), false)?;
            let scratch = samples.scratch(area.voxels(), area != self.work.core())?;
            visit(maker.make_sharp(area, samples.of(&scratch, area)?)?.features)
        })
    }
}
