//! All of a table's columns by label, each with the type that its cells allow.

use rayon::prelude::*;
use slic_host::regions::Outline;
use slic_io::{Field, FieldKind, Properties, Property};

use super::cells::unmarked;
use super::header::{FRAME, Header, LABEL};
use super::number::{Cell, DecimalMark, Value};
use super::records::{Record, Records, label_bits, parse};
use crate::error::{Context, Error, Result};
use crate::monitor::Monitor;

/// What follows each cell where they are kept.
const CELL_END: char = '\0';
/// How many rows are given their types between two chances to stop.
const ROWS_PER_CHECK: usize = 1 << 16;
const NOT_UTF8: &str = "it has text that is not UTF-8; save the table as CSV UTF-8";

struct Row {
    label: u64,
    line: u64,
    /// The cells of the header's values. They are parsed again when they are wanted, since text is the smaller.
    cells: Box<str>,
}

impl Row {
    /// With what the allocator adds, and in a list that may have doubled.
    const BYTES: u64 = 2 * size_of::<Self>() as u64 + 24;

    fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.split_terminator(CELL_END)
    }
}

/// The rows so far.
pub(super) struct Reader {
    records: Records,
    /// The only frame whose rows are kept.
    frame: Option<usize>,
    rows: Vec<Row>,
    /// The rows whose label or frame waits for the table's decimal mark, with those two cells.
    unsettled: Vec<(usize, Cell, Option<Cell>)>,
    bytes: u64,
    /// The rows of all frames.
    seen: u64,
}

impl Reader {
    pub fn new(header: Header, frame: Option<usize>) -> Self {
        let frame = frame.filter(|_| !header.frames.is_empty());
        Self { records: Records::new(header), frame, rows: Vec::new(), unsettled: Vec::new(), bytes: 0, seen: 0 }
    }

    /// The bytes that the rows so far take, with so many more, which may be a little longer.
    pub fn bytes_with(&self, more: u64) -> u64 {
        self.bytes + more * (self.bytes / self.seen.max(1) * 9 / 8 + 1)
    }

    pub fn add(&mut self, record: &Record<'_>) -> Result<()> {
        let Some(cells) = self.records.cells(record)? else { return Ok(()) };
        self.seen += 1;
        let header = &self.records.header;
        let label = parse(&cells, LABEL, &header.labels)?;
        let frame = self.frame.map(|_| parse(&cells, FRAME, &header.frames)).transpose()?;
        let mut bits = 0;
        match (label, frame) {
            (Cell::Missing, _) => return Err(Error::input("it has values but no label")),
            (_, Some(Cell::Missing)) => return Err(Error::input("it has values but no frame")),
            (_, Some(Cell::Clear(frame, _))) if !self.is_the_frame(frame) => return Ok(()),
            (Cell::Clear(label, _), None | Some(Cell::Clear(..))) => bits = label_bits(label)?,
            _ => {
                self.unsettled.push((self.rows.len(), label, frame));
                self.bytes += 2 * size_of_val(&self.unsettled[0]) as u64;
            }
        }
        let mut text = String::new();
        for &column in &header.values {
            let cell = str::from_utf8(cells.get(column).copied().unwrap_or_default()).ok();
            text += cell.filter(|cell| !cell.contains(CELL_END)).ok_or_else(|| Error::input(NOT_UTF8))?;
            text.push(CELL_END);
        }
        self.bytes += Row::BYTES + text.len() as u64;
        self.rows.push(Row { label: bits, line: record.line, cells: text.as_str().into() });
        Ok(())
    }

    fn is_the_frame(&self, frame: Value) -> bool {
        frame.whole() == self.frame.map(|frame| frame as i128)
    }

