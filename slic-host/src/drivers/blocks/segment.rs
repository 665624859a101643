//! The graph of a segmentation.

use std::sync::Arc;

use slic_kernels::geometry::each_axis;

use super::graph::{Graph, Pass, PassId, Source};
use super::halo::{Cut, Halo};
use super::k_means::{LABELLED, LAST_SUMS, Labelled};
use super::runs::Labels;
use super::sums::Shared;
use super::work::{Outcome, Work};
use super::{refine, samples};
use crate::plan::{Connection, Ending, Grid, Layout, Look, Recipe, Seeds, Task};
use crate::stages::facts::Facts;
use crate::stages::{Context, Monitor, pieces, poll};
use crate::{DType, Error, Options, Result};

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
    pub sample_halo: Halo,
    /// Each block's [border](super::samples), once there is one.
    pub border: Option<Source>,
}

/// A task of a segmentation that is running.
pub(super) struct Stage<'a, 'w> {
    pub work: &'a Work<'w>,
    pub context: Context<'a>,
    facts: Option<&'a Facts>,
    pub sample_halo: Halo,
    /// If the pass reads samples.
    pub border: Option<Source>,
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
        let sample_halo = self.sample_halo;
        let border = self.border.filter(|_| pass.samples.is_some());
        self.graph.add(pass.takes(facts).takes(border), move |work| {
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
            let context = Context::new(work.runtime, &task, &layout, &monitor);
            body(Stage { work, context, facts: facts.as_ref(), sample_halo, border })
        })
    }
}

impl Stage<'_, '_> {
    pub fn facts(&self) -> &Facts {
        self.facts.expect("the pass follows the survey")
    }
}

/// The halo of samples that serves all of a task's stages.
fn sample_widths(task: &Task<'_>) -> [u32; 3] {
    let recipe = task.recipe();
    let polled = recipe.looks.has(Look::Poll).then(|| poll::step(task));
    let refined = (recipe.ending == Ending::Refine).then_some(refine::HALO.widths);
    polled.into_iter().chain(refined).fold(task.blur.halo(), |all, own| each_axis(|axis| all[axis].max(own[axis])))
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
    let sample_halo = samples::halo(sample_widths(task));
    // A piece spans two reaches, and so does its neighbour.
    let least = each_axis(|axis| sample_halo.widths[axis].max(4 * reach[axis] + 2));
    let (widths, planes_before) = pieces::halo(connection, reach);
    let halo = Halo { widths, planes_before, cut: Cut::FacesAndEdges };
    let grid = Grid::new(&task.geometry, chunks, least, each_axis(|axis| widths[axis].max(sample_halo.widths[axis])))?;

    let graph = Graph::new(grid);
    let mut builder = Builder { graph, header: header.clone(), task, layout, facts: None, sample_halo, border: None };
    builder.facts = Some(builder.survey());
    let seeds = match seeds {
        Seeds::Lattice => None,
        Seeds::Mask => Some(builder.mask_seeds()),
        Seeds::Given => unreachable!("the header has no seeds"),
    };
    let labelled = builder.k_means(seeds, clustering, halo);
    let all = builder.graph.reduce(labelled, LABELLED, Labelled::merge);
    let clusters = Labels::of(labelled, halo);
    let mut painting = match connection {
        Connection::None => builder.number_clusters(labelled, all),
        Connection::Skimage => builder.stitch(clusters, None),
        Connection::Similar => builder.stitch(clusters, Some(Shared::of(labelled, LAST_SUMS))),
    };
    if connection != Connection::None && task.has_weak_orphans() {
        painting = builder.settle_weak(painting);
    }
    match ending {
        Ending::Deliver | Ending::Settle => builder.paint(painting, all),
        Ending::Refine => builder.refine(painting, all),
    }
    Ok(builder.graph)
}
