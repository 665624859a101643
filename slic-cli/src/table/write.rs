//! Writes a table. Every number reads back with the same bits.

use std::fmt::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};
use slic_io::{AtomicFile, Commit};

use crate::failure::WrongCall;

/// Put before a cell, it tells a spreadsheet that the cell is text.
const TEXT_MARK: char = '\'';

/// A whole number has no point, and a very large or small one has an exponent.
pub struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value) = *self;
        if value.fract() == 0.0 && value.abs() < 1e16 { write!(f, "{value}") } else { write!(f, "{value:?}") }
    }
}

pub struct TableFile {
    writer: csv::Writer<AtomicFile>,
    cell: String,
}

impl TableFile {
    /// Fails if the path cannot be written, or its extension promises another format.
    pub fn create(path: &Path) -> Result<Self> {
        let delimiter = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv" | "txt" | "") if !path.is_dir() => b',',
            Some("tsv") => b'\t',
            _ => bail!(WrongCall(format!("{}: a table is CSV; give a name that ends in .csv or .tsv", path.display()))),
        };
        let writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(AtomicFile::create(path)?);
        Ok(Self { writer, cell: String::new() })
    }

    /// Writes the columns' names. One that a spreadsheet would take for a formula is marked as text.
    pub fn header<S: AsRef<str>>(&mut self, names: impl IntoIterator<Item = S>) -> Result<()> {
        let as_text = |name: S| match name.as_ref() {
            name if name.trim_start().starts_with(['=', '+', '-', '@']) => format!("{TEXT_MARK}{name}"),
            name => name.to_owned(),
        };
        Ok(self.writer.write_record(names.into_iter().map(as_text))?)
    }

    /// Adds a number to the current row.
    pub fn cell(&mut self, number: impl fmt::Display) -> Result<()> {
        self.cell.clear();
        write!(self.cell, "{number}")?;
        Ok(self.writer.write_field(&self.cell)?)
    }

    pub fn end_row(&mut self) -> Result<()> {
        Ok(self.writer.write_record(None::<&str>)?)
    }

    pub fn finish_with(self, commit: &mut Commit) -> Result<()> {
        Ok(self.writer.into_inner().map_err(csv::IntoInnerError::into_error)?.finish_with(commit)?)
    }
}
