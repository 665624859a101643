//! Region tables, graphs, histograms and painting, against plain loops.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::io;
use std::ops::Range;

use fastrand::Rng;
use slic_host::half::f16;
use slic_host::internals::{Tune, vector_levels};
use slic_host::ndarray::{Array1, Array2, Array3, ArrayD, Axis, Dimension, IxDyn, array, s};
use slic_host::regions::{RegionOptions, Until};
use slic_host::{DType, Element, Engine, ErrorKind, Input, Options, Result, SlabSource};

use crate::support::{Rig, patches};

on_every_device!(
    shapes_and_axes_match_plain_sums,
    surfaces_match_a_plain_count,
    adjacency_matches_a_plain_count,
    a_hub_and_noise_keep_their_edges_sorted,
    contrasts_match_plain_distances,
    extremes_stay_on_their_edges,
    another_graph_is_refused,
    intensities_match_in_every_type,
    offsets_and_outliers_cost_no_accuracy,
    nan_and_infinity_stay_in_their_region,
    histograms_match_the_arctangent,
    gradients_on_a_bin_edge_go_to_the_later_bin,
    the_majority_is_the_commonest_scribble,
    results_have_the_same_bits_everywhere,
    ids_may_be_huge_and_of_any_type,
    painting_and_relabelling_follow_the_rows,
    every_origin_and_layout_gives_the_same_table,
    a_segmentation_can_stay_on_the_device,
    detached_regions_leave_the_engine_free,
    background_alone_gives_empty_results,
    bad_input_is_refused,
);

/// Ragged patches with sparse ids, some of them 0, in a shape around the tiles' and the stretches' sizes.
pub fn random_labels(rng: &mut Rng) -> ArrayD<u64> {
    let shape = match rng.u8(..8) {
        0 => vec![rng.usize(1..4), rng.usize(500..1100)],
        1 => (0..3).map(|_| *rng.choice(&[1, 2, 3, 35]).unwrap()).collect(),
        2..5 => vec![rng.usize(1..70), rng.usize(1..50)],
        _ => vec![rng.usize(3..12), rng.usize(3..36), rng.usize(3..20)],
    };
    labels_of_shape(rng, &shape)
}

pub fn labels_of_shape(rng: &mut Rng, shape: &[usize]) -> ArrayD<u64> {
    let (noise, stride) = (rng.u8(..3), *rng.choice(&[1, 832_040, 1 << 56]).unwrap());
    let patches = patches(rng, &[shape, &[1]].concat(), noise).into_shape_with_order(shape).unwrap();
    patches.mapv(|patch| u64::from(patch.saturating_sub(30) / 2) * stride)
}

pub fn random_image<A>(rng: &mut Rng, shape: &[usize], mut sample: impl FnMut(&mut Rng) -> A) -> ArrayD<A> {
    let channels = *rng.choice(&[1, 1, 2, 3]).unwrap();
    ArrayD::from_shape_simple_fn([shape, &[channels]].concat(), || sample(rng))
}

fn random_spacing(rng: &mut Rng, axes: usize) -> Vec<f64> {
    (0..axes).map(|_| *rng.choice(&[1.0, 0.5, 3.0]).unwrap()).collect()
}

/// The positions of the voxels of each region but 0.
fn members(labels: &ArrayD<u64>) -> BTreeMap<u64, Vec<Vec<usize>>> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for (at, &id) in labels.indexed_iter().filter(|&(_, &id)| id != 0) {
        members.entry(id).or_default().push(at.slice().to_vec());
    }
    members
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found:e} is not within {tolerance:e} of {expected:e}");
}

fn shapes_and_axes_match_plain_sums(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(60) {
        let rng = &mut Rng::with_seed(seed);
        let labels = random_labels(rng);
        let (axes, spacing, members) = (labels.ndim(), random_spacing(rng, labels.ndim()), members(&labels));
        let mut regions = engine.regions(&labels, &RegionOptions::new().spacing(spacing.clone())).unwrap();
        let (shapes, principal) = (regions.shapes().unwrap(), regions.principal_axes().unwrap());
        assert!(regions.ids().iter().eq(members.keys()));
        for (row, points) in members.values().enumerate() {
            assert_eq!(shapes.sizes()[row], points.len() as u64);
            assert_eq!(shapes.areas()[row], points.len() as f64 * spacing.iter().product::<f64>());
            let along = |axis: usize| points.iter().map(move |point| point[axis]);
            let centroid: Vec<_> = (0..axes).map(|a| mean(along(a).map(|at| at as f64)) * spacing[a]).collect();
            assert_eq!(shapes.centroids().row(row).to_vec(), centroid);
            for a in 0..axes {
                assert_eq!(shapes.bounding_boxes()[[row, a]] as usize, along(a).min().unwrap());
                assert_eq!(shapes.bounding_boxes()[[row, axes + a]] as usize, along(a).max().unwrap() + 1);
            }
            let (lengths, directions) = (principal.lengths(), principal.directions());
            let (lengths, directions) = (lengths.row(row), directions.index_axis(Axis(0), row));
            assert!(lengths.iter().rev().is_sorted());
            let variances = lengths.mapv(|length| length * length / if axes == 2 { 16.0 } else { 20.0 });
            let rebuilt = directions.t().dot(&Array2::from_diag(&variances)).dot(&directions);
            for ((a, b), &found) in rebuilt.indexed_iter() {
                let offset = |point: &[usize], axis: usize| point[axis] as f64 * spacing[axis] - centroid[axis];
                let covariance = mean(points.iter().map(|point| offset(point, a) * offset(point, b)));
                assert_near(found, covariance, 1e-11 * (1.0 + variances[0]));
                assert_near(directions.row(a).dot(&directions.row(b)), f64::from(a == b), 1e-12);
            }
        }
    }
}

