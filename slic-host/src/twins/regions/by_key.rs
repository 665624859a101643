//! A worker's cache of sums by key.

use slic_kernels::regions::by_key::{Term, Terms};

pub(super) const SLOT_BITS: u32 = 14;
const SLOTS: usize = 1 << SLOT_BITS;

/// An evicted term waits for so many more before it is committed, which gives its memory time to arrive.
const WAITING: usize = 16;

pub(super) struct Cache<'a, T> {
    terms: &'a T,
    slots: Vec<Term>,
    waiting: [Term; WAITING],
    evictions: usize,
    /// Asks for the memory that committing a key will touch.
    prefetch: fn(&T, u64),
}

impl<'a, T: Terms> Cache<'a, T> {
    pub const BYTES: usize = SLOTS * size_of::<Term>();

    pub fn new(terms: &'a T) -> Self {
        Self::prefetching(terms, |_, _| ())
    }

    pub fn prefetching(terms: &'a T, prefetch: fn(&T, u64)) -> Self {
        Self { terms, slots: vec![Term::BLANK; SLOTS], waiting: [Term::BLANK; WAITING], evictions: 0, prefetch }
    }

    /// Adds terms. `slot` says where a key goes, modulo the number of slots.
    #[inline(always)]
    pub fn add(&mut self, batch: impl Iterator<Item = Term>, slot: impl Fn(u64) -> usize) {
        let mut all = std::mem::take(&mut self.slots);
        let slots = &mut all[..SLOTS];
        for term in batch.filter(|term| !term.is_blank()) {
            let held = &mut slots[slot(term.key) % SLOTS];
            if held.key == term.key {
                held.weight += term.weight;
            } else {
                self.evict(std::mem::replace(held, term));
            }
        }
        self.slots = all;
    }

    #[cold]
    fn evict(&mut self, term: Term) {
        if term.is_blank() {
            return;
        }
        (self.prefetch)(self.terms, term.key);
        let oldest = std::mem::replace(&mut self.waiting[self.evictions % WAITING], term);
        self.evictions += 1;
        if !oldest.is_blank() {
            self.terms.commit(oldest);
        }
    }

    pub fn finish(mut self) {
        for term in std::mem::take(&mut self.slots) {
            self.evict(term);
        }
        for term in self.waiting.into_iter().filter(|term| !term.is_blank()) {
            self.terms.commit(term);
        }
    }
}
