//! Which axis of an input holds its channels: the one asked for, or the file's, or else a guess from the shape.

use anyhow::{Result, bail};
use slic_host::Options;
use slic_io::{AxisRole, Channels, Image};

use crate::args::ChannelAxis;
use crate::failure::WrongCall;

/// Fails unless 2 to `most_axes` other axes are left.
pub fn choose(image: &Image, asked: Option<ChannelAxis>, most_axes: usize) -> Result<Option<usize>> {
    let (shape, rank) = (image.shape(), image.shape().len());
    let axis = match (asked, image.channels()) {
        (Some(ChannelAxis::Axis(axis)), _) => {
            let index = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
            let wrong = || WrongCall(format!("--channel-axis {axis} is out of range for the shape {shape:?}"));
            Some(index.filter(|&index| index < rank).ok_or_else(wrong)?)
        }
        (Some(ChannelAxis::None), _) => None,
        (None, Channels::Axis(axis)) => Some(axis),
        (None, _) if (2..=4).contains(&rank) && last_may_be_channels(image) => Options::new().channel_axis_of(shape)?,
        (None, _) => None,
    };
    let spatial = rank - usize::from(axis.is_some());
    if !(2..=most_axes).contains(&spatial) {
        let axes = names(image).map_or(String::new(), |names| format!(" ({names})"));
        let hint = match image.named_axes() {
            [first, ..] if first.name() == "volume" => "; it is a stack of volumes, of which --series chooses one",
            _ if rank == 4 && image.channels() == Channels::Unknown => {
                "; if one of them holds channels, give it with --channel-axis"
            }
            _ if rank == 2 => "; see --channel-axis",
            _ => "",
        };
        bail!("SLIC needs 2 or 3 spatial axes, and the shape {shape:?}{axes} has {spatial}{hint}");
    }
    Ok(axis)
}

/// An axis that the file names is never given another role, unless it is all that is left beside three in space.
fn last_may_be_channels(image: &Image) -> bool {
    let Some((last, others)) = image.named_axes().split_last() else { return false };
    let is_left_over = others.len() == 3 && others.iter().all(|axis| axis.role() == AxisRole::Space);
    last.role() == AxisRole::Other && (last.name().is_empty() || is_left_over)
}

/// `?, y, x`, if the file names any axis.
pub fn names(image: &Image) -> Option<String> {
    let names = image.named_axes().iter().map(|axis| if axis.name().is_empty() { "?" } else { axis.name() });
    image.named_axes().iter().any(|axis| !axis.name().is_empty()).then(|| names.collect::<Vec<_>>().join(", "))
}
