//! One launch for many frames.
//!
//! The grid's second index is the frame. A kernel's arguments describe the first frame, and each [`Buf`] among them knows
//! how far apart its frames lie. An entry point moves them to its own frame before the body runs, so no body knows of
//! frames. The list below names the buffers that move. The others, and all that is not a buffer, are shared.

use crate::assign::{Assign, Assignment};
use crate::centres::Centres;
use crate::channels::{ConvertChannels, InChannel};
use crate::connect::adopt::{Adopt, AdoptListed, Adoption};
use crate::connect::components::CountSizes;
use crate::connect::flood::Waiting;
use crate::connect::number::{Number, Paint};
use crate::connect::similar::{Choose, Fragments, Mark, Nominate, Point, Visit};
use crate::connect::split::Split;
use crate::connect::tiles::{Tiled, UniteSeams, UniteTiles};
use crate::connect::{List, Owned, Pieces};
use crate::denoise::Denoise;
use crate::features::{Convert, Features, Scaling};
use crate::lattice::LatticeSums;
use crate::metric::Metric;
use crate::ordered::{BoundingBoxes, OrderedUpdate, RunningSums};
use crate::poll::{Poll, Record, Select};
use crate::probe::Contrast;
use crate::pruned::AssignPruned;
use crate::range::{Extremes, FindNoData, Population};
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
use crate::samples::Samples;
use crate::seed::Seed;
use crate::smooth::Smooth;
use crate::update::{Link, MeanColours, Spread, Sums, Update};

/// Arguments that have a part for each frame.
pub trait PerFrame: Copy {
    fn of_frame(self, frame: u32) -> Self;
}

macro_rules! per_frame {
    ($([$($generics:tt)*] $type:ty { $($field:tt),* })*) => {$(
        impl<$($generics)*> PerFrame for $type {
            #[inline(always)]
            fn of_frame(mut self, frame: u32) -> Self {
                $(self.$field = self.$field.of_frame(frame);)*
                self
            }
        }
    )*};
}

per_frame! {
    [] Samples { bytes }
    [] Population { samples }
    [] Extremes { of, found }
    [] FindNoData { of, found }
    [K: PerFrame] InChannel<K> { kernel, of }
    [] Poll { keys }
    [] Record { poll, of }
    [] Select { poll, found }
    [T: Real] Features<T> { values }
    [const LAB: bool] ConvertChannels<LAB> { samples, channels, features }
    [] Denoise { source, target, weights }
    [T: Real] Smooth<T> { source, target }

    [T: Real] Centres<T> { records, colours, heads }
    [] Sums { values }
    [M: Metric] Seed<M> { records }
    [M: Metric] Assignment<M> { centres, features, labels, sums }
    [M: Metric, const C: usize] Assign<M, C> { job }
    [M: Metric, const C: usize, const FLAT: bool] AssignPruned<M, C, FLAT> { job, pruning }
    [] LatticeSums { features, sums }
    [] Update { link, sums }
    [] MeanColours { sums, colours }
    [T: Real] Spread<T> { features, labels, colours, spreads }
    [] BoundingBoxes { labels, boxes }
    [T: Real] OrderedUpdate<T> { clusters, features, centres, running }
    [T: Real] RunningSums<T> { sums, counts }
    [T: Real] Contrast<T> { centres, features, tally }

    [] Pieces { labels, ids }
    [] List { entries, length }
    [] Waiting { list, queues, taken }
    [] Tiled { pieces }
    [] UniteTiles { 0 }
    [] UniteSeams { 0 }
    [] CountSizes { pieces, oversize }
    [] Split { pieces, oversize }
    [] Adoption { pieces }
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
