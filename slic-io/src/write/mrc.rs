//! Writes MRC, whose widest integers have 16 bits.
//!
//! The greatest label is not known until the last has come, so every sample is first written as a 32-bit float, which is
//! exact up to 2^24. If the samples were integers and all fit 16 bits, the file is then narrowed in place.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use slic_host::DType;

use super::{Encoder, Layout};
use crate::error::invalid;
use crate::mrc_header::*;
use crate::placement::{Cell, Imod};
use crate::read::read_at;
use crate::{AxisRole, NamedAxis, Placement, record, scalar};

/// The samples that are converted at a time.
const PIECE: usize = 1 << 18;
const MAX_EXACT: f64 = (1 << 24) as f64;

struct Mrc {
    /// It is open for reading too.
    file: File,
    header: [u32; HEADER_BYTES as usize / 4],
    dtype: DType,
    count: usize,
    /// The least and the greatest sample so far, their sum, and the sum of their squares.
    totals: [f64; 4],
}

pub(crate) fn create(mut file: File, layout: &Layout) -> io::Result<Box<dyn Encoder>> {
    let is_stack = layout.axes.len() == 4;
    let has_frames_within = is_stack && layout.axes[1..].iter().any(|axis| axis.role() == AxisRole::Time);
    let sections = layout.shape.iter().rev().skip(2).product();
    let is_too_long = layout.shape.iter().chain([&sections]).any(|&len| len > i32::MAX as usize);
    if layout.has_channels || has_frames_within || is_too_long || layout.dtype == DType::F64 {
        let (shape, names, dtype) = (&layout.shape, layout.axis_names().join(", "), layout.dtype);
        return Err(invalid(format!("MRC cannot hold {shape:?} of {dtype} with the axes {names}; write .h5 or .zarr")));
    }
    file.seek(SeekFrom::Start(HEADER_BYTES))?;
    let (header, count) = (header(layout, sections), layout.shape.iter().product());
    let totals = [f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.0];
    Ok(Box::new(Mrc { file, header, dtype: layout.dtype, count, totals }))
}

/// The header, but for what depends on the samples. It follows the conventions of the MRC file that the place is from.
fn header(layout: &Layout, sections: usize) -> [u32; HEADER_BYTES as usize / 4] {
    let rank = layout.axes.len();
    // Columns, rows and sections, each with its length.
    let stored = [1, 2, 3].map(|back| match rank.checked_sub(back) {
        Some(axis) => (layout.axes[axis].clone().in_unit("Å"), layout.shape[axis]),
        None => (NamedAxis::new("z"), 1),
    });
    let mut in_cell = stored.each_ref().map(|(axis, _)| "XYZ".find(axis.letter()).unwrap_or(3));
    if !(0..3).all(|axis| in_cell.contains(&axis)) {
        in_cell = [0, 1, 2];
    }
    let own = layout.grid.placement().and_then(Placement::cell);
    let goes_by_start = own.is_some_and(Cell::goes_by_start);
    let mut cell = own.cloned().unwrap_or(Cell {
        start: [0; 3],
        sampling: [None; 3],
        steps: [0.0; 3],
        angles: [90.0; 3],
        origin: [0.0; 3],
        space_group: 1,
        imod: None,
    });
    let has_frames = layout.axes[0].role() == AxisRole::Time || record::frame_axis(&layout.attributes) == Some(0);
    if rank == 2 || (rank == 3 && has_frames) {
        // An image, or a stack of them, has no space group, and its cell is one section deep.
        cell.space_group = 0;
        cell.sampling[in_cell[2]] = Some(1);
    } else if rank == 4 {
        // A stack of volumes is cut by the sampling along Z.
        cell.space_group = cell.space_group.max(1).saturating_add(VOLUME_STACK - 1);
        cell.sampling[2] = Some(stored[2].1 as u32);
    }

    let mut sampling = [0; 3];
    for (index, ((axis, len), along)) in stored.iter().zip(in_cell).enumerate() {
        sampling[along] = cell.sampling[along].unwrap_or(*len as u32);
        if index >= rank {
            continue;
        }
        let is_length = matches!(axis.unit(), None | Some("Å")) && axis.role() != AxisRole::Time;
        let origin = axis.origin().filter(|_| is_length).unwrap_or(0.0);
        cell.steps[along] = axis.step().filter(|_| is_length).unwrap_or(0.0);
        if goes_by_start {
            cell.start[along] = (origin / axis.step().unwrap_or(1.0)).round() as i32;
        } else {
            cell.origin[along] = origin as f32;
        }
    }

    let mut words = [0; HEADER_BYTES as usize / 4];
    let mut set = |at: usize, values: &[u32]| words[at..at + values.len()].copy_from_slice(values);
    set(LENGTHS, &[stored[0].1, stored[1].1, sections].map(|len| len as u32));
    set(START, &in_cell.map(|along| cell.start[along].cast_unsigned()));
    set(SAMPLING, &sampling);
    set(CELL, &[0, 1, 2].map(|along| ((cell.steps[along] * f64::from(sampling[along])) as f32).to_bits()));
    set(ANGLES, &cell.angles.map(f32::to_bits));
    set(AXES, &in_cell.map(|axis| axis as u32 + 1));
    set(SPACE_GROUP, &[cell.space_group]);
    set(VERSION, &[20141]);
    set(
        ORIGIN,
        &cell.origin.map(|origin| if cell.imod == Some(Imod::Negated) { 0.0 - origin } else { origin }.to_bits()),
    );
    if let Some(imod) = cell.imod {
        set(IMOD_STAMP, &[IMOD, if imod == Imod::Standard { IMOD_STANDARD_ORIGIN } else { 0 }]);
    }
    let stamp = if cfg!(target_endian = "big") { [0x11, 0x11, 0, 0] } else { [0x44, 0x44, 0, 0] };
    set(SIGNATURE, &[*b"MAP ", stamp].map(u32::from_ne_bytes));
    let lines = lines(layout);
    set(LINE_COUNT, &[(lines.len() / LINE_BYTES) as u32]);
    bytemuck::cast_slice_mut(&mut words[LINES..])[..lines.len()].copy_from_slice(lines.as_bytes());
    words
}