    pub fn finish(mut self, asked: Option<DecimalMark>, monitor: &Monitor<'_>) -> Result<Columns> {
        let mark = self.records.mark(asked);
        // From the last, so that taking a row out moves none that still waits.
        for (index, label, frame) in std::mem::take(&mut self.unsettled).into_iter().rev() {
            let line = format!("line {}", self.rows[index].line);
            let frame = frame.map(|frame| self.records.settle(frame, mark)).transpose().context(&line)?;
            self.rows[index].label = self.records.settle(label, mark).and_then(label_bits).context(&line)?;
            if frame.is_some_and(|frame| !self.is_the_frame(frame)) {
                self.rows.swap_remove(index);
            }
        }
        self.rows.sort_unstable_by_key(|row| (row.label, row.line));
        if let Some([a, b]) = self.rows.array_windows().find(|[a, b]| a.label == b.label && a.cells != b.cells) {
            let is_of_frames = self.frame.is_none() && !self.records.header.frames.is_empty();
            let cure = if is_of_frames { "; the table has several frames, so keep the rows of one" } else { "" };
            return Err(Error::input(format!(
                "lines {} and {} give label {} other values{cure}",
                a.line, b.line, b.label
            )));
        }
        self.rows.dedup_by_key(|row| row.label);

        let mut columns = Columns {
            longest_row: self.rows.iter().map(|row| row.cells.len()).max().unwrap_or(0),
            bytes: self.bytes,
            records: self.records,
            mark,
            rows: self.rows,
            kinds: Vec::new(),
            fields: Vec::new(),
        };
        columns.find_fields(monitor)?;
        Ok(columns)
    }
}

/// What the cells of one column have been.
#[derive(Clone, Copy, Default)]
struct Seen {
    flags: bool,
    wholes: bool,
    reals: bool,
    text: bool,
    /// The first line whose number needs a decimal mark that nothing tells.
    doubt: Option<u64>,
}

impl Seen {
    fn with(self, other: Self) -> Self {
        Self {
            flags: self.flags | other.flags,
            wholes: self.wholes | other.wholes,
            reals: self.reals | other.reals,
            text: self.text | other.text,
            doubt: self.doubt.into_iter().chain(other.doubt).min(),
        }
    }

    fn kind(self) -> FieldKind {
        match self {
            Self { text: true, .. } => FieldKind::Text,
            Self { flags: true, wholes: false, reals: false, .. } => FieldKind::Flag,
            Self { flags: false, reals: true, .. } => FieldKind::Real,
            Self { flags: false, wholes: true, .. } => FieldKind::Whole,
            _ => FieldKind::Text,
        }
    }
}

/// A table's rows, in the order of their labels.
pub(crate) struct Columns {
    records: Records,
    mark: Option<DecimalMark>,
    rows: Vec<Row>,
    /// The type of each of a row's cells, or `None` for one that repeats an earlier column.
    kinds: Vec<Option<FieldKind>>,
    fields: Vec<Field>,
    longest_row: usize,
    /// The memory that it holds.
    pub bytes: u64,
}

impl Columns {
    pub fn has_row(&self, label: u64) -> bool {
        self.row(label).is_some()
    }

    fn row(&self, label: u64) -> Option<&Row> {
        self.rows.binary_search_by_key(&label, |row| row.label).ok().map(|index| &self.rows[index])
    }

