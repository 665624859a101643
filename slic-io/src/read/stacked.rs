//! Images of one shape as one store, along further axes that come first: bands in a file each, or Imaris's channels.

use std::io;
use std::sync::Arc;

use slic_host::DType;

use super::gather::view;
use super::store::{Region, Store, flat_index, lengths};
use super::{Nearest, Opened};
use crate::pixels::zeroed;
use crate::scalar;

/// An image, perhaps at another resolution than its own.
pub(crate) struct Source {
    pub image: Opened,
    pub nearest: Option<Nearest>,
}

/// One channel of a source.
pub(super) struct Layer {
    pub source: Arc<Source>,
    /// The source's axis of channels and the index along it, if it has one.
    pub channel: Option<(usize, usize)>,
}

pub(super) struct Stacked {
    /// In C order over `outer`.
    layers: Vec<Layer>,
    outer: Vec<usize>,
    block: Vec<usize>,
    dtype: DType,
    /// Whether each layer's own nodata is read as NaN.
    unifies_nodata: bool,
}

impl Layer {
    /// The source's axis for one of the layer's.
    fn source_axis(&self, axis: usize) -> usize {
        axis + usize::from(self.channel.is_some_and(|(channel_axis, _)| channel_axis <= axis))
    }

    fn block(&self, axis: usize) -> usize {
        let image = &self.source.image;
        image.stored_axis(self.source_axis(axis)).map_or(1, |stored| image.store.block()[stored])
    }

    fn read(&self, region: &[std::ops::Range<usize>], out: &mut [u8]) -> io::Result<()> {
        let Source { image, nearest } = &*self.source;
        let mut region = region.to_vec();
        if let Some((axis, index)) = self.channel {
            region.insert(axis, index..index + 1);
        }
        let read =
            |region: &Region, out: &mut [u8]| image.read(region, view(out, &lengths(region), image.dtype.size()), 1);
        match nearest {
            Some(nearest) => nearest.read(image, &region, out, &mut |_, region, out| read(region, out)),
            None => read(&region, out),
        }
    }
}

impl Stacked {
    /// Each layer has `shape`, and is converted to `dtype` if that is not its type.
    pub(super) fn new(
        layers: Vec<Layer>,
        outer: &[usize],
        shape: &[usize],
        dtype: DType,
        unifies_nodata: bool,
    ) -> Self {
        let widest = |axis: usize| layers.iter().map(|layer| layer.block(axis)).max().unwrap_or(1).min(shape[axis]);
        let block = outer.iter().map(|_| 1).chain((0..shape.len()).map(widest)).collect();
        Self { layers, outer: outer.to_vec(), block, dtype, unifies_nodata }
    }
}

impl Store for Stacked {
    fn block(&self) -> &[usize] {
        &self.block
    }

    fn cover(&self, wanted: &Region) -> Region {
        wanted.clone()
    }

    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
        let layer = &self.layers[flat_index(region, &self.outer)];
        let within = &region[self.outer.len()..];
        let own = layer.source.image.dtype;
        let nodata = layer.source.image.facts.nodata.filter(|_| self.unifies_nodata);
        if own == self.dtype && nodata.is_none() {
            return layer.read(within, out);
        }
        let nodata = nodata.map(|nodata| super::packing::rounded(own, nodata));
        let mut stored = zeroed(out.len() / self.dtype.size() * own.size())?;
        layer.read(within, &mut stored)?;
        for (stored, out) in stored.chunks_exact(own.size()).zip(out.chunks_exact_mut(self.dtype.size())) {
            let value = scalar::get(own, stored);
            scalar::set(self.dtype, out, if Some(value) == nodata { f64::NAN } else { value });
        }
        Ok(())
    }

    fn grain(&self, axis: usize) -> usize {
        let Some(axis) = axis.checked_sub(self.outer.len()) else { return 1 };
        self.layers.iter().map(|layer| layer.source.image.grain(layer.source_axis(axis))).max().unwrap_or(1)
    }

    fn is_sequential(&self) -> bool {
        self.layers.iter().any(|layer| layer.source.image.store.is_sequential())
    }

    fn scratch(&self) -> u64 {
        let of_layer = |layer: &Layer| {
            let Source { image, nearest } = &*layer.source;
            let converted = self.block.iter().product::<usize>() * image.dtype.size();
            image.worker_bytes() + converted as u64 + nearest.as_ref().map_or(0, Nearest::memory)
        };
        self.layers.iter().map(of_layer).max().unwrap_or(0)
    }

    fn resident(&self) -> u64 {
        let first_channels = self.layers.iter().filter(|layer| layer.channel.is_none_or(|(_, index)| index == 0));
        first_channels.map(|layer| layer.source.image.store.resident()).sum()
    }
}

/// The least sample of the layers of a store, which as a mask leaves out what any of them does.
pub(super) struct Least(pub Stacked);

impl Store for Least {
    fn block(&self) -> &[usize] {
        &self.0.block[1..]
    }

    fn cover(&self, wanted: &Region) -> Region {
        wanted.clone()
    }

    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
        let (dtype, size) = (self.0.dtype, self.0.dtype.size());
        let of_layer = |index: usize| std::iter::once(index..index + 1).chain(region.iter().cloned()).collect();
        self.0.decode(&of_layer(0), out)?;
        let mut other = zeroed(out.len())?;
        for index in 1..self.0.layers.len() {
            self.0.decode(&of_layer(index), &mut other)?;
            for (least, other) in out.chunks_exact_mut(size).zip(other.chunks_exact(size)) {
                if scalar::get(dtype, other) < scalar::get(dtype, least) {
                    least.copy_from_slice(other);
                }
            }
        }
        Ok(())
    }

    fn grain(&self, axis: usize) -> usize {
        self.0.grain(axis + 1)
    }

    fn scratch(&self) -> u64 {
        self.0.scratch() + (self.0.block.iter().product::<usize>() * self.0.dtype.size()) as u64
    }

    fn resident(&self) -> u64 {
        self.0.resident()
    }
}
