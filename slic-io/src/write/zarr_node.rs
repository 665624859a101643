//! The arrays and groups of a store, in either version.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::error::corrupt;
use crate::read::parse_zarr_json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Version {
    V2,
    V3,
}

impl Version {
    pub(super) fn group_file(self) -> &'static str {
        if self == Self::V2 { ".zgroup" } else { "zarr.json" }
    }

    pub(super) fn attributes_file(self) -> &'static str {
        if self == Self::V2 { ".zattrs" } else { "zarr.json" }
    }

    pub(super) fn empty_group(self) -> Value {
        match self {
            Self::V2 => json!({"zarr_format": 2}),
            Self::V3 => json!({"zarr_format": 3, "node_type": "group", "attributes": {}}),
        }
    }
}

/// A folder with metadata.
pub(super) struct Node {
    pub version: Version,
    pub is_array: bool,
    /// Without the attributes.
    pub metadata: Value,
    pub attributes: Value,
}

impl Node {
    /// Metadata that cannot be parsed counts as a group's, which is never replaced unasked.
    pub(super) fn at(folder: &Path) -> Option<Self> {
        let read = |name: &str| Some(parse_zarr_json(&fs::read(folder.join(name)).ok()?).unwrap_or_default());
        if let Some(mut metadata) = read("zarr.json") {
            let attributes = metadata.get_mut("attributes").map(Value::take).unwrap_or_default();
            // That can be large, and only a catalogue's edit needs it.
            metadata.get_mut("consolidated_metadata").map(Value::take);
            return Some(Self {
                version: Version::V3,
                is_array: metadata["node_type"] == "array",
                metadata,
                attributes,
            });
        }
        let array = read(".zarray");
        let is_array = array.is_some();
        let metadata = array.or_else(|| read(".zgroup"))?;
        Some(Self { version: Version::V2, is_array, metadata, attributes: read(".zattrs").unwrap_or_default() })
    }

    pub(super) fn group_at(folder: &Path) -> Option<Self> {
        Self::at(folder).filter(|node| !node.is_array)
    }

    pub(super) fn shape(&self) -> Vec<usize> {
        list(&self.metadata["shape"]).iter().filter_map(|len| len.as_u64()?.try_into().ok()).collect()
    }

    /// The attributes of OME-Zarr, which since its version 0.5 are all under one key.
    pub(super) fn ome(&self) -> &Value {
        self.attributes.get("ome").unwrap_or(&self.attributes)
    }

    /// The paths of the arrays that a group lists as the levels of its pyramids.
    pub(super) fn levels(&self) -> Vec<&str> {
        let levels = list(&self.ome()["multiscales"]).iter().flat_map(|pyramid| list(&pyramid["datasets"]));
        levels.filter_map(|level| level["path"].as_str()).collect()
    }

    /// The attributes of a group that has `ome`, in the version of OME-Zarr that this group is of.
    pub(super) fn in_its_form(&self, mut ome: Value) -> Value {
        let Some(own) = self.attributes.get("ome") else { return ome };
        ome["version"] = own["version"].clone();
        json!({"ome": ome})
    }
}

/// The items of a JSON array. Anything else has none.
pub(super) fn list(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// The names in a folder, less the hidden ones.
pub(super) fn entries(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    names.filter(|name| !name.as_ref().is_ok_and(|name| name.starts_with('.'))).collect()
}

/// Reads JSON that is to be written back, which rules out Python's bare `NaN`.
pub(super) fn read_json(file: &Path) -> io::Result<Value> {
    match serde_json::from_slice::<Value>(&fs::read(file)?) {
        Ok(json) if json.is_object() => Ok(json),
        Ok(_) => Err(corrupt(format!("cannot update {}, which is no JSON object", file.display()))),
        Err(error) => Err(corrupt(format!("cannot update {}, which is not strict JSON: {error}", file.display()))),
    }
}

/// Writes a file and syncs it.
pub(super) fn write_json(file: &Path, json: &Value) -> io::Result<()> {
    let mut writer = BufWriter::new(File::create(file)?);
    writeln!(writer, "{json:#}")?;
    writer.into_inner()?.sync_all()
}
