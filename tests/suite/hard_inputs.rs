//! Inputs on which other SLIC tools fail.

use fastrand::Rng;
use slic_host::ndarray::{Array2, Array3, ArrayD, ArrayView, ShapeBuilder, s};
use slic_host::{ErrorKind, IntensityRange, Merge, Mode, Options, Remedy, Segmentation, Warning};

use crate::support::{Rig, assert_sound, purity};

on_every_device!(step_edge, noise, masks, non_finite_samples, outliers, tiny_images, extreme_options);

const MODES: [Mode; 2] = [Mode::Fast, Mode::Exact];

fn only_grid(result: &Segmentation) -> bool {
    matches!(result.summary().warnings(), [Warning::SeedGrid { .. }])
}

fn step() -> Array2<u8> {
    Array2::from_shape_fn((40, 40), |(_, x)| if x < 13 { 20 } else { 200 })
}

fn follows_the_step(result: &Segmentation) -> bool {
    purity(result.labels(), step().mapv(u32::from).into_dyn().view()) == 1.0
}

fn step_edge(rig: Rig) {
    let mut engine = rig.engine();
    for options in MODES.map(|mode| Options::new().n_segments(4).mode(mode)) {
        let result = engine.job(&step(), &options).run().unwrap();
        assert!(follows_the_step(&result) && result.summary().warnings().is_empty());
        assert!(only_grid(&engine.job(&step(), &options.compactness(10.0)).run().unwrap()));
    }
}

fn noise(rig: Rig) {
    let (mut engine, mut rng) = (rig.engine(), Rng::with_seed(0));
    let (image, options) = (Array2::from_shape_simple_fn((64, 64), || rng.f64()), Options::new().n_segments(64));
    for mode in MODES {
        let result =
            engine.job(&image, &options.clone().mode(mode).merge(Merge::Skimage).compactness(0.1)).run().unwrap();
        let [warning @ Warning::LostSeeds { seeded: 64, .. }] = result.summary().warnings() else {
            panic!("{result:?}")
        };
        assert!(warning.message().remedies().any(|remedy| *remedy == Remedy::set("merge", Merge::Similar)));
    }
    let result = engine.job(&image, &options).run().unwrap();
    assert_eq!((result.count(), result.summary().warnings()), (64, &[][..]));
}

fn masks(rig: Rig) {
    let mut engine = rig.engine();
    let mut run = |image: &Array2<f64>, mask: &Array2<bool>, options: Options| {
        let result = engine.job(image, &options).mask(mask).run()?;
        assert_sound(&result, Some(&mask.clone().into_dyn()), 1);
        Ok::<_, slic_host::Error>(result)
    };
    for merge in [Merge::Skimage, Merge::Similar] {
        let island = Array2::from_shape_fn((20, 20), |(y, x)| y + x == 0 || y.min(x) >= 5);
        run(&Array2::zeros((20, 20)), &island, Options::new().n_segments(4).merge(merge)).unwrap();
        // Specks that no window reaches.
        let specks = Array2::from_shape_fn((120, 120), |(y, x)| y.max(x) < 25 || (y % 50, x % 50) == (17, 17));
        run(&Array2::zeros((120, 120)), &specks, Options::new().n_segments(90).merge(merge)).unwrap();
    }

    let (corner, mut image) = (
        Array2::from_shape_fn((32, 32), |(y, x)| y.max(x) >= 4),
        Array2::from_shape_fn((32, 32), |(y, x)| (y * x) as f64),
    );
    let clean = run(&image, &corner, Options::new().n_segments(9).sigma(1.0)).unwrap();
    image.slice_mut(s![..4, ..4]).fill(f64::NAN);
    assert_eq!(run(&image, &corner, Options::new().n_segments(9).sigma(1.0)).unwrap().labels(), clean.labels());

    let zeros = Array2::zeros((32, 32));
    assert_eq!(run(&zeros, &Array2::from_elem((32, 32), true), Options::new().n_segments(1)).unwrap().count(), 1);
    let nearly_full = Array2::from_shape_fn((64, 64), |at| at != (9, 9));
    assert_eq!(
        run(&Array2::zeros((64, 64)), &nearly_full, Options::new().n_segments(160)).unwrap().summary().seeded(),
        160
    );
    for options in MODES.map(|mode| Options::new().mode(mode)) {
        assert!(
            run(&zeros, &Array2::from_elem((32, 32), false), options.clone())
                .unwrap_err()
                .to_string()
                .contains("mask is empty")
        );
        assert!(run(&zeros, &Array2::from_elem((32, 31), true), options).unwrap_err().to_string().contains("[32, 31]"));
    }
}

fn non_finite_samples(rig: Rig) {
    let mut engine = rig.engine();
    for (mode, bad) in MODES
        .into_iter()
        .flat_map(|mode| [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY].map(|bad| (mode, bad)))
    {
        let mut image = Array3::zeros((6, 7, 8));
        (image[[2, 3, 4]], image[[5, 0, 0]]) = (bad, bad);
        let error = engine.job(&image, &Options::new().mode(mode)).run().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("[2, 3, 4]") && error.to_string().contains("mask"), "{error}");
    }
}

