//! `slic segment`: files to labels.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use slic_host::{Engine, ErrorKind, Output, Summary};

use crate::args::JobArgs;
use crate::outputs::Outputs;
use crate::progress::ProgressBar;
use crate::report::Report;
use crate::targets::{self, Target};
use crate::task::Task;
use crate::{console, failure, memory};

const EXAMPLES: &str = "\
Examples:
  A photograph, with a picture of the result:
    slic segment photo.jpg -o labels.npy --n-segments 400 --overlay boundaries.png
  The very labels that scikit-image gives:
    slic segment photo.png -o labels.npy --mode exact --n-segments 400 --compactness 10
  A noisy scan with hot pixels, larger than memory:
    slic segment scan.nxs:/entry/data/data -o labels.zarr --segment-size 10 \\
        --merge similar --range p0.1,p99.9 --memory-limit 8GiB
  Stacks with thick slices, into a folder:
    slic segment stacks/*.tif -o labels/ --format tif --segment-size 2,10,10 --spacing file";

/// What is taken to be free where the system does not say.
const ASSUMED_MEMORY: u64 = 4 << 30;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// NPY, TIFF, HDF5, MRC, Zarr, PNG or JPEG, or a folder of slices. A dataset follows a colon: scan.h5:/data
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,

    /// The labels: a .npy, .tif, .h5 or .zarr, a dataset such as ws.h5:/labels, or a folder, which several inputs need
    #[arg(short, long, value_name = "PATH", required_unless_present_any = ["overlay", "centres"])]
    output: Option<PathBuf>,

    #[command(flatten)]
    job: JobArgs,
}

#[derive(Serialize)]
struct Timed {
    #[serde(flatten)]
    report: Report,
    elapsed_ms: f64,
}

pub fn run(args: &Args) -> Result<()> {
    args.job.options.validate()?;
    let targets = targets::plan(&args.inputs, args.output.as_deref(), &args.job.output)?;
    let mut engine = args.job.engine.engine()?;
    if let [target] = &targets[..] {
        return segment(target, &args.job, &mut engine);
    }
    let errors = targets.iter().filter_map(|target| segment(target, &args.job, &mut engine).err());
    let failed = errors.inspect(console::error).count();
    ensure!(failed == 0, "{failed} of {} inputs failed", targets.len());
    Ok(())
}

fn segment(target: &Target, args: &JobArgs, engine: &mut Engine) -> Result<()> {
    let start = Instant::now();
    let mut task = Task::open(target, args)?;
    let memory = args.engine.memory_limit.or_else(memory::available).unwrap_or(ASSUMED_MEMORY);
    // A job that runs by slabs sweeps its input many times, so the samples are held if they leave it ample room.
    let hold =
        args.engine.memory_limit.is_none() && task.images().map(|input| input.bytes()).sum::<u64>() <= memory / 4;

    let mut attempt = |codec_bytes| -> Result<(Outputs, Summary)> {
        let mut outputs = Outputs::create(target, &task, args.options.outside_label(), codec_bytes)?;
        for input in task.images() {
            if hold { input.load()? } else { input.image.set_memory_budget(codec_bytes) }
        }
        let mut bar = ProgressBar::new(args.output.quiet);
        let job = task.job(engine)?.on_progress(move |progress| {
            bar.show(progress.fraction());
            ControlFlow::Continue(())
        });
        let summary = job.run_into(Output::from_sink(&mut outputs));
        Ok((outputs, summary.with_context(|| target.input.display().to_string())?))
    };
    let outcome = match attempt(memory / 16) {
        // Memory for decoding and encoding only saves time, so it must not decide whether the job fits.
        Err(error) if !hold && failure::kind(&error) == Some(ErrorKind::OutOfMemory) => attempt(0),
        outcome => outcome,
    };
    // A file that is being rewritten often seems damaged, which is not the cause.
    let (outputs, summary) = outcome.or_else(|error| task.unchanged.check().and(Err(error)))?;
    outputs.finish(&mut task, &summary)?;

    let (report, seconds) = (Report::new(target, &task, engine, &summary), start.elapsed().as_secs_f64());
    report.print_warnings();
    match (args.output.json, args.output.quiet) {
        (true, _) => console::print_json(&Timed { report, elapsed_ms: 1000.0 * seconds }),
        (false, false) => console::print(format_args!("{report} after {seconds:.2} s")),
        (false, true) => Ok(()),
    }
}
