//! Takes [refinement](crate::stages::refine) over the slabs. Each step is a pass over the stashed labels.

use std::path::Path;

use slic_kernels::Buf;
use slic_kernels::features::{Features, Levels};
use slic_kernels::geometry::Area;
use slic_kernels::refine::Totals;

use super::feed::FeatureFeed;
use super::spool::Spool;
use super::windows::{Afterwards, Windows};
use crate::plan::{Block, Plan};
use crate::runtime::{Footprint, Lease, Stream};
use crate::stages::finish::{Provisional, renumber};
use crate::stages::refine::coarsen::{CoarsenScratch, Coarsener, EdgeList, Numbers};
use crate::stages::refine::{FaceSet, ModelScratch, Refiner, SHIFTS, Size, TotalScratch};
use crate::stages::regions::key_set::SetSize;
use crate::{Centres, Result, Stage};

/// The passes over the image, for the progress.
pub(super) const PASSES: usize = 2 * SHIFTS + 4;

/// The most that refinement has on lease at once, if the segments are about as many as the seeds.
pub(super) fn footprint(stream: &Stream, Plan { task, layout, .. }: Plan<'_>) -> Footprint {
    // A mask adds its islands.
    let (segments, channels) = (layout.centres + usize::from(task.masked) * layout.centres / 4, task.channels());
    let pairs = FaceSet::usual_pairs(&task.geometry, segments);
    let totals = Footprint::of(|arena| TotalScratch::new(arena, segments, channels));
    let shifting = Footprint::of(|arena| ModelScratch::new(arena, segments, channels));
    let faces = Footprint::of(|arena| FaceSet::new(arena, SetSize::for_keys(pairs)));
    let kept = layout.refinement.map_or(0, |refinement| refinement.wanted.min(segments as u64) as usize);
    let merging = Footprint::of(|arena| CoarsenScratch::new(arena, segments, pairs))
        + Footprint::of(|arena| Numbers::new(arena, segments))
        + Footprint::of(|arena| TotalScratch::new(arena, kept, channels));
    totals + shifting.or(Footprint::of(|arena| EdgeList::new(arena, pairs)) + faces.or(merging, stream), stream)
}

/// Refines the stashed labels, and delivers them. Returns their count, and their centres if those are kept.
pub(super) fn finish<'a>(
    refiner: Refiner<'a>,
    windows: Windows<'a, '_>,
    provisional: Provisional,
    (features, folder): (&mut FeatureFeed<'a, '_, Levels>, &Path),
) -> Result<(u32, Option<Centres>)> {
    let (context, (mut windows, segments)) = (refiner.context, windows.settle(provisional, Afterwards::Stash)?);
    features.sharpen();
    let spool = Spool::new(context, features, folder);
    let (count, centres) = Refinery { refiner, windows: &mut windows, spool }.run(segments)?;
    let start_label = context.task.options.start_label;
    windows.rewrite(Afterwards::Deliver(None), |labels| renumber(context.stream, labels, Buf::EMPTY, start_label))?;
    Ok((windows.close(count)?, centres))
}

struct Refinery<'s, 'a, 'f, 'w> {
    refiner: Refiner<'a>,
    windows: &'s mut Windows<'a, 'w>,
    spool: Spool<'s, 'a, 'f>,
}

impl Refinery<'_, '_, '_, '_> {
    fn run(&mut self, segments: u32) -> Result<(u32, Option<Centres>)> {
        let (refiner @ Refiner { context, .. }, channels) = (self.refiner, self.refiner.context.task.channels());
        let totals = context.runtime.lease(|arena| TotalScratch::new(arena, segments as usize, channels))?;
        context.stream.fill(totals.0.words, 0)?;
        self.with_features(Afterwards::Discard, |Block { held, .. }, labels, (area, features)| {
            let labels = labels.part(held.voxel(area.origin) as usize, area.voxels());
            refiner.add(totals.0, Block { core: area, held: area }, labels, features)
        })?;
        self.shift(totals.0, Size::First(segments))?;
        let totals = self.coarsen(totals)?;
        self.shift(totals.0, Size::Final)?;
        Ok((totals.0.segments as u32, context.task.keep_centres.then(|| refiner.centres(totals.0)).transpose()?))
    }

    /// Shows `step` the features of each slab, with the labels of a block that holds it and a plane on each side.
    fn with_features(
        &mut self,
        afterwards: Afterwards<'_>,
        mut step: impl FnMut(Block, Buf<u32>, (Area, Features<f32>)) -> Result<()>,
    ) -> Result<()> {
        self.spool.begin_pass()?;
        self.windows.each_block(afterwards, |block, labels| {
            self.spool.each(block.core.along(0), |area, features| step(block, labels, (area, features)))
        })
    }

    fn shift(&mut self, totals: Totals, size: Size) -> Result<()> {
        let refiner = self.refiner;
        let scratch =
            refiner.context.runtime.lease(|arena| ModelScratch::new(arena, totals.segments, totals.channels))?;
        (0..SHIFTS).try_for_each(|_| {
            let models = refiner.fit(totals, size, &scratch)?;
            self.with_features(Afterwards::Stash, |block, labels, slab| {
                refiner.shift((models, totals), (block, labels), slab)
            })
        })
    }

    /// Merges the segments, and returns the totals of those that are left.
    fn coarsen(&mut self, totals: Lease<TotalScratch>) -> Result<Lease<TotalScratch>> {
        let (Refiner { context, rule }, Totals { segments, channels, .. }) = (self.refiner, totals.0);
        let (runtime, refiner) = (context.runtime, self.refiner);
        let edges = refiner.edges(segments, |faces| {
            self.windows.each_block(Afterwards::Discard, |block, labels| refiner.add_faces(faces, block, labels))
        })?;
        let mut coarsener = Coarsener::new(runtime, totals.0, edges.0)?;
        while coarsener.round(rule.merge_cost(), rule.refinement.wanted as usize)? {
            context.monitor.advance(Stage::Coarsen, 0)?;
        }
        let numbers = runtime.lease(|arena| Numbers::new(arena, segments))?;
        let kept = runtime.lease(|arena| TotalScratch::new(arena, coarsener.count, channels))?;
        coarsener.number(&numbers, Some(kept.0))?;
        self.windows.rewrite(Afterwards::Stash, |labels| renumber(context.stream, labels, numbers.0, 0))?;
        Ok(kept)
    }
}