#[test]
fn moments_survive_sums_that_wrap() {
    let mut labels = Array2::<u8>::zeros((1, 9_000_000));
    labels.slice_mut(s![.., 8_000_000..]).fill(1);
    labels.slice_mut(s![.., ..8_000_000]).fill(2);
    let principal = Rig::Cpu.engine().regions(&labels, &RegionOptions::new()).unwrap().principal_axes().unwrap();
    assert_near(principal.lengths()[[0, 0]], 4.0 * ((1e12 - 1.0) / 12.0f64).sqrt(), 1e-8);
    assert!(principal.lengths()[[1, 0]].is_nan());
}

fn surfaces_match_a_plain_count(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(40) {
        let rng = &mut Rng::with_seed(seed);
        let labels = random_labels(rng);
        let spacing = random_spacing(rng, labels.ndim());
        let mut regions = engine.regions(&labels, &RegionOptions::new().spacing(spacing.clone())).unwrap();
        let mut faces = Array2::<u64>::zeros((regions.len(), labels.ndim()));
        for axis in 0..labels.ndim() {
            for lane in labels.lanes(Axis(axis)) {
                let between_edges = [&[0], &lane.to_vec()[..], &[0]].concat();
                let beside_a_face = between_edges.windows(2).filter(|pair| pair[0] != pair[1]).flatten();
                beside_a_face.filter_map(|&id| regions.row_of(id)).for_each(|row| faces[[row, axis]] += 1);
            }
        }
        let found = regions.surfaces().unwrap();
        assert_eq!(found.faces(), faces);
        let face_areas = Array1::from_iter(spacing.iter().map(|length| spacing.iter().product::<f64>() / length));
        assert_eq!(found.areas(), faces.mapv(|count| count as f64).dot(&face_areas));
    }
}

#[track_caller]
fn check_adjacency(engine: &mut Engine, labels: &ArrayD<u64>, spacing: &[f64]) {
    let mut expected = BTreeMap::new();
    for (axis, length) in spacing.iter().enumerate() {
        for lane in labels.lanes(Axis(axis)) {
            for (&a, &b) in lane.iter().zip(lane.iter().skip(1)).filter(|&(&a, &b)| a != b && a.min(b) != 0) {
                *expected.entry([a.min(b), a.max(b)]).or_insert(0.0) += spacing.iter().product::<f64>() / length;
            }
        }
    }
    let mut regions = engine.regions(labels, &RegionOptions::new().spacing(spacing)).unwrap();
    let graph = regions.adjacency().unwrap();
    let edges = graph.edges().mapv(|row| regions.ids()[row as usize]);
    let found: Vec<_> = edges.outer_iter().map(|edge| [edge[0], edge[1]]).zip(graph.contacts().to_vec()).collect();
    assert_eq!(found, Vec::from_iter(expected));
}

fn adjacency_matches_a_plain_count(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(60) {
        let rng = &mut Rng::with_seed(seed);
        let labels = random_labels(rng);
        check_adjacency(&mut engine, &labels, &random_spacing(rng, labels.ndim()));
    }
}

fn a_hub_and_noise_keep_their_edges_sorted(rig: Rig) {
    let rng = &mut Rng::with_seed(1);
    let hub = ArrayD::from_shape_fn(IxDyn(&[40, 50]), |at| if at[0] % 2 == 0 { 5 } else { rng.u64(1..1 << 40) });
    check_adjacency(&mut rig.engine(), &hub, &[1.0, 2.0]);
    // There are far more pairs than the first set has room for.
    let noise = ArrayD::from_shape_simple_fn(IxDyn(&[12, 16, 20]), || rng.u64(..200));
    check_adjacency(&mut rig.engine(), &noise, &[1.0, 2.0, 4.0]);
}

