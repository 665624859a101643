//! The coordinates that NeXus, netCDF and xarray keep in an array for each axis, and the map that they may be on.

use super::packing::{Attributes, Line};
use crate::{NamedAxis, Placement};

/// The longest axis whose coordinates are read.
const MAX_COORDINATES: usize = 1 << 20;

/// Whether an array of `shape` can be the coordinates of `len` samples, or of their edges.
pub(super) fn suits(shape: &[usize], len: usize) -> bool {
    (2..=MAX_COORDINATES).contains(&len) && (shape == [len] || shape == [len + 1])
}

/// `axis`, of `len` samples, with the origin and the step of an array of coordinates, if they are evenly spaced.
pub(super) fn measured(axis: &NamedAxis, len: usize, numbers: &[f64], attributes: &impl Attributes) -> NamedAxis {
    let line = Line::new(attributes.number("scale_factor"), attributes.number("add_offset"));
    let values: Vec<_> = numbers.iter().map(|&number| line.at(number)).collect();
    let unit = attributes.text("unit").or_else(|| attributes.text("units"));
    let axis = axis.clone().measured(&values, unit.as_deref());
    let are_edges = values.len() > len;
    if are_edges { axis.sampled(0.5, 1.0) } else { axis }
}

/// The coordinate system that an array's `grid_mapping` leads to. It is empty if that has no well-known text.
pub(super) fn system<A: Attributes>(array: &impl Attributes, variable: impl Fn(&str) -> Option<A>) -> Option<String> {
    // rioxarray may leave the variable only among the coordinates.
    let listed = array.text("coordinates").filter(|names| names.split(' ').any(|name| name == "spatial_ref"));
    let name = array.text("grid_mapping").or(listed.map(|_| "spatial_ref".into()))?;
    let mapping = variable(name.split(':').next()?.trim())?;
    Some(["crs_wkt", "spatial_ref"].into_iter().find_map(|key| mapping.text(key)).unwrap_or_default())
}

/// The place on a map, if there is a coordinate system or the axes are longitude and latitude.
pub(super) fn on_map(axes: &[NamedAxis], system: Option<String>) -> Option<Placement> {
    let is_longitude =
        |axis: &NamedAxis| axis.name().to_lowercase().starts_with("lon") || axis.unit() == Some("degrees_east");
    let system = system.or(axes.iter().any(is_longitude).then(String::new))?;
    Placement::of_map_coordinates(axes, &system)
}
