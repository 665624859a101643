//! `slic overlay`: a picture of labels that exist already.

use std::path::PathBuf;

use anyhow::Result;
use slic_host::Spacing;
use slic_host::regions::Background;
use slic_workflow::{Overlay, Resources};

use crate::args::{PairArgs, ThreadArgs, ViewArgs};
use crate::console::PrintArgs;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  slic overlay photo.jpg labels.npy -o means.png --draw means
  slic overlay scan.tif ws.h5:/supervoxels -o slice.png --slice 120 --zoom 3
  slic overlay scan.tif ws.h5:/classes -o classes.png --draw classes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An image or a volume, in any format that `segment` reads
    input: PathBuf,

    /// Its labels or classes, which may be those of a crop or a level
    labels: PathBuf,

    /// The picture: a .png or .tif
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// The label to dim, and to leave out of the contrast [default: that of masked voxels, if `segment` recorded one]
    #[arg(long, value_name = "N|none", allow_hyphen_values = true)]
    background: Option<Background>,

    /// A voxel's length along each axis [default: as the labels were made, or else the input's voxel size]
    #[arg(long, value_name = "Z,Y,X|file|none", allow_hyphen_values = true)]
    spacing: Option<Spacing>,

    #[command(flatten)]
    print: PrintArgs,

    #[command(flatten)]
    pair: PairArgs,

    #[command(flatten)]
    view: ViewArgs,

    #[command(flatten)]
    threads: ThreadArgs,
}

pub fn run(args: Args) -> Result<()> {
    let mut request = Overlay::new(args.input, args.labels, args.output);
    request.view = args.view.view();
    request.background = args.background;
    request.spacing = args.spacing;
    request.channel_axis = args.pair.channel_axis;
    request.nodata = args.pair.nodata;
    request.reading = args.pair.read.reading();
    args.threads.start(None)?;
    let progress = Progress::new(args.print.quiet);
    let report = progress.end(progress.session(Resources::default()).overlay(&request))?;
    args.print.print(report, |report| format!("{}: {} x {} pixels", report.output, report.height, report.width))
}
