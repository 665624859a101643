//! Consecutive labels for frames that share their launches. Each function returns the frames' counts.

use slic_kernels::Buf;
use slic_kernels::connect::finish::{Compact, Finish, Islands, Touch};

use super::{NO_WEAK, UsedLabels, WeakScratch, renumber};
use crate::Result;
use crate::stages::Context;

/// Numbers the clusters that have a voxel. As in scikit-image, exact mode leaves a gap for an empty one.
pub(crate) fn number_clusters(context: Context<'_>, labels: Buf<u32>) -> Result<Vec<u32>> {
    let Context { stream, task, .. } = context;
    let used = UsedLabels::none(context)?;
    used.add(stream, labels)?;
    let counts = used.ranker.enumerate_frames(stream, Compact(used.flags))?;
    let ranks = if task.is_exact() { Buf::EMPTY } else { used.flags };
    renumber(stream, labels, ranks, task.options.start_label)?;
    Ok(counts)
}

/// Settles the labels of frames that each have so many `strong` and `weak` ones.
pub(crate) fn settle(context: Context<'_>, labels: Buf<u32>, strong: Vec<u32>, weak: &[u32]) -> Result<Vec<u32>> {
    let Context { runtime, stream, task, .. } = context;
    let start_label = task.options.first_connected_label();
    let finish = Finish { labels, ranks: Buf::EMPTY, weak: NO_WEAK, ids: Buf::EMPTY, start_label };
    let most = weak.iter().copied().fold(0, u32::max);
    if most == 0 {
        stream.map(finish)?;
        return Ok(strong);
    }
    let lease = runtime.lease(|arena| (WeakScratch::new(arena, most), arena.buffer(1)))?;
    let (scratch, first_room) = &*lease;
    let firsts = stream.bus().own_values(&strong, *first_room)?;
    scratch.clear(stream)?;
    stream.map(Touch { labels, dims: task.geometry.dims(), weak: scratch.tables })?;
    stream.map(scratch.tables)?;
    let islands =
        scratch.ranker.enumerate_frames(stream, Islands { weak: scratch.tables, first: strong[0], firsts })?;
    stream.map(Finish { weak: scratch.tables, ..finish })?;
    // The rows that a frame does not use count as its last islands.
    Ok((0..strong.len()).map(|frame| strong[frame] + islands[frame] - (most - weak[frame])).collect())
}
