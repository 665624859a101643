//! The rounds that merge a large graph of regions by Ward's rule.
//!
//! A *node* is a group of regions, and goes by the row of one of them. In a round each node picks its cheapest edge, and
//! the nodes whose picks are cheap enough join their partners. The nodes that are left are then numbered again, so a
//! round's work is in proportion to what is left.

use crate::rank::Choice;
use crate::real::Real;
use crate::{Buf, Map, NONE};

/// The edges lie in chunks of this many, each of which shrinks in place.
pub const CHUNK_EDGES: usize = 64;
/// The pick of a node that has no edge.
pub const NO_PICK: u64 = u64::MAX;

/// A cost's *level* lacks these low bits, so costs within 3% may tie. Ties fall by a hash, which breaks up the long
/// chains of picks along a smooth ramp.
const DROPPED_BITS: u32 = 47;
/// A node may join one that has not picked it if that is this many times as large, and so hardly changes. Otherwise a
/// background would take a round for each of its specks.
const FAR_LARGER: f64 = 4.0;
/// An odd multiplier, and its inverse modulo 2³².
const MIX: u32 = 0x9e37_79b1;
const UNMIX: u32 = 0x0e8b_2f51;
const _: () = assert!(MIX.wrapping_mul(UNMIX) == 1);

/// One word of a group's *model*, from its *totals*. Those are its size and then each channel's sum, and the model is
/// the inverse of its size and then each channel's mean.
#[inline(always)]
pub fn model_word(totals: impl Fn(usize) -> u64, word: usize) -> f64 {
    let dividend = if word == 0 { 1.0 } else { totals(word) as f64 };
    dividend / totals(0) as f64
}

/// What merging two groups adds to the squared distances of their voxels from their means. Their models have `words`.
#[inline(always)]
pub fn cost(a: impl Fn(usize) -> f64, b: impl Fn(usize) -> f64, words: usize) -> f64 {
    let mut squared_distance = (a(1) - b(1)).squared();
    for word in 2..words {
        squared_distance += (a(word) - b(word)).squared();
    }
    squared_distance / (a(0) + b(0))
}

/// The level of the cost of a pick or of a [departure](Renumber::departures).
#[inline(always)]
pub fn level_of(pick: u64) -> u32 {
    (pick >> 32) as u32
}

/// The nodes of a round.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Nodes {
    /// The row that each goes by.
    pub rows: Buf<u32>,
    /// Those of each row.
    pub totals: Buf<u64>,
    pub models: Buf<f64>,
    /// The length of one node's totals, and of its model.
    pub words: usize,
    /// The level of each node's cheapest edge, and below it a hash of the edge's ends.
    pub picks: Buf<u64>,
}

impl Nodes {
    #[inline(always)]
    fn totals_of(&self, node: usize) -> Buf<u64> {
        self.totals.part(self.rows.get(node) as usize * self.words, self.words)
    }

    #[inline(always)]
    fn model(&self, node: u32) -> Buf<f64> {
        self.models.part(node as usize * self.words, self.words)
    }

    /// The partner of a node, if the node would join it. Of two that pick each other, the smaller joins the larger.
    #[inline(always)]
    fn wanted_partner(&self, node: u32, last_level: u32) -> Option<u32> {
        let pick = self.picks.get(node as usize);
        if level_of(pick) > last_level {
            return None;
        }
        let partner = (pick as u32).wrapping_mul(UNMIX) ^ node;
        let own_inverse = self.model(node).get(0);
        let partners_inverse = self.model(partner).get(0);
        let would_join = if self.picks.get(partner as usize) == pick {
            own_inverse > partners_inverse || own_inverse == partners_inverse && node > partner
        } else {
            own_inverse >= FAR_LARGER * partners_inverse
        };
        would_join.then_some(partner)
    }
}

/// The pairs of nodes that touch, in any order. A pair may be there several times.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Edges {
    /// Two nodes for each.
    pub ends: Buf<u32>,
    /// The edges that each chunk has left.
    pub lengths: Buf<u32>,
}

