//! What a table's records hold, once comments, repeated headers and R's names of rows are set aside.

use std::borrow::Cow;

use csv::ByteRecord;
use slic_host::{Remedy, message};

use super::header::{self, Header, LABEL};
use super::names::is_alike;
use super::number::{Cell, DecimalMark, Value};
use crate::error::{Error, Result};

/// A record, and where it stands in the text.
pub(super) struct Record<'a> {
    pub cells: &'a ByteRecord,
    pub line: u64,
    pub starts_with_quote: bool,
}

/// What the records so far have shown.
pub(super) struct Records {
    pub header: Header,
    /// The decimal marks that the cells of any column have shown.
    marks: Vec<DecimalMark>,
    /// Whether rows start with a name that has no cell in the header, as R's do. The first row tells.
    has_row_names: Option<bool>,
}

impl Records {
    pub fn new(header: Header) -> Self {
        Self { header, marks: Vec::new(), has_row_names: None }
    }

    /// The cells of a record in the header's columns, unless it is no row.
    pub fn cells<'r>(&mut self, record: &Record<'r>) -> Result<Option<Vec<&'r [u8]>>> {
        let mut cells: Vec<_> = header::cells(record.cells, self.header.delimiter).collect();
        if cells.iter().all(|cell| cell.is_empty()) || self.is_comment(&cells) || self.is_the_header_again(&cells) {
            return Ok(None);
        }
        let kept = self.without_row_name(record.cells, &cells, record.starts_with_quote)?.len();
        cells.drain(..cells.len() - kept);
        self.note_marks(&cells);
        Ok(Some(cells))
    }

    /// A first cell such as `#N/A` starts no comment, and nor does one beside a label.
    fn is_comment(&self, cells: &[&[u8]]) -> bool {
        let label = cells.get(self.header.labels[0]);
        let has_a_label = || label.is_some_and(|label| Cell::parse(&String::from_utf8_lossy(label)).is_some());
        let is_the_mark_alone = self.header.delimiter == b' ' && cells[0] == b"#";
        cells[0].starts_with(b"#") && (is_the_mark_alone || !has_a_label())
    }

    /// Tables that were joined end to end repeat their header.
    fn is_the_header_again(&self, cells: &[&[u8]]) -> bool {
        let label = text(cells, self.header.labels[0]);
        !label.starts_with(|first: char| first.is_ascii_digit()) && is_alike(&label, LABEL)
    }

    /// Checks the number of a record's cells, and leaves out a row's name.
    fn without_row_name<'c>(
        &mut self,
        record: &ByteRecord,
        cells: &'c [&'c [u8]],
        starts_with_quote: bool,
    ) -> Result<&'c [&'c [u8]]> {
        let Header { delimiter, cells: expected, .. } = self.header;
        let filled = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        // Between commas, one cell too many may as well be a decimal comma. R's names are in quotes.
        let may_be_named = match delimiter {
            b',' => filled == expected + 1 && starts_with_quote,
            b' ' => filled == expected + 1 || (starts_with_quote && record.len() == expected + 1),
            _ => filled == expected + 1,
        };
        let names = usize::from(*self.has_row_names.get_or_insert(may_be_named));
        let wrong =
            |hint: &str| Err(Error::input(format!("it has {filled} cells, and the header has {expected}{hint}")));
        if delimiter == b' ' && cells.len() < expected + names {
            return wrong(
                "; between spaces an empty cell cannot be told from the next, so write NA there, or use commas",
            );
        }
        if filled > expected + names || (names == 1 && cells.len() <= expected) {
            return wrong(if delimiter == b',' {
                "; a decimal comma needs quotes, or semicolons between cells"
            } else {
                ""
            });
        }
        Ok(&cells[names..])
    }

    fn note_marks(&mut self, cells: &[&[u8]]) {
        for (mark, byte) in [(DecimalMark::Point, b'.'), (DecimalMark::Comma, b',')] {
            let shows_it = |cell: &&[u8]| {
                let parsed = || Cell::parse(&String::from_utf8_lossy(cell));
                cell.contains(&byte) && matches!(parsed(), Some(Cell::Clear(_, shown)) if shown == Some(mark))
            };
            if !self.marks.contains(&mark) && cells.iter().any(shows_it) {
                self.marks.push(mark);
            }
        }
    }

    /// The decimal mark that is `asked` for, or else the only one that the cells have shown.
    pub fn mark(&self, asked: Option<DecimalMark>) -> Option<DecimalMark> {
        asked.or(if let [only] = self.marks[..] { Some(only) } else { None })
    }

    /// The value of a cell that is not missing.
    pub fn settle(&self, cell: Cell, mark: Option<DecimalMark>) -> Result<Value> {
        let (with_point, with_comma) = match cell {
            Cell::Clear(value, _) => return Ok(value),
            Cell::Either(with_point, with_comma) => (with_point, with_comma),
            Cell::Missing => unreachable!("a row with a missing cell does not wait"),
        };
        // Between commas, `1.234` is as we write it. There its reading with a point is the smaller.
        let is_as_we_write = self.header.delimiter == b',' && with_point.real().abs() < with_comma.real().abs();
        match mark {
            Some(DecimalMark::Point) => Ok(with_point),
            Some(DecimalMark::Comma) => Ok(with_comma),
            None if is_as_we_write => Ok(with_point),
            None => {
                let [point, comma] = ["point", "comma"].map(|mark| Remedy::set("decimal", mark));
                let doubt = format!("a number could be {with_point} or {with_comma}; give ");
                Err(Error::input(message!(doubt, point, " or ", comma)))
            }
        }
    }
}

/// A label as the labels' samples have it, in which a negative one wraps around.
pub(super) fn label_bits(label: Value) -> Result<u64> {
    let lost = || Error::input(format!("the label {label} is not a whole number, or has lost digits"));
    label.whole().map(|whole| whole as u64).ok_or_else(lost)
}

/// A cell that a short row lacks is empty.
fn text<'a>(cells: &[&'a [u8]], column: usize) -> Cow<'a, str> {
    String::from_utf8_lossy(cells.get(column).copied().unwrap_or_default())
}

/// The cell in the `columns` that have this `name`, which must all agree.
pub(super) fn parse(cells: &[&[u8]], name: &str, columns: &[usize]) -> Result<Cell> {
    let first = text(cells, columns[0]);
    let Some(cell) = Cell::parse(&first) else {
        return Err(Error::input(format!("`{first:.40}` in column `{name}` is not a number")));
    };
    let mut others = columns[1..].iter().map(|&column| text(cells, column));
    match others.find(|other| Cell::parse(other) != Some(cell)) {
        Some(other) => Err(Error::input(format!("two columns are named `{name}`, and hold `{first}` and `{other}`"))),
        None => Ok(cell),
    }
}
