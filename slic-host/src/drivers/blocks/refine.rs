//! The passes of [refinement](crate::stages::refine).
//!
//! A segment may now reach any distance, and which pairs merge is chosen among all the image's. So between the passes
//! over the blocks one task adds up the segments' totals, and deals each block the rows of the labels that it holds.

use serde::{Deserialize, Serialize};
use slic_kernels::Buf;
use slic_kernels::features::Features;
use slic_kernels::refine::Totals;

use super::graph::{Pass, PassId, Route, Source};
use super::halo::{Labels, copied, into_core, rows};
use super::relabel::{distinct, relabel};
use super::segment::{Builder, Stage};
use super::work::{Outcome, Work};
use crate::Result;
use crate::plan::{Block, Neighbour, Refinement, overlap};
use crate::runtime::Lease;
use crate::stages::refine::coarsen::{EdgeList, Numbers};
use crate::stages::refine::{Refiner, SHIFTS, Size, TotalScratch};
use crate::stages::table::Table;

/// What the phases of one shift can carry a move across.
const HALO: [u32; 3] = [2, 4, 8];
/// The parts that follow the halo: the totals of the block's core, and the labels that it adds to each block around it.
const TOTALS: usize = Outcome::AFTER_HALO;
const HELD: usize = TOTALS + 1;

type Held = Vec<(usize, Vec<u32>)>;

/// What a block is dealt.
#[derive(Serialize, Deserialize)]
struct Hand {
    /// The image's segments.
    count: u32,
    /// The labels that the block holds, rising, and the row of each in the totals.
    rows: Vec<(u32, u32)>,
    /// Its keys are the labels from now on.
    totals: Table,
}

/// A block's labels, with their halo and the parts that follow it.
fn outcome(work: &Work<'_>, labels: Vec<u32>, totals: &Table) -> Outcome {
    let mut held = Held::new();
    for other in work.grid.around(work.task) {
        let Some(core) = overlap(work.core(), work.grid.block(other.block, HALO).held) else { continue };
        let labels = match other.direction {
            Neighbour::SAME => totals.keys().iter().map(|&label| label as u32).collect(),
            _ => distinct(&Vec::from_iter(rows(&labels, work.core(), core).flatten().copied())),
        };
        held.push((other.block, labels));
    }
    Outcome::with_halo(work, labels, HALO).and(totals).and(&held)
}

/// Deals the rows of the image's `totals`, in which a label that the blocks hold has its `number`.
fn deal(work: &Work<'_>, held: Source, totals: &Table, number: impl Fn(u32) -> u32) -> Result<Outcome> {
    let mut of_blocks = vec![Vec::new(); work.grid.blocks()];
    for part in work.each::<Held>(held) {
        part?.into_iter().for_each(|(block, labels)| of_blocks[block].extend(labels));
    }
    Ok(Outcome::default().and_each(of_blocks.iter().map(|labels| {
        let labels = distinct(labels);
        let numbers = distinct(&Vec::from_iter(labels.iter().map(|&label| number(label))));
        let row = |label: u32| numbers.partition_point(|&other| other < number(label)) as u32;
        Hand {
            count: totals.keys().len() as u32,
            rows: labels.into_iter().map(|label| (label, row(label))).collect(),
            totals: totals.select(&Vec::from_iter(numbers.iter().copied().map(u64::from))),
        }
    })))
}

impl Stage<'_, '_> {
    pub fn refinement(&self) -> Refinement {
        self.context.layout.refinement.expect("the job is refined")
    }

    fn refiner(&self) -> Refiner<'_> {
        Refiner::new(self.context, &[self.facts()])
    }

    fn room_for_totals(&self, segments: usize) -> Result<Lease<TotalScratch>> {
        self.context.runtime.lease(|arena| TotalScratch::new(arena, segments, self.context.task.channels()))
    }

    fn write_totals(&self, table: &Table) -> Result<Lease<TotalScratch>> {
        let totals = self.room_for_totals(table.keys().len())?;
        self.context.stream.bus().write(table.words(), totals.0.words).map(|()| totals)
    }

    /// The rows that have voxels, under these labels.
    fn read_totals(&self, totals: Totals, labels: impl Iterator<Item = u64>) -> Result<Table> {
        let (words, width) = (self.context.stream.bus().read(totals.words)?, Totals::row_words(totals.channels));
        let mut table = Table::new(width, 0);
        let rows = labels.zip(words.chunks(width)).filter(|(_, row)| row[0] > 0);
        rows.for_each(|(label, row)| table.push(label, row.iter().copied()));
        Ok(table)
    }

    /// Lets `change` have the rows of all that a block holds, and then adds up its core. Each row has one of the `labels`.
    fn add_up(
        &self,
        (block, rows): (Block, &mut [u32]),
        labels: &[u64],
        change: impl FnOnce(Buf<u32>, Features<f32>) -> Result<()>,
    ) -> Result<Table> {
        let totals = self.room_for_totals(labels.len())?;
        self.context.stream.fill(totals.0.words, 0)?;
        if !labels.is_empty() {
            self.with_sharp_features(|features| {
                self.work.with_labels(rows, true, |rows| {
                    change(rows, features)?;
                    self.refiner().add(totals.0, block, rows, features)
                })
            })?;
        }
        self.read_totals(totals.0, labels.iter().copied())
    }
}

