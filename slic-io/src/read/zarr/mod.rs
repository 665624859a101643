//! Reads an array of a Zarr store, version 2 or 3, in a folder.

mod array;
mod chunks;
mod ome;

use std::path::{Path, PathBuf};
use std::{fs, io};

use array::Array;
use ome::Pyramid;
use serde_json::Value;

use super::candidates::{images, only_image};
use super::detect::is_zarr;
use super::{Choice, Facts, Opened, coordinates, numeric_key};
use crate::axes::set_voxel_size;
use crate::error::{corrupt, invalid};
use crate::metadata::{NODATA_KEYS, ilastik_names, text_entries};
use crate::{Dataset, Format, NamedAxis, OpenOptions, Pixels, VoxelSize, scalar};

const MAX_DEPTH: usize = 8;
const MAX_COORDINATE_CHUNK_BYTES: u64 = 16 << 20;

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
        // Between every other pair of quotes lies text, which stays as it is.
        let text = String::from_utf8_lossy(bytes).replace("\\\\", "\\u005c").replace("\\\"", "\\u0022");
        let quoted =
            |part: &str| part.replace("NaN", "\"NaN\"").replace("Infinity", "\"inf\"").replace("-\"inf", "\"-inf");
        let parts =
            text.split('"').enumerate().map(|(index, part)| if index % 2 == 0 { quoted(part) } else { part.into() });
        serde_json::from_str(&parts.collect::<Vec<_>>().join("\"")).map_err(|_| error)
    })
}

/// `name` is an array, a group with one image below it, or a group of OME-Zarr.
pub(crate) fn open(root: &Path, name: &str, options: &OpenOptions) -> io::Result<Opened> {
    let mut facts = Facts::default();
    let (name, pyramid) = choose(root, name.trim_matches('/'), options, &mut facts)?;
    let (folder, name) = (root.join(&name), name.trim_matches('/'));
    let node = Node::read(&folder)?;
    if !node.is_array() {
        return Err(io::Error::new(io::ErrorKind::NotFound, format!("the array /{name} is missing")));
    }
    let array = Array::parse(&node.metadata)?;
    let level = pyramid.as_ref().and_then(|pyramid| pyramid.axes(facts.level.index, array.shape.len()));
    let axes = level.unwrap_or_else(|| own_axes(&node, &folder, &array.shape));
    facts.whole =
        pyramid.as_ref().filter(|_| facts.level.index > 0).and_then(|pyramid| pyramid.whole(&array.shape, &axes));
    facts.has_chosen_names = true;
    facts.colour = pyramid.as_ref().map(Pyramid::colour_space);
    facts.nodata = nodata(&node, pyramid.is_some());
    facts.dataset = (!name.is_empty()).then(|| format!("/{name}"));
    facts.attributes = text_entries(&node.attributes);
    Ok(Opened { axes, facts, ..bare(folder, array) })
}

/// The samples of the array in `folder`.
fn bare(folder: PathBuf, array: Array) -> Opened {
    let shape = array.shape.clone();
    let dtype = array.dtype;
    let order = array.order.iter().copied().map(Some).collect();
    Opened { order, ..Opened::new(Format::Zarr, shape, dtype, Box::new(chunks::Chunks::new(folder, array))) }
}

pub(crate) fn datasets(root: &Path, within: &str) -> io::Result<Vec<Dataset>> {
    let mut found = Found::default();
    found.add(root, within.trim_matches('/'), 0)?;
    Ok(found.images(root))
}

/// The path of the array that `name` stands for, and the pyramid that it is a level of.
fn choose(root: &Path, name: &str, options: &OpenOptions, facts: &mut Facts) -> io::Result<(String, Option<Pyramid>)> {
    if !is_zarr(&root.join(name)) {
        return Err(invalid(format!("there is no array or group /{name}")));
    }
    let node = Node::read(&root.join(name))?;
    if node.is_array() {
        let Some((pyramid, level)) = Pyramid::above(&root.join(name)) else { return Ok((name.to_owned(), None)) };
        if options.level.is_some_and(|asked| asked != level) {
            return Err(invalid(format!("this array is level {level}; name its group to choose another")));
        }
        facts.level = Choice { index: level, count: pyramid.levels().len() };
        return Ok((name.to_owned(), Some(pyramid)));
    }
    let mut found = Found::default();
    found.add(root, name, 0)?;
    let is_collection = ome::is_collection(&node.attributes) || Pyramid::all(root, &node.attributes).next().is_some();
    if found.pyramids.is_empty() || !is_collection {
        let only = only_image(&found.images(root))?.trim_matches('/').to_owned();
        found.pyramids.retain(|(group, _)| *group == only);
        if found.pyramids.is_empty() {
            return Ok((only, None));
        }
    }
    found.pyramids.sort_by_cached_key(|(group, _)| numeric_key(group));
    facts.series = Choice { index: options.series_index(found.pyramids.len())?, count: found.pyramids.len() };
    let (group, pyramid) = found.pyramids.swap_remove(facts.series.index);
    let levels = pyramid.levels();
    facts.level = Choice { index: options.level_index(levels.len())?, count: levels.len() };
    if is_zarr(&root.join(&group).join("labels")) {
        facts.notes.push(format!("the image also has labels, below {}", join(&group, "labels")).into());
    }
    Ok((join(&group, levels[facts.level.index]), Some(pyramid)))
}

