//! From labels to the rows of a table.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use rayon::prelude::*;

use crate::labels::{self, Label};
use crate::table::Row;

/// How many labels one thread takes at a time.
const CHUNK: usize = 1 << 14;

/// Where frames lie in the labels. Labels with no frames are one.
#[derive(Clone, Copy)]
pub struct Frames {
    pub count: usize,
    /// How many voxels in a row, in C order, belong to one frame.
    stretch: usize,
}

impl Frames {
    pub fn along(axis: Option<usize>, shape: &[usize]) -> Self {
        let stretch = shape[axis.map_or(0, |axis| axis + 1)..].iter().product();
        Self { count: axis.map_or(1, |axis| shape[axis]), stretch }
    }
}

/// It also counts what had no partner, on either side.
pub struct Lookup {
    labels: Vec<u64>,
    frames: Frames,
    /// The first row of each frame, and then the number of rows.
    frame_starts: Vec<usize>,
    used: Vec<AtomicBool>,
    background: Option<u64>,
    voxels_without_row: AtomicU64,
    lowest_without_row: AtomicU64,
}

impl Lookup {
    /// `rows` are in the order of their frames and labels.
    pub fn new(rows: &[Row], frames: Frames, background: Option<u64>) -> Self {
        Self {
            labels: rows.iter().map(|row| row.label).collect(),
            frames,
            frame_starts: (0..=frames.count).map(|frame| rows.partition_point(|row| row.frame < frame)).collect(),
            used: rows.iter().map(|_| AtomicBool::new(false)).collect(),
            background,
            voxels_without_row: AtomicU64::new(0),
            lowest_without_row: AtomicU64::new(u64::MAX),
        }
    }

    /// Gives each of `labels` its row: the one after the last if it has none. They start at voxel `first` of the file at
    /// `path`.
    pub fn rows<L>(&self, path: &Path, first: usize, labels: &[L], rows: &mut [usize]) -> Result<()>
    where
        L: Label + PartialEq + Sync,
    {
        let Frames { count, stretch } = self.frames;
        labels.par_chunks(CHUNK).zip(rows.par_chunks_mut(CHUNK)).enumerate().try_for_each(|(chunk, (labels, rows))| {
            let (first, mut done, mut without_row, mut lowest) = (first + chunk * CHUNK, 0, 0, u64::MAX);
            while done < labels.len() {
                let (frame, left) = ((first + done) / stretch % count, stretch - (first + done) % stretch);
                for run in labels[done..labels.len().min(done + left)].chunk_by(|a, b| a == b) {
                    let label = run[0].id().ok_or_else(|| labels::not_whole(path, run[0]))?;
                    let row = self.row(frame, label);
                    match row {
                        // Threads that only read a flag share its cache line.
                        Some(row) if !self.used[row].load(Relaxed) => self.used[row].store(true, Relaxed),
                        None if Some(label) != self.background => {
                            (without_row, lowest) = (without_row + run.len() as u64, lowest.min(label));
                        }
                        _ => {}
                    }
                    rows[done..][..run.len()].fill(row.unwrap_or(self.labels.len()));
                    done += run.len();
                }
            }
            self.voxels_without_row.fetch_add(without_row, Relaxed);
            self.lowest_without_row.fetch_min(lowest, Relaxed);
            Ok(())
        })
    }

    fn row(&self, frame: usize, label: u64) -> Option<usize> {
        let start = self.frame_starts[frame];
        let labels = &self.labels[start..self.frame_starts[frame + 1]];
        // Most tables have every label from their first.
        let guess = usize::try_from(label.wrapping_sub(*labels.first()?)).ok();
        let found = guess.filter(|&row| labels.get(row) == Some(&label)).or_else(|| labels.binary_search(&label).ok());
        found.map(|row| start + row)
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
