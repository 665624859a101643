//! The images of an OME-TIFF, by its XML description. Their planes may lie in several files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node};

use super::arrangement::{Arrangement, missing_pages, outer_axes, planes};
use super::directory::Tiff;
use super::{Place, Series};
use crate::error::{about, corrupt};
use crate::metadata::conversion;
use crate::read::Choice;
use crate::read::file::SharedFile;
use crate::{AxisRole, NamedAxis, OpenOptions, tiff_tag as tag};

pub(super) fn is_ome(text: &str) -> bool {
    text.trim_start().starts_with('<') && (text.contains("<OME") || text.contains(":OME "))
}

/// The chosen series of the file `tiff` at `path`, whose description is `text`. `None` if that describes no image here.
pub(super) fn series(text: &str, tiff: &Tiff, path: &Path, options: &OpenOptions) -> io::Result<Option<Series>> {
    let own = parse(text)?;
    let mut files = Files::new(tiff, path, own.root_element().attribute("UUID"))?;
    // One file of a set may only name the file that describes them all.
    let elsewhere = named(own.root(), "BinaryOnly").find_map(|node| node.attribute("MetadataFile"));
    let shared = elsewhere.filter(|_| !options.as_slice).map(|name| files.description(name)).transpose()?;
    let document = shared.as_deref().map_or(Ok(own), parse)?;

    let images: Vec<_> = named(document.root(), "Pixels").collect();
    files.is_alone = named(document.root(), "UUID").map(|uuid| uuid.text()).collect::<HashSet<_>>().len() <= 1;
    if images.is_empty() || (options.as_slice && !files.is_alone) {
        return Ok(None);
    }
    // Where each position has a file of its own, the file that was named means its position.
    let is_here = |pixels: &Node<'_, '_>| named(*pixels, "TiffData").any(|data| files.other_name(data).is_none());
    let index = match options.series {
        None => images.iter().position(is_here).unwrap_or(0),
        Some(_) => options.series_index(images.len())?,
    };
    let pixels = images[index];

    let first = named(pixels, "TiffData").next();
    let (first_file, first_page) = (files.of(first)?, first.and_then(|data| number(data, "IFD")).unwrap_or(0));
    let (first_tiff, offsets) = &files.open[first_file];
    let first = first_tiff.directory(*offsets.get(first_page).ok_or_else(outside)?)?;
    let lengths = lengths(pixels, first.number(tag::SAMPLES, 1)?.max(1))?;
    let mut arrangement = Arrangement::plain(&first, 1)?;
    arrangement.outer = outer_axes(&lengths.iter().map(|(letter, _)| letter).collect::<String>(), lengths.map(|l| l.1));
    calibrate(&mut arrangement, pixels);
    let name = |channel: Node<'_, '_>| channel.attribute("Name").unwrap_or_default().to_owned();
    arrangement.channel_names = named(pixels, "Channel").map(name).collect();
    let ours = named(document.root(), "MapAnnotation").filter(|node| node.attribute("Namespace") == Some("slic"));
    let entry =
        |node: Node<'_, '_>| Some((node.attribute("K")?.to_owned(), node.text().unwrap_or_default().to_owned()));
    arrangement.attributes = ours.flat_map(|node| named(node, "M")).filter_map(entry).collect();

    let pages = pages(pixels, &lengths, planes(&arrangement.outer), index == 0, &mut files)?;
    let series = Choice { index, count: images.len() };
    Ok(Some(Series { levels: vec![pages], arrangement: Some(arrangement), series, sources: files.paths }))
}

fn parse(text: &str) -> io::Result<Document<'_>> {
    Document::parse(text.trim()).map_err(|error| corrupt(format!("damaged OME-XML: {error}")))
}

