//! Finds a table's header, and with it the delimiter: it is the first line that splits into cells of which one is
//! `label` and one the column asked for. Titles and comments above it then need no rule of their own.

use anyhow::{Result, bail};
use csv::{ByteRecord, ReaderBuilder};

pub const LABEL: &str = "label";
pub const FRAME: &str = "frame";

/// Spaces come last, since they are no delimiter where another will do. R's `write.table` uses them.
const DELIMITERS: [u8; 5] = *b",;\t| ";
const MAX_LISTED: usize = 40;

pub struct Header {
    pub delimiter: u8,
    /// How many records there are up to and with the header.
    pub records: usize,
    pub cells: usize,
    /// The columns of each name. There are several where a merge has repeated one.
    pub labels: Vec<usize>,
    pub values: Vec<usize>,
    pub frames: Vec<usize>,
}

pub fn reader(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

/// The cells of a record, without the spaces around them. Spaces that line columns up make no cells.
pub fn cells(record: &ByteRecord, delimiter: u8) -> impl Iterator<Item = &[u8]> {
    // After a space, the reader takes a quote for part of the cell.
    fn unquoted(cell: &[u8]) -> &[u8] {
        cell.strip_prefix(b"\"").and_then(|cell| cell.strip_suffix(b"\"")).unwrap_or(cell).trim_ascii()
    }
    record.iter().filter(move |cell| delimiter != b' ' || !cell.is_empty()).map(|cell| unquoted(cell.trim_ascii()))
}

/// A name as it survives other programs: R turns `-` into `.`, and people change the case.
pub fn loosely(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The columns with exactly this name, or else those with nearly this name.
fn find(names: &[String], name: &str) -> Vec<usize> {
    let those = |test: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| test(&names[at])).collect::<Vec<_>>();
    let (exact, loose) = (those(&|other| other == name), loosely(name));
    if exact.is_empty() && !loose.is_empty() { those(&|other| loosely(other) == loose) } else { exact }
}

impl Header {
    /// `start` is the text that a table starts with.
    pub fn find(start: &[u8], column: &str) -> Result<Self> {
        let mut without_column = None;
        for delimiter in DELIMITERS {
            // A title may have the word in it, so only the other delimiters tell of a missing column.
            if delimiter == b' ' && without_column.is_some() {
                break;
            }
            for (index, record) in reader(delimiter).from_reader(start).byte_records().enumerate() {
                let record = record?;
                let names: Vec<_> =
                    cells(&record, delimiter).map(|cell| String::from_utf8_lossy(cell).into_owned()).collect();
                let (labels, values) = (find(&names, LABEL), find(&names, column.trim()));
                if !labels.is_empty() && !values.is_empty() {
                    let frames = find(&names, FRAME);
                    return Ok(Self { delimiter, records: index + 1, cells: names.len(), labels, values, frames });
                } else if !labels.is_empty() {
                    without_column.get_or_insert(names);
                }
            }
        }
        let Some(mut names) = without_column else {
            if start.starts_with(b"PK") || start.starts_with(b"PAR1") || start.contains(&0) {
                bail!("it is not text; save the table as CSV");
            }
            bail!("no line names a column `{LABEL}`, which must hold each row's label");
        };
        names.retain(|name| !name.is_empty());
        let more = if names.len() > MAX_LISTED { ", ..." } else { "" };
        bail!("it has no column `{column}`, only {}{more}", names[..names.len().min(MAX_LISTED)].join(", "))
    }
}
