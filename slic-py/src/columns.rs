//! The columns of a table of regions that follow from what a file says.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use slic_workflow::PlacedRegions;

use crate::description::Grid;
use crate::regions::{List, RegionOptions};

/// The columns in the grid's coordinates and unit, with their names. There are none if it has no place or voxel size.
#[pyfunction]
pub fn placed_columns<'py>(
    grid: &Grid,
    frame_axis: Option<usize>,
    options: &RegionOptions,
    frame_offsets: Vec<usize>,
    sizes: PyReadonlyArray1<'py, u64>,
    centroids: PyReadonlyArray2<'py, f64>,
    faces: Option<PyReadonlyArray2<'py, u64>>,
) -> Vec<(String, List<'py, f64>)> {
    let Some(placed) = PlacedRegions::new(&grid.0, frame_axis, options.0.spacing.as_ref()) else { return Vec::new() };
    let faces = faces.as_ref().map(PyReadonlyArray2::as_array);
    let columns = placed.columns(&frame_offsets, sizes.as_array(), centroids.as_array(), faces);
    let rows = 0..sizes.as_array().len();
    columns
        .into_iter()
        .map(|(name, value_of)| (name, PyArray1::from_iter(sizes.py(), rows.clone().map(value_of))))
        .collect()
}

/// What the columns of each of `count` channels end in, if they have these names.
#[pyfunction]
pub fn channel_suffixes(names: Vec<String>, count: usize) -> Vec<String> {
    slic_workflow::channel_suffixes(&names, count)
}
