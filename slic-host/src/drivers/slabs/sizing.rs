//! How a job fits its memory: whole, or by slabs of what depth. It adds up the stages' own descriptions of their scratch,
//! and allocates nothing.
//!
//! Room goes first to reading the input less often, then to copying beside the kernels, and last to deeper slabs.

use std::cell::LazyCell;

use slic_kernels::pruned::Tiling;
use slic_kernels::real::Real;

use super::refine;
use super::spool::SpoolScratch;
use super::survey::LookScratch;
use super::wavefront::{GRAIN, SlicoScratch, lag};
use super::windows::WindowScratch;
use crate::drivers::Request;
use crate::plan::{Clustering, Connection, Ending, Geometry, Layout, Plan, Recipe, Seeds, Task};
use crate::runtime::{Budget, Footprint, Pool, Stream, host, may_block};
use crate::stages::assign::KeptBoxes;
use crate::stages::centres::CentreScratch;
use crate::stages::exact::BoxScratch;
use crate::stages::fast::{Step, SumScratch};
use crate::stages::features::FeatureScratch;
use crate::stages::finish::UsedLabels;
use crate::stages::mask::MaskScratch;
use crate::stages::mask_seeds::CensusScratch;
use crate::stages::pieces::{self, PieceScratch};
use crate::stages::similar::{Counts, SimilarScratch};
use crate::transfer::{Delivery, Holding, Supply};
use crate::{Error, Result};

/// Kernels index a block with 31 bits, and need a little room above its last voxel.
const MAX_BLOCK_VOXELS: u64 = (1 << 31) - (1 << 20);
/// Larger slabs and reads than this gain nothing, and nor do windows of four times as many.
const AMPLE_VOXELS: u64 = 1 << 27;
/// A GPU's job takes this much of the host's memory without asking how much is free.
const SMALL_BUFFERS: u64 = 32 << 20;
/// A wave of more steps would spend its time on those that are outside the image.
const MOST_STEPS: usize = 32;
/// The labels of fewer voxels cross the bus too quickly to pay for windows.
const STREAMED_VOXELS: u64 = 1 << 26;
/// About how many windows a whole job's labels leave in. Each one more finds the components of its overlap again.
const STREAMED_WINDOWS: u32 = 5;

/// Where a job's samples come from, and where its labels go.
#[derive(Clone, Copy)]
pub(in crate::drivers) struct Supplies {
    pub image: Supply,
    pub mask: Option<Supply>,
    labels: Delivery,
}

impl Supplies {
    pub fn new(stream: &Stream, task: &Task<'_>, request: &Request<'_>, labels: Delivery) -> Self {
        let geometry = &task.geometry;
        let mask = request.mask.as_ref().map(|mask| Supply::new(stream, mask, geometry, None));
        Self { image: Supply::new(stream, &request.image, geometry, geometry.channel_axis), mask, labels }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::drivers) struct Sizes {
    /// Planes that are assigned at a time.
    pub slab: u32,
    /// Planes of labels that are connected at a time.
    pub window: u32,
    /// Steps of the iterations that share a pass over the input.
    pub steps: usize,
    pub holding: Holding,
    /// What the passes before the last one have instead, if it is more.
    early: Option<EarlyPasses>,
    /// Planes of the outbox through which labels leave, if there is one.
    outbox: u32,
    /// Whether the assignment keeps its boxes from step to step.
    pub boxes: bool,
    /// Whether the job is whole but for its windows, whose labels leave while the kernels work on later planes.
    pub streams_labels: bool,
}

/// Only the last pass makes labels. Until then a longer wave can have the room of the window and the outbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct EarlyPasses {
    steps: usize,
    ring: u32,
}

impl Sizes {
    pub fn whole(geometry: &Geometry) -> Self {
        let depth = geometry.shape[0];
        let holding = Holding { ring: depth, span: depth, read: ample_planes(geometry), cache: false };
        let (slab, window) = (depth, depth);
        Self { slab, window, steps: 1, holding, early: None, outbox: 0, boxes: false, streams_labels: false }
    }

