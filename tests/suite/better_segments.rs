//! Segment sizes, intensity ranges and no-data values.

use fastrand::Rng;
use slic_host::ndarray::{Array2, Array3, Axis};
use slic_host::{IntensityRange, Options};

use crate::support::{Rig, assert_sound, patches};

on_every_device!(segment_size, percentiles, unscaled, nodata);

fn segment_size(rig: Rig) {
    let mut engine = rig.engine();
    let image = patches(&mut Rng::with_seed(3), &[12, 30, 41, 1], 20);
    let options = Options::new().segment_size([2.0, 10.0, 10.0]).compactness(1.0).max_num_iter(4);
    let result = engine.job(&image, &options).run().unwrap();
    assert_eq!(result.summary().seeded(), 6 * 3 * 4);
    let labels = result.labels();
    let planes = |label| labels.axis_iter(Axis(0)).filter(|plane| plane.iter().any(|&other| other == label)).count();
    assert!((1..=result.count()).map(planes).sum::<usize>() <= 3 * result.count() as usize);

    let mut with =
        |spacing: [f64; 3]| engine.job(&image, &options.clone().spacing(spacing)).run().unwrap().into_labels();
    assert_eq!(with([3.0, 1.0, 1.0]), with([3.3e-6, 1.1e-6, 1.1e-6]));
    assert_eq!(with([7.0, 7.0, 7.0]), labels);
    assert_ne!(with([2.0, 1.0, 1.0]), labels);

    let half = Array3::from_shape_fn((12, 30, 41), |(z, ..)| z < 6);
    assert_eq!(engine.job(&image, &options).mask(&half).run().unwrap().summary().seeded(), 3 * 3 * 4);
}

fn percentiles(rig: Rig) {
    let (mut engine, mut rng) = (rig.engine(), Rng::with_seed(5));
    let values = Array2::from_shape_simple_fn((21, 30), || f64::from(rng.i16(-3000..3000)));
    let mut sorted: Vec<f64> = values.iter().copied().collect();
    sorted.sort_by(f64::total_cmp);
    for percents in [[0.0, 100.0], [1.0, 99.5], [49.9, 50.1]] {
        let expected = percents.map(|percent| {
            let place: f64 = percent / 100.0 * 629.0;
            sorted[place as usize] * (1.0 - place.fract()) + sorted[place.ceil() as usize] * place.fract()
        });
        let options = Options::new().max_num_iter(1).range(IntensityRange::Percentiles(percents[0], percents[1]));
        let (single, short) = (values.mapv(|value| value as f32), values.mapv(|value| value as i16));
        for result in [
            engine.job(&values, &options).run(),
            engine.job(&single, &options).run(),
            engine.job(&short, &options).run(),
        ] {
            let (low, high) = result.unwrap().summary().range().unwrap();
            assert!((low - expected[0]).abs() < 1e-9 && (high - expected[1]).abs() < 1e-9, "{low} {high} {expected:?}");
        }
    }
}

fn unscaled(rig: Rig) {
    let mut engine = rig.engine();
    let mut image = patches(&mut Rng::with_seed(8), &[30, 40, 1], 20).mapv(u16::from);
    image[[0, 0, 0]] = 512;
    image[[0, 1, 0]] = 0;
    let options = Options::new().channel_axis(-1).n_segments(20).max_num_iter(3);
    let raw = engine.job(&image, &options.clone().range(IntensityRange::Unscaled).compactness(64.0)).run().unwrap();
    let scaled = engine.job(&image, &options.compactness(0.125).range(IntensityRange::MinMax)).run().unwrap();
    assert_eq!(raw.labels(), scaled.labels());
    assert_eq!((raw.summary().range(), scaled.summary().range()), (None, Some((0.0, 512.0))));
}

fn nodata(rig: Rig) {
    let mut engine = rig.engine();
    let mask = Array2::from_shape_fn((30, 40), |(y, x)| y + x > 20 && x != 30);
    let options = Options::new().n_segments(12).max_num_iter(3).start_label(0);
    for value in [f64::NAN, -9999.1, f64::INFINITY] {
        let image = Array2::from_shape_fn((30, 40), |at| if mask[at] { (at.0 * at.1) as f32 } else { value as f32 });
        let result = engine.job(&image, &options.clone().nodata(value)).run().unwrap();
        assert_sound(&result, Some(&mask.clone().into_dyn()), 0);
        assert_eq!(result.summary().outside_label(), Some(u32::MAX));
        assert_eq!(result.labels(), engine.job(&image, &options).mask(&mask.mapv(f32::from)).run().unwrap().labels());
    }
}
