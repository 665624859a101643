//! The passes that connect the clusters, by either merge. [`chains`] has the method.

use std::sync::Arc;

use slic_kernels::Buf;
use slic_kernels::blocks::ends::{Fates, FollowChains, ListEnds, MarkEntering, MarkTargets, ORPHAN};
use slic_kernels::blocks::rows::Tally;
use slic_kernels::connect::similar::Visit;
use slic_kernels::connect::{Owned, Pieces, WEAK};
use slic_kernels::members::WORD;
use slic_kernels::update::Sums;

use super::chains::{self, Answer, Answers, Exits};
use super::graph::{Pass, PassId, Route, Source};
use super::label_index::{LabelIndex, LabelList};
use super::paint::{Count, Painting};
use super::part::{Part, unreadable};
use super::rank::{Chosen, Counts, Ranks};
use super::runs::{AreaLabels, Labels};
use super::segment::{Builder, Stage};
use super::sums::{Shared, centre_width};
use super::work::{Outcome, Work};
use crate::Result;
use crate::plan::Block;
use crate::runtime::Lease;
use crate::stages::Context;
use crate::stages::pieces::PieceScratch;
use crate::stages::rank::Ranker;
use crate::stages::similar::{self, Similar};

/// The parts of a block that is connected: the runs of its core, with the number of each voxel's end; its roots, as
/// [`Chosen`] voxels of which the orphans are the second kind; and its [`Exits`]. Roots are numbered first.
const NUMBERED: usize = 0;
const ROOTS: usize = 1;
const EXITS: usize = 2;

/// The sums of the last assignment, for the clusters that a block holds.
struct HeldSums(Sums);

struct Merging<'a> {
    similar: Similar<'a>,
    _sums: Lease<HeldSums>,
}

/// See [`Fates::exits`].
struct ExitBits(Buf<u32>);

impl<'a> Stage<'a, '_> {
    /// The labels that a block holds, numbered from 0 so that its tables need a row for no other cluster, and the `similar`
    /// merge of those with their `sums`.
    fn prepare_similar(&self, clusters: Labels, sums: Shared) -> Result<(Lease<AreaLabels>, Merging<'a>)> {
        let Context { runtime, stream, task, layout, .. } = self.context;
        let work = self.work;
        let held = clusters.bring(work)?;
        let index = LabelIndex::new(runtime, layout.cluster_labels())?;
        held.runs.iter().try_for_each(|(runs, _)| index.insert(runs.labels))?;
        let clusters = index.close()?;
        let centres = index.count_below(layout.centres as u32)?;
        let labels = held.expand(work, |_, labels| index.number(labels))?;

        let width = Sums::COLOURS + task.channels();
        let channels = task.geometry.channels;
        let own = runtime.lease(|arena| HeldSums(Sums { values: arena.buffer(centres * width), channels }))?;
        stream.fill(own.0.values, 0)?;
        for rows in sums.bring(work, centre_width(task))? {
            work.add_rows(*rows, work.image(), index.set(), Tally { sums: own.0.values, width, maxima: Buf::EMPTY })?;
        }
        let similar = Similar::new(self.context, similar::Counts { clusters, centres, carried: 0 }, own.0)?;
        Ok((labels, Merging { similar, _sums: own }))
    }

    /// Finds a block's pieces, decides their fates, and follows their chains. With the clusters' `sums` the merge is
    /// `similar`, and else scikit-image's.
    fn connect(&self, clusters: Labels, sums: Option<Shared>) -> Result<Outcome> {
        let context = self.context;
        let work = self.work;
        let Block { core, held } = clusters.halo.block(work.grid, work.task);
        let (labels, similar) = match sums {
            Some(sums) => self.prepare_similar(clusters, sums).map(|(labels, similar)| (labels, Some(similar)))?,
            None => (clusters.bring(work)?.expand(work, |_, _| Ok(()))?, None),
        };
        let scratch = context.runtime.lease(|arena| PieceScratch::new(arena, context.plan(), held.voxels()))?;
        let pieces = scratch.find(context.stream, labels.labels, held.dims)?;
        let all = Owned { pieces, begin: 0, area: held, core, image: context.task.geometry.dims() };
        // No piece that begins after the core needs a fate.
        let open = Pieces { end: (core.along(0).end - held.origin[0]) * held.dims.plane(), ..pieces };
        let adoption = match &similar {
            Some(Merging { similar, .. }) => similar.choose(Owned { pieces: open, ..all })?,
            None => scratch.adopt(context, open)?,
        };
        let ends = self.list_ends(all, adoption.min_size, scratch.ranker)?;
        // The forest of the pieces says all from here on.
        drop((labels, similar));

        let is_root = |end: &&u32| all.owns(**end & !ORPHAN);
        let roots =
            Chosen::from_iter(ends.iter().filter(is_root).map(|end| (all.image_id(end & !ORPHAN), end & ORPHAN != 0)));
        let exits = Exits::from_iter(ends.iter().filter(|end| !is_root(end)).map(|&end| all.image_id(end)));
        let mut next = [roots.len() as u32, 0];
        let number = |end: &u32| {
            let next = &mut next[usize::from(is_root(&end))];
            std::mem::replace(next, *next + 1)
        };
        let numbers = LabelList::of(context.runtime, &Vec::from_iter(ends.iter().map(number)))?;
        let follow = |words| context.stream.map(FollowChains { forest: pieces.ids, numbers: numbers.0, words });
        let numbered = work.cut(AreaLabels { labels: pieces.ids, area: held }, core, follow)?;
        Ok(Outcome::of([numbered]).and(&roots).and(&exits))
    }

    /// The [ends](ListEnds::ids) of the chains from a block's core.
    fn list_ends(&self, owned: Owned, min_size: u32, ranker: Ranker) -> Result<Vec<u32>> {
        let Context { runtime, stream, .. } = self.context;
        let exits = runtime.lease(|arena| ExitBits(arena.buffer(owned.area.voxels().div_ceil(WORD))))?;
        stream.fill(exits.0, 0)?;
        let fates = Fates { owned, min_size, exits: exits.0 };
        stream.run(Visit(MarkTargets(fates)))?;
        for axis in 0..3 {
            let core = owned.core.along(axis);
            let held = owned.area.along(axis);
            let sides = [(held.start < core.start, core.start), (core.end < held.end, core.end - 1)];
            for (_, at) in sides.into_iter().filter(|&(has_halo, _)| has_halo) {
                stream.map(MarkEntering { fates, face: owned.core.with(axis, at..at + 1) })?;
            }
        }
        let count = ranker.count(stream, ListEnds { fates, ids: Buf::EMPTY })? as usize;
        let list = runtime.lease(|arena| LabelList(arena.buffer(count)))?;
        ranker.rank(stream, ListEnds { fates, ids: list.0 })?;
        stream.bus().read(list.0)
    }

    /// Gives the block's roots their labels, and answers for the pieces that its neighbours have `asked` about. The note
    /// of the one part has the answers, and its body the labels.
    fn answer(&self, connected: PassId, ranks: Ranks, asked: Vec<Exits>) -> Result<Outcome> {
        let work = self.work;
        let has_weak_orphans = self.context.task.has_weak_orphans();
        // Unless orphans are weak, each shares the label of the next kept piece.
        let label = |((_, is_orphan), [kept, orphans]): (_, Counts)| {
            if is_orphan && has_weak_orphans { WEAK | orphans } else { kept }
        };
        let labels = Vec::from_iter(ranks.read(work)?.into_iter().map(label));
        let exits: Exits = work.one(connected.own(EXITS))?;
        let core = work.core();
        let numbered = work.runs(work.part(connected.own(NUMBERED)), core)?;
        let image = self.context.task.geometry.dims();

        let mut asked = asked.concat();
        asked.retain(|&id| core.contains(image.wide_point(id)));
        asked.sort_unstable();
        asked.dedup();
        let ends = work.look_up(*numbered, &Vec::from_iter(asked.iter().map(|&id| image.wide_point(id))))?;
        let answer = |(id, end): (u64, u32)| {
            let end = end as usize;
            let answer = match labels.get(end) {
                Some(&label) => Some(Answer::Label(label)),
                None => exits.get(end - labels.len()).copied().map(Answer::See),
            };
            Ok((id, answer.ok_or_else(chains::disagreement)?))
        };
        let answers = asked.into_iter().zip(ends).map(answer).collect::<Result<Answers>>()?;
        Ok(Outcome::of([part_with_labels(&answers, &labels)]))
    }
}

