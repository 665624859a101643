//! Takes the stages of regions over the labels, slab by slab. Labels in memory are the case of one slab.
//!
//! A first pass finds the ids. If there is room, it keeps every voxel's row, at 4 bytes each; otherwise each later pass
//! reads the labels again and looks their rows up. Every step then takes its table, and cuts its slabs to fit the rest.

mod coarsen;
mod components;
mod easel;
mod filters;
mod grow;
mod neighbours;
mod room;
mod sizing;
mod steps;
mod sweep;

use slic_kernels::Buf;

pub(crate) use self::filters::filters_for;
use self::sizing::Counts;
pub(crate) use self::sizing::{Demand, Header, Painting};
use self::sweep::{RowSource, Sweep};
use super::Resources;
use crate::plan::RegionTask;
use crate::runtime::{Budget, Lease, Runtime};
use crate::stages::regions::index::{IdScratch, IdSet, Ids, KeptRows, RowFinder, VOXELS_PER_SLOT};
use crate::stages::regions::key_set::{HasSet, SetSize};
use crate::stages::regions::shapes::MomentSums;
use crate::transfer::Supply;
use crate::{Device, Input, Result};

/// What lasts from one step to the next.
pub(crate) struct State {
    pub task: RegionTask,
    pub ids: Ids,
    /// Where its memory is.
    pub device: Device,
    labels: Supply,
    /// Whether the labels stay at hand, so that the rows need not.
    by_slabs: bool,
    /// What the caller will ask for, if it has said so. Then the results count too.
    planned: Vec<Demand>,
    budget: Budget,
    /// The bytes that the labels' source and the caller hold for good.
    source_memory: u64,
    counts: Counts,
    rows: Option<Lease<KeptRows>>,
    finder: Option<Lease<RowFinder>>,
    moments: Option<Lease<MomentSums>>,
    /// Host memory that is counted, and allocated elsewhere.
    charges: Vec<Lease<()>>,
}

impl State {
    /// Finds the regions. With a plan, even an empty one, the labels must be given again to each step.
    pub fn new(
        runtime: &Runtime,
        resources: &Resources,
        task: RegionTask,
        labels: &mut Input<'_>,
        plan: Option<Vec<Demand>>,
    ) -> Result<Self> {
        let Runtime { stream, pool, .. } = runtime;
        let mut supply = Supply::along(stream, labels, task.slab_axis, None);
        let (by_slabs, row_bytes) = (plan.is_some(), size_of::<u32>() as u64 * task.voxels() as u64);
        let mut state = Self {
            task,
            ids: Ids::default(),
            device: stream.device(),
            source_memory: resources.reserved.saturating_add(if by_slabs { supply.take_source_memory() } else { 0 }),
            labels: supply,
            by_slabs,
            planned: plan.unwrap_or_default(),
            budget: pool.budget(stream, resources.memory_limit, row_bytes)?,
            counts: Counts::default(),
            rows: None,
            finder: None,
            moments: None,
            charges: Vec::new(),
        };
        state.prepare(runtime, state.budget);
        Driver { runtime, state: &mut state, labels: Some(labels) }.start(row_bytes).map(|()| state)
    }

    fn prepare(&self, Runtime { stream, pool, .. }: &Runtime, budget: Budget) {
        // Slabs take all of a limit that the tables leave.
        let planned = if let Budget::Limit(bytes) = budget { bytes } else { 4 * self.task.voxels() as u64 };
        pool.prepare(stream, budget, planned);
    }

    pub fn keeps_rows(&self) -> bool {
        self.rows.is_some()
    }

    /// The row of each voxel, if they are kept.
    pub fn kept_rows(&self) -> Option<Buf<u32>> {
        self.rows.as_deref().map(|rows| rows.0)
    }

    /// Takes its memory to another runtime of the same device, and does without the labels from now on.
    pub fn move_to(&mut self, runtime: &Runtime) {
        (self.by_slabs, self.finder) = (false, None);
        self.rows.iter_mut().for_each(|lease| lease.move_to(&runtime.pool));
        self.moments.iter_mut().for_each(|lease| lease.move_to(&runtime.pool));
        self.charges.iter_mut().for_each(|lease| lease.move_to(&runtime.pool));
        self.prepare(runtime, self.budget);
    }

