//! Cuts a block's cluster labels into connected pieces, and applies scikit-image's rule to them.
//!
//! A piece's id is its first voxel. Cutting an oversize component, and choosing who adopts a small piece, need only the
//! labels within a halo and the order of ids, which is the same in every block. What a block cannot know is how many
//! pieces come before its own. Slabs in order are told that by a [`Numbering`], and other blocks leave it to the stitch.

use slic_kernels::Buf;
use slic_kernels::connect::adopt::{Adopt, AdoptListed, Adoption, Close, MEDIUM, TINY};
use slic_kernels::connect::components::{CountSizes, Frontier};
use slic_kernels::connect::flood::Waiting;
use slic_kernels::connect::number::{Number, Orphans, Paint};
use slic_kernels::connect::split::Split;
use slic_kernels::connect::tiles::{Tiled, UniteSeams, UniteTiles};
use slic_kernels::connect::{List, Pieces};
use slic_kernels::geometry::Dims;
use slic_kernels::members::WORD;

use super::Context;
use super::rank::Ranker;
use crate::Result;
use crate::plan::{Connection, Plan, more_labels};
use crate::runtime::{Arena, Stream};

/// How many planes beyond a piece its fate depends on labels. In the `similar` merge it depends on which of
/// its neighbours are cores, and so on their whole clusters.
pub(crate) fn lookahead(Plan { task, layout, .. }: Plan<'_>) -> u32 {
    match task.recipe().connection {
        Connection::Similar => 2 * layout.reach()[0],
        Connection::Skimage | Connection::None => 0,
    }
}

/// The halo in which a block sees all that decides the fate of each piece that begins in its core, and the planes of
/// it that come before the core. No such piece reaches into those.
pub(crate) fn halo(connection: Connection, reach: [u32; 3]) -> ([u32; 3], u32) {
    let [z, y, x] = reach.map(|reach| 2 * reach + 1);
    match connection {
        Connection::None => ([0; 3], 0),
        // The piece and each earlier one that touches it.
        Connection::Skimage => ([z, 2 * y, 2 * x], z),
        // The piece and the cluster of each one that touches it.
        Connection::Similar => ([2 * z, 2 * y, 2 * x], z),
    }
}

/// The places in [`PieceScratch::counters`].
#[derive(Clone, Copy)]
enum Counter {
    Oversize,
    Medium,
    Large,
    SplitQueues,
    AdoptQueues,
    Kept,
    /// One more than the greatest label that an orphan shares.
    OrphanLabels,
}

#[derive(Clone, Copy)]
pub(crate) struct PieceScratch {
    /// Also free for other uses between blocks.
    pub ids: Buf<u32>,
    firsts: Buf<u32>,
    pub ranker: Ranker,
    oversize: Buf<u32>,
    medium: Buf<u32>,
    large: Buf<u32>,
    queues: Buf<u32>,
    ranks: Buf<u32>,
    counters: Buf<u32>,
    answer: Buf<u32>,
    /// Components above this size are cut.
    max_size: u32,
    /// The least and the greatest size of a piece in each frame, if those have layouts of their own.
    own_sizes: [Buf<u32>; 2],
    /// Room for them.
    size_room: [Buf<u32>; 2],
    /// Whether a piece may join a later one, which is left for another window.
    points_ahead: bool,
}

/// The labels that earlier slabs have given.
#[derive(Default)]
pub(crate) struct Numbering {
    pub kept: u32,
    pub weak: u32,
    /// The kept labels, and the next if an orphan has taken it.
    pub count: u32,
}

impl PieceScratch {
    pub fn new(arena: &mut Arena, Plan { task, layout, grid }: Plan<'_>, voxels: usize) -> Self {
        let adopts = task.recipe().connection == Connection::Skimage;
        let max_size = if adopts { layout.max_size } else { u32::MAX };
        // The CPU's twins search a piece of any size on one thread, and need no lists or queues.
        let mut list =
            |most: u32| arena.buffer_if(adopts && grid && layout.min_size > most + 1, voxels / (most as usize + 1));
        let (medium, large) = (list(TINY), list(MEDIUM));
        Self {
            medium,
            large,
            ids: arena.buffer(voxels),
            firsts: arena.buffer(voxels.div_ceil(WORD)),
            ranker: Ranker::new(arena, voxels),
            oversize: arena.buffer(voxels / (max_size as usize + 1)),
            queues: arena.buffer_if(adopts && grid, voxels),
            ranks: arena.buffer_if(task.masked && task.is_exact(), voxels),
            counters: arena.buffer(Counter::OrphanLabels as usize + 1),
            answer: arena.buffer(1),
            max_size,
            own_sizes: [Buf::EMPTY; 2],
            size_room: [(); 2].map(|()| arena.buffer_if(adopts && task.is_in_group, 1)),
            points_ahead: !adopts,
        }
    }

    /// Gives each of the stream's frames the sizes of its own layout.
    pub fn take_own_sizes(&mut self, Context { stream, own_layouts, .. }: Context<'_>) -> Result<()> {
        let [min_room, max_room] = self.size_room;
        if !min_room.is_empty() {
            let min_sizes = Vec::from_iter(own_layouts.iter().map(|layout| layout.min_size));
            let max_sizes = Vec::from_iter(own_layouts.iter().map(|layout| layout.max_size));
            self.own_sizes =
                [stream.bus().own_values(&min_sizes, min_room)?, stream.bus().own_values(&max_sizes, max_room)?];
        }
        Ok(())
    }

