//! tifffile's description: a JSON object with the shape of the array that was saved, and perhaps its axes.

use serde_json::Value;
use slic_host::{Remedy, message};

use super::arrangement::{self, Arrangement};
use super::outline::Outline;
use super::page::Form;
use crate::axes::set_voxel_size;
use crate::metadata::text_entries;
use crate::{AxisRole, NamedAxis, VoxelSize};

/// The most channels that are believed to have become the width of the pages.
const MAX_CHANNELS: usize = 16;

fn parse(text: &str) -> Option<(Value, Vec<usize>)> {
    let json: Value = serde_json::from_str(text).ok()?;
    let shape = json["shape"].as_array()?.iter().map(|len| usize::try_from(len.as_u64()?).ok());
    shape.collect::<Option<_>>().map(|shape| (json, shape))
}

/// How many pages like `page` the array fills.
pub(super) fn planes(text: &str, page: &Outline) -> Option<usize> {
    let samples = parse(text)?.1.iter().try_fold(1_usize, |product, &len| product.checked_mul(len))?;
    samples.checked_div(page.area().checked_mul(page.samples)?)
}

/// Arranges `count` pages, if the description fits them.
pub(super) fn arrange(text: &str, form: &Form, count: usize, plain: Arrangement) -> Option<Arrangement> {
    let (json, shape) = parse(text)?;
    let [planes, height, width, interleaved] = form.shape;
    // Find the rows and columns among the last axes; what comes before them and their samples runs over pages.
    let rank = match shape.len().checked_sub(3) {
        // A palette has samples in the page and none in the shape.
        Some(rank) if planes > 1 || (interleaved > 1 && shape[rank..rank + 2] == [height, width]) => rank,
        _ => shape.windows(2).rposition(|pair| pair == [height, width])?,
    };
    let mut axes = named_axes(&json).filter(|axes| axes.len() == shape.len());
    let is_named = axes.is_some();
    let axes = axes.get_or_insert_with(|| vec![NamedAxis::default(); shape.len()]);
    let (rows, samples) = if planes > 1 { (rank + 1, rank) } else { (rank, rank + 2) };

    let mut image =
        Arrangement { attributes: text_entries(&json), channels_last: json["slic_channels"] == "last", ..plain };
    let is_bare = !is_named && shape.len() == 4 && rank == 2;
    if is_bare && width <= MAX_CHANNELS && 2 * width <= shape[1].min(height) {
        // tifffile makes pages of the last two axes even if the last is channels, so narrow pages say nothing.
        (image.rows, image.columns) = Default::default();
    }
    for (index, axis) in [(rows, &mut image.rows), (rows + 1, &mut image.columns), (samples, &mut image.samples)] {
        if let Some(named) = axes.get(index).filter(|named| !named.name().is_empty()) {
            *axis = axis.renamed(named.name());
        }
    }
    // Unless told otherwise, tifffile stores any axis of length 3 or 4 in these places as RGB or RGBA.
    image.has_no_alpha =
        image.samples.role() != AxisRole::Channel || (planes > 1 && image.samples.name() == "c" && is_named);
    if !is_named && form.is_rgb && planes > 1 {
        let mut cure = message!(Remedy::set("channel_axis", "none"));
        if planes == 4 {
            cure = message!(cure, " ", Remedy::set("alpha", "channel"));
        }
        let doubt = format!("the file marks an axis of {planes} as colours, as tifffile does by default");
        image.notes.push(message!(doubt, "; it may be slices (", cure, ")"));
    }
    image.samples = if image.samples.name() == "s" { NamedAxis::new("c") } else { image.samples };
    if rank == 1 && axes[0].name().is_empty() {
        axes[0] = NamedAxis::new("z");
    }

    let mut measured = [&axes[..rank], &[image.rows, image.columns, image.samples]].concat();
    let end = measured.len() - usize::from(planes * interleaved == 1);
    VoxelSize::from_json(&json).iter().for_each(|size| _ = set_voxel_size(&mut measured[..end], size));
    [image.rows, image.columns, image.samples] = measured.split_off(rank).try_into().ok()?;
    image.outer = measured.into_iter().zip(shape).collect();
    let fits = arrangement::planes(&image.outer) == count || (count == 1 && json["truncated"] == true);
    fits.then_some(image)
}

/// The axes by the names that slic's writer records, or else by tifffile's letters.
fn named_axes(json: &Value) -> Option<Vec<NamedAxis>> {
    if let Some(names) = json["slic_axes"].as_str() {
        return Some(names.split(':').map(NamedAxis::new).collect());
    }
    let letters = json["axes"].as_str()?.to_ascii_lowercase();
    let named = letters.split_inclusive(|_| true).map(|letter| match letter {
        "a" => "angle",
        "e" => "wavelength",
        "h" => "lifetime",
        "l" => "exposure",
        "m" => "mosaic",
        "p" => "phase",
        "r" => "tile",
        "v" => "event",
        "i" => "",
        other => other,
    });
    Some(named.map(NamedAxis::new).collect())
}
