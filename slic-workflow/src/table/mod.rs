//! Tables as text, which users open and save again in spreadsheets, R and pandas.

mod header;
mod lines;
mod names;
mod number;
mod read;
mod rows;
mod write;

pub use number::{DecimalMark, Value};
pub(crate) use read::{Outcome, Table};
pub(crate) use rows::{ROW_BYTES, Row};
pub(crate) use write::{Line, Number, TableFile};
