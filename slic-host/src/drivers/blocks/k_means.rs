//! The steps of k-means, with one exchange between neighbours for each.
//!
//! No block owns a centre. Each sends its own sums, and whoever needs the centre adds them up and moves it. With R for a
//! window's reach: a centre that will cover a block is within R of it, so it was within 2R before it moved, and its voxels
//! were within 3R, which is in the neighbours. So each block sends across a face the sums of the centres that were within
//! 2R of that face. A block may get only some of the sums of a centre that was farther off. The mean of any of them is
//! within R of where the centre was, so it lands too far away to matter.

use slic_kernels::geometry::{Area, each_axis};
use slic_kernels::{Buf, NONE};

use super::graph::{Pass, PassId, Route, Source};
use super::halo::{Labels, copied};
use super::rank::UsedLabels;
use super::seeds;
use super::segment::{Builder, Stage};
use super::work::Outcome;
use crate::Result;
use crate::plan::{Clustering, Connection, Ending, Seeding};
use crate::runtime::Runtime;
use crate::runtime::host::zeroed_vec;
use crate::stages::Context;
use crate::stages::fast::{KMeans, Step, step_of_gaps};
use crate::stages::table::Table;

/// The first of the parts in which the last assignment [shares](share) its sums, and their number.
pub(super) const LAST_SUMS: usize = Outcome::AFTER_HALO + 1;
const SHARED_PARTS: usize = 7;

/// Makes the parts of [`Route::Faces`]: the rows that have voxels, and those of them whose centres, which are at these
/// `positions`, lie within `band` of each face.
pub(super) fn share(core: Area, sums: &Table, positions: &[[i32; 3]], band: [u32; 3]) -> Outcome {
    let faces = (0..6).map(|face| {
        let (axis, is_far) = (face / 2, face % 2 == 1);
        let (ends, band) = (core.along(axis), i64::from(band[axis]));
        sums.filter(|centre, words| {
            let at = i64::from(positions[centre][axis]);
            words[0] > 0 && if is_far { at + band >= ends.end.into() } else { at - band < ends.start.into() }
        })
    });
    Outcome::default().and(&sums.filter(|_, words| words[0] > 0)).and_each(faces)
}

/// Where a step's centres come from.
#[derive(Clone, Copy)]
struct Centres {
    /// What the last step shared. Without it they are the lattice's seeds.
    sums: Option<Source>,
    /// Whether those come of a mask's seeds, with no step by colour since.
    from_mask: bool,
    /// Whether colour counts.
    coloured: bool,
    /// The sums of the gaps between a mask's seeds, if those give the step.
    gaps: Option<Source>,
    /// The [`UsedLabels`] of a first clustering, if this is refinement's second one, which goes by position alone.
    first: Option<Source>,
}

impl Centres {
    fn sources(self) -> impl Iterator<Item = Source> {
        self.sums.into_iter().chain(self.gaps).chain(self.first)
    }

    /// Whether a step has nothing to do, since a graph cannot branch: it spreads the seeds of a mask that turned out to
    /// leave nothing out, or belongs to a second clustering when the first is good enough.
    fn is_spared(self, stage: &Stage<'_, '_>) -> Result<bool> {
        if self.from_mask && !self.coloured && !stage.context.task.masked {
            return Ok(true);
        }
        let used = self.first.map(|used| stage.work.one::<UsedLabels>(used)).transpose()?;
        Ok(used.is_some_and(|used| !stage.refinement().needs_more_than(used.count())))
    }

    /// The centres of a task that has no mask after all, and so starts from the lattice.
    fn without_mask(self) -> Self {
        if self.from_mask {
            Self { sums: None, coloured: false, gaps: None, ..self }
        } else {
            Self { gaps: None, ..self }
        }
    }

    /// The sums of all the centres that are now within so many `reaches` of the block, and of some others.
    fn table(self, Stage { work, context, .. }: &Stage<'_, '_>, reaches: u32) -> Result<Table> {
        let within = |reaches: u32| work.block(context.layout.reach().map(|reach| reach.saturating_mul(reaches))).held;
        match (self.sums, context.layout.seeding) {
            (None, Seeding::Lattice(lattice)) => Ok(seeds::of_lattice(context.task, lattice, within(reaches))),
            (sums, _) => {
                // The mean of any of a centre's voxels is within two reaches of where the centre goes.
                let area = within(reaches + 2);
                let may_matter =
                    |_, words: &[u64]| area.contains(each_axis(|axis| (words[1 + axis] / words[0]) as u32));
                let parts =
                    work.each::<Table>(sums.expect("a mask has seeds")).map(|part| Ok(part?.filter(may_matter)));
                Ok(Table::merge(&parts.collect::<Result<Vec<_>>>()?))
            }
        }
    }

