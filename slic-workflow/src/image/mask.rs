//! The voxels that are segmented: those inside a mask file, an alpha band and an internal mask, as far as there are any.

use std::ops::Range;

use ndarray::{ArrayD, Axis};
use slic_host::{Input, SlabSource};

use super::{Computed, ImageFile, whole};
use crate::error::Result;

/// One mask or more, each of the labels' shape or of one frame's.
pub(crate) struct Mask {
    pub files: Vec<ImageFile>,
    /// The labels' axis of frames.
    frame_axis: Option<usize>,
}

/// What the engine reads of a [`Mask`].
pub(crate) enum MaskSamples<'a> {
    Plain(&'a mut ImageFile),
    Joined(Computed<'a, u8>),
}

impl MaskSamples<'_> {
    pub fn input(&mut self) -> Result<Input<'_>> {
        match self {
            Self::Plain(file) => file.samples(),
            Self::Joined(source) => Ok(Input::from_source(source)),
        }
    }
}

impl Mask {
    /// `None` if there are no files.
    pub fn new(files: Vec<ImageFile>, frame_axis: Option<usize>) -> Option<Self> {
        (!files.is_empty()).then_some(Self { files, frame_axis })
    }

    /// That of all the frames, unless every file is for one.
    fn shape(&self) -> Vec<usize> {
        let shapes = self.files.iter().map(|file| file.shape());
        shapes.max_by_key(|shape| shape.len()).unwrap_or_default().to_vec()
    }

    pub fn samples(&mut self) -> MaskSamples<'_> {
        if matches!(&self.files[..], [only] if !only.may_have_missing_but_zero()) {
            return MaskSamples::Plain(&mut self.files[0]);
        }
        let memory = self.files.iter().map(ImageFile::memory_with_mask).sum();
        let shape = self.shape();
        MaskSamples::Joined(Computed::new(shape, memory, |piece| Ok(self.read(piece)?.into_iter().collect())))
    }

    /// The whole mask, as 0 and 1.
    pub fn read_all(&mut self) -> Result<ArrayD<u8>> {
        self.read(&whole(&self.shape()))
    }

    /// 1 for the voxels of a box that are inside every file, and otherwise 0. A missing voxel is outside.
    fn read(&mut self, ranges: &[Range<usize>]) -> Result<ArrayD<u8>> {
        let mut inside = ArrayD::ones(ranges.iter().map(Range::len).collect::<Vec<_>>());
        for file in &mut self.files {
            let lacking_axis = self.frame_axis.filter(|_| file.shape().len() < ranges.len());
            let mut own_box = ranges.to_vec();
            if let Some(axis) = lacking_axis {
                own_box.remove(axis);
            }
            let mut samples = file.read_filled(&own_box, 0.0)?.index_axis_move(Axis(own_box.len()), 0);
            if let Some(axis) = lacking_axis {
                samples.insert_axis_inplace(Axis(axis));
            }
            inside.zip_mut_with(&samples, |inside, &sample| *inside &= u8::from(sample != 0.0));
        }
        Ok(inside)
    }
}
