//! A block's samples, with the halo that the blur, the poll and refinement need.
//!
//! A task is given only its block's own chunks. The first pass cuts each block's *rim*, and the next puts the neighbours'
//! rims together as the block's *border*. Every later pass that reads samples takes that part, so its ticket is the one
//! that the chunks are kept under.

use slic_kernels::Buf;
use slic_kernels::blocks::boxes::CopyBox;
use slic_kernels::geometry::Area;
use slic_kernels::range::Population;
use slic_kernels::samples::Samples;

use super::graph::{Pass, PassId};
use super::halo::{Cut, Halo};
use super::keep::Content;
use super::part::{Body, Part, Ticket};
use super::segment::{Builder, Stage};
use super::work::{Arrays, Outcome};
use crate::plan::{Neighbour, Task, overlap};
use crate::runtime::Lease;
use crate::stages::Context;
use crate::stages::mask::MaskScratch;
use crate::{DType, Error, Input, Result};

/// A halo up to this width goes to all neighbours as one part.
const THIN: u32 = 2;

pub(super) fn halo(widths: [u32; 3]) -> Halo {
    Halo::even(widths, if widths.iter().all(|&width| width <= THIN) { Cut::Shell } else { Cut::Faces })
}

/// The type and the channels of each of the job's arrays.
fn types(task: &Task<'_>) -> impl Iterator<Item = (DType, u32)> + use<> {
    [(task.dtype, task.geometry.channels)].into_iter().chain(task.mask_dtype.map(|dtype| (dtype, 1)))
}

fn voxel_bytes(task: &Task<'_>) -> impl Iterator<Item = usize> + use<> {
    types(task).map(|(dtype, channels)| dtype.size() * channels as usize)
}

/// The same box of each of the job's arrays.
#[derive(Clone)]
pub(super) struct Boxed {
    area: Area,
    arrays: Vec<Buf<u8>>,
}

fn describe(body: &mut Body, task: &Task<'_>, areas: &[Area]) -> Vec<Boxed> {
    let boxed = |&area: &Area| {
        let arrays = voxel_bytes(task).map(|bytes| body.array(area.voxels() * bytes));
        Boxed { area, arrays: arrays.collect() }
    };
    areas.iter().map(boxed).collect()
}

impl Boxed {
    /// Copies all that it shares with another.
    fn copy_to(&self, Context { stream, task, .. }: Context<'_>, other: &Self) -> Result<()> {
        let Some(part) = overlap(self.area, other.area) else { return Ok(()) };
        for ((&source, &target), voxel_bytes) in self.arrays.iter().zip(&other.arrays).zip(voxel_bytes(task)) {
            stream.run(CopyBox {
                source,
                source_area: self.area,
                target,
                target_area: other.area,
                part,
                voxel_bytes,
            })?;
        }
        Ok(())
    }
}

/// The samples of all that a block holds.
pub(super) struct BlockSamples<'a> {
    context: Context<'a>,
    core: &'a Boxed,
    border: &'a [Boxed],
}

/// Room for the samples of an area that reaches beyond the core, and for any area's mask.
pub(super) struct SampleScratch {
    arrays: Vec<Buf<u8>>,
    mask: MaskScratch,
}

impl BlockSamples<'_> {
    /// For areas of up to so many voxels. Those that have no halo are whole planes of the core.
    pub fn scratch(&self, voxels: usize, has_halo: bool) -> Result<Lease<SampleScratch>> {
        let Context { runtime, task, .. } = self.context;
        runtime.lease(|arena| SampleScratch {
            arrays: voxel_bytes(task).map(|bytes| arena.buffer_if(has_halo, voxels * bytes)).collect(),
            mask: MaskScratch::new(arena, task, voxels),
        })
    }

    /// Those of an area. They last until the scratch is used again.
    pub fn of(&self, scratch: &SampleScratch, area: Area) -> Result<Population> {
        let Context { stream, task, .. } = self.context;
        let core = self.core.area;
        let is_in_place = overlap(core, area) == Some(area) && core.is_contiguous(area);
        let (arrays, first) =
            if is_in_place { (&self.core.arrays, core.voxel(area.origin) as usize) } else { (&scratch.arrays, 0) };
        let voxels = area.voxels();
        let part = |(array, bytes): (&Buf<u8>, usize)| array.part(first * bytes, voxels * bytes);
        let whole = Boxed { area, arrays: arrays.iter().zip(voxel_bytes(task)).map(part).collect() };
        if !is_in_place {
            for boxed in self.border.iter().chain([self.core]) {
                boxed.copy_to(self.context, &whole)?;
            }
        }
        let typed = |(&bytes, (dtype, channels)): (_, (DType, u32))| Samples { bytes, kind: dtype.kind(), channels };
        let arrays = Vec::from_iter(whole.arrays.iter().zip(types(task)).map(typed));
        let mask = scratch.mask.merge(stream, task, (arrays[0], arrays.get(1).copied()), voxels)?;
        Ok(Population { samples: arrays[0], mask, voxels })
    }
}

impl Stage<'_, '_> {
    fn check_chunks(&self) -> Result<()> {
        let axes = self.context.task.geometry.spatial.len();
        let found = |array: &Input<'_>| (array.dtype(), array.shape()[axes..].iter().product::<usize>() as u32);
        if self.work.arrays.borrow().iter().map(found).eq(types(self.context.task)) {
            return Ok(());
        }
        Err(Error::input("a chunk's type or channels are not those that its array declares"))
    }

