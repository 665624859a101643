//! `slic segment`: files to labels.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{iter, panic, thread};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use slic_host::{Device, Engine, ErrorKind, Output, Summary};

use crate::args::JobArgs;
use crate::memory::Charged;
use crate::outputs::Outputs;
use crate::progress::ProgressBar;
use crate::report::Report;
use crate::seeds::Seeds;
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
  A time-lapse, whose segments keep their labels from frame to frame:
    slic segment movie.tif -o labels.tif --segment-size 12 --frames t --track
  Stacks with thick slices, into a folder:
    slic segment stacks/*.tif -o labels/ --format tif --segment-size 2,10,10 --spacing file";

/// An engine that takes longer than this to start is opening a GPU, which takes some tenths of a second.
const QUICK_START: Duration = Duration::from_millis(10);
/// Samples of up to this size cost so little to load that the job is not first tried on their headers.
const SMALL_BYTES: u64 = 4 << 20;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// NPY, TIFF, HDF5, NIfTI, MRC, Zarr, PNG or JPEG, or a folder of slices. A dataset follows a colon: scan.h5:/data
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,

    /// The labels: a .npy, .tif, .h5, .nxs, .zarr, .ome.zarr, .nii, .nii.gz or .mrc, a dataset such as ws.h5:/labels,
    /// or a folder, which several inputs need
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
    let memory = memory::allowed(args.job.engine.memory_limit);
    let builder = args.job.engine.builder(Some(memory))?;
    let open = |target, is_waiting: &dyn Fn() -> bool| Opened::new(target, &args.job, memory, is_waiting);
    let (engine, first) = thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        let engine = scope.spawn(move || builder.build().inspect(|_| _ = sender.send(())));
        let first = open(&targets[0], &|| receiver.recv_timeout(QUICK_START) == Err(RecvTimeoutError::Timeout));
        (engine.join().unwrap_or_else(|panic| panic::resume_unwind(panic)), first)
    });
    let mut engine = engine?;
    if targets.len() == 1 {
        return first?.segment(&mut engine);
    }
    let all = iter::once(first).chain(targets[1..].iter().map(|target| open(target, &|| false)));
    let failed = all.filter_map(|opened| opened.and_then(|opened| opened.segment(&mut engine)).err());
    let failed = failed.inspect(console::error).count();
    ensure!(failed == 0, "{failed} of {} inputs failed", targets.len());
    Ok(())
}

/// Memory that only saves time.
#[derive(Clone, Copy)]
struct Shares {
    decoding: u64,
    encoding: u64,
    /// It is left free for the GPU's driver.
    driver: u64,
}

impl Shares {
    /// From the quickest to the least. A job tries each in turn, so that they never decide whether it fits.
    fn choices(memory: u64, device: Device) -> [Self; 3] {
        // A GPU's job has little other use for the host's memory.
        let ample = match device {
            Device::Cpu => Self { decoding: memory / 4, encoding: memory / 16, driver: 0 },
            _ => Self { decoding: memory / 3, encoding: memory / 8, driver: memory::DRIVER_BYTES },
        };
        let each = |bytes| Self { decoding: bytes, encoding: bytes, driver: 0 };
        [ample, each(memory / 16), each(0)]
    }
}

/// One input, whose header has been read.
struct Opened<'a> {
    target: &'a Target,
    args: &'a JobArgs,
    /// The bytes that the process may use.
    memory: u64,
    task: Task,
    start: Instant,
}

impl<'a> Opened<'a> {
    /// The engine holds what samples it can. They are loaded here only if they are small beside the memory, and an overlay
    /// needs them afterwards or the process `is_waiting` for a GPU anyway.
    fn new(target: &'a Target, args: &'a JobArgs, memory: u64, is_waiting: &dyn Fn() -> bool) -> Result<Self> {
        let start = Instant::now();
        let mut opened = Self { target, args, memory, task: Task::open(target, args)?, start };
        let bytes: u64 = opened.task.images().map(|input| input.bytes()).sum();
        let may_load = args.engine.memory_limit.is_none() && bytes <= memory / 4 && opened.task.input.crop.is_none();
        if may_load && (target.overlay.is_some() || is_waiting()) {
            // Whatever the CPU would refuse is left for the real engine to refuse, or to run.
            if bytes <= SMALL_BYTES
                || opened.task.rehearse(&mut Engine::new(Device::Cpu)?, &mut opened.outputs(0)?).is_ok()
            {
                let loaded = opened.task.images().try_for_each(|input| input.load());
                opened.unless_changed(loaded)?;
            }
        }
        Ok(opened)
    }

    fn outputs(&self, budget: u64) -> Result<Outputs> {
        Outputs::create(self.target, &self.task, budget)
    }

    /// A file that is being rewritten often seems damaged, which is not the cause.
    fn unless_changed<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.or_else(|error| self.task.unchanged.check().and(Err(error)))
    }

    fn attempt(&mut self, engine: &mut Engine, shares: Shares) -> Result<(Outputs, Summary)> {
        let (mut outputs, task) = (self.outputs(shares.encoding)?, &mut self.task);
        let each = shares.decoding / task.images().count() as u64;
        task.images().for_each(|input| input.image.set_memory_budget(each));
        let mut sink =
            Charged { sink: &mut outputs, bytes: shares.driver + task.seeds.as_ref().map_or(0, Seeds::bytes) };
        let name = || self.target.input.display().to_string();
        if task.seeds.as_ref().is_some_and(|seeds| !seeds.are_read()) {
            task.rehearse(engine, &mut sink).with_context(name)?;
        }
        if self.args.engine.memory_limit.is_some() {
            memory::trim();
        }
        let mut bar = ProgressBar::new(self.args.output.quiet);
        let job = task.job(engine)?.on_progress(move |progress| {
            bar.show(progress.fraction());
            ControlFlow::Continue(())
        });
        let summary = job.run_into(Output::from_sink(&mut sink)).with_context(name)?;
        Ok((outputs, summary))
    }

    /// Frees what a job left behind, unless memory is plentiful. It would crowd out the overlay and the next job.
    fn make_room(&self, engine: &mut Engine) {
        let held_on_host = if engine.device() == Device::Cpu { engine.memory_held() } else { 0 };
        if self.args.engine.memory_limit.is_some() || held_on_host > self.memory / 4 {
            engine.release_memory();
            memory::trim();
        }
    }

    fn segment(mut self, engine: &mut Engine) -> Result<()> {
        let [first, others @ ..] = Shares::choices(self.memory, engine.device());
        let mut outcome = self.attempt(engine, first);
        for shares in others {
            if outcome.as_ref().err().and_then(failure::kind) == Some(ErrorKind::OutOfMemory) {
                self.make_room(engine);
                outcome = self.attempt(engine, shares);
            }
        }
        self.make_room(engine);
        let (outputs, summary) = self.unless_changed(outcome)?;
        let Self { target, args, mut task, start, .. } = self;
        outputs.finish(&mut task, &summary)?;

        let (report, seconds) = (Report::new(target, &task, engine, &summary), start.elapsed().as_secs_f64());
        report.print_warnings();
        match (args.output.json, args.output.quiet) {
            (true, _) => console::print_json(&Timed { report, elapsed_ms: 1000.0 * seconds }),
            (false, false) => console::print(format_args!("{report} after {seconds:.2} s")),
            (false, true) => Ok(()),
        }
    }
}
