//! A worker's cache of sums by key.

use slic_kernels::regions::by_key::{Term, Terms};

pub(super) const SLOT_BITS: u32 = 14;
const SLOTS: usize = 1 << SLOT_BITS;

pub(super) struct Cache<'a, T> {
    terms: &'a T,
    slots: Vec<Term>,
}

impl<'a, T: Terms> Cache<'a, T> {
    pub const BYTES: usize = SLOTS * size_of::<Term>();

    pub fn new(terms: &'a T) -> Self {
        Self { terms, slots: vec![Term::BLANK; SLOTS] }
    }

    /// Adds terms. `slot` says where a key goes, modulo the number of slots.
    #[inline(always)]
    pub fn add(&mut self, batch: impl Iterator<Item = Term>, slot: impl Fn(u64) -> usize) {
        let slots = &mut self.slots[..SLOTS];
        for term in batch.filter(|term| !term.is_blank()) {
            let held = &mut slots[slot(term.key) % SLOTS];
            if held.key == term.key {
                held.weight += term.weight;
            } else {
                evict(self.terms, std::mem::replace(held, term));
            }
        }
    }

    pub fn finish(self) {
        self.slots.into_iter().for_each(|term| evict(self.terms, term));
    }
}

#[cold]
fn evict(terms: &impl Terms, term: Term) {
    if !term.is_blank() {
        terms.commit(term);
    }
}
