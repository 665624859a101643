//! A job takes what was not given from its input's description.

use std::io;
use std::ops::Range;

use fastrand::Rng;
use slic_host::ndarray::{ArrayD, Axis};
use slic_host::{
    AxisDescription, ColourSpace, DType, Description, ErrorKind, Input, IntensityRange, LengthUnit, Mode, Options,
    Remedy, Segmentation, SlabSource, Spacing,
};

use crate::slabs::Source;
use crate::support::{Rig, assert_sound, patches};

on_every_device!(thick_slices_give_cubes_in_space, a_batch_follows_each_description, a_mask_may_have_spare_axes);

struct File {
    samples: Source,
    description: Description,
}

impl SlabSource for File {
    fn shape(&self) -> &[usize] {
        self.samples.shape()
    }

    fn dtype(&self) -> DType {
        self.samples.dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.samples.read(axis, range, out)
    }

    fn description(&self) -> Option<Description> {
        Some(self.description.clone())
    }
}

fn image(shape: &[usize]) -> ArrayD<u8> {
    patches(&mut Rng::with_seed(7), shape, 20)
}

/// An axis for each letter, where `?` has no name.
fn lettered(letters: &str) -> Description {
    Description::named(letters.chars().map(|letter| letter.to_string().replace('?', "")))
}

fn coloured(letters: &str, colour_space: ColourSpace) -> Description {
    let mut description = lettered(letters);
    description.colour_space = Some(colour_space);
    description
}

/// A volume whose voxels have this size along z, y and x.
fn sized(steps: [(f64, &str); 3]) -> Description {
    let mut description = Description::default();
    for (name, (step, unit)) in ["z", "y", "x"].into_iter().zip(steps) {
        description.axes.push(AxisDescription::new(name).with_step(step, Some(unit)));
    }
    description
}

fn segment<'a>(input: impl Into<Input<'a>>, options: &Options) -> Segmentation {
    Rig::Cpu.engine().job(input.into(), options).run().unwrap()
}

#[test]
fn the_axes_of_frames_and_channels_follow_the_names() {
    /// The names, the shape and the options; and the axes of the frames and of the channels.
    type Case = (&'static str, &'static [usize], Options, Option<usize>, Option<usize>);
    let plain = Options::new;
    let cases: [Case; 16] = [
        ("zcyx", &[6, 2, 20, 30], plain(), None, Some(1)),
        ("czyx", &[4, 6, 20, 30], plain(), None, Some(0)),
        ("tzyx", &[5, 6, 20, 30], plain(), Some(0), None),
        ("tyx", &[5, 20, 30], plain(), Some(0), None),
        ("tcyx", &[5, 2, 20, 30], plain(), Some(0), Some(1)),
        ("tyx", &[5, 20, 30], plain().frames(None), None, None),
        ("tyx", &[5, 20, 30], plain().segment_size([2.0, 9.0, 9.0]), None, None),
        ("tyx", &[5, 20, 30], plain().mode(Mode::Exact), None, None),
        ("xyzt", &[30, 20, 6, 5], plain(), Some(3), None),
        ("tzcyx", &[5, 6, 3, 20, 30], plain(), Some(0), Some(2)),
        ("zyx", &[20, 30, 3], plain(), None, None),
        ("yx?", &[20, 30, 3], plain(), None, Some(2)),
        ("zyxw", &[6, 20, 30, 7], plain(), None, Some(3)),
        ("zcyx", &[6, 2, 20, 30], plain().frames("Z"), Some(0), Some(1)),
        ("zcyx", &[6, 2, 20, 30], plain().frames("channel"), Some(1), None),
        ("tzyx", &[5, 6, 20, 30], plain().channel_axis("time"), None, Some(0)),
    ];
    for (letters, shape, options, frame_axis, channel_axis) in cases {
        let description = lettered(letters);
        let completed = options.complete(shape, Some(&description)).unwrap();
        assert_eq!((completed.frame_axis, completed.channel_axis), (frame_axis, channel_axis), "{letters}");
        for again in [Some(&description), None] {
            assert_eq!(completed.options.complete(shape, again).unwrap().options, completed.options);
        }
    }
}

