//! How threads share out an array of frames, voxels and channels.

use crate::device::warp::LANES;
use crate::geometry::Dims;

/// The channels of a column.
pub const GROUP: usize = 4;
/// The voxels that a thread loads before it uses any.
pub const BATCH: usize = 4;
/// The most voxels in a column, on a GPU and on a CPU.
const GPU_HEIGHT: u32 = 32;
const CPU_HEIGHT: u32 = 256;

/// An array in C order, cut into columns. On a GPU neighbouring columns lie side by side in memory. A CPU sees each
/// frame as one voxel wide, so that a column's own voxels follow each other.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Columns {
    frames: u32,
    /// The lines of a frame, in all its planes, and the voxels in each.
    lines: u32,
    width: u32,
    /// The most lines in a column.
    height: u32,
    pub channels: u32,
    /// Whether a voxel's channels lie together. Otherwise each channel of a frame does.
    interleaved: bool,
    /// What a column's number counts through within a frame, the fastest first: some neighbours along x, some groups of
    /// channels, and then the rest of the x, the lines and the channels.
    counts: [u32; 5],
}

/// Some voxels above each other, in a group of channels.
#[derive(Clone, Copy)]
pub struct Column {
    pub frame: u32,
    /// The first voxel's index in its frame, and the number of voxels.
    first: u32,
    pub height: u32,
    width: u32,
    /// The first `channel_count` are the column's, and the others repeat a channel.
    pub channels: [u32; GROUP],
    pub channel_count: u32,
    /// Each channel's sample at the frame's first voxel, and the step from voxel to voxel.
    starts: [usize; GROUP],
    voxel_stride: u32,
}

impl Column {
    /// The index in its frame of the voxel at a step along the column, or of the last one.
    #[inline(always)]
    pub fn voxel(&self, step: u32) -> u32 {
        self.first + step.min(self.height - 1) * self.width
    }

    /// The index in the array of a voxel's sample in one of the column's channels.
    #[inline(always)]
    pub fn sample(&self, voxel: u32, member: usize) -> usize {
        self.starts[member] + self.offset(voxel)
    }

    /// How far a voxel's samples lie from those of the frame's first.
    #[inline(always)]
    pub fn offset(&self, voxel: u32) -> usize {
        voxel as usize * self.voxel_stride as usize
    }
}

impl Columns {
    pub fn new(frames: u32, dims: Dims, channels: u32, interleaved: bool, on_gpu: bool) -> Self {
        let width = if on_gpu { dims.0[2].max(1) } else { 1 };
        let height = if on_gpu { GPU_HEIGHT } else { CPU_HEIGHT };
        let groups = if interleaved { channels.div_ceil(GROUP as u32).max(1) } else { 1 };
        let lines = dims.voxels() as u32 / width;
        Self { frames, lines, width, height, channels, interleaved, counts: [0; 5] }.numbered(1, groups)
    }

    /// The same array, for a kernel that works on the table wherever the label changes. A warp then takes few voxels in
    /// many channels, so that it meets fewer changes, and its lanes touch neighbouring cells.
    pub fn with_few_voxels_abreast(self) -> Self {
        const NEIGHBOURS: u32 = 8;
        const GROUPS: u32 = LANES / NEIGHBOURS;
        if self.interleaved || self.width < NEIGHBOURS || self.channels < GROUPS * GROUP as u32 {
            return self;
        }
        self.numbered(NEIGHBOURS, GROUPS)
    }

    /// The voxels in a frame.
    #[inline(always)]
    pub fn voxels(&self) -> u32 {
        self.lines * self.width
    }

    fn numbered(self, neighbours: u32, groups: u32) -> Self {
        let steps = self.width.div_ceil(neighbours);
        let bands = self.lines.div_ceil(self.height);
        let sets = self.channels.div_ceil(groups * GROUP as u32);
        Self { counts: [neighbours, groups, steps, bands, sets], ..self }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        (0..5).fold(self.frames as usize, |count, place| count * self.counts[place] as usize)
    }

    /// Some numbers give a column of no voxels.
    #[inline(always)]
    pub fn column(&self, number: usize) -> Column {
        let mut rest = number;
        let mut take = |count: u32| {
            let place = rest % count.max(1) as usize;
            rest /= count.max(1) as usize;
            place as u32
        };
        let [neighbours, groups, steps, bands, sets] = self.counts;
        let neighbour = take(neighbours);
        let group = take(groups);
        let x = take(steps) * neighbours + neighbour;
        let line = take(bands) * self.height;
        let first_channel = take(sets) * groups * GROUP as u32 + group;
        let frame = rest as u32;

        let voxels = self.voxels() as usize;
        let frame_start = frame as usize * voxels * self.channels as usize;
        let channel_stride = if self.interleaved { 1 } else { voxels };
        let mut column = Column {
            frame,
            first: line * self.width + x,
            height: if x < self.width { self.height.min(self.lines - line) } else { 0 },
            width: self.width,
            channels: [0; GROUP],
            channel_count: 0,
            starts: [0; GROUP],
            voxel_stride: if self.interleaved { self.channels } else { 1 },
        };
        for member in 0..GROUP {
            let channel = first_channel + member as u32 * groups;
            column.channel_count += u32::from(channel < self.channels);
            column.channels[member] = channel.min(self.channels - 1);
            column.starts[member] = frame_start + column.channels[member] as usize * channel_stride;
        }
        column
    }
}

/// Runs `$body` for each place in a batch or each member of a group, with no loop, so that arrays stay in registers.
macro_rules! four_times {
    ($place:ident => $body:block) => {
        four_times!($place, $body, 0 1 2 3)
    };
    ($place:ident, $body:block, $($value:literal)*) => {
        const { assert!($crate::pooling::columns::GROUP == 4 && $crate::pooling::columns::BATCH == 4) };
        $({
            let $place: usize = $value;
            $body
        })*
    };
}
pub(super) use four_times;
