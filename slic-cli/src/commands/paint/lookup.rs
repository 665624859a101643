//! From labels to the rows of a table.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use rayon::prelude::*;

use crate::labels::{self, Label};
use crate::table::Row;

/// How many labels one thread takes at a time.
const CHUNK: usize = 1 << 14;

/// It also counts what had no partner, on either side.
pub struct Lookup {
    labels: Vec<u64>,
    used: Vec<AtomicBool>,
    background: Option<u64>,
    voxels_without_row: AtomicU64,
    lowest_without_row: AtomicU64,
}

impl Lookup {
    /// `rows` are in the order of their labels.
    pub fn new(rows: &[Row], background: Option<u64>) -> Self {
        Self {
            labels: rows.iter().map(|row| row.label).collect(),
            used: rows.iter().map(|_| AtomicBool::new(false)).collect(),
            background,
            voxels_without_row: AtomicU64::new(0),
            lowest_without_row: AtomicU64::new(u64::MAX),
        }
    }

    /// Gives each of `labels`, which are from the file at `path`, its row: the one after the last if it has none.
    pub fn rows<L: Label + PartialEq + Sync>(&self, path: &Path, labels: &[L], rows: &mut [usize]) -> Result<()> {
        labels.par_chunks(CHUNK).zip(rows.par_chunks_mut(CHUNK)).try_for_each(|(labels, mut rows)| {
            let (mut without_row, mut lowest) = (0, u64::MAX);
            for run in labels.chunk_by(|a, b| a == b) {
                let label = run[0].id().ok_or_else(|| labels::not_whole(path, run[0]))?;
                let row = self.row(label);
                match row {
                    // Threads that only read a flag share its cache line.
                    Some(row) if !self.used[row].load(Relaxed) => self.used[row].store(true, Relaxed),
                    None if Some(label) != self.background => {
                        (without_row, lowest) = (without_row + run.len() as u64, lowest.min(label));
                    }
                    _ => {}
                }
                rows.split_off_mut(..run.len()).expect("a row for each label").fill(row.unwrap_or(self.labels.len()));
            }
            self.voxels_without_row.fetch_add(without_row, Relaxed);
            self.lowest_without_row.fetch_min(lowest, Relaxed);
            Ok(())
        })
    }

    fn row(&self, label: u64) -> Option<usize> {
        // Most tables have every label from their first.
        let guess = usize::try_from(label.wrapping_sub(self.labels[0])).ok();
        guess.filter(|&row| self.labels.get(row) == Some(&label)).or_else(|| self.labels.binary_search(&label).ok())
    }

    /// How many voxels, less the background's, had no row, and the lowest of their labels.
    pub fn without_row(&self) -> (u64, u64) {
        (self.voxels_without_row.load(Relaxed), self.lowest_without_row.load(Relaxed))
    }

    /// The rows whose label no voxel had.
    pub fn unused(&self) -> impl Iterator<Item = usize> {
        (0..self.used.len()).filter(|&row| !self.used[row].load(Relaxed))
    }
}
