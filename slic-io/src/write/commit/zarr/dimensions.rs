//! Keeps a store readable for xarray, to which a dimension's name has one length in a group and in all below it.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use serde_json::Value;

use super::examine::Place;
use crate::write::commit::member::Member;
use crate::write::zarr_node::{Node, entries, list, read_json, write_json};

/// How far below a group others are looked at.
const MAX_DEPTH: usize = 8;

/// Renames each dimension of the array in `folder` that has another length in the store: `y` of the array `crop` becomes
/// `crop_y`. The attribute `axes` then has the true names.
pub(super) fn keep_apart(folder: &Path, place: &Place, member: &Member) -> io::Result<()> {
    let [above @ .., parent, array] = place.route.as_slice() else { return Ok(()) };
    let Some(node) = Node::at(folder).filter(|node| node.is_array) else { return Ok(()) };
    let mut known = Dimensions::default();
    let groups = known.add_arrays(&parent.folder, &array.name);
    // Where the others disagree, as the levels of a pyramid do, xarray has never opened the group.
    if known.lengths.values().any(|lengths| lengths.len() > 1) {
        return Ok(());
    }
    for group in groups {
        known.add_all_below(&parent.folder.join(group), MAX_DEPTH);
    }
    for group in above {
        known.add_arrays(&group.folder, "");
    }

    let true_names = member.layout.axis_names();
    let mut names = Vec::new();
    for (true_name, &len) in true_names.iter().zip(&member.layout.shape) {
        let mut name = (*true_name).to_owned();
        while !known.allows(&name, len) || names.contains(&name) {
            name = format!("{}_{name}", array.name);
        }
        names.push(name);
    }
    if dimension_names(&node).eq(names.iter().map(|name| Some(name.as_str()))) {
        return Ok(());
    }
    let file = folder.join(node.version.attributes_file());
    let mut json = read_json(&file)?;
    if json.get("dimension_names").is_some() {
        json["dimension_names"] = names.into();
        json["attributes"]["axes"] = true_names.into();
    } else {
        json["_ARRAY_DIMENSIONS"] = names.into();
        json["axes"] = true_names.into();
    }
    write_json(&file, &json)
}

#[derive(Default)]
struct Dimensions {
    lengths: HashMap<String, BTreeSet<usize>>,
    /// The names of arrays without dimensions. A selection leaves such a one of the coordinate that it has fixed.
    scalars: BTreeSet<String>,
}

impl Dimensions {
    /// Adds those of a group's arrays but the one called `except`, and returns the names of its groups.
    fn add_arrays(&mut self, group: &Path, except: &str) -> Vec<String> {
        let mut groups = Vec::new();
        for name in entries(group).unwrap_or_default().into_iter().filter(|name| name != except) {
            let Some(node) = Node::at(&group.join(&name)) else { continue };
            if !node.is_array {
                groups.push(name);
                continue;
            }
            let shape = node.shape();
            for (dimension, &len) in dimension_names(&node).zip(&shape) {
                if let Some(dimension) = dimension {
                    self.lengths.entry(dimension.to_owned()).or_default().insert(len);
                }
            }
            if shape.is_empty() {
                self.scalars.insert(name);
            }
        }
        groups
    }

    fn add_all_below(&mut self, group: &Path, depth: usize) {
        // A pyramid's levels disagree already, and links may form loops.
        if depth == 0 || group.is_symlink() || Node::at(group).is_some_and(|node| node.levels().len() > 1) {
            return;
        }
        for inner in self.add_arrays(group, "") {
            self.add_all_below(&group.join(inner), depth - 1);
        }
    }

    fn allows(&self, name: &str, len: usize) -> bool {
        !self.scalars.contains(name) && self.lengths.get(name).is_none_or(|lengths| lengths.iter().eq([&len]))
    }
}

fn dimension_names(array: &Node) -> impl Iterator<Item = Option<&str>> {
    list(array.metadata.get("dimension_names").unwrap_or(&array.attributes["_ARRAY_DIMENSIONS"]))
        .iter()
        .map(Value::as_str)
}
