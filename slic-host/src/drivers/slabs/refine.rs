//! Takes [refinement](crate::stages::refine) over the slabs. Each step is a pass over the stashed labels.

use std::path::Path;

use slic_kernels::Buf;
use slic_kernels::features::Levels;

use super::feed::FeatureFeed;
use super::spool::Spool;
use super::windows::{Afterwards, Windows};
use crate::drivers::refine::{FeatureStep, Passes, refine};
use crate::plan::{Block, Plan};
use crate::runtime::{Footprint, Stream};
use crate::stages::finish::{Provisional, renumber};
use crate::stages::refine::coarsen::{CoarsenScratch, EdgeList, Numbers};
use crate::stages::refine::{FaceSet, ModelScratch, Refiner, SHIFTS, TotalScratch};
use crate::stages::regions::key_set::SetSize;
use crate::{Centres, Result};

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
    let context = refiner.context;
    let (mut windows, segments) = windows.settle(provisional, Afterwards::Stash)?;
    features.sharpen();
    let spool = Spool::new(context, features, folder);
    let mut refined = refine(&refiner, &mut SlabPasses { windows: &mut windows, spool }, &[segments])?;
    let start_label = context.task.options.start_label;
    windows.rewrite(Afterwards::Deliver(None), |labels| renumber(context.stream, labels, Buf::EMPTY, start_label))?;
    Ok((windows.close(refined.counts[0])?, refined.centres.pop()))
}

struct SlabPasses<'s, 'a, 'f, 'w> {
    windows: &'s mut Windows<'a, 'w>,
    spool: Spool<'s, 'a, 'f>,
}

impl Passes for SlabPasses<'_, '_, '_, '_> {
    fn with_features(&mut self, changes_labels: bool, step: &mut FeatureStep<'_>) -> Result<()> {
        self.spool.begin_pass()?;
        let afterwards = if changes_labels { Afterwards::Stash } else { Afterwards::Discard };
        self.windows.each_block(afterwards, |block, labels| {
            self.spool.each(block.core.along(0), |area, features| step(block, labels, (area, features)))
        })
    }

    fn read_labels(&mut self, step: &mut dyn FnMut(Block, Buf<u32>) -> Result<()>) -> Result<()> {
        self.windows.each_block(Afterwards::Discard, step)
    }

    fn rewrite(&mut self, step: &mut dyn FnMut(Buf<u32>) -> Result<()>) -> Result<()> {
        self.windows.rewrite(Afterwards::Stash, step)
    }
}
