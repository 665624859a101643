//! Reads an array of a Zarr store, version 2 or 3.

mod array;
mod attributes;
mod chunks;
mod ome;
mod search;
mod tree;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use array::Array;
use ome::Pyramid;
use serde_json::Value;
use tree::Tree;
pub use tree::{ByteRange, ZarrStore};

use super::{Facts, Opened};
use crate::metadata::text_entries;
use crate::{Dataset, Format, OpenOptions};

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
    open_in(&Tree::Folder, root, name, options)
}

/// As [`open`], in a store that is not a folder.
pub(crate) fn open_store(store: Arc<dyn ZarrStore>, name: &str, options: &OpenOptions) -> io::Result<Opened> {
    let tree = Tree::of(store);
    let image = open_in(&tree, Path::new(""), name, options);
    tree.check()?;
    super::detect::complete(image?.finish(options.alpha)?, Path::new(""), options)
}

fn open_in(tree: &Tree, root: &Path, name: &str, options: &OpenOptions) -> io::Result<Opened> {
    let mut facts = Facts::default();
    let (name, pyramid) = search::choose(tree, root, name.trim_matches('/'), options, &mut facts)?;
    let folder = root.join(&name);
    let name = name.trim_matches('/');
    let node = tree.node(&folder)?;
    if !node.is_array() {
        return Err(io::Error::new(io::ErrorKind::NotFound, format!("the array /{name} is missing")));
    }
    let mut array = Array::parse(&node.metadata)?;
    let rank = array.shape.len();
    // OME-Zarr 0.2 nested its chunks before Zarr had a key to say so.
    let may_be_nested = node.metadata["zarr_format"] == 2 && node.metadata["dimension_separator"].is_null() && rank > 1;
    if may_be_nested && tree.has_nested_chunks(&folder, rank, pyramid.as_ref().is_some_and(Pyramid::nests_chunks))? {
        array.separator = "/";
    }

    let level = pyramid.as_ref().and_then(|pyramid| pyramid.axes(facts.level.index, rank));
    let axes = level.unwrap_or_else(|| attributes::axes(tree, &folder, &node, &array.shape));
    if let Some(pyramid) = pyramid.as_ref().filter(|_| facts.level.index > 0) {
        facts.whole = pyramid.whole(tree, &array.shape, &axes);
    }
    facts.placement = attributes::on_map(tree, &folder, &node, &axes);
    facts.has_chosen_names = true;
    facts.colour = pyramid.as_ref().map(Pyramid::colour_space);
    facts.channel_names = pyramid.as_ref().map(Pyramid::channel_names).unwrap_or_default();
    facts.dataset = (!name.is_empty()).then(|| format!("/{name}"));
    facts.attributes = text_entries(&node.attributes);
    attributes::packing(&node, pyramid.is_some()).apply(Opened { axes, facts, ..bare(tree, folder, array) })
}

/// The samples of the array in `folder`.
fn bare(tree: &Tree, folder: PathBuf, array: Array) -> Opened {
    let shape = array.shape.clone();
    let dtype = array.dtype;
    let order = array.order.iter().copied().map(Some).collect();
    let store = chunks::Chunks::new(tree.clone(), folder, array);
    Opened { order, ..Opened::new(Format::Zarr, shape, dtype, Box::new(store)) }
}

pub(crate) fn datasets(root: &Path, within: &str) -> io::Result<Vec<Dataset>> {
    search::datasets(&Tree::Folder, root, within.trim_matches('/'))
}
