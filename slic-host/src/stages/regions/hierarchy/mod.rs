//! Merges the regions of one frame all the way, by Ward's rule.
//!
//! The few large groups at the top of a tree hang on the order of all earlier merges, so pairs merge [one by one](one_by_one)
//! wherever that is quick enough. A larger graph first goes through [`rounds`] of many merges, on the device. Either way the
//! tree has the merges in the order of their costs.

mod one_by_one;
mod rounds;

use std::borrow::Cow;

use rayon::prelude::*;
use slic_kernels::NONE;
use slic_kernels::regions::ward;

use self::rounds::RoundScratch;
use super::merge::{FixedPoint, Frame};
use crate::Result;
use crate::runtime::host::{prefetch, prefetch_all};
use crate::runtime::{Arena, Cpu, Runtime};
use crate::values::regions::{Link, Tree};

/// A frame of up to this many regions is merged one pair at a time, which then takes about 0.3 s.
pub(crate) const FEW_REGIONS: usize = 1 << 17;
/// Rounds go on until this many groups are left.
const LAST_GROUPS: usize = 1 << 13;
/// Merging one pair at a time looks at each edge of an ordinary graph 8 to 20 times. Where one group has most of the others
/// for neighbours, the looks grow with the square. So it gives way to rounds after this many for each edge, and
/// [`SPARE_LOOKS`] more.
const LOOKS_PER_EDGE: u64 = 100;
const SPARE_LOOKS: u64 = 1 << 26;

/// The sizes of the graphs of all frames together.
#[derive(Clone, Copy)]
pub(crate) struct GraphSize {
    pub frames: usize,
    pub regions: usize,
    pub edges: usize,
    pub channels: usize,
}

impl GraphSize {
    pub fn result_bytes(self) -> usize {
        self.regions * (size_of::<Link>() + size_of::<f64>()) + self.frames * 2 * size_of::<Tree>()
    }

    /// Counts what [`tree`] takes of the host's memory.
    pub fn count_host(self, arena: &mut Arena) {
        let words = 1 + self.channels;
        let nodes = self.regions.min(self.frames.saturating_mul(FEW_REGIONS));
        let edges = self.edges.div_ceil(self.regions.max(1)) * nodes;
        // The merges are sorted with as much memory again.
        let groups = self.regions * (8 * words + size_of::<Top>() + 2 * size_of::<Merge>());
        arena.count_host((groups + one_by_one::bytes(nodes, edges, words)) as u64);
    }

    /// All that [`tree`] leases.
    pub fn scratch(self, arena: &mut Arena) {
        if self.regions > LAST_GROUPS {
            RoundScratch::new(arena, self.regions, self.edges, 1 + self.channels);
        }
    }
}

struct Merge {
    /// Its cost, or that of an earlier merge within its group if that is greater.
    level: f64,
    /// The first regions of its two groups, the lower first.
    firsts: [u32; 2],
}

/// The regions, as far as they have been merged. A group goes by the row of one of its regions.
struct Groups {
    /// The length of one group's totals.
    words: usize,
    /// Each group's size, and then its sum in each channel.
    totals: Vec<u64>,
    tops: Vec<Top>,
    merges: Vec<Merge>,
}

/// What a group's next merge takes over from its earlier ones.
#[derive(Clone, Copy)]
struct Top {
    /// That of its last merge.
    level: f64,
    first_region: u32,
}

impl Groups {
    fn new(frame: &Frame<'_>, fixed: &FixedPoint) -> Self {
        let (regions, channels) = frame.means.dim();
        let mut totals = Vec::with_capacity(regions * (1 + channels));
        for (region, &size) in frame.sizes.iter().enumerate() {
            totals.push(size);
            totals.extend((0..channels).map(|channel| fixed.sum(size, frame.means[[region, channel]], channel)));
        }
        Self {
            words: 1 + channels,
            totals,
            tops: (0..regions as u32).map(|first_region| Top { level: 0.0, first_region }).collect(),
            merges: Vec::with_capacity(regions),
        }
    }

    #[inline]
    fn model_word(&self, row: usize, word: usize) -> f64 {
        ward::model_word(|word| self.totals[row * self.words + word], word)
    }

