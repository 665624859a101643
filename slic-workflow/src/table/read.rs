//! Reads one column of a table by its labels, or all of them.

use std::fs::File;
use std::io::{Chain, Cursor, Read};
use std::path::Path;

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytes;

use super::columns::{Columns, Reader};
use super::header::{self, Header};
use super::lines::Lines;
use super::number::DecimalMark;
use super::records::Record;
use super::rows::{Row, Rows};
use crate::error::{Context, Error, Result};
use crate::monitor::Monitor;

/// How far into the text the header may lie.
const START_BYTES: u64 = 1 << 20;
/// How many records are read between two chances to stop.
const RECORDS_PER_CHECK: usize = 1 << 16;

/// A table whose header has been found.
pub(crate) struct Table<'a> {
    path: &'a Path,
    text: Chain<Cursor<Vec<u8>>, DecodeReaderBytes<File, Vec<u8>>>,
    header: Header,
}

/// What became of reading a table.
pub(crate) enum Outcome<T> {
    Rows(T),
    /// They would take up to this many bytes, which is more than they may.
    TooLarge(u64),
}

impl<'a> Table<'a> {
    /// The header must have `label`, and `column` or else any other.
    pub fn open(path: &'a Path, column: Option<&str>) -> Result<Self> {
        let mut rest = DecodeReaderBytes::new(File::open(path).context(path.display())?);
        let mut start = Vec::new();
        rest.by_ref().take(START_BYTES).read_to_end(&mut start).context(path.display())?;
        let header = Header::find(&start, column).context(path.display())?;
        Ok(Self { path, header, text: Cursor::new(start).chain(rest) })
    }

    pub fn has_frames(&self) -> bool {
        !self.header.frames.is_empty()
    }

    /// Reads the rows that have a value in the `column` that it was opened for, in no more than `most_bytes`: one for
    /// each frame and label, in their order. `frames` is how many the labels have, if the column `frame` is to be read.
    /// `mark` settles numbers such as `1,234`.
    pub fn read(
        self,
        column: &str,
        frames: Option<usize>,
        mark: Option<DecimalMark>,
        most_bytes: u64,
        monitor: &Monitor<'_>,
    ) -> Result<Outcome<Vec<Row>>> {
        let path = self.path.display();
        let mut rows = Rows::new(column, self.header.clone(), frames);
        match self.each_record(monitor, |record| rows.add(record).map(|()| rows.bytes_with(0) <= most_bytes))? {
            Some(lines_left) => Ok(Outcome::TooLarge(rows.bytes_with(lines_left))),
            None => rows.finish(mark).map(Outcome::Rows).context(path),
        }
    }

    /// As [`read`](Self::read), for all the columns. With a `frame`, only that frame's rows are kept.
    pub fn read_all(
        self,
        frame: Option<usize>,
        mark: Option<DecimalMark>,
        most_bytes: u64,
        monitor: &Monitor<'_>,
    ) -> Result<Outcome<Columns>> {
        let path = self.path.display();
        let mut rows = Reader::new(self.header.clone(), frame);
        match self.each_record(monitor, |record| rows.add(record).map(|()| rows.bytes_with(0) <= most_bytes))? {
            Some(lines_left) => Ok(Outcome::TooLarge(rows.bytes_with(lines_left))),
            None => rows.finish(mark, monitor).map(Outcome::Rows).context(path),
        }
    }

    /// Shows `visit` the records after the header. If it says to stop, the result is the number of lines that are left.
    fn each_record(
        self,
        monitor: &Monitor<'_>,
        mut visit: impl FnMut(&Record<'_>) -> Result<bool>,
    ) -> Result<Option<u64>> {
        let mut reader = header::reader(self.header.delimiter).from_reader(Lines::new(self.text));
        let path = self.path.display();
        let mut cells = ByteRecord::new();
        let mut count = 0;
        let mut previous_line = 0;
        while reader.read_byte_record(&mut cells).context(&path)? {
            let lines = reader.get_mut();
            if lines.ran_past_the_end() || lines.is_too_long() {
                let cause = "a quote is opened and never closed, or the row is longer than 1 MiB";
                return Err(Error::input(format!("{path}: line {}: {cause}", previous_line + 1)));
            }
            lines.start_record();
            previous_line = lines.line;
            count += 1;
            let record = Record { cells: &cells, line: lines.line, starts_with_quote: lines.starts_with_quote };
            if count > self.header.records && !visit(&record).context(format_args!("{path}: line {}", record.line))? {
                return lines.count_the_rest().map(Some).context(&path);
            }
            if count % RECORDS_PER_CHECK == 0 {
                monitor.check()?;
            }
        }
        Ok(None)
    }
}