/// The letter and the length of each axis that runs over pages, slowest first.
fn lengths(pixels: Node<'_, '_>, samples: usize) -> io::Result<[(char, usize); 3]> {
    let order = pixels.attribute("DimensionOrder").and_then(|order| order.strip_prefix("XY"));
    let order = order.filter(|order| order.len() == 3 && "ZCT".chars().all(|letter| order.contains(letter)));
    let order = order.ok_or_else(|| corrupt("the OME-XML has no valid DimensionOrder"))?.as_bytes();
    // SizeC counts the samples within a page too.
    let len = |letter| number(pixels, &format!("Size{letter}")).unwrap_or(1) / if letter == 'C' { samples } else { 1 };
    Ok([2, 1, 0].map(|index| char::from(order[index])).map(|letter| (letter, len(letter).max(1))))
}

fn calibrate(image: &mut Arrangement, pixels: Node<'_, '_>) {
    let outer = image.outer.iter_mut().map(|(axis, _)| axis);
    for axis in outer.chain([&mut image.rows, &mut image.columns]) {
        let (key, unit) = match axis.role() {
            AxisRole::Time => ("TimeIncrement".to_owned(), "s"),
            _ => (format!("PhysicalSize{}", axis.letter()), "µm"),
        };
        let step = pixels.attribute(&*key).and_then(|step| step.parse().ok()).unwrap_or(0.0);
        *axis = axis.clone().with_step(step, pixels.attribute(&*format!("{key}Unit")).or(Some(unit)));
        if let Some(origin) = stage_position(pixels, axis) {
            *axis = axis.clone().with_origin(origin);
        }
    }
}

/// Where the stage was along `axis` for the first plane, in the unit of the axis's step.
fn stage_position(pixels: Node<'_, '_>, axis: &NamedAxis) -> Option<f64> {
    let is_first =
        |plane: &Node<'_, '_>| ["TheZ", "TheC", "TheT"].iter().all(|key| number(*plane, key).unwrap_or(0) == 0);
    let letter = Some(axis.letter()).filter(|_| axis.role() == AxisRole::Space)?;
    let of_plane = named(pixels, "Plane").find(is_first).map(|plane| (plane, format!("Position{letter}")));
    let of_image = named(pixels.parent()?, "StageLabel").next().map(|label| (label, letter.to_string()));
    let (node, key) = of_plane.into_iter().chain(of_image).find(|(node, key)| node.has_attribute(&**key))?;
    let position: f64 = node.attribute(&*key)?.parse().ok()?;
    match node.attribute(&*format!("{key}Unit")) {
        None | Some("reference frame") => axis.step().map(|_| position),
        Some(unit) => Some(position * conversion(unit, axis.unit()?)?),
    }
}

/// The page of each of the `total` planes, in C order.
fn pages(
    pixels: Node<'_, '_>,
    lengths: &[(char, usize)],
    total: usize,
    is_first: bool,
    files: &mut Files,
) -> io::Result<Vec<Place>> {
    let (mut found, mut placed) = (BTreeMap::new(), 0);
    for data in named(pixels, "TiffData") {
        let first = |letter| number(data, &format!("First{letter}")).unwrap_or(0);
        let plane = lengths.iter().try_fold(0_usize, |at, &(letter, len)| {
            at.checked_mul(len)?.checked_add(Some(first(letter)).filter(|&first| first < len)?)
        });
        let (plane, file, page) = (plane.ok_or_else(outside)?, files.of(Some(data))?, number(data, "IFD"));
        let offsets = files.open[file].1.get(page.unwrap_or(0)..).ok_or_else(outside)?;
        let run =
            number(data, "PlaneCount").unwrap_or(if page.is_some() { 1 } else { offsets.len() }).min(total - plane);
        let run = offsets.get(..run).ok_or_else(|| missing_pages(total, files.page_count))?;
        placed += run.len();
        if placed > 2 * files.page_count {
            return Err(outside());
        }
        found.extend(run.iter().enumerate().map(|(index, &offset)| (plane + index, (file, offset))));
    }
    // In the first image of a single file, a plane that is not placed is the page of its own number.
    let by_number = |plane: usize| {
        files.open[0].1.get(plane).filter(|_| is_first && files.open.len() == 1).map(|&offset| (0, offset))
    };
    let pages: Option<Vec<_>> = (0..total).map(|plane| found.get(&plane).copied().or(by_number(plane))).collect();
    let pages =
        pages.ok_or_else(|| missing_pages(total, if found.is_empty() { files.page_count } else { found.len() }))?;
    if pages.iter().collect::<HashSet<_>>().len() < total {
        return Err(corrupt("two planes share a page"));
    }
    Ok(pages.into_iter().map(|(file, offset)| (files.open[file].0.clone(), offset)).collect())
}