#[test]
fn axes_that_cannot_be_are_refused_with_the_option_that_decides() {
    let plain = Options::new;
    let cases: [(Option<&str>, &[usize], Options, &str); 7] = [
        (Some("zyx"), &[6, 20, 30], plain().frames("t"), "frames"),
        (Some("yx"), &[20, 30], plain().frames(0), "frames"),
        (Some("zcyx"), &[6, 2, 20, 30], plain().frames(1).channel_axis("c"), "channel_axis"),
        (Some("azyx"), &[5, 6, 20, 30], plain(), "frames"),
        (Some("tzyx"), &[5, 6, 20, 30], plain().frames(None), "frames"),
        (Some("zyx"), &[6, 20, 30], plain().spacing(Spacing::File), "spacing"),
        (None, &[6, 20, 30], plain().channel_axis("c"), "channel_axis"),
    ];
    for (letters, shape, options, option) in cases {
        let error = options.complete(shape, letters.map(lettered).as_ref()).unwrap_err();
        assert!(error.message().remedies().any(|remedy| remedy.name() == option), "{error}");
    }
    let error = plain().complete(&[20, 30], Some(&lettered("zyx"))).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("3 axes"), "{error}");
}

#[test]
fn a_source_and_an_array_bring_their_descriptions() {
    let stains = image(&[6, 3, 20, 30]);
    let description = coloured("zcyx", ColourSpace::Separate);
    let options = Options::new().n_segments(20).range_per_channel(false);
    let expected = segment(&stains, &options.clone().channel_axis(1).convert2lab(false));
    let mut file = File { samples: Source::of(stains.clone()), description: description.clone() };
    for result in [segment(&mut file, &options), segment(Input::from(&stains).described(description), &options)] {
        assert_eq!(result.labels(), expected.labels());
        assert!(result.summary().notes()[0].remedies().eq(&[Remedy::set("convert2lab", true)]));
    }
    let told = segment(&mut file, &options.convert2lab(true));
    assert!(told.summary().used_lab() && told.summary().notes().is_empty());
}

#[test]
fn three_channels_are_what_the_description_says() {
    let complete = |options: Options, description| options.complete(&[20, 30, 3], Some(&description)).unwrap();
    let rgb = complete(Options::new(), coloured("yxc", ColourSpace::Rgb));
    assert!(rgb.options.convert2lab.is_none() && rgb.notes.is_empty());
    assert!(complete(Options::new(), lettered("yxc")).notes[0].to_string().contains("taken for RGB"));
    let lab = complete(Options::new(), coloured("yxc", ColourSpace::Lab)).options;
    assert_eq!(
        (lab.convert2lab, lab.range, lab.compactness),
        (Some(false), Some(IntensityRange::Unscaled), Some(10.0))
    );
    let scaled = complete(Options::new().range(IntensityRange::MinMax), coloured("yxc", ColourSpace::Lab)).options;
    assert_eq!((scaled.convert2lab, scaled.compactness), (Some(false), None));
}

#[test]
fn a_segment_size_may_have_a_unit() {
    let description = sized([(0.002, "mm"), (f64::from(0.4f32), "micron"), (400.0, "nm")]);
    let voxels = |size: f64| {
        let options = Options::new().segment_size((size, LengthUnit::Micrometre));
        options.complete(&[20, 60, 60], Some(&description)).map(|completed| completed.options.segment_size.unwrap())
    };
    assert_eq!(voxels(5.0).unwrap(), [2.5, 12.5, 12.5].into());
    assert_eq!(voxels(1.0).unwrap(), [1.0, 2.5, 2.5].into());
    assert!(voxels(0.1).unwrap_err().to_string().contains("at least one voxel"));
    let in_degrees = sized([(1.0, "degree"); 3]);
    for description in [None, Some(&in_degrees)] {
        let error =
            Options::new().segment_size((5.0, LengthUnit::Metre)).complete(&[9, 9, 9], description).unwrap_err();
        assert!(error.to_string().starts_with("segment_size is 5m, but must be in voxels"), "{error}");
    }
}

#[test]
fn a_crop_counts_from_the_end_where_it_is_negative() {
    let picture = image(&[40, 50]);
    let mut options = Options::new().n_segments(6);
    let expected = segment(&picture, &options.clone().crop([10..35, 30..50]));
    options.set("crop", "-30:-5,-20:").unwrap();
    assert_eq!(segment(&picture, &options).labels(), expected.labels());
    for outside in ["-41:,:", ":,:-50", "-5:-5,:"] {
        options.set("crop", outside).unwrap();
        assert_eq!(options.complete(&[40, 50], None).unwrap_err().kind(), ErrorKind::InvalidOption, "{outside}");
    }
}

