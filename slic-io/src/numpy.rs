//! NumPy's names for sample types, which NPY and Zarr share.

use std::io;

use slic_host::DType;

use crate::error::unsupported;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// The way round a type that is not read.
pub(crate) const AS_NUMBERS: &str = "save it as an array of plain integers or floats";

/// Each type with its code and its name.
const TYPES: [(DType, &str, &str); 12] = [
    (DType::Bool, "b1", "bool"),
    (DType::U8, "u1", "uint8"),
    (DType::I8, "i1", "int8"),
    (DType::U16, "u2", "uint16"),
    (DType::I16, "i2", "int16"),
    (DType::U32, "u4", "uint32"),
    (DType::I32, "i4", "int32"),
    (DType::U64, "u8", "uint64"),
    (DType::I64, "i8", "int64"),
    (DType::F16, "f2", "float16"),
    (DType::F32, "f4", "float32"),
    (DType::F64, "f8", "float64"),
];

/// The type that `<u2` or `uint16` stands for, and whether it is marked as big-endian.
pub(crate) fn parse_type(text: &str) -> io::Result<(DType, bool)> {
    let bare = text.strip_prefix(['<', '>', '|', '=']).unwrap_or(text);
    let found = TYPES.iter().find(|(_, code, name)| bare == *code || bare == *name);
    let (dtype, ..) = found.ok_or_else(|| match bare.as_bytes() {
        [b'c', ..] => unsupported(format!("the complex sample type {text:.40?}"), "save the magnitude"),
        _ => unsupported(format!("the sample type {text:.40?}"), AS_NUMBERS),
    })?;
    Ok((*dtype, text.starts_with('>')))
}

/// The code and the name of a type, such as `u2` and `uint16`.
pub(crate) fn type_names(dtype: DType) -> io::Result<(&'static str, &'static str)> {
    let found = TYPES.iter().find(|entry| entry.0 == dtype);
    found.map(|&(_, code, name)| (code, name)).ok_or_else(|| unsupported(format!("writing {dtype}"), AS_NUMBERS))
}
