//! An OME-Zarr image of its own, in version 0.5.

use std::io;

use serde_json::{Value, json};

use super::{Level, Pyramid, dataset};
use crate::error::invalid;
use crate::grid::Along;
use crate::write::Layout;
use crate::{AxisRole, NamedAxis, record};

/// An axis in space is halved until it is no longer than this.
const COARSEST_LEN: usize = 128;

pub(super) fn pyramid(layout: &Layout) -> io::Result<Pyramid> {
    let layout = &named_by_coordinate(layout);
    let names = layout.axis_names();
    if layout.has_channels || layout.axes[1..].iter().any(|axis| axis.role() == AxisRole::Time) {
        let names = names.join(", ");
        return Err(invalid(format!("OME-Zarr has time and channels first, so it cannot hold {names}; write .zarr")));
    }
    // Only the first axis may be of another type than space, and two must be left.
    let describe = |index: usize| described(&layout.axes[index], names[index], index == 0 && names.len() > 2);
    let axes: Vec<_> = (0..names.len()).map(describe).collect();
    let frame_axis = record::frame_axis(&layout.attributes);
    let in_space: Vec<_> =
        (0..axes.len()).filter(|&axis| axes[axis]["type"] == "space" && Some(axis) != frame_axis).collect();
    let levels = levels(layout, &in_space);

    let mut datasets = Vec::new();
    for (depth, level) in levels.iter().enumerate() {
        let mut scale = Vec::new();
        let mut translation = Vec::new();
        for (axis, along) in layout.axes.iter().zip(&level.alongs) {
            let step = axis.signed_step().unwrap_or(1.0);
            scale.push(step * along.stride);
            translation.push(axis.origin().unwrap_or(0.0) + step * along.start);
        }
        datasets.push(dataset(depth, &scale, &translation));
    }
    let name = if layout.is_labels { "labels" } else { "image" };
    let multiscale = json!({"name": name, "type": "nearest", "axes": axes, "datasets": datasets});
    let mut ome = json!({"version": "0.5", "multiscales": [multiscale]});
    if layout.is_labels {
        ome["image-label"] = json!({"version": "0.5"});
    }
    let axes = names.iter().enumerate().map(|(index, &name)| (name.to_owned(), Some(index))).collect();
    Ok(Pyramid { levels, axes, attributes: json!({"ome": ome}) })
}

/// Each level halves the long axes among `in_space`. One whose voxels are twice as long as another's waits for that.
fn levels(layout: &Layout, in_space: &[usize]) -> Vec<Level> {
    let mut factors = vec![1_usize; layout.shape.len()];
    let mut levels = Vec::new();
    loop {
        let shape: Vec<_> = layout.shape.iter().zip(&factors).map(|(len, &factor)| len.div_ceil(factor)).collect();
        let along = |(axis, &factor): (usize, &usize)| Along {
            axis: Some(axis),
            start: (factor - 1) as f64 / 2.0,
            stride: factor as f64,
        };
        let long: Vec<_> = in_space.iter().copied().filter(|&axis| shape[axis] > COARSEST_LEN).collect();
        levels.push(Level { shape, alongs: factors.iter().enumerate().map(along).collect() });
        let step = |axis: usize| layout.axes[axis].step().unwrap_or(1.0) * factors[axis] as f64;
        let Some(finest) = long.iter().map(|&axis| step(axis)).reduce(f64::min) else { return levels };
        let halved: Vec<_> =
            long.into_iter().filter(|&axis| step(axis) == finest || step(axis) < 2.0 * finest).collect();
        for axis in halved {
            factors[axis] *= 2;
        }
    }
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
