//! The means of filters, against plain convolutions in double precision. Python's tests hold them to SciPy.

use std::ops::ControlFlow;

use fastrand::Rng;
use slic_host::internals::{Tune, vector_levels};
use slic_host::ndarray::{Array2, ArrayD, ArrayViewD, Axis, Dimension, IxDyn, Zip, s};
use slic_host::regions::{FilterMeans, RegionOptions, Step};
use slic_host::{AxisDescription, Description, Engine, ErrorKind, Input, Result};

use crate::regions::{assert_refused, labels_of_shape, random_image, random_labels};
use crate::regions_in_parts::{random_stack, source};
use crate::support::Rig;

on_every_device!(
    means_match_plain_convolutions,
    any_tiles_slabs_and_device_give_the_same_bits,
    each_frame_is_filtered_as_if_alone,
    derivatives_are_right_on_thick_slices,
    missing_samples_are_left_out_of_the_blur,
    units_offsets_and_outliers_cost_no_accuracy,
    progress_ends_at_one_and_can_cancel,
    bad_scales_are_refused,
);

fn all(means: &FilterMeans) -> impl Iterator<Item = f64> {
    [means.gaussian(), means.gradient(), means.laplacian()].into_iter().flatten().copied()
}

fn bits(means: &FilterMeans) -> Vec<u64> {
    all(means).map(f64::to_bits).collect()
}

/// A derivative of a Gaussian along one axis, as SciPy takes it.
fn derivative(image: ArrayD<f64>, axis: usize, sigma: f64, order: usize) -> ArrayD<f64> {
    let radius = (4.0 * sigma + 0.5) as isize;
    let curve = |offset: isize| (-0.5 * (offset as f64 / sigma).powi(2)).exp();
    let total: f64 = (-radius..=radius).map(curve).sum();
    let weight = |offset: isize| {
        let ratio = offset as f64 / sigma.powi(2);
        [1.0, ratio, ratio * ratio - sigma.powi(-2)][order] * curve(offset) / total
    };
    let weights: Vec<(isize, f64)> = (-radius..=radius).map(|offset| (offset, weight(offset))).collect();
    let len = image.shape()[axis] as isize;
    let mirrored = |at: isize| at.rem_euclid(2 * len).min(2 * len - 1 - at.rem_euclid(2 * len)) as usize;
    let mut result = image.clone();
    Zip::from(result.lanes_mut(Axis(axis))).and(image.lanes(Axis(axis))).for_each(|mut target, line| {
        for (at, value) in target.iter_mut().enumerate() {
            *value = weights.iter().map(|&(offset, weight)| weight * line[mirrored(at as isize + offset)]).sum();
        }
    });
    result
}

/// The three filtered images. `steps` is the voxel's size, as multiples of the finest side.
fn plain_filters(image: ArrayViewD<'_, f64>, scale: f64, steps: &[f64]) -> [ArrayD<f64>; 3] {
    let axes: Vec<usize> = (0..image.ndim()).filter(|&axis| image.shape()[axis] > 1).collect();
    let along = |chosen: usize, order: usize| {
        let mut filtered = image.to_owned();
        for &axis in &axes {
            filtered = derivative(filtered, axis, scale / steps[axis], if axis == chosen { order } else { 0 });
        }
        filtered / steps[chosen].powi(order as i32)
    };
    let mut squares = ArrayD::zeros(image.shape());
    let mut laplacian = ArrayD::zeros(image.shape());
    for &axis in &axes {
        squares += &along(axis, 1).pow2();
        laplacian += &along(axis, 2);
    }
    [along(0, 0), squares.sqrt(), laplacian]
}

fn plain_mean(values: &ArrayD<f64>, labels: &ArrayD<u64>, id: u64) -> f64 {
    let own: Vec<f64> = values.iter().zip(labels).filter(|&(_, &label)| label == id).map(|(&value, _)| value).collect();
    own.iter().sum::<f64>() / own.len() as f64
}