/// A part whose body has some labels. Unlike a note, those cost its other readers no time.
fn part_with_labels(note: &impl serde::Serialize, labels: &[u32]) -> Part {
    let mut body = vec![0; 1 + labels.len().div_ceil(2)];
    body[0] = labels.len() as u64;
    bytemuck::cast_slice_mut(&mut body[1..])[..labels.len()].copy_from_slice(labels);
    Part { body, ..Part::of_note(note) }
}

impl Work<'_> {
    /// Those of a [`part_with_labels`].
    fn labels_in(&self, source: Source) -> Result<&[u32]> {
        let labels = self.part(source).body.split_first();
        let labels = labels.and_then(|(&count, words)| bytemuck::cast_slice(words).get(..count as usize));
        labels.ok_or_else(|| unreadable("it has too few labels"))
    }
}

impl Builder<'_> {
    /// `sums` is for [`Stage::connect`].
    pub fn stitch(&mut self, clusters: Labels, sums: Option<Shared>) -> Painting {
        let connect =
            Pass::blocks("connect").takes(clusters.sources()).takes(sums.into_iter().flat_map(Shared::sources));
        let connected = self.stage(connect, move |stage| stage.connect(clusters, sums));
        let ranks = self.graph.rank(connected, ROOTS);
        let numbered = connected.own(NUMBERED);
        let exits = connected.own(EXITS);

        let asked = connected.by(Route::Others, EXITS);
        let answer = Pass::blocks("answer").takes([numbered, exits, asked]).takes(ranks.sources());
        let answered = self.stage(answer, move |stage| stage.answer(connected, ranks, stage.work.all(asked)?));
        let own = answered.own(0);
        let around = answered.by(Route::Others, 0);

        let linked = self.graph.add(Pass::blocks("link").on_the_cpu().takes([exits, own, around]), move |work| {
            let (labels, links) =
                chains::link(&work.one(exits)?, &work.one(own)?, work.all::<Answers>(around)?.concat())?;
            Ok(Outcome::of([part_with_labels(&links, &labels)]))
        });
        let links = linked.by(Route::All, 0);
        let followed = self.graph.add(Pass::of(1, "follow").takes([links]), move |work| {
            Ok(Outcome::default().and_each(chains::follow(&work.all(links)?)?))
        });
        let followed = followed.by(Route::Dealt, 0);
        let known = linked.own(0);
        let table = move |work: &Work<'_>| {
            let exits = chains::labels_of_exits(work.labels_in(known)?, work.one(followed)?)?;
            Ok([work.labels_in(own)?, &exits].concat())
        };
        let sources = vec![own, known, followed];
        Painting { numbered, sources, table: Arc::new(table), count: Count::Ranked(ranks.totals) }
    }
}
