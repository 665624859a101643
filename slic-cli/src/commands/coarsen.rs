//! `slic coarsen`: an image and its labels to fewer, larger regions.

use std::path::PathBuf;

use anyhow::Result;
use slic_host::AxisChoice;
use slic_host::regions::Background;
use slic_workflow::{Coarsen, CoarsenReport, SampleType, counted};

use crate::args::{DeviceArgs, PairArgs};
use crate::console::PrintArgs;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  slic coarsen photo.jpg labels.npy -o objects.npy --count 20
  slic coarsen photo.jpg labels.npy -o objects.npy --count 10,30,100 --linkage tree.csv
  slic coarsen nuclei.tif labels.tif -o objects.tif --markers dots.tif
  slic coarsen scan.tif ws.h5:/supervoxels -o ws.h5:/objects --threshold 1500 --map objects.csv
  slic coarsen huge.zarr labels.zarr -o objects.zarr --count 5000 --memory-limit 8GiB";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("until").required(true))]
pub struct Args {
    /// An image, a volume or a stack, in any format that `segment` reads
    input: PathBuf,

    /// Its labels, which may be those of a crop or a level
    labels: PathBuf,

    /// The new labels, from 1 and with 0 for the background: any format that `segment` writes, or a dataset such as
    /// ws.h5:/objects
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// Their integer type, such as u8 or i32. Labels that do not fit it are refused [default: u32]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<SampleType>,

    /// Merge until this many regions are left, in each frame. Several counts give results that nest, each with its count in
    /// its name, such as objects-20.tif
    #[arg(long, value_name = "N[,N...]", value_delimiter = ',', group = "until", allow_hyphen_values = true)]
    count: Vec<u32>,

    /// Merge while regions that touch have means less than this far apart, in the samples' unit
    #[arg(long, value_name = "T", group = "until", allow_hyphen_values = true)]
    threshold: Option<f64>,

    /// Spread the values of this image, but for 0, across the weakest boundaries. They become the new labels
    #[arg(long, value_name = "FILE", group = "until")]
    markers: Option<PathBuf>,

    /// Write each old label and its new one, as CSV: label,new_label
    #[arg(long, value_name = "PATH")]
    map: Option<PathBuf>,

    /// With --count, write every merge in the form of SciPy's linkage, as CSV: a,b,distance,regions
    #[arg(long, value_name = "PATH")]
    linkage: Option<PathBuf>,

    /// Merge each index along this axis of the input by itself [default: as `segment` recorded, or else its time axis]
    #[arg(long, value_name = "AXIS|t|none", value_parser = str::parse::<AxisChoice>, allow_hyphen_values = true)]
    frames: Option<AxisChoice>,

    /// The label that is no region, or `none` [default: 0, or -1 for labels that start at 0]
    #[arg(long, value_name = "N|none", allow_hyphen_values = true)]
    background: Option<Background>,

    /// Replace what is not an earlier result, such as a whole HDF5 file or Zarr group. An input is never replaced
    #[arg(long)]
    overwrite: bool,

    #[command(flatten)]
    print: PrintArgs,

    #[command(flatten)]
    pair: PairArgs,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let mut request = Coarsen::default();
    request.input = args.input;
    request.labels = args.labels;
    request.output = args.output;
    request.dtype = args.dtype;
    request.count = args.count;
    request.threshold = args.threshold;
    request.markers = args.markers;
    request.map = args.map;
    request.linkage = args.linkage;
    request.frames = args.frames;
    request.background = args.background;
    request.overwrite = args.overwrite;
    request.channel_axis = args.pair.channel_axis;
    request.nodata = args.pair.nodata;
    request.reading = args.pair.read.reading();
    let progress = Progress::new(args.print.quiet);
    let report = progress.end(progress.session(args.device.start()?).coarsen(&request))?;
    args.print.print(report, summary)
}

fn summary(report: &CoarsenReport) -> String {
    let CoarsenReport { output, regions_before, device, .. } = report;
    let frames = report.frames.map_or(String::new(), |frames| format!(" in {}", counted(frames as u64, "frame")));
    let line = |output: &str, regions| {
        format!("{output}: {} from {regions_before}{frames} on {device}", counted(regions, "region"))
    };
    let mut lines = vec![line(output, report.regions)];
    lines.extend(report.cuts.iter().skip(1).map(|cut| line(&cut.output, cut.regions)));
    lines.join("\n")
}
