//! Chooses how each channel is normalised, so that neither its unit, an offset nor an outlier costs the filters accuracy.

use slic_kernels::Buf;
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_row::{Record, ReduceByRow};
use slic_kernels::regions::filters::load::Normalisation;
use slic_kernels::regions::filters::sums::LEVEL_BITS;
use slic_kernels::regions::fixed_point::scale_for;
use slic_kernels::regions::intensity::{SampleSums, is_narrow};
use slic_kernels::samples::{Kind, Samples};

use crate::Result;
use crate::runtime::{Arena, Stream};

/// The *usual* samples are the greatest, unless those of some region are more than this many bits smaller.
const SPREAD_BITS: u64 = 10;
/// The sums have room for values that are this many bits larger than the usual samples.
const HEADROOM_BITS: u32 = 12;
/// The same above the greatest sample of a type. No filter gives more than 12 times that.
const TYPE_HEADROOM_BITS: u32 = 4;
/// Normalised samples should be below 2 to this power, and the usual ones above its inverse, to stay normal in an `f32`.
const SAFE_BITS: u32 = 100;
/// About how many regions' extremes come to the host at once.
const PIECE_CELLS: usize = 1 << 12;

/// That of a type that needs no look at its samples.
pub(crate) fn normalisation_of_type(kind: Kind) -> Option<Normalisation> {
    let levels = || (1u64 << (LEVEL_BITS - TYPE_HEADROOM_BITS - kind.bits())) as f64;
    is_narrow(kind).then(|| Normalisation { offset: 0.0, gain: 1.0, levels: levels() })
}

/// The extremes of each region in each channel.
pub(crate) struct Ranges {
    sums: Buf<u64>,
}

impl Ranges {
    pub fn new(arena: &mut Arena, cells: usize) -> Self {
        Self { sums: arena.buffer(cells * SampleSums::WORDS) }
    }

    pub fn clear(&self, stream: &Stream) -> Result<()> {
        stream.fill(self.sums, 0)
    }

    pub fn add(&self, stream: &Stream, rows: Rows, samples: Samples) -> Result<()> {
        stream.run(ReduceByRow::new(SampleSums(samples), rows, self.sums))
    }

    /// Shows `visit` the channel and the extremes of each cell that has finite ones.
    fn each(&self, stream: &Stream, kind: Kind, channels: usize, mut visit: impl FnMut(usize, [f64; 2])) -> Result<()> {
        for piece in self.sums.pieces(PIECE_CELLS.next_multiple_of(channels) * SampleSums::WORDS) {
            let words = stream.bus().read(piece)?;
            for (cell, &[count, .., least, greatest]) in words.as_chunks::<{ SampleSums::WORDS }>().0.iter().enumerate()
            {
                let extremes = [!least, greatest].map(|key| kind.value_of_key(key));
                if count > 0 && extremes.iter().all(|extreme| extreme.is_finite()) {
                    visit(cell % channels, extremes);
                }
            }
        }
        Ok(())
    }

    /// The offset is the point of a channel's range that is nearest to 0.
    pub fn finish(&self, stream: &Stream, kind: Kind, channels: usize) -> Result<Vec<Normalisation>> {
        let mut ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; channels];
        self.each(stream, kind, channels, |channel, [least, greatest]| {
            let range = &mut ranges[channel];
            *range = [range[0].min(least), range[1].max(greatest)];
        })?;
        let offset_of =
            |&[least, greatest]: &[f64; 2]| if least <= greatest { 0f64.clamp(least, greatest) } else { 0.0 };
        let offsets: Vec<f64> = ranges.iter().map(offset_of).collect();

        let mut exponents = vec![Exponents(None); channels];
        self.each(stream, kind, channels, |channel, extremes| {
            let [below, above] = extremes.map(|extreme| (extreme - offsets[channel]).abs());
            exponents[channel].add(below.max(above));
        })?;
        Ok(offsets.into_iter().zip(exponents).map(|(offset, exponents)| exponents.normalisation(offset)).collect())
    }
}

/// The least and the greatest biased exponent of the regions' greatest magnitudes, other than 0.
#[derive(Clone, Copy)]
struct Exponents(Option<[u64; 2]>);

impl Exponents {
    fn add(&mut self, magnitude: f64) {
        if magnitude > 0.0 {
            let exponent = magnitude.to_bits() >> 52;
            let [least, greatest] = self.0.unwrap_or([exponent; 2]);
            self.0 = Some([least.min(exponent), greatest.max(exponent)]);
        }
    }

    fn normalisation(self, offset: f64) -> Normalisation {
        let power = |exponent: u64| f64::from_bits(exponent.clamp(1, 2044) << 52);
        let [usual, greatest] = match self.0 {
            Some([least, greatest]) => [greatest.min(least + SPREAD_BITS), greatest].map(power),
            None => [1.0; 2],
        };
        let to_one = scale_for(usual, 0);
        // If an `f32` cannot hold both ends of the range, the end that is further from 1 gives way.
        let least_gain = (to_one / (1u128 << SAFE_BITS) as f64).min(1.0);
        let gain = to_one.min(scale_for(greatest, SAFE_BITS)).max(least_gain);
        Normalisation { offset, gain, levels: scale_for(usual * gain, LEVEL_BITS - HEADROOM_BITS) }
    }
}
