//! Shifting boundaries on the CPU, with a voxel of the phase in each lane of a vector.
//!
//! Fetching a model for each lane would take longer than the sums. So the lanes meet the labels around them together,
//! the lowest first, and each heeds those that are its own or its face neighbours'.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use slic_kernels::NONE;
use slic_kernels::refine::model::PARTS;
use slic_kernels::refine::shift::{AROUND, COUNTED, FACES, Patch, Shift};

use super::bits::{least_from, members};
use crate::runtime::host::prefetch;
use crate::runtime::{Cpu, OnCpu};

/// Voxels that are worth a worker's while.
const GRAIN: usize = 1 << 12;
/// The voxels of a phase that are taken from a line at a time, and the most in a vector.
const STRETCH: usize = 128;
const LANES: usize = 16;

/// A stretch of a line's voxels, and all around them.
struct Stretch {
    first: [u32; 3],
    /// The nine lines, from the column before the first voxel on. They have `NONE` where nothing is held.
    lines: [[u32; 2 * (STRETCH + LANES)]; 9],
    /// Room for one channel of the middle line.
    levels: [f32; 2 * STRETCH],
    /// For each channel, those of the phase's voxels.
    shades: Vec<[f32; STRETCH]>,
}

impl Stretch {
    #[inline(always)]
    fn load<const FLAT: bool>(&mut self, Patch { labels, held, shades, moving, .. }: Patch, len: usize) {
        let [z, y, x] = self.first;
        let columns = x.saturating_sub(1).max(held.origin[2])..held.along(2).end.min(x + 2 * len as u32);
        for (line, [dz, dy]) in self.lines.iter_mut().zip((0..9).map(|line| [line / 3 - 1, line % 3 - 1])) {
            let start = [z.wrapping_add_signed(dz), y.wrapping_add_signed(dy), columns.start];
            let (skipped, count) = ((columns.start + 1 - x) as usize, columns.len());
            if held.contains(start) {
                line[0] = NONE;
                labels.get_slice(held.voxel(start) as usize, &mut line[skipped..][..count]);
                line[skipped + count..][..2 * LANES - 1].fill(NONE);
            } else if !FLAT || dy == 0 {
                line[..2 * (len + LANES)].fill(NONE);
            }
        }
        let voxel = moving.voxel(self.first) as usize;
        for (channel, row) in self.shades.iter_mut().enumerate() {
            shades.features.values.get_slice(channel * shades.features.voxels + voxel, &mut self.levels[..2 * len - 1]);
            for (shade, levels) in row.iter_mut().zip(self.levels.as_chunks::<2>().0) {
                *shade = shades.of_level(levels[0]) as i32 as f32;
            }
        }
    }

    /// The labels at an offset from voxel `step`, and from the columns that follow it.
    #[inline(always)]
    fn labels(&self, step: usize, [dz, dy, dx]: [i32; 3]) -> &[u32] {
        &self.lines[(3 * dz + dy + 4) as usize][2 * step + (dx + 1) as usize..]
    }

    #[inline(always)]
    fn vector<S: Simd>(&self, simd: S, step: usize, offset: [i32; 3]) -> S::u32s {
        let (low, high) = self.labels(step, offset)[..2 * S::u32s::LEN].split_at(S::u32s::LEN);
        S::u32s::from_slice(simd, low).unzip_low(S::u32s::from_slice(simd, high))
    }

