//! Writes OME-Zarr, version 0.5: a group that describes one level, the array `0`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};

use super::{Encoder, Layout, zarr};
use crate::error::invalid;
use crate::{AxisRole, NamedAxis};

const LEVEL: &str = "0";
/// The attribute, and its value, by which a group is known as an earlier result.
const MARK: (&str, &str) = ("created_by", "slic");

struct OmeZarr {
    array: Box<dyn Encoder>,
    file: PathBuf,
    metadata: Value,
}

pub(crate) fn create(folder: &Path, layout: &Layout) -> io::Result<Box<dyn Encoder>> {
    let layout = &named_by_coordinate(layout);
    let names = layout.axis_names();
    if layout.has_channels || layout.axes[1..].iter().any(|axis| axis.role() == AxisRole::Time) {
        let names = names.join(", ");
        return Err(invalid(format!("OME-Zarr has time and channels first, so it cannot hold {names}; write .zarr")));
    }
    let axes = layout.axes.iter().zip(names).enumerate();
    // Only the first axis may be of another type than space, and two must be left.
    let axes: Vec<_> =
        axes.map(|(index, (axis, name))| described(axis, name, index == 0 && layout.axes.len() > 2)).collect();
    let scale: Vec<_> = layout.axes.iter().map(|axis| axis.signed_step().unwrap_or(1.0)).collect();
    let origin: Vec<_> = layout.axes.iter().map(|axis| axis.origin().unwrap_or(0.0)).collect();
    let mut changes = vec![json!({"type": "scale", "scale": scale})];
    if origin.iter().any(|&origin| origin != 0.0) {
        changes.push(json!({"type": "translation", "translation": origin}));
    }
    let name = if layout.is_labels { "labels" } else { "image" };
    let level = json!({"path": LEVEL, "coordinateTransformations": changes});
    let mut attributes: Value = layout.attributes.iter().cloned().collect();
    attributes[MARK.0] = MARK.1.into();
    attributes["ome"] = json!({"version": "0.5", "multiscales": [{"name": name, "axes": axes, "datasets": [level]}]});
    if layout.is_labels {
        attributes["ome"]["image-label"] = json!({"version": "0.5"});
    }
    fs::create_dir(folder.join(LEVEL))?;
    let metadata = json!({"zarr_format": 3, "node_type": "group", "attributes": attributes});
    Ok(Box::new(OmeZarr {
        array: zarr::create(&folder.join(LEVEL), layout)?,
        file: folder.join("zarr.json"),
        metadata,
    }))
}

/// Calls each axis of a scan after the coordinate that it runs along, since a viewer has only the names to go by.
fn named_by_coordinate(layout: &Layout) -> Layout {
    let mut named = layout.clone();
    for (index, axis) in named.axes.iter_mut().enumerate() {
        let line = layout.grid.placement().and_then(|placement| placement.line(index));
        if let Some(name) = line.map(|line| ["x", "y", "z"][line.coordinate])
            && !axis.is_named_like(&NamedAxis::new(name))
        {
            *axis = axis.renamed(name);
        }
    }
    let names = named.axis_names();
    let are_distinct = names.iter().enumerate().all(|(index, name)| !names[..index].contains(name));
    if are_distinct { named } else { layout.clone() }
}

fn described(axis: &NamedAxis, name: &str, may_be_other: bool) -> Value {
    let kind = match axis.role() {
        AxisRole::Time if may_be_other => "time",
        AxisRole::Other if may_be_other => "other",
        _ => "space",
    };
    let mut described = json!({"name": name, "type": kind});
    if let Some(unit) = axis.unit() {
        described["unit"] = Value::from(match unit {
            "pm" => "picometer",
            "Å" => "angstrom",
            "nm" => "nanometer",
            "µm" => "micrometer",
            "mm" => "millimeter",
            "cm" => "centimeter",
            "m" => "meter",
            "km" => "kilometer",
            "µs" => "microsecond",
            "ms" => "millisecond",
            "s" | "sec" => "second",
            "min" => "minute",
            "h" => "hour",
            other => other,
        });
    }
    described
}

impl Encoder for OmeZarr {
    fn next_band(&self) -> Option<usize> {
        self.array.next_band()
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        self.array.encode(band)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.array.finish()?;
        fs::write(self.file, format!("{:#}\n", self.metadata))
    }

    fn memory(&self) -> u64 {
        self.array.memory()
    }
}
