//! GeoJSON, with a feature on each line.

use std::io::{self, Write};

use geojson::{Geometry, GeometryValue, JsonObject, PolygonType, Position};
use serde::{Serialize, Serializer};
use serde_json::json;
use serde_json::ser::{CompactFormatter, Formatter};
use slic_host::regions::Outline;

use super::{Layer, Property};
use crate::CoordinateSystem;

pub(super) fn begin(out: &mut impl Write, layer: &Layer<'_>) -> io::Result<()> {
    out.write_all(br#"{"type":"FeatureCollection","#)?;
    // RFC 7946 knows only longitude and latitude. GDAL reads the member `crs` of the specification before it.
    let name = match layer.plane.system() {
        None | Some(CoordinateSystem::Epsg(4326)) => None,
        Some(CoordinateSystem::Epsg(code)) => Some(format!("urn:ogc:def:crs:EPSG::{code}")),
        Some(CoordinateSystem::Text(text)) => Some(text.clone()),
    };
    if let Some(name) = name {
        write!(out, r#""crs":{},"#, json!({"type": "name", "properties": {"name": name}}))?;
    }
    out.write_all(br#""features":["#)
}

pub(super) fn end(out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"\n]}\n")
}

/// The crate's own `Feature` would sort the properties by name.
pub(super) fn feature(
    out: &mut impl Write,
    layer: &Layer<'_>,
    outline: &Outline,
    values: &[Property<'_>],
    is_first: bool,
) -> io::Result<()> {
    out.write_all(if is_first { b"\n" } else { b",\n" })?;
    out.write_all(br#"{"type":"Feature","properties":"#)?;
    let names = layer.fields.iter().map(|field| &field.name);
    serde_json::Serializer::new(&mut *out).collect_map(names.zip(values))?;
    out.write_all(br#","geometry":"#)?;
    geometry(layer, outline).serialize(&mut serde_json::Serializer::with_formatter(&mut *out, ShortNumbers))?;
    out.write_all(b"}")
}

fn geometry(layer: &Layer<'_>, outline: &Outline) -> Geometry {
    let ring = |vertices| layer.plane.ring(vertices).map(Position::from).collect();
    let mut polygons: Vec<PolygonType> = outline.polygons().map(|rings| rings.map(ring).collect()).collect();
    let mut geometry = Geometry::new(match polygons.len() {
        1 => GeometryValue::Polygon { coordinates: polygons.remove(0) },
        _ => GeometryValue::MultiPolygon { coordinates: polygons },
    });
    // This is how QuPath tells which slice and frame an object is on.
    let [slice, frame] = layer.plane.slice_and_frame;
    if slice > 0 || frame > 0 {
        let plane = json!({"c": -1, "z": slice, "t": frame});
        geometry.foreign_members = Some(JsonObject::from_iter([("plane".to_owned(), plane)]));
    }
    geometry
}

/// Writes a whole coordinate without `.0`, which is shorter and quicker.
struct ShortNumbers;

impl Formatter for ShortNumbers {
    #[inline]
    fn write_f64<W: Write + ?Sized>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        let whole = value as i32;
        if f64::from(whole) == value {
            return CompactFormatter.write_i32(writer, whole);
        }
        CompactFormatter.write_f64(writer, value)
    }
}

impl Serialize for Property<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Missing => serializer.serialize_none(),
            Self::Flag(flag) => serializer.serialize_bool(*flag),
            Self::Whole(whole) => serializer.serialize_i128(*whole),
            Self::Real(real) => serializer.serialize_f64(*real),
            Self::Text(text) => serializer.serialize_str(text),
        }
    }
}
