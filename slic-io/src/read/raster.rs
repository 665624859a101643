//! The files that GDAL keeps beside a TIFF, a PNG or a JPEG: a world file, `.aux.xml`, `.msk` and `.ovr`.
//!
//! As in GDAL, `.aux.xml` overrides the raster's own tags, and those override a world file.

use std::path::{Path, PathBuf};
use std::{fs, io};

use roxmltree::{Document, Node};
use slic_host::Message;

use super::Opened;
use super::packing::{Line, Packing};
use crate::error::about;
use crate::placement::{Map, Terms};
use crate::{Affine, Placement};

/// Histograms and tables of attributes can make an `.aux.xml` large.
const MAX_TEXT_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Sidecars {
    /// The affines of the pixels' centres.
    of_aux: Option<Affine>,
    of_world_file: Option<Affine>,
    system: Option<String>,
    pub nodata: Option<f64>,
    /// The scale and the offset of each band that has them, by its index.
    pub lines: Vec<(usize, Line)>,
    /// The same for their descriptions.
    pub band_names: Vec<(usize, String)>,
    pub mask: Option<PathBuf>,
    pub overviews: Option<PathBuf>,
    pub files: Vec<PathBuf>,
    pub notes: Vec<Message>,
}

impl Sidecars {
    pub(super) fn of(raster: &Path) -> io::Result<Self> {
        let mut found = Self::default();
        found.mask = found.find(raster, &["msk"], Path::with_added_extension);
        found.overviews = found.find(raster, &["ovr"], Path::with_added_extension);
        if let Some(path) = found.find(raster, &["aux.xml"], Path::with_added_extension) {
            let is_read = found.take_aux(&text_of(&path)?).is_some();
            found.note_unless(is_read, &path);
        }
        let extension = raster.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let ends: String = extension.chars().next().into_iter().chain(extension.chars().last()).collect();
        let endings = [&format!("{ends}w"), &format!("{extension}w"), "wld"];
        if let Some(path) = found.find(raster, &endings, Path::with_extension) {
            found.of_world_file = world_affine(&text_of(&path)?);
            found.note_unless(found.of_world_file.is_some(), &path);
        }
        Ok(found)
    }

    /// The first file that `name` makes of `raster` and one of the endings, in either letter case.
    fn find(&mut self, raster: &Path, endings: &[&str], name: impl Fn(&Path, String) -> PathBuf) -> Option<PathBuf> {
        let spellings = endings.iter().flat_map(|ending| [ending.to_lowercase(), ending.to_uppercase()]);
        let path = spellings.map(|ending| name(raster, ending)).find(|path| path != raster && path.is_file())?;
        self.files.push(path.clone());
        Some(path)
    }

    fn note_unless(&mut self, is_read: bool, path: &Path) {
        if !is_read {
            let name = path.file_name().unwrap_or_default().display();
            self.notes.push(format!("{name} is damaged, so it was not used").into());
        }
    }

    fn take_aux(&mut self, text: &str) -> Option<()> {
        let document = Document::parse(text).ok()?;
        let dataset = document.root_element();
        let of_arcgis = || child_text(dataset.descendants().find(|node| node.has_tag_name("SpatialReference"))?, "WKT");
        self.system = child_text(dataset, "SRS").or_else(of_arcgis).map(str::to_owned);
        if let Some(text) = child_text(dataset, "GeoTransform") {
            let [x, a, b, y, c, d] = six_numbers(text.split(','))?;
            self.of_aux = Some(affine([x + (a + b) / 2.0, y + (c + d) / 2.0], [a, c], [b, d]));
        }
        for band in dataset.children().filter(|node| node.has_tag_name("PAMRasterBand")) {
            let number = |name| child_text(band, name)?.parse::<f64>().ok();
            self.nodata = self.nodata.or(child_text(band, "NoDataValue").and_then(nodata_in));
            let index = band.attribute("band")?.parse::<usize>().ok()?.checked_sub(1)?;
            self.band_names.extend(child_text(band, "Description").map(|name| (index, name.to_owned())));
            if number("Scale").or(number("Offset")).is_some() {
                self.lines.push((index, Line::new(number("Scale"), number("Offset"))));
            }
        }
        Some(())
    }

