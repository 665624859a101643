//! Follows the chains of adoption through blocks that were connected apart.
//!
//! A piece is known by its *id*, the index in the image of its first voxel, and the block that holds that voxel owns it.
//! Within a block every chain comes to an *end*: a *root*, which is a kept piece or an orphan of its own, or an *exit*,
//! which is a piece of a neighbour. Roots get their labels from their ranks. For an exit the block asks the neighbour,
//! whose [`Answer`] is a label, or else an exit of its own. Only those chains, which pass through a block, are gathered in
//! one place. A piece joins only an earlier one or a kept one, so a walk in order of ids follows each to its end.

use serde::{Deserialize, Serialize};
use slic_kernels::NONE;
use slic_kernels::connect::Owned;
use slic_kernels::connect::adopt::Adoption;
use slic_kernels::connect::list::{KEPT, ListPieces, ORPHAN, PaintRows};

use crate::stages::Context;
use crate::stages::rank::Ranker;
use crate::{Error, Result};

/// All the pieces that a block holds, in raster order. A piece's place in the list is its *row*.
pub(crate) struct PieceList {
    /// Each one's first voxel in the block.
    pub firsts: Vec<u32>,
    fates: Vec<u32>,
}

impl PieceList {
    /// It leaves each voxel's row in place of its label.
    pub fn new(Context { runtime, stream, .. }: Context<'_>, ranker: Ranker, adoption: Adoption) -> Result<Self> {
        let none = slic_kernels::Buf::EMPTY;
        let count = ranker.count(stream, ListPieces { adoption, ids: none, fates: none })? as usize;
        let list =
            runtime.lease(|arena| ListPieces { adoption, ids: arena.buffer(count), fates: arena.buffer(count) })?;
        ranker.rank(stream, *list)?;
        let found = Self { firsts: stream.bus().read(list.ids)?, fates: stream.bus().read(list.fates)? };
        stream.bus().write_all(0.., list.ids)?;
        stream.map(PaintRows { pieces: adoption.pieces, labels_of_rows: list.ids })?;
        stream.sync().map(|()| found)
    }

    /// Follows the block's own chains. `voxels` has the rows of the core, and gets the numbers of their ends.
    pub fn chains(&self, owned: Owned, voxels: &mut [u32]) -> (Chains, Roots, Exits) {
        let mut is_end = vec![false; self.firsts.len()];
        voxels.iter().filter(|&&row| row != NONE).for_each(|&row| is_end[row as usize] = true);
        let own = Vec::from_iter((0..self.firsts.len()).filter(|&row| owned.owns(self.firsts[row])));
        let (mut last, mut roots) = (Vec::from_iter(0..self.firsts.len() as u32), Roots::default());
        let mut ends = vec![NONE; self.firsts.len()];
        for &row in &own {
            is_end[row] = false;
            if let fate @ (KEPT | ORPHAN) = self.fates[row] {
                ends[row] = roots.len() as u32;
                roots.push((owned.image_id(self.firsts[row]), fate == ORPHAN));
            } else {
                last[row] = last[self.firsts.partition_point(|&first| first < self.fates[row])];
                is_end[last[row] as usize] = ends[last[row] as usize] >= roots.len() as u32;
            }
        }
        let mut exits = Vec::new();
        for row in (0..self.firsts.len()).filter(|&row| is_end[row]) {
            ends[row] = (roots.len() + exits.len()) as u32;
            exits.push(owned.image_id(self.firsts[row]));
        }
        own.iter().for_each(|&row| ends[row] = ends[last[row] as usize]);
        voxels.iter_mut().filter(|row| **row != NONE).for_each(|row| *row = ends[*row as usize]);
        (Chains(own.iter().map(|&row| (owned.image_id(self.firsts[row]), ends[row])).collect()), roots, exits)
    }
}

/// The ids of a block's roots, which rise, and whether each is an orphan.
pub(crate) type Roots = Vec<(u64, bool)>;
/// The ids of its exits, which rise. Its ends are numbered in this order, roots first.
pub(crate) type Exits = Vec<u64>;

