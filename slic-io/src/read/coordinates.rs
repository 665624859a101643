//! The coordinates that NeXus, netCDF and xarray keep in an array for each axis.

use crate::NamedAxis;

/// The longest axis whose coordinates are read.
const MAX_COORDINATES: usize = 1 << 20;

/// Whether an array of `shape` can be the coordinates of `len` samples, or of their edges.
pub(super) fn suits(shape: &[usize], len: usize) -> bool {
    (2..=MAX_COORDINATES).contains(&len) && (shape == [len] || shape == [len + 1])
}

/// `axis`, of `len` samples, with the origin and the step of `values` if they are evenly spaced.
pub(super) fn measured(axis: &NamedAxis, len: usize, values: &[f64], unit: Option<&str>) -> NamedAxis {
    let axis = axis.clone().measured(values, unit);
    let are_edges = values.len() > len;
    if are_edges { axis.sampled(0.5, 1.0) } else { axis }
}
