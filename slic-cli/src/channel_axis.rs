//! Which axis of an input holds its channels: the one asked for, or the file's, or else a guess from the shape.

use anyhow::{Result, bail};
use slic_host::Options;
use slic_io::{AxisRole, Channels, Image};

use crate::args::ChannelAxis;
use crate::failure::WrongCall;

/// Fails unless 2 to `most_axes` axes are left besides that of the channels and that of the `frames`.
pub fn choose(
    image: &Image,
    asked: Option<ChannelAxis>,
    frames: Option<usize>,
    most_axes: usize,
) -> Result<Option<usize>> {
    let (shape, rank) = (image.shape(), image.shape().len());
    let in_frame = rank - usize::from(frames.is_some());
    let axis = match (asked, image.channels()) {
        (Some(ChannelAxis::Axis(axis)), _) => {
            let index = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
            let wrong = || WrongCall(format!("--channel-axis {axis} is out of range for the shape {shape:?}"));
            Some(index.filter(|&index| index < rank).ok_or_else(wrong)?)
        }
        (Some(ChannelAxis::None), _) => None,
        // Stains may be segmented each by itself.
        (None, Channels::Axis(axis)) => Some(axis).filter(|_| Some(axis) != frames),
        (None, _) if (2..=4).contains(&in_frame) && last_may_be_channels(image, frames) => {
            Options::new().frames(frames.map(usize::cast_signed)).channel_axis_of(shape)?
        }
        (None, _) => None,
    };
    if let Some(axis) = axis.filter(|&axis| Some(axis) == frames) {
        bail!(WrongCall(format!("--frames and --channel-axis both name axis {axis} of the shape {shape:?}")));
    }
    let spatial = in_frame - usize::from(axis.is_some());
    if !(2..=most_axes).contains(&spatial) {
        let axes = names(image).map_or(String::new(), |names| format!(" ({names})"));
        let hint = match image.named_axes() {
            _ if frames.is_some() => " in each frame; see --frames and --channel-axis",
            [first, ..] if first.name() == "volume" => {
                "; it is a stack of volumes, of which --series chooses one, and --frames 0 takes each"
            }
            _ if rank == 4 && image.channels() == Channels::Unknown => {
                "; if one of them holds channels, give it with --channel-axis, or if it counts frames, with --frames"
            }
            _ if rank == 2 => "; see --channel-axis",
            _ => "; --frames N segments each index along an axis by itself",
        };
        bail!("SLIC needs 2 or 3 spatial axes, and the shape {shape:?}{axes} has {spatial}{hint}");
    }
    Ok(axis)
}

/// An axis that the file names is never given another role, unless it is all that is left beside three in space.
fn last_may_be_channels(image: &Image, frames: Option<usize>) -> bool {
    let axes = image.named_axes().iter().enumerate().filter(|&(index, _)| Some(index) != frames);
    let axes: Vec<_> = axes.map(|(_, axis)| axis).collect();
    let Some((last, others)) = axes.split_last() else { return false };
    let is_left_over = others.len() == 3 && others.iter().all(|axis| axis.role() == AxisRole::Space);
    last.role() == AxisRole::Other && (last.name().is_empty() || is_left_over)
}

/// `?, y, x`, if the file names any axis.
pub fn names(image: &Image) -> Option<String> {
    let names = image.named_axes().iter().map(|axis| if axis.name().is_empty() { "?" } else { axis.name() });
    image.named_axes().iter().any(|axis| !axis.name().is_empty()).then(|| names.collect::<Vec<_>>().join(", "))
}