/// Makes each node's model, and forgets its pick.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MakeModels(pub Nodes);

impl Map for MakeModels {
    fn items(&self) -> usize {
        self.0.rows.len()
    }

    #[inline(always)]
    fn map(&self, nodes: impl Iterator<Item = usize>) {
        for node in nodes {
            let totals = self.0.totals_of(node);
            let model = self.0.model(node as u32);
            for word in 0..self.0.words {
                model.set(word, model_word(|word| totals.get(word), word));
            }
            self.0.picks.set(node, NO_PICK);
        }
    }
}

/// Gives the edges their nodes' new numbers, drops those that are not needed, and finds each node's pick.
///
/// An edge that is there twice changes no pick. So repeats are found by a cache, which may miss some.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PickEdges {
    pub nodes: Nodes,
    pub edges: Edges,
    /// The new number of each node, of which the first is called `first_node` in the edges.
    pub numbers: Buf<u32>,
    pub first_node: u32,
    /// Neighbours that each node has been seen with, in `slots` slots. It starts as [`NONE`].
    pub seen: Buf<u32>,
    pub slots: u32,
    /// Counts the edges that are left.
    pub left: Buf<u64>,
}

impl PickEdges {
    /// Whether another copy of an edge has been kept. The smaller node keeps the record, since it has fewer neighbours.
    #[inline(always)]
    fn is_repeated(&self, low: u32, high: u32) -> bool {
        let is_low_smaller = self.nodes.model(low).get(0) > self.nodes.model(high).get(0);
        let keeper = if is_low_smaller { low } else { high };
        let neighbour = low ^ high ^ keeper;
        let slot = (u64::from(neighbour.wrapping_mul(MIX)) * u64::from(self.slots)) >> 32;
        let place = keeper as usize * self.slots as usize + slot as usize;
        let was_seen = self.seen.load(place) == neighbour;
        self.seen.store(place, neighbour);
        was_seen
    }
}

impl Map for PickEdges {
    fn items(&self) -> usize {
        self.edges.lengths.len()
    }

    #[inline(always)]
    fn map(&self, chunks: impl Iterator<Item = usize>) {
        let Self { nodes, edges, numbers, first_node, .. } = *self;
        let mut left = 0;
        for chunk in chunks {
            let first = chunk * CHUNK_EDGES;
            let mut kept = 0;
            for edge in first..first + edges.lengths.get(chunk) as usize {
                let a = numbers.get((edges.ends.get(2 * edge) - first_node) as usize);
                let b = numbers.get((edges.ends.get(2 * edge + 1) - first_node) as usize);
                if a == b || self.slots > 0 && self.is_repeated(a.min(b), a.max(b)) {
                    continue;
                }
                edges.ends.set_array(2 * (first + kept), [a, b]);
                kept += 1;

                let model_a = nodes.model(a);
                let model_b = nodes.model(b);
                let cost = cost(|word| model_a.get(word), |word| model_b.get(word), nodes.words);
                let pick = cost.to_bits() >> DROPPED_BITS << 32 | u64::from((a ^ b).wrapping_mul(MIX));
                nodes.picks.lower(a as usize, pick);
                nodes.picks.lower(b as usize, pick);
            }
            edges.lengths.set(chunk, kept as u32);
            left += kept as u64;
        }
        if left > 0 {
            self.left.fetch_add(0, left);
        }
    }
}

/// Copies one pick from each of some equal stretches of the nodes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SamplePicks {
    pub picks: Buf<u64>,
    /// No longer than the picks.
    pub sample: Buf<u64>,
}

impl Map for SamplePicks {
    fn items(&self) -> usize {
        self.sample.len()
    }

