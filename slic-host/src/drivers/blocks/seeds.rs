//! The first centres of each block.

use slic_kernels::Buf;
use slic_kernels::blocks::rows::{Rows, SeedRows, Tally};
use slic_kernels::geometry::{Area, Dims, each_axis};
use slic_kernels::seed::Lattice;
use slic_kernels::update::Sums;

use super::graph::{Pass, Route};
use super::label_index::LabelList;
use super::rank::{Chosen, Ranks};
use super::segment::{Builder, Stage};
use super::sums::{Shared, Tallied, centre_width};
use super::work::Outcome;
use crate::Result;
use crate::runtime::Lease;
use crate::stages::Context;
use crate::stages::mask_seeds::in_blocks::Stretches;
use crate::stages::table::Table;

/// The places in a lattice of the seeds that lie in an area, and of a few more.
pub(super) fn places(lattice: Lattice, area: Area) -> Area {
    let origin = each_axis(|axis| lattice.place(axis, area.origin[axis]));
    Area { origin, dims: Dims(each_axis(|axis| lattice.place(axis, area.along(axis).end - 1) + 1 - origin[axis])) }
}

/// The rows of the seeds at those places.
pub(super) fn of_lattice(context: Context<'_>, (lattice, places): (Lattice, Area)) -> Result<Lease<Rows>> {
    let width = centre_width(context.task);
    let rows = context.runtime.lease(|arena| Rows { words: arena.buffer(places.voxels() * width), width })?;
    context.stream.fill(rows.words, 0)?;
    context.stream.map(SeedRows { lattice, places, rows: *rows })?;
    Ok(rows)
}

impl Stage<'_, '_> {
    /// Shares a mask's seeds, each as the sums of one voxel with no colour.
    fn share_seeds(&self, ranks: Ranks) -> Result<Outcome> {
        let Context { runtime, stream, task, layout, .. } = self.context;
        let seeds = ranks.read(self.work)?;
        let labels = LabelList::of(runtime, &Vec::from_iter(seeds.iter().map(|&(_, [rank, _])| rank)))?;
        let width = Sums::COLOURS + task.channels();
        let mut sums = vec![0; seeds.len() * width];
        for (row, &((voxel, _), _)) in sums.chunks_mut(width).zip(&seeds) {
            let [z, y, x] = task.geometry.dims().wide_point(voxel);
            row[..Sums::COLOURS].copy_from_slice(&[1, z, y, x].map(u64::from));
        }
        let tally =
            Tally { sums: stream.bus().borrow(&sums).expect("the pass runs on the CPU"), width, maxima: Buf::EMPTY };
        let seeds = Tallied { tally, labels: labels.0, centres: Buf::EMPTY, width: centre_width(task) };
        seeds.share(self.work, [layout.reach(), [0; 3]], &()).map(Outcome::of)
    }
}

impl Builder<'_> {
    /// Spreads seeds over the mask. The last pass shares them as a step of k-means does its sums.
    pub fn mask_seeds(&mut self) -> Shared {
        let grid = &self.graph.grid;
        let longest = each_axis(|axis| grid.shortest_inner(axis).unwrap_or(grid.longest()[axis]));
        let stretches = move |stage: &Stage<'_, '_>| Stretches::new(stage.context.plan(), stage.work.core(), longest);
        let counted = self.stage(Pass::blocks("census").chunks(), move |stage| {
            if !stage.context.task.masked {
                return Ok(Outcome::default().and(&()).and(&Table::default()));
            }
            let (census, counts) = stage.with_population(|of| stretches(&stage).count(stage.context, of.mask))?;
            Ok(Outcome::default().and(&census).and(&counts))
        });
        let (around, counts) = (counted.by(Route::Around, 0), self.graph.total(counted, 1));
        let sown = self.stage(Pass::blocks("sow").on_the_cpu().takes([around, counts]), move |stage| {
            if !stage.context.task.masked {
                return Ok(Outcome::default().and(&Chosen::new()));
            }
            let (work, plan, inside) = (stage.work, stage.context.plan(), stage.facts().inside);
            let seeds = stretches(&stage).seeds(plan, &work.all(around)?, &work.one(counts)?, inside)?;
            let image = plan.task.geometry.dims();
            Ok(Outcome::default()
                .and(&Chosen::from_iter(seeds.into_iter().map(|seed| (image.wide_index(seed), false)))))
        });
        let ranks = self.graph.rank(sown, 0);
        let pass = Pass::blocks("seed").on_the_cpu().takes(ranks.sources());
        Shared::of(self.stage(pass, move |stage| stage.share_seeds(ranks)), 0)
    }
}
