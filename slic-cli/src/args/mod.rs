//! The flags that subcommands share.

mod engine;
mod from_file;
mod options;
mod part;
mod read;
pub mod values;

use std::path::PathBuf;

pub use engine::{DeviceArgs, EngineArgs, ThreadArgs};
pub use from_file::Remarks;
pub use options::OptionArgs;
pub use read::{Alpha, ReadArgs};
pub use values::ChannelAxis;

use crate::overlay::ViewArgs;

/// The extensions that labels can be written with.
pub const LABEL_FORMATS: [&str; 9] = ["npy", "tif", "h5", "nxs", "zarr", "ome.zarr", "nii", "nii.gz", "mrc"];

/// Every flag of `segment` but its inputs and `--output`. `bench` takes them too.
#[derive(clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub read: ReadArgs,
    #[command(flatten)]
    pub options: OptionArgs,
    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The format of the labels in an output folder [default: npy]
    #[arg(long, value_parser = LABEL_FORMATS, requires = "output")]
    pub format: Option<String>,

    /// Draw the segments on the image, or on slices of a volume: a .png or .tif, or a folder
    #[arg(long, value_name = "PATH")]
    pub overlay: Option<PathBuf>,

    /// Write the final centres, a row of coordinates for each: a .npy, or a folder
    #[arg(long, value_name = "PATH")]
    pub centres: Option<PathBuf>,

    /// Replace a whole HDF5 file or Zarr group with all that it holds, where other data would be kept
    #[arg(long, requires = "output")]
    pub overwrite: bool,

    /// Print one line of JSON for each input, instead of the summary
    #[arg(long)]
    pub json: bool,

    /// Print no summary and no progress bar. Warnings and errors still appear
    #[arg(short, long)]
    pub quiet: bool,

    #[command(flatten)]
    pub view: ViewArgs,
}
