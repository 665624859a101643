//! The later rounds of the `similar` merge, in time that is linear in the image however many they are.
//!
//! A fragment joins in the round after one of its neighbours did. So a round need only look around the *front*, the voxels
//! that joined in the last. That is a breadth-first search, which one thread runs on the host. It finds each fragment by a
//! flood when the front reaches it, and so needs no tables, only the labels and the features. Those may be on disk.

use std::path::Path;

use slic_kernels::connect::CLAIMED;
use slic_kernels::connect::similar::{FRESH, choice_key, is_joinable};
use slic_kernels::features::{Features, level_bits};
use slic_kernels::geometry::Dims;
use slic_kernels::update::{Sums, mean_level};
use slic_kernels::{Buf, NONE};

use super::Context;
use super::similar::{Remainder, Segments};
use crate::runtime::Bus;
use crate::transfer::Paged;
use crate::{Result, Stage};

/// The place in a segment's sums that flags a mean colour that is out of date. Segments sum no positions.
const STALE: usize = 1;
const FEW: usize = 4;
/// Voxels between reports of progress.
const REPORT: u64 = 1 << 20;

pub(crate) struct Front {
    image: Dims,
    voxels: u64,
    channels: usize,
    labels: Paged<u32>,
    /// One channel after another.
    features: Paged<f32>,
    /// The voxels that have joined, in order.
    joined: Paged<u64>,
    count: u64,
    /// The sums of the fragment that is being flooded.
    levels: Vec<u64>,
}

impl Front {
    /// The bytes that hold it all in memory.
    pub fn bytes(Context { task, .. }: Context<'_>) -> u64 {
        task.geometry.voxels() * (12 + 4 * task.channels() as u64)
    }

    /// It takes about `room` bytes at most, and must then be given every label and feature.
    pub fn new(context: Context<'_>, room: u64, folder: &Path) -> Result<Self> {
        let (geometry, channels) = (&context.task.geometry, context.task.channels());
        let voxels = geometry.voxels();
        // The list is used in order, so it needs the least room.
        let rooms = if Self::bytes(context) <= room { [u64::MAX; 3] } else { [room / 2, room / 8 * 3, room / 8] };
        Ok(Self {
            image: geometry.dims(),
            voxels,
            channels,
            labels: Paged::new(voxels, rooms[0], folder)?,
            features: Paged::new(voxels * channels as u64, rooms[1], folder)?,
            joined: Paged::new(voxels, rooms[2], folder)?,
            count: 0,
            levels: vec![0; channels],
        })
    }

    /// Takes the labels of the image's voxels from `first` on.
    pub fn take_labels(&mut self, bus: Bus<'_>, first: u64, labels: Buf<u32>) -> Result<()> {
        self.labels.copy_from(bus, first, labels)
    }

    pub fn take_features(&mut self, bus: Bus<'_>, first: u64, features: Features<f32>) -> Result<()> {
        let mut channels = features.values.pieces(features.voxels).zip(0..);
        channels.try_for_each(|(values, channel)| self.features.copy_from(bus, channel * self.voxels + first, values))
    }

    pub fn give_labels(&mut self, bus: Bus<'_>, first: u64, labels: Buf<u32>) -> Result<()> {
        self.labels.copy_to(bus, first, labels)
    }

    /// Takes all the rounds that are left.
    pub fn run(&mut self, segments: &Segments<'_>) -> Result<Remainder> {
        let (bus, scratch) = (segments.context.stream.bus(), &segments.scratch);
        bus.consume(scratch.sums.values, |sums| {
            bus.consume(scratch.colours, |colours| self.rounds(segments.context, &mut Means { sums, colours }))
        })
    }

    fn rounds(&mut self, Context { monitor, .. }: Context<'_>, means: &mut Means<'_>) -> Result<Remainder> {
        let report =
            |place: u64| if place.is_multiple_of(REPORT) { monitor.advance(Stage::Connect, 0) } else { Ok(()) };
        // The first round has no front to go by, so it looks at every voxel.
        let mut waiting = 0;
        for voxel in 0..self.voxels {
            let label = self.labels.get(voxel)?;
            waiting += u64::from(label != NONE && !is_joinable(label));
            if label & CLAIMED == 0 && self.neighbours(voxel)?.iter().any(|&(_, label)| is_joinable(label)) {
                self.join(voxel, means)?;
            }
            report(voxel)?;
        }
        let mut front = 0..self.count;
        while !front.is_empty() {
            for place in front.clone() {
                let voxel = self.joined.get(place)?;
                let label = self.labels.get(voxel)? & !FRESH;
                self.labels.set(voxel, label)?;
                means.refresh((label & !CLAIMED) as usize, self.channels);
            }
            for place in front.clone() {
                let voxel = self.joined.get(place)?;
                for (neighbour, label) in self.neighbours(voxel)? {
                    // Two neighbours may be in one fragment.
                    if label & CLAIMED == 0 && self.labels.get(neighbour)? & CLAIMED == 0 {
                        self.join(neighbour, means)?;
                    }
                }
                report(place)?;
            }
            front = front.end..self.count;
        }
        Ok(if self.count < waiting { Remainder::Stranded } else { Remainder::Nothing })
    }