/// The header's lines of text: the mark of labels, and the attributes that fit on one.
fn lines(layout: &Layout) -> String {
    let attributes = layout.attributes.iter().map(|(key, value)| format!("{key}={value}"));
    let all = layout.is_labels.then(|| LABELS_LINE.to_owned()).into_iter().chain(attributes);
    let fits = |line: &String| line.len() <= LINE_BYTES && line.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    all.filter(fits).take(10).map(|line| format!("{line:LINE_BYTES$}")).collect()
}

impl Mrc {
    fn is_of_integers(&self) -> bool {
        !matches!(self.dtype, DType::F16 | DType::F32)
    }

    /// Rewrites the floats as 16-bit integers. Each piece is written over floats that have been read.
    fn narrow(&mut self) -> io::Result<()> {
        for start in (0..self.count).step_by(PIECE) {
            let mut floats = vec![0_f32; PIECE.min(self.count - start)];
            read_at(&self.file, HEADER_BYTES + 4 * start as u64, bytemuck::cast_slice_mut(&mut floats))?;
            let integers: Vec<_> = floats.iter().map(|&value| value as i32 as u16).collect();
            self.file.seek(SeekFrom::Start(HEADER_BYTES + 2 * start as u64))?;
            self.file.write_all(bytemuck::cast_slice(&integers))?;
        }
        self.file.set_len(HEADER_BYTES + 2 * self.count as u64)
    }
}

impl Encoder for Mrc {
    fn next_band(&self) -> Option<usize> {
        None
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        let (dtype, size) = (self.dtype, self.dtype.size());
        for piece in band.chunks(PIECE * size) {
            let [least, greatest, sum, squares] = &mut self.totals;
            let convert = |value: f64| {
                (*least, *greatest) = (least.min(value), greatest.max(value));
                (*sum, *squares) = (*sum + value, *squares + value * value);
                value as f32
            };
            let floats: Vec<_> = piece.chunks_exact(size).map(|bytes| scalar::get(dtype, bytes)).map(convert).collect();
            if self.is_of_integers() && self.totals[1].max(-self.totals[0]) > MAX_EXACT {
                return Err(invalid(format!("MRC cannot hold integers beyond {MAX_EXACT}; write .h5, .zarr or .tif")));
            }
            self.file.write_all(bytemuck::cast_slice(&floats))?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let [least, greatest, sum, squares] = self.totals;
        let is_within = |low: f64, high: f64| self.is_of_integers() && low <= least && greatest <= high;
        let mode = if is_within(0.0, 65535.0) && self.dtype != DType::I16 {
            6
        } else if is_within(-32768.0, 32767.0) {
            1
        } else {
            2
        };
        if mode != 2 {
            self.narrow()?;
        }
        let mean = sum / self.count as f64;
        let deviation = (squares / self.count as f64 - mean * mean).max(0.0).sqrt();
        self.header[MODE] = mode;
        self.header[STATISTICS..][..3].copy_from_slice(&[least, greatest, mean].map(|value| (value as f32).to_bits()));
        self.header[DEVIATION] = (deviation as f32).to_bits();
        self.file.rewind()?;
        self.file.write_all(bytemuck::cast_slice(&self.header))
    }

    fn memory(&self) -> u64 {
        6 * PIECE as u64
    }
}
