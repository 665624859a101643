//! Finds the images at or below a group.

use std::io;
use std::path::Path;

use super::array;
use super::ome::{self, Pyramid};
use super::tree::{Node, Tree};
use crate::error::invalid;
use crate::read::candidates::{images, only_image};
use crate::read::{Choice, Facts, numeric_key};
use crate::{Dataset, OpenOptions};

const MAX_DEPTH: usize = 8;

pub(super) fn datasets(tree: &Tree, root: &Path, within: &str) -> io::Result<Vec<Dataset>> {
    Ok(Found::below(tree, root, within)?.images())
}

/// The path of the array that `name` stands for, and the pyramid that it is a level of.
pub(super) fn choose(
    tree: &Tree,
    root: &Path,
    name: &str,
    options: &OpenOptions,
    facts: &mut Facts,
) -> io::Result<(String, Option<Pyramid>)> {
    let folder = root.join(name);
    if !tree.is_node(&folder) {
        return Err(invalid(format!("there is no array or group /{name}")));
    }
    let node = tree.node(&folder)?;
    if node.is_array() {
        let Some((pyramid, level)) = Pyramid::above(tree, &folder) else { return Ok((name.to_owned(), None)) };
        if options.level.is_some_and(|asked| asked != level) {
            return Err(invalid(format!("this array is level {level}; name its group to choose another")));
        }
        facts.level = Choice { index: level, count: pyramid.levels().len() };
        return Ok((name.to_owned(), Some(pyramid)));
    }
    let mut found = Found::below(tree, root, name)?;
    let is_collection =
        ome::is_collection(&node.attributes) || Pyramid::all(&folder, &node.attributes).next().is_some();
    if found.pyramids.is_empty() || !is_collection {
        let only = only_image(&found.images())?.trim_matches('/').to_owned();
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
    if tree.is_node(&root.join(&group).join("labels")) {
        facts.notes.push(format!("the image also has labels, below {}", join(&group, "labels")).into());
    }
    Ok((join(&group, levels[facts.level.index]), Some(pyramid)))
}

fn join(group: &str, name: &str) -> String {
    format!("{group}/{name}").trim_matches('/').to_owned()
}

/// What lies at or below a group. The search ends at a pyramid.
struct Found<'a> {
    tree: &'a Tree,
    root: &'a Path,
    arrays: Vec<Dataset>,
    /// Each with the path of its group.
    pyramids: Vec<(String, Pyramid)>,
}

impl<'a> Found<'a> {
    fn below(tree: &'a Tree, root: &'a Path, name: &str) -> io::Result<Self> {
        let mut found = Self { tree, root, arrays: Vec::new(), pyramids: Vec::new() };
        found.add(name, 0)?;
        Ok(found)
    }

    fn add(&mut self, name: &str, depth: usize) -> io::Result<()> {
        let folder = self.root.join(name);
        let node = self.tree.node(&folder)?;
        if node.is_array() {
            self.arrays.extend(dataset(name, &node));
            return Ok(());
        }
        let known = self.pyramids.len();
        self.pyramids.extend(Pyramid::all(&folder, &node.attributes).map(|pyramid| (name.to_owned(), pyramid)));
        if self.pyramids.len() > known || depth > MAX_DEPTH || (depth > 0 && self.tree.is_link(&folder)) {
            return Ok(());
        }
        for member in self.tree.names(&folder, &node)? {
            // A killed job may have left its temporary.
            if !member.starts_with(".slic-") && self.tree.is_node(&folder.join(&member)) {
                self.add(&join(name, &member), depth + 1)?;
            }
        }
        Ok(())
    }

    /// The images, each pyramid under its group's name and with the shape of its first level.
    fn images(&self) -> Vec<Dataset> {
        let finest = |(group, pyramid): &(String, Pyramid)| {
            dataset(group, &self.tree.node(&self.root.join(join(group, pyramid.levels()[0]))).ok()?)
        };
        images(self.arrays.iter().cloned().chain(self.pyramids.iter().filter_map(finest)).collect())
    }
}

fn dataset(name: &str, array: &Node) -> Option<Dataset> {
    let shape = array::lengths(&array.metadata["shape"])?;
    let (dtype, _) = array::sample_type(&array.metadata).ok()?;
    Some(Dataset { name: format!("/{name}"), shape, dtype })
}
