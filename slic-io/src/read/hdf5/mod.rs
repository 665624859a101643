//! Reads a dataset of an HDF5 or NeXus file.

mod attributes;
mod blocks;
mod dialects;
mod filters;
mod imaris;
mod links;
mod nexus;
mod survey;

use std::io;
use std::path::Path;

pub(crate) use links::sources;
use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, H5Group, Hdf5Error};
use slic_host::DType;
use survey::Survey;

use super::candidates::{invitation, only_image};
use super::{Opened, checked_bytes};
use crate::error::{hdf5, invalid, unsupported};
use crate::numpy::AS_NUMBERS;
use crate::{Dataset, Format, OpenOptions};

/// `name` is a dataset, or a group with one image below it or a NeXus signal.
pub(crate) fn open(path: &Path, name: &str, options: &OpenOptions) -> io::Result<Opened> {
    let file = open_file(path)?;
    dialects::require_known(&file)?;
    let mut name = format!("/{}", name.trim_matches('/'));
    let is_imaris = imaris::is_imaris(&file);
    if is_imaris && matches!(name.as_str(), "/" | "/DataSet") {
        let mut image = imaris::open(&file, path, options)?;
        image.facts.fills_its_file = true;
        return Ok(image);
    }
    let mut notes = Vec::new();
    if group(&file, &name).is_some() {
        name = choose(&file, &name, &mut notes)?;
    }
    let mut image = if is_imaris && imaris::is_data(&name) {
        imaris::open_data(&file, path, &name)?
    } else {
        described(&file, path, &name)?
    };
    image.facts.dataset = Some(name);
    image.facts.notes.extend(notes.into_iter().map(Into::into));
    Ok(image)
}

fn dataset(file: &H5File, name: &str) -> io::Result<H5Dataset> {
    file.dataset(name).map_err(|error| match error {
        Hdf5Error::NotFound(_) => {
            let hint = Survey::of(file, "/").and_then(|survey| only_image(&survey.images));
            let hint = hint.map_or_else(|error| error.to_string(), |only| format!("its only image is {only}"));
            invalid(format!("there is no dataset {name}; {hint}"))
        }
        error => hdf5(error),
    })
}

/// The stored numbers of the dataset `name`, in the file at `path`.
fn bare(file: &H5File, path: &Path, name: &str) -> io::Result<Opened> {
    let dataset = dataset(file, name)?;
    let shape = shape(&dataset)?;
    let dtype = dtype(&dataset)?;
    checked_bytes(&shape, dtype.size())?;
    let sources = links::Sources::find(file, path, name)?;
    let store = blocks::Blocks::new(dataset, &shape, dtype.size(), &sources, path.metadata()?.len())?;
    let mut image = Opened::new(Format::Hdf5, shape, dtype, Box::new(store));
    image.facts.sources = sources.files;
    Ok(image)
}

/// The values of the dataset `name`, with all that its attributes say.
fn described(file: &H5File, path: &Path, name: &str) -> io::Result<Opened> {
    // The library keeps every group that it has searched until the file is closed, so the samples have their own handle.
    let mut image = bare(&open_file(path)?, path, name)?;
    let dataset = dataset(file, name)?;
    image.axes = attributes::axes(file, &dataset, name, &image.shape);
    let facts = attributes::facts(&dataset, &image.shape, &mut image.axes);
    let placement = attributes::on_map(file, &dataset, name, &image.axes);
    image.facts = super::Facts { placement, sources: image.facts.sources, ..facts };
    dialects::arrange(&mut image, file, &dataset, name);
    dialects::packing(file, &dataset, name).apply(image)
}

pub(crate) fn datasets(path: &Path, within: &str) -> io::Result<Vec<Dataset>> {
    Ok(Survey::of(&open_file(path)?, &format!("/{}", within.trim_matches('/')))?.images)
}

/// The dataset that the group `within` stands for.
fn choose(file: &H5File, within: &str, notes: &mut Vec<String>) -> io::Result<String> {
    let Survey { images, groups, missing } = Survey::of(file, within)?;
    let signal = nexus::default_signal(file, within).or_else(|| {
        let mut signals: Vec<_> = groups.iter().filter_map(|group| nexus::signal(file, group)).collect();
        signals.pop().filter(|_| signals.is_empty() && missing.is_empty())
    });
    match (signal, missing.first()) {
        (Some(signal), _) => {
            if images.len() > 1 {
                notes.push(format!(
                    "this is the NeXus signal, among {} image datasets; {}",
                    images.len(),
                    invitation(&images)
                ));
            }
            Ok(signal)
        }
        // What the link led to may have been the image, so no other is taken.
        (None, Some((link, other))) => {
            let way_round = if images.is_empty() { String::new() } else { format!("; or {}", invitation(&images)) };
            let message = format!("{link} is in {other}, which is missing; put that file beside this one{way_round}");
            Err(io::Error::new(io::ErrorKind::NotFound, message))
        }
        (None, None) => only_image(&images),
    }
}

fn group(file: &H5File, name: &str) -> Option<H5Group> {
    if name.trim_matches('/').is_empty() { Some(file.root_group()) } else { file.root_group().group(name).ok() }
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
        _ => return Err(unsupported(format!("a dataset of type {datatype}"), AS_NUMBERS)),
    };
    Ok(crate::numpy::parse_type(&name)?.0)
}
