//! Chooses the kernel that gives each voxel its nearest centre. All give the same labels.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::assign::{Assign, Assignment};
use slic_kernels::centres::Centres;
use slic_kernels::geometry::{Area, each_axis};
use slic_kernels::metric::Metric;
use slic_kernels::pruned::{AssignPruned, MAX_CHANNELS, Pruning, Tiling};
use slic_kernels::real::Real;
use slic_kernels::spectra::AssignSpectra;
use slic_kernels::update::Sums;

use super::Context;
use super::centres::Clusters;
use super::features::Prepared;
use crate::plan::{Plan, Seeding};
use crate::runtime::{Arena, Lease, Stream};
use crate::twins::Vectors;
use crate::{Result, Stage};

/// A job with fewer voxels cannot fill a GPU, and would only wait longer for its kernels to compile.
const LARGE_VOXELS: u64 = 1 << 20;
/// The samples that one of the CPU's threads assigns in a fifth of a second or so.
const THREAD_SAMPLES: usize = 1 << 23;
/// The depth of the CPU's tiles in a volume.
const TILE_PLANES: usize = 16;

/// The tiling of a job that the pruned assignment can run.
fn tiling(Plan { task, layout, grid }: Plan<'_>) -> Option<Tiling> {
    let (geometry, channels) = (&task.geometry, task.channels());
    let flat = geometry.shape[1] == 1;
    let has_kernel = match task.is_exact() {
        false => channels <= MAX_CHANNELS,
        true => !task.dtype.is_single() && matches!(channels, 1 | 3),
    };
    // The kernel for flat images leaves out y, along which exact mode counts a given seed's fraction.
    let off_plane = task.is_exact() && flat && geometry.spatial.len() == 3 && matches!(layout.seeding, Seeding::Given);
    (grid && has_kernel && !task.options.slic_zero && !off_plane).then_some(Tiling::new(flat))
}

/// Room for the pruned assignment's boxes of the whole image. Without it they are made anew in every step.
pub(crate) struct KeptBoxes(Buf<u32>);

impl KeptBoxes {
    pub fn new(arena: &mut Arena, plan: Plan<'_>) -> Self {
        let (image, channels) = (plan.task.geometry.dims(), plan.task.channels());
        let tiling = tiling(plan).filter(|tiling| tiling.pays(image, plan.layout.scale.gap));
        Self(arena.buffer(tiling.map_or(0, |tiling| tiling.box_words(image, channels))))
    }
}

pub(super) struct BoxCache {
    room: Lease<KeptBoxes>,
    /// The boxes of the planes before this one are there.
    end: u32,
    /// The weight of colour that they were cut for.
    colour_weight: f32,
}

impl BoxCache {
    /// Notes that some planes are assigned, and says whether their boxes were there before.
    fn visit(&mut self, planes: Range<u32>, colour_weight: f32) -> bool {
        if colour_weight != self.colour_weight {
            self.colour_weight = colour_weight;
            self.end = 0;
        }
        let were_there = planes.end <= self.end;
        if planes.start <= self.end {
            self.end = self.end.max(planes.end);
        }
        were_there
    }
}

/// The centres that an assignment chooses from.
#[derive(Clone, Copy)]
pub(super) struct Listed {
    pub heads: Buf<u32>,
    /// What they multiply squared differences of colour by, unless SLICO gives each its own weight.
    pub colour_weight: f32,
}

