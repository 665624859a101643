//! The flags that subcommands share.

mod engine;
mod options;
pub mod values;

use std::path::PathBuf;

pub use engine::{DeviceArgs, EngineArgs, ThreadArgs};
pub use options::OptionArgs;
pub use values::ChannelAxis;

use crate::overlay::ViewArgs;

/// Every flag of `segment` but its inputs and `--output`. `bench` takes them too.
#[derive(clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub options: OptionArgs,
    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The format of the labels in an output folder [default: npy]
    #[arg(long, value_parser = ["npy", "tif", "h5", "zarr"], requires = "output")]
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
