//! Merges a large graph in [rounds](slic_kernels::regions::ward), on the device.
//!
//! Only the cheapest picks of a round may merge, so the costs rise much as they do one pair at a time. A round takes about
//! an eighth off the nodes, and all rounds together look at each edge about ten times.

use rayon::prelude::*;
use slic_kernels::regions::ward::{
    CHUNK_EDGES, CollectEdges, Edges, FollowTargets, Join, MakeModels, NO_PICK, Nodes, PickEdges, Renumber,
    SamplePicks, level_of,
};
use slic_kernels::{Buf, NONE};

use super::{Graph, Groups};
use crate::Result;
use crate::runtime::{Arena, Runtime, Stream};
use crate::stages::rank::Ranker;

/// The picks that the host sees of a round.
const SAMPLE: usize = 1 << 10;
/// The cheapest pick in this many may merge. With one in two, the cuts of noise explained 0.007 less of its variance than
/// those of merging one by one; with one in four, 0.002.
const ONE_IN: usize = 4;

pub(super) struct RoundScratch {
    /// Those of a round and of the next, in turns.
    rows: [Buf<u32>; 2],
    totals: Buf<u64>,
    models: Buf<f64>,
    picks: Buf<u64>,
    targets: Buf<u32>,
    numbers: Buf<u32>,
    departures: Buf<u64>,
    joined_rows: Buf<u32>,
    edges: Edges,
    /// Two slots for each edge. In the end it lists the edges that are left.
    seen: Buf<u32>,
    /// The number of edges and then a sample of the picks, which the host reads together.
    report: Buf<u64>,
    ranker: Ranker,
}

impl RoundScratch {
    pub fn new(arena: &mut Arena, nodes: usize, edges: usize, words: usize) -> Self {
        // The host has a copy of the departures and of the joined rows, and the pairs that they make.
        arena.count_host(20 * nodes as u64);
        Self {
            rows: [arena.buffer(nodes), arena.buffer(nodes)],
            totals: arena.buffer(nodes * words),
            models: arena.buffer(nodes * words),
            picks: arena.buffer(nodes),
            targets: arena.buffer(nodes),
            numbers: arena.buffer(nodes),
            departures: arena.buffer(nodes),
            joined_rows: arena.buffer(nodes),
            edges: Edges { ends: arena.buffer(2 * edges), lengths: arena.buffer(edges.div_ceil(CHUNK_EDGES)) },
            seen: arena.buffer(2 * edges),
            report: arena.buffer(1 + SAMPLE),
            ranker: Ranker::new(arena, nodes),
        }
    }
}

struct Rounds<'a> {
    stream: &'a Stream,
    scratch: &'a RoundScratch,
    words: usize,
    /// The nodes and the edges that are left.
    nodes: usize,
    edges: usize,
    /// The number of nodes that left in each round.
    departed: Vec<usize>,
}

