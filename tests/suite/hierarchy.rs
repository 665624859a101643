//! The hierarchy and its cuts, against merging one pair at a time.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use fastrand::Rng;
use slic_host::ErrorKind;
use slic_host::ndarray::{Array1, Array2, ArrayD, ArrayView1, array};
use slic_host::regions::{Hierarchy, RegionOptions, Regions, Until};

use crate::regions::{assert_refused, random_image, random_labels};
use crate::support::Rig;

on_every_device!(
    the_linkage_is_that_of_one_pair_at_a_time,
    cuts_nest_and_follow_the_linkage,
    a_large_graph_explains_as_much_as_one_pair_at_a_time,
    large_graphs_of_odd_shapes_merge_all_the_way,
    regions_without_samples_are_background_in_every_cut,
);

#[derive(Clone)]
struct Cluster {
    size: f64,
    mean: Array1<f64>,
    regions: usize,
    /// It is empty once the cluster has been merged.
    neighbours: BTreeSet<usize>,
}

fn clusters_of(regions: &mut Regions<'_>, image: &ArrayD<f32>) -> Vec<Cluster> {
    let means = regions.pool(image).unwrap();
    let single = |(&size, mean): (&u64, ArrayView1<'_, f64>)| Cluster {
        size: size as f64,
        mean: mean.to_owned(),
        regions: 1,
        neighbours: BTreeSet::new(),
    };
    let mut clusters: Vec<_> = regions.shapes().unwrap().sizes().iter().zip(means.rows()).map(single).collect();
    for edge in regions.adjacency().unwrap().edges().rows() {
        clusters[edge[0] as usize].neighbours.insert(edge[1] as usize);
        clusters[edge[1] as usize].neighbours.insert(edge[0] as usize);
    }
    clusters
}

fn cost(a: &Cluster, b: &Cluster) -> f64 {
    let squared_distance: f64 = a.mean.iter().zip(&b.mean).map(|(a, b)| (a - b).powi(2)).sum();
    squared_distance * a.size * b.size / (a.size + b.size)
}

/// The judge. Each merge is its two clusters, its cost and its number of regions.
fn one_pair_at_a_time(mut clusters: Vec<Cluster>) -> Vec<([usize; 2], f64, usize)> {
    let mut pairs = BinaryHeap::new();
    for (b, cluster) in clusters.iter().enumerate() {
        pairs.extend(cluster.neighbours.range(..b).map(|&a| Reverse((cost(&clusters[a], cluster).to_bits(), a, b))));
    }
    let mut merges = Vec::new();
    while let Some(Reverse((cost_bits, a, b))) = pairs.pop() {
        if !clusters[a].neighbours.contains(&b) {
            continue;
        }
        let mut neighbours = std::mem::take(&mut clusters[a].neighbours);
        neighbours.append(&mut clusters[b].neighbours);
        neighbours.retain(|&other| other != a && other != b);
        let size = clusters[a].size + clusters[b].size;
        let mean = (&clusters[a].mean * clusters[a].size + &clusters[b].mean * clusters[b].size) / size;
        let both = Cluster { size, mean, regions: clusters[a].regions + clusters[b].regions, neighbours };
        let new = clusters.len();
        for &other in &both.neighbours {
            clusters[other].neighbours.remove(&a);
            clusters[other].neighbours.remove(&b);
            clusters[other].neighbours.insert(new);
            pairs.push(Reverse((cost(&clusters[other], &both).to_bits(), other, new)));
        }
        merges.push(([a, b], f64::from_bits(cost_bits), both.regions));
        clusters.push(both);
    }
    merges
}

