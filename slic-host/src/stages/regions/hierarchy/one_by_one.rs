//! Merges the cheapest pair, again and again, on the host.
//!
//! Each node *bids* the cost of its cheapest edge. When a node changes, only it bids anew: that covers every edge whose cost
//! has changed. A bid for a partner that has changed since is found out when it is the lowest, and is then made again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use slic_kernels::regions::ward;

use super::{Graph, Groups};

/// The most that [`merge`] takes. Lists of neighbours may have twice the room that they need.
pub(super) fn bytes(nodes: usize, edges: usize, words: usize) -> usize {
    let allocation = size_of::<Vec<u32>>() + 16;
    nodes * (size_of::<Node>() + size_of::<Bid>() + allocation + 8 * words + 8) + 4 * edges * size_of::<u32>()
}

/// The cheapest is the least, and of equal ones the oldest, so that a flat area merges evenly and no group grows far ahead.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Bid(u128);

impl Bid {
    fn new(cost_bits: u64, time: u32, node: u32) -> Self {
        Self(u128::from(cost_bits) << 64 | u128::from(time) << 32 | u128::from(node))
    }

    fn time(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn node(self) -> u32 {
        self.0 as u32
    }
}

#[derive(Clone, Copy)]
struct Node {
    /// The node that it has joined, or else itself.
    parent: u32,
    /// The time of its last merge. Time counts the merges.
    changed: u32,
    /// The last bid that met it as a neighbour.
    met_by: u32,
    /// The other end of the edge that it bids for.
    partner: u32,
}

struct Merger<'a> {
    groups: &'a mut Groups,
    rows: &'a [u32],
    nodes: Vec<Node>,
    models: Vec<f64>,
    /// They may have joined others since, and be there several times.
    neighbours: Vec<Vec<u32>>,
    time: u32,
    bids: u32,
    looks: u64,
}

fn root_of(nodes: &mut [Node], mut node: u32) -> u32 {
    while nodes[node as usize].parent != node {
        let grandparent = nodes[nodes[node as usize].parent as usize].parent;
        nodes[node as usize].parent = grandparent;
        node = grandparent;
    }
    node
}

fn lists_of_neighbours(graph: &Graph<'_>) -> Vec<Vec<u32>> {
    let edges = graph.edges.iter().map(|edge| edge.map(|end| end - graph.first_node));
    let mut degrees = vec![0_u32; graph.rows.len()];
    for end in edges.clone().flatten() {
        degrees[end as usize] += 1;
    }
    let mut lists: Vec<Vec<u32>> = degrees.into_iter().map(|degree| Vec::with_capacity(degree as usize)).collect();
    for [a, b] in edges {
        lists[a as usize].push(b);
        lists[b as usize].push(a);
    }
    lists
}

impl<'a> Merger<'a> {
    fn new(groups: &'a mut Groups, graph: &'a Graph<'_>) -> Self {
        let count = graph.rows.len();
        let mut merger = Self {
            nodes: (0..count as u32).map(|parent| Node { parent, changed: 0, met_by: 0, partner: 0 }).collect(),
            models: vec![0.0; count * groups.words],
            neighbours: lists_of_neighbours(graph),
            rows: &graph.rows,
            groups,
            time: 0,
            bids: 0,
            looks: 0,
        };
        (0..count).for_each(|node| merger.make_model(node));
        merger
    }

    fn make_model(&mut self, node: usize) {
        let words = self.groups.words;
        for word in 0..words {
            self.models[node * words + word] = self.groups.model_word(self.rows[node] as usize, word);
        }
    }

    /// Tidies a node's neighbours, and bids for the cheapest of them, if it has any.
    fn bid(&mut self, node: u32) -> Option<Reverse<Bid>> {
        let words = self.groups.words;
        let model_of = |node: u32| &self.models[node as usize * words..][..words];
        let own = model_of(node);
        let nodes = &mut self.nodes[..];
        let neighbours = &mut self.neighbours[node as usize];
        self.looks += neighbours.len() as u64;
        self.bids += 1;
        let this_bid = self.bids;
        nodes[node as usize].met_by = this_bid;

        // The neighbour's own time and number settle ties, so the order of the list plays no part.
        let mut cheapest = Bid(u128::MAX);
        neighbours.retain_mut(|neighbour| {
            *neighbour = root_of(nodes, *neighbour);
            let met = &mut nodes[*neighbour as usize];
            if std::mem::replace(&mut met.met_by, this_bid) == this_bid {
                return false;
            }
            let other = model_of(*neighbour);
            let cost = ward::cost(|word| own[word], |word| other[word], words);
            cheapest = cheapest.min(Bid::new(cost.to_bits(), met.changed, *neighbour));
            true
        });
        nodes[node as usize].partner = cheapest.node();
        (!neighbours.is_empty()).then(|| Reverse(Bid::new((cheapest.0 >> 64) as u64, self.time, node)))
    }

    fn join(&mut self, kept: usize, gone: usize) {
        self.groups.merge(self.rows[kept] as usize, self.rows[gone] as usize);
        self.make_model(kept);
        self.time += 1;
        self.nodes[kept].changed = self.time;
        self.nodes[gone].changed = self.time;
        self.nodes[gone].parent = kept as u32;
        let mut shorter = std::mem::take(&mut self.neighbours[gone]);
        if shorter.len() > self.neighbours[kept].len() {
            std::mem::swap(&mut shorter, &mut self.neighbours[kept]);
        }
        self.neighbours[kept].extend(shorter);
    }
}

/// Merges until no two groups touch, and says whether it got there within so many looks at an edge.
pub(super) fn merge(groups: &mut Groups, graph: &Graph<'_>, most_looks: u64) -> bool {
    let mut merger = Merger::new(groups, graph);
    let mut bids: BinaryHeap<_> = (0..graph.rows.len() as u32).filter_map(|node| merger.bid(node)).collect();
    while let Some(mut lowest) = bids.peek_mut() {
        if merger.looks > most_looks {
            return false;
        }
        let Reverse(bid) = *lowest;
        let Node { parent, partner, .. } = merger.nodes[bid.node() as usize];
        let is_left = parent == bid.node();
        if is_left && merger.nodes[partner as usize].changed <= bid.time() {
            merger.join(bid.node() as usize, partner as usize);
        }
        match is_left.then(|| merger.bid(bid.node())).flatten() {
            Some(next) => *lowest = next,
            None => _ = PeekMut::pop(lowest),
        }
    }
    true
}
