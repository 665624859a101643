//! The XML by which a TIFF is an OME-TIFF. Channels are the samples of a pixel, and attributes are a map annotation.

use std::fmt::Write;
use std::io;

use slic_host::DType;

use crate::error::invalid;
use crate::write::Layout;
use crate::{AxisRole, NamedAxis};

const SCHEMA: &str = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
/// The units that OME knows by the symbols that this crate has for them.
const LENGTH_UNITS: [&str; 8] = ["pm", "Å", "nm", "µm", "mm", "cm", "m", "km"];
const TIME_UNITS: [&str; 5] = ["µs", "ms", "s", "min", "h"];

pub(super) fn xml(layout: &Layout) -> io::Result<String> {
    let letters = letters(layout)?;
    let mut pixels = format!(r#"DimensionOrder="{}" Type="{}""#, order(&letters), type_name(layout.dtype)?);
    let channels = layout.channels();
    pixels += &format!(r#" SizeC="{channels}" Interleaved="{}""#, channels > 1);
    let mut position = String::new();
    let is_reversed = layout.axes.iter().any(|axis| axis.signed_step().is_some_and(|step| step < 0.0));
    for letter in ['X', 'Y', 'Z', 'T'] {
        let index = letters.iter().position(|&own| own == letter);
        pixels += &format!(r#" Size{letter}="{}""#, index.map_or(1, |index| layout.shape[index]));
        let Some(axis) = index.map(|index| &layout.axes[index]) else { continue };
        let Some((step, unit)) = step_in(axis, if letter == 'T' { &TIME_UNITS } else { &LENGTH_UNITS }) else {
            continue;
        };
        let key = if letter == 'T' { "TimeIncrement".into() } else { format!("PhysicalSize{letter}") };
        pixels += &format!(r#" {key}="{step}" {key}Unit="{unit}""#);
        // OME has no way to say that an axis runs backwards.
        if let Some(origin) = axis.origin().filter(|_| letter != 'T' && !is_reversed) {
            position += &format!(r#" Position{letter}="{origin}" Position{letter}Unit="{unit}""#);
        }
    }
    let plane =
        if position.is_empty() { position } else { format!(r#"<Plane TheZ="0" TheT="0" TheC="0"{position}/>"#) };
    let planes: usize = layout.shape[..letters.len() - 2].iter().product();
    let name = if layout.is_labels { "labels" } else { "image" };
    let entry = |(key, text): &(String, String)| format!(r#"<M K="{key}">{}</M>"#, escaped(text));
    let entries: String = layout.attributes.iter().map(entry).collect();
    Ok([
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
        format!(r#"<OME xmlns="{SCHEMA}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance""#),
        format!(r#" xsi:schemaLocation="{SCHEMA} {SCHEMA}/ome.xsd" Creator="slic {}">"#, env!("CARGO_PKG_VERSION")),
        format!(r#"<Image ID="Image:0" Name="{name}"><Pixels ID="Pixels:0" {pixels}>"#),
        format!(r#"<Channel ID="Channel:0:0" SamplesPerPixel="{channels}"/>"#),
        format!(r#"<TiffData IFD="0" PlaneCount="{planes}"/>{plane}</Pixels>"#),
        r#"<AnnotationRef ID="Annotation:0"/></Image><StructuredAnnotations>"#.to_owned(),
        format!(r#"<MapAnnotation ID="Annotation:0" Namespace="slic"><Value>{entries}</Value></MapAnnotation>"#),
        "</StructuredAnnotations></OME>".to_owned(),
    ]
    .concat())
}

/// What OME calls each axis. The last two are a page's.
fn letters(layout: &Layout) -> io::Result<Vec<char>> {
    let is_time: Vec<_> = layout.axes.iter().map(|axis| axis.role() == AxisRole::Time).collect();
    let letters = match is_time[..] {
        [false, false] => "YX",
        [false, false, false] => "ZYX",
        [true, false, false] => "TYX",
        [false, true, false, false] => "ZTYX",
        [_, false, false, false] => "TZYX",
        _ => {
            let names = layout.axis_names().join(", ");
            return Err(invalid(format!("OME-TIFF has two axes of space last, so it cannot hold {names}; write .tif")));
        }
    };
    Ok(letters.chars().collect())
}

/// From the fastest axis to the slowest.
fn order(letters: &[char]) -> &'static str {
    if letters.starts_with(&['Z', 'T']) { "XYCTZ" } else { "XYCZT" }
}

fn type_name(dtype: DType) -> io::Result<&'static str> {
    Ok(match dtype {
        DType::Bool | DType::U8 => "uint8",
        DType::I8 => "int8",
        DType::U16 => "uint16",
        DType::I16 => "int16",
        DType::U32 => "uint32",
        DType::I32 => "int32",
        DType::F32 => "float",
        DType::F64 => "double",
        _ => return Err(invalid(format!("OME-TIFF cannot hold {dtype}; write .tif, or choose another type"))),
    })
}

/// An axis's step and its unit as XML, if that is one of `units`.
fn step_in(axis: &NamedAxis, units: &[&str]) -> Option<(f64, String)> {
    let unit = axis.unit().map(|unit| if unit == "sec" { "s" } else { unit }).filter(|unit| units.contains(unit))?;
    Some((axis.step()?, escaped(unit)))
}

/// Text as ASCII, which TIFF requires. XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            ' '..='~' if !"<>&".contains(character) => escaped.push(character),
            '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.push_str("&#65533;"),
            _ => write!(escaped, "&#{};", u32::from(character)).expect("a string takes any text"),
        }
    }
    escaped
}
