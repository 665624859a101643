//! The `slic` command. It is a library only so that the Python package can hold it too; this is no stable interface.

mod args;
mod commands;
mod console;
mod interrupt;
mod memory;
mod progress;

use std::ffi::OsString;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use slic_workflow::ErrorKind;

use crate::commands::{bench, coarsen, components, devices, info, outlines, overlay, paint, regions, segment};

const EXAMPLES: &str = "\
Examples:
  slic segment photo.jpg -o labels.npy --n-segments 400 --overlay boundaries.png
  slic segment scan.nxs:/entry/data/data -o labels.h5 --segment-size 10
  slic devices";

/// SLIC superpixels and supervoxels with scikit-image's labels, on the GPU or the CPU
#[derive(Parser)]
#[command(name = "slic", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show what a file holds, from its header alone
    Info(info::Args),
    /// Segment images or volumes, and write their labels
    Segment(Box<segment::Args>),
    /// Draw labels or classes on an image, or on slices of a volume
    Overlay(Box<overlay::Args>),
    /// Measure the regions of a label image, and list those that touch
    Regions(Box<regions::Args>),
    /// Merge regions that touch and look alike, down to a count, up to a difference, or around markers
    Coarsen(Box<coarsen::Args>),
    /// Number the connected parts of each class, as objects
    Components(Box<components::Args>),
    /// Give each region its value from a table, such as its class
    Paint(Box<paint::Args>),
    /// Write each region of an image or a slice as polygons, in GeoJSON or FlatGeobuf
    Outlines(Box<outlines::Args>),
    /// Time a segmentation, and print the figures as JSON
    Bench(Box<bench::Args>),
    /// List the devices, and test each GPU
    Devices(devices::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(slic completions bash)")]
    Completions { shell: clap_complete::Shell },
}

fn run(command: Command) -> Result<()> {
    interrupt::watch()?;
    match command {
        Command::Info(args) => info::run(args),
        Command::Segment(args) => segment::run(*args),
        Command::Overlay(args) => overlay::run(*args),
        Command::Regions(args) => regions::run(*args),
        Command::Coarsen(args) => coarsen::run(*args),
        Command::Components(args) => components::run(*args),
        Command::Paint(args) => paint::run(*args),
        Command::Outlines(args) => outlines::run(*args),
        Command::Bench(args) => bench::run(*args),
        Command::Devices(args) => devices::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "slic", &mut script);
            console::print(String::from_utf8(script)?.trim_end())
        }
    }
}

/// Runs a command line, which starts with the program's name, and returns the exit status. It takes over the process:
/// its signals, its threads and, for a wrong flag, its end.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Err(error) = run(Cli::parse_from(arguments).command) else { return 0 };
    // A signal takes the temporaries away, and the error that follows from that is not the cause.
    interrupt::end_if_signalled();
    console::error(&error);
    let is_a_wrong_call = error.downcast_ref().map(slic_workflow::Error::kind) == Some(ErrorKind::InvalidOption);
    if is_a_wrong_call { 2 } else { 1 }
}
