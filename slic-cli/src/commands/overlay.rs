//! `slic overlay`: a picture of labels that exist already.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Serialize;
use slic_io::Format;

use crate::args::ReadArgs;
use crate::args::ThreadArgs;
use crate::args::values::{self, ChannelAxis, Spacing};
use crate::description;
use crate::failure::WrongCall;
use crate::labels::Background;
use crate::overlay::{self, Hints, Overlay, ViewArgs};
use crate::unchanged::Unchanged;
use crate::{console, labels, targets};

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

    /// Labels or classes, of the input's shape without its channels
    labels: PathBuf,

    /// The picture: a .png or .tif
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// The label to dim, and to leave out of the contrast [default: that of masked voxels, if `segment` recorded one]
    #[arg(long, value_name = "N|none", value_parser = labels::background, allow_hyphen_values = true)]
    background: Option<Background>,

    /// A voxel's length along each axis [default: as the labels were made, or else the input's voxel size]
    #[arg(long, value_name = "Z,Y,X|file", value_parser = values::spacing, allow_hyphen_values = true)]
    spacing: Option<Spacing>,

    /// The input's axis of channels, if it has one more than the labels [default: from the file, or else the last]
    #[arg(long, value_name = "N|none", value_parser = values::channel_axis, allow_hyphen_values = true)]
    channel_axis: Option<ChannelAxis>,

    /// Print one line of JSON instead of the summary
    #[arg(long)]
    json: bool,

    /// Print no summary
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    read: ReadArgs,

    #[command(flatten)]
    view: ViewArgs,

    #[command(flatten)]
    threads: ThreadArgs,
}

#[derive(Serialize)]
struct Report {
    output: String,
    height: usize,
    width: usize,
}

pub fn run(args: &Args) -> Result<()> {
    if !matches!(Format::from_extension(&args.output), Some(Format::Png | Format::Tiff)) {
        bail!(WrongCall(format!("{}: a picture takes a name that ends in .png or .tif", args.output.display())));
    }
    args.threads.start(None)?;
    let mut labels = labels::open(&args.labels)?;
    let mut input = labels::open_image(&labels, &args.input, args.channel_axis, &args.read)?;
    if !args.quiet {
        description::print_notes(&input, &labels);
    }
    targets::check([&input, &labels], [&args.output])?;
    let unchanged = Unchanged::watch([&input, &labels]);

    let spacing = match &args.spacing {
        Some(spacing) => Some(spacing.of(&input)?),
        None => labels::recorded(&labels, "spacing"),
    };
    let rank = labels.image.shape().len();
    let is_fit = |lengths: &[f64]| {
        ((rank - 1).max(2)..=rank).contains(&lengths.len())
            && lengths.iter().all(|length| length.is_normal() && *length > 0.0)
    };
    if args.spacing.is_some() && !spacing.as_deref().is_some_and(is_fit) {
        bail!(WrongCall(format!("--spacing takes a positive length for each of the labels' {rank} axes")));
    }
    let from_labels = labels.voxel_size().filter(|_| input.voxel_size().is_none()).map(|size| size.lengths().to_vec());
    let spacing = spacing.or(from_labels);
    let hints = Hints { spacing: spacing.as_deref(), frame_axis: labels::recorded_frames(&labels) };

    let was_masked = ["mask", "nodata"].iter().any(|option| labels::recorded::<String>(&labels, option).is_some())
        || labels::recorded::<String>(&labels, "alpha").is_some_and(|alpha| alpha == "mask");
    let background = match Background::of(&mut labels, args.background)? {
        Background(None) => overlay::Background::None,
        Background(Some(0)) if !was_masked && args.background.is_none() => overlay::Background::Plain(0),
        Background(Some(label)) => overlay::Background::Masked(label as u64),
    };
    let mut overlay = Overlay::create(&args.output, &input, &args.view, &hints, background)?;
    let (height, width) = overlay.size();
    let picture = overlay.read(&mut labels).and_then(|()| overlay.draw(&mut input));
    unchanged.check()?;
    picture?.finish()?;

    let report = Report { output: args.output.display().to_string(), height, width };
    match (args.json, args.quiet) {
        (true, _) => console::print_json(&report),
        (false, false) => console::print(format_args!("{}: {height} x {width} pixels", report.output)),
        (false, true) => Ok(()),
    }
}
