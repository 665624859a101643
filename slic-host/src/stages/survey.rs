//! The first look at the samples: their range, and whether they can be segmented at all.
//!
//! Percentiles are exact. They are found by radix selection: each pass counts one more digit of the samples' keys, among
//! those that begin as the wanted ones do. The first digit is counted along with the extremes.

use slic_kernels::Buf;
use slic_kernels::geometry::Area;
use slic_kernels::range::{Digits, Extremes, FirstNonFinite, Population, RANKS};

use super::Context;
use crate::plan::Task;
use crate::runtime::Arena;
use crate::{Error, IntensityRange, Result, Stage};

#[derive(Clone, Copy)]
pub(crate) struct Survey {
    /// The voxels inside the mask.
    pub inside: u64,
    pub extremes: (f64, f64),
    /// The samples that become the least and the greatest feature.
    pub range: (f64, f64),
    /// Whether colour distances are in the samples' own unit, and not in that of the range.
    pub unscaled: bool,
}

/// What the blocks of one pass add up to.
pub(crate) struct SurveyScratch {
    found: Buf<u64>,
    digits: Buf<u64>,
}

impl SurveyScratch {
    pub fn new(arena: &mut Arena, task: &Task<'_>) -> Self {
        let percentiles = matches!(task.options.range, IntensityRange::Percentiles(..));
        let bins = usize::from(percentiles) * (RANKS << task.dtype.digit_bits());
        arena.count_host((bins * size_of::<u64>()) as u64);
        Self { found: arena.buffer(3), digits: arena.buffer(bins) }
    }

    /// What [`Pass::Extremes`] found in each of the stream's frames, but for those with a sample that is not finite.
    pub fn surveys(&self, Context { stream, task, .. }: Context<'_>) -> Result<Vec<Option<Survey>>> {
        stream.bus().read(self.found)?.chunks(self.found.len()).map(|found| Survey::of(task, found)).collect()
    }
}

/// What a pass looks for.
#[derive(Clone, Copy)]
pub(crate) enum Pass {
    Extremes,
    /// The digit at `shift` of the keys that have these prefixes, to find the samples of these ranks among them.
    Digit {
        survey: Survey,
        shift: u32,
        prefixes: [u64; RANKS],
        ranks: [u64; RANKS],
    },
    /// The position of a sample that the first pass refused.
    NonFinite,
}

pub(crate) enum Next {
    Pass(Pass),
    Done(Survey),
}

fn first_shift(task: &Task<'_>) -> u32 {
    task.dtype.kind().bits() - task.dtype.digit_bits()
}

impl Pass {
    pub fn begin(self, Context { stream, .. }: Context<'_>, scratch: &SurveyScratch) -> Result<()> {
        stream.fill(scratch.found, if matches!(self, Self::NonFinite) { 0xff } else { 0 })?;
        stream.fill(scratch.digits, 0)
    }

    pub fn add(self, context: Context<'_>, scratch: &SurveyScratch, area: Area, of: Population) -> Result<()> {
        let (Context { stream, task, monitor, .. }, &SurveyScratch { found, digits: counts }) = (context, scratch);
        let digits = |prefixes, shift| Digits { of, prefixes, shift, digit_bits: task.dtype.digit_bits(), counts };
        match self {
            Self::Extremes if counts.is_empty() => stream.run(Extremes { of, found })?,
            Self::Extremes => {
                stream.run(Extremes { of, found })?;
                stream.map(digits([0; RANKS], first_shift(task)))?;
            }
            Self::Digit { prefixes, shift, .. } => stream.map(digits(prefixes, shift))?,
            Self::NonFinite => stream.map(FirstNonFinite { of, area, image: task.geometry.dims(), first: found })?,
        }
        monitor.advance(Stage::Range, of.voxels)
    }

