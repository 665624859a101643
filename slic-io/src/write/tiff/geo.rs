//! The tags of GeoTIFF.

use super::directory::Field;
use crate::placement::Terms;
use crate::tiff_tag as tag;
use crate::write::Layout;

/// The tags that put the array on its map, if it has one.
pub(super) fn fields(layout: &Layout) -> Vec<Field> {
    let (Some(Terms::Map(map)), &[.., row, column]) = (&layout.placement, &layout.offset[..]) else {
        return Vec::new();
    };
    let map = map.clone().resampled([column, row], [1.0; 2]);
    let mut fields = vec![
        Field::doubles(tag::PIXEL_SCALE, &map.scale),
        Field::doubles(tag::TIEPOINTS, &map.tiepoints),
        Field::doubles(tag::MAP_MATRIX, &map.matrix),
        Field::doubles(tag::SENSOR_MODEL, &map.sensor),
        Field::short_list(tag::GEO_KEYS, &map.keys),
        Field::doubles(tag::GEO_NUMBERS, &map.numbers),
        Field::text_bytes(tag::GEO_TEXT, map.text),
    ];
    fields.extend(layout.nodata.map(|value| Field::text(tag::GDAL_NODATA, &value.to_string())));
    fields.retain(|field| field.count > 0);
    fields
}
