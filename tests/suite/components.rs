//! Connected parts, in memory, by frames and by slabs, against a plain flood fill.

use std::collections::BTreeSet;

use fastrand::Rng;
use slic_host::ndarray::{Array2, ArrayD, ArrayViewD, Axis, array};
use slic_host::regions::ComponentOptions;
use slic_host::{ErrorKind, Input, Output, Result};

use crate::regions::{assert_refused, random_labels};
use crate::regions_in_parts::{Sink, random_stack, source};
use crate::support::{Rig, neighbours, padded, pieces};

on_every_device!(
    objects_are_the_judges_under_any_limit,
    each_frame_is_numbered_as_if_alone,
    parts_that_meet_only_in_the_last_slab_are_one,
    any_whole_numbers_are_classes,
);

fn judge(classes: ArrayViewD<'_, i16>, options: &ComponentOptions) -> ArrayD<u32> {
    let shape = padded(classes.shape());
    let mut cleaned: Vec<_> = classes.iter().map(|&class| (class != 0).then_some(class)).collect();
    for speck in pieces(shape, &cleaned).into_iter().filter(|part| part.len() < options.min_size as usize) {
        speck.into_iter().for_each(|voxel| cleaned[voxel] = None);
    }
    let background: Vec<_> = cleaned.iter().map(|class| class.is_none().then_some(())).collect();
    for hole in pieces(shape, &background).into_iter().filter(|part| part.len() <= options.fill_holes as usize) {
        let around = hole.iter().flat_map(|&voxel| neighbours(shape, voxel)).filter_map(|voxel| cleaned[voxel]);
        let around = BTreeSet::from_iter(around);
        if around.len() == 1 {
            hole.into_iter().for_each(|voxel| cleaned[voxel] = around.first().copied());
        }
    }
    let mut objects = vec![0; cleaned.len()];
    for (number, part) in (1..).zip(pieces(shape, &cleaned)) {
        part.into_iter().for_each(|voxel| objects[voxel] = number);
    }
    ArrayD::from_shape_vec(classes.shape(), objects).unwrap()
}

/// Patches or noise, whose parts are of all sizes.
fn random_classes(rng: &mut Rng, patches: &ArrayD<u64>) -> ArrayD<i16> {
    let kinds = rng.i16(1..4);
    let noise = *rng.choice(&[0.0, 0.1, 1.0]).unwrap();
    let filled = 0.3 + 0.6 * rng.f32();
    patches.mapv(|patch| match rng.f32() < noise {
        true => i16::from(rng.f32() < filled) * rng.i16(1..=kinds),
        false => (patch % 7) as i16 % (kinds + 1) - kinds / 2,
    })
}

fn random_options(rng: &mut Rng) -> ComponentOptions {
    let sizes = [0, 0, 1, 2, 5, 40, 2_000_000_000];
    ComponentOptions::new().min_size(*rng.choice(&sizes[..6]).unwrap()).fill_holes(*rng.choice(&sizes).unwrap())
}

/// The objects and their counts, from a source to a sink.
fn by_slabs(
    rig: Rig,
    classes: &ArrayD<i16>,
    options: &ComponentOptions,
    limit: u64,
) -> Result<(ArrayD<u32>, Vec<u32>)> {
    let mut engine = rig.builder().memory_limit(limit).build()?;
    let mut objects = Sink(Vec::new());
    let found =
        engine.components_into(Input::from_source(&mut source(classes)), options, Output::from_sink(&mut objects))?;
    Ok((ArrayD::from_shape_vec(classes.shape(), objects.0).unwrap(), found.counts().to_vec()))
}

