//! The tags of GeoTIFF.

use super::directory::Field;
use crate::grid::{Along, IndexMap};
use crate::placement::Map;
use crate::tiff_tag as tag;
use crate::write::Layout;

/// The map that the pages lie on, if they do.
pub(super) fn map(layout: &Layout) -> Option<Map> {
    let placement = layout.grid.placement()?;
    let columns = layout.axes.len() - 1;
    let on_page = |along: &Along| Some(Along { axis: Some(columns - along.axis?).filter(|&axis| axis < 2), ..*along });
    let indices: IndexMap = placement.indices.0.iter().map(on_page).collect::<Option<_>>()?;
    let map = placement.map().filter(|_| indices.0.iter().all(|along| along.axis.is_some()))?;
    Some(map.mapped(&indices))
}

/// The tags that put the array on its map, if it has one, and that of its missing samples.
pub(super) fn fields(layout: &Layout) -> Vec<Field> {
    let map = map(layout).unwrap_or_default();
    let mut fields = vec![
        Field::doubles(tag::PIXEL_SCALE, &map.scale),
        Field::doubles(tag::TIEPOINTS, &map.tiepoints),
        Field::doubles(tag::MAP_MATRIX, &map.matrix),
        Field::doubles(tag::SENSOR_MODEL, &map.sensor),
        Field::short_list(tag::GEO_KEYS, &map.keys),
        Field::doubles(tag::GEO_NUMBERS, &map.numbers),
    ];
    fields.retain(|field| field.count > 0);
    fields.extend((!map.text.is_empty()).then(|| Field::text(tag::GEO_TEXT, &map.text)));
    fields.extend(nodata(layout));
    fields
}

/// The tag of the missing samples. Labels have it only on a map.
pub(super) fn nodata(layout: &Layout) -> Option<Field> {
    let value = layout.nodata.filter(|_| !layout.is_labels || map(layout).is_some())?;
    Some(Field::text(tag::GDAL_NODATA, &format!("{value:?}").trim_end_matches(".0").to_lowercase()))
}
