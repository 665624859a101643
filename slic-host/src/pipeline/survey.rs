//! The first look at the samples: their range, and whether they can be segmented at all.

use slic_kernels::range::{Digits, Extremes, FirstNonFinite, RANKS};

use super::Context;
use super::feed::Feed;
use crate::{Error, IntensityRange, Result, Stage};

pub(super) struct Survey {
    /// The voxels inside the mask.
    pub inside: u64,
    pub extremes: (f64, f64),
    /// The samples that become the least and the greatest feature.
    pub range: (f64, f64),
    /// Whether colour distances are in the samples' own unit, and not in that of the range.
    pub unscaled: bool,
}

pub(super) fn survey(context: Context<'_>, feed: &mut Feed<'_>) -> Result<Survey> {
    let Context { queue, task, monitor, .. } = context;
    let found = queue.filled("survey", 3, 0)?;
    feed.sweep(context, task.geometry.planes(), 0, |chunk| {
        queue.run(Extremes { of: chunk.population(), found })?;
        monitor.advance(Stage::Range, chunk.slab.dims.voxels())
    })?;
    let found = queue.read(found)?;
    let inside = if task.masked { found[2] } else { task.geometry.voxels() };
    if inside == 0 {
        let nodata =
            task.options.nodata.map_or(String::new(), |value| format!(" once samples of {value} are left out"));
        return Err(Error::input(format!("the mask is empty{nodata}, so there is nothing to segment")));
    }
    let kind = task.dtype.kind();
    let extremes = (kind.value_of_key(!found[0]), kind.value_of_key(found[1]));
    if !(extremes.0.is_finite() && extremes.1.is_finite()) {
        return Err(non_finite(context, feed)?);
    }
    let range = match task.options.range {
        IntensityRange::Unscaled if task.lab => (0.0, task.dtype.full_scale()),
        // scikit-image takes a signed type's least value for the one above it.
        IntensityRange::MinMax if kind.is_signed() => {
            (extremes.0.max(-task.dtype.full_scale()), extremes.1.max(-task.dtype.full_scale()))
        }
        IntensityRange::MinMax | IntensityRange::Unscaled => extremes,
        IntensityRange::Values(low, high) => (low, high),
        IntensityRange::Percentiles(low, high) => {
            let range = percentiles(context, feed, inside * u64::from(task.geometry.channels), [low, high])?;
            if range.0 == range.1 && extremes.0 != extremes.1 {
                let allowed = format_args!("wider, since both percentiles are {}", range.0);
                return Err(Error::option("range", format_args!("p{low},p{high}"), allowed));
            }
            range
        }
    };
    Ok(Survey { inside, extremes, range, unscaled: task.options.range == IntensityRange::Unscaled })
}

fn non_finite(context: Context<'_>, feed: &mut Feed<'_>) -> Result<Error> {
    let Context { queue, task, .. } = context;
    let first = queue.filled("survey", 1, 0xff)?;
    feed.sweep(context, task.geometry.planes(), 0, |chunk| {
        queue.map(FirstNonFinite { of: chunk.population(), offset: chunk.slab.offset(), first })
    })?;
    Ok(Error::input(format!(
        "the image has NaN or infinite samples, the first at {:?}; \
         leave them out with a mask (--mask) or a nodata value (--nodata nan)",
        task.geometry.position(queue.read(first)?[0])
    )))
}

/// Two exact percentiles of `count` samples, by radix selection.
fn percentiles(context: Context<'_>, feed: &mut Feed<'_>, count: u64, percents: [f64; 2]) -> Result<(f64, f64)> {
    let Context { queue, task, monitor, .. } = context;
    let (kind, places) = (task.dtype.kind(), percents.map(|percent| percent / 100.0 * (count - 1) as f64));
    let mut ranks: [u64; RANKS] = std::array::from_fn(|i| (places[i / 2] as u64 + i as u64 % 2).min(count - 1));
    let (mut prefixes, digit_bits) = ([0; RANKS], task.dtype.digit_bits());
    monitor.expect((kind.bits() / digit_bits) as usize);
    for shift in (0..kind.bits()).step_by(digit_bits as usize).rev() {
        let counts = queue.filled("digits", RANKS << digit_bits, 0)?;
        feed.sweep(context, task.geometry.planes(), 0, |chunk| {
            queue.map(Digits { of: chunk.population(), prefixes, shift, digit_bits, counts })?;
            monitor.advance(Stage::Range, chunk.slab.dims.voxels())
        })?;
        let (counts, asked) = (queue.read(counts)?, prefixes);
        for (prefix, rank) in prefixes.iter_mut().zip(&mut ranks) {
            let histogram = asked.iter().take_while(|other| *other != prefix).count();
            let before = counts[histogram << digit_bits..][..(1 << digit_bits) - 1].iter().take_while(|&&count| {
                let passed = count <= *rank;
                *rank -= if passed { count } else { 0 };
                passed
            });
            *prefix = *prefix << digit_bits | before.count() as u64;
        }
    }
    let values = prefixes.map(|key| kind.value_of_key(key));
    let between =
        |i: usize| values[2 * i] + (values[2 * i + 1] / 2.0 - values[2 * i] / 2.0) * (2.0 * places[i].fract());
    Ok((between(0), between(1)))
}