fn the_linkage_is_that_of_one_pair_at_a_time(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(40) {
        let rng = &mut Rng::with_seed(seed);
        let labels = random_labels(rng);
        let image = random_image(rng, labels.shape(), Rng::f32);
        let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
        let linkage = regions.hierarchy(&image).unwrap().linkage(0).unwrap();
        let merges = one_pair_at_a_time(clusters_of(&mut regions, &image));
        assert_eq!(linkage.dim(), (regions.len().saturating_sub(1), 4), "seed {seed}");
        let mut height: f64 = 0.0;
        for (row, &([a, b], cost, members)) in linkage.rows().into_iter().zip(&merges) {
            height = height.max((2.0 * cost).sqrt());
            assert_eq!([row[0], row[1], row[3]], [a, b, members].map(|number| number as f64), "seed {seed}");
            assert!((row[2] - height).abs() < 1e-9, "seed {seed}: {} for {height}", row[2]);
        }
        assert!(linkage.column(2).iter().skip(merges.len()).all(|&height| height == f64::INFINITY), "seed {seed}");
    }
}

/// Each region's cluster after so many rows of a linkage, numbered from 1 in the order of the regions.
fn cut_linkage(linkage: &Array2<f64>, rows: usize) -> Vec<u32> {
    let regions = linkage.nrows() + 1;
    let mut tops: Vec<usize> = (0..regions + rows).collect();
    for row in (0..rows).rev() {
        for side in 0..2 {
            tops[linkage[[row, side]] as usize] = tops[regions + row];
        }
    }
    let mut numbers = vec![0; regions + rows];
    let mut count = 0;
    let number = |&top: &usize| {
        if numbers[top] == 0 {
            count += 1;
            numbers[top] = count;
        }
        numbers[top]
    };
    tops[..regions].iter().map(number).collect()
}

fn cuts_nest_and_follow_the_linkage(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(30) {
        let rng = &mut Rng::with_seed(seed);
        let labels = random_labels(rng);
        // With few levels, many costs tie.
        let image = random_image(rng, labels.shape(), |rng| rng.u8(..2));
        let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
        let hierarchy = regions.hierarchy(&image).unwrap();
        let linkage = hierarchy.linkage(0).unwrap();
        let finite = linkage.column(2).iter().filter(|height| height.is_finite()).count();
        for count in 1..=regions.len() {
            let expected = cut_linkage(&linkage, finite.min(regions.len() - count));
            assert_eq!(hierarchy.cut(count).unwrap().new_ids().to_vec(), expected, "seed {seed}, count {count}");
        }
        assert_eq!(regions.coarsening(&image, Until::Count(3)).unwrap(), hierarchy.cut(3).unwrap());
        assert_refused(hierarchy.cut(0), ErrorKind::InvalidOption, "count is 0");
        assert_refused(hierarchy.linkage(1), ErrorKind::InvalidOption, "frame is 1");
    }
}

/// What a cut adds to the squared distances of the voxels from their means, for one channel.
fn lost_by(clusters: &[Cluster], new_ids: ArrayView1<'_, u32>) -> f64 {
    let mut totals = vec![[0.0; 2]; clusters.len() + 1];
    for (cluster, &id) in clusters.iter().zip(new_ids) {
        totals[id as usize][0] += cluster.size;
        totals[id as usize][1] += cluster.size * cluster.mean[0];
    }
    let mean_of = |id: u32| totals[id as usize][1] / totals[id as usize][0];
    clusters.iter().zip(new_ids).map(|(cluster, &id)| cluster.size * (cluster.mean[0] - mean_of(id)).powi(2)).sum()
}

fn on_one_thread(labels: &Array2<u32>, image: &ArrayD<f32>) -> Hierarchy {
    let mut engine = Rig::Cpu.builder().threads(1).build().unwrap();
    engine.regions(labels, &RegionOptions::new()).unwrap().hierarchy(image).unwrap()
}

/// So many regions are merged in rounds.
const LARGE: (usize, usize) = (360, 370);

