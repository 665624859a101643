//! Every flag of `segment` but its inputs and `--output`. `bench` takes them too.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use slic_io::Format;
use slic_workflow::{Resources, SampleType, Segment, available_memory};

use super::options::OptionArgs;
use super::{DeviceArgs, ReadArgs, ViewArgs};

#[derive(clap::Args)]
pub struct JobArgs {
    /// The format of the labels in an output folder [default: npy]
    #[arg(long, value_parser = PossibleValuesParser::new(Format::label_endings()), requires = "output")]
    format: Option<String>,

    /// The labels' integer type, such as u16 or i32. Labels that do not fit it are refused [default: u32]
    #[arg(long, value_name = "TYPE", requires = "output")]
    dtype: Option<SampleType>,

    /// Draw the segments on the image, or on slices of a volume: a .png or .tif, or a folder
    #[arg(long, value_name = "PATH")]
    overlay: Option<PathBuf>,

    /// Write the final centres, a row of coordinates for each: a .npy, or a folder
    #[arg(long, value_name = "PATH")]
    centres: Option<PathBuf>,

    /// Replace what is not an earlier result, such as a whole HDF5 file or Zarr group. An input is never replaced
    #[arg(long, requires = "output")]
    overwrite: bool,

    /// Segment only where this image is not zero. It may be of a lower resolution
    #[arg(long, value_name = "FILE", help_heading = "Segmentation")]
    mask: Option<PathBuf>,

    /// Start from these centres, as --centres writes them, instead of a count or a size
    #[arg(long, value_name = "FILE", help_heading = "Segmentation")]
    #[arg(conflicts_with_all = ["n_segments", "segment_size", "refine"])]
    seeds: Option<PathBuf>,

    #[command(flatten)]
    options: OptionArgs,

    #[command(flatten)]
    read: ReadArgs,

    #[command(flatten)]
    view: ViewArgs,

    #[command(flatten)]
    pub device: DeviceArgs,

    /// Where a job that runs by slabs may keep scratch files, of 4 or more bytes a voxel [default: the temporary folder]
    #[arg(long, value_name = "DIR", help_heading = "Resources")]
    scratch_dir: Option<PathBuf>,
}

impl JobArgs {
    pub fn resources(&self) -> Resources {
        let mut resources = self.device.limit.resources();
        resources.device = self.device.device;
        resources.scratch_dir.clone_from(&self.scratch_dir);
        resources
    }

    /// Starts as many threads as fit in the limit or in the memory that is free.
    pub fn start_threads(&self) -> Result<()> {
        let limit = &self.device.limit;
        limit.threads.start(Some(available_memory(limit.memory_limit)))
    }

    /// The request, which still lacks its input.
    pub fn request(self, output: Option<PathBuf>) -> Segment {
        let mut request = Segment::default();
        request.output = output;
        request.format = self.format;
        request.dtype = self.dtype;
        request.overlay = self.overlay;
        request.view = self.view.view();
        request.centres = self.centres;
        request.overwrite = self.overwrite;
        request.mask = self.mask;
        request.seeds = self.seeds;
        request.reading = self.read.reading();
        request.options = self.options.0;
        request
    }
}
