//! The header of NIfTI-1 and NIfTI-2, which have the same fields in other places and widths.

use slic_host::DType::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

use crate::read::to_native;
use crate::scalar;

/// A field's offset and type, in version 1 and in version 2.
pub(crate) type Field = [(usize, DType); 2];

/// The number of axes, and then their lengths.
pub(crate) const DIM: Field = [(40, I16), (16, I64)];
pub(crate) const INTENT: Field = [(68, I16), (504, I32)];
/// The code of the sample type, and then its bits.
pub(crate) const DATATYPE: Field = [(70, I16), (12, I16)];
/// The sign of the third axis, and then each axis's step.
pub(crate) const PIXDIM: Field = [(76, F32), (104, F64)];
pub(crate) const VOX_OFFSET: Field = [(108, F32), (168, I64)];
/// A slope and an intercept.
pub(crate) const SCALING: Field = [(112, F32), (176, F64)];
/// The sum of the codes for the units of length and of time.
pub(crate) const UNITS: Field = [(123, U8), (500, I32)];
pub(crate) const TIME_OFFSET: Field = [(136, F32), (216, F64)];
pub(crate) const FORM_CODES: Field = [(252, I16), (344, I32)];
pub(crate) const QUATERNION: Field = [(256, F32), (352, F64)];
pub(crate) const MATRIX: Field = [(280, F32), (400, F64)];

/// The header's length, and the offset and the bytes of its signature, for each version.
const VERSIONS: [(usize, usize, &[u8]); 2] = [(348, 344, b"n+1\0"), (540, 4, b"n+2\0\r\n\x1a\n")];

pub(crate) const TYPES: [(u16, DType); 10] =
    [(2, U8), (4, I16), (8, I32), (16, F32), (64, F64), (256, I8), (512, U16), (768, U32), (1024, I64), (1280, U64)];
const UNIT_CODES: [(u8, &str); 9] =
    [(1, "m"), (2, "mm"), (3, "µm"), (8, "s"), (16, "ms"), (24, "µs"), (32, "Hz"), (40, "ppm"), (48, "rad/s")];
/// The bits of the units that are for length.
pub(crate) const LENGTH_BITS: u8 = 7;
/// The code of an extension that is plain text.
pub(crate) const COMMENT: i32 = 6;

/// The code of a unit, or 0 if there is none.
pub(crate) fn unit_code(unit: Option<&str>) -> u8 {
    UNIT_CODES.iter().find(|(_, known)| Some(*known) == unit).map_or(0, |(code, _)| *code)
}

pub(crate) fn unit_symbol(code: u8) -> Option<&'static str> {
    UNIT_CODES.iter().find(|(known, _)| *known == code).map(|(_, unit)| *unit)
}

pub(crate) struct Header {
    pub bytes: Vec<u8>,
    /// Whether this is version 2.
    pub is_wide: bool,
    pub big_endian: bool,
}

impl Header {
    /// A header whose fields are zero, in this machine's byte order.
    pub(crate) fn new(is_wide: bool) -> Self {
        let (len, at, signature) = VERSIONS[usize::from(is_wide)];
        let mut bytes = vec![0; len];
        bytes[..4].copy_from_slice(&(len as u32).to_ne_bytes());
        bytes[at..at + signature.len()].copy_from_slice(signature);
        Self { bytes, is_wide, big_endian: cfg!(target_endian = "big") }
    }

    /// The header that `start` begins with, if it does.
    pub(crate) fn parse(start: &[u8]) -> Option<Self> {
        let version = VERSIONS.iter().position(|&(_, at, name)| start.get(at..at + 4) == Some(&name[..4]))?;
        let (len, first) = (VERSIONS[version].0, *start.first_chunk()?);
        let big_endian = u32::from_be_bytes(first) as usize == len;
        let bytes = start.get(..len).filter(|_| big_endian || u32::from_le_bytes(first) as usize == len)?;
        Some(Self { bytes: bytes.to_vec(), is_wide: version == 1, big_endian })
    }

    /// The first `N` values of a field.
    pub(crate) fn get<const N: usize>(&self, field: Field) -> [f64; N] {
        let (at, dtype) = field[usize::from(self.is_wide)];
        let mut bytes = self.bytes[at..at + N * dtype.size()].to_vec();
        to_native(&mut bytes, dtype.size(), self.big_endian);
        std::array::from_fn(|index| scalar::get(dtype, &bytes[index * dtype.size()..][..dtype.size()]))
    }

    /// Sets the first values of a field of a [`new`](Self::new) header.
    pub(crate) fn set(&mut self, field: Field, values: &[f64]) {
        let (at, dtype) = field[usize::from(self.is_wide)];
        let places = self.bytes[at..].chunks_exact_mut(dtype.size());
        places.zip(values).for_each(|(bytes, &value)| scalar::set(dtype, bytes, value));
    }
}
