//! `slic components`: classes to objects.

use std::path::PathBuf;

use anyhow::Result;
use slic_host::regions::Background;
use slic_host::{AxisChoice, Nodata};
use slic_workflow::{Components, ComponentsReport, SampleType, counted};

use crate::args::DeviceArgs;
use crate::console::PrintArgs;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  slic components mask.tif -o objects.tif
  slic components ws.h5:/classes -o ws.h5:/objects --min-size 100 --fill-holes 500
  slic components huge.zarr -o objects.zarr --memory-limit 8GiB";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Classes, a mask or labels, in any format that `segment` reads
    classes: PathBuf,

    /// The objects, from 1 and with 0 for the background: any format that `segment` writes, or a dataset such as
    /// ws.h5:/objects
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// Their integer type, such as u8 or i32. Labels that do not fit it are refused [default: u32]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<SampleType>,

    /// Drop the parts that have fewer voxels than this
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    min_size: Option<u32>,

    /// Then fill the holes of up to this many voxels that touch only one class
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    fill_holes: Option<u32>,

    /// Take each index along this axis by itself [default: as the file records, or else its time axis]
    #[arg(long, value_name = "AXIS|t|none", value_parser = str::parse::<AxisChoice>, allow_hyphen_values = true)]
    frames: Option<AxisChoice>,

    /// The value that makes no objects, or `none` [default: 0, or -1 for labels that start at 0]
    #[arg(long, value_name = "N|none", allow_hyphen_values = true)]
    background: Option<Background>,

    /// The value of missing voxels, which are background [default: the file's nodata value, and NaN]
    #[arg(long, value_name = "VALUE|none", allow_hyphen_values = true)]
    nodata: Option<Nodata>,

    /// Replace what is not an earlier result, such as a whole HDF5 file or Zarr group. An input is never replaced
    #[arg(long)]
    overwrite: bool,

    #[command(flatten)]
    print: PrintArgs,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let mut request = Components::new(args.classes, args.output);
    request.dtype = args.dtype;
    request.min_size = args.min_size.unwrap_or(0);
    request.fill_holes = args.fill_holes.unwrap_or(0);
    request.frames = args.frames;
    request.background = args.background;
    request.nodata = args.nodata;
    request.overwrite = args.overwrite;
    let progress = Progress::new(args.print.quiet);
    let report = progress.end(progress.session(args.device.start()?).components(&request))?;
    args.print.print(report, summary)
}

fn summary(report: &ComponentsReport) -> String {
    let ComponentsReport { output, device, .. } = report;
    let frames = report.frames.map_or(String::new(), |frames| format!(" in {}", counted(frames as u64, "frame")));
    format!("{output}: {}{frames} on {device}", counted(report.objects, "object"))
}
