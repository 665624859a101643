//! Reads one column of a table by its labels.

use std::fs::File;
use std::io::{Chain, Cursor, Read};
use std::path::Path;

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytes;

use super::header::{self, Header};
use super::lines::Lines;
use super::number::DecimalMark;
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
    column: &'a str,
    header: Header,
}

/// What became of reading a table.
pub(crate) enum Outcome {
    /// The rows that have a value, one for each frame and label and in their order.
    Rows(Vec<Row>),
    /// They would take up to this many bytes, which is more than they may.
    TooLarge(u64),
}

impl<'a> Table<'a> {
    pub fn open(path: &'a Path, column: &'a str) -> Result<Self> {
        let mut rest = DecodeReaderBytes::new(File::open(path).context(path.display())?);
        let mut start = Vec::new();
        rest.by_ref().take(START_BYTES).read_to_end(&mut start).context(path.display())?;
        let header = Header::find(&start, column).context(path.display())?;
        Ok(Self { path, column, header, text: Cursor::new(start).chain(rest) })
    }

    pub fn has_frames(&self) -> bool {
        !self.header.frames.is_empty()
    }

    /// Reads the rows in no more than `most_bytes`. `frames` is how many the labels have, if the column `frame` is to be
    /// read. `mark` settles numbers such as `1,234`.
    pub fn read(
        self,
        frames: Option<usize>,
        mark: Option<DecimalMark>,
        most_bytes: u64,
        monitor: &Monitor<'_>,
    ) -> Result<Outcome> {
        let mut reader = header::reader(self.header.delimiter).from_reader(Lines::new(self.text));
        let header_records = self.header.records;
        let mut rows = Rows::new(self.column, self.header, frames);
        let path = self.path.display();
        let mut record = ByteRecord::new();
        let mut count = 0;
        let mut previous_line = 0;
        while reader.read_byte_record(&mut record).context(&path)? {
            let lines = reader.get_mut();
            if lines.ran_past_the_end() || lines.is_too_long() {
                let cause = "a quote is opened and never closed, or the row is longer than 1 MiB";
                return Err(Error::input(format!("{path}: line {}: {cause}", previous_line + 1)));
            }
            lines.start_record();
            previous_line = lines.line;
            count += 1;
            if count > header_records {
                let added = rows.add(&record, lines.line, lines.starts_with_quote);
                added.context(format_args!("{path}: line {}", lines.line))?;
            }
            if rows.bytes_with(0) > most_bytes {
                return Ok(Outcome::TooLarge(rows.bytes_with(lines.count_the_rest().context(&path)?)));
            }
            if count % RECORDS_PER_CHECK == 0 {
                monitor.check()?;
            }
        }
        rows.finish(mark).map(Outcome::Rows).context(&path)
    }
}
