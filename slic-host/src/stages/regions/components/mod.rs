//! The connected parts of the regions in one slab.
//!
//! The work is up to three [`Task`]s in turn, each of which finds the parts anew. What a slab cannot know of the parts that
//! go on beyond it comes from the [`seams`].

pub(crate) mod seams;

use slic_kernels::connect::components::CountSizes;
use slic_kernels::connect::tiles::{Tiled, UniteSeams, UniteTiles};
use slic_kernels::connect::{List, Pieces, ROOT, is_root};
use slic_kernels::geometry::{Dims, each_axis};
use slic_kernels::members::WORD;
use slic_kernels::regions::Rows;
use slic_kernels::regions::parts::{
    DropSpecks, Exchange, FillHoles, FrameVoxels, Holes, NumberParts, OpenBackground, PaintParts, Surround,
};
use slic_kernels::{Buf, NONE};

use self::seams::{OpenParts, SeamSurvey, Shelf, Spool};
use crate::plan::RegionTask;
use crate::runtime::{Arena, Stream};
use crate::stages::rank::Ranker;
use crate::{Error, Result};

/// Only the plane before a slab is used.
pub(crate) const HALO: [u32; 3] = [1; 3];

/// What is done to the parts before they are numbered.
#[derive(Clone, Copy)]
pub(crate) struct Cleaning {
    pub min_size: u32,
    pub max_hole: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Task {
    DropSpecks,
    FillHoles,
    Number,
}

impl Cleaning {
    pub fn tasks(self) -> Vec<Task> {
        let specks = (self.min_size > 1).then_some(Task::DropSpecks);
        let holes = (self.max_hole > 0).then_some(Task::FillHoles);
        [specks, holes, Some(Task::Number)].into_iter().flatten().collect()
    }
}

pub(crate) struct PartScratch {
    cleaning: Cleaning,
    frame: FrameVoxels,
    codes: Buf<u32>,
    ids: Buf<u32>,
    firsts: Buf<u32>,
    surroundings: Buf<u32>,
    ranker: Ranker,
    frame_starts: Buf<u32>,
    /// The ids of the open parts, and a word for each.
    open_ids: Buf<u32>,
    open_words: Buf<u32>,
    /// The objects in the last plane that was painted. It is empty if no part goes on beyond a slab.
    last_plane: Buf<u32>,
    /// What a [`Spool`] may keep in memory.
    pub spool_bytes: usize,
}

impl PartScratch {
    /// For slabs of so many planes.
    pub fn new(arena: &mut Arena, task: &RegionTask, cleaning: Cleaning, planes: u32) -> Self {
        let has_frames = task.frames > 1;
        let slabs = task.planes().div_ceil(planes) as usize;
        let seam = if has_frames || slabs == 1 { 0 } else { task.plane() };
        let voxels = planes as usize * task.plane() + seam;
        let spool_bytes = if seam > 0 { voxels / 2 } else { 0 };
        if seam > 0 {
            // A list that grows may have twice the room that it needs.
            let shelves = cleaning.tasks().len() * slabs * size_of::<Shelf>();
            arena.count_host((seam * seams::BYTES_PER_VOXEL + 2 * (spool_bytes + shelves)) as u64);
        }
        Self {
            cleaning,
            frame: FrameVoxels(if has_frames { task.plane() as u32 } else { NONE }),
            codes: arena.buffer(voxels),
            ids: arena.buffer(voxels),
            firsts: arena.buffer(voxels.div_ceil(WORD)),
            surroundings: arena.buffer_if(cleaning.max_hole > 0, voxels),
            ranker: Ranker::new(arena, voxels),
            frame_starts: arena.buffer_if(has_frames, planes as usize),
            open_ids: arena.buffer(2 * seam),
            open_words: arena.buffer(2 * seam),
            last_plane: arena.buffer(seam),
            spool_bytes,
        }
    }

    pub fn has_seams(&self) -> bool {
        !self.last_plane.is_empty()
    }

    /// Takes a slab, with the plane before it.
    pub fn load<'a>(&'a self, stream: &'a Stream, rows: Rows) -> Result<Slab<'a>> {
        let Rows { core, held, .. } = rows;
        let dims = Dims(each_axis(|axis| core.along(axis).end - held.origin[axis]));
        let voxels = dims.voxels();
        let labels = self.codes.part(0, voxels);
        stream.copy(rows.of_voxel.part(0, voxels), labels)?;
        Ok(Slab {
            stream,
            scratch: self,
            pieces: Pieces { labels, ids: self.ids.part(0, voxels), firsts: self.firsts, dims, end: voxels as u32 },
            shared_before: voxels - core.voxels(),
            shared_after: held.voxels() - voxels,
        })
    }
}

pub(crate) struct Slab<'a> {
    stream: &'a Stream,
    scratch: &'a PartScratch,
    pieces: Pieces,
    /// The voxels that it shares with the slab before, and with the one after: a plane, or none.
    shared_before: usize,
    shared_after: usize,
}