/// Checks the result in memory, under the limit that a refusal names, and under a larger one.
fn check(rig: Rig, classes: &ArrayD<i16>, options: &ComponentOptions, expected: (ArrayD<u32>, Vec<u32>), seed: u64) {
    let (objects, found) = rig.engine().components(classes, options).unwrap();
    assert_eq!((objects, found.counts().to_vec()), expected, "seed {seed}: {options:?}");
    let least = by_slabs(rig, classes, options, 1).unwrap_err().least_limit().unwrap();
    for limit in [least, least + least * (1 + seed % 5) / 3] {
        assert_eq!(by_slabs(rig, classes, options, limit).unwrap(), expected, "seed {seed}: {options:?}, {limit}");
    }
}

fn count_of(objects: ArrayViewD<'_, u32>) -> u32 {
    objects.iter().copied().max().unwrap()
}

fn objects_are_the_judges_under_any_limit(rig: Rig) {
    for seed in rig.seeds(100) {
        let rng = &mut Rng::with_seed(seed);
        let patches = random_labels(rng);
        let classes = random_classes(rng, &patches);
        let options = random_options(rng);
        let objects = judge(classes.view(), &options);
        let counts = vec![count_of(objects.view())];
        check(rig, &classes, &options, (objects, counts), seed);
    }
}

fn each_frame_is_numbered_as_if_alone(rig: Rig) {
    for seed in rig.seeds(50) {
        let rng = &mut Rng::with_seed(seed);
        let (patches, axis) = random_stack(rng);
        let classes = random_classes(rng, &patches);
        let options = random_options(rng).frames(axis as isize);
        let mut objects = ArrayD::zeros(classes.shape());
        for (mut frame, classes) in objects.axis_iter_mut(Axis(axis)).zip(classes.axis_iter(Axis(axis))) {
            frame.assign(&judge(classes, &options));
        }
        let counts = objects.axis_iter(Axis(axis)).map(count_of).collect();
        check(rig, &classes, &options, (objects, counts), seed);
    }
}

fn parts_that_meet_only_in_the_last_slab_are_one(rig: Rig) {
    // Each U lies within the one before it, so its left and right arms have all the later ones between them.
    let nested = Array2::from_shape_fn((60, 41), |(y, x)| i16::from(x.min(40 - x).min(59 - y) % 2 == 0)).into_dyn();
    for (seed, options) in (0..).zip([ComponentOptions::new(), ComponentOptions::new().min_size(100).fill_holes(120)]) {
        let objects = judge(nested.view(), &options);
        let counts = vec![count_of(objects.view())];
        assert!(seed > 0 || counts == [11]);
        check(rig, &nested, &options, (objects, counts), seed);
    }
}

fn any_whole_numbers_are_classes(rig: Rig) {
    use ErrorKind::{InvalidInput, InvalidOption};
    let mut engine = rig.engine();
    let plain = ComponentOptions::new();
    let floats = array![[-1.0, -1.0, 0.0, 9.0, 3e9]];
    for (options, expected) in [
        (plain.clone(), [1, 1, 0, 2, 3]),
        (plain.clone().background(-1), [0, 0, 1, 2, 3]),
        (plain.clone().no_background(), [1, 1, 2, 3, 4]),
        (plain.clone().nodata(9.0), [1, 1, 0, 0, 2]),
    ] {
        assert_eq!(engine.components(&floats, &options).unwrap().0.as_slice().unwrap(), expected, "{options:?}");
    }
    assert_eq!(engine.components(&array![[u64::MAX, 0, u64::MAX]], &plain).unwrap().0, array![[1, 0, 2]].into_dyn());
    assert_eq!(engine.components(&array![[true, false, true]], &plain).unwrap().0, array![[1, 0, 2]].into_dyn());
    assert_eq!(engine.components(&array![[0u8, 0]], &plain.clone().fill_holes(9)).unwrap().1.counts(), array![0]);

    assert_refused(engine.components(&array![[0.5f32]], &plain), InvalidInput, "whole numbers");
    assert_refused(engine.components(&floats, &plain.clone().min_size(u32::MAX)), InvalidOption, "min_size");
    assert_refused(engine.components_into(&floats, &plain, &mut Array2::zeros((5, 1))), InvalidInput, "shape [5, 1]");
}
