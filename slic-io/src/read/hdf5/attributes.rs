//! What attributes say of a dataset, by the conventions of h5py, ilastik, Fiji, Data Exchange, netCDF and NeXus. An
//! attribute that cannot be read counts as absent.

use std::borrow::Borrow;

use rust_hdf5::{H5Attribute, H5Dataset, H5File, H5Group};

use crate::axes::{lettered, set_voxel_size};
use crate::metadata::ilastik_names;
use crate::read::packing::{Attributes, Numbers};
use crate::read::{Facts, coordinates};
use crate::{AxisRole, ColourSpace, NamedAxis, Placement, VoxelSize};

/// The attributes of a dataset, which is owned or borrowed.
pub(super) struct OfDataset<D>(pub D);

pub(super) struct OfGroup(pub H5Group);

impl<D: Borrow<H5Dataset>> Attributes for OfDataset<D> {
    fn numbers(&self, key: &str) -> Option<Numbers> {
        typed_numbers(&self.0.borrow().attr(key).ok()?)
    }

    fn text(&self, key: &str) -> Option<String> {
        text(&self.0.borrow().attr(key).ok()?)
    }
}

impl Attributes for OfGroup {
    fn numbers(&self, key: &str) -> Option<Numbers> {
        typed_numbers(&self.0.attr(key).ok()?)
    }

    fn text(&self, key: &str) -> Option<String> {
        text(&self.0.attr(key).ok()?)
    }
}

pub(super) fn axes(file: &H5File, dataset: &H5Dataset, name: &str, shape: &[usize]) -> Vec<NamedAxis> {
    let group = name.rsplit_once('/').map_or("", |(group, _)| group);
    let nexus = super::group(file, group).and_then(|group| names(group.attr("axes").ok()?));
    let own = ["DIMENSION_LABELS", "axes"].map(|key| names(dataset.attr(key).ok()?));
    let ilastik = dataset.attr("axistags").ok().and_then(|tags| ilastik_names(&text(&tags)?));
    let all = own.into_iter().chain([ilastik, nexus, netcdf(file, dataset, group)]).flatten();
    let names = all.map(|names| spelled_out(names, shape.len())).find(|names| names.len() == shape.len());
    let names = names.unwrap_or_else(|| vec![String::new(); shape.len()]);

    let axis = |(name, &len): (&String, _)| {
        let path = if name.starts_with('/') { name.clone() } else { format!("{group}/{name}") };
        let axis = NamedAxis::new(path.rsplit('/').next().unwrap_or_default());
        file.dataset(&path).ok().and_then(|values| measured(&axis, &values, len)).unwrap_or(axis)
    };
    let mut axes: Vec<_> = names.iter().zip(shape).map(axis).collect();
    let lengths = |key| numbers(&dataset.attr(key).ok()?);
    let voxel_size = lengths("voxel_size").and_then(|lengths| VoxelSize::new(&lengths, unit(dataset).as_deref()));
    let voxel_size = voxel_size.or_else(|| {
        // Fiji gives three lengths for a 2D image too.
        let lengths = lengths("element_size_um")?;
        let rank = axes.iter().filter(|axis| !matches!(axis.role(), AxisRole::Channel | AxisRole::Time)).count();
        VoxelSize::new(&lengths[lengths.len().saturating_sub(rank)..], Some("µm"))
    });
    voxel_size.iter().for_each(|size| _ = set_voxel_size(&mut axes, size));
    axes
}

/// The colours and all text. HDF5's own convention for pictures, and NeXus's, also name `axes`.
pub(super) fn facts(dataset: &H5Dataset, shape: &[usize], axes: &mut [NamedAxis]) -> Facts {
    let entry = |key: String| text(&dataset.attr(&key).ok()?).map(|text| (key, text));
    let attributes: Vec<_> = dataset.attr_names().unwrap_or_default().into_iter().filter_map(entry).collect();
    let says = |key: &str, value: &str| attributes.iter().any(|entry| (&*entry.0, &*entry.1) == (key, value));
    let picture = match shape {
        [3, _, _] if says("INTERLACE_MODE", "INTERLACE_PLANE") => "CYX",
        [_, _, 3] if says("IMAGE_SUBCLASS", "IMAGE_TRUECOLOR") => "YXC",
        [.., _, _, 3] if says("interpretation", "rgb-image") => "YXC",
        [.., _, _, 4] if says("interpretation", "rgba-image") => "YXC",
        _ => "",
    };
    for (axis, named) in axes.iter_mut().rev().zip(lettered(picture).iter().rev()) {
        *axis = axis.renamed(if axis.name().is_empty() { named.name() } else { axis.name() }).with_role(named.role());
    }
    Facts {
        colour: (!picture.is_empty()).then_some(ColourSpace::Rgb),
        alpha: (picture == "YXC" && shape.ends_with(&[4])).then(|| (shape.len() - 1, 3..4)),
        has_chosen_names: true,
        attributes,
        ..Facts::default()
    }
}

