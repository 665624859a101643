//! The `similar` merge. Each cluster's largest piece is its *core*, and every other piece is a *fragment*.
//!
//! A fragment points at the touching core whose centre's colour is nearest to its own centre's. If it touches no core, it
//! points at the nearest in that sense among the earlier pieces, so no chain has a cycle. Of equally near pieces it takes
//! the one that it touches at the earliest voxel.
//!
//! | Kernel | Leaves |
//! |---|---|
//! | [`Nominate`] | Each cluster's largest piece so far |
//! | [`Mark`] | In place of each piece's size, whether it is a core; and each cluster's colour |
//! | [`Choose`] | In place of each fragment's mark, a voxel of the piece that it chose |
//! | [`Point`] | What [`adopt`](super::adopt) leaves, for the kernels that both merges share |

use super::adopt::Adoption;
use super::{CLAIMED, Owned, Pieces, ROOT, WEAK, is_root};
use crate::assign::{COLUMN, unrolled};
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::members::{Members, WARP_ITEMS, deal};
use crate::real::Real;
use crate::update::Sums;
use crate::{Buf, Grid, Kernel, Map, NONE};

// The marks that stand in place of a piece's size. All are greater than any voxel's index.
const CORE: u32 = !ROOT - 1;
/// A fragment with nothing to point at, which becomes a segment.
const ALONE: u32 = CORE - 1;
/// A core that an earlier window has labelled.
const CARRIED_CORE: u32 = CORE - 2;
/// A fragment that has chosen nothing so far.
const UNDECIDED: u32 = CORE - 3;

/// In [`Fragments::carried`]: the voxel lies in a core.
const IN_CORE: u32 = CLAIMED;
/// What a fragment's key for a neighbouring voxel is if it may not join that voxel's piece.
pub const NO_OFFER: u64 = u64::MAX;

/// The pieces of an area, and what is known of their clusters.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Fragments {
    /// The pieces that are open choose. The area holds the whole cluster of every piece that touches one of those.
    pub owned: Owned,
    /// The greatest `Fragments::size_key` of each cluster, which starts as 0.
    pub largest: Buf<u64>,
    /// The sums of the last assignment.
    pub sums: Sums,
    /// A row of channels for each centre. A stray voxel's cluster has no centre, and no row.
    pub colours: Buf<f32>,
    /// For each voxel of the first plane, if an earlier window has settled that: its label, and `IN_CORE`.
    pub carried: Buf<u32>,
}

/// A voxel beside a fragment.
#[derive(Clone, Copy)]
struct Touched {
    voxel: u32,
    /// It is `NONE` outside the mask, where the other fields say nothing.
    cluster: u32,
    piece: u32,
    is_core: bool,
}

impl Fragments {
    #[inline(always)]
    fn all_pieces(&self) -> Members {
        self.owned.pieces.before(self.owned.pieces.ids.len())
    }

    /// Orders a cluster's pieces by size, and then puts the earliest last.
    #[inline(always)]
    fn size_key(&self, id: u32, size: u32) -> u64 {
        u64::from(size) << 32 | u64::from(!(self.owned.image_id(id) as u32))
    }

    #[inline(always)]
    fn has_colour(&self, cluster: u32) -> bool {
        (cluster as usize * self.sums.channels as usize) < self.colours.len()
    }

    /// The squared distance between two clusters' colours.
    #[inline(always)]
    fn distance(&self, cluster: u32, other: u32) -> f32 {
        if !self.has_colour(cluster.max(other)) {
            return f32::INFINITY;
        }
        let channels = self.sums.channels as usize;
        let colour = |cluster: u32, channel: usize| self.colours.get(cluster as usize * channels + channel);
        (0..channels).fold(0.0, |sum, channel| sum + (colour(cluster, channel) - colour(other, channel)).squared())
    }

    /// What lies at some voxels. Each step is taken for all of them, so that their waits for memory overlap.
    #[inline(always)]
    fn look_at<const N: usize>(&self, voxels: [u32; N]) -> [Touched; N] {
        let Pieces { labels, ids, .. } = self.owned.pieces;
        let mut touched = [Touched { voxel: 0, cluster: NONE, piece: 0, is_core: false }; N];
        for i in 0..N {
            let voxel = voxels[i];
            let word = ids.peek(voxel as usize);
            let piece = if word & ROOT != 0 { voxel } else { word };
            touched[i] = Touched { voxel, cluster: labels.get(voxel as usize), piece, is_core: false };
        }
        for i in 0..N {
            touched[i].is_core = is_core(ids.peek(touched[i].piece as usize));
        }
        touched
    }

