//! Turns what the encoder wrote into version 2, which has the same chunks, one folder higher.

use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

use crate::numpy::type_names;
use crate::write::commit::member::Member;
use crate::write::commit::temporary::sync_folder;
use crate::write::zarr_node::{Version, entries, read_json, write_json};

/// Converts the array or pyramid in `folder`, unless an earlier plan has.
pub(super) fn convert(folder: &Path, member: &Member) -> io::Result<()> {
    let file = folder.join("zarr.json");
    if !file.exists() {
        return Ok(());
    }
    let metadata = read_json(&file)?;
    fs::remove_file(file)?;
    if metadata["node_type"] == "group" {
        convert_pyramid(folder, &metadata, member)?;
    } else {
        convert_array(folder, &metadata, member)?;
    }
    sync_folder(folder);
    Ok(())
}

fn convert_pyramid(folder: &Path, metadata: &Value, member: &Member) -> io::Result<()> {
    for level in entries(folder)? {
        convert(&folder.join(level), member)?;
    }
    let mut attributes = metadata["attributes"].clone();
    // OME-Zarr 0.5 is for Zarr 3 alone. Version 0.4 has the same keys, one step higher.
    if let Some(ome) = attributes.as_object_mut().and_then(|attributes| attributes.remove("ome")) {
        attributes["multiscales"] = ome["multiscales"].clone();
        attributes["multiscales"][0]["version"] = "0.4".into();
        if let Some(label) = ome.get("image-label") {
            attributes["image-label"] = label.clone();
            attributes["image-label"]["version"] = "0.4".into();
        }
    }
    write_json(&folder.join(".zattrs"), &attributes)?;
    write_json(&folder.join(".zgroup"), &Version::V2.empty_group())
}

fn convert_array(folder: &Path, metadata: &Value, member: &Member) -> io::Result<()> {
    let chunks = folder.join("c");
    for name in entries(&chunks)? {
        fs::rename(chunks.join(&name), folder.join(name))?;
    }
    fs::remove_dir(chunks)?;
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
    write_json(&folder.join(".zattrs"), &attributes)?;
    write_json(&folder.join(".zarray"), &description)
}