    /// A voxel's neighbours and their labels. That of one outside the image is `NONE`.
    #[inline(always)]
    fn neighbours(&mut self, voxel: u64) -> Result<[(u64, u32); 6]> {
        let ([_, height, width], mut around) = (self.image.0.map(u64::from), [(voxel, NONE); 6]);
        let (plane, x) = (height * width, voxel % width);
        let y = if height > 1 { voxel / width % height } else { 0 };
        let sides = [(voxel >= plane, voxel + plane < self.voxels), (y > 0, y + 1 < height), (x > 0, x + 1 < width)];
        for (axis, ((before, after), stride)) in sides.into_iter().zip([plane, width, 1]).enumerate() {
            if before {
                around[2 * axis] = (voxel - stride, self.labels.get(voxel - stride)?);
            }
            if after {
                around[2 * axis + 1] = (voxel + stride, self.labels.get(voxel + stride)?);
            }
        }
        Ok(around)
    }

    fn push(&mut self, voxel: u64) -> Result<()> {
        self.labels.set(voxel, NONE)?;
        self.count += 1;
        self.joined.set(self.count - 1, voxel)
    }

    /// Floods the fragment of a voxel, which touches a segment, and lets it join the nearest.
    fn join(&mut self, start: u64, means: &mut Means<'_>) -> Result<()> {
        let (cluster, first, channels) = (self.labels.get(start)?, self.count, self.channels);
        self.push(start)?;
        self.levels.fill(0);
        // Most fragments touch few segments, and then need no second look.
        let (mut touched, mut found, mut place) = ([NONE; FEW], 0, first);
        while place < self.count {
            let voxel = self.joined.get(place)?;
            for channel in 0..channels {
                let feature = self.features.get(channel as u64 * self.voxels + voxel)?;
                self.levels[channel] += u64::from(level_bits(feature));
            }
            for (neighbour, label) in self.neighbours(voxel)? {
                if label == cluster {
                    self.push(neighbour)?;
                } else if is_joinable(label) && !touched.contains(&label) {
                    (touched[found % FEW], found) = (label, found + 1);
                }
            }
            place += 1;
        }
        let size = self.count - first;
        let key = |levels: &[u64], label: u32| {
            let (segment, mean) = (label & !CLAIMED, |channel: usize| mean_level(levels[channel], size));
            choice_key(channels, mean, |channel| means.colours[segment as usize * channels + channel], segment)
        };
        let mut best = match found {
            1 => u64::from(touched[0] & !CLAIMED),
            _ => touched.iter().take(found).fold(u64::MAX, |best, &label| best.min(key(&self.levels, label))),
        };
        for place in (first..self.count).take_while(|_| found > FEW) {
            let voxel = self.joined.get(place)?;
            for (_, label) in self.neighbours(voxel)?.into_iter().filter(|&(_, label)| is_joinable(label)) {
                best = best.min(key(&self.levels, label));
            }
        }
        means.add(best as u32 as usize, size, &self.levels);
        (first..self.count)
            .try_for_each(|place| self.labels.set(self.joined.get(place)?, CLAIMED | FRESH | best as u32))
    }
}

/// The segments' sums, and their mean colours as the last round left them.
struct Means<'a> {
    sums: &'a mut [u64],
    colours: &'a mut [f32],
}

impl Means<'_> {
    fn add(&mut self, segment: usize, size: u64, levels: &[u64]) {
        let (head, sums) = self.sums[segment * (Sums::COLOURS + levels.len())..].split_at_mut(Sums::COLOURS);
        (head[0], head[STALE]) = (head[0] + size, 1);
        sums.iter_mut().zip(levels).for_each(|(sum, level)| *sum += level);
    }

    fn refresh(&mut self, segment: usize, channels: usize) {
        let (head, sums) = self.sums[segment * (Sums::COLOURS + channels)..].split_at_mut(Sums::COLOURS);
        if std::mem::take(&mut head[STALE]) != 0 {
            let colours = &mut self.colours[segment * channels..][..channels];
            colours.iter_mut().zip(sums).for_each(|(colour, sum)| *colour = mean_level(*sum, head[0]));
        }
    }
}
