//! A worker's cache of votes.

use slic_kernels::regions::poll::{Ballot, Vote};

pub(super) const SLOT_BITS: u32 = 14;
const SLOTS: usize = 1 << SLOT_BITS;

pub(super) struct Cache<'a, B> {
    ballot: &'a B,
    slots: Vec<Vote>,
}

impl<'a, B: Ballot> Cache<'a, B> {
    pub fn new(ballot: &'a B) -> Self {
        Self { ballot, slots: vec![Vote::BLANK; SLOTS] }
    }

    /// Adds votes. `slot` says where a key goes, modulo the number of slots.
    #[inline(always)]
    pub fn add(&mut self, votes: impl Iterator<Item = Vote>, slot: impl Fn(u64) -> usize) {
        let slots = &mut self.slots[..SLOTS];
        for vote in votes.filter(|vote| !vote.is_blank()) {
            let held = &mut slots[slot(vote.key) % SLOTS];
            if held.key == vote.key {
                held.weight += vote.weight;
            } else {
                evict(self.ballot, std::mem::replace(held, vote));
            }
        }
    }

    pub fn finish(self) {
        self.slots.into_iter().for_each(|vote| evict(self.ballot, vote));
    }
}

#[cold]
fn evict(ballot: &impl Ballot, vote: Vote) {
    if !vote.is_blank() {
        ballot.commit(vote);
    }
}
