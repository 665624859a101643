//! The flags that say how a file is read.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use slic_host::{AxisChoice, Nodata};
use slic_workflow::{Alpha, Reading};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadArgs {
    /// Which of the file's images to read, counted from 1, as `slic info` lists them [default: the first]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub series: Option<usize>,

    /// Which level of a pyramid to read [default: that of any labels, or else 0, the full resolution]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub level: Option<usize>,

    /// Whether to leave an alpha band out, keep it as a channel, or segment only where it is not zero [default: ignore]
    #[arg(long, value_parser = PossibleValuesParser::new(["ignore", "channel", "mask"]).try_map(|text| text.parse::<Alpha>()))]
    pub alpha: Option<Alpha>,

    /// Join this file's bands to the input as further channels, matched by place. May be repeated
    #[arg(long, value_name = "FILE")]
    pub add_channel: Vec<PathBuf>,
}

impl ReadArgs {
    pub fn reading(self) -> Reading {
        let mut reading = Reading::default();
        reading.series = self.series;
        reading.level = self.level;
        reading.alpha = self.alpha;
        reading.add_channel = self.add_channel;
        reading
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct PairArgs {
    /// The input's axis of channels, if it has one more than the labels [default: from the file, or else the last]
    #[arg(long, value_name = "N|none", value_parser = str::parse::<AxisChoice>, allow_hyphen_values = true)]
    pub channel_axis: Option<AxisChoice>,

    /// Leave out the input's samples that have this value; `none` keeps all those of every file [default: each file's
    /// nodata value, and NaN]
    #[arg(long, value_name = "VALUE|nan|none", allow_hyphen_values = true)]
    pub nodata: Option<Nodata>,

    #[command(flatten)]
    pub read: ReadArgs,
}
