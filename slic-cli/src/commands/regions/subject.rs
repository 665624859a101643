//! One input, and the files that go with it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use slic_host::regions::RegionOptions;
use slic_io::{AxisRole, VoxelSize};

use super::{Args, features, places};
use crate::args::values::Spacing;
use crate::console::dimensions;
use crate::failure::WrongCall;
use crate::input::Input;
use crate::labels::{self, Background};

/// The value of `--frames`.
#[derive(Clone, Copy)]
pub enum Frames {
    None,
    Time,
    Axis(isize),
}

pub fn frames(text: &str) -> Result<Frames, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "none" => Ok(Frames::None),
        "t" => Ok(Frames::Time),
        index => index.parse().map(Frames::Axis).map_err(|_| "expected an axis such as 0, or t, or none"),
    }
}

pub struct Subject {
    pub input: Input,
    pub labels: Input,
    pub features: Vec<Input>,
    pub scribbles: Option<Input>,
    /// The labels' axis of frames.
    pub frame_axis: Option<usize>,
}

impl Subject {
    /// Reads the headers, and checks them against each other.
    pub fn open(args: &Args, path: &Path, labels: &Path, several: bool) -> Result<Self> {
        let companion = |file: &Path| places::companion(file, path, several);
        let labels = labels::open(&companion(labels)?)?;
        let input = labels::open_image(&labels, path, args.channel_axis, &args.read)?;
        let features = features::open(&args.features, &labels, companion)?;
        let open_scribbles = |path: &Path| -> Result<Input> {
            let scribbles = Input::open_labels(&companion(path)?)?;
            let (found, needed) = (dimensions(scribbles.image.shape()), dimensions(labels.image.shape()));
            ensure!(
                found == needed,
                "{}: it has shape {found}, but the labels have {needed}",
                scribbles.path.display()
            );
            Ok(scribbles)
        };
        let scribbles = args.majority.as_deref().map(open_scribbles).transpose().context("cannot use the scribbles")?;
        let frame_axis = frame_axis(args.frames, &input, &labels)?;
        Ok(Self { input, labels, features, scribbles, frame_axis })
    }

    pub fn files(&self) -> impl Iterator<Item = &Input> {
        [&self.input, &self.labels].into_iter().chain(&self.features).chain(&self.scribbles)
    }

    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut Input> {
        [&mut self.input, &mut self.labels].into_iter().chain(&mut self.features).chain(&mut self.scribbles)
    }

    pub fn options(&self, spacing: Option<&Spacing>, Background(background): Background) -> Result<RegionOptions> {
        let options = background.map_or(RegionOptions::new().no_background(), |id| RegionOptions::new().background(id));
        let of_a_frame = self.frame_axis.and_then(|frames| {
            let mut axes = self.input.axes();
            axes.remove(frames);
            VoxelSize::of(&axes)
        });
        let options = match (spacing, &of_a_frame) {
            (Some(Spacing::File), Some(size)) => options.spacing(size.lengths()),
            (Some(spacing), _) => options.spacing(spacing.of(&self.input)?),
            (None, _) => options,
        };
        Ok(options.frames(self.frame_axis.map(|axis| axis as isize)))
    }
}

/// The one asked for, or the one that `segment` took, or else the time axis beside three in space.
fn frame_axis(asked: Option<Frames>, input: &Input, labels: &Input) -> Result<Option<usize>> {
    let (shape, rank) = (input.image.shape(), labels.image.shape().len());
    let time =
        [input, labels].into_iter().find_map(|file| file.axes().iter().position(|axis| axis.role() == AxisRole::Time));
    let wrong = |why: &str| {
        let (path, axes) = (input.path.display(), input.image.axes());
        WrongCall(format!("{path}: {why}; its axes are {axes}, and its shape is {}", dimensions(shape)))
    };
    let axis = match asked {
        None => labels::recorded(labels, "frames").filter(|&axis| axis < rank).or(time.filter(|_| rank == 4)),
        Some(Frames::None) => None,
        Some(Frames::Time) => Some(time.ok_or_else(|| wrong("--frames t needs a time axis"))?),
        Some(Frames::Axis(index)) => {
            let axis = if index < 0 { shape.len().checked_add_signed(index) } else { Some(index as usize) };
            let axis = axis.filter(|&axis| axis < shape.len() && Some(axis) != input.channel_axis);
            let axis =
                axis.ok_or_else(|| wrong(&format!("--frames {index} is out of range, or the channels' axis")))?;
            Some(axis - usize::from(input.channel_axis.is_some_and(|channels| channels < axis)))
        }
    };
    match (rank, axis) {
        (2, Some(_)) => bail!(wrong("--frames would leave each frame one axis")),
        (4, None) => bail!(wrong("labels with four axes need --frames")),
        _ => Ok(axis),
    }
}
