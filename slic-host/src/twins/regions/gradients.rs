//! Gradients, a stretch at a time and in steps that each vectorise.

use std::hint::black_box;

use slic_kernels::real::Real;
use slic_kernels::regions::Stretch;
use slic_kernels::regions::by_key::{SumByKey, Term};
use slic_kernels::regions::gradient::{Field, Orientations, Steepest, cotangent, longer, scaled, sobel, steepness};
use slic_kernels::samples::Samples;
use slic_kernels::{NONE, by_kind};

use super::by_key::Cache;
use super::{STRETCH, Stretches, each_share};
use crate::runtime::{Cpu, OnCpu, vectorised};

/// The most voxels in a stretch. All the arrays of one then fit the first cache.
const WIDTH: usize = STRETCH / 2;
/// Up to this many edges, trying each on a whole stretch is faster than a search for each voxel.
const FEW_EDGES: usize = 32;

/// One channel of a stretch, with one more voxel at either end.
type Line = [f64; WIDTH + 2];

/// The samples around a stretch.
struct Window {
    field: Field,
    /// The channels above, along and below the stretch.
    lines: [Vec<Line>; 3],
    /// The first voxel and the `y` of the stretch that needs only one new line.
    below: Option<(usize, u32)>,
}

impl Window {
    fn bytes(field: Field) -> usize {
        3 * field.samples.channels as usize * size_of::<Line>()
    }

    fn new(field: Field) -> Self {
        let line = |_| vec![[0.0; _]; field.samples.channels as usize];
        Self { field, lines: std::array::from_fn(line), below: None }
    }

    #[inline(always)]
    fn move_to(&mut self, stretch @ Stretch { start: [_, y, x], first, len }: Stretch) {
        let (field, below) = (&self.field, (first + self.field.rows.held.dims.0[2] as usize, y + 1));
        let kept = if self.below.replace(below) == Some((first, y)) { 2 } else { 0 };
        let ([left, column, _], right) = (field.columns(x), field.columns(x + len - 1)[2]);
        self.lines.rotate_left(1);
        for (channels, first) in self.lines.iter_mut().zip(field.lines(stretch)).skip(kept) {
            by_kind!(samples = field.samples => {
                let voxels = [first + left, first + column, first + right];
                match samples.channels {
                    1 => widen(Samples { channels: 1, ..samples }, voxels, len as usize, channels),
                    3 => widen(Samples { channels: 3, ..samples }, voxels, len as usize, channels),
                    _ => widen(samples, voxels, len as usize, channels),
                }
            }; U8 U16 F32 F64);
        }
    }

    /// Shows `see` a channel's gradient at each of the first `len` steps.
    #[inline(always)]
    fn each_gradient(&self, channel: usize, len: usize, mut see: impl FnMut(usize, [f64; 2])) {
        // If the compiler saw that the columns overlap, it would shuffle them together, which is slower than loading.
        let shifts = black_box([0, 1, 2]);
        let mut window = [[&[0.0; WIDTH][..]; 3]; 3];
        for (columns, line) in window.iter_mut().zip(&self.lines) {
            for (column, shift) in columns.iter_mut().zip(shifts) {
                *column = &line[channel][shift..][..WIDTH];
            }
        }
        #[allow(clippy::needless_range_loop, reason = "the index is into the innermost slices")]
        for step in 0..len.min(WIDTH) {
            see(step, sobel(|line, column| window[line][column][step]));
        }
    }
}

/// `N` numbers for each voxel of a stretch, gathered from all its channels. They take turns in two places, since
/// updating one would take masked stores, which are slow.
struct Fold<const N: usize>([Box<[[f64; WIDTH]; N]>; 2]);

impl<const N: usize> Fold<N> {
    fn new() -> Self {
        Self([[[0.0; WIDTH]; N]; 2].map(Box::new))
    }

    /// Merges the `value` of each channel's gradient, at each of the first `len` steps.
    #[inline(always)]
    fn run(
        &mut self,
        window: &Window,
        len: usize,
        value: impl Fn(usize, [f64; 2]) -> [f64; N],
        merge: impl Fn([f64; N], [f64; N]) -> [f64; N],
    ) -> &[[f64; WIDTH]; N] {
        let store =
            |to: &mut [[f64; WIDTH]; N], step: usize, values: [f64; N]| (0..N).for_each(|n| to[n][step] = values[n]);
        let [done, spare] = &mut self.0;
        let first = &mut **done;
        window.each_gradient(0, len, |step, gradient| store(first, step, value(step, gradient)));
        for channel in 1..window.field.samples.channels as usize {
            let (old, new) = (&**done, &mut **spare);
            window.each_gradient(channel, len, |step, gradient| {
                store(new, step, merge(std::array::from_fn(|n| old[n][step]), value(step, gradient)));
            });
            std::mem::swap(done, spare);
        }
        done
    }
}

