//! Gives the store of a TIFF's pages its axes, its colours and its place on the map.

use std::io;

use slic_host::DType;

use super::arrangement::Arrangement;
use super::directory::Directory;
use super::page::Form;
use super::samples::Photometric;
use super::{geo, orientation};
use crate::placement::{Map, Terms};
use crate::read::{Facts, Opened, Store};
use crate::{AxisRole, ColourSpace, Format, Placement};

/// `first` is the first page at full resolution, which has `full_size` rows and columns.
pub(super) fn image(
    store: Box<dyn Store>,
    first: &Directory<'_>,
    form: Form,
    mut arrangement: Arrangement,
    full_size: [usize; 2],
    map: Option<Map>,
) -> io::Result<Opened> {
    if let Some((size, unit)) = map.as_ref().and_then(|map| Some((map.pixel_size()?, map.unit()))) {
        arrangement.set_pixel_size(size, unit);
    }
    let channel_names = std::mem::take(&mut arrangement.channel_names);
    let Arrangement { outer, rows, columns, samples, has_no_alpha, channels_last, attributes, mut notes, .. } =
        arrangement;
    let [planes, height, width, interleaved] = form.shape;
    let paged_channels = outer.iter().position(|(axis, _)| axis.role() == AxisRole::Channel);
    let samples_axis = outer.len() + if planes > 1 { 0 } else { 2 };
    let in_page = [(samples.clone(), planes), (rows, height), (columns, width)];
    let (axes, shape): (Vec<_>, Vec<_>) = outer.into_iter().chain(in_page).chain([(samples, interleaved)]).unzip();

    let colours = planes * interleaved - form.alpha.map_or(0, |[start, end]| end - start);
    let colour = match (form.photometric, colours) {
        _ if has_no_alpha && planes * interleaved != 3 => ColourSpace::Separate,
        (_, 3) if form.is_rgb || geo::marks_rgb(first)? => ColourSpace::Rgb,
        (Photometric::Lab { .. }, 3) => ColourSpace::Lab,
        (Photometric::Cmyk, 4) => ColourSpace::Cmyk,
        _ => ColourSpace::Separate,
    };
    if form.photometric == Photometric::Mosaic {
        notes.push("the samples are a camera's mosaic of colours, which was read as grey".into());
    }
    let rank = shape.len();
    let facts = Facts {
        colour: Some(colour),
        channel_names,
        placement: map.map(|map| Placement::new(Terms::Map(map), &[Some(rank - 2), Some(rank - 3)], rank)),
        orientation: orientation(first),
        attributes,
        notes,
        ..Facts::default()
    };
    // The axes and the place are those of the full resolution, which a level spans.
    let mut full_shape = shape.clone();
    full_shape[rank - 3..rank - 1].copy_from_slice(&full_size.map(|len| len.max(1)));
    let mut image = Opened { axes, facts, ..Opened::new(Format::Tiff, full_shape, form.dtype, store) };
    image.set_grid(image.grid().resized(&shape));
    // A page's samples are in planes or interleaved, so at least one of those two axes is not there.
    for axis in [(rank - 1, interleaved), (rank - 4, planes)].into_iter().filter(|&(_, len)| len == 1) {
        image.hide(axis.0);
    }
    image.facts.alpha = form.alpha.filter(|_| !has_no_alpha).map(|[start, end]| (samples_axis, start..end));
    if let Some(axis) = paged_channels.filter(|_| channels_last && planes * interleaved == 1) {
        image.move_to_end(axis);
    }
    match form.photometric {
        Photometric::Lab { is_signed } if colour == ColourSpace::Lab => in_lab_units(image, samples_axis, is_signed),
        _ => Ok(image),
    }
}

/// Lightness fills its type's range. The two other channels have 256 units in theirs, and are signed, or else have
/// zero at its middle.
fn in_lab_units(image: Opened, channel_axis: usize, is_signed: bool) -> io::Result<Opened> {
    let codes = match image.dtype {
        DType::U8 | DType::I8 => 256.0,
        DType::U16 | DType::I16 => 65536.0,
        _ => return Ok(image),
    };
    // The ICC's white is 255 times 256 in 16 bits.
    let white = if is_signed { codes - 1.0 } else { codes / 256.0 * 255.0 };
    image.converted(DType::F32, Some(channel_axis), move |code: f64, channel| match (channel, code.rem_euclid(codes)) {
        (0, code) => code * 100.0 / white,
        (1 | 2, code) if is_signed => ((code + codes / 2.0) % codes) * 256.0 / codes - 128.0,
        (1 | 2, code) => code * 256.0 / codes - 128.0,
        (_, code) => code,
    })
}
