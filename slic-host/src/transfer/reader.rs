//! Brings one input to the kernels, in its own type and with its channels last.
//!
//! Planes wait on the device in a ring, where plane `p` has place `p % ring`. A ring as deep as the image keeps it all,
//! so that it crosses the bus once. While kernels work on some planes, another thread reads the next.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::copy::Gather;
use slic_kernels::samples::Samples;

use super::{Input, Origin};
use crate::plan::Geometry;
use crate::runtime::{Arena, Background, HostBuffer, Lease, Runtime, Stream, Strided, Strides};
use crate::{DType, Error, Result, SlabSource};

/// How much of an input is held, in planes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Holding {
    pub ring: u32,
    /// The most that kernels take at once.
    pub span: u32,
    /// The most that a source is asked for at once. The ring reads this far ahead if it has the room.
    pub read: u32,
    /// Whether the host keeps all that a source gives, so that it is decoded once.
    pub cache: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    /// Kernels read it where it is.
    InPlace,
    /// It is copied from the host, or put in order on the device.
    Array,
    /// `direct` if the source can write straight to the ring.
    Source { direct: bool },
}

/// What a planner needs to know of an input.
#[derive(Clone, Copy)]
pub(crate) struct Supply {
    route: Route,
    depth: u32,
    plane_bytes: usize,
    channel_axis: Option<usize>,
    /// Whether the array's C order has the planes first and the channels last.
    in_order: bool,
    /// The array's axis along which planes are counted.
    axis: usize,
    source_memory: u64,
}

pub(crate) struct ReaderScratch {
    ring: Buf<u8>,
    /// Room to join planes that lie at both ends of the ring.
    joined: Buf<u8>,
    /// What a source has just given.
    decoded: HostBuffer,
    cache: HostBuffer,
}

impl Supply {
    /// `geometry` has the input's spatial axes.
    pub fn new(stream: &Stream, input: &Input<'_>, geometry: &Geometry, channel_axis: Option<usize>) -> Self {
        let axis = geometry.slab_axis() + usize::from(channel_axis.is_some_and(|axis| axis <= geometry.slab_axis()));
        Self::along(stream, input, axis, channel_axis)
    }

    /// Takes each index along `axis` for a plane.
    pub fn along(stream: &Stream, input: &Input<'_>, axis: usize, channel_axis: Option<usize>) -> Self {
        let (shape, is_packed) =
            (&input.shape, |strides: &Strides| strides.in_order(Some(axis), channel_axis).packed_bytes().is_some());
        let in_order = is_packed(&Strides::packed(shape, 1));
        let (route, source_memory) = match &input.origin {
            Origin::Device(_, strides) if is_packed(strides) => (Route::InPlace, 0),
            Origin::Host(array)
                if stream.is_host() && array.in_order(Some(axis), channel_axis).as_bytes().is_some() =>
            {
                (Route::InPlace, 0)
            }
            Origin::Host(_) | Origin::Device(..) => (Route::Array, 0),
            Origin::Source(source) => (Route::Source { direct: stream.is_host() && in_order }, source.working_memory()),
        };
        let plane_bytes = shape.iter().product::<usize>() / shape[axis] * input.dtype.size();
        Self { route, depth: shape[axis] as u32, plane_bytes, channel_axis, in_order, axis, source_memory }
    }

    /// The bytes of a plane in the ring, or 0 if kernels read the input where it is.
    pub fn ring_plane_bytes(&self) -> usize {
        if self.route == Route::InPlace { 0 } else { self.plane_bytes }
    }

    /// Leaves it to the caller to count a source's own memory, and returns those bytes.
    pub fn take_source_memory(&mut self) -> u64 {
        std::mem::take(&mut self.source_memory)
    }

    pub fn is_source(&self) -> bool {
        matches!(self.route, Route::Source { .. })
    }

    /// The same holding, less what makes no difference to this input.
    fn effective(&self, Holding { ring, span, read, cache }: Holding) -> Holding {
        let (ring, resident) = (ring.min(self.depth), ring >= self.depth);
        let (span, cache) = (if resident { 0 } else { span }, cache && !resident && self.is_source());
        Holding { ring, span, read: read.min(ring), cache }
    }

    pub fn scratch(&self, arena: &mut Arena, holding: Holding) -> ReaderScratch {
        let Holding { ring, span, read, cache } = self.effective(holding);
        let bytes = |needed: bool, planes: u32| usize::from(needed) * planes as usize * self.plane_bytes;
        let decodes_apart = self.route == Route::Source { direct: false } && !(cache && self.in_order);
        arena.count_host(self.source_memory);
        ReaderScratch {
            ring: arena.buffer(bytes(self.route != Route::InPlace, ring)),
            joined: arena.buffer(bytes(self.route != Route::InPlace, span)),
            decoded: arena.host_buffer(bytes(decodes_apart, read)),
            cache: arena.host_buffer(bytes(cache, self.depth)),
        }
    }
}

