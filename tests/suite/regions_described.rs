//! Regions follow their inputs' descriptions: the background, the frames, the channels and the missing samples.

use fastrand::Rng;
use slic_host::ndarray::{Array2, Array3, ArrayD, Axis, Zip, array, s};
use slic_host::regions::{RegionOptions, Step, Until};
use slic_host::{
    AxisDescription, ColourSpace, Description, Engine, ErrorKind, Input, Labelling, Nodata, Options, Spacing,
};

use crate::regions::assert_refused;
use crate::support::{Rig, patches};

on_every_device!(
    the_background_is_the_label_before_the_first,
    whole_floats_are_labels,
    missing_samples_are_left_out,
    missing_samples_are_left_out_by_slabs_too,
    a_segmentation_brings_its_frames_and_its_first_label,
);

fn with_nodata(value: f64) -> Description {
    let mut description = Description::default();
    description.nodata = Some(value);
    description
}

fn starting_at(start_label: u32) -> Description {
    let mut description = Description::default();
    description.labelling = Some(Labelling { frame_axis: None, start_label });
    description
}

fn ids<'a>(engine: &mut Engine, labels: impl Into<Input<'a>>, options: &RegionOptions) -> (Vec<u64>, Option<i128>) {
    let regions = engine.regions(labels, options).unwrap();
    (regions.ids().to_vec(), regions.background())
}

fn the_background_is_the_label_before_the_first(rig: Rig) {
    let (engine, plain) = (&mut rig.engine(), &RegionOptions::new());
    let last = i128::from(u32::MAX);
    let unsigned = array![[0u32, 5, u32::MAX]];
    let signed = array![[0i64, 5, -1]];
    let inside = array![[0u8, 5, 255]];
    assert_eq!(ids(engine, &unsigned, plain), (vec![0, 5], Some(last)));
    assert_eq!(ids(engine, &unsigned.mapv(i64::from), plain), (vec![0, 5], Some(last)));
    assert_eq!(ids(engine, &unsigned, &RegionOptions::new().background(-1)), (vec![0, 5], Some(last)));
    assert_eq!(ids(engine, &signed, plain), (vec![0, 5], Some(-1)));
    assert_eq!(ids(engine, &signed.mapv(|id| id as i16), plain), (vec![0, 5], Some(-1)));
    assert_eq!(ids(engine, Input::from(&signed).described(with_nodata(-1.0)), plain), (vec![0, 5], Some(-1)));
    assert_eq!(ids(engine, &inside, plain), (vec![5, 255], Some(0)));
    assert_eq!(ids(engine, Input::from(&inside).described(starting_at(0)), plain), (vec![0, 5, 255], None));
    assert_eq!(ids(engine, Input::from(&unsigned).described(starting_at(1)), plain), (vec![5, last as u64], Some(0)));

    let classes = || Input::from(&inside).described(with_nodata(255.0));
    assert_eq!(ids(engine, classes(), plain), (vec![5], Some(0)));
    assert_eq!(ids(engine, classes(), &RegionOptions::new().nodata(Nodata::None)), (vec![5, 255], Some(0)));
    assert_refused(engine.regions(&array![[1i8, -1, -2]], plain), ErrorKind::InvalidInput, "include -2");
}

fn whole_floats_are_labels(rig: Rig) {
    let labels = Array2::from_shape_fn((300, 40), |(y, x)| (y / 50 * 3 + x / 20) as u32);
    let mut floats = labels.mapv(|id| id as f32);
    let mut expected = labels.clone();
    for (at, missing) in [([70, 3], f32::NAN), ([200, 30], f32::MIN), ([9, 9], -0.0)] {
        (floats[at], expected[at]) = (missing, 0);
    }
    let expected = rig.engine().regions(&expected, &RegionOptions::new()).unwrap().relabel(1).unwrap();
    // The small limit has no room for the rows, so the labels are read again.
    for limit in [1 << 30, 1 << 15] {
        let mut engine = rig.builder().memory_limit(limit).build().unwrap();
        let described = Input::from(&floats).described(with_nodata(f32::MIN.into()));
        let mut regions = engine.regions_by_slabs(described, &RegionOptions::new(), &[]).unwrap();
        assert_eq!(regions.relabel(1).unwrap(), expected);
    }
    for (value, text) in [(0.1, "include 0.1,"), (f32::INFINITY, "include inf,"), (1e30, "include 1e30,")] {
        let labels = array![[1.0, value]];
        assert_refused(rig.engine().regions(&labels, &RegionOptions::new()), ErrorKind::InvalidInput, text);
    }
}

