//! Whether an array can be written to a Zarr store without loss, and where in the store it goes.

use std::io;
use std::path::{Path, PathBuf};

use super::edits::{Catalogue, ListLabels};
use crate::error::invalid;
use crate::identity::follow_links;
use crate::write::commit::member::{Member, Origin, needs_overwrite};
use crate::write::commit::refusal;
use crate::write::commit::rename::Examined;
use crate::write::ome_zarr::MARK;
use crate::write::zarr_node::{Node, Version, entries, read_json};

/// The memory for each byte of consolidated metadata that is parsed. JSON without indents took 17.
const BYTES_PER_CATALOGUE_BYTE: u64 = 24;

/// Where in a store an array goes.
pub(in crate::write::commit) struct Place {
    /// What is made or replaced: the array, or the first of its groups that does not exist.
    pub target: PathBuf,
    pub(super) examined: Examined,
    /// The parts of the array's name that follow the target's.
    pub(super) below_target: Vec<String>,
    /// From the outermost group to the array, whether or not they exist yet.
    pub(super) route: Vec<Step>,
    /// Those on the route that are still to be made groups.
    pub(super) empty_folders: Vec<PathBuf>,
    pub(super) version: Version,
    /// The group of a pyramid that lists the array that is replaced, and the path by which it does.
    pub(super) level_of: Option<(PathBuf, String)>,
}

/// A group or an array.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Step {
    /// Its name in the group before it.
    pub name: String,
    /// Where it is, after any link.
    pub folder: PathBuf,
}

/// The route to `folder` from the outermost group that it really lies in. A store may itself be in another.
pub(super) fn route_to(folder: &Path) -> Vec<Step> {
    let groups = folder.ancestors().skip(1).take_while(|group| Node::group_at(group).is_some());
    let step = |folder: &Path| Step {
        name: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        folder: folder.to_owned(),
    };
    let mut route: Vec<_> = [folder].into_iter().chain(groups).map(step).collect();
    route.reverse();
    route
}

/// Fails if putting the array in the store at `root` would lose other data.
pub(in crate::write::commit) fn examine(root: &Path, member: &Member) -> io::Result<Place> {
    let mut route = route_to(root);
    let mut version = root.parent().and_then(Node::group_at).map_or(Version::V3, |group| group.version);
    let mut empty_folders = Vec::new();
    let mut target = root.to_owned();
    let mut examined = Examined::now(&target)?;
    let mut depth = 0;
    while depth < member.name.len() && examined.exists() {
        // A job that makes a group of an empty folder adds the metadata first, so the folder is listed before that is read.
        let is_empty = is_empty_folder(&target);
        match Node::at(&target) {
            Some(node) if !node.is_array => version = node.version,
            None if is_empty => empty_folders.push(target.clone()),
            node => {
                let name = if depth == 0 { "it".into() } else { format!("/{}", member.name[..depth].join("/")) };
                let is = if node.is_some() { "an array" } else { "not a Zarr group" };
                return Err(invalid(format!("{name} is {is}, so nothing can be added within it")));
            }
        }
        target = follow_links(&target.join(&member.name[depth]))?;
        examined = Examined::now(&target)?;
        route.push(Step { name: member.name[depth].clone(), folder: target.clone() });
        depth += 1;
    }
    let below_target = member.name[depth..].to_vec();
    let mut folder = target.clone();
    for name in &below_target {
        folder.push(name);
        route.push(Step { name: name.clone(), folder: folder.clone() });
    }
    let mut place = Place { target, examined, below_target, route, empty_folders, version, level_of: None };
    if place.examined.exists() {
        let outcome = place.examine_replaced(member);
        // Another job may have replaced it while it was being read.
        if outcome.is_err() {
            place.examined.check(&place.target)?;
        }
        outcome?;
    }
    Ok(place)
}

fn is_empty_folder(path: &Path) -> bool {
    let Ok(mut found) = path.read_dir() else { return false };
    found.all(|entry| entry.is_ok_and(|entry| entry.file_name().as_encoded_bytes().starts_with(b".")))
}

