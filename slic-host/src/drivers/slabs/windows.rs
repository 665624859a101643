//! Sweeps over the labels in overlapping windows, each of which holds whole the pieces that it settles.
//!
//! Slabs that come in order need no halo before them and no stitch: the labels that earlier windows gave are carried
//! along. A job whose one window is the whole image keeps its labels in place from sweep to sweep.

use std::ops::Range;
use std::path::Path;

use slic_kernels::Buf;
use slic_kernels::connect::Owned;
use slic_kernels::geometry::Area;

use super::feed::slabs;
use super::sizing::{Sizes, least_window};
use crate::plan::{Block, Geometry};
use crate::runtime::{Arena, Footprint, Lease};
use crate::stages::Context;
use crate::stages::finish::{Finisher, Provisional, WeakScratch};
use crate::stages::pieces::{self, PieceScratch};
use crate::transfer::Writer;
use crate::{Result, Stage};

/// What happens to labels when their window moves on.
#[derive(Clone, Copy)]
pub(super) enum Afterwards<'a> {
    /// They go to the output, made final by this if they are not yet.
    Deliver(Option<&'a Finisher<'a>>),
    Stash,
    /// They have not changed.
    Discard,
}

/// Fills planes of labels for a sweep.
pub(super) type Load<'a> = dyn FnMut(&mut Writer<'_>, Range<u32>, Buf<u32>) -> Result<()> + 'a;

pub(super) struct WindowScratch(Buf<u32>);

impl WindowScratch {
    /// `in_place` says that kernels can write to the output, which then serves as a window of the whole image.
    pub fn new(arena: &mut Arena, geometry: &Geometry, depth: u32, in_place: bool) -> Self {
        Self(arena.buffer_if(!in_place || depth < geometry.shape[0], geometry.slab(0..depth).voxels()))
    }
}

pub(super) struct Windows<'a, 'w> {
    context: Context<'a>,
    writer: Writer<'w>,
    /// The planes in a window.
    depth: u32,
    /// A sweep loads a multiple of this many planes where it can.
    grain: u32,
    /// The labels that the outbox takes.
    outbox: usize,
    /// It is `None` while the windows have given up their memory.
    scratch: Option<Lease<WindowScratch>>,
}

impl<'a, 'w> Windows<'a, 'w> {
    /// If the sizes have early passes, it takes no memory until [`Windows::occupy`].
    pub fn new(context: Context<'a>, writer: Writer<'w>, sizes: Sizes) -> Result<Self> {
        let geometry = &context.task.geometry;
        let mut windows = Self {
            context,
            writer,
            depth: sizes.window,
            grain: sizes.grain(geometry),
            outbox: sizes.outbox_voxels(geometry),
            scratch: None,
        };
        if sizes.of_early_passes().is_none() {
            windows.take_window()?;
        }
        Ok(windows)
    }

    fn take_window(&mut self) -> Result<()> {
        let geometry = &self.context.task.geometry;
        let in_place = self.writer.in_place.is_some();
        self.scratch =
            Some(self.context.runtime.lease(|arena| WindowScratch::new(arena, geometry, self.depth, in_place))?);
        Ok(())
    }

    /// Gives up the memory of the window and the outbox.
    pub fn vacate(&mut self) -> Result<()> {
        self.scratch.take().map_or(Ok(()), |_| self.writer.set_outbox(0))
    }

    /// Takes it again.
    pub fn occupy(&mut self) -> Result<()> {
        self.writer.set_outbox(self.outbox)?;
        self.take_window()
    }

    pub fn is_whole(&self) -> bool {
        self.depth >= self.context.task.geometry.shape[0]
    }

    pub fn labels(&self) -> Buf<u32> {
        let window = self.scratch.as_ref().map(|scratch| scratch.0);
        self.writer.in_place.filter(|_| self.is_whole()).or(window).unwrap_or(Buf::EMPTY)
    }

    pub fn piece_scratch(&self) -> Result<Lease<PieceScratch>> {
        self.context.runtime.lease(|arena| PieceScratch::new(arena, self.context.plan(), self.labels().len()))
    }

    /// Makes sure that labels can be stashed.
    pub fn reserve_stash(&mut self, folder: &Path) -> Result<()> {
        if self.is_whole() { Ok(()) } else { self.writer.reserve_stash(folder) }
    }

    /// Loads what the last sweep stashed.
    fn stashed(&self) -> impl FnMut(&mut Writer<'_>, Range<u32>, Buf<u32>) -> Result<()> + use<> {
        let (whole, plane) = (self.is_whole(), self.context.task.geometry.plane() as usize);
        move |writer, planes, labels| if whole { Ok(()) } else { writer.fetch(planes.start as usize * plane, labels) }
    }

