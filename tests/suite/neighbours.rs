//! Means and smoothing on the regions' graph, against plain loops over the edges.

use fastrand::Rng;
use slic_host::ErrorKind::{InvalidInput, InvalidOption};
use slic_host::ndarray::{Array1, Array2, Axis, array, s};
use slic_host::regions::{Adjacency, RegionOptions, Step};

use crate::regions::{assert_refused, random_labels};
use crate::regions_in_parts::random_stack;
use crate::support::Rig;

on_every_device!(
    means_and_smoothing_match_plain_loops,
    each_frame_is_smoothed_as_if_alone,
    nan_is_left_out,
    the_limit_that_a_refusal_names_is_enough,
    bad_tables_and_graphs_are_refused,
);

/// For each region, the sum of its neighbours' rows, each times its edge's weight.
fn plain_sums(graph: &Adjacency, weights: &Array1<f64>, values: &Array2<f64>) -> Array2<f64> {
    let mut sums = Array2::zeros(values.dim());
    for (edge, &weight) in graph.edges().outer_iter().zip(weights) {
        let [a, b] = [edge[0] as usize, edge[1] as usize];
        sums.row_mut(a).scaled_add(weight, &values.row(b));
        sums.row_mut(b).scaled_add(weight, &values.row(a));
    }
    sums
}

fn shares(table: Array2<f64>) -> Array2<f64> {
    &table / &table.sum_axis(Axis(1)).insert_axis(Axis(1))
}

fn plain_smoothing(graph: &Adjacency, differences: &Array1<f64>, odds: &Array2<f64>, strength: f64) -> Array2<f64> {
    let relative = |values: Array1<f64>| &values / values.mean().unwrap_or(1.0);
    let likeness = (relative(differences.clone()).pow2() * -0.5).exp();
    let per_edge = 3.0 * strength * odds.nrows() as f64 / differences.len() as f64;
    let weights = relative(graph.contacts().to_owned()) * likeness * per_edge;
    let probabilities = shares(odds.clone());
    let mut beliefs = probabilities.clone();
    for _ in 0..15 {
        beliefs = (shares((&probabilities + 0.02) * plain_sums(graph, &weights, &beliefs).exp()) + beliefs) / 2.0;
    }
    beliefs
}

fn means_and_smoothing_match_plain_loops(rig: Rig) {
    for seed in rig.seeds(30) {
        let rng = &mut Rng::with_seed(seed);
        let labels = random_labels(rng);
        let mut engines = [rig.engine(), Rig::Cpu.engine()];
        let [mut regions, mut on_cpu] =
            engines.each_mut().map(|engine| engine.regions(&labels, &RegionOptions::new()).unwrap());
        let graph = regions.adjacency().unwrap();
        let values = Array2::from_shape_simple_fn((regions.len(), rng.usize(1..5)), || rng.f64() + 1e-3);
        let differences = graph.contacts().mapv(|_| rng.f64());
        let strength = rng.f64() * 2.0;

        let means = regions.neighbour_means(&graph, values.view()).unwrap();
        let contacts = graph.contacts().to_owned();
        let expected = plain_sums(&graph, &contacts, &values) / plain_sums(&graph, &contacts, &values.mapv(|_| 1.0));
        for ((found, expected), own) in means.iter().zip(&expected).zip(&values) {
            assert!((found - if expected.is_nan() { own } else { expected }).abs() < 1e-12, "seed {seed}");
        }
        let smoothed = regions.smooth(&graph, differences.view(), values.view(), strength).unwrap();
        let errors = &smoothed - plain_smoothing(&graph, &differences, &values, strength);
        assert!(errors.iter().all(|error| error.abs() < 1e-8), "seed {seed}");

        assert_eq!(on_cpu.neighbour_means(&graph, values.view()).unwrap(), means);
        assert_eq!(on_cpu.smooth(&graph, differences.view(), values.view(), strength).unwrap(), smoothed);
    }
}

