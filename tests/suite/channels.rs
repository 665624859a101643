//! Crops and chosen channels equal slicing the array first, and channels can have ranges and weights of their own.

use std::io;
use std::ops::Range;

use fastrand::Rng;
use slic_host::ndarray::{Array3, ArrayD, ArrayViewD, Axis, s};
use slic_host::{DType, Engine, ErrorKind, Input, IntensityRange, Mode, Options, Segmentation, SlabSource};

use crate::support::{Case, Rig, patches};

on_every_device!(
    a_selection_equals_slicing_first,
    frames_take_a_selection,
    a_range_for_each_channel_equals_scaling_first,
    weights_equal_multiplying_first
);

/// A source that can only read slabs, and only along the axis that its contract names.
struct Slabs<'a>(ArrayViewD<'a, u8>, usize);

impl SlabSource for Slabs<'_> {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> DType {
        DType::U8
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        assert_eq!(axis, self.1);
        out.iter_mut().zip(&self.0.slice_axis(Axis(axis), range.into())).for_each(|(out, &value)| *out = value);
        Ok(())
    }
}

fn run<'a>(
    engine: &'a mut Engine,
    image: Input<'a>,
    mask: Option<ArrayViewD<'a, bool>>,
    options: &'a Options,
) -> Segmentation {
    mask.into_iter().fold(engine.job(image, options), |job, mask| job.mask(mask)).run().unwrap()
}

/// An engine with the least memory that a job can do with.
fn tightest(rig: Rig, image: Input<'_>, options: &Options) -> Engine {
    let least = rig.engine().job(image, options).plan().unwrap().least_limit();
    rig.builder().memory_limit(least).build().unwrap()
}

fn a_selection_equals_slicing_first(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(60) {
        let rng = &mut Rng::with_seed(seed);
        let shape = if rng.bool() { vec![rng.usize(9..50), rng.usize(9..50)] } else { vec![rng.usize(2..12), 14, 17] };
        let case = Case::of_shape(rng, &shape, 60);
        let crop = Vec::from_iter(shape.iter().map(|&len| {
            let start = rng.usize(..len);
            rng.choice([0..len, start..len, start..rng.clone().usize(start..len) + 1, start..start + 1]).unwrap()
        }));
        let mut channels = Vec::from_iter(0..5);
        rng.shuffle(&mut channels);
        channels.truncate(rng.usize(1..=4));
        // The channels go to any axis.
        let (axis, mut order) = (rng.usize(..=shape.len()), Vec::from_iter(0..shape.len()));
        order.insert(axis, shape.len());
        let image = patches(rng, &[&shape[..], &[5]].concat(), 40);
        let part = image.slice_each_axis(|each| crop.get(each.axis.index()).cloned().unwrap_or(0..5).into());
        let part = part.select(Axis(shape.len()), &channels);
        let mut mask = case.mask.clone();
        mask.iter_mut().for_each(|mask| mask[&Vec::from_iter(crop.iter().map(|range| range.start))[..]] = true);
        let mask = mask.as_ref().map(|mask| mask.view());
        let part_mask = mask.as_ref().map(|mask| mask.slice_each_axis(|each| crop[each.axis.index()].clone().into()));
        let plain = case.options().max_size_factor(3.0).n_segments(part.len().div_ceil(40));
        let plain = if seed % 5 == 4 { plain.merge(slic_host::Merge::Skimage).mode(Mode::Exact) } else { plain };
        let expected = run(&mut engine, (&part).into(), part_mask.clone(), &plain);

        let options = plain.channel_axis(axis as isize).crop(crop.clone()).channels(channels);
        let image = image.permuted_axes(order).as_standard_layout().into_owned();
        assert_eq!(options.label_shape(image.shape()).unwrap(), expected.labels().shape());
        let (on_device, mut source) =
            (engine.upload(image.view()).unwrap(), Slabs(image.view(), usize::from(axis == 0)));
        let inputs = [(&image).into(), (&on_device).into(), Input::from_source(&mut source)];
        for (kind, (input, mask)) in inputs.into_iter().zip([part_mask, mask.clone(), mask.clone()]).enumerate() {
            let found = run(&mut engine, input, mask.map(ArrayViewD::reborrow), &options);
            assert_eq!(found.labels(), expected.labels(), "seed {seed}, input {kind}");
        }
    }

    let image = patches(&mut Rng::with_seed(1), &[4, 150, 20, 22], 40);
    let options = Options::new().channel_axis(0).segment_size(3.0).max_num_iter(3);
    let expected = engine.job(&image.slice(s![.., 9..140, .., 3..]).select(Axis(0), &[3, 1]), &options).run().unwrap();
    let (options, mut source) = (options.crop([9..140, 0..20, 3..22]).channels([3, 1]), Slabs(image.view(), 1));
    let mut engine = tightest(rig, Input::from_source(&mut source), &options);
    let found = engine.job(Input::from_source(&mut source), &options).run().unwrap();
    assert!(found.summary().slabs() > 1);
    assert_eq!(found.labels(), expected.labels());
}