fn means_match_plain_convolutions(rig: Rig) {
    let mut engine = rig.builder().short_launches().build().unwrap();
    for seed in rig.seeds(20) {
        let rng = &mut Rng::with_seed(seed);
        let labels = random_labels(rng);
        let image = random_image(rng, labels.shape(), |rng| rng.i16(-1000..1000));
        let spacing: Vec<f64> = labels.shape().iter().map(|_| *rng.choice(&[0.4, 0.4, 0.5]).unwrap()).collect();
        let long = spacing.iter().zip(labels.shape()).filter(|&(_, &len)| len > 1);
        let Some(finest) = long.map(|(&length, _)| length).reduce(f64::min) else { continue };
        let steps: Vec<f64> = spacing.iter().map(|length| length / finest).collect();
        let scales = [2.3, 1.1];
        let mut regions = engine.regions(&labels, &RegionOptions::new().spacing(spacing)).unwrap();
        let found = match rng.bool() {
            true => regions.filter_means(&image, &scales).unwrap(),
            false => regions.filter_means(&image.mapv(f32::from), &scales).unwrap(),
        };
        for (channel, samples) in image.mapv(f64::from).axis_iter(Axis(labels.ndim())).enumerate() {
            for (index, &scale) in scales.iter().enumerate() {
                let expected = plain_filters(samples.view(), scale, &steps);
                for (means, filtered) in [found.gaussian(), found.gradient(), found.laplacian()].iter().zip(&expected) {
                    for (row, &id) in regions.ids().iter().enumerate() {
                        let error = means[[row, index, channel]] - plain_mean(filtered, &labels, id);
                        assert!(error.abs() < 1e-3, "seed {seed}: {error}");
                    }
                }
            }
        }
    }
}

/// Noise with a few missing samples, outliers and infinities.
fn rough_image(rng: &mut Rng, shape: &[usize]) -> ArrayD<f32> {
    let mut image = random_image(rng, shape, |rng| rng.f32() - 0.3);
    for value in [f32::NAN, -9.0, 1e20, f32::INFINITY] {
        if rng.u8(..3) == 0 {
            let at = rng.usize(..image.len());
            image.as_slice_mut().unwrap()[at] = value;
        }
    }
    image
}

fn any_tiles_slabs_and_device_give_the_same_bits(rig: Rig) {
    let scales = [0.6, 1.4];
    for seed in rig.seeds(30) {
        let rng = &mut Rng::with_seed(seed);
        let mut options = RegionOptions::new().nodata(-9.0);
        let mut labels = random_labels(rng);
        if seed % 3 == 0 {
            let (stack, axis) = random_stack(rng);
            labels = stack;
            options = options.frames(axis as isize);
        }
        let image = rough_image(rng, labels.shape());
        let in_memory = |mut engine: Engine| {
            bits(&engine.regions(&labels, &options).unwrap().filter_means(&image, &scales).unwrap())
        };
        let expected = in_memory(Rig::Cpu.engine());
        let level = *rng.choice(&vector_levels()).unwrap();
        assert_eq!(
            in_memory(rig.builder().short_launches().vector_level(level).build().unwrap()),
            expected,
            "seed {seed}"
        );

        let by_slabs = |limit: u64| -> Result<Vec<u64>> {
            let mut engine = rig.builder().memory_limit(limit).build()?;
            let mut labels = source(&labels);
            let mut planned = source(&image);
            let steps = [Step::FilterMeans(&Input::from_source(&mut planned), &scales)];
            let mut regions = engine.regions_by_slabs(Input::from_source(&mut labels), &options, &steps)?;
            Ok(bits(&regions.filter_means(Input::from_source(&mut source(&image)), &scales)?))
        };
        let least = by_slabs(100).unwrap_err().least_limit().unwrap();
        for limit in [least, least * 3 / 2] {
            assert_eq!(by_slabs(limit).unwrap(), expected, "seed {seed}");
        }
    }
}

fn each_frame_is_filtered_as_if_alone(rig: Rig) {
    for seed in rig.seeds(20) {
        let rng = &mut Rng::with_seed(seed);
        let mut engine = if seed % 2 == 0 { rig.engine() } else { rig.builder().short_launches().build().unwrap() };
        let (labels, axis) = random_stack(rng);
        let image = random_image(rng, labels.shape(), |rng| rng.u16(..));
        let mut regions = engine.regions(&labels, &RegionOptions::new().frames(axis as isize)).unwrap();
        let offsets = regions.frame_offsets().to_vec();
        let stack = regions.filter_means(&image, &[1.5]).unwrap();
        for (frame, rows) in offsets.windows(2).enumerate() {
            let mut engine = Rig::Cpu.engine();
            let mut regions = engine.regions(labels.index_axis(Axis(axis), frame), &RegionOptions::new()).unwrap();
            let alone = regions.filter_means(image.index_axis(Axis(axis), frame), &[1.5]).unwrap();
            let part = s![rows[0]..rows[1], .., ..];
            assert_eq!(stack.gaussian().slice(part), alone.gaussian(), "seed {seed}");
            assert_eq!(stack.gradient().slice(part), alone.gradient(), "seed {seed}");
            assert_eq!(stack.laplacian().slice(part), alone.laplacian(), "seed {seed}");
        }
    }
}

