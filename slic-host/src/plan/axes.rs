//! Settles which of an image's axes hold its frames and its channels, and refuses a shape that leaves that in doubt.

use crate::{AxisChoice, AxisRole, Description, Error, Message, Mode, Options, Remedy, Result, message};

/// So few indices along an axis may well be channels.
const LIKELY_CHANNELS: std::ops::RangeInclusive<usize> = 2..=4;
/// An axis of this length is far longer than those.
const FAR_LONGER: usize = 16;

/// Puts the described axes of frames and of channels into the options, and checks that 2 or 3 others are left.
pub(super) fn take_described(options: &mut Options, shape: &[usize], description: &Description) -> Result<()> {
    let asked_channels = options.channel_axis.as_ref();
    let mut frame_axis = description.frame_axis(shape, options.frames.as_ref(), asked_channels)?;
    let mut channel_axis = description.channel_axis(shape, asked_channels, frame_axis)?;
    // scikit-image takes a movie for a volume, and so does whoever gives a value for each of its three axes.
    let is_a_movie = options.frames.is_none() && frame_axis.is_some() && spatial(shape, frame_axis, channel_axis) == 2;
    if is_a_movie && !options.track && (options.mode == Mode::Exact || values_per_axis(options) == Some(3)) {
        frame_axis = None;
        channel_axis = description.channel_axis(shape, asked_channels, None)?;
    }
    options.frames = Some(AxisChoice::of(frame_axis));
    options.channel_axis = Some(AxisChoice::of(channel_axis));

    let spatial = spatial(shape, frame_axis, channel_axis);
    if (2..=3).contains(&spatial) {
        return Ok(());
    }
    let cause = format!("SLIC needs 2 or 3 spatial axes, and {} has {spatial}", shape_with_names(shape, description));
    Err(Error::input(message!(cause, cure_for_the_count(shape, description, frame_axis.is_some(), spatial))))
}

fn spatial(shape: &[usize], frame_axis: Option<usize>, channel_axis: Option<usize>) -> usize {
    shape.len() - usize::from(frame_axis.is_some()) - usize::from(channel_axis.is_some())
}

/// How many spatial axes the options speak of, if one has a value for each.
fn values_per_axis(options: &Options) -> Option<usize> {
    let lists = [options.size_in_voxels(), options.given_spacing(), options.sigma.as_ref()];
    lists.into_iter().flatten().map(|values| values.0.len()).find(|&len| len > 1)
}

fn shape_with_names(shape: &[usize], description: &Description) -> String {
    let names = description.names().map_or(String::new(), |names| format!(" ({names})"));
    format!("the shape {shape:?}{names}")
}

fn cure_for_the_count(shape: &[usize], description: &Description, has_frames: bool, spatial: usize) -> Message {
    let frames = Remedy::option("frames");
    let channels = Remedy::option("channel_axis");
    let leaves_a_role_open = description.axes.is_empty() || description.axis_of(AxisRole::Other).is_some();
    if has_frames {
        message!(" in each frame; see ", frames, " and ", channels)
    } else if description.axes.first().is_some_and(|first| first.name == "volume") {
        let one = Remedy::option("series");
        let each = Remedy::set("frames", 0);
        message!("; it is a stack of volumes, of which ", one, " chooses one, and ", each, " takes each")
    } else if shape.len() == 4 && leaves_a_role_open {
        message!("; if one of them holds channels, give it with ", channels, ", or if it counts frames, with ", frames)
    } else if spatial < 2 {
        message!("; see ", channels)
    } else {
        message!("; ", frames, " segments each index along an axis by itself")
    }
}

/// Fails if one of the `spatial_axes` is more likely that of channels, and neither the description nor the options as
/// they were `given` say which it is.
pub(super) fn refuse_doubt(
    given: &Options,
    shape: &[usize],
    description: Option<&Description>,
    frame_axis: Option<usize>,
    spatial_axes: &[usize],
) -> Result<()> {
    let bare = Description::default();
    let description = description.unwrap_or(&bare);
    let is_settled = given.channel_axis.is_some()
        || given.mode == Mode::Exact
        || values_per_axis(given) == Some(spatial_axes.len())
        || description.axis_of(AxisRole::Channel).is_some();
    let long_axes = (0..shape.len()).filter(|&axis| Some(axis) != frame_axis && shape[axis] >= FAR_LONGER);
    if is_settled || long_axes.count() < 2 {
        return Ok(());
    }
    // Beside axes that have names, only the last is in doubt: one before y and x is a stack of slices.
    let is_open = |axis: usize| match description.axes.get(axis) {
        None => true,
        Some(described) if described.role != AxisRole::Other || described.step.is_some() => false,
        Some(_) => description.names().is_none() || axis + 1 == shape.len(),
    };
    let Some(&axis) = spatial_axes.iter().find(|&&axis| LIKELY_CHANNELS.contains(&shape[axis]) && is_open(axis)) else {
        return Ok(());
    };
    let guessed_channels = (0..shape.len()).find(|axis| Some(*axis) != frame_axis && !spatial_axes.contains(axis));
    Err(Error::input(message!(
        format!("axis {axis} of {} is too short to be taken for space unasked; ", shape_with_names(shape, description)),
        "give ",
        Remedy::set("channel_axis", axis),
        " if it holds channels, ",
        Remedy::option("frames"),
        " if an axis counts separate images, or ",
        Remedy::set("channel_axis", AxisChoice::of(guessed_channels)),
        " for a volume",
    )))
}
