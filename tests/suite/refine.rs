//! Refinement: the count, the boundaries, and the same labels everywhere.

use fastrand::Rng;
use slic_host::ndarray::{Array2, Array3, ArrayD, Axis, Dimension, Ix3, s};
use slic_host::{ErrorKind, Merge, Mode, Options, Segmentation, Warning};

use crate::support::{Case, Rig, assert_sound, from_zero, padded, pieces, purity};

on_every_device!(
    the_count_is_exact_or_the_nearest_and_each_device_agrees,
    slabs_give_the_whole_runs_labels,
    each_frame_is_refined_alone,
    the_count_holds_where_clusters_die,
);

fn refined(case: &Case) -> Options {
    case.options().enforce_connectivity(true).refine(true)
}

fn sizes(result: &Segmentation) -> Vec<usize> {
    let mut sizes = vec![0; result.count() as usize];
    from_zero(result, 1).into_iter().flatten().for_each(|label| sizes[label as usize] += 1);
    sizes
}

fn the_count_is_exact_or_the_nearest_and_each_device_agrees(rig: Rig) {
    let (mut judge, mut engine) = (Rig::Cpu.builder().threads(1).build().unwrap(), rig.engine());
    for seed in rig.seeds(if rig.is_slow() { 100 } else { 300 }) {
        let mut case = Case::random(seed);
        // Some ask for nearly as many segments as there are voxels, or for more.
        case.n_segments *= [1, 1, 1, 3, 40][seed as usize % 5];
        let result = case.try_run(&mut engine, &refined(&case)).unwrap();
        assert_sound(&result, case.mask.as_ref(), case.start_label);
        assert!(result.labels() == case.try_run(&mut judge, &refined(&case)).unwrap().labels(), "seed {seed}");

        let inside = Vec::from_iter(from_zero(&result, case.start_label).iter().map(|label| label.map(|_| ())));
        let islands = pieces(padded(result.labels().shape()), &inside);
        let nearest = case.n_segments.clamp(islands.len(), inside.iter().flatten().count());
        assert_eq!(result.count() as usize, nearest, "seed {seed}");
        let warns = result.summary().warnings().iter().any(|warning| matches!(warning, Warning::OtherCount { .. }));
        assert_eq!(warns, nearest != case.n_segments, "seed {seed}");
    }
}

fn slabs_give_the_whole_runs_labels(rig: Rig) {
    let mut by_slabs = 0;
    for seed in rig.seeds(if rig.is_slow() { 15 } else { 40 }) {
        let rng = &mut Rng::with_seed(seed);
        let shape = if seed % 2 == 0 { vec![rng.usize(300..400), 21] } else { vec![rng.usize(100..140), 9, 10] };
        let mut case = Case::of_shape(rng, &shape, 200);
        case.n_segments = rng.usize(10..40);
        let whole = case.try_run(&mut Rig::Cpu.engine(), &refined(&case)).unwrap();
        let mut limit = whole.summary().peak_memory() / 8;
        let result = loop {
            match case.try_run(&mut rig.builder().memory_limit(limit).build().unwrap(), &refined(&case)) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => limit += limit / 4,
                result => break result.unwrap(),
            }
        };
        assert!(result.labels() == whole.labels(), "seed {seed}");
        by_slabs += usize::from(result.summary().slabs() > 1);
    }
    assert!(by_slabs >= 2, "only {by_slabs} ran by slabs");
}

fn each_frame_is_refined_alone(rig: Rig) {
    let rng = &mut Rng::with_seed(1);
    let digits = Array3::from_shape_simple_fn((3, 28, 28), || rng.u8(..));
    for count in [75, 100, 120] {
        let options = Options::new().n_segments(count).refine(true);
        let stack = rig.engine().job(&digits, &options.clone().frames(0)).run().unwrap();
        for (digit, labels) in digits.outer_iter().zip(stack.labels().outer_iter()) {
            let alone = Rig::Cpu.engine().job(digit, &options).run().unwrap();
            assert!(alone.labels() == labels && alone.count() as usize == count);
        }
    }
}

fn the_count_holds_where_clusters_die(rig: Rig) {
    let rng = &mut Rng::with_seed(2);
    let noise = Array3::from_shape_simple_fn((20, 20, 20), || rng.bool());
    let options = Options::new().compactness(1e-6).max_num_iter(3);
    // These are the clusters that refinement starts from.
    let clusters = options.clone().segment_size(3.0).max_num_iter(2).merge(Merge::Similar);
    assert!(Rig::Cpu.engine().job(&noise, &clusters).run().unwrap().count() < 85);
    let result = rig.engine().job(&noise, &options.n_segments(85).refine(true)).run().unwrap();
    assert_sound(&result, None, 1);
    assert_eq!(result.count(), 85);
}

/// Wavy stripes of three shades under noise, and which stripe each voxel is in.
fn stripes(shape: &[usize], noise: u16) -> (ArrayD<u16>, ArrayD<u32>) {
    let truth = ArrayD::from_shape_fn(shape, |at| {
        let (&x, rest) = at.slice().split_last().unwrap();
        ((x as f64 + 9.0 + rest.iter().map(|&at| 4.0 * (at as f64 / 6.0).sin()).sum::<f64>()) / 11.0) as u32
    });
    let rng = &mut Rng::with_seed(3);
    (truth.mapv(|stripe| (stripe % 3) as u16 * 1000 + rng.u16(..noise) + rng.u16(..noise)), truth)
}

