//! From cluster labels to segments, with the `similar` merge.
//!
//! A round that sweeps the whole image is quick for each voxel, and most images need only a few. Long thin segments need
//! thousands. So rounds sweep until they, and those that seem to be left, cost as much as the rest would by the
//! [front](crate::stages::similar_front), which then takes over. The time is linear either way.

use std::ops::Range;
use std::path::Path;

use slic_kernels::connect::similar::{Fragments, Settle, WAITING_SAMPLE};
use slic_kernels::connect::{CLAIMED, Owned};
use slic_kernels::features::{Features, Levels};

use super::feed::{FeatureFeed, slabs};
use super::wavefront::Wavefront;
use super::windows::{Afterwards, Load, Windows};
use crate::plan::Task;
use crate::runtime::{Arena, HostBuffer, Lease, Stream};
use crate::stages::Context;
use crate::stages::finish::Provisional;
use crate::stages::pieces::{Numbering, PieceScratch, all_orphans};
use crate::stages::similar::{FragmentScratch, Remainder, Segments};
use crate::stages::similar_front::Front;
use crate::transfer::ScratchFile;
use crate::{Result, Stage};

/// A source is decoded this often at most. The last time, its features are saved for the rounds that follow.
const MOST_PASSES: u32 = 5;

/// The way from a GPU to the file of features.
pub(super) struct SpoolScratch(HostBuffer);

impl SpoolScratch {
    pub fn new(arena: &mut Arena, stream: &Stream, task: &Task<'_>) -> Self {
        let bytes = (4 * task.geometry.plane()).clamp(1 << 12, 1 << 24);
        Self(arena.host_buffer(if stream.is_host() { 0 } else { bytes as usize }))
    }
}

/// The features, from the input or from a scratch file that has them one channel after another.
struct Spool<'s, 'a, 'f> {
    context: Context<'a>,
    features: &'s mut FeatureFeed<'a, 'f, Levels>,
    folder: &'s Path,
    file: Option<(ScratchFile, Lease<SpoolScratch>)>,
    /// The planes that the file has.
    saved: u32,
}

impl Spool<'_, '_, '_> {
    fn begin_round(&mut self) -> Result<()> {
        let (Context { runtime, stream, task, .. }, image) = (self.context, &mut self.features.feed.image);
        // Windows overlap, which can make one sweep count for two.
        if self.file.is_none() && image.decodes_each_pass() && image.passes()? + 2 > MOST_PASSES {
            let scratch = runtime.lease(|arena| SpoolScratch::new(arena, stream, task))?;
            self.file = Some((ScratchFile::create(self.folder)?, scratch));
        }
        Ok(())
    }

    /// Shows `visit` the features of these planes, each slab with the image's index of its first voxel.
    fn each(&mut self, planes: Range<u32>, mut visit: impl FnMut(u64, Features<f32>) -> Result<()>) -> Result<()> {
        let (Context { stream, task, .. }, slab) = (self.context, self.features.sizes().slab);
        let (bus, split) = (stream.bus(), self.saved.clamp(planes.start, planes.end));
        for planes in slabs(planes.start..split, slab).chain(slabs(split..planes.end, slab)) {
            let (first, is_saved) = (u64::from(planes.start) * task.geometry.plane(), planes.end <= self.saved);
            let features = if is_saved {
                self.features.room(planes.clone())
            } else {
                self.features.bring_and_make(planes.clone())?.features
            };
            if let Some((file, scratch)) = &mut self.file {
                stream.sync()?;
                for (values, channel) in features.values.pieces(features.voxels).zip(0..) {
                    let place = |at: usize| 4 * (channel * task.geometry.voxels() + first) + at as u64;
                    match is_saved {
                        true => bus.pour(values.bytes(), &mut scratch.0, |at, bytes| file.read(place(at), bytes))?,
                        false => bus.drain(values.bytes(), &mut scratch.0, |at, bytes| file.write(place(at), bytes))?,
                    }
                }
                self.saved = self.saved.max(planes.end);
            }
            visit(first, features)?;
        }
        Ok(())
    }

    /// Makes the table of a window's `rows` fragments, which were just counted.
    fn measure(
        &mut self,
        segments: &Segments<'_>,
        (pieces, table): (&PieceScratch, &FragmentScratch),
        owned: Owned,
        rows: usize,
    ) -> Result<Fragments> {
        let (fragments, window) = (segments.list(pieces.ranker, owned, table, rows)?, owned.image_id(0));
        if rows > 0 || self.file.is_some() {
            self.each(owned.area.along(0), |first, features| {
                segments.measure(fragments, (first - window) as usize, features)
            })?;
        }
        Ok(fragments)
    }
}

