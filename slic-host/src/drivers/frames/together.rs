//! Segments a group of frames with one launch of each kernel. The stages are those of a job in memory.

use slic_kernels::Buf;
use slic_kernels::connect::Owned;
use slic_kernels::metric::Metric;
use slic_kernels::range::Population;
use slic_kernels::samples::{Mask, Samples};
use slic_kernels::update::Sums;

use super::groups::{FrameShape, Group};
use crate::drivers::slabs::survey::LookScratch;
use crate::drivers::summary::{Outcome, outline};
use crate::plan::{Block, Clustering, Connection, Ending, Look, Recipe, Seeds, Task};
use crate::runtime::{Runtime, Stream};
use crate::stages::centres::Clusters;
use crate::stages::exact::{self, ExactKMeans};
use crate::stages::facts::Facts;
use crate::stages::fast::{KMeans, Step};
use crate::stages::features::FeatureMaker;
use crate::stages::mask::Sighting;
use crate::stages::pieces::PieceScratch;
use crate::stages::poll::Statistics;
use crate::stages::similar::{Counts, Similar};
use crate::stages::{Context, Monitor};
use crate::twins::Vectors;
use crate::{IntensityRange, Result, Stage, Summary};

/// Whether frames that each have this task can share launches. They can if the host decides nothing from a frame's
/// samples but its scaling, its blur and its compactness.
pub(crate) fn shares_launches(stream: &Stream, task: &Task<'_>) -> bool {
    let as_given = task.as_given();
    let task = as_given.as_ref().unwrap_or(task);
    let Recipe { looks, seeds, clustering, connection, ending, reads_centres } = task.recipe();
    let shares_looks = looks.iter().all(|look| match look {
        Look::Extremes | Look::NoData | Look::Poll => true,
        Look::Mask | Look::Percentiles => false,
    });
    let shares_seeds = match seeds {
        Seeds::Lattice => true,
        Seeds::Mask | Seeds::Given => false,
    };
    let shares_clustering = clustering.iter().all(|clustering| match clustering {
        Clustering::ByColour => true,
        Clustering::ByPosition => false,
    });
    let shares_connection = match connection {
        Connection::Skimage | Connection::Similar => true,
        Connection::None => false,
    };
    let shares_ending = match ending {
        Ending::Deliver => !reads_centres,
        Ending::Settle | Ending::Refine => false,
    };
    // Unscaled frames would each need a unit of colour of their own.
    let is_scaled = task.options.range_rule() != IntensityRange::Unscaled;
    stream.has_grid()
        && is_scaled
        && shares_looks
        && shares_seeds
        && shares_clustering
        && shares_connection
        && shares_ending
}

/// Each frame's summary, or `None` for one that needs a job of its own, as it has a sample that is missing or not finite.
pub(super) fn segment(
    runtime: &Runtime,
    monitor: &Monitor<'_>,
    shape: &FrameShape,
    group: Group,
) -> Result<Vec<Option<Summary>>> {
    let runtime = runtime.for_frames(group.frames);
    let described = Task::new(&shape.options, (&shape.image.0, shape.image.1), None)?;
    let task = described.as_given().unwrap_or(described);
    let layout = task.layout(None)?;
    let context = Context::new(&runtime, &task, &layout, monitor);
    let samples = Samples { bytes: group.image.bytes.first_of(group.frames), ..group.image };
    let voxels = Population { samples, mask: Mask::ALL, voxels: task.geometry.voxels() as usize };

    let facts = survey(context, voxels)?;
    // Any frame's facts stand in for those of a frame that has none, whose labels nobody reads.
    let Some(any) = facts.iter().flatten().next() else { return Ok(vec![None; facts.len()]) };
    let frames = Vec::from_iter(facts.iter().map(|facts| facts.as_ref().unwrap_or(any)));
    let group = Surveyed { context, voxels, labels: group.labels.first_of(group.frames), frames };
    let outcomes = match (task.is_exact(), task.dtype.is_single()) {
        (false, _) => group.run_fast()?,
        (true, true) => group.run_exact::<f32>()?,
        (true, false) => group.run_exact::<f64>()?,
    };
    let summaries = facts.iter().zip(outcomes).map(|(facts, outcome)| Some(outline(context, facts.as_ref()?, outcome)));
    Ok(summaries.collect())
}

