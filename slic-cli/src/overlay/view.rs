//! The flags that say what a picture shows, and the planes that they come to.

use anyhow::{Result, bail};
use slic_io::VoxelSize;

use super::plane::{Plane, Scale};
use crate::input::Input;
use crate::label_axes::LabelAxes;

/// The most that the voxel size stretches an axis. A ratio beyond it is a mistake in the metadata.
const MAX_STRETCH: f64 = 100.0;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Picture")]
pub struct ViewArgs {
    /// The slices of a volume to show: one across its first axis, the three through a voxel, or named ones such as
    /// y=80,y=90 [default: the three through its middle]
    #[arg(long = "slice", value_name = "Z|Z,Y,X|AXIS=N,...", value_parser = position, value_delimiter = ',')]
    #[arg(allow_hyphen_values = true)]
    slices: Vec<Position>,

    /// The frame to show, along the axis of time or the one named, such as t=5 or 0=5 [default: the first]
    #[arg(long, value_name = "N|AXIS=N", value_parser = position, allow_hyphen_values = true)]
    frame: Option<Position>,

    /// Enlarge the picture, or shrink it with a factor below 1. Boundaries stay one pixel wide [default: 1]
    #[arg(long, value_name = "F", value_parser = zoom, allow_hyphen_values = true)]
    zoom: Option<f64>,

    /// What to draw, such as means or classes,boundaries [default: boundaries]
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    draw: Vec<Layer>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Layer {
    /// A line between segments
    Boundaries,
    /// Each segment in its mean colour
    Means,
    /// A tint for each label, with the image showing through
    Classes,
}

/// An index, along an axis that may be named.
#[derive(Clone)]
struct Position {
    axis: Option<String>,
    index: isize,
}

fn position(text: &str) -> Result<Position, &'static str> {
    let (axis, index) = text.rsplit_once('=').map_or((None, text), |(axis, index)| (Some(axis.trim().into()), index));
    Ok(Position { axis, index: index.trim().parse().map_err(|_| "expected an index, such as 40 or z=40")? })
}

fn zoom(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|zoom| (1e-4..=100.0).contains(zoom)).ok_or("expected a factor from 0.0001 to 100")
}

/// What is known of the labels' axes beyond what the input says.
#[derive(Default)]
pub struct Hints<'a> {
    /// A voxel's lengths, with or without one for the frames.
    pub spacing: Option<&'a [f64]>,
    /// The axis whose indices were segmented each by itself.
    pub frame_axis: Option<usize>,
}

impl ViewArgs {
    pub fn is_given(&self) -> bool {
        !self.slices.is_empty() || self.frame.is_some() || self.zoom.is_some() || !self.draw.is_empty()
    }

    pub fn draws(&self, layer: Layer) -> bool {
        self.draw.contains(&layer) || (self.draw.is_empty() && layer == Layer::Boundaries)
    }

    /// The planes to show, from left to right.
    pub fn planes(&self, input: &Input, hints: &Hints<'_>) -> Result<Vec<Plane>> {
        let axes = LabelAxes::of(input);
        let frame = self.frame(&axes, hints)?;
        let space: Vec<_> = (0..axes.shape.len()).filter(|&axis| frame.is_none_or(|frame| frame.0 != axis)).collect();

        let file = VoxelSize::of(space.iter().map(|&axis| &axes.named[axis]));
        let lengths = match hints.spacing {
            Some(given) if given.len() == axes.shape.len() => space.iter().map(|&axis| given[axis]).collect(),
            Some(given) if given.len() == space.len() => given.to_vec(),
            _ => file.map_or(vec![1.0; space.len()], |size| size.lengths().to_vec()),
        };
        let shortest = lengths.iter().copied().fold(f64::INFINITY, f64::min);
        let scale = |(&axis, length): (&usize, &f64)| {
            (axis, Scale::new(axes.shape[axis], self.zoom.unwrap_or(1.0) * (length / shortest).min(MAX_STRETCH)))
        };
        let scales: Vec<_> = space.iter().zip(&lengths).map(scale).collect();

        let plane = |slice: Option<(usize, usize)>| {
            let shown: Vec<_> = scales.iter().filter(|(axis, _)| slice.is_none_or(|slice| slice.0 != *axis)).collect();
            Plane::new(frame.into_iter().chain(slice).collect(), shown[0].1, shown[1].1)
        };
        Ok(self.slices(&axes, &space)?.into_iter().map(plane).collect())
    }

    /// The axis and the index of the frame, if the labels have frames.
    fn frame(&self, axes: &LabelAxes, hints: &Hints<'_>) -> Result<Option<(usize, usize)>> {
        let (all, usual) = (axes.all(), hints.frame_axis.or(axes.time()).unwrap_or(0));
        match &self.frame {
            None => Ok((hints.frame_axis.is_some() || all.len() > 3).then_some((usual, 0))),
            Some(_) if all.len() < 3 => bail!(axes.wrong("--frame needs labels with more than two axes")),
            Some(frame) => frame.locate(axes, "--frame", usual, &all).map(Some),
        }
    }

    /// The axis and the index of each slice. An image has one that is `None`.
    fn slices(&self, axes: &LabelAxes, space: &[usize]) -> Result<Vec<Option<(usize, usize)>>> {
        let unnamed = self.slices.iter().filter(|slice| slice.axis.is_none()).count();
        match (space.len(), self.slices.len(), unnamed) {
            (2, 0, _) => Ok(vec![None]),
            (2, ..) => bail!(axes.wrong("--slice needs a volume, and what is shown has two axes")),
            (_, 0, _) => Ok(space.iter().map(|&axis| Some((axis, axes.shape[axis] / 2))).collect()),
            (_, _, 0) | (_, 1, 1) | (_, 3, 3) => {
                let slices = self.slices.iter().zip(space.iter().cycle());
                slices.map(|(slice, &usual)| slice.locate(axes, "--slice", usual, space).map(Some)).collect()
            }
            _ => bail!(axes.wrong("--slice takes one index, three, or names such as z=10,z=20")),
        }
    }
}

impl Position {
    /// The axis, which is one of `among`, and the index. A negative index counts from the end.
    fn locate(&self, axes: &LabelAxes, flag: &str, usual: usize, among: &[usize]) -> Result<(usize, usize)> {
        let axis = match &self.axis {
            None => usual,
            Some(name) => {
                axes.find(name, among).ok_or_else(|| axes.wrong(&format!("{flag} cannot use axis {name}")))?
            }
        };
        let (Position { index, .. }, len) = (self, axes.shape[axis]);
        let found = if *index < 0 { len.checked_add_signed(*index) } else { Some(index.unsigned_abs()) };
        let outside = || axes.wrong(&format!("{flag} {index} is not from 0 to {} along axis {axis}", len - 1));
        Ok((axis, found.filter(|&index| index < len).ok_or_else(outside)?))
    }
}
