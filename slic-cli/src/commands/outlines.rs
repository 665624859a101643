//! `slic outlines`: labels, and any table, to polygons.

use std::path::PathBuf;

use anyhow::Result;
use slic_host::regions::Background;
use slic_workflow::{DecimalMark, Outlines, OutlinesReport, Position, counted};

use crate::args::DeviceArgs;
use crate::console::PrintArgs;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  slic outlines labels.tif -o segments.fgb --table table.csv
  slic outlines nuclei.ome.zarr -o nuclei.geojson --simplify 1.5
  slic outlines ws.h5:/supervoxels -o slice.geojson --slice z=120";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("device", |device| device.help("Where to find the regions. `auto` takes the CPU, which does the rest")))]
pub struct Args {
    /// Labels or classes, in any format that `segment` reads
    labels: PathBuf,

    /// The polygons, as .geojson or .fgb: on the labels' map, or else in the pixels of the whole image at full resolution
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// A table with a `label` column, whose other columns become the regions' properties
    #[arg(long, value_name = "PATH")]
    table: Option<PathBuf>,

    /// The table's decimal mark, for numbers such as 1,234 [default: as its other numbers show]
    #[arg(long, value_name = "point|comma", requires = "table")]
    decimal: Option<DecimalMark>,

    /// Let boundaries move by up to so many of the labels' pixels, or by 1. Neighbours get no gaps or overlaps
    #[arg(long, value_name = "PIXELS", num_args = 0..=1, default_missing_value = "1", allow_negative_numbers = true)]
    simplify: Option<f64>,

    /// The slice of a volume: across its first axis, or across the one named, such as y=80
    #[arg(long, value_name = "N|AXIS=N", allow_hyphen_values = true)]
    slice: Option<Position>,

    /// The frame of a stack, along its axis of frames or the one named, such as t=5
    #[arg(long, value_name = "N|AXIS=N", allow_hyphen_values = true)]
    frame: Option<Position>,

    /// The label that is no region, or `none` to outline every label [default: 0, or -1 for labels that start at 0]
    #[arg(long, value_name = "N|none", allow_hyphen_values = true)]
    background: Option<Background>,

    #[command(flatten)]
    print: PrintArgs,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let mut request = Outlines::new(args.labels, args.output);
    request.table = args.table;
    request.decimal = args.decimal;
    request.simplify = args.simplify;
    request.slice = args.slice;
    request.frame = args.frame;
    request.background = args.background;
    let progress = Progress::new(args.print.quiet);
    let report = progress.end(progress.session(args.device.start()?).outlines(&request))?;
    args.print.print(report, summary)
}

fn summary(report: &OutlinesReport) -> String {
    let place = match (report.coordinates, &report.crs) {
        ("pixels", _) => "in pixels".to_owned(),
        (_, Some(code)) if code.starts_with("EPSG:") => format!("in {code}"),
        (_, Some(_)) => "on the labels' map".to_owned(),
        (_, None) => "on the labels' map, with no coordinate system".to_owned(),
    };
    let regions = counted(report.regions as u64, "region");
    let polygons = counted(report.polygons, "polygon");
    format!("{}: {regions} as {polygons} of {} vertices, {place}", report.output, report.vertices)
}
