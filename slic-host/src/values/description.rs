//! What an image says of itself, and which of its axes hold the channels and the frames.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{AxisChoice, AxisDescription, AxisRole, Error, LengthUnit, Remedy, Result, message};

/// What an image says that its channels are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ColourSpace {
    /// Red, green and blue.
    Rgb,
    /// CIE L\*a\*b\* in its own units, with lightness from 0 to 100.
    Lab,
    /// The four inks of print.
    Cmyk,
    /// Measurements that make no colour, such as stains or spectral bands.
    Separate,
}

impl fmt::Display for ColourSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rgb => "RGB",
            Self::Lab => "Lab",
            Self::Cmyk => "CMYK",
            Self::Separate => "separate",
        })
    }
}

/// How a segmentation numbered its labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Labelling {
    /// The labels' axis along which each index has a numbering of its own.
    pub frame_axis: Option<usize>,
    /// The first label. The one before it is the background.
    pub start_label: u32,
}

/// What an image says of itself. A job takes from it the options that were not given; see
/// [`Options::complete`](crate::Options::complete).
///
/// A file brings its own through [`SlabSource::description`](crate::SlabSource::description), and an array gets one from
/// [`Input::described`](crate::Input::described).
///
/// ```
/// use slic_host::{ColourSpace, Description, Input, Options, ndarray::Array4, slic};
///
/// let stains = Array4::from_shape_fn((8, 3, 30, 40), |(z, c, y, x)| (z + c * y + x) as u16);
/// let mut description = Description::named(["z", "c", "y", "x"]);
/// description.colour_space = Some(ColourSpace::Separate);
/// let result = slic(Input::from(&stains).described(description), &Options::new().n_segments(12))?;
/// assert_eq!(result.labels().shape(), [8, 30, 40]);
/// assert!(!result.summary().used_lab());
/// # Ok::<(), slic_host::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Description {
    /// One for each axis, or none at all.
    pub axes: Vec<AxisDescription>,
    /// What the channels are.
    pub colour_space: Option<ColourSpace>,
    /// The value of a missing sample.
    pub nodata: Option<f64>,
    /// How they are numbered, if the samples are a segmentation's labels.
    pub labelling: Option<Labelling>,
}

/// The lengths of a voxel along some axes, in one unit.
pub(crate) struct VoxelLengths {
    pub lengths: Vec<f64>,
    /// `None` if it has no name, or is not a known unit of length.
    pub unit: Option<LengthUnit>,
}

impl Description {
    /// That of an image whose axes have these names, from which their roles follow.
    pub fn named(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let axes = names.into_iter().map(|name| AxisDescription::new(name.as_ref()));
        Self { axes: axes.collect(), ..Self::default() }
    }

    /// The axis that `choice` stands for in an image of this shape.
    ///
    /// # Errors
    /// If the image has no such axis. The message names `option`.
    pub fn find_axis(&self, option: &str, shape: &[usize], choice: &AxisChoice) -> Result<Option<usize>> {
        self.check(shape)?;
        let name = match choice {
            AxisChoice::None => return Ok(None),
            AxisChoice::Index(index) => return axis_index(option, *index, shape).map(Some),
            AxisChoice::Name(name) => name,
        };
        let by_name = self.axes.iter().position(|axis| !name.is_empty() && axis.name.eq_ignore_ascii_case(name));
        let by_role = match name.to_ascii_lowercase().as_str() {
            "t" | "time" => self.axis_of(AxisRole::Time),
            "c" | "channel" => self.axis_of(AxisRole::Channel),
            _ => None,
        };
        if let Some(axis) = by_name.or(by_role) {
            return Ok(Some(axis));
        }
        let allowed = match self.names() {
            Some(names) => format!("one of the axes {names} of shape {shape:?}, by name or by number"),
            None => format!("a number, since the axes of shape {shape:?} have no names"),
        };
        Err(Error::option(option, name, allowed))
    }

    /// The axis that holds the channels: the one `asked` for, or the described one, or else a guess from the shape.
    ///
    /// # Errors
    /// If the image has no such axis.
    pub fn channel_axis(
        &self,
        shape: &[usize],
        asked: Option<&AxisChoice>,
        frame_axis: Option<usize>,
    ) -> Result<Option<usize>> {
        self.check(shape)?;
        if let Some(asked) = asked {
            let axis = self.find_axis("channel_axis", shape, asked)?;
            if axis.is_some() && axis == frame_axis {
                let allowed = message!("another axis than that of ", Remedy::option("frames"));
                return Err(Error::option("channel_axis", asked, allowed));
            }
            return Ok(axis);
        }
        if let Some(described) = self.axis_of(AxisRole::Channel) {
            // Stains may be segmented each by itself.
            return Ok(Some(described).filter(|_| Some(described) != frame_axis));
        }
        let in_frame: Vec<_> = (0..shape.len()).filter(|&axis| Some(axis) != frame_axis).collect();
        let frame_shape: Vec<_> = in_frame.iter().map(|&axis| shape[axis]).collect();
        let is_last = has_channels_last(&frame_shape) && self.last_may_be_channels(&in_frame);
        Ok(in_frame.last().copied().filter(|_| is_last))
    }