fn a_batch_follows_each_description(rig: Rig) {
    let picture = image(&[3, 16, 20]);
    let options = Options::new().n_segments(6);
    let rgb = coloured("cyx", ColourSpace::Rgb);
    let descriptions = [lettered("cyx"), lettered("zyx"), rgb, lettered("cyx"), coloured("cyx", ColourSpace::Separate)];
    let inputs = || descriptions.iter().map(|description| Input::from(&picture).described(description.clone()));
    for (result, input) in rig.engine().batch(inputs(), &options).into_iter().zip(inputs()) {
        let (result, alone) = (result.unwrap(), segment(input, &options));
        assert_eq!(result.labels(), alone.labels());
        assert_eq!(result.summary().notes(), alone.summary().notes());
    }
}

fn a_mask_may_have_spare_axes(rig: Rig) {
    let movie = image(&[2, 20, 30]);
    let mask = image(&[20, 30]).mapv(|value| u8::from(value > 60));
    let saved = mask.clone().insert_axis(Axis(1)).insert_axis(Axis(0)).insert_axis(Axis(4));
    let mut engine = rig.engine();
    for options in [Options::new().frames(0).n_segments(6), Options::new().frames(0).n_segments(6).crop([2..18, 0..25])]
    {
        let expected = engine.job(&movie, &options).mask(&mask).run().unwrap();
        assert_eq!(engine.job(&movie, &options).mask(&saved).run().unwrap().labels(), expected.labels());
        let from_source = engine.job(&movie, &options).mask(&mut Source::of(saved.clone())).run().unwrap();
        assert_eq!(from_source.labels(), expected.labels());
    }
}

/// The mean length of the segments along each axis, in voxels.
fn mean_lengths(result: &Segmentation) -> Vec<f64> {
    let mut engine = Rig::Cpu.engine();
    let boxes = engine.regions(result, &Default::default()).unwrap().shapes().unwrap().bounding_boxes().mapv(f64::from);
    let means = boxes.mean_axis(Axis(0)).unwrap();
    (0..3).map(|axis| means[3 + axis] - means[axis]).collect()
}

fn thick_slices_give_cubes_in_space(rig: Rig) {
    let flat = ArrayD::<u8>::zeros(vec![8, 32, 48]);
    let mask = ArrayD::from_shape_fn(flat.shape(), |at| at[2] < 24);
    let thick = || Input::from(&flat).described(sized([(2.0, "um"), (0.5, "um"), (0.5, "um")]));
    let mut engine = rig.engine();
    let by_unit = Options::new().segment_size((4.0, LengthUnit::Micrometre));
    for options in [Options::new().segment_size(8.0), Options::new().n_segments(96), by_unit] {
        let result = engine.job(thick(), &options).run().unwrap();
        assert_eq!((result.count(), mean_lengths(&result)), (96, vec![2.0, 8.0, 8.0]));
    }
    let masked = engine.job(thick(), &Options::new().n_segments(48)).mask(&mask).run().unwrap();
    assert_sound(&masked, Some(&mask), 1);
    let lengths = mean_lengths(&masked);
    assert!(masked.summary().seeded() == 48 && lengths[1] > 2.5 * lengths[0], "{lengths:?}");

    let in_cubes = engine.job(thick(), &Options::new().segment_size(8.0).spacing(Spacing::None)).run().unwrap();
    assert_eq!(mean_lengths(&in_cubes), [8.0; 3]);
}

#[test]
fn the_voxel_size_counts_whatever_its_unit_and_not_in_exact_mode() {
    let scan = image(&[10, 30, 40]);
    let with = |steps, options: &Options| segment(Input::from(&scan).described(sized(steps)), options).into_labels();
    let in_microns = [(1.0, "um"), (0.26, "um"), (0.26, "um")];
    let in_others = [(1e-3, "mm"), (f64::from(260f32 * 1.000_001), "nm"), (260.0, "nm")];
    for options in
        [Options::new().n_segments(30), Options::new().segment_size(9.0).sigma(1.0), Options::new().refine(true)]
    {
        let labels = with(in_microns, &options);
        assert_eq!(with(in_others, &options), labels);
        assert_eq!(with(in_microns, &options.clone().spacing(Spacing::File)), labels);
        let bare = segment(&scan, &options).into_labels();
        assert_ne!(labels, bare);
        assert_eq!(with([(7.0, "nm"); 3], &options), bare);
        assert_eq!(with(in_microns, &options.spacing(Spacing::None)), bare);
    }
    let exact = Options::new().mode(Mode::Exact);
    assert_eq!(with(in_microns, &exact), segment(&scan, &exact).into_labels());
    let given = segment(&scan, &exact.clone().spacing([1.0, 0.26, 0.26])).into_labels();
    assert_eq!(with(in_microns, &exact.spacing(Spacing::File)), given);
}