    /// The sizes of the passes before the last one, unless they are the same.
    pub fn of_early_passes(self) -> Option<Self> {
        let EarlyPasses { steps, ring } = self.early?;
        Some(Self { steps, holding: Holding { ring, ..self.holding }, early: None, window: 0, outbox: 0, ..self })
    }

    /// The steps of the longest wave.
    pub fn most_steps(self) -> usize {
        self.early.map_or(self.steps, |early| early.steps)
    }

    /// The passes that a run of iterations takes.
    pub fn waves(self, clustering: Clustering, task: &Task<'_>) -> usize {
        let total = Step::of(clustering, task).len();
        match clustering {
            Clustering::ByPosition => total.div_ceil(self.most_steps()),
            Clustering::ByColour => waves(total, self.steps, self.most_steps()),
        }
    }

    /// Whether all the samples and their features are held at once.
    pub fn is_whole(self, geometry: &Geometry) -> bool {
        self.streams_labels || Self { boxes: false, ..self } == Self::whole(geometry)
    }

    /// Steps take a multiple of this many planes where they can. Kept boxes serve only whole patches.
    pub fn grain(self, geometry: &Geometry) -> u32 {
        if self.streams_labels { Tiling::new(geometry.shape[1] == 1).depth() } else { GRAIN }
    }

    /// The voxels of a slab and its halo.
    pub fn span_voxels(self, geometry: &Geometry) -> usize {
        geometry.slab(0..self.holding.span).voxels()
    }

    pub fn outbox_voxels(self, geometry: &Geometry) -> usize {
        geometry.slab(0..self.outbox).voxels()
    }
}

/// The passes that `total` steps take, if the last pass has `last` of them and each other one `early`.
fn waves(total: usize, last: usize, early: usize) -> usize {
    1 + total.saturating_sub(last).div_ceil(early)
}

/// It is a power of two, so that reads begin where the chunks of a file do.
fn ample_planes(geometry: &Geometry) -> u32 {
    1 << (AMPLE_VOXELS / geometry.plane()).max(GRAIN.into()).ilog2()
}

/// A cluster spans twice its reach, and one plane. With two more, and those that the merge looks ahead to, every window
/// settles at least one.
pub(super) fn least_window(plan: Plan<'_>) -> u32 {
    let planes = match plan.task.recipe().connection {
        Connection::None => 2,
        Connection::Skimage | Connection::Similar => 2 * plan.layout.reach()[0] + 3 + pieces::lookahead(plan),
    };
    planes.max(GRAIN)
}

/// A way to run by slabs, apart from their depth.
#[derive(Clone, Copy)]
struct Scheme {
    /// Whether the device keeps all the input.
    resident: bool,
    /// The steps of the last pass, and of each earlier one, which has no fewer.
    steps: usize,
    early_steps: usize,
    /// Whether there is room to read ahead and to write behind.
    overlap: bool,
}

impl Scheme {
    const LEAST: Self = Self { resident: false, steps: 1, early_steps: 1, overlap: false };
}

#[derive(Clone, Copy)]
pub(in crate::drivers) struct Sizer<'a> {
    stream: &'a Stream,
    plan: Plan<'a>,
    supplies: Supplies,
}

impl<'a> Sizer<'a> {
    pub fn new(stream: &'a Stream, task: &'a Task<'a>, layout: &'a Layout, supplies: Supplies) -> Self {
        Self { stream, plan: Plan { task, layout, grid: stream.has_grid() }, supplies }
    }

    /// The most that a job of these sizes has on lease at once.
    fn footprint(&self, sizes: Sizes) -> Footprint {
        let most_steps = sizes.most_steps();
        let last = self.of_passes(sizes, most_steps);
        sizes.of_early_passes().map_or(last, |early| last.or(self.of_passes(early, most_steps), self.stream))
    }

