//! Merging regions, against what must hold of any result and against merging one pair at a time.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use slic_host::ndarray::{Array1, Array2, ArrayD, Axis, Dimension, IxDyn, array};
use slic_host::regions::{RegionOptions, Until};
use slic_host::{Element, Engine, ErrorKind};

use crate::regions::{assert_refused, random_image, random_labels};
use crate::support::{Rig, purity};

on_every_device!(
    a_count_is_met_by_regions_that_touch,
    no_pair_is_left_below_the_threshold,
    clear_objects_come_out_whole,
    a_difference_of_exactly_the_threshold_stays,
    a_ramp_does_not_run_together,
    specks_in_a_background_all_merge,
    what_cannot_be_compared_is_refused,
);

/// The pairs of ids that share a face, without the background.
fn touching<A: Copy + Into<u64>>(labels: &ArrayD<A>) -> BTreeSet<[u64; 2]> {
    let lanes = (0..labels.ndim()).flat_map(|axis| labels.lanes(Axis(axis)));
    let pairs = lanes.flat_map(|lane| (1..lane.len()).map(move |at| [lane[at - 1].into(), lane[at].into()]));
    pairs.filter(|&[a, b]| a != b && a.min(b) != 0).map(|[a, b]| [a.min(b), a.max(b)]).collect()
}

/// How many groups the ids fall into, when they are joined by these pairs.
fn groups<'a>(ids: &[u64], pairs: impl Iterator<Item = &'a [u64; 2]>) -> usize {
    let mut group = BTreeMap::from_iter(ids.iter().map(|&id| (id, id)));
    for [a, b] in pairs {
        let (kept, gone) = (group[a], group[b]);
        group.values_mut().filter(|group| **group == gone).for_each(|group| *group = kept);
    }
    BTreeSet::from_iter(group.into_values()).len()
}

/// Coarsens, and checks what holds for any goal: the labels follow the map, which is in order, joins only what touches,
/// and is the CPU's.
#[track_caller]
fn coarsen<A: Element>(engine: &mut Engine, labels: &ArrayD<u64>, image: &ArrayD<A>, until: Until) -> ArrayD<u32> {
    let mut regions = engine.regions(labels, &RegionOptions::new()).unwrap();
    let (merged, coarsening) = regions.coarsen(image, until).unwrap();
    let new_id = |id: u64| regions.row_of(id).map_or(0, |row| coarsening.new_ids()[row]);
    assert_eq!(merged, labels.mapv(new_id));
    let count = coarsening.new_ids().fold(0, |most, &id| {
        assert!((1..=most + 1).contains(&id));
        most.max(id)
    });
    assert_eq!(coarsening.counts(), array![count]);
    let inner = touching(labels);
    assert_eq!(groups(&regions.ids().to_vec(), inner.iter().filter(|&&[a, b]| new_id(a) == new_id(b))), count as usize);
    let mut cpu = Rig::Cpu.builder().threads(1).build().unwrap();
    assert_eq!(cpu.regions(labels, &RegionOptions::new()).unwrap().coarsening(image, until).unwrap(), coarsening);
    merged
}

fn count_of(labels: &ArrayD<u32>) -> usize {
    *labels.iter().max().unwrap() as usize
}

fn a_count_is_met_by_regions_that_touch(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(60) {
        let rng = &mut Rng::with_seed(seed);
        let (labels, levels) = (random_labels(rng), *rng.choice(&[1.0, 3.0, 1e30]).unwrap());
        let image = random_image(rng, labels.shape(), |rng| (rng.f32() * levels).floor());
        let ids = Vec::from_iter(BTreeSet::from_iter(labels.iter().copied().filter(|&id| id != 0)));
        let (islands, wanted) = (groups(&ids, touching(&labels).iter()), rng.usize(1..ids.len() + 3));
        let merged = coarsen(&mut engine, &labels, &image, Until::Count(wanted));
        assert_eq!(count_of(&merged), wanted.clamp(islands, ids.len()), "seed {seed}");
    }
}

fn no_pair_is_left_below_the_threshold(rig: Rig) {
    let (mut engine, mut between) = (rig.engine(), 0);
    for seed in rig.seeds(60) {
        let rng = &mut Rng::with_seed(seed);
        let (labels, threshold) = (random_labels(rng), 30.0 * rng.f64());
        let image = random_image(rng, labels.shape(), |rng| rng.i8(..));
        let merged = coarsen(&mut engine, &labels, &image, Until::Threshold(threshold));
        let means = engine.regions(&merged, &RegionOptions::new()).unwrap().pool(&image).unwrap();
        for [a, b] in touching(&merged).into_iter().map(|pair| pair.map(|id| means.row(id as usize - 1))) {
            assert!((&a - &b).pow2().sum().sqrt() >= threshold * (1.0 - 1e-12), "seed {seed}");
        }
        between += u64::from(!touching(&merged).is_empty() && touching(&merged).len() < touching(&labels).len());
        // A power of two changes no digit, and floats take another path to their sums.
        let tiny = image.mapv(|value| f64::from(value) * 2f64.powi(-600));
        let floats = coarsen(&mut engine, &labels, &tiny, Until::Threshold(threshold * 2f64.powi(-600)));
        assert!(purity(floats.view(), merged.view()) > 0.9, "seed {seed}");
    }
    assert!(between > rig.seeds(60).end / 2, "only {between} cases merged some pairs and not all");
}