fn a_large_graph_explains_as_much_as_one_pair_at_a_time(rig: Rig) {
    let rng = &mut Rng::with_seed(0);
    let labels = Array2::from_shape_fn(LARGE, |(y, x)| (1 + y * LARGE.1 + x) as u32);
    let waves = |y: f32, x: f32| ((y / 23.0).sin() + (x / 31.0 + y / 90.0).cos()).floor() + x / 200.0;
    let image = Array2::from_shape_fn(LARGE, |(y, x)| waves(y as f32, x as f32) + rng.f32()).into_dyn();
    let mut engine = rig.engine();
    let hierarchy = engine.regions(&labels, &RegionOptions::new()).unwrap().hierarchy(&image).unwrap();
    assert!(hierarchy == on_one_thread(&labels, &image));
    if rig != Rig::Cpu {
        return;
    }
    let clusters = clusters_of(&mut engine.regions(&labels, &RegionOptions::new()).unwrap(), &image);
    let costs: Vec<f64> = one_pair_at_a_time(clusters.clone()).into_iter().map(|(_, cost, _)| cost).collect();
    let variance: f64 = costs.iter().sum();
    for count in [10, 100, 1000, 10_000, 100_000] {
        let ours = lost_by(&clusters, hierarchy.cut(count).unwrap().new_ids());
        let judges: f64 = costs[..labels.len() - count].iter().sum();
        assert!(ours - judges < 0.01 * variance, "{count}: {} for {}", ours / variance, judges / variance);
    }
}

fn large_graphs_of_odd_shapes_merge_all_the_way(rig: Rig) {
    let rng = &mut Rng::with_seed(0);
    let own = |y: usize, x: usize| (2 + y * LARGE.1 + x) as u32;
    let grid = Array2::from_shape_fn(LARGE, |(y, x)| own(y, x));
    let specks = Array2::from_shape_fn(LARGE, |(y, x)| if y % 2 * (x % 2) == 1 { own(y, x) } else { 1 });
    let pairs = Array2::from_shape_fn((2 * LARGE.0, 2 * LARGE.1), |(y, x)| match y % 2 == 0 && x % 3 < 2 {
        true => (1 + y * 2 * LARGE.1 + x) as u32,
        false => 0,
    });
    let cases = [
        ("specks", specks.mapv(|id| if id == 1 { 0.0 } else { 1.0 + rng.f32() }), &specks, 1),
        ("flat", grid.mapv(|_| 1.0), &grid, 1),
        ("ramp", grid.mapv(|id| (id as f32).powi(2)), &grid, 1),
        ("islands", pairs.mapv(|_| rng.f32()), &pairs, LARGE.0 * (2 * LARGE.1).div_ceil(3)),
    ];
    let mut engine = rig.engine();
    for (name, image, labels, islands) in cases.into_iter().take(if rig.is_slow() { 1 } else { 4 }) {
        let image = image.into_dyn();
        let hierarchy = engine.regions(labels, &RegionOptions::new()).unwrap().hierarchy(&image).unwrap();
        assert!(hierarchy == on_one_thread(labels, &image), "{name}");
        for count in [1, 1000] {
            assert_eq!(hierarchy.cut(count).unwrap().counts(), array![count.max(islands) as u32], "{name}");
        }
    }
}

fn regions_without_samples_are_background_in_every_cut(rig: Rig) {
    let mut engine = rig.engine();
    let mut regions = engine.regions(&array![[1u8, 2, 3, 4, 5]], &RegionOptions::new().nodata(9.0)).unwrap();
    let hierarchy = regions.hierarchy(&array![[9u8, 1, 3, 9, 3]]).unwrap();
    assert_eq!(hierarchy.cut(5).unwrap().new_ids(), array![0, 1, 2, 0, 3]);
    assert_eq!(hierarchy.cut(1).unwrap().new_ids(), array![0, 1, 1, 0, 2]);
    let never = f64::INFINITY;
    let expected = array![[1.0, 2.0, 2.0, 2.0], [0.0, 5.0, never, 3.0], [3.0, 6.0, never, 4.0], [4.0, 7.0, never, 5.0]];
    assert_eq!(hierarchy.linkage(0).unwrap(), expected);
}
