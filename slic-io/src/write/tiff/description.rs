//! The description of a TIFF's first page.

use std::fmt::Write;

use crate::write::Layout;

/// ImageJ's form if that is needed to give Fiji the voxel size, or else tifffile's. Readers of ImageJ's form drop axes
/// of length 1 and expect channels in pages, so such shapes always get tifffile's.
pub(super) fn of(layout: &Layout) -> String {
    let letters = crate::axes::letters(&layout.axes);
    let is_in_order = !letters[1..].contains('T');
    let size = layout.voxel_size().filter(|_| is_in_order && !layout.has_channels && !layout.shape.contains(&1));
    let Some(size) = size else {
        let mut json = layout.json();
        json["shape"] = layout.shape.clone().into();
        json["axes"] = (letters + if layout.has_channels { "S" } else { "" }).into();
        return escaped(&json.to_string());
    };
    let (frames, depth) = match layout.shape[..] {
        [frames, depth, _, _] => (frames, depth),
        [frames, _, _] if letters.starts_with('T') => (frames, 1),
        [depth, _, _] => (1, depth),
        _ => (1, 1),
    };
    let mut lines = vec!["ImageJ=1.11a".to_owned(), format!("images={}", frames * depth), format!("slices={depth}")];
    if frames > 1 {
        lines.extend([format!("frames={frames}"), "hyperstack=true".into()]);
    }
    lines.push(format!("unit={}", size.unit().map_or("pixel", |unit| if unit == "µm" { "micron" } else { unit })));
    lines.push(format!("spacing={}", size.lengths().iter().rev().nth(2).unwrap_or(&1.0)));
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