fn outside() -> io::Error {
    corrupt("the OME-XML places planes outside the image or the file")
}

/// The files of a set, as they are needed. The first is the one that was named.
struct Files {
    own: PathBuf,
    own_id: Option<String>,
    /// Whether the description knows of one file only, which is then this one under whatever name.
    is_alone: bool,
    /// Each file, with the offsets of its pages.
    open: Vec<(Tiff, Vec<u64>)>,
    by_name: HashMap<String, usize>,
    page_count: usize,
    /// The paths of the others.
    paths: Vec<PathBuf>,
}

impl Files {
    fn new(tiff: &Tiff, path: &Path, id: Option<&str>) -> io::Result<Self> {
        let offsets = tiff.offsets()?;
        Ok(Self {
            own: path.to_owned(),
            own_id: id.map(str::to_owned),
            is_alone: true,
            page_count: offsets.len(),
            open: vec![(tiff.clone(), offsets)],
            by_name: HashMap::new(),
            paths: Vec::new(),
        })
    }

    /// The name of the file that a `TiffData` is in, unless that is the first.
    fn other_name<'a>(&self, data: Node<'a, '_>) -> Option<&'a str> {
        let uuid = named(data, "UUID").next().filter(|_| !self.is_alone)?;
        let name = uuid.attribute("FileName").or(uuid.text())?;
        let has_own_id = self.own_id.is_some() && uuid.text().map(str::trim) == self.own_id.as_deref();
        (!has_own_id && self.own.file_name() != Some(name.as_ref())).then_some(name)
    }

    /// The index of the file that a `TiffData` is in.
    fn of(&mut self, data: Option<Node<'_, '_>>) -> io::Result<usize> {
        let Some(name) = data.and_then(|data| self.other_name(data)) else { return Ok(0) };
        if !self.by_name.contains_key(name) {
            let path = self.locate(name, "some of the image's planes are")?;
            let (tiff, offsets) = about(&path, || {
                let tiff = Tiff::new(SharedFile::one_of_many(&path)?)?;
                tiff.offsets().map(|offsets| (tiff, offsets))
            })?;
            self.page_count += offsets.len();
            self.by_name.insert(name.to_owned(), self.open.len());
            self.open.push((tiff, offsets));
        }
        Ok(self.by_name[name])
    }

    /// The XML in the file `name`, which is a TIFF or plain text.
    fn description(&mut self, name: &str) -> io::Result<String> {
        let path = self.locate(name, "the image's description is")?;
        Ok(about(&path, || match crate::Format::from_extension(&path) {
            Some(_) => Tiff::new(SharedFile::open(&path)?)?.first_directory()?.text(tag::DESCRIPTION),
            None => std::fs::read_to_string(&path),
        })?)
    }

    fn locate(&mut self, name: &str, what: &str) -> io::Result<PathBuf> {
        let path = self.own.with_file_name(name);
        if !path.is_file() {
            return Err(io::Error::new(io::ErrorKind::NotFound, format!("{what} in {name}, which is missing")));
        }
        self.paths.push(path.clone());
        Ok(path)
    }
}

fn named<'a, 'input>(node: Node<'a, 'input>, name: &'static str) -> impl Iterator<Item = Node<'a, 'input>> {
    node.descendants().filter(move |node| node.tag_name().name() == name)
}

fn number(node: Node<'_, '_>, attribute: &str) -> Option<usize> {
    node.attribute(attribute)?.parse().ok()
}
