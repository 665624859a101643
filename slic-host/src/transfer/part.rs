//! A box of an input, and some of its channels, as an input of its own. Arrays are not copied, and sources are asked for
//! the box alone.

use std::io;
use std::ops::Range;

use bytemuck::Pod;
use ndarray::{ArrayViewD, ArrayViewMutD, Axis};
use rayon::prelude::*;

use super::{Input, Origin};
use crate::plan::Selection;
use crate::runtime::{Cpu, host};
use crate::{DType, SlabSource};

/// A source's channels are picked from this many samples at a time, or from a 64th of it if that is less, or one plane.
const PICK_SAMPLES: usize = 1 << 23;

struct Cropped<'a> {
    whole: Box<dyn SlabSource + 'a>,
    ranges: Vec<Range<usize>>,
    shape: Vec<usize>,
    channel_axis: Option<usize>,
}

fn slab(shape: &[usize], axis: usize, range: Range<usize>) -> Vec<Range<usize>> {
    let mut ranges = Vec::from_iter(shape.iter().map(|&len| 0..len));
    ranges[axis] = range;
    ranges
}

impl SlabSource for Cropped<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.whole.dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.read_box(axis, &slab(&self.shape, axis, range), out)
    }

    fn read_box(&mut self, axis: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        // The source expects its own first long axis, of which the box may have one index only.
        let is_cut =
            |&axis: &usize| Some(axis) != self.channel_axis && self.shape[axis] == 1 && self.whole.shape()[axis] > 1;
        let axis = (0..axis).find(is_cut).unwrap_or(axis);
        let moved =
            ranges.iter().zip(&self.ranges).map(|(range, kept)| kept.start + range.start..kept.start + range.end);
        self.whole.read_box(axis, &Vec::from_iter(moved), out)
    }

    fn working_memory(&self) -> u64 {
        self.whole.working_memory()
    }

    fn uses_rayon(&self) -> bool {
        self.whole.uses_rayon()
    }
}

struct Picked<'a> {
    cpu: &'a Cpu,
    all: Box<dyn SlabSource + 'a>,
    channel_axis: usize,
    picks: Vec<usize>,
    shape: Vec<usize>,
    /// The samples of all the channels that are read at a time, and the place for them.
    room: usize,
    words: Vec<u64>,
}

impl Picked<'_> {
    /// `T` is as wide as a sample, and `ranges` has all the channels.
    fn fill<T: Pod + Send + Sync>(
        &mut self,
        axis: usize,
        ranges: &[Range<usize>],
        mut out: ArrayViewMutD<'_, T>,
    ) -> io::Result<()> {
        let (shape, channels) = (Vec::from_iter(ranges.iter().map(Range::len)), Axis(self.channel_axis));
        let along = (0..shape.len()).find(|&axis| axis != channels.0 && shape[axis] > 1);
        let along = along.unwrap_or(usize::from(channels.0 == 0));
        let (samples, planes) = (shape.iter().product::<usize>(), &ranges[along]);
        if samples > self.room {
            let (depth, mut ranges) = ((self.room / (samples / planes.len())).max(1), ranges.to_vec());
            let mut pieces = out.axis_chunks_iter_mut(Axis(along), depth).zip(planes.clone().step_by(depth));
            return pieces.try_for_each(|(out, first)| {
                ranges[along] = first..first + out.shape()[along];
                self.fill(axis, &ranges, out)
            });
        }
        if self.words.is_empty() {
            self.words = host::zeroed_vec((self.room * size_of::<T>()).div_ceil(8)).map_err(io::Error::other)?;
        }
        let all = &mut bytemuck::cast_slice_mut::<_, T>(&mut self.words)[..samples];
        self.all.read_box(axis, ranges, bytemuck::cast_slice_mut(all))?;
        let all = ArrayViewD::from_shape(shape, all).map_err(io::Error::other)?;
        let (depth, picks) = (planes.len().div_ceil(self.cpu.threads()), &self.picks);
        let pieces = out.axis_chunks_iter_mut(Axis(along), depth).zip(all.axis_chunks_iter(Axis(along), depth));
        self.cpu.install(|| {
            pieces.par_bridge().for_each(|(mut out, all)| {
                out.axis_iter_mut(channels)
                    .zip(picks)
                    .for_each(|(mut out, &pick)| out.assign(&all.index_axis(channels, pick)));
            });
        });
        Ok(())
    }

    fn read_as<T: Pod + Send + Sync>(
        &mut self,
        axis: usize,
        ranges: &[Range<usize>],
        out: &mut [u8],
    ) -> io::Result<()> {
        let out =
            ArrayViewMutD::from_shape(Vec::from_iter(ranges.iter().map(Range::len)), bytemuck::cast_slice_mut(out));
        let mut ranges = ranges.to_vec();
        ranges[self.channel_axis] = 0..self.all.shape()[self.channel_axis];
        self.fill::<T>(axis, &ranges, out.map_err(io::Error::other)?)
    }
}

impl SlabSource for Picked<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.all.dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.read_box(axis, &slab(&self.shape, axis, range), out)
    }

    /// It is asked for all the picked channels at once.
    fn read_box(&mut self, axis: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        let read = [Self::read_as::<u8>, Self::read_as::<u16>, Self::read_as::<u32>, Self::read_as::<u64>];
        read[self.dtype().size().ilog2() as usize](self, axis, ranges, out)
    }

    fn working_memory(&self) -> u64 {
        self.all.working_memory() + (self.room * self.dtype().size()) as u64
    }

    fn uses_rayon(&self) -> bool {
        self.all.uses_rayon()
    }
}

impl<'a> Input<'a> {
    /// The part that has these ranges along its axes.
    pub(crate) fn cropped(self, ranges: &[Range<usize>], channel_axis: Option<usize>) -> Self {
        let (shape, axes) = (Vec::from_iter(ranges.iter().map(Range::len)), ranges.iter().cloned().enumerate());
        let origin = match self.origin {
            origin if shape == self.shape => origin,
            Origin::Host(array) => Origin::Host(axes.fold(array, |array, (axis, range)| array.part(axis, range))),
            Origin::Device(span, strides) => {
                let (span, strides) = axes.fold((span, strides), |(span, strides), (axis, range)| {
                    let (offset, strides) = strides.part(axis, range);
                    (span.after(offset as usize), strides)
                });
                Origin::Device(span, strides)
            }
            Origin::Source(whole) => {
                Origin::Source(Box::new(Cropped { whole, ranges: ranges.to_vec(), shape: shape.clone(), channel_axis }))
            }
        };
        Self { shape, origin, ..self }
    }

    /// The part of an image that a selection leaves.
    pub(crate) fn selected(self, cpu: &'a Cpu, selection: &Selection) -> Self {
        let part = self.cropped(&selection.ranges, selection.channel_axis);
        let Some((channel_axis, picks)) = selection.channel_axis.zip(selection.picks.clone()) else { return part };
        let (samples, shape) =
            (part.shape.iter().fold(1, |all: usize, &len| all.saturating_mul(len)), selection.shape());
        let origin = match part.origin {
            Origin::Host(array) => Origin::Host(array.picked(channel_axis, picks)),
            Origin::Device(span, strides) => Origin::Device(span, strides.picked(channel_axis, picks)),
            Origin::Source(all) => {
                let room = PICK_SAMPLES.min(samples / 64).max(selection.plane_samples());
                let (shape, words) = (shape.clone(), Vec::new());
                Origin::Source(Box::new(Picked { cpu, all, channel_axis, picks, shape, room, words }))
            }
        };
        Self { shape, origin, ..part }
    }
}
