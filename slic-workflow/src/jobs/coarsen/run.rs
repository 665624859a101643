//! The course of a coarsening: find the new ids once, and paint each result.

use std::cmp::Ordering;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;
use slic_host::regions::{Coarsening, Hierarchy, Step, Until};
use slic_host::{DType, LabelSink, Message, Output};
use slic_io::{Commit, LabelWriter, Location};

use super::tables::{write_linkage, write_map};
use super::{Coarsen, CoarsenReport, Cut};
use crate::budget::Share;
use crate::error::{Context, Result};
use crate::image::ImageFile;
use crate::labels::{Pair, PairRequest, background_taken, label_writer_options};
use crate::outputs::{guard, unless_changed, with_suffix};
use crate::report::{device_name, milliseconds, peak_resident};
use crate::session::Workbench;
use crate::table::TableFile;
use crate::text::counted;

/// The share of the work that one pass over a file is taken for: the labels and the image are each read about twice.
const PASS: f64 = 0.25;

/// One file of new labels.
struct Target {
    path: PathBuf,
    count: Option<u32>,
}

/// The new labels, which are yet to take their names, and how they came from the old.
pub(super) struct Merged {
    /// Those of every target but the last, whose writer is still open.
    commits: Vec<Commit>,
    last_writer: LabelWriter,
    /// One for each target.
    pub coarsenings: Vec<Coarsening>,
    hierarchy: Option<Hierarchy>,
    pub ids: Vec<u64>,
    pub frame_offsets: Vec<usize>,
    background: Option<i128>,
}

pub(super) fn coarsen(request: &Coarsen, bench: &mut Workbench<'_, '_>) -> Result<CoarsenReport> {
    let start = Instant::now();
    let scratch_dir = bench.resources.scratch_dir.as_ref();
    let mut pair = Pair::open(&PairRequest {
        image: &request.input,
        labels: &request.labels,
        reading: request.reading.unpacking_in(scratch_dir),
        channel_axis: request.channel_axis.as_ref(),
        nodata: request.nodata,
    })?;
    let open_markers = |path| pair.open_marks(path, request.nodata).context("cannot use the markers");
    let mut markers = request.markers.as_deref().map(open_markers).transpose()?;
    let has_frames = pair.settle_frames(request.frames.as_ref())?.is_some();
    let targets = request.targets();
    let outputs = targets.iter().map(|target| &target.path).chain(&request.map).chain(&request.linkage);
    let watch = guard([&pair.image, &pair.labels].into_iter().chain(&markers), None, outputs)?;
    let map = request.map.as_deref().map(TableFile::create).transpose()?;
    let linkage = request.linkage.as_deref().map(TableFile::create).transpose()?;

    let outcome = request.merge(&targets, &mut pair, markers.as_mut(), bench);
    bench.make_room();
    let mut merged = unless_changed(&watch, outcome)?;
    let mut commits = std::mem::take(&mut merged.commits);
    if let Some(mut file) = map {
        write_map(&mut file, &merged, &request.count, has_frames, bench.monitor)?;
        file.finish_with(&mut commits[0])?;
    }
    if let Some((mut file, hierarchy)) = linkage.zip(merged.hierarchy.as_ref()) {
        write_linkage(&mut file, hierarchy, has_frames, bench.monitor)?;
        file.finish_with(&mut commits[0])?;
    }
    stage(merged.last_writer, &targets, targets.len() - 1, &mut commits)?;
    for commit in commits {
        bench.monitor.commit(commit)?;
    }

    let regions_of = |coarsening: &Coarsening| coarsening.counts().iter().map(|&count| u64::from(count)).sum();
    let mut cuts = Vec::new();
    let mut warnings = Vec::new();
    for (Target { path, count }, coarsening) in targets.iter().zip(&merged.coarsenings) {
        if let Some(count) = *count {
            cuts.push(Cut { count, output: path.display().to_string(), regions: regions_of(coarsening) });
            warnings.extend(missed_counts(count, &coarsening.counts().to_vec(), has_frames));
        }
    }
    let first = &merged.coarsenings[0];
    let mut notes = pair.notes();
    if let Some(path) = &request.markers {
        let unreached = first.new_ids().iter().filter(|&&id| id == 0).count();
        if unreached > 0 {
            notes.push(format!("no marker reaches {}, left as background", counted(unreached as u64, "region")).into());
        }
        let outvoted = first.outvoted_markers() as u64;
        if regions_of(first) == 0 {
            warnings.push(format!("{}: no marker lies in a region, so all is background", path.display()).into());
        } else if outvoted > 0 {
            let cause = "left out for sharing a region with another; smaller regions would keep them apart";
            warnings.push(format!("{}: {} {cause}", path.display(), counted(outvoted, "marker")).into());
        }
    }
    let engine = bench.engine()?;
    Ok(CoarsenReport {
        output: targets[0].path.display().to_string(),
        regions_before: merged.ids.len(),
        regions: regions_of(first),
        cuts,
        frames: has_frames.then_some(first.counts().len()),
        background: merged.background,
        device: engine.device_in_use().to_string(),
        device_name: device_name(engine, engine.device_in_use()),
        notes,
        warnings,
        peak_host_bytes: peak_resident(),
        elapsed_ms: milliseconds(start.elapsed()),
    })
}

