//! Lets a segment keep its label, or *id*, from frame to frame.
//!
//! An id belongs to a centre. In each frame the largest segment that came of that centre's cluster takes it, and any other
//! segment gets a new one.

use std::cell::RefCell;

use slic_kernels::connect::adopt::Adoption;
use slic_kernels::connect::list::ListKept;
use slic_kernels::{Buf, NONE};

use super::Context;
use super::rank::Ranker;
use crate::Result;
use crate::plan::more_labels;
use crate::runtime::{Lease, Stream};

/// The id of each of a frame's consecutive labels.
pub(crate) struct IdTable(pub Buf<u32>);

#[derive(Default)]
pub(crate) struct Ids(pub RefCell<Ledger>);

#[derive(Default)]
pub(crate) struct Ledger {
    /// The id of each of the frame's seeds, or `NONE` if it has not had a segment yet.
    pub of_seeds: Vec<u32>,
    /// The ids that have been given.
    given: u32,
    /// The cluster and the size of each of the frame's segments so far. Those that follow come of no cluster.
    segments: Vec<[u32; 2]>,
}

impl Ids {
    /// Notes a window's kept pieces, before they are painted.
    pub fn note_pieces(
        &self,
        Context { runtime, stream, .. }: Context<'_>,
        ranker: Ranker,
        adoption: Adoption,
    ) -> Result<()> {
        let kept = ranker.count(stream, adoption)? as usize;
        let list = runtime.lease(|arena| ListKept { adoption, rows: arena.buffer(2 * kept) })?;
        ranker.rank(stream, *list)?;
        self.0.borrow_mut().segments.extend(stream.bus().read(list.rows)?.as_chunks::<2>().0);
        Ok(())
    }

    /// Notes one segment for each cluster whose flag is set.
    pub fn note_clusters(&self, stream: &Stream, flags: Buf<u32>) -> Result<()> {
        let used = (0..).zip(stream.bus().read(flags)?).filter(|&(_, flag)| flag != 0);
        self.0.borrow_mut().segments.extend(used.map(|(cluster, _)| [cluster, 1]));
        Ok(())
    }

    /// Gives ids to the frame's `count` segments.
    pub fn table(&self, Context { runtime, stream, layout, .. }: Context<'_>, count: u32) -> Result<Lease<IdTable>> {
        let Ledger { of_seeds, given, segments } = &mut *self.0.borrow_mut();
        of_seeds.resize(layout.centres, NONE);
        let (mut largest, mut ids) = (vec![0; layout.centres], Vec::with_capacity(count as usize));
        for &[cluster, size] in segments.iter().filter(|&&[cluster, _]| (cluster as usize) < layout.centres) {
            largest[cluster as usize] = size.max(largest[cluster as usize]);
        }
        for [cluster, size] in segments.drain(..).chain(std::iter::repeat([NONE, 0])).take(count as usize) {
            // Of equal sizes the first wins, since it leaves none to match.
            let wins = largest.get_mut(cluster as usize).filter(|most| **most == size).map(std::mem::take).is_some();
            let id = if wins { &mut of_seeds[cluster as usize] } else { &mut { NONE } };
            if *id == NONE {
                (*id, *given) = (*given, more_labels(*given, 1)?);
            }
            ids.push(*id);
        }
        let table = runtime.lease(|arena| IdTable(arena.buffer(ids.len())))?;
        stream.bus().write(&ids, table.0).map(|()| table)
    }
}
