//! Reads NumPy's `.npy`.

use std::io;
use std::sync::Arc;

use slic_host::DType;

use super::Opened;
use super::file::SharedFile;
use super::raw::Raw;
use crate::Format;
use crate::error::{corrupt, unsupported};
use crate::numpy::{AS_NUMBERS, MAGIC, parse_type};

const MAX_HEADER: u64 = 1 << 20;

pub(crate) fn open(file: SharedFile) -> io::Result<Opened> {
    let mut start = [0; 12];
    file.read(0, &mut start)?;
    let [.., version, _, a, b, c, d] = start;
    let (offset, len) = match version {
        _ if !start.starts_with(MAGIC) => return Err(corrupt("not an NPY file")),
        1 => (10, u16::from_le_bytes([a, b]).into()),
        2 | 3 => (12, u32::from_le_bytes([a, b, c, d]).into()),
        _ => return Err(unsupported(format!("NPY version {version}"), "save it again with numpy.save")),
    };
    if len > MAX_HEADER {
        return Err(corrupt(format!("the NPY header claims an absurd length, {len} bytes")));
    }
    let Header { dtype, big_endian, fortran, shape } =
        Header::parse(&String::from_utf8_lossy(&file.bytes(offset, len)?))?;
    let mut order: Vec<_> = (0..shape.len()).collect();
    if fortran {
        order.reverse();
    }
    let stored: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
    let raw = Raw::new(Arc::new(file), offset + len, &stored, dtype.size(), big_endian)?;
    let store = Box::new(if fortran { raw.transposed() } else { raw });
    Ok(Opened { order: order.into_iter().map(Some).collect(), ..Opened::new(Format::Npy, shape, dtype, store) })
}

struct Header {
    dtype: DType,
    big_endian: bool,
    fortran: bool,
    shape: Vec<usize>,
}

impl Header {
    /// Parses a Python literal such as `{'descr': '<u2', 'fortran_order': False, 'shape': (3, 4), }`.
    fn parse(text: &str) -> io::Result<Self> {
        let text: String = text.replace('"', "'").split_whitespace().collect();
        let bad = |key: &str| corrupt(format!("the NPY header has no valid '{key}'"));
        let after = |key: &str| Some(text.split_once(&format!("'{key}':"))?.1);
        let between = |key: &str, open, close| Some(after(key)?.strip_prefix(open)?.split_once(close)?.0);

        if after("descr").is_some_and(|value| value.starts_with('[')) {
            return Err(unsupported("an array of records", AS_NUMBERS));
        }
        let (dtype, big_endian) = parse_type(between("descr", '\'', '\'').ok_or_else(|| bad("descr"))?)?;
        let fortran = match after("fortran_order") {
            Some(value) if value.starts_with("True") => true,
            Some(value) if value.starts_with("False") => false,
            _ => return Err(bad("fortran_order")),
        };
        // Python 2 wrote long integers as `3L`.
        let lengths = between("shape", '(', ')').ok_or_else(|| bad("shape"))?.split_terminator(',');
        let shape = lengths.map(|len| len.trim_end_matches('L').parse().map_err(|_| bad("shape")));
        Ok(Self { dtype, big_endian, fortran, shape: shape.collect::<io::Result<_>>()? })
    }
}
