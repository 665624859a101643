//! Adds an array to a Zarr group, in the group's own version of the format.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};

use super::name::follow_links;
use super::refusal;
use super::rename::{Rename, version};
use super::staged::Member;
use super::temporary::Temporary;
use crate::error::{corrupt, invalid};
use crate::numpy::type_names;
use crate::read::parse_zarr_json;
use crate::write::ome_zarr::is_earlier_result;

#[derive(Clone, Copy, PartialEq)]
enum Version {
    V2,
    V3,
}

#[derive(Clone, Copy, PartialEq)]
enum Node {
    Array,
    Group(Version),
    /// A folder with no metadata, or a file.
    Other,
}

impl Node {
    fn at(path: &Path) -> Option<Self> {
        Some(match fs::read(path.join("zarr.json")) {
            Ok(bytes) if parse_zarr_json(&bytes).is_ok_and(|metadata| metadata["node_type"] == "array") => Self::Array,
            Ok(_) => Self::Group(Version::V3),
            Err(_) if path.join(".zarray").is_file() => Self::Array,
            Err(_) if path.join(".zgroup").is_file() => Self::Group(Version::V2),
            Err(_) => path.exists().then_some(Self::Other)?,
        })
    }
}

/// Where in a store an array goes.
pub(super) struct Place {
    /// What is made or replaced: the array, or the first of its groups that does not exist.
    pub target: PathBuf,
    /// The groups that exist, from the store's own.
    groups: Vec<PathBuf>,
    version: Version,
}

/// Fails if putting the array in the store at `root` would lose other data.
pub(super) fn examine(root: &Path, member: &Member) -> io::Result<Place> {
    let mut place = Place { target: root.to_owned(), groups: Vec::new(), version: Version::V3 };
    for (depth, part) in member.name.iter().enumerate() {
        match Node::at(&place.target) {
            None => break,
            Some(Node::Group(version)) => place.version = version,
            Some(Node::Other) if entries(&place.target).is_ok_and(|entries| entries.is_empty()) => {}
            Some(node) => {
                let name = if depth == 0 { "it".into() } else { format!("/{}", member.name[..depth].join("/")) };
                let is = if node == Node::Array { "an array" } else { "not a Zarr group" };
                return Err(invalid(format!("{name} is {is}, so nothing can be added within it")));
            }
        }
        let child = follow_links(&place.target.join(part))?;
        place.groups.push(std::mem::replace(&mut place.target, child));
    }
    for group in &place.groups {
        Catalogue::read(group, place.version)?;
    }
    let cause = match Node::at(&place.target) {
        None => return Ok(place),
        Some(Node::Other) => return Err(refusal("it exists and is not a Zarr array, so it is not replaced")),
        Some(_) if member.overwrite => return Ok(place),
        Some(Node::Group(_)) if is_earlier_result(&place.target, &entries(&place.target)?) => return Ok(place),
        Some(Node::Group(_)) => "it is a Zarr group; name an array in it, such as store.zarr:/labels".into(),
        Some(Node::Array) => match entries(&place.target)?.into_iter().find(|name| !belongs_to_array(name)) {
            Some(name) => format!("the array's folder also holds {name}; move that"),
            None => return Ok(place),
        },
    };
    Err(refusal(format!("{cause}, or replace it and all that it holds with --overwrite")))
}

/// The names in a folder, less the hidden ones.
fn entries(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    names.filter(|name| !name.as_ref().is_ok_and(|name| name.starts_with('.'))).collect()
}

