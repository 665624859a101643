//! Reads TIFF and BigTIFF, with the stacks of ImageJ, OME and tifffile, and the pyramids of slides and maps.
//!
//! `ome` or `groups` finds the pages of the chosen series, `page` makes a store of each, and `arrangement` says which
//! axes they run over.

mod arrangement;
mod compression;
mod dialects;
mod directory;
mod geo;
mod groups;
mod imagej;
mod meaning;
mod ome;
mod outline;
mod page;
mod pictures;
mod samples;
mod shaped;
mod stack;
mod ycbcr;

use std::io;
use std::path::{Path, PathBuf};

use arrangement::{Arrangement, missing_pages};
use directory::{Directory, Tiff};
use groups::Groups;
use outline::Outline;
use page::{Form, Page, PageOptions};
use stack::Stack;

use super::file::SharedFile;
use super::packing::{Line, Packing, range_of};
use super::raster::{Sidecars, names_of_each_band, of_each_band};
use super::raw::Raw;
use super::{Choice, Opened, Store, checked_bytes};
use crate::error::{about, corrupt, unsupported};
use crate::{Alpha, OpenOptions, tiff_tag as tag};

/// More levels than this would halve any image to nothing.
const MAX_LEVELS: usize = 64;

/// What the descriptions of a QPTIFF's pages have.
const AKOYA_MARK: &str = "<PerkinElmer-QPI-ImageDescription";

/// A file, and the offset of a page's directory in it.
type Place = (Tiff, u64);

/// The pages of one image.
struct Series {
    /// The pages of each level in C order, but for levels that hang from the first in sub-directories.
    levels: Vec<Vec<Place>>,
    /// What the pages run over, if the first does not say.
    arrangement: Option<Arrangement>,
    series: Choice,
    /// The other files that the image needs.
    sources: Vec<PathBuf>,
}

pub(crate) fn open(file: SharedFile, path: &Path, sidecars: &Sidecars, options: &OpenOptions) -> io::Result<Opened> {
    let tiff = Tiff::new(file)?;
    let groups = Groups::find(&tiff)?;
    let main = &groups.series[0][0];
    dialects::require_known(&tiff.first_directory()?, main.pages.len(), path)?;
    let text = tiff.directory(main.pages[0])?.text(tag::DESCRIPTION)?;
    let described = if ome::is_ome(&text) { ome::series(&text, &tiff, path, options)? } else { None };
    let mut series = described.map_or_else(|| Series::among(&groups, &tiff, options), Ok)?;
    let no_sidecars = Sidecars::default();
    let sidecars = if series.series.index == 0 { sidecars } else { &no_sidecars };
    if let Some(overviews) = &sidecars.overviews {
        // A fault in the smaller levels does not keep the full one from being read.
        let added = about(overviews, || series.add_overviews(overviews));
        if options.level.is_some_and(|level| level >= series.levels.len()) {
            added?;
        }
    }
    let (mut places, mut level) = series.level(options)?;
    let first = series.levels[0][0].0.directory(series.levels[0][0].1)?;
    let full_size = Outline::read(&first)?.size;

    let size = Outline::read(&places[0].0.directory(places[0].1)?)?.size;
    let mask_of = |size| groups.masks.iter().find(|mask| (mask.outline.size, mask.pages.len()) == (size, places.len()));
    let mask = mask_of(size).or_else(|| mask_of(full_size));
    let read_mask = mask.filter(|_| options.alpha == Alpha::Only);
    if let Some(mask) = read_mask {
        places = mask.pages.iter().map(|&offset| (tiff.clone(), offset)).collect();
        level.index = if mask.outline.size == size { level.index } else { 0 };
    }
    // Where the samples are measurements or labels, a colour map is only a way of displaying them.
    let use_palette = !(options.as_labels || imagej::is_imagej(&text) || ome::is_ome(&text));
    let nodata = sidecars.nodata.or(geo::nodata(&first)?).filter(|_| read_mask.is_none());
    let pages = pages(&places, PageOptions { use_palette, fill: nodata.unwrap_or(0.0) })?;
    let form = pages[0].form;
    // The description is of the full resolution.
    let full = Form { shape: [form.shape[0], full_size[0], full_size[1], form.shape[3]], ..form };
    let mut arrangement = series.arrangement.map_or_else(|| Arrangement::read(&first, &full, pages.len()), Ok)?;
    if arrangement.channel_names.is_empty() && text.contains(AKOYA_MARK) {
        arrangement.channel_names = series.levels[0].iter().map(akoya_channel_name).collect();
    } else if arrangement.channel_names.is_empty() {
        let named = [geo::band_names(&first)?, sidecars.band_names.clone()].concat();
        arrangement.channel_names = names_of_each_band(&named, form.shape[0] * form.shape[3]);
    }

    let outer: Vec<_> = arrangement.outer.iter().map(|&(_, len)| len).collect();
    let calibration = arrangement.calibration;
    let map = sidecars.map(geo::map(&first)?);
    let mut image = meaning::image(store(pages, &outer)?, &first, form, arrangement, full_size, map)?;
    if form.has_plain_values && read_mask.is_none() {
        let lines = [geo::lines(&first)?, sidecars.lines.clone()].concat();
        image = with_values(image, calibration, of_each_band(&lines, form.shape[0] * form.shape[3]), nodata)?;
    } else if let Some(value) = nodata {
        let note = format!("the nodata value {value} is a code for a colour, and was read as that colour");
        image.facts.notes.push(note.into());
    }
    image.facts.series = series.series;
    image.facts.level = level;
    image.facts.sources = series.sources;
    image.facts.has_mask = mask.is_some() && read_mask.is_none();
    let image = image.finish(if read_mask.is_some() { Alpha::Ignore } else { options.alpha })?;
    if image.axes.iter().any(|axis| axis.name() == "c" && axis.role() != crate::AxisRole::Channel) {
        return Err(unsupported("a TIFF with several channels that are each in colour", "save one of them by itself"));
    }
    Ok(image)
}

