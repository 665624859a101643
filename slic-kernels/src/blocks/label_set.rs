//! Numbers the few of an image's labels that a block meets, in their order, so that its tables need rows for no others.

use crate::members::WORD;
use crate::{Buf, Map, NONE};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct LabelSet {
    /// A bit for each of the image's labels.
    pub words: Buf<u32>,
    /// The members before each word, once [`CountMembers`] and a [`Scan`](crate::rank::Scan) have run.
    pub before: Buf<u32>,
}

impl LabelSet {
    /// Stands for the set of all labels, in which each is its own rank.
    pub const ALL: Self = Self { words: Buf::EMPTY, before: Buf::EMPTY };

    #[inline(always)]
    pub fn insert(self, label: u32) {
        set_bit(self.words, label);
    }

    /// The number of members below a label, and whether it is one itself.
    #[inline(always)]
    pub fn rank(self, label: u32) -> (u32, bool) {
        if self.words.is_empty() {
            return (label, true);
        }
        let word = self.words.get(label as usize / WORD);
        let bit = 1 << (label as usize % WORD);
        (self.before.get(label as usize / WORD) + (word & (bit - 1)).count_ones(), word & bit != 0)
    }
}

/// Sets a bit, while other threads set others. It is cheap when that one is set already.
#[inline(always)]
pub fn set_bit(words: Buf<u32>, place: u32) {
    let bit = 1 << (place as usize % WORD);
    if words.peek(place as usize / WORD) & bit == 0 {
        words.fetch_or(place as usize / WORD, bit);
    }
}

/// Makes members of some labels, but for `NONE`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct InsertLabels {
    pub set: LabelSet,
    pub labels: Buf<u32>,
}

impl Map for InsertLabels {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.labels.len()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        for label in places.map(|place| self.labels.get(place)) {
            if label != NONE {
                self.set.insert(label);
            }
        }
    }
}

/// Leaves the number of each word's own members in [`LabelSet::before`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CountMembers(pub LabelSet);

impl Map for CountMembers {
    fn items(&self) -> usize {
        self.0.words.len()
    }

    #[inline(always)]
    fn map(&self, words: impl Iterator<Item = usize>) {
        words.for_each(|word| self.0.before.set(word, self.0.words.get(word).count_ones()));
    }
}

/// Lists the members in order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ListMembers {
    pub set: LabelSet,
    pub labels: Buf<u32>,
}

impl Map for ListMembers {
    fn items(&self) -> usize {
        self.set.words.len()
    }

    #[inline(always)]
    fn map(&self, words: impl Iterator<Item = usize>) {
        for word in words {
            let mut bits = self.set.words.get(word);
            let mut rank = self.set.before.get(word) as usize;
            while bits != 0 {
                self.labels.set(rank, (word * WORD) as u32 + bits.trailing_zeros());
                bits &= bits - 1;
                rank += 1;
            }
        }
    }
}

/// Replaces members by their ranks, and leaves `NONE` as it is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RankLabels {
    pub set: LabelSet,
    pub labels: Buf<u32>,
}

impl Map for RankLabels {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.labels.len()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        for place in places {
            let label = self.labels.get(place);
            if label != NONE {
                self.labels.set(place, self.set.rank(label).0);
            }
        }
    }
}