impl Builder<'_> {
    fn shift(&mut self, last: PassId, hand: Source, size: fn(u32) -> Size, is_final: bool) -> PassId {
        let last = Labels { pass: last, halo: HALO };
        self.stage(Pass::blocks("shift").samples(HALO).labels(last.pass).takes([last.source(), hand]), move |stage| {
            let ((block, mut voxels), Hand { count, rows, totals }) = (last.gather(stage.work)?, stage.work.one(hand)?);
            relabel(&mut voxels, 0, |label| rows[rows.partition_point(|&(other, _)| other < label)].1);
            let own = stage.add_up((block, &mut voxels), totals.keys(), |voxels, features| {
                let (refiner, totals) = (stage.refiner(), stage.write_totals(&totals)?);
                let fitter = refiner.fitter(totals.0, |_| size(count))?;
                refiner.shift((fitter.fit()?, totals.0), (block, voxels), (block.held, features))
            })?;
            let (mut labels, start_label) = (into_core(voxels, block), stage.context.task.options.start_label);
            relabel(&mut labels, if is_final { start_label } else { 0 }, |row| totals.keys()[row as usize] as u32);
            Ok(if is_final { Outcome::of(labels) } else { outcome(stage.work, labels, &own) })
        })
    }

    fn deal_totals(&mut self, last: PassId) -> Source {
        let (totals, held) = (last.by(Route::All, TOTALS), last.by(Route::All, HELD));
        let body = move |work: &Work<'_>| deal(work, held, &work.table(totals)?, |label| label);
        self.graph.add(Pass::of(1, "totals").takes([totals, held]), body).by(Route::Dealt, 0)
    }

    /// Each block's table of the contacts between pairs of labels.
    fn contacts(&mut self, last: PassId) -> Source {
        let (last, totals) = (Labels { pass: last, halo: HALO }, last.own(TOTALS));
        let pass = self.stage(Pass::blocks("faces").labels(last.pass).takes([last.source(), totals]), move |stage| {
            let ((block, mut labels), context, refiner) = (last.gather(stage.work)?, stage.context, stage.refiner());
            let segments = stage.work.one::<Table>(totals)?.keys().len();
            let edges = stage.work.with_labels(&mut labels, true, |labels| {
                refiner.edges(segments, |faces| refiner.add_faces(faces, block, labels))
            })?;
            let (bus, mut table) = (context.stream.bus(), Table::new(1, 0));
            let edges = bus.read(edges.0.pairs)?.into_iter().zip(bus.read(edges.0.contacts)?);
            edges.for_each(|(pair, contact)| table.push(pair, [contact.into()]));
            Ok(Outcome::default().and(&table))
        });
        pass.by(Route::All, 0)
    }

    /// Merges the segments, and deals the totals of those that are left.
    fn coarsen(&mut self, last: PassId) -> Source {
        let (totals, held, contacts) = (last.by(Route::All, TOTALS), last.by(Route::All, HELD), self.contacts(last));
        let pass = self.stage(Pass::of(1, "coarsen").takes([totals, held, contacts]), move |stage| {
            let (work, runtime, bus) = (stage.work, stage.context.runtime, stage.context.stream.bus());
            let (totals, contacts) = (stage.write_totals(&work.table(totals)?)?, work.table(contacts)?);
            let edges = runtime.lease(|arena| EdgeList::new(arena, contacts.keys().len()))?;
            bus.write(contacts.keys(), edges.0.pairs)?;
            bus.write_all(contacts.words().iter().map(|&contact| contact as u32), edges.0.contacts)?;
            drop(contacts);
            let mut coarsener = stage.refiner().coarsener(totals.0, edges.0, &[totals.0.segments as u32])?;
            while coarsener.round()? {}
            let numbers = runtime.lease(|arena| Numbers::new(arena, totals.0.segments))?;
            let kept = stage.room_for_totals(coarsener.counts()[0] as usize)?;
            coarsener.number(&numbers, Some(kept.0))?;
            let numbers = bus.read(numbers.0)?;
            deal(work, held, &stage.read_totals(kept.0, 0..)?, |label| numbers[label as usize])
        });
        pass.by(Route::Dealt, 0)
    }

    /// Refines the labels that the `similar` merge has `made`.
    pub fn refine(&mut self, made: PassId) {
        let mut last = self.stage(Pass::blocks("add").samples([0; 3]).labels(made), move |stage| {
            let (work, mut rows) = (stage.work, copied(stage.work.labels)?);
            let keys = Vec::from_iter(distinct(work.labels).into_iter().map(u64::from));
            relabel(&mut rows, 0, |label| keys.partition_point(|&key| key < label.into()) as u32);
            let totals = stage.add_up((work.block([0; 3]), &mut rows), &keys, |_, _| Ok(()))?;
            Ok(outcome(work, copied(work.labels)?, &totals))
        });
        for shift in 0..2 * SHIFTS {
            let hand = if shift == SHIFTS { self.coarsen(last) } else { self.deal_totals(last) };
            let size = if shift < SHIFTS { Size::First } else { |_| Size::Final };
            last = self.shift(last, hand, size, shift + 1 == 2 * SHIFTS);
        }
    }
}
