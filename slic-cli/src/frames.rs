//! `--frames`: which axis of an input is segmented one index at a time, and what is told of each frame.

use std::mem::discriminant;

use anyhow::{Result, bail};
use serde::Serialize;
use slic_host::Summary;
use slic_io::{AxisRole, Image};

use crate::args::ChannelAxis;
use crate::channel_axis;
use crate::failure::WrongCall;

/// How many frames a warning names.
const MAX_NAMED: usize = 8;

/// The axis `asked` for, by number or by name. Without one, it is the time axis of a file that has three others in space.
pub fn axis(image: &Image, asked: Option<&str>, channels: Option<ChannelAxis>) -> Result<Option<usize>> {
    let (axes, shape) = (image.named_axes(), image.shape());
    let time = axes.iter().position(|axis| axis.role() == AxisRole::Time);
    let Some(asked) = asked else {
        let channels = channel_axis::choose(image, channels, None, usize::MAX)?;
        let has_volumes = shape.len() - usize::from(channels.is_some()) > 3;
        return Ok(time.filter(|&time| has_volumes && channels != Some(time)));
    };
    let found = match (asked.parse::<isize>(), asked.to_ascii_lowercase().as_str()) {
        (_, "none") => return Ok(None),
        (Ok(index @ 0..), _) => Some(index.unsigned_abs()),
        (Ok(index), _) => shape.len().checked_add_signed(index),
        (_, "t" | "time") => time,
        (_, name) => axes.iter().position(|axis| !name.is_empty() && axis.name().eq_ignore_ascii_case(name)),
    };
    let cause = match found.filter(|&axis| axis < shape.len()) {
        Some(axis) if shape.len() > 2 => return Ok(Some(axis)),
        Some(_) => "would leave frames of one axis",
        None => "is not one of its axes",
    };
    let names = channel_axis::names(image).map_or("no names for its axes".into(), |names| format!("the axes {names}"));
    bail!(WrongCall(format!("--frames {asked} {cause}; it has the shape {shape:?} and {names}")))
}

#[derive(Serialize)]
pub struct FrameReport {
    seeded: u32,
    pub segments: u32,
    warnings: Vec<String>,
}

/// `None` for a job without frames.
pub fn reports(summary: &Summary) -> Option<Vec<FrameReport>> {
    let report = |frame: &Summary| FrameReport {
        seeded: frame.seeded(),
        segments: frame.count(),
        warnings: frame.warnings().iter().map(ToString::to_string).collect(),
    };
    Some(summary.frames().iter().map(report).collect::<Vec<_>>()).filter(|reports| !reports.is_empty())
}

/// A job's warnings. With frames there is one of each kind, which has the first frame's figures and names the others.
pub fn warnings(summary: &Summary) -> impl Iterator<Item = String> {
    summary.warnings().iter().map(|warning| {
        let has_it = |frame: &Summary| frame.warnings().iter().any(|own| discriminant(own) == discriminant(warning));
        let frames: Vec<_> = (0..summary.frames().len()).filter(|&frame| has_it(&summary.frames()[frame])).collect();
        let named: Vec<_> = frames.iter().skip(1).take(MAX_NAMED).map(usize::to_string).collect();
        match frames[..] {
            [] => warning.to_string(),
            [only] => format!("frame {only}: {warning}"),
            [first, ref others @ ..] => {
                let (named, more) = (named.join(", "), if others.len() > MAX_NAMED { ", ..." } else { "" });
                format!("frame {first}, and {} more ({named}{more}): {warning}", others.len())
            }
        }
    })
}
