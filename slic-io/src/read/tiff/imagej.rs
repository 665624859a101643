//! ImageJ's description: lines of `key=value`.

use std::io;

use super::arrangement::{Arrangement, missing_pages, outer_axes, planes};
use super::directory::Directory;
use crate::error::unsupported;
use crate::read::packing::Line;
use crate::{AxisRole, NamedAxis, tiff_tag as tag};

pub(super) fn is_imagej(text: &str) -> bool {
    text.starts_with("ImageJ=") || text.starts_with("SCIFIO=")
}

/// Arranges `count` pages, or leaves them `plain` if the description is of fewer.
pub(super) fn arrange(text: &str, page: &Directory<'_>, count: usize, plain: Arrangement) -> io::Result<Arrangement> {
    let entries = text.lines().filter_map(|line| line.split_once('='));
    let attributes: Vec<_> = entries.map(|(key, value)| (key.to_owned(), unescaped(value))).collect();
    let value = |key: &str| attributes.iter().find(|(known, _)| known == key).map(|(_, value)| value.trim());
    let length = |key| value(key).and_then(|text| text.parse::<usize>().ok());
    let step = |key| value(key).and_then(|text| text.parse::<f64>().ok()).map(f64::abs);

    let mut outer = outer_axes("TZC", ["frames", "slices", "channels"].map(|key| length(key).unwrap_or(1)));
    let images = length("images").unwrap_or(planes(&outer));
    if images < count {
        return Ok(plain);
    } else if images > count && count > 1 {
        return Err(missing_pages(images, count));
    } else if images != planes(&outer) {
        outer = outer_axes("Z", [images]);
    }
    let mut image = Arrangement { outer, channels_last: value("slic_channels") == Some("last"), ..plain };
    if let Some(&(_, channels)) = image.outer.iter().find(|(axis, _)| axis.role() == AxisRole::Channel) {
        image.channel_names = first_labels(page, channels).unwrap_or_default();
    }

    // The function 0 is a straight line. ImageJ stores signed shorts so, with 32768 added.
    let coefficient = |key| value(key)?.parse().ok();
    match value("cf") {
        Some("0") => image.calibration = Line::new(coefficient("c1"), coefficient("c0")),
        Some(_) if coefficient("c0").is_some() => {
            return Err(unsupported("ImageJ's calibration by a curve", "convert the image to 32 bits in ImageJ"));
        }
        _ => {}
    }

    // ImageJ leaves out a spacing of 1, and the resolution of an image that has no unit.
    let unit = |key| value(key).or(value("unit")).filter(|unit| !unit.starts_with("pixel"));
    let is_calibrated = unit("unit").is_some() || step("spacing").is_some();
    let calibrated = |axis: &NamedAxis, step: Option<f64>, key| match value("slic_unit") {
        _ if !is_calibrated => axis.clone(),
        // The writer's own record of a unit that it converted for the sake of other programs.
        Some(original) => axis.clone().with_step(step.unwrap_or(1.0), unit(key)).in_unit(original),
        None => axis.clone().with_step(step.unwrap_or(1.0), unit(key)),
    };
    image.rows = calibrated(&image.rows, page.fraction(tag::Y_RESOLUTION).map(f64::recip), "yunit");
    image.columns = calibrated(&image.columns, page.fraction(tag::X_RESOLUTION).map(f64::recip), "unit");
    for (axis, _) in &mut image.outer {
        *axis = match axis.role() {
            AxisRole::Space => calibrated(axis, step("spacing"), "zunit"),
            AxisRole::Time => axis.clone().with_step(step("finterval").unwrap_or(0.0), value("tunit").or(Some("s"))),
            _ => continue,
        };
    }

    let outer = image.outer.iter_mut().map(|(axis, _)| axis).filter(|axis| axis.role() != AxisRole::Channel);
    let mut axes: Vec<_> = outer.chain([&mut image.rows, &mut image.columns]).collect();
    // These are the indices at which the coordinates are zero. ImageJ leaves out those that are 0.
    let zero_at = |axis: &NamedAxis| value(&format!("{}origin", axis.name()))?.parse::<f64>().ok();
    if axes.iter().any(|axis| zero_at(axis).is_some()) {
        for axis in axes.iter_mut().filter(|axis| axis.role() == AxisRole::Space) {
            if let Some(step) = axis.step() {
                **axis = axis.clone().with_origin(0.0 - zero_at(axis).unwrap_or(0.0) * step);
            }
        }
    }
    let names: Vec<_> = value("slic_axes").into_iter().flat_map(|names| names.split(':')).collect();
    if names.len() == axes.len() {
        axes.into_iter().zip(names).for_each(|(axis, name)| *axis = axis.renamed(name));
    }
    Ok(Arrangement { attributes, ..image })
}

/// The labels of the first `count` planes, which are one of each channel.
///
/// The metadata is a header and then its entries. The header has a mark, and the type and the number of each run of them.
fn first_labels(page: &Directory<'_>, count: usize) -> Option<Vec<String>> {
    const MOST_ENTRIES: usize = 1 << 16;
    const MOST_LABEL_BYTES: u64 = 1 << 10;
    let lengths = page.numbers(tag::IMAGEJ_LENGTHS, MOST_ENTRIES).ok()?;
    let metadata = page.entry(tag::IMAGEJ_METADATA)?;
    let entry = |index: usize| {
        let start = lengths.get(..index)?.iter().try_fold(0_u64, |sum, &len| sum.checked_add(len))?;
        page.tiff.bytes(metadata, start..start.checked_add(MOST_LABEL_BYTES.min(*lengths.get(index)?))?).ok()
    };
    let header = entry(0)?;
    let is_big_endian = header.starts_with(b"IJIJ");
    let word = |&bytes: &[u8; 4]| if is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) };
    let unit = |&bytes: &[u8; 2]| if is_big_endian { u16::from_be_bytes(bytes) } else { u16::from_le_bytes(bytes) };
    let words: Vec<_> = header.as_chunks().0.iter().skip(1).map(word).collect();
    let runs = words.as_chunks().0;
    let labels = runs.iter().position(|&[kind, len]| kind.to_be_bytes() == *b"labl" && len as usize >= count)?;
    let first = 1 + runs[..labels].iter().map(|&[_, len]| len as usize).sum::<usize>();
    let label = |index| {
        let text = String::from_utf16_lossy(&entry(index)?.as_chunks().0.iter().map(unit).collect::<Vec<_>>());
        // Bio-Formats labels a plane with its position, as in `c:1/3 z:1/20`.
        (!text.starts_with("c:")).then(|| text.lines().next().unwrap_or_default().to_owned())
    };
    (first..first + count).map(label).collect()
}

/// Undoes the escapes, such as `\u00C5`, that ImageJ has for characters beyond ASCII.
fn unescaped(text: &str) -> String {
    let mut parts = text.split("\\u");
    let mut units: Vec<_> = parts.next().unwrap_or_default().encode_utf16().collect();
    for part in parts {
        match part.split_at_checked(4).and_then(|(code, rest)| Some((u16::from_str_radix(code, 16).ok()?, rest))) {
            Some((unit, rest)) => units.extend([unit].into_iter().chain(rest.encode_utf16())),
            None => units.extend("\\u".encode_utf16().chain(part.encode_utf16())),
        }
    }
    String::from_utf16_lossy(&units)
}
