//! The description of a TIFF's first page.

use std::fmt::Write;

use crate::write::Layout;

/// ImageJ's form if that is needed to give Fiji the voxel size, or else tifffile's. Readers of ImageJ's form drop axes
/// of length 1 and expect channels in pages, so such shapes always get tifffile's.
pub(super) fn of(layout: &Layout) -> String {
    let Some(size) = layout.voxel_size.as_ref().filter(|_| !layout.has_channels && !layout.shape.contains(&1)) else {
        let mut json = layout.json();
        json["shape"] = layout.shape.clone().into();
        json["axes"] = layout.axes().replace('C', "S").into();
        return escaped(&json.to_string());
    };
    let depth = if let [depth, _, _] = layout.shape[..] { depth } else { 1 };
    let mut lines = vec!["ImageJ=1.11a".to_owned(), format!("images={depth}"), format!("slices={depth}")];
    lines.push(format!("unit={}", size.unit().map_or("pixel", |unit| if unit == "µm" { "micron" } else { unit })));
    lines.push(format!("spacing={}", if depth > 1 { size.lengths()[0] } else { 1.0 }));
    lines.extend(layout.attributes.iter().map(|(key, value)| format!("{key}={value}")));
    lines.iter().map(|line| escaped(line) + "\n").collect()
}

/// TIFF text is ASCII. Both JSON and ImageJ read `\u00C5` for other characters.
fn escaped(text: &str) -> String {
    text.encode_utf16().fold(String::new(), |mut text, unit| {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => text.push(byte.into()),
            _ => write!(text, "\\u{unit:04X}").expect("a string takes any text"),
        }
        text
    })
}
