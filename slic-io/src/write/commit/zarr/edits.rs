//! The changes to a store's other metadata that keep it true of a new array.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Map, Value, json};

use super::examine::{Place, Step, joined, route_to};
use crate::write::commit::plan::{Edit, View};
use crate::write::commit::rename::{Examined, Rename};
use crate::write::commit::temporary::Temporary;
use crate::write::ome_zarr::LABELS_GROUP;
use crate::write::zarr_node::{Node, Version, entries, list, read_json, write_json};

/// The rename that replaces a JSON file with what `change` makes of it, if that says that it has changed anything. A file
/// that does not exist is an empty object.
fn rewrite(
    file: PathBuf,
    view: &View<'_>,
    change: impl FnOnce(&mut Value) -> io::Result<bool>,
) -> io::Result<Option<Rename>> {
    let examined = Examined::now(&file)?;
    let source = view.source_of(&file);
    let mut json = if source.exists() { read_json(&source)? } else { Map::new().into() };
    if !change(&mut json)? {
        return Ok(None);
    }
    let temporary = Temporary::file(&file)?;
    write_json(temporary.path(), &json)?;
    Ok(Some(Rename::new(temporary.into(), file, Some(examined))))
}

/// The attributes of OME-Zarr in the contents of [`Version::attributes_file`].
fn ome_attributes(json: &mut Value, version: Version) -> Option<&mut Map<String, Value>> {
    let attributes = if version == Version::V2 { json } else { json.get_mut("attributes")? };
    if attributes.get("ome").is_some() { attributes["ome"].as_object_mut() } else { attributes.as_object_mut() }
}

/// Takes an array that is replaced out of the pyramid whose level it was.
#[derive(Debug)]
pub(super) struct DropLevel {
    pub group: PathBuf,
    pub level: String,
    pub version: Version,
}

impl Edit for DropLevel {
    fn prepare(&self, view: &View<'_>) -> io::Result<Option<Rename>> {
        rewrite(self.group.join(self.version.attributes_file()), view, |json| {
            let Some(ome) = ome_attributes(json, self.version) else { return Ok(false) };
            let Some(Value::Array(pyramids)) = ome.get_mut("multiscales") else { return Ok(false) };
            pyramids.retain_mut(|pyramid| {
                let Some(Value::Array(levels)) = pyramid.get_mut("datasets") else { return true };
                levels.retain(|level| level["path"] != self.level.as_str());
                !levels.is_empty()
            });
            if pyramids.is_empty() {
                ome.remove("multiscales");
            }
            Ok(true)
        })
    }
}

/// Lists a label image in the group `labels` of its image, where viewers look for it.
#[derive(Debug)]
pub(super) struct ListLabels {
    group: PathBuf,
    name: String,
    /// The attributes of such a group that lists nothing yet.
    empty: Value,
    version: Version,
}

impl ListLabels {
    /// `None` unless the place is that of a label image.
    pub(super) fn of(place: &Place) -> Option<Self> {
        let [.., image, labels, array] = place.route.as_slice() else { return None };
        if labels.name != LABELS_GROUP {
            return None;
        }
        let image = Node::group_at(&image.folder).filter(|image| !image.levels().is_empty())?;
        let empty = image.in_its_form(json!({LABELS_GROUP: []}));
        Some(Self { group: labels.folder.clone(), name: array.name.clone(), empty, version: place.version })
    }

    /// Fails if the group's attributes could not be written back.
    pub(super) fn check(&self) -> io::Result<()> {
        let file = self.group.join(self.version.attributes_file());
        if file.exists() { read_json(&file).map(drop) } else { Ok(()) }
    }

    /// Lists the image in `folder`, which is to become the group.
    pub(super) fn list_in_new_group(&self, folder: &Path) -> io::Result<()> {
        let mut json = if self.version == Version::V2 { json!({}) } else { self.version.empty_group() };
        self.list(&mut json);
        write_json(&folder.join(self.version.attributes_file()), &json)
    }

    /// Changes the contents of [`Version::attributes_file`], and returns whether that was needed.
    fn list(&self, json: &mut Value) -> bool {
        let mut attributes = if self.version == Version::V2 { json } else { object_at(json, "attributes") };
        if let Some(ome) = self.empty.get("ome") {
            attributes = object_at(attributes, "ome");
            attributes["version"] = ome["version"].clone();
        }
        let mut names = list(&attributes[LABELS_GROUP]).to_vec();
        if names.iter().any(|name| *name == *self.name) {
            return false;
        }
        names.push(self.name.as_str().into());
        attributes[LABELS_GROUP] = names.into();
        true
    }
}

