//! Passes over the labels and an image, slab by slab, in the room that the tables leave.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::regions::Rows;
use slic_kernels::regions::missing::{LeaveOut, MissingSamples};
use slic_kernels::samples::{Kind, Samples};

use super::easel::Easel;
use crate::drivers::slabs::feed::slabs;
use crate::plan::{Block, FilterSize, RegionTask};
use crate::runtime::{Arena, Footprint, Lease, Runtime, Stream};
use crate::stages::regions::components::{Cleaning, PartScratch};
use crate::stages::regions::filters::TileScratch;
use crate::stages::regions::index::{KeptRows, RowFinder};
use crate::transfer::{Delivery, Holding, Reader, Store, Supply, Writer};
use crate::{Error, Input, Result};

/// Kernels index a block with 31 bits.
const MAX_BLOCK_VOXELS: usize = (1 << 31) - 1;
/// Slabs that take more bytes than this gain nothing, on the CPU and on a GPU.
const AMPLE_BYTES: [usize; 2] = [1 << 26, 1 << 28];

const NO_SAMPLES: Samples = Samples { bytes: Buf::EMPTY, kind: Kind::U8, channels: 0 };

/// What goes in and out with each slab.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    pub labels: Option<Supply>,
    /// Whether the labels are turned into rows.
    pub finds_rows: bool,
    pub image: Option<Supply>,
    /// The image's samples that take their voxels out of the regions, and how far they do so along `y` and `x`.
    pub missing: Option<(MissingSamples, u32)>,
    pub halo: [u32; 3],
    /// Whether there may be two passes, so that it pays to keep the whole image.
    pub twice: bool,
    /// Where a painting goes, and the bytes of one of its voxels.
    pub canvas: Option<(Delivery, usize)>,
    /// Whether the step takes scratch to find each slab's connected parts.
    pub parts: Option<Cleaning>,
    /// The step's filters, and whether the image may have gaps. Their halo is the image's alone.
    pub filters: Option<(FilterSize, bool)>,
}

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    /// Planes in a slab.
    pub slab: u32,
    /// Whether the device keeps all the image.
    resident: bool,
    /// Whether there is room to read ahead and to write behind.
    overlap: bool,
}

struct SlabScratch {
    rows: Buf<u32>,
    /// The rows of the voxels that are not missing.
    present: Buf<u32>,
    canvas: Buf<u8>,
}

impl Traffic {
    /// The same, with the halo that the image has.
    fn of_image(&self) -> Self {
        Self { halo: self.filters.map_or(self.halo, |(size, _)| size.halo), ..*self }
    }

    fn tile_scratch(&self, arena: &mut Arena, task: &RegionTask, sizes: Sizes) -> Option<TileScratch> {
        let slab = task.slab(0..sizes.slab, [0; 3]).0.core.dims;
        self.filters.map(|(size, may_have_gaps)| TileScratch::new(arena, task, size, slab, may_have_gaps))
    }

    /// The planes of a slab and its halo.
    fn span(&self, task: &RegionTask, sizes: Sizes) -> u32 {
        (sizes.slab + 2 * task.halo_planes(self.halo)).min(task.planes())
    }

    fn holding(&self, task: &RegionTask, sizes @ Sizes { slab, overlap, .. }: Sizes, resident: bool) -> Holding {
        let (span, has_halo) = (self.span(task, sizes), task.halo_planes(self.halo) > 0);
        let ring = if resident { task.planes() } else { span + u32::from(overlap) * (1 + u32::from(has_halo)) * slab };
        // Without a halo, no slab lies at both ends of the ring.
        Holding { ring, span: if has_halo { span } else { 0 }, read: slab, cache: false }
    }

    /// The bytes of a plane that is painted on its way to the canvas.
    fn painted_plane(&self, task: &RegionTask) -> usize {
        self.canvas.filter(|(delivery, _)| !delivery.in_place).map_or(0, |(_, bytes)| task.plane() * bytes)
    }

    /// In bytes.
    fn outbox(&self, task: &RegionTask, sizes: Sizes) -> usize {
        usize::from(sizes.overlap && sizes.slab < task.planes()) * sizes.slab as usize * self.painted_plane(task)
    }

