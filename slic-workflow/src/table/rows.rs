//! From a table's records to a value for each frame and label.

use std::borrow::Cow;

use csv::ByteRecord;
use slic_host::{Remedy, message};

use super::header::{self, FRAME, Header, LABEL};
use super::names::is_alike;
use super::number::{Cell, DecimalMark, Value};
use crate::error::{Context, Error, Result};

/// For each row: itself in a list that may have doubled, and then its label, its flag and its sample in a painting.
pub(crate) const ROW_BYTES: u64 = 2 * size_of::<Row>() as u64 + 17;
const UNSETTLED_BYTES: u64 = size_of::<Unsettled>() as u64;

pub(crate) struct Row {
    /// 0 unless rows are read by frames.
    pub frame: usize,
    /// A negative label wraps around.
    pub label: u64,
    pub value: Value,
    pub line: u64,
}

/// A row that waits for the table's decimal mark.
struct Unsettled {
    frame: Cell,
    label: Cell,
    value: Cell,
    line: u64,
}

/// The rows so far.
pub(super) struct Rows<'a> {
    column: &'a str,
    header: Header,
    frames: Option<usize>,
    /// The decimal marks that the cells of any column have shown.
    marks: Vec<DecimalMark>,
    /// Whether rows start with a name that has no cell in the header, as R's do. The first row tells.
    has_row_names: Option<bool>,
    rows: Vec<Row>,
    unsettled: Vec<Unsettled>,
}

impl<'a> Rows<'a> {
    pub fn new(column: &'a str, header: Header, frames: Option<usize>) -> Self {
        Self { column, header, frames, marks: Vec::new(), has_row_names: None, rows: Vec::new(), unsettled: Vec::new() }
    }

    /// The bytes that the rows so far take, with so many more of their kind.
    pub fn bytes_with(&self, more: u64) -> u64 {
        let settled = self.rows.len() as u64;
        let unsettled = self.unsettled.len() as u64 + if self.unsettled.is_empty() { 0 } else { more };
        (settled + self.unsettled.len() as u64 + more) * ROW_BYTES + unsettled * UNSETTLED_BYTES
    }

    pub fn add(&mut self, record: &ByteRecord, line: u64, starts_with_quote: bool) -> Result<()> {
        let cells: Vec<_> = header::cells(record, self.header.delimiter).collect();
        if cells.iter().all(|cell| cell.is_empty()) || self.is_comment(&cells) || self.is_the_header_again(&cells) {
            return Ok(());
        }
        let cells = self.without_row_name(record, &cells, starts_with_quote)?;
        let label = parse(cells, LABEL, &self.header.labels)?;
        let value = parse(cells, self.column, &self.header.values)?;
        let frame = match self.frames {
            Some(_) => parse(cells, FRAME, &self.header.frames)?,
            None => Cell::Clear(Value::Whole(0), None),
        };
        self.note_marks(cells);
        match (frame, label, value) {
            (_, _, Cell::Missing) => {}
            (_, Cell::Missing, _) => return Err(Error::input("it has a value but no label")),
            (Cell::Missing, _, _) => return Err(Error::input("it has a value but no frame")),
            (Cell::Clear(frame, _), Cell::Clear(label, _), Cell::Clear(value, _)) => {
                self.rows.push(self.row(frame, label, value, line)?);
            }
            _ => self.unsettled.push(Unsettled { frame, label, value, line }),
        }
        Ok(())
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

    /// The rows in the order of their frames and labels, each once.
    pub fn finish(mut self, asked: Option<DecimalMark>) -> Result<Vec<Row>> {
        let shown = if let [only] = self.marks[..] { Some(only) } else { None };
        for waiting in std::mem::take(&mut self.unsettled) {
            let row = self.settle_row(&waiting, asked.or(shown)).context(format_args!("line {}", waiting.line))?;
            self.rows.push(row);
        }
        let key = |row: &Row| (row.frame, row.label);
        self.rows.sort_unstable_by_key(|row| (key(row), row.line));
        if let Some([a, b]) = self.rows.array_windows().find(|[a, b]| key(a) == key(b) && a.value != b.value) {
            let earlier = format!("line {} gives it {}", a.line, a.value);
            return Err(Error::input(format!("line {}: label {} has {}, but {earlier}", b.line, b.label, b.value)));
        }
        self.rows.dedup_by_key(|row| key(row));
        if self.rows.is_empty() {
            return Err(Error::input(format!("no row has a value in column `{}`", self.column)));
        }
        Ok(self.rows)
    }

    fn settle_row(&self, waiting: &Unsettled, mark: Option<DecimalMark>) -> Result<Row> {
        let frame = self.settle(waiting.frame, mark)?;
        let label = self.settle(waiting.label, mark)?;
        self.row(frame, label, self.settle(waiting.value, mark)?, waiting.line)
    }

    fn settle(&self, cell: Cell, mark: Option<DecimalMark>) -> Result<Value> {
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

    fn row(&self, frame: Value, label: Value, value: Value, line: u64) -> Result<Row> {
        let Some(whole) = label.whole() else {
            return Err(Error::input(format!("the label {label} is not a whole number, or has lost digits")));
        };
        let count = self.frames.unwrap_or(1);
        let index = frame.whole().and_then(|frame| usize::try_from(frame).ok());
        let Some(index) = index.filter(|&index| index < count) else {
            return Err(Error::input(format!("the labels have frames 0 to {}, and no frame {frame}", count - 1)));
        };
        Ok(Row { frame: index, label: whole as u64, value, line })
    }
}

/// A cell that a short row lacks is empty.
fn text<'a>(cells: &[&'a [u8]], column: usize) -> Cow<'a, str> {
    String::from_utf8_lossy(cells.get(column).copied().unwrap_or_default())
}

/// The cell in the `columns` that have this `name`, which must all agree.
fn parse(cells: &[&[u8]], name: &str, columns: &[usize]) -> Result<Cell> {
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