#[track_caller]
fn check_contrasts<A: Element + Into<f64>>(engine: &mut Engine, labels: &ArrayD<u64>, image: &ArrayD<A>) {
    let colour = |at: &[usize]| -> Array1<f64> {
        at.iter().fold(image.view(), |rest, &i| rest.index_axis_move(Axis(0), i)).iter().map(|&v| v.into()).collect()
    };
    let distance = |gaps: Array1<f64>| gaps.fold(0.0, |length: f64, &gap| length.hypot(gap));
    let (members, mut faces) = (members(labels), BTreeMap::<_, Vec<_>>::new());
    for (&id, here) in members.iter().flat_map(|(id, points)| points.iter().map(move |point| (id, point))) {
        for axis in 0..labels.ndim() {
            let mut there = here.clone();
            there[axis] += 1;
            if let Some(&other) = labels.get(&there[..]).filter(|&&other| other != id && other != 0) {
                faces.entry([id.min(other), id.max(other)]).or_default().push(distance(colour(here) - colour(&there)));
            }
        }
    }
    let mut regions = engine.regions(labels, &RegionOptions::new().spacing(0.3)).unwrap();
    let (graph, means) = (regions.adjacency().unwrap(), regions.pool(image).unwrap());
    let found = regions.contrasts(&graph, image).unwrap();
    assert_eq!((found.colour_differences().len(), found.boundary_contrasts().len()), (faces.len(), faces.len()));
    for (edge, (ids, faces)) in faces.into_iter().enumerate() {
        let [a, b] = ids.map(|id| means.row(regions.row_of(id).unwrap()));
        let (difference, widest) = (distance(&a - &b), faces.iter().copied().fold(0.0, f64::max));
        assert_near(found.colour_differences()[edge], difference, 1e-15 * difference);
        // Integers of up to 16 bits are rounded to a share of their type's range.
        let unit = if size_of::<A>() <= 2 { 256f64.powi(size_of::<A>() as i32) } else { widest };
        assert_near(found.boundary_contrasts()[edge], mean(faces.into_iter()), 1e-13 * unit);
    }
}

fn contrasts_match_plain_distances(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(30) {
        let rng = &mut Rng::with_seed(seed);
        let labels = random_labels(rng);
        let shape = labels.shape();
        check_contrasts(&mut engine, &labels, &random_image(rng, shape, |rng| rng.u8(..)));
        check_contrasts(&mut engine, &labels, &random_image(rng, shape, |rng| rng.i16(..)));
        check_contrasts(&mut engine, &labels, &random_image(rng, shape, |rng| rng.i32(..)));
        check_contrasts(&mut engine, &labels, &random_image(rng, shape, |rng| 1e4 + rng.f32()));
        check_contrasts(&mut engine, &labels, &random_image(rng, shape, |rng| 10f64.powi(rng.i32(-280..300))));
    }
}

fn extremes_stay_on_their_edges(rig: Rig) {
    let (nan, inf, mut engine) = (f64::NAN, f64::INFINITY, rig.engine());
    let labels = array![[1u8, 1, 2, 3, 4, 5, 6, 7, 0, 8, 9]];
    let image = array![[nan, 1.0, 3.0, -nan, inf, inf, 1e300, 0.0, nan, 0.0, 1e-280]];
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    let graph = regions.adjacency().unwrap();
    let found = regions.contrasts(&graph, &image).unwrap();
    let bits = |values: &[f64]| Vec::from_iter(values.iter().map(|value| value.to_bits()));
    assert_eq!(bits(&found.colour_differences().to_vec()), bits(&[nan, nan, nan, nan, inf, 1e300, 1e-280]));
    let contrasts = found.boundary_contrasts().to_vec();
    assert_eq!(bits(&contrasts[..5]), bits(&[2.0, nan, nan, nan, inf]));
    assert_near(contrasts[5], 1e300, 1e285);
    assert_near(contrasts[6], 1e-280, 1e-295);
    // These are all one number as an `f64`.
    let huge = Array2::from_shape_fn(labels.dim(), |(_, x)| u64::MAX - x as u64);
    assert_eq!(regions.contrasts(&graph, &huge).unwrap().boundary_contrasts(), Array1::<f64>::ones(7));
}

fn another_graph_is_refused(rig: Rig) {
    let (mut engine, options, labels) = (rig.engine(), RegionOptions::new(), array![[1u8, 2, 3, 3]]);
    for other in [array![[1u8, 3, 2]], array![[1, 2]], array![[1, 2, 3, 1]], array![[1, 2, 3, 4]], array![[1]]] {
        let graph = engine.regions(&other, &options).unwrap().adjacency().unwrap();
        let mut regions = engine.regions(&labels, &options).unwrap();
        assert_refused(regions.contrasts(&graph, &labels), ErrorKind::InvalidInput, "not that of these regions");
        let own = regions.adjacency().unwrap();
        assert_eq!(regions.contrasts(&own, &labels).unwrap().colour_differences(), array![1.0, 1.0]);
    }
}

