//! The groups by which NeXus programs find a dataset and its coordinates. The dataset itself stays at the root.

use rust_hdf5::{H5File, VarLenUnicode};

use super::Layout;

/// Longer axes get no coordinates.
const MAX_COORDINATES: usize = 1 << 20;

/// Adds `/entry/data`, whose signal is a link to the dataset `name`.
pub(super) fn add_entry(file: &H5File, name: &str, layout: &Layout) -> rust_hdf5::Result<()> {
    file.set_attr_string("default", "entry")?;
    let entry = file.create_group("entry")?;
    let data = entry.create_group("data")?;
    for (group, key, value) in [
        (&entry, "NX_class", "NXentry"),
        (&entry, "default", "data"),
        (&entry, "created_by", "slic"),
        (&data, "NX_class", "NXdata"),
        (&data, "signal", name),
    ] {
        group.set_attr_string(key, value)?;
    }
    data.create_soft_link(name, &format!("/{name}"))?;

    // A dot stands for an axis without coordinates.
    let mut names = vec!["."; layout.shape.len()];
    for (index, (axis, &len)) in layout.axes.iter().zip(&layout.shape).enumerate() {
        let is_plain = axis.name().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_free = !["", name].contains(&axis.name()) && !names.contains(&axis.name());
        let step = axis.signed_step().or(axis.origin().map(|_| 1.0));
        let Some(step) = step.filter(|_| is_plain && is_free && len <= MAX_COORDINATES) else { continue };
        let origin = axis.origin().unwrap_or(0.0);
        let coordinates = data.new_dataset::<f64>().shape([len as u64]).create(axis.name())?;
        coordinates.write_raw(&(0..len).map(|at| origin + at as f64 * step).collect::<Vec<_>>())?;
        if let Some(unit) = axis.unit() {
            let unit = unit.replace('µ', "u").replace('Å', "angstrom");
            coordinates.new_attr::<VarLenUnicode>().shape(()).create("units")?.write_string(&unit)?;
        }
        data.set_attr_numeric(&format!("{}_indices", axis.name()), &(index as u32))?;
        names[index] = axis.name();
    }
    data.set_attr_string_array("axes", &names)
}