    /// Finds the components of each window, and calls `step`.
    pub fn sweep(
        &mut self,
        scratch: &PieceScratch,
        load: &mut Load<'_>,
        afterwards: Afterwards<'_>,
        mut step: impl FnMut(Owned) -> Result<()>,
    ) -> Result<()> {
        let Context { stream, task, monitor, .. } = self.context;
        let depth = task.geometry.shape[0];
        let plane = task.geometry.plane() as usize;
        let least = least_window(self.context.plan());
        let lookahead = pieces::lookahead(self.context.plan());
        let (mut first, mut loaded, mut begin) = (0, 0, 0);
        while first < depth {
            let end = first + self.depth;
            let planes = first..if end >= depth {
                depth
            } else {
                (end - (end - loaded) % self.grain).max(first + least).max(loaded + 1)
            };
            let (area, kept) = (task.geometry.slab(planes.clone()), (loaded - first) as usize * plane);
            let labels = self.labels().part(0, area.voxels());
            load(&mut self.writer, loaded..planes.end, labels.part(kept, labels.len() - kept))?;
            loaded = planes.end;

            let mut pieces = scratch.find(stream, labels, area.dims)?;
            let mut settled = planes.len();
            if planes.end < depth {
                // The next window begins one plane before the first piece whose fate this one cannot see.
                pieces.end = scratch.frontier(stream, pieces, planes.len() as u32 - lookahead)?;
                if lookahead > 0 {
                    // A merge that looks ahead carries one plane over, so it settles whole planes.
                    pieces.end -= pieces.end % plane as u32;
                }
                settled = pieces.end as usize / plane - 1;
                assert!(settled > 0, "a window is deeper than any cluster");
            }
            step(Owned { pieces, begin, area, core: area, image: task.geometry.dims() })?;
            monitor.advance(Stage::Connect, settled * plane)?;

            self.release(first, labels.part(0, settled * plane), afterwards)?;
            let rest = labels.len() - settled * plane;
            stream.copy(labels.part(settled * plane, rest), scratch.ids.part(0, rest))?;
            stream.copy(scratch.ids.part(0, rest), labels.part(0, rest))?;
            (first, begin) = (first + settled as u32, pieces.end - (settled * plane) as u32);
        }
        Ok(())
    }

    /// Calls `step` on plain slabs of labels that overlap by `overlap` planes.
    pub fn scan(
        &mut self,
        load: &mut Load<'_>,
        overlap: u32,
        afterwards: Afterwards<'_>,
        mut step: impl FnMut(Area, Buf<u32>) -> Result<()>,
    ) -> Result<()> {
        let Context { task, monitor, .. } = self.context;
        let (depth, mut first) = (task.geometry.shape[0], 0);
        loop {
            let planes = first..depth.min(first + self.depth);
            let area = task.geometry.slab(planes.clone());
            let labels = self.labels().part(0, area.voxels());
            load(&mut self.writer, planes.clone(), labels)?;
            step(area, labels)?;
            monitor.advance(Stage::Connect, labels.len())?;
            self.release(first, labels, afterwards)?;
            if planes.end == depth {
                return Ok(());
            }
            first = planes.end - overlap;
        }
    }

    /// Calls `step` on the stashed labels of blocks that begin at even planes, and have a halo of one.
    pub fn each_block(
        &mut self,
        afterwards: Afterwards<'_>,
        mut step: impl FnMut(Block, Buf<u32>) -> Result<()>,
    ) -> Result<()> {
        let (geometry, monitor) = (&self.context.task.geometry, self.context.monitor);
        for planes in slabs(geometry.planes(), if self.is_whole() { self.depth } else { (self.depth - 2) & !1 }) {
            let block @ Block { core, held } = Block::new(geometry, geometry.slab(planes), [1, 0, 0]);
            let labels = self.labels().part(0, held.voxels());
            self.stashed()(&mut self.writer, held.along(0), labels)?;
            step(block, labels)?;
            monitor.advance(Stage::Refine, core.voxels())?;
            self.release(core.origin[0], labels.part(held.voxel(core.origin) as usize, core.voxels()), afterwards)?;
        }
        Ok(())
    }

    /// Lets `step` change each of the stashed labels by itself.
    pub fn rewrite(&mut self, afterwards: Afterwards<'_>, mut step: impl FnMut(Buf<u32>) -> Result<()>) -> Result<()> {
        self.scan(&mut self.stashed(), 0, afterwards, |_, labels| step(labels))
    }

    fn release(&mut self, first: u32, labels: Buf<u32>, afterwards: Afterwards<'_>) -> Result<()> {
        let Context { task, monitor, .. } = self.context;
        let first = first as usize * task.geometry.plane() as usize;
        match afterwards {
            Afterwards::Deliver(finisher) => {
                finisher.map_or(Ok(()), |finisher| finisher.paint(labels))?;
                monitor.spent(Stage::Connect)?;
                self.writer.deliver(first, labels)?;
                monitor.spent(Stage::Download)
            }
            Afterwards::Stash if !self.is_whole() => self.writer.stash(first, labels),
            _ => Ok(()),
        }
    }

    /// Delivers the stashed labels, and returns their number.
    pub fn finish(self, provisional: Provisional) -> Result<u32> {
        let (windows, count) = self.settle(provisional, Afterwards::Deliver(None))?;
        windows.close(count)
    }

    /// Makes the stashed labels consecutive, and returns their number.
    pub fn settle(mut self, provisional: Provisional, afterwards: Afterwards<'_>) -> Result<(Self, u32)> {
        let context @ Context { runtime, stream, task, .. } = self.context;
        // A mask that is mostly specks needs more than a plan can foresee. A few planes are enough from here on.
        let tables = Footprint::of(|arena| WeakScratch::new(arena, provisional.weak));
        if !self.is_whole() && tables.device > runtime.pool.room(stream) {
            self.vacate()?;
            self.depth = if task.options.refine { 4 } else { 2 };
            self.take_window()?;
        }
        let mut finisher = Finisher::new(context, provisional)?;
        if finisher.has_weak_labels() {
            self.scan(&mut self.stashed(), 1, Afterwards::Discard, |area, labels| finisher.touch(labels, area.dims))?;
        }
        let count = finisher.settle()?;
        self.rewrite(afterwards, |labels| finisher.paint(labels)).map(|()| (self, count))
    }

    /// Waits until the output has all the labels.
    pub fn close(self, count: u32) -> Result<u32> {
        self.writer.finish().map(|()| count)
    }
}
