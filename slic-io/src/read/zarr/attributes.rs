//! What attributes say of an array, by the conventions of xarray, GDAL and ilastik.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::array::{Array, list};
use super::bare;
use super::tree::{Node, Tree};
use crate::axes::set_voxel_size;
use crate::metadata::ilastik_names;
use crate::read::coordinates;
use crate::read::packing::{Attributes, Numbers, Packing};
use crate::{NamedAxis, Pixels, Placement, VoxelSize, scalar};

const MAX_COORDINATE_CHUNK_BYTES: u64 = 16 << 20;

impl Attributes for Node {
    fn numbers(&self, key: &str) -> Option<Numbers> {
        let value = self.attributes.get(key)?;
        let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        Some(Numbers {
            values: all.iter().map(number).collect::<Option<_>>()?,
            are_floats: all.iter().any(Value::is_f64),
        })
    }

    fn text(&self, key: &str) -> Option<String> {
        let value = self.attributes.get(key)?;
        value.as_str().map(str::to_owned).or(value.as_bool().map(|flag| flag.to_string()))
    }
}

/// A number, its text, or the eight bytes of a float in base64, as xarray has `_FillValue` in version 3.
fn number(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    text.parse().ok().or_else(|| Some(f64::from_le_bytes(BASE64_STANDARD.decode(text).ok()?.try_into().ok()?)))
}

pub(super) fn packing(node: &Node, is_level: bool) -> Packing {
    let mut packing = Packing::of(node);
    // In version 2, xarray and GDAL keep it as the fill value, which for other writers is a zero that means nothing.
    let is_theirs = !is_level && node.metadata["zarr_format"] == 2 && node.attributes["_ARRAY_DIMENSIONS"].is_array();
    let is_packed = node.number("scale_factor").or(node.number("add_offset")).is_some();
    packing
        .missing
        .extend(number(&node.metadata["fill_value"]).filter(|&fill| is_theirs && (fill != 0.0 || is_packed)));
    packing
}

/// The axes of an array that is no level of a pyramid.
pub(super) fn axes(
    tree: &Tree,
    folder: &Path,
    Node { metadata, attributes }: &Node,
    shape: &[usize],
) -> Vec<NamedAxis> {
    let rank = shape.len();
    // Our own output keeps its names under `axes` where a group's other arrays have given them other lengths.
    let listed = [&attributes["axes"]].into_iter().filter(|axes| list(axes).iter().all(Value::is_string));
    let lists = listed.chain([&metadata["dimension_names"], &attributes["_ARRAY_DIMENSIONS"]]);
    let names =
        |list: &Value| Some(list.as_array()?.iter().map(|name| name.as_str().unwrap_or_default().into()).collect());
    let mut all = lists.map(names).chain([attributes["axistags"].as_str().and_then(ilastik_names)]).flatten();
    let names = all.find(|names| names.len() == rank).unwrap_or_else(|| vec![String::new(); rank]);
    let axis = |(name, &len): (&String, _)| measured(tree, folder, name, len).unwrap_or_else(|| NamedAxis::new(name));
    let mut axes: Vec<_> = names.iter().zip(shape).map(axis).collect();
    if let Some(size) = VoxelSize::from_json(attributes) {
        set_voxel_size(&mut axes, &size);
    }
    axes
}

/// The place on a map, if the array has a coordinate system or runs along longitude and latitude.
pub(super) fn on_map(tree: &Tree, folder: &Path, node: &Node, axes: &[NamedAxis]) -> Option<Placement> {
    let of_gdal = node.attributes["_CRS"]["wkt"].as_str().map(str::to_owned);
    let of_cf = || coordinates::system(node, |name| Some(sibling(tree, folder, name)?.1));
    coordinates::on_map(axes, of_gdal.or_else(of_cf))
}

/// The array `name` in the group of the array in `folder`.
fn sibling(tree: &Tree, folder: &Path, name: &str) -> Option<(PathBuf, Node)> {
    let group = tree.rooted(folder)?.parent().filter(|group| tree.is_node(group))?.to_owned();
    let folder = group.join(Path::new(name).file_name()?);
    let node = tree.node(&folder).ok().filter(Node::is_array)?;
    Some((folder, node))
}

/// The axis `name`, of `len` samples, with the coordinates that xarray keeps beside the array in `folder`.
fn measured(tree: &Tree, folder: &Path, name: &str, len: usize) -> Option<NamedAxis> {
    let (folder, node) = sibling(tree, folder, name)?;
    let array = Array::parse(&node.metadata).ok().filter(|array| coordinates::suits(&array.shape, len))?;
    let values = Some(bare(tree, folder, array)).filter(|values| values.block_bytes() <= MAX_COORDINATE_CHUNK_BYTES)?;
    let values = Pixels::read(&values).map_err(|error| tree.fail(error)).ok()?;
    let dtype = values.dtype();
    let numbers: Vec<_> = values.as_bytes().chunks_exact(dtype.size()).map(|bytes| scalar::get(dtype, bytes)).collect();
    Some(coordinates::measured(&NamedAxis::new(name), len, &numbers, &node))
}