fn frames_take_a_selection(rig: Rig) {
    let (mut engine, stack) = (rig.engine(), patches(&mut Rng::with_seed(2), &[5, 4, 20, 24], 40));
    let (plain, mask) = (
        Options::new().frames(0).channel_axis(1).n_segments(9),
        stack.slice(s![0, 0, .., ..]).mapv(|value| value > 50),
    );
    let part = stack.slice(s![1..4, .., 2..19, ..21]).select(Axis(1), &[2, 0]);
    for plain in [plain.clone(), plain.channel_weights([1.0, 0.2]).range_per_channel(true)] {
        let options = plain.clone().crop([1..4, 2..19, 0..21]).channels([2, 0]);
        let expected = engine.job(&part, &plain).run().unwrap();
        let found = engine.job(Input::from_source(&mut Slabs(stack.view(), 0)), &options).run().unwrap();
        assert_eq!(found.labels(), expected.labels());
        let alone = plain.clone().frames(None).channel_axis(0);
        let second = engine.job(part.index_axis(Axis(0), 1), &alone).run().unwrap();
        assert_eq!(second.labels(), found.labels().index_axis(Axis(0), 1));
        // A crop may leave the frames out, and so may a mask.
        let (options, frames) = (options.crop([2..19, 0..21]), stack.slice(s![1..4, .., .., ..]));
        let expected = engine.job(&part, &plain).mask(mask.slice(s![2..19, ..21])).run().unwrap();
        assert_eq!(engine.job(frames, &options).mask(&mask).run().unwrap().labels(), expected.labels());
        let images = [0, 1].map(|frame| frames.index_axis(Axis(0), frame));
        let batch = engine.batch(images, &options.frames(None).channel_axis(0));
        assert_eq!(batch[1].as_ref().unwrap().labels(), second.labels());
    }
}

/// Channels in very different units.
fn bands(seed: u64, channels: usize) -> ArrayD<f64> {
    let mut image = patches(&mut Rng::with_seed(seed), &[90, 24, channels], 60).mapv(f64::from);
    for (channel, mut band) in image.axis_iter_mut(Axis(2)).enumerate() {
        band.mapv_inplace(|value| value * 8f64.powi(channel as i32) - 100.0);
    }
    image
}

fn a_range_for_each_channel_equals_scaling_first(rig: Rig) {
    let mut engine = rig.engine();
    for (seed, channels, [low, high]) in
        [(0, 2, [0.0, 100.0]), (1, 3, [0.0, 100.0]), (2, 3, [5.0, 90.0]), (3, 6, [1.0, 99.0])]
    {
        let image = bands(seed, channels);
        let mask = (seed % 2 == 1).then(|| image.index_axis(Axis(2), 0).mapv(|value| value > -40.0));
        let mask = || mask.as_ref().map(|mask| mask.view());
        let range = if low > 0.0 { IntensityRange::Percentiles(low, high) } else { IntensityRange::MinMax };
        let plain = Options::new().channel_axis(2).segment_size(4.0).max_num_iter(3).range(range);
        let options = plain.clone().range_per_channel(true);
        let found = run(&mut engine, (&image).into(), mask(), &options);

        let mut scaled = image.clone();
        assert_eq!(found.summary().channel_ranges().len(), channels);
        for (mut band, &range) in scaled.axis_iter_mut(Axis(2)).zip(found.summary().channel_ranges()) {
            let alone = run(&mut engine, (&band).into(), mask(), &plain.clone().channel_axis(None).max_num_iter(1));
            assert_eq!(alone.summary().range(), Some(range));
            band.mapv_inplace(|value| (value - range.0) * (range.1 - range.0).recip());
        }
        let expected =
            run(&mut engine, (&scaled).into(), mask(), &plain.clone().range(IntensityRange::Values(0.0, 1.0)));
        assert_eq!(found.labels(), expected.labels(), "seed {seed}");
        assert_ne!(found.labels(), run(&mut engine, (&image).into(), mask(), &plain).labels());
    }
    let (image, options) = (bands(4, 2), Options::new().channel_axis(2).segment_size(3.0).range_per_channel(true));
    let by_slabs = tightest(rig, (&image).into(), &options).job(&image, &options).run().unwrap();
    assert!(by_slabs.summary().slabs() > 1);
    assert_eq!(by_slabs.labels(), engine.job(&image, &options).run().unwrap().labels());
}

