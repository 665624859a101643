//! The passes that settle weak labels. One task does so for all, from the pairs of labels that touch.

use std::sync::Arc;

use slic_kernels::connect::WEAK;
use slic_kernels::connect::finish::ListTouching;
use slic_kernels::geometry::Dims;
use slic_kernels::{Buf, NONE};

use super::chains::disagreement;
use super::graph::{Pass, Route, Source};
use super::halo::{Cut, Halo};
use super::label_index::LabelList;
use super::paint::{Count, Painting};
use super::part::Part;
use super::rank::Counts;
use super::runs::Labels;
use super::segment::{Builder, Stage};
use super::work::{Outcome, Work};
use crate::Result;
use crate::stages::Context;
use crate::stages::finish::{Finisher, Provisional, renumber};
use crate::stages::rank::Ranker;

const HALO: Halo = Halo::even([1; 3], Cut::Faces);

/// Each weak label of a block with each label that it touches, and with itself. They are sorted.
type Pairs = Vec<[u32; 2]>;

fn is_weak(label: u32) -> bool {
    label != NONE && label & WEAK != 0
}

/// The halo of a block's provisional labels, if the image has any that are weak, and then their table.
fn cut_sides(work: &Work<'_>, painting: &Painting) -> Result<Outcome> {
    let table = (painting.table)(work)?;
    let [_, orphans] = work.one::<Counts>(painting.count.source())?;
    if orphans == 0 {
        return Ok(Outcome::of((0..Halo::PARTS).map(|_| Part::default())).and(&table));
    }
    let core = work.room_for_labels(work.core())?;
    painting.with_runs(work, (&table, 0), |runs| work.expand(runs, core.area, *core))?;
    Ok(Outcome::of(work.cut_halo(*core, HALO, |_, _| Ok(()))?).and(&table))
}

/// A block's pairs. The runs of its core have numbers, whose labels are in the table.
fn touch(work: &Work<'_>, provisional: Labels, table: &[u32]) -> Result<Pairs> {
    let runtime = work.runtime;
    let stream = &runtime.stream;
    let mut pairs = Pairs::from_iter(table.iter().filter(|&&label| is_weak(label)).map(|&label| [label; 2]));
    if pairs.is_empty() {
        return Ok(pairs);
    }
    let table = LabelList::of(runtime, table)?;
    let paint = |is_core, labels| if is_core { renumber(stream, labels, table.0, 0) } else { Ok(()) };
    let held = provisional.bring(work)?.expand(work, paint)?;
    let listing = ListTouching { labels: held.labels, held: held.area, core: work.core(), list: Buf::EMPTY };
    let ranker = runtime.lease(|arena| Ranker::new(arena, held.labels.len()))?;
    let count = ranker.count(stream, listing)? as usize;
    let list = runtime.lease(|arena| LabelList(arena.buffer(count * ListTouching::WIDTH)))?;
    ranker.rank(stream, ListTouching { list: list.0, ..listing })?;
    for around in stream.bus().read(list.0)?.chunks(ListTouching::WIDTH) {
        pairs.extend(
            around.iter().filter(|&&other| other != around[0] && other != NONE).map(|&other| [around[0], other]),
        );
    }
    pairs.sort_unstable();
    pairs.dedup();
    Ok(pairs)
}

impl Stage<'_, '_> {
    /// Makes a part with the number of segments, and for each block one with the label of each of its weak ones.
    fn settle(&self, [strong, orphans]: Counts, pairs: &[Pairs]) -> Result<Outcome> {
        let Context { runtime, stream, task, .. } = self.context;
        let weak = if task.has_weak_orphans() { orphans } else { 0 };
        let mut finisher = Finisher::new(self.context, Provisional::consecutive(strong, weak))?;
        // The pairs, with gaps between them, are an image in which the same labels touch.
        for pairs in pairs.iter().filter(|pairs| !pairs.is_empty()) {
            let image = LabelList::of(runtime, &Vec::from_iter(pairs.iter().flat_map(|&[a, b]| [a, b, NONE])))?;
            finisher.touch(image.0, Dims([1, 1, image.0.len() as u32]))?;
        }
        let count = finisher.settle()?.max(1);
        let labels = LabelList::of(runtime, &Vec::from_iter((0..weak).map(|label| WEAK | label)))?;
        finisher.paint(labels.0)?;
        let labels = stream.bus().read(labels.0)?;
        let settled = |weak: u32| (weak, labels[(weak & !WEAK) as usize] - task.options.first_connected_label());
        let of_block =
            |pairs: &Pairs| Vec::from_iter(pairs.iter().filter(|[a, b]| a == b).map(|&[weak, _]| settled(weak)));
        Ok(Outcome::default().and(&count).and_each(pairs.iter().map(of_block)))
    }
}

fn settled_table(work: &Work<'_>, table: Source, settled: Source) -> Result<Vec<u32>> {
    let settled: Vec<(u32, u32)> = work.one(settled)?;
    let mut table: Vec<u32> = work.one(table)?;
    for label in table.iter_mut().filter(|label| is_weak(**label)) {
        let place = settled.binary_search_by_key(label, |&(weak, _)| weak).map_err(|_| disagreement())?;
        *label = settled[place].1;
    }
    Ok(table)
}

impl Builder<'_> {
    /// Takes the painting of the stitch, and gives one that has no weak labels.
    pub fn settle_weak(&mut self, provisional: Painting) -> Painting {
        let numbered = provisional.numbered;
        let counts = provisional.count.source();
        let sides =
            self.graph.add(provisional.pass("sides").takes([counts]), move |work| cut_sides(work, &provisional));
        let table = sides.own(Halo::PARTS);

        let labels = Labels { core: numbered, around: sides, halo: HALO };
        let touched = self.graph.add(Pass::blocks("touch").takes(labels.sources()).takes([table]), move |work| {
            Ok(Outcome::default().and(&touch(work, labels, &work.one::<Vec<u32>>(table)?)?))
        });
        let pairs = touched.by(Route::All, 0);
        let settled = self.stage(Pass::of(1, "settle").takes([pairs, counts]), move |stage| {
            stage.settle(stage.work.one(counts)?, &stage.work.all(pairs)?)
        });
        let dealt = settled.by(Route::Dealt, 1);
        Painting {
            numbered,
            sources: vec![table, dealt],
            table: Arc::new(move |work| settled_table(work, table, dealt)),
            count: Count::Told(settled.by(Route::Only, 0)),
        }
    }
}
