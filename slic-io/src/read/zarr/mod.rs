//! Reads an array of a Zarr store, version 2 or 3, in a folder.

mod array;
mod chunks;
mod ome;

use std::path::Path;
use std::{fs, io};

use array::Array;
use serde_json::Value;

use super::Opened;
use super::candidates::only_image;
use super::detect::is_zarr;
use crate::error::{corrupt, invalid};
use crate::metadata::{axis_letters, text_entries};
use crate::{Format, VoxelSize};

const MAX_DEPTH: usize = 8;

/// A group or an array.
struct Node {
    metadata: Value,
    attributes: Value,
}

impl Node {
    fn read(folder: &Path) -> io::Result<Self> {
        let json = |name| match fs::read(folder.join(name)) {
            Ok(bytes) => parse(&bytes).map_err(|error| corrupt(format!("damaged {name}: {error}"))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Value::Null),
            Err(error) => Err(error),
        };
        Ok(match json("zarr.json")? {
            Value::Null => Self { metadata: json(".zarray")?, attributes: json(".zattrs")? },
            metadata => Self { attributes: metadata["attributes"].clone(), metadata },
        })
    }

    fn is_array(&self) -> bool {
        !self.metadata.is_null() && self.metadata["node_type"] != "group"
    }
}

/// Parses JSON as Python writes it, which puts a bare `NaN` or `Infinity` for such an attribute.
pub(crate) fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).or_else(|error| {
        let text = String::from_utf8_lossy(bytes).into_owned();
        let text = [" NaN", " Infinity", " -Infinity"].iter().fold(text, |text, word| text.replace(word, " null"));
        serde_json::from_str(&text).map_err(|_| error)
    })
}

/// `name` is an array, or a group with one image or an OME-Zarr pyramid in it.
pub(crate) fn open(root: &Path, name: &str) -> io::Result<Opened> {
    let mut name = name.trim_matches('/').to_owned();
    if !is_zarr(&root.join(&name)) {
        return Err(invalid(format!("there is no array or group /{name}")));
    }
    let mut node = Node::read(&root.join(&name))?;
    if !node.is_array() {
        let found = match ome::finest_level(&node.attributes) {
            Some(level) => format!("{name}/{level}"),
            None => {
                let mut found = Vec::new();
                arrays(root, &name, 0, &mut found)?;
                only_image(found)?
            }
        };
        name = found.trim_matches('/').to_owned();
        node = Node::read(&root.join(&name))?;
    }
    let folder = root.join(&name);
    let array = Array::parse(&node.metadata)?;
    let (axes, voxel_size) = ome::axes(&folder, &array.shape).unwrap_or_else(|| {
        let names = node.metadata["dimension_names"].as_array().or(node.attributes["_ARRAY_DIMENSIONS"].as_array());
        let names = names.into_iter().flatten().map(|name| name.as_str().unwrap_or_default());
        (axis_letters(names), VoxelSize::from_json(&node.attributes))
    });
    let (shape, dtype, order) = (array.shape.clone(), array.dtype, array.order.iter().copied().map(Some).collect());
    let image = Opened::new(Format::Zarr, shape, dtype, Box::new(chunks::Chunks::new(folder, array)));
    let dataset = (!name.is_empty()).then(|| format!("/{name}"));
    Ok(Opened { order, dataset, attributes: text_entries(&node.attributes), ..image }.with_axes(&axes, voxel_size))
}

/// Adds the name and shape of each array below the group `name`.
fn arrays(root: &Path, name: &str, depth: usize, found: &mut Vec<(String, Vec<usize>)>) -> io::Result<()> {
    for entry in fs::read_dir(root.join(name))? {
        let entry = entry?;
        let (child, folder) = (format!("{name}/{}", entry.file_name().display()), entry.path());
        let child = child.trim_start_matches('/');
        if is_zarr(&folder) {
            let node = Node::read(&folder)?;
            if node.is_array() {
                found.extend(array::lengths(&node.metadata["shape"]).map(|shape| (format!("/{child}"), shape)));
            } else if depth < MAX_DEPTH && !entry.file_type()?.is_symlink() {
                arrays(root, child, depth + 1, found)?;
            }
        }
    }
    Ok(())
}
