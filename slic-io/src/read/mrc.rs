//! Reads MRC and CCP4 maps. The axes stay in stored order (sections, rows, columns); the header says which is which.

use std::io;
use std::sync::Arc;

use slic_host::DType;

use super::Opened;
use super::file::SharedFile;
use super::raw::Raw;
use crate::error::{corrupt, unsupported};
use crate::{Format, VoxelSize};

const HEADER_BYTES: u64 = 1024;

// Positions in the header, in 4-byte words. Each of the first four starts a triple.
const LENGTHS: usize = 0;
const SAMPLING: usize = 7;
const CELL: usize = 10;
const AXES: usize = 16;
const MODE: usize = 3;
const SPACE_GROUP: usize = 22;
const EXTENDED_BYTES: usize = 23;
const IMOD_STAMP: usize = 38;
const IMOD_FLAGS: usize = 39;
const MACHINE_STAMP: usize = 53;

struct Header {
    bytes: Vec<u8>,
    big_endian: bool,
}

pub(crate) fn open(file: SharedFile) -> io::Result<Opened> {
    let header = Header::new(file.bytes(0, HEADER_BYTES)?);
    let dtype = header.dtype()?;
    // Space group 0 marks images, as opposed to a volume.
    let rank = if header.word(LENGTHS + 2) == 1 && header.word(SPACE_GROUP) == 0 { 2 } else { 3 };
    let mut shape: Vec<_> = (0..rank).rev().map(|axis| header.word(LENGTHS + axis) as usize).collect();
    let mut cell_axes = [0, 1, 2].map(|axis| (header.word(AXES + axis) as usize).wrapping_sub(1));
    if !(0..3).all(|axis| cell_axes.contains(&axis)) {
        cell_axes = [0, 1, 2];
    }
    let cell_axes = cell_axes[..rank].iter().rev();
    let mut axes: String = cell_axes.clone().map(|&axis| ['X', 'Y', 'Z'][axis]).collect();
    let step = |axis| f64::from(f32::from_bits(header.word(CELL + axis))) / f64::from(header.word(SAMPLING + axis));
    let voxel_size = VoxelSize::new(&cell_axes.map(|&axis| step(axis)).collect::<Vec<_>>(), Some("Å"));
    if header.word(MODE) == 16 {
        shape.push(3);
        axes.push('C');
    }
    let offset = HEADER_BYTES + u64::from(header.word(EXTENDED_BYTES));
    let raw = Raw::new(Arc::new(file), offset, &shape, dtype.size(), header.big_endian)?;
    Ok(Opened::new(Format::Mrc, shape, dtype, Box::new(raw)).with_axes(&axes, voxel_size))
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
            3 | 4 => return Err(unsupported("an MRC file of complex numbers")),
            101 => return Err(unsupported("an MRC file of 4-bit samples")),
            mode => return Err(corrupt(format!("not an MRC file, or a damaged one: its mode is {mode}"))),
        })
    }
}