    /// Shows `visit` the k-means of the block's own centres, their table, and what each of its labels is in the image.
    fn with<R>(
        self,
        stage: &Stage<'_, '_>,
        (runtime, reaches): (&Runtime, u32),
        visit: impl FnOnce(&KMeans<'_>, &Table, &dyn Fn() -> Vec<u32>) -> Result<R>,
    ) -> Result<R> {
        let Context { task, layout, monitor, .. } = stage.context;
        let centres = if task.masked { self } else { self.without_mask() };
        let table = centres.table(stage, reaches)?;
        let gaps = centres.gaps.map(|gaps| stage.work.one::<Table>(gaps)).transpose()?;
        let step = gaps.map_or(layout.scale.step, |gaps| step_of_gaps(layout, gaps.words()));
        let own = layout.of_block(task, stage.work.core(), &table);
        let mut k_means = KMeans::new(Context::new(runtime, task, &own, monitor), &[stage.facts()], false)?;
        if self.first.is_some() {
            k_means.ignore_colour(0);
        }
        k_means.resume(&table, centres.coloured.then_some(step))?;
        visit(&k_means, &table, &|| layout.labels_of_block(&own, &table))
    }
}

impl Stage<'_, '_> {
    /// Runs the last assignment.
    fn label(&self, centres: Centres, halo: [u32; 3]) -> Result<Outcome> {
        let Context { runtime, task, layout, .. } = self.context;
        let core = self.work.core();
        let mut labels = zeroed_vec(core.voxels())?;
        let (in_image, sums) = centres.with(self, (runtime, 1), |k_means, table, in_image| {
            self.each_slab(|slab, voxels| {
                let label = |labels| k_means.visit((Step::Label, 0), slab, labels, false);
                self.work.with_labels(&mut labels[voxels], false, label)
            })?;
            // A neighbour's piece reaches two reaches and a voxel this way, and the centre of what it touches one more.
            let band = layout.reach().map(|reach| 3 * reach + 1);
            let sums = match task.recipe().connection {
                Connection::Similar => share(core, &k_means.sums(table)?, &k_means.positions()?, band),
                Connection::Skimage | Connection::None => share(core, &Table::default(), &[], band),
            };
            Ok((in_image(), sums))
        })?;
        let mut is_used = vec![false; in_image.len()];
        for label in labels.iter_mut().filter(|label| **label != NONE) {
            is_used[*label as usize] = true;
            *label = in_image[*label as usize];
        }
        let used = UsedLabels::of(in_image.into_iter().zip(is_used).filter_map(|(label, used)| used.then_some(label)));
        let mut outcome = Outcome::with_halo(self.work, labels, halo).and(&used);
        outcome.parts.extend(sums.parts);
        Ok(outcome)
    }
}

impl Builder<'_> {
    fn step(&self, name: &'static str, centres: Centres) -> Pass {
        Pass::blocks(name).samples(self.task.blur.halo()).takes(centres.sources())
    }

    /// Assigns the voxels, and shares the sums of the centres that are within so many `reaches` of each neighbour.
    fn assign(&mut self, centres: Centres, reaches: u32) -> Source {
        let pass = self.stage(self.step("assign", centres), move |stage| {
            let (core, band) = (stage.work.core(), stage.context.layout.reach().map(|reach| reach * reaches));
            if centres.is_spared(&stage)? {
                return Ok(share(core, &Table::default(), &[], band));
            }
            centres.with(&stage, (stage.context.runtime, 1), |k_means, table, _| {
                stage.each_slab(|slab, _| k_means.visit((Step::Move, 0), slab, Buf::EMPTY, false))?;
                Ok(share(core, &k_means.sums(table)?, &k_means.positions()?, band))
            })
        });
        pass.by(Route::Faces, 0)
    }