/// The object that the object `json` has under `key`, which is made if there is none.
fn object_at<'a>(json: &'a mut Value, key: &str) -> &'a mut Value {
    if !json[key].is_object() {
        json[key] = json!({});
    }
    &mut json[key]
}

impl Edit for ListLabels {
    fn prepare(&self, view: &View<'_>) -> io::Result<Option<Rename>> {
        rewrite(self.group.join(self.version.attributes_file()), view, |json| Ok(self.list(json)))
    }
}

/// A group's consolidated metadata: a copy of that of all that is below it, which readers believe in place of the files.
#[derive(Debug, PartialEq)]
pub(super) struct Catalogue {
    group: PathBuf,
    /// From below the group to the new array.
    route: Vec<Step>,
    version: Version,
}

impl Catalogue {
    /// Those of the groups above an array, from the innermost. A link may put it in two stores.
    pub(super) fn all_above(place: &Place) -> Vec<Self> {
        let mut real_route = route_to(&place.target);
        real_route.extend_from_slice(&place.route[place.route.len() - place.below_target.len()..]);
        let mut all = Vec::new();
        for route in [&place.route, &real_route] {
            for below in (1..route.len()).rev() {
                let group = route[below - 1].folder.clone();
                let catalogue = Self { group, route: route[below..].to_vec(), version: place.version };
                if !all.contains(&catalogue) {
                    all.push(catalogue);
                }
            }
        }
        all
    }

    fn file(&self) -> PathBuf {
        self.group.join(if self.version == Version::V2 { ".zmetadata" } else { "zarr.json" })
    }

    /// Whether the group may have one, without parsing anything.
    fn may_exist(&self) -> bool {
        fs::read_to_string(self.file()).is_ok_and(|text| text.contains(r#""metadata""#))
    }

    /// Fails if it could not be written back. Returns its size.
    pub(super) fn check(&self) -> io::Result<u64> {
        if !self.may_exist() {
            return Ok(0);
        }
        read_json(&self.file())?;
        Ok(self.file().metadata()?.len())
    }

    /// Lists the array or pyramid in `folder` under `name`.
    fn list_tree(&self, listed: &mut Map<String, Value>, name: &str, folder: &Path) -> io::Result<()> {
        let mut is_group = folder.join(".zgroup").exists();
        for (key, file) in self.keys(name) {
            if folder.join(file).exists() {
                let json = read_json(&folder.join(file))?;
                is_group |= json["node_type"] == "group";
                listed.insert(key, json);
            }
        }
        if is_group {
            for child in entries(folder)?.iter().filter(|child| folder.join(child).is_dir()) {
                self.list_tree(listed, &format!("{name}/{child}"), &folder.join(child))?;
            }
        }
        Ok(())
    }

    /// Brings the entries of one group up to date. Those of what it holds stay.
    fn list_group(&self, listed: &mut Map<String, Value>, name: &str, folder: &Path, view: &View<'_>) {
        for (key, file) in self.keys(name) {
            // A file that is not strict JSON has not been changed here.
            let Ok(mut json) = read_json(&view.source_of(&folder.join(file))) else { continue };
            if self.version == Version::V3 {
                json["consolidated_metadata"] =
                    listed.get(&key).map(|known| known["consolidated_metadata"].clone()).into();
            }
            listed.insert(key, json);
        }
    }

    /// The files that a node may have, each with its key in the catalogue.
    fn keys(&self, name: &str) -> Vec<(String, &'static str)> {
        let in_folder = |file| (format!("{name}/{file}").trim_start_matches('/').to_owned(), file);
        match self.version {
            Version::V2 => [".zarray", ".zgroup", ".zattrs"].map(in_folder).into(),
            Version::V3 if name.is_empty() => Vec::new(),
            Version::V3 => vec![(name.to_owned(), "zarr.json")],
        }
    }
}

impl Edit for Catalogue {
    fn prepare(&self, view: &View<'_>) -> io::Result<Option<Rename>> {
        let Some((array, groups)) = self.route.split_last().filter(|_| self.may_exist()) else { return Ok(None) };
        rewrite(self.file(), view, |json| {
            let pointer = if self.version == Version::V2 { "/metadata" } else { "/consolidated_metadata/metadata" };
            let Some(Value::Object(listed)) = json.pointer_mut(pointer) else { return Ok(false) };
            let name = joined(&self.route);
            listed.retain(|key, _| !Path::new(key).starts_with(&name));
            self.list_tree(listed, &name, &view.source_of(&array.folder))?;
            self.list_group(listed, "", &self.group, view);
            for (index, group) in groups.iter().enumerate() {
                self.list_group(listed, &joined(&groups[..=index]), &group.folder, view);
            }
            Ok(true)
        })
    }
}