fn belongs_to_array(name: &str) -> bool {
    name == "zarr.json" || name.trim_start_matches('c').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

/// `array` is the new array, in version 3.
pub(super) fn renames(mut array: Temporary, root: &Path, member: &Member) -> io::Result<Vec<Rename>> {
    let Place { target, groups, version: format } = examine(root, member)?;
    let examined = Some(version(&target));
    if format == Version::V2 {
        array = to_version_2(&array, &target, member)?;
    }
    // The metadata files that are new, by their depth in the store.
    let mut added = Vec::new();
    for file in ["zarr.json", ".zarray", ".zattrs"].into_iter().filter(|file| array.path().join(file).exists()) {
        added.push((member.name.len(), file, read_json(&array.path().join(file))?));
    }
    let (group_file, group) = match format {
        Version::V2 => (".zgroup", json!({"zarr_format": 2})),
        Version::V3 => ("zarr.json", json!({"zarr_format": 3, "node_type": "group", "attributes": {}})),
    };
    for depth in (groups.len()..member.name.len()).rev() {
        let outer = Temporary::beside(&target, true)?;
        write_json(&outer.path().join(group_file), &group)?;
        fs::rename(array.path(), outer.path().join(&member.name[depth]))?;
        added.push((depth, group_file, group.clone()));
        array = outer;
    }

    let mut renames = vec![Rename::new(array, target, examined)?];
    for (depth, folder) in groups.iter().enumerate().rev() {
        if Node::at(folder) == Some(Node::Other) {
            renames.push(replace_json(folder.join(group_file), &group)?);
            added.push((depth, group_file, group.clone()));
        } else if let Some(mut catalogue) = Catalogue::read(folder, format)? {
            let name = |end: usize| member.name[depth..end].join("/");
            catalogue.remove(&name(member.name.len()));
            added.iter().for_each(|(end, file, metadata)| catalogue.insert(&name(*end), file, metadata));
            renames.push(replace_json(catalogue.file, &catalogue.json)?);
        }
    }
    Ok(renames)
}

/// Version 2 has the same chunks, one folder higher.
fn to_version_2(array: &Temporary, target: &Path, member: &Member) -> io::Result<Temporary> {
    let (old, metadata) = (Temporary::beside(target, true)?, read_json(&array.path().join("zarr.json"))?);
    for name in entries(&array.path().join("c"))? {
        fs::rename(array.path().join("c").join(&name), old.path().join(name))?;
    }
    let dtype = member.layout.dtype;
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let description = json!({
        "zarr_format": 2,
        "shape": metadata["shape"],
        "chunks": metadata["chunk_grid"]["configuration"]["chunk_shape"],
        "dtype": format!("{}{}", if dtype.size() == 1 { '|' } else { order }, type_names(dtype)?.0),
        "compressor": {"id": "zstd", "level": metadata["codecs"][1]["configuration"]["level"]},
        // To xarray, a fill value in version 2 marks missing data. Every chunk is written, so none is needed.
        "fill_value": null,
        "order": "C",
        "filters": null,
        "dimension_separator": "/",
    });
    let mut attributes = metadata["attributes"].clone();
    attributes["_ARRAY_DIMENSIONS"] = metadata["dimension_names"].clone();
    write_json(&old.path().join(".zattrs"), &attributes)?;
    write_json(&old.path().join(".zarray"), &description)?;
    Ok(old)
}

/// A group's consolidated metadata: a copy of that of all that is below it, which readers believe in place of the files.
struct Catalogue {
    file: PathBuf,
    json: Value,
    version: Version,
}

impl Catalogue {
    fn read(group: &Path, version: Version) -> io::Result<Option<Self>> {
        let file = group.join(if version == Version::V2 { ".zmetadata" } else { "zarr.json" });
        if !fs::read_to_string(&file).is_ok_and(|text| text.contains(r#""metadata""#)) {
            return Ok(None);
        }
        let mut catalogue = Self { json: read_json(&file)?, file, version };
        Ok(catalogue.entries().is_some().then_some(catalogue))
    }

    fn entries(&mut self) -> Option<&mut serde_json::Map<String, Value>> {
        let pointer = if self.version == Version::V2 { "/metadata" } else { "/consolidated_metadata/metadata" };
        self.json.pointer_mut(pointer)?.as_object_mut()
    }

    fn remove(&mut self, name: &str) {
        self.entries().into_iter().for_each(|entries| entries.retain(|key, _| !Path::new(key).starts_with(name)));
    }

    fn insert(&mut self, name: &str, file: &str, metadata: &Value) {
        let key = if self.version == Version::V2 { format!("{name}/{file}") } else { name.to_owned() };
        self.entries().and_then(|entries| entries.insert(key, metadata.clone()));
    }
}

fn read_json(file: &Path) -> io::Result<Value> {
    serde_json::from_slice(&fs::read(file)?)
        .map_err(|error| corrupt(format!("cannot update {}, which is not strict JSON: {error}", file.display())))
}

fn write_json(file: &Path, json: &Value) -> io::Result<()> {
    fs::write(file, format!("{json:#}\n"))
}

fn replace_json(file: PathBuf, json: &Value) -> io::Result<Rename> {
    let temporary = Temporary::beside(&file, false)?;
    write_json(temporary.path(), json)?;
    Rename::new(temporary, file, None)
}
