//! Writes NIfTI, perhaps gzipped. nibabel shows the array in the shape that it was given, but for what [`Order`] moves.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use flate2::write::GzEncoder;
use slic_host::DType;

use super::reverser::Reverser;
use super::{Encoder, Layout};
use crate::codec::{DEFLATE_LEVEL, STATE_BYTES};
use crate::error::invalid;
use crate::grid::IndexMap;
use crate::nifti_header::{self as field, COMMENT, Header, TYPES, unit_code};
use crate::placement::Scanner;
use crate::{AxisRole, Grid, NamedAxis};

/// The codes for what the samples are.
const INTENT_LABELS: f64 = 1002.0;
const INTENT_VECTOR: f64 = 1007.0;

struct Nifti {
    out: Out,
    /// `None` if the samples come in the file's order.
    reverser: Option<Reverser>,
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

/// The order of an array's axes in the file, which has three in space and then time.
pub(super) struct Order {
    /// The array's axis for each of the file's. `None` is an axis of length 1.
    axes: Vec<Option<usize>>,
    /// Whether the array's first axis is the file's fourth. The file has that slowest, so it is written as it comes.
    has_leading_frames: bool,
    /// Whether the axes in space are in the reverse order, and so are written as they come too.
    is_reversed: bool,
}

impl Order {
    pub(super) fn of(grid: &Grid, has_channels: bool) -> io::Result<Self> {
        let roles: Vec<_> = grid.axes().iter().map(NamedAxis::role).collect();
        let fourth = match roles[..] {
            [first, _, _, AxisRole::Space] if first != AxisRole::Space && !has_channels => Some(0),
            [_, _, _, _] => Some(3),
            [AxisRole::Time, _, _] if !has_channels => Some(0),
            [_, _, AxisRole::Time] => Some(2),
            _ => None,
        };
        let mut axes: Vec<_> = (0..roles.len()).map(Some).filter(|&axis| axis != fourth).collect();
        if roles.len() > 2 && axes.iter().flatten().any(|&axis| roles[axis] == AxisRole::Time) {
            let names = grid.axes().iter().map(NamedAxis::name).chain(has_channels.then_some("c"));
            let names = names.collect::<Vec<_>>().join(", ");
            return Err(invalid(format!("NIfTI cannot hold the axes {names}; write .h5 or .zarr")));
        }
        // A scan that was read with its slices first, as DICOM is, gets back the scanner's own order.
        let in_scanner = grid.placement().filter(|placement| placement.scanner().is_some());
        let own_axes = in_scanner.into_iter().flat_map(|placement| &placement.indices.0).filter_map(|along| along.axis);
        let is_reversed =
            !has_channels && fourth.is_none_or(|axis| axis == 0) && own_axes.eq(axes.iter().rev().flatten().copied());
        if is_reversed {
            axes.reverse();
        }
        if fourth.is_some() {
            axes.resize(3, None);
            axes.push(fourth);
        }
        Ok(Self { axes, has_leading_frames: fourth == Some(0), is_reversed })
    }

    /// The file's axis for one of the array's.
    pub(super) fn moved(&self, axis: usize) -> Option<usize> {
        self.axes.iter().position(|&own| own == Some(axis))
    }

    /// The array's grid as the file has it.
    pub(super) fn stored(&self, grid: &Grid) -> Grid {
        let shape: Vec<_> = self.axes.iter().map(|axis| axis.map_or(1, |axis| grid.shape()[axis])).collect();
        grid.mapped(&shape, &IndexMap::reordering(&self.axes, grid.shape().len()))
    }
}

pub(crate) fn create(file: File, scratch: File, is_gzipped: bool, layout: &Layout) -> io::Result<Box<dyn Encoder>> {
    let order = Order::of(&layout.grid, layout.has_channels)?;
    let mut out = match is_gzipped {
        true => Out::Gzip(GzEncoder::new(file, flate2::Compression::new(DEFLATE_LEVEL))),
        false => Out::Plain(BufWriter::new(file)),
    };
    out.writer().write_all(&start(layout, &order.stored(&layout.grid))?)?;
    let volume = &layout.shape[usize::from(order.has_leading_frames)..];
    let reverser = (!order.is_reversed).then(|| Reverser::new(scratch, volume, layout.dtype.size(), layout.budget));
    Ok(Box::new(Nifti { out, reverser }))
}

/// All that comes before the samples. `grid` is in the file's order.
fn start(layout: &Layout, grid: &Grid) -> io::Result<Vec<u8>> {
    let mut shape = grid.shape().to_vec();
    let dtype = if layout.dtype == DType::Bool { DType::U8 } else { layout.dtype };
    let code =
        TYPES.iter().find(|(_, known)| *known == dtype).ok_or_else(|| invalid(format!("NIfTI cannot hold {dtype}")))?.0;
    if layout.has_channels {
        shape.resize(4, 1);
        shape.push(layout.channels());
    }
    let scanner = Scanner::of(grid);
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
    let time = grid.upright().get(3).map(in_nifti_time).unwrap_or_default();
    header.set(field::PIXDIM, &[&scanner.scales[..], &[time.step().unwrap_or(1.0), 1.0, 1.0, 1.0]].concat());
    header.set(field::TIME_OFFSET, &[time.origin().unwrap_or(0.0)]);
    let time_unit = Some(unit_code(time.unit())).filter(|&code| code > field::LENGTH_BITS).unwrap_or(0);
    header.set(field::UNITS, &[(scanner.unit + time_unit).into()]);

    let extension = extension(layout);
    header.set(field::VOX_OFFSET, &[(header.bytes.len() + extension.len()) as f64]);
    Ok([header.bytes, extension].concat())
}

/// The fourth axis, in a unit that NIfTI has if it is one of time.
fn in_nifti_time(axis: &NamedAxis) -> NamedAxis {
    let (factor, unit) =
        match axis.unit().map(|unit| unit.strip_suffix('s').filter(|word| word.len() > 2).unwrap_or(unit)) {
            Some("us" | "microsecond") => (1.0, "µs"),
            Some("msec" | "millisecond") => (1.0, "ms"),
            Some("sec" | "second") => (1.0, "s"),
            Some("min" | "minute") => (60.0, "s"),
            Some("h" | "hr" | "hour") => (3600.0, "s"),
            Some("d" | "day") => (86400.0, "s"),
            _ => return axis.clone(),
        };
    let (origin, step) = (axis.origin().unwrap_or(0.0), axis.signed_step().unwrap_or(1.0));
    axis.clone().with_coordinates(origin * factor, step * factor, Some(unit))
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
        self.reverser.as_ref().map(Reverser::next_band)
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        match &mut self.reverser {
            Some(reverser) => reverser.push(band, &mut self.out.writer()),
            None => self.out.writer().write_all(band),
        }
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        match self.out {
            Out::Plain(mut file) => file.flush(),
            Out::Gzip(encoder) => encoder.finish().map(drop),
        }
    }

    fn memory(&self) -> u64 {
        self.reverser.as_ref().map_or(0, Reverser::memory) + STATE_BYTES
    }
}
