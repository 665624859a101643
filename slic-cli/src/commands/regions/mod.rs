//! `slic regions`: an image and its labels to a table, a graph and a mean image.

mod features;
mod mean_image;
mod measure;
mod table;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use slic_host::regions::RegionOptions;
use slic_io::Commit;

use self::features::{Feature, INPUT_NAME};
use self::mean_image::MeanImage;
use self::measure::{Plan, Times};
use self::table::Measured;
use crate::args::values::{self, ChannelAxis, Spacing};
use crate::args::{DeviceArgs, ReadArgs};
use crate::description;
use crate::input::Input;
use crate::labels::Background;
use crate::table::TableFile;
use crate::unchanged::Unchanged;
use crate::{console, labels, targets};

const EXAMPLES: &str = "\
Examples:
  slic regions photo.jpg labels.npy -o table.csv --mean-image means.png
  slic regions scan.tif labels.tif -o table.csv --edges edges.csv --hog-bins 8 --axes --spacing file";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An image, a volume or a stack of features, in any format that `segment` reads
    input: PathBuf,

    /// Integer labels of the input's shape without its channels
    labels: PathBuf,

    /// The table, as .csv or .tsv: a row for each region, with the column names of scikit-image's regionprops_table
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// Write each pair of regions that share a face, as CSV: a,b,contact
    #[arg(long, value_name = "PATH")]
    edges: Option<PathBuf>,

    /// Measure another image of the labels' shape, as the columns NAME_mean, NAME_std and so on. May be repeated
    #[arg(long = "feature", value_name = "NAME=FILE", value_parser = features::feature, allow_hyphen_values = true)]
    features: Vec<Feature>,

    /// Add a histogram of oriented gradients with this many bins to the table
    #[arg(long, value_name = "B", value_parser = clap::value_parser!(u16).range(1..=4096), allow_hyphen_values = true)]
    hog_bins: Option<u16>,

    /// Add the lengths and directions of the principal axes to the table
    #[arg(long)]
    axes: bool,

    /// Paint each region with its mean: a .npy, .tif, .h5 or .zarr of floats, or a .png of the input's type
    #[arg(long, value_name = "PATH")]
    mean_image: Option<PathBuf>,

    /// Let --mean-image replace a whole HDF5 file or Zarr group with all that it holds
    #[arg(long, requires = "mean_image")]
    overwrite: bool,

    /// The label that is no region, or `none` to measure every label [default: 0, or -1 for labels that `segment`
    /// started at 0]
    #[arg(long, value_name = "N|none", value_parser = labels::background, allow_hyphen_values = true)]
    background: Option<Background>,

    /// A voxel's length along each axis, or `file` for the input's voxel size [default: 1 for each]
    #[arg(long, value_name = "Z,Y,X|file", value_parser = values::spacing, allow_hyphen_values = true)]
    spacing: Option<Spacing>,

    /// The input's axis of channels, if it has one more than the labels [default: from the file, or else the last]
    #[arg(long, value_name = "N|none", value_parser = values::channel_axis, allow_hyphen_values = true)]
    channel_axis: Option<ChannelAxis>,

    /// Measure N more times with the arrays on the device, and print each step's median time as JSON
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,

    /// Print one line of JSON instead of the summary
    #[arg(long)]
    json: bool,

    /// Print no summary
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    read: ReadArgs,

    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(Serialize)]
struct Report {
    regions: usize,
    edges: Option<usize>,
    background: Option<i128>,
    device: String,
    device_name: String,
    steps_ms: Option<Times>,
}

impl Args {
    fn plan(&self, input: &Input, background: Background) -> Result<Plan> {
        let options = match background {
            Background(Some(id)) => RegionOptions::new().background(id),
            Background(None) => RegionOptions::new().no_background(),
        };
        let spacing = self.spacing.as_ref().map(|spacing| spacing.of(input)).transpose()?;
        Ok(Plan {
            options: spacing.into_iter().fold(options, RegionOptions::spacing),
            axes: self.axes,
            edges: self.edges.is_some(),
            bins: self.hog_bins.map(usize::from),
        })
    }
}

pub fn run(args: &Args) -> Result<()> {
    // Opening a folder of slices uses the threads, so they come first.
    let builder = args.device.builder()?;
    let mut labels = labels::open(&args.labels)?;
    let mut input = labels::open_image(&labels, &args.input, args.channel_axis, &args.read)?;
    if !args.quiet {
        description::print_notes(&input, &labels);
    }
    if let Some(Spacing::Given(spacing)) = &args.spacing {
        input.set_spacing(&spacing.0);
    }
    let features = features::open(&args.features, &labels)?;
    let inputs = || [&input, &labels].into_iter().chain(&features);
    targets::check(inputs(), [&args.output].into_iter().chain(&args.edges).chain(&args.mean_image))?;
    let unchanged = Unchanged::watch(inputs());
    let background = Background::of(&mut labels, args.background)?;
    let plan = args.plan(&input, background)?;
    let mut engine = builder.build()?;
    let (mut table, mut edges) =
        (TableFile::create(&args.output)?, args.edges.as_deref().map(TableFile::create).transpose()?);
    let mean_image =
        args.mean_image.as_deref().map(|path| MeanImage::create(path, &input, args.overwrite)).transpose()?;
    input.load()?;
    labels.load()?;

    let measured = plan.run(&mut engine, &input, &labels).with_context(|| args.labels.display().to_string());
    let (mut regions, found) = measured?;
    // Each feature's samples are dropped before the next is loaded.
    let measure = |mut feature: Input| -> Result<_> {
        feature.load()?;
        let intensities = regions.intensities(measure::loaded(&feature)?);
        Ok((intensities.with_context(|| feature.path.display().to_string())?, feature.channel_axis.is_some()))
    };
    let features = features.into_iter().map(measure).collect::<Result<Vec<_>>>()?;
    unchanged.check()?;

    let mut images = vec![Measured {
        name: INPUT_NAME,
        intensities: &found.intensities,
        has_channels: input.channel_axis.is_some(),
    }];
    for (Feature { name, .. }, &(ref intensities, has_channels)) in args.features.iter().zip(&features) {
        images.push(Measured { name, intensities, has_channels });
    }
    table::write_table(&mut table, regions.ids(), &found, &images)?;
    if let Some((file, graph)) = edges.as_mut().zip(found.graph.as_ref()) {
        table::write_edges(file, regions.ids(), graph)?;
    }
    let mean_image = mean_image.map(|image| image.paint(&mut regions, found.intensities.mean())).transpose()?;
    let count = regions.len();
    drop(regions);
    let report = Report {
        regions: count,
        edges: found.graph.as_ref().map(|graph| graph.contacts().len()),
        background: background.0,
        device: engine.device().to_string(),
        device_name: engine.device_name(),
        steps_ms: args.repeat.map(|repeat| plan.time(&mut engine, &input, &labels, repeat, &found)).transpose()?,
    };
    let mut commit = Commit::new();
    edges.into_iter().chain([table]).try_for_each(|file| file.finish_with(&mut commit))?;
    mean_image.into_iter().try_for_each(|image| image.finish_with(&mut commit))?;
    commit.finish()?;

    if args.json || args.repeat.is_some() {
        console::print_json(&report)
    } else if args.quiet {
        Ok(())
    } else {
        let edges = report.edges.map_or(String::new(), |edges| format!(" and {edges} edges"));
        let background = background.0.map_or(String::new(), |id| format!(", with {id} as the background"));
        console::print(format_args!(
            "{}: {count} regions{edges} on {}{background}",
            args.output.display(),
            report.device
        ))
    }
}