#[track_caller]
fn check_intensities<A: Element>(engine: &mut Engine, labels: &ArrayD<u64>, image: &ArrayD<A>, real: fn(A) -> f64) {
    let mut regions = engine.regions(labels, &RegionOptions::new()).unwrap();
    let found = regions.intensities(image).unwrap();
    assert_eq!(regions.pool(image).unwrap(), found.mean());
    for (row, points) in members(labels).values().enumerate() {
        for (channel, plane) in image.axis_iter(Axis(labels.ndim())).enumerate() {
            let (cell, values) = ([row, channel], points.iter().map(|point| real(plane[&point[..]])));
            let least = values.clone().fold(f64::INFINITY, f64::min);
            let greatest = values.clone().fold(f64::NEG_INFINITY, f64::max);
            assert_eq!((found.min()[cell], found.max()[cell]), (least, greatest));
            // In units of half the range, so that the reference neither cancels nor overflows.
            let unit = (greatest / 2.0 - least / 2.0).max(f64::MIN_POSITIVE);
            let shares = values.map(|value| (value / 2.0 - least / 2.0) / unit * 2.0);
            let share = mean(shares.clone());
            let (middle, deviation) =
                (least / 2.0 + share / 2.0 * unit, mean(shares.map(|s| (s - share).powi(2))).sqrt());
            assert_near(found.mean()[cell] / 2.0, middle, 1e-13 * unit + 1e-15 * middle.abs());
            assert_near(found.std()[cell], deviation * unit, 1e-13 * unit);
        }
    }
}

fn intensities_match_in_every_type(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(5) {
        let rng = &mut Rng::with_seed(seed);
        macro_rules! check {
            ($($sample:expr => $real:expr;)*) => {$(
                let labels = random_labels(rng);
                check_intensities(&mut engine, &labels, &random_image(rng, labels.shape(), $sample), $real);
            )*};
        }
        check! {
            |rng| rng.bool() => f64::from;
            |rng| rng.u8(..) => f64::from;
            |rng| rng.i8(..) => f64::from;
            |rng| rng.u16(..) => f64::from;
            |rng| rng.i16(..) => f64::from;
            |rng| rng.u32(..) => f64::from;
            |rng| rng.i32(..) => f64::from;
            |rng| rng.u64(..) << 11 => |value| value as f64;
            |rng| rng.i64(..) << 11 => |value| value as f64;
            |rng| f16::from_f32(rng.f32() * 200.0 - 100.0) => f64::from;
            |rng| rng.f32() - 0.5 => f64::from;
            |rng| rng.f64() * 1e-30 => f64::from;
        }
    }
}

fn offsets_and_outliers_cost_no_accuracy(rig: Rig) {
    let (rng, mut engine) = (&mut Rng::with_seed(2), rig.engine());
    let labels = labels_of_shape(rng, &[6, 14, 20]);
    let by_region = |sample: &mut dyn FnMut(u64) -> f64| labels.mapv(sample).insert_axis(Axis(3));
    let images = [
        by_region(&mut |_| 1e9 + 1e-4 * rng.f64()),
        by_region(&mut |id| rng.f64() * 10f64.powi(Rng::with_seed(id).i32(-280..300))),
        by_region(&mut |_| (rng.f64() * 2.0 - 1.0) * f64::MAX),
        by_region(&mut |id| id as f64 * -0.1),
    ];
    images.iter().for_each(|image| check_intensities(&mut engine, &labels, image, f64::from));

    let mut regions = engine.regions(&array![[1u8, 1]], &RegionOptions::new()).unwrap();
    assert_eq!(regions.intensities(&array![[i64::MIN, i64::MIN + 2]]).unwrap().std(), array![[1.0]]);
}

fn nan_and_infinity_stay_in_their_region(rig: Rig) {
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    let labels = array![[0u8, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 6]];
    let image = array![[nan, 1.0, nan, -nan, 1.0, 1.0, inf, -inf, inf, -inf, -inf, 1.0, 3.0, 2.0]];
    let mut engine = rig.engine();
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    let found = regions.intensities(&image).unwrap();
    let columns =
        [found.mean(), found.std(), found.min(), found.max(), found.sum()].map(|column| column.column(0).to_vec());
    let expected = [
        [nan, nan, inf, nan, -inf, 2.0],
        [nan, nan, nan, nan, nan, (2.0f64 / 3.0).sqrt()],
        [nan, nan, 1.0, -inf, -inf, 1.0],
        [nan, nan, inf, inf, -inf, 3.0],
        [nan, nan, inf, nan, -inf, 6.0],
    ];
    assert_eq!(format!("{columns:?}"), format!("{expected:?}"));
    assert_eq!(regions.gradient_histograms(&image, 2).unwrap().slice(s![4.., ..]), array![[0.0, 0.0], [4.0, 4.0]]);
}

