//! The graph of the regions that touch.

use ndarray::Array2;
use slic_kernels::Buf;
use slic_kernels::rank::Scan;
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_key::SumByKey;
use slic_kernels::regions::contact::{FaceCounts, Faces, GroupPairs, MOST_SORTED, WriteEdges, rows_of};

use super::key_set::{HasSet, Set, SetSize};
use super::{elements_mut, fetch};
use crate::Result;
use crate::plan::RegionTask;
use crate::runtime::{Arena, Stream};
use crate::values::regions::Adjacency;

pub(crate) const HALO: [u32; 3] = [1; 3];

/// The slots of the first set of pairs. Compact segments make about 3 pairs each in 2D, and 7 in 3D.
pub(crate) fn first_slots(task: &RegionTask, regions: usize) -> usize {
    regions * if task.axes == 2 { 8 } else { 16 }
}

/// The pairs that this many segments of a noisy image make, or a few more.
pub(crate) fn usual_pairs(task: &RegionTask, regions: usize) -> usize {
    regions * if task.axes == 2 { 4 } else { 10 }
}

pub(crate) struct PairSet {
    set: Set,
    counts: FaceCounts,
    /// Where each row's pairs end, once they are grouped.
    ends: Buf<u32>,
    total: Buf<u32>,
}

impl HasSet for PairSet {
    fn set(&self) -> Set {
        self.set
    }

    fn clear(&self, stream: &Stream) -> Result<()> {
        self.set.clear(stream)?;
        [self.counts.low, self.counts.high, self.ends].into_iter().try_for_each(|counts| stream.fill(counts, 0))
    }
}

impl PairSet {
    pub fn new(arena: &mut Arena, task: &RegionTask, regions: usize, size: SetSize) -> Self {
        let (set, may_wrap) = (Set::new(arena, size), task.frame.wide_voxels() > u32::MAX.into());
        let counts =
            FaceCounts { low: arena.buffer(3 * size.slots()), high: arena.buffer_if(may_wrap, 3 * size.slots()) };
        Self { set, counts, ends: arena.buffer(regions), total: arena.buffer(1) }
    }

    pub fn add(&self, stream: &Stream, rows: Rows) -> Result<()> {
        stream.run(SumByKey::new(Faces { rows, pairs: self.set.keys, counts: self.counts }))
    }

    /// Each pair of rows, in no order, with its faces across each axis. They are those of one block, so no count wraps.
    pub fn read(&self, stream: &Stream) -> Result<Vec<([u32; 2], [u32; 3])>> {
        let (slots, counts) = (stream.bus().read(self.set.keys.slots)?, stream.bus().read(self.counts.low)?);
        let filled = slots.into_iter().zip(counts.as_chunks().0).filter(|(_, faces)| **faces != [0; 3]);
        Ok(filled.map(|(pair, &faces)| (rows_of(pair), faces)).collect())
    }

    /// Finds where each row's edges will start, and returns the number of all.
    pub fn count_edges(&self, stream: &Stream) -> Result<usize> {
        stream.map(GroupPairs { pairs: self.set.keys, ends: self.ends, grouped: Buf::EMPTY, lists_rows: 0 })?;
        stream.run(Scan { counts: self.ends, total: self.total })?;
        Ok(stream.bus().read(self.total)?[0] as usize)
    }
}

pub(crate) struct EdgeScratch {
    grouped: Buf<u64>,
    edges: Buf<u32>,
    areas: Buf<f64>,
}

impl EdgeScratch {
    pub fn new(arena: &mut Arena, edges: usize) -> Self {
        Self { grouped: arena.buffer(edges), edges: arena.buffer(2 * edges), areas: arena.buffer(edges) }
    }

    pub fn result_bytes(task: &RegionTask, edges: usize) -> usize {
        (2 * edges + task.frames + 1) * size_of::<u64>()
    }

    /// The set's edges have been counted. `offsets` has the first row of each frame.
    pub fn finish(&self, stream: &Stream, task: &RegionTask, set: &PairSet, offsets: &[usize]) -> Result<Adjacency> {
        let &Self { grouped, edges, areas } = self;
        let groups = GroupPairs { pairs: set.set.keys, ends: set.ends, grouped, lists_rows: 0 };
        stream.map(groups)?;
        stream.run(WriteEdges { groups, counts: set.counts, face_areas: task.face_areas(), edges, areas })?;
        let (mut edges, mut contacts) = (fetch(stream, edges, (areas.len(), 2))?, fetch(stream, areas, areas.len())?);
        let pairs = elements_mut(&mut edges).as_chunks_mut().0;
        sort_crowded(pairs, elements_mut(&mut contacts));
        Ok(Adjacency { frame_offsets: edge_offsets(pairs, offsets), edges, contacts })
    }

    /// Does the same with no contacts and no sorting.
    pub fn list(&self, stream: &Stream, set: &PairSet, offsets: &[usize]) -> Result<BareGraph> {
        let grouped = self.grouped;
        stream.map(GroupPairs { pairs: set.set.keys, ends: set.ends, grouped, lists_rows: 1 })?;
        let mut edges = fetch(stream, grouped.cast(), (grouped.len(), 2))?;
        Ok(BareGraph { frame_offsets: edge_offsets(elements_mut(&mut edges).as_chunks().0, offsets), edges })
    }
}

/// The edges of an [`Adjacency`]. Those of one lower row may be in any order.
pub(crate) struct BareGraph {
    pub edges: Array2<u32>,
    pub frame_offsets: Vec<usize>,
}

/// The number of edges before each of these rows' own.
pub(crate) fn edge_offsets(edges: &[[u32; 2]], rows: &[usize]) -> Vec<usize> {
    rows.iter().map(|&row| edges.partition_point(|edge| (edge[0] as usize) < row)).collect()
}

/// Sorts the edges of the regions that have too many for the kernel.
fn sort_crowded(edges: &mut [[u32; 2]], mut contacts: &mut [f64]) {
    for edges in edges.chunk_by_mut(|a, b| a[0] == b[0]) {
        let group;
        (group, contacts) = contacts.split_at_mut(edges.len());
        if edges.len() > MOST_SORTED as usize {
            let mut sorted: Vec<_> = edges.iter().copied().zip(group.iter().copied()).collect();
            sorted.sort_unstable_by_key(|&(edge, _)| edge);
            edges.iter_mut().zip(group).zip(sorted).for_each(|((edge, contact), new)| (*edge, *contact) = new);
        }
    }
}
