//! An image and its labels to fewer, larger regions.

use std::path::PathBuf;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::json;
use slic_host::regions::{Background, Coarsening, Step, Until};
use slic_host::{AxisChoice, DType, LabelSink, Message, Nodata, Output, Remedy, message};
use slic_io::{Commit, LabelWriter};

use crate::budget::Share;
use crate::error::{Context, Error, Result};
use crate::labels::{Pair, PairRequest, background_taken, label_writer_options};
use crate::monitor::Monitor;
use crate::outputs::{check_format, guard, label_formats, require, unless_changed};
use crate::report::{milliseconds, peak_resident, plain_report, texts};
use crate::session::{Session, Workbench};
use crate::table::TableFile;
use crate::text::counted;
use crate::values::{Alpha, Reading, SampleType};

/// The share of the work that one pass over a file is taken for: the labels and the image are each read about twice.
const PASS: f64 = 0.25;

/// A request to merge regions that touch and look alike, for [`Session::coarsen`]. It needs a `count` or a `threshold`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Coarsen {
    /// The image.
    pub input: PathBuf,
    /// Its labels, from any program. They may be for a part of it, or for a level.
    pub labels: PathBuf,
    /// The new labels, which count from 1 and have 0 for the background.
    pub output: PathBuf,
    /// Their integer type, which they must fit. The default is `u32`.
    pub dtype: Option<SampleType>,
    /// Merges until this many regions are left, in each frame.
    pub count: Option<u32>,
    /// Merges while regions that touch have means less than this far apart, in the samples' unit.
    pub threshold: Option<f64>,
    /// A table of each old label and its new one.
    pub map: Option<PathBuf>,
    /// The image's axis along which each index is merged by itself. The default is the one that the labels record.
    pub frames: Option<AxisChoice>,
    /// The label that is no region. The default is the one before the labels' first.
    pub background: Option<Background>,
    /// The image's axis of channels. The default is the file's, or else one that the labels lack.
    pub channel_axis: Option<AxisChoice>,
    /// The value of the image's missing samples, in place of the file's. With `none`, no file has any.
    pub nodata: Option<Nodata>,
    /// Whether the labels may replace what is not an earlier result. An input is never replaced.
    pub overwrite: bool,
    /// See [`Reading::series`].
    pub series: Option<usize>,
    /// See [`Reading::level`]. The default is the labels' level.
    pub level: Option<usize>,
    /// See [`Reading::alpha`].
    pub alpha: Option<Alpha>,
    /// See [`Reading::add_channel`].
    pub add_channel: Vec<PathBuf>,
}

/// What [`Session::coarsen`] made.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CoarsenReport {
    /// The file of the new labels.
    pub output: String,
    /// The regions of the old labels, in all frames.
    pub regions_before: usize,
    /// Those of the new.
    pub regions: u64,
    /// How many frames there are.
    pub frames: Option<usize>,
    /// The old label that was no region.
    pub background: Option<i128>,
    /// Where the job ran.
    pub device: String,
    /// The GPU's name, or the CPU's threads and instructions.
    pub device_name: String,
    /// See [`Report::notes`](crate::Report::notes).
    #[serde(serialize_with = "texts")]
    pub notes: Vec<Message>,
    /// See [`Report::warnings`](crate::Report::warnings).
    #[serde(serialize_with = "texts")]
    pub warnings: Vec<Message>,
    /// The process's peak resident memory so far, on Linux.
    pub peak_host_bytes: Option<u64>,
    /// From opening the inputs to closing the outputs.
    pub elapsed_ms: f64,
}

plain_report!(CoarsenReport);

impl Session<'_> {
    /// Merges regions that touch and look alike, down to a count or up to a difference.
    ///
    /// # Errors
    /// If the request is wrong, a file cannot be read or written, the labels do not lie on the image, or their graph does
    /// not fit the memory.
    pub fn coarsen(&mut self, request: &Coarsen) -> Result<CoarsenReport> {
        require("input", &request.input)?;
        require("labels", &request.labels)?;
        check_format("output", &request.output, &label_formats(), "")?;
        let until = request.until()?;
        self.run(|bench| coarsen(request, until, bench))
    }
}

fn coarsen(request: &Coarsen, until: Until, bench: &mut Workbench<'_, '_>) -> Result<CoarsenReport> {
    let start = Instant::now();
    let scratch_dir = bench.resources.scratch_dir.clone();
    let mut pair = Pair::open(&PairRequest {
        image: &request.input,
        labels: &request.labels,
        reading: Reading {
            series: request.series,
            level: request.level,
            alpha: request.alpha,
            add_channel: request.add_channel.clone(),
            scratch_dir,
        },
        channel_axis: request.channel_axis.as_ref(),
        nodata: request.nodata,
    })?;
    let has_frames = pair.settle_frames(request.frames.as_ref())?.is_some();
    let watch = guard([&pair.image, &pair.labels], None, [&request.output].into_iter().chain(&request.map))?;
    let map = request.map.as_deref().map(TableFile::create).transpose()?;

    let outcome = request.merge(until, &mut pair, bench);
    bench.make_room();
    let merged = unless_changed(&watch, outcome)?;
    let mut commit = Commit::new();
    if let Some(mut map) = map {
        merged.write_map(&mut map, has_frames, bench.monitor)?;
        map.finish_with(&mut commit)?;
    }
    merged.writer.finish_with(&mut commit)?;
    bench.monitor.commit(commit)?;

    let counts = merged.coarsening.counts().to_vec();
    let engine = bench.engine()?;
    Ok(CoarsenReport {
        output: request.output.display().to_string(),
        regions_before: merged.ids.len(),
        regions: counts.iter().map(|&count| u64::from(count)).sum(),
        frames: has_frames.then_some(counts.len()),
        background: merged.background,
        device: engine.device().to_string(),
        device_name: engine.device_name(),
        notes: pair.notes(),
        warnings: request.count.map_or(Vec::new(), |wanted| missed_counts(wanted, &counts, has_frames)),
        peak_host_bytes: peak_resident(),
        elapsed_ms: milliseconds(start.elapsed()),
    })
}