    /// The map of a raster whose tags give `own`.
    pub(super) fn map(&self, own: Map) -> Option<Map> {
        let affine = self.of_aux.as_ref().or(self.of_world_file.as_ref().filter(|_| own.affine().is_none()));
        let mut map = own;
        if let Some(system) = &self.system {
            map = map.with_system(system);
        }
        if let Some(affine) = affine {
            map = map.with_affine(affine);
        }
        map.is_placed().then_some(map)
    }

    /// Gives a PNG or a JPEG its place and its values.
    pub(super) fn apply_to_picture(&self, mut image: Opened) -> io::Result<Opened> {
        if let Some(map) = self.map(Map::default()) {
            for (axis, step) in [1, 0].into_iter().zip(map.pixel_size().unwrap_or_default()) {
                image.axes[axis] = image.axes[axis].clone().with_step(step, map.unit());
            }
            image.facts.placement = Some(Placement::new(Terms::Map(map), &[Some(1), Some(0)], 3));
        }
        image.facts.channel_names = names_of_each_band(&self.band_names, image.shape[2]);
        Packing::new(of_each_band(&self.lines, image.shape[2]), self.nodata).apply(image)
    }
}

/// A line for each of `count` bands. Of two that are given for one band, the later counts.
pub(super) fn of_each_band(given: &[(usize, Line)], count: usize) -> Vec<Line> {
    let mut lines = vec![Line::IDENTITY; count];
    for &(index, line) in given.iter().filter(|(index, _)| *index < count) {
        lines[index] = line;
    }
    lines
}

/// The same for their names, which are empty where none is given.
pub(super) fn names_of_each_band(given: &[(usize, String)], count: usize) -> Vec<String> {
    let mut names = vec![String::new(); if given.is_empty() { 0 } else { count }];
    for (index, name) in given.iter().filter(|(index, _)| *index < count) {
        names[*index].clone_from(name);
    }
    names
}

/// GDAL's text for a nodata value. Many programs round the extremes of `f32` there, to six or seven digits.
pub(super) fn nodata_in(text: &str) -> Option<f64> {
    let value: f64 = text.trim().parse().ok()?;
    let greatest = f64::from(f32::MAX);
    let is_rounded = |decimals| format!("{greatest:.decimals$e}").parse() == Ok(value.abs());
    let is_just_beyond = (greatest..greatest * (1.0 + 1e-5)).contains(&value.abs());
    Some(if is_just_beyond || (4..=7).any(is_rounded) { greatest.copysign(value) } else { value })
}

fn text_of(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    about(path, || io::copy(&mut io::Read::take(fs::File::open(path)?, MAX_TEXT_BYTES), &mut bytes))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

fn child_text<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.children().find(|child| child.has_tag_name(name))?.text().map(str::trim).filter(|text| !text.is_empty())
}

fn six_numbers<'a>(texts: impl Iterator<Item = &'a str>) -> Option<[f64; 6]> {
    // ArcGIS writes a world file with the decimal comma of its user's language.
    let number = |text: &str| text.trim().replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite());
    texts.take(6).map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// A world file has the step along a row, the step down a column, and the first pixel's centre.
fn world_affine(text: &str) -> Option<Affine> {
    let [a, c, b, d, x, y] = six_numbers(text.split_whitespace())?;
    Some(affine([x, y], [a, c], [b, d])).filter(|affine| affine.determinant().is_normal())
}

fn affine([x, y]: [f64; 2], [a, c]: [f64; 2], [b, d]: [f64; 2]) -> Affine {
    Affine { origin: [x, y, 0.0], steps: vec![[a, c, 0.0], [b, d, 0.0], [0.0, 0.0, 1.0]] }
}
