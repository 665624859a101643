//! The graph of the regions that touch.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use slic_kernels::Buf;
use slic_kernels::rank::Scan;
use slic_kernels::regions::contact::{Faces, Group, MOST_SORTED, Order};
use slic_kernels::regions::poll::Poll;
use slic_kernels::regions::tile::Tiling;

use super::Regions;
use super::workspace::elements_mut;
use crate::Result;

/// Slots for each region in the first set of pairs, in 2D and in 3D. Compact segments make about 3 and 7 pairs.
const SLOTS_PER_REGION: [usize; 2] = [8, 16];

/// Each pair of regions that share a face, once. It comes from [`Regions::adjacency`].
#[derive(Clone, Debug, PartialEq)]
pub struct Adjacency {
    edges: Array2<u32>,
    contacts: Array1<f64>,
}

impl Adjacency {
    /// The two regions' rows `[a, b]`, with `a < b`, sorted by `a` and then `b`. [`Regions::ids`] has their ids.
    pub fn edges(&self) -> ArrayView2<'_, u32> {
        self.edges.view()
    }

    /// The area of the shared faces, or in 2D the length of the shared sides, in the spacing's unit.
    pub fn contacts(&self) -> ArrayView1<'_, f64> {
        self.contacts.view()
    }

    /// Sorts the edges of the regions that have too many for the kernel.
    fn sort_crowded(&mut self) {
        let (mut contacts, edges) = (elements_mut(&mut self.contacts), elements_mut(&mut self.edges).as_chunks_mut().0);
        for edges in edges.chunk_by_mut(|a: &[u32; 2], b| a[0] == b[0]) {
            let group;
            (group, contacts) = contacts.split_at_mut(edges.len());
            if edges.len() > MOST_SORTED as usize {
                let mut sorted: Vec<_> = edges.iter().copied().zip(group.iter().copied()).collect();
                sorted.sort_unstable_by_key(|&(edge, _)| edge);
                edges.iter_mut().zip(group).zip(sorted).for_each(|((edge, contact), new)| (*edge, *contact) = new);
            }
        }
    }
}

impl Regions<'_> {
    /// Finds the pairs of regions that share a face. The background touches nothing.
    pub fn adjacency(&mut self) -> Result<Adjacency> {
        let (regions, rows, work) = (self.len(), self.rows, &mut self.work);
        let stream = work.stream();
        let Faces { pairs, counts, .. } =
            work.collect(regions * SLOTS_PER_REGION[self.shape.len() - 2], |work, pairs| {
                let ballot = Faces { rows, pairs, counts: work.filled("region slots", 3 * pairs.slots.len(), 0)? };
                stream.run(Poll { ballot, tiling: Tiling::new(rows.dims) }).map(|()| ballot)
            })?;

        let (ends, total) = (work.filled("region extremes", regions, 0)?, work.buffer("region total", 1)?);
        stream.map(Group { pairs, ends, grouped: Buf::EMPTY })?;
        stream.run(Scan { counts: ends, total })?;
        let len = stream.bus().read(total)?[0] as usize;
        let groups = Group { pairs, ends, grouped: work.buffer("region sums", len)? };
        stream.map(groups)?;

        let ([z, y, x], edges) = (self.spacing, work.buffer("region indices", 2 * len)?);
        let areas = work.buffer("region reals", len)?;
        stream.map(Order { groups, counts, face_areas: [y * x, z * x, z * y], edges, areas })?;
        let mut adjacency = Adjacency { edges: work.fetch(edges, (len, 2))?, contacts: work.fetch(areas, len)? };
        adjacency.sort_crowded();
        Ok(adjacency)
    }
}
