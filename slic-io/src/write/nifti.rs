//! Writes NIfTI, perhaps gzipped. nibabel shows the array in the shape that it was given, except that frames come last.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use flate2::write::GzEncoder;
use slic_host::DType;

use super::reverser::Reverser;
use super::{Encoder, Layout};
use crate::codec::{DEFLATE_LEVEL, STATE_BYTES};
use crate::error::invalid;
use crate::nifti_header::{self as field, COMMENT, Header, TYPES, UNIT_CODES};
use crate::placement::{Scanner, Terms};
use crate::{AxisRole, NamedAxis};

/// The codes for what the samples are.
const INTENT_LABELS: f64 = 1002.0;
const INTENT_VECTOR: f64 = 1007.0;

struct Nifti {
    out: Out,
    reverser: Reverser,
}

enum Out {
    Plain(BufWriter<File>),
    Gzip(GzEncoder<File>),
}

impl Out {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(file) => file,
            Self::Gzip(encoder) => encoder,
        }
    }
}

pub(crate) fn create(file: File, scratch: File, is_gzipped: bool, layout: &Layout) -> io::Result<Box<dyn Encoder>> {
    let is_frames = |axis: usize| layout.axes.len() == 4 && layout.axes[axis].role() != AxisRole::Space;
    // The file has its last axis slowest, so frames that come first are written as they come.
    let leading = usize::from(is_frames(0) && !is_frames(3) && !layout.has_channels);
    let (mut axes, mut shape) = (layout.axes.clone(), layout.spatial_shape().to_vec());
    axes.rotate_left(leading);
    shape.rotate_left(leading);
    if axes.len() == 4 && axes[..3].iter().any(|axis| axis.role() == AxisRole::Time) {
        return Err(invalid(format!(
            "NIfTI cannot hold the axes {}; write .h5 or .zarr",
            layout.axis_names().join(", ")
        )));
    }
    let mut out = match is_gzipped {
        true => Out::Gzip(GzEncoder::new(file, flate2::Compression::new(DEFLATE_LEVEL))),
        false => Out::Plain(BufWriter::new(file)),
    };
    out.writer().write_all(&start(layout, &axes, shape, &layout.offset[leading..])?)?;
    let reverser = Reverser::new(scratch, &layout.shape[leading..], layout.dtype.size(), layout.budget);
    Ok(Box::new(Nifti { out, reverser }))
}

/// All that comes before the samples. The other arguments are in the header's order.
fn start(layout: &Layout, axes: &[NamedAxis], mut shape: Vec<usize>, offset: &[f64]) -> io::Result<Vec<u8>> {
    let dtype = if layout.dtype == DType::Bool { DType::U8 } else { layout.dtype };
    let code =
        TYPES.iter().find(|(_, known)| *known == dtype).ok_or_else(|| invalid(format!("NIfTI cannot hold {dtype}")))?.0;
    if layout.has_channels {
        shape.resize(4, 1);
        shape.push(layout.channels());
    }
    let scanner = match &layout.placement {
        Some(Terms::Scanner(scanner)) => {
            scanner.clone().cropped([0, 1, 2].map(|axis| *offset.get(axis).unwrap_or(&0.0)))
        }
        _ => upright(axes),
    };
    let mut header = Header::new(scanner.is_wide || shape.iter().any(|&len| len > i16::MAX as usize));
    header.set(field::DIM, &[1.0; 8]);
    header.set(field::DIM, &[shape.len()].iter().chain(&shape).map(|&len| len as f64).collect::<Vec<_>>());
    header.set(field::DATATYPE, &[code.into(), 8.0 * dtype.size() as f64]);
    header.set(
        field::INTENT,
        &[if layout.is_labels { INTENT_LABELS } else { INTENT_VECTOR * f64::from(layout.has_channels) }],
    );
    header.set(field::SCALING, &[1.0, 0.0]);
    header.set(field::FORM_CODES, &scanner.codes);
    header.set(field::QUATERNION, &scanner.quaternion);
    header.set(field::MATRIX, &scanner.matrix);
    let time = axes.get(3).cloned().unwrap_or_default();
    header.set(field::PIXDIM, &[&scanner.scales[..], &[time.step().unwrap_or(1.0), 1.0, 1.0, 1.0]].concat());
    header.set(field::TIME_OFFSET, &[time.origin]);
    let time_unit = Some(unit_code(time.unit())).filter(|&code| code > field::LENGTH_BITS).unwrap_or(0);
    header.set(field::UNITS, &[(scanner.unit + time_unit).into()]);

    let extension = extension(layout);
    header.set(field::VOX_OFFSET, &[(header.bytes.len() + extension.len()) as f64]);
    Ok([header.bytes, extension].concat())
}

fn unit_code(unit: Option<&str>) -> u8 {
    let unit = unit.map(|unit| if unit == "second" { "s" } else { unit });
    UNIT_CODES.iter().find(|(_, known)| Some(*known) == unit).map_or(0, |(code, _)| *code)
}

/// The affine of an image that has none of its own: its steps and its origin, in a unit that NIfTI has.
fn upright(axes: &[NamedAxis]) -> Scanner {
    let unit = match axes.iter().take(3).rev().find_map(NamedAxis::unit) {
        Some("pm" | "Å" | "nm" | "µm") => "µm",
        Some("m" | "km") => "m",
        _ => "mm",
    };
    let axes = [0, 1, 2].map(|axis| axes.get(axis).cloned().unwrap_or_default().in_unit(unit));
    let steps = axes.each_ref().map(|axis| axis.step().unwrap_or(1.0));
    Scanner {
        codes: [0.0, Scanner::ALIGNED],
        quaternion: [0.0; 6],
        scales: [1.0, steps[0], steps[1], steps[2]],
        matrix: Scanner::diagonal(steps, axes.each_ref().map(|axis| axis.origin)),
        unit: unit_code(Some(unit).filter(|_| axes.iter().any(|axis| axis.unit() == Some(unit)))),
        is_wide: false,
    }
}

/// The flag that says whether an extension follows, and the attributes as a comment in JSON.
fn extension(layout: &Layout) -> Vec<u8> {
    if layout.attributes.is_empty() {
        return vec![0; 4];
    }
    let text = layout.attributes.iter().cloned().collect::<serde_json::Value>().to_string();
    let len = (8 + text.len()).next_multiple_of(16);
    let mut bytes = [&[1, 0, 0, 0], &(len as u32).to_ne_bytes(), &COMMENT.to_ne_bytes(), text.as_bytes()].concat();
    bytes.resize(4 + len, 0);
    bytes
}

impl Encoder for Nifti {
    fn next_band(&self) -> Option<usize> {
        Some(self.reverser.next_band())
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        self.reverser.push(band, &mut self.out.writer())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        match self.out {
            Out::Plain(mut file) => file.flush(),
            Out::Gzip(encoder) => encoder.finish().map(drop),
        }
    }

    fn memory(&self) -> u64 {
        self.reverser.memory() + STATE_BYTES
    }
}
