//! The first centres of each block.

use slic_kernels::geometry::{Area, Dims, each_axis};
use slic_kernels::seed::Lattice;

use super::graph::{Pass, PassId, Route};
use super::k_means::share;
use super::rank::Chosen;
use super::segment::{Builder, Stage};
use super::work::Outcome;
use crate::plan::Task;
use crate::stages::mask_seeds::in_blocks::Stretches;
use crate::stages::table::Table;

/// The seeds of a lattice that lie in an area, and a few more.
pub(super) fn of_lattice(task: &Task<'_>, lattice: Lattice, area: Area) -> Table {
    let origin = each_axis(|axis| lattice.place(axis, area.origin[axis]));
    let dims = Dims(each_axis(|axis| lattice.place(axis, area.along(axis).end - 1) + 1 - origin[axis]));
    let places = (0..dims.voxels() as u32).map(|seed| Area { origin, dims }.point(seed));
    let seed = |place: [u32; 3]| (lattice.dims.index(place), each_axis(|axis| lattice.coordinate(axis, place[axis])));
    Table::of_seeds(task, places.map(seed))
}

impl Builder<'_> {
    /// Spreads seeds over the mask. The last pass [shares](share) them as a step of k-means does its sums.
    pub fn mask_seeds(&mut self) -> PassId {
        let grid = &self.graph.grid;
        let longest = each_axis(|axis| grid.shortest_inner(axis).unwrap_or(grid.longest()[axis]));
        let stretches = move |stage: &Stage<'_, '_>| Stretches::new(stage.context.plan(), stage.work.core(), longest);
        let counted = self.stage(Pass::blocks("census").samples([0; 3]), move |stage| {
            if !stage.context.task.masked {
                return Ok(Outcome::default().and(&()).and(&Table::default()));
            }
            let (census, counts) = stage.with_population(|of| stretches(&stage).count(stage.context, of.mask))?;
            Ok(Outcome::default().and(&census).and(&counts))
        });
        let (around, counts) = (counted.by(Route::Around, 0), self.graph.total(counted, 1));
        let sown = self.stage(Pass::blocks("sow").takes([around, counts]), move |stage| {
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
        self.stage(Pass::blocks("seed").takes(ranks.sources()), move |Stage { work, context, .. }| {
            let image = context.task.geometry.dims();
            let seeds = Vec::from_iter(
                ranks.read(work)?.iter().map(|&((voxel, _), [rank, _])| (rank, image.wide_point(voxel))),
            );
            let positions = Vec::from_iter(seeds.iter().map(|(_, at)| at.map(|at| at as i32)));
            Ok(share(
                work.core(),
                &Table::of_seeds(context.task, seeds.into_iter()),
                &positions,
                context.layout.reach(),
            ))
        })
    }
}