impl Place {
    /// Fails if `member` may not take the place of what is at the target.
    fn examine_replaced(&mut self, member: &Member) -> io::Result<()> {
        let Some(node) = Node::at(&self.target) else {
            return Err(refusal("it exists and is not a Zarr array, so it is not replaced"));
        };
        let pyramid = self.pyramid();
        if !member.overwrite {
            check_is_ours(&self.target, &node, member)?;
        }
        let Some((group, above, level)) = pyramid else { return Ok(()) };
        if !member.overwrite {
            return Err(needs_overwrite("it is a level of an OME-Zarr image; name another array", "that level"));
        }
        // What is said of a lone level is as true of another array of its shape.
        if above.levels().len() > 1 || node.shape() != member.layout.shape {
            self.level_of = Some((group, level));
        }
        Ok(())
    }

    /// The group that lists the target as a level, and the path by which it does.
    fn pyramid(&self) -> Option<(PathBuf, Node, String)> {
        (1..self.route.len()).rev().find_map(|below| {
            let group = &self.route[below - 1].folder;
            let level = joined(&self.route[below..]);
            let node = Node::group_at(group).filter(|node| node.levels().contains(&level.as_str()))?;
            Some((group.clone(), node, level))
        })
    }

    /// Fails if metadata that must be brought up to date cannot be. Returns the memory that doing so will take.
    pub(in crate::write::commit) fn check_metadata(&self) -> io::Result<u64> {
        if let Some((group, _)) = &self.level_of {
            read_json(&group.join(self.version.attributes_file()))?;
        }
        if let Some(listing) = ListLabels::of(self) {
            listing.check()?;
        }
        let mut most_bytes = 0;
        for catalogue in Catalogue::all_above(self) {
            most_bytes = most_bytes.max(catalogue.check()?);
        }
        Ok(most_bytes * BYTES_PER_CATALOGUE_BYTE)
    }
}

/// The path that these steps make.
pub(super) fn joined(steps: &[Step]) -> String {
    steps.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join("/")
}

/// Fails unless `folder` has only what this crate wrote and `member` may replace.
fn check_is_ours(folder: &Path, node: &Node, member: &Member) -> io::Result<()> {
    let everything = "it and all that it holds";
    let origin = if node.is_array {
        if let Some(name) = entries(folder)?.into_iter().find(|name| !belongs_to_array(name)) {
            return Err(needs_overwrite(format!("the array's folder also holds {name}; move that"), everything));
        }
        node.origin(folder)
    } else {
        let cause = if node.ome().get("image-label").is_some() {
            "it holds labels that are not an earlier result; choose another name"
        } else if node.levels().is_empty() {
            "it is a Zarr group; name an array in it, such as store.zarr:/labels"
        } else {
            "it is an OME-Zarr image; name labels in it, such as image.ome.zarr:/labels/NAME"
        };
        pyramid_origin(folder, node)?.ok_or_else(|| needs_overwrite(cause, everything))?
    };
    if member.may_replace(origin) {
        return Ok(());
    }
    Err(needs_overwrite("it holds an array that is not an earlier result; choose another name", "that array"))
}

/// The origin of a pyramid that this crate wrote, if the group holds nothing else.
fn pyramid_origin(folder: &Path, group: &Node) -> io::Result<Option<Origin>> {
    if group.attributes[MARK.0] != MARK.1 {
        return Ok(None);
    }
    let mut origin = None;
    for name in entries(folder)?.into_iter().filter(|name| name != "zarr.json") {
        let level = folder.join(&name);
        let Some(node) = Node::at(&level).filter(|_| group.levels().contains(&name.as_str())) else { return Ok(None) };
        if !entries(&level)?.iter().all(|name| belongs_to_array(name)) {
            return Ok(None);
        }
        origin = match node.origin(&level) {
            Origin::Foreign => return Ok(None),
            // An unmarked image of the labels' type is told from labels by its group.
            Origin::Result if !node.has_result_mark() && group.ome().get("image-label").is_none() => {
                Some(Origin::Saved)
            }
            found => Some(found),
        };
    }
    Ok(origin)
}

fn belongs_to_array(name: &str) -> bool {
    name == "zarr.json" || name.trim_start_matches('c').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}
