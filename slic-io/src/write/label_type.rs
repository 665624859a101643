//! Stores labels in an integer type of the caller's choice.

use std::io;
use std::ops::RangeInclusive;

use slic_host::{DType, Remedy, message};

use crate::Format;
use crate::error::worded;

/// The labels that are converted at a time.
pub(super) const PIECE: usize = 1 << 17;

#[derive(Clone, Debug)]
pub(super) struct LabelType {
    pub dtype: DType,
    /// The labels that it holds.
    range: RangeInclusive<i64>,
    /// Whether the labels come as the bits of `i32`.
    are_signed: bool,
}

impl LabelType {
    /// Fails unless `dtype` is an integer type that `format` has.
    pub(super) fn new(dtype: DType, are_signed: bool, format: Option<Format>) -> io::Result<Self> {
        let range = match dtype {
            DType::U8 => 0..=u8::MAX.into(),
            DType::I8 => i8::MIN.into()..=i8::MAX.into(),
            DType::U16 => 0..=u16::MAX.into(),
            DType::I16 => i16::MIN.into()..=i16::MAX.into(),
            DType::U32 => 0..=u32::MAX.into(),
            DType::I32 => i32::MIN.into()..=i32::MAX.into(),
            DType::U64 => 0..=i64::MAX,
            DType::I64 => i64::MIN..=i64::MAX,
            _ => return Err(refusal(format!("labels are integers, not {dtype}"), "an integer")),
        };
        if format == Some(Format::Mrc) && dtype.size() != 2 {
            return Err(refusal(format!("MRC holds labels as 16-bit integers, not as {dtype}"), "another"));
        }
        Ok(Self { dtype, range, are_signed })
    }

    pub(super) fn holds(&self, value: f64) -> bool {
        self.range.contains(&(value as i64))
    }

    /// The bytes of `labels` in this type. Fails if one does not fit.
    pub(super) fn convert(&self, labels: &[u32]) -> io::Result<Vec<u8>> {
        let values =
            labels.iter().map(|&label| if self.are_signed { label.cast_signed().into() } else { i64::from(label) });
        if let Some(label) = values.clone().find(|value| !self.range.contains(value)) {
            let cure = if label < 0 { "a signed or wider" } else { "a wider" };
            return Err(refusal(format!("the label {label} does not fit {}", self.dtype), cure));
        }
        Ok(match self.dtype.size() {
            1 => values.map(|value| value as u8).collect(),
            2 => values.map(|value| (value as u16).to_ne_bytes()).collect::<Vec<_>>().into_flattened(),
            4 => values.map(|value| (value as u32).to_ne_bytes()).collect::<Vec<_>>().into_flattened(),
            _ => values.map(i64::to_ne_bytes).collect::<Vec<_>>().into_flattened(),
        })
    }
}

/// `kind` says which type would do.
fn refusal(cause: String, kind: &str) -> io::Error {
    worded(io::ErrorKind::InvalidInput, message!(cause, format!("; give {kind} "), Remedy::option("dtype")))
}
