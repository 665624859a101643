//! Chooses the picks that merge in a round of [coarsening](super::coarsen).
//!
//! A round merges the cheaper half of the mutual picks, which is close to merging the cheapest pair again and again, and
//! takes about a sixth off the count. Where many segments pick the same one, as specks in a background do, that would
//! take a round for each. So when few picks are mutual, the cheaper half of all merge.
//!
//! That is near enough for refinement, which shifts the boundaries afterwards. Merging into objects is *careful*. It
//! takes more rounds, to avoid two mistakes:
//!
//! - Two finished objects pick each other while the pieces of others still wait. But an object in k pieces has k / 2 picks
//!   or more. So half as many picks as there are merges to go are surely cheap, and no dearer one is looked at.
//! - Along a smooth ramp each segment picks the one before it, and the whole chain would merge at once. A hashed coin for
//!   each segment breaks the chain.

use super::coarsen::{Graph, MIX, NO_EDGE, mix};
use crate::connect::unite;
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::select::{self, Selector, WholeBlock, threads_for};
use crate::{Buf, Grid, Kernel, Map, NONE, Plain};

/// Set in a pick that is not mutual.
const ONE_SIDED: u64 = 1;
/// Picks are seldom mutual when fewer than one in this many are.
const SELDOM: u64 = 16;

/// How far the merging has come, and what its last round decided.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Round {
    /// The segments that are left, and the fewest that may be.
    pub count: u32,
    pub least: u32,
    pub merges: u32,
    /// The part of the list that has the picks which merge.
    first: u32,
    pub len: u32,
    /// Unless it is 0, it tosses a coin for each segment.
    toss: u32,
    /// No pick that merges is greater.
    last: u64,
}

// SAFETY: six 32-bit numbers and one of 64 bits leave no gap.
unsafe impl Plain for Round {}

impl Round {
    pub fn before_all(count: u32, least: u32) -> Self {
        Self { count, least, ..Self::default() }
    }
}

/// The picks of a round. A pick has the order of its edge's cost, a hash of its segment, and whether it is one-sided.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Picks {
    pub graph: Graph,
    /// The mutual picks end where the one-sided ones begin, at half the number of segments. Neither are in any order.
    pub list: Buf<u64>,
    /// Its low half counts the mutual picks, and its high half the others. It starts as 0.
    pub counts: Buf<u64>,
    pub round: Buf<Round>,
}

impl Picks {
    /// The length of the list.
    pub fn room(segments: usize) -> usize {
        segments / 2 + segments
    }

    #[inline(always)]
    fn middle(&self) -> u32 {
        (self.graph.totals.segments / 2) as u32
    }

    #[inline(always)]
    fn segment_of(pick: u64) -> u32 {
        (pick as u32 >> 1).wrapping_mul(MIX[1]) & u32::MAX >> 1
    }

    /// Whether the coins let a pick merge. A one-sided one must go from tails to heads, so that such picks form no chains.
    #[inline(always)]
    fn survives(&self, pick: u64, toss: u32) -> bool {
        let is_heads = |segment: u32| mix(mix(segment, MIX[0]) ^ toss, MIX[0]) >> 31 == 1;
        let segment = Self::segment_of(pick);
        toss == 0 || pick & ONE_SIDED == 0 || !is_heads(segment) && is_heads(self.graph.partner(segment))
    }
}

/// Lists the picks, and forgets the heirs of the last round.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pick(pub Picks);

impl Pick {
    /// A segment's pick, unless it has no edge or leaves a mutual pick to its partner.
    #[inline(always)]
    pub fn of(&self, segment: usize) -> Option<u64> {
        let graph = &self.0.graph;
        graph.heirs.set(segment, NONE);
        let first = graph.firsts.get(segment);
        if first == NO_EDGE {
            return None;
        }
        let partner = graph.partner(segment as u32) as usize;
        let pick = first >> 32 << 32 | u64::from((segment as u32).wrapping_mul(MIX[0]) << 1);
        if graph.firsts.get(partner) == first { (segment < partner).then_some(pick) } else { Some(pick | ONE_SIDED) }
    }

    #[inline(always)]
    pub fn is_mutual(pick: u64) -> bool {
        pick & ONE_SIDED == 0
    }

    /// Takes room in the list for so many mutual and one-sided picks, and returns where that of each kind begins.
    #[inline(always)]
    pub fn reserve(&self, [mutual, one_sided]: [u32; 2]) -> [u32; 2] {
        let before = self.0.counts.fetch_add(0, u64::from(one_sided) << 32 | u64::from(mutual));
        [self.0.middle() - before as u32 - mutual, self.0.middle() + (before >> 32) as u32]
    }
}

/// Segments for each thread of [`Pick`].
const STEPS: usize = 4;

