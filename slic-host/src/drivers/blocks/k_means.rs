//! The steps of k-means, with one exchange between neighbours for each.
//!
//! No block owns a centre. Each sends its own sums, and whoever needs the centre adds them up and moves it. With R for a
//! window's reach: a centre that will cover a block is within R of it, so it was within 2R before it moved, and its voxels
//! were within 3R, which is in the neighbours. So each block sends across a face the sums of the centres that were within
//! 2R of that face. A block may get only some of the sums of a centre that was farther off. The mean of any of them is
//! within R of where the centre was, so it lands too far away to matter.

use serde::{Deserialize, Serialize};
use slic_kernels::Buf;
use slic_kernels::blocks::rows::Tally;
use slic_kernels::connect::finish::MarkUsed;
use slic_kernels::geometry::Area;
use slic_kernels::seed::Lattice;

use super::graph::{Pass, PassId, Source};
use super::halo::Halo;
use super::label_index::{LabelIndex, LabelList};
use super::part::Part;
use super::rank::UsedLabels;
use super::runs::AreaLabels;
use super::seeds;
use super::segment::{Builder, Stage};
use super::sums::{Shared, Tallied, centre_width};
use super::work::Outcome;
use crate::Result;
use crate::plan::{Clustering, Connection, Ending, Layout, Seeding};
use crate::runtime::Lease;
use crate::stages::Context;
use crate::stages::fast::{KMeans, Step, step_of_gaps};
use crate::stages::finish::renumber;
use crate::stages::table::Table;

/// The parts of the last assignment that follow those of its labels. With the `similar` merge they are [`Shared`] sums.
/// Without connectivity the labels are the block's own numbers, and the first has a note of what those are in the image.
pub(super) const LAST_SUMS: usize = Halo::PARTS;
pub(super) const NAMES: usize = Halo::PARTS;
/// The part whose note is [`Labelled`].
pub(super) const LABELLED: usize = LAST_SUMS + 1;

/// What an assignment that gives labels finds in some blocks.
#[derive(Serialize, Deserialize)]
pub(super) struct Labelled {
    /// Only where they are asked for.
    pub used: UsedLabels,
    pub contrast: Vec<u64>,
}

impl Labelled {
    pub fn merge(all: &[Self]) -> Self {
        let sum = |word: usize| all.iter().map(|labelled| labelled.contrast[word]).sum();
        let contrast = (0..all[0].contrast.len()).map(sum).collect();
        Self { used: UsedLabels::union(all.iter().map(|labelled| &labelled.used)), contrast }
    }
}

/// Where a step's centres come from.
#[derive(Clone, Copy)]
struct Centres {
    /// What the last step shared. Without it they are the lattice's seeds.
    sums: Option<Shared>,
    /// Whether those come of a mask's seeds, with no step by colour since.
    from_mask: bool,
    /// Whether colour counts.
    coloured: bool,
    /// The sums of the gaps between a mask's seeds, if those give the step.
    gaps: Option<Source>,
    /// What a first clustering has [`Labelled`], if this is refinement's second one, which goes by position alone.
    first: Option<Source>,
}

/// The k-means of the centres near a block.
struct Nearby<'a> {
    k_means: KMeans<'a>,
    layout: &'a Layout,
    index: LabelIndex<'a>,
    /// The centres' numbers in the image.
    numbers: Buf<u32>,
    /// If they are seeds, their lattice and their places in it.
    seeds: Option<(Lattice, Area)>,
}

impl Centres {
    fn sources(self) -> impl Iterator<Item = Source> {
        self.sums.into_iter().flat_map(Shared::sources).chain(self.gaps).chain(self.first)
    }

    /// Whether a step has nothing to do, since a graph cannot branch: it spreads the seeds of a mask that turned out to
    /// leave nothing out, or belongs to a second clustering when the first is good enough.
    fn is_spared(self, stage: &Stage<'_, '_>) -> Result<bool> {
        if self.from_mask && !self.coloured && !stage.context.task.masked {
            return Ok(true);
        }
        let first = self.first.map(|first| stage.work.one::<Labelled>(first)).transpose()?;
        Ok(first.is_some_and(|first| !stage.refinement().needs_more_than(first.used.count())))
    }

    /// The centres of a task that has no mask after all, and so starts from the lattice.
    fn without_mask(self) -> Self {
        if self.from_mask {
            Self { sums: None, coloured: false, gaps: None, ..self }
        } else {
            Self { gaps: None, ..self }
        }
    }

