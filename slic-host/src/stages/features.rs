//! From a block's samples to the features of its core: scaling, Lab and the blur.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::blocks::boxes::CopyBox;
use slic_kernels::channels::{CHANNEL_WORDS, ConvertChannels};
use slic_kernels::denoise::Denoise;
use slic_kernels::features::{Convert, Features, Levels, RANGE_WORDS, Scaling};
use slic_kernels::geometry::{Area, each_axis};
use slic_kernels::range::Population;
use slic_kernels::real::Real;
use slic_kernels::samples::Mask;
use slic_kernels::smooth::Smooth;
use slic_kernels::spectra::{Conversion, InStrips};

use super::facts::Facts;
use super::{Context, fast};
use crate::plan::{Block, Task};
use crate::runtime::{Arena, Lease, OnCpu};
use crate::{Result, Stage};

/// The products in one launch of the Gaussian blur, for each of the CPU's threads and for a GPU. Either takes about a
/// tenth of a second at most, so that a job can be cancelled and a display's watchdog stays quiet.
const THREAD_TAPS: usize = 1 << 25;
const GPU_TAPS: usize = 1 << 31;

/// Some voxels, ready to be clustered.
#[derive(Clone, Copy)]
pub(crate) struct Prepared<T> {
    pub area: Area,
    pub features: Features<T>,
    pub mask: Mask,
}

impl<T: Real> Prepared<T> {
    /// Some of its planes, for an assignment.
    pub fn planes(self, planes: Range<u32>) -> Self {
        let area = self.area.with(0, planes);
        let first = self.area.voxel(area.origin) as usize;
        Self { area, features: self.features.from_voxel(first), mask: self.mask.part(first, area.voxels()) }
    }
}

/// The passes of the blur take turns in two buffers.
pub(crate) struct FeatureScratch<T> {
    features: [Buf<T>; 2],
    masks: [Buf<u8>; 2],
    /// The Gaussian's. Frames share the first one's.
    weights: [Buf<f64>; 3],
    /// The automatic blur's, along each axis.
    denoising: Buf<f32>,
    /// The [`Scaling::range`], for frames that share their launches.
    range: Buf<f64>,
    /// Each channel's scaling, unless they have the same.
    channels: Buf<f64>,
}

impl<T: Real> FeatureScratch<T> {
    /// For blocks that hold up to `voxels`. The mask of a slab need not be copied when its halo is dropped.
    pub fn new(arena: &mut Arena, task: &Task<'_>, voxels: usize, slabs: bool) -> Self {
        let blurs = !task.blur.is_none();
        Self {
            features: [true, blurs].map(|needed| arena.buffer_if(needed, voxels * task.channels())),
            channels: arena.buffer_if(task.options.scales_channels_apart(), CHANNEL_WORDS * task.channels()),
            masks: [(); 2].map(|()| arena.buffer_if(blurs && task.masked && !slabs, voxels)),
            weights: each_axis(|pass| arena.buffer(task.blur.passes.get(pass).map_or(0, |(_, weights)| weights.len()))),
            denoising: arena.buffer_if(task.blur.is_automatic, 3),
            range: arena.buffer(RANGE_WORDS),
        }
    }
}

pub(crate) struct FeatureMaker<'a, S: Scaling> {
    context: Context<'a>,
    /// The first frame's.
    scaling: S,
    /// What exact mode multiplies by after the blur.
    ratio: Option<S::T>,
    /// Whether the survey chose a blur for any frame.
    denoises: bool,
    scratch: Lease<FeatureScratch<S::T>>,
}

impl<'a> FeatureMaker<'a, Levels> {
    /// Fast mode's, for the facts of each of the stream's frames.
    pub fn fast(context: Context<'a>, frames: &[&Facts], voxels: usize, slabs: bool) -> Result<Self> {
        let Context { stream, task, .. } = context;
        let scalings = Vec::from_iter(frames.iter().map(|facts| fast::levels(facts.range)));
        let mut maker = Self::new(context, &scalings, None, voxels, slabs)?;
        if task.options.scales_channels_apart() {
            let weights = task.options.weights();
            let greatest = task.options.greatest_weight();
            let mut words = Vec::new();
            for (facts, channel) in frames.iter().flat_map(|facts| (0..task.channels()).map(move |c| (facts, c))) {
                words.extend(fast::levels(facts.range_of(channel)).range());
                words.push(weights.map_or(1.0, |weights| weights[channel] / greatest));
            }
            stream.bus().write_frames(&words, maker.scratch.channels)?;
        }
        if task.blur.is_automatic {
            let weights = Vec::from_iter(frames.iter().flat_map(|facts| facts.blur_weights(task)));
            stream.bus().write_frames(&weights, maker.scratch.denoising)?;
            maker.denoises = weights.iter().any(|&weight| weight > 0.0);
        }
        Ok(maker)
    }
}

impl<'a, S: Scaling> FeatureMaker<'a, S> {
    /// `scalings` has that of each of the stream's frames, and `ratio` is for exact mode.
    pub fn new(context: Context<'a>, scalings: &[S], ratio: Option<S::T>, voxels: usize, slabs: bool) -> Result<Self> {
        let Context { runtime, stream, task, .. } = context;
        let scratch = runtime.lease(|arena| FeatureScratch::new(arena, task, voxels, slabs))?;
        for ((_, weights), target) in task.blur.passes.iter().zip(scratch.weights) {
            stream.bus().write(weights, target)?;
        }
        if stream.frames() > 1 {
            stream.bus().write_frames(&Vec::from_iter(scalings.iter().flat_map(S::range)), scratch.range)?;
        }
        Ok(Self { context, scaling: scalings[0], ratio, denoises: false, scratch })
    }

