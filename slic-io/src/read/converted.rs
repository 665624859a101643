//! A store whose stored numbers stand for other values, as with NIfTI's scaling or TIFF's codes for Lab.

use std::io;

use slic_host::DType;

use super::{Opened, Region, Store, checked_bytes};
use crate::pixels::zeroed;
use crate::scalar;

struct Converted<F> {
    store: Box<dyn Store>,
    from: DType,
    to: DType,
    /// The store's axis of channels.
    channel_axis: Option<usize>,
    convert: F,
}

impl Opened {
    /// Gives each sample as `convert(sample, channel)`, in the type `to`. Channels run along `channel_axis` of the
    /// shape, and are all 0 without one.
    pub(super) fn converted(
        self,
        to: DType,
        channel_axis: Option<usize>,
        convert: impl Fn(f64, usize) -> f64 + Send + Sync + 'static,
    ) -> io::Result<Self> {
        checked_bytes(&self.shape, to.size())?;
        let channel_axis = channel_axis.and_then(|axis| self.stored_axis(axis));
        let store = Box::new(Converted { store: self.store, from: self.dtype, to, channel_axis, convert });
        Ok(Self { store, dtype: to, ..self })
    }
}

impl<F: Fn(f64, usize) -> f64 + Send + Sync> Store for Converted<F> {
    fn block(&self) -> &[usize] {
        self.store.block()
    }

    fn cover(&self, wanted: &Region) -> Region {
        self.store.cover(wanted)
    }

    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
        let (from, to) = (self.from.size(), self.to.size());
        let mut stored = zeroed(out.len() / to * from)?;
        self.store.decode(region, &mut stored)?;
        // The samples come in runs of one channel.
        let (channels, run) = match self.channel_axis {
            Some(axis) => (region[axis].clone(), region[axis + 1..].iter().map(ExactSizeIterator::len).product()),
            None => (0..1, out.len() / to),
        };
        let runs = stored.chunks_exact(run * from).zip(out.chunks_exact_mut(run * to));
        for ((stored, out), channel) in runs.zip(channels.cycle()) {
            for (stored, out) in stored.chunks_exact(from).zip(out.chunks_exact_mut(to)) {
                scalar::set(self.to, out, (self.convert)(scalar::get(self.from, stored), channel));
            }
        }
        Ok(())
    }

    fn grain(&self, axis: usize) -> usize {
        self.store.grain(axis)
    }

    fn is_sequential(&self) -> bool {
        self.store.is_sequential()
    }

    fn scratch(&self) -> u64 {
        self.store.scratch() + (self.block().iter().product::<usize>() * self.from.size()) as u64
    }

    fn resident(&self) -> u64 {
        self.store.resident()
    }
}
