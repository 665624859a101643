//! Writes a table. Every number reads back with the same bits.

use std::fmt::{self, Write as _};
use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};
use rayon::prelude::*;
use slic_io::{AtomicFile, Commit};

use crate::failure::WrongCall;

/// Put before a cell, it tells a spreadsheet that the cell is text.
const TEXT_MARK: char = '\'';
/// About how many cells a thread turns into text at a time.
const PIECE_CELLS: usize = 1 << 12;

/// A whole number has no point, and a very large or small one has an exponent.
pub struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value) = *self;
        if value.fract() == 0.0 && value.abs() < 1e16 { write!(f, "{value}") } else { write!(f, "{value:?}") }
    }
}

/// Rows that are being turned into text. Cells go to the last.
pub struct Line {
    writer: csv::Writer<Vec<u8>>,
    cell: String,
}

impl Line {
    pub fn cell(&mut self, number: impl fmt::Display) -> Result<()> {
        self.cell.clear();
        write!(self.cell, "{number}")?;
        Ok(self.writer.write_field(&self.cell)?)
    }

    /// Text that a spreadsheet would take for a formula is marked as text.
    pub fn text(&mut self, text: &str) -> Result<()> {
        match text.trim_start().starts_with(['=', '+', '-', '@']) {
            true => self.cell(format_args!("{TEXT_MARK}{text}")),
            false => self.cell(text),
        }
    }
}

pub struct TableFile {
    file: AtomicFile,
    delimiter: u8,
}

impl TableFile {
    /// Fails if the path cannot be written, or its extension promises another format.
    pub fn create(path: &Path) -> Result<Self> {
        let delimiter = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv" | "txt" | "") if !path.is_dir() => b',',
            Some("tsv") => b'\t',
            _ => bail!(WrongCall(format!("{}: a table is CSV; give a name that ends in .csv or .tsv", path.display()))),
        };
        Ok(Self { file: AtomicFile::create(path)?, delimiter })
    }

    pub fn header(&mut self, names: &[String]) -> Result<()> {
        self.rows(1, names.len(), |_, line| names.iter().try_for_each(|name| line.text(name)))
    }

    /// Adds `count` rows of so many columns, on all the threads. `cells` fills in the row with an index.
    pub fn rows(
        &mut self,
        count: usize,
        columns: usize,
        cells: impl Fn(usize, &mut Line) -> Result<()> + Sync,
    ) -> Result<()> {
        let (piece, delimiter) = (PIECE_CELLS.div_ceil(columns), self.delimiter);
        let text = |first: usize| -> Result<Vec<u8>> {
            let writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
            let mut line = Line { writer, cell: String::new() };
            for index in first..count.min(first + piece) {
                cells(index, &mut line)?;
                line.writer.write_record(None::<&str>)?;
            }
            Ok(line.writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
        };
        let batch = 2 * piece * rayon::current_num_threads();
        for first in (0..count).step_by(batch) {
            let pieces = (first..count.min(first + batch)).into_par_iter().step_by(piece).map(text);
            pieces.collect::<Result<Vec<_>>>()?.iter().try_for_each(|text| self.file.write_all(text))?;
        }
        Ok(())
    }

    pub fn finish_with(self, commit: &mut Commit) -> Result<()> {
        Ok(self.file.finish_with(commit)?)
    }
}