    #[inline(always)]
    fn map(&self, stretches: impl Iterator<Item = usize>) {
        for stretch in stretches {
            // The place within the stretch is hashed, so that a pattern in the image cannot fall in step with it.
            let place = ((stretch as u64) << 16) + u64::from((stretch as u32).wrapping_mul(MIX) >> 16);
            let node = (place * self.picks.len() as u64 / self.sample.len().max(1) as u64) >> 16;
            self.sample.set(stretch, self.picks.get(node as usize));
        }
    }
}

/// Lets the nodes whose picks are of `last_level` or less join their partners, unless those would move too.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Join {
    pub nodes: Nodes,
    pub last_level: u32,
    /// The node that each joins: itself if it stays, and [`NONE`] if it has no edge and leaves the graph.
    pub targets: Buf<u32>,
}

impl Map for Join {
    fn items(&self) -> usize {
        self.targets.len()
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let Self { nodes, last_level, targets } = *self;
        for node in items {
            if nodes.picks.get(node) == NO_PICK {
                targets.set(node, NONE);
                continue;
            }
            let partner = nodes.wanted_partner(node as u32, last_level);
            let target = partner.filter(|&partner| nodes.wanted_partner(partner, last_level).is_none());
            targets.set(node, target.unwrap_or(node as u32));
            if let Some(target) = target {
                let own = nodes.totals_of(node);
                let joined = nodes.totals_of(target as usize);
                for word in 0..nodes.words {
                    joined.fetch_add(word, own.get(word));
                }
            }
        }
    }
}

/// Numbers the nodes that stay, and records what became of the others.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Renumber {
    pub nodes: Nodes,
    pub targets: Buf<u32>,
    pub numbers: Buf<u32>,
    /// The rows of the next round's nodes.
    pub next_rows: Buf<u32>,
    /// Takes the level of each leaving node's pick, and below it the node's row.
    pub departures: Buf<u64>,
    /// By row, it takes the row of the node that was joined, or [`NONE`].
    pub joined_rows: Buf<u32>,
}

impl Choice for Renumber {
    fn items(&self) -> usize {
        self.targets.len()
    }

    #[inline(always)]
    fn test(&self, node: usize) -> (bool, bool) {
        (true, self.targets.get(node) as usize == node)
    }

    #[inline(always)]
    fn take(&self, node: usize, rank: u32, stays: bool) {
        let Nodes { rows, picks, .. } = self.nodes;
        let row = rows.get(node);
        if stays {
            self.numbers.set(node, rank);
            self.next_rows.set(rank as usize, row);
            return;
        }
        let target = self.targets.get(node);
        self.departures.set(node - rank as usize, picks.get(node) >> 32 << 32 | u64::from(row));
        self.joined_rows.set(row as usize, if target == NONE { NONE } else { rows.get(target as usize) });
    }
}

/// Gives each node that has joined another the new number of that one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FollowTargets {
    pub targets: Buf<u32>,
    pub numbers: Buf<u32>,
}

impl Map for FollowTargets {
    fn items(&self) -> usize {
        self.targets.len()
    }

    #[inline(always)]
    fn map(&self, nodes: impl Iterator<Item = usize>) {
        for node in nodes {
            let target = self.targets.get(node);
            if target != NONE && target as usize != node {
                self.numbers.set(node, self.numbers.get(target as usize));
            }
        }
    }
}

/// Lists the edges that the chunks have left, in any order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CollectEdges {
    pub edges: Edges,
    pub list: Buf<u32>,
    /// Starts as 0.
    pub listed: Buf<u64>,
}

impl Map for CollectEdges {
    fn items(&self) -> usize {
        self.edges.lengths.len()
    }

    #[inline(always)]
    fn map(&self, chunks: impl Iterator<Item = usize>) {
        for chunk in chunks {
            let ends = 2 * self.edges.lengths.get(chunk) as usize;
            if ends == 0 {
                continue;
            }
            let start = self.listed.fetch_add(0, ends as u64) as usize;
            for end in 0..ends {
                self.list.set(start + end, self.edges.ends.get(2 * chunk * CHUNK_EDGES + end));
            }
        }
    }
}
