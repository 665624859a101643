//! Reads MRC and CCP4 maps. The axes stay in stored order (sections, rows, columns); the header says which is which.

use std::io;
use std::sync::Arc;

use slic_host::DType;

use super::file::SharedFile;
use super::raw::Raw;
use super::{Choice, Facts, Opened};
use crate::error::{corrupt, unsupported};
use crate::mrc_header::*;
use crate::placement::{Cell, Terms};
use crate::{ColourSpace, Format, NamedAxis, OpenOptions};

struct Header {
    bytes: Vec<u8>,
    big_endian: bool,
}

pub(crate) fn open(file: SharedFile, options: &OpenOptions) -> io::Result<Opened> {
    let header = Header::new(file.bytes(0, HEADER_BYTES)?);
    let (dtype, cell, group) = (header.dtype()?, header.cell(), header.word(SPACE_GROUP));
    let [columns, rows, sections] = header.triple(LENGTHS).map(|len| len as usize);
    let (mut shape, mut axes) = (vec![sections, rows, columns], header.axes(&cell));
    let depth = cell.sampling[2] as usize;
    let is_stack = (VOLUME_STACK..=630).contains(&group) && sections > depth && sections.is_multiple_of(depth);
    if is_stack {
        shape.splice(..1, [sections / depth, depth]);
        axes.insert(0, NamedAxis::new("volume"));
    } else if sections == 1 && group == 0 {
        // Space group 0 marks images, as opposed to a volume.
        shape.remove(0);
        axes.remove(0);
    }
    if header.word(MODE) == 16 {
        shape.push(3);
        axes.push(NamedAxis::new("c"));
    }
    let offset = HEADER_BYTES + u64::from(header.word(EXTENDED_BYTES));
    let raw = Raw::new(Arc::new(file), offset, &shape, dtype.size(), header.big_endian)?;
    let lines = header.lines();
    let facts = Facts {
        colour: Some(ColourSpace::Rgb),
        placement: Some(Terms::Cell(cell).into()),
        attributes: lines
            .iter()
            .filter_map(|line| line.split_once('='))
            .map(|(key, text)| (key.into(), text.into()))
            .collect(),
        ..Facts::default()
    };
    let mut image = Opened { axes, facts, ..Opened::new(Format::Mrc, shape, dtype, Box::new(raw)) };
    if is_stack && options.series.is_some() {
        let (index, count) = (options.series_index(image.shape[0])?, image.shape[0]);
        (image.facts.series, image.skipped) = (Choice { index, count }, (0, 0..index));
        image.hide(0);
    }
    if options.as_labels && dtype == DType::F32 && lines.first().is_some_and(|line| line == LABELS_LINE) {
        return image.converted(DType::I32, None, |label, _| label);
    }
    Ok(image)
}

impl Header {
    fn new(bytes: Vec<u8>) -> Self {
        let little = Self { bytes, big_endian: false };
        let big_endian = match little.bytes[4 * MACHINE_STAMP] {
            0x44 => false,
            0x11 => true,
            // Without a stamp, the right order is the one in which the mode and the first axis are small numbers.
            _ => little.word(MODE) > 0xffff || little.word(AXES) > 0xffff,
        };
        Self { big_endian, ..little }
    }

    fn word(&self, index: usize) -> u32 {
        let bytes = self.bytes.as_chunks().0[index];
        if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
    }

    fn triple(&self, first: usize) -> [u32; 3] {
        [0, 1, 2].map(|index| self.word(first + index))
    }

    fn lines(&self) -> Vec<String> {
        let lines = self.bytes[4 * LINES..].chunks_exact(LINE_BYTES).take(self.word(LINE_COUNT) as usize);
        lines.map(|line| String::from_utf8_lossy(line).trim_end_matches([' ', '\0']).to_owned()).collect()
    }

    fn cell(&self) -> Cell {
        Cell {
            start: self.triple(START).map(u32::cast_signed),
            sampling: self.triple(SAMPLING),
            angles: self.triple(ANGLES).map(f32::from_bits),
            origin: self.triple(ORIGIN).map(f32::from_bits),
        }
    }

    /// The axes of sections, rows and columns.
    fn axes(&self, cell: &Cell) -> Vec<NamedAxis> {
        let mut in_cell = self.triple(AXES).map(|axis| (axis as usize).wrapping_sub(1));
        if !(0..3).all(|axis| in_cell.contains(&axis)) {
            in_cell = [0, 1, 2];
        }
        let named = |(axis, start): (usize, i32)| {
            let step = f64::from(f32::from_bits(self.word(CELL + axis))) / f64::from(cell.sampling[axis]);
            let mut named = NamedAxis::new(["x", "y", "z"][axis]).with_step(step, Some("Å"));
            let by_start = f64::from(start) * named.step().unwrap_or(1.0);
            named.origin = if cell.origin == [0.0; 3] { by_start } else { cell.origin[axis].into() };
            named
        };
        in_cell.into_iter().zip(cell.start).rev().map(named).collect()
    }

    fn dtype(&self) -> io::Result<DType> {
        // Bytes are signed, unless IMOD wrote the file and did not set its flag for that.
        let unsigned = self.word(IMOD_STAMP) == u32::from_le_bytes(*b"IMOD") && self.word(IMOD_FLAGS) & 1 == 0;
        Ok(match self.word(MODE) {
            0 if unsigned => DType::U8,
            0 => DType::I8,
            1 => DType::I16,
            2 => DType::F32,
            6 => DType::U16,
            12 => DType::F16,
            16 => DType::U8,
            3 | 4 => return Err(unsupported("an MRC file of complex numbers", "save their magnitude")),
            101 => return Err(unsupported("an MRC file of 4-bit samples", "convert it with IMOD's newstack -mode 0")),
            mode => return Err(corrupt(format!("not an MRC file, or a damaged one: its mode is {mode}"))),
        })
    }
}
