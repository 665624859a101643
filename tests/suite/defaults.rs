//! The range, the blur, the compactness and the merge that a job takes when it is given none.

use std::ops::ControlFlow;

use fastrand::Rng;
use slic_host::ndarray::{Array2, Array3, ArrayD, ArrayView2, Axis, Dimension, s, stack};
use slic_host::{ErrorKind, IntensityRange, Merge, Mode, Options, Segmentation, Stage};

use crate::support::{Rig, assert_sound, purity};

on_every_device!(the_statistics_are_the_samples_own, the_blur_is_the_documented_filter);

const SIDE: usize = 200;

/// Three phases in wavy patches.
fn phases() -> Array2<u32> {
    Array2::from_shape_fn((SIDE, SIDE), |(y, x)| {
        let (y, x) = (y as f64, x as f64);
        let field = (x / 13.0 + (y / 17.0).sin()).sin() + (y / 11.0 + (x / 23.0).cos()).sin();
        u32::from(field > -0.5) + u32::from(field > 0.6)
    })
}

/// About a standard normal number.
fn normal(rng: &mut Rng) -> f64 {
    (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0
}

fn noisy(truth: &Array2<u32>, values: &[f64], noise: f64) -> Array2<f64> {
    let rng = &mut Rng::with_seed(1);
    truth.mapv(|phase| values[phase as usize] + noise * normal(rng))
}

fn run<'a>(image: impl Into<slic_host::Input<'a>>, options: &Options) -> Segmentation {
    Rig::Cpu.engine().job(image.into(), options).run().unwrap()
}

/// Checks that the defaults leave under a third of the errors that scikit-image's options do.
#[track_caller]
fn assert_better(image: &ArrayD<f64>, truth: ArrayView2<'_, u32>, options: Options) {
    let options = options.n_segments(300);
    let result = run(image, &options);
    let fixed = options.merge(Merge::Skimage).range(IntensityRange::MinMax).compactness(0.1).range_per_channel(false);
    let [error, fixed_error] =
        [&result, &run(image, &fixed)].map(|result| 1.0 - purity(result.labels(), truth.into_dyn()));
    assert!(error < 0.04 && 3.0 * error < fixed_error, "{error} against {fixed_error}");
    assert_eq!(result.summary().warnings(), []);
    assert_sound(&result, None, 1);
}

#[test]
fn noise_outliers_and_dim_stains_need_no_option() {
    let truth = phases();
    assert_better(&noisy(&truth, &[0.0, 1.0, 2.0], 0.45).into_dyn(), truth.view(), Options::new());

    let mut hot = noisy(&truth, &[100.0, 130.0, 160.0], 3.0);
    hot[[7, 9]] = 65_535.0;
    assert_better(&hot.into_dyn(), truth.view(), Options::new());

    let mut body = truth.clone();
    body.slice_mut(s![.., ..30]).fill(3);
    body.slice_mut(s![80..120, 80..120]).fill(4);
    assert_better(&noisy(&body, &[0.0, 45.0, 90.0, -1000.0, 1500.0], 8.0).into_dyn(), body.view(), Options::new());

    let bright = Array2::from_shape_fn((SIDE, SIDE), |(_, x)| u32::from(x > 90));
    let stains = [noisy(&bright, &[0.0, 4000.0], 40.0), noisy(&truth, &[0.0, 50.0, 100.0], 2.0)];
    let image = stack(Axis(2), &[stains[0].view(), stains[1].view()]).unwrap().into_dyn();
    assert_better(&image, (&truth + 3 * &bright).view(), Options::new().channel_axis(-1).range_per_channel(true));
}

#[test]
fn an_empty_stain_stays_quiet() {
    let truth = phases();
    let stains = [noisy(&truth, &[0.0, 50.0, 100.0], 1.0), noisy(&truth.t().to_owned(), &[9.0; 3], 3.0)];
    let image = stack(Axis(2), &[stains[0].view(), stains[1].view()]).unwrap();
    let result = run(&image, &Options::new().channel_axis(-1).range_per_channel(true).n_segments(300));
    let (low, high) = result.summary().channel_ranges()[1];
    // The median difference of two normal numbers is 0.954 of their deviation.
    assert!((high - low) / (25.0 * 0.954 * 3.0) > 0.9, "{low} {high}");
    assert!(purity(result.labels(), truth.view().into_dyn()) > 0.99);
}

