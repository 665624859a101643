//! Writes a table. Every number reads back with the same bits, and text stays text.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use slic_io::{AtomicFile, Commit};

use super::cells::{Line, TextCell};
use crate::error::{Error, Result};
use crate::monitor::Monitor;

/// About how many cells a thread turns into text at a time.
const PIECE_CELLS: usize = 1 << 13;
/// The most pieces that are made at once. So many threads make text faster than a file takes it.
const MOST_PIECES: usize = 16;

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

    pub fn text_cell(&self, text: &str) -> TextCell {
        TextCell::new(text, self.delimiter)
    }

    pub fn header(&mut self, names: &[String]) -> Result<()> {
        let mut line = Line::new(self.delimiter);
        for name in names {
            line.text(&self.text_cell(name));
        }
        line.end();
        Ok(self.file.write_all(&line.text)?)
    }

    /// Adds `count` rows of so many columns. `cells` fills in the row with an index.
    ///
    /// One thread writes a batch of rows while the others turn the next into text.
    pub fn rows(
        &mut self,
        count: usize,
        columns: usize,
        monitor: &Monitor<'_>,
        cells: impl Fn(usize, &mut Line) + Sync,
    ) -> Result<()> {
        let piece_rows = PIECE_CELLS.div_ceil(columns);
        let pieces = (2 * rayon::current_num_threads()).min(MOST_PIECES).min(count.div_ceil(piece_rows)).max(1);
        let new_batch = || Vec::from_iter((0..pieces).map(|_| Line::new(self.delimiter)));
        let mut made = new_batch();
        let mut next = new_batch();
        for first in (0..count).step_by(pieces * piece_rows) {
            monitor.check()?;
            let make_piece = |(piece, line): (usize, &mut Line)| {
                let start = first + piece * piece_rows;
                make(start..count.min(start + piece_rows), line, &cells);
            };
            let (written, ()) =
                rayon::join(|| write(&made, &mut self.file), || next.par_iter_mut().enumerate().for_each(make_piece));
            written?;
            std::mem::swap(&mut made, &mut next);
        }
        Ok(write(&made, &mut self.file)?)
    }

    pub fn finish_with(self, commit: &mut Commit) -> Result<()> {
        Ok(self.file.finish_with(commit)?)
    }
}

/// Replaces a piece's text by that of these rows.
fn make(rows: Range<usize>, piece: &mut Line, cells: &impl Fn(usize, &mut Line)) {
    piece.text.clear();
    for row in rows {
        cells(row, piece);
        piece.end();
    }
}

fn write(batch: &[Line], file: &mut AtomicFile) -> io::Result<()> {
    batch.iter().try_for_each(|piece| file.write_all(&piece.text))
}
