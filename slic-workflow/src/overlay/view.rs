//! What a picture shows, and the planes that this comes to.

use std::str::FromStr;

use serde::Deserialize;
use slic_host::{Remedy, message};
use slic_io::VoxelSize;

use super::plane::{Plane, Scale};
use crate::error::{Error, Result};
use crate::image::LabelAxes;
use crate::values::{deserialize_by_text, deserialize_list};

/// The most that the voxel size stretches an axis. A ratio beyond it is a mistake in the metadata.
const MAX_STRETCH: f64 = 100.0;

deserialize_by_text!(Position);

/// What a picture shows. The default is the boundaries, on an image or on the three slices through a volume's middle.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct View {
    /// The slices of a volume: one across its first axis, the three through a voxel, or any whose axes are named.
    #[serde(deserialize_with = "deserialize_list")]
    pub slice: Vec<Position>,
    /// The frame, along the axis of frames or the one named. The default is the first.
    pub frame: Option<Position>,
    /// How much to enlarge the picture, from 0.0001 to 100. Boundaries stay one pixel wide.
    pub zoom: Option<f64>,
    /// What to draw.
    #[serde(deserialize_with = "deserialize_list")]
    pub draw: Vec<Layer>,
}

/// Something to draw on an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layer {
    /// A line between segments.
    Boundaries,
    /// Each segment in its mean colour.
    Means,
    /// A tint for each label, with the image showing through.
    Classes,
}

impl FromStr for Layer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "boundaries" => Ok(Self::Boundaries),
            "means" => Ok(Self::Means),
            "classes" => Ok(Self::Classes),
            _ => Err(Error::option("expected boundaries, means or classes")),
        }
    }
}

/// An index along an axis. It parses from `40` or `z=40`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// The axis's name or its number among the labels' axes, unless it is the usual one.
    pub axis: Option<String>,
    /// It counts from the end if it is negative.
    pub index: isize,
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (axis, index) = match text.rsplit_once('=') {
            Some((axis, index)) => (Some(axis.trim().to_owned()), index),
            None => (None, text),
        };
        let index = index.trim().parse().map_err(|_| Error::option("expected an index, such as 40 or z=40"))?;
        Ok(Self { axis, index })
    }
}

/// What is known of the labels' axes beyond what the image says.
pub(crate) struct Hints<'a> {
    /// A voxel's lengths, with or without one for the frames.
    pub spacing: Option<&'a [f64]>,
    /// The axis whose indices were segmented each by itself.
    pub frame_axis: Option<usize>,
}

/// An axis, and an index along it.
pub(crate) type Cut = (usize, usize);

impl View {
    pub(crate) fn draws(&self, layer: Layer) -> bool {
        self.draw.contains(&layer) || (self.draw.is_empty() && layer == Layer::Boundaries)
    }

    /// The planes to show, from left to right.
    pub(super) fn planes(&self, axes: &LabelAxes, hints: &Hints<'_>) -> Result<Vec<Plane>> {
        let zoom = self.zoom.unwrap_or(1.0);
        if !(1e-4..=100.0).contains(&zoom) {
            let allowed = format!(" is {zoom}, but must be a factor from 0.0001 to 100");
            return Err(Error::option(message!(Remedy::option("zoom"), allowed)));
        }
        let frame = self.frame(axes, hints)?;
        let mut space = axes.all();
        space.retain(|&axis| frame.is_none_or(|(frame_axis, _)| frame_axis != axis));

        let lengths = voxel_lengths(axes, hints, &space);
        let shortest = lengths.iter().copied().fold(f64::INFINITY, f64::min);
        let scale = |place: usize| {
            let stretch = (lengths[place] / shortest).min(MAX_STRETCH);
            Scale::new(axes.shape[space[place]], zoom * stretch)
        };
        let plane = |slice: Option<Cut>| {
            let is_shown = |&place: &usize| slice.is_none_or(|(axis, _)| axis != space[place]);
            let shown: Vec<_> = (0..space.len()).filter(is_shown).map(scale).collect();
            Plane::new(frame.into_iter().chain(slice).collect(), shown[0], shown[1])
        };
        Ok(self.slices(axes, &space)?.into_iter().map(plane).collect())
    }

    /// The frame, if the labels have frames.
    fn frame(&self, axes: &LabelAxes, hints: &Hints<'_>) -> Result<Option<Cut>> {
        let all = axes.all();
        let usual = hints.frame_axis.or(axes.time()).unwrap_or(0);
        match &self.frame {
            None => Ok((hints.frame_axis.is_some() || all.len() > 3).then_some((usual, 0))),
            Some(_) if all.len() < 3 => {
                Err(axes.wrong(message!(Remedy::option("frame"), " needs labels with more than two axes")))
            }
            Some(frame) => frame.locate(axes, "frame", usual, &all).map(Some),
        }
    }

    /// The slices across the axes in `space`. An image has one that is `None`.
    fn slices(&self, axes: &LabelAxes, space: &[usize]) -> Result<Vec<Option<Cut>>> {
        let wrong = |cause: &str| Err(axes.wrong(message!(Remedy::option("slice"), cause)));
        if space.len() == 2 {
            return if self.slice.is_empty() {
                Ok(vec![None])
            } else {
                wrong(" needs a volume, and what is shown has two axes")
            };
        }
        if self.slice.is_empty() {
            return Ok(space.iter().map(|&axis| Some((axis, axes.shape[axis] / 2))).collect());
        }
        let unnamed = self.slice.iter().filter(|slice| slice.axis.is_none()).count();
        let are_in_order = unnamed == self.slice.len() && matches!(unnamed, 1 | 3);
        if unnamed > 0 && !are_in_order {
            return wrong(" takes one index, three, or names such as z=10,z=20");
        }
        let slices = self.slice.iter().zip(space.iter().cycle());
        slices.map(|(slice, &usual)| slice.locate(axes, "slice", usual, space).map(Some)).collect()
    }
}

/// A voxel's length along each axis in `space`.
fn voxel_lengths(axes: &LabelAxes, hints: &Hints<'_>, space: &[usize]) -> Vec<f64> {
    match hints.spacing {
        Some(given) if given.len() == axes.shape.len() => space.iter().map(|&axis| given[axis]).collect(),
        Some(given) if given.len() == space.len() => given.to_vec(),
        _ => match VoxelSize::of(space.iter().map(|&axis| &axes.named[axis])) {
            Some(size) => size.lengths().to_vec(),
            None => vec![1.0; space.len()],
        },
    }
}

impl Position {
    /// The axis, which is one of `among`, and the index from its start.
    pub(crate) fn locate(&self, axes: &LabelAxes, option: &'static str, usual: usize, among: &[usize]) -> Result<Cut> {
        let wrong = |cause: String| axes.wrong(message!(Remedy::option(option), cause));
        let axis = match &self.axis {
            None => usual,
            Some(name) => axes.find(name, among).ok_or_else(|| wrong(format!(" cannot use axis {name}")))?,
        };
        let len = axes.shape[axis];
        let index = if self.index < 0 { len.checked_add_signed(self.index) } else { Some(self.index.unsigned_abs()) };
        match index.filter(|&index| index < len) {
            Some(index) => Ok((axis, index)),
            None => Err(wrong(format!(" {} is not from 0 to {} along axis {axis}", self.index, len - 1))),
        }
    }
}