/// An attribute that is one string, by itself or in an array.
pub(super) fn text(attribute: &H5Attribute) -> Option<String> {
    <[String; 1]>::try_from(attribute.read_strings_lossy().ok()?).ok().map(|[text]| text)
}

/// The paths of a netCDF variable's dimensions, which it gives by their numbers. They are in its group or at the root.
fn netcdf(file: &H5File, dataset: &H5Dataset, group: &str) -> Option<Vec<String>> {
    let wanted = numbers(&dataset.attr("_Netcdf4Coordinates").ok()?)?;
    let links = |group: &str| {
        Some(
            super::group(file, group)?
                .link_names()
                .ok()?
                .iter()
                .map(|name| format!("{group}/{name}"))
                .collect::<Vec<_>>(),
        )
    };
    let numbered = |path: String| Some((numbers(&file.dataset(&path).ok()?.attr("_Netcdf4Dimid").ok()?)?, path));
    let is_scale = |path: &String| file.dataset(path).is_ok_and(|dataset| dataset.attr("CLASS").is_ok());
    let dimensions: Vec<_> =
        [group, ""].into_iter().filter_map(links).flatten().filter(is_scale).filter_map(numbered).collect();
    wanted.iter().map(|&id| Some(dimensions.iter().find(|(own, _)| *own == [id])?.1.clone())).collect()
}

/// Names given as an array of strings, or as one string such as `theta:y:x`.
fn names(attribute: H5Attribute) -> Option<Vec<String>> {
    let strings = attribute.read_strings_lossy().ok()?;
    Some(strings.iter().flat_map(|text| text.split([':', ','])).map(str::to_owned).collect())
}

/// Splits a single name such as `zyx` into its letters.
fn spelled_out(names: Vec<String>, rank: usize) -> Vec<String> {
    match names.as_slice() {
        [only] if only.len() == rank => only.chars().map(String::from).collect(),
        _ => names,
    }
}

pub(super) fn numbers(attribute: &H5Attribute) -> Option<Vec<f64>> {
    typed_numbers(attribute).map(|numbers| numbers.values)
}

fn typed_numbers(attribute: &H5Attribute) -> Option<Numbers> {
    let floats = attribute.read_numeric_as().map(|values| Numbers { values, are_floats: true });
    floats
        .or_else(|_| attribute.read_numeric_as().map(|all| Numbers { values: to_floats(all), are_floats: false }))
        .ok()
}

/// A dataset that is one number.
pub(super) fn scalar(file: &H5File, name: &str) -> Option<f64> {
    let dataset = file
        .dataset(name)
        .ok()
        .filter(|dataset| dataset.shape().is_ok_and(|shape| shape.iter().all(|&len| len == 1)))?;
    dataset.read_numeric_as().or_else(|_| dataset.read_numeric_as().map(to_floats)).ok()?.first().copied()
}

/// The place on a map, if the dataset has a coordinate system or runs along longitude and latitude.
pub(super) fn on_map(file: &H5File, dataset: &H5Dataset, name: &str, axes: &[NamedAxis]) -> Option<Placement> {
    let group = name.rsplit_once('/').map_or("", |(group, _)| group);
    let variable =
        |name: &str| [group, ""].iter().find_map(|group| file.dataset(&format!("{group}/{name}")).ok()).map(OfDataset);
    coordinates::on_map(axes, coordinates::system(&OfDataset(dataset), variable))
}

/// The library does not read integers as floats.
fn to_floats(integers: Vec<i128>) -> Vec<f64> {
    integers.into_iter().map(|integer| integer as f64).collect()
}

fn unit(dataset: &H5Dataset) -> Option<String> {
    ["unit", "units"].into_iter().find_map(|key| text(&dataset.attr(key).ok()?))
}

/// `axis`, of `len` samples, with the coordinates in the dataset `values`.
fn measured(axis: &NamedAxis, values: &H5Dataset, len: usize) -> Option<NamedAxis> {
    if !coordinates::suits(&super::shape(values).ok()?, len) {
        return None;
    }
    let numbers = values.read_numeric_as().or_else(|_| values.read_numeric_as().map(to_floats)).ok()?;
    Some(coordinates::measured(axis, len, &numbers, &OfDataset(values)))
}
