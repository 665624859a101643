//! The attributes of OME-Zarr, from version 0.1 on.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::array::{lengths, list};
use super::tree::Tree;
use crate::axes::lettered;
use crate::grid::{Along, Whole};
use crate::{AxisRole, ColourSpace, NamedAxis};

/// How many folders below its group a level is looked for.
const MAX_NESTING: usize = 4;
/// A bound on the search for numbered series, since a server may answer to any name.
const MAX_SERIES: usize = 10_000;

/// One image at several resolutions.
pub(super) struct Pyramid {
    /// That of the group.
    folder: PathBuf,
    /// An entry of `multiscales`, with at least one level.
    multiscale: Value,
    /// How each channel is called and shown.
    channels: Value,
}

/// Since version 0.5 all the keys are under one.
fn keys(attributes: &Value) -> &Value {
    attributes.get("ome").unwrap_or(attributes)
}

/// Whether the images below a group are the series of one acquisition.
pub(super) fn is_collection(attributes: &Value) -> bool {
    ["bioformats2raw.layout", "plate", "well"].iter().any(|key| keys(attributes).get(key).is_some())
}

/// The paths of a plate's wells or of a well's images, or the numbers of bioformats2raw's series for which `exists`.
pub(super) fn members(attributes: &Value, exists: impl Fn(&str) -> bool) -> Vec<String> {
    let keys = keys(attributes);
    if keys.get("bioformats2raw.layout").is_some() && keys.get("plate").is_none() {
        return (0..MAX_SERIES).map(|number| number.to_string()).take_while(|name| exists(name)).collect();
    }
    let listed = list(&keys["plate"]["wells"]).iter().chain(list(&keys["well"]["images"]));
    listed.filter_map(|member| Some(member["path"].as_str()?.to_owned())).collect()
}

impl Pyramid {
    /// The pyramids that the attributes of the group in `folder` describe.
    pub(super) fn all(folder: &Path, attributes: &Value) -> impl Iterator<Item = Self> {
        let channels = &keys(attributes)["omero"]["channels"];
        let pyramid = |multiscale: &Value| Self {
            folder: folder.to_owned(),
            multiscale: multiscale.clone(),
            channels: channels.clone(),
        };
        list(&keys(attributes)["multiscales"]).iter().map(pyramid).filter(|pyramid| !pyramid.levels().is_empty())
    }

    /// The pyramid that the array in `folder` is a level of, and that level.
    pub(super) fn above(tree: &Tree, folder: &Path) -> Option<(Self, usize)> {
        let folder = tree.rooted(folder)?;
        folder.ancestors().skip(1).take(MAX_NESTING).find_map(|group| {
            Self::all(group, &tree.node(group).ok()?.attributes).find_map(|pyramid| {
                let level = pyramid.levels().iter().position(|path| group.join(path) == folder)?;
                Some((pyramid, level))
            })
        })
    }

    /// Whether this is of a version that has a folder for each index of a chunk, whatever the arrays say.
    pub(super) fn nests_chunks(&self) -> bool {
        self.multiscale["version"] == "0.2" || self.multiscale["version"] == "0.3"
    }

    /// The path of each level's array below the group, from the finest to the coarsest.
    pub(super) fn levels(&self) -> Vec<&str> {
        list(&self.multiscale["datasets"]).iter().map_while(|level| level["path"].as_str()).collect()
    }

    /// The axes of a level, if there are `rank` of them.
    pub(super) fn axes(&self, level: usize, rank: usize) -> Option<Vec<NamedAxis>> {
        let listed = self.multiscale.get("axes").or(self.multiscale["coordinateSystems"][0].get("axes"));
        // The first versions had five fixed axes, and the next a list of plain names.
        let Some(listed) = listed.map(list) else { return (rank == 5).then(|| lettered("TCZYX")) };
        let named = |(index, axis): (usize, &Value)| {
            let named = NamedAxis::new(axis["name"].as_str().or(axis.as_str()).unwrap_or_default());
            let role = match axis["type"].as_str() {
                Some("space") => AxisRole::Space,
                Some("time") => AxisRole::Time,
                Some("channel") => AxisRole::Channel,
                _ => named.role(),
            };
            // The level's own transformations come first, and then those of the whole pyramid.
            let owners = [&self.multiscale["datasets"][level], &self.multiscale];
            let all = owners.into_iter().flat_map(|owner| list(&owner["coordinateTransformations"]));
            let (mut step, mut origin) = (None, None);
            for change in all.flat_map(|change| [change].into_iter().chain(list(&change["transformations"]))) {
                if let Some(scale) = change["scale"][index].as_f64() {
                    step = Some(step.unwrap_or(1.0) * scale);
                    origin = origin.map(|origin: f64| origin * scale);
                }
                if let Some(shift) = change["translation"][index].as_f64() {
                    origin = Some(origin.unwrap_or(0.0) + shift);
                }
            }
            let named = named.with_role(role).with_signed_step(step.unwrap_or(0.0), axis["unit"].as_str());
            match origin {
                Some(origin) => named.with_origin(origin),
                None => named,
            }
        };
        (listed.len() == rank).then(|| listed.iter().enumerate().map(named).collect())
    }

    /// The first level, as the whole of a later one that has `shape` and `axes`.
    pub(super) fn whole(&self, tree: &Tree, shape: &[usize], axes: &[NamedAxis]) -> Option<Whole> {
        let finest = lengths(&tree.node(&self.folder.join(self.levels()[0])).ok()?.metadata["shape"])?;
        if finest.len() != shape.len() || finest.contains(&0) {
            return None;
        }
        let mut whole = Whole::above(shape, &finest);
        for (index, first) in self.axes(0, shape.len()).into_iter().flatten().enumerate() {
            // The first versions have no scales, and some writers give every level the same.
            let Some((first_step, step)) = first.signed_step().zip(axes[index].signed_step()) else { continue };
            if (step / first_step).is_normal() && step != first_step {
                let start = (axes[index].origin().unwrap_or(0.0) - first.origin().unwrap_or(0.0)) / first_step;
                whole.indices.0[index] = Along { axis: Some(index), start, stride: step / first_step };
            }
        }
        Some(whole)
    }

    pub(super) fn channel_names(&self) -> Vec<String> {
        list(&self.channels).iter().map(|channel| channel["label"].as_str().unwrap_or_default().to_owned()).collect()
    }

    /// Channels are stains, whatever colours show them, unless they are called red, green and blue.
    pub(super) fn colour_space(&self) -> ColourSpace {
        let is_called = |channel: &Value, (name, colour): (&str, &str)| match channel["label"].as_str() {
            Some(label) => label.eq_ignore_ascii_case(name) || label.eq_ignore_ascii_case(&name[..1]),
            None => channel["color"].as_str().is_some_and(|shown| shown.eq_ignore_ascii_case(colour)),
        };
        let (channels, rgb) = (list(&self.channels), [("red", "ff0000"), ("green", "00ff00"), ("blue", "0000ff")]);
        let is_rgb = channels.len() == 3 && channels.iter().zip(rgb).all(|(channel, known)| is_called(channel, known));
        if is_rgb { ColourSpace::Rgb } else { ColourSpace::Separate }
    }
}
