//! The passes of [refinement](crate::stages::refine). [`totals`](super::totals) has the tasks between those over the blocks.

use slic_kernels::Buf;
use slic_kernels::blocks::boxes::CopyBox;
use slic_kernels::refine::Totals;

use super::graph::{Pass, PassId, Route, Source};
use super::halo::{Cut, Halo};
use super::label_index::LabelIndex;
use super::paint::{Count, Painting};
use super::runs::{AreaLabels, Labels};
use super::segment::{Builder, Stage};
use super::sums::Tallied;
use super::totals::{Sides, describe_edges, tally};
use super::work::Outcome;
use crate::Result;
use crate::plan::{Block, Neighbour, Refinement};
use crate::stages::Context;
use crate::stages::finish::renumber;
use crate::stages::refine::{Refiner, SHIFTS, Size};

/// What the phases of one shift can carry a move across.
pub(super) const HALO: Halo = Halo::even([2, 4, 8], Cut::Faces);
/// The part that follows the labels: the totals of the block's core, with its [`Sides`] for a note.
const TOTALS: usize = Halo::PARTS;

/// The labels that a block holds, as rows of its own totals.
#[derive(Clone, Copy)]
struct Numbered {
    rows: AreaLabels,
    /// The label of each row.
    labels: Buf<u32>,
    /// The image's segments.
    count: u32,
}

impl Stage<'_, '_> {
    pub fn refinement(&self) -> Refinement {
        self.context.layout.refinement.expect("the job is refined")
    }

    pub fn refiner(&self) -> Refiner<'_> {
        Refiner::new(self.context, &[self.facts()])
    }

    /// A block's labels with their halo, and then the `totals` of its core.
    fn send_labels_and_totals(&self, Numbered { rows, labels, count }: Numbered, totals: Totals) -> Result<Outcome> {
        let Context { runtime, stream, .. } = self.context;
        let mut sides: Sides = vec![Vec::new(); Halo::PARTS];
        let mut parts = self.work.cut_core_and_halo(rows, HALO, |direction, runs| {
            renumber(stream, runs, labels, 0)?;
            if direction != Neighbour::SAME {
                let index = LabelIndex::new(runtime, count as usize)?;
                index.insert(runs)?;
                sides[direction] = stream.bus().read(index.close_and_list()?.0)?;
            }
            Ok(())
        })?;
        let tally = tally(totals);
        parts.push(Tallied { tally, labels, centres: Buf::EMPTY, width: 1 + tally.width }.all(self.work, &sides)?);
        Ok(Outcome::of(parts))
    }

    /// Paints the block's segments, and adds up their totals.
    fn add_up(&self, painting: &Painting) -> Result<Outcome> {
        let work = self.work;
        let core = work.core();
        let count = painting.count.read(work)?;
        let rows = work.room_for_labels(core)?;
        let labels = painting.with_runs(work, (&(painting.table)(work)?, 0), |runs| {
            let index = LabelIndex::new(work.runtime, count as usize)?;
            index.insert(runs.labels)?;
            let labels = index.close_and_list()?;
            index.number(runs.labels)?;
            work.expand(runs, core, *rows).map(|()| labels)
        })?;
        let totals = self.empty_totals(labels.0.len())?;
        if !labels.0.is_empty() {
            let block = Block { core, held: core };
            self.with_sharp_features(core, |features| self.refiner().add(totals.0, block, rows.labels, features))?;
        }
        self.send_labels_and_totals(Numbered { rows: *rows, labels: labels.0, count }, totals.0)
    }

    /// Shifts the boundaries in all that the block holds. The `is_final` shift delivers the labels.
    fn shift(&self, last: Labels, hand: Source, size: fn(u32) -> Size, is_final: bool) -> Result<Outcome> {
        let Context { runtime, stream, task, .. } = self.context;
        let work = self.work;
        let (sizes, hand) = self.hand(hand)?;
        let index = LabelIndex::new(runtime, sizes.old_count as usize)?;
        index.insert(hand.old_labels)?;
        index.close()?;
        let held = last.bring(work)?;
        let block = held.block;
        let rows = held.expand(work, |_, labels| {
            index.number(labels)?;
            renumber(stream, labels, hand.rows, 0)
        })?;

        let totals = self.empty_totals(hand.labels.len())?;
        if !hand.labels.is_empty() {
            stream.copy(hand.totals, totals.0.words)?;
            self.with_sharp_features(block.held, |features| {
                let refiner = self.refiner();
                let fitter = refiner.fitter(totals.0, |_| size(sizes.count))?;
                refiner.shift((fitter.fit()?, totals.0), (block, rows.labels), (block.held, features))?;
                // What is sent is the core's own totals, which add up over the blocks.
                stream.fill(totals.0.words, 0)?;
                if is_final { Ok(()) } else { refiner.add(totals.0, block, rows.labels, features) }
            })?;
        }
        if !is_final {
            return self
                .send_labels_and_totals(Numbered { rows: *rows, labels: hand.labels, count: sizes.count }, totals.0);
        }
        work.deliver(|AreaLabels { labels, area }| {
            let source = rows.labels.bytes();
            let voxel_bytes = size_of::<u32>();
            let target = labels.bytes();
            stream.run(CopyBox {
                source,
                source_area: rows.area,
                target,
                target_area: area,
                part: area,
                voxel_bytes,
            })?;
            renumber(stream, labels, hand.labels, task.options.start_label)
        })
    }

    /// The pairs of labels that touch in the block, with their contacts.
    fn list_edges(&self, last: Labels, totals: Source) -> Result<Outcome> {
        let work = self.work;
        let stream = self.context.stream;
        let segments = work.part(totals).words() / (1 + Totals::row_words(self.context.task.channels()));
        let held = last.bring(work)?;
        let block = held.block;
        let labels = held.expand(work, |_, _| Ok(()))?;
        let refiner = self.refiner();
        let edges = refiner.edges(segments, |faces| refiner.add_faces(faces, block, labels.labels))?;
        let count = edges.0.pairs.len();
        let body = work.new_body(|body| describe_edges(body, count))?;
        stream.copy(edges.0.pairs, body.pairs)?;
        stream.copy(edges.0.contacts, body.contacts)?;
        Ok(Outcome::of([work.send(&count, body)?]))
    }
}

