//! Reads MRC and CCP4 maps. The axes stay in stored order (sections, rows, columns); the header says which is which.

use std::io;
use std::sync::Arc;

use slic_host::DType;

use super::file::SharedFile;
use super::raw::Raw;
use super::{Choice, Facts, Opened};
use crate::error::{corrupt, unsupported};
use crate::mrc_header::*;
use crate::placement::{Cell, Imod, Terms};
use crate::{ColourSpace, Format, NamedAxis, OpenOptions, Placement};

struct Header {
    bytes: Vec<u8>,
    big_endian: bool,
}

pub(crate) fn open(file: SharedFile, options: &OpenOptions) -> io::Result<Opened> {
    let header = Header::new(file.bytes(0, HEADER_BYTES)?);
    let dtype = header.dtype()?;
    let group = header.word(SPACE_GROUP);
    let [columns, rows, sections] = header.triple(LENGTHS).map(|len| len as usize);
    let depth = header.word(SAMPLING + 2) as usize;
    let is_stack = (VOLUME_STACK..=630).contains(&group) && sections > depth && sections.is_multiple_of(depth);
    let cell = header.cell([columns, rows, if is_stack { depth } else { sections }]);
    let mut shape = vec![sections, rows, columns];
    let mut axes = header.axes(&cell);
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
    let in_space = ['X', 'Y', 'Z'].map(|letter| axes.iter().position(|axis| axis.letter() == letter));
    let facts = Facts {
        colour: Some(ColourSpace::Rgb),
        placement: Some(Placement::new(Terms::Cell(cell), &in_space, shape.len())),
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

    fn imod_flags(&self) -> Option<u32> {
        (self.word(IMOD_STAMP) == IMOD).then(|| self.word(IMOD_FLAGS))
    }

    /// The cell's axes that the columns, the rows and the sections run along.
    fn axes_in_cell(&self) -> [usize; 3] {
        let in_cell = self.triple(AXES).map(|axis| (axis as usize).wrapping_sub(1));
        if (0..3).all(|axis| in_cell.contains(&axis)) { in_cell } else { [0, 1, 2] }
    }

    /// `lengths` are the columns, the rows and the sections of one volume.
    fn cell(&self, lengths: [usize; 3]) -> Cell {
        let real = |first| self.triple(first).map(f32::from_bits).map(|real| if real.is_finite() { real } else { 0.0 });
        let stored = [0, 1, 2].map(|axis| self.axes_in_cell().iter().position(|&along| along == axis).unwrap_or(axis));
        let sampling = self.triple(SAMPLING);
        let step = |axis: usize| f64::from(real(CELL)[axis]) / f64::from(sampling[axis]);
        let imod = self
            .imod_flags()
            .map(|flags| if flags & IMOD_STANDARD_ORIGIN == 0 { Imod::Negated } else { Imod::Standard });
        let group = self.word(SPACE_GROUP);
        Cell {
            start: stored.map(|stored| self.word(START + stored).cast_signed()),
            sampling: [0, 1, 2]
                .map(|axis| Some(sampling[axis]).filter(|&count| count > 0 && count as usize != lengths[stored[axis]])),
            steps: [0, 1, 2].map(|axis| Some(step(axis)).filter(|step| step.is_finite() && *step > 0.0).unwrap_or(0.0)),
            angles: real(ANGLES),
            origin: real(ORIGIN).map(|origin| if imod == Some(Imod::Negated) { 0.0 - origin } else { origin }),
            space_group: if group >= VOLUME_STACK { group - (VOLUME_STACK - 1) } else { group },
            imod,
        }
    }

    /// The axes of sections, rows and columns.
    fn axes(&self, cell: &Cell) -> Vec<NamedAxis> {
        let named = |axis: usize| {
            let named = NamedAxis::new(["x", "y", "z"][axis]).with_step(cell.steps[axis], Some("Å"));
            match cell.distance(axis) {
                Some(origin) => named.with_origin(origin),
                None => named,
            }
        };
        self.axes_in_cell().into_iter().rev().map(named).collect()
    }

    fn dtype(&self) -> io::Result<DType> {
        // Bytes are signed, unless IMOD wrote the file and did not set its flag for that.
        let unsigned = self.imod_flags().is_some_and(|flags| flags & IMOD_SIGNED_BYTES == 0);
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
