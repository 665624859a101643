//! Sweeps over the labels in overlapping windows, each of which holds whole the pieces that it settles.
//!
//! A job that fits in memory has one window, whose labels stay in place from sweep to sweep.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::connect::components::{Frontier, Measure, Merge, Runs};
use slic_kernels::connect::finish::{Finish, Islands, Touch, Weak};
use slic_kernels::connect::{List, Pieces, ROOT};
use slic_kernels::geometry::Slab;

use super::Context;
use super::store::Store;
use crate::layout::{MAX_LABELS, too_many};
use crate::{Result, Stage};

/// The last assignment, which the first sweep over the labels runs.
pub(super) trait Labeller {
    /// One more than the greatest cluster label.
    fn label_count(&self) -> usize;

    fn label(&mut self, planes: Range<u32>, labels: Buf<u32>) -> Result<()>;
}

/// Some planes of labels, cut into components.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub slab: Slab,
    pub pieces: Pieces,
    /// Earlier windows settled the pieces whose ids are below this.
    pub begin: u32,
    pub oversize: List,
}

impl Window {
    pub fn planes(&self) -> Range<u32> {
        self.slab.first..self.slab.first + self.slab.dims.0[0]
    }
}

/// What happens to labels when their window moves on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Then {
    /// They are final but for their tags, or already final if there is one window.
    Deliver,
    Stash,
    /// They have not changed.
    Drop,
}

/// Fills planes of labels for a sweep.
pub(super) type Load<'a> = dyn FnMut(&mut Store<'_>, Range<u32>, Buf<u32>) -> Result<()> + 'a;

pub(super) struct Windows<'a, 's> {
    context: Context<'a>,
    store: &'a mut Store<'s>,
    labels: Buf<u32>,
    ids: Buf<u32>,
    plane: usize,
}

const NO_WEAK: Weak = Weak { parents: Buf::EMPTY, joins: Buf::EMPTY };

impl<'a, 's> Windows<'a, 's> {
    pub fn new(context: Context<'a>, store: &'a mut Store<'s>) -> Result<Self> {
        let Context { queue, task, plan, .. } = context;
        let (options, plane) = (task.options, task.geometry.plane() as usize);
        let voxels = plan.window as usize * plane;
        let labels = store.near().filter(|_| plan.whole).map_or_else(|| queue.buffer("labels", voxels), Ok)?;
        let ids = if plan.whole && !options.enforce_connectivity { Buf::EMPTY } else { queue.buffer("ids", voxels)? };
        if !plan.whole && (task.masked || !options.enforce_connectivity || options.merge != crate::Merge::Skimage) {
            store.reserve_scratch()?;
        }
        Ok(Self { context, store, labels, ids, plane })
    }

    pub fn labels(&self) -> Buf<u32> {
        self.labels
    }