/// Fills each channel's line with the voxel `left`, the `len` voxels from `first` on, and the voxel `right`.
#[inline(always)]
fn widen(samples: Samples, [left, first, right]: [usize; 3], len: usize, lines: &mut [Line]) {
    let (channels, size) = (samples.channels as usize, samples.kind.bits() as usize / 8);
    let (len, lines) = (len.min(WIDTH), &mut lines[..channels]);
    let part = Samples { bytes: samples.bytes.part(first * channels * size, len * channels * size), ..samples };
    for step in 0..len {
        for (channel, line) in lines.iter_mut().enumerate() {
            line[step + 1] = part.value(step * channels + channel);
        }
    }
    for (channel, line) in lines.iter_mut().enumerate() {
        [line[0], line[len + 1]] =
            [samples.value(left * channels + channel), samples.value(right * channels + channel)];
    }
}

impl OnCpu for Steepest {
    fn on_cpu(&self, cpu: &Cpu) {
        each_share(cpu, self.field.rows, WIDTH, Window::bytes(self.field), |share| {
            vectorised!(cpu, find_peaks(*self, share))
        });
    }
}

#[inline(always)]
fn find_peaks(Steepest { field, peaks }: Steepest, stretches: Stretches) {
    let (mut window, mut fold) = (Window::new(field), Fold::new());
    for stretch in stretches {
        window.move_to(stretch);
        let [steepest] =
            fold.run(&window, stretch.len as usize, |_, gradient| [steepness(gradient)], |[a], [b]| [a.at_least(b)]);
        for (voxel, steepness) in stretch.voxels().zip(steepest) {
            let row = field.rows.of_voxel.get(voxel);
            if row != NONE {
                peaks.raise(row as usize, steepness.to_bits());
            }
        }
    }
}

impl OnCpu for SumByKey<Orientations> {
    fn on_cpu(&self, cpu: &Cpu) {
        let (field, terms) = (self.terms.field, self.terms);
        let bytes = Window::bytes(field) + Cache::<Orientations>::BYTES;
        each_share(cpu, field.rows, WIDTH, bytes, |share| vectorised!(cpu, add_gradients(terms, share)));
    }
}

#[inline(always)]
fn add_gradients(terms @ Orientations { field, histograms }: Orientations, stretches: Stretches) {
    let (mut window, mut fold, mut cache) = (Window::new(field), Fold::new(), Cache::new(&terms));
    let (mut scales, mut cotangents) = ([histograms.scale(0); WIDTH], [0.0; WIDTH]);
    let edge = |edge| if edge < histograms.edges.len() { histograms.edges.get(edge) } else { f64::NEG_INFINITY };
    let fours =
        Vec::from_iter((0..histograms.edges.len()).step_by(4).map(|first| [0, 1, 2, 3].map(|at| edge(first + at))));
    let [mut passed, mut keys, mut weights] = [[0; WIDTH]; 3];
    for stretch in stretches {
        let len = WIDTH.min(stretch.len as usize);
        let rows = field.rows.of_voxel.part(stretch.first, len);
        if !histograms.peaks.is_empty() {
            (0..len).for_each(|step| scales[step] = histograms.scale(rows.get(step)));
        }
        window.move_to(stretch);
        let [xs, ys] = fold.run(&window, len, |step, gradient| scaled(gradient, scales[step]), longer);
        (0..len).for_each(|step| cotangents[step] = cotangent([xs[step], ys[step]]));
        if histograms.edges.len() <= FEW_EDGES {
            passed[..len].fill(0);
            for &edges in &fours {
                for step in 0..len {
                    passed[step] += edges.iter().map(|&edge| u64::from(cotangents[step] <= edge)).sum::<u64>();
                }
            }
        } else {
            (0..len).for_each(|step| passed[step] = histograms.passed(cotangents[step]));
        }
        for step in 0..len {
            let gradient = [xs[step], ys[step]];
            Term { key: keys[step], weight: weights[step] } = histograms.term(rows.get(step), gradient, passed[step]);
        }
        cache.add((0..len).map(|step| Term { key: keys[step], weight: weights[step] }), |key| key as usize);
    }
    cache.finish();
}