    /// The same for the passes that have these sizes.
    fn of_passes(&self, sizes: Sizes, most_steps: usize) -> Footprint {
        let (Self { stream, plan: plan @ Plan { task, .. }, supplies }, geometry) = (*self, &self.plan.task.geometry);
        let throughout = Footprint::of(|arena| supplies.image.scratch(arena, sizes.holding))
            + Footprint::of(|arena| supplies.mask.map(|mask| mask.scratch(arena, sizes.holding)))
            + Footprint::of(|arena| MaskScratch::new(arena, task, sizes.span_voxels(geometry)))
            + Footprint::of(|arena| supplies.labels.scratch::<u32>(arena, sizes.outbox_voxels(geometry)));
        let after_survey = match (task.is_exact(), task.dtype.is_single()) {
            (true, false) => self.clustering::<f64>(sizes, most_steps),
            _ => self.clustering::<f32>(sizes, most_steps),
        };
        throughout + Footprint::of(|arena| LookScratch::new(arena, plan.task)).or(after_survey, stream)
    }

    fn clustering<T: Real>(&self, sizes: Sizes, most_steps: usize) -> Footprint {
        let Self { stream, plan, supplies } = *self;
        let Plan { task, layout, .. } = plan;
        let geometry = &task.geometry;
        // The looks are over by now. Iterations of either kind, and the reading of centres, take no more than this.
        let Recipe { looks: _, seeds, clustering: _, connection, ending, reads_centres: _ } = task.recipe();

        let seeding = match seeds {
            Seeds::Mask if !task.is_exact() => {
                Footprint::of(|arena| CensusScratch::new(arena, plan, geometry.slab(0..sizes.slab).dims))
            }
            Seeds::Mask | Seeds::Lattice | Seeds::Given => Footprint::default(),
        };
        let slabs = Footprint::of(|arena| FeatureScratch::<T>::new(arena, task, sizes.span_voxels(geometry), true))
            + Footprint::of(|arena| WindowScratch::new(arena, geometry, sizes.window, supplies.labels.in_place));
        let sums = match task.is_exact() {
            true => Footprint::of(|arena| BoxScratch::<T>::new(arena, stream, plan)),
            false => Footprint::of(|arena| SumScratch::new(arena, plan, most_steps > 1)),
        };
        let iterating = Footprint::of(|arena| CentreScratch::<T>::new(arena, plan))
            + sums
            + Footprint::of(|arena| sizes.boxes.then(|| KeptBoxes::new(arena, plan)))
            + Footprint::of(|arena| SlicoScratch::new(arena, plan, most_steps, sizes.slab));
        if sizes.window == 0 {
            return slabs + iterating + self.spare_seeds();
        }
        let pieces = Footprint::of(|arena| PieceScratch::new(arena, plan, geometry.slab(0..sizes.window).voxels()));
        let connecting = match connection {
            Connection::None => Footprint::of(|arena| UsedLabels::new(arena, layout)),
            Connection::Skimage => pieces,
            Connection::Similar => {
                let counts = Counts::of(plan, sizes.window >= geometry.shape[0]);
                pieces + Footprint::of(|arena| SimilarScratch::new(arena, plan, counts))
            }
        };
        match ending {
            Ending::Deliver | Ending::Settle => seeding.or(slabs + iterating + connecting, stream),
            Ending::Refine => {
                let clustering = iterating + connecting + self.spare_seeds();
                let refining =
                    refine::footprint(stream, plan) + Footprint::of(|arena| SpoolScratch::new(arena, stream, task));
                seeding.or(slabs + clustering.or(refining, stream), stream)
            }
        }
    }

    /// Refinement keeps a mask's seeds, in case the clusters must be made again.
    fn spare_seeds(&self) -> Footprint {
        let Plan { task, layout, .. } = self.plan;
        let seeds = if task.masked && task.recipe().ending == Ending::Refine { layout.centres } else { 0 };
        Footprint::of(|arena| arena.count_host((seeds * size_of::<[u32; 3]>()) as u64))
    }

    /// What a budget must be for these sizes. A limit holds for the device and for the host.
    fn bytes(&self, sizes: Sizes, budget: Budget) -> u64 {
        let footprint = self.footprint(sizes);
        footprint.charge(self.stream).max(if let Budget::Limit(_) = budget { footprint.host } else { 0 })
    }

    fn whole(&self) -> Option<Sizes> {
        let geometry = &self.plan.task.geometry;
        (geometry.voxels() <= MAX_BLOCK_VOXELS).then(|| Sizes::whole(geometry))
    }