    /// Shows `visit` all the centres that are now within so many `reaches` of the block, and some others.
    fn with<R>(self, stage: &Stage<'_, '_>, reaches: u32, visit: impl FnOnce(&Nearby<'_>) -> Result<R>) -> Result<R> {
        let Context { runtime, task, layout, monitor, .. } = stage.context;
        let work = stage.work;
        let centres = if task.masked { self } else { self.without_mask() };
        let within = |reaches: u32| work.block(layout.reach().map(|reach| reach.saturating_mul(reaches))).held;
        let seeds = match (centres.sums, layout.seeding) {
            (None, Seeding::Lattice(lattice)) => Some((lattice, seeds::places(lattice, within(reaches)))),
            _ => None,
        };
        let seed_rows = seeds.map(|seeds| seeds::of_lattice(stage.context, seeds)).transpose()?;
        let shared = centres.sums.map_or(Ok(Vec::new()), |sums| sums.bring(work, centre_width(task)))?;
        let rows = Vec::from_iter(seed_rows.as_deref().into_iter().chain(shared.iter().map(|rows| &**rows)).copied());

        // The mean of any of a centre's voxels is within two reaches of where the centre goes.
        let area = if seeds.is_some() { work.image() } else { within(reaches + 2) };
        let index = LabelIndex::new(runtime, layout.centres)?;
        rows.iter().try_for_each(|&rows| work.insert_rows(rows, area, index.set()))?;
        let numbers = index.close_and_list()?;
        let own = layout.of_block(task, work.core(), numbers.0.len());
        let mut k_means = KMeans::new(Context::new(runtime, task, &own, monitor), &[stage.facts()], false)?;
        rows.iter().try_for_each(|&rows| work.add_rows(rows, area, index.set(), k_means.tally()))?;
        drop((seed_rows, shared));

        if self.first.is_some() {
            k_means.ignore_colour(0);
        }
        let gaps = centres.gaps.map(|gaps| work.one::<Table>(gaps)).transpose()?;
        let step = gaps.map_or(layout.scale.step, |gaps| step_of_gaps(layout, gaps.words()));
        k_means.resume(centres.coloured.then_some(step))?;
        visit(&Nearby { k_means, layout: &own, index, numbers: numbers.0, seeds })
    }
}

/// The sums of all blocks for SLICO's new colours.
struct RecolourScratch(Buf<u64>);

impl Stage<'_, '_> {
    /// Shares the sums of the centres that are within so many `reaches` of each neighbour, or will be within one less.
    fn share(&self, nearby: &Nearby<'_>, reaches: u32) -> Result<Outcome> {
        let reach = self.context.layout.reach();
        self.tallied(nearby).share(self.work, [reach.map(|reach| reach * reaches), reach], &()).map(Outcome::of)
    }

    fn tallied(&self, Nearby { k_means, numbers, .. }: &Nearby<'_>) -> Tallied {
        let width = centre_width(self.context.task);
        Tallied { tally: k_means.tally(), labels: *numbers, centres: k_means.centres(), width }
    }

    fn assign(&self, nearby: &Nearby<'_>) -> Result<()> {
        self.each_slab(false, |slab, _| match nearby.seeds {
            Some(seeds) => nearby.k_means.visit_from_lattice(seeds, slab),
            None => nearby.k_means.visit((Step::Move, 0), slab, Buf::EMPTY, false),
        })
    }

    /// Takes a SLICO iteration, for which the blocks have found these `sums`.
    fn spread(&self, nearby: &Nearby<'_>, sums: Shared) -> Result<()> {
        let Context { runtime, stream, task, .. } = self.context;
        let work = self.work;
        let labels = work.room_for_labels(work.core())?;
        let visit = |step: Step| {
            self.each_slab(false, |slab, voxels| {
                nearby.k_means.visit((step, 0), slab, labels.labels.part(voxels.start, voxels.len()), true)
            })
        };
        visit(Step::Recolour)?;
        let own = nearby.k_means.tally();
        let all = runtime.lease(|arena| RecolourScratch(arena.buffer(own.sums.len())))?;
        stream.fill(all.0, 0)?;
        for rows in sums.bring(work, centre_width(task))? {
            work.add_rows(*rows, work.image(), nearby.index.set(), Tally { sums: all.0, maxima: Buf::EMPTY, ..own })?;
        }
        nearby.k_means.recolour(all.0)?;
        visit(Step::Spread)
    }

    /// Gives the core its labels, in the block's own numbers. It also returns what each of those is in the image.
    fn label(&self, nearby: &Nearby<'_>, is_last: bool) -> Result<(Lease<AreaLabels>, Vec<u32>)> {
        let labels = self.work.room_for_labels(self.work.core())?;
        self.each_slab(is_last, |slab, voxels| {
            nearby.k_means.visit((Step::Label, 0), slab, labels.labels.part(voxels.start, voxels.len()), false)
        })?;
        let numbers = self.context.stream.bus().read(nearby.numbers)?;
        Ok((labels, self.context.layout.labels_of_block(nearby.layout, numbers)))
    }

    /// Those of the `names` that some labels have.
    fn used(&self, labels: Buf<u32>, names: &[u32]) -> Result<UsedLabels> {
        let Context { runtime, stream, .. } = self.context;
        let flags = LabelList::of(runtime, &vec![0; names.len()])?;
        stream.map(MarkUsed { labels, flags: flags.0 })?;
        let flags = stream.bus().read(flags.0)?;
        Ok(UsedLabels::of(names.iter().zip(flags).filter_map(|(&name, flag)| (flag != 0).then_some(name))))
    }