/// The scale is a fifth of a slice, at which SciPy's derivatives would give a slope of 0 and a curvature of -1000.
fn derivatives_are_right_on_thick_slices(rig: Rig) {
    let labels = ArrayD::from_shape_fn(IxDyn(&[7, 4, 4]), |at| u8::from(at[0] == 3));
    let image = ArrayD::from_shape_fn(IxDyn(&[7, 4, 4]), |at| 1000 + 25 * (at[0] as u16).pow(2));
    let mut description = Description::default();
    description.axes = vec![AxisDescription::default(); 3];
    for (axis, step) in description.axes.iter_mut().zip([1.0, 0.2, 0.2]) {
        axis.step = Some(step);
    }
    let mut engine = rig.engine();
    let plain = RegionOptions::new();
    let given =
        engine.regions(&labels, &plain.clone().spacing([5.0, 1.0, 1.0])).unwrap().filter_means(&image, &[1.0]).unwrap();
    // In voxels of the finest axis the image is 1000 + z², and the region lies at z = 15.
    for (found, expected) in all(&given).zip([1225.0, 30.0, 2.0]) {
        assert!((found - expected).abs() < 0.2, "{found} is not {expected}");
    }
    let described_image = Input::from(&image).described(description.clone());
    assert_eq!(engine.regions(&labels, &plain).unwrap().filter_means(described_image, &[1.0]).unwrap(), given);
    let described_labels = Input::from(&labels).described(description);
    assert_eq!(engine.regions(described_labels, &plain).unwrap().filter_means(&image, &[1.0]).unwrap(), given);
}

fn missing_samples_are_left_out_of_the_blur(rig: Rig) {
    let shape = IxDyn(&[40, 50]);
    let is_gap = ArrayD::from_shape_fn(shape.clone(), |at| at[0] + 2 * at[1] < 60);
    let labels = ArrayD::from_shape_fn(shape.clone(), |at| (1 + at[0] / 10 * 5 + at[1] / 10) as u64);
    let wave = ArrayD::from_shape_fn(shape, |at| 100.0 + 10.0 * (at[0] as f64 / 7.0).sin() + at[1] as f64);
    let image = Zip::from(&wave).and(&is_gap).map_collect(|&value, &is_gap| if is_gap { -1e6 } else { value });
    let mut engine = rig.builder().short_launches().build().unwrap();
    let found =
        engine.regions(&labels, &RegionOptions::new().nodata(-1e6)).unwrap().filter_means(&image, &[3.0]).unwrap();

    // The blur is a quotient, whose derivatives are taken here by differences.
    let blur = |image: ArrayD<f64>| derivative(derivative(image, 0, 3.0, 0), 1, 3.0, 0);
    let present = is_gap.mapv(|is_gap| f64::from(!is_gap));
    let blurred = blur(&wave * &present) / blur(present);
    let around = |at: &IxDyn, axis: usize| {
        [at[axis].saturating_sub(1), (at[axis] + 1).min(blurred.shape()[axis] - 1)].map(|coordinate| {
            let mut other = at.clone();
            other[axis] = coordinate;
            blurred[other]
        })
    };
    let slope = |at: &IxDyn, axis| (around(at, axis)[1] - around(at, axis)[0]) / 2.0;
    let curvature = |at: &IxDyn, axis| around(at, axis).iter().sum::<f64>() - 2.0 * blurred[at];
    let gradient = ArrayD::from_shape_fn(blurred.raw_dim(), |at| slope(&at, 0).hypot(slope(&at, 1)));
    let laplacian = ArrayD::from_shape_fn(blurred.raw_dim(), |at| curvature(&at, 0) + curvature(&at, 1));
    let left = Zip::from(&labels).and(&is_gap).map_collect(|&label, &is_gap| if is_gap { 0 } else { label });
    let checks = [
        (found.gaussian(), &blurred, 1e-4),
        (found.gradient(), &gradient, 0.02),
        (found.laplacian(), &laplacian, 0.02),
    ];
    for (means, expected, tolerance) in checks {
        assert!(means[[0, 0, 0]].is_nan(), "the first region has no samples");
        for (row, &mean) in means.iter().enumerate() {
            let expected = plain_mean(expected, &left, row as u64 + 1);
            assert!(
                (mean - expected).abs() < tolerance || mean.is_nan() && expected.is_nan(),
                "{row}: {mean}, {expected}"
            );
        }
    }
}