impl<M: Metric<T: Vectors>> Clusters<'_, M> {
    /// Keeps boxes from step to step. Each step must then visit whole planes of the image, in order.
    pub fn keep_boxes(&mut self) -> Result<()> {
        let room = self.context.runtime.lease(|arena| KeptBoxes::new(arena, self.context.plan()))?;
        self.boxes.replace(Some(BoxCache { room, end: 0, colour_weight: 0.0 }));
        Ok(())
    }

    /// Gives their room to the later stages, whose needs may go beyond the plan.
    pub(super) fn drop_boxes(&self) {
        self.boxes.take();
    }

    /// Whether to use a kernel other than the general one, given whether it is faster in a large job.
    pub(super) fn takes_shortcut(&self, pays: bool) -> bool {
        let Context { stream, task, .. } = self.context;
        let is_large = task.geometry.voxels() * u64::from(stream.frames()) >= LARGE_VOXELS;
        stream.tuning.prune.unwrap_or(pays && (is_large || !stream.has_grid()))
    }

    fn pruning(&self, area: Area, colour_weight: f32) -> Option<(Tiling, Pruning)> {
        let (plan, stream) = (self.context.plan(), self.context.stream);
        // Only the commonest of its kernels take a layout for each frame.
        let has_kernel = self.context.own_layouts.is_empty() || matches!(plan.task.channels(), 1 | 3);
        let mut tiling = tiling(plan).filter(|_| has_kernel)?;
        tiling.few_patches = stream.tuning.few_patches.unwrap_or(tiling.few_patches / stream.frames() as usize);
        // The search looks as far beyond a window as rounding can take one, and a window may fall as far short.
        let covered = each_axis(|axis| 2 * i64::from(plan.layout.reach()[axis]) - i64::from(self.search.far[axis]));
        let mut pruning = Pruning::new(&self.metric, colour_weight, covered.map(|reach| reach as i32), tiling)?;
        if colour_weight > 0.0 {
            pruning.colour_weights = self.colour_weights;
        }
        let gap = plan.layout.scale.gap;
        if !self.takes_shortcut(tiling.pays(area.dims, gap) && (M::EXACT || pruning.resolves(gap))) {
            return None;
        }
        Some(self.with_kept_boxes(area, colour_weight, tiling, pruning).unwrap_or((tiling, pruning)))
    }

    fn with_kept_boxes(
        &self,
        area: Area,
        colour_weight: f32,
        tiling: Tiling,
        mut pruning: Pruning,
    ) -> Option<(Tiling, Pruning)> {
        let Context { task, layout, .. } = self.context;
        let mut cache = self.boxes.borrow_mut();
        let cache = cache.as_mut().filter(|cache| !cache.room.0.is_empty())?;
        let image = task.geometry.dims();
        let planes = area.along(0);
        // A first step without colour runs just ahead of the others, whose boxes are cut for another weight.
        if area.dims.0 != image.0 && colour_weight == 0.0 {
            return None;
        }
        let (tiling, first) = tiling.of_planes(image, planes.clone(), task.channels())?;
        pruning.boxes = cache.room.0.part(first, cache.room.0.len() - first);
        pruning.reuse = cache.visit(planes.clone(), colour_weight);
        if planes.start > 0 {
            // A reference of the first planes may lie where this step has concluded, and so have moved once too often.
            pruning.referring_from = layout.reach()[0] + layout.cells.edge(0);
        }
        Some((tiling, pruning))
    }

    /// Gives each voxel the nearest of the listed centres.
    pub(super) fn assign(&self, listed: Listed, prepared: Prepared<M::T>, labels: Buf<u32>, sums: Sums) -> Result<()> {
        let Context { stream, monitor, .. } = self.context;
        let Prepared { area, features, .. } = prepared;
        if stream.has_grid() {
            return self.launch(listed, prepared, labels, sums);
        }
        // The CPU takes a large area in parts, between which the job can be cancelled.
        let plane = area.dims.plane() as usize;
        let samples = if stream.tuning.short_launches { 1 } else { THREAD_SAMPLES * stream.cpu.threads() };
        let depth = samples.div_ceil(plane * features.channels as usize).next_multiple_of(TILE_PLANES);
        let planes = area.along(0);
        for start in planes.clone().step_by(depth) {
            if start > planes.start {
                monitor.pulse(Stage::Assign)?;
            }
            let part = prepared.planes(start..planes.end.min(start.saturating_add(depth as u32)));
            let first = area.voxel(part.area.origin) as usize;
            let labels = if labels.is_empty() { labels } else { labels.part(first, part.area.voxels()) };
            self.launch(listed, part, labels, sums)?;
        }
        Ok(())
    }

    fn launch(&self, listed: Listed, prepared: Prepared<M::T>, labels: Buf<u32>, sums: Sums) -> Result<()> {
        let (&Self { metric, search, centres, .. }, Prepared { area, features, mask }) = (self, prepared);
        let centres = Centres { heads: listed.heads, ..centres };
        let (job, stream) =
            (Assignment { metric, search, centres, area, features, mask, labels, sums }, self.context.stream);
        // Of the kernels for many channels, only fast mode's takes a layout for each frame.
        if self.context.has_spectra() && (!M::EXACT || self.context.own_layouts.is_empty()) {
            return stream.run_on_grid(AssignSpectra::new(job, listed.colour_weight != 0.0));
        }
        // Single precision is rare in exact mode, and not worth the time that its own copies take to compile.
        if const { M::EXACT && <M::T as Real>::SINGLE } {
            return stream.run(Assign::<M, 0>::new(job));
        }
        // Nor are frames with masks of their own, whose seeding takes longer than their assignments.
        if M::EXACT && !self.context.own_layouts.is_empty() {
            return stream.run(Assign::<M, 0>::new(job));
        }
        match (features.channels, self.pruning(area, listed.colour_weight)) {
            (1, Some(pruning)) => run_pruned::<M, 1>(stream, job, pruning),
            (2, Some(pruning)) if const { !M::EXACT } => run_pruned::<M, 2>(stream, job, pruning),
            (3, Some(pruning)) => run_pruned::<M, 3>(stream, job, pruning),
            (4, Some(pruning)) if const { !M::EXACT } => run_pruned::<M, 4>(stream, job, pruning),
            (1, _) => stream.run(Assign::<M, 1>::new(job)),
            (3, _) => stream.run(Assign::<M, 3>::new(job)),
            _ => stream.run(Assign::<M, 0>::new(job)),
        }
    }
}

fn run_pruned<M: Metric, const C: usize>(
    stream: &Stream,
    job: Assignment<M>,
    (tiling, pruning): (Tiling, Pruning),
) -> Result<()> {
    match tiling.flat {
        true => stream.run_on_grid(AssignPruned::<M, C, true>::new(job, tiling, pruning)),
        false => stream.run_on_grid(AssignPruned::<M, C, false>::new(job, tiling, pruning)),
    }
}
