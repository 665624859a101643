//! Reads one column of a table by its labels.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytes;

use super::header::{self, Header, LABEL};
use super::number::{Cell, DecimalMark, Value};

/// How far into the text the header may lie.
const START_BYTES: u64 = 1 << 20;

pub struct Row {
    /// A negative label wraps around.
    pub label: u64,
    pub value: Value,
    pub line: u64,
}

/// The rows that have a value, one for each label and in their order. `mark` settles numbers such as `1,234`.
pub fn read_column(path: &Path, column: &str, mark: Option<DecimalMark>) -> Result<Vec<Row>> {
    let read = || {
        let (mut text, mut start) = (DecodeReaderBytes::new(File::open(path)?), Vec::new());
        text.by_ref().take(START_BYTES).read_to_end(&mut start)?;
        let header = Header::find(&start, column)?;
        let mut table =
            Table { column, header, marks: Vec::new(), row_names: None, rows: Vec::new(), unsettled: Vec::new() };
        let mut reader = header::reader(table.header.delimiter).from_reader(Lines::new(start.chain(text)));
        let (mut record, mut count) = (ByteRecord::new(), 0);
        let mut previous = 0;
        while reader.read_byte_record(&mut record)? {
            count += 1;
            let Lines { line, starts_with_quote, last, ended, .. } = *reader.get_ref();
            // Only within quotes does a record go on after a line's end.
            ensure!(!(ended && b"\r\n".contains(&last)), "line {}: a quote is opened and never closed", previous + 1);
            previous = line;
            if count > table.header.records {
                table.add(&record, line, starts_with_quote).with_context(|| format!("line {line}"))?;
            }
        }
        table.finish(mark)
    };
    read().with_context(|| path.display().to_string())
}

/// Hands text on a line at a time, so that the line of a record is known. The reader's own count is early after an
/// empty line or a carriage return.
struct Lines<R> {
    text: BufReader<R>,
    line: u64,
    starts_with_quote: bool,
    last: u8,
    ended: bool,
}

impl<R: Read> Lines<R> {
    fn new(text: R) -> Self {
        Self { text: BufReader::new(text), line: 0, starts_with_quote: false, last: b'\n', ended: false }
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        let text = self.text.fill_buf()?;
        self.ended = text.is_empty();
        let len = text.iter().position(|byte| b"\r\n".contains(byte)).map_or(text.len(), |end| end + 1).min(out.len());
        if let piece @ &[first, ..] = &text[..len] {
            if self.last == b'\n' || (self.last == b'\r' && first != b'\n') {
                (self.line, self.starts_with_quote) = (self.line + 1, first == b'"');
            }
            self.last = piece[len - 1];
            out[..len].copy_from_slice(piece);
        }
        self.text.consume(len);
        Ok(len)
    }
}

struct Table<'a> {
    column: &'a str,
    header: Header,
    /// The decimal marks that the cells of any column have shown.
    marks: Vec<DecimalMark>,
    /// Whether rows start with a name that has no cell in the header, as R's do. The first row tells.
    row_names: Option<bool>,
    rows: Vec<Row>,
    /// The label and the value of each row that waits for the decimal mark, with its line.
    unsettled: Vec<([Cell; 2], u64)>,
}

impl Table<'_> {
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

        for (mark, byte) in [(DecimalMark::Point, b'.'), (DecimalMark::Comma, b',')] {
            let shows_it = |cell: &&[u8]| {
                cell.contains(&byte)
                    && matches!(Cell::parse(&String::from_utf8_lossy(cell)), Some(Cell::Clear(_, shown)) if shown == Some(mark))
            };
            if !self.marks.contains(&mark) && cells.iter().any(shows_it) {
                self.marks.push(mark);
            }
        }
        match (label, value) {
            (_, Cell::Missing) => {}
            (Cell::Missing, _) => bail!("it has a value but no label"),
            (Cell::Clear(label, _), Cell::Clear(value, _)) => self.rows.push(row(label, value, line)?),
            _ => self.unsettled.push(([label, value], line)),
        }
        Ok(())
    }

    /// A first cell such as `#N/A` starts no comment, and nor does one beside a label.
    fn is_comment(&self, cells: &[&[u8]]) -> bool {
        cells.get(self.header.labels[0]).is_none_or(|label| Cell::parse(&String::from_utf8_lossy(label)).is_none())
    }

    fn finish(mut self, asked: Option<DecimalMark>) -> Result<Vec<Row>> {
        let shown = if let [only] = self.marks[..] { Some(only) } else { None };
        for (cells, line) in self.unsettled {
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
            let settled = settle(cells[0]).and_then(|label| row(label, settle(cells[1])?, line));
            self.rows.push(settled.with_context(|| format!("line {line}"))?);
        }

        self.rows.sort_unstable_by_key(|row| (row.label, row.line));
        if let Some([a, b]) = self.rows.array_windows().find(|[a, b]| a.label == b.label && a.value != b.value) {
            let hint = if self.header.has_frames { "; keep the rows of one frame" } else { "" };
            bail!("line {}: label {} has {}, but line {} gives it {}{hint}", b.line, b.label, b.value, a.line, a.value);
        }
        self.rows.dedup_by_key(|row| row.label);
        ensure!(!self.rows.is_empty(), "no row has a value in column `{}`", self.column);
        Ok(self.rows)
    }
}

fn row(label: Value, value: Value, line: u64) -> Result<Row> {
    let whole =
        label.whole().with_context(|| format!("the label {label} is not a whole number, or has lost digits"))?;
    Ok(Row { label: whole as u64, value, line })
}
