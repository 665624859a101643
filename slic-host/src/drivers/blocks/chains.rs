//! Follows the chains of adoption through blocks that were connected apart.
//!
//! A piece is known by its *id*, the index in the image of its first voxel, and the block that holds that voxel owns it.
//! Within a block every chain comes to an [end](slic_kernels::blocks::ends). Roots get their labels from their ranks. For
//! an exit the block asks the neighbour, whose [`Answer`] is a label, or else an exit of its own. Only those chains, which
//! pass through a block, are gathered in one place. A piece joins only an earlier one or a kept one, so a walk in order of
//! ids follows each to its end.

use serde::{Deserialize, Serialize};
use slic_kernels::NONE;

use crate::{Error, Result};

/// The ids of a block's exits, which rise.
pub(super) type Exits = Vec<u64>;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Answer {
    Label(u32),
    /// The label is that of this other piece.
    See(u64),
}

/// Each comes with the id that it is for, and those rise.
pub(super) type Answers = Vec<(u64, Answer)>;

fn find(list: &Answers, id: u64) -> Result<Answer> {
    list.binary_search_by_key(&id, |&(id, _)| id).map(|place| list[place].1).map_err(|_| disagreement())
}

/// Blocks that overlap see the same labels there, unless a task was run twice on samples that differed.
pub(super) fn disagreement() -> Error {
    Error::input("two blocks disagree about the voxels between them: the image changed while the job was reading it")
}

impl Answer {
    fn other(self) -> Option<u64> {
        if let Self::See(id) = self { Some(id) } else { None }
    }

    fn label(self) -> Option<u32> {
        if let Self::Label(label) = self { Some(label) } else { None }
    }
}

/// Picks the answers for a block's exits out of all that its neighbours have given. It returns each one's label, or `NONE`
/// if that is not known yet. It also returns its *links*: the answers for the latter, and for the exits that its `own`
/// answers refer to.
pub(super) fn link(exits: &Exits, own: &Answers, mut all: Answers) -> Result<(Vec<u32>, Answers)> {
    all.sort_by_key(|&(id, _)| id);
    let mut answers = exits.iter().map(|&id| Ok((id, find(&all, id)?))).collect::<Result<Answers>>()?;
    let labels = answers.iter().map(|(_, answer)| answer.label().unwrap_or(NONE)).collect();
    let mut referred = Vec::from_iter(own.iter().filter_map(|&(_, answer)| answer.other()));
    referred.sort_unstable();
    answers.retain(|(id, answer)| answer.other().is_some() || referred.binary_search(id).is_ok());
    Ok((labels, answers))
}

/// For each block, the labels of those of its links that are not labels yet.
pub(super) fn follow(links: &[Answers]) -> Result<Vec<Vec<u32>>> {
    let mut all = links.concat();
    all.sort_unstable_by_key(|&(id, _)| id);
    all.dedup_by_key(|&mut (id, _)| id);
    for place in 0..all.len() {
        if let Some(id) = all[place].1.other() {
            all[place].1 = find(&all, id)?;
        }
    }
    let of_block = |links: &Answers| {
        let open = links.iter().filter(|(_, answer)| answer.other().is_some());
        open.map(|&(id, _)| find(&all, id)?.label().ok_or_else(disagreement)).collect()
    };
    links.iter().map(of_block).collect()
}

/// The label of each of a block's exits, from those that [`link`] knew and those that [`follow`] found.
pub(super) fn labels_of_exits(known: &[u32], followed: Vec<u32>) -> Result<Vec<u32>> {
    let mut followed = followed.into_iter();
    known
        .iter()
        .map(|&label| if label == NONE { followed.next().ok_or_else(disagreement) } else { Ok(label) })
        .collect()
}