    /// The axis of frames: the one `asked` for, or else a time axis that has two or more others beside the channels.
    ///
    /// # Errors
    /// If the image has no such axis.
    pub fn frame_axis(
        &self,
        shape: &[usize],
        asked: Option<&AxisChoice>,
        channel_axis_asked: Option<&AxisChoice>,
    ) -> Result<Option<usize>> {
        if let Some(asked) = asked {
            let axis = self.find_axis("frames", shape, asked)?;
            if axis.is_some() && shape.len() < 3 {
                let allowed = format!("none, since shape {shape:?} would leave frames of one axis");
                return Err(Error::option("frames", asked, allowed));
            }
            return Ok(axis);
        }
        let channel_axis = self.channel_axis(shape, channel_axis_asked, None)?;
        let others = shape.len() - usize::from(channel_axis.is_some());
        Ok(self.axis_of(AxisRole::Time).filter(|&time| others > 2 && Some(time) != channel_axis))
    }

    /// Whether the image's channels, which are so many, make one colour together. A voxel is then missing only where all
    /// of them have the nodata value.
    ///
    /// Three channels that say nothing of themselves are taken for RGB. But an image that has no nodata value either is
    /// as a bare array, in which a value masks in any channel.
    pub fn has_one_colour(&self, channels: usize) -> bool {
        match self.colour_space {
            Some(space) => space != ColourSpace::Separate,
            None => channels == 3 && self.nodata.is_some(),
        }
    }

    /// The first axis that has a role.
    pub(crate) fn axis_of(&self, role: AxisRole) -> Option<usize> {
        self.axes.iter().position(|axis| axis.role == role)
    }

    /// `?, y, x`, if any axis has a name.
    pub(crate) fn names(&self) -> Option<String> {
        let names: Vec<_> = self.axes.iter().map(|axis| if axis.name.is_empty() { "?" } else { &axis.name }).collect();
        self.axes.iter().any(|axis| !axis.name.is_empty()).then(|| names.join(", "))
    }

    /// What the channels along an axis are, unless the description has others in mind.
    pub(crate) fn colour_space_along(&self, channel_axis: Option<usize>) -> Option<ColourSpace> {
        let is_described = self.axes.is_empty() || self.axis_of(AxisRole::Channel) == channel_axis;
        self.colour_space.filter(|_| channel_axis.is_some() && is_described)
    }

    /// The steps of these axes, in the unit of the last. `None` if one has none, or has a unit that will not convert.
    pub(crate) fn voxel_size(&self, axes: &[usize]) -> Option<VoxelLengths> {
        let last = self.axes.get(*axes.last()?)?;
        let known_unit = |axis: &AxisDescription| axis.unit.as_deref().and_then(LengthUnit::named);
        let length = |&axis: &usize| {
            let axis = &self.axes[axis];
            let step = axis.step.map(f64::abs).filter(|step| step.is_normal())?;
            // The step of a time, a wavelength or an angle is no length, even if it has no unit to say so.
            let may_be_space = axis.role == AxisRole::Other && (axis.name.is_empty() || known_unit(axis).is_some());
            if axis.role != AxisRole::Space && !may_be_space {
                return None;
            }
            if axis.unit == last.unit {
                return Some(step);
            }
            Some(step * known_unit(axis)?.micrometres() / known_unit(last)?.micrometres())
        };
        Some(VoxelLengths { lengths: axes.iter().map(length).collect::<Option<_>>()?, unit: known_unit(last) })
    }

    /// An axis that has a name is never given another role, unless it is all that is left beside three in space.
    fn last_may_be_channels(&self, in_frame: &[usize]) -> bool {
        let Some((&last, others)) = in_frame.split_last().filter(|_| !self.axes.is_empty()) else { return true };
        let last = &self.axes[last];
        let is_left_over = others.len() == 3 && others.iter().all(|&axis| self.axes[axis].role == AxisRole::Space);
        last.role == AxisRole::Other && (last.name.is_empty() || is_left_over)
    }

    /// Fails unless it can be that of an image of this shape.
    pub(crate) fn check(&self, shape: &[usize]) -> Result<()> {
        if self.axes.is_empty() || self.axes.len() == shape.len() {
            return Ok(());
        }
        Err(Error::input(format!("the description has {} axes, but the image has shape {shape:?}", self.axes.len())))
    }
}

/// Whether a bare image of this shape is taken to have its channels last: (H, W, 3), or any of four axes.
pub(crate) fn has_channels_last(shape: &[usize]) -> bool {
    matches!(shape, [_, _, 3] | [_, _, _, _])
}

/// The axis that an option's `index` stands for, which counts from the end if it is negative.
pub(crate) fn axis_index(option: &str, index: isize, shape: &[usize]) -> Result<usize> {
    let rank = shape.len().cast_signed();
    if !(-rank..rank).contains(&index) {
        return Err(Error::option(option, index, format!("from -{rank} to {} for shape {shape:?}", rank - 1)));
    }
    Ok(index.rem_euclid(rank).cast_unsigned())
}
