//! Merges touching segments in [rounds](slic_kernels::refine::picks), down to a count or for as long as any pair may merge.
//!
//! Under a threshold the order decides which pairs ever come near enough. Rounds on a small graph cost little, so there
//! they look at a smaller share of the picks, which comes nearer to merging one pair at a time.

use slic_kernels::Buf;
use slic_kernels::refine::coarsen::{Absorb, Contract, Edges, Follow, Graph, ListEdges, Plant, Price, Survivors};
use slic_kernels::refine::cost::Cost;
use slic_kernels::refine::picks::{Decide, Pick, Picks, Round, Unite};
use slic_kernels::refine::{Balance, Totals};
use slic_kernels::regions::contact::FaceCounts;

use crate::Result;
use crate::runtime::{Arena, Lease, Runtime, Stream};
use crate::stages::rank::Ranker;
use crate::stages::regions::key_set::Set;

/// Under a threshold, a round on a graph that began with n segments looks at n in this many picks, and at most at half.
const LARGE_GRAPH: usize = 1 << 15;
/// The gaps among the edges are closed whenever the segments have become this many times fewer.
const THINNING: u32 = 4;

pub(crate) struct EdgeList(pub Edges);

impl EdgeList {
    pub fn new(arena: &mut Arena, edges: usize) -> Self {
        Self(Edges { pairs: arena.buffer(edges), contacts: arena.buffer(edges) })
    }

    /// Lists the pairs of a set that is not full. A face across each axis has one of the `worths` as its contact.
    pub fn of_faces(runtime: &Runtime, set: Set, faces: FaceCounts, worths: [u32; 3]) -> Result<Lease<Self>> {
        let stream = &runtime.stream;
        let listing = ListEdges { pairs: set.keys.slots, contacts: Buf::EMPTY, faces, worths, edges: Edges::NONE };
        let most = set.ranker.count(stream, listing)? as usize;
        let list = runtime.lease(|arena| Self::new(arena, most))?;
        stream.fill(list.0.pairs, 0xff)?;
        set.ranker.rank(stream, ListEdges { edges: list.0, ..listing })?;
        Ok(list)
    }
}

pub(crate) struct CoarsenScratch {
    picks: Picks,
    /// [`Contract::slots`]. Between rounds it has room for half the edges.
    table: Buf<u64>,
    balance: Buf<Balance>,
    ranker: Ranker,
}

impl CoarsenScratch {
    pub fn new(arena: &mut Arena, segments: usize, edges: usize) -> Self {
        // The CPU selects in a copy of the picks.
        arena.count_host(8 * segments as u64);
        let graph = Graph {
            totals: Totals { words: Buf::EMPTY, segments, channels: 0 },
            edges: Edges::NONE,
            orders: arena.buffer(edges),
            parents: arena.buffer(segments),
            firsts: arena.buffer(segments),
            heirs: arena.buffer(segments),
        };
        let list = arena.buffer(Picks::room(segments));
        Self {
            picks: Picks { graph, list, counts: arena.buffer(1), round: arena.buffer(1) },
            table: arena.buffer(table_words(edges)),
            balance: arena.buffer(1),
            ranker: Ranker::new(arena, segments.max(edges)),
        }
    }
}

/// They make three slots for every two edges.
fn table_words(edges: usize) -> usize {
    3 * edges / 4 + 1
}

/// The new number of each segment.
pub(crate) struct Numbers(pub Buf<u32>);

impl Numbers {
    pub fn new(arena: &mut Arena, segments: usize) -> Self {
        Self(arena.buffer(segments))
    }
}

/// What is to become of one frame's segments. The costs of frames differ only in their balances.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub segments: u32,
    /// The fewest that may be left.
    pub least: u32,
    pub cost: Cost,
}

pub(crate) struct Coarsener<'a> {
    stream: &'a Stream,
    scratch: Lease<CoarsenScratch>,
    picks: Picks,
    cost: Cost,
    balances: Buf<Balance>,
    /// Each frame's last round.
    rounds: Vec<Round>,
    /// The segments that were left when the edges were last looked at for gaps.
    packed_at: u32,
}