    fn scratch(&self, arena: &mut Arena, task: &RegionTask, sizes: Sizes) -> SlabScratch {
        let voxels = self.span(task, sizes) as usize * task.plane();
        SlabScratch {
            rows: arena.buffer_if(self.finds_rows, voxels),
            present: arena.buffer_if(self.missing.is_some(), voxels),
            canvas: arena.buffer(sizes.slab as usize * self.painted_plane(task)),
        }
    }

    fn footprint(&self, task: &RegionTask, sizes: Sizes) -> Footprint {
        let reader = |supply: Option<Supply>, holding| {
            Footprint::of(|arena| supply.map(|supply| supply.scratch(arena, holding)))
        };
        reader(self.labels, self.holding(task, sizes, false))
            + reader(self.image, self.of_image().holding(task, sizes, sizes.resident))
            + Footprint::of(|arena| self.tile_scratch(arena, task, sizes))
            + Footprint::of(|arena| self.scratch(arena, task, sizes))
            + Footprint::of(|arena| self.canvas.map(|(to, _)| to.scratch::<u8>(arena, self.outbox(task, sizes))))
            + Footprint::of(|arena| self.parts.map(|cleaning| PartScratch::new(arena, task, cleaning, sizes.slab)))
    }

    /// The sizes that need the least, and what they need.
    pub fn least(&self, stream: &Stream, task: &RegionTask) -> (Sizes, Footprint) {
        let [streamed, resident] = [false, true].map(|resident| {
            let sizes = Sizes { slab: 1, resident, overlap: false };
            (sizes, self.footprint(task, sizes))
        });
        std::cmp::min_by_key(streamed, resident, |(_, footprint)| footprint.charge(stream))
    }

    /// Fails if even the thinnest slab is too large for the kernels.
    pub fn check(&self, task: &RegionTask) -> Result<()> {
        let planes = self.of_image().span(task, Sizes { slab: 1, resident: false, overlap: false });
        match planes as usize * task.plane() {
            ..=MAX_BLOCK_VOXELS => Ok(()),
            _ => Err(Error::input(format!(
                "{planes} step(s) along axis {} of labels of shape {:?} must be held at once, which is past the limit \
                 of 2^31 voxels",
                task.slab_axis, task.shape
            ))),
        }
    }

    /// The best sizes that `fit`, or else the least.
    pub fn sizes(&self, stream: &Stream, task: &RegionTask, fit: impl Fn(Footprint) -> bool) -> Sizes {
        let rings: usize = self.labels.iter().chain(&self.image).map(Supply::ring_plane_bytes).sum();
        let row_buffers = usize::from(self.finds_rows) + usize::from(self.missing.is_some());
        let plane_bytes = rings + self.painted_plane(task) + row_buffers * size_of::<u32>() * task.plane();
        let ample = AMPLE_BYTES[usize::from(!stream.is_host())].checked_div(plane_bytes).unwrap_or(usize::MAX);
        // Filters read their halo again for each slab, so a slab should be as thick as that.
        let ample = ample.max(task.halo_planes(self.of_image().halo) as usize);
        // They are powers of two, so that reads begin where the chunks of a file do.
        let most = ample.clamp(1, task.planes().next_power_of_two() as usize).ilog2();
        let slabs = (0..=most).rev().map(|bits| task.planes().min(1 << bits));
        let streamed = |overlap| slabs.clone().map(move |slab| Sizes { slab, resident: false, overlap });
        let resident = streamed(true).take(4 * usize::from(self.twice)).map(|sizes| Sizes { resident: true, ..sizes });
        (resident.chain(streamed(true)).chain(streamed(false)))
            .filter(|&sizes| self.of_image().span(task, sizes) as usize * task.plane() <= MAX_BLOCK_VOXELS)
            .find(|&sizes| fit(self.footprint(task, sizes)))
            .unwrap_or_else(|| self.least(stream, task).0)
    }
}

/// Where the rows of a block come from.
#[derive(Clone, Copy)]
pub(super) enum RowSource<'a> {
    Kept(&'a KeptRows),
    Labels(&'a RowFinder),
}

/// What is held of a block.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub block: Block,
    /// The index of the first held voxel among all.
    pub first: usize,
    pub labels: Samples,
    pub image: Samples,
}

pub(super) struct Sweep<'a> {
    runtime: &'a Runtime,
    task: &'a RegionTask,
    traffic: Traffic,
    pub sizes: Sizes,
    /// The labels' and the image's.
    readers: [Option<Reader<'a>>; 2],
    scratch: Lease<SlabScratch>,
}

