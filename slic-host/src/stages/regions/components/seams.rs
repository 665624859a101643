//! Follows the parts that go on from one slab into another.
//!
//! A slab begins with the last plane of the one before it. Its *open* parts are those that reach such a shared plane. Going
//! forwards, a slab's open parts are united through all earlier slabs. Going backwards, they learn what the later ones add.
//! Only two slabs' open parts are ever at hand, and the others wait in a [`Spool`], so no number of objects is too many.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use slic_kernels::NONE;
use slic_kernels::connect::ROOT;
use slic_kernels::regions::parts::SEVERAL;
use tempfile::SpooledTempFile;

use crate::{Error, Result};

/// Sizes stop at this, so that one with [`ROOT`] is not [`NONE`].
const GREATEST_SIZE: u32 = ROOT - 2;

/// The most bytes that are at hand for each voxel of a plane. Two slabs each have an open part for every voxel of two planes,
/// with six words, and there are three planes of ids.
pub(super) const BYTES_PER_VOXEL: usize = (2 * 2 * 6 + 3) * size_of::<u32>();

/// A slab's open parts, in the order of their ids.
#[derive(Default)]
pub(super) struct OpenParts {
    pub ids: Vec<u32>,
    pub sizes: Vec<u32>,
    /// See [`SEVERAL`].
    pub surroundings: Vec<u32>,
    /// The first of these parts that each is known to be one with. That has the size and the surroundings of them all.
    pub leaders: Vec<u32>,
    /// For a leader, a part of the next slab that it goes on in, or [`NONE`].
    sequels: Vec<u32>,
}

impl OpenParts {
    /// Those of these shared planes of ids. Nothing is known of them yet.
    pub fn of(planes: [&[u32]; 2]) -> Self {
        let runs = planes.into_iter().flat_map(|plane| plane.chunk_by(|a, b| a == b));
        let mut ids: Vec<u32> = runs.map(|run| run[0]).filter(|&id| id != NONE).collect();
        ids.sort_unstable();
        ids.dedup();
        ids.shrink_to_fit();
        let count = ids.len();
        Self {
            ids,
            sizes: vec![0; count],
            surroundings: vec![NONE; count],
            leaders: (0..count as u32).collect(),
            sequels: vec![NONE; count],
        }
    }

    fn columns(&mut self) -> [&mut Vec<u32>; 5] {
        [&mut self.ids, &mut self.sizes, &mut self.surroundings, &mut self.leaders, &mut self.sequels]
    }

    /// Replaces each id in a shared plane by its part's place among these.
    fn find_places(&self, plane: &mut [u32]) {
        for run in plane.chunk_by_mut(|a, b| a == b) {
            run.fill(self.ids.binary_search(&run[0]).map_or(NONE, |place| place as u32));
        }
    }

    fn leader_of(&mut self, mut part: usize) -> usize {
        while self.leaders[part] as usize != part {
            self.leaders[part] = self.leaders[self.leaders[part] as usize];
            part = self.leaders[part] as usize;
        }
        part
    }

    fn add(&mut self, leader: usize, size: u32, surroundings: u32) {
        self.sizes[leader] = (self.sizes[leader] + size).min(GREATEST_SIZE);
        self.surroundings[leader] = match (self.surroundings[leader], surroundings) {
            (NONE, only) | (only, NONE) => only,
            (one, other) if one == other => one,
            _ => SEVERAL,
        };
    }

    fn unite(&mut self, a: usize, b: usize) {
        let leaders = [self.leader_of(a), self.leader_of(b)];
        let first = leaders[0].min(leaders[1]);
        let second = leaders[0].max(leaders[1]);
        if first != second {
            self.leaders[second] = first as u32;
            self.add(first, self.sizes[second], self.surroundings[second]);
        }
    }

    /// Takes in the `earlier` slab's parts. The plane that the two share has the places of its parts, and of these.
    fn follow(&mut self, earlier: &mut Self, [earlier_places, places]: [&[u32]; 2]) {
        for &part in places.iter().filter(|&&part| part != NONE) {
            self.sizes[part as usize] -= 1;
        }
        let mut last_pair = (NONE, NONE);
        for pair @ (before, part) in earlier_places.iter().copied().zip(places.iter().copied()) {
            if std::mem::replace(&mut last_pair, pair) == pair || before == NONE || part == NONE {
                continue;
            }
            let before = earlier.leader_of(before as usize);
            if earlier.sequels[before] == NONE {
                earlier.sequels[before] = part;
                let leader = self.leader_of(part as usize);
                self.add(leader, earlier.sizes[before], earlier.surroundings[before]);
            } else {
                self.unite(earlier.sequels[before] as usize, part as usize);
            }
        }
    }

