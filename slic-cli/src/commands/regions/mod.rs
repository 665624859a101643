//! `slic regions`: an image and its labels to a table, a graph and a mean image.

mod csv;
mod mean_image;
mod measure;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use slic_host::regions::RegionOptions;
use slic_io::{AtomicFile, Format, ImageWriter};

use self::mean_image::MeanImage;
use self::measure::{Plan, Times};
use crate::args::DeviceArgs;
use crate::args::values::{self, ChannelAxis, Spacing};
use crate::console::{self, dimensions};
use crate::failure::WrongCall;
use crate::input::Input;
use crate::{interrupt, targets};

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

    /// The table, as CSV: a row for each region, with the column names of scikit-image's regionprops_table
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// Write each pair of regions that share a face, as CSV: a,b,contact
    #[arg(long, value_name = "PATH")]
    edges: Option<PathBuf>,

    /// Add a histogram of oriented gradients with this many bins to the table
    #[arg(long, value_name = "B", value_parser = clap::value_parser!(u16).range(1..=4096), allow_hyphen_values = true)]
    hog_bins: Option<u16>,

    /// Add the lengths and directions of the principal axes to the table
    #[arg(long)]
    axes: bool,

    /// Paint each region with its mean: a .npy, .tif, .h5 or .zarr of floats, or a .png of the input's type
    #[arg(long, value_name = "PATH")]
    mean_image: Option<PathBuf>,

    /// The label that is no region, or `none` to measure every label
    #[arg(long, value_name = "N|none", default_value = "0", value_parser = background, allow_hyphen_values = true)]
    background: Background,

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
    device: DeviceArgs,
}

#[derive(Clone, Copy)]
struct Background(Option<i128>);

fn background(text: &str) -> Result<Background, &'static str> {
    let id = (!text.eq_ignore_ascii_case("none")).then(|| text.parse());
    id.transpose().map(Background).map_err(|_| "expected a label, or none")
}

#[derive(Serialize)]
struct Report {
    regions: usize,
    edges: Option<usize>,
    device: String,
    device_name: String,
    steps_ms: Option<Times>,
}

impl Args {
    /// Reads the headers, and checks them against each other and against the outputs.
    fn open(&self) -> Result<(Input, Input)> {
        let labels = Input::open(&self.labels, Some(ChannelAxis::None)).context("cannot use the labels")?;
        let shape = labels.image.shape();
        let mut input = Input::open(&self.input, self.channel_axis)?;
        // The labels' shape settles what the file leaves open.
        if self.channel_axis.is_none() && input.image.shape() == shape {
            input.channel_axis = None;
        } else if self.channel_axis.is_none() && input.image.channels() == slic_io::Channels::Unknown {
            input.channel_axis =
                input.channel_axis.or((input.image.shape().len() > shape.len()).then_some(shape.len()));
        }
        ensure!(
            input.spatial_shape() == shape,
            "{}: the labels have shape {}, but {} needs labels of {}",
            self.labels.display(),
            dimensions(shape),
            self.input.display(),
            dimensions(&input.spatial_shape())
        );

        let mut names = HashSet::new();
        for output in [&self.output].into_iter().chain(&self.edges).chain(&self.mean_image) {
            if input.image.is_overwritten_by(output) || labels.image.is_overwritten_by(output) {
                bail!(targets::would_overwrite(output));
            } else if !names.insert(targets::identity(output)) {
                bail!(WrongCall(format!("two results would both be written to {}", output.display())));
            }
        }
        Ok((input, labels))
    }

    fn plan(&self, input: &Input) -> Result<Plan> {
        let options = match self.background {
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

fn create_csv(path: &Path) -> Result<AtomicFile> {
    if Format::from_extension(path).is_some() || path.is_dir() {
        bail!(WrongCall(format!("{}: a table is a CSV file; give a name such as table.csv", path.display())));
    }
    Ok(interrupt::track(|| AtomicFile::create(path), AtomicFile::temporary_path)?)
}

pub fn run(args: &Args) -> Result<()> {
    let (mut input, mut labels) = args.open()?;
    let plan = args.plan(&input)?;
    let mut engine = args.device.builder()?.build()?;
    let (mut table, mut edges) = (create_csv(&args.output)?, args.edges.as_deref().map(create_csv).transpose()?);
    let mean_image = args.mean_image.as_deref().map(|path| MeanImage::create(path, &input)).transpose()?;
    input.load()?;
    labels.load()?;

    let measured = plan.run(&mut engine, &input, &labels).with_context(|| args.labels.display().to_string());
    let (mut regions, found) = measured?;
    csv::write_table(&mut table, regions.ids(), &found, input.channel_axis.is_some())?;
    if let Some((file, graph)) = edges.as_mut().zip(found.graph.as_ref()) {
        csv::write_edges(file, regions.ids(), graph)?;
    }
    let mean_image = mean_image.map(|image| image.paint(&mut regions, found.intensities.mean())).transpose()?;
    let count = regions.len();
    drop(regions);
    let report = Report {
        regions: count,
        edges: found.graph.as_ref().map(|graph| graph.contacts().len()),
        device: engine.device().to_string(),
        device_name: engine.device_name(),
        steps_ms: args.repeat.map(|repeat| plan.time(&mut engine, &input, &labels, repeat, &found)).transpose()?,
    };
    interrupt::defer(|| {
        mean_image.into_iter().try_for_each(ImageWriter::finish)?;
        edges.into_iter().chain([table]).try_for_each(AtomicFile::finish)
    })?;

    if args.json || args.repeat.is_some() {
        console::print_json(&report)
    } else if args.quiet {
        Ok(())
    } else {
        let edges = report.edges.map_or(String::new(), |edges| format!(" and {edges} edges"));
        console::print(format_args!("{}: {count} regions{edges} on {}", args.output.display(), report.device))
    }
}
