//! Takes labels or painted values to the output, and keeps provisional ones between sweeps.
//!
//! An array keeps those itself, and a sink needs a scratch file. With an *outbox*, labels wait there while another thread
//! copies or encodes them, and the kernels go on.

use std::path::Path;

use slic_kernels::{Buf, Plain};

use super::{Output, ScratchFile, Target};
use crate::plan::Geometry;
use crate::runtime::{Arena, Background, HostBuffer, Lease, Runtime, Stream, host};
use crate::{Error, Result};

/// About this many bytes pass from a GPU to a sink at a time, at most.
const BOUNCE_BYTES: usize = 1 << 26;

/// What a planner needs to know of an output.
#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    /// Whether kernels can write to it.
    pub in_place: bool,
    /// Whether it is an array in ordinary memory, whose pages the host's threads may have to fault in.
    pub is_paged: bool,
    /// The bytes of whole planes that pass through the host at a time.
    bounce: usize,
    sink_memory: u64,
}

pub(crate) struct WriterScratch<T> {
    outbox: Buf<T>,
    bounce: HostBuffer,
}

impl Delivery {
    /// That of a new array.
    pub fn to_host(stream: &Stream) -> Self {
        Self { in_place: stream.is_host(), is_paged: true, bounce: 0, sink_memory: 0 }
    }

    pub fn to_device() -> Self {
        Self { in_place: true, is_paged: false, bounce: 0, sink_memory: 0 }
    }

    /// That of a sink for `planes` planes of `plane_bytes` each, which holds `sink_memory` of its own.
    pub fn to_sink(stream: &Stream, planes: u32, plane_bytes: usize, sink_memory: u64) -> Self {
        let planes = (BOUNCE_BYTES / plane_bytes).min(planes as usize / 64).max(1);
        let bounce = if stream.is_host() { 0 } else { planes * plane_bytes };
        Self { in_place: false, is_paged: false, bounce, sink_memory }
    }

    pub fn new(stream: &Stream, output: &Output<'_>, geometry: &Geometry) -> Result<Self> {
        Self::of_planes(stream, output, &geometry.spatial, geometry.plane())
    }

    /// For labels of this shape that come in whole planes of `plane`.
    pub fn of_planes(stream: &Stream, output: &Output<'_>, labels: &[usize], plane: u64) -> Result<Self> {
        if let Some(shape) = output.shape.as_ref().filter(|&shape| shape != labels) {
            return Err(Error::input(format!("the output has shape {shape:?}, but the labels have {labels:?}")));
        }
        let planes = (labels.iter().product::<usize>() as u64 / plane) as u32;
        match &output.target {
            Target::Host(None) => Err(Error::input("the output array must be contiguous and in C order")),
            Target::Host(Some(labels)) => {
                Ok(Self { is_paged: !stream.bus().is_pinned(labels)?, ..Self::to_host(stream) })
            }
            Target::Device(_) => Ok(Self::to_device()),
            Target::Sink { sink, .. } => {
                Ok(Self::to_sink(stream, planes, plane as usize * size_of::<u32>(), sink.working_memory()))
            }
        }
    }

    /// Counts more of the host's memory along with the sink's.
    pub fn beside(self, bytes: u64) -> Self {
        Self { sink_memory: self.sink_memory.saturating_add(bytes), ..self }
    }

    /// `outbox` is its length in values.
    pub fn scratch<T: Plain>(&self, arena: &mut Arena, outbox: usize) -> WriterScratch<T> {
        arena.count_host(self.sink_memory);
        WriterScratch { outbox: arena.buffer_if(!self.in_place, outbox), bounce: arena.host_buffer(self.bounce) }
    }
}

/// Appends the bytes of whole planes to a sink.
pub(crate) type Append<'a> = Box<dyn FnMut(&[u8]) -> Result<()> + Send + 'a>;

/// Where a writer's values go.
pub(crate) enum Store<'a, T> {
    InPlace(Buf<T>),
    Array(&'a mut [T]),
    Sink { append: Append<'a>, stash: Option<ScratchFile> },
}

impl<'a, T: Plain> Store<'a, T> {
    pub fn host(stream: &Stream, values: &'a mut [T]) -> Self {
        stream.bus().borrow_mut(values).map_or(Self::Array(values), Self::InPlace)
    }

    pub fn sink(append: impl FnMut(&[u8]) -> Result<()> + Send + 'a) -> Self {
        Self::Sink { append: Box::new(append), stash: None }
    }
}

/// The half of a [`Writer`] that another thread may run.
struct Destination<'a, T> {
    stream: &'a Stream,
    place: Store<'a, T>,
    bounce: HostBuffer,
}

impl<T: Plain> Destination<'_, T> {
    /// No pending kernel may write to `labels`.
    fn put(&mut self, first: usize, labels: Buf<T>, is_final: bool) -> Result<()> {
        let bus = self.stream.bus();
        match &mut self.place {
            Store::InPlace(all) => self.stream.copy(labels, all.part(first, labels.len())),
            Store::Array(all) => bus.download(labels, &mut all[first..][..labels.len()]),
            Store::Sink { stash: Some(file), .. } if !is_final => {
                bus.drain(labels.bytes(), &mut self.bounce, |at, bytes| {
                    file.write((size_of::<T>() * first + at) as u64, bytes)
                })
            }
            Store::Sink { append, .. } => bus.drain(labels.bytes(), &mut self.bounce, |_, bytes| append(bytes)),
        }
    }

    fn fetch(&mut self, first: usize, labels: Buf<T>) -> Result<()> {
        let bus = self.stream.bus();
        match &mut self.place {
            Store::InPlace(all) => self.stream.copy(all.part(first, labels.len()), labels),
            Store::Array(all) => bus.write(&all[first..][..labels.len()], labels),
            Store::Sink { stash, .. } => {
                let file = stash.as_mut().expect("scratch space is reserved before it is used");
                bus.pour(labels.bytes(), &mut self.bounce, |at, bytes| {
                    file.read((size_of::<T>() * first + at) as u64, bytes)
                })
            }
        }
    }
}