enum Store<'a> {
    InPlace(Buf<u8>),
    Array(Strided<'a>),
    /// They lack their first sample and their target.
    Device(Vec<Gather>),
    Source(&'a mut dyn SlabSource),
}

/// The half of a [`Reader`] that another thread may run.
struct Loader<'a> {
    stream: &'a Stream,
    supply: Supply,
    place: Store<'a>,
    shape: Vec<usize>,
    dtype: DType,
    decoded: HostBuffer,
    cache: HostBuffer,
    /// The planes that the cache holds, from the first on.
    cached: u32,
    planes_read: u64,
}

impl Loader<'_> {
    /// Fills the places of these planes in a ring, `most` at a time.
    fn load(&mut self, planes: Range<u32>, ring: Buf<u8>, most: u32) -> Result<()> {
        let (plane, mut first) = (self.supply.plane_bytes, planes.start);
        let places = (ring.len() / plane) as u32;
        while first < planes.end {
            let count = (planes.end - first).min(places - first % places).min(most);
            let target = ring.part((first % places) as usize * plane, count as usize * plane);
            self.copy(first..first + count, target)?;
            first += count;
        }
        Ok(())
    }

    fn copy(&mut self, planes: Range<u32>, target: Buf<u8>) -> Result<()> {
        let Self { stream, supply, place, shape, dtype, decoded, cache, cached, planes_read } = self;
        let (bus, offset) = (stream.bus(), planes.start as usize * supply.plane_bytes);
        if planes.end <= *cached {
            return bus.upload(&Strided::flat(cache.get()?), offset, target);
        }
        *planes_read += planes.len() as u64;
        let source = match place {
            Store::InPlace(_) => return Ok(()),
            Store::Array(array) => return bus.upload(array, offset, target),
            Store::Device(gathers) => {
                let first = offset / dtype.size();
                return gathers.iter().try_for_each(|&gather| stream.map(Gather { first, target, ..gather }));
            }
            Store::Source(source) => source,
        };
        let range = planes.start as usize..planes.end as usize;
        let mut read = |out: &mut [u8]| {
            let outcome = stream.cpu.install_if(source.uses_rayon(), || source.read(supply.axis, range.clone(), out));
            outcome.map_err(|error| Error::io("read the input", error))
        };
        let mut shape = shape.clone();
        shape[supply.axis] = planes.len();
        let in_order =
            |bytes| Strided::packed(bytes, &shape, dtype.size()).in_order(Some(supply.axis), supply.channel_axis);
        if cache.len() > 0 {
            let kept = &mut cache.get()?[offset..][..target.len()];
            if supply.in_order {
                read(kept)?;
            } else {
                let decoded = &mut decoded.get()?[..target.len()];
                read(decoded)?;
                bus.gather(&in_order(decoded), 0, kept);
            }
            *cached = if planes.start <= *cached { planes.end } else { *cached };
            bus.upload(&Strided::flat(kept), 0, target)
        } else if decoded.len() > 0 {
            let decoded = &mut decoded.get()?[..target.len()];
            read(decoded)?;
            bus.upload(&in_order(decoded), 0, target)
        } else {
            bus.in_place_mut(target, read).expect("only a source for the CPU has no buffer of its own")
        }
    }
}

pub(crate) struct Reader<'a> {
    runtime: &'a Runtime,
    supply: Supply,
    /// All of the input but its bytes, unless kernels read them in place.
    samples: Samples,
    /// Before the scratch, so that its thread ends first.
    loader: Background<'a, Loader<'a>>,
    scratch: Option<(Holding, Lease<ReaderScratch>)>,
    /// The planes that are in the ring, and the end of those that are on their way.
    ready: Range<u32>,
    coming: u32,
}

impl<'a> Reader<'a> {
    /// It holds nothing until [`Reader::hold`] is called.
    pub fn new(runtime: &'a Runtime, input: &'a mut Input<'_>, supply: Supply) -> Result<Self> {
        let (stream, dtype, shape) = (&runtime.stream, input.dtype, input.shape.clone());
        let place = match &mut input.origin {
            Origin::Device(span, strides) => {
                let strides = strides.in_order(Some(supply.axis), supply.channel_axis);
                let bytes = span.samples(stream, dtype, strides.extent())?;
                let gathers = strides.gathers(Samples { bytes, kind: dtype.kind(), channels: 1 });
                if supply.route == Route::InPlace { Store::InPlace(bytes) } else { Store::Device(gathers) }
            }
            Origin::Host(array) => {
                let array = array.in_order(Some(supply.axis), supply.channel_axis);
                array
                    .as_bytes()
                    .and_then(|bytes| stream.bus().borrow(bytes))
                    .map_or(Store::Array(array), Store::InPlace)
            }
            Origin::Source(source) => Store::Source(&mut **source),
        };
        let bytes = if let Store::InPlace(bytes) = place { bytes } else { Buf::EMPTY };
        let channels = supply.channel_axis.map_or(1, |axis| shape[axis] as u32);
        let (decoded, cache) = Default::default();
        let loader = Loader { stream, supply, place, shape, dtype, decoded, cache, cached: 0, planes_read: 0 };
        let samples = Samples { bytes, kind: dtype.kind(), channels };
        Ok(Self { runtime, supply, samples, loader: Background::new(loader), scratch: None, ready: 0..0, coming: 0 })
    }

