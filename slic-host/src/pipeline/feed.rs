//! Brings the image and its mask to the kernels, whole or a slab at a time.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::geometry::Slab;
use slic_kernels::range::{MaskNoData, Population};
use slic_kernels::samples::{Mask, Samples};

use super::{Context, Task};
use crate::backend::{Queue, host, may_block};
use crate::geometry::Geometry;
use crate::input::Origin;
use crate::plan::Plan;
use crate::strided::Strided;
use crate::{DType, Error, Input, Result, SlabSource, Stage};

/// Some planes of the input, where kernels can read them.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    /// The planes that were asked for.
    pub core: Slab,
    /// Those and the halo, which the arrays hold.
    pub slab: Slab,
    pub samples: Samples,
    pub mask: Mask,
}

impl Chunk {
    pub fn population(&self) -> Population {
        Population { samples: self.samples, mask: self.mask, voxels: self.slab.dims.voxels() }
    }
}

/// The bytes for each voxel in the buffers that an input passes through, and the bytes that its source holds.
pub(super) fn overhead(queue: &Queue, input: &Input<'_>, channel_axis: Option<usize>, channels: u32) -> (u64, u64) {
    let (copies, fixed) = match &input.origin {
        Origin::Device(_) => (0, 0),
        Origin::Host(array) => {
            (u64::from(!queue.is_host() || array.channels_last(channel_axis).as_bytes().is_none()), 0)
        }
        Origin::Source(source) => {
            (if queue.is_host() && is_last(input, channel_axis) { 1 } else { 2 }, source.working_memory())
        }
    };
    (copies * input.dtype.size() as u64 * u64::from(channels), fixed)
}

fn is_last(input: &Input<'_>, axis: Option<usize>) -> bool {
    axis.is_none_or(|axis| input.shape[axis] == 1 || input.shape[axis + 1..].iter().all(|&len| len == 1))
}

