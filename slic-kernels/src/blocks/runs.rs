//! Labels as runs: a bit for each voxel that starts a run, and that run's label. That is about a byte a voxel.
//!
//! [`FindRuns`] sets the bits and counts them, a [`Scan`](crate::rank::Scan) adds up the counts, and [`CollectRuns`]
//! takes the labels. No run goes beyond its stretch, so any stretch can be expanded by itself.

use super::boxes::{STRETCH, Stretch, Stretches};
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::geometry::{Area, each_axis};
use crate::members::WORD;
use crate::{Buf, Grid, Kernel, Map};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Runs {
    pub area: Area,
    /// Each row begins a word.
    pub starts: Buf<u32>,
    /// The number of runs before each stretch.
    pub before: Buf<u32>,
    pub labels: Buf<u32>,
}

impl Runs {
    /// The lengths of `starts` and of `before`.
    pub fn lengths(area: Area) -> [usize; 2] {
        let [depth, height, width] = area.dims.0.map(|len| len as usize);
        [depth * height * width.div_ceil(WORD), Stretches::of_voxels(area).count()]
    }

    /// A stretch's words of `starts`, and its place in `before`.
    #[inline(always)]
    pub fn find(&self, stretch: Stretch) -> (Buf<u32>, usize) {
        let Area { origin, dims } = self.area;
        let row = ((stretch.row[0] - origin[0]) * dims.0[1] + stretch.row[1] - origin[1]) as usize;
        let first_word = row * (dims.0[2] as usize).div_ceil(WORD) + stretch.first / WORD;
        let place = row * Stretches::of_voxels(self.area).in_a_row() + stretch.first / STRETCH;
        (self.starts.part(first_word, stretch.len.div_ceil(WORD)), place)
    }

    /// The label at a point of the area.
    #[inline(always)]
    pub fn at(&self, point: [u32; 3]) -> u32 {
        let x = (point[2] - self.area.origin[2]) as usize;
        let step = x % STRETCH;
        let (words, place) = self.find(Stretch { row: point, first: x - step, len: step + 1 });
        let earlier: u32 = (0..step / WORD).map(|word| words.get(word).count_ones()).sum();
        let through = self.before.get(place) + earlier + starts_through(words.get(step / WORD), step % WORD);
        self.labels.get(through as usize - 1)
    }
}

/// The bits that are set up to and including a place.
#[inline(always)]
fn starts_through(word: u32, place: usize) -> u32 {
    (word << (WORD - 1 - place)).count_ones()
}

/// Finds the labels at some points.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LookUpRuns {
    pub runs: Runs,
    /// Each point's three coordinates in turn.
    pub points: Buf<u32>,
    pub labels: Buf<u32>,
}

impl Map for LookUpRuns {
    fn items(&self) -> usize {
        self.labels.len()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        for place in places {
            let point = each_axis(|axis| self.points.get(3 * place + axis));
            self.labels.set(place, self.runs.at(point));
        }
    }
}

/// An array of labels, and the runs of a box of it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Cutting {
    pub labels: Buf<u32>,
    pub area: Area,
    pub runs: Runs,
}

impl Cutting {
    #[inline(always)]
    pub fn stretches(&self) -> Stretches {
        Stretches::of_voxels(self.runs.area)
    }

    #[inline(always)]
    pub fn labels_of(&self, stretch: Stretch) -> Buf<u32> {
        self.labels.part(self.area.voxel(stretch.row) as usize + stretch.first, stretch.len)
    }
}

/// Fills [`Runs::starts`], and leaves the number of each stretch's own runs in [`Runs::before`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindRuns(pub Cutting);

impl Kernel for FindRuns {
    fn grid(&self) -> Grid {
        Grid::Threads(self.0.stretches().count() * LANES as usize)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        if gpu.warp() as usize >= self.0.stretches().count() {
            return;
        }
        let stretch = self.0.stretches().get(gpu.warp() as usize);
        let labels = self.0.labels_of(stretch);
        let (words, place) = self.0.runs.find(stretch);
        let mut count = 0;
        for word in 0..words.len() {
            let step = word * WORD + gpu.lane() as usize;
            let starts = gpu.ballot(step < labels.len() && (step == 0 || labels.get(step) != labels.get(step - 1)));
            count += starts.count_ones();
            if gpu.lane() == 0 {
                words.set(word, starts);
            }
        }
        if gpu.lane() == 0 {
            self.0.runs.before.set(place, count);
        }
    }
}

/// Fills [`Runs::labels`]. An item is one lane's share of a stretch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CollectRuns(pub Cutting);

impl Map for CollectRuns {
    fn items(&self) -> usize {
        self.0.stretches().count() * WORD
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let runs = self.0.runs;
        for item in items {
            let stretch = self.0.stretches().get(item / WORD);
            let lane = item % WORD;
            let labels = self.0.labels_of(stretch);
            let (words, place) = runs.find(stretch);
            let mut before = runs.before.get(place);
            for word in 0..words.len() {
                let starts = words.get(word);
                if starts >> lane & 1 != 0 {
                    let run = before + starts_through(starts, lane) - 1;
                    runs.labels.set(run as usize, labels.get(word * WORD + lane));
                }
                before += starts.count_ones();
            }
        }
    }
}

/// Writes the labels of `part`, which both the runs and the array hold. An item is one lane's share of a stretch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExpandRuns {
    pub runs: Runs,
    pub labels: Buf<u32>,
    pub area: Area,
    pub part: Area,
}

impl ExpandRuns {
    /// Those of the runs, in the rows that meet the part.
    #[inline(always)]
    pub fn stretches(&self) -> Stretches {
        let mut rows = self.part;
        rows.origin[2] = self.runs.area.origin[2];
        rows.dims.0[2] = self.runs.area.dims.0[2];
        Stretches::of_voxels(rows)
    }

    /// The first of a stretch's voxels that lies in the part, and the place for its label and those that follow.
    #[inline(always)]
    pub fn target(&self, stretch: Stretch) -> (usize, Buf<u32>) {
        let [z, y, x] = stretch.row;
        let first = x + stretch.first as u32;
        let start = first.max(self.part.origin[2]);
        let end = (first + stretch.len as u32).min(self.part.origin[2] + self.part.dims.0[2]);
        if start >= end {
            return (0, self.labels.part(0, 0));
        }
        ((start - first) as usize, self.labels.part(self.area.voxel([z, y, start]) as usize, (end - start) as usize))
    }
}

impl Map for ExpandRuns {
    fn items(&self) -> usize {
        self.stretches().count() * WORD
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        for item in items {
            let stretch = self.stretches().get(item / WORD);
            let lane = item % WORD;
            let (skipped, target) = self.target(stretch);
            let (words, place) = self.runs.find(stretch);
            let mut before = self.runs.before.get(place);
            for word in 0..(skipped + target.len()).div_ceil(WORD) {
                let starts = words.get(word);
                let voxel = (word * WORD + lane).wrapping_sub(skipped);
                if voxel < target.len() {
                    target.set(voxel, self.runs.labels.get((before + starts_through(starts, lane) - 1) as usize));
                }
                before += starts.count_ones();
            }
        }
    }
}
