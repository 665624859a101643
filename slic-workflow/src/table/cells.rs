//! Numbers and text as the cells of a table.

use std::borrow::Cow;
use std::fmt;

/// Put before a cell, it tells a spreadsheet that the cell is text.
const TEXT_MARK: char = '\'';
/// A cell that starts with one of these is a formula to a spreadsheet.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];
/// A spreadsheet may end a cell at any of these, whatever our delimiter is, and quotes in the middle of its cell do not
/// stop it.
const CELL_ENDS: [char; 6] = [',', ';', '\t', '|', '\r', '\n'];

/// A whole number has no point, and a very large or small one has an exponent.
pub(crate) struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value) = *self;
        if value.fract() == 0.0 && value.abs() < 1e16 { write!(f, "{value}") } else { write!(f, "{value:?}") }
    }
}

/// A user's text as a cell, with any quotes that it needs.
pub(crate) struct TextCell(Vec<u8>);

impl TextCell {
    /// Wherever a spreadsheet could find the start of a formula in the text, that is marked as text.
    pub(super) fn new(text: &str, delimiter: u8) -> Self {
        let mut marked = String::new();
        for piece in text.split_inclusive(CELL_ENDS) {
            if is_a_formula(piece) {
                marked.push(TEXT_MARK);
            }
            marked.push_str(piece);
        }
        // The writer quotes the cells that hold its mark for comments, so this has it quote those with a semicolon.
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).comment(Some(b';')).from_writer(Vec::new());
        writer.write_record([marked]).expect("memory takes any text");
        let mut cell = writer.into_inner().expect("memory takes any text");
        // The record's line end is no part of the cell.
        cell.pop();
        Self(cell)
    }
}

fn is_a_formula(piece: &str) -> bool {
    piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_STARTS)
}

/// The text that a [`TextCell`] was made of.
pub(super) fn unmarked(text: &str) -> Cow<'_, str> {
    if !text.contains(TEXT_MARK) {
        return text.into();
    }
    let pieces = text.split_inclusive(CELL_ENDS);
    pieces.map(|piece| piece.strip_prefix(TEXT_MARK).filter(|rest| is_a_formula(rest)).unwrap_or(piece)).collect()
}

/// Rows that are being turned into text. Cells go to the last.
// Threads fill neighbouring ones, which must not share a cache line.
#[repr(align(128))]
pub(crate) struct Line {
    pub(super) text: Vec<u8>,
    delimiter: u8,
}

impl Line {
    pub(super) fn new(delimiter: u8) -> Self {
        Self { text: Vec::new(), delimiter }
    }

    #[inline]
    pub fn whole(&mut self, number: impl itoa::Integer) {
        self.add(itoa::Buffer::new().format(number).as_bytes());
    }

    /// Adds a [`Number`]. Its usual forms are made without `fmt`, which takes several times as long.
    #[inline]
    pub fn real(&mut self, number: f64) {
        let whole = number as i64;
        let is_whole = (whole as f64).to_bits() == number.to_bits();
        if is_whole && number.abs() < 1e16 {
            self.whole(whole);
        } else if (1e-4..1e16).contains(&number.abs()) {
            self.add(zmij::Buffer::new().format_finite(number).as_bytes());
        } else {
            self.add(Number(number).to_string().as_bytes());
        }
    }

    pub fn text(&mut self, cell: &TextCell) {
        self.add(&cell.0);
    }

    #[inline]
    fn add(&mut self, cell: &[u8]) {
        self.text.extend_from_slice(cell);
        self.text.push(self.delimiter);
    }

    /// Ends a row, which has a cell or more.
    #[inline]
    pub(super) fn end(&mut self) {
        self.text.pop();
        self.text.push(b'\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(number: f64) -> String {
        let mut line = Line::new(b',');
        line.real(number);
        line.end();
        String::from_utf8(line.text).unwrap().trim_end().to_owned()
    }

    #[test]
    fn a_cell_spells_a_number_as_a_message_does() {
        let edges = [0.0, 1.0, 0.5, 1e-4, 9.9e-5, 1e15 + 0.5, 1e16 - 2.0, 1e16, 1e300, 5e-324, f64::INFINITY, f64::NAN];
        let spread = (-400..400).map(|power| 1.1f64.powi(power) / 7.0);
        for number in edges.into_iter().chain(spread).flat_map(|number| [number, -number]) {
            let cell = written(number);
            // Of two last digits that are as near, either may be chosen.
            assert_eq!(cell.len(), Number(number).to_string().len(), "{cell}");
            assert_eq!(format!("{:?}", cell.parse::<f64>().unwrap()), format!("{number:?}"));
        }
    }
}
