//! `slic regions`: an image and its labels to a table, a graph and a mean image.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;
use slic_host::regions::Background;
use slic_host::{AxisChoice, Spacing};
use slic_workflow::{DecimalMark, Feature, Regions, RegionsReport};

use crate::args::{DeviceArgs, PairArgs};
use crate::console::PrintArgs;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  slic regions photo.jpg labels.npy -o table.csv --mean-image means.png
  slic regions scan.tif labels.tif -o table.csv --edges edges.csv --hog-bins 8 --axes --spacing file
  slic regions scan.tif labels.tif -o features.csv --scales 1,2,4,8 --neighbour-means --majority scribbles.tif
  slic regions scan.tif labels.tif -o classes.csv --probabilities guesses.csv --classes pore,grain
  slic regions huge.zarr labels.zarr -o table.csv --majority scribbles.zarr --memory-limit 8GiB
  slic regions digits.npy labels.npy --frames 0 -o nodes.csv --edges edges.csv --offsets graphs.csv
  slic regions photos/*.jpg labels/ -o table.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "slic regions [OPTIONS] --output <PATH> <INPUT>... <LABELS>")]
pub struct Args {
    /// Images, volumes or stacks of features, in any format that `segment` reads, and last the labels, or the folder that
    /// `segment` wrote them to. Labels of a crop or a level take that part of the image
    #[arg(value_name = "FILE", required = true, num_args = 1.., action = clap::ArgAction::Append)]
    files: Vec<PathBuf>,

    /// The table, as .csv or .tsv: a row for each region, with the column names of scikit-image's regionprops_table. A
    /// folder takes a table for each input
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// Write each pair of regions that share a face, as CSV: a,b,contact
    #[arg(long, value_name = "PATH")]
    edges: Option<PathBuf>,

    /// Add how much the input differs across each edge: the columns colour_difference and boundary_contrast
    #[arg(long, requires = "edges")]
    contrast: bool,

    /// Measure another image of the same place, as the columns NAME_mean, NAME_std and so on. May be repeated
    #[arg(long = "feature", value_name = "NAME=FILE", allow_hyphen_values = true)]
    features: Vec<Feature>,

    /// Add each region's commonest non-zero value in this image, and its share: the columns majority and majority_share
    #[arg(long, value_name = "SCRIBBLES")]
    majority: Option<PathBuf>,

    /// Measure each index along this axis of the input by itself, and add a frame column [default: as `segment`
    /// recorded, or else its time axis]
    #[arg(long, value_name = "AXIS|t|none", value_parser = str::parse::<AxisChoice>, allow_hyphen_values = true)]
    frames: Option<AxisChoice>,

    /// Write where each frame's rows lie in the table and in the edges, as CSV
    #[arg(long, value_name = "PATH")]
    offsets: Option<PathBuf>,

    /// Add a histogram of oriented gradients with this many bins to the table
    #[arg(long, value_name = "B", allow_hyphen_values = true)]
    hog_bins: Option<usize>,

    /// Add the means of a Gaussian, its gradient's length and its Laplacian at these scales, in voxels along the finest
    /// axis. They follow --spacing, or else the file's voxel size
    #[arg(long, value_name = "1,2,4,8", value_delimiter = ',', allow_hyphen_values = true)]
    scales: Option<Vec<f64>>,

    /// For each column that is measured in an image, add its mean over the region's neighbours, weighted by contact
    #[arg(long)]
    neighbour_means: bool,

    /// Smooth a classifier's probabilities, from a table with the column `label`, so that regions follow like neighbours.
    /// It adds the columns smoothed-NAME, class and confidence
    #[arg(long, value_name = "TABLE", requires = "classes")]
    probabilities: Option<PathBuf>,

    /// That table's column for each class. The classes are numbered from 1 in this order
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',', requires = "probabilities")]
    classes: Vec<String>,

    /// The strength of that smoothing [default: 1]
    #[arg(long, value_name = "S", requires = "probabilities", allow_hyphen_values = true)]
    smoothing: Option<f64>,

    /// That table's decimal mark, for numbers such as 1,234 [default: as its other numbers show]
    #[arg(long, value_name = "point|comma", requires = "probabilities")]
    decimal: Option<DecimalMark>,

    /// Add the lengths and directions of the principal axes to the table
    #[arg(long)]
    axes: bool,

    /// Add the length or the area of the faces that bound each region: the column perimeter_crack, or in 3D surface
    #[arg(long, visible_alias = "surface")]
    perimeter: bool,

    /// End the columns of channels in the names that the files give those, as in intensity_mean-DAPI
    #[arg(long)]
    channel_names: bool,

    /// Paint each region with its mean: a .npy, .tif, .h5 or .zarr of floats, or a .png of the input's type
    #[arg(long, value_name = "PATH")]
    mean_image: Option<PathBuf>,

    /// Let --mean-image replace what is not an earlier result, such as a whole HDF5 file or Zarr group
    #[arg(long, requires = "mean_image")]
    overwrite: bool,

    /// The label that is no region, or `none` to measure every label [default: 0, or -1 for labels that start at 0]
    #[arg(long, value_name = "N|none", allow_hyphen_values = true)]
    background: Option<Background>,

    /// A voxel's length along each axis, or `file` for the input's voxel size [default: 1 for each]
    #[arg(long, value_name = "Z,Y,X|file", allow_hyphen_values = true)]
    spacing: Option<Spacing>,

    /// Measure N more times with the arrays on the device, and print each step's median time as JSON
    #[arg(long, value_name = "N", conflicts_with = "memory_limit")]
    repeat: Option<NonZeroU32>,

    #[command(flatten)]
    print: PrintArgs,

    #[command(flatten)]
    pair: PairArgs,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(mut args: Args) -> Result<()> {
    let Some(labels) = args.files.pop().filter(|_| !args.files.is_empty()) else {
        let usage = "give the labels after the input: slic regions INPUT LABELS -o TABLE\n";
        clap::Error::raw(clap::error::ErrorKind::TooFewValues, usage).exit()
    };
    let mut request = Regions::default();
    request.inputs = args.files;
    request.labels = labels;
    request.output = args.output;
    request.edges = args.edges;
    request.contrast = args.contrast;
    request.features = args.features;
    request.majority = args.majority;
    request.frames = args.frames;
    request.offsets = args.offsets;
    request.hog_bins = args.hog_bins;
    request.scales = args.scales;
    request.neighbour_means = args.neighbour_means;
    request.probabilities = args.probabilities;
    request.classes = args.classes;
    request.smoothing = args.smoothing;
    request.decimal = args.decimal;
    request.axes = args.axes;
    request.perimeter = args.perimeter;
    request.channel_names = args.channel_names;
    request.mean_image = args.mean_image;
    request.overwrite = args.overwrite;
    request.background = args.background;
    request.spacing = args.spacing;
    request.repeat = args.repeat;
    request.channel_axis = args.pair.channel_axis;
    request.nodata = args.pair.nodata;
    request.reading = args.pair.read.reading();
    let progress = Progress::new(args.print.quiet);
    let reports = progress.end(progress.session(args.device.start()?).regions(&request))?;
    let print = PrintArgs { json: args.print.json || args.repeat.is_some(), ..args.print };
    let has_several_inputs = reports.len() > 1;
    reports.into_iter().try_for_each(|report| print.print(report, |report| summary(report, has_several_inputs)))
}

fn summary(report: &RegionsReport, has_several_inputs: bool) -> String {
    let RegionsReport { input, output, regions, device, .. } = report;
    let edges = report.edges.map_or(String::new(), |edges| format!(" and {edges} edges"));
    let frames = report.frames.map_or(String::new(), |frames| format!(" in {frames} frames"));
    let of = if has_several_inputs { format!(" of {input}") } else { String::new() };
    let background = report.background.map_or(String::new(), |id| format!(", with {id} as the background"));
    format!("{output}: {regions} regions{edges}{frames}{of} on {device}{background}")
}
