//! Writes a table. Every number reads back with the same bits, and text stays text.

use std::borrow::Cow;
use std::fmt::{self, Write as _};
use std::io::Write;
use std::path::Path;

use rayon::prelude::*;
use slic_io::{AtomicFile, Commit};

use crate::error::{Error, Result};
use crate::monitor::Monitor;

/// Put before a cell, it tells a spreadsheet that the cell is text.
const TEXT_MARK: char = '\'';
/// A cell that starts with one of these is a formula to a spreadsheet.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];
/// A spreadsheet may end a cell at any of these, whatever our delimiter is, and quotes in the middle of its cell do not
/// stop it.
const CELL_ENDS: [char; 6] = [',', ';', '\t', '|', '\r', '\n'];
/// About how many cells a thread turns into text at a time.
const PIECE_CELLS: usize = 1 << 12;

/// A whole number has no point, and a very large or small one has an exponent.
pub(crate) struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value) = *self;
        if value.fract() == 0.0 && value.abs() < 1e16 { write!(f, "{value}") } else { write!(f, "{value:?}") }
    }
}

/// Rows that are being turned into text. Cells go to the last.
pub(crate) struct Line {
    writer: csv::Writer<Vec<u8>>,
    cell: String,
}

impl Line {
    pub fn cell(&mut self, number: impl fmt::Display) -> Result<()> {
        self.cell.clear();
        write!(self.cell, "{number}").expect("a string takes any text");
        Ok(self.writer.write_field(&self.cell)?)
    }

    /// Wherever a spreadsheet could find the start of a formula in it, that is marked as text.
    pub fn text(&mut self, text: &str) -> Result<()> {
        let mut marked = String::new();
        for piece in text.split_inclusive(CELL_ENDS) {
            if is_a_formula(piece) {
                marked.push(TEXT_MARK);
            }
            marked.push_str(piece);
        }
        self.cell(marked)
    }
}

fn is_a_formula(piece: &str) -> bool {
    piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_STARTS)
}

/// The text that [`Line::text`] was given.
pub(super) fn unmarked(text: &str) -> Cow<'_, str> {
    if !text.contains(TEXT_MARK) {
        return text.into();
    }
    let pieces = text.split_inclusive(CELL_ENDS);
    pieces.map(|piece| piece.strip_prefix(TEXT_MARK).filter(|rest| is_a_formula(rest)).unwrap_or(piece)).collect()
}

pub(crate) struct TableFile {
    file: AtomicFile,
    delimiter: u8,
}

impl TableFile {
    /// Fails if the path cannot be written, or its extension promises another format.
    pub fn create(path: &Path) -> Result<Self> {
        let delimiter = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv" | "txt" | "") if !path.is_dir() => b',',
            Some("tsv") => b'\t',
            _ => {
                let cure = "a table is CSV; give a name that ends in .csv or .tsv";
                return Err(Error::option(format!("{}: {cure}", path.display())));
            }
        };
        Ok(Self { file: AtomicFile::create(path)?, delimiter })
    }

    pub fn header(&mut self, names: &[String]) -> Result<()> {
        let mut line = new_line(self.delimiter);
        names.iter().try_for_each(|name| line.text(name))?;
        line.writer.write_record(None::<&str>)?;
        Ok(self.file.write_all(&text_of(line)?)?)
    }

    /// Adds `count` rows of so many columns, on all the threads. `cells` fills in the row with an index.
    pub fn rows(
        &mut self,
        count: usize,
        columns: usize,
        monitor: &Monitor<'_>,
        cells: impl Fn(usize, &mut Line) -> Result<()> + Sync,
    ) -> Result<()> {
        let piece = PIECE_CELLS.div_ceil(columns);
        let batch = 2 * piece * rayon::current_num_threads();
        let delimiter = self.delimiter;
        let text_from = |first: usize| {
            let mut line = new_line(delimiter);
            for index in first..count.min(first + piece) {
                cells(index, &mut line)?;
                line.writer.write_record(None::<&str>)?;
            }
            text_of(line)
        };
        for first in (0..count).step_by(batch) {
            monitor.check()?;
            let pieces = (first..count.min(first + batch)).into_par_iter().step_by(piece).map(text_from);
            for text in pieces.collect::<Result<Vec<_>>>()? {
                self.file.write_all(&text)?;
            }
        }
        Ok(())
    }

    pub fn finish_with(self, commit: &mut Commit) -> Result<()> {
        Ok(self.file.finish_with(commit)?)
    }
}

fn new_line(delimiter: u8) -> Line {
    // The writer quotes the cells that hold its mark for comments, so this has it quote those with a semicolon.
    let writer = csv::WriterBuilder::new().delimiter(delimiter).comment(Some(b';')).from_writer(Vec::new());
    Line { writer, cell: String::new() }
}

fn text_of(line: Line) -> Result<Vec<u8>> {
    Ok(line.writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
}
