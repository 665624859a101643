//! Axis names and voxel size, by the conventions of h5py, ilastik, Fiji, Data Exchange and NeXus. An attribute that
//! cannot be read counts as absent.

use rust_hdf5::{H5Attribute, H5Dataset, H5File};

use crate::VoxelSize;
use crate::metadata::axis_letters;

/// The longest NeXus axis whose coordinates are read.
const MAX_COORDINATES: usize = 1 << 20;

/// The axis letters, which are empty if the file gives none, and the voxel size.
pub(super) fn axes(file: &H5File, dataset: &H5Dataset, name: &str, shape: &[usize]) -> (String, Option<VoxelSize>) {
    let group = name.rsplit_once('/').map_or("", |(group, _)| group);
    let nexus = file.root_group().group(group).ok().and_then(|group| names(group.attr("axes").ok()?));
    let own = ["DIMENSION_LABELS", "axes"].map(|key| names(dataset.attr(key).ok()?));
    let all = own.into_iter().chain([ilastik(dataset), nexus]).flatten();
    let names = all.map(|names| spelled_out(names, shape.len())).find(|names| names.len() == shape.len());
    let names = names.unwrap_or_default();
    let letters = axis_letters(&names);

    let spatial = names.iter().zip(shape).zip(letters.chars()).filter(|(_, letter)| *letter != 'C');
    let steps = spatial.map(|((name, &len), _)| coordinate_step(&file.dataset(&format!("{group}/{name}")).ok()?, len));
    let lengths = |key| numbers(&dataset.attr(key).ok()?);
    let voxel_size = lengths("voxel_size").and_then(|lengths| VoxelSize::new(&lengths, unit(dataset).as_deref()));
    let voxel_size = voxel_size.or_else(|| {
        // Fiji gives three lengths for a 2D image too.
        let lengths = lengths("element_size_um")?;
        let rank = shape.len() - letters.matches('C').count();
        VoxelSize::new(&lengths[lengths.len().saturating_sub(rank)..], Some("µm"))
    });
    (letters.clone(), voxel_size.or_else(|| VoxelSize::from_steps(steps)))
}

/// The attributes that are text.
pub(super) fn texts(dataset: &H5Dataset) -> Vec<(String, String)> {
    let text = |key: String| dataset.attr(&key).ok()?.read_string().ok().map(|text| (key, text));
    dataset.attr_names().unwrap_or_default().into_iter().filter_map(text).collect()
}

/// Names given as an array of strings, or as one string such as `theta:y:x`.
fn names(attribute: H5Attribute) -> Option<Vec<String>> {
    let strings = attribute.read_strings_lossy().ok()?;
    Some(strings.iter().flat_map(|text| text.split([':', ','])).map(str::to_owned).collect())
}

/// Splits a single name such as `zyx` into its letters.
fn spelled_out(names: Vec<String>, rank: usize) -> Vec<String> {
    match names.as_slice() {
        [only] if only.len() == rank => only.chars().map(String::from).collect(),
        _ => names,
    }
}

fn ilastik(dataset: &H5Dataset) -> Option<Vec<String>> {
    let tags: serde_json::Value = serde_json::from_str(&dataset.attr("axistags").ok()?.read_string().ok()?).ok()?;
    tags["axes"].as_array()?.iter().map(|axis| Some(axis["key"].as_str()?.to_owned())).collect()
}

fn numbers(attribute: &H5Attribute) -> Option<Vec<f64>> {
    attribute.read_numeric_as().or_else(|_| attribute.read_numeric_as().map(to_floats)).ok()
}

/// The library does not read integers as floats.
fn to_floats(integers: Vec<i64>) -> Vec<f64> {
    integers.into_iter().map(|integer| integer as f64).collect()
}

fn unit(dataset: &H5Dataset) -> Option<String> {
    ["unit", "units"].into_iter().find_map(|key| dataset.attr(key).ok()?.read_string().ok())
}

/// The step and the unit of a NeXus axis of `len` evenly spaced coordinates.
fn coordinate_step(axis: &H5Dataset, len: usize) -> Option<(f64, Option<String>)> {
    if !(2..=MAX_COORDINATES).contains(&len) || axis.shape().ok()? != [len as u64] {
        return None;
    }
    let values = axis.read_numeric_as().or_else(|_| axis.read_numeric_as().map(to_floats)).ok()?;
    let step = (values.last()? - values.first()?) / (len - 1) as f64;
    let is_even = values.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() <= 0.01 * step.abs());
    is_even.then(|| (step.abs(), unit(axis)))
}
