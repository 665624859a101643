//! Numbers things that are spread over the blocks, with no task that sees them all.

use serde::{Deserialize, Serialize};

use super::graph::{Graph, Pass, PassId, Route, Source};
use super::work::{Outcome, Work};
use crate::Result;
use crate::plan::more_labels;

/// A block's chosen voxels: the index of each in the image, rising, and whether it is of the second of two kinds.
pub(super) type Chosen = Vec<(u64, bool)>;
/// A number for each kind.
pub(super) type Counts = [u32; 2];

/// For each chosen voxel, how many of each kind come before it in raster order.
///
/// Raster order goes through a plane one row of blocks after another. So a task for each row counts within its own part
/// of each plane, and one more adds up those parts.
#[derive(Clone, Copy)]
pub(super) struct Ranks {
    chosen: Source,
    within: Source,
    before: Source,
    /// The [`Counts`] of all.
    pub totals: Source,
}

/// The plane of a block that a voxel lies in.
fn plane(work: &Work<'_>, block: usize) -> impl Fn(u64) -> usize + use<> {
    let (voxels, first) = (work.grid.geometry.plane(), work.grid.core(block).origin[0]);
    move |voxel| (voxel / voxels) as usize - first as usize
}

impl Graph {
    /// Ranks what each block lists in one part of a pass.
    pub(super) fn rank(&mut self, pass: PassId, part: usize) -> Ranks {
        let ([layers, rows, blocks], of_row) = (self.grid.dims().0.map(|len| len as usize), pass.by(Route::Row, part));
        let counted = self.add(Pass::of(layers * rows, "rank").takes([of_row]), move |work| {
            let (lists, plane) = (work.all::<Chosen>(of_row)?, plane(work, work.task * blocks));
            let tagged = lists.iter().enumerate().flat_map(|(block, list)| list.iter().map(move |&item| (item, block)));
            let (mut all, mut within) = (Vec::from_iter(tagged), vec![Vec::new(); blocks]);
            all.sort();
            let mut counts = vec![[0; 2]; work.grid.core(work.task * blocks).dims.0[0] as usize];
            for ((voxel, is_second), block) in all {
                let counts: &mut Counts = &mut counts[plane(voxel)];
                within[block].push(*counts);
                counts[usize::from(is_second)] += 1;
            }
            Ok(Outcome::default().and(&counts).and_each(within))
        });
        let counts = counted.by(Route::All, 0);
        let summed = self.add(Pass::of(1, "rank").takes([counts]), move |work| {
            let (mut all, mut totals) = (work.all::<Vec<Counts>>(counts)?, [0; 2]);
            for layer in all.chunks_mut(rows) {
                for (plane, row) in (0..layer[0].len()).flat_map(|plane| (0..rows).map(move |row| (plane, row))) {
                    let counts = std::mem::replace(&mut layer[row][plane], totals);
                    totals = [more_labels(totals[0], counts[0])?, more_labels(totals[1], counts[1])?];
                }
            }
            Ok(Outcome::default().and(&totals).and_each(all))
        });
        let (within, before) = (counted.by(Route::DealtInRow, 1), summed.by(Route::DealtToRows, 1));
        Ranks { chosen: pass.own(part), within, before, totals: summed.by(Route::Only, 0) }
    }
}

impl Ranks {
    pub fn sources(self) -> [Source; 3] {
        [self.chosen, self.within, self.before]
    }

    /// The block's chosen voxels, each with what comes before it.
    pub fn read(self, work: &Work<'_>) -> Result<Vec<((u64, bool), Counts)>> {
        let (before, plane) = (work.one::<Vec<Counts>>(self.before)?, plane(work, work.task));
        let both = work.one::<Chosen>(self.chosen)?.into_iter().zip(work.one::<Vec<Counts>>(self.within)?);
        Ok(both.map(|(item, within)| (item, [0, 1].map(|kind| before[plane(item.0)][kind] + within[kind]))).collect())
    }
}

/// The cluster labels that have a voxel, as ranges. Nearly all centres do and nearly no cells, so all the image's are few.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct UsedLabels(Vec<[u32; 2]>);

impl UsedLabels {
    fn of_ranges(mut ranges: Vec<[u32; 2]>) -> Self {
        ranges.sort();
        ranges.dedup_by(|[start, end], [_, last]| (*start <= *last).then(|| *last = *end.max(last)).is_some());
        Self(ranges)
    }

    pub fn of(labels: impl Iterator<Item = u32>) -> Self {
        Self::of_ranges(labels.map(|label| [label, label + 1]).collect())
    }

    pub fn union<'a>(sets: impl Iterator<Item = &'a Self>) -> Self {
        Self::of_ranges(sets.flat_map(|set| set.0.iter().copied()).collect())
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|[start, end]| end - start).sum()
    }

    /// The function that gives each of them its rank. What it gives any other label means nothing.
    pub fn ranks(self) -> impl Fn(u32) -> u32 {
        let before = self.0.iter().scan(0, |count, [start, end]| Some(std::mem::replace(count, *count + end - start)));
        let before = Vec::from_iter(before);
        move |label| {
            let range = self.0.partition_point(|&[start, _]| start <= label).checked_sub(1);
            range.map_or(0, |range| before[range] + label - self.0[range][0])
        }
    }
}
