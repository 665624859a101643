//! A picture of labels that exist already.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use slic_host::regions::Background;
use slic_host::{AxisChoice, Message, Nodata, PerAxis, Remedy, SlabSource, Spacing, message};
use slic_io::Commit;

use crate::error::{Error, Result};
use crate::labels::{IdRule, Pair, PairRequest};
use crate::outputs::{PICTURE_FORMATS, check_format, guard, require, unless_changed};
use crate::overlay::{Backdrop, Hints, Picture, View};
use crate::report::{plain_report, texts};
use crate::session::{Session, Workbench};
use crate::values::{Reading, deserialize_flat};

/// A request to draw labels or classes on their image, for [`Session::overlay`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Overlay {
    /// The image.
    pub input: PathBuf,
    /// Its labels, from any program. They may be for a part of it, or for a level.
    pub labels: PathBuf,
    /// The picture: a `.png` or a `.tif`.
    pub output: PathBuf,
    /// What it shows.
    pub view: View,
    /// The label to dim, and to leave out of the contrast. The default is that of masked voxels, if the labels record one.
    pub background: Option<Background>,
    /// A voxel's lengths. The default is the spacing that the labels were made with, or else the voxel size.
    pub spacing: Option<Spacing>,
    /// The image's axis of channels. The default is the file's, or else one that the labels lack.
    pub channel_axis: Option<AxisChoice>,
    /// The value of the image's missing samples, in place of the file's. With `none`, no file has any.
    pub nodata: Option<Nodata>,
    /// Which part of the image's file is read. The default level is that of the labels.
    #[serde(flatten, deserialize_with = "deserialize_flat")]
    pub reading: Reading,
}

impl Overlay {
    /// A request for the boundaries.
    pub fn new(input: impl Into<PathBuf>, labels: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self { input: input.into(), labels: labels.into(), output: output.into(), ..Self::default() }
    }

    /// A voxel's lengths, if anything but the image's own steps decides them.
    fn voxel_lengths(&self, pair: &Pair) -> Result<Option<Vec<f64>>> {
        let rank = pair.labels.shape().len();
        let lengths = match &self.spacing {
            Some(Spacing::None) => vec![1.0; rank],
            Some(Spacing::File) => pair.image.required_voxel_size()?,
            Some(Spacing::Lengths(PerAxis(lengths))) => lengths.clone(),
            None => {
                let of_labels = pair.labels.voxel_size().filter(|_| pair.image.voxel_size().is_none());
                return Ok(pair.record.spacing.clone().or(of_labels.map(|size| size.lengths().to_vec())));
            }
        };
        let are_positive = lengths.iter().all(|length| length.is_normal() && *length > 0.0);
        if !are_positive || !((rank - 1).max(2)..=rank).contains(&lengths.len()) {
            let takes = format!(" takes a positive length for each of the labels' {rank} axes");
            return Err(Error::option(message!(Remedy::option("spacing"), takes)));
        }
        Ok(Some(lengths))
    }
}

/// What [`Session::overlay`] drew.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OverlayReport {
    /// The picture's file.
    pub output: String,
    /// Its height in pixels.
    pub height: usize,
    /// Its width in pixels.
    pub width: usize,
    /// See [`Report::notes`](crate::Report::notes).
    #[serde(serialize_with = "texts")]
    pub notes: Vec<Message>,
    /// See [`Report::warnings`](crate::Report::warnings).
    #[serde(serialize_with = "texts")]
    pub warnings: Vec<Message>,
}

plain_report!(OverlayReport);

impl Session<'_> {
    /// Draws labels on their image, or on slices of a volume. It reads only what it shows, and needs no device.
    ///
    /// # Errors
    /// If the request is wrong, a file cannot be read or written, or the labels do not lie on the image.
    pub fn overlay(&mut self, request: &Overlay) -> Result<OverlayReport> {
        require("input", &request.input)?;
        require("labels", &request.labels)?;
        check_format("output", &request.output, &PICTURE_FORMATS, "")?;
        self.run(|bench| overlay(request, bench))
    }
}

fn overlay(request: &Overlay, bench: &Workbench<'_, '_>) -> Result<OverlayReport> {
    let scratch_dir = bench.resources.scratch_dir.as_ref();
    let mut pair = Pair::open(&PairRequest {
        image: &request.input,
        labels: &request.labels,
        reading: request.reading.unpacking_in(scratch_dir),
        channel_axis: request.channel_axis.as_ref(),
        nodata: request.nodata,
    })?;
    let watch = guard([&pair.image, &pair.labels], None, [&request.output])?;
    let spacing = request.voxel_lengths(&pair)?;
    let hints = Hints { spacing: spacing.as_deref(), frame_axis: pair.usual_frames() };

    let keeps_all = request.nodata.filter(|&nodata| nodata == Nodata::None);
    let rule = IdRule::of(&mut pair.labels, request.background, keeps_all, bench.monitor)?;
    let backdrop = match rule.background {
        None => Backdrop::None,
        Some(0) if request.background.is_none() && !pair.record.is_of_a_segmentation() => Backdrop::Plain(0),
        Some(label) => Backdrop::Masked(label),
    };
    let mut picture = Picture::create(&request.output, &pair.image, &request.view, &hints, backdrop)?;
    let (height, width) = picture.size();
    let read = picture.read(&mut pair.labels, rule, bench.monitor);
    let drawn = unless_changed(&watch, read.and_then(|()| picture.draw(&mut pair.image, bench.monitor)))?;
    let mut commit = Commit::new();
    drawn.finish_with(&mut commit)?;
    bench.monitor.commit(commit)?;
    let output = request.output.display().to_string();
    Ok(OverlayReport { output, height, width, notes: pair.notes(), warnings: Vec::new() })
}
