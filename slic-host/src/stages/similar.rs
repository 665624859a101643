//! The [`similar` merge](slic_kernels::connect::similar) in one block.
//!
//! It needs only the labels within a halo, and the sums of their clusters. It ends where scikit-image's merge does, with
//! each piece kept or pointing at another, so the two share all that follows.

use slic_kernels::Buf;
use slic_kernels::connect::Owned;
use slic_kernels::connect::adopt::Adoption;
use slic_kernels::connect::similar::{
    CarryPlane, Choose, Fragments, LastPlane, Mark, Nominate, Point, SavePlane, Visit,
};
use slic_kernels::update::Sums;

use super::Context;
use crate::Result;
use crate::plan::Plan;
use crate::runtime::{Arena, Lease};

/// How many of each there are.
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    /// Cluster labels, of which the first are the centres'.
    pub clusters: usize,
    pub centres: usize,
    /// The voxels that one window hands to the next: a plane, or none.
    pub carried: usize,
}

impl Counts {
    /// Those of an image that is connected whole, or else in windows.
    pub fn of(Plan { task, layout, .. }: Plan<'_>, is_whole: bool) -> Self {
        let carried = if is_whole { 0 } else { task.geometry.plane() as usize };
        Self { clusters: layout.cluster_labels(), centres: layout.centres, carried }
    }
}

pub(crate) struct SimilarScratch {
    largest: Buf<u64>,
    colours: Buf<f32>,
    saved: Buf<u32>,
    carried: Buf<u32>,
}

impl SimilarScratch {
    pub fn new(arena: &mut Arena, plan: Plan<'_>, counts: Counts) -> Self {
        Self {
            largest: arena.buffer(counts.clusters),
            colours: arena.buffer(counts.centres * plan.task.channels()),
            saved: arena.buffer(counts.carried),
            carried: arena.buffer(counts.carried),
        }
    }
}

pub(crate) struct Similar<'a> {
    context: Context<'a>,
    sums: Sums,
    scratch: Lease<SimilarScratch>,
}

impl<'a> Similar<'a> {
    /// `sums` are those of the last assignment.
    pub fn new(context: Context<'a>, counts: Counts, sums: Sums) -> Result<Self> {
        let scratch = context.runtime.lease(|arena| SimilarScratch::new(arena, context.plan(), counts))?;
        context.stream.fill(scratch.largest, 0)?;
        context.stream.fill(scratch.colours, 0)?;
        Ok(Self { context, sums, scratch })
    }

    /// The last plane that a window settles, if another window follows.
    fn last_plane(&self, Owned { pieces, .. }: Owned) -> Option<LastPlane> {
        let goes_on = !self.scratch.saved.is_empty() && (pieces.end as usize) < pieces.ids.len();
        goes_on.then_some(LastPlane { pieces, saved: self.scratch.saved })
    }

    /// Keeps the cores, and points each open fragment at the piece that it joins.
    pub fn choose(&self, owned: Owned) -> Result<Adoption> {
        let Context { stream, task, .. } = self.context;
        let SimilarScratch { largest, colours, carried, .. } = *self.scratch;
        let fragments = Fragments { owned, largest, sums: self.sums, colours, carried };
        stream.run(Visit(Nominate(fragments)))?;
        stream.run(Visit(Mark(fragments)))?;
        stream.run(Choose(fragments))?;
        if let Some(plane) = self.last_plane(owned) {
            stream.map(SavePlane(plane))?;
        }
        stream.run(Visit(Point { fragments, leaves_orphans: task.has_weak_orphans() }))?;
        Ok(fragments.adoption())
    }

    /// Hands a window's last settled plane to the next window, once it has been painted.
    pub fn carry(&self, owned: Owned) -> Result<()> {
        let Some(plane) = self.last_plane(owned) else { return Ok(()) };
        self.context.stream.map(CarryPlane { plane, carried: self.scratch.carried })
    }
}
