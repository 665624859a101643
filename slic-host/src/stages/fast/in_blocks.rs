//! K-means in a block that knows only the centres near it.
//!
//! Those come as a [`Table`] of the sums that the last step found, with SLICO's spread for a maximum. Its keys are the
//! centres' numbers in the image. The block numbers them by their places in the table, which keeps their order and so
//! settles ties in the same way. Its cells are a part of the image's.

use slic_kernels::Map;
use slic_kernels::geometry::{Area, each_axis};
use slic_kernels::update::Sums;

use super::{KMeans, Step};
use crate::Result;
use crate::plan::{Block, Layout, Seeding, Task};
use crate::stages::Context;
use crate::stages::table::Table;

impl Table {
    /// Centres that have no colour yet, each with its number.
    pub fn of_seeds(task: &Task<'_>, seeds: impl Iterator<Item = (u32, [u32; 3])>) -> Self {
        let mut table = Self::new(Sums::COLOURS + task.channels(), task.options.slic_zero.into());
        seeds.for_each(|(number, [z, y, x])| table.push(number.into(), [1, z, y, x].map(u64::from)));
        table
    }
}

impl Layout {
    /// That of a block with these centres. One more stands behind them, dead, since kernels need at least one.
    pub fn of_block(&self, task: &Task<'_>, core: Area, centres: &Table) -> Self {
        // A centre beyond the cells is listed in one at their edge, which no search gets to.
        let covered = Block::new(&task.geometry, core, self.reach().map(|reach| 3 * reach + 2)).held;
        let cells = self.cells.part(covered.tile([0; 3], covered.dims.0));
        Self { seeding: Seeding::Given, centres: centres.keys().len() + 1, cells, ..self.clone() }
    }

    /// What each cluster label of a block, which has layout `own` and these centres, is in the image.
    pub fn labels_of_block(&self, own: &Self, centres: &Table) -> Vec<u32> {
        let strays = (0..own.cells.dims.voxels() as u32).map(|cell| {
            let place = own.cells.dims.point(cell);
            self.centres as u32 + self.cells.dims.index(each_axis(|axis| place[axis] + own.cells.origin[axis] as u32))
        });
        centres.keys().iter().map(|&key| key as u32).chain([0]).chain(strays).collect()
    }
}

impl KMeans<'_> {
    fn write_sums(&self, centres: &Table) -> Result<()> {
        let Context { stream, task, .. } = self.clusters.context;
        let sums = centres.rows().flat_map(|(_, words)| &words[..Sums::COLOURS + task.channels()]);
        stream.bus().write_all(sums.copied().chain(std::iter::repeat(0)), self.scratch.sums.values)
    }

    /// Moves the centres to the means of these sums. Colour counts if there is a `step`.
    pub fn resume(&mut self, centres: &Table, step: Option<f64>) -> Result<()> {
        self.write_sums(centres)?;
        let spreads = centres.rows().map(|(_, words)| words[words.len() - 1]).chain([0]);
        self.clusters.context.stream.bus().write_all(spreads, self.clusters.spreads)?;
        if let Some(step) = step {
            self.clusters.units[0].step = step;
            self.clusters.take_steps()?;
            self.weigh_colour()?;
        }
        self.conclude(Step::Move)
    }

    /// Concludes [`Step::Recolour`] with the sums of all blocks, which have a row for each of the centres.
    pub fn recolour(&self, sums: &Table) -> Result<()> {
        self.write_sums(sums)?;
        self.conclude(Step::Recolour)
    }

    /// The block's own sums, in rows like those of its `centres`.
    pub fn sums(&self, centres: &Table) -> Result<Table> {
        let Context { stream, task, .. } = self.clusters.context;
        let (sums, mut table) = (stream.bus().read(self.scratch.sums.values)?, centres.emptied());
        for (&key, row) in centres.keys().iter().zip(sums.chunks(Sums::COLOURS + task.channels())) {
            table.push(key, row.iter().copied());
        }
        Ok(table)
    }

    /// SLICO's spreads, in the same way.
    pub fn spreads(&self, centres: &Table) -> Result<Table> {
        let (Context { stream, task, .. }, mut table) = (self.clusters.context, centres.emptied());
        for (&key, spread) in centres.keys().iter().zip(stream.bus().read(self.clusters.spreads)?) {
            table.push(key, std::iter::repeat_n(0, Sums::COLOURS + task.channels()).chain([spread]));
        }
        Ok(table)
    }

    /// Where each centre is, rounded down.
    pub fn positions(&self) -> Result<Vec<[i32; 3]>> {
        let records = self.clusters.context.stream.bus().read(self.clusters.centres.records)?;
        Ok(records.iter().map(|record| record.whole).collect())
    }

    /// Sums the gaps of the centres in an area, for [`step_of_gaps`](super::step_of_gaps). The stream is the CPU's.
    pub fn gaps_in(&self, area: Area) -> Result<Vec<u64>> {
        let (stream, gaps) = (self.clusters.context.stream, self.gaps());
        assert!(stream.is_host());
        stream.fill(gaps.sums, 0)?;
        let own = self.positions()?.into_iter().enumerate().filter(|(_, at)| area.contains(at.map(|at| at as u32)));
        gaps.map(own.map(|(centre, _)| centre));
        stream.bus().read(gaps.sums)
    }
}