    /// Gives up what a new holding cannot keep.
    pub fn make_way(&mut self, holding: Holding) -> Result<()> {
        let new = self.supply.effective(holding);
        let loader = self.loader.wait()?;
        if !new.cache {
            (loader.cache, loader.cached) = Default::default();
        }
        // A ring that has the whole input is never filled again, so the size of its reads no longer matters.
        let filled = self.ready == (0..self.supply.depth) && new.ring == self.supply.depth;
        if self.scratch.take_if(|(old, _)| *old != new && !filled).is_some() {
            (loader.decoded, self.ready, self.coming) = (HostBuffer::default(), 0..0, 0);
        }
        Ok(())
    }

    /// Takes the memory for a holding. What the reader has already stays, if it can.
    pub fn hold(&mut self, holding: Holding) -> Result<()> {
        self.make_way(holding)?;
        if self.scratch.is_none() {
            let (loader, mut scratch) = (self.loader.wait()?, self.runtime.lease(|a| self.supply.scratch(a, holding))?);
            loader.decoded = std::mem::take(&mut scratch.decoded);
            if loader.cached == 0 {
                loader.cache = std::mem::take(&mut scratch.cache);
            }
            self.scratch = Some((self.supply.effective(holding), scratch));
        }
        Ok(())
    }

    fn scratch(&self) -> (Holding, Buf<u8>, Buf<u8>) {
        let (holding, scratch) = self.scratch.as_ref().expect("a reader is given memory before it reads");
        (*holding, scratch.ring, scratch.joined)
    }

    /// Brings these planes, which fit the ring, and starts on those that follow. Earlier planes may go.
    pub fn advance(&mut self, wanted: Range<u32>) -> Result<()> {
        if self.supply.route == Route::InPlace {
            return Ok(());
        }
        let (Holding { ring: places, read, .. }, ring, _) = self.scratch();
        let anew = !(self.ready.start..=self.coming).contains(&wanted.start);
        if anew || wanted.end > self.ready.end {
            self.loader.wait()?;
            self.ready = if anew { wanted.start..wanted.start } else { self.ready.start..self.coming };
            self.coming = self.ready.end;
        }
        let room = self.supply.depth.min(wanted.start + places);
        if wanted.end > self.ready.end {
            let planes = self.claim(room.min(wanted.end.next_multiple_of(read)), places)?;
            self.loader.wait()?.load(planes, ring, read)?;
            self.ready.end = self.coming;
        }
        let ahead = self.supply.depth.min((self.ready.end + 1).next_multiple_of(read));
        if self.coming == self.ready.end && self.coming < (wanted.end + read).min(ahead) && ahead <= room {
            let planes = self.claim(ahead, places)?;
            self.loader.start(move |loader| loader.load(planes, ring, read))?;
        }
        Ok(())
    }

    /// Frees the places of the next planes up to `end`, and returns those planes.
    fn claim(&mut self, end: u32, places: u32) -> Result<Range<u32>> {
        if self.ready.is_empty() || end > self.ready.start + places {
            // Pending kernels may be reading what is there.
            self.runtime.stream.sync()?;
        }
        self.ready.start = self.ready.start.max(end.saturating_sub(places));
        Ok(std::mem::replace(&mut self.coming, end)..end)
    }

    /// Some of the planes that [`Reader::advance`] brought. They last until the next call of either.
    pub fn planes(&self, planes: Range<u32>) -> Result<Samples> {
        let bytes = |all: Buf<u8>, first: u32, count: u32| {
            all.part(first as usize * self.supply.plane_bytes, count as usize * self.supply.plane_bytes)
        };
        let count = planes.len() as u32;
        if self.supply.route == Route::InPlace {
            return Ok(Samples { bytes: bytes(self.samples.bytes, planes.start, count), ..self.samples });
        }
        assert!(self.ready.start <= planes.start && planes.end <= self.ready.end, "planes are brought before use");
        let (Holding { ring: places, .. }, ring, joined) = self.scratch();
        let (first, stream) = (planes.start % places, &self.runtime.stream);
        if first + count <= places {
            return Ok(Samples { bytes: bytes(ring, first, count), ..self.samples });
        }
        let before = places - first;
        stream.copy(bytes(ring, first, before), bytes(joined, 0, before))?;
        stream.copy(bytes(ring, 0, count - before), bytes(joined, before, count - before))?;
        Ok(Samples { bytes: bytes(joined, 0, count), ..self.samples })
    }

    /// Whether another pass would decode the input again.
    pub fn decodes_each_pass(&self) -> bool {
        let holding = self.scratch().0;
        self.supply.is_source() && holding.ring < self.supply.depth && !holding.cache
    }

    /// How many times the input has been read, rounded up.
    pub fn passes(&mut self) -> Result<u32> {
        Ok(self.loader.wait()?.planes_read.div_ceil(self.supply.depth.into()).max(1) as u32)
    }
}