    fn counter(&self, counter: Counter) -> Buf<u32> {
        self.counters.part(counter as usize, 1)
    }

    fn list(&self, entries: Buf<u32>, length: Counter) -> List {
        List { entries, length: self.counter(length) }
    }

    /// Finds the components of the labels that are not claimed.
    pub fn find(&self, stream: &Stream, labels: Buf<u32>, dims: Dims) -> Result<Pieces> {
        let ids = self.ids.part(0, labels.len());
        let pieces = Pieces { labels, ids, firsts: self.firsts, dims, end: labels.len() as u32 };
        stream.fill(self.counters, 0)?;
        stream.run(UniteTiles(Tiled::new(pieces)))?;
        stream.run(UniteSeams(Tiled::new(pieces)))?;
        let oversize = self.list(self.oversize, Counter::Oversize);
        stream.run(CountSizes { pieces, max_size: self.max_size, max_sizes: self.own_sizes[1], oversize })?;
        Ok(pieces)
    }

    /// The id of the first component that reaches the last of so many planes, and so may go on beyond it.
    pub fn frontier(&self, stream: &Stream, pieces: Pieces, planes: u32) -> Result<u32> {
        let end = planes * pieces.dims.plane();
        let pieces = Pieces { ids: pieces.ids.part(0, end as usize), end, ..pieces };
        stream.fill(self.answer, 0xff)?;
        stream.map(Frontier { pieces, end: self.answer })?;
        Ok(pieces.end.min(stream.bus().read(self.answer)?[0]))
    }

    /// Cuts the oversize components, and finds a neighbour for each small piece.
    pub fn adopt(&self, Context { stream, layout, .. }: Context<'_>, pieces: Pieces) -> Result<Adoption> {
        let waiting = |list, taken, threads| Waiting { list, queues: self.queues, taken: self.counter(taken), threads };
        let threads = if self.max_size > MEDIUM { 512 } else { 64 };
        let oversize = waiting(self.list(self.oversize, Counter::Oversize), Counter::SplitQueues, threads);
        stream.run(Split { pieces, oversize, max_size: self.max_size, max_sizes: self.own_sizes[1] })?;

        let adoption = Adoption { pieces, min_size: layout.min_size, min_sizes: self.own_sizes[0], ranks: self.ranks };
        if !self.ranks.is_empty() {
            self.ranker.hand_out(stream, adoption)?;
            loop {
                stream.fill(self.answer, 0)?;
                stream.map(Close { adoption, changed: self.answer })?;
                if stream.bus().read(self.answer)?.iter().all(|&changed| changed == 0) {
                    break;
                }
            }
        }
        let (medium, large) = (self.list(self.medium, Counter::Medium), self.list(self.large, Counter::Large));
        stream.run(Adopt { adoption, medium, large })?;
        stream.run(AdoptListed { adoption, waiting: waiting(medium, Counter::AdoptQueues, 32) })?;
        stream.run(AdoptListed { adoption, waiting: waiting(large, Counter::AdoptQueues, 512) })?;
        Ok(adoption)
    }

    /// Gives weak labels to the small pieces that have nothing to join.
    pub fn weaken(&self, stream: &Stream, adoption: Adoption, numbering: &mut Numbering) -> Result<()> {
        let orphans = self.ranker.enumerate(stream, Orphans { adoption, first: numbering.weak })?;
        more_labels(numbering.weak, orphans).map(|weak| numbering.weak = weak)
    }

    /// Does the same in each of the stream's frames, and returns the number of its weak labels.
    pub fn weaken_frames(&self, stream: &Stream, adoption: Adoption) -> Result<Vec<u32>> {
        self.ranker.enumerate_frames(stream, Orphans { adoption, first: 0 })
    }

    /// Numbers the kept pieces after those of earlier slabs, and paints every piece with its label plus `offset`.
    pub fn paint(&self, stream: &Stream, adoption: Adoption, offset: u32, numbering: &mut Numbering) -> Result<()> {
        let [kept, shared] = self.paint_frames(stream, adoption, offset, numbering.kept)?[0];
        numbering.kept = more_labels(numbering.kept, kept)?;
        numbering.count = numbering.count.max(numbering.kept).max(shared);
        Ok(())
    }

    /// Does the same in each of the stream's frames, from label `first` on. It returns the number of kept pieces, and one
    /// more than the greatest label that an orphan shares.
    pub fn paint_frames(&self, stream: &Stream, adoption: Adoption, offset: u32, first: u32) -> Result<Vec<[u32; 2]>> {
        self.ranker.count_into(stream, adoption, self.counter(Counter::Kept))?;
        let mut numbered = adoption;
        let mut painted = adoption.pieces;
        if self.points_ahead && (painted.end as usize) < painted.ids.len() {
            // Later cores get their numbers too, for the fragments that join them. Their voxels stay as they are, for
            // the next window to find again.
            numbered.pieces.end = painted.ids.len() as u32;
            self.ranker.count_into(stream, numbered, self.answer)?;
            painted = Pieces { labels: painted.labels.part(0, painted.end as usize), ..numbered.pieces };
        }
        let label_count = self.counter(Counter::OrphanLabels);
        self.ranker.rank(stream, Number { adoption: numbered, first, label_count })?;
        stream.run(Paint { pieces: painted, offset })?;
        let totals =
            |counters: &[u32]| [Counter::Kept, Counter::OrphanLabels].map(|counter| counters[counter as usize]);
        Ok(stream.bus().read(self.counters)?.chunks(self.counters.len()).map(totals).collect())
    }
}