    /// Whether [`FeatureMaker::make`] gives other features than [`FeatureMaker::make_sharp`].
    pub fn blurs(&self) -> bool {
        self.denoises || !self.context.task.blur.passes.is_empty()
    }

    /// Room for an area's features, in place of those that were made last.
    pub fn room(&self, turn: usize, area: Area) -> Features<S::T> {
        let voxels = area.voxels();
        let channels = self.context.task.geometry.channels;
        Features { values: self.scratch.features[turn % 2].part(0, voxels * channels as usize), voxels, channels }
    }

    /// The block has the blur's halo. The result lasts until the next call.
    pub fn make(&self, block: Block, voxels: Population) -> Result<Prepared<S::T>> {
        let blur = &self.context.task.blur;
        let mut made = self.make_sharp(block.held, voxels)?;
        for (pass, &(axis, _)) in blur.passes.iter().enumerate() {
            made = self.smooth(made, pass, axis, made.area.with(axis, block.core.along(axis)))?;
        }
        // With weights of 0 it only drops the halo.
        if self.denoises || made.area != block.core {
            made = self.denoise(made, block.core)?;
        }
        Ok(made)
    }

    /// An area's features before the blur.
    pub fn make_sharp(&self, area: Area, Population { samples, mask, .. }: Population) -> Result<Prepared<S::T>> {
        let Context { stream, task, monitor, .. } = self.context;
        let scaling = self.scaling;
        let features = self.room(0, area);
        let channels = self.scratch.channels;
        let ranges = if stream.frames() > 1 { self.scratch.range } else { Buf::EMPTY };
        match (channels.is_empty(), task.lab) {
            (true, true) => stream.run(Convert::<S, true> { samples, scaling, ranges, features })?,
            (false, true) => stream.map(ConvertChannels::<true> { samples, channels, features: levels(features) })?,
            (true, false) => self.convert(Convert::<S, false> { samples, scaling, ranges, features })?,
            (false, false) => {
                self.convert(ConvertChannels::<false> { samples, channels, features: levels(features) })?
            }
        }
        monitor.spent(Stage::Features)?;
        Ok(Prepared { area, features, mask })
    }

    fn convert(&self, kernel: impl Conversion + OnCpu) -> Result<()> {
        let stream = self.context.stream;
        if self.context.has_spectra() { stream.run_on_grid(InStrips(kernel)) } else { stream.run(kernel) }
    }

    /// Applies the Gaussian along one axis, which drops the halo along it.
    fn smooth(&self, source: Prepared<S::T>, pass: usize, axis: usize, area: Area) -> Result<Prepared<S::T>> {
        let Context { stream, task, monitor, .. } = self.context;
        let features = self.room(pass + 1, area);
        let weights = self.scratch.weights[pass];
        let whole = Smooth {
            source: source.features,
            // scikit-image blurs across the mask.
            mask: if self.ratio.is_some() { Mask::ALL } else { source.mask },
            source_area: source.area,
            target_area: area,
            target: features,
            weights,
            length: task.geometry.shape[axis],
            axis: axis as u32,
            ratio: self.ratio.filter(|_| pass + 1 == task.blur.passes.len()).unwrap_or(S::T::ONE),
            levels: self.ratio.is_none(),
            first: 0,
            count: area.voxels(),
        };
        let voxel_taps = 2 * weights.len() * task.channels() * stream.frames() as usize;
        let launch_taps = if stream.is_host() { THREAD_TAPS * stream.cpu.threads() } else { GPU_TAPS };
        let most = if stream.tuning.short_launches { 100 } else { launch_taps.div_ceil(voxel_taps) };
        for first in (0..whole.count).step_by(most) {
            if first > 0 {
                monitor.pulse(Stage::Smooth)?;
            }
            stream.run(Smooth { first, count: most.min(whole.count - first), ..whole })?;
        }
        self.blurred(source, features, area, pass)
    }

    /// Applies the automatic blur, which drops all the halo.
    fn denoise(&self, source: Prepared<S::T>, area: Area) -> Result<Prepared<S::T>> {
        let features = self.room(1, area);
        self.context.stream.run(Denoise {
            source: levels(source.features),
            source_area: source.area,
            mask: source.mask,
            target: levels(features),
            target_area: area,
            weights: self.scratch.denoising,
        })?;
        self.blurred(source, features, area, 0)
    }

    /// Gives the features that a pass of the blur has made their part of the source's mask.
    fn blurred(
        &self,
        source: Prepared<S::T>,
        features: Features<S::T>,
        area: Area,
        pass: usize,
    ) -> Result<Prepared<S::T>> {
        let Context { stream, monitor, .. } = self.context;
        let mask = if source.mask.is_all() || source.area.is_contiguous(area) {
            source.mask.part(source.area.voxel(area.origin) as usize, area.voxels())
        } else {
            let source_area = source.area;
            let target = self.scratch.masks[pass % 2].part(0, area.voxels());
            let source = source.mask.0;
            stream.run(CopyBox { source, source_area, target, target_area: area, part: area, voxel_bytes: 1 })?;
            Mask(target)
        };
        monitor.spent(Stage::Smooth)?;
        Ok(Prepared { area, features, mask })
    }
}

/// Fast mode's features as the `f32`s that they are, for the kernels that only it has.
fn levels<T: Real>(Features { values, voxels, channels }: Features<T>) -> Features<f32> {
    Features { values: values.bytes().cast(), voxels, channels }
}