    /// Gives each part its last leader, and the size and the surroundings of its whole. The `later` slab's have those.
    fn complete(&mut self, later: &Self) {
        let mut first_to_reach = vec![NONE; later.ids.len()];
        for part in 0..self.ids.len() {
            let leader = self.leaders[part] as usize;
            if leader != part {
                self.leaders[part] = self.leaders[leader];
                self.sizes[part] = self.sizes[leader];
                self.surroundings[part] = self.surroundings[leader];
            } else if self.sequels[part] != NONE {
                let sequel = later.leaders[self.sequels[part] as usize] as usize;
                first_to_reach[sequel] = first_to_reach[sequel].min(part as u32);
                self.leaders[part] = first_to_reach[sequel];
                self.sizes[part] = later.sizes[sequel];
                self.surroundings[part] = later.surroundings[sequel];
            }
        }
    }
}

/// Where a slab's open parts lie in a spool.
#[derive(Clone, Copy)]
pub(crate) struct Shelf {
    offset: u64,
    parts: usize,
}

/// Keeps open parts: in memory at first, and in a scratch file when they are many.
pub(crate) struct Spool {
    file: SpooledTempFile,
    folder: PathBuf,
    end: u64,
}

impl Spool {
    pub fn new(bytes_in_memory: usize, folder: &Path) -> Self {
        Self { file: tempfile::spooled_tempfile_in(bytes_in_memory, folder), folder: folder.to_owned(), end: 0 }
    }

    fn at(&mut self, shelf: Shelf, action: impl FnOnce(&mut SpooledTempFile) -> io::Result<()>) -> Result<()> {
        let outcome = self.file.seek(SeekFrom::Start(shelf.offset)).and_then(|_| action(&mut self.file));
        outcome.map_err(|error| Error::io(format_args!("use a scratch file in {}", self.folder.display()), error))
    }

    fn write(&mut self, shelf: Shelf, parts: &mut OpenParts) -> Result<()> {
        self.at(shelf, |file| {
            parts.columns().iter().try_for_each(|column| file.write_all(bytemuck::cast_slice(column)))
        })
    }

    fn append(&mut self, mut parts: OpenParts) -> Result<Shelf> {
        let shelf = Shelf { offset: self.end, parts: parts.ids.len() };
        self.end += (parts.columns().len() * shelf.parts * size_of::<u32>()) as u64;
        self.write(shelf, &mut parts).map(|()| shelf)
    }

    pub(super) fn read(&mut self, shelf: Shelf) -> Result<OpenParts> {
        let mut parts = OpenParts::default();
        self.at(shelf, |file| {
            parts.columns().into_iter().try_for_each(|column| {
                *column = vec![0; shelf.parts];
                file.read_exact(bytemuck::cast_slice_mut(column))
            })
        })?;
        Ok(parts)
    }
}

/// A pass over the slabs, in order.
#[derive(Default)]
pub(crate) struct SeamSurvey {
    shelves: Vec<Shelf>,
    /// The last slab's open parts, and their places in its last plane.
    latest: Option<(OpenParts, Vec<u32>)>,
}

impl SeamSurvey {
    /// Takes the next slab's open parts, and the ids in its first and last plane. A plane that is not shared is empty.
    pub(super) fn add(&mut self, spool: &mut Spool, mut parts: OpenParts, planes: [Vec<u32>; 2]) -> Result<()> {
        let [mut first, mut last] = planes;
        parts.find_places(&mut first);
        parts.find_places(&mut last);
        if let Some((mut earlier, earlier_places)) = self.latest.take() {
            parts.follow(&mut earlier, [&earlier_places, &first]);
            self.shelves.push(spool.append(earlier)?);
        }
        self.latest = Some((parts, last));
        Ok(())
    }

    /// Completes every slab's open parts, and says where they lie.
    pub fn finish(mut self, spool: &mut Spool) -> Result<Vec<Shelf>> {
        if let Some((parts, _)) = self.latest {
            self.shelves.push(spool.append(parts)?);
        }
        let mut later = OpenParts::default();
        for &shelf in self.shelves.iter().rev() {
            let mut parts = spool.read(shelf)?;
            parts.complete(&later);
            spool.write(shelf, &mut parts)?;
            later = parts;
        }
        Ok(self.shelves)
    }
}
