//! What arrays say of themselves. `slic_rs/_description.py` holds it, so that it can be pickled.

use std::ops::Range;

use pyo3::prelude::*;
use slic_host::{AxisRole, Labelling};
use slic_io::{Fit, NamedAxis};

use crate::errors::{Result, bad_input};
use crate::options::Argument;

/// Each start and stop.
pub type Ends = Vec<(usize, usize)>;

pub fn ends_of(ranges: &[Range<usize>]) -> Ends {
    ranges.iter().map(|range| (range.start, range.end)).collect()
}

pub fn ranges_of(ends: &[(usize, usize)]) -> Vec<Range<usize>> {
    ends.iter().map(|&(start, stop)| start..stop).collect()
}

/// Python's `Description`.
#[derive(FromPyObject)]
pub struct Described {
    pub grid: Option<Grid>,
    colour_space: Option<String>,
    pub nodata: Option<f64>,
    labelling: Option<(Option<usize>, u32)>,
    pub record: Option<String>,
}

/// The fields of Python's `Description`, in their order.
pub type DescribedFields = (Grid, Option<String>, Option<f64>, Option<(Option<usize>, u32)>, Option<String>);

impl Described {
    pub fn fields_of(image: &slic_io::Image) -> DescribedFields {
        let colour_space = image.colour_space().map(|colour| colour.to_string().to_lowercase());
        let record = slic_workflow::Record::of(image);
        let labelling = image.description().labelling.map(|labelling| (record.frames, labelling.start_label));
        // The record may name the axis of frames, which Python counts.
        let options = image.attribute("slic_options").and_then(|text| serde_json::from_str(text).ok());
        let options = options.map(|mut options: serde_json::Map<_, _>| {
            options.insert("frames".into(), record.frames.into());
            serde_json::Value::from(options).to_string()
        });
        (Grid(image.grid().clone()), colour_space, image.nodata(), labelling, options)
    }

    pub fn for_engine(&self) -> slic_host::Description {
        let mut description = self.grid.as_ref().map(|Grid(grid)| grid.description()).unwrap_or_default();
        description.colour_space = self.colour_space.clone().and_then(|name| serde_json::from_value(name.into()).ok());
        description.nodata = self.nodata;
        description.labelling = self.labelling.map(|(frame_axis, start_label)| Labelling { frame_axis, start_label });
        description
    }
}

/// An array's axis of channels, by the engine's rule: the one `asked` for, or the described one, or else a guess.
#[pyfunction]
pub fn channel_axis(
    description: Option<Described>,
    shape: Vec<usize>,
    asked: Option<&Bound<'_, PyAny>>,
) -> Result<Option<usize>> {
    let asked = asked.map(|value| Argument { name: "channel_axis", value }.parse("an axis or its name")).transpose()?;
    let description = description.map(|described| described.for_engine()).unwrap_or_default();
    Ok(description.channel_axis(&shape, asked.as_ref(), None)?)
}

/// An array's shape, its axes and its place.
#[pyclass(frozen, from_py_object, module = "slic_rs._native")]
#[derive(Clone)]
pub struct Grid(pub slic_io::Grid);

/// A name, any coordinates, and their unit.
type Axis = (String, Option<Vec<f64>>, Option<String>);

impl Grid {
    fn check_axis(&self, axis: usize) -> Result<()> {
        let shape = self.0.shape();
        if axis < shape.len() { Ok(()) } else { bad_input(format!("the shape {shape:?} has no axis {axis}")) }
    }
}

#[pymethods]
impl Grid {
    /// For pickle.
    #[new]
    fn new(json: &str) -> Result<Self> {
        serde_json::from_str(json).map(Self).or_else(|error| bad_input(format!("a pickled grid is damaged: {error}")))
    }

    fn __getnewargs__(&self) -> (String,) {
        (serde_json::to_string(&self.0).expect("a grid has only text as keys"),)
    }

    /// That of an array that says nothing of itself.
    #[staticmethod]
    fn bare(shape: Vec<usize>) -> Self {
        Self(slic_io::Grid::new(&shape, vec![NamedAxis::default(); shape.len()]))
    }

    /// `system` is a coordinate reference system, as WKT.
    #[staticmethod]
    fn of_axes(shape: Vec<usize>, axes: Vec<Axis>, system: Option<&str>) -> Result<Self> {
        if axes.len() != shape.len() {
            return bad_input(format!("the shape {shape:?} does not have {} axes", axes.len()));
        }
        let named = |(name, coordinates, unit): Axis| match coordinates {
            Some(coordinates) => NamedAxis::new(&name).measured(&coordinates, unit.as_deref()),
            None => NamedAxis::new(&name),
        };
        let grid = slic_io::Grid::new(&shape, axes.into_iter().map(named).collect());
        Ok(Self(match system {
            Some(system) => grid.with_crs(system),
            None => grid,
        }))
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The axis that is named as channels.
    #[getter]
    fn channel_axis(&self) -> Option<usize> {
        self.0.axes().iter().position(|axis| axis.role() == AxisRole::Channel)
    }

    fn without_axis(&self, axis: usize) -> Result<Self> {
        self.check_axis(axis)?;
        Ok(Self(self.0.without_axis(axis)))
    }

    /// The grid of the voxels, if this axis holds the channels. Any other that is named as channels loses its name.
    fn without_channels(&self, axis: Option<usize>) -> Result<Self> {
        let mut grid = match axis {
            Some(axis) => self.without_axis(axis)?,
            None => self.clone(),
        };
        while let Some(named) = grid.channel_axis() {
            grid = Self(grid.0.with_axis_name(named, ""));
        }
        Ok(grid)
    }

    /// The steps along the axes of one frame, if all that are longer than 1 have one. The others get 1.
    fn voxel_size(&self, frame_axis: Option<usize>) -> Option<Vec<f64>> {
        let shape = self.0.shape();
        let in_frame = (0..shape.len()).filter(|&axis| Some(axis) != frame_axis);
        let long_axes = in_frame.clone().filter(|&axis| shape[axis] > 1).map(|axis| &self.0.axes()[axis]);
        let size = slic_io::VoxelSize::of(long_axes)?;
        let mut lengths = size.lengths().iter().copied();
        in_frame.map(|axis| if shape[axis] > 1 { lengths.next() } else { Some(1.0) }).collect()
    }

    fn cropped(&self, ends: Ends) -> Result<Self> {
        if ends.len() != self.0.shape().len() {
            return bad_input(format!("{ends:?} is no box of the shape {:?}", self.0.shape()));
        }
        Ok(Self(self.0.cropped(&ranges_of(&ends))))
    }

    /// X, Y and Z of the first voxel, and what a step along each axis adds to them, if it has a place or a voxel size.
    fn affine(&self, frame_axis: Option<usize>) -> Option<([f64; 3], Vec<[f64; 3]>)> {
        self.0.world(frame_axis).map(|world| (world.affine.origin, world.affine.steps))
    }

    /// How this grid lies to `target`; the box of it that is the target, if that is a part; and why it is not, if so.
    fn fit(&self, target: &Self) -> (&'static str, Option<Ends>, Option<String>) {
        match self.0.fit(&target.0) {
            Fit::Same => ("same", None, None),
            Fit::Turned => ("turned", None, None),
            Fit::Contains { ranges } => ("contains", Some(ends_of(&ranges)), None),
            Fit::Elsewhere(reason) => ("elsewhere", None, Some(reason)),
            _ => ("resampled", None, Some("it has another resolution".into())),
        }
    }
}
