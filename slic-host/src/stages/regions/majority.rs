//! Each region's commonest scribble.

use slic_kernels::Buf;
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_key::SumByKey;
use slic_kernels::regions::majority::{Commonest, Counts, HIGHEST, Scribbles, Shares};
use slic_kernels::regions::missing::MissingSamples;
use slic_kernels::samples::Samples;

use super::fetch;
use super::key_set::{HasSet, Set, SetSize};
use crate::runtime::{Arena, Stream};
use crate::values::regions::Majority;
use crate::{Error, Result};

/// A *mark* is a value that some voxel of a region has.
pub(crate) struct MarkSet {
    set: Set,
    best: Commonest,
}

impl HasSet for MarkSet {
    fn set(&self) -> Set {
        self.set
    }

    fn clear(&self, stream: &Stream) -> Result<()> {
        let Commonest { counts: Counts { of_slot, sizes, invalid, .. }, most, codes } = self.best;
        self.set.clear(stream)?;
        [of_slot, sizes, most].into_iter().try_for_each(|counts| stream.fill(counts, 0))?;
        stream.fill(invalid, 0)?;
        stream.fill(codes, 0xff)
    }
}

impl MarkSet {
    pub fn new(arena: &mut Arena, regions: usize, size: SetSize) -> Self {
        let (set, of_slot) = (Set::new(arena, size), arena.buffer(size.slots()));
        let counts = Counts { marks: set.keys, of_slot, sizes: arena.buffer(regions), invalid: arena.buffer(1) };
        Self { set, best: Commonest { counts, most: arena.buffer(regions), codes: arena.buffer(regions) } }
    }

    pub fn result_bytes(regions: usize) -> usize {
        2 * regions * size_of::<f64>()
    }

    pub fn add(&self, stream: &Stream, rows: Rows, samples: Samples, missing: MissingSamples) -> Result<()> {
        stream.run(SumByKey::new(Scribbles { rows, samples, missing, counts: self.best.counts }))
    }

    /// An error calls the image `what`, and gives `lowest` for its least value.
    pub fn finish(&self, stream: &Stream, what: &str, lowest: i64) -> Result<Majority> {
        let best @ Commonest { counts, most, codes } = self.best;
        if stream.bus().read(counts.invalid)?[0] != 0 {
            return Err(Error::input(format!("the {what} must be whole numbers from {lowest} to {HIGHEST}")));
        }
        stream.map(Commonest { codes: Buf::EMPTY, ..best })?;
        stream.map(best)?;
        stream.map(Shares(best))?;
        let (values, shares) = (fetch(stream, codes.cast(), codes.len())?, fetch(stream, most.cast(), most.len())?);
        Ok(Majority { values, shares })
    }
}
