//! What a driver is given, and the summary that it makes.

use std::path::PathBuf;

use slic_kernels::metric::Metric;

use crate::plan::{Layout, Refinement, Seeding, Task};
use crate::runtime::{Stream, Vectors};
use crate::stages::centres::Clusters;
use crate::stages::survey::Survey;
use crate::stages::track::Ids;
use crate::stages::{Callback, Context, Monitor};
use crate::values::MIN_SIZE_FACTOR;
use crate::{Centres, Input, Labelling, Merge, Options, Result, Stage, Summary, Warning};

/// What a job may use.
#[derive(Clone, Debug, Default)]
pub(crate) struct Resources {
    pub memory_limit: Option<u64>,
    pub scratch_dir: Option<PathBuf>,
    /// The bytes of the limit that are held on the host beside the job: by the caller, or for other frames.
    pub reserved: u64,
}

impl Resources {
    /// The same, with this many more bytes held beside the job.
    pub fn beside(&self, bytes: u64) -> Self {
        Self { reserved: self.reserved.saturating_add(bytes), ..self.clone() }
    }

    pub fn scratch_dir(&self) -> PathBuf {
        self.scratch_dir.clone().unwrap_or_else(std::env::temp_dir)
    }
}

/// All that the caller says of a job, but its output.
pub(crate) struct Request<'a> {
    pub image: Input<'a>,
    pub options: &'a Options,
    pub mask: Option<Input<'a>>,
    pub seeds: Option<&'a Centres>,
    pub keep_centres: bool,
    pub watch: Watch<'a>,
    /// Those of earlier frames, for one frame of a stack that is tracked.
    pub ids: Option<&'a Ids>,
}

/// How the caller follows a job.
#[derive(Default)]
pub(crate) struct Watch<'a> {
    pub time_stages: bool,
    pub progress: Option<Box<Callback<'a>>>,
}

impl<'a> Request<'a> {
    pub fn new(image: Input<'a>, options: &'a Options) -> Self {
        Self { image, options, mask: None, seeds: None, keep_centres: false, watch: Watch::default(), ids: None }
    }

    pub fn task(&self) -> Result<Task<'a>> {
        let mask = self.mask.as_ref().map(|mask| (mask.shape(), mask.dtype));
        let task = Task::new(self.options, (self.image.shape(), self.image.dtype), mask)?;
        Ok(Task { seeds: self.seeds, keep_centres: self.keep_centres, ..task })
    }
}

impl Watch<'_> {
    pub fn monitor<'a>(&'a mut self, stream: &'a Stream, task: &Task<'_>, layout: &Layout) -> Monitor<'a> {
        let monitor = self.monitor_of(stream, task.geometry.voxels());
        monitor.expect(task.options.iterations() * if matches!(layout.seeding, Seeding::Mask) { 2 } else { 1 } + 2);
        monitor.expect(usize::from(task.options.refine) * super::refine::PASSES);
        monitor
    }

    /// One that expects no passes yet.
    pub fn monitor_of<'a>(&'a mut self, stream: &'a Stream, voxels: u64) -> Monitor<'a> {
        let callback = self.progress.as_deref_mut().map(|callback| callback as &mut Callback<'_>);
        Monitor::new(stream, callback, self.time_stages, voxels)
    }
}

/// The summary of a job whose `count` segments have all been delivered, as if it had run in memory.
pub(super) fn summarise<M: Metric<T: Vectors>>(
    context: Context<'_>,
    survey: &Survey,
    clusters: &Clusters<'_, M>,
    count: u32,
) -> Result<Summary> {
    let summary = outline(context, survey, clusters.gave_only_the_grid()?[0], count);
    conclude(context, summary, context.task.keep_centres.then(|| clusters.read()).transpose()?)
}

/// Adds the centres, memory and times to an [`outline`].
pub(super) fn conclude(context: Context<'_>, summary: Summary, centres: Option<Centres>) -> Result<Summary> {
    let peak_memory = context.runtime.pool.peak();
    Ok(Summary { centres, peak_memory, stage_times: context.monitor.finish(Stage::Download)?, ..summary })
}

/// A summary without centres, memory or times.
pub(super) fn outline(
    Context { stream, task, layout, .. }: Context<'_>,
    survey: &Survey,
    only_grid: bool,
    count: u32,
) -> Summary {
    let (seeded, compactness, (least, greatest)) = (layout.centres as u32, task.compactness, survey.extremes);
    let adopts = task.options.enforce_connectivity && task.options.merge_rule() == Merge::Skimage;
    let min_size_factor = Some(task.options.size_factors()[0]).filter(|&factor| adopts && factor > MIN_SIZE_FACTOR);
    let lost_seeds = layout.refinement.is_none() && count < seeded.div_ceil(2);
    let warnings = [
        (least == greatest).then_some(Warning::ConstantInput { value: least }),
        (least != greatest && only_grid && !lost_seeds).then_some(Warning::SeedGrid { compactness }),
        match layout.refinement {
            Some(Refinement { wanted, .. }) => {
                (wanted != count.into()).then_some(Warning::OtherCount { wanted, count })
            }
            None => lost_seeds.then_some(Warning::LostSeeds { seeded, count, min_size_factor }),
        },
    ];
    Summary {
        count,
        seeded,
        outside_label: task.masked.then_some(task.options.start_label.wrapping_sub(1)),
        channel_axis: task.geometry.channel_axis,
        compactness,
        lab: task.lab,
        range: (!survey.unscaled).then_some(survey.range),
        channel_ranges: Vec::new(),
        device: stream.device(),
        fallback: None,
        slabs: 1,
        passes: 1,
        peak_memory: 0,
        warnings: warnings.into_iter().flatten().collect(),
        notes: Vec::new(),
        labelling: Labelling { frame_axis: None, start_label: task.options.start_label },
        centres: None,
        stage_times: Vec::new(),
        frames: Vec::new(),
    }
}