#[track_caller]
fn check_histograms<A: Element + Into<f64>>(engine: &mut Engine, labels: &ArrayD<u64>, image: &ArrayD<A>, bins: usize) {
    let found = engine.regions(labels, &RegionOptions::new()).unwrap().gradient_histograms(image, bins).unwrap();
    let (y, x) = (labels.ndim() - 2, labels.ndim() - 1);
    for (row, points) in members(labels).values().enumerate() {
        let mut expected = vec![0.0; bins];
        for point in points {
            let mut best = [0.0f64; 2];
            for plane in image.axis_iter(Axis(labels.ndim())) {
                let mut gradient = [0.0f64; 2];
                for (down, across) in (-1..=1isize).flat_map(|down| (-1..=1isize).map(move |across| (down, across))) {
                    let mut at = point.clone();
                    at[y] = at[y].saturating_add_signed(down).min(labels.shape()[y] - 1);
                    at[x] = at[x].saturating_add_signed(across).min(labels.shape()[x] - 1);
                    gradient[0] += (across * (2 - down.abs())) as f64 * plane[&at[..]].into();
                    gradient[1] += (down * (2 - across.abs())) as f64 * plane[&at[..]].into();
                }
                let power = |[x, y]: [f64; 2]| x * x + y * y;
                best = if power(gradient) > power(best) { gradient } else { best };
            }
            // The nudge keeps an angle that is exactly on a bin's edge from being rounded below it.
            let turns = (best[1].atan2(best[0]) / TAU).rem_euclid(1.0) + 1e-14;
            expected[(turns * bins as f64) as usize] += best[0].hypot(best[1]);
        }
        let total: f64 = expected.iter().sum();
        found.row(row).iter().zip(expected).for_each(|(&found, expected)| assert_near(found, expected, 1e-10 * total));
    }
}

fn histograms_match_the_arctangent(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(30) {
        let rng = &mut Rng::with_seed(seed);
        let (labels, bins) = (random_labels(rng), *rng.choice(&[1, 4, 7, 8, 9, 16, 67, 360]).unwrap());
        let shape = labels.shape();
        check_histograms(&mut engine, &labels, &random_image(rng, shape, |rng| rng.u8(..4)), bins);
        check_histograms(&mut engine, &labels, &random_image(rng, shape, |rng| rng.i16(..)), bins);
        // Each slice has a scale of its own.
        let mut floats = random_image(rng, shape, |rng| rng.i16(..) as f32);
        if labels.ndim() == 3 {
            floats.outer_iter_mut().for_each(|mut slice| slice *= 2f32.powi(rng.i32(-100..100)));
        }
        check_histograms(&mut engine, &labels, &floats, bins);
    }
}

fn gradients_on_a_bin_edge_go_to_the_later_bin(rig: Rig) {
    let (mut labels, mut engine) = (Array2::<u8>::zeros((3, 3)), rig.engine());
    labels[[1, 1]] = 1;
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    let directions = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)];
    for (eighth, (across, down)) in directions.into_iter().enumerate() {
        let ramp = Array2::from_shape_fn((3, 3), |(y, x)| across * x as i32 + down * y as i32);
        let histogram = regions.gradient_histograms(&ramp, 24).unwrap();
        assert_near(histogram[[0, 3 * eighth]], 8.0 * f64::from(across).hypot(down.into()), 1e-12);
    }
}

#[track_caller]
fn check_majority<A: Element>(engine: &mut Engine, labels: &ArrayD<u64>, scribbles: &ArrayD<i64>, cast: fn(i64) -> A) {
    let found = engine.regions(labels, &RegionOptions::new()).unwrap().majority(&scribbles.mapv(cast)).unwrap();
    for (row, points) in members(labels).values().enumerate() {
        let mut counts = BTreeMap::<_, usize>::new();
        let values = points.iter().map(|point| scribbles[&point[..]]);
        values.filter(|&value| value != 0).for_each(|value| *counts.entry(value).or_default() += 1);
        let (value, count) = counts.into_iter().rev().max_by_key(|&(_, count)| count).unwrap_or((0, 0));
        assert_eq!((found.values()[row], found.shares()[row]), (value, count as f64 / points.len() as f64));
    }
}

fn the_majority_is_the_commonest_scribble(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(20) {
        let rng = &mut Rng::with_seed(seed);
        let (labels, rarity) = (random_labels(rng), *rng.choice(&[1, 2, 30]).unwrap());
        let mut draw =
            |values: &[i64]| labels.mapv(|_| *rng.choice(values).unwrap() * i64::from(rng.u8(..rarity) == 0));
        check_majority(&mut engine, &labels, &draw(&[1, 2, 255]), |value| value as u8);
        check_majority(&mut engine, &labels, &draw(&[-1, 1, 3]), |value| value as f32);
        check_majority(&mut engine, &labels, &draw(&[i32::MIN.into(), u32::MAX.into()]), |value| value);
        // There are far more values than the first set has room for.
        check_majority(&mut engine, &labels, &draw(&Vec::from_iter(0..5000)), |value| value as u16);
    }
}

