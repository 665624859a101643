//! Takes labels to the output, and keeps provisional ones between sweeps.
//!
//! An array keeps those itself, and a sink needs a scratch file. With an *outbox*, labels wait there while another thread
//! copies or encodes them, and the kernels go on.

use std::path::Path;

use slic_kernels::Buf;

use super::{Output, ScratchFile, Target};
use crate::plan::Geometry;
use crate::runtime::{Arena, Background, HostBuffer, Lease, Runtime, Stream, host};
use crate::{Error, LabelSink, Result};

/// Labels pass from a GPU to a sink in about this many at a time, at most.
const BOUNCE_LABELS: u64 = 1 << 24;

/// What a planner needs to know of an output.
#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    /// Whether kernels can write to it.
    pub in_place: bool,
    /// The bytes of whole planes that pass through the host at a time.
    bounce: usize,
    sink_memory: u64,
}

pub(crate) struct WriterScratch {
    outbox: Buf<u32>,
    bounce: HostBuffer,
}

impl Delivery {
    /// That of a new array.
    pub fn to_host(stream: &Stream) -> Self {
        Self { in_place: stream.is_host(), bounce: 0, sink_memory: 0 }
    }

    pub fn new(stream: &Stream, output: &Output<'_>, geometry: &Geometry) -> Result<Self> {
        if let Some(shape) = output.shape.as_ref().filter(|&shape| *shape != geometry.spatial) {
            let labels = &geometry.spatial;
            return Err(Error::input(format!("the output has shape {shape:?}, but the labels have {labels:?}")));
        }
        let planes = (BOUNCE_LABELS.min(geometry.voxels() / 64) / geometry.plane()).max(1);
        let bounce = if stream.is_host() { 0 } else { (planes * geometry.plane()) as usize * size_of::<u32>() };
        match &output.target {
            Target::Host(None) => Err(Error::input("the output array must be contiguous and in C order")),
            Target::Host(Some(_)) => Ok(Self::to_host(stream)),
            Target::Device(_) => Ok(Self { in_place: true, bounce: 0, sink_memory: 0 }),
            Target::Sink { sink, .. } => Ok(Self { in_place: false, bounce, sink_memory: sink.working_memory() }),
        }
    }

    /// `outbox` is its length in labels.
    pub fn scratch(&self, arena: &mut Arena, outbox: usize) -> WriterScratch {
        arena.count_host(self.sink_memory);
        WriterScratch { outbox: arena.buffer_if(!self.in_place, outbox), bounce: arena.host_buffer(self.bounce) }
    }
}

enum Store<'a> {
    InPlace(Buf<u32>),
    Array(&'a mut [u32]),
    Sink { sink: &'a mut dyn LabelSink, written: &'a mut bool, stash: Option<ScratchFile> },
}

/// The half of a [`Writer`] that another thread may run.
struct Destination<'a> {
    stream: &'a Stream,
    place: Store<'a>,
    bounce: HostBuffer,
}

impl Destination<'_> {
    /// No pending kernel may write to `labels`.
    fn put(&mut self, first: usize, labels: Buf<u32>, is_final: bool) -> Result<()> {
        let bus = self.stream.bus();
        match &mut self.place {
            Store::InPlace(all) => self.stream.copy(labels, all.part(first, labels.len())),
            Store::Array(all) => bus.download(labels, &mut all[first..][..labels.len()]),
            Store::Sink { stash: Some(file), .. } if !is_final => {
                bus.drain(labels.bytes(), &mut self.bounce, |at, bytes| file.write((4 * first + at) as u64, bytes))
            }
            Store::Sink { sink, written, .. } => bus.drain(labels.bytes(), &mut self.bounce, |_, bytes| {
                **written = true;
                sink.write(bytemuck::cast_slice(bytes)).map_err(|error| Error::io("write the labels", error))
            }),
        }
    }

    fn fetch(&mut self, first: usize, labels: Buf<u32>) -> Result<()> {
        let bus = self.stream.bus();
        match &mut self.place {
            Store::InPlace(all) => self.stream.copy(all.part(first, labels.len()), labels),
            Store::Array(all) => bus.write(&all[first..][..labels.len()], labels),
            Store::Sink { stash, .. } => {
                let file = stash.as_mut().expect("scratch space is reserved before it is used");
                bus.pour(labels.bytes(), &mut self.bounce, |at, bytes| file.read((4 * first + at) as u64, bytes))
            }
        }
    }
}

pub(crate) struct Writer<'a> {
    runtime: &'a Runtime,
    delivery: Delivery,
    /// The output, if kernels can write to it.
    pub in_place: Option<Buf<u32>>,
    /// Before the scratch, so that its thread ends first.
    destination: Background<'a, Destination<'a>>,
    scratch: Option<Lease<WriterScratch>>,
}

impl<'a> Writer<'a> {
    pub fn new(runtime: &'a Runtime, output: &'a mut Output<'_>, geometry: &Geometry) -> Result<Self> {
        let (stream, delivery) = (&runtime.stream, Delivery::new(&runtime.stream, output, geometry)?);
        let place = match &mut output.target {
            Target::Device(span) => Store::InPlace(span.buffer(stream, geometry.voxels() as usize)?),
            Target::Sink { sink, written } => Store::Sink { sink: &mut **sink, written, stash: None },
            Target::Host(labels) => {
                let labels = labels.as_deref_mut().unwrap_or_default();
                stream.bus().borrow_mut(labels).map_or(Store::Array(labels), Store::InPlace)
            }
        };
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

    /// Lets other threads fault in the first pages of a new array, which a GPU's labels would otherwise wait for.
    pub fn touch(&mut self, labels: usize) -> Result<()> {
        self.destination.start(move |Destination { stream, place, .. }| {
            if let Store::Array(all) = place {
                host::touch(&mut all[..labels], stream.cpu.threads());
            }
            Ok(())
        })
    }

    /// Makes sure that labels can be stashed.
    pub fn reserve_stash(&mut self, folder: &Path) -> Result<()> {
        if let Store::Sink { stash: none @ None, .. } = &mut self.destination.wait()?.place {
            *none = Some(ScratchFile::create(folder)?);
        }
        Ok(())
    }

    /// Writes final labels, from voxel `first` of the image on. Calls come in order.
    pub fn deliver(&mut self, first: usize, labels: Buf<u32>) -> Result<()> {
        self.put(first, labels, true)
    }

    /// Keeps provisional labels for a later sweep.
    pub fn stash(&mut self, first: usize, labels: Buf<u32>) -> Result<()> {
        self.put(first, labels, false)
    }

    fn put(&mut self, first: usize, labels: Buf<u32>, is_final: bool) -> Result<()> {
        let (stream, destination) = (&self.runtime.stream, self.destination.wait()?);
        let outbox = self.scratch.as_ref().map_or(Buf::EMPTY, |scratch| scratch.outbox);
        match self.in_place {
            Some(all) if all.as_ptr() == labels.as_ptr() => Ok(()),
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
    pub fn fetch(&mut self, first: usize, labels: Buf<u32>) -> Result<()> {
        self.destination.wait()?.fetch(first, labels)
    }

    /// Waits until every label has arrived.
    pub fn finish(mut self) -> Result<()> {
        self.destination.wait()?;
        self.runtime.stream.sync()
    }
}