    /// Loads what the last sweep stashed.
    pub fn stashed(&self) -> impl FnMut(&mut Store<'_>, Range<u32>, Buf<u32>) -> Result<()> + use<'a> {
        let (Context { queue, plan, .. }, plane) = (self.context, self.plane);
        move |store, planes, labels| {
            if plan.whole { Ok(()) } else { store.fetch(queue, planes.start as usize * plane, labels) }
        }
    }

    /// Finds the components of each window, lists those above `max_size`, and calls `step`.
    pub fn sweep(
        &mut self,
        load: &mut Load<'_>,
        max_size: u32,
        then: Then,
        mut step: impl FnMut(Window) -> Result<()>,
    ) -> Result<()> {
        let Context { queue, task, plan, monitor, .. } = self.context;
        let (depth, plane) = (task.geometry.shape[0], self.plane);
        let (mut first, mut loaded, mut begin) = (0, 0, 0);
        while first < depth {
            let planes = first..depth.min(first + plan.window);
            let (slab, kept) = (task.geometry.slab(planes.clone()), (loaded - first) as usize * plane);
            let voxels = slab.dims.voxels();
            load(self.store, loaded..planes.end, self.labels.part(kept, voxels - kept))?;
            loaded = planes.end;

            let (labels, ids) = (self.labels.part(0, voxels), self.ids.part(0, voxels));
            let mut pieces = Pieces { labels, ids, dims: slab.dims, end: voxels as u32 };
            let entries = queue.buffer("oversize", self.ids.len() / (max_size as usize + 1))?;
            let oversize = List { entries, length: queue.filled("oversize count", 1, 0)? };
            queue.run(Runs(pieces))?;
            queue.run(Merge(pieces))?;
            queue.run(Measure { pieces, max_size, oversize })?;
            // The next window begins one plane before the first piece that may go on beyond this one.
            let mut settled = planes.len();
            if planes.end < depth {
                let end = queue.filled("frontier", 1, 0xff)?;
                queue.map(Frontier { pieces, end })?;
                pieces.end = pieces.end.min(queue.read(end)?[0]);
                settled = pieces.end as usize / plane - 1;
                assert!(settled > 0, "a window is deeper than any cluster");
            }
            step(Window { slab, pieces, begin, oversize })?;
            monitor.advance(Stage::Connect, settled * plane)?;

            self.release(first, labels.part(0, settled * plane), then)?;
            let rest = voxels - settled * plane;
            queue.copy(labels.part(settled * plane, rest), ids.part(0, rest))?;
            queue.copy(ids.part(0, rest), labels.part(0, rest))?;
            (first, begin) = (first + settled as u32, pieces.end - (settled * plane) as u32);
        }
        Ok(())
    }

    /// Calls `step` on plain slabs of labels that overlap by `overlap` planes.
    pub fn scan(
        &mut self,
        load: &mut Load<'_>,
        overlap: u32,
        then: Then,
        mut step: impl FnMut(Slab, Buf<u32>) -> Result<()>,
    ) -> Result<()> {
        let Context { task, plan, monitor, .. } = self.context;
        let (depth, mut first) = (task.geometry.shape[0], 0);
        loop {
            let planes = first..depth.min(first + plan.window);
            let slab = task.geometry.slab(planes.clone());
            let labels = self.labels.part(0, slab.dims.voxels());
            load(self.store, planes.clone(), labels)?;
            step(slab, labels)?;
            monitor.advance(Stage::Connect, labels.len())?;
            match then {
                Then::Deliver => self.deliver(first, labels)?,
                _ => self.release(first, labels, then)?,
            }
            if planes.end == depth {
                return Ok(());
            }
            first = planes.end - overlap;
        }
    }

    fn release(&mut self, first: u32, labels: Buf<u32>, then: Then) -> Result<()> {
        let Context { queue, task, plan, .. } = self.context;
        match then {
            Then::Deliver if plan.whole => self.deliver(first, labels),
            Then::Deliver => {
                let (output, start_label) = (self.ids.part(0, labels.len()), task.options.start_label);
                queue.map(Finish { labels, output, ranks: Buf::EMPTY, weak: NO_WEAK, start_label })?;
                self.deliver(first, output)
            }
            Then::Stash if !plan.whole => self.store.stash(queue, first as usize * self.plane, labels),
            _ => Ok(()),
        }
    }

    fn deliver(&mut self, first: u32, labels: Buf<u32>) -> Result<()> {
        self.store.deliver(self.context.queue, first as usize * self.plane, labels)?;
        self.context.monitor.spent(Stage::Download)
    }

    /// Tables for weak labels. A mask that is mostly specks needs more than the plan could foresee.
    fn weak_tables(&self, count: usize) -> Result<Weak> {
        let Context { queue, plan, budget, .. } = self.context;
        let mut room = self.ids;
        if room.len() < 2 * count {
            budget.allow_extra(plan, 12 * count as u64)?;
            room = queue.buffer("weak labels", 2 * count)?;
        }
        let tables = Weak { parents: room.part(0, count), joins: room.part(count, count) };
        queue.write(&vec![ROOT; count], tables.parents)?;
        queue.fill(tables.joins, 0xff).map(|()| tables)
    }

    /// Delivers the stashed labels, of which `strong` have their places in `ranks` (or keep them if that is empty) and
    /// `weak` are provisional. It returns the number of labels.
    pub fn finish(&mut self, ranks: Buf<u32>, strong: u32, weak: u32) -> Result<u32> {
        let Context { queue, task, .. } = self.context;
        let (mut tables, mut islands) = (NO_WEAK, 0);
        if weak > 0 {
            tables = self.weak_tables(weak as usize)?;
            self.scan(&mut self.stashed(), 1, Then::Drop, |slab, labels| {
                queue.map(Touch { labels, dims: slab.dims, weak: tables })
            })?;
            queue.map(tables)?;
            islands = queue.enumerate(Islands { weak: tables, first: strong })?;
        }
        let start_label = task.options.start_label;
        self.scan(&mut self.stashed(), 0, Then::Deliver, |_, labels| {
            queue.map(Finish { labels, output: labels, ranks, weak: tables, start_label })
        })?;
        Ok(strong + islands)
    }
}

/// Adds to a count of labels.
pub(super) fn more_labels(count: u32, more: u32) -> Result<u32> {
    let total = u64::from(count) + u64::from(more);
    if total < MAX_LABELS { Ok(total as u32) } else { Err(too_many(total)) }
}
