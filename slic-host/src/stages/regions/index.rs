//! Numbering the regions. Blocks add their labels to a set, whose sorted keys are the rows.

use rayon::prelude::*;
use slic_kernels::Buf;
use slic_kernels::geometry::Area;
use slic_kernels::regions::index::{AddIds, Directory, EnterRows, FindRows, Labels, SlotsToRows};
use slic_kernels::samples::Samples;

use super::key_set::{HasSet, Set, SetSize};
use crate::plan::RegionTask;
use crate::runtime::{Arena, Stream};
use crate::{Error, Remedy, Result, message};

/// The first set of ids has one slot for this many voxels, which is enough for segments of twice the size.
pub(crate) const VOXELS_PER_SLOT: usize = 128;

/// The id of each row.
#[derive(Default)]
pub(crate) struct Ids {
    /// They rise within each frame.
    pub of_row: Vec<u64>,
    /// The first row of each frame, and then the number of rows.
    pub frame_offsets: Vec<usize>,
    /// The id that was left out.
    pub background: Option<i128>,
}

impl Ids {
    pub fn bytes(task: &RegionTask, regions: usize) -> usize {
        (regions + task.frames + 1) * size_of::<u64>()
    }

    /// Leaves out the background.
    fn from_keys(stream: &Stream, task: &RegionTask, mut keys: Vec<u64>) -> Result<Self> {
        let format = task.key_format();
        let background = task.ids.background(|bits| keys.iter().any(|&key| format.label(key) == bits));
        let background_bits = background.and_then(|id| task.ids.bits(id));
        stream.cpu.install(|| keys.par_sort_unstable());
        keys.retain(|&key| Some(format.label(key)) != background_bits);
        let before = |frame| keys.partition_point(|&key| format.frame(key) < frame);
        let frame_offsets = Vec::from_iter((0..=task.frames).map(before));
        keys.iter_mut().for_each(|key| *key = format.label(*key));
        if !task.takes_negative_ids {
            for (frame, ends) in frame_offsets.windows(2).enumerate() {
                refuse_negative(task, frame, &keys[ends[0]..ends[1]])?;
            }
        }
        Ok(Self { of_row: keys, frame_offsets, background })
    }

    /// Enters every row in a directory, by way of `list`.
    fn enter(&self, stream: &Stream, task: &RegionTask, directory: Directory, list: Buf<u64>) -> Result<()> {
        let (format, keys) = (task.key_format(), list.part(0, self.of_row.len()));
        let frames = self.frame_offsets.windows(2).zip(0..);
        let of_frame = |(ends, frame): (&[usize], u32)| {
            self.of_row[ends[0]..ends[1]].iter().map(move |&label| format.key(frame, label))
        };
        stream.bus().write_all(frames.flat_map(of_frame), keys)?;
        stream.fill(directory.row_of_slot, 0xff)?;
        stream.map(EnterRows { directory, keys })
    }
}

/// Fails if a frame's sorted labels, which lack the background, have a negative one. The bits of those sort last.
pub(crate) fn refuse_negative(task: &RegionTask, frame: usize, labels: &[u64]) -> Result<()> {
    let Some(id) = labels.last().map(|&label| task.ids.id(label)).filter(|&id| id < 0) else { return Ok(()) };
    let place = task.frame_axis.map_or(String::new(), |_| format!(" in frame {frame}"));
    Err(Error::input(message!(
        format!("the labels include {id}{place}, but only the background may be negative; give "),
        Remedy::set("background", id),
        " if it marks the outside",
    )))
}

fn block_of(task: &RegionTask, area: Area, samples: Samples) -> Labels {
    Labels {
        samples,
        area,
        frame_depth: task.frame.0[0],
        format: task.key_format(),
        nodata: task.ids.nodata.unwrap_or(0),
        has_nodata: task.ids.nodata.is_some().into(),
    }
}

/// The row of every voxel, so that the labels are not needed again.
pub(crate) struct KeptRows(pub Buf<u32>);

impl KeptRows {
    pub fn new(arena: &mut Arena, task: &RegionTask) -> Self {
        Self(arena.buffer(task.voxels()))
    }
}

pub(crate) struct IdSet {
    set: Set,
    /// See [`AddIds::faults`].
    faults: Buf<u64>,
}

impl HasSet for IdSet {
    fn set(&self) -> Set {
        self.set
    }

