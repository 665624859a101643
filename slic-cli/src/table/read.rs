//! Reads one column of a table by its labels.

use std::fs::File;
use std::io::{Chain, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytes;

use super::header::{self, FRAME, Header, LABEL};
use super::lines::Lines;
use super::number::{Cell, DecimalMark, Value};

/// How far into the text the header may lie.
const START_BYTES: u64 = 1 << 20;

pub struct Row {
    /// 0 unless rows are read by frames.
    pub frame: usize,
    /// A negative label wraps around.
    pub label: u64,
    pub value: Value,
    pub line: u64,
}

/// A table whose header has been found.
pub struct Table<'a> {
    path: &'a Path,
    text: Chain<Cursor<Vec<u8>>, DecodeReaderBytes<File, Vec<u8>>>,
    column: &'a str,
    header: Header,
}

impl<'a> Table<'a> {
    pub fn open(path: &'a Path, column: &'a str) -> Result<Self> {
        let open = || -> Result<Self> {
            let (mut rest, mut start) = (DecodeReaderBytes::new(File::open(path)?), Vec::new());
            rest.by_ref().take(START_BYTES).read_to_end(&mut start)?;
            Ok(Self { path, column, header: Header::find(&start, column)?, text: Cursor::new(start).chain(rest) })
        };
        open().with_context(|| path.display().to_string())
    }

    pub fn has_frames(&self) -> bool {
        !self.header.frames.is_empty()
    }

    /// The rows that have a value, one for each frame and label and in their order. `frames` is how many the labels
    /// have, if the column `frame` is to be read. `mark` settles numbers such as `1,234`.
    pub fn rows(self, frames: Option<usize>, mark: Option<DecimalMark>) -> Result<Vec<Row>> {
        let Self { path, text, column, header } = self;
        let mut reader = header::reader(header.delimiter).from_reader(Lines::new(text));
        let mut rows = Rows { column, header, frames, marks: vec![], row_names: None, rows: vec![], unsettled: vec![] };
        let read = || {
            let (mut record, mut count, mut previous) = (ByteRecord::new(), 0, 0);
            while reader.read_byte_record(&mut record)? {
                let lines @ &Lines { line, starts_with_quote, .. } = reader.get_ref();
                ensure!(!lines.ran_past_the_end(), "line {}: a quote is opened and never closed", previous + 1);
                (count, previous) = (count + 1, line);
                if count > rows.header.records {
                    rows.add(&record, line, starts_with_quote).with_context(|| format!("line {line}"))?;
                }
            }
            rows.finish(mark)
        };
        read().with_context(|| path.display().to_string())
    }
}

/// The rows so far.
struct Rows<'a> {
    column: &'a str,
    header: Header,
    frames: Option<usize>,
    /// The decimal marks that the cells of any column have shown.
    marks: Vec<DecimalMark>,
    /// Whether rows start with a name that has no cell in the header, as R's do. The first row tells.
    row_names: Option<bool>,
    rows: Vec<Row>,
    /// The frame, the label and the value of each row that waits for the decimal mark, with its line.
    unsettled: Vec<([Cell; 3], u64)>,
}