fn join(group: &str, name: &str) -> String {
    format!("{group}/{name}").trim_matches('/').to_owned()
}

/// The axes of an array that is no level of a pyramid.
fn own_axes(Node { metadata, attributes }: &Node, folder: &Path, shape: &[usize]) -> Vec<NamedAxis> {
    let rank = shape.len();
    // Our own output keeps its names under `axes` where a group's other arrays have given them other lengths.
    let listed = [&attributes["axes"]].into_iter().filter(|axes| array::list(axes).iter().all(Value::is_string));
    let lists = listed.chain([&metadata["dimension_names"], &attributes["_ARRAY_DIMENSIONS"]]);
    let names =
        |list: &Value| Some(list.as_array()?.iter().map(|name| name.as_str().unwrap_or_default().into()).collect());
    let mut all = lists.map(names).chain([attributes["axistags"].as_str().and_then(ilastik_names)]).flatten();
    let names = all.find(|names| names.len() == rank).unwrap_or_else(|| vec![String::new(); rank]);
    let axis = |(name, &len): (&String, _)| measured(folder, name, len).unwrap_or_else(|| NamedAxis::new(name));
    let mut axes: Vec<_> = names.iter().zip(shape).map(axis).collect();
    VoxelSize::from_json(attributes).iter().for_each(|size| _ = set_voxel_size(&mut axes, size));
    axes
}

/// The axis `name`, of `len` samples, with the coordinates that xarray keeps beside the array in `folder`.
fn measured(folder: &Path, name: &str, len: usize) -> Option<NamedAxis> {
    let group = std::path::absolute(folder).ok()?.parent().filter(|group| is_zarr(group))?.to_owned();
    let folder = group.join(Path::new(name).file_name()?);
    let node = Node::read(&folder).ok()?;
    let array = Array::parse(&node.metadata).ok().filter(|array| coordinates::suits(&array.shape, len))?;
    let values = Some(bare(folder, array)).filter(|values| values.block_bytes() <= MAX_COORDINATE_CHUNK_BYTES)?;
    let values = Pixels::read(&values).ok()?;
    let numbers: Vec<_> =
        values.as_bytes().chunks_exact(values.dtype().size()).map(|bytes| scalar::get(values.dtype(), bytes)).collect();
    Some(coordinates::measured(&NamedAxis::new(name), len, &numbers, node.attributes["units"].as_str()))
}

fn nodata(Node { metadata, attributes }: &Node, is_level: bool) -> Option<f64> {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    // In version 2, xarray and GDAL keep it as the fill value, which for other writers is a zero that means nothing.
    let is_theirs = !is_level && metadata["zarr_format"] == 2 && attributes["_ARRAY_DIMENSIONS"].is_array();
    let fill = number(&metadata["fill_value"]).filter(|&fill| is_theirs && fill != 0.0);
    NODATA_KEYS.iter().find_map(|&key| number(&attributes[key])).or(fill)
}

/// What lies at or below a group. The search ends at a pyramid.
#[derive(Default)]
struct Found {
    arrays: Vec<Dataset>,
    /// Each with the path of its group.
    pyramids: Vec<(String, Pyramid)>,
}

impl Found {
    fn add(&mut self, root: &Path, name: &str, depth: usize) -> io::Result<()> {
        let (folder, known) = (root.join(name), self.pyramids.len());
        let node = Node::read(&folder)?;
        if node.is_array() {
            self.arrays.extend(dataset(name, &node));
            return Ok(());
        }
        self.pyramids.extend(Pyramid::all(&folder, &node.attributes).map(|pyramid| (name.to_owned(), pyramid)));
        if self.pyramids.len() > known || depth > MAX_DEPTH || (depth > 0 && folder.is_symlink()) {
            return Ok(());
        }
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            // A killed job may have left its temporary.
            if is_zarr(&entry.path()) && !entry.file_name().to_string_lossy().starts_with(".slic-") {
                self.add(root, &join(name, &entry.file_name().to_string_lossy()), depth + 1)?;
            }
        }
        Ok(())
    }

    /// The images, each pyramid under its group's name and with the shape of its first level.
    fn images(&self, root: &Path) -> Vec<Dataset> {
        let finest = |(group, pyramid): &(String, Pyramid)| {
            dataset(group, &Node::read(&root.join(join(group, pyramid.levels()[0]))).ok()?)
        };
        images(self.arrays.iter().cloned().chain(self.pyramids.iter().filter_map(finest)).collect())
    }
}

fn dataset(name: &str, array: &Node) -> Option<Dataset> {
    let (shape, (dtype, _)) = (array::lengths(&array.metadata["shape"])?, array::sample_type(&array.metadata).ok()?);
    Some(Dataset { name: format!("/{name}"), shape, dtype })
}