impl Slab<'_> {
    fn holes(&self) -> Holes {
        let PartScratch { cleaning, surroundings, frame, .. } = *self.scratch;
        let surroundings = surroundings.part(0, self.pieces.ids.len());
        Holes { pieces: self.pieces, max_size: cleaning.max_hole, surroundings, frame }
    }

    /// Finds the parts that a task looks at, as far as the slab shows them.
    pub fn find_parts(&self, task: Task) -> Result<()> {
        let Self { stream, pieces, .. } = *self;
        if task == Task::FillHoles {
            stream.map(OpenBackground { codes: pieces.labels, frame: self.scratch.frame })?;
        }
        stream.run(UniteTiles(Tiled::new(pieces)))?;
        stream.run(UniteSeams(Tiled::new(pieces)))?;
        let oversize = List { entries: Buf::EMPTY, length: Buf::EMPTY };
        stream.run(CountSizes { pieces, max_size: u32::MAX, max_sizes: Buf::EMPTY, oversize })?;
        if task == Task::FillHoles {
            stream.fill(self.holes().surroundings, 0xff)?;
            stream.map(Surround(self.holes()))?;
        }
        Ok(())
    }

    /// The ids of `len` voxels from `first` on.
    fn read_ids(&self, first: usize, len: usize) -> Result<Vec<u32>> {
        let mut words = self.stream.bus().read(self.pieces.ids.part(first, len))?;
        for (voxel, word) in (first as u32..).zip(&mut words) {
            if is_root(*word) {
                *word = voxel;
            }
        }
        Ok(words)
    }

    /// Sends the ids of the open parts to the device, and returns the exchange of their `ids` words.
    fn send(&self, parts: &OpenParts) -> Result<Exchange> {
        let places = self.scratch.open_ids.part(0, parts.ids.len());
        self.stream.bus().write(&parts.ids, places)?;
        Ok(Exchange {
            words: self.pieces.ids,
            places,
            values: self.scratch.open_words.part(0, places.len()),
            writes: 0,
        })
    }

    /// Adds the open parts that were just found to a survey.
    pub fn survey(&self, task: Task, survey: &mut SeamSurvey, spool: &mut Spool) -> Result<()> {
        let stream = self.stream;
        let first = self.read_ids(0, self.shared_before)?;
        let last = self.read_ids(self.pieces.ids.len() - self.shared_after, self.shared_after)?;
        let mut parts = OpenParts::of([&first, &last]);
        let exchange = self.send(&parts)?;
        stream.map(exchange)?;
        stream.bus().read_into(exchange.values, &mut parts.sizes)?;
        parts.sizes.iter_mut().for_each(|word| *word &= !ROOT);
        if task == Task::FillHoles {
            stream.map(Exchange { words: self.holes().surroundings, ..exchange })?;
            stream.bus().read_into(exchange.values, &mut parts.surroundings)?;
        }
        survey.add(spool, parts, [first, last])
    }

    /// Tells the open parts that were just found what a survey has learnt of them.
    pub fn complete(&self, task: Task, spool: &mut Spool, shelf: Shelf) -> Result<()> {
        let stream = self.stream;
        let parts = spool.read(shelf)?;
        let exchange = Exchange { writes: 1, ..self.send(&parts)? };
        let word = |part: usize| match parts.leaders[part] as usize {
            leader if task == Task::Number && leader != part => parts.ids[leader],
            _ => ROOT | parts.sizes[part],
        };
        stream.bus().write_all((0..parts.ids.len()).map(word), exchange.values)?;
        stream.map(exchange)?;
        if task == Task::FillHoles {
            stream.bus().write(&parts.surroundings, exchange.values)?;
            stream.map(Exchange { words: self.holes().surroundings, ..exchange })?;
        }
        Ok(())
    }

    /// Changes the codes as a task says, once its parts are complete.
    pub fn clean(&self, task: Task) -> Result<()> {
        match task {
            Task::DropSpecks => {
                self.stream.map(DropSpecks { pieces: self.pieces, min_size: self.scratch.cleaning.min_size })
            }
            Task::FillHoles => self.stream.map(FillHoles(self.holes())),
            Task::Number => Ok(()),
        }
    }

    /// Numbers the complete parts, and paints the slab's own voxels. `counts` has the objects of each frame so far.
    pub fn paint(&self, objects: Buf<u32>, counts: &mut Vec<u32>) -> Result<()> {
        let Self { stream, pieces, shared_before, shared_after, .. } = *self;
        let PartScratch { frame, frame_starts, ranker, last_plane, .. } = *self.scratch;
        let frames = if frame_starts.is_empty() { 0 } else { objects.len() / frame.0 as usize };
        let frame_starts = frame_starts.part(0, frames);
        let before = if frames == 0 { counts.pop().unwrap_or(0) } else { 0 };
        stream.fill(frame_starts, 0xff)?;
        stream.copy(last_plane.part(0, shared_before), pieces.labels.part(0, shared_before))?;
        let numbered = NumberParts { pieces, shared: shared_before as u32, before, frame, frame_starts };
        let mut end = ranker.enumerate(stream, numbered)?;
        stream.map(PaintParts { numbered, objects })?;
        stream.copy(objects.part(objects.len() - shared_after, shared_after), last_plane.part(0, shared_after))?;

        if frames == 0 {
            let too_many = || Error::input("the classes are past the limit of 2^32 - 1 objects");
            counts.push(before.checked_add(end).ok_or_else(too_many)?);
            return Ok(());
        }
        let mut of_frames = stream.bus().read(frame_starts)?;
        for entry in of_frames.iter_mut().rev() {
            let start = end.min(*entry);
            *entry = end - start;
            end = start;
        }
        counts.extend(of_frames);
        Ok(())
    }
}
