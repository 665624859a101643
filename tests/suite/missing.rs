//! Samples that an image's description calls missing are masked if there are any, and change nothing if there are none.

use fastrand::Rng;
use slic_host::blocks::BlockJob;
use slic_host::ndarray::{ArrayD, Axis, s, stack};
use slic_host::{ColourSpace, DType, Description, Input, Merge, Mode, Options, Warning};

use crate::blocks::{assemble, part, run, summary};
use crate::slabs::under_least_limit;
use crate::support::{Rig, patches};

on_every_device!(every_driver_masks_only_what_is_there, each_frame_is_masked_by_itself);

const NODATA: f32 = -9999.0;

fn image(seed: u64) -> ArrayD<f32> {
    patches(&mut Rng::with_seed(seed), &[120, 50, 1], 40).mapv(f32::from).index_axis_move(Axis(2), 0)
}

fn with_hole(mut image: ArrayD<f32>, value: f32) -> ArrayD<f32> {
    image.slice_mut(s![30..70, 10..25]).fill(value);
    image
}

fn description<const N: usize>(axes: [&str; N]) -> Description {
    let mut description = Description::named(axes);
    description.nodata = Some(NODATA.into());
    description
}

fn every_driver_masks_only_what_is_there(rig: Rig) {
    let description = description(["y", "x"]);
    let plain = Options::new().n_segments(400).max_num_iter(2);
    let variants = [plain.clone(), plain.clone().merge(Merge::Skimage), plain.n_segments(100).refine(true)];
    for options in &variants[..if rig.is_slow() { 1 } else { 3 }] {
        for hole in [None, Some(NODATA), Some(f32::NAN)] {
            let image = hole.map_or(image(1), |value| with_hole(image(1), value));
            let given = hole.map_or(options.clone(), |value| options.clone().nodata(f64::from(value)));
            let expected = Rig::Cpu.engine().job(&image, &given).run().unwrap();
            let input = || Input::from(&image).described(description.clone());

            let whole = rig.engine().job(input(), options).run().unwrap();
            let (by_slabs, _) = under_least_limit(rig.builder(), 1.0, |engine| engine.job(input(), options).run());
            for found in [whole, by_slabs] {
                assert!(found.labels() == expected.labels(), "{hole:?}");
                assert_eq!(found.summary().outside_label(), hole.map(|_| 0));
                assert_eq!(found.summary().notes().len(), usize::from(hole.is_some()));
            }

            let completed = options.complete(image.shape(), Some(&description)).unwrap().options;
            let job =
                BlockJob::segment(&completed, (image.shape(), DType::F32), None, &[vec![40; 3], vec![25; 2]]).unwrap();
            let found = run(&job, &rig.worker(), |ranges| vec![part(&image, ranges).into()]).unwrap();
            assert!(assemble(&job, image.shape(), found.last().unwrap()) == expected.labels(), "{hole:?}");
            assert_eq!(summary(&found).count(), expected.summary().count());
            assert_eq!(summary(&found).outside_label(), hole.map(|_| 0));
        }
    }
}

fn each_frame_is_masked_by_itself(rig: Rig) {
    let frames = [image(1), with_hole(image(2), NODATA), image(3), with_hole(image(4), f32::NAN)];
    let all = stack(Axis(0), &frames.each_ref().map(|frame| frame.view())).unwrap();
    let options = Options::new().n_segments(30).max_num_iter(2);
    let input = || Input::from(&all).described(description(["t", "y", "x"]));
    let result = rig.engine().job(input(), &options.clone().frames(0)).run().unwrap();
    for (frame, labels) in frames.iter().zip(result.labels().outer_iter()) {
        let input = Input::from(frame).described(description(["y", "x"]));
        assert!(Rig::Cpu.engine().job(input, &options).run().unwrap().labels() == labels);
    }
    assert_eq!(result.summary().outside_label(), Some(0));
    assert_eq!(result.summary().notes().len(), 2);

    // One frame that has a given value is enough.
    let given = options.frames(0).nodata(f64::from(NODATA));
    assert_eq!(rig.engine().job(input(), &given).run().unwrap().summary().warnings(), []);
}

#[test]
fn a_colour_pixel_is_missing_only_where_all_its_channels_are() {
    let mut photo = ArrayD::from_elem(vec![20, 30, 3], 120u8);
    photo.slice_mut(s![.., ..8, ..]).fill(0);
    photo.slice_mut(s![.., 20.., 0]).fill(0);
    let mut description = Description::named(["y", "x", "c"]);
    description.nodata = Some(0.0);
    description.colour_space = Some(ColourSpace::Rgb);
    let result = Rig::Cpu.engine().job(Input::from(&photo).described(description), &Options::new()).run().unwrap();
    assert!(result.labels().indexed_iter().all(|(at, &label)| (label > 0) == (at[1] >= 8)));
}

#[test]
fn a_value_that_masks_nothing_earns_a_warning() {
    let image = with_hole(image(1), NODATA);
    let warnings = |options: Options| {
        let input = Input::from(&image).described(description(["y", "x"]));
        let result = Rig::Cpu.engine().job(input, &options.max_num_iter(1)).run().unwrap();
        result.summary().warnings().to_vec()
    };
    assert!(matches!(
        warnings(Options::new().nodata(-9990.0))[..],
        [Warning::UnusedNodata { nearest: Some(-9999.0), .. }]
    ));
    assert!(matches!(warnings(Options::new().mode(Mode::Exact))[..], [Warning::UnmaskedNodata { value: -9999.0, .. }]));
}

#[test]
fn a_mask_has_no_say_where_it_is_missing() {
    let mask = with_hole(ArrayD::from_elem(vec![120, 50], 1.0), NODATA);
    let described = Input::from(&mask).described(description(["y", "x"]));
    let result = Rig::Cpu.engine().job(&image(1), &Options::new().max_num_iter(1)).mask(described).run().unwrap();
    assert!(result.labels().iter().zip(&mask).all(|(&label, &sample)| (label > 0) == (sample > 0.0)));
}