/// Ends the writer of the target with this index. A commit adds one dataset to a container, so each further one gets a
/// commit of its own.
fn stage(writer: LabelWriter, targets: &[Target], index: usize, commits: &mut Vec<Commit>) -> Result<()> {
    if index > 0 && Location::parse(&targets[index].path).dataset().is_some() {
        commits.push(Commit::new());
    }
    Ok(writer.finish_with(commits.last_mut().expect("there is a commit from the start"))?)
}

impl Coarsen {
    fn targets(&self) -> Vec<Target> {
        if self.count.len() < 2 {
            return vec![Target { path: self.output.clone(), count: self.count.first().copied() }];
        }
        let target =
            |&count: &u32| Target { path: with_suffix(&self.output, &format!("-{count}")), count: Some(count) };
        self.count.iter().map(target).collect()
    }

    fn merge(
        &self,
        targets: &[Target],
        pair: &mut Pair,
        mut markers: Option<&mut ImageFile>,
        bench: &mut Workbench<'_, '_>,
    ) -> Result<Merged> {
        let budget = bench.budget;
        let monitor = bench.monitor;
        let engine = bench.engine()?;
        let shares = budget.shares(None, engine.device_for_regions(pair.labels.image.shape()));
        engine.set_memory_beside(shares.driver);
        let create = self.writers(pair, shares.encoding);
        let mut writer = create(&targets[0])?;
        let decoding = shares.decoding.split(2 + usize::from(markers.is_some()));
        for file in [&mut pair.image, &mut pair.labels].into_iter().chain(markers.as_deref_mut()) {
            file.set_decoding(decoding);
        }

        let options = pair.region_options(self.background, self.nodata);
        let description = pair.describe_labels(self.background);
        let mut labels = pair.labels.measurable(monitor, PASS).described(description);
        let mut image = pair.image.measurable(monitor, PASS);
        let mut marks = markers.as_deref_mut().map(|file| file.measurable(monitor, PASS));
        let mut regions = {
            let image = image.input()?;
            let marks = marks.as_mut().map(|marks| marks.input()).transpose()?;
            let mut steps = match (&marks, self.threshold) {
                (Some(marks), _) => vec![Step::Majority(marks), Step::Grower(&image)],
                (None, Some(_)) => vec![Step::Coarsening(&image)],
                (None, None) => vec![Step::Hierarchy(&image)],
            };
            let sink_memory = shares.encoding.counted(writer.working_memory());
            steps.push(Step::Paint { dtype: DType::U32, channels: 1, sink_memory });
            engine.regions_by_slabs(labels.input()?, &options, &steps).context(self.labels.display())?
        };

        let mut hierarchy = None;
        let coarsenings = match (&mut marks, self.threshold) {
            (Some(marks), _) => regions.growth(image.input()?, marks.input()?).map(|growth| vec![growth]),
            (None, Some(threshold)) => {
                regions.coarsening(image.input()?, Until::Threshold(threshold)).map(|one| vec![one])
            }
            (None, None) => regions.hierarchy(image.input()?).and_then(|found| {
                let found = hierarchy.insert(found);
                self.count.iter().map(|&count| found.cut(count as usize)).collect()
            }),
        };
        let with_markers = self.markers.as_ref().map_or(String::new(), |path| format!(" with {}", path.display()));
        let coarsenings = coarsenings.context(format_args!("{}{with_markers}", self.input.display()))?;
        drop((image, marks));
        pair.image.rest();
        if let Some(markers) = markers {
            markers.rest();
        }

        let mut commits = vec![Commit::new()];
        for (index, coarsening) in coarsenings.iter().enumerate() {
            monitor.check()?;
            if index > 0 {
                stage(writer, targets, index - 1, &mut commits)?;
                writer = create(&targets[index])?;
            }
            regions.paint_into(&coarsening.new_ids(), 0, Output::from_sink(&mut writer))?;
        }
        let background = background_taken(&options, &regions);
        let (ids, frame_offsets) = regions.into_ids();
        Ok(Merged { commits, last_writer: writer, coarsenings, hierarchy, ids, frame_offsets, background })
    }

    /// A function that starts a target's file.
    fn writers<'a>(&'a self, pair: &Pair, encoding: Share) -> impl Fn(&Target) -> Result<LabelWriter> + use<'a> {
        let carried = pair.record.carried_on(pair.labels.frame_axis);
        let grid = pair.grid();
        move |target| {
            let mut record = carried.clone();
            record["start_label"] = json!(1);
            record["count"] = json!(target.count);
            record["threshold"] = json!(self.threshold);
            let options = label_writer_options(grid.clone(), &record, None).label_type(self.dtype.map(|dtype| dtype.0));
            let options = options.overwrite(self.overwrite).memory_budget(encoding.bytes);
            Ok(options.create_labels(&target.path, grid.shape())?)
        }
    }
}

/// Says where the `wanted` count could not be had. `counts` has that of each frame.
fn missed_counts(wanted: u32, counts: &[u32], has_frames: bool) -> Vec<Message> {
    let mut warnings = Vec::new();
    for (missed, cause) in [(Ordering::Greater, "none of them touch"), (Ordering::Less, "the labels have no more")] {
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