impl Rows<'_> {
    fn add(&mut self, record: &ByteRecord, line: u64, starts_with_quote: bool) -> Result<()> {
        let Header { delimiter, cells: expected, .. } = self.header;
        let cells: Vec<_> = header::cells(record, delimiter).collect();
        let filled = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        if filled == 0 || (cells[0].starts_with(b"#") && self.is_comment(&cells)) {
            return Ok(());
        }
        // Between commas, one cell too many may as well be a decimal comma. R's names are in quotes.
        let could_be_named = filled == expected + 1 && (delimiter != b',' || starts_with_quote);
        let row_names = usize::from(*self.row_names.get_or_insert(could_be_named));
        if filled > expected + row_names || (row_names == 1 && cells.len() <= expected) {
            let hint =
                if delimiter == b',' { "; a decimal comma needs quotes, or semicolons between cells" } else { "" };
            bail!("it has {filled} cells, and the header has {expected}{hint}");
        }

        let text = |column: usize| String::from_utf8_lossy(cells.get(column + row_names).copied().unwrap_or_default());
        let parse = |name: &str, columns: &[usize]| {
            let first = text(columns[0]);
            let cell =
                Cell::parse(&first).with_context(|| format!("`{first:.40}` in column `{name}` is not a number"))?;
            let other = columns[1..].iter().map(|&column| text(column)).find(|other| Cell::parse(other) != Some(cell));
            other.map_or(Ok(cell), |other| bail!("two columns are named `{name}`, and hold `{first}` and `{other}`"))
        };
        let label = match parse(LABEL, &self.header.labels) {
            // Tables that were joined end to end repeat their header.
            Err(_) if header::loosely(&text(self.header.labels[0])) == LABEL => return Ok(()),
            label => label?,
        };
        let value = parse(self.column, &self.header.values)?;
        let frame =
            self.frames.map_or(Ok(Cell::Clear(Value::Whole(0), None)), |_| parse(FRAME, &self.header.frames))?;

        for (mark, byte) in [(DecimalMark::Point, b'.'), (DecimalMark::Comma, b',')] {
            let shows_it = |cell: &&[u8]| {
                cell.contains(&byte)
                    && matches!(Cell::parse(&String::from_utf8_lossy(cell)), Some(Cell::Clear(_, shown)) if shown == Some(mark))
            };
            if !self.marks.contains(&mark) && cells.iter().any(shows_it) {
                self.marks.push(mark);
            }
        }
        match [frame, label, value] {
            [.., Cell::Missing] => {}
            [_, Cell::Missing, _] => bail!("it has a value but no label"),
            [Cell::Missing, ..] => bail!("it has a value but no frame"),
            [Cell::Clear(frame, _), Cell::Clear(label, _), Cell::Clear(value, _)] => {
                self.rows.push(self.row([frame, label, value], line)?);
            }
            cells => self.unsettled.push((cells, line)),
        }
        Ok(())
    }

    /// A first cell such as `#N/A` starts no comment, and nor does one beside a label.
    fn is_comment(&self, cells: &[&[u8]]) -> bool {
        cells.get(self.header.labels[0]).is_none_or(|label| Cell::parse(&String::from_utf8_lossy(label)).is_none())
    }

    fn finish(mut self, asked: Option<DecimalMark>) -> Result<Vec<Row>> {
        let shown = if let [only] = self.marks[..] { Some(only) } else { None };
        for (cells, line) in std::mem::take(&mut self.unsettled) {
            let settle = |cell| match (cell, asked.or(shown)) {
                (Cell::Clear(value, _), _)
                | (Cell::Either(value, _), Some(DecimalMark::Point))
                | (Cell::Either(_, value), Some(DecimalMark::Comma)) => Ok(value),
                // Between commas, `1.234` is as we write it. There its decimal reading is the smaller.
                (Cell::Either(point, comma), None)
                    if self.header.delimiter == b',' && point.real().abs() < comma.real().abs() =>
                {
                    Ok(point)
                }
                (Cell::Either(point, comma), None) => {
                    bail!("a number could be {point} or {comma}; give --decimal point or --decimal comma")
                }
                (Cell::Missing, _) => unreachable!("a row with a missing cell does not wait"),
            };
            let settled =
                settle(cells[0]).and_then(|frame| self.row([frame, settle(cells[1])?, settle(cells[2])?], line));
            self.rows.push(settled.with_context(|| format!("line {line}"))?);
        }

        let key = |row: &Row| (row.frame, row.label);
        self.rows.sort_unstable_by_key(|row| (key(row), row.line));
        if let Some([a, b]) = self.rows.array_windows().find(|[a, b]| key(a) == key(b) && a.value != b.value) {
            bail!("line {}: label {} has {}, but line {} gives it {}", b.line, b.label, b.value, a.line, a.value);
        }
        self.rows.dedup_by_key(|row| key(row));
        ensure!(!self.rows.is_empty(), "no row has a value in column `{}`", self.column);
        Ok(self.rows)
    }

    fn row(&self, [frame, label, value]: [Value; 3], line: u64) -> Result<Row> {
        let whole =
            label.whole().with_context(|| format!("the label {label} is not a whole number, or has lost digits"))?;
        let count = self.frames.unwrap_or(1);
        let index = frame.whole().and_then(|frame| usize::try_from(frame).ok()).filter(|&frame| frame < count);
        let frame =
            index.with_context(|| format!("the labels have frames 0 to {}, and no frame {frame}", count - 1))?;
        Ok(Row { frame, label: whole as u64, value, line })
    }
}