#[test]
fn what_is_given_is_kept() {
    let image = noisy(&phases(), &[0.0, 1.0, 2.0], 0.45);
    let chosen = |options: Options| {
        let summary = run(&image, &options.max_num_iter(1)).into_parts().1;
        (summary.compactness(), summary.blur(), summary.merge())
    };
    let (compactness, blur, merge) = chosen(Options::new());
    assert!(blur > 0.0 && merge == Some(Merge::Similar), "{blur} {merge:?}");
    assert_eq!(chosen(Options::new().compactness(0.3)), (0.3, 0.0, Some(Merge::Similar)));
    // The noise that no blur takes away asks for a higher compactness, and that which a wide one leaves for a lower.
    let [sharp, wide] = [0.0, 4.0].map(|sigma| chosen(Options::new().sigma(sigma)));
    assert!(sharp.0 > compactness && wide.0 < compactness && sharp.1 == 0.0 && wide.1 == 0.0, "{sharp:?} {wide:?}");
    assert_eq!(chosen(Options::new().min_size_factor(0.5)).2, Some(Merge::Skimage));
    assert_eq!(chosen(Options::new().max_size_factor(3.0)).2, Some(Merge::Skimage));
    assert_eq!(chosen(Options::new().enforce_connectivity(false)).2, None);
    assert_eq!(chosen(Options::new().mode(Mode::Exact)), (0.1, 0.0, Some(Merge::Skimage)));
}

fn the_statistics_are_the_samples_own(rig: Rig) {
    let mut engine = rig.engine();
    let options = Options::new().max_num_iter(1);
    let mut image = noisy(&phases(), &[0.0, 10.0, 20.0], 1.0).slice_move(s![..60, ..]);
    image[[3, 3]] = 1e6;
    // Neither an offset that dwarfs the samples nor a mask that leaves few of them may blunt the statistics.
    let few = Array2::from_shape_fn(image.dim(), |(y, x)| (2..22).contains(&y) && (2..42).contains(&x));
    for (offset, mask) in [(0.0, None), (1e9, None), (0.0, Some(&few))] {
        let shifted = &image + offset;
        let mut job = engine.job(&shifted, &options);
        if let Some(mask) = mask {
            job = job.mask(mask);
        }
        let summary = job.run().unwrap().into_parts().1;
        let (low, high) = summary.range().unwrap();
        let inside = shifted.indexed_iter().filter(|&(at, _)| at != (3, 3) && mask.is_none_or(|mask| mask[at]));
        let (least, greatest) = inside.fold((f64::MAX, f64::MIN), |(a, b), (_, &value)| (a.min(value), b.max(value)));
        assert!(low == least && greatest <= high && high <= greatest + (greatest - least) / 4.0, "{low} {high}");
        let noise = summary.noise().unwrap() * (high - low);
        assert!((0.85..1.2).contains(&noise), "{noise}");
    }
    let widest = Array2::from_shape_fn((20, 20), |(y, x)| if (y + x) % 2 == 0 { f64::MAX } else { f64::MIN });
    let result = engine.job(&widest, &options).run().unwrap();
    assert_eq!(result.summary().range(), Some((f64::MIN, f64::MAX)));
    assert_sound(&result, None, 1);
}

/// With a segment for each voxel, the centres' colours are the features.
fn the_blur_is_the_documented_filter(rig: Rig) {
    let rng = &mut Rng::with_seed(4);
    let image = Array3::from_shape_simple_fn((10, 5, 37), || rng.f64());
    let spacing = [2.0, 1.0, 1.0];
    let options = Options::new().n_segments(image.len()).spacing(spacing).max_num_iter(1);
    let options = options.range(IntensityRange::Values(0.0, 1.0));
    let summary = rig.engine().job(&image, &options).keep_centres(true).run().unwrap().into_parts().1;
    assert_eq!(summary.blur(), 1.0 / 3.0);

    let mut expected = image.into_dyn();
    for axis in 0..3 {
        let weight = summary.blur() / (spacing[axis] * spacing[axis]);
        expected = ArrayD::from_shape_fn(expected.shape(), |at| {
            let neighbour = |step: isize| {
                let mut at = at.slice().to_vec();
                at[axis] = at[axis].saturating_add_signed(step).min(expected.shape()[axis] - 1);
                expected[&at[..]]
            };
            weight * (neighbour(-1) + neighbour(1)) + (1.0 - 2.0 * weight) * neighbour(0)
        });
    }
    let colours = summary.centres().unwrap().colours().unwrap();
    assert_eq!(colours.len(), expected.len());
    assert!(colours.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-6));
}

#[test]
fn a_wide_blur_can_be_cancelled_before_it_ends() {
    let image = Array2::<u8>::zeros((1500, 1500));
    let mut engine = Rig::Cpu.builder().threads(1).build().unwrap();
    let options = Options::new().sigma(300.0);
    let mut last = None;
    let job = engine.job(&image, &options).on_progress(|progress| {
        last = Some(progress.stage());
        if progress.stage() == Stage::Range { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert_eq!(job.run().unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(last, Some(Stage::Smooth));
}

#[test]
fn noise_does_not_raise_the_compactness_of_refinement() {
    let rng = &mut Rng::with_seed(5);
    let bands = Array3::from_shape_simple_fn((40, 40, 32), || normal(rng));
    let compactness = |refine: bool| {
        let options = Options::new().n_segments(9).channel_axis(-1).refine(refine);
        Rig::Cpu.engine().job(&bands, &options).run().unwrap().summary().compactness()
    };
    assert!(compactness(false) > 0.3);
    assert_eq!(compactness(true), 0.1);
}