    /// The key of a voxel that touches fragment `id` of a cluster. The fragment chooses the least, whose low half is
    /// the voxel.
    #[inline(always)]
    fn offer(&self, id: u32, cluster: u32, touched: Touched) -> u64 {
        let is_other = (touched.cluster != cluster) & (touched.cluster != NONE);
        if !(is_other & (touched.is_core | (touched.piece < id))) {
            return NO_OFFER;
        }
        let distance = self.distance(cluster, touched.cluster).to_bits();
        u64::from(!touched.is_core) << 63 | u64::from(distance) << 32 | u64::from(touched.voxel)
    }

    /// The pieces once [`Point`] has run. Cores count as kept, and fragments as small.
    pub fn adoption(&self) -> Adoption {
        Adoption { pieces: self.owned.pieces, min_size: ALONE, min_sizes: Buf::EMPTY, ranks: Buf::EMPTY }
    }
}

/// Whether the word of a piece's first voxel marks a core.
#[inline(always)]
fn is_core(word: u32) -> bool {
    (word == ROOT | CORE) | (word == ROOT | CARRIED_CORE)
}

/// A step that has work for each piece.
pub trait Visitor: Copy + Send + Sync + 'static {
    fn pieces(&self) -> Members;

    fn visit(&self, id: u32);
}

/// Runs a [`Visitor`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Visit<V>(pub V);

impl<V: Visitor> Kernel for Visit<V> {
    fn grid(&self) -> Grid {
        Grid::Threads(self.0.pieces().end.div_ceil(WARP_ITEMS) * LANES as usize)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        self.0.pieces().deal(
            gpu,
            gpu.warp() as usize,
            #[inline(always)]
            |id| {
                if let Some(id) = id {
                    self.0.visit(id as u32);
                }
            },
        );
    }
}

/// Lets each piece compete to be its cluster's core. The part of a piece that a window sees loses to the whole.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Nominate(pub Fragments);

impl Visitor for Nominate {
    #[inline(always)]
    fn pieces(&self) -> Members {
        self.0.all_pieces()
    }

    #[inline(always)]
    fn visit(&self, id: u32) {
        let Pieces { labels, ids, .. } = self.0.owned.pieces;
        let size = ids.get(id as usize) & !ROOT;
        self.0.largest.raise(labels.get(id as usize) as usize, self.0.size_key(id, size));
    }
}

/// Tells cores from fragments. Each core writes its cluster's colour.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Mark(pub Fragments);

impl Visitor for Mark {
    #[inline(always)]
    fn pieces(&self) -> Members {
        self.0.all_pieces()
    }

    #[inline(always)]
    fn visit(&self, id: u32) {
        let Fragments { owned, largest, sums, colours, carried } = self.0;
        let cluster = owned.pieces.labels.get(id as usize);
        let size = owned.pieces.ids.get(id as usize) & !ROOT;
        let mark = if id < owned.begin {
            if carried.get(id as usize) & IN_CORE != 0 { CARRIED_CORE } else { UNDECIDED }
        } else if largest.get(cluster as usize) == self.0.size_key(id, size) {
            CORE
        } else {
            UNDECIDED
        };
        if mark == CORE && self.0.has_colour(cluster) {
            sums.mean_colour(cluster as usize, colours);
        }
        owned.pieces.ids.set(id as usize, ROOT | mark);
    }
}

/// Lets each voxel of an open fragment put forward its best neighbour.
///
/// A fragment's word holds only the best voxel so far, whose key a rival works out again. So no piece needs a row of
/// its own.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Choose(pub Fragments);

impl Choose {
    /// A fragment's word changes meanwhile, but always says that it is a fragment's first voxel.
    #[inline(always)]
    pub fn word(&self, voxel: usize) -> u32 {
        self.0.owned.pieces.ids.peek(voxel)
    }

    #[inline(always)]
    pub fn is_open_fragment(&self, id: u32) -> bool {
        let is_open = self.0.owned.is_open(id);
        is_open & !is_core(self.word(if is_open { id as usize } else { 0 }))
    }

    /// The key of one voxel that touches fragment `id` of a cluster. The fragment chooses the least.
    #[inline(always)]
    pub fn key(&self, id: u32, cluster: u32, voxel: u32) -> u64 {
        self.0.offer(id, cluster, self.0.look_at([voxel])[0])
    }

    #[inline(always)]
    fn visit(&self, voxel: u32) {
        let pieces = &self.0.owned.pieces;
        let word = self.word(voxel as usize);
        let id = if is_root(word) { voxel } else { word };
        let cluster = pieces.labels.get(voxel as usize);
        // A loop over the six would not be unrolled, and so would put them in memory.
        let [a, b, c, d, e, f] = self.0.look_at(pieces.dims.neighbours(voxel));
        let mut best = self.0.offer(id, cluster, a);
        best = best.min(self.0.offer(id, cluster, b));
        best = best.min(self.0.offer(id, cluster, c));
        best = best.min(self.0.offer(id, cluster, d));
        best = best.min(self.0.offer(id, cluster, e));
        best = best.min(self.0.offer(id, cluster, f));
        self.put_forward(id, cluster, best);
    }