/// The facts of each frame that needs no job of its own.
fn survey(context: Context<'_>, voxels: Population) -> Result<Vec<Option<Facts>>> {
    let Context { runtime, stream, task, .. } = context;
    let scratch = runtime.lease(|arena| LookScratch::new(arena, task))?;
    scratch.begin(context)?;
    scratch.add(context, task.geometry.slab(task.geometry.planes()), voxels)?;
    let polled = scratch.poll.as_ref().map_or(Ok(Vec::new()), |poll| poll.select(context))?;
    let sightings = scratch.sighting.as_ref().map_or(Ok(Vec::new()), |sighting| sighting.end(context))?;
    let ranges = scratch.ranges.iter().map(|range| range.surveys(context)).collect::<Result<Vec<_>>>()?;

    let mut statistics = Statistics::of_frames(task, &polled);
    let mut surveys = Vec::new();
    let facts = (0..stream.frames() as usize).map(|frame| {
        let statistics = statistics.next();
        let sighting = sightings.get(frame).copied();
        surveys.clear();
        surveys.extend(ranges.iter().map_while(|range| range[frame]));
        let is_plain = surveys.len() == ranges.len() && sighting != Some(Sighting::Present);
        is_plain.then(|| Facts { sighting, ..Facts::new(task, &surveys, statistics) })
    });
    Ok(facts.collect())
}

/// A group whose samples have been looked at. Its buffers are those of the first frame.
struct Surveyed<'a> {
    context: Context<'a>,
    voxels: Population,
    labels: Buf<u32>,
    frames: Vec<&'a Facts>,
}

impl Surveyed<'_> {
    fn block(&self) -> Block {
        let geometry = &self.context.task.geometry;
        let area = geometry.slab(geometry.planes());
        Block { core: area, held: area }
    }

    fn run_fast(&self) -> Result<Vec<Outcome>> {
        let maker = FeatureMaker::fast(self.context, &self.frames, self.voxels.voxels, true)?;
        let image = maker.make(self.block(), self.voxels)?;
        let mut k_means = KMeans::new(self.context, self.frames[0], false)?;
        k_means.keep_boxes()?;
        k_means.seed(&[])?;
        if self.context.task.follows_noise() {
            k_means.weigh_frames(&self.frames)?;
        }
        for step in Step::of(Clustering::ByColour, self.context.task) {
            k_means.visit((step, 0), image, self.labels, true)?;
            if step != Step::Label {
                k_means.conclude(step)?;
            }
        }
        let counts = self.connect(k_means.last_sums())?;
        outcomes(counts, &k_means.finish()?)
    }

    fn run_exact<T: Vectors>(&self) -> Result<Vec<Outcome>> {
        let maker = exact::feature_maker::<T>(self.context, &self.frames)?;
        let mut k_means = ExactKMeans::new(self.context, maker.make(self.block(), self.voxels)?)?;
        k_means.clusters.keep_boxes()?;
        k_means.iterate(Clustering::ByColour, self.labels)?;
        k_means.label(self.labels)?;
        outcomes(self.connect(Sums::NONE)?, &k_means.clusters)
    }

    /// Makes the labels final, and returns each frame's count.
    fn connect(&self, sums: Sums) -> Result<Vec<u32>> {
        let context = self.context;
        let Context { runtime, stream, task, monitor, .. } = context;
        let image = task.geometry.dims();
        let scratch = runtime.lease(|arena| PieceScratch::new(arena, context.plan(), self.labels.len()))?;
        let pieces = scratch.find(stream, self.labels, image)?;
        let adoption = match task.recipe().connection {
            Connection::Skimage => scratch.adopt(context, pieces)?,
            Connection::Similar => {
                let area = self.block().core;
                let similar = Similar::new(context, Counts::of(context.plan(), true), sums)?;
                similar.choose(Owned { pieces, begin: 0, area, core: area, image })?
            }
            Connection::None => unreachable!("frames without connectivity share no launches"),
        };
        let totals = scratch.paint_frames(stream, adoption, task.options.start_label, 0)?;
        monitor.spent(Stage::Connect)?;
        Ok(totals.into_iter().map(|[kept, shared]| kept.max(shared)).collect())
    }
}

fn outcomes<M: Metric<T: Vectors>>(counts: Vec<u32>, clusters: &Clusters<'_, M>) -> Result<Vec<Outcome>> {
    let frames = counts.into_iter().zip(clusters.gave_only_the_grid()?);
    Ok(frames.map(|(count, only_grid)| Outcome { count, only_grid }).collect())
}