fn units_offsets_and_outliers_cost_no_accuracy(rig: Rig) {
    let rng = &mut Rng::with_seed(1);
    let labels = Array2::from_shape_fn((20, 60), |(_, x)| 1 + x as u8 / 20);
    let image = Array2::from_shape_simple_fn((20, 60), || f64::from(rng.u8(..)) / 256.0);
    let mut engine = rig.engine();
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    let mut gradients =
        |image: Array2<f64>| regions.filter_means(&image, &[2.0]).unwrap().gradient().flatten().to_vec();
    let expected = gradients(image.clone());
    let is_near = |found: f64, expected: f64| (found / expected - 1.0).abs() < 1e-5;
    for (unit, offset) in [(1e-250, 0.0), (1e250, 0.0), (1.0, 1e12), (1.0, -1e12)] {
        let found = gradients(&image * unit + offset);
        assert!((0..3).all(|row| is_near(found[row] / unit, expected[row])), "{unit}, {offset}: {found:?}");
    }
    let mut with_outlier = |outlier: f64| {
        let mut image = image.clone();
        image[[10, 9]] = outlier;
        gradients(image)
    };
    let [large, huge, infinite] = [1e10, -3e38, f64::INFINITY].map(&mut with_outlier);
    assert!(is_near(huge[0] / 3e38, large[0] / 1e10) && infinite[0].is_nan());
    for found in [large, huge, infinite, with_outlier(f64::MIN)] {
        assert!(is_near(found[1], expected[1]) && is_near(found[2], expected[2]), "{found:?}");
    }

    // A spot's tails fall to the least numbers that there are.
    let spot = Array2::from_shape_fn((20, 60), |(_, x)| (-(x as f64).powi(2) / 2.4).exp());
    let plain = plain_filters(spot.view().into_dyn(), 2.0, &[1.0; 2]);
    let expected = plain_mean(&plain[1], &labels.mapv(u64::from).into_dyn(), 1);
    assert!(is_near(gradients(spot)[0], expected));
}

fn progress_ends_at_one_and_can_cancel(rig: Rig) {
    let labels = labels_of_shape(&mut Rng::with_seed(1), &[50, 60]);
    let mut engine = rig.builder().short_launches().build().unwrap();
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    let cancelled = regions.filter_means_with_progress(&labels, &[1.0], |_| ControlFlow::Break(()));
    assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
    let mut shares = Vec::new();
    let note = |share| {
        shares.push(share);
        ControlFlow::Continue(())
    };
    regions.filter_means_with_progress(&labels, &[1.0], note).unwrap();
    assert!(shares[0] < 0.5 && shares.is_sorted() && shares.last() == Some(&1.0), "{shares:?}");
}

fn bad_scales_are_refused(rig: Rig) {
    let labels = Array2::<u8>::ones((1, 1));
    let mut engine = rig.engine();
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    let many: Vec<f64> = (1..18).map(f64::from).collect();
    for scales in [&[][..], &[0.0], &[-1.0], &[f64::NAN], &[65.0], &[2.0, 2.0], &many] {
        assert_refused(regions.filter_means(&labels, scales), ErrorKind::InvalidOption, "scales");
    }
    assert_refused(regions.filter_means(&Array2::<u8>::ones((2, 3)), &[1.0]), ErrorKind::InvalidInput, "shape");
    let widest = regions.filter_means(&labels, &[0.1, 64.0]).unwrap();
    assert!(widest.gaussian().iter().all(|mean| (mean - 1.0).abs() < 1e-5));
    assert_eq!(widest.gaussian().raw_dim().slice(), [1, 2, 1]);
}
