//! What one task is given, and what it makes.

use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use slic_kernels::Buf;
use slic_kernels::geometry::Area;
use slic_kernels::samples::Samples;

use super::graph::Source;
use super::keep::{Buffer, Content};
use super::part::{Body, Part, PartView, Ticket, decode, unreadable};
use super::processor::Turn;
use crate::plan::{Block, Grid};
use crate::runtime::host::zeroed_vec;
use crate::runtime::{Lease, Runtime};
use crate::transfer::{Holding, Origin, Reader, Supply};
use crate::{Input, Result, Summary};

/// What a task's [`Needs`](super::Needs) ask for.
#[derive(Default)]
pub struct Given<'a> {
    /// The box of each of the job's arrays, with any channels last.
    pub arrays: Vec<Input<'a>>,
    /// The parts, in order.
    pub parts: Vec<PartView<'a>>,
}

impl std::fmt::Debug for Given<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Given").field("arrays", &self.arrays.len()).field("parts", &self.parts.len()).finish()
    }
}

/// What a task makes.
#[derive(Debug, Default)]
pub struct Outcome {
    /// In a segmentation's last pass, its block's labels in raster order.
    pub labels: Vec<u32>,
    /// What other tasks read.
    pub parts: Vec<Part>,
    /// One task of a segmentation has this. It says nothing of devices, memory or times.
    pub summary: Option<Summary>,
}

impl Outcome {
    pub(super) fn of(parts: impl IntoIterator<Item = Part>) -> Self {
        Self { parts: parts.into_iter().collect(), ..Self::default() }
    }

    /// Adds a part that is only a note.
    pub(super) fn and(mut self, note: &impl Serialize) -> Self {
        self.parts.push(Part::of_note(note));
        self
    }

    pub(super) fn and_each(self, notes: impl IntoIterator<Item: Serialize>) -> Self {
        notes.into_iter().fold(self, |outcome, note| outcome.and(&note))
    }
}

/// A part's body that is not kept.
struct BodyScratch(Buf<u64>);

enum Memory {
    /// That of a part that the task was given, or memory that it holds to its end.
    Borrowed,
    Host(Vec<u64>),
    Kept(Arc<Buffer>),
    Lent {
        _scratch: Lease<BodyScratch>,
    },
}

/// The arrays of a body, where kernels can use them.
pub(super) struct Arrays<T> {
    arrays: T,
    words: Buf<u64>,
    memory: Memory,
}

impl<T> Deref for Arrays<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.arrays
    }
}

/// A task that is running.
pub(super) struct Work<'a> {
    pub runtime: &'a Runtime,
    pub grid: &'a Grid,
    /// Its number within its pass.
    pub task: usize,
    halo: Option<[u32; 3]>,
    pub arrays: RefCell<Vec<Input<'a>>>,
    parts: Vec<(Source, &'a [PartView<'a>])>,
    turn: &'a Turn<'a>,
    /// The kept memory that its kernels may be using.
    in_use: RefCell<Vec<Arc<Buffer>>>,
}

fn reborrowed<'a>(input: &'a mut Input<'_>) -> Input<'a> {
    let origin = match &mut input.origin {
        Origin::Host(array) => Origin::Host(array.clone()),
        Origin::Device(span, strides) => Origin::Device(*span, strides.clone()),
        Origin::Source(source) => Origin::Source(Box::new(&mut **source)),
    };
    Input { description: input.description.clone(), ..Input::bare(input.shape.clone(), input.dtype, origin) }
}

impl<'a> Work<'a> {
    /// `halo` is that of the samples, and `counts` says how many of the parts come from each source.
    pub fn new(
        turn: &'a Turn<'a>,
        (grid, task): (&'a Grid, usize),
        halo: Option<[u32; 3]>,
        counts: &[(Source, usize)],
        given: &'a mut Given<'_>,
    ) -> Self {
        let mut rest = &given.parts[..];
        let next = |&(source, count): &(Source, usize)| (source, rest.split_off(..count).unwrap_or_default());
        let parts = counts.iter().map(next).collect();
        let arrays = RefCell::new(given.arrays.iter_mut().map(reborrowed).collect());
        Self { runtime: turn.runtime(), grid, task, halo, arrays, parts, turn, in_use: RefCell::default() }
    }

    pub fn core(&self) -> Area {
        self.grid.core(self.task)
    }

    pub fn block(&self, halo: [u32; 3]) -> Block {
        self.grid.block(self.task, halo)
    }

    /// The area of the samples.
    pub fn held(&self) -> Area {
        self.block(self.halo.expect("the pass reads samples")).held
    }

    pub fn parts(&self, source: Source) -> &'a [PartView<'a>] {
        self.parts.iter().find(|(other, _)| *other == source).expect("the pass takes this source").1
    }

    pub fn part(&self, source: Source) -> PartView<'a> {
        self.parts(source)[0]
    }

    /// The notes of a source's parts.
    pub fn all<T: DeserializeOwned>(&self, source: Source) -> Result<Vec<T>> {
        self.parts(source).iter().map(|part| decode(part.note)).collect()
    }

    pub fn one<T: DeserializeOwned>(&self, source: Source) -> Result<T> {
        decode(self.part(source).note)
    }

    /// Brings the arrays from the `first` on to the kernels.
    pub fn with_samples<R>(&self, first: usize, visit: impl FnOnce(&[Samples]) -> Result<R>) -> Result<R> {
        let (mut arrays, axes) = (self.arrays.borrow_mut(), self.grid.geometry.spatial.len());
        let (mut readers, mut samples) = (Vec::new(), Vec::new());
        for input in arrays.iter_mut().skip(first) {
            let (planes, channel_axis) = (input.shape()[0] as u32, (input.shape().len() > axes).then_some(axes));
            let supply = Supply::along(&self.runtime.stream, input, 0, channel_axis);
            let mut reader = Reader::new(self.runtime, input, supply)?;
            reader.hold(Holding { ring: planes, span: planes, read: planes, cache: false })?;
            reader.advance(0..planes)?;
            samples.push(reader.planes(0..planes)?);
            readers.push(reader);
        }
        let _synced = self.runtime.stream.sync_on_drop();
        visit(&samples)
    }
}