/// The id of each of a block's own pieces, and the number of its end.
#[derive(Serialize, Deserialize)]
pub(crate) struct Chains(Vec<(u64, u32)>);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Answer {
    Label(u32),
    /// The label is that of this earlier piece.
    See(u64),
}

/// Each comes with the id that it is for, and those rise.
pub(crate) type Answers = Vec<(u64, Answer)>;

fn find<T: Copy>(list: &[(u64, T)], id: u64) -> Option<T> {
    list.binary_search_by_key(&id, |&(id, _)| id).ok().map(|place| list[place].1)
}

/// Blocks that overlap see the same labels there, unless a task was run twice on samples that differed.
pub(crate) fn disagreement() -> Error {
    Error::input("two blocks disagree about the voxels between them: the image changed while the job was reading it")
}

impl Chains {
    /// Answers for those of the `asked` pieces that are the block's own. Its roots have these `labels`.
    pub fn answer(&self, mut asked: Vec<u64>, labels: &[u32], exits: &Exits) -> Answers {
        asked.sort_unstable();
        asked.dedup();
        let answer =
            |end: usize| labels.get(end).map_or_else(|| Answer::See(exits[end - labels.len()]), |&l| Answer::Label(l));
        asked.into_iter().filter_map(|id| Some((id, answer(find(&self.0, id)? as usize)))).collect()
    }
}

/// Picks the answers for a block's exits out of all that it and its neighbours have given. The second list has its
/// *links*: those that are not labels yet, and those that its `own` answers refer to.
pub(crate) fn link(exits: &Exits, own: &Answers, mut all: Answers) -> Result<(Answers, Answers)> {
    all.sort_by_key(|&(id, _)| id);
    let answers = exits.iter().map(|&id| Ok((id, find(&all, id).ok_or_else(disagreement)?)));
    let answers = answers.collect::<Result<Answers>>()?;
    let mut referred = Vec::from_iter(own.iter().filter_map(|&(_, answer)| answer.other()));
    referred.sort_unstable();
    let is_link = |(id, answer): &(u64, Answer)| answer.other().is_some() || referred.binary_search(id).is_ok();
    let links = answers.iter().copied().filter(is_link).collect();
    Ok((answers, links))
}

impl Answer {
    fn other(self) -> Option<u64> {
        if let Self::See(id) = self { Some(id) } else { None }
    }

    /// `known` has the label of any piece that it refers to.
    fn label(self, known: &[(u64, u32)]) -> Result<u32> {
        match self {
            Self::Label(label) => Ok(label),
            Self::See(id) => find(known, id).ok_or_else(disagreement),
        }
    }
}

/// For each block, the labels of the pieces that its links refer to.
pub(crate) fn follow(links: &[Answers]) -> Result<Vec<Vec<(u64, u32)>>> {
    let mut all = links.concat();
    all.sort_unstable_by_key(|&(id, _)| id);
    all.dedup_by_key(|&mut (id, _)| id);
    for place in 0..all.len() {
        if let Some(id) = all[place].1.other() {
            all[place].1 = find(&all, id).ok_or_else(disagreement)?;
        }
    }
    let known = all.into_iter().map(|(id, answer)| Ok((id, answer.label(&[])?))).collect::<Result<Vec<_>>>()?;
    let of_block = |links: &Answers| {
        let mut referred = Vec::from_iter(links.iter().filter_map(|&(_, answer)| answer.other()));
        referred.sort_unstable();
        referred.into_iter().map(|id| Ok((id, Answer::See(id).label(&known)?))).collect()
    };
    links.iter().map(of_block).collect()
}

/// The label of each of a block's ends, from those of its roots, the answers for its exits, and what [`follow`] found.
pub(crate) fn labels_of_ends(roots: Vec<u32>, exits: &Answers, followed: &[(u64, u32)]) -> Result<Vec<u32>> {
    roots.into_iter().map(Ok).chain(exits.iter().map(|(_, answer)| answer.label(followed))).collect()
}
