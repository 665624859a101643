//! Lays the files that go with an image on its voxels: by their places, or by their shapes where they have none.

use std::ops::Range;

use slic_host::SlabSource;
use slic_io::{AxisRole, Fit, Grid};

use super::ImageFile;
use crate::error::{Error, Result};
use crate::text::dimensions;

/// Where the labels of an image lie, if these are its axes of channels and of frames.
pub(crate) fn label_grid(image: &Grid, channel_axis: Option<usize>, frame_axis: Option<usize>) -> Grid {
    let mut grid = image.clone();
    for (index, axis) in image.axes().iter().enumerate().filter(|&(index, _)| Some(index) != channel_axis) {
        // A request may take the file's channels for an axis in space, or for frames.
        let has_no_name = axis.name().is_empty() || axis.role() == AxisRole::Channel;
        if Some(index) == frame_axis && has_no_name {
            // With no name, the frames would be written as an axis in space.
            grid = grid.with_axis_name(index, if axis.role() == AxisRole::Time { "t" } else { "frame" });
        } else if axis.role() == AxisRole::Channel {
            grid = grid.with_axis_name(index, "");
        }
    }
    match channel_axis {
        Some(axis) => grid.without_axis(axis),
        None => grid,
    }
}

impl ImageFile {
    /// How this file's label axes lie to `target`.
    pub fn fit(&self, target: &Grid) -> Fit {
        self.label_grid().fit(target)
    }

    /// Narrows the image to a box, which has a range along each label axis.
    pub fn cropped(self, label_box: &[Range<usize>]) -> Result<Self> {
        let ranges = self.with_all_channels(label_box);
        Ok(Self { image: self.image.cropped(&ranges)?, ..self })
    }

    /// Reads the file on the voxels of `target`, which it must cover. It may be turned, cut, or of another resolution.
    pub fn laid_on(self, target: &Grid) -> Result<Self> {
        if self.fit(target) == Fit::Same {
            return Ok(self);
        }
        let image = self.image.aligned(target, self.channel_axis)?;
        let has_channels = self.channel_axis.is_some() && image.shape().len() > target.shape().len();
        let channel_axis = image.named_axes().iter().position(|axis| axis.role() == AxisRole::Channel);
        Ok(Self { image, channel_axis: channel_axis.filter(|_| has_channels), frame_axis: None, ..self })
    }

    /// As [`laid_on`](Self::laid_on), for a file whose values belong to their own voxels, and cannot be resampled.
    /// `owner` names the file that `target` is from.
    pub fn laid_voxel_for_voxel(self, target: &Grid, owner: &str) -> Result<Self> {
        match self.fit(target) {
            misfit @ (Fit::Resampled | Fit::Elsewhere(_)) => Err(self.misfit(&misfit, target.shape(), owner)),
            _ => self.laid_on(target),
        }
    }

    /// Lays a mask on the labels of `image`, or else on one of its frames. It may be of another resolution.
    pub fn laid_as_the_mask_of(self, image: &Self) -> Result<Self> {
        let all_frames = image.label_grid();
        let one_frame = image.label_frame_axis().map(|axis| all_frames.without_axis(axis));
        let fits: Vec<_> = [&all_frames].into_iter().chain(&one_frame).map(|grid| (grid, self.fit(grid))).collect();
        let usable = fits.iter().filter(|(_, fit)| !matches!(fit, Fit::Elsewhere(_)));
        if let Some((grid, _)) = usable.min_by_key(|(_, fit)| *fit == Fit::Resampled) {
            return self.laid_on(grid);
        }
        // The reason that concerns a grid of the mask's own rank is the telling one.
        let (_, fit) = fits.iter().find(|(grid, _)| grid.shape().len() == self.shape().len()).unwrap_or(&fits[0]);
        let mut owner = image.path.display().to_string();
        if let Some(frame) = &one_frame {
            owner += &format!(", with frames of {}", dimensions(frame.shape()));
        }
        Err(self.misfit(fit, all_frames.shape(), &owner))
    }

    /// The error for a file that does not lie on the voxels, of this `shape`, of the file that `owner` names.
    pub fn misfit(&self, fit: &Fit, shape: &[usize], owner: &str) -> Error {
        let reason = match fit {
            Fit::Elsewhere(reason) => reason,
            _ => "it has another resolution",
        };
        let path = self.path.display();
        Error::input(format!("{path} does not lie on the {} voxels of {owner}: {reason}", dimensions(shape)))
    }
}