    /// Shows `visit` the block's chunks. They cross the bus only if they are not kept under this ticket.
    fn with_chunks<R>(&self, ticket: &Ticket, visit: impl FnOnce(&Boxed) -> Result<R>) -> Result<R> {
        let Context { stream, task, .. } = self.context;
        let work = self.work;
        self.check_chunks()?;
        let area = work.core();
        let kept = |(array, bytes): (usize, usize)| {
            Some(work.kept(ticket, Content::Chunk(array))?.bytes().part(0, area.voxels() * bytes))
        };
        if let Some(arrays) = voxel_bytes(task).enumerate().map(kept).collect() {
            return visit(&Boxed { area, arrays });
        }
        let crosses = stream.has_grid() && !work.arrays.borrow().iter().all(Input::is_on_device);
        work.with_samples(0, |chunks| {
            for (array, chunk) in chunks.iter().enumerate().filter(|_| crosses) {
                let Some(buffer) = work.room_to_keep(chunk.bytes.len().div_ceil(size_of::<u64>()))? else { break };
                stream.copy(chunk.bytes, buffer.words.bytes().part(0, chunk.bytes.len()))?;
                work.keep(ticket, Content::Chunk(array), buffer)?;
            }
            visit(&Boxed { area, arrays: chunks.iter().map(|chunk| chunk.bytes).collect() })
        })
    }

    /// The ticket of the block's border.
    pub fn ticket(&self) -> &Ticket {
        self.work.part(self.border.expect("the pass follows the border's")).ticket
    }

    pub fn give_up_chunks(&self) {
        for array in 0..types(self.context.task).count() {
            self.work.give_up(self.ticket(), Content::Chunk(array));
        }
    }

    fn border_areas(&self) -> Vec<Area> {
        self.sample_halo.shares(self.work.grid, self.work.task).flatten().map(|share| share.wanted).collect()
    }

    pub fn with_samples<R>(&self, visit: impl FnOnce(&BlockSamples<'_>) -> Result<R>) -> Result<R> {
        let context = self.context;
        let areas = self.border_areas();
        let part = self.work.part(self.border.expect("the pass follows the border's"));
        let border = self.work.bring(part, |body| describe(body, context.task, &areas))?;
        self.with_chunks(part.ticket, |core| visit(&BlockSamples { context, core, border: &border }))
    }

    /// Shows `visit` the samples of the block's core.
    pub fn with_population<R>(&self, visit: impl FnOnce(Population) -> Result<R>) -> Result<R> {
        let core = self.work.core();
        self.with_samples(|samples| visit(samples.of(&*samples.scratch(core.voxels(), false)?, core)?))
    }

    /// The boxes in the part of a block's rim that has the box for a direction, each with its own direction.
    fn rim_boxes(&self, block: usize, direction: usize) -> (Vec<usize>, Vec<Area>) {
        let boxes = self.sample_halo.boxes(self.work.grid, block);
        boxes.filter(|&(other, _)| self.sample_halo.cut == Cut::Shell || other == direction).unzip()
    }

    fn cut_rim(&self) -> Result<Outcome> {
        let work = self.work;
        let ticket = Ticket::default();
        let parts = self.with_chunks(&ticket, |core| {
            let cut = |direction: usize| {
                if self.sample_halo.cut == Cut::Shell && direction != Neighbour::SAME {
                    return Ok(Part::default());
                }
                let (_, areas) = self.rim_boxes(work.task, direction);
                let rim = work.new_body(|body| describe(body, self.context.task, &areas))?;
                rim.iter().try_for_each(|boxed| core.copy_to(self.context, boxed))?;
                work.send(&(), rim)
            };
            (0..Halo::PARTS).map(cut).collect::<Result<Vec<_>>>()
        })?;
        self.hand_on_chunks(&ticket, &parts[Neighbour::SAME])?;
        Ok(Outcome::of(parts))
    }

    fn hand_on_chunks(&self, ticket: &Ticket, part: &Part) -> Result<()> {
        let mut chunks = (0..types(self.context.task).count()).map(Content::Chunk);
        chunks.try_for_each(|chunk| self.work.hand_on(ticket, &part.ticket, chunk))
    }

    fn join_rims(&self, rims: PassId) -> Result<Arrays<Vec<Boxed>>> {
        let work = self.work;
        let areas = self.border_areas();
        let border = work.new_body(|body| describe(body, self.context.task, &areas))?;
        let shares = self.sample_halo.shares(work.grid, work.task).zip(work.parts(self.sample_halo.source(rims)));
        for ((share, part), target) in shares.filter_map(|(share, &part)| Some((share?, part))).zip(border.iter()) {
            let (directions, areas) = self.rim_boxes(share.neighbour.block, share.direction);
            let rim = work.bring(part, |body| describe(body, self.context.task, &areas))?;
            let place = directions.iter().position(|&other| other == share.direction).expect("the rim has each box");
            rim[place].copy_to(self.context, target)?;
        }
        Ok(border)
    }
}

impl Builder<'_> {
    /// Adds the passes that make each block's border. The second also takes a first `look` at the samples, and leaves
    /// that in the note of its one part.
    pub fn borders<T: serde::Serialize>(
        &mut self,
        name: &'static str,
        look: impl Fn(&Stage<'_, '_>, &BlockSamples<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> PassId {
        let rims = self.stage(Pass::blocks("rim").chunks(), |stage| stage.cut_rim());
        let own = rims.own(Neighbour::SAME);
        let joined =
            self.stage(Pass::blocks(name).chunks().takes([own, self.sample_halo.source(rims)]), move |stage| {
                let ticket = stage.work.part(own).ticket;
                let border = stage.join_rims(rims)?;
                let context = stage.context;
                let note =
                    stage.with_chunks(ticket, |core| look(&stage, &BlockSamples { context, core, border: &border }))?;
                let part = stage.work.send(&note, border)?;
                stage.hand_on_chunks(ticket, &part)?;
                Ok(Outcome::of([part]))
            });
        self.border = Some(joined.own(0));
        joined
    }
}