impl Rounds<'_> {
    fn nodes(&self) -> Nodes {
        let RoundScratch { rows, totals, models, picks, .. } = *self.scratch;
        let rows = rows[self.departed.len() % 2].part(0, self.nodes);
        Nodes { rows, totals, models, words: self.words, picks: picks.part(0, self.nodes) }
    }

    /// Brings the edges up to date and finds the picks. It returns the last level that may merge.
    fn pick(&mut self, first_node: u32) -> Result<u32> {
        let RoundScratch { edges, numbers, seen, report, .. } = *self.scratch;
        let stream = self.stream;
        let nodes = self.nodes();
        let may_repeat = !self.departed.is_empty();
        let slots = if may_repeat { 2 * self.edges / self.nodes } else { 0 };
        let seen = seen.part(0, slots * self.nodes);
        let left = report.part(0, 1);
        stream.fill(seen, 0xff)?;
        stream.fill(left, 0)?;
        stream.map(MakeModels(nodes))?;
        stream.map(PickEdges { nodes, edges, numbers, first_node, seen, slots: slots as u32, left })?;

        let sample = report.part(1, SAMPLE.min(self.nodes));
        stream.map(SamplePicks { picks: nodes.picks, sample })?;
        let mut picks = stream.bus().read(report.part(0, 1 + sample.len()))?;
        self.edges = picks.swap_remove(0) as usize;
        picks.retain(|&pick| pick != NO_PICK);
        picks.sort_unstable();
        Ok(picks.get(picks.len() / ONE_IN).map_or(0, |&pick| level_of(pick)))
    }

    fn join(&mut self, last_level: u32) -> Result<()> {
        let RoundScratch { rows, targets, numbers, departures, joined_rows, ranker, .. } = *self.scratch;
        let nodes = self.nodes();
        let targets = targets.part(0, self.nodes);
        self.stream.map(Join { nodes, last_level, targets })?;
        let next_rows = rows[(self.departed.len() + 1) % 2];
        let departures = departures.part(departures.len() - self.nodes, self.nodes);
        let renumber = Renumber { nodes, targets, numbers, next_rows, departures, joined_rows };
        let staying = ranker.enumerate(self.stream, renumber)? as usize;
        self.stream.map(FollowTargets { targets, numbers })?;
        self.departed.push(self.nodes - staying);
        self.nodes = staying;
        Ok(())
    }

    /// Makes the same merges on the host. Of those that join one group in a round, the cheapest come first.
    fn replay(&self, groups: &mut Groups) -> Result<()> {
        let RoundScratch { departures, joined_rows, .. } = *self.scratch;
        let mut departures = self.stream.bus().read(departures.part(0, departures.len() - self.nodes))?;
        let joined_rows = self.stream.bus().read(joined_rows)?;
        let mut rest = &mut departures[..];
        let rounds: Vec<_> = self.departed.iter().filter_map(|&count| rest.split_off_mut(..count)).collect();
        self.stream.cpu.install(|| rounds.into_par_iter().for_each(|round| round.par_sort_unstable()));
        let pair_of = |departure: u64| [joined_rows[departure as u32 as usize], departure as u32];
        let mut pairs: Vec<_> = self.stream.cpu.install(|| departures.into_par_iter().map(pair_of).collect());
        pairs.retain(|&[kept, _]| kept != NONE);
        groups.merge_all(&pairs);
        Ok(())
    }

    fn rest(&self) -> Result<Graph<'static>> {
        let RoundScratch { edges, seen, report, .. } = *self.scratch;
        let list = seen.part(0, 2 * self.edges);
        let listed = report.part(0, 1);
        self.stream.fill(listed, 0)?;
        self.stream.map(CollectEdges { edges, list, listed })?;
        let mut pairs = vec![[0; 2]; self.edges];
        self.stream.bus().read_into(list, pairs.as_flattened_mut())?;
        Ok(Graph { rows: self.stream.bus().read(self.nodes().rows)?, edges: pairs.into(), first_node: 0 })
    }
}

/// Merges groups that are still single regions until at most `last_groups` touch others, and returns the graph of those.
pub(super) fn merge(
    runtime: &Runtime,
    groups: &mut Groups,
    graph: &Graph<'_>,
    last_groups: usize,
) -> Result<Graph<'static>> {
    let stream = &runtime.stream;
    let nodes = graph.rows.len();
    let edges = graph.edges.len();
    let scratch = runtime.lease(|arena| RoundScratch::new(arena, nodes, edges, groups.words))?;
    stream.bus().write(&groups.totals, scratch.totals)?;
    stream.bus().write(&graph.rows, scratch.rows[0])?;
    stream.bus().write(graph.edges.as_flattened(), scratch.edges.ends)?;
    stream.bus().write_all(graph.edges.chunks(CHUNK_EDGES).map(|chunk| chunk.len() as u32), scratch.edges.lengths)?;
    // Each node starts with its row for its number.
    stream.copy(scratch.rows[0], scratch.numbers)?;

    let mut rounds = Rounds { stream, scratch: &scratch, words: groups.words, nodes, edges, departed: Vec::new() };
    let mut last_level = rounds.pick(graph.first_node)?;
    while rounds.nodes > last_groups {
        rounds.join(last_level)?;
        if rounds.nodes == 0 {
            break;
        }
        last_level = rounds.pick(0)?;
    }
    rounds.replay(groups)?;
    rounds.rest()
}