impl<'a> Sweep<'a> {
    pub fn new(
        runtime: &'a Runtime,
        task: &'a RegionTask,
        (traffic, sizes): (Traffic, Sizes),
        labels: Option<&'a mut Input<'_>>,
        image: Option<&'a mut Input<'_>>,
    ) -> Result<Self> {
        let held =
            |reader: Result<Reader<'a>>, holding| reader.and_then(|mut reader| reader.hold(holding).map(|()| reader));
        let holding = traffic.holding(task, sizes, false);
        let labels =
            labels.zip(traffic.labels).map(|(input, supply)| held(Reader::new(runtime, input, supply), holding));
        let labels = labels.transpose()?;
        let holding = traffic.of_image().holding(task, sizes, sizes.resident);
        let image = image.zip(traffic.image).map(|(input, supply)| held(Reader::new(runtime, input, supply), holding));
        let readers = [labels, image.transpose()?];
        let scratch = runtime.lease(|arena| traffic.scratch(arena, task, sizes))?;
        Ok(Self { runtime, task, traffic, sizes, readers, scratch })
    }

    /// The way of the painted slabs to their canvas.
    pub fn easel<'c>(&self, canvas: Store<'c, u8>, delivery: Delivery) -> Result<Easel<'c>>
    where
        'a: 'c,
    {
        let mut writer = Writer::to(self.runtime, canvas, delivery)?;
        writer.set_outbox(self.traffic.outbox(self.task, self.sizes))?;
        Ok(Easel::new(writer, self.scratch.canvas))
    }

    /// The scratch of a step that has filters.
    pub fn tile_scratch(&self) -> Result<Lease<TileScratch>> {
        self.runtime.lease(|arena| self.traffic.tile_scratch(arena, self.task, self.sizes).expect("it has filters"))
    }

    fn bring(&mut self, planes: Range<u32>) -> Result<Piece> {
        let (block, held) = self.task.slab(planes.clone(), self.traffic.halo);
        let wanted = [held.clone(), self.task.slab(planes, self.traffic.of_image().halo).1];
        for (reader, planes) in self.readers.iter_mut().zip(&wanted) {
            if let Some(reader) = reader {
                reader.advance(planes.clone())?;
            }
        }
        let [labels, image] = [0, 1].map(|input| match &self.readers[input] {
            Some(reader) => reader.planes(wanted[input].clone()),
            None => Ok(NO_SAMPLES),
        });
        Ok(Piece { block, first: held.start as usize * self.task.plane(), labels: labels?, image: image? })
    }

    /// Shows `visit` the blocks, for as long as it says to go on.
    pub fn each_piece(&mut self, mut visit: impl FnMut(Piece) -> Result<bool>) -> Result<()> {
        for planes in slabs(0..self.task.planes(), self.sizes.slab) {
            let slab = self.bring(planes)?;
            if !visit(slab)? {
                break;
            }
        }
        Ok(())
    }

    /// Does the same with rows in place of the labels.
    pub fn each_while(
        &mut self,
        source: RowSource<'_>,
        mut visit: impl FnMut(Rows, Samples) -> Result<bool>,
    ) -> Result<()> {
        let (stream, task) = (&self.runtime.stream, self.task);
        let SlabScratch { rows: found, present, .. } = *self.scratch;
        let missing = self.traffic.missing;
        self.each_piece(|Piece { block: Block { core, held }, first, labels, image }| {
            let of_voxel = match source {
                RowSource::Kept(KeptRows(all)) => all.part(first, held.voxels()),
                RowSource::Labels(finder) => {
                    let rows = found.part(0, held.voxels());
                    finder.find(stream, task, held, labels, rows).map(|()| rows)?
                }
            };
            let mut rows = Rows { of_voxel, core, held, frame_depth: task.frame.0[0] };
            if let Some((missing, reach)) = missing {
                let present = present.part(0, held.voxels());
                stream.map(LeaveOut { rows, samples: image, missing, reach, present })?;
                rows.of_voxel = present;
            }
            visit(rows, image)
        })?;
        if let RowSource::Labels(finder) = source { finder.check(stream) } else { Ok(()) }
    }

    pub fn each(&mut self, source: RowSource<'_>, mut visit: impl FnMut(Rows, Samples) -> Result<()>) -> Result<()> {
        self.each_while(source, |rows, image| visit(rows, image).map(|()| true))
    }
}
