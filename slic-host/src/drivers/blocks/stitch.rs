//! The passes that connect the clusters, by either merge. [`chains`] has the method.

use slic_kernels::Buf;
use slic_kernels::connect::adopt::Adoption;
use slic_kernels::connect::{Owned, Pieces, WEAK};
use slic_kernels::update::Sums;

use super::chains::{self, Answers, Chains, Exits, PieceList};
use super::graph::{Pass, PassId, Route, Source};
use super::halo::{Labels, into_core};
use super::rank::Counts;
use super::relabel::{distinct, relabel};
use super::segment::{Builder, Stage};
use super::work::Outcome;
use crate::Result;
use crate::plan::Block;
use crate::runtime::Lease;
use crate::stages::Context;
use crate::stages::pieces::PieceScratch;
use crate::stages::similar::{self, Similar};

/// The sums of the last assignment, for the clusters that a block holds.
struct HeldSums(Sums);

impl<'a> Stage<'a, '_> {
    /// Numbers the clusters that a block holds from 0, so that its tables need a row for no other, and prepares the
    /// `similar` merge with their `sums`.
    fn prepare_similar(&self, labels: &mut [u32], sums: Source) -> Result<(Similar<'a>, Lease<HeldSums>)> {
        let Context { runtime, stream, task, layout, .. } = self.context;
        let clusters = distinct(labels);
        relabel(labels, 0, |label| clusters.partition_point(|&other| other < label) as u32);
        let centres = clusters.partition_point(|&cluster| (cluster as usize) < layout.centres);
        let keys = Vec::from_iter(clusters[..centres].iter().copied().map(u64::from));
        let table = self.work.table(sums)?.select(&keys);

        let width = Sums::COLOURS + task.channels();
        let channels = task.geometry.channels;
        let held = runtime.lease(|arena| HeldSums(Sums { values: arena.buffer(centres * width), channels }))?;
        // With SLICO a row has one more word.
        stream.bus().write_all(table.rows().flat_map(|(_, words)| &words[..width]).copied(), held.0.values)?;
        let counts = similar::Counts { clusters: clusters.len(), centres, carried: 0 };
        Ok((Similar::new(self.context, counts, held.0)?, held))
    }

    /// Finds a block's pieces, decides their fates and lists them. Each voxel's row takes the place of its label. With
    /// the clusters' `sums` the merge is `similar`, and else scikit-image's.
    fn list_pieces(&self, block: Block, labels: &mut [u32], sums: Option<Source>) -> Result<(PieceList, Owned)> {
        let context = self.context;
        let Block { core, held } = block;
        let similar = sums.map(|sums| self.prepare_similar(labels, sums)).transpose()?;
        let scratch = context.runtime.lease(|arena| PieceScratch::new(arena, context.plan(), held.voxels()))?;
        self.work.with_labels(labels, true, |labels| {
            let pieces = scratch.find(context.stream, labels, held.dims)?;
            let all = Owned { pieces, begin: 0, area: held, core, image: context.task.geometry.dims() };
            // No piece that begins after the core needs a fate.
            let open = Pieces { end: (core.along(0).end - held.origin[0]) * held.dims.plane(), ..pieces };
            let adoption = match &similar {
                Some((similar, _)) => similar.choose(Owned { pieces: open, ..all })?,
                None => scratch.adopt(context, open)?,
            };
            let list = PieceList::new(context, scratch.ranker, Adoption { pieces, ..adoption })?;
            Ok((
                list,
                Owned { pieces: Pieces { labels: Buf::EMPTY, ids: Buf::EMPTY, firsts: Buf::EMPTY, ..pieces }, ..all },
            ))
        })
    }
}

impl Builder<'_> {
    /// `sums` is for [`Stage::list_pieces`]. It returns the pass that has the connected labels.
    pub fn stitch(&mut self, clusters: Labels, sums: Option<Source>) -> PassId {
        let connect = Pass::blocks("connect").labels(clusters.pass).takes([clusters.source()]).takes(sums);
        let connected = self.stage(connect, move |stage| {
            let (block, mut labels) = clusters.gather(stage.work)?;
            let (list, owned) = stage.list_pieces(block, &mut labels, sums)?;
            let mut voxels = into_core(labels, block);
            let (chains, roots, exits) = list.chains(owned, &mut voxels);
            Ok(Outcome::of(voxels).and(&chains).and(&roots).and(&exits))
        });
        let (chains, ranks, exits) = (connected.own(0), self.graph.rank(connected, 1), connected.own(2));

        let asked = connected.by(Route::Around, 2);
        let answer = Pass::blocks("answer").takes([chains, exits, asked]).takes(ranks.sources());
        let answered = self.stage(answer, move |Stage { work, context, .. }| {
            let weak = context.task.has_weak_orphans();
            // Unless orphans are weak, each shares the label of the next kept piece.
            let label = |((_, is_orphan), [kept, orphans]): (_, Counts)| {
                if is_orphan && weak { WEAK | orphans } else { kept }
            };
            let labels = Vec::from_iter(ranks.read(work)?.into_iter().map(label));
            let answers =
                work.one::<Chains>(chains)?.answer(work.all::<Exits>(asked)?.concat(), &labels, &work.one(exits)?);
            Ok(Outcome::default().and(&labels).and(&answers))
        });
        let (roots, own, around) = (answered.own(0), answered.own(1), answered.by(Route::Around, 1));

        let linked = self.graph.add(Pass::blocks("link").takes([exits, own, around]), move |work| {
            let (answers, links) =
                chains::link(&work.one(exits)?, &work.one(own)?, work.all::<Answers>(around)?.concat())?;
            Ok(Outcome::default().and(&answers).and(&links))
        });
        let (answers, links) = (linked.own(0), linked.by(Route::All, 1));
        let followed = self.graph.add(Pass::of(1, "follow").takes([links]), move |work| {
            Ok(Outcome::default().and_each(chains::follow(&work.all(links)?)?))
        });
        let followed = followed.by(Route::Dealt, 0);
        self.paint(connected, (vec![roots, answers, followed], ranks.totals), move |work| {
            chains::labels_of_ends(work.one(roots)?, &work.one(answers)?, &work.one::<Vec<_>>(followed)?)
        })
    }
}