    /// The merged group goes by the row `kept`.
    fn merge(&mut self, kept: usize, gone: usize) {
        let cost = ward::cost(|word| self.model_word(kept, word), |word| self.model_word(gone, word), self.words);
        let [a, b] = [self.tops[kept], self.tops[gone]];
        let level = cost.max(a.level).max(b.level);
        let lower = a.first_region.min(b.first_region);
        let higher = a.first_region.max(b.first_region);
        self.merges.push(Merge { level, firsts: [lower, higher] });
        self.tops[kept] = Top { level, first_region: lower };
        for word in 0..self.words {
            self.totals[kept * self.words + word] += self.totals[gone * self.words + word];
        }
    }

    /// Makes these merges in order. Their groups lie all over the tables, so they are fetched well before their turn.
    fn merge_all(&mut self, pairs: &[[u32; 2]]) {
        const AHEAD: usize = 16;
        for (step, &[kept, gone]) in pairs.iter().enumerate() {
            for &row in pairs.get(step + AHEAD).into_iter().flatten() {
                prefetch(&self.tops[row as usize]);
                prefetch_all(&self.totals[row as usize * self.words], self.words);
            }
            self.merge(kept as usize, gone as usize);
        }
    }

    fn into_tree(mut self, cpu: &Cpu, sizes: &[u64], scale: f64) -> Tree {
        // The sort is stable, so a merge stays after those that made its two groups.
        cpu.install(|| self.merges.par_sort_by_key(|merge| merge.level.to_bits()));
        let unmerged = |&size: &u64| Link { step: NONE, into: if size == 0 { NONE } else { 0 } };
        let mut links: Vec<Link> = sizes.iter().map(unmerged).collect();
        for (step, &Merge { firsts: [into, region], .. }) in self.merges.iter().enumerate() {
            links[region as usize] = Link { step: step as u32, into };
        }
        let heights = self.merges.iter().map(|merge| (2.0 * merge.level).sqrt() / scale).collect();
        Tree { links, heights, leaves: sizes.iter().filter(|&&size| size > 0).count() }
    }
}

/// A graph whose nodes are groups.
struct Graph<'a> {
    /// The row that each node's group goes by.
    rows: Vec<u32>,
    /// The pairs of nodes that touch, which count from `first_node`.
    edges: Cow<'a, [[u32; 2]]>,
    first_node: u32,
}

impl<'a> Graph<'a> {
    /// That of a frame's regions. A region without samples touches nothing.
    fn of(frame: &Frame<'a>) -> Self {
        let all = frame.edges.to_slice().expect("the edges are in C order").as_chunks::<2>().0;
        let has_samples = |row: &u32| frame.sizes[(row - frame.first_row) as usize] > 0;
        let edges = if frame.sizes.contains(&0) {
            all.iter().copied().filter(|edge| edge.iter().all(has_samples)).collect()
        } else {
            Cow::Borrowed(all)
        };
        Self { rows: (0..frame.sizes.len() as u32).collect(), edges, first_node: frame.first_row }
    }
}

pub(crate) fn tree(runtime: &Runtime, frame: &Frame<'_>) -> Result<Tree> {
    let fixed = frame.fixed_point();
    let graph = Graph::of(frame);
    let regions = graph.rows.len();
    let finish = |groups: Groups| groups.into_tree(&runtime.stream.cpu, frame.sizes, fixed.scale);
    if regions <= FEW_REGIONS {
        let allowed = LOOKS_PER_EDGE * graph.edges.len() as u64 + SPARE_LOOKS;
        let mut groups = Groups::new(frame, &fixed);
        if one_by_one::merge(&mut groups, &graph, if regions <= LAST_GROUPS { u64::MAX } else { allowed }) {
            return Ok(finish(groups));
        }
    }
    let mut groups = Groups::new(frame, &fixed);
    let rest = rounds::merge(runtime, &mut groups, &graph, LAST_GROUPS)?;
    one_by_one::merge(&mut groups, &rest, u64::MAX);
    Ok(finish(groups))
}