fn outliers(rig: Rig) {
    let (mut engine, options) = (rig.engine(), Options::new().n_segments(4));
    for outlier in [-3.4e38, 65535.0] {
        let mut image = step().mapv(f32::from);
        image[[30, if outlier < 0.0 { 3 } else { 30 }]] = outlier;
        let fixed = options.clone().range(IntensityRange::MinMax).compactness(0.1);
        assert!(MODES.iter().all(|&mode| only_grid(&engine.job(&image, &fixed.clone().mode(mode)).run().unwrap())));
        for range in [IntensityRange::Auto, IntensityRange::Values(20.0, 200.0), IntensityRange::Percentiles(1.0, 99.0)]
        {
            let result = engine.job(&image, &options.clone().range(range)).run().unwrap();
            assert!(follows_the_step(&result) && result.summary().warnings().is_empty());
        }
    }
    let widest = step().mapv(|value| if value < 100 { f64::MIN } else { f64::MAX });
    assert!(follows_the_step(&engine.job(&widest, &options).run().unwrap()));
}

fn tiny_images(rig: Rig) {
    let mut engine = rig.engine();
    for (mode, (shape, count)) in
        MODES.into_iter().flat_map(|mode| [([5, 5], 25), ([1, 1], 1), ([1, 100], 100)].map(|case| (mode, case)))
    {
        let image = Array2::from_shape_fn(shape, |(y, x)| (y * 5 + x) as u8);
        let result = engine.job(&image, &Options::new().n_segments(500).mode(mode)).run().unwrap();
        assert!(result.labels().iter().copied().eq(1..=count), "{shape:?}");
    }
}

fn extreme_options(rig: Rig) {
    let mut engine = rig.engine();
    for (compactness, spacing) in
        [(1e-12, [1e-12, 1e12]), (1e12, [1e12, 1e12]), (1e-12, [1e12, 1.0]), (1e12, [1e-12, 1e-12])]
    {
        let options =
            Options::new().n_segments(9).compactness(compactness).spacing(spacing).slic_zero(true).max_num_iter(3);
        assert_sound(&engine.job(&step(), &options).run().unwrap(), None, 1);
    }
}

#[test]
fn axes_are_inferred_from_the_shape() {
    let shape = |shape: &[usize]| Options::new().label_shape(shape).unwrap();
    assert_eq!(shape(&[60, 256, 256]), [60, 256, 256]);
    assert_eq!(shape(&[60, 256, 3]), [60, 256]);
    assert_eq!(shape(&[6, 7, 8, 9]), [6, 7, 8]);
}

#[test]
fn bad_options_are_named_with_their_value_and_range() {
    let new = Options::new;
    let exact = || new().mode(Mode::Exact);
    let cases = [
        (new().n_segments(0), "n_segments is 0, but must be at least 1"),
        (new().compactness(0.0), "compactness is 0, but must be from 1e-12 to 1e12"),
        (new().compactness(-2.0), "compactness is -2,"),
        (new().compactness(f64::NAN), "compactness is NaN,"),
        (new().sigma(-1.0), "sigma is -1, but must be from 0"),
        (new().sigma(5000.0), "sigma is 5000 voxels, but must be at most 1000"),
        (new().spacing([1.0, 0.0]), "spacing is 0,"),
        (new().spacing([1.0, 1.0, 1.0]), "each of the 2 spatial axes"),
        (new().max_num_iter(0), "max_num_iter is 0, but must be from 1"),
        (new().max_num_iter(usize::MAX), "max_num_iter is 1.8"),
        (new().max_size_factor(0.001), "max_size_factor is 0.001, but must be at least"),
        (new().start_label(2), "start_label is 2, but must be 0 or 1"),
        (new().channel_axis(-1), "channel_axis is -1,"),
        (new().segment_size(0.5), "segment_size is 0.5,"),
        (new().segment_size(4.0).n_segments(3), "give one"),
        (new().range(IntensityRange::Values(2.0, 1.0)), "range is 2,1,"),
        (new().range(IntensityRange::Percentiles(1.0, 101.0)), "range is p1,p101,"),
        (exact().merge(Merge::Similar), "exact mode refuses merge"),
        (exact().segment_size(4.0), "exact mode refuses segment_size"),
        (exact().range(IntensityRange::Unscaled), "exact mode refuses range"),
        (exact().nodata(0.0), "exact mode refuses nodata"),
    ];
    for (options, expected) in cases {
        let error = Rig::Cpu.engine().job(&step(), &options).run().unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidOption && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn bad_shapes_are_refused_before_anything_is_allocated() {
    let mut engine = Rig::Cpu.engine();
    let cases: [(&[usize], _); 6] = [
        (&[0, 5], "is empty"),
        (&[5], "2 or 3 spatial axes"),
        (&[2, 2, 2, 2, 2], "2 or 3 spatial axes"),
        (&[2, 2, 2, 5000], "5000 channels"),
        (&[2, 1 << 29], "longer than the limit"),
        (&[1 << 20, 1 << 20, 1 << 20], "2^40 voxels"),
    ];
    for (shape, expected) in cases {
        let (one, empty) = ([0u8], ArrayD::zeros(vec![0, 5]));
        let image = if shape.contains(&0) {
            empty.view()
        } else {
            ArrayView::from_shape(shape.strides(&vec![0; shape.len()]), &one).unwrap()
        };
        let error = engine.job(image, &Options::new()).run().unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(expected), "{error}");
    }
    assert_eq!(engine.memory_held(), 0);
}
