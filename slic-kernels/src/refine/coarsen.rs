//! Merges touching segments in rounds, on their graph alone.
//!
//! Edges are ordered by their cost and then by a hash, without which a flat image would merge one pair at a time. In a
//! round each segment picks its first edge. No two edges of a segment have one hash, so the picks form a forest in which
//! each tree has one *mutual* pick, and any of them may merge at once.
//!
//! | Kernel | Leaves |
//! |---|---|
//! | [`Price`] | Each segment's first edge |
//! | [`Pick`](super::picks::Pick) | The list of picks |
//! | [`Decide`](super::picks::Decide) | Which of them merge |
//! | [`Unite`](super::picks::Unite) | The forest of merges |
//! | [`Absorb`] | The totals of the merged segments |
//! | [`Contract`] | Their edges. The others stay as they are, and keep their prices. |

use super::cost::Cost;
use super::{Balance, Totals};
use crate::connect::{ROOT, find};
use crate::probe::scramble;
use crate::rank::Choice;
use crate::regions::contact::{FaceCounts, pair_of, rows_of};
use crate::regions::key_set::VACANT;
use crate::{Buf, Map, NONE};

/// A segment has no edge that may merge.
pub(super) const NO_EDGE: u64 = u64::MAX;
/// In place of an edge's order: it has not been priced since it last changed.
const UNPRICED: u32 = u32::MAX;
/// In place of an edge's order: it may not merge.
const BARRED: u32 = u32::MAX - 1;

/// Each pair of segments that touch, once.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Edges {
    /// See [`pair_of`]. A place that has no edge is [`VACANT`].
    pub pairs: Buf<u64>,
    /// The area that each pair shares, modulo 2³².
    pub contacts: Buf<u32>,
}

impl Edges {
    pub const NONE: Self = Self { pairs: Buf::EMPTY, contacts: Buf::EMPTY };
}

/// An odd multiplier, and its inverse modulo 2³².
pub(super) const MIX: [u32; 2] = [0x9e37_79b1, 0x0e8b_2f51];
const _: () = assert!(MIX[0].wrapping_mul(MIX[1]) == 1);

/// With the first of [`MIX`] it scrambles a number, and with the second it brings that back.
#[inline(always)]
pub(super) fn mix(number: u32, multiplier: u32) -> u32 {
    let product = number.wrapping_mul(multiplier);
    (product ^ product >> 16).wrapping_mul(multiplier)
}

/// The state of the merging.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Graph {
    /// A row of size 0 is no segment, or one that has joined another.
    pub totals: Totals,
    pub edges: Edges,
    /// The order of each edge's cost. All bits start as set.
    pub orders: Buf<u32>,
    /// The forest of merges, with [`ROOT`] for a segment that is left.
    pub parents: Buf<u32>,
    /// The place of each segment's first edge in the order, whose low half is the edge's hash. All bits start as set.
    pub firsts: Buf<u64>,
    /// For each segment that has merged in this round, the one that it is now. The others have `NONE`.
    pub heirs: Buf<u32>,
}

impl Graph {
    /// The segment at the other end of a segment's first edge.
    #[inline(always)]
    pub(super) fn partner(&self, segment: u32) -> u32 {
        mix(self.firsts.get(segment as usize) as u32 ^ mix(segment, MIX[0]), MIX[1])
    }
}

/// Makes each segment a tree of its own, with no first edge.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Plant(pub Graph);

impl Map for Plant {
    fn items(&self) -> usize {
        self.0.totals.segments
    }

    #[inline(always)]
    fn map(&self, segments: impl Iterator<Item = usize>) {
        for segment in segments {
            self.0.parents.set(segment, ROOT);
            self.0.firsts.set(segment, NO_EDGE);
        }
    }
}

/// Finds each segment's first edge.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Price {
    pub graph: Graph,
    pub cost: Cost,
    /// Each frame's balance in place of the cost's, or empty.
    pub balances: Buf<Balance>,
}

impl Map for Price {
    fn items(&self) -> usize {
        self.graph.edges.pairs.len()
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let Graph { totals, edges, orders, firsts, .. } = self.graph;
        for edge in items {
            let pair = edges.pairs.get(edge);
            let mut order = orders.get(edge);
            if pair == VACANT {
                continue;
            }
            let [a, b] = rows_of(pair);
            if order == UNPRICED {
                order = self.cost.order(totals, [a, b], edges.contacts.get(edge)).unwrap_or(BARRED);
                orders.set(edge, order);
            }
            if order != BARRED {
                let place = u64::from(order) << 32 | u64::from(mix(a, MIX[0]) ^ mix(b, MIX[0]));
                firsts.lower(a as usize, place);
                firsts.lower(b as usize, place);
            }
        }
    }
}

/// Moves the totals of the segments that have just joined others, notes their heirs, and forgets the first edges.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Absorb(pub Graph);

impl Map for Absorb {
    fn items(&self) -> usize {
        self.0.totals.segments
    }

