//! `slic bench`: the time of a warm engine, with no file in the way.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::slice;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, ArrayViewD};
use serde::Serialize;
use slic_host::{Device, Element, Engine, LabelSink, Output, Summary};

use crate::args::JobArgs;
use crate::checksum::Checksum;
use crate::outputs::Outputs;
use crate::report::Report;
use crate::samples::with_sample_type;
use crate::seeds::Seeds;
use crate::task::Task;
use crate::{console, targets};

const EXAMPLES: &str = "\
Examples:
  slic bench photo.jpg --n-segments 2000 --repeat 21
  slic bench scan.npy --segment-size 10 --device cuda --memory-limit 8GiB --warmup 0 --repeat 1";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("json", |json| json.hide(true)), mut_arg("quiet", |quiet| quiet.hide(true)))]
pub struct Args {
    /// An image or a volume, as `segment` takes it. It is read whole before the timing
    input: PathBuf,

    /// Timed runs
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,

    /// Untimed runs before them
    #[arg(long, value_name = "N", default_value_t = 1)]
    warmup: u32,

    /// Time only an ordinary array to new labels: no pinned or resident arrays, and no stages
    #[arg(long)]
    host_only: bool,

    /// Also write the labels, after the timing
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,

    #[command(flatten)]
    job: JobArgs,
}

#[derive(Serialize)]
struct Figures {
    median_ms: f64,
    min_ms: f64,
    max_ms: f64,
    pinned_ms: Option<f64>,
    resident_ms: Option<f64>,
    stages_ms: Option<BTreeMap<String, f64>>,
    repeat: u32,
    checksum: String,
    #[serde(flatten)]
    report: Report,
}

struct Bench<'a> {
    args: &'a Args,
    engine: Engine,
    task: Task,
    /// That of the first run, which every other must match.
    checksum: Option<Checksum>,
}

pub fn run(args: &Args) -> Result<()> {
    args.job.options.validate()?;
    let target = &targets::plan(slice::from_ref(&args.input), args.output.as_deref(), &args.job.output)?[0];
    let engine = args.job.engine.engine()?;
    let mut task = Task::open(target, &args.job)?;
    let mut outputs = Outputs::create(target, &task, u64::MAX)?;
    task.images().try_for_each(|input| input.load())?;
    task.seeds.iter_mut().try_for_each(Seeds::read)?;
    let mut bench = Bench { args, engine, task, checksum: None };

    let (times, labels, summary) = bench.ordinary().with_context(|| args.input.display().to_string())?;
    let report = Report::new(target, &bench.task, &bench.engine, &summary);
    outputs.write(in_order(&labels.view())?)?;
    drop(labels);

    let mut figures = Figures {
        median_ms: median(&times),
        min_ms: times.iter().copied().fold(f64::INFINITY, f64::min),
        max_ms: times.iter().copied().fold(0.0, f64::max),
        pinned_ms: None,
        resident_ms: None,
        stages_ms: (!args.host_only).then(|| bench.stages()).transpose()?,
        repeat: args.repeat,
        checksum: bench.checksum.unwrap_or_default().to_string(),
        report,
    };
    // Whole arrays on the device would break a limit, and do not fit if the job needed slabs.
    let whole = args.job.engine.memory_limit.is_none() && summary.slabs() == 1;
    if !args.host_only && whole && summary.device() != Device::Cpu {
        let (pinned, resident) = with_sample_type!(bench.task.input.image.dtype(), T => bench.reused::<T>()?);
        (figures.pinned_ms, figures.resident_ms) = (Some(pinned), Some(resident));
    }
    outputs.finish(&mut bench.task, &summary)?;
    figures.report.print_warnings();
    console::print_json(&figures)
}

impl Bench<'_> {
    /// The times from an ordinary array to newly allocated labels, and the last result.
    fn ordinary(&mut self) -> Result<(Vec<f64>, ArrayD<u32>, Summary)> {
        let mut last = None;
        let times = self.args.repeated(|| {
            last = None;
            let start = Instant::now();
            let result = self.task.job(&mut self.engine)?.run()?;
            let time = start.elapsed();
            self.check(result.labels())?;
            last = Some(result);
            Ok(time)
        })?;
        let result = last.context("nothing was run")?;
        let summary = result.summary().clone();
        Ok((times, result.into_labels(), summary))
    }

    /// One more run, in which the stages wait for each other.
    fn stages(&mut self) -> Result<BTreeMap<String, f64>> {
        let result = self.task.job(&mut self.engine)?.time_stages(true).run()?;
        self.check(result.labels())?;
        let times = result.summary().stage_times().iter();
        Ok(times.map(|(stage, time)| (stage.to_string(), milliseconds(*time))).collect())
    }

    /// The median times with pinned arrays, and with arrays that stay on the device.
    fn reused<T: Element>(&mut self) -> Result<(f64, f64)> {
        let Self { args, engine, task, .. } = self;
        let shape = task.input.spatial_shape();
        let image = task.input.view_channels_last::<T>()?;
        let options = task.options.clone().channel_axis(task.input.channel_axis.map(|_| -1));
        let options = options.frames(task.input.label_frame_axis().map(usize::cast_signed));
        let mask = task.mask.as_ref().map(|mask| mask.nonzero()).transpose()?;
        let time = |engine: &mut Engine,
                    image: slic_host::Input<'_>,
                    mask: Option<slic_host::Input<'_>>,
                    labels: Output<'_>| {
            let start = Instant::now();
            let mut job = engine.job(image, &options);
            if let Some(mask) = mask {
                job = job.mask(mask);
            }
            task.seeds.iter().map(|seeds| &seeds.centres).fold(job, slic_host::Job::seeds).run_into(labels)?;
            Ok(start.elapsed())
        };

        let (mut pinned, mut pinned_labels) = (engine.pinned::<T>(image.shape())?, engine.pinned::<u32>(&shape)?);
        pinned.view_mut().assign(&image);
        let run = || time(engine, (&pinned).into(), mask.as_ref().map(Into::into), (&mut pinned_labels).into());
        let pinned_times = args.repeated(run)?;

        let (image, mut labels) = (engine.upload(image)?, engine.device_array::<u32>(&shape)?);
        let mask = mask.map(|mask| engine.upload(mask.view())).transpose()?;
        let run = || time(engine, (&image).into(), mask.as_ref().map(Into::into), (&mut labels).into());
        let resident_times = args.repeated(run)?;

        let labels = engine.download(&labels)?;
        self.check(pinned_labels.view()).context("with pinned arrays")?;
        self.check(labels.view()).context("with arrays on the device")?;
        Ok((median(&pinned_times), median(&resident_times)))
    }

    fn check(&mut self, labels: ArrayViewD<'_, u32>) -> Result<()> {
        let found = Checksum::of(in_order(&labels)?);
        let first = *self.checksum.get_or_insert(found);
        ensure!(found == first, "the labels changed between runs: checksum {first}, then {found}");
        Ok(())
    }
}

impl Args {
    /// The milliseconds of the timed runs.
    fn repeated(&self, mut run: impl FnMut() -> Result<Duration>) -> Result<Vec<f64>> {
        (0..self.warmup).try_for_each(|_| run().map(drop))?;
        (0..self.repeat).map(|_| run().map(milliseconds)).collect()
    }
}

fn in_order<'a>(labels: &ArrayViewD<'a, u32>) -> Result<&'a [u32]> {
    labels.to_slice().context("the labels are not in C order")
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

pub fn median(times: &[f64]) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}
