//! Tables as text, which users open and save again in spreadsheets, R and pandas.

mod cells;
mod columns;
mod header;
mod lines;
mod names;
mod number;
mod read;
mod records;
mod rows;
mod write;

pub(crate) use cells::{Line, Number};
pub(crate) use columns::Columns;
pub use number::{DecimalMark, Value};
pub(crate) use read::{Outcome, Table};
pub(crate) use rows::{ROW_BYTES, Row};
pub(crate) use write::TableFile;