fn weights_equal_multiplying_first(rig: Rig) {
    let (mut engine, image) = (rig.engine(), patches(&mut Rng::with_seed(5), &[40, 44, 3], 60));
    let mut labels =
        |image: Input<'_>, options: Options| engine.job(image, &options.n_segments(30)).run().unwrap().into_labels();
    let ranged = |high| Options::new().range(IntensityRange::Values(0.0, high));
    let multiplied = image.mapv(f32::from) * slic_host::ndarray::arr1(&[4.0, 0.5, 0.0]);
    let found = labels((&image).into(), ranged(256.0).channel_weights([4.0, 0.5, 0.0]).compactness(0.5));
    assert_eq!(found, labels((&multiplied).into(), ranged(1024.0).convert2lab(false).compactness(0.125)));
    assert_ne!(found, labels((&image).into(), ranged(256.0).convert2lab(false).compactness(0.5)));

    assert_eq!(
        labels((&image).into(), Options::new().channel_weights([1.0; 3])),
        labels((&image).into(), Options::new())
    );
    let lab = |weights: [f64; 3]| Options::new().convert2lab(true).channel_weights(weights);
    let doubled = labels((&image).into(), lab([2.0; 3]).compactness(20.0));
    assert_eq!(doubled, labels((&image).into(), Options::new()));
    assert_ne!(doubled, labels((&image).into(), lab([2.0, 0.0, 0.0]).compactness(20.0)));
}

#[test]
fn a_wrong_selection_is_an_error_that_gives_the_shape() {
    let (mut engine, image) = (Rig::Cpu.engine(), Array3::<u8>::zeros((8, 9, 3)));
    let shape = "shape [8, 9, 3]";
    for (options, words) in [
        (Options::new().crop([0..8, 0..10]), shape),
        (Options::new().crop([4..4, 0..9]), shape),
        (Options::new().crop([8.., 0..]), shape),
        (Options::new().crop([0..8, 0..9, 0..3]), shape),
        (Options::new().channels([0, 3]), shape),
        (Options::new().channel_axis(None).channels([1]), "has no channel axis"),
        (Options::new().channels([]), "at least one"),
        (Options::new().channels([1, 1]), "each once"),
        (Options::new().channels([0, 2]).channel_weights([1.0; 3]), "each of the 2 channels"),
        (Options::new().channel_weights([0.0; 3]), "above 0"),
        (Options::new().channel_weights([1.0, f64::NAN, 1.0]), "from 0 to"),
        (Options::new().channel_weights([1.0, 2.0, 1.0]).mode(Mode::Exact), "exact mode refuses"),
        (Options::new().range_per_channel(true).range(IntensityRange::Unscaled), "minmax or percentiles"),
    ] {
        let error = engine.job(&image, &options).run().unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidOption && error.to_string().contains(words), "{error}");
    }
    // The limit on channels applies to those that are chosen.
    assert_eq!(Options::new().channel_axis(2).channels([7, 4999]).label_shape(&[8, 9, 5000]).unwrap(), [8, 9]);
}

/// The CPU works through so many channels in an order of its own.
#[test]
fn many_channels_give_a_cpu_the_labels_of_a_grid() {
    for shape in [&[70, 75, 17][..], &[18, 19, 20, 17]] {
        let image = patches(&mut Rng::with_seed(1), shape, 60);
        let options = Options::new().channel_axis(-1).segment_size(6.0).max_num_iter(3).enforce_connectivity(false);
        let [cpu, grid] = [Rig::Cpu, Rig::Pretend].map(|rig| rig.engine().job(&image, &options).run().unwrap());
        assert!(cpu.count() > 20 && cpu.labels() == grid.labels(), "{shape:?}");
    }
}
