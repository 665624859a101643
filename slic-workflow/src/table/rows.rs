//! From a table's records to a value for each frame and label.

use super::header::{FRAME, Header, LABEL};
use super::number::{Cell, DecimalMark, Value};
use super::records::{Record, Records, label_bits, parse};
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
    records: Records,
    frames: Option<usize>,
    rows: Vec<Row>,
    unsettled: Vec<Unsettled>,
}

impl<'a> Rows<'a> {
    pub fn new(column: &'a str, header: Header, frames: Option<usize>) -> Self {
        Self { column, records: Records::new(header), frames, rows: Vec::new(), unsettled: Vec::new() }
    }

    /// The bytes that the rows so far take, with so many more of their kind.
    pub fn bytes_with(&self, more: u64) -> u64 {
        let settled = self.rows.len() as u64;
        let unsettled = self.unsettled.len() as u64 + if self.unsettled.is_empty() { 0 } else { more };
        (settled + self.unsettled.len() as u64 + more) * ROW_BYTES + unsettled * UNSETTLED_BYTES
    }

    pub fn add(&mut self, record: &Record<'_>) -> Result<()> {
        let Some(cells) = &self.records.cells(record)? else { return Ok(()) };
        let line = record.line;
        let header = &self.records.header;
        let label = parse(cells, LABEL, &header.labels)?;
        let value = parse(cells, self.column, &header.values)?;
        let frame = match self.frames {
            Some(_) => parse(cells, FRAME, &header.frames)?,
            None => Cell::Clear(Value::Whole(0), None),
        };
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

    /// The rows in the order of their frames and labels, each once.
    pub fn finish(mut self, asked: Option<DecimalMark>) -> Result<Vec<Row>> {
        let mark = self.records.mark(asked);
        for waiting in std::mem::take(&mut self.unsettled) {
            let row = self.settle_row(&waiting, mark).context(format_args!("line {}", waiting.line))?;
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
        let frame = self.records.settle(waiting.frame, mark)?;
        let label = self.records.settle(waiting.label, mark)?;
        self.row(frame, label, self.records.settle(waiting.value, mark)?, waiting.line)
    }

    fn row(&self, frame: Value, label: Value, value: Value, line: u64) -> Result<Row> {
        let label = label_bits(label)?;
        let count = self.frames.unwrap_or(1);
        let index = frame.whole().and_then(|frame| usize::try_from(frame).ok());
        let Some(index) = index.filter(|&index| index < count) else {
            return Err(Error::input(format!("the labels have frames 0 to {}, and no frame {frame}", count - 1)));
        };
        Ok(Row { frame: index, label, value, line })
    }
}