    /// Leaves the CPU for a GPU. The rows go along, and whatever follows from them is made again when it is needed.
    pub fn move_to_gpu(&mut self, cpu: &Runtime, gpu: &Runtime, labels: Option<&Input<'_>>) -> Result<()> {
        let budget = gpu.pool.budget(&gpu.stream, None, size_of::<u32>() as u64 * self.task.voxels() as u64)?;
        self.prepare(gpu, budget);
        if let Some(rows) = self.kept_rows() {
            let copy = gpu.lease(|arena| KeptRows::new(arena, &self.task))?;
            let upload = |rows: &[u32]| gpu.stream.bus().write(rows, copy.0);
            cpu.stream.bus().in_place(rows, upload).expect("the rows are in host memory")?;
            self.rows = Some(copy);
        }
        if let Some(labels) = labels {
            self.labels = Supply::along(&gpu.stream, labels, self.task.slab_axis, None);
            self.labels.take_source_memory();
        }
        self.device = gpu.stream.device();
        self.budget = budget;
        self.planned.clear();
        self.finder = None;
        self.moments = None;
        self.charges.iter_mut().for_each(|lease| lease.move_to(&gpu.pool));
        cpu.release();
        Ok(())
    }
}

/// Runs the steps.
pub(crate) struct Driver<'a, 'l> {
    pub runtime: &'a Runtime,
    pub state: &'a mut State,
    pub labels: Option<&'a mut Input<'l>>,
}

impl Driver<'_, '_> {
    fn start(&mut self, row_bytes: u64) -> Result<()> {
        self.check_headers()?;
        let keeps_rows = !self.state.by_slabs || row_bytes <= self.state.budget.bytes() / 2;
        let (runtime, source_memory) = (self.runtime, self.state.source_memory);
        self.state.charges.push(runtime.pool.charge(source_memory));
        if keeps_rows {
            match runtime.lease(|arena| KeptRows::new(arena, &self.state.task)) {
                Ok(rows) => self.state.rows = Some(rows),
                Err(error) if !self.state.by_slabs => return Err(error),
                Err(_) => (),
            }
        }
        self.state.ids = self.step(Demand::Index, Self::find_ids)?;
        self.check_plan()
    }

    fn find_ids(&mut self) -> Result<Ids> {
        let (runtime, stream) = (self.runtime, &self.runtime.stream);
        let slots = self.state.task.voxels() / VOXELS_PER_SLOT;
        let ids = self.collect(Demand::Index, slots, IdSet::new, |driver, ids| {
            let (mut sweep, state) = driver.sweep(Demand::Index, None)?;
            sweep.each_piece(|piece| {
                let (area, kept) = (piece.block.core, state.rows.as_ref());
                let slots = kept.map_or(Buf::EMPTY, |rows| rows.0.part(piece.first, area.voxels()));
                ids.add(stream, &state.task, area, piece.labels, slots)?;
                ids.set().is_full(stream).map(|full| !full)
            })
        })?;
        let keys = ids.set().count(stream)?;
        self.state.counts.regions = Some(keys);
        let slots = usize::from(self.state.keeps_rows()) * ids.set().keys.slots.len();
        let describe = |arena: &mut _| IdScratch::new(arena, keys, slots);
        let found = self.finish(Demand::Index, describe, |scratch, state| {
            scratch.finish(stream, &state.task, &ids, state.rows.as_deref())
        })?;
        self.state.counts.regions = Some(found.of_row.len());
        runtime.stream.sync().map(|()| found)
    }

    /// Makes sure that the rows of the labels can be found, if they are not kept.
    fn prepare_rows(&mut self) -> Result<()> {
        let (runtime, state) = (self.runtime, &mut *self.state);
        let (regions, stream) = (state.ids.of_row.len(), &runtime.stream);
        let mut size = SetSize::for_keys(regions);
        while state.rows.is_none() && state.finder.is_none() {
            let mut finder = runtime.lease(|arena| RowFinder::new(arena, size))?;
            finder.fill(
                stream,
                &state.task,
                &state.ids,
                &*runtime.lease(|arena| IdScratch::new(arena, regions, 0))?,
            )?;
            state.finder = (!finder.set.is_full(stream)?).then_some(finder);
            size = size.grown(1)?;
        }
        Ok(())
    }

    /// Takes the room that is left for a step's slabs.
    fn sweep<'s>(&'s mut self, demand: Demand, image: Option<&'s mut Input<'_>>) -> Result<(Sweep<'s>, &'s State)> {
        let traffic = self.sizer().traffic(demand);
        traffic.check(&self.state.task)?;
        self.check_host(traffic)?;
        let sizes = traffic.sizes(&self.runtime.stream, &self.state.task, self.fits());
        let sweep = Sweep::new(self.runtime, &self.state.task, (traffic, sizes), self.labels.as_deref_mut(), image)?;
        Ok((sweep, self.state))
    }
}

impl State {
    /// A region, as a message names it.
    fn name_of(&self, row: usize) -> String {
        let frame = self.ids.frame_offsets.partition_point(|&first| first <= row) - 1;
        let frame = self.task.frame_axis.map_or(String::new(), |_| format!(" of frame {frame}"));
        format!("region {}{frame}", self.ids.of_row[row])
    }

    fn row_source(&self) -> RowSource<'_> {
        let finder = || RowSource::Labels(self.finder.as_ref().expect("a step prepares its rows"));
        self.rows.as_deref().map_or_else(finder, RowSource::Kept)
    }
}