#[test]
fn boundaries_are_better_on_noise_and_no_segment_is_a_speck() {
    for (shape, count) in [(&[120, 120][..], 100), (&[36, 36, 36], 64)] {
        let ((image, truth), options) = (stripes(shape, 1200), Options::new().n_segments(count).compactness(0.1));
        let run = |options: Options| Rig::Cpu.engine().job(&image, &options).run().unwrap();
        let [plain, refined] = [options.clone().merge(Merge::Similar), options.refine(true)].map(run);
        let [plain_error, error] = [&plain, &refined].map(|result| 1.0 - purity(result.labels(), truth.view()));
        assert!(error < plain_error / 2.0, "{error} against {plain_error}");
        assert!(sizes(&refined).iter().all(|&size| size * count * 20 > image.len()), "{:?}", sizes(&refined));
    }
}

#[test]
fn segments_of_a_flat_image_are_of_like_sizes() {
    for (shape, size) in [(&[120, 120][..], 6.0), (&[200, 200], 20.0), (&[40, 40, 40], 5.0), (&[50, 50, 50], 10.0)] {
        let (flat, options) = (ArrayD::<u8>::zeros(shape), Options::new().segment_size(size).refine(true));
        let mut sizes = sizes(&Rig::Cpu.engine().job(&flat, &options).run().unwrap());
        sizes.sort_unstable();
        let [median, largest] =
            [sizes.len() / 2, sizes.len() - 1].map(|at| (sizes[at] * sizes.len()) as f64 / flat.len() as f64);
        assert!(median > 0.7 && largest < 4.0, "{shape:?}: {median} and {largest} times the mean");
    }
}

#[test]
fn compactness_trades_colour_for_shape() {
    let (image, truth) = stripes(&[120, 120], 600);
    let [loose, tight] = [0.1, 10.0].map(|compactness| {
        let options = Options::new().n_segments(64).compactness(compactness).refine(true);
        let labels = Rig::Cpu.engine().job(&image, &options).run().unwrap().into_labels();
        let cuts = |axis| {
            labels
                .axis_windows(Axis(axis), 2)
                .into_iter()
                .map(move |pair| pair.lanes(Axis(axis)).into_iter().filter(|lane| lane[0] != lane[1]).count())
        };
        (purity(labels.view(), truth.view()), cuts(0).chain(cuts(1)).sum::<usize>())
    });
    assert!(loose.0 > tight.0 + 0.1 && loose.1 > tight.1, "{loose:?} {tight:?}");
}

#[test]
fn a_size_gives_its_count_and_spacing_gives_the_shape() {
    let flat = Array3::<u8>::zeros((24, 60, 60));
    let run = |options: Options| Rig::Cpu.engine().job(&flat, &options.refine(true)).run().unwrap();
    let by_size = run(Options::new().segment_size([3.0, 12.0, 12.0]));
    let by_spacing = run(Options::new().n_segments(200).spacing([4.0, 1.0, 1.0]));
    for result in [by_size, by_spacing] {
        let labels = result.labels().into_dimensionality::<Ix3>().unwrap();
        let differ = |a, b| std::iter::zip(labels.slice(a), labels.slice(b)).filter(|(a, b)| a != b).count() as f64;
        let ratio = differ(s![1.., .., ..], s![..-1, .., ..]) / differ(s![.., .., 1..], s![.., .., ..-1]);
        assert!(result.count() == 200 && (2.5..7.0).contains(&ratio), "{} {ratio}", result.count());
    }
}

#[test]
fn the_centres_are_the_segments() {
    let (image, _) = stripes(&[50, 70], 300);
    let options = Options::new().n_segments(20).sigma(1.0).start_label(0).refine(true);
    let result = Rig::Cpu.engine().job(&image, &options).keep_centres(true).run().unwrap();
    let (centres, (low, high), labels) =
        (result.summary().centres().unwrap(), result.summary().range().unwrap(), result.labels());
    assert_eq!(centres.positions().dim(), (20, 2));
    for label in 0..20 {
        let voxels = Vec::from_iter(labels.indexed_iter().filter(|&(_, &at)| at as usize == label).map(|(at, _)| at));
        let mean = |of: &dyn Fn(&_) -> f64| voxels.iter().map(of).sum::<f64>() / voxels.len() as f64;
        assert_eq!(centres.positions().row(label).to_vec(), [mean(&|at| at[0] as f64), mean(&|at| at[1] as f64)]);
        let colour = (mean(&|at| image[at].into()) - low) / (high - low);
        assert!((centres.colours().unwrap()[[label, 0]] - colour).abs() < 2e-5);
    }
}

#[test]
fn what_it_cannot_do_is_refused_by_name() {
    let (image, refine) = (Array3::<u8>::zeros((2, 9, 9)), Options::new().refine(true));
    let seeds = slic_host::Centres::from_positions(Array2::ones((1, 3)));
    let mut engine = Rig::Cpu.engine();
    let errors = [
        (engine.job(&image, &refine.clone().mode(Mode::Exact)).run(), "exact mode refuses refine"),
        (engine.job(&image, &refine.clone().enforce_connectivity(false)).run(), "refine needs enforce_connectivity"),
        (engine.job(&image, &refine.clone().frames(0).track(true)).run(), "refine and track"),
        (engine.job(&image, &refine).seeds(&seeds).run(), "false with seeds"),
    ];
    for (outcome, cause) in errors {
        let error = outcome.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidOption && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_refusal_says_which_way_the_size_must_go() {
    let (image, mut engine) =
        (Array3::<u8>::zeros((240, 60, 60)), Rig::Cpu.builder().memory_limit(1024).build().unwrap());
    for (size, cure) in [(2.0, "larger segments need less"), (30.0, "smaller segments need less")] {
        for refine in [false, true] {
            let error = engine.job(&image, &Options::new().segment_size(size).refine(refine)).run().unwrap_err();
            assert!(error.to_string().contains(cure), "{error}");
        }
    }
}
