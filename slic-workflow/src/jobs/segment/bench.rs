//! The time of a segmentation on a warm engine, with no file in the way.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use ndarray::ArrayViewD;
use serde::Serialize;
use slic_host::{Device, Engine, Input, LabelSink, Output, Segmentation, SlabSource};

use super::checksum::Checksum;
use super::outputs::Outputs;
use super::task::Task;
use super::{Segment, SegmentReport};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::image::Mask;
use crate::monitor::Monitor;
use crate::report::{median, milliseconds};
use crate::samples::{Sample, with_sample_type};
use crate::session::{Session, Workbench};

/// How [`Session::bench`] times a segmentation.
#[derive(Clone, Copy, Debug)]
pub struct Bench {
    /// Timed runs.
    pub repeat: NonZeroU32,
    /// Untimed runs before them.
    pub warmup: u32,
    /// Whether to time only an ordinary array to new labels: no pinned or resident arrays, and no stages.
    pub host_only: bool,
}

/// The times that [`Session::bench`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BenchReport {
    /// The median time from an ordinary host array to newly allocated host labels.
    pub median_ms: f64,
    /// The least of those times.
    pub min_ms: f64,
    /// The greatest of those times.
    pub max_ms: f64,
    /// On a GPU, the median with reused pinned arrays.
    pub pinned_ms: Option<f64>,
    /// On a GPU, the median of the plain copies of those arrays, one after the other. It is the bus's floor.
    pub copies_ms: Option<f64>,
    /// On a GPU, the median with the input and the labels on the device.
    pub resident_ms: Option<f64>,
    /// Each stage's time in one further run, in which the stages wait for each other.
    pub stages_ms: Option<BTreeMap<String, f64>>,
    /// The number of timed runs.
    pub repeat: u32,
    /// Of the labels and their positions.
    pub checksum: String,
    /// The job that was timed.
    #[serde(flatten)]
    pub job: SegmentReport,
}

impl Session<'_> {
    /// Reads an image into memory and times its segmentation. Any outputs are written afterwards.
    ///
    /// # Errors
    /// As for [`segment`](Self::segment), and if the labels change between runs.
    pub fn bench(&mut self, request: &Segment, timing: Bench) -> Result<BenchReport> {
        let request = request.resolved()?;
        self.run(|bench| run(&request, timing, bench))
    }
}

fn run(request: &Segment, timing: Bench, bench: &mut Workbench<'_, '_>) -> Result<BenchReport> {
    let mut task = Task::open(request, bench)?;
    let mut outputs = Outputs::create(request, &task, bench.budget.shares(Some(0), Device::Cpu).encoding)?;
    task.load()?;
    if let Some(seeds) = &mut task.seeds {
        seeds.read()?;
    }
    let has_limit = bench.budget.limit.is_some();
    let monitor = bench.monitor;
    let mut runs = Runs { timing, monitor, checksum: None };
    let engine = bench.engine()?;
    // A warm engine has its GPU open, however small the image.
    engine.device();

    let (times, result) = runs.ordinary(&mut task, engine)?;
    let (labels, summary) = result.into_parts();
    outputs.write(in_order(&labels.view()))?;
    drop(labels);
    let mut report = BenchReport {
        median_ms: median(&times),
        min_ms: times.iter().copied().fold(f64::INFINITY, f64::min),
        max_ms: times.iter().copied().fold(0.0, f64::max),
        pinned_ms: None,
        copies_ms: None,
        resident_ms: None,
        stages_ms: None,
        repeat: timing.repeat.get(),
        checksum: runs.checksum.unwrap_or_default().to_string(),
        job: SegmentReport::new(request, &task, engine, summary.clone()),
    };
    if !timing.host_only {
        report.stages_ms = Some(runs.stages(&mut task, engine)?);
        // Whole arrays on the device would break a limit, and do not fit if the job needed slabs.
        if !has_limit && summary.slabs() == 1 && summary.device() != Device::Cpu {
            let dtype = task.subject.image.dtype();
            with_sample_type!(dtype, T => runs.reused::<T>(&mut task, engine, &mut report)?);
        }
    }
    outputs.finish(&mut task, &summary, monitor)?;
    Ok(report)
}

struct Runs<'a> {
    timing: Bench,
    monitor: &'a Monitor<'a>,
    /// That of the first run, which every other must match.
    checksum: Option<Checksum>,
}

