//! Labels between tasks, as [runs](slic_kernels::blocks::runs). A part's note has the number of its runs.

use slic_kernels::Buf;
use slic_kernels::blocks::runs::{CollectRuns, Cutting, ExpandRuns, FindRuns, LookUpRuns, Runs};
use slic_kernels::geometry::Area;
use slic_kernels::rank::Scan;

use super::graph::{PassId, Source};
use super::halo::Halo;
use super::label_index::LabelList;
use super::part::{Body, Part, PartView, decode};
use super::work::{Arrays, Work};
use crate::Result;
use crate::plan::{Block, Neighbour};
use crate::runtime::Lease;

/// The labels of an area, where kernels can use them.
#[derive(Clone, Copy)]
pub(super) struct AreaLabels {
    pub labels: Buf<u32>,
    pub area: Area,
}

struct RunScratch {
    runs: Runs,
    count: Buf<u32>,
}

/// A copy of some runs' labels.
pub(super) struct RunLabels(Buf<u32>);

fn describe(body: &mut Body, area: Area, count: usize) -> Runs {
    let [words, stretches] = Runs::lengths(area);
    Runs { area, starts: body.array(words), before: body.array(stretches), labels: body.array(count) }
}

impl Work<'_> {
    pub fn room_for_labels(&self, area: Area) -> Result<Lease<AreaLabels>> {
        self.runtime.lease(|arena| AreaLabels { labels: arena.buffer(area.voxels()), area })
    }

    /// Makes a part of a box of some labels. `change` may change the label of each run on the way.
    pub fn cut(&self, from: AreaLabels, area: Area, change: impl FnOnce(Buf<u32>) -> Result<()>) -> Result<Part> {
        let stream = &self.runtime.stream;
        let [words, stretches] = Runs::lengths(area);
        let scratch = self.runtime.lease(|arena| RunScratch {
            runs: Runs { area, starts: arena.buffer(words), before: arena.buffer(stretches), labels: Buf::EMPTY },
            count: arena.buffer(1),
        })?;
        let cutting = Cutting { labels: from.labels, area: from.area, runs: scratch.runs };
        stream.run(FindRuns(cutting))?;
        stream.run(Scan { counts: scratch.runs.before, total: scratch.count })?;
        let count = stream.bus().read(scratch.count)?[0] as usize;

        let runs = self.new_body(|body| describe(body, area, count))?;
        stream.copy(scratch.runs.starts, runs.starts)?;
        stream.copy(scratch.runs.before, runs.before)?;
        stream.run(CollectRuns(Cutting { runs: *runs, ..cutting }))?;
        change(runs.labels)?;
        self.send(&count, runs)
    }

    /// The [parts of a halo](Halo::PARTS). `change` is told the direction of each.
    pub fn cut_halo(
        &self,
        from: AreaLabels,
        halo: Halo,
        mut change: impl FnMut(usize, Buf<u32>) -> Result<()>,
    ) -> Result<Vec<Part>> {
        let mut parts = Vec::from_iter((0..Halo::PARTS).map(|_| Part::default()));
        for (direction, area) in halo.boxes(self.grid, self.task) {
            parts[direction] = self.cut(from, area, |labels| change(direction, labels))?;
        }
        Ok(parts)
    }

    /// The same, with the block's core in the place of its own direction.
    pub fn cut_core_and_halo(
        &self,
        from: AreaLabels,
        halo: Halo,
        mut change: impl FnMut(usize, Buf<u32>) -> Result<()>,
    ) -> Result<Vec<Part>> {
        let core = self.cut(from, self.core(), |labels| change(Neighbour::SAME, labels))?;
        let mut parts = self.cut_halo(from, halo, change)?;
        parts[Neighbour::SAME] = core;
        Ok(parts)
    }

    /// The runs of a part that was cut of this area.
    pub fn runs(&self, part: PartView<'_>, area: Area) -> Result<Arrays<Runs>> {
        let count = decode(part.note)?;
        self.bring(part, |body| describe(body, area, count))
    }

    /// The labels of some runs at these points.
    pub fn look_up(&self, runs: Runs, points: &[[u32; 3]]) -> Result<Vec<u32>> {
        let labels = self.runtime.lease(|arena| RunLabels(arena.buffer(points.len())))?;
        let points = LabelList::of(self.runtime, points.as_flattened())?;
        self.runtime.stream.map(LookUpRuns { runs, points: points.0, labels: labels.0 })?;
        self.runtime.stream.bus().read(labels.0)
    }

    /// The same runs with a copy of their labels, which kernels may change while the lease lasts.
    pub fn changeable(&self, runs: Runs) -> Result<(Runs, Lease<RunLabels>)> {
        let copy = self.runtime.lease(|arena| RunLabels(arena.buffer(runs.labels.len())))?;
        self.runtime.stream.copy(runs.labels, copy.0)?;
        Ok((Runs { labels: copy.0, ..runs }, copy))
    }

    pub fn expand(&self, runs: Runs, part: Area, AreaLabels { labels, area }: AreaLabels) -> Result<()> {
        self.runtime.stream.run(ExpandRuns { runs, labels, area, part })
    }
}

/// Where a task finds the labels of its block and its halo.
#[derive(Clone, Copy)]
pub(super) struct Labels {
    pub core: Source,
    /// The pass that has cut the halo.
    pub around: PassId,
    pub halo: Halo,
}

/// The runs of all that a block holds, its core's first. Each comes with the part of it that is wanted.
pub(super) struct HeldRuns {
    pub block: Block,
    pub runs: Vec<(Arrays<Runs>, Area)>,
}

impl Labels {
    /// Those that a pass has made with [`Work::cut_core_and_halo`].
    pub fn of(pass: PassId, halo: Halo) -> Self {
        Self { core: pass.own(Neighbour::SAME), around: pass, halo }
    }

    pub fn sources(self) -> [Source; 2] {
        [self.core, self.halo.source(self.around)]
    }

    pub fn bring(self, work: &Work<'_>) -> Result<HeldRuns> {
        let block = self.halo.block(work.grid, work.task);
        let mut runs = vec![(work.runs(work.part(self.core), block.core)?, block.core)];
        for (share, &part) in self.halo.shares(work.grid, work.task).zip(work.parts(self.halo.source(self.around))) {
            if let Some(share) = share {
                runs.push((work.runs(part, share.sent)?, share.wanted));
            }
        }
        Ok(HeldRuns { block, runs })
    }
}

impl HeldRuns {
    /// The labels of all that the block holds. `change` may change those of the runs first, and is told if they are the
    /// core's.
    pub fn expand(self, work: &Work<'_>, change: impl Fn(bool, Buf<u32>) -> Result<()>) -> Result<Lease<AreaLabels>> {
        let held = work.room_for_labels(self.block.held)?;
        for (place, (runs, wanted)) in self.runs.iter().enumerate() {
            let (runs, _copy) = work.changeable(**runs)?;
            change(place == 0, runs.labels)?;
            work.expand(runs, *wanted, *held)?;
        }
        Ok(held)
    }
}