    /// Runs the last assignment, and makes its parts.
    fn last_assignment(&self, nearby: &Nearby<'_>, halo: Halo) -> Result<Outcome> {
        let Context { runtime, stream, task, layout, .. } = self.context;
        let work = self.work;
        let (labels, names) = self.label(nearby, true)?;
        let mut note = Labelled { used: UsedLabels::default(), contrast: nearby.k_means.contrast()? };
        let connection = task.recipe().connection;
        if connection == Connection::None {
            note.used = self.used(labels.labels, &names)?;
            return Ok(Outcome::of(work.cut_core_and_halo(*labels, halo, |_, _| Ok(()))?).and(&names).and(&note));
        }
        let names = LabelList::of(runtime, &names)?;
        let mut parts = work.cut_core_and_halo(*labels, halo, |_, labels| renumber(stream, labels, names.0, 0))?;
        // A neighbour's piece reaches two reaches and a voxel this way, and the centre of what it touches one more.
        let band = layout.reach().map(|reach| 3 * reach + 1);
        parts.extend(match connection {
            Connection::Similar => self.tallied(nearby).share(work, [band, [0; 3]], &note)?,
            Connection::Skimage | Connection::None => [Part::default(), Part::of_note(&note)],
        });
        Ok(Outcome::of(parts))
    }
}

/// The outcome of a step that is spared.
fn no_sums() -> Result<Outcome> {
    Ok(Outcome::of([Part::default(), Part::default()]))
}

fn step(name: &'static str, centres: Centres) -> Pass {
    Pass::blocks(name).chunks().takes(centres.sources())
}

impl Builder<'_> {
    /// Assigns the voxels, and shares the sums of the centres that are within so many `reaches` of each neighbour.
    fn assign(&mut self, centres: Centres, reaches: u32) -> Shared {
        let pass = self.stage(step("assign", centres), move |stage| {
            if centres.is_spared(&stage)? {
                return no_sums();
            }
            centres.with(&stage, 1, |nearby| {
                stage.assign(nearby)?;
                stage.share(nearby, reaches)
            })
        });
        Shared::of(pass, 0)
    }

    /// The second half of a SLICO iteration, whose first has found these `sums`.
    fn spread(&mut self, centres: Centres, sums: Shared) -> Shared {
        let pass = self.stage(step("spread", centres).takes(sums.sources()), move |stage| {
            if centres.is_spared(&stage)? {
                return no_sums();
            }
            centres.with(&stage, 1, |nearby| {
                stage.spread(nearby, sums)?;
                stage.share(nearby, 2)
            })
        });
        Shared::of(pass, 0)
    }

    /// Sums the gaps from each centre to the nearest other. The search goes a reach and a cell, which is two at most.
    fn gaps(&mut self, centres: Centres) -> Source {
        let measured = self.stage(Pass::blocks("gaps").on_the_cpu().takes(centres.sources()), move |stage| {
            if centres.is_spared(&stage)? {
                return Ok(Outcome::default().and(&Table::default()));
            }
            let mut sums = Table::new(4, 0);
            sums.push(0, centres.with(&stage, 2, |nearby| nearby.k_means.gaps_in(stage.work.core()))?);
            Ok(Outcome::default().and(&sums))
        });
        self.graph.total(measured, 0)
    }

    /// Finds which clusters have a voxel, and gives the source of what all blocks have [`Labelled`].
    fn count_clusters(&mut self, centres: Centres) -> Source {
        let counted = self.stage(step("count", centres), move |stage| {
            centres.with(&stage, 1, |nearby| {
                let (labels, names) = stage.label(nearby, false)?;
                let used = stage.used(labels.labels, &names)?;
                Ok(Outcome::default().and(&Labelled { used, contrast: Vec::new() }))
            })
        });
        self.graph.reduce(counted, 0, Labelled::merge)
    }

    /// The last assignment. It takes the centres of a `second` clustering, unless that was spared.
    fn label(&mut self, first: Centres, second: Option<Centres>, halo: Halo) -> PassId {
        self.stage(step("label", first).takes(second.into_iter().flat_map(Centres::sources)), move |stage| {
            let centres = match second {
                Some(second) if !second.is_spared(&stage)? => second,
                _ => first,
            };
            centres.with(&stage, 1, |nearby| stage.last_assignment(nearby, halo))
        })
    }

    /// From the lattice, or a mask's `seeds`, to the pass that gives the cluster labels.
    pub fn k_means(&mut self, seeds: Option<Shared>, clustering: &[Clustering], halo: Halo) -> PassId {
        let mut start = Centres { sums: seeds, from_mask: seeds.is_some(), coloured: false, gaps: None, first: None };
        let mut last = start;
        for clustering in clustering {
            match clustering {
                Clustering::ByPosition => start = self.spread_seeds(start),
                Clustering::ByColour => last = self.iterate(start),
            }
        }
        let second = match self.task.recipe().ending {
            Ending::Deliver | Ending::Settle => None,
            Ending::Refine => {
                let first = Some(self.count_clusters(last));
                Some(self.iterate(Centres { first, ..start }))
            }
        };
        self.label(last, second, halo)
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
