//! `slic paint`: labels and a table's column to an image.

use std::path::PathBuf;

use anyhow::Result;
use slic_host::{AxisChoice, Nodata};
use slic_workflow::{DecimalMark, Paint, SampleType, Value};

use crate::args::LimitArgs;
use crate::console::PrintArgs;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  slic paint ws.h5:/supervoxels classes.csv --column class -o ws.h5:/classes
  slic paint labels.zarr table.csv --column area -o areas.tif --fill nan";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Labels, in any format that `segment` reads
    labels: PathBuf,

    /// A table with a `label` column, as `regions`, a spreadsheet, R or pandas saves it
    table: PathBuf,

    /// The column whose numbers are painted
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    column: String,

    /// The image: any format that `segment` writes, a dataset such as ws.h5:/classes, or a .png
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// The value of the background, and of regions that have no row or an empty cell. It becomes the image's nodata
    /// value [default: 0, with a warning]
    #[arg(long, value_name = "VALUE|nan", allow_hyphen_values = true)]
    fill: Option<Value>,

    /// The type of the samples, such as u8 or f32 [default: the narrowest that holds every value exactly]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<SampleType>,

    /// The table's decimal mark, for numbers such as 1,234 [default: as its other numbers show]
    #[arg(long, value_name = "point|comma")]
    decimal: Option<DecimalMark>,

    /// The axis that the table's column `frame` counts along: its number, its name such as t, or `none` to pass over
    /// that column [default: as the labels were made, or else their axis of time]
    #[arg(long, value_name = "AXIS|t|none", value_parser = str::parse::<AxisChoice>, allow_hyphen_values = true)]
    frames: Option<AxisChoice>,

    /// The label of missing voxels, which get the fill [default: the labels' nodata value]
    #[arg(long, value_name = "VALUE|none", allow_hyphen_values = true)]
    nodata: Option<Nodata>,

    /// Replace what is not an earlier result, such as a whole HDF5 file or Zarr group. An input is never replaced
    #[arg(long)]
    overwrite: bool,

    #[command(flatten)]
    print: PrintArgs,

    #[command(flatten)]
    limit: LimitArgs,
}

pub fn run(args: Args) -> Result<()> {
    let mut request = Paint::new(args.labels, args.table, args.column, args.output);
    request.fill = args.fill;
    request.dtype = args.dtype;
    request.decimal = args.decimal;
    request.frames = args.frames;
    request.nodata = args.nodata;
    request.overwrite = args.overwrite;
    let progress = Progress::new(args.print.quiet);
    let report = progress.end(progress.session(args.limit.start()?).paint(&request))?;
    args.print
        .print(report, |report| format!("{}: {} regions painted as {}", report.output, report.regions, report.dtype))
}
