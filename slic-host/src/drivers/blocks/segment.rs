//! The graph of a segmentation.

use std::ops::Range;
use std::sync::Arc;

use slic_kernels::NONE;
use slic_kernels::features::{Features, Levels};
use slic_kernels::geometry::{Area, each_axis};
use slic_kernels::range::Population;

use super::graph::{Graph, Pass, PassId, Route, Source};
use super::halo::{Labels, changed, copied};
use super::k_means::LAST_SUMS;
use super::rank::UsedLabels;
use super::work::{Outcome, Work};
use crate::drivers::slabs::feed::slabs;
use crate::plan::{Block, Connection, Ending, Grid, Layout, Recipe, Seeds, Task};
use crate::stages::facts::Facts;
use crate::stages::features::{FeatureMaker, Prepared};
use crate::stages::mask::MaskScratch;
use crate::stages::{Context, Monitor, pieces};
use crate::{DType, Error, Options, Result};

/// A block's features are made in about this many slabs, whose depth is a multiple of that of the CPU's tiles.
const SLABS: u32 = 4;
const SLAB_GRAIN: u32 = 16;

/// All that a task knows of its job.
struct Header {
    options: Options,
    shape: Vec<usize>,
    dtype: DType,
    mask: Option<(Vec<usize>, DType)>,
}

impl Header {
    fn task(&self) -> Result<Task<'_>> {
        Task::new(
            &self.options,
            (&self.shape, self.dtype),
            self.mask.as_ref().map(|(shape, dtype)| (&shape[..], *dtype)),
        )
    }
}

/// A graph that is being made.
pub(super) struct Builder<'a> {
    pub graph: Graph,
    header: Arc<Header>,
    pub task: &'a Task<'a>,
    /// That of a job with no mask, or with one that leaves nothing out.
    pub layout: &'a Layout,
    /// What the survey has found, once there is one.
    pub facts: Option<Source>,
}

/// A task of a segmentation that is running.
pub(super) struct Stage<'a, 'w> {
    pub work: &'a Work<'w>,
    pub context: Context<'a>,
    facts: Option<&'a Facts>,
}

impl Builder<'_> {
    /// Adds a pass whose tasks run stages.
    pub fn stage(
        &mut self,
        pass: Pass,
        body: impl Fn(Stage<'_, '_>) -> Result<Outcome> + Send + Sync + 'static,
    ) -> PassId {
        let header = self.header.clone();
        let facts = self.facts;
        let window = self.layout.scale.window;
        self.graph.add(pass.takes(facts), move |work| {
            let mut task = header.task()?;
            let facts = facts.map(|facts| work.one::<Facts>(facts)).transpose()?;
            let inside = facts.as_ref().map(|facts| facts.inside);
            // A graph cannot branch. So it is made for an image that has the samples which its description calls
            // missing, and its passes for a mask do nothing if there are none.
            if inside == Some(task.geometry.voxels()) {
                task = task.as_given().unwrap_or(task);
            }
            let mut layout = task.layout(inside)?;
            if task.masked {
                // The windows differ from the graph's only if the mask has fewer voxels than there were to be seeds.
                // Each is then a cluster of its own, in a window of any size.
                layout.scale.window = window;
            }
            let monitor = Monitor::new(&work.runtime.stream, None, false, task.geometry.voxels());
            body(Stage { work, context: Context::new(work.runtime, &task, &layout, &monitor), facts: facts.as_ref() })
        })
    }

    /// Numbers the clusters that have a voxel, for a job that does not enforce connectivity.
    fn number_clusters(&mut self, labelled: PassId) -> PassId {
        let used = self.graph.reduce(labelled, Outcome::AFTER_HALO, UsedLabels::union);
        let start_label = self.task.options.start_label;
        self.graph.add(Pass::blocks("paint").labels(labelled).takes([used]), move |work| {
            let (rank, mut labels) = (work.one::<UsedLabels>(used)?.ranks(), copied(work.labels)?);
            for run in labels.chunk_by_mut(u32::eq) {
                run.fill(if run[0] == NONE { NONE } else { rank(run[0]) }.wrapping_add(start_label));
            }
            Ok(Outcome::of(labels))
        })
    }

    /// Adds the pass that gives each piece its label. The `numbered` pass has left a number in each voxel, and `table`
    /// has the label of each number. Under a mask that may be a weak one, and `counts` has the number of each kind.
    pub fn paint(
        &mut self,
        numbered: PassId,
        (sources, counts): (Vec<Source>, Source),
        table: impl Fn(&Work<'_>) -> Result<Vec<u32>> + Send + Sync + 'static,
    ) -> PassId {
        let (is_final, start_label) = (!self.task.has_weak_orphans(), self.task.options.first_connected_label());
        let pass = self.graph.add(Pass::blocks("paint").labels(numbered).takes(sources), move |work| {
            let (table, offset) = (table(work)?, if is_final { start_label } else { 0 });
            let labels =
                changed(work.labels, |number| table.get(number as usize).map_or(NONE, |&label| label + offset))?;
            Ok(if is_final { Outcome::of(labels) } else { Outcome::with_halo(work, labels, [1; 3]) })
        });
        if is_final { pass } else { self.settle_weak(Labels { pass, halo: [1; 3] }, counts) }
    }
}

impl Stage<'_, '_> {
    pub fn facts(&self) -> &Facts {
        self.facts.expect("the pass follows the survey")
    }