    fn find_fields(&mut self, monitor: &Monitor<'_>) -> Result<()> {
        let header = &self.records.header;
        let names: Vec<_> = header.values.iter().map(|&column| unmarked(&header.names[column]).into_owned()).collect();
        if names.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(Error::input(NOT_UTF8));
        }
        let mut first_of_name = std::collections::HashMap::new();
        for (column, (name, seen)) in names.iter().zip(self.survey(monitor)?).enumerate() {
            let first = *first_of_name.entry(name).or_insert(column);
            if first != column {
                if let Some(row) = self.rows.iter().find(|row| row.cells().nth(first) != row.cells().nth(column)) {
                    return Err(Error::input(format!("line {}: two columns are named `{name}`, and differ", row.line)));
                }
                self.kinds.push(None);
                continue;
            }
            let doubted =
                seen.doubt.filter(|_| !seen.text).and_then(|line| self.rows.iter().find(|row| row.line == line));
            if let Some(row) = doubted {
                self.number(row.cells().nth(column).unwrap_or_default()).context(format_args!("line {}", row.line))?;
            }
            self.kinds.push(Some(seen.kind()));
            self.fields.push(Field { name: name.clone(), kind: seen.kind() });
        }
        Ok(())
    }

    /// What the cells of each column are.
    fn survey(&self, monitor: &Monitor<'_>) -> Result<Vec<Seen>> {
        let nothing = || vec![Seen::default(); self.records.header.values.len()];
        let joined = |a: Vec<Seen>, b: Vec<Seen>| a.into_iter().zip(b).map(|(a, b)| a.with(b)).collect();
        let with_row = |mut all: Vec<Seen>, row: &Row| {
            for (seen, cell) in all.iter_mut().zip(row.cells()).filter(|(seen, _)| !seen.text) {
                *seen = seen.with(self.see(cell, row.line));
            }
            all
        };
        let mut all = nothing();
        for rows in self.rows.chunks(ROWS_PER_CHECK) {
            monitor.check()?;
            all = joined(all, rows.par_iter().fold(nothing, with_row).reduce(nothing, joined));
        }
        Ok(all)
    }

    fn see(&self, cell: &str, line: u64) -> Seen {
        let mut seen = Seen::default();
        // A code such as `007`, or one of 20 digits, would not come back from a number.
        let is_digits = cell.len() > 1 && cell.bytes().all(|byte| byte.is_ascii_digit());
        match self.number(cell) {
            _ if flag(cell).is_some() => seen.flags = true,
            _ if is_digits && (cell.starts_with('0') || cell.parse::<i64>().is_err()) => seen.text = true,
            Ok(Property::Missing) => {}
            Ok(Property::Whole(_)) => seen.wholes = true,
            Ok(Property::Real(_)) => seen.reals = true,
            Ok(_) => seen.text = true,
            Err(_) => seen.doubt = Some(line),
        }
        seen
    }

    /// The number in a cell, or else its text. It fails if that depends on a decimal mark that is not known.
    fn number<'a>(&self, cell: &'a str) -> Result<Property<'a>> {
        let value = match Cell::parse(cell) {
            None => return Ok(Property::Text(cell.into())),
            Some(Cell::Missing) => return Ok(Property::Missing),
            Some(number) => self.records.settle(number, self.mark)?,
        };
        let whole = value.whole().filter(|&whole| i64::try_from(whole).is_ok());
        Ok(whole.map_or(Property::Real(value.real()), Property::Whole))
    }

    fn property<'a>(&self, cell: &'a str, kind: FieldKind) -> Property<'a> {
        match kind {
            _ if cell.is_empty() => Property::Missing,
            FieldKind::Text => Property::Text(unmarked(cell)),
            FieldKind::Flag => flag(cell).map_or(Property::Missing, Property::Flag),
            _ => match self.number(cell) {
                Ok(Property::Whole(whole)) if kind == FieldKind::Real => Property::Real(whole as f64),
                number => number.unwrap_or(Property::Missing),
            },
        }
    }
}

fn flag(cell: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .into_iter()
        .find(|(word, _)| cell.eq_ignore_ascii_case(word))
        .map(|(_, flag)| flag)
}

impl Properties for Columns {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn add_values<'a>(&'a self, outline: &Outline, values: &mut Vec<Property<'a>>) {
        let Some(row) = self.row(outline.id()) else {
            values.extend(self.fields.iter().map(|_| Property::Missing));
            return;
        };
        values.extend(row.cells().zip(&self.kinds).filter_map(|(cell, kind)| Some(self.property(cell, (*kind)?))));
    }

    fn most_text_bytes(&self) -> usize {
        self.longest_row
    }
}