pub(crate) struct Writer<'a, T = u32> {
    runtime: &'a Runtime,
    delivery: Delivery,
    /// The output, if kernels can write to it.
    pub in_place: Option<Buf<T>>,
    /// Before the scratch, so that its thread ends first.
    destination: Background<'a, Destination<'a, T>>,
    scratch: Option<Lease<WriterScratch<T>>>,
}

impl<'a> Writer<'a> {
    pub fn new(runtime: &'a Runtime, output: &'a mut Output<'_>, geometry: &Geometry) -> Result<Self> {
        let delivery = Delivery::new(&runtime.stream, output, geometry)?;
        Self::with(runtime, output, delivery, geometry.voxels() as usize)
    }

    /// `delivery` is that of the output, which takes `labels`.
    pub fn with(runtime: &'a Runtime, output: &'a mut Output<'_>, delivery: Delivery, labels: usize) -> Result<Self> {
        let stream = &runtime.stream;
        let place = match &mut output.target {
            Target::Device(span) => Store::InPlace(span.buffer(stream, labels)?),
            Target::Sink { sink, written } => Store::sink(move |bytes| {
                *written = true;
                let outcome = stream.cpu.install_if(sink.uses_rayon(), || sink.write(bytemuck::cast_slice(bytes)));
                outcome.map_err(|error| Error::io("write the labels", error))
            }),
            Target::Host(labels) => Store::host(stream, labels.as_deref_mut().unwrap_or_default()),
        };
        Self::to(runtime, place, delivery)
    }

    /// Lets other threads fault in the first pages of a new array, which a GPU's labels would otherwise wait for.
    pub fn touch(&mut self, labels: usize) -> Result<()> {
        self.destination.start(move |Destination { stream, place, .. }| {
            if let Store::Array(all) = place {
                host::touch(&mut all[..labels], stream.cpu.threads());
            }
            Ok(())
        })
    }
}

impl<'a, T: Plain> Writer<'a, T> {
    pub fn to(runtime: &'a Runtime, place: Store<'a, T>, delivery: Delivery) -> Result<Self> {
        let stream = &runtime.stream;
        let in_place = if let Store::InPlace(labels) = place { Some(labels) } else { None };
        let destination = Background::new(Destination { stream, place, bounce: HostBuffer::default() });
        let mut writer = Self { runtime, delivery, in_place, destination, scratch: None };
        writer.set_outbox(0).map(|()| writer)
    }

    /// Takes an outbox for this many labels, or none.
    pub fn set_outbox(&mut self, labels: usize) -> Result<()> {
        let destination = self.destination.wait()?;
        self.scratch = None;
        let scratch = self.scratch.insert(self.runtime.lease(|arena| self.delivery.scratch(arena, labels))?);
        destination.bounce = std::mem::take(&mut scratch.bounce);
        Ok(())
    }

    /// Makes sure that labels can be stashed.
    pub fn reserve_stash(&mut self, folder: &Path) -> Result<()> {
        if let Store::Sink { stash: none @ None, .. } = &mut self.destination.wait()?.place {
            *none = Some(ScratchFile::create(folder)?);
        }
        Ok(())
    }

    /// Writes final labels, from voxel `first` of the image on. Calls come in order.
    pub fn deliver(&mut self, first: usize, labels: Buf<T>) -> Result<()> {
        self.put(first, labels, true)
    }

    /// Keeps provisional labels for a later sweep.
    pub fn stash(&mut self, first: usize, labels: Buf<T>) -> Result<()> {
        self.put(first, labels, false)
    }

    fn put(&mut self, first: usize, labels: Buf<T>, is_final: bool) -> Result<()> {
        let (stream, destination) = (&self.runtime.stream, self.destination.wait()?);
        let outbox = self.scratch.as_ref().map_or(Buf::EMPTY, |scratch| scratch.outbox);
        match self.in_place {
            Some(all) if all.as_ptr().wrapping_add(first) == labels.as_ptr() => Ok(()),
            Some(_) => destination.put(first, labels, is_final),
            None if outbox.len() < labels.len() => {
                stream.sync().and_then(|()| destination.put(first, labels, is_final))
            }
            None => {
                let outbox = outbox.part(0, labels.len());
                stream.copy(labels, outbox)?;
                stream.sync()?;
                self.destination.start(move |destination| destination.put(first, outbox, is_final))
            }
        }
    }

    /// Brings back what was stashed.
    pub fn fetch(&mut self, first: usize, labels: Buf<T>) -> Result<()> {
        self.destination.wait()?.fetch(first, labels)
    }

    /// Waits until every label has arrived.
    pub fn finish(mut self) -> Result<()> {
        self.destination.wait()?;
        self.runtime.stream.sync()
    }
}
