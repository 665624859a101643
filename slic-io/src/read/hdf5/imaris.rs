//! Imaris 5.5: a dataset for each level, time point and channel, padded to whole chunks.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rust_hdf5::H5File;

use super::{bare, group};
use crate::error::corrupt;
use crate::grid::crop_map;
use crate::read::stacked::{Layer, Source, Stacked};
use crate::read::{Choice, Opened, checked_bytes};
use crate::{ColourSpace, Format, Grid, NamedAxis, OpenOptions};

const LEVEL: &str = "/DataSet/ResolutionLevel ";

pub(super) fn is_imaris(file: &H5File) -> bool {
    group(file, &format!("{LEVEL}0/TimePoint 0/Channel 0")).is_some()
}

/// Whether `name` is one of the datasets that hold the samples.
pub(super) fn is_data(name: &str) -> bool {
    name.starts_with(LEVEL) && name.ends_with("/Data")
}

/// The whole image at the chosen level, with the axes T, C, Z, Y and X.
pub(super) fn open(file: &H5File, path: &Path, options: &OpenOptions) -> io::Result<Opened> {
    let count = |prefix: &str| (0..).take_while(|index| group(file, &format!("{prefix}{index}")).is_some()).count();
    let levels = count(LEVEL);
    let level = options.level_index(levels)?;
    let time_points = format!("{LEVEL}{level}/TimePoint ");
    let outer = [count(&time_points), count(&format!("{time_points}0/Channel "))];
    checked_bytes(&outer, 1)?;

    let mut volumes = Vec::new();
    for (time, channel) in (0..outer[0]).flat_map(|time| (0..outer[1]).map(move |channel| (time, channel))) {
        volumes.push(open_data(file, path, &format!("{time_points}{time}/Channel {channel}/Data"))?);
    }
    let (volume, dtype) = (volumes[0].grid(), volumes[0].dtype);
    if volumes.iter().any(|other| other.shape != volume.shape || other.dtype != dtype) {
        return Err(corrupt("the channels or the time points of this Imaris file differ in size or type"));
    }
    let grid = volume.with_axis(0, NamedAxis::new("c"), outer[1]).with_axis(0, NamedAxis::new("t"), outer[0]);
    checked_bytes(grid.shape(), dtype.size())?;
    let layer = |image| Layer { source: Arc::new(Source { image, nearest: None }), channel: None };
    let store = Stacked::new(volumes.into_iter().map(layer).collect(), &outer, volume.shape(), dtype, false);
    let mut image = Opened::new(Format::Hdf5, grid.shape.clone(), dtype, Box::new(store));
    image.set_grid(grid);
    image.facts.colour = Some(ColourSpace::Separate);
    let name = |channel| text(file, &format!("/DataSetInfo/Channel {channel}"), "Name").unwrap_or_default();
    image.facts.channel_names = (0..outer[1]).map(name).collect();
    image.facts.level = Choice { index: level, count: levels };
    if image.shape[2] == 1 {
        image.hide(2);
    }
    Ok(image)
}

/// One volume, without its padding and in its place.
pub(super) fn open_data(file: &H5File, path: &Path, name: &str) -> io::Result<Opened> {
    let mut image = bare(file, path, name)?;
    let shape = size(file, name.trim_end_matches("/Data"))?;
    if image.shape.len() != 3 || shape.iter().zip(&image.shape).any(|(len, padded)| len > padded) {
        return Err(corrupt(format!("the Imaris dataset {name} is smaller than its image")));
    }
    let full = size(file, &format!("{LEVEL}0/TimePoint 0/Channel 0"))?;
    let info = |key: &str| text(file, "/DataSetInfo/Image", key);
    let axis = |(name, index): (&str, usize)| {
        let edge = |key| info(&format!("{key}{index}"))?.parse::<f64>().ok();
        let Some((low, high)) = edge("ExtMin").zip(edge("ExtMax")) else { return NamedAxis::new(name) };
        let step = (high - low) / full[2 - index] as f64;
        NamedAxis::new(name).with_coordinates(low + step / 2.0, step, Some(info("Unit").as_deref().unwrap_or("um")))
    };
    let grid = Grid::new(&full, [("z", 2), ("y", 1), ("x", 0)].map(axis).to_vec()).resized(&shape);
    image.rearrange(&crop_map(&shape.map(|len| 0..len)), grid);
    Ok(image)
}

/// The slices, rows and columns of the volume in a channel's group.
fn size(file: &H5File, channel: &str) -> io::Result<[usize; 3]> {
    let len = |letter| text(file, channel, &format!("ImageSize{letter}"))?.parse().ok().filter(|&len| len > 0);
    match ['Z', 'Y', 'X'].map(len) {
        [Some(depth), Some(height), Some(width)] => Ok([depth, height, width]),
        _ => Err(corrupt(format!("the Imaris group {channel} has no valid size"))),
    }
}

/// Imaris stores text as an array of single characters.
fn text(file: &H5File, path: &str, key: &str) -> Option<String> {
    Some(group(file, path)?.attr(key).ok()?.read_strings_lossy().ok()?.concat().trim().to_owned())
}
