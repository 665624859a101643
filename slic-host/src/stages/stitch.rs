//! Numbers the pieces of blocks that were connected apart.
//!
//! Each block lists the pieces that begin in its core, by their ids in the image. The stitch takes those lists in any
//! order. A piece is adopted only by an earlier one, so one walk in order of ids follows every chain to its end, however
//! many blocks it crosses. Each block then paints.

use slic_kernels::connect::adopt::Adoption;
use slic_kernels::connect::list::{KEPT, ListPieces, ORPHAN, PaintRows};
use slic_kernels::connect::{CLAIMED, Owned, WEAK};
use slic_kernels::{Buf, NONE};

use super::Context;
use super::pieces::Numbering;
use super::rank::Ranker;
use crate::Result;
use crate::plan::more_labels;
use crate::runtime::Lease;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Kept,
    Orphan,
    AdoptedBy(u64),
}

/// All the pieces that a block holds.
pub(crate) struct PieceList {
    owned: Owned,
    /// Each piece's id in the block, and its fate.
    rows: Vec<(u32, Fate)>,
    scratch: Lease<[Buf<u32>; 2]>,
}

impl PieceList {
    /// With `all_orphans`, [`adopt`](super::pieces::PieceScratch::adopt) has not run, and no piece is kept or adopted.
    pub fn new(
        context: Context<'_>,
        ranker: Ranker,
        owned: Owned,
        adoption: Adoption,
        all_orphans: bool,
    ) -> Result<Self> {
        let Context { runtime, stream, .. } = context;
        let count = ranker.count(stream, ListPieces { adoption, ids: Buf::EMPTY, fates: Buf::EMPTY })? as usize;
        let scratch = runtime.lease(|arena| [(); 2].map(|()| arena.buffer(count)))?;
        let [ids, fates] = *scratch;
        ranker.rank(stream, ListPieces { adoption, ids, fates })?;
        let fate = |fate| match fate {
            _ if all_orphans => Fate::Orphan,
            KEPT => Fate::Kept,
            ORPHAN => Fate::Orphan,
            id => Fate::AdoptedBy(owned.image_id(id)),
        };
        let rows = stream.bus().read(ids)?.into_iter().zip(stream.bus().read(fates)?.into_iter().map(fate)).collect();
        Ok(Self { owned, rows, scratch })
    }

    /// Gives the pieces in the block's core their provisional labels.
    pub fn paint(&self, Context { stream, .. }: Context<'_>, stitched: &Stitched) -> Result<()> {
        let labels = self.rows.iter().map(|&(id, _)| stitched.label(self.owned.image_id(id)));
        stream.bus().write_all(labels, self.scratch[0])?;
        stream.map(PaintRows { pieces: self.owned.pieces, labels_of_rows: self.scratch[0] })
    }
}

#[derive(Default)]
pub(crate) struct Stitch(Vec<(u64, Fate)>);

impl Stitch {
    pub fn add(&mut self, PieceList { owned, rows, .. }: &PieceList) {
        self.0.extend(rows.iter().filter(|&&(id, _)| owned.owns(id)).map(|&(id, fate)| (owned.image_id(id), fate)));
    }

    /// Unless orphans are `weak`, each shares the label of the next kept piece.
    pub fn finish(mut self, weak: bool) -> Result<Stitched> {
        self.0.sort_unstable();
        let mut done = Stitched { labels: Vec::with_capacity(self.0.len()), numbering: Numbering::default() };
        for (id, fate) in self.0 {
            let next = |count: &mut u32| more_labels(*count, 1).map(|more| std::mem::replace(count, more));
            let Numbering { kept, weak: orphans, count } = &mut done.numbering;
            if fate == Fate::Kept || fate == Fate::Orphan && !weak {
                *count = *kept + 1;
            }
            let label = match fate {
                Fate::Kept => CLAIMED | next(kept)?,
                Fate::Orphan if weak => CLAIMED | WEAK | next(orphans)?,
                Fate::Orphan => CLAIMED | *kept,
                Fate::AdoptedBy(other) => done.label(other),
            };
            done.labels.push((id, label));
        }
        Ok(done)
    }
}

pub(crate) struct Stitched {
    labels: Vec<(u64, u32)>,
    pub numbering: Numbering,
}

impl Stitched {
    /// What a halo cuts off a piece may begin where no piece does. It has no label, and is not in the core.
    fn label(&self, id: u64) -> u32 {
        self.labels.binary_search_by_key(&id, |&(id, _)| id).map_or(NONE, |place| self.labels[place].1)
    }
}
