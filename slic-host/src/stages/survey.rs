//! The first look at the samples: their range, and whether they can be segmented at all.
//!
//! Percentiles are exact. They are found by radix selection: each pass counts one more digit of the samples' keys, among
//! those that begin as the wanted ones do. The first digit is counted along with the extremes.
//!
//! Where each channel has a range of its own it has a survey of its own, and they all share their passes.

mod in_blocks;
mod in_frames;

use serde::{Deserialize, Serialize};
use slic_kernels::Buf;
use slic_kernels::channels::InChannel;
use slic_kernels::geometry::Area;
use slic_kernels::range::{Absence, Digits, Extremes, FirstNonFinite, Population, RANKS, narrow};
use slic_kernels::samples::{Mask, Samples};

use super::Context;
use crate::plan::{Look, Task};
use crate::runtime::Arena;
use crate::values::intensity;
use crate::{Error, IntensityRange, Result, Stage};

/// What is known of the samples that share one of a task's ranges.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Survey {
    /// The voxels inside the mask.
    pub inside: u64,
    pub extremes: (f64, f64),
    /// The range that the options ask for. The automatic one starts from the extremes.
    pub range: (f64, f64),
}

/// What the blocks of one pass add up to.
pub(crate) struct SurveyScratch {
    /// The one channel that is looked at, if not all are.
    channel: Option<u32>,
    found: Buf<u64>,
    digits: Buf<u64>,
    /// How far the percentiles of a frame in a group have been narrowed down.
    selection: Buf<u64>,
}

impl SurveyScratch {
    /// One for each of the task's ranges.
    pub fn each(arena: &mut Arena, task: &Task<'_>) -> Vec<Self> {
        let percentiles = task.recipe().looks.has(Look::Percentiles);
        let bins = usize::from(percentiles) * (RANKS << digit_bits(task));
        arena.count_host((bins * size_of::<u64>()) as u64);
        let channels = (0..task.ranges() as u32).map(|channel| (task.ranges() > 1).then_some(channel));
        let scratch = |channel| Self {
            channel,
            found: arena.buffer(3),
            digits: arena.buffer(bins),
            selection: arena.buffer_if(percentiles && task.is_in_group, 2 * RANKS),
        };
        channels.map(scratch).collect()
    }

    /// Whether it is the one that reports progress.
    fn is_first(&self) -> bool {
        self.channel.is_none_or(|channel| channel == 0)
    }

    /// Counts the digit at `shift` of the keys that have these prefixes, or those of each frame's `selection`.
    fn count_digits(
        &self,
        Context { stream, task, .. }: Context<'_>,
        of: Population,
        shift: u32,
        prefixes: [u64; RANKS],
        selection: Buf<u64>,
    ) -> Result<()> {
        let digits = Digits { of, prefixes, selection, shift, digit_bits: digit_bits(task), counts: self.digits };
        match self.channel {
            _ if self.digits.is_empty() => Ok(()),
            Some(channel) => {
                stream.map(InChannel { kernel: Digits { of: flat(of), ..digits }, of, channel, inside: Buf::EMPTY })
            }
            None => stream.map(digits),
        }
    }
}

/// What a kernel in one channel is given.
fn flat(of: Population) -> Population {
    Population { samples: Samples { channels: 1, ..of.samples }, mask: Mask::ALL, ..of }
}

/// What a pass looks for.
#[derive(Clone, Copy, Serialize, Deserialize)]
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

/// The bits that a pass settles. The histograms of many channels or frames would take too much memory with more than 8.
fn digit_bits(task: &Task<'_>) -> u32 {
    task.dtype.kind().bits().min(if task.ranges() > 4 || task.is_in_group { 8 } else { 16 })
}

/// The range that spans two others.
pub(crate) fn both(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}

fn first_shift(task: &Task<'_>) -> u32 {
    task.dtype.kind().bits() - digit_bits(task)
}

impl Pass {
    pub fn begin(self, Context { stream, .. }: Context<'_>, scratch: &SurveyScratch) -> Result<()> {
        stream.fill(scratch.found, if matches!(self, Self::NonFinite) { 0xff } else { 0 })?;
        stream.fill(scratch.digits, 0)
    }

    pub fn add(self, context: Context<'_>, scratch: &SurveyScratch, area: Area, of: Population) -> Result<()> {
        let Context { stream, task, monitor, .. } = context;
        let SurveyScratch { channel, found, .. } = *scratch;
        let count_digits = |prefixes, shift| scratch.count_digits(context, of, shift, prefixes, Buf::EMPTY);
        match self {
            Self::Extremes => {
                let (kernel, inside) = (Extremes { of: flat(of), found }, found.part(2, usize::from(task.masked)));
                match channel {
                    Some(channel) => stream.map(InChannel { kernel, of, channel, inside })?,
                    None => stream.run(Extremes { of, found })?,
                }
                count_digits([0; RANKS], first_shift(task))?;
            }
            Self::Digit { prefixes, shift, .. } => count_digits(prefixes, shift)?,
            Self::NonFinite => stream.map(FirstNonFinite { of, area, image: task.geometry.dims(), first: found })?,
        }
        monitor.advance(Stage::Range, usize::from(scratch.is_first()) * of.voxels)
    }

