//! Features, made once for a job that fits in memory and for each slab otherwise.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::features::{Convert, Features, Scaling};
use slic_kernels::geometry::Slab;
use slic_kernels::real::Real;
use slic_kernels::samples::Mask;
use slic_kernels::smooth::Smooth;

use super::Context;
use super::feed::{Chunk, Feed};
use crate::geometry::Geometry;
use crate::{DType, Error, Mode, Options, Result, Stage};

/// The widest blur, in voxels.
const MAX_SIGMA: f64 = 1000.0;

/// The passes of the blur, in order: each one's axis, and its weights from the centre outwards.
pub(super) struct Blur(Vec<(usize, Vec<f64>)>);

impl Blur {
    pub fn new(geometry: &Geometry, options: &Options, dtype: DType) -> Result<Self> {
        let exact = options.mode == Mode::Exact;
        let round = |value: f64| if exact && dtype.is_single() { f64::from(value as f32) } else { value };
        let sigma = geometry.per_axis("sigma", &options.sigma, 0.0)?;
        let mut spacing = match &options.spacing {
            Some(spacing) if options.sigma.0.len() == 1 => geometry.per_axis("spacing", spacing, 1.0)?,
            _ => [1.0; 3],
        };
        // Exact mode also filters axes of length 1, which changes last bits.
        let mut axes: Vec<usize> = (0..3).filter(|&axis| exact || geometry.shape[axis] > 1).collect();
        axes.sort_by_key(|&axis| geometry.order[axis]);
        if options.segment_size.is_some() {
            let unit = axes.iter().map(|&axis| spacing[axis]).fold(f64::INFINITY, f64::min);
            spacing = spacing.map(|spacing| f64::from((spacing / unit) as f32));
        }
        let mut passes = Vec::new();
        for axis in axes {
            let sigma = round(round(sigma[axis]) / round(spacing[axis]));
            if sigma > MAX_SIGMA {
                return Err(Error::option(
                    "sigma",
                    format_args!("{sigma} voxels"),
                    format_args!("at most {MAX_SIGMA}"),
                ));
            }
            let (radius, factor) = ((4.0 * sigma + 0.5) as i64, round(-0.5 / round(sigma * sigma)));
            if radius > 0 {
                let curve: Vec<f64> =
                    (-radius..=radius).map(|offset| (factor * (offset * offset) as f64).exp()).collect();
                let total = pairwise_sum(&curve);
                passes.push((axis, curve[radius as usize..].iter().map(|weight| weight / total).collect()));
            }
        }
        Ok(Self(passes))
    }

    /// The planes that a slab needs on either side, if there is a blur.
    pub fn halo(&self) -> Option<u32> {
        self.0.iter().map(|(axis, weights)| if *axis == 0 { weights.len() as u32 - 1 } else { 0 }).max()
    }
}

/// A sum in NumPy's order.
fn pairwise_sum(values: &[f64]) -> f64 {
    if values.len() > 128 {
        let (first, second) = values.split_at(values.len() / 16 * 8);
        return pairwise_sum(first) + pairwise_sum(second);
    }
    let (rows, rest) = values.as_chunks::<8>();
    let s = rows.iter().fold([0.0; 8], |sums, row| std::array::from_fn(|i| sums[i] + row[i]));
    rest.iter().fold(((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7])), |sum, value| sum + value)
}

/// Some planes, ready to be clustered.
#[derive(Clone, Copy)]
pub(super) struct Prepared<T> {
    pub slab: Slab,
    pub features: Features<T>,
    pub mask: Mask,
}

pub(super) struct FeatureFeed<'a, S: Scaling> {
    context: Context<'a>,
    pub feed: Feed<'a>,
    scaling: S,
    /// What exact mode multiplies by after the blur.
    ratio: Option<S::T>,
    weights: Vec<Buf<f64>>,
    whole: Option<Prepared<S::T>>,
}

impl<'a, S: Scaling> FeatureFeed<'a, S> {
    pub fn new(context: Context<'a>, feed: Feed<'a>, scaling: S, ratio: Option<S::T>) -> Result<Self> {
        let mut weights = Vec::new();
        for ((_, values), name) in context.task.blur.0.iter().zip(["first blur", "second blur", "third blur"]) {
            weights.push(context.queue.buffer(name, values.len())?);
            context.queue.write(values, weights[weights.len() - 1])?;
        }
        Ok(Self { context, feed, scaling, ratio, weights, whole: None })
    }

    /// Shows `visit` the features of these planes, in order.
    pub fn sweep(&mut self, planes: Range<u32>, mut visit: impl FnMut(Prepared<S::T>) -> Result<()>) -> Result<()> {
        if let Some(prepared) = self.whole {
            return visit(prepared);
        }
        let Self { context, feed, scaling, ratio, weights, whole } = self;
        feed.sweep(*context, planes, context.task.blur.halo().unwrap_or(0), |chunk| {
            let prepared = smooth(*context, chunk, convert(*context, chunk, *scaling)?, weights, *ratio)?;
            *whole = context.plan.whole.then_some(prepared);
            visit(prepared)
        })
    }
}

const BUFFERS: [&str; 2] = ["features", "smoothed features"];

fn buffer<T: Real>(context: Context<'_>, turn: usize, slab: Slab) -> Result<Features<T>> {
    let (voxels, channels) = (slab.dims.voxels(), context.task.geometry.channels);
    Ok(Features { values: context.queue.buffer(BUFFERS[turn % 2], voxels * channels as usize)?, voxels, channels })
}

fn convert<S: Scaling>(context: Context<'_>, chunk: Chunk, scaling: S) -> Result<Features<S::T>> {
    let (samples, features) = (chunk.samples, buffer(context, 0, chunk.slab)?);
    if context.task.lab {
        context.queue.run(Convert::<S, true> { samples, scaling, features })?;
    } else {
        context.queue.run(Convert::<S, false> { samples, scaling, features })?;
    }
    context.monitor.spent(Stage::Features).map(|()| features)
}

/// Blurs a chunk's features, which drops its halo.
fn smooth<T: Real>(
    context: Context<'_>,
    chunk: Chunk,
    features: Features<T>,
    weights: &[Buf<f64>],
    ratio: Option<T>,
) -> Result<Prepared<T>> {
    let Context { queue, task, monitor, .. } = context;
    let (slab, mut source) = (chunk.core, Prepared { slab: chunk.slab, features, mask: chunk.mask });
    let mask = chunk.mask.part((slab.offset() - chunk.slab.offset()) as usize, slab.dims.voxels());
    for (pass, (&(axis, _), &weights_here)) in task.blur.0.iter().zip(weights).enumerate() {
        let target = buffer(context, pass + 1, slab)?;
        queue.run(Smooth {
            source: source.features,
            // scikit-image blurs across the mask.
            mask: if ratio.is_some() { Mask::ALL } else { source.mask },
            source_first: source.slab.first,
            slab,
            target,
            weights: weights_here,
            length: task.geometry.shape[axis],
            axis: axis as u32,
            ratio: ratio.filter(|_| pass + 1 == weights.len()).unwrap_or(T::ONE),
            levels: ratio.is_none(),
        })?;
        source = Prepared { slab, features: target, mask };
        monitor.spent(Stage::Smooth)?;
    }
    Ok(source)
}
