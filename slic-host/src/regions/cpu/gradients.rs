//! Gradients, a stretch at a time and in steps that each vectorise.

use slic_kernels::regions::Run;
use slic_kernels::regions::gradient::{Field, Orientations, Steepest, sobel, steepness, strongest};
use slic_kernels::regions::poll::{Poll, Vote};
use slic_kernels::samples::Samples;
use slic_kernels::{NONE, by_kind};

use super::votes::Cache;
use super::{STRETCH, Stretches, each_share};
use crate::backend::{Cpu, OnCpu, vectorised};

/// The gradients of a stretch, each voxel's channels together.
struct Window<'a> {
    field: &'a Field,
    channels: usize,
    /// The samples of three lines, with one more voxel at either end.
    lines: [Vec<f64>; 3],
    gradients: [Vec<f64>; 2],
}

impl<'a> Window<'a> {
    /// The most voxels in a stretch.
    fn width(field: &Field) -> usize {
        (STRETCH / field.samples.channels as usize).max(16)
    }

    fn new(field: &'a Field) -> Self {
        let channels = field.samples.channels as usize;
        let line = |_| vec![0.0; (Self::width(field) + 2) * channels];
        Self { field, channels, lines: std::array::from_fn(line), gradients: std::array::from_fn(line) }
    }

    /// The gradients along x and along y.
    #[inline(always)]
    fn fill(&mut self, stretch: Run) -> [&[f64]; 2] {
        let (field, channels, x) = (self.field, self.channels, stretch.start[2]);
        let (len, left, right) =
            (stretch.len as usize * channels, field.columns(x)[0], field.columns(x + stretch.len - 1)[2]);
        for (line, first) in self.lines.iter_mut().zip(field.lines(stretch.start)) {
            widen(field.samples, first + left, &mut line[..channels]);
            widen(field.samples, first + x as usize, &mut line[channels..][..len]);
            widen(field.samples, first + right, &mut line[channels + len..][..channels]);
        }
        let [along_x, along_y] = &mut self.gradients;
        differentiate(&self.lines, channels, &mut along_x[..len], &mut along_y[..len]);
        [&along_x[..len], &along_y[..len]]
    }
}

/// Fills `values` with the samples from a voxel on.
#[inline(always)]
fn widen(samples: Samples, voxel: usize, values: &mut [f64]) {
    let first = samples.of_voxel(voxel).start;
    by_kind!(samples = samples => {
        let size = samples.kind.bits() as usize / 8;
        let part = Samples { bytes: samples.bytes.part(first * size, values.len() * size), ..samples };
        for (index, value) in values.iter_mut().enumerate() {
            *value = part.value(index);
        }
    }; U8 U16 I16 F32 F64);
}

#[inline(always)]
fn differentiate(lines: &[Vec<f64>; 3], channels: usize, along_x: &mut [f64], along_y: &mut [f64]) {
    let len = along_x.len();
    let shifted = |line: usize, column: usize| &lines[line][column * channels..][..len];
    let columns = |line| [shifted(line, 0), shifted(line, 1), shifted(line, 2)];
    let (window, along_y) = ([columns(0), columns(1), columns(2)], &mut along_y[..len]);
    for index in 0..len {
        [along_x[index], along_y[index]] = sobel(|line, column| window[line][column][index]);
    }
}

impl OnCpu for Steepest {
    fn on_cpu(&self, cpu: &Cpu) {
        let field = &self.field;
        each_share(cpu, field.rows.dims, Window::width(field), |share| vectorised!(cpu, find_peaks(*self, share)));
    }
}

#[inline(always)]
fn find_peaks(Steepest { field, peaks }: Steepest, stretches: Stretches) {
    let (mut window, channels) = (Window::new(&field), field.samples.channels as usize);
    for stretch in stretches {
        let [along_x, along_y] = window.fill(stretch);
        for channel in 0..channels {
            for (step, voxel) in stretch.voxels().enumerate() {
                let (row, index) = (field.rows.of_voxel.get(voxel), step * channels + channel);
                if row != NONE {
                    peaks.raise(row as usize, steepness([along_x[index], along_y[index]]));
                }
            }
        }
    }
}

impl OnCpu for Poll<Orientations> {
    fn on_cpu(&self, cpu: &Cpu) {
        let field = &self.ballot.field;
        each_share(cpu, field.rows.dims, Window::width(field), |share| vectorised!(cpu, poll(self.ballot, share)));
    }
}

#[inline(always)]
fn poll(ballot: Orientations, stretches: Stretches) {
    let (mut window, mut cache) = (Window::new(&ballot.field), Cache::new(&ballot));
    let (mut scales, mut best) = ([ballot.scale(0); STRETCH], [[0.0; STRETCH]; 2]);
    let (mut keys, mut weights) = ([0; STRETCH], [0; STRETCH]);
    for stretch in stretches {
        let len = STRETCH.min(stretch.len as usize);
        let rows = ballot.field.rows.of_voxel.part(stretch.first, len);
        if !ballot.peaks.is_empty() {
            (0..len).for_each(|step| scales[step] = ballot.scale(rows.get(step)));
        }
        let gradients = window.fill(stretch);
        match ballot.field.samples.channels {
            1 => choose(1, gradients, &scales[..len], &mut best),
            3 => choose(3, gradients, &scales[..len], &mut best),
            channels => choose(channels as usize, gradients, &scales[..len], &mut best),
        }
        for step in 0..len {
            Vote { key: keys[step], weight: weights[step] } =
                ballot.cast(rows.get(step), [best[0][step], best[1][step]]);
        }
        cache.add((0..len).map(|step| Vote { key: keys[step], weight: weights[step] }), |key| key as usize);
    }
    cache.finish();
}

/// Finds each voxel's strongest gradient, scaled.
#[inline(always)]
fn choose(
    channels: usize,
    [along_x, along_y]: [&[f64]; 2],
    scales: &[f64],
    [best_x, best_y]: &mut [[f64; STRETCH]; 2],
) {
    let voxels = along_x.chunks_exact(channels).zip(along_y.chunks_exact(channels)).zip(scales);
    for (((x, y), &scale), (best_x, best_y)) in voxels.zip(best_x.iter_mut().zip(best_y)) {
        [*best_x, *best_y] = strongest(channels, scale, |channel| [x[channel], y[channel]]);
    }
}