impl Builder<'_> {
    fn deal_totals(&mut self, last: PassId, count: Count) -> PassId {
        let blocks = last.by(Route::All, TOTALS);
        self.stage(Pass::of(1, "totals").on_the_device().takes([blocks, count.source()]), move |stage| {
            stage.deal_totals(blocks, count.read(stage.work)?)
        })
    }

    fn coarsen(&mut self, last: PassId, count: Count) -> PassId {
        let labels = Labels::of(last, HALO);
        let own = last.own(TOTALS);
        let listed = self.stage(Pass::blocks("edges").takes(labels.sources()).takes([own]), move |stage| {
            stage.list_edges(labels, own)
        });
        let blocks = last.by(Route::All, TOTALS);
        let edges = listed.by(Route::All, 0);
        self.stage(Pass::of(1, "coarsen").on_the_device().takes([blocks, edges, count.source()]), move |stage| {
            stage.coarsen(blocks, edges, count.read(stage.work)?)
        })
    }

    /// Refines the segments of the `similar` merge, and adds the last pass. `all` is for [`Builder::summarise`].
    pub fn refine(&mut self, painting: Painting, all: Source) {
        let mut count = painting.count;
        let add = painting.pass("add").chunks().takes([count.source()]);
        let mut last = self.stage(add, move |stage| stage.add_up(&painting));
        for shift in 0..2 * SHIFTS {
            let dealer = if shift == SHIFTS { self.coarsen(last, count) } else { self.deal_totals(last, count) };
            count = Count::Told(dealer.by(Route::Only, 0));
            let hand = dealer.by(Route::Dealt, 1);
            let labels = Labels::of(last, HALO);
            let size = if shift < SHIFTS { Size::First } else { |_| Size::Final };
            let is_final = shift + 1 == 2 * SHIFTS;
            let summary = is_final.then(|| self.summarise(all, count));
            let pass = Pass::blocks("shift").chunks().takes(labels.sources()).takes([hand]).takes(summary);
            last = self.stage(pass, move |stage| stage.shift(labels, hand, size, is_final));
        }
    }
}
