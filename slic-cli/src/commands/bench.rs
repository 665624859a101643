//! `slic bench`: the time of a warm engine, with no file in the way.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;
use slic_workflow::Bench;

use super::segment::print_warnings;
use crate::args::JobArgs;
use crate::console::{self, PrintArgs};
use crate::progress::Progress;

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
    #[arg(long, value_name = "N", default_value = "5")]
    repeat: NonZeroU32,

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
    print: PrintArgs,

    #[command(flatten)]
    job: JobArgs,
}

pub fn run(args: Args) -> Result<()> {
    args.job.device.start()?;
    let progress = Progress::new(true);
    let mut session = progress.session(args.job.resources());
    let mut request = args.job.request(args.output);
    request.input = args.input;
    let timing = Bench { repeat: args.repeat, warmup: args.warmup, host_only: args.host_only };
    let mut report = session.bench(&request, timing)?;
    print_warnings(&mut report.job);
    console::print_json(&report)
}
