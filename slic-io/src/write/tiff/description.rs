//! What a TIFF says of its array, in a form that both tifffile and ImageJ follow.
//!
//! tifffile's form, a JSON object, keeps any shape. ImageJ's is needed to give Fiji a voxel size or a hyperstack, but
//! its readers drop axes of length 1. Fiji opens channels other than RGB only as pages of their own.

use std::fmt::Write;
use std::io;

use slic_host::DType;

use super::directory::Field;
use crate::axes::{lettered, letters};
use crate::write::Layout;
use crate::{AxisRole, NamedAxis, tiff_tag as tag};

pub(super) struct Description {
    pub text: String,
    /// The resolution tags.
    pub fields: Vec<Field>,
    /// Whether each channel has a page of its own.
    pub pages_channels: bool,
}

impl Description {
    pub(super) fn of(layout: &Layout) -> Self {
        let is_rgb = layout.channels() == 3 && matches!(layout.dtype, DType::U8 | DType::U16);
        // GDAL takes pages for separate images, and ImageJ has its frames outermost.
        let is_map = super::geo::map(layout).is_some();
        let suits_imagej = !is_map && layout.axes[1..].iter().all(|axis| axis.role() != AxisRole::Time);
        let pages_channels = suits_imagej && layout.channels() > 1 && !is_rgb;
        let is_needed = pages_channels || layout.axes.len() == 4 || layout.voxel_size().is_some();
        if is_needed && suits_imagej && !is_rgb && !layout.shape.contains(&1) {
            imagej(layout)
        } else {
            shaped(layout, pages_channels)
        }
    }

    /// tifffile's form, for a file that ImageJ cannot open anyway.
    pub(super) fn shaped(layout: &Layout) -> Self {
        shaped(layout, false)
    }

    pub(super) fn ome(layout: &Layout) -> io::Result<Self> {
        Ok(Self { text: super::ome::xml(layout)?, ..Self::shaped(layout) })
    }
}

fn shaped(layout: &Layout, pages_channels: bool) -> Description {
    let (mut json, mut shape, mut names) = (layout.json(), layout.shape.clone(), layout.axis_names());
    let mut stored = letters(&layout.axes) + if layout.has_channels { "S" } else { "" };
    if pages_channels {
        let rows = layout.axes.len() - 2;
        shape[rows..].rotate_right(1);
        names[rows..].rotate_right(1);
        stored.pop();
        stored.insert(rows, 'C');
        json["slic_channels"] = "last".into();
    }
    (json["shape"], json["axes"]) = (shape.into(), stored.into());
    if !is_named(&layout.axes, &letters(&layout.axes)) {
        json["slic_axes"] = names.join(":").into();
    }
    // Of TIFF's own units, centimetres are the one that programs take for a measurement.
    let page = [2, 1].map(|back| layout.axes[layout.axes.len() - back].clone().in_unit("cm"));
    let fields = match page.iter().all(|axis| axis.unit() == Some("cm")) {
        true => resolution(&page, 3),
        false => resolution(&layout.axes, 1),
    };
    Description { text: escaped(&json.to_string()), fields, pages_channels }
}

fn imagej(layout: &Layout) -> Description {
    let rank = layout.axes.len();
    let has_frames = rank == 4 || (rank == 3 && layout.axes[0].role() == AxisRole::Time);
    let (frames, space) = layout.axes.split_at(has_frames.into());
    let frame_count = if has_frames { layout.shape[0] } else { 1 };
    let (depth, channels) = (if space.len() == 3 { layout.shape[rank - 3] } else { 1 }, layout.channels());
    let mut lines = vec!["ImageJ=1.11a".to_owned(), format!("images={}", frame_count * depth * channels)];
    lines.push(format!("slices={depth}"));
    if channels > 1 {
        lines.extend([format!("channels={channels}"), "mode=composite".into(), "slic_channels=last".into()]);
    }
    for time in frames {
        lines.extend([format!("frames={frame_count}"), "hyperstack=true".into()]);
        lines.extend(time.step().map(|step| format!("finterval={step}")));
        lines.extend(time.unit().map(|unit| format!("tunit={unit}")));
    }
    if !is_named(&layout.axes, if (has_frames, rank) == (true, 3) { "TYX" } else { &"TZYX"[4 - rank..] }) {
        lines.push(format!("slic_axes={}", layout.axis_names()[..rank].join(":")));
    }

    // Bio-Formats takes a unit that it does not know, such as Å, for micrometres.
    let own_unit = space[space.len() - 1].unit();
    let unit = own_unit.map(|unit| if unit == "Å" { "nm" } else { unit });
    let space: Vec<_> = space.iter().map(|axis| unit.into_iter().fold(axis.clone(), NamedAxis::in_unit)).collect();
    if space.iter().rev().take(2).all(|axis| axis.step().is_some()) {
        lines.push(format!("unit={}", unit.map_or("pixel", |unit| if unit == "µm" { "micron" } else { unit })));
        lines.push(format!("spacing={}", space.iter().rev().nth(2).and_then(NamedAxis::step).unwrap_or(1.0)));
        lines.extend(own_unit.filter(|_| own_unit != unit).map(|unit| format!("slic_unit={unit}")));
        lines.extend(origins(&space));
    }
    lines.extend(layout.attributes.iter().map(|(key, value)| format!("{key}={value}")));
    let text = lines.iter().map(|line| escaped(line) + "\n").collect();
    Description { text, fields: resolution(&space, 1), pages_channels: channels > 1 }
}

/// The index at which each coordinate is zero. ImageJ has no way to say that an axis runs backwards.
fn origins(space: &[NamedAxis]) -> Vec<String> {
    if space.iter().any(|axis| axis.signed_step().is_some_and(|step| step < 0.0)) {
        return Vec::new();
    }
    let line = |(axis, name): (&NamedAxis, char)| Some(format!("{name}origin={}", 0.0 - axis.origin()? / axis.step()?));
    space.iter().rev().zip(['x', 'y', 'z']).filter_map(line).collect()
}

/// Whether `letters` say all that the names of the axes do.
fn is_named(axes: &[NamedAxis], letters: &str) -> bool {
    axes.iter().map(NamedAxis::name).eq(lettered(letters).iter().map(NamedAxis::name))
}

/// The tags for the steps of the last two axes, with TIFF's code for their unit.
fn resolution(axes: &[NamedAxis], unit: usize) -> Vec<Field> {
    let steps = axes.iter().rev().map(|axis| axis.step().unwrap_or(1.0));
    let fields = [tag::X_RESOLUTION, tag::Y_RESOLUTION].into_iter().zip(steps);
    fields
        .map(|(tag, step)| Field::fraction(tag, step.recip()))
        .chain([Field::shorts(tag::RESOLUTION_UNIT, unit, 1)])
        .collect()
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