fn missing_samples_are_left_out(rig: Rig) {
    let labels = array![[1u8, 1, 2, 2, 3, 4], [1, 1, 2, 2, 3, 4]];
    let band = array![[1.0f32, -99.0, 5.0, f32::NAN, -99.0, 6.0], [2.0, 3.0, 7.0, 6.0, -99.0, 6.0]];
    let image = || Input::from(&band).described(with_nodata(-99.0));
    let mut engine = rig.engine();
    let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
    let found = regions.intensities(image()).unwrap();
    assert_eq!(found.mean().slice(s![..2, 0]), array![2.0, 6.0]);
    assert_eq!(found.min().slice(s![..2, 0]), array![1.0, 5.0]);
    assert!([found.mean(), found.std(), found.min(), found.max()].iter().all(|table| table[[2, 0]].is_nan()));
    assert_eq!(regions.shapes().unwrap().sizes(), array![4, 4, 2, 2]);
    assert!(regions.pool(&band).unwrap()[[0, 0]] < 0.0, "a bare array has no missing samples");

    let graph = regions.adjacency().unwrap();
    let contrasts = regions.contrasts(&graph, image()).unwrap();
    assert_eq!((contrasts.colour_differences()[0], contrasts.boundary_contrasts()[0]), (4.0, 4.0));
    assert!(contrasts.colour_differences()[1].is_nan() && contrasts.boundary_contrasts()[1].is_nan());
    let merged = regions.coarsening(image(), Until::Count(1)).unwrap();
    assert_eq!((merged.new_ids(), merged.counts()), (array![1, 1, 0, 2].view(), array![2].view()));

    let scribbles = array![[[[255u8, 255, 0, 0, 255, 9], [255, 7, 0, 0, 255, 9]]]];
    let majority = regions.majority(Input::from(&scribbles).described(with_nodata(255.0))).unwrap();
    assert_eq!(majority.values(), array![7, 0, 0, 9]);
    assert_eq!(majority.shares(), array![0.25, 0.0, 0.0, 1.0]);

    let flat = Array2::from_shape_fn((2, 6), |at| if at == (0, 0) { 0u16 } else { 500 });
    let histograms = regions.gradient_histograms(Input::from(&flat).described(with_nodata(0.0)), 4).unwrap();
    assert!(histograms.iter().all(|&weight| weight == 0.0), "{histograms}");
    drop(regions);

    let mut regions = engine.regions(&labels, &RegionOptions::new().nodata(Nodata::None)).unwrap();
    assert_eq!(regions.pool(image()).unwrap()[[2, 0]], -99.0);
}

fn missing_samples_are_left_out_by_slabs_too(rig: Rig) {
    let rng = &mut Rng::with_seed(5);
    let labels = Array3::from_shape_fn((60, 9, 11), |(z, y, _)| (1 + z / 7 * 2 + y / 5) as u32);
    let image = labels.mapv(|_| rng.i16(-1..30));
    let mut masked = labels.clone();
    Zip::from(&mut masked).and(&image).for_each(|label, &sample| *label *= u32::from(sample != -1));
    let expected = Rig::Cpu.engine().regions(&masked, &RegionOptions::new()).unwrap().intensities(&image).unwrap();

    let described = || Input::from(&image).described(with_nodata(-1.0));
    let (planned, options) = (described(), RegionOptions::new());
    let steps = [Step::Intensities(&planned), Step::GradientHistograms(&planned, 5)];
    let gradients = Rig::Cpu.engine().regions(&labels, &options).unwrap().gradient_histograms(described(), 5).unwrap();
    let limited = |limit| rig.builder().memory_limit(limit).build().unwrap();
    let least = limited(1).regions_by_slabs(&labels, &options, &steps).unwrap_err().least_limit().unwrap();
    for (limit, has_spare) in [(least, false), (100 * least, true)] {
        let mut engine = limited(limit);
        let mut regions = engine.regions_by_slabs(&labels, &options, &steps).unwrap();
        assert_eq!(regions.spare_memory() > limit / 2, has_spare);
        let found = regions.intensities(described()).unwrap();
        assert_eq!((found.mean(), found.std(), found.min()), (expected.mean(), expected.std(), expected.min()));
        assert_eq!(regions.gradient_histograms(described(), 5).unwrap(), gradients);
    }
}

#[test]
fn a_colour_is_missing_only_where_all_its_channels_are() {
    let labels = array![[1u8, 1, 1]];
    let picture = array![[[0u8, 0, 10]], [[0, 40, 20]], [[0, 50, 30]]];
    let means = |colour_space| {
        let mut description = Description::named(["band", "y", "x"]);
        (description.nodata, description.colour_space) = (Some(0.0), Some(colour_space));
        let image = Input::from(&picture).described(description);
        Rig::Cpu.engine().regions(&labels, &RegionOptions::new()).unwrap().pool(image).unwrap()
    };
    assert_eq!(means(ColourSpace::Rgb), array![[5.0, 30.0, 40.0]]);
    assert_eq!(means(ColourSpace::Separate), array![[10.0, 20.0, 30.0]]);
}

fn a_segmentation_brings_its_frames_and_its_first_label(rig: Rig) {
    let movie: ArrayD<u8> = patches(&mut Rng::with_seed(1), &[3, 4, 20, 20], 10);
    let mask = movie.index_axis(Axis(0), 0).mapv(|value| value > 40);
    let options = Options::new().channel_axis(0).frames(1).start_label(0).n_segments(9);
    let mut engine = rig.engine();
    for result in [engine.job(&movie, &options).run().unwrap(), engine.job(&movie, &options).mask(&mask).run().unwrap()]
    {
        let regions = engine.regions(&result, &RegionOptions::new()).unwrap();
        assert_eq!((regions.len(), regions.frame_axis()), (result.count() as usize, Some(0)));
    }
}

#[test]
fn the_labels_voxel_size_is_taken_if_it_is_asked_for() {
    let labels = array![[1u8, 1, 1]];
    let mut description = Description::default();
    description.axes = ["y", "x"].map(|name| AxisDescription::new(name).with_step(-0.5, Some("m"))).into();
    let area = |options: &RegionOptions| {
        let described = Input::from(&labels).described(description.clone());
        Rig::Cpu.engine().regions(described, options).unwrap().shapes().unwrap().areas()[0]
    };
    let from_file = RegionOptions::new().spacing(Spacing::File);
    assert_eq!((area(&RegionOptions::new()), area(&from_file)), (3.0, 0.75));
    assert_refused(Rig::Cpu.engine().regions(&labels, &from_file), ErrorKind::InvalidInput, "no voxel size");
}