    /// Takes a vector of voxels, from `step` on.
    #[inline(always)]
    fn shift<S: Simd, const FLAT: bool>(&self, simd: S, kernel: &Shift<FLAT>, step: usize) {
        let (own, faces) = (self.vector(simd, step, [0; 3]), Shift::<FLAT>::FACES);
        let (mut near, mut is_on_boundary) = ([own; 1 + FACES.len()], S::mask32s::splat(simd, false));
        for face in 0..faces {
            near[1 + face] = self.vector(simd, step, AROUND[FACES[face]]);
            is_on_boundary |= near[1 + face].simd_ne(own) & near[1 + face].simd_ne(NONE);
        }
        if (is_on_boundary & own.simd_ne(NONE)).all_false() {
            return;
        }
        let mut around = [own; COUNTED];
        for place in 0..Shift::<FLAT>::COUNTED {
            around[place] = self.vector(simd, step, AROUND[place]);
        }
        let point = |lane: usize| [self.first[0], self.first[1], self.first[2] + 2 * (step + lane) as u32];
        let columns = S::i32s::from_fn(simd, |lane| (2 * lane as u32 * PARTS) as i32);
        // A voxel outside the mask keeps a cost that nothing beats.
        let (mut own_cost, mut least) = (S::f32s::splat(simd, f32::NEG_INFINITY), S::f32s::splat(simd, f32::INFINITY));
        let (mut best, mut label) = (own, least_from::<S>(near[..=faces].iter().copied(), 0));
        while label != NONE {
            let (mut worth, mut touches) = (S::i32s::splat(simd, 0), S::mask32s::splat(simd, false));
            for (labels, &share) in around[..Shift::<FLAT>::COUNTED].iter().zip(&kernel.worths) {
                worth += labels.simd_eq(label).to_vector() & share as i32;
            }
            for face in 0..faces {
                touches |= near[1 + face].simd_eq(label);
            }
            let cost = kernel.models.cost(
                label,
                point(0),
                #[inline(always)]
                |offset| (columns + offset).to_float::<S::f32s>(),
                #[inline(always)]
                |channel| S::f32s::from_slice(simd, &self.shades[channel][step..][..S::f32s::LEN]),
            ) - worth.to_float::<S::f32s>() * kernel.reward;
            let wins = touches & own.simd_ne(label) & cost.simd_lt(least);
            own_cost = own.simd_eq(label).select(cost, own_cost);
            (best, least) = (wins.select(S::u32s::splat(simd, label), best), wins.select(cost, least));
            label = least_from::<S>(near[..=faces].iter().copied(), label + 1);
        }
        for lane in members(least.simd_lt(own_cost).to_bitmask() as u32) {
            let label_of = |place: usize| self.labels(step + lane, AROUND[place])[0];
            kernel.give(point(lane), [own.as_slice()[lane], best.as_slice()[lane]], label_of);
        }
    }
}

/// Starts to fetch a part of the stretch that begins at `first`, from a `column` on.
#[inline(always)]
fn expect<const FLAT: bool>(Patch { labels, held, shades, moving, .. }: &Patch, first: [u32; 3], column: usize) {
    let [plane, row, _] = held.dims.strides().map(|stride| stride as isize);
    let (middle, features) = (labels.as_ptr().wrapping_add(held.voxel(first) as usize + column), shades.features);
    for offset in [-plane, 0, plane] {
        prefetch(middle.wrapping_offset(offset));
        if !FLAT {
            prefetch(middle.wrapping_offset(offset + row));
        }
    }
    for channel in 0..features.channels as usize {
        prefetch(
            features.values.as_ptr().wrapping_add(channel * features.voxels + moving.voxel(first) as usize + column),
        );
    }
}

#[inline(always)]
fn shift_lines<S: Simd, const FLAT: bool>(simd: S, kernel: Shift<FLAT>, lines: std::ops::Range<usize>) {
    let (width, shades) = (kernel.phase.dims.0[2] as usize, vec![[0.0; STRETCH]; kernel.totals.channels]);
    let mut stretch = Stretch { first: [0; 3], lines: [[NONE; _]; 9], levels: [0.0; _], shades };
    for line in lines {
        for first in (0..width).step_by(STRETCH) {
            let len = STRETCH.min(width - first);
            stretch.first = kernel.phase.point((line * width + first) as u32);
            stretch.load::<FLAT>(kernel.patch, len);
            let next = kernel.phase.point((line * width + first + len).min(kernel.phase.dims.voxels() - 1) as u32);
            for step in (0..len).step_by(S::u32s::LEN) {
                for column in (2 * step..2 * (step + S::u32s::LEN)).step_by(LANES) {
                    expect::<FLAT>(&kernel.patch, next, column);
                }
                stretch.shift(simd, &kernel, step);
            }
        }
    }
}

impl<const FLAT: bool> OnCpu for Shift<FLAT> {
    fn on_cpu(&self, cpu: &Cpu) {
        let [depth, height, width] = self.phase.dims.0.map(|len| len as usize);
        if width > 0 {
            cpu.each_range(depth * height, GRAIN.div_ceil(width), |lines| {
                dispatch!(cpu.level, simd => shift_lines(simd, *self, lines));
            });
        }
    }
}
