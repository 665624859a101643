//! Finds a table's header, and with it the delimiter: it is the first line that splits into cells of which one is
//! `label` and one the column asked for. Titles and comments above it then need no rule of their own.

use csv::{ByteRecord, ReaderBuilder};

use super::names::find;
use crate::error::{Error, Result};

pub(super) const LABEL: &str = "label";
pub(super) const FRAME: &str = "frame";

/// Spaces come last, since they are no delimiter where another will do. R's `write.table` uses them.
const DELIMITERS: [u8; 5] = *b",;\t| ";
/// How many of a table's columns an error lists.
const MAX_LISTED: usize = 40;

#[derive(Clone)]
pub(super) struct Header {
    pub delimiter: u8,
    /// How many records there are up to and with the header.
    pub records: usize,
    pub cells: usize,
    pub names: Vec<String>,
    /// The columns of each name. There are several where a merge has repeated one.
    pub labels: Vec<usize>,
    pub values: Vec<usize>,
    pub frames: Vec<usize>,
}

pub(super) fn reader(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

/// The cells of a record, without the spaces around them. Spaces that line columns up make no cells.
pub(super) fn cells(record: &ByteRecord, delimiter: u8) -> impl Iterator<Item = &[u8]> {
    // After a space, the reader takes a quote for part of the cell.
    fn unquoted(cell: &[u8]) -> &[u8] {
        cell.strip_prefix(b"\"").and_then(|cell| cell.strip_suffix(b"\"")).unwrap_or(cell).trim_ascii()
    }
    record.iter().filter(move |cell| delimiter != b' ' || !cell.is_empty()).map(|cell| unquoted(cell.trim_ascii()))
}

impl Header {
    /// `start` is the text that a table starts with. With no `column`, the values are in all that have a name.
    pub fn find(start: &[u8], column: Option<&str>) -> Result<Self> {
        let mut without_column = None;
        for delimiter in DELIMITERS {
            // A title may have the word in it, so only the other delimiters tell of a missing column.
            if delimiter == b' ' && without_column.is_some() {
                break;
            }
            for (index, record) in reader(delimiter).from_reader(start).byte_records().enumerate() {
                let record = record?;
                let mut names: Vec<_> =
                    cells(&record, delimiter).map(|cell| String::from_utf8_lossy(cell).into_owned()).collect();
                // NumPy's mark before a header is no column.
                if delimiter == b' ' && names.first().is_some_and(|first| first == "#") {
                    names.remove(0);
                }
                let labels = find(&names, LABEL);
                if labels.is_empty() {
                    continue;
                }
                let others = (0..names.len()).filter(|at| !names[*at].is_empty() && !labels.contains(at));
                let values = column.map_or_else(|| others.collect(), |column| find(&names, column.trim()));
                if !values.is_empty() {
                    let frames = find(&names, FRAME);
                    return Ok(Self {
                        delimiter,
                        records: index + 1,
                        cells: names.len(),
                        names,
                        labels,
                        values,
                        frames,
                    });
                }
                without_column.get_or_insert(names);
            }
        }
        Err(Error::input(match without_column {
            Some(names) => match column {
                Some(column) => format!("it has no column `{column}`, only {}", listed(names)),
                None => format!("it has no column beside `{LABEL}`"),
            },
            None if is_binary(start) => "it is not text; save the table as CSV".to_owned(),
            None => format!("no line names a column `{LABEL}`, which must hold each row's label"),
        }))
    }
}

fn listed(mut names: Vec<String>) -> String {
    names.retain(|name| !name.is_empty());
    if names.len() > MAX_LISTED {
        names.splice(MAX_LISTED.., ["...".to_owned()]);
    }
    names.join(", ")
}

/// Whether this is the start of a workbook, a Parquet file or the like.
fn is_binary(start: &[u8]) -> bool {
    start.starts_with(b"PK") || start.starts_with(b"PAR1") || start.contains(&0)
}
