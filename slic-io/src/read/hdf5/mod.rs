//! Reads a dataset of an HDF5 or NeXus file.

mod attributes;
mod blocks;
mod links;

use std::collections::VecDeque;
use std::io;
use std::path::Path;

use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, Hdf5Error, LinkClass};
use slic_host::DType;

use super::candidates::only_image;
use super::{Opened, checked_bytes};
use crate::Format;
use crate::error::{hdf5, invalid, unsupported};

/// Bounds on the search for external links, since hard links may form loops.
const MAX_LINKS: usize = 20_000;
const MAX_DEPTH: usize = 12;

/// `name` is a dataset, or a group with one image below it.
pub(crate) fn open(path: &Path, name: &str) -> io::Result<Opened> {
    let file = open_file(path)?;
    let mut name = format!("/{}", name.trim_matches('/'));
    if name == "/" || file.root_group().group(&name).is_ok() {
        name = only_image(arrays(&file, &name)?)?;
    }
    let dataset = file.dataset(&name).map_err(|error| match error {
        Hdf5Error::NotFound(_) => {
            let hint = arrays(&file, "/").and_then(only_image).map(|only| format!("its only image is {only}"));
            invalid(format!("there is no dataset {name}; {}", hint.unwrap_or_else(|error| error.to_string())))
        }
        error => hdf5(error),
    })?;
    let (shape, dtype) = (shape(&dataset)?, dtype(&dataset)?);
    checked_bytes(&shape, dtype.size())?;
    let sources = links::Sources::find(&file, path, &name)?;
    let (axes, voxel_size) = attributes::axes(&file, &dataset, &name, &shape);
    let attributes = attributes::texts(&dataset);
    let store = blocks::Blocks::new(dataset, &shape, dtype.size(), &sources, path.metadata()?.len())?;
    let image = Opened::new(Format::Hdf5, shape, dtype, Box::new(store));
    Ok(Opened { dataset: Some(name), sources: sources.files, attributes, ..image }.with_axes(&axes, voxel_size))
}

/// Takes no lock: many network file systems have none, and a viewer may hold the file open.
fn open_file(path: &Path) -> io::Result<H5File> {
    H5File::options().no_locking().open(path).map_err(hdf5)
}

fn lengths(lengths: Vec<u64>) -> Vec<usize> {
    lengths.into_iter().map(|len| len.try_into().unwrap_or(usize::MAX)).collect()
}

fn shape(dataset: &H5Dataset) -> io::Result<Vec<usize>> {
    dataset.shape().map(lengths).map_err(hdf5)
}

fn dtype(dataset: &H5Dataset) -> io::Result<DType> {
    let datatype = dataset.datatype().map_err(hdf5)?;
    let name = match &datatype {
        DatatypeMessage::FixedPoint { size, signed, bit_offset: 0, .. } => {
            format!("{}{size}", if *signed { 'i' } else { 'u' })
        }
        DatatypeMessage::FloatingPoint { size, .. } if datatype.ieee_format().is_some() => format!("f{size}"),
        // This is how h5py stores booleans.
        DatatypeMessage::Enum { members, .. } if members.len() == 2 && datatype.element_size() == 1 => "b1".into(),
        _ => return Err(unsupported(format!("a dataset of type {datatype}"))),
    };
    Ok(crate::numpy::parse_type(&name)?.0)
}

/// The name and shape of each dataset of numbers below the group `within`.
fn arrays(file: &H5File, within: &str) -> io::Result<Vec<(String, Vec<usize>)>> {
    let describe = |name: String| {
        let dataset = file.dataset(&name).ok()?;
        dtype(&dataset).ok()?;
        Some((name, shape(&dataset).ok()?))
    };
    // From the root, the library lists each dataset once however many links it has, but follows no link to a file.
    let from_root = within == "/";
    let mut names = if from_root { file.dataset_names().map_err(hdf5)? } else { Vec::new() };
    let (mut groups, mut left) = (VecDeque::from([(within.trim_end_matches('/').to_owned(), 0)]), MAX_LINKS);
    while let Some((path, depth)) = groups.pop_front().filter(|_| left > 0) {
        let Ok(group) = (if path.is_empty() { Ok(file.root_group()) } else { file.root_group().group(&path) }) else {
            continue;
        };
        for link in group.link_names().map_err(hdf5)?.into_iter().take(left) {
            left -= 1;
            let (class, name) = (group.link_class(&link).map_err(hdf5)?, format!("{path}/{link}"));
            let is_external = matches!(class, LinkClass::External { .. });
            if depth < MAX_DEPTH && !matches!(class, LinkClass::Soft { .. }) {
                groups.push_back((name.clone(), depth + 1));
            }
            if is_external || !from_root {
                names.push(name);
            }
        }
    }
    Ok(names.into_iter().filter_map(|name| describe(format!("/{}", name.trim_start_matches('/')))).collect())
}