/// The bits of every result, for an image of integers and one of floats.
fn fingerprint(mut engine: Engine, labels: &ArrayD<u64>, images: [Input<'_>; 6]) -> Vec<u64> {
    let mut regions = engine.regions(labels, &RegionOptions::new().spacing([0.3, 1.1, 0.7])).unwrap();
    let (shapes, graph) = (regions.shapes().unwrap(), regions.adjacency().unwrap());
    let (axes, mut reals) = (regions.principal_axes().unwrap(), Vec::<f64>::new());
    reals.extend(shapes.areas().iter().chain(shapes.centroids()).chain(graph.contacts()));
    reals.extend(axes.lengths().iter().chain(axes.directions()));
    reals.extend(shapes.bounding_boxes().iter().chain(graph.edges()).map(|&index| f64::from(index)));
    for (place, image) in images.into_iter().enumerate() {
        if place >= 4 {
            let found = regions.contrasts(&graph, image).unwrap();
            reals.extend(found.colour_differences().iter().chain(found.boundary_contrasts()));
        } else if place % 2 == 0 {
            let found = regions.intensities(image).unwrap();
            reals.extend([found.mean(), found.std(), found.min(), found.max()].into_iter().flatten());
        } else {
            reals.extend(regions.gradient_histograms(image, 9).unwrap());
        }
    }
    reals.into_iter().map(f64::to_bits).collect()
}

fn results_have_the_same_bits_everywhere(rig: Rig) {
    let rng = &mut Rng::with_seed(3);
    let shape = if rig.is_slow() { [5, 20, 30] } else { [40, 70, 90] };
    // Off the pretend GPU, there are more regions than a worker's caches hold.
    let mut labels = labels_of_shape(rng, &shape);
    labels.indexed_iter_mut().for_each(|(at, id)| *id *= 1 + (at[0] * shape[1] + at[1]) as u64 / 8);
    let integers = random_image(rng, &shape, |rng| rng.u16(..));
    let floats = random_image(rng, &shape, |rng| f64::from_bits(rng.u64(..)).clamp(-1e300, 1e300).cbrt() + rng.f64());
    let of = |engine| {
        let (integers, floats) = (|| Input::from(&integers), || Input::from(&floats));
        fingerprint(engine, &labels, [integers(), integers(), floats(), floats(), integers(), floats()])
    };
    let expected = of(Rig::Cpu.builder().threads(1).build().unwrap());
    let builders = match rig {
        Rig::Cpu => vector_levels().into_iter().map(|level| rig.builder().threads(3).vector_level(level)).collect(),
        _ => vec![rig.builder(), rig.builder().warps_per_block(1).oldest_kernels()],
    };
    builders.into_iter().for_each(|builder| assert!(of(builder.build().unwrap()) == expected));
}

fn ids_may_be_huge_and_of_any_type(rig: Rig) {
    let (mut engine, all) = (rig.engine(), RegionOptions::new().no_background());
    let huge = array![[u64::MAX, 0, 1 << 63], [u64::MAX - 1, 0, u64::MAX]];
    let mut regions = engine.regions(&huge, &all).unwrap();
    assert_eq!(regions.ids(), array![0, 1 << 63, u64::MAX - 1, u64::MAX]);
    assert_eq!(regions.shapes().unwrap().sizes(), array![2, 1, 1, 2]);
    assert_eq!((regions.row_of(u64::MAX), regions.row_of(5)), (Some(3), None));
    assert!(regions.engine().memory_held() < 1 << 16);
    drop(regions);
    assert_eq!(engine.regions(&huge, &RegionOptions::new().background(u64::MAX)).unwrap().len(), 3);
    let masked = array![[-1i32, 0, 4]];
    assert_eq!(engine.regions(&masked, &RegionOptions::new().background(-1)).unwrap().ids(), array![0, 4]);
    macro_rules! check {
        ($($type:ty),*) => {$(
            let labels = array![[<$type>::MAX, 0, 3]];
            assert_eq!(engine.regions(&labels, &all).unwrap().ids(), array![0, 3, <$type>::MAX as u64]);
        )*};
    }
    check!(u8, i8, u16, i16, u32, i32, i64);
    assert_eq!(engine.regions(&array![[true, false]], &RegionOptions::new()).unwrap().ids(), array![1]);
    // Multiples of a Fibonacci number all try the same slot first.
    let clashing = Array2::from_shape_fn((40, 50), |(y, x)| (y * 50 + x) as u64 * 1_548_008_755_920);
    assert!(engine.regions(&clashing, &all).unwrap().ids().iter().eq(&clashing));
    assert!(engine.memory_held() < 1 << 20);
}

fn painting_and_relabelling_follow_the_rows(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(15) {
        let labels = random_labels(&mut Rng::with_seed(seed));
        let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
        let (ids, rows) = (regions.ids(), labels.mapv(|id| regions.row_of(id)));
        assert_eq!(regions.paint(&ids, 0).unwrap(), labels);
        assert_eq!(regions.relabel(1).unwrap(), rows.mapv(|row| row.map_or(0, |row| row as u32 + 1)));
        assert_eq!(regions.relabel(0).unwrap(), rows.mapv(|row| row.map_or(u32::MAX, |row| row as u32)));
        let colours =
            Array2::from_shape_fn((3, ids.len()), |(channel, row)| (3 * row + channel) as i16).reversed_axes();
        for (channel, plane) in regions.paint(&colours, -1).unwrap().axis_iter(Axis(labels.ndim())).enumerate() {
            assert_eq!(plane, rows.mapv(|row| row.map_or(-1, |row| colours[[row, channel]])));
        }
    }
}

struct Whole(Array3<u8>);

impl SlabSource for Whole {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> DType {
        DType::U8
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        out.iter_mut().zip(self.0.slice_axis(Axis(axis), range.into())).for_each(|(out, &value)| *out = value);
        Ok(())
    }
}

fn every_origin_and_layout_gives_the_same_table(rig: Rig) {
    let (rng, mut engine) = (&mut Rng::with_seed(4), rig.engine());
    let (labels, image) = (labels_of_shape(rng, &[20, 30]), Array3::from_shape_simple_fn((20, 30, 4), || rng.u8(..)));
    let expected = engine.regions(&labels, &RegionOptions::new()).unwrap().intensities(&image).unwrap();

    let (resident, mut pinned) = (engine.upload(image.view()).unwrap(), engine.pinned(image.shape()).unwrap());
    pinned.view_mut().assign(&image);
    let fortran = labels.t().as_standard_layout().into_owned().reversed_axes();
    let mut regions = engine.regions(&fortran, &RegionOptions::new()).unwrap();
    assert_eq!(regions.intensities(&resident).unwrap(), expected);
    assert_eq!(regions.intensities(&pinned).unwrap(), expected);
    assert_eq!(regions.pool(image.slice(s![.., .., 2])).unwrap().column(0), expected.mean().column(2));
    drop(regions);

    let mut planar = Whole(image.permuted_axes([2, 0, 1]).as_standard_layout().into_owned());
    let mut regions = engine.regions(&labels, &RegionOptions::new().channel_axis(0)).unwrap();
    assert_eq!(regions.intensities(&planar.0).unwrap(), expected);
    assert_eq!(regions.intensities(Input::from_source(&mut planar)).unwrap(), expected);
}

fn a_segmentation_can_stay_on_the_device(rig: Rig) {
    let mut engine = rig.engine();
    let image = Array2::from_shape_fn((24, 40), |(_, x)| if x < 20 { 10u8 } else { 200 });
    let (resident, mut labels) = (engine.upload(image.view()).unwrap(), engine.device_array(&[24, 40]).unwrap());
    let summary = engine.job(&resident, &Options::new().n_segments(15).compactness(0.1)).run_into(&mut labels).unwrap();
    let mut painted = engine.device_array(&[24, 40]).unwrap();
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    assert_eq!(regions.len(), summary.count() as usize);
    let means = regions.pool(&resident).unwrap().column(0).mapv(|mean| mean as u8);
    regions.paint_into(&means, 0, &mut painted).unwrap();
    assert_eq!(regions.engine().download(&painted).unwrap(), image.into_dyn());
    let before = regions.engine().download(&labels).unwrap();
    regions.relabel_into(5, &mut labels).unwrap();
    assert_eq!(regions.engine().download(&labels).unwrap(), before + 4);
}

fn detached_regions_leave_the_engine_free(rig: Rig) {
    fn shareable(_: &(impl Send + Sync)) {}
    let labels = labels_of_shape(&mut Rng::with_seed(5), &[60, 70]);
    let (mut engine, image) = (rig.builder().memory_limit(1 << 20).build().unwrap(), labels.mapv(|id| id as f32));
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    let (shapes, intensities) = (regions.shapes().unwrap(), regions.intensities(&image).unwrap());
    let mut regions = regions.detach().unwrap();
    shareable(&regions);
    engine.job(&image, &Options::new().n_segments(9)).run().unwrap();
    assert_eq!(engine.regions(&array![[4u8]], &RegionOptions::new()).unwrap().len(), 1);
    engine.release_memory();
    assert_eq!(engine.memory_held(), 0);
    drop(engine);
    assert_eq!((regions.shapes().unwrap(), regions.intensities(&image).unwrap()), (shapes, intensities));
}

fn background_alone_gives_empty_results(rig: Rig) {
    let (mut engine, labels) = (rig.engine(), Array3::<u32>::zeros((2, 3, 4)));
    let image = labels.mapv(f64::from);
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    assert!(regions.is_empty());
    assert_eq!(regions.shapes().unwrap().bounding_boxes().dim(), (0, 6));
    assert_eq!(regions.principal_axes().unwrap().directions().dim(), (0, 3, 3));
    assert_eq!(regions.intensities(&image).unwrap().max().dim(), (0, 1));
    let graph = regions.adjacency().unwrap();
    assert_eq!(graph.edges().dim(), (0, 2));
    assert!(regions.contrasts(&graph, &image).unwrap().boundary_contrasts().is_empty());
    assert_eq!(regions.gradient_histograms(&image, 9).unwrap().dim(), (0, 9));
    assert!(regions.majority(&image).unwrap().values().is_empty());
    assert_eq!(regions.coarsen(&image, Until::Count(1)).unwrap().0, labels.view().into_dyn());
    assert_eq!(regions.relabel(1).unwrap(), labels.into_dyn());
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("an error");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

fn bad_input_is_refused(rig: Rig) {
    use ErrorKind::{InvalidInput, InvalidOption, OutOfMemory};
    let (mut engine, options, labels) = (rig.engine(), RegionOptions::new(), array![[1u8, 2, 2], [1, 1, 2]]);
    assert_refused(engine.regions(&array![[1i16, -3]], &options), InvalidInput, "include -3");
    assert_refused(engine.regions(&array![[1i64, -1]], &options.clone().background(0)), InvalidInput, "include -1");
    assert_refused(engine.regions(&array![[1.5f32]], &options), InvalidInput, "must be whole numbers");
    assert_refused(engine.regions(&array![1u8], &options), InvalidInput, "2 or 3 axes");
    assert_refused(engine.regions(&Array2::<u8>::zeros((0, 3)), &options), InvalidInput, "[0, 3]");
    let one = array![1u8];
    assert_refused(engine.regions(one.broadcast((1 << 21, 1 << 20)).unwrap(), &options), InvalidInput, "2^40");
    assert_refused(engine.regions(one.broadcast((2, 1 << 16, 1 << 15)).unwrap(), &options), InvalidInput, "2^31");
    assert_refused(engine.regions(&labels, &options.clone().frames(0)), InvalidInput, "apart from the frames'");
    assert_refused(engine.regions(&labels, &options.clone().frames(2)), InvalidOption, "frames is 2");
    let frames = options.clone().frames(0);
    assert_refused(engine.regions(&array![[[1i8]], [[-2]]], &frames), InvalidInput, "include -2 in frame 1");
    assert_refused(engine.regions(&array![[[1u64]], [[1 << 62]]], &frames), InvalidInput, "from 0 to 2^62 - 1");
    for spacing in [vec![1.0; 3], vec![], vec![0.0], vec![1.0, f64::NAN]] {
        assert_refused(engine.regions(&labels, &options.clone().spacing(spacing)), InvalidOption, "spacing");
    }
    let mut small = rig.builder().memory_limit(1 << 16).build().unwrap();
    assert_refused(small.regions(&Array2::<u8>::zeros((200, 200)), &options), OutOfMemory, "smallest that would do");
    assert_eq!(small.regions(&labels, &options).unwrap().len(), 2);

    let mut regions = engine.regions(&labels, &options).unwrap();
    assert_refused(regions.pool(labels.t()), InvalidInput, "shape [3, 2], but the labels have shape [2, 3]");
    assert_refused(regions.pool(&Array3::<u8>::zeros((4, 2, 3))), InvalidInput, "channel_axis is -1");
    assert_refused(regions.pool(&Array3::<u8>::zeros((2, 3, 0))), InvalidInput, "empty");
    assert_refused(regions.gradient_histograms(&labels, 0), InvalidOption, "bins is 0");
    assert_refused(regions.paint(&Array1::<u8>::zeros(3), 0), InvalidInput, "each of the 2 regions");
    assert_refused(regions.majority(&Array3::<u8>::zeros((2, 3, 2))), InvalidInput, "2 channels");
    for scribble in [0.5, f64::NAN, 2f64.powi(32), -1.0 - 2f64.powi(31)] {
        assert_refused(regions.majority(&Array2::from_elem((2, 3), scribble)), InvalidInput, "whole numbers");
    }
    let values = array![1u8, 2];
    assert_refused(regions.paint_into(&values, 0, &mut Array2::zeros((3, 2))), InvalidInput, "must have shape [2, 3]");
    assert_refused(regions.paint_into(&values, 0, &mut Array2::zeros((3, 2)).reversed_axes()), InvalidInput, "C order");
    assert_refused(regions.relabel(u32::MAX), InvalidOption, "at most 4294967294");
    assert_eq!(regions.pool(&labels).unwrap(), array![[1.0], [2.0]]);
}
