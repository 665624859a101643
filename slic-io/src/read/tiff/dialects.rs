//! Formats that are built on TIFF, with conventions of their own. Read as a plain TIFF, they would give a thumbnail,
//! misplaced tiles or mixed channels, so each is either followed or refused by its name.

use std::io;
use std::path::Path;

use super::directory::Directory;
use crate::error::unsupported;
use crate::read::foreign::{self, MICROSCOPE};
use crate::tiff_tag as tag;

const RAW: &str = "develop it to TIFF, as dcraw -T and darktable do";
const RAW_EXTENSIONS: [&str; 12] = ["3fr", "arw", "cr2", "dcr", "erf", "iiq", "mef", "nef", "nrw", "pef", "sr2", "srw"];
/// The longest side of a JPEG stream.
const MAX_JPEG_SIDE: usize = 65_500;
/// What follows the header in a file of Micro-Manager's NDTiff.
const NDTIFF_MARK: u32 = 483_729;

/// Fails if the file, whose first page is `first` and which has `pages` of its kind, is of a format that is not read.
pub(super) fn require_known(first: &Directory<'_>, pages: usize, path: &Path) -> io::Result<()> {
    let has = |tag| first.entry(tag).is_some();
    let text = first.text(tag::DESCRIPTION)?;
    let software = first.text(tag::SOFTWARE)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let start = first.tiff.file.bytes(8, 4).unwrap_or_default();
    let is_beyond_offsets = first.tiff.file.len() > u32::MAX.into();
    let side = first.number(tag::WIDTH, 0)?.max(first.number(tag::HEIGHT, 0)?);

    let (name, way_round) = if has(tag::DNG_VERSION) {
        ("Adobe's DNG", RAW)
    } else if start.starts_with(b"CR\x02") || RAW_EXTENSIONS.contains(&extension.as_str()) {
        ("a camera's raw file", RAW)
    } else if extension == "ims" {
        ("Imaris 3", MICROSCOPE)
    } else if text.contains("leica-microsystems.com/scn") {
        ("a Leica SCN slide", MICROSCOPE)
    } else if first.bytes(tag::XMP, 4096)?.windows(6).any(|word| word == b"<iScan") && extension == "bif" {
        ("a Ventana BIF slide, whose tiles overlap,", MICROSCOPE)
    } else if software.starts_with("MedScan") {
        ("a Trestle slide, whose tiles overlap,", MICROSCOPE)
    } else if has(tag::NDPI_MARK) && (is_beyond_offsets || side > MAX_JPEG_SIDE) {
        ("a Hamamatsu NDPI slide of this size", MICROSCOPE)
    } else if has(tag::LSM_INFO) && is_beyond_offsets {
        ("a Zeiss LSM file beyond 4 GiB", MICROSCOPE)
    } else if has(tag::FLUOVIEW_HEADER) && pages > 1 && !super::imagej::is_imagej(&text) {
        ("an Olympus FluoView stack", MICROSCOPE)
    } else if has(tag::GEL_ENCODING) {
        ("Molecular Dynamics' GEL", "save its values as a plain TIFF, as tifffile can")
    } else if start == NDTIFF_MARK.to_le_bytes() && pages > 1 {
        ("Micro-Manager's NDTiff", "save it as OME-TIFF or Zarr, as the package ndstorage can")
    } else if ScanImage::of(first, &text)?.is_some_and(|scan| scan.has_slices) {
        ("a ScanImage stack of several depths", MICROSCOPE)
    } else {
        return foreign::by_extension(path).filter(|_| extension == "vsi").map_or(Ok(()), Err);
    };
    Err(unsupported(name, way_round))
}

/// ScanImage writes the channels of each frame in turn.
pub(super) struct ScanImage {
    pub channels: usize,
    has_slices: bool,
}

impl ScanImage {
    pub(super) fn of(page: &Directory<'_>, description: &str) -> io::Result<Option<Self>> {
        let software = page.text(tag::SOFTWARE)?;
        let text = if software.starts_with("SI.") { &software } else { description };
        let value = |key: &str| {
            let mut lines = text.split(['\n', '\r']).filter_map(|line| line.split_once('='));
            lines.find(|(own, _)| own.trim().ends_with(key)).map(|(_, value)| value.trim())
        };
        let listed = value(".channelSave").or(value(".channelsSave"));
        let listed =
            listed.map(|list| list.split(|c: char| !c.is_ascii_digit()).filter(|word| !word.is_empty()).count());
        let Some(channels) = listed.or_else(|| value("acq.numberOfChannelsSave")?.parse().ok()) else {
            return Ok(None);
        };
        let depths = [".numSlices", ".stackNumSlices", "acq.numberOfZSlices"].into_iter().find_map(value);
        let has_slices = depths.is_some_and(|count| count != "1") && value("hStackManager.enable") != Some("false");
        Ok(Some(Self { channels: channels.max(1), has_slices }))
    }
}

/// Tells a slide's thumbnail, label and overview from the pages of its image, whatever their size.
pub(super) struct Extras {
    /// The first page's description.
    first_text: String,
    is_first_tiled: bool,
}

/// In a file that is no slide, only so many pages have their description read.
const EARLY_PAGES: usize = 64;

impl Extras {
    pub(super) fn new(first: &Directory<'_>) -> io::Result<Self> {
        Ok(Self { first_text: first.text(tag::DESCRIPTION)?, is_first_tiled: first.entry(tag::TILE_WIDTH).is_some() })
    }

    /// Whether the page at `index` is one.
    pub(super) fn has(&self, page: &Directory<'_>, index: usize) -> io::Result<bool> {
        let is_aperio = self.first_text.starts_with("Aperio");
        let is_akoya = self.first_text.contains(super::AKOYA_MARK);
        // Hamamatsu gives such pages a magnification below zero.
        if f32::from_bits(page.number(tag::NDPI_MAGNIFICATION, 0)? as u32) < 0.0 {
            return Ok(true);
        } else if index == 0 || (index > EARLY_PAGES && !is_aperio && !is_akoya) {
            return Ok(false);
        }
        let text = page.text(tag::DESCRIPTION)?;
        let is_in_strips = page.entry(tag::TILE_WIDTH).is_none();
        Ok(match (is_aperio, is_akoya) {
            (true, _) => (self.is_first_tiled && is_in_strips) || text.lines().any(names_an_extra),
            (_, true) => {
                ["Thumbnail", "Overview", "Label"].iter().any(|kind| text.contains(&format!("<ImageType>{kind}<")))
            }
            _ => {
                [text, page.text(tag::PAGE_NAME)?].iter().any(|text| names_an_extra(text))
                    && !names_an_extra(&self.first_text)
            }
        })
    }
}

/// Whether `text` is a word such as `label`, perhaps with a size or the word `image` after it.
fn names_an_extra(text: &str) -> bool {
    let text = text.trim().to_lowercase();
    let (word, rest) = text.split_once([' ', '_']).unwrap_or((&text, ""));
    let is_size = rest.split_once('x').is_some_and(|(width, _)| width.parse::<u32>().is_ok());
    ["label", "macro", "thumbnail", "overview"].contains(&word) && (is_size || ["", "image"].contains(&rest))
}