    /// The sizes with which a whole job's labels cross the bus beside its kernels, if that gains anything.
    fn streaming(&self, whole: Sizes) -> Option<Sizes> {
        let task = self.plan.task;
        let geometry = &task.geometry;
        let is_large = geometry.voxels() >= STREAMED_VOXELS || self.stream.tuning.short_launches;
        let has_copies = self.stream.has_grid() && !self.supplies.labels.in_place && may_block();
        // The time of an ordinary array goes to the host's side of the copy, which windows only interrupt.
        let gains = is_large && !self.supplies.labels.is_paged;
        if !gains || !has_copies || task.is_exact() || task.recipe().ending != Ending::Deliver {
            return None;
        }
        let depth = geometry.shape[0];
        let least = least_window(self.plan);
        let steps = Step::of(Clustering::ByColour, task).len().min(MOST_STEPS);
        let streaming = Sizes { steps, boxes: true, streams_labels: true, ..whole };
        let grain = streaming.grain(geometry);
        let window = (least + (depth / STREAMED_WINDOWS).max(grain)).next_multiple_of(grain);
        (2 * window <= depth).then_some(Sizes { window, outbox: window, ..streaming })
    }

    /// The sizes that hold the whole image, the fastest first.
    fn wholes(&self) -> impl Iterator<Item = Sizes> {
        let ways = |whole: Sizes| self.streaming(whole).into_iter().chain([Sizes { boxes: true, ..whole }, whole]);
        self.whole().into_iter().flat_map(ways)
    }

    /// What the job takes if memory is plentiful.
    pub fn whole_bytes(&self) -> u64 {
        self.wholes().next().map_or(u64::MAX, |sizes| self.footprint(sizes).charge(self.stream))
    }

    /// The sizes of a scheme whose window has `spare` more planes than the least.
    fn slabs(&self, Scheme { resident, steps, early_steps, overlap }: Scheme, spare: u32) -> Option<Sizes> {
        let Plan { task, layout, .. } = self.plan;
        let (depth, plane, halo) = (task.geometry.shape[0], task.geometry.plane(), task.blur.halo()[0]);
        let slab = (1 << (spare / 4).clamp(GRAIN, ample_planes(&task.geometry)).ilog2()).min(depth);
        let (window, span) = ((least_window(self.plan) + spare).min(depth), (slab + 2 * halo).min(depth));
        let ring_for = |steps: usize| {
            // The last step takes a slab when the window asks for it, so the wave may be another slab ahead.
            let ahead = u64::from(steps > 1) + u64::from(overlap) * (1 + u64::from(halo > 0));
            let ring = u64::from(span) + (steps as u64 - 1) * lag(layout) + ahead * u64::from(slab);
            if resident { depth } else { ring.min(depth.into()) as u32 }
        };
        let holding = Holding { ring: ring_for(steps), span, read: slab, cache: false };
        let early = (early_steps > steps).then(|| EarlyPasses { steps: early_steps, ring: ring_for(early_steps) });
        // A ring that has all the input lets go of the host's copy, which the last pass would miss.
        if early.is_some_and(|early| early.ring == depth) {
            return None;
        }
        // A window that delivers its labels keeps those that it has only looked ahead to.
        let kept =
            if task.recipe().ending == Ending::Deliver && window < depth { pieces::lookahead(self.plan) } else { 0 };
        let outbox = if overlap { window - kept } else { 0 };
        let sizes = Sizes { slab, window, steps, holding, early, outbox, boxes: false, streams_labels: false };
        (!task.is_exact() && u64::from(window.max(span)) * plane <= MAX_BLOCK_VOXELS).then_some(sizes)
    }

    /// The schemes, the best first.
    fn schemes(&self) -> Vec<Scheme> {
        let total = Step::of(Clustering::ByColour, self.plan.task).len();
        let most = total.min(MOST_STEPS);
        let mut streamed = Vec::new();
        for early_steps in 1..=most {
            for steps in 1..=early_steps {
                streamed.extend([true, false].map(|overlap| Scheme { resident: false, steps, early_steps, overlap }));
            }
        }
        // A second pass costs less than copies that wait for the kernels. Of schemes that take the same number of
        // passes, those with the shortest waves need the least room.
        streamed.sort_by_key(|scheme| {
            let passes = waves(total, scheme.steps, scheme.early_steps);
            (passes.max(2), !scheme.overlap, passes, scheme.early_steps, scheme.steps)
        });
        let longest = total.div_ceil(total.div_ceil(most));
        let resident = |steps, overlap| Scheme { resident: true, steps, early_steps: steps, overlap };
        [&[resident(longest, true), resident(1, true), resident(1, false)], &streamed[..]].concat()
    }