enum Place<'a> {
    /// Where kernels can read it as it is.
    Near(Buf<u8>),
    Host(Strided<'a>),
    Source(&'a mut dyn SlabSource),
}

/// One input. Its slabs take turns in two buffers, so that one can fill while the other is used.
struct Channel<'a> {
    place: Place<'a>,
    shape: Vec<usize>,
    dtype: DType,
    channel_axis: Option<usize>,
    /// The array's axis along which slabs are cut.
    axis: usize,
    plane_bytes: usize,
    buffers: [&'static str; 2],
}

/// What was read from a channel's source.
#[derive(Default)]
struct Staged(Option<host::Memory>);

impl<'a> Channel<'a> {
    fn new(
        queue: &Queue,
        geometry: &Geometry,
        input: &'a mut Input<'_>,
        channel_axis: Option<usize>,
        buffers: [&'static str; 2],
    ) -> Result<Self> {
        let bytes = input.shape.iter().product::<usize>() * input.dtype.size();
        let last = is_last(input, channel_axis);
        let place = match &mut input.origin {
            Origin::Device(_) if !last => {
                return Err(Error::input("an image on the device must have its channels last"));
            }
            Origin::Device(span) => {
                let near: Buf<u8> = queue.adopt(*span, bytes)?;
                if !near.as_ptr().addr().is_multiple_of(input.dtype.size()) {
                    return Err(Error::input(format!("the device pointer is not aligned for {}", input.dtype)));
                }
                Place::Near(near)
            }
            Origin::Host(array) => {
                let array = array.channels_last(channel_axis);
                array.as_bytes().and_then(|bytes| queue.borrow(bytes)).map_or(Place::Host(array), Place::Near)
            }
            Origin::Source(source) => Place::Source(&mut **source),
        };
        let axis = geometry.slab_axis() + usize::from(channel_axis.is_some_and(|axis| axis <= geometry.slab_axis()));
        let plane_bytes = bytes / geometry.shape[0] as usize;
        Ok(Self { place, shape: input.shape.clone(), dtype: input.dtype, channel_axis, axis, plane_bytes, buffers })
    }

    /// Reads planes from the source, if there is one.
    fn read(&mut self, planes: &Range<u32>, staged: &mut Staged) -> Result<()> {
        let Place::Source(source) = &mut self.place else { return Ok(()) };
        let bytes = planes.len() * self.plane_bytes;
        staged.0.take_if(|memory| memory.bytes_mut().len() < bytes);
        let memory = match &mut staged.0 {
            Some(memory) => memory,
            none => none.insert(host::Memory::zeroed(bytes)?),
        };
        let planes = planes.start as usize..planes.end as usize;
        source
            .read(self.axis, planes, &mut memory.bytes_mut()[..bytes])
            .map_err(|error| Error::io("read the input", error))
    }

    /// Puts planes where kernels can read them, after [`Channel::read`].
    fn deliver(&self, queue: &Queue, planes: &Range<u32>, staged: &mut Staged, turn: usize) -> Result<Buf<u8>> {
        let (offset, bytes) = (planes.start as usize * self.plane_bytes, planes.len() * self.plane_bytes);
        let upload = |array: &Strided, offset| {
            let buffer = queue.buffer(self.buffers[turn], bytes)?;
            queue.upload(array, offset, buffer).map(|()| buffer)
        };
        match (&self.place, &mut staged.0) {
            (Place::Near(all), _) => Ok(all.part(offset, bytes)),
            (Place::Host(array), _) => upload(array, offset),
            (Place::Source(_), memory) => {
                let read = memory.as_mut().map_or(&[][..], |memory| &memory.bytes_mut()[..bytes]);
                let mut shape = self.shape.clone();
                shape[self.axis] = planes.len();
                let array = Strided::packed(read, &shape, self.dtype.size()).channels_last(self.channel_axis);
                array.as_bytes().and_then(|bytes| queue.borrow(bytes)).map_or_else(|| upload(&array, 0), Ok)
            }
        }
    }
}

pub(super) struct Feed<'a> {
    /// The image, and the mask if there is one.
    channels: Vec<Channel<'a>>,
    /// What was read for each channel, in each turn.
    staged: [[Staged; 2]; 2],
    plan: Plan,
    /// The whole input, once it has been brought.
    whole: Option<Chunk>,
}

impl<'a> Feed<'a> {
    pub fn new(
        queue: &Queue,
        task: &Task<'_>,
        image: &'a mut Input<'_>,
        mask: Option<&'a mut Input<'_>>,
        plan: Plan,
    ) -> Result<Self> {
        let geometry = &task.geometry;
        let image = Channel::new(queue, geometry, image, geometry.channel_axis, ["image", "next image"]);
        let mask = mask.map(|mask| Channel::new(queue, geometry, mask, None, ["mask", "next mask"]));
        Ok(Self {
            channels: std::iter::once(image).chain(mask).collect::<Result<_>>()?,
            staged: Default::default(),
            plan,
            whole: None,
        })
    }

    pub fn replan(&mut self, queue: &Queue, plan: Plan) {
        if plan != self.plan {
            queue.release();
            (self.plan, self.staged) = (plan, Default::default());
        }
    }

    /// Shows `visit` these planes in order, each chunk with up to `halo` more on either side. While it works on one
    /// chunk the next is read, and while that work's kernels run the next is copied.
    pub fn sweep(
        &mut self,
        context: Context<'_>,
        planes: Range<u32>,
        halo: u32,
        mut visit: impl FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        if let Some(chunk) = self.whole {
            return visit(chunk);
        }
        let (Context { queue, task, monitor, .. }, depth) = (context, self.plan.chunk);
        let core = |first: u32| first..planes.end.min(first + depth);
        let padded = |first: u32| first.saturating_sub(halo)..task.geometry.shape[0].min(core(first).end + halo);
        let read = |channels: &mut [Channel<'_>], first: u32, staged: &mut [Staged; 2]| {
            channels.iter_mut().zip(staged).try_for_each(|(channel, staged)| channel.read(&padded(first), staged))
        };
        let reads = self.channels.iter().any(|channel| matches!(channel.place, Place::Source(_)));
        let [now, next] = &mut self.staged;
        read(&mut self.channels, planes.start, now)?;
        if !self.plan.whole {
            queue.sync()?;
        }
        for (turn, first) in planes.clone().step_by(depth as usize).enumerate() {
            let mut arrays = Vec::new();
            for (channel, staged) in self.channels.iter().zip(now.iter_mut()) {
                arrays.push((channel.deliver(queue, &padded(first), staged, turn % 2)?, channel.dtype));
            }
            if !self.plan.whole {
                // The last chunk's kernels ran during the copy. Once they are done, the other buffers are free.
                queue.sync()?;
            }
            monitor.spent(Stage::Upload)?;
            let chunk = assemble(context, core(first), padded(first), &arrays)?;
            self.whole = self.plan.whole.then_some(chunk);
            if !reads || first + depth >= planes.end {
                visit(chunk)?;
                continue;
            }
            let mut read_next = || read(&mut self.channels, first + depth, next);
            if may_block() {
                std::thread::scope(|scope| {
                    let reader = scope.spawn(read_next);
                    visit(chunk).and(reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                })?;
            } else {
                visit(chunk).and_then(|()| read_next())?;
            }
            std::mem::swap(now, next);
        }
        Ok(())
    }
}

/// Makes one mask of the given one, in any type, and the no-data value.
fn assemble(context: Context<'_>, core: Range<u32>, planes: Range<u32>, arrays: &[(Buf<u8>, DType)]) -> Result<Chunk> {
    let Context { queue, task, .. } = context;
    let (core, slab) = (task.geometry.slab(core), task.geometry.slab(planes));
    let samples = Samples { bytes: arrays[0].0, kind: arrays[0].1.kind(), channels: task.geometry.channels };
    let without = |samples, value, given| {
        let mask = queue.buffer("merged mask", slab.dims.voxels())?;
        queue.map(MaskNoData { samples, given, value, mask }).map(|()| Mask(mask))
    };
    let mut mask = match arrays.get(1) {
        None => Mask::ALL,
        Some(&(bytes, dtype)) if dtype.size() == 1 => Mask(bytes),
        Some(&(bytes, dtype)) => without(Samples { bytes, kind: dtype.kind(), channels: 1 }, 0.0, Mask::ALL)?,
    };
    if let Some(value) = task.options.nodata {
        mask = without(samples, task.dtype.nearest(value), mask)?;
    }
    Ok(Chunk { core, slab, samples, mask })
}
