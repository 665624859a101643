//! Cuts planes into square tiles as their rows come. A row of tiles of a wide slide is larger than any budget, so it then
//! waits in a scratch file.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use super::Budget;
use crate::codec::STATE_BYTES;
use crate::read::read_at;

/// Which tile is meant. Planes count through all the axes before the last two.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub plane: usize,
    pub row: usize,
    pub column: usize,
}

pub(super) struct Tiler {
    height: usize,
    row_bytes: usize,
    /// The rows of a tile, and the bytes of each.
    side: usize,
    tile_row_bytes: usize,
    /// The first tile of the row of tiles that is being filled.
    next: Tile,
    waiting: Waiting,
    waiting_bytes: usize,
    budget: Budget,
}

/// The samples of a row of tiles that have come.
enum Waiting {
    InMemory(Vec<u8>),
    OnDisk(File),
}

impl Tiler {
    /// A scratch file, if one is needed, is made in `folder` and has no name.
    pub(super) fn new(
        [height, width]: [usize; 2],
        voxel_bytes: usize,
        side: usize,
        budget: Budget,
        folder: &Path,
    ) -> io::Result<Self> {
        let row_bytes = width * voxel_bytes;
        let fits = side.min(height) * row_bytes <= budget.band_bytes();
        let waiting =
            if fits { Waiting::InMemory(Vec::new()) } else { Waiting::OnDisk(tempfile::tempfile_in(folder)?) };
        let next = Tile { plane: 0, row: 0, column: 0 };
        Ok(Self {
            height,
            row_bytes,
            side,
            tile_row_bytes: side * voxel_bytes,
            next,
            waiting,
            waiting_bytes: 0,
            budget,
        })
    }

    fn columns(&self) -> usize {
        self.row_bytes.div_ceil(self.tile_row_bytes)
    }

    pub(super) fn tiles_in_plane(&self) -> usize {
        self.columns() * self.height.div_ceil(self.side)
    }

    fn tile_bytes(&self) -> usize {
        self.side * self.tile_row_bytes
    }

    /// What one thread uses: a tile, its compressed form as it grows, and the codec.
    fn worker_bytes(&self) -> u64 {
        3 * self.tile_bytes() as u64 + STATE_BYTES
    }

    /// How many tiles are compressed before any is passed on.
    fn batch(&self) -> usize {
        (self.budget.batch_bytes() / self.tile_bytes()).clamp(1, self.columns())
    }

    /// What is held from one call of [`push`](Self::push) to the next.
    pub(super) fn held_bytes(&self) -> u64 {
        match self.waiting {
            Waiting::InMemory(_) => (self.side.min(self.height) * self.row_bytes) as u64,
            Waiting::OnDisk(_) => 0,
        }
    }

    /// What a call of [`push`](Self::push) uses besides.
    pub(super) fn working_bytes(&self) -> u64 {
        self.budget.workers_bytes(self.worker_bytes()) + (self.batch() * self.tile_bytes() * 9 / 8) as u64
    }

    /// Takes any number of bytes. Each tile that they complete goes to `store` on some thread, padded with zeros at the
    /// edge, and the outcomes go to `keep` in order.
    pub(super) fn push<T: Send>(
        &mut self,
        mut bytes: &[u8],
        store: impl Fn(Tile, &[u8]) -> io::Result<T> + Sync,
        mut keep: impl FnMut(Vec<T>) -> io::Result<()>,
    ) -> io::Result<()> {
        while !bytes.is_empty() {
            let rows = self.side.min(self.height - self.next.row * self.side);
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(rows * self.row_bytes - self.waiting_bytes));
            match &mut self.waiting {
                Waiting::InMemory(samples) => {
                    samples.reserve_exact(rows * self.row_bytes - samples.len());
                    samples.extend_from_slice(piece);
                }
                Waiting::OnDisk(file) => file.write_all(piece)?,
            }
            self.waiting_bytes += piece.len();
            if self.waiting_bytes < rows * self.row_bytes {
                continue;
            }
            for first in (0..self.columns()).step_by(self.batch()) {
                let work = |index| store(Tile { column: first + index, ..self.next }, &self.tile(first + index, rows)?);
                keep(self.budget.in_parallel(self.batch().min(self.columns() - first), self.worker_bytes(), work)?)?;
            }
            self.start_next_row()?;
        }
        Ok(())
    }

    fn tile(&self, column: usize, rows: usize) -> io::Result<Vec<u8>> {
        let start = column * self.tile_row_bytes;
        let len = self.tile_row_bytes.min(self.row_bytes - start);
        let mut tile = vec![0; self.tile_bytes()];
        for (row, to) in tile.chunks_exact_mut(self.tile_row_bytes).take(rows).enumerate() {
            let offset = row * self.row_bytes + start;
            match &self.waiting {
                Waiting::InMemory(samples) => to[..len].copy_from_slice(&samples[offset..][..len]),
                Waiting::OnDisk(file) => read_at(file, offset as u64, &mut to[..len])?,
            }
        }
        Ok(tile)
    }

    fn start_next_row(&mut self) -> io::Result<()> {
        self.next.row += 1;
        if self.next.row * self.side >= self.height {
            self.next = Tile { plane: self.next.plane + 1, row: 0, column: 0 };
        }
        self.waiting_bytes = 0;
        match &mut self.waiting {
            Waiting::InMemory(samples) => samples.clear(),
            Waiting::OnDisk(file) => file.rewind()?,
        }
        Ok(())
    }
}
