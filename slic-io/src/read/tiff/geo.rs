//! The tags of GeoTIFF, and those that GDAL adds.

use std::io;

use super::directory::Directory;
use crate::placement::Map;
use crate::tiff_tag as tag;

/// The most values that are taken from one tag.
const MAX_VALUES: usize = 1 << 16;

pub(super) fn map(page: &Directory<'_>) -> io::Result<Option<Map>> {
    let doubles =
        |tag| Ok::<Vec<_>, io::Error>(page.numbers(tag, MAX_VALUES)?.into_iter().map(f64::from_bits).collect());
    let map = Map {
        scale: doubles(tag::PIXEL_SCALE)?,
        tiepoints: doubles(tag::TIEPOINTS)?,
        matrix: doubles(tag::MAP_MATRIX)?,
        sensor: doubles(tag::SENSOR_MODEL)?,
        keys: page.shorts(tag::GEO_KEYS, MAX_VALUES)?,
        numbers: doubles(tag::GEO_NUMBERS)?,
        text: page.text(tag::GEO_TEXT)?.chars().take(MAX_VALUES).collect(),
    };
    let is_placed = [&map.scale, &map.tiepoints, &map.matrix, &map.sensor].iter().any(|values| !values.is_empty());
    Ok(is_placed.then_some(map))
}

pub(super) fn nodata(page: &Directory<'_>) -> io::Result<Option<f64>> {
    // The tag is text, in which the extremes of `f32` are often rounded to six digits.
    let greatest = f64::from(f32::MAX);
    let snapped =
        |value: f64| if (value.abs() / greatest - 1.0).abs() < 1e-5 { greatest.copysign(value) } else { value };
    Ok(page.text(tag::GDAL_NODATA)?.trim().parse().ok().map(snapped))
}

/// Whether GDAL says that the first bands are red, green and blue, as it does where the photometric tag says grey.
pub(super) fn marks_rgb(page: &Directory<'_>) -> io::Result<bool> {
    let text = page.text(tag::GDAL_METADATA)?;
    let Ok(document) = roxmltree::Document::parse(&text) else { return Ok(false) };
    let colours = document.descendants().filter(|item| item.attribute("role") == Some("colorinterp"));
    Ok(colours.filter_map(|item| item.text()).take(3).eq(["Red", "Green", "Blue"]))
}