/// Bodies, on their way between the host and the kernels.
impl Work<'_> {
    fn lend<T>(&self, len: usize, describe: impl Fn(&mut Body) -> T) -> Result<Arrays<T>> {
        let scratch = self.runtime.lease(|arena| BodyScratch(arena.buffer(len)))?;
        let words = scratch.0;
        Ok(Arrays { arrays: Body::over(words, describe), words, memory: Memory::Lent { _scratch: scratch } })
    }

    /// Room for the body of a new part, with any contents.
    pub fn new_body<T>(&self, describe: impl Fn(&mut Body) -> T) -> Result<Arrays<T>> {
        let stream = &self.runtime.stream;
        let len = Body::len(&describe);
        if !stream.has_grid() {
            let mut body = zeroed_vec(len)?;
            let words = stream.bus().borrow_mut(&mut body).expect("the stream is the CPU's");
            return Ok(Arrays { arrays: Body::over(words, describe), words, memory: Memory::Host(body) });
        }
        let Some(buffer) = self.room_to_keep(len)? else { return self.lend(len, describe) };
        Ok(Arrays { arrays: Body::over(buffer.words, describe), words: buffer.words, memory: Memory::Kept(buffer) })
    }

    /// Makes a part of a new body that the host reads too, once pending kernels are done.
    pub fn send_to_host<T>(&self, note: &impl Serialize, Arrays { words, memory, .. }: Arrays<T>) -> Result<Part> {
        let mut part = Part::of_note(note);
        if let Memory::Host(body) = memory {
            part.body = body;
            return Ok(part);
        }
        part.body = zeroed_vec(words.len())?;
        self.runtime.stream.bus().read_into(words, &mut part.body)?;
        if let Memory::Kept(buffer) = memory {
            self.keep(&part.ticket, Content::Body, buffer)?;
        }
        Ok(part)
    }

    /// The same for a body that only kernels read. If a GPU can keep it, it is [deferred](super::deferred).
    pub fn send<T>(&self, note: &impl Serialize, body: Arrays<T>) -> Result<Part> {
        let Memory::Kept(buffer) = &body.memory else { return self.send_to_host(note, body) };
        let mut part = Part::of_note(note);
        self.keep(&part.ticket, Content::Body, buffer.clone())?;
        part.ticket.defer(self.turn.processor, body.words.len());
        Ok(part)
    }

    /// A part's body, which kernels must not change.
    pub fn bring<T>(&self, part: PartView<'_>, describe: impl Fn(&mut Body) -> T) -> Result<Arrays<T>> {
        self.bring_some(part, 0..part.words(), describe)
    }

    /// The same for a range of its words.
    pub fn bring_some<T>(
        &self,
        part: PartView<'_>,
        range: Range<usize>,
        describe: impl Fn(&mut Body) -> T,
    ) -> Result<Arrays<T>> {
        let stream = &self.runtime.stream;
        if range.end > part.words() || range.len() != Body::len(&describe) {
            return Err(unreadable("it has another size"));
        }
        let borrowed = |words| Ok(Arrays { arrays: Body::over(words, &describe), words, memory: Memory::Borrowed });
        if let Some(kept) = self.kept(part.ticket, Content::Body) {
            return borrowed(kept.part(range.start, range.len()));
        }
        let wanted = &part.body_on_host()?[range];
        if let Some(words) = stream.bus().borrow(wanted).filter(|_| !stream.has_grid()) {
            return borrowed(words);
        }
        let arrays = self.lend(wanted.len(), describe)?;
        stream.bus().write(wanted, arrays.words)?;
        Ok(arrays)
    }
}

/// What is kept. Its memory lasts until the task ends, even if it is given up meanwhile.
impl Work<'_> {
    /// Memory of so many words that can be kept, if there is room.
    pub fn room_to_keep(&self, words: usize) -> Result<Option<Arc<Buffer>>> {
        if words == 0 {
            return Ok(None);
        }
        let buffer = self.turn.processor.keep.allocate(&self.runtime.stream, words, self.turn.most_kept())?;
        self.in_use.borrow_mut().extend(buffer.clone());
        Ok(buffer)
    }

    /// Keeps that memory, once pending kernels have filled it.
    pub fn keep(&self, ticket: &Ticket, content: Content, buffer: Arc<Buffer>) -> Result<()> {
        self.runtime.stream.sync()?;
        ticket.register(self.turn.processor);
        self.turn.processor.keep.insert(ticket.number, content, buffer);
        Ok(())
    }

    pub fn kept(&self, ticket: &Ticket, content: Content) -> Option<Buf<u64>> {
        let buffer = self.turn.processor.keep.get(ticket.number, content)?;
        self.turn.count_reuse();
        let words = buffer.words;
        self.in_use.borrow_mut().push(buffer);
        Some(words)
    }

    /// Keeps under a second ticket what is kept under the first.
    pub fn hand_on(&self, first: &Ticket, second: &Ticket, content: Content) -> Result<()> {
        let buffer = self.turn.processor.keep.get(first.number, content);
        buffer.map_or(Ok(()), |buffer| self.keep(second, content, buffer))
    }

    pub fn give_up(&self, ticket: &Ticket, content: Content) {
        self.turn.processor.keep.remove(ticket.number, content);
    }
}