impl Runs<'_> {
    /// The milliseconds of the timed runs.
    fn repeated(&mut self, mut run: impl FnMut(&mut Self) -> Result<Duration>) -> Result<Vec<f64>> {
        let mut times = Vec::new();
        for index in 0..u64::from(self.timing.warmup) + u64::from(self.timing.repeat.get()) {
            self.monitor.check()?;
            let time = milliseconds(run(self)?);
            times.extend((index >= self.timing.warmup.into()).then_some(time));
        }
        Ok(times)
    }

    /// The times from an ordinary array to newly allocated labels, and the last result.
    fn ordinary(&mut self, task: &mut Task, engine: &mut Engine) -> Result<(Vec<f64>, Segmentation)> {
        let mut last = None;
        let times = self.repeated(|runs| {
            last = None;
            let start = Instant::now();
            let result = task.with_job(engine, |job| job.run())?;
            let time = start.elapsed();
            runs.check(result.labels())?;
            last = Some(result);
            Ok(time)
        })?;
        Ok((times, last.expect("there is a run")))
    }

    /// One more run, in which the stages wait for each other.
    fn stages(&mut self, task: &mut Task, engine: &mut Engine) -> Result<BTreeMap<String, f64>> {
        let result = task.with_job(engine, |job| job.time_stages(true).run())?;
        self.check(result.labels())?;
        let times = result.summary().stage_times().iter();
        Ok(times.map(|(stage, time)| (stage.to_string(), milliseconds(*time))).collect())
    }

    /// Adds the times with pinned arrays, with arrays that stay on the device, and of the copies between them.
    fn reused<T: Sample>(&mut self, task: &mut Task, engine: &mut Engine, report: &mut BenchReport) -> Result<()> {
        let mask = task.subject.mask.as_mut().map(Mask::read_all).transpose()?;
        let file = &task.subject.image;
        let shape = file.label_shape();
        let image = file.loaded_channels_last::<T>();
        let options = task.options.clone().channel_axis(file.channel_axis.map(|_| -1));
        let options = options.frames(file.label_frame_axis().map(usize::cast_signed));
        let time = |engine: &mut Engine, image: Input<'_>, mask: Option<Input<'_>>, labels: Output<'_>| {
            let start = Instant::now();
            let mut job = engine.job(image, &options);
            if let Some(mask) = mask {
                job = job.mask(mask);
            }
            if let Some(seeds) = &task.seeds {
                job = job.seeds(&seeds.centres);
            }
            job.run_into(labels)?;
            Ok(start.elapsed())
        };

        let mut pinned = engine.pinned::<T>(image.shape())?;
        let mut pinned_labels = engine.pinned::<u32>(&shape)?;
        pinned.view_mut().assign(&image);
        let pinned_times = self
            .repeated(|_| time(engine, (&pinned).into(), mask.as_ref().map(Into::into), (&mut pinned_labels).into()))?;
        self.check(pinned_labels.view()).context("with pinned arrays")?;

        let mut image = engine.upload(image)?;
        let mask = mask.map(|mask| engine.upload(mask.view())).transpose()?;
        let mut labels = engine.device_array::<u32>(&shape)?;
        let resident_times =
            self.repeated(|_| time(engine, (&image).into(), mask.as_ref().map(Into::into), (&mut labels).into()))?;
        self.check(engine.download(&labels)?.view()).context("with arrays on the device")?;

        let copy_times = self.repeated(|_| {
            let start = Instant::now();
            engine.upload_into(pinned.view(), &mut image)?;
            engine.download_into(&labels, pinned_labels.view_mut())?;
            Ok(start.elapsed())
        })?;
        report.pinned_ms = Some(median(&pinned_times));
        report.resident_ms = Some(median(&resident_times));
        report.copies_ms = Some(median(&copy_times));
        Ok(())
    }

    fn check(&mut self, labels: ArrayViewD<'_, u32>) -> Result<()> {
        let found = Checksum::of(in_order(&labels));
        let first = *self.checksum.get_or_insert(found);
        if found != first {
            let cause = format!("the labels changed between runs: checksum {first}, then {found}");
            return Err(Error::new(ErrorKind::Device, cause));
        }
        Ok(())
    }
}

fn in_order<'a>(labels: &ArrayViewD<'a, u32>) -> &'a [u32] {
    labels.to_slice().expect("labels are in C order")
}