#[test]
fn slices_thicker_than_a_segment_are_segmented_as_images() {
    let scan = image(&[3, 40, 40]);
    let with = |thickness, options: &Options| {
        segment(Input::from(&scan).described(sized([(thickness, "mm"), (1.0, "mm"), (1.0, "mm")])), options)
    };
    for options in [Options::new().segment_size(8.0), Options::new().n_segments(75)] {
        let options = options.compactness(0.2);
        let result = with(50.0, &options);
        assert_eq!(result.summary().seeded(), 75);
        assert_eq!(result.labels(), with(5000.0, &options).labels());
    }
}

#[test]
fn about_the_count_is_seeded_in_any_geometry() {
    let rng = &mut Rng::with_seed(0);
    for _ in 0..60 {
        let shape = vec![rng.usize(1..12), rng.usize(1..40), rng.usize(20..40)];
        let steps = [(); 3].map(|()| (*rng.choice(&[0.1, 1.0, 1.3, 4.0, 30.0]).unwrap(), "um"));
        let wanted = rng.usize(1..shape.iter().product::<usize>() / 4);
        let options = Options::new().n_segments(wanted).max_num_iter(1).enforce_connectivity(false);
        let description = sized(steps);
        if options.complete(&shape, Some(&description)).unwrap().notes.is_empty() {
            continue;
        }
        let seeded = segment(Input::from(&ArrayD::<u8>::zeros(shape.clone())).described(description), &options)
            .summary()
            .seeded();
        assert!(
            (0.66..=1.5).contains(&(f64::from(seeded) / wanted as f64)),
            "{seeded} for {wanted} in {shape:?} of {steps:?}"
        );
    }
}

#[test]
fn separate_stains_each_get_their_own_range() {
    let per_channel = |options: Options, colour_space| {
        options.complete(&[2, 20, 30], Some(&coloured("cyx", colour_space))).unwrap().options.range_per_channel
    };
    assert_eq!(per_channel(Options::new(), ColourSpace::Separate), Some(true));
    assert_eq!(per_channel(Options::new().range_per_channel(false), ColourSpace::Separate), Some(false));
    assert_eq!(per_channel(Options::new(), ColourSpace::Cmyk), None);
    let fixed = Options::new().range(IntensityRange::Values(0.0, 9.0));
    for options in [fixed, Options::new().mode(Mode::Exact), Options::new().channels([1])] {
        assert_eq!(per_channel(options, ColourSpace::Separate), None);
    }
}

#[test]
fn a_short_axis_is_not_guessed_to_be_space() {
    let plain = Options::new;
    let doubtful: [(&[usize], Options, Option<&str>, usize); 7] = [
        (&[3, 32, 32], plain(), None, 0),
        (&[28, 28, 4], plain(), None, 2),
        (&[8, 3, 224, 224], plain(), None, 1),
        (&[8, 3, 28, 28], plain().frames(0), None, 1),
        (&[40, 2, 50], plain().segment_size(5.0), None, 1),
        (&[3, 32, 32], plain(), Some("???"), 0),
        (&[32, 32, 4], plain(), Some("yx?"), 2),
    ];
    for (shape, options, letters, axis) in doubtful {
        let error = options.complete(shape, letters.map(lettered).as_ref()).unwrap_err();
        let remedies: Vec<_> = error.message().remedies().cloned().collect();
        assert_eq!(remedies[..2], [Remedy::set("channel_axis", axis), Remedy::option("frames")], "{error}");
        for remedy in [&remedies[0], &remedies[2]] {
            let mut mended = options.clone();
            mended.set(remedy.name(), remedy.value().unwrap()).unwrap();
            mended.complete(shape, letters.map(lettered).as_ref()).unwrap();
        }
    }
    let settled: [(&[usize], Options, Option<&str>); 9] = [
        (&[32, 32, 3], plain(), None),
        (&[5, 32, 32], plain(), None),
        (&[3, 500], plain(), None),
        (&[4, 8, 8], plain(), None),
        (&[3, 32, 32], plain().frames(0), None),
        (&[3, 32, 32], plain().spacing([5.0, 1.0, 1.0]), None),
        (&[3, 32, 32], plain().mode(Mode::Exact), None),
        (&[3, 32, 32], plain(), Some("zyx")),
        (&[3, 32, 32], plain(), Some("?yx")),
    ];
    for (shape, options, letters) in settled {
        options.complete(shape, letters.map(lettered).as_ref()).unwrap();
    }
}
