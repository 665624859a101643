//! Tables as text, which users open and save again in spreadsheets, R and pandas.

mod header;
mod lines;
mod number;
mod read;
mod write;

pub use number::{DecimalMark, Value};
pub use read::{Row, Table};
pub use write::{Line, Number, TableFile};
