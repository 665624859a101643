//! Turns an image's voxel size into the spacing and the segment size, in voxels.

use crate::values::VoxelLengths;
use crate::{
    Description, Error, LengthUnit, Message, Mode, Options, PerAxis, Remedy, Result, SegmentSize, Spacing, message,
};

/// No instrument's voxels are longer than this many times their width. A header that says so is wrong.
const MOST_RATIO: f64 = 1e6;

/// A frame's spatial axes in an image.
pub(super) struct Space<'a> {
    pub description: Option<&'a Description>,
    pub axes: &'a [usize],
    /// The length of the part that is segmented along each of the image's axes.
    pub shape: &'a [usize],
}

/// What the voxel size did to the options.
#[derive(Default)]
pub(super) struct Outcome {
    /// The voxel size in its own unit, if it became the spacing.
    pub voxel_size: Option<Vec<f64>>,
    pub note: Option<Message>,
}

impl Space<'_> {
    /// The voxel's lengths. An axis of one voxel needs none of its own, and then has the least of the others.
    fn voxel(&self) -> Option<VoxelLengths> {
        let description = self.description?;
        description.voxel_size(self.axes).or_else(|| {
            let long_axes: Vec<_> = self.axes.iter().copied().filter(|&axis| self.shape[axis] > 1).collect();
            let voxel = description.voxel_size(&long_axes)?;
            let least = least(voxel.lengths.iter().copied());
            let length = |axis| long_axes.iter().position(|long| long == axis).map_or(least, |at| voxel.lengths[at]);
            Some(VoxelLengths { lengths: self.axes.iter().map(length).collect(), unit: voxel.unit })
        })
    }

    /// Each length as a multiple of the finest. It is 1 along an axis of one voxel.
    fn ratios(&self, lengths: &[f64]) -> Vec<f64> {
        let each = || self.axes.iter().zip(lengths).map(|(&axis, &length)| (self.shape[axis] > 1).then_some(length));
        let finest = least(each().flatten());
        each().map(|length| length.map_or(1.0, |length| rounded(length / finest))).collect()
    }

    /// Completes the spacing and the segment size.
    pub fn complete(&self, options: &mut Options) -> Result<Outcome> {
        let voxel = self.voxel();
        let has_one_size_in_voxels =
            options.segment_size.as_ref().is_some_and(|size| size.unit.is_none() && size.lengths.0.len() == 1);
        if let Some(size) = &options.segment_size
            && let Some(unit) = size.unit
        {
            options.segment_size = Some(in_voxels(size, unit, voxel.as_ref())?.into());
        }

        // A record holds the file's voxel size as numbers, and must repeat its job.
        let restates_it =
            voxel.as_ref().zip(options.given_spacing()).is_some_and(|(voxel, given)| voxel.lengths == given.0);
        let is_asked = options.spacing == Some(Spacing::File) || restates_it;
        let is_default = options.spacing.is_none() && options.mode != Mode::Exact;
        let voxel = match voxel {
            Some(voxel) if is_asked || is_default => voxel,
            None if is_asked => {
                let asked = Remedy::set("spacing", Spacing::File);
                return Err(Error::input(message!("the image has no voxel size for ", asked, "; give numbers")));
            }
            _ => return Ok(Outcome::default()),
        };
        if options.mode == Mode::Exact {
            options.spacing = Some(voxel.lengths.clone().into());
            return Ok(Outcome { voxel_size: Some(voxel.lengths), note: None });
        }
        let ratios = self.ratios(&voxel.lengths);
        if ratios.iter().all(|&ratio| ratio == 1.0) || ratios.iter().any(|&ratio| ratio > MOST_RATIO) {
            options.spacing = Some(Spacing::None);
            return Ok(Outcome { voxel_size: is_asked.then_some(voxel.lengths), note: None });
        }

        if let Some(size) = options.segment_size.as_mut().filter(|_| has_one_size_in_voxels) {
            let along_the_finest = size.lengths.0[0];
            size.lengths.0 = ratios.iter().map(|ratio| (along_the_finest / ratio).max(1.0)).collect();
        }
        let proportions: Vec<_> = ratios.iter().map(f64::to_string).collect();
        let note = message!(
            format!("segments follow the voxels' proportions, {}; ", proportions.join(" : ")),
            Remedy::set("spacing", Spacing::None),
            " takes voxels for cubes",
        );
        options.spacing = Some(ratios.into());
        options.follows_voxel_size = true;
        Ok(Outcome { voxel_size: Some(voxel.lengths), note: is_default.then_some(note) })
    }
}

/// The voxels along each axis of a size that has a unit.
fn in_voxels(size: &SegmentSize, unit: LengthUnit, voxel: Option<&VoxelLengths>) -> Result<Vec<f64>> {
    let Some(VoxelLengths { lengths: steps, unit: Some(voxel_unit) }) = voxel else {
        let allowed = "in voxels, since the image has no voxel size in a unit of length";
        return Err(Error::option("segment_size", size, allowed));
    };
    let lengths = &size.lengths.0;
    if ![1, steps.len()].contains(&lengths.len()) {
        let allowed = format!("one value, or one for each of the {} spatial axes", steps.len());
        return Err(Error::option("segment_size", size, allowed));
    }
    let to_voxel_unit = unit.micrometres() / voxel_unit.micrometres();
    let voxels = steps.iter().zip(lengths.iter().cycle()).map(|(step, length)| rounded(length * to_voxel_unit / step));
    if voxels.clone().all(|voxels| voxels < 1.0) {
        let steps = PerAxis(steps.iter().copied().map(rounded).collect());
        return Err(Error::option(
            "segment_size",
            size,
            format!("at least one voxel, whose size is {steps}{voxel_unit}"),
        ));
    }
    // A slice may be thicker than a segment is long.
    Ok(voxels.map(|voxels| voxels.max(1.0)).collect())
}

fn least(lengths: impl Iterator<Item = f64>) -> f64 {
    lengths.fold(f64::INFINITY, f64::min)
}

/// A number to four digits. Files hold voxel sizes as `f32`, as text or as fractions, and in any unit, so further
/// digits would only make one image's labels differ from format to format.
fn rounded(number: f64) -> f64 {
    format!("{number:.3e}").parse().unwrap_or(number)
}