    /// Ends the pass, once every block has been added.
    pub fn end(self, context: Context<'_>, scratch: &SurveyScratch) -> Result<Next> {
        let Context { stream, task, monitor, .. } = context;
        match self {
            Self::Extremes => {
                let Some(survey) = Survey::of(task, &stream.bus().read(scratch.found)?)? else {
                    return Ok(Next::Pass(Self::NonFinite));
                };
                let Some(ranks) = survey.ranks(task) else { return Ok(Next::Done(survey)) };
                monitor.expect(usize::from(scratch.is_first()) * (first_shift(task) / digit_bits(task)) as usize);
                Self::Digit { survey, shift: first_shift(task), prefixes: [0; RANKS], ranks }.end(context, scratch)
            }
            Self::Digit { survey, shift, mut prefixes, mut ranks } => {
                let digit_bits = digit_bits(task);
                let counts = stream.bus().read(scratch.digits)?;
                narrow(|bin| counts[bin], digit_bits, &mut prefixes, &mut ranks);
                match shift.checked_sub(digit_bits) {
                    Some(shift) => Ok(Next::Pass(Self::Digit { survey, shift, prefixes, ranks })),
                    None => survey.with_percentiles(task, prefixes, scratch.channel).map(Next::Done),
                }
            }
            Self::NonFinite => Err(Error::not_finite(task.geometry.position(stream.bus().read(scratch.found)?[0]))),
        }
    }
}

impl Survey {
    /// Reads what [`Extremes`] found, unless a sample is not finite. Percentiles are left for later.
    fn of(task: &Task<'_>, found: &[u64]) -> Result<Option<Self>> {
        let inside = if task.masked { found[2] } else { task.geometry.voxels() };
        if inside == 0 {
            let once = |absence: Absence| format!(" once samples of {} are left out", intensity(absence.value));
            let nodata = task.absence.map_or(String::new(), once);
            return Err(Error::input(format!("the mask is empty{nodata}, so there is nothing to segment")));
        }
        let (kind, full_scale) = (task.dtype.kind(), task.dtype.full_scale());
        let extremes = (kind.value_of_key(!found[0]), kind.value_of_key(found[1]));
        let range = match task.options.range_rule() {
            IntensityRange::Unscaled if task.lab => (0.0, full_scale),
            // scikit-image takes a signed type's least value for the one above it.
            IntensityRange::MinMax if kind.is_signed() => (extremes.0.max(-full_scale), extremes.1.max(-full_scale)),
            IntensityRange::Values(low, high) => (low, high),
            _ => extremes,
        };
        let survey = Self { inside, extremes, range };
        Ok((extremes.0.is_finite() && extremes.1.is_finite()).then_some(survey))
    }

    fn samples(&self, task: &Task<'_>) -> u64 {
        self.inside * (task.channels() / task.ranges()) as u64
    }

    /// Where the two percentiles lie among the sorted samples, if they are wanted.
    fn percentile_places(&self, task: &Task<'_>) -> Option<[f64; 2]> {
        let IntensityRange::Percentiles(low, high) = task.options.range_rule() else { return None };
        Some([low, high].map(|percent| percent / 100.0 * (self.samples(task) - 1) as f64))
    }

    /// The ranks of the samples on either side of each percentile, if they are wanted.
    fn ranks(&self, task: &Task<'_>) -> Option<[u64; RANKS]> {
        let places = self.percentile_places(task)?;
        let last = self.samples(task) - 1;
        Some(std::array::from_fn(|i| (places[i / 2] as u64 + i as u64 % 2).min(last)))
    }

    /// `keys` are those of the samples on either side of each percentile.
    fn with_percentiles(self, task: &Task<'_>, keys: [u64; RANKS], channel: Option<u32>) -> Result<Self> {
        let (values, places) = (keys.map(|key| task.dtype.kind().value_of_key(key)), self.percentile_places(task));
        let fraction = |i: usize| places.map_or(0.0, |places| places[i].fract());
        let between = |i: usize| values[2 * i] + (values[2 * i + 1] / 2.0 - values[2 * i] / 2.0) * (2.0 * fraction(i));
        let range = (between(0), between(1));
        match task.options.range_rule() {
            IntensityRange::Percentiles(low, high) if range.0 == range.1 && self.extremes.0 != self.extremes.1 => {
                let of = channel.map_or(String::new(), |channel| format!(" of channel {channel}"));
                let allowed = format_args!("wider, since both percentiles{of} are {}", range.0);
                Err(Error::option("range", format_args!("p{low},p{high}"), allowed))
            }
            _ => Ok(Self { range, ..self }),
        }
    }
}