    /// Makes a key's voxel the fragment's choice, unless it has a better one.
    #[inline(always)]
    pub fn put_forward(&self, id: u32, cluster: u32, best: u64) {
        if best == NO_OFFER {
            return;
        }
        let mut held = self.word(id as usize);
        while held == ROOT | UNDECIDED || best < self.key(id, cluster, held & !ROOT) {
            let found = self.0.owned.pieces.ids.compare_swap(id as usize, held, ROOT | best as u32);
            if found == held {
                return;
            }
            held = found;
        }
    }
}

/// Voxels that each thread of [`Choose`] looks at.
const SPAN: usize = 2 * COLUMN;

impl Kernel for Choose {
    fn grid(&self) -> Grid {
        Grid::Threads(self.0.owned.pieces.ids.len().div_ceil(SPAN * LANES as usize) * LANES as usize)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        // The warp first finds all its voxels, so that its loads overlap and its lanes are busy together afterwards.
        let start = gpu.warp() as usize * SPAN * LANES as usize;
        let voxel = |step: usize| start + step * LANES as usize + gpu.lane() as usize;
        let mut found = 0;
        for first in (0..SPAN).step_by(COLUMN) {
            let mut words = [NONE; COLUMN];
            let mut wanted = [false; COLUMN];
            unrolled!(place => {
                if voxel(first + place) < self.0.owned.pieces.ids.len() {
                    words[place] = self.word(voxel(first + place));
                }
            });
            unrolled!(place => {
                let id = if is_root(words[place]) { voxel(first + place) as u32 } else { words[place] };
                wanted[place] = self.is_open_fragment(id);
            });
            unrolled!(place => {
                let word = gpu.ballot(wanted[place]);
                if gpu.lane() as usize == first + place {
                    found = word;
                }
            });
        }
        deal(
            gpu,
            found,
            #[inline(always)]
            |place| {
                if let Some(place) = place {
                    self.visit((start + place) as u32);
                }
            },
        );
    }
}

/// Writes to `labels`, at each fragment's first voxel, the piece that it chose or the label that it has already.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Point {
    pub fragments: Fragments,
    /// Whether a fragment with nothing to point at is left as an orphan, for a weak label.
    pub leaves_orphans: bool,
}

impl Visitor for Point {
    #[inline(always)]
    fn pieces(&self) -> Members {
        let pieces = &self.fragments.owned.pieces;
        pieces.before(pieces.end as usize)
    }

    #[inline(always)]
    fn visit(&self, id: u32) {
        let Fragments { owned, carried, .. } = self.fragments;
        let pieces = owned.pieces;
        let chosen = pieces.ids.get(id as usize) & !ROOT;
        if chosen == CORE {
            return;
        }
        if id < owned.begin {
            pieces.labels.set(id as usize, CLAIMED | carried.get(id as usize));
        } else if chosen != UNDECIDED {
            pieces.labels.set(id as usize, pieces.id_while(true, chosen));
        } else if self.leaves_orphans {
            pieces.labels.set(id as usize, NONE);
        } else {
            pieces.ids.store(id as usize, ROOT | ALONE);
        }
    }
}

/// The last plane that a window settles, which is the next window's first.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LastPlane {
    pub pieces: Pieces,
    /// Each voxel's cluster label, with [`WEAK`] if the voxel lies in a core.
    pub saved: Buf<u32>,
}

impl LastPlane {
    #[inline(always)]
    fn voxel(&self, place: usize) -> usize {
        self.pieces.end as usize - self.saved.len() + place
    }
}

/// Fills [`LastPlane::saved`], before [`Point`] runs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SavePlane(pub LastPlane);

impl Map for SavePlane {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.0.saved.len()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        let LastPlane { pieces, saved } = self.0;
        for place in places {
            let voxel = self.0.voxel(place);
            let id = pieces.id(voxel as u32);
            let in_core = id != NONE && is_core(pieces.ids.get(id as usize));
            saved.set(place, pieces.labels.get(voxel) | if in_core { WEAK } else { 0 });
        }
    }
}

/// Moves the painted plane's labels to [`Fragments::carried`], and gives the plane its cluster labels back.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CarryPlane {
    pub plane: LastPlane,
    pub carried: Buf<u32>,
}

impl Map for CarryPlane {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.carried.len()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        let labels = self.plane.pieces.labels;
        for place in places {
            let voxel = self.plane.voxel(place);
            let saved = self.plane.saved.get(place);
            if saved != NONE {
                let in_core = if saved & WEAK != 0 { IN_CORE } else { 0 };
                self.carried.set(place, labels.get(voxel) & !CLAIMED | in_core);
                labels.set(voxel, saved & !WEAK);
            }
        }
    }
}