    #[inline(always)]
    fn map(&self, segments: impl Iterator<Item = usize>) {
        let Graph { totals, parents, firsts, heirs, .. } = self.0;
        for segment in segments {
            // A segment that joined another in an earlier round has no edges.
            let has_joined = firsts.get(segment) != NO_EDGE && parents.load(segment) != ROOT;
            firsts.set(segment, NO_EDGE);
            if has_joined {
                let heir = find(parents, segment as u32);
                heirs.store(segment, heir);
                heirs.store(heir as usize, heir);
                let row = totals.row(segment as u32);
                for word in 0..row.len() {
                    totals.row(heir).fetch_add(word, row.get(word));
                }
                row.set(0, 0);
            }
        }
    }
}

/// Gives the edges of the segments that have merged to their heirs, and makes one of those that join the same two.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Contract {
    pub graph: Graph,
    /// A hash table of the changed edges that stay. It has more slots than there are edges, and starts as `NONE`.
    pub slots: Buf<u32>,
}

impl Contract {
    /// The segments that a pair joins now, if either has merged. Its new pair gives the same ones as its old.
    #[inline(always)]
    fn new_ends(&self, pair: u64) -> Option<[u32; 2]> {
        let [a, b] = rows_of(pair);
        let heir_of_a = self.graph.heirs.get(a as usize);
        let heir_of_b = self.graph.heirs.get(b as usize);
        // An heir is the lowest of its members.
        (heir_of_a & heir_of_b != NONE).then_some([a.min(heir_of_a), b.min(heir_of_b)])
    }

    /// The edge that stays for a pair, which is this one if it is the first to ask.
    #[inline(always)]
    fn keeper(&self, edge: u32, pair: u64) -> u32 {
        let [low, high] = rows_of(pair);
        let hash = scramble(scramble(low) ^ high);
        let mut slot = ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize;
        loop {
            let other = self.slots.compare_swap(slot, NONE, edge);
            if other == NONE {
                return edge;
            }
            let ends = self.new_ends(self.graph.edges.pairs.load(other as usize));
            if ends.is_some_and(|[a, b]| pair_of(a, b) == pair) {
                return other;
            }
            slot = if slot + 1 < self.slots.len() { slot + 1 } else { 0 };
        }
    }
}

impl Map for Contract {
    fn items(&self) -> usize {
        self.graph.edges.pairs.len()
    }

    #[inline(always)]
    fn map(&self, edges: impl Iterator<Item = usize>) {
        let Edges { pairs, contacts } = self.graph.edges;
        for edge in edges {
            let old = pairs.peek(edge);
            if old == VACANT {
                continue;
            }
            let Some([a, b]) = self.new_ends(old) else { continue };
            let mut new = VACANT;
            if a != b {
                let keeper = self.keeper(edge as u32, pair_of(a, b)) as usize;
                if keeper == edge {
                    new = pair_of(a, b);
                    self.graph.orders.set(edge, UNPRICED);
                } else {
                    contacts.fetch_add(keeper, contacts.get(edge));
                }
            }
            pairs.store(edge, new);
        }
    }
}

/// Lists the pairs that are not [`VACANT`] as edges.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ListEdges {
    pub pairs: Buf<u64>,
    /// Each pair's contact, unless this is empty. Then it is that of the `faces`, which have these `worths` by axis.
    pub contacts: Buf<u32>,
    pub faces: FaceCounts,
    pub worths: [u32; 3],
    pub edges: Edges,
}

impl Choice for ListEdges {
    fn items(&self) -> usize {
        self.pairs.len()
    }

    #[inline(always)]
    fn test(&self, slot: usize) -> (bool, bool) {
        let is_taken = self.pairs.get(slot) != VACANT;
        (is_taken, is_taken)
    }

    #[inline(always)]
    fn take(&self, slot: usize, edge: u32, _: bool) {
        let across = |axis: usize| self.faces.low.get(3 * slot + axis).wrapping_mul(self.worths[axis]);
        let contact = match self.contacts.is_empty() {
            true => across(0).wrapping_add(across(1)).wrapping_add(across(2)),
            false => self.contacts.get(slot),
        };
        self.edges.pairs.set(edge as usize, self.pairs.get(slot));
        self.edges.contacts.set(edge as usize, contact);
    }
}

/// Numbers the segments that are left in order, and copies their totals to `kept` unless that is empty.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Survivors {
    pub graph: Graph,
    pub numbers: Buf<u32>,
    pub kept: Totals,
}

impl Choice for Survivors {
    fn items(&self) -> usize {
        self.numbers.len()
    }

    #[inline(always)]
    fn test(&self, segment: usize) -> (bool, bool) {
        let is_left = self.graph.totals.row(segment as u32).get(0) > 0;
        (is_left, is_left)
    }

    #[inline(always)]
    fn take(&self, segment: usize, number: u32, _: bool) {
        self.numbers.set(segment, number);
        if self.kept.segments > 0 {
            let (row, kept) = (self.graph.totals.row(segment as u32), self.kept.row(number));
            (0..row.len()).for_each(|word| kept.set(word, row.get(word)));
        }
    }
}

/// Gives each other segment the number of the one that it has joined.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Follow(pub Survivors);

impl Map for Follow {
    fn items(&self) -> usize {
        self.0.numbers.len()
    }

    #[inline(always)]
    fn map(&self, segments: impl Iterator<Item = usize>) {
        for segment in segments {
            let root = find(self.0.graph.parents, segment as u32) as usize;
            if root != segment {
                self.0.numbers.set(segment, self.0.numbers.get(root));
            }
        }
    }
}