fn each_frame_is_smoothed_as_if_alone(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(10) {
        let rng = &mut Rng::with_seed(seed);
        let (labels, axis) = random_stack(rng);
        let mut regions = engine.regions(&labels, &RegionOptions::new().frames(axis as isize)).unwrap();
        let graph = regions.adjacency().unwrap();
        assert_eq!(regions.adjacency_from(graph.edges().to_owned(), graph.contacts().to_owned()).unwrap(), graph);
        let odds = Array2::from_shape_simple_fn((regions.len(), 3), || rng.f64() + 1e-3);
        let differences = graph.contacts().mapv(|_| rng.f64());
        let stack = regions.smooth(&graph, differences.view(), odds.view(), 1.0).unwrap();
        for frame in 0..labels.shape()[axis] {
            let rows = s![regions.frame_offsets()[frame]..regions.frame_offsets()[frame + 1], ..];
            let edges = s![graph.frame_offsets()[frame]..graph.frame_offsets()[frame + 1]];
            let mut engine = Rig::Cpu.engine();
            let mut alone = engine.regions(labels.index_axis(Axis(axis), frame), &RegionOptions::new()).unwrap();
            let own = alone.adjacency().unwrap();
            assert_eq!(alone.smooth(&own, differences.slice(edges), odds.slice(rows), 1.0).unwrap(), stack.slice(rows));
        }
    }
}

fn nan_is_left_out(rig: Rig) {
    let mut engine = rig.engine();
    let mut regions = engine.regions(&array![[1u8, 2, 3, 0, 4]], &RegionOptions::new()).unwrap();
    let graph = regions.adjacency().unwrap();
    let means = regions.neighbour_means(&graph, array![[f64::NAN], [2.0], [3.0], [4.0]].view()).unwrap();
    assert_eq!(means, array![[2.0], [3.0], [2.0], [4.0]]);

    // The first region is cut off, and so ends as the last does.
    let odds = array![[0.4, 0.6], [1.0, 0.0], [1.0, 0.0], [0.4, 0.6]];
    let smoothed = regions.smooth(&graph, array![f64::NAN, 0.0].view(), odds.view(), 1000.0).unwrap();
    assert_eq!(smoothed.row(0), smoothed.row(3));
    assert!(smoothed[[0, 1]] > 0.59 && smoothed[[1, 0]] > 0.999);
}

fn the_limit_that_a_refusal_names_is_enough(rig: Rig) {
    let labels = Array2::from_shape_fn((20, 20), |(y, x)| (1 + y * 20 + x) as u16);
    let odds = Array2::ones((400, 100));
    let run = |limit| {
        let mut engine = rig.builder().memory_limit(limit).build()?;
        let steps = [Step::Adjacency, Step::NeighbourMeans(100), Step::Smooth(100)];
        let mut regions = engine.regions_by_slabs(&labels, &RegionOptions::new(), &steps)?;
        let graph = regions.adjacency()?;
        regions.neighbour_means(&graph, odds.view())?;
        regions.smooth(&graph, graph.contacts(), odds.view(), 1.0)
    };
    let least = run(500_000).unwrap_err().least_limit().unwrap();
    assert!(run(least).unwrap().iter().all(|share| (share - 0.01).abs() < 1e-12));
}

fn bad_tables_and_graphs_are_refused(rig: Rig) {
    let mut engine = rig.engine();
    let foreign = engine.regions(&array![[1u8, 2, 3, 4]], &RegionOptions::new()).unwrap().adjacency().unwrap();
    let mut regions = engine.regions(&array![[1u8, 2]], &RegionOptions::new()).unwrap();
    let graph = regions.adjacency().unwrap();
    let odds = array![[1.0, 0.0], [0.5, 0.5]];
    assert_refused(regions.neighbour_means(&foreign, odds.view()), InvalidInput, "not one of these regions'");
    assert_refused(regions.neighbour_means(&graph, odds.slice(s![..1, ..])), InvalidInput, "there are 2 regions");
    assert_refused(regions.smooth(&graph, foreign.contacts(), odds.view(), 1.0), InvalidInput, "3 differences");
    for strength in [-1.0, f64::NAN, 1e4] {
        assert_refused(regions.smooth(&graph, graph.contacts(), odds.view(), strength), InvalidOption, "smoothing");
    }
    for row in [[0.0, 0.0], [-0.1, 1.0], [f64::NAN, 1.0], [f64::INFINITY, 1.0]] {
        let odds = Array2::from(vec![[1.0, 0.0], row]);
        assert_refused(regions.smooth(&graph, graph.contacts(), odds.view(), 1.0), InvalidInput, "region 2");
    }
    assert_refused(regions.adjacency_from(array![[1, 0]], array![1.0]), InvalidInput, "the lower first");
    assert_refused(regions.adjacency_from(array![[0, 1], [0, 1]], array![1.0, 1.0]), InvalidInput, "sorted");
    assert_refused(regions.adjacency_from(array![[0, 1]], array![0.0]), InvalidInput, "contacts");
    assert_refused(regions.adjacency_from(array![[0, 1]], array![]), InvalidInput, "shape");
}
