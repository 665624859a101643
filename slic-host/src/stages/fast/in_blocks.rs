//! K-means in a block that knows only the centres near it.
//!
//! Those come as the sums that the last step found, with SLICO's spreads. The block numbers them from 0 in the order of
//! their numbers in the image, which settles ties in the same way. Its cells are a part of the image's.

use slic_kernels::blocks::rows::Tally;
use slic_kernels::centres::Centre;
use slic_kernels::geometry::{Area, each_axis};
use slic_kernels::lattice::LatticeSums;
use slic_kernels::seed::Lattice;
use slic_kernels::update::{MeanColours, Sums};
use slic_kernels::{Buf, Map};

use super::{KMeans, Step};
use crate::Result;
use crate::plan::{Block, Layout, Seeding, Task};
use crate::stages::Context;
use crate::stages::features::Prepared;

impl Layout {
    /// That of a block with so many centres. One more stands behind them, dead, since kernels need at least one.
    pub fn of_block(&self, task: &Task<'_>, core: Area, centres: usize) -> Self {
        // A centre beyond the cells is listed in one at their edge, which no search gets to.
        let covered = Block::new(&task.geometry, core, self.reach().map(|reach| 3 * reach + 2)).held;
        let cells = self.cells.part(covered.tile([0; 3], covered.dims.0));
        Self { seeding: Seeding::Given, centres: centres + 1, cells, ..self.clone() }
    }

    /// What each cluster label of a block is in the image. The block has layout `own`, and these `centres`.
    pub fn labels_of_block(&self, own: &Self, centres: Vec<u32>) -> Vec<u32> {
        let cells = Area { origin: own.cells.origin.map(|cell| cell as u32), dims: own.cells.dims };
        let stray = |cell| self.centres as u32 + self.cells.dims.index(cells.point(cell));
        centres.into_iter().chain([0]).chain((0..cells.voxels() as u32).map(stray)).collect()
    }
}

impl KMeans<'_> {
    /// The sums and the spreads. They are zeros at first.
    pub fn tally(&self) -> Tally {
        let Sums { values, channels } = self.scratch.sums;
        Tally { sums: values, width: Sums::COLOURS + channels as usize, maxima: self.clusters.spreads }
    }

    pub fn centres(&self) -> Buf<Centre<f32>> {
        self.clusters.centres.records
    }

    /// Moves the centres to the means of the [tally](Self::tally). Colour counts if there is a `step`.
    pub fn resume(&mut self, step: Option<f64>) -> Result<()> {
        if let Some(step) = step {
            self.clusters.units[0].step = step;
            self.clusters.take_steps()?;
            self.weigh_colour()?;
        }
        self.conclude(Step::Move)
    }

    /// Takes [`Step::Move`] in a block whose centres are the seeds at some `places` of a lattice.
    pub fn visit_from_lattice(&self, (lattice, places): (Lattice, Area), block: Prepared<f32>) -> Result<()> {
        let Context { stream, task, .. } = self.clusters.context;
        if self.clusters.takes_shortcut(true) && lattice.has_closed_form(&self.clusters.metric, task.geometry.shape) {
            let mut kernel = LatticeSums::new(lattice, block.area, block.features, self.scratch.sums);
            kernel.places = places;
            return stream.run(kernel);
        }
        self.visit((Step::Move, 0), block, Buf::EMPTY, false)
    }

    /// Concludes [`Step::Recolour`] with the sums of all blocks, which are laid out as the block's own are.
    pub fn recolour(&self, values: Buf<u64>) -> Result<()> {
        let sums = Sums { values, ..self.scratch.sums };
        self.clusters.context.stream.map(MeanColours { sums, ..self.mean_colours() })
    }

    /// What the last assignment has found of the [contrast](slic_kernels::probe::is_weak) in the block.
    pub fn contrast(&self) -> Result<Vec<u64>> {
        self.clusters.contrast()
    }

    /// Sums the gaps of the centres in an area, for [`step_of_gaps`](super::step_of_gaps). The stream is the CPU's.
    pub fn gaps_in(&self, area: Area) -> Result<Vec<u64>> {
        let (stream, gaps) = (self.clusters.context.stream, self.gaps());
        assert!(stream.is_host());
        stream.fill(gaps.sums, 0)?;
        let centres = stream.bus().read(self.centres())?;
        let is_own = |&centre: &usize| area.contains(each_axis(|axis| centres[centre].whole[axis] as u32));
        gaps.map((0..centres.len()).filter(is_own));
        stream.bus().read(gaps.sums)
    }
}