/// The marker that a page of a QPTIFF shows, or else its dye.
fn akoya_channel_name((tiff, offset): &Place) -> String {
    let text = tiff.directory(*offset).and_then(|page| page.text(tag::DESCRIPTION)).unwrap_or_default();
    let Ok(document) = roxmltree::Document::parse(text.trim()) else { return String::new() };
    let child = |name: &str| document.root_element().children().find(|node| node.has_tag_name(name))?.text();
    let marker = child("Biomarker").filter(|marker| !marker.trim().is_empty());
    marker.or_else(|| child("Name")).unwrap_or_default().to_owned()
}

/// The values of the stored numbers, by ImageJ's `calibration` or else by GDAL's line for each band.
fn with_values(image: Opened, calibration: Line, bands: Vec<Line>, nodata: Option<f64>) -> io::Result<Opened> {
    match range_of(image.dtype).filter(|_| calibration != Line::IDENTITY) {
        Some(range) => image.converted(calibration.type_for(range), None, move |number, _| calibration.at(number)),
        None => Packing::new(bands, nodata).apply(image),
    }
}

/// The orientation in a block of Exif, which is a small TIFF.
pub(super) fn exif_orientation(exif: &[u8]) -> Option<u8> {
    orientation(&Tiff::new(SharedFile::in_memory(exif.to_vec())).ok()?.first_directory().ok()?)
}

fn orientation(page: &Directory<'_>) -> Option<u8> {
    page.number(tag::ORIENTATION, 1).ok().filter(|code| (2..=8).contains(code)).map(|code| code as u8)
}

impl Series {
    fn among(groups: &Groups, tiff: &Tiff, options: &OpenOptions) -> io::Result<Self> {
        if options.series.is_none() {
            groups.require_a_main_image()?;
        }
        let series = Choice { index: options.series_index(groups.series.len())?, count: groups.series.len() };
        let places = |group: &groups::Group| group.pages.iter().map(|&offset| (tiff.clone(), offset)).collect();
        let levels = groups.series[series.index].iter().map(places).collect();
        Ok(Self { levels, arrangement: None, series, sources: Vec::new() })
    }

