//! Options that the engine has completed for one image.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use slic_host::blocks::Arrangement;
use slic_workflow::Reading;

use crate::description::{Described, Ends, Grid, ends_of};
use crate::errors::Result;
use crate::options::Options;
use crate::summary::fields;

#[pyclass(frozen, module = "slic_rs._native")]
pub struct Completed {
    completed: slic_host::Completed,
    image_shape: Vec<usize>,
}

impl Completed {
    fn arranged(&self, mask_shape: Option<&[usize]>) -> Result<Arrangement> {
        Ok(Arrangement::new(&self.completed.options, &self.image_shape, mask_shape)?)
    }

    /// The options for one frame of the part that is wanted, with any channels last.
    pub fn for_one_frame(&self) -> Result<slic_host::Options> {
        Ok(self.arranged(None)?.options)
    }
}

#[pymethods]
impl Completed {
    #[new]
    fn new(options: &Options, image_shape: Vec<usize>, description: Option<Described>) -> Result<Self> {
        let description = description.map(|described| described.for_engine());
        let completed = options.options.complete(&image_shape, description.as_ref())?;
        Ok(Self { completed, image_shape })
    }

    #[getter]
    fn channel_axis(&self) -> Option<usize> {
        self.completed.channel_axis
    }

    #[getter]
    fn frame_axis(&self) -> Option<usize> {
        self.completed.frame_axis
    }

    #[getter]
    fn label_shape(&self) -> &[usize] {
        &self.completed.label_shape
    }

    /// The labels' axis of frames, and their first label.
    #[getter]
    fn labelling(&self) -> (Option<usize>, u32) {
        let labelling = self.completed.labelling();
        (labelling.frame_axis, labelling.start_label)
    }

    /// Along each axis of the labels.
    #[getter]
    fn crop(&self) -> Option<Ends> {
        self.completed.crop.as_deref().map(ends_of)
    }

    /// What is kept of the image, of its channels, and of a mask of this shape.
    fn arrangement<'py>(&self, py: Python<'py>, mask_shape: Option<Vec<usize>>) -> Result<Bound<'py, PyDict>> {
        let found = self.arranged(mask_shape.as_deref())?;
        let mask_ends = found.mask_ranges.as_deref().map(ends_of);
        Ok(fields!(py, ends: ends_of(&found.ranges), picks: found.picks, mask_ends: mask_ends))
    }

    /// The options for the part that is wanted, with any frames first and any channels last.
    fn for_whole_frames(&self) -> Result<Options> {
        let frames = self.completed.frame_axis.map(|_| 0);
        Ok(self.for_one_frame()?.frames(frames).into())
    }

    /// Where the labels of an image on this grid lie.
    fn label_grid(&self, image: &Grid) -> Grid {
        Grid(slic_workflow::grid_with_spacing(&image.0, &self.completed))
    }

    /// The attribute `slic_options`, for files that were read in this way.
    fn record(&self, paths: Vec<PathBuf>, series: Option<usize>, level: Option<usize>, alpha: Option<&str>) -> String {
        let mut reading = Reading::default();
        reading.add_channel = paths.into_iter().skip(1).collect();
        reading.series = series;
        reading.level = level;
        reading.alpha = alpha.and_then(|alpha| alpha.parse().ok());
        slic_workflow::record(&self.completed, &reading).to_string()
    }
}
