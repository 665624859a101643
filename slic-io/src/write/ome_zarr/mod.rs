//! Writes OME-Zarr: a group whose arrays `0`, `1` and so on are the levels of a pyramid. It is an image of its own, or
//! the labels of one that is there.

mod alone;
mod label_image;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub(super) use label_image::LABELS_GROUP;
use serde_json::{Value, json};

use super::bands::Bands;
use super::levels::{Reducer, Rows};
use super::zarr::{Zarr, write_metadata};
use super::{Encoder, Layout, ends_in};
use crate::grid::{Along, IndexMap};
use crate::record::{self, PLACE_KEY, Record};
use crate::{Location, NamedAxis};

/// The attribute, and its value, by which a group is known as this crate's.
pub(super) const MARK: (&str, &str) = ("created_by", "slic");

/// What is to be written.
pub(super) struct Pyramid {
    /// The first is the array that is given.
    pub levels: Vec<Level>,
    /// The name of each stored axis, and which of the given array's it is. The others have the length 1.
    pub axes: Vec<(String, Option<usize>)>,
    /// The group's attributes of OME-Zarr.
    attributes: Value,
}

/// A level, along the axes of the given array.
pub(super) struct Level {
    pub shape: Vec<usize>,
    /// The given array's indices from this level's.
    pub alongs: Vec<Along>,
}

impl Pyramid {
    /// The pyramid that an output to a Zarr store is, or `None` if it is a plain array.
    pub(super) fn of(output: &Location, layout: &Layout) -> io::Result<Option<Self>> {
        if let Some(pyramid) = label_image::pyramid(output, layout)? {
            return Ok(Some(pyramid));
        }
        let is_alone = output.dataset().is_none() && ends_in(output.file(), ".ome.zarr");
        is_alone.then(|| alone::pyramid(layout)).transpose()
    }

    /// The group's.
    pub(super) fn metadata(&self, given: &Layout) -> Value {
        let mut attributes = self.attributes.clone();
        for (key, text) in &given.attributes {
            if attributes.get(key).is_none() {
                attributes[key] = text.as_str().into();
            }
        }
        attributes[MARK.0] = MARK.1.into();
        json!({"zarr_format": 3, "node_type": "group", "attributes": attributes})
    }

    /// The array that is stored for level `depth`.
    pub(super) fn layout_of(&self, depth: usize, given: &Layout) -> Layout {
        let level = &self.levels[depth];
        let grid = given.grid.mapped(&level.shape, &IndexMap(level.alongs.clone()));
        let upright = if depth == 0 { given.axes.clone() } else { grid.upright() };
        let mut attributes = given.attributes.clone();
        for (_, text) in attributes.iter_mut().filter(|(key, _)| key == PLACE_KEY && depth > 0) {
            let nodata = record::attribute(&given.attributes, PLACE_KEY).and_then(|text| Record::parse(text)?.nodata());
            *text = Record::new(grid.clone(), 1, nodata).text();
        }
        let axis = |(name, own): &(String, Option<usize>)| {
            own.map_or_else(|| NamedAxis::new(name), |own| upright[own].renamed(name))
        };
        Layout {
            shape: self.axes.iter().map(|(_, own)| own.map_or(1, |own| level.shape[own])).collect(),
            axes: self.axes.iter().map(axis).collect(),
            attributes,
            budget: given.budget.of_level(depth),
            ..given.clone()
        }
    }
}

/// A level's entry in `datasets`. A translation of nothing is left out.
fn dataset(depth: usize, scale: &[f64], translation: &[f64]) -> Value {
    let mut changes = vec![json!({"type": "scale", "scale": scale})];
    if translation.iter().any(|&shift| shift != 0.0) {
        changes.push(json!({"type": "translation", "translation": translation}));
    }
    json!({"path": depth.to_string(), "coordinateTransformations": changes})
}

struct OmeZarr {
    rows: Rows,
    finest: Bands<Zarr>,
    coarser: Vec<(Reducer, Bands<Zarr>)>,
    folder: PathBuf,
    metadata: Value,
}

pub(super) fn create(folder: &Path, layout: &Layout, pyramid: &Pyramid) -> io::Result<Box<dyn Encoder>> {
    let array = |depth: usize| -> io::Result<_> {
        let folder = folder.join(depth.to_string());
        fs::create_dir(&folder)?;
        Ok(Bands::new(Box::new(Zarr::level(&folder, &pyramid.layout_of(depth, layout), depth)?)))
    };
    let mut coarser = Vec::new();
    for (depth, level) in pyramid.levels.iter().enumerate().skip(1) {
        coarser.push((Reducer::new(&layout.shape, &level.shape, &level.alongs, layout.dtype.size()), array(depth)?));
    }
    Ok(Box::new(OmeZarr {
        rows: Rows::new(&layout.shape, layout.dtype.size()),
        finest: array(0)?,
        coarser,
        folder: folder.to_owned(),
        metadata: pyramid.metadata(layout),
    }))
}

impl Encoder for OmeZarr {
    fn next_band(&self) -> Option<usize> {
        (!self.coarser.is_empty()).then(|| self.rows.next_band())
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        self.rows.pass(band);
        self.finest.write(band)?;
        for (reducer, array) in &mut self.coarser {
            array.write(&reducer.reduce(band))?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.finest.encoder.finish()?;
        for (_, array) in self.coarser {
            array.encoder.finish()?;
        }
        write_metadata(&self.folder, &self.metadata)
    }

    /// The levels take turns, so their threads' memory is needed once.
    fn memory(&self) -> u64 {
        let arrays = || self.coarser.iter().map(|(_, array)| array).chain([&self.finest]);
        let held: u64 = arrays().map(|array| array.memory() - array.encoder.working_bytes()).sum();
        let working = arrays().map(|array| array.encoder.working_bytes()).max().unwrap_or(0);
        held + working + if self.coarser.is_empty() { 0 } else { self.rows.reducer_bytes() }
    }
}