impl<'a> Coarsener<'a> {
    /// It uses up the totals and the edges, which may be in any order. Each of the stream's frames has a goal.
    pub fn new(runtime: &'a Runtime, totals: Totals, edges: Edges, goals: &[Goal]) -> Result<Self> {
        let stream = &runtime.stream;
        let scratch = runtime.lease(|arena| CoarsenScratch::new(arena, totals.segments, edges.pairs.len()))?;
        let picks = Picks { graph: Graph { totals, edges, ..scratch.picks.graph }, ..scratch.picks };
        let rounds = Vec::from_iter(goals.iter().map(|goal| Round::before_all(goal.segments, goal.least)));
        stream.bus().write_frames(&rounds, picks.round)?;
        let balances = Vec::from_iter(goals.iter().filter_map(|goal| match goal.cost {
            Cost::Model { balance, .. } => Some(balance),
            _ => None,
        }));
        let balances = stream.bus().own_values(&balances, scratch.balance)?;
        stream.fill(picks.counts, 0)?;
        stream.fill(picks.graph.orders, 0xff)?;
        stream.map(Plant(picks.graph))?;
        Ok(Self { stream, scratch, picks, cost: goals[0].cost, balances, rounds, packed_at: goals[0].segments })
    }

    /// Makes one edge of those that join the same two segments, as the lists of several blocks have them.
    pub fn unite_equal_edges(&self) -> Result<()> {
        // With heirs above all segments, each edge counts as changed and keeps its ends.
        self.stream.fill(self.picks.graph.heirs, 0x7f)?;
        self.contract()
    }

    fn contract(&self) -> Result<()> {
        let graph = self.picks.graph;
        let slots = self.scratch.table.part(0, table_words(graph.edges.pairs.len())).cast();
        self.stream.fill(slots, 0xff)?;
        self.stream.map(Contract { graph, slots })
    }

    /// The segments that are left in each frame.
    pub fn counts(&self) -> Vec<u32> {
        self.rounds.iter().map(|round| round.count).collect()
    }

    /// Takes a round, and says whether another may merge more.
    pub fn round(&mut self) -> Result<bool> {
        let Self { stream, picks, cost, balances, .. } = *self;
        let graph = picks.graph;
        let one_in = match cost {
            Cost::Model { .. } => 0,
            Cost::Difference { .. } => (LARGE_GRAPH / graph.totals.segments).max(2) as u32,
        };
        stream.map(Price { graph, cost, balances })?;
        stream.run(Pick(picks))?;
        stream.run(Decide { picks, one_in })?;
        self.rounds = stream.bus().read(picks.round)?;

        let longest = self.rounds.iter().map(|round| round.len as usize).fold(0, usize::max);
        stream.map(Unite { picks, longest })?;
        stream.map(Absorb(graph))?;
        let goes_on = self.rounds.iter().any(|round| round.merges > 0 && round.count > round.least);
        if goes_on {
            self.contract()?;
            self.close_gaps()?;
        }
        Ok(goes_on)
    }

    /// Shortens the list of edges if most of it is vacant, so that a long merging stays linear in time.
    fn close_gaps(&mut self) -> Result<()> {
        let stream = self.stream;
        if stream.frames() > 1 || self.rounds[0].count > self.packed_at / THINNING {
            return Ok(());
        }
        self.packed_at = self.rounds[0].count;
        let CoarsenScratch { table, ranker, .. } = *self.scratch;
        let graph = &mut self.picks.graph;
        let Edges { pairs, contacts } = graph.edges;
        let faces = FaceCounts { low: Buf::EMPTY, high: Buf::EMPTY };
        let listing = ListEdges { pairs, contacts, faces, worths: [0; 3], edges: Edges::NONE };
        let left = ranker.count(stream, listing)? as usize;
        if 2 * left > pairs.len() {
            return Ok(());
        }
        let spare_contacts = table.part(left, left.div_ceil(2)).cast().part(0, left);
        let packed = Edges { pairs: table.part(0, left), contacts: spare_contacts };
        ranker.rank(stream, ListEdges { edges: packed, ..listing })?;
        graph.edges = Edges { pairs: pairs.part(0, left), contacts: contacts.part(0, left) };
        stream.copy(packed.pairs, graph.edges.pairs)?;
        stream.copy(packed.contacts, graph.edges.contacts)?;
        stream.fill(graph.orders.part(0, left), 0xff)
    }

    /// Numbers the segments that are left from 0, in the order of their lowest members. `kept` gets their totals.
    pub fn number(&self, numbers: &Numbers, kept: Option<Totals>) -> Result<()> {
        let graph = self.picks.graph;
        let kept = kept.unwrap_or(Totals { words: Buf::EMPTY, segments: 0, ..graph.totals });
        let survivors = Survivors { graph, numbers: numbers.0, kept };
        self.scratch.ranker.hand_out(self.stream, survivors)?;
        self.stream.map(Follow(survivors))
    }
}
