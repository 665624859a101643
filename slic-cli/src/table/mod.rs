//! Tables as text, which users open in spreadsheets, R and pandas.

mod write;

pub use write::{Number, TableFile};

/// Put before a cell, it tells a spreadsheet that the cell is text.
const TEXT_MARK: char = '\'';