    fn clear(&self, stream: &Stream) -> Result<()> {
        self.set.clear(stream)?;
        stream.fill(self.faults, 0)
    }
}

impl IdSet {
    pub fn new(arena: &mut Arena, size: SetSize) -> Self {
        Self { set: Set::new(arena, size), faults: arena.buffer(2) }
    }

    /// Fails if a sample was met that is no label.
    fn check(&self, stream: &Stream, task: &RegionTask) -> Result<()> {
        if task.frames == 1 && !task.kind.is_float() {
            return Ok(());
        }
        let faults = stream.bus().read(self.faults)?;
        if let bits @ 1.. = faults[1] {
            let value = task.kind.value(bits);
            let value = if task.kind.bits() < 64 { format!("{:?}", value as f32) } else { format!("{value:?}") };
            return Err(Error::input(format!("the labels include {value}, but must be whole numbers below 2^63")));
        }
        if let label @ 1.. = faults[0] {
            let (id, frames, bits) = (task.ids.id(label), task.frames, 63 - task.key_format().frame_bits);
            return Err(Error::input(format!(
                "the labels include {id}, but with {frames} frames ids must be from 0 to 2^{bits} - 1"
            )));
        }
        Ok(())
    }

    /// `slots` is empty, or the area's part of the [`KeptRows`].
    pub fn add(&self, stream: &Stream, task: &RegionTask, area: Area, labels: Samples, slots: Buf<u32>) -> Result<()> {
        stream.map(AddIds { labels: block_of(task, area, labels), ids: self.set.keys, slots, faults: self.faults })
    }
}

/// What it takes to turn a complete [`IdSet`] into rows.
pub(crate) struct IdScratch {
    list: Buf<u64>,
    row_of_slot: Buf<u32>,
}

impl IdScratch {
    /// `slots` is 0 unless the rows are kept.
    pub fn new(arena: &mut Arena, keys: usize, slots: usize) -> Self {
        Self { list: arena.buffer(keys), row_of_slot: arena.buffer(slots) }
    }

    /// The set has just been counted. Any `kept` rows have their voxels' slots.
    pub fn finish(&self, stream: &Stream, task: &RegionTask, ids: &IdSet, kept: Option<&KeptRows>) -> Result<Ids> {
        ids.check(stream, task)?;
        ids.set.list(stream, self.list)?;
        let (found, row_of_slot) = (Ids::from_keys(stream, task, stream.bus().read(self.list)?)?, self.row_of_slot);
        if let Some(&KeptRows(voxels)) = kept {
            found.enter(stream, task, Directory { ids: ids.set.keys, row_of_slot }, self.list)?;
            stream.map(SlotsToRows { voxels, row_of_slot })?;
        }
        Ok(found)
    }
}

/// Finds the rows of labels that are read again.
pub(crate) struct RowFinder {
    pub set: Set,
    row_of_slot: Buf<u32>,
    unknown: Buf<u32>,
    /// The bits of the label that has no row.
    background: Option<u64>,
}

impl RowFinder {
    pub fn new(arena: &mut Arena, size: SetSize) -> Self {
        Self {
            set: Set::new(arena, size),
            row_of_slot: arena.buffer(size.slots()),
            unknown: arena.buffer(1),
            background: None,
        }
    }

    fn directory(&self) -> Directory {
        Directory { ids: self.set.keys, row_of_slot: self.row_of_slot }
    }

    pub fn fill(&mut self, stream: &Stream, task: &RegionTask, ids: &Ids, scratch: &IdScratch) -> Result<()> {
        self.background = ids.background.and_then(|id| task.ids.bits(id));
        self.set.clear(stream)?;
        stream.fill(self.unknown, 0)?;
        ids.enter(stream, task, self.directory(), scratch.list)
    }

    pub fn find(&self, stream: &Stream, task: &RegionTask, area: Area, labels: Samples, rows: Buf<u32>) -> Result<()> {
        let (background, has_background) = self.background.map_or((0, 0), |bits| (bits, 1));
        let (labels, directory) = (block_of(task, area, labels), self.directory());
        stream.map(FindRows { labels, directory, background, has_background, rows, unknown: self.unknown })
    }

    /// Fails if a label was met that has no row.
    pub fn check(&self, stream: &Stream) -> Result<()> {
        match stream.bus().read(self.unknown)?[0] {
            0 => Ok(()),
            _ => Err(Error::input("the labels have changed since they were first read")),
        }
    }
}
