//! The order of [refinement](crate::stages::refine)'s steps, for slabs and for frames.

use slic_kernels::Buf;
use slic_kernels::features::Features;
use slic_kernels::geometry::Area;
use slic_kernels::refine::Totals;

use crate::plan::Block;
use crate::runtime::Lease;
use crate::stages::finish::renumber;
use crate::stages::refine::coarsen::Numbers;
use crate::stages::refine::{Refiner, SHIFTS, Size, TotalScratch};
use crate::{Centres, Result, Stage};

/// Takes a block, the labels of all that it holds, and the features of a part of its core.
pub(super) type FeatureStep<'a> = dyn FnMut(Block, Buf<u32>, (Area, Features<f32>)) -> Result<()> + 'a;

/// A driver's passes over the labels. Its blocks begin at even planes, and hold one plane more on each side.
pub(super) trait Passes {
    fn with_features(&mut self, changes_labels: bool, step: &mut FeatureStep<'_>) -> Result<()>;

    fn read_labels(&mut self, step: &mut dyn FnMut(Block, Buf<u32>) -> Result<()>) -> Result<()>;

    /// Lets `step` change each label by itself.
    fn rewrite(&mut self, step: &mut dyn FnMut(Buf<u32>) -> Result<()>) -> Result<()>;
}

/// What has become of each frame.
pub(super) struct Refined {
    pub counts: Vec<u32>,
    /// There are none unless they are kept.
    pub centres: Vec<Centres>,
}

/// Refines labels that count from 0, of which each of the stream's frames has so many `segments`.
pub(super) fn refine(refiner: &Refiner<'_>, passes: &mut dyn Passes, segments: &[u32]) -> Result<Refined> {
    let totals = empty_totals(refiner, segments)?;
    passes.with_features(false, &mut |Block { held, .. }, labels, (area, features)| {
        let labels = labels.part(held.voxel(area.origin) as usize, area.voxels());
        refiner.add(totals.0, Block { core: area, held: area }, labels, features)
    })?;
    shift(refiner, passes, totals.0, &|frame| Size::First(segments[frame]))?;
    let (totals, counts) = coarsen(refiner, passes, totals, segments)?;
    shift(refiner, passes, totals.0, &|_| Size::Final)?;
    let centres = if refiner.context.task.keep_centres { refiner.centres(totals.0, &counts)? } else { Vec::new() };
    Ok(Refined { counts, centres })
}

fn empty_totals(refiner: &Refiner<'_>, segments: &[u32]) -> Result<Lease<TotalScratch>> {
    let context = refiner.context;
    let most = segments.iter().copied().fold(0, u32::max) as usize;
    let totals = context.runtime.lease(|arena| TotalScratch::new(arena, most, context.task.channels()))?;
    context.stream.fill(totals.0.words, 0)?;
    Ok(totals)
}

fn shift(refiner: &Refiner<'_>, passes: &mut dyn Passes, totals: Totals, size: &dyn Fn(usize) -> Size) -> Result<()> {
    let fitter = refiner.fitter(totals, size)?;
    for _ in 0..SHIFTS {
        let models = fitter.fit()?;
        passes
            .with_features(true, &mut |block, labels, part| refiner.shift((models, totals), (block, labels), part))?;
    }
    Ok(())
}

/// Merges the segments, and returns the totals and the counts of those that are left.
fn coarsen(
    refiner: &Refiner<'_>,
    passes: &mut dyn Passes,
    totals: Lease<TotalScratch>,
    segments: &[u32],
) -> Result<(Lease<TotalScratch>, Vec<u32>)> {
    let context = refiner.context;
    let edges = refiner.edges(totals.0.segments, |faces| {
        passes.read_labels(&mut |block, labels| refiner.add_faces(faces, block, labels))
    })?;
    let mut coarsener = refiner.coarsener(totals.0, edges.0, segments)?;
    while coarsener.round()? {
        context.monitor.advance(Stage::Coarsen, 0)?;
    }
    let counts = coarsener.counts();
    let numbers = context.runtime.lease(|arena| Numbers::new(arena, totals.0.segments))?;
    let kept = empty_totals(refiner, &counts)?;
    coarsener.number(&numbers, Some(kept.0))?;
    context.monitor.advance(Stage::Coarsen, 0)?;
    passes.rewrite(&mut |labels| renumber(context.stream, labels, numbers.0, 0))?;
    Ok((kept, counts))
}