impl Kernel for Pick {
    fn grid(&self) -> Grid {
        Grid::Threads(self.0.graph.totals.segments.div_ceil(STEPS * LANES as usize) * LANES as usize)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let mut picks = [None; STEPS];
        for step in 0..STEPS {
            let segment = (gpu.warp() as usize * STEPS + step) * LANES as usize + gpu.lane() as usize;
            if segment < self.0.graph.totals.segments {
                picks[step] = self.of(segment);
            }
        }
        // Each pick's place among the warp's of its kind.
        let earlier_lanes = (1 << gpu.lane()) - 1;
        let mut places = [0; STEPS];
        let mut counts = [0; 2];
        for step in 0..STEPS {
            let is_mutual = picks[step].is_some_and(Self::is_mutual);
            let mutual = gpu.ballot(is_mutual);
            let one_sided = gpu.ballot(picks[step].is_some()) & !mutual;
            let (before, alike) = if is_mutual { (counts[0], mutual) } else { (counts[1], one_sided) };
            places[step] = before + (alike & earlier_lanes).count_ones();
            counts = [counts[0] + mutual.count_ones(), counts[1] + one_sided.count_ones()];
        }
        let starts = if gpu.lane() == 0 && counts[0] + counts[1] > 0 { self.reserve(counts) } else { [0; 2] };
        let starts = [gpu.shuffle(starts[0], 0), gpu.shuffle(starts[1], 0)];
        for step in 0..STEPS {
            if let Some(pick) = picks[step] {
                let start = if Self::is_mutual(pick) { starts[0] } else { starts[1] };
                self.0.list.set((start + places[step]) as usize, pick);
            }
        }
    }
}

/// Decides which picks merge, with one block.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Decide {
    pub picks: Picks,
    /// A careful round looks at no more than one pick in this many. It is 0 for any other.
    pub one_in: u32,
}

impl Decide {
    #[inline(always)]
    pub fn next_round(&self, selector: &impl Selector) -> Round {
        let Picks { list, counts, round, .. } = self.picks;
        let Round { count, least, .. } = round.get(0);
        let spare = count.saturating_sub(least);
        let listed_mutual = counts.get(0) as u32;
        let listed = listed_mutual + (counts.get(0) >> 32) as u32;
        let first = self.picks.middle() - listed_mutual;
        let all = list.part(first as usize, listed as usize);
        if spare == 0 || listed == 0 {
            return Round::before_all(count, least);
        }

        let is_careful = self.one_in > 0;
        let mut dearest = u64::MAX;
        let mut mutual = listed_mutual;
        let mut looked_at = listed;
        if is_careful {
            let wanted = (listed.min(spare) - 1) / self.one_in + 1;
            dearest = selector.bound(all, |_| true, wanted) | u64::from(u32::MAX);
            mutual = selector.count(all.part(0, listed_mutual as usize), |pick| pick <= dearest);
            looked_at = selector.count(all, |pick| pick <= dearest);
        }

        let is_seldom = u64::from(mutual) * SELDOM < u64::from(looked_at);
        let toss = if is_seldom && is_careful { count } else { 0 };
        let survives = |pick| self.picks.survives(pick, toss);
        let (len, candidates) = match (is_seldom, is_careful) {
            (false, _) => (listed_mutual, mutual),
            (true, false) => (listed, listed),
            (true, true) => (listed, selector.count(all, |pick| pick <= dearest && survives(pick))),
        };
        let merges = candidates.div_ceil(2).min(spare);
        if merges == 0 {
            return Round::before_all(count, least);
        }
        let last = selector.bound(all.part(0, len as usize), survives, merges);
        Round { count: count - merges, least, merges, first, len, toss, last }
    }

    /// Writes a round, and empties the list for the next.
    #[inline(always)]
    pub fn record(&self, round: Round) {
        self.picks.round.set(0, round);
        self.picks.counts.set(0, 0);
    }
}

impl Kernel for Decide {
    const SHARED_WORDS: u32 = select::SHARED_WORDS;

    fn grid(&self) -> Grid {
        Grid::Blocks { blocks: 1, threads: threads_for(self.picks.graph.totals.segments) }
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let round = self.next_round(&WholeBlock(gpu));
        gpu.sync_threads();
        if gpu.thread() == 0 {
            self.record(round);
        }
    }
}

/// Joins the pairs that the round has chosen.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Unite {
    pub picks: Picks,
    /// The greatest [`Round::len`] of any frame.
    pub longest: usize,
}

impl Map for Unite {
    fn items(&self) -> usize {
        self.longest
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        let Picks { graph, list, round, .. } = self.picks;
        let round = round.get(0);
        for place in places.filter(|&place| place < round.len as usize) {
            let pick = list.get(round.first as usize + place);
            if pick <= round.last && self.picks.survives(pick, round.toss) {
                let segment = Picks::segment_of(pick);
                unite(graph.parents, segment, graph.partner(segment));
            }
        }
    }
}