    /// Shows `visit` the samples that the task holds.
    pub fn with_population<R>(&self, visit: impl FnOnce(Population) -> Result<R>) -> Result<R> {
        let (Context { runtime, stream, task, .. }, voxels) = (self.context, self.work.held().voxels());
        let dtypes = Vec::from_iter(self.work.arrays.borrow().iter().map(crate::Input::dtype));
        self.work.with_samples(0, |arrays| {
            if !dtypes.into_iter().eq([task.dtype].into_iter().chain(task.mask_dtype))
                || arrays[0].channels != task.geometry.channels
            {
                return Err(Error::input("a chunk's type or channels are not those that its array declares"));
            }
            let scratch = runtime.lease(|arena| MaskScratch::new(arena, task, voxels))?;
            let mask = scratch.merge(stream, task, (arrays[0], arrays.get(1).copied()), voxels)?;
            visit(Population { samples: arrays[0], mask, voxels })
        })
    }

    fn feature_maker(&self, voxels: usize) -> Result<FeatureMaker<'_, Levels>> {
        FeatureMaker::fast(self.context, &[self.facts()], voxels, false)
    }

    /// Shows `visit` the features of an area. The task holds its samples, and the blur's halo.
    pub fn with_features<R>(&self, core: Area, visit: impl FnOnce(Prepared<f32>) -> Result<R>) -> Result<R> {
        let (maker, held) = (self.feature_maker(self.work.held().voxels())?, self.work.held());
        self.with_population(|population| visit(maker.make(Block { core, held }, population)?))
    }

    /// The same for the block's core, a slab at a time, with the range of its voxels in the core. Scratch for a part is
    /// small enough to last from task to task, and so needs no new pages.
    pub fn each_slab(&self, mut visit: impl FnMut(Prepared<f32>, Range<usize>) -> Result<()>) -> Result<()> {
        let (Context { task, .. }, core, held) = (self.context, self.work.core(), self.work.held());
        let depth = core.dims.0[0].div_ceil(SLABS).next_multiple_of(SLAB_GRAIN);
        let most = held.dims.0[0].min(depth + 2 * task.blur.halo()[0]) as usize * held.dims.plane() as usize;
        let maker = self.feature_maker(most)?;
        self.with_population(|Population { samples, mask, .. }| {
            slabs(core.along(0), depth).try_for_each(|planes| {
                let slab = Block::new(&task.geometry, core.with(0, planes), task.blur.halo());
                let (first, voxels) = (held.voxel(slab.held.origin) as usize, slab.held.voxels());
                let samples = samples.part(first * task.channels(), voxels * task.channels());
                let start = core.voxel(slab.core.origin) as usize;
                let features = maker.make(slab, Population { samples, mask: mask.part(first, voxels), voxels })?;
                visit(features, start..start + slab.core.voxels())
            })
        })
    }

    /// Shows `visit` the features of all the samples that the task holds, before the blur.
    pub fn with_sharp_features<R>(&self, visit: impl FnOnce(Features<f32>) -> Result<R>) -> Result<R> {
        let (maker, held) = (self.feature_maker(self.work.held().voxels())?, self.work.held());
        self.with_population(|population| visit(maker.make_sharp(held, population)?.features))
    }
}

/// The graph whose last pass makes the labels. The image has any channels last, and `chunks` the lengths of its chunks
/// along each spatial axis.
pub(crate) fn segmentation(
    options: &Options,
    (shape, dtype): (&[usize], DType),
    mask: Option<(&[usize], DType)>,
    chunks: &[Vec<usize>],
) -> Result<Graph> {
    let mask = mask.map(|(shape, dtype)| (shape.to_vec(), dtype));
    let header = Arc::new(Header { options: options.clone(), shape: shape.to_vec(), dtype, mask });
    let task = &header.task()?;
    if task.is_exact() {
        return Err(Error::option("mode", "exact", "fast on a cluster: exact mode sums the whole image in order"));
    } else if options.track {
        return Err(Error::option("track", true, "false on a cluster, where frames do not wait for each other"));
    } else if options.selects() || options.has_frames() || !task.geometry.spatial.iter().eq(&shape[..chunks.len()]) {
        return Err(Error::input("blocks are cut from one frame, already cropped, with its chosen channels last"));
    }
    let layout = &task.layout(None)?;
    let mut reach = layout.reach();
    if let Some(as_given) = task.as_given() {
        let other = as_given.layout(None)?.reach();
        reach = each_axis(|axis| reach[axis].max(other[axis]));
    }
    let Recipe { looks: _, seeds, clustering, connection, ending, reads_centres: _ } = task.recipe();
    // A piece spans two reaches, and so does its neighbour.
    let least = reach.map(|reach| 4 * reach + 2);
    let halo = pieces::halo(connection, reach);
    let grid = Grid::new(&task.geometry, chunks, least, each_axis(|axis| halo[axis] + task.blur.halo()[axis]))?;

    let mut builder = Builder { graph: Graph::new(grid), header: header.clone(), task, layout, facts: None };
    builder.facts = Some(builder.survey());
    let seeds = match seeds {
        Seeds::Lattice => None,
        Seeds::Mask => Some(builder.mask_seeds().by(Route::Faces, 0)),
        Seeds::Given => unreachable!("the header has no seeds"),
    };
    let clusters = builder.k_means(seeds, clustering, halo);
    let connected = match connection {
        Connection::None => builder.number_clusters(clusters.pass),
        Connection::Skimage => builder.stitch(clusters, None),
        Connection::Similar => builder.stitch(clusters, Some(clusters.pass.by(Route::Faces, LAST_SUMS))),
    };
    match ending {
        // Painting has settled the labels.
        Ending::Deliver | Ending::Settle => (),
        Ending::Refine => builder.refine(connected),
    }
    Ok(builder.graph)
}