    /// Takes the pages of GDAL's `.ovr` as the further levels of an image that has none.
    fn add_overviews(&mut self, path: &Path) -> io::Result<()> {
        let [only] = &self.levels[..] else { return Ok(()) };
        let [(own, offset)] = &only[..] else { return Ok(()) };
        let mut last = Outline::read(&own.directory(*offset)?)?;
        let overviews = Tiff::new(SharedFile::open(path)?)?;
        for offset in overviews.offsets()?.into_iter().take(MAX_LEVELS) {
            let outline = Outline::read(&overviews.directory(offset)?)?;
            if !outline.is_mask && outline.is_reduction_of(&last, 1) {
                self.levels.push(vec![(overviews.clone(), offset)]);
                last = outline;
            }
        }
        Ok(())
    }

    /// The pages of the chosen level.
    fn level(&self, options: &OpenOptions) -> io::Result<(Vec<Place>, Choice)> {
        // A fault in the smaller levels does not keep the full one from being read.
        let below = sub_levels(&self.levels[0][0]).map_or(0, |levels| levels.len());
        let count = if below > 0 { 1 + below } else { self.levels.len() };
        let index = options.level_index(count)?;
        let sub_level = |place: &Place| {
            let offset = sub_levels(place)?.get(index - 1).copied();
            Ok((place.0.clone(), offset.ok_or_else(|| corrupt(format!("a page lacks level {index}")))?))
        };
        let places = match below {
            1.. if index > 0 => self.levels[0].iter().map(sub_level).collect::<io::Result<_>>()?,
            _ => self.levels[index].clone(),
        };
        Ok((places, Choice { index, count }))
    }
}

/// The sub-directories of a page that are smaller copies of it.
fn sub_levels((tiff, offset): &Place) -> io::Result<Vec<u64>> {
    let (page, mut levels) = (tiff.directory(*offset)?, Vec::new());
    let full = Outline::read(&page)?;
    for offset in page.numbers(tag::SUB_DIRECTORIES, MAX_LEVELS)? {
        let level = Outline::read(&tiff.directory(offset)?)?;
        levels.extend((!level.is_mask && level.area() < full.area()).then_some(offset));
    }
    Ok(levels)
}

/// Parses pages, which must all be of one form.
fn pages(places: &[Place], options: PageOptions) -> io::Result<Vec<Page>> {
    let parse = |(tiff, offset): &Place| Page::parse(&tiff.directory(*offset)?, options);
    let pages: Vec<_> = places.iter().map(parse).collect::<io::Result<_>>()?;
    let Some(index) = pages.iter().position(|page| page.form != pages[0].form) else { return Ok(pages) };
    let show = |Form { shape, dtype, .. }: Form| {
        format!("{:?} with {} channels of {dtype}", &shape[1..3], shape[0] * shape[3])
    };
    let (this, first) = (show(pages[index].form), show(pages[0].form));
    let what = format!("a stack whose pages differ in form (page {} is {this}, page 1 is {first})", index + 1);
    Err(unsupported(what, "save them all in one form"))
}

/// One store with the axes `outer`, then those of a [`Form`].
fn store(pages: Vec<Page>, outer: &[usize]) -> io::Result<Box<dyn Store>> {
    let (form, size, tiff) = (pages[0].form, pages[0].form.dtype.size(), pages[0].tiff.clone());
    let shape = [outer, &form.shape].concat();
    let page_bytes = form.shape.iter().product::<usize>() * size;
    let count = checked_bytes(&shape, size)? / page_bytes;
    let follows = |start| {
        let is_next = |(page, index): (&Page, u64)| page.contiguous == Some(start + index * page_bytes as u64);
        pages.iter().all(|page| page.tiff.is_same_file(&tiff)) && pages.iter().zip(0..).all(is_next)
    };
    match pages[0].contiguous {
        Some(start) if follows(start) => {
            Ok(Box::new(Raw::new(tiff.file.clone(), start, &shape, size, tiff.big_endian)?))
        }
        _ if count != pages.len() => Err(missing_pages(count, pages.len())),
        _ => {
            let pages = pages.into_iter().map(Page::into_store).collect::<io::Result<_>>()?;
            Ok(Box::new(Stack::new(pages, outer, &form.shape, size)))
        }
    }
}