    /// Whether the tables of centres, which grow as segments shrink, take more than the window of labels, which shrinks too.
    fn centres_outweigh(&self, sizes: Sizes) -> bool {
        let (plan, window) = (self.plan, self.plan.task.geometry.slab(0..sizes.window).voxels());
        let centres = match plan.task.options.refine {
            true => refine::footprint(self.stream, plan),
            false => {
                Footprint::of(|arena| (CentreScratch::<f32>::new(arena, plan), SumScratch::new(arena, plan, false)))
            }
        };
        centres.device > Footprint::of(|arena| PieceScratch::new(arena, plan, window)).device
    }

    /// The sizes that need the least, or the error that says what would do.
    fn least(&self, budget: Budget) -> Result<Sizes> {
        let slabs = self.slabs(Scheme::LEAST, 0);
        let least = self.whole().into_iter().chain(slabs).min_by_key(|&sizes| self.bytes(sizes, budget));
        let cure = match self.plan.task.is_exact() {
            true => "exact mode cannot run by slabs, but fast mode can",
            false if least.is_some_and(|sizes| self.centres_outweigh(sizes)) => "larger segments need less",
            false => "smaller segments need less",
        };
        match least {
            None => Err(Error::input(format!(
                "the job must hold more than 2^31 voxels at once, which is the limit; {cure}"
            ))),
            Some(sizes) if self.bytes(sizes, budget) <= budget.ceiling() => Ok(sizes),
            Some(sizes) => Err(budget.refusal(self.bytes(sizes, budget), cure)),
        }
    }

    /// Fails if no sizes fit.
    pub fn check(&self, budget: Budget) -> Result<()> {
        let whole_fits = self.whole().is_some_and(|sizes| self.bytes(sizes, budget) <= budget.bytes());
        if whole_fits { Ok(()) } else { self.least(budget).map(drop) }
    }

    fn fit(&self, budget: Budget) -> Result<Sizes> {
        // A GPU may have more memory free than its host has for the buffers on the way there.
        let host_free = LazyCell::new(|| host::available().unwrap_or(u64::MAX));
        let has_room = |bytes: u64| bytes <= SMALL_BUFFERS || bytes <= *host_free;
        let host_fits = |sizes: Sizes| self.stream.is_host() || has_room(self.footprint(sizes).host);
        let fits = |sizes: &Sizes| self.bytes(*sizes, budget) <= budget.bytes() && host_fits(*sizes);
        if let Some(whole) = self.wholes().find(fits) {
            return Ok(whole);
        }
        // Windows overlap by the depth of a cluster, so those that are barely deep enough waste most of their work.
        let (geometry, least) = (&self.plan.task.geometry, least_window(self.plan));
        let cluster_depth = least - pieces::lookahead(self.plan).min(least);
        let first_spare = |scheme: Scheme| if scheme.overlap { cluster_depth / 2 } else { 0 };
        let sizes = |scheme, more| self.slabs(scheme, first_spare(scheme) + more).filter(fits);
        let Some((scheme, mut best)) = self.schemes().into_iter().find_map(|scheme| Some((scheme, sizes(scheme, 0)?)))
        else {
            return self.least(budget);
        };
        let (most, mut more) = ((4 * ample_planes(geometry)).max(3 * least).min(geometry.shape[0]), 0);
        for bit in (0..=most.ilog2()).rev() {
            if let Some(larger) = sizes(scheme, more | 1 << bit).filter(|_| more | 1 << bit <= most) {
                (best, more) = (larger, more | 1 << bit);
            }
        }
        Ok(self.with_cache(best, budget))
    }

