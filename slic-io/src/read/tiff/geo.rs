//! The tags of GeoTIFF, and those that GDAL adds.

use std::collections::BTreeMap;
use std::io;

use super::directory::Directory;
use crate::placement::Map;
use crate::read::packing::Line;
use crate::read::raster::nodata_in;
use crate::tiff_tag as tag;

/// The most values that are taken from one tag.
const MAX_VALUES: usize = 1 << 16;

/// The tags of the map, which are empty if there is none.
pub(super) fn map(page: &Directory<'_>) -> io::Result<Map> {
    let doubles =
        |tag| Ok::<Vec<_>, io::Error>(page.numbers(tag, MAX_VALUES)?.into_iter().map(f64::from_bits).collect());
    Ok(Map {
        scale: doubles(tag::PIXEL_SCALE)?,
        tiepoints: doubles(tag::TIEPOINTS)?,
        matrix: doubles(tag::MAP_MATRIX)?,
        sensor: doubles(tag::SENSOR_MODEL)?,
        keys: page.shorts(tag::GEO_KEYS, MAX_VALUES)?,
        numbers: doubles(tag::GEO_NUMBERS)?,
        text: page.text(tag::GEO_TEXT)?.chars().take(MAX_VALUES).collect(),
    })
}

pub(super) fn nodata(page: &Directory<'_>) -> io::Result<Option<f64>> {
    Ok(nodata_in(&page.text(tag::GDAL_NODATA)?))
}

/// The band and the text of each item of GDAL's metadata that has this role.
fn items(page: &Directory<'_>, role: &str) -> io::Result<Vec<(usize, String)>> {
    let text = page.text(tag::GDAL_METADATA)?;
    let Ok(document) = roxmltree::Document::parse(&text) else { return Ok(Vec::new()) };
    let items = document.descendants().filter(|item| item.attribute("role") == Some(role));
    Ok(items
        .filter_map(|item| Some((item.attribute("sample")?.parse().ok()?, item.text()?.trim().to_owned())))
        .collect())
}

/// Whether GDAL says that the first bands are red, green and blue, as it does where the photometric tag says grey.
pub(super) fn marks_rgb(page: &Directory<'_>) -> io::Result<bool> {
    Ok(items(page, "colorinterp")?.iter().map(|(_, colour)| colour).take(3).eq(["Red", "Green", "Blue"]))
}

/// The description of each band that has one.
pub(super) fn band_names(page: &Directory<'_>) -> io::Result<Vec<(usize, String)>> {
    // GDAL escapes these twice.
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    let unescaped = |text: String| entities.iter().fold(text, |text, (entity, sign)| text.replace(entity, sign));
    Ok(items(page, "description")?.into_iter().map(|(band, text)| (band, unescaped(text))).collect())
}

/// The scale and the offset of each band that has either.
pub(super) fn lines(page: &Directory<'_>) -> io::Result<Vec<(usize, Line)>> {
    let mut given = BTreeMap::<usize, [Option<f64>; 2]>::new();
    for (index, role) in ["scale", "offset"].into_iter().enumerate() {
        for (band, text) in items(page, role)? {
            given.entry(band).or_default()[index] = text.parse().ok();
        }
    }
    Ok(given.into_iter().map(|(band, [scale, offset])| (band, Line::new(scale, offset))).collect())
}
