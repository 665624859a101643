//! From labels to the rows of a table.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rayon::prelude::*;

use crate::error::Result;
use crate::labels::{Id, IdRule};
use crate::samples::Sample;
use crate::table::Row;

/// How many labels one thread takes at a time.
const CHUNK: usize = 1 << 14;

/// Where frames lie in the labels. Labels with no frames are one.
#[derive(Clone, Copy)]
pub(super) struct Frames {
    pub count: usize,
    /// How many voxels in a row, in C order, belong to one frame.
    stretch: usize,
}

impl Frames {
    pub fn along(axis: Option<usize>, shape: &[usize]) -> Self {
        match axis {
            Some(axis) => Self { count: shape[axis], stretch: shape[axis + 1..].iter().product() },
            None => Self { count: 1, stretch: shape.iter().product() },
        }
    }
}

/// It also counts what had no partner, on either side.
pub(super) struct Lookup {
    labels: Vec<u64>,
    frames: Frames,
    /// The first row of each frame, and then the number of rows.
    frame_starts: Vec<usize>,
    used: Vec<AtomicBool>,
    rule: IdRule,
    voxels_without_row: AtomicU64,
    lowest_without_row: AtomicU64,
}

impl Lookup {
    /// `rows` are in the order of their frames and labels.
    pub fn new(rows: &[Row], frames: Frames, rule: IdRule) -> Self {
        Self {
            labels: rows.iter().map(|row| row.label).collect(),
            frames,
            frame_starts: (0..=frames.count).map(|frame| rows.partition_point(|row| row.frame < frame)).collect(),
            used: rows.iter().map(|_| AtomicBool::new(false)).collect(),
            rule,
            voxels_without_row: AtomicU64::new(0),
            lowest_without_row: AtomicU64::new(u64::MAX),
        }
    }

    /// Gives each of `labels`, which start at voxel `first`, its row: the one after the last if it has none.
    pub fn rows<L: Sample>(&self, first: usize, labels: &[L], rows: &mut [usize]) -> Result<()> {
        let chunks = labels.par_chunks(CHUNK).zip(rows.par_chunks_mut(CHUNK));
        chunks
            .enumerate()
            .try_for_each(|(index, (labels, rows))| self.rows_of_chunk(first + index * CHUNK, labels, rows))
    }

    fn rows_of_chunk<L: Sample>(&self, first: usize, labels: &[L], rows: &mut [usize]) -> Result<()> {
        let Frames { count, stretch } = self.frames;
        let mut done = 0;
        let mut without_row = 0;
        let mut lowest = u64::MAX;
        while done < labels.len() {
            let frame = (first + done) / stretch % count;
            let frame_end = labels.len().min(done + stretch - (first + done) % stretch);
            for run in labels[done..frame_end].chunk_by(|a, b| a == b) {
                let mut row = None;
                if let Id::Label(label) = self.rule.id(run[0])? {
                    row = self.use_row(frame, label);
                    if row.is_none() && Some(label) != self.rule.background {
                        without_row += run.len() as u64;
                        lowest = lowest.min(label);
                    }
                }
                rows[done..][..run.len()].fill(row.unwrap_or(self.labels.len()));
                done += run.len();
            }
        }
        self.voxels_without_row.fetch_add(without_row, Relaxed);
        self.lowest_without_row.fetch_min(lowest, Relaxed);
        Ok(())
    }

    /// Finds a label's row, and marks it as used.
    fn use_row(&self, frame: usize, label: u64) -> Option<usize> {
        let start = self.frame_starts[frame];
        let labels = &self.labels[start..self.frame_starts[frame + 1]];
        // Most tables have every label from their first.
        let guess = usize::try_from(label.wrapping_sub(*labels.first()?)).ok();
        let found = guess.filter(|&row| labels.get(row) == Some(&label)).or_else(|| labels.binary_search(&label).ok());
        let row = start + found?;
        // Threads that only read a flag share its cache line.
        if !self.used[row].load(Relaxed) {
            self.used[row].store(true, Relaxed);
        }
        Some(row)
    }

    /// How many voxels, less the background's, had no row.
    pub fn voxels_without_row(&self) -> u64 {
        self.voxels_without_row.load(Relaxed)
    }

    /// The lowest label among those.
    pub fn lowest_without_row(&self) -> u64 {
        self.lowest_without_row.load(Relaxed)
    }

    /// The rows whose label no voxel had.
    pub fn unused(&self) -> impl Iterator<Item = usize> {
        (0..self.used.len()).filter(|&row| !self.used[row].load(Relaxed))
    }
}
