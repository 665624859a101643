//! The `multiscales` attribute of an OME-Zarr group.

use std::path::Path;

use serde_json::Value;

use super::Node;
use crate::VoxelSize;
use crate::metadata::axis_letters;

fn pyramid(attributes: &Value) -> &Value {
    &attributes.get("ome").unwrap_or(attributes)["multiscales"][0]
}

/// The name of the array at full resolution.
pub(super) fn finest_level(attributes: &Value) -> Option<&str> {
    pyramid(attributes)["datasets"][0]["path"].as_str()
}

/// The axis letters and the voxel size of the array in `folder`, if it is a level of its parent's pyramid.
pub(super) fn axes(folder: &Path, shape: &[usize]) -> Option<(String, Option<VoxelSize>)> {
    let folder = std::path::absolute(folder).ok()?;
    let parent = Node::read(folder.parent()?).ok()?;
    let (pyramid, name) = (pyramid(&parent.attributes), folder.file_name()?.to_str()?);
    let level = pyramid["datasets"].as_array()?.iter().find(|level| level["path"] == name)?;
    // The first versions had five fixed axes, and the next a list of plain names.
    let axes = pyramid["axes"].as_array().cloned().unwrap_or_else(|| ["t", "c", "z", "y", "x"].map(Value::from).into());
    let letters = axis_letters(axes.iter().map(|axis| match axis["type"].as_str() {
        Some(kind @ ("channel" | "time")) => kind,
        _ => axis["name"].as_str().or(axis.as_str()).unwrap_or_default(),
    }));
    let scale = |owner: &Value, axis: usize| owner["coordinateTransformations"][0]["scale"][axis].as_f64();
    let spatial = letters
        .chars()
        .zip(shape)
        .enumerate()
        .filter(|(_, (letter, len))| !matches!((letter, len), ('C', _) | ('T', 1)));
    let steps = spatial.map(|(axis, _)| {
        Some((scale(level, axis)? * scale(pyramid, axis).unwrap_or(1.0), axes[axis]["unit"].as_str()))
    });
    let voxel_size = VoxelSize::from_steps(steps);
    Some((letters, voxel_size))
}