    /// Lets the host keep what the GPU cannot, if it has the room.
    fn with_cache(&self, sizes: Sizes, budget: Budget) -> Sizes {
        let cached = Sizes { holding: Holding { cache: true, ..sizes.holding }, ..sizes };
        let has_room = || host::available().is_some_and(|free| self.footprint(cached).host <= free - free / 4);
        if !self.stream.is_host() && self.bytes(cached, budget) <= budget.bytes() && has_room() {
            cached
        } else {
            sizes
        }
    }

    /// Chooses the sizes, and tells the pool of them.
    pub fn prepare(&self, pool: &Pool, budget: Budget) -> Result<Sizes> {
        let sizes = self.fit(budget)?;
        pool.prepare(self.stream, budget, self.footprint(sizes).charge(self.stream));
        if sizes.early.is_some() {
            // The last pass must not keep the early ring for its smaller one.
            pool.lend_exactly();
        }
        Ok(sizes)
    }
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::ops::Range;

    use super::*;
    use crate::runtime::Tuning;
    use crate::{DType, Input, Mode, Options, SlabSource};

    /// A header with no samples.
    struct Header([usize; 3]);

    impl SlabSource for Header {
        fn shape(&self) -> &[usize] {
            &self.0
        }

        fn dtype(&self) -> DType {
            DType::U16
        }

        fn read(&mut self, _: usize, _: Range<usize>, _: &mut [u8]) -> io::Result<()> {
            Err(io::Error::other("a plan reads nothing"))
        }
    }

    fn fit(shape: [usize; 3], options: &Options, limit: u64) -> Result<(Sizes, u64)> {
        let (stream, mut header) =
            (&Stream::on_cpu(None, Tuning { pretend: true, ..Tuning::default() })?, Header(shape));
        let request = Request::new(Input::from_source(&mut header), options);
        let task = request.task()?;
        let (layout, supplies) =
            (task.layout(None)?, Supplies::new(stream, &task, &request, Delivery::to_host(stream)));
        let (sizer, budget) = (Sizer::new(stream, &task, &layout, supplies), Budget::Limit(limit));
        sizer.fit(budget).map(|sizes| (sizes, sizer.bytes(sizes, budget)))
    }

    const SYNCHROTRON: [usize; 3] = [2160, 2560, 2560];

    #[test]
    fn fourteen_billion_voxels_take_fewer_passes_as_the_limit_grows() {
        let passes = |options: &Options, gibibytes: u64| {
            let (sizes, bytes) = fit(SYNCHROTRON, options, gibibytes << 30).unwrap();
            assert!(bytes <= gibibytes << 30 && sizes.slab.is_multiple_of(GRAIN), "{sizes:?}");
            assert!(sizes.window >= 43 && u64::from(sizes.window) * 2560 * 2560 < 1 << 31, "{sizes:?}");
            if sizes.holding.ring == 2160 { 1 } else { 1 + waves(10, sizes.steps, sizes.most_steps()) }
        };
        let default = Options::new().segment_size(10.0);
        let skimage = default.clone().merge(crate::Merge::Skimage).compactness(0.1);
        assert_eq!([6, 8, 16, 80, 4096].map(|limit| passes(&skimage, limit)), [4, 3, 2, 1, 1]);
        assert_eq!([16, 80, 4096].map(|limit| passes(&default, limit)), [2, 1, 1]);
    }

    #[test]
    fn a_refusal_names_the_smallest_limit() {
        let options = Options::new().segment_size(10.0);
        let least = fit(SYNCHROTRON, &options, 1 << 30).unwrap_err().least_limit().unwrap();
        assert!(fit(SYNCHROTRON, &options, least).unwrap().1 > least - (1 << 20));
        assert!(fit(SYNCHROTRON, &options, least - least / 40).is_err());
    }

    #[test]
    fn exact_mode_and_too_many_labels_are_refused() {
        let exact = fit(SYNCHROTRON, &Options::new().mode(Mode::Exact), u64::MAX).unwrap_err();
        assert!(exact.to_string().contains("exact mode cannot run by slabs"), "{exact}");
        let labels = fit(SYNCHROTRON, &Options::new().segment_size(1.0), u64::MAX).unwrap_err();
        assert!(labels.to_string().contains("14155776000 labels"), "{labels}");
    }
}