    /// The second half of a SLICO iteration, whose first has found these `sums`.
    fn spread(&mut self, centres: Centres, sums: Source) -> Source {
        let pass = self.stage(self.step("spread", centres).takes([sums]), move |stage| {
            let (work, band) = (stage.work, stage.context.layout.reach().map(|reach| 2 * reach));
            if centres.is_spared(&stage)? {
                return Ok(share(work.core(), &Table::default(), &[], band));
            }
            centres.with(&stage, (work.runtime, 1), |k_means, table, _| {
                let labels = work.runtime.lease(|arena| arena.buffer::<u32>(work.core().voxels()))?;
                let own = stage.with_features(work.core(), |block| {
                    k_means.visit((Step::Recolour, 0), block, *labels, true)?;
                    let own = k_means.sums(table)?;
                    k_means.recolour(&work.table(sums)?.select(table.keys()))?;
                    k_means.visit((Step::Spread, 0), block, *labels, true).map(|()| own)
                })?;
                Ok(share(work.core(), &Table::merge(&[own, k_means.spreads(table)?]), &k_means.positions()?, band))
            })
        });
        pass.by(Route::Faces, 0)
    }

    /// Sums the gaps from each centre to the nearest other. The search goes a reach and a cell, which is two at most.
    fn gaps(&mut self, centres: Centres) -> Source {
        let measured = self.stage(Pass::blocks("gaps").takes(centres.sources()), move |stage| {
            if centres.is_spared(&stage)? {
                return Ok(Outcome::default().and(&Table::default()));
            }
            let (on_cpu, mut sums) = (Runtime::new(stage.context.stream.cpu_sibling()), Table::new(4, 0));
            sums.push(0, centres.with(&stage, (&on_cpu, 2), |k_means, _, _| k_means.gaps_in(stage.work.core()))?);
            Ok(Outcome::default().and(&sums))
        });
        self.graph.total(measured, 0)
    }

    /// The last assignment. After the halo comes a part with the [`UsedLabels`], and then the [`LAST_SUMS`]. A second
    /// clustering that is spared hands on all that the `first` made.
    fn label(&mut self, centres: Centres, halo: [u32; 3], first: Option<PassId>) -> Labels {
        let mut pass = self.step("label", centres);
        let earlier = first.map(|first| (first.own(Outcome::AFTER_HALO), first));
        let shared = |first: PassId| (0..SHARED_PARTS).map(move |part| first.own(LAST_SUMS + part));
        if let Some((used, first)) = earlier {
            pass = pass.labels(first).takes([used]).takes(shared(first));
        }
        let pass = self.stage(pass, move |stage| {
            let work = stage.work;
            match earlier {
                Some((used, first)) if centres.is_spared(&stage)? => {
                    let sums = shared(first).map(|part| work.one::<Table>(part)).collect::<Result<Vec<_>>>()?;
                    let labels = Outcome::with_halo(work, copied(work.labels)?, halo);
                    Ok(labels.and(&work.one::<UsedLabels>(used)?).and_each(sums))
                }
                _ => stage.label(centres, halo),
            }
        });
        Labels { pass, halo }
    }

    /// From the lattice, or a mask's `seeds`, to the cluster labels.
    pub fn k_means(&mut self, seeds: Option<Source>, clustering: &[Clustering], halo: [u32; 3]) -> Labels {
        let mut start = Centres { sums: seeds, from_mask: seeds.is_some(), coloured: false, gaps: None, first: None };
        let mut last = start;
        for clustering in clustering {
            match clustering {
                Clustering::ByPosition => start = self.spread_seeds(start),
                Clustering::ByColour => last = self.iterate(start),
            }
        }
        match self.task.recipe().ending {
            Ending::Deliver | Ending::Settle => self.label(last, halo, None),
            Ending::Refine => {
                let first = self.label(last, [0; 3], None).pass;
                let used = self.graph.reduce(first, Outcome::AFTER_HALO, UsedLabels::union);
                let last = self.iterate(Centres { first: Some(used), ..start });
                self.label(last, halo, Some(first))
            }
        }
    }

    /// The iterations by position.
    fn spread_seeds(&mut self, mut centres: Centres) -> Centres {
        for left in (0..self.task.options.iterations()).rev() {
            centres.sums = Some(self.assign(centres, if left == 0 { 3 } else { 2 }));
        }
        let gaps = self.layout.scale.size.is_none().then(|| self.gaps(centres));
        Centres { coloured: true, gaps, ..centres }
    }

    /// The iterations before the last.
    fn iterate(&mut self, mut centres: Centres) -> Centres {
        let options = self.task.options;
        for _ in 1..options.iterations() {
            let sums = match options.slic_zero {
                true => {
                    let recoloured = self.assign(centres, 1);
                    self.spread(centres, recoloured)
                }
                false => self.assign(centres, 2),
            };
            centres = Centres { sums: Some(sums), from_mask: false, coloured: true, ..centres };
        }
        centres
    }
}
