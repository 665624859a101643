//! The flags that say which part of an input counts, and how much each channel does.

use std::ops::Range;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use slic_host::Options;

use super::values::{self, Numbers};
use crate::channel_axis;
use crate::console::dimensions;
use crate::failure::WrongCall;
use crate::input::Input;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Part and channels")]
pub struct PartArgs {
    /// Segment only this box, with a range for each spatial axis as in NumPy: 0:64,:,100:356
    #[arg(long, value_name = "A:B,C:D", value_parser = crop, allow_hyphen_values = true)]
    crop: Option<Crop>,

    /// Use only these channels, counted from 0
    #[arg(long, value_name = "C,C", value_delimiter = ',', allow_hyphen_values = true, action = clap::ArgAction::Set)]
    channels: Option<Vec<usize>>,

    /// Multiply each channel that is used by its weight, after scaling. Lab is then off unless it is asked for
    #[arg(long, value_name = "W,W", value_parser = values::numbers, allow_hyphen_values = true)]
    channel_weights: Option<Numbers>,

    /// Scale each channel by its own extremes, or by its own percentiles of --range
    #[arg(long)]
    range_per_channel: bool,
}

/// Each start and end that is given. A negative one counts from the end of its axis.
#[derive(Clone)]
struct Crop {
    text: String,
    bounds: Vec<[Option<isize>; 2]>,
}

fn crop(text: &str) -> Result<Crop, String> {
    let bound = |text: &str| (!text.trim().is_empty()).then(|| text.trim().parse()).transpose().ok();
    let range = |range: &str| {
        let bounds = range.split_once(':').and_then(|(start, end)| Some([bound(start)?, bound(end)?]));
        bounds.ok_or_else(|| format!("`{range}` is not a range such as 100:356, :64 or : for a whole axis"))
    };
    Ok(Crop { text: text.into(), bounds: text.split(',').map(range).collect::<Result<_, _>>()? })
}

impl Crop {
    /// A range along each axis of the labels. That of the frames may have been left out.
    fn within(&self, shape: &[usize], frame_axis: Option<usize>) -> Result<Vec<Range<usize>>, String> {
        let (mut bounds, spatial) = (self.bounds.clone(), shape.len() - usize::from(frame_axis.is_some()));
        frame_axis.filter(|_| bounds.len() == spatial).into_iter().for_each(|axis| bounds.insert(axis, [None; 2]));
        if bounds.len() != shape.len() {
            return Err(format!("--crop {} needs a range for each of the {spatial} spatial axes", self.text));
        }
        let ranges = bounds.into_iter().zip(shape).map(|([start, end], &len)| {
            let index = |at: isize| if at < 0 { len.checked_add_signed(at) } else { Some(at as usize) };
            match (start.map_or(Some(0), index), end.map_or(Some(len), index)) {
                (Some(start), Some(end)) if start < end && end <= len => Ok(start..end),
                _ => Err(format!("--crop {} is empty or out of range along an axis of length {len}", self.text)),
            }
        });
        ranges.collect()
    }
}

impl PartArgs {
    /// Adds the options that do not depend on the input.
    pub fn add_to(&self, options: Options) -> Options {
        let options = self.channels.iter().cloned().fold(options, Options::channels);
        let weights = self.channel_weights.iter().map(|weights| weights.0.clone());
        weights.fold(options, Options::channel_weights).range_per_channel(self.range_per_channel)
    }

    pub fn has_weights(&self) -> bool {
        self.channel_weights.as_ref().is_some_and(|weights| weights.0.iter().any(|&weight| weight != 1.0))
    }

    /// Narrows an input to its part.
    pub fn select(&self, input: &mut Input) -> Result<()> {
        let crop =
            self.crop.as_ref().map(|crop| crop.within(&input.spatial_shape(), input.label_frame_axis())).transpose();
        let (count, used) = (input.channels(), self.channels.as_ref().map_or(input.channels(), Vec::len));
        let has = input.channel_axis.map_or("no channel axis (see --channel-axis)".into(), |axis| {
            format!("channels 0 to {} along axis {axis}", count - 1)
        });
        let fault =
            match (crop, self.channels.iter().flatten().find(|&&channel| channel >= count), &self.channel_weights) {
                (Err(fault), ..) => fault,
                (_, Some(channel), _) => format!("--channels names channel {channel}, but there is no such channel"),
                (.., Some(Numbers(weights))) if weights.len() != used => {
                    format!(
                        "--channel-weights has {}, but must have one for each channel that is used: {used}",
                        weights.len()
                    )
                }
                (Ok(crop), ..) => {
                    (input.crop, input.chosen) = (crop, self.channels.clone());
                    return Ok(());
                }
            };
        let (path, shape) = (input.path.display(), dimensions(input.image.shape()));
        let axes = channel_axis::names(&input.image).map_or(String::new(), |names| format!(" ({names})"));
        bail!(WrongCall(format!("{path}: {fault}; the file has shape {shape}{axes}, with {has}")))
    }

    /// Adds the flags that were given to the record of the options.
    pub fn record(&self, input: &Input, record: &mut Value) {
        let given = [
            (
                "crop",
                input.crop.as_ref().map(|crop| crop.iter().map(|range| json!([range.start, range.end])).collect()),
            ),
            ("channels", self.channels.as_ref().map(|channels| json!(channels))),
            ("channel_weights", self.channel_weights.as_ref().map(|weights| json!(weights.0))),
            ("range_per_channel", self.range_per_channel.then_some(json!(true))),
        ];
        for (key, value) in given {
            value.into_iter().for_each(|value| record[key] = value);
        }
    }
}
