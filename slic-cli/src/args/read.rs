//! The flags that say which part of a file to read.

use std::path::PathBuf;

use serde::Serialize;
use slic_io::OpenOptions;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Alpha {
    #[default]
    Ignore,
    Channel,
    Mask,
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadArgs {
    /// Which of the file's images to read, counted from 1, as `slic info` lists them [default: the first]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub series: Option<usize>,

    /// Which level of a pyramid to read [default: 0, the full resolution]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub level: Option<usize>,

    /// Whether to leave an alpha band out, keep it as a channel, or segment only where it is not zero [default: ignore]
    #[arg(long)]
    pub alpha: Option<Alpha>,

    /// Where a gzipped file may be unpacked.
    #[arg(skip)]
    pub scratch_dir: Option<PathBuf>,
}

impl ReadArgs {
    pub fn options(&self) -> OpenOptions {
        let is_channel = self.alpha == Some(Alpha::Channel);
        let mut options =
            OpenOptions::new().alpha(if is_channel { slic_io::Alpha::Channel } else { slic_io::Alpha::Ignore });
        options = self.series.into_iter().fold(options, OpenOptions::series);
        options = self.level.into_iter().fold(options, OpenOptions::level);
        self.scratch_dir.iter().fold(options, OpenOptions::scratch_dir)
    }
}
