//! Segments a group of frames with one launch of each kernel. The stages are those of a job in memory.

use slic_kernels::Buf;
use slic_kernels::features::{RANGE_WORDS, Scaling};
use slic_kernels::metric::Metric;
use slic_kernels::range::Population;
use slic_kernels::samples::{Mask, Samples};

use super::groups::{FrameShape, Group};
use crate::drivers::request::outline;
use crate::plan::{Block, Task};
use crate::runtime::{Runtime, Stream, Vectors};
use crate::stages::centres::Clusters;
use crate::stages::exact::{self, ExactKMeans};
use crate::stages::fast::{self, KMeans, Step};
use crate::stages::features::{FeatureMaker, Prepared};
use crate::stages::pieces::PieceScratch;
use crate::stages::survey::{Pass, Survey, SurveyScratch};
use crate::stages::{Context, Monitor};
use crate::{IntensityRange, Merge, Options, Result, Stage, Summary};

/// Whether frames with these options, and with no mask, seeds or centres to keep, can share launches. They can if the host
/// decides nothing from a frame's samples but their scaling.
pub(crate) fn shares_launches(stream: &Stream, options: &Options) -> bool {
    let connects = options.enforce_connectivity && options.merge_rule() == Merge::Skimage && !options.track;
    let scales = matches!(options.range_rule(), IntensityRange::MinMax | IntensityRange::Values(..));
    let is_plain = !options.selects() && !options.scales_channels_apart();
    stream.has_grid() && connects && scales && is_plain && options.nodata_value().is_none()
}

/// Each frame's [`Scaling::range`].
struct RangeScratch(Buf<f64>);

/// A group whose samples have been looked at. Its buffers are those of the first frame.
struct Surveyed<'a> {
    context: Context<'a>,
    voxels: Population,
    labels: Buf<u32>,
    surveys: Vec<Option<Survey>>,
    /// What stands in for the survey of a bad frame, whose labels nobody reads.
    any: Survey,
}

/// Each frame's summary, or `None` for one with a sample that is not finite.
pub(super) fn segment(
    runtime: &Runtime,
    monitor: &Monitor<'_>,
    shape: &FrameShape,
    group: Group,
) -> Result<Vec<Option<Summary>>> {
    let (runtime, task) =
        (runtime.for_frames(group.frames), Task::new(&shape.options, (&shape.image.0, shape.image.1), None)?);
    let (layout, area) = (task.layout(None)?, task.geometry.slab(task.geometry.planes()));
    let context = Context::new(&runtime, &task, &layout, monitor);
    let samples = Samples { bytes: group.image.bytes.first_of(group.frames), ..group.image };
    let (voxels, scratch) = (
        Population { samples, mask: Mask::ALL, voxels: area.voxels() },
        runtime.lease(|arena| SurveyScratch::each(arena, &task).swap_remove(0))?,
    );
    Pass::Extremes.begin(context, &scratch)?;
    Pass::Extremes.add(context, &scratch, area, voxels)?;
    let surveys = scratch.surveys(context)?;
    drop(scratch);
    let Some(&any) = surveys.iter().flatten().next() else { return Ok(vec![None; surveys.len()]) };
    let group = Surveyed { context, voxels, labels: group.labels.first_of(group.frames), surveys, any };
    match (task.is_exact(), task.dtype.is_single()) {
        (false, _) => group.run_fast(),
        (true, true) => group.run_exact::<f32>(),
        (true, false) => group.run_exact::<f64>(),
    }
}

impl<'a> Surveyed<'a> {
    /// The features, and the maker that holds them.
    fn features<S: Scaling>(
        &self,
        scaling: impl Fn(&Survey) -> (S, Option<S::T>),
    ) -> Result<(Prepared<S::T>, FeatureMaker<'a, S>)> {
        let Context { runtime, stream, task, .. } = self.context;
        let area = task.geometry.slab(task.geometry.planes());
        let maker = FeatureMaker::new(self.context, scaling(&self.any), area.voxels(), true)?;
        let ranges = runtime.lease(|arena| RangeScratch(arena.buffer(RANGE_WORDS)))?;
        let words = self.surveys.iter().flat_map(|survey| scaling(survey.as_ref().unwrap_or(&self.any)).0.range());
        stream.bus().write_frames(&Vec::from_iter(words), ranges.0)?;
        Ok((maker.make_frames(Block { core: area, held: area }, self.voxels, ranges.0)?, maker))
    }

    fn run_fast(&self) -> Result<Vec<Option<Summary>>> {
        let (image, _maker) = self.features(fast::scaling)?;
        let mut k_means = KMeans::new(self.context, &self.any, false)?;
        k_means.keep_boxes()?;
        k_means.seed(&[])?;
        for step in Step::by_colour(self.context.task) {
            k_means.visit((step, 0), image, self.labels, true)?;
            if step != Step::Label {
                k_means.conclude(step)?;
            }
        }
        self.connect(&k_means.finish()?)
    }

    fn run_exact<T: Vectors>(&self) -> Result<Vec<Option<Summary>>> {
        let (image, _maker) = self.features(|survey| exact::scaling::<T>(self.context.task, survey))?;
        let mut k_means = ExactKMeans::new(self.context, image)?;
        k_means.clusters.keep_boxes()?;
        k_means.iterate(self.labels)?;
        k_means.label(self.labels)?;
        self.connect(&k_means.clusters)
    }

    fn connect<M: Metric<T: Vectors>>(&self, clusters: &Clusters<'_, M>) -> Result<Vec<Option<Summary>>> {
        let context @ Context { runtime, stream, task, monitor, .. } = self.context;
        let scratch = runtime.lease(|arena| PieceScratch::new(arena, context.plan(), self.labels.len()))?;
        let adoption = scratch.adopt(context, scratch.find(stream, self.labels, task.geometry.dims())?)?;
        let totals = scratch.paint_frames(stream, adoption, task.options.start_label, 0)?;
        monitor.spent(Stage::Connect)?;
        let frames = self.surveys.iter().zip(clusters.gave_only_the_grid()?).zip(totals);
        let summaries = frames.map(|((survey, only_grid), [kept, shared])| {
            survey.as_ref().map(|survey| outline(context, survey, only_grid, kept.max(shared)))
        });
        Ok(summaries.collect())
    }
}