impl Coarsen {
    /// A request that merges until this many regions are left.
    pub fn new(input: impl Into<PathBuf>, labels: impl Into<PathBuf>, output: impl Into<PathBuf>, count: u32) -> Self {
        Self {
            input: input.into(),
            labels: labels.into(),
            output: output.into(),
            count: Some(count),
            ..Self::default()
        }
    }

    fn until(&self) -> Result<Until> {
        let [count, threshold] = ["count", "threshold"].map(Remedy::option);
        match (self.count, self.threshold) {
            (Some(0), None) => Err(Error::option(message!(count, " is 0, but must be at least 1"))),
            (Some(count), None) => Ok(Until::Count(count as usize)),
            (None, Some(difference)) if difference >= 0.0 => Ok(Until::Threshold(difference)),
            (None, Some(other)) => {
                Err(Error::option(message!(threshold, format!(" is {other}, but must be 0 or more"))))
            }
            _ => Err(Error::option(message!("give either ", count, " or ", threshold))),
        }
    }

    fn create(&self, pair: &Pair, encoding: Share) -> Result<LabelWriter> {
        let mut record = pair.record.carried_on(pair.labels.frame_axis);
        record["start_label"] = json!(1);
        record["count"] = json!(self.count);
        record["threshold"] = json!(self.threshold);
        let grid = pair.grid();
        let options = label_writer_options(grid.clone(), &record, None).label_type(self.dtype.map(|dtype| dtype.0));
        Ok(options.overwrite(self.overwrite).memory_budget(encoding.bytes).create_labels(&self.output, grid.shape())?)
    }

    fn merge(&self, until: Until, pair: &mut Pair, bench: &mut Workbench<'_, '_>) -> Result<Merged> {
        let budget = bench.budget;
        let monitor = bench.monitor;
        let engine = bench.engine()?;
        let shares = budget.shares(None, engine.device());
        engine.set_memory_beside(shares.driver);
        let mut writer = self.create(pair, shares.encoding)?;
        pair.image.set_decoding(shares.decoding.split(2));
        pair.labels.set_decoding(shares.decoding.split(2));

        let options = pair.region_options(self.background, self.nodata);
        let description = pair.describe_labels(self.background);
        let mut labels = pair.labels.measurable(monitor, PASS).described(description);
        let mut regions = {
            let sink_memory = shares.encoding.counted(writer.working_memory());
            let mut image = pair.image.measurable(monitor, PASS);
            let steps =
                [Step::Coarsening(&image.input()?), Step::Paint { dtype: DType::U32, channels: 1, sink_memory }];
            engine.regions_by_slabs(labels.input()?, &options, &steps).context(self.labels.display())?
        };
        let coarsening = regions.coarsening(pair.image.measurable(monitor, PASS).input()?, until);
        let coarsening = coarsening.context(self.input.display())?;
        pair.image.rest();
        monitor.check()?;
        regions.paint_into(&coarsening.new_ids(), 0, Output::from_sink(&mut writer))?;
        let background = background_taken(&options, &regions);
        let (ids, frame_offsets) = regions.into_ids();
        Ok(Merged { writer, coarsening, ids, frame_offsets, background })
    }
}

/// The new labels, which are yet to take their name, and how they came from the old.
struct Merged {
    writer: LabelWriter,
    coarsening: Coarsening,
    ids: Vec<u64>,
    frame_offsets: Vec<usize>,
    background: Option<i128>,
}

impl Merged {
    fn write_map(&self, file: &mut TableFile, has_frames: bool, monitor: &Monitor<'_>) -> Result<()> {
        let Self { ids, frame_offsets, coarsening, .. } = self;
        let new_ids = coarsening.new_ids();
        let names: Vec<_> =
            has_frames.then_some("frame").into_iter().chain(["label", "new_label"]).map(str::to_owned).collect();
        file.header(&names)?;
        file.rows(ids.len(), names.len(), monitor, |row, line| {
            if has_frames {
                line.whole(frame_offsets.partition_point(|&first| first <= row) - 1);
            }
            line.whole(ids[row]);
            line.whole(new_ids[row]);
        })
    }
}

/// Says where the `wanted` count could not be had. `counts` has that of each frame.
fn missed_counts(wanted: u32, counts: &[u32], has_frames: bool) -> Vec<Message> {
    let mut warnings = Vec::new();
    for (missed, cause) in
        [(std::cmp::Ordering::Greater, "none of them touch"), (std::cmp::Ordering::Less, "the labels have no more")]
    {
        let mut frames = (0..counts.len()).filter(|&frame| counts[frame].cmp(&wanted) == missed);
        let Some(first) = frames.next() else { continue };
        let place = match frames.count() {
            _ if !has_frames => String::new(),
            0 => format!("frame {first}: "),
            others => format!("frame {first}, and {others} more: "),
        };
        let left = counted(counts[first].into(), "region");
        warnings.push(format!("{place}the result has {left} and not {wanted}, since {cause}").into());
    }
    warnings
}
