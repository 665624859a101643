//! One launch for many frames.
//!
//! The grid's second index is the frame. A kernel's arguments describe the first frame, and each `Buf` among them knows
//! how far apart its frames lie. An entry point moves them to its own frame before the body runs, so no body knows of
//! frames. The list below names the buffers that move. The others, and all that is not a buffer, are shared,
//! but for a value that the list takes from a buffer which has one for each frame. See also [`layouts`](crate::layouts).

use crate::assign::{Assign, Assignment};
use crate::centres::Centres;
use crate::channels::{ConvertChannels, InChannel};
use crate::connect::adopt::{Adopt, AdoptListed, Adoption, Close};
use crate::connect::components::CountSizes;
use crate::connect::finish::{Compact, Finish, Islands, MarkUsed, Touch, Weak};
use crate::connect::flood::Waiting;
use crate::connect::number::{Number, Orphans, Paint};
use crate::connect::similar::{Choose, Fragments, Mark, Nominate, Point, Visit};
use crate::connect::split::Split;
use crate::connect::tiles::{Tiled, UniteSeams, UniteTiles};
use crate::connect::{List, Owned, Pieces};
use crate::copy::CopyFrames;
use crate::denoise::Denoise;
use crate::features::{Convert, Features, Scaling};
use crate::lattice::LatticeSums;
use crate::metric::Metric;
use crate::ordered::{BoundingBoxes, OrderedUpdate, RunningSums};
use crate::poll::{Elect, Poll, Record, Select};
use crate::probe::Contrast;
use crate::pruned::AssignPruned;
use crate::range::{Digits, Extremes, FindNoData, MaskNoData, Narrow, Population};
use crate::rank::{Rank, Scan};
use crate::real::Real;
use crate::refine::coarsen::{Absorb, Contract, Edges, Follow, Graph, ListEdges, Plant, Price, Survivors};
use crate::refine::cost::Cost;
use crate::refine::picks::{Decide, Pick, Picks, Unite};
use crate::refine::shift::{Patch, Shift};
use crate::refine::{Shades, Totals};
use crate::regions::Rows;
use crate::regions::by_key::SumByKey;
use crate::regions::by_row::ReduceByRow;
use crate::regions::contact::{FaceCounts, Faces};
use crate::regions::key_set::KeySet;
use crate::samples::{Mask, Samples};
use crate::seed::{Gaps, Seed};
use crate::smooth::Smooth;
use crate::spectra::{AssignSpectra, InStrips};
use crate::update::{Link, MeanColours, MoveColours, Spread, Sums, Update};

/// Arguments that have a part for each frame.
pub trait PerFrame: Copy {
    fn of_frame(self, frame: u32) -> Self;
}

macro_rules! per_frame {
    ($([$($generics:tt)*] $type:ty { $($field:tt),* $(; $value:ident from $values:ident)? })*) => {$(
        impl<$($generics)*> PerFrame for $type {
            #[inline(always)]
            fn of_frame(mut self, frame: u32) -> Self {
                $(self.$field = self.$field.of_frame(frame);)*
                $(self.$value = self.$values.value_of(frame).unwrap_or(self.$value);)?
                self
            }
        }
    )*};
}