fn clear_objects_come_out_whole(rig: Rig) {
    let (mut engine, rng) = (rig.engine(), &mut Rng::with_seed(0));
    for shape in [&[48, 60][..], &[12, 18, 24]] {
        let cell = |at: &IxDyn, edge: usize| at.slice().iter().fold(0, |cell, at| cell * 100 + at / edge) as u64;
        let [labels, objects] = [2, 6].map(|edge| ArrayD::from_shape_fn(shape, |at| 1 + cell(&at, edge)));
        let parity = |at: IxDyn| at.slice().iter().map(|at| at / 6).sum::<usize>() as u16 % 2;
        let image = ArrayD::from_shape_fn(shape, |at| 40_000 + 500 * parity(at) + rng.u16(..100));
        let expected = engine.regions(&objects, &RegionOptions::new()).unwrap().relabel(1).unwrap();
        for until in [Until::Threshold(250.0), Until::Count(count_of(&expected))] {
            assert_eq!(coarsen(&mut engine, &labels, &image, until), expected, "{until:?}");
        }
    }
}

fn a_difference_of_exactly_the_threshold_stays(rig: Rig) {
    let mut engine = rig.engine();
    // In floating point, 49 times its reciprocal is not 1.
    for size in [1, 3, 49, 107] {
        let labels = ArrayD::from_shape_fn(&[1, 2 * size][..], |at| 1 + (at[1] / size) as u64);
        let image = ArrayD::from_shape_fn(&[1, 2 * size, 2][..], |at| 7 + (at[1] / size * (3 + at[2])) as u8);
        for (threshold, count) in [(0.0, 2), (5.0, 2), (5f64.next_up(), 1), (f64::INFINITY, 1)] {
            assert_eq!(count_of(&coarsen(&mut engine, &labels, &image, Until::Threshold(threshold))), count);
            let floats = image.mapv(f32::from);
            assert_eq!(count_of(&coarsen(&mut engine, &labels, &floats, Until::Threshold(threshold))), count);
        }
    }
}

/// Each region is nearest to the one before it, so their picks make one long chain.
fn a_ramp_does_not_run_together(rig: Rig) {
    let (mut engine, labels) = (rig.engine(), ArrayD::from_shape_fn(&[1, 600][..], |at| 1 + at[1] as u64));
    let image = labels.mapv(|id| id as f64 + (id * id) as f64 * 1e-5);
    // Merged one pair at a time, runs of 8 are left: those of 4 are under 5 apart.
    for until in [Until::Threshold(5.0), Until::Count(75)] {
        let merged = coarsen(&mut engine, &labels, &image, until);
        let longest = merged.as_slice().unwrap().chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap();
        assert!(longest <= 16, "{until:?} made a run of {longest}");
    }
}

/// Every speck picks the background, which can return only one pick a round.
fn specks_in_a_background_all_merge(rig: Rig) {
    let (side, rng) = (if rig.is_slow() { 60 } else { 1000 }, &mut Rng::with_seed(1));
    let labels = Array2::from_shape_fn((side, side), |(y, x)| 1 + (y % 2 * (x % 2) * (y * side + x)) as u32);
    let (mut engine, image) = (rig.engine(), labels.mapv(|id| if id == 1 { 0 } else { rng.u8(..) }));
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    for until in [Until::Count(1), Until::Threshold(256.0)] {
        assert_eq!(regions.coarsening(&image, until).unwrap().new_ids(), Array1::<u32>::ones(1 + side * side / 4));
    }
}

fn what_cannot_be_compared_is_refused(rig: Rig) {
    use ErrorKind::{InvalidInput, InvalidOption};
    let (mut engine, labels) = (rig.engine(), array![[4u8, 5, 6, 0]]);
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    assert_refused(regions.coarsen(&labels, Until::Count(0)), InvalidOption, "count is 0");
    assert_refused(regions.coarsen(&labels, Until::Threshold(-1.0)), InvalidOption, "threshold is -1");
    assert_refused(regions.coarsen(&labels, Until::Threshold(f64::NAN)), InvalidOption, "threshold is NaN");
    assert_refused(regions.coarsen(labels.t(), Until::Count(1)), InvalidInput, "shape [4, 1]");
    assert_refused(regions.coarsen(&array![[0.0, f32::NAN, 0.0, 0.0]], Until::Count(1)), InvalidInput, "region 5");
    assert_refused(
        regions.coarsen(&array![[0.0, 1.0, -3e38f32, 0.0]], Until::Threshold(0.5)),
        InvalidOption,
        "outliers",
    );
    let extremes = array![[f64::MIN, f64::MAX, 0.9 * f64::MAX, f64::NAN]];
    for until in [Until::Count(2), Until::Threshold(f64::MAX)] {
        assert_eq!(regions.coarsen(&extremes, until).unwrap().0, array![[1, 2, 2, 0]].into_dyn());
    }
}
