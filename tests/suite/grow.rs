//! Growing markers over the graph of regions.

use fastrand::Rng;
use slic_host::ndarray::{Array1, Array2, ArrayD, Axis, array, stack};
use slic_host::regions::RegionOptions;
use slic_host::{ErrorKind, Options};

use crate::regions::{assert_refused, random_image, random_labels};
use crate::support::{Rig, purity};

on_every_device!(
    a_dot_in_each_of_two_touching_nuclei_separates_them,
    markers_fill_their_islands_and_stay_in_one_piece,
    markers_stay_within_classes_frames_and_samples,
    bad_markers_are_refused,
);

fn a_dot_in_each_of_two_touching_nuclei_separates_them(rig: Rig) {
    let rng = &mut Rng::with_seed(0);
    let centres = [[32, 29], [32, 60]];
    let truth = Array2::from_shape_fn((64, 90), |(y, x)| {
        let [left, right] = centres.map(|centre| (y.abs_diff(centre[0]) as f32).hypot(x.abs_diff(centre[1]) as f32));
        if left.min(right) > 18.0 { 3 } else { 1 + u32::from(right < left) }
    });
    let mut markers = Array2::<u8>::zeros(truth.dim());
    markers[centres[0]] = 1;
    markers[centres[1]] = 2;
    markers[[2, 2]] = 3;
    let mut engine = rig.engine();
    // The nuclei differ, or else only their neck shows where they meet.
    for (right, least_purity) in [(160.0, 0.98), (200.0, 0.96)] {
        let image = truth.mapv(|object| [200.0, right, 20.0][object as usize - 1] + 20.0 * rng.f32());
        let segments = engine.job(&image, &Options::new().n_segments(230)).run().unwrap();
        let mut regions = engine.regions(segments.labels(), &RegionOptions::new()).unwrap();
        let (objects, growth) = regions.grow(&image, &markers).unwrap();
        assert_eq!(growth.counts(), array![3]);
        assert_eq!([objects[centres[0]], objects[centres[1]], objects[[63, 89]]], [1, 2, 3]);
        let purity = purity(objects.view(), truth.view().into_dyn());
        assert!(purity > least_purity, "{right}: {purity}");
    }
}

/// Passes values along the edges that `may_pass`, from the rows that have one to those that have 0.
fn spread(mut values: Array1<u32>, edges: &[[usize; 2]], may_pass: impl Fn(usize, usize) -> bool) -> Array1<u32> {
    let crossings = || edges.iter().flat_map(|&[a, b]| [[a, b], [b, a]]);
    while let Some([from, to]) = crossings().find(|&[a, b]| values[a] != 0 && values[b] == 0 && may_pass(a, b)) {
        values[to] = values[from];
    }
    values
}

fn markers_fill_their_islands_and_stay_in_one_piece(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(40) {
        let rng = &mut Rng::with_seed(seed);
        let labels = random_labels(rng);
        let image = random_image(rng, labels.shape(), |rng| rng.u8(..3));
        let markers: ArrayD<u32> = labels.mapv(|_| if rng.usize(..labels.len()) < 4 { rng.u32(1..) } else { 0 });
        let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
        let growth = regions.growth(&image, &markers).unwrap();
        let grown = growth.new_ids();

        let starts = regions.majority(&markers).unwrap().values().mapv(|value| value as u32);
        let graph = regions.adjacency().unwrap();
        let edges: Vec<_> = graph.edges().outer_iter().map(|edge| [edge[0] as usize, edge[1] as usize]).collect();
        assert_eq!(spread(starts.clone(), &edges, |a, b| grown[a] == grown[b]), grown, "seed {seed}");
        assert_eq!(spread(grown.to_owned(), &edges, |_, _| true), grown, "seed {seed}");
        assert_eq!(regions.grower(&image).unwrap().grow(&starts).unwrap(), grown, "seed {seed}");
        let mut cpu = Rig::Cpu.builder().threads(1).build().unwrap();
        assert_eq!(cpu.regions(&labels, &RegionOptions::new()).unwrap().growth(&image, &markers).unwrap(), growth);
    }
}

fn markers_stay_within_classes_frames_and_samples(rig: Rig) {
    let mut engine = rig.engine();
    let labels = array![[1u8, 2, 3, 4, 5]];
    let image = array![[10u8, 11, 50, 51, 52]];
    let grower = engine.regions(&labels, &RegionOptions::new()).unwrap().grower(&image).unwrap();
    assert_eq!(grower.grow(&array![7, 0, 0, 0, 8]).unwrap(), array![7, 7, 8, 8, 8]);
    assert_eq!(grower.grow_within(&array![7, 0, 0, 0, 8], &array![1, 1, 1, 2, 1]).unwrap(), array![7, 7, 7, 0, 8]);

    let mut regions = engine.regions(&labels, &RegionOptions::new().nodata(50.0)).unwrap();
    assert_eq!(regions.growth(&image, &array![[7u8, 0, 0, 0, 0]]).unwrap().new_ids(), array![7, 7, 0, 0, 0]);
    drop(regions);

    let mut regions = engine.regions(&stack![Axis(0), labels, labels], &RegionOptions::new().frames(0)).unwrap();
    let growth =
        regions.growth(&stack![Axis(0), image, image], &array![[[0u8, 0, 0, 0, 0]], [[0, 4, 0, 0, 2]]]).unwrap();
    assert_eq!(growth.new_ids(), array![0, 0, 0, 0, 0, 4, 4, 2, 2, 2]);
    assert_eq!(growth.counts(), array![0, 2]);
}

fn bad_markers_are_refused(rig: Rig) {
    use ErrorKind::InvalidInput;
    let mut engine = rig.engine();
    let labels = array![[4u8, 5, 5, 5]];
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    assert_refused(regions.grow(&labels, labels.t()), InvalidInput, "the markers have shape [4, 1]");
    assert_refused(regions.grow(&labels, &array![[0.5, 0.0, 0.0, 0.0]]), InvalidInput, "markers");
    assert_refused(regions.grow(&labels, &array![[0, -2, 0, 0]]), InvalidInput, "-2 in region 5");
    assert_refused(regions.grow(&array![[0.0, f32::NAN, 0.0, 0.0]], &labels), InvalidInput, "region 4 and region 5");
    assert_refused(regions.grower(&labels).unwrap().grow(&array![1]), InvalidInput, "each of the 2 regions");

    let growth = regions.growth(&labels, &array![[0u8, 1, 2, 2]]).unwrap();
    assert_eq!((growth.new_ids().to_vec(), growth.outvoted_markers()), (vec![2, 2], 1));
}