    /// Ends the pass, once every block has been added.
    pub fn end(self, context: Context<'_>, scratch: &SurveyScratch) -> Result<Next> {
        let Context { stream, task, monitor, .. } = context;
        match self {
            Self::Extremes => {
                let Some(survey) = scratch.surveys(context)?[0] else {
                    return Ok(Next::Pass(Self::NonFinite));
                };
                let Some(places) = survey.percentile_places(task) else { return Ok(Next::Done(survey)) };
                let last = survey.inside * task.channels() as u64 - 1;
                let ranks = std::array::from_fn(|i| (places[i / 2] as u64 + i as u64 % 2).min(last));
                monitor.expect((first_shift(task) / task.dtype.digit_bits()) as usize);
                Self::Digit { survey, shift: first_shift(task), prefixes: [0; RANKS], ranks }.end(context, scratch)
            }
            Self::Digit { survey, shift, mut prefixes, mut ranks } => {
                let digit_bits = task.dtype.digit_bits();
                select_digits(&stream.bus().read(scratch.digits)?, digit_bits, &mut prefixes, &mut ranks);
                match shift.checked_sub(digit_bits) {
                    Some(shift) => Ok(Next::Pass(Self::Digit { survey, shift, prefixes, ranks })),
                    None => survey.with_percentiles(task, prefixes).map(Next::Done),
                }
            }
            Self::NonFinite => Err(Error::input(format!(
                "the image has NaN or infinite samples, the first at {:?}; \
                 leave them out with a mask (--mask) or a nodata value (--nodata nan)",
                task.geometry.position(stream.bus().read(scratch.found)?[0])
            ))),
        }
    }
}

/// Appends to each prefix the digit of the sample of its rank, and makes the rank one among those with that digit.
fn select_digits(counts: &[u64], digit_bits: u32, prefixes: &mut [u64; RANKS], ranks: &mut [u64; RANKS]) {
    let asked = *prefixes;
    for (prefix, rank) in prefixes.iter_mut().zip(ranks) {
        let histogram = asked.iter().take_while(|other| *other != prefix).count();
        let before = counts[histogram << digit_bits..][..(1 << digit_bits) - 1].iter().take_while(|&&count| {
            let passed = count <= *rank;
            *rank -= if passed { count } else { 0 };
            passed
        });
        *prefix = *prefix << digit_bits | before.count() as u64;
    }
}

impl Survey {
    /// Reads what [`Extremes`] found, unless a sample is not finite. Percentiles are left for later.
    fn of(task: &Task<'_>, found: &[u64]) -> Result<Option<Self>> {
        let inside = if task.masked { found[2] } else { task.geometry.voxels() };
        if inside == 0 {
            let nodata =
                task.options.nodata.map_or(String::new(), |value| format!(" once samples of {value} are left out"));
            return Err(Error::input(format!("the mask is empty{nodata}, so there is nothing to segment")));
        }
        let (kind, full_scale) = (task.dtype.kind(), task.dtype.full_scale());
        let extremes = (kind.value_of_key(!found[0]), kind.value_of_key(found[1]));
        let range = match task.options.range {
            IntensityRange::Unscaled if task.lab => (0.0, full_scale),
            // scikit-image takes a signed type's least value for the one above it.
            IntensityRange::MinMax if kind.is_signed() => (extremes.0.max(-full_scale), extremes.1.max(-full_scale)),
            IntensityRange::Values(low, high) => (low, high),
            _ => extremes,
        };
        let survey = Self { inside, extremes, range, unscaled: task.options.range == IntensityRange::Unscaled };
        Ok((extremes.0.is_finite() && extremes.1.is_finite()).then_some(survey))
    }

    /// Where the two percentiles lie among the sorted samples, if they are wanted.
    fn percentile_places(&self, task: &Task<'_>) -> Option<[f64; 2]> {
        let IntensityRange::Percentiles(low, high) = task.options.range else { return None };
        Some([low, high].map(|percent| percent / 100.0 * (self.inside * task.channels() as u64 - 1) as f64))
    }

    /// `keys` are those of the samples on either side of each percentile.
    fn with_percentiles(self, task: &Task<'_>, keys: [u64; RANKS]) -> Result<Self> {
        let (values, places) = (keys.map(|key| task.dtype.kind().value_of_key(key)), self.percentile_places(task));
        let fraction = |i: usize| places.map_or(0.0, |places| places[i].fract());
        let between = |i: usize| values[2 * i] + (values[2 * i + 1] / 2.0 - values[2 * i] / 2.0) * (2.0 * fraction(i));
        let range = (between(0), between(1));
        match task.options.range {
            IntensityRange::Percentiles(low, high) if range.0 == range.1 && self.extremes.0 != self.extremes.1 => {
                let allowed = format_args!("wider, since both percentiles are {}", range.0);
                Err(Error::option("range", format_args!("p{low},p{high}"), allowed))
            }
            _ => Ok(Self { range, ..self }),
        }
    }
}