per_frame! {
    [] Samples { bytes }
    [] Mask { 0 }
    [] Population { samples, mask }
    [] CopyFrames { source, target, is_chosen }
    [] MaskNoData { samples, given, mask }
    [] Narrow { counts, selection }
    [] Extremes { of, found }
    [] FindNoData { of, found }
    [K: PerFrame] InChannel<K> { kernel, of, inside }
    [] Poll { winners, keys }
    [] Elect { poll, of }
    [] Record { poll, of }
    [] Select { poll, found }
    [T: Real] Features<T> { values }
    [const LAB: bool] ConvertChannels<LAB> { samples, channels, features }
    [] Denoise { source, mask, target, weights }
    [T: Real] Smooth<T> { source, mask, target }

    [T: Real] Centres<T> { records, colours, heads }
    [] Sums { values }
    [M: Metric] Seed<M> { records }
    [M: Metric] Assignment<M> { centres, features, mask, labels, sums }
    [M: Metric, const C: usize] Assign<M, C> { job }
    [M: Metric, const C: usize, const FLAT: bool] AssignPruned<M, C, FLAT> { job, pruning }
    [M: Metric] AssignSpectra<M> { job }
    [K: PerFrame] InStrips<K> { 0 }
    [] MoveColours { sums, colours }
    [] LatticeSums { features, sums }
    [] Update { link, sums }
    [] MeanColours { sums, colours }
    [T: Real] Spread<T> { features, labels, colours, spreads }
    [] BoundingBoxes { labels, boxes }
    [T: Real] OrderedUpdate<T> { clusters, features, centres, running }
    [T: Real] RunningSums<T> { sums, counts }
    [T: Real] Contrast<T> { centres, features, mask, tally; threshold from thresholds }
    [] Gaps { centres, sums }

    [] Pieces { labels, ids, firsts }
    [] List { entries, length }
    [] Waiting { list, queues, taken }
    [] Tiled { pieces }
    [] UniteTiles { 0 }
    [] UniteSeams { 0 }
    [] CountSizes { pieces, oversize; max_size from max_sizes }
    [] Split { pieces, oversize; max_size from max_sizes }
    [] Adoption { pieces, ranks; min_size from min_sizes }
    [] Close { adoption, changed }
    [] Orphans { adoption }
    [] Adopt { adoption, medium, large }
    [] AdoptListed { adoption, waiting }
    [] Owned { pieces }
    [] Fragments { owned, largest, sums, colours }
    [V: PerFrame] Visit<V> { 0 }
    [] Nominate { 0 }
    [] Mark { 0 }
    [] Choose { 0 }
    [] Point { fragments }
    [C: PerFrame, const TAKE: bool] Rank<C, TAKE> { choice, counts }
    [] Scan { counts, total }
    [] Number { adoption, label_count }
    [] Paint { pieces }
    [] MarkUsed { labels, flags }
    [] Compact { 0 }
    [] Weak { parents, joins }
    [] Touch { labels, weak }
    [] Islands { weak; first from firsts }
    [] Finish { labels, ranks, weak }

    [] Rows { of_voxel }
    [] Shades { features }
    [] Totals { words }
    [] ReduceByRow<Shades> { record, rows, table }
    [] Patch { labels, shades }
    [const FLAT: bool] Shift<FLAT> { patch, models, totals }
    [] KeySet { slots, full }
    [] FaceCounts { low, high }
    [] Faces { rows, pairs, counts }
    [] SumByKey<Faces> { terms }
    [] Edges { pairs, contacts }
    [] ListEdges { pairs, contacts, faces, edges }
    [] Graph { totals, edges, orders, parents, firsts, heirs }
    [] Plant { 0 }
    [] Picks { graph, list, counts, round }
    [] Pick { 0 }
    [] Decide { picks }
    [] Unite { picks }
    [] Absorb { 0 }
    [] Contract { graph, slots }
    [] Survivors { graph, numbers, kept }
    [] Follow { 0 }
}

impl PerFrame for Digits {
    #[inline(always)]
    fn of_frame(mut self, frame: u32) -> Self {
        self.of = self.of.of_frame(frame);
        self.counts = self.counts.of_frame(frame);
        if !self.selection.is_empty() {
            self.prefixes = self.selection.of_frame(frame).get_array(0);
        }
        self
    }
}

impl PerFrame for Price {
    #[inline(always)]
    fn of_frame(mut self, frame: u32) -> Self {
        self.graph = self.graph.of_frame(frame);
        if let (Cost::Model { reward, .. }, Some(balance)) = (self.cost, self.balances.value_of(frame)) {
            self.cost = Cost::Model { balance, reward };
        }
        self
    }
}

impl<M: Metric> PerFrame for Link<M> {
    #[inline(always)]
    fn of_frame(self, frame: u32) -> Self {
        let Self { mut metric, colour_weights, centres, spreads } = self;
        if !colour_weights.is_empty() {
            metric = metric.with_colour_weight(colour_weights.of_frame(frame).get(0));
        }
        Self { metric, colour_weights, centres: centres.of_frame(frame), spreads: spreads.of_frame(frame) }
    }
}

impl<S: Scaling, const LAB: bool> PerFrame for Convert<S, LAB> {
    #[inline(always)]
    fn of_frame(self, frame: u32) -> Self {
        let Self { samples, scaling, ranges, features } = self;
        let scaling = if ranges.is_empty() { scaling } else { scaling.with_range(ranges.of_frame(frame).get_array(0)) };
        Self { samples: samples.of_frame(frame), scaling, ranges, features: features.of_frame(frame) }
    }
}