/// Whether sweeps cost more than the front would, when the last of `rounds` took the waiting voxels from `before` to
/// `waiting`.
fn front_is_due(context: Context<'_>, whole: bool, rounds: u32, [before, waiting]: [u64; 2]) -> bool {
    let Context { runtime, stream, task, .. } = context;
    if let Some(most) = stream.tuning.swept_rounds {
        return rounds >= most;
    }
    // Rough costs, on one scale. By slabs a round finds the pieces again, and the front may have to page.
    let (voxels, threads) = (task.geometry.voxels() as f64, stream.cpu.threads() as f64);
    let round = match (stream.is_host(), whole) {
        (true, true) => 20.0 * voxels / threads,
        (true, false) => 60.0 * voxels / threads,
        (false, true) => 0.004 * voxels + 10_000.0,
        (false, false) => 0.2 * voxels + 30_000.0,
    };
    let paging = if whole || Front::bytes(context) <= runtime.pool.host_room(stream) { 1.0 } else { 6.0 };
    let left = waiting as f64 / before.saturating_sub(waiting).max(WAITING_SAMPLE as u64) as f64;
    // The first rounds are slow to gain ground, so the forecast is trusted only a few times as far as they have come.
    (f64::from(rounds) + left.min(8.0 * f64::from(rounds))) * round >= paging * (5.0 * voxels + 40.0 * waiting as f64)
}

/// Runs the last assignment, and stashes the labels.
pub(super) fn connect<'a>(
    context: Context<'a>,
    windows: &mut Windows<'_, '_>,
    wavefront: &mut Wavefront<'a, '_>,
    folder: &Path,
) -> Result<Provisional> {
    let Context { runtime, stream, task, monitor, .. } = context;
    let (mut segments, pieces, whole) = (Segments::new(context)?, windows.piece_scratch()?, windows.is_whole());
    monitor.expect(if whole { 1 } else { 8 });
    let mut last = None;
    windows.sweep(&pieces, &mut |_, planes, labels| wavefront.label(planes, labels), Afterwards::Stash, |owned| {
        segments.nominate(*last.insert(owned))
    })?;

    let mut stashed = windows.stashed();
    let settled: &mut Load<'_> = &mut |writer, planes, labels| {
        stashed(writer, planes, labels)?;
        if whole { Ok(()) } else { stream.map(Settle(labels)) }
    };
    let mut spool = Spool { context, features: &mut wavefront.features, folder, file: None, saved: 0 };
    // One window's fragments are found and measured once. Otherwise each round does so again, in room for the most.
    let only = last.filter(|_| whole);
    let rows = only.map_or(Ok(windows.labels().len()), |owned| segments.count(pieces.ranker, owned))?;
    let table = runtime.lease(|arena| FragmentScratch::new(arena, task, rows))?;
    let only = only.map(|owned| spool.measure(&segments, (&pieces, &table), owned, rows)).transpose()?;
    let mut waiting = u64::MAX;
    let mut remainder = loop {
        if let Some(fragments) = only {
            segments.join(fragments, false)?;
            monitor.advance(Stage::Connect, 0)?;
        } else {
            spool.begin_round()?;
            windows.sweep(&pieces, settled, Afterwards::Stash, |owned| {
                let rows = segments.count(pieces.ranker, owned)?;
                segments.join(spool.measure(&segments, (&pieces, &table), owned, rows)?, true)
            })?;
        }
        match segments.end_round()? {
            Remainder::Waiting(voxels) if !front_is_due(context, whole, segments.rounds, [waiting, voxels]) => {
                waiting = voxels
            }
            remainder => break remainder,
        }
    };
    drop((table, pieces));

    let mut is_fresh = !whole;
    if let Remainder::Waiting(_) = remainder {
        let (bus, room) = (stream.bus(), runtime.pool.host_room(stream));
        runtime.pool.make_room(stream, room.min(Front::bytes(context)));
        let (mut front, first) =
            (Front::new(context, room, folder)?, |plane: u32| u64::from(plane) * task.geometry.plane());
        windows.scan(settled, 0, Afterwards::Discard, |area, labels| {
            front.take_labels(bus, first(area.origin[0]), labels)
        })?;
        spool.each(task.geometry.planes(), |first, features| front.take_features(bus, first, features))?;
        remainder = front.run(&segments)?;
        let load: &mut Load<'_> = &mut |_, planes, labels| front.give_labels(bus, first(planes.start), labels);
        windows.scan(load, 0, Afterwards::Stash, |_, _| Ok(()))?;
        is_fresh = false;
    }

    let mut numbering = Numbering::default();
    if remainder == Remainder::Stranded {
        let pieces = windows.piece_scratch()?;
        windows.sweep(&pieces, settled, Afterwards::Stash, |owned| {
            pieces.weaken(stream, all_orphans(owned.pieces), true, &mut numbering)?;
            pieces.paint(stream, all_orphans(owned.pieces), CLAIMED, &mut numbering)
        })?;
    } else if is_fresh {
        windows.scan(settled, 0, Afterwards::Stash, |_, _| Ok(()))?;
    }
    Provisional::of_clusters(context, segments.used, numbering.weak)
}
