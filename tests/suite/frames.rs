//! Each frame of a stack, or image of a batch, gets the labels of a job on it alone.

use std::collections::HashSet;
use std::ops::ControlFlow;

use fastrand::Rng;
use slic_host::internals::allocations;
use slic_host::ndarray::{Array2, Array3, ArrayD, ArrayViewD, Axis, s, stack};
use slic_host::{ErrorKind, Input, IntensityRange, Merge, Mode, Options, Output, Summary, Warning};

use crate::slabs::{Sink, Source, under_least_limit};
use crate::support::{Case, Rig, patches};

on_every_device!(
    frames_get_the_labels_of_their_own_jobs,
    a_stack_on_the_device_may_have_its_channels_first,
    a_bad_frame_is_named_and_a_batch_goes_on,
    tracked_segments_keep_their_ids_in_a_pan,
    tracking_gives_one_answer_under_any_limit,
);

/// Stacks arrays whose channels are last, and moves the channels to `channel_axis`.
fn stacked<T: Clone>(frames: &[ArrayViewD<'_, T>], label_axis: usize, channel_axis: Option<usize>) -> ArrayD<T> {
    let all = stack(Axis(label_axis), frames).unwrap();
    let mut axes = Vec::from_iter(0..all.ndim());
    channel_axis.into_iter().for_each(|axis| axes[axis..].rotate_right(1));
    all.permuted_axes(axes).as_standard_layout().into_owned()
}

fn frames_get_the_labels_of_their_own_jobs(rig: Rig) {
    let mut alone = Rig::Cpu.engine();
    for seed in rig.seeds(150) {
        let (rng, case) = (&mut Rng::with_seed(seed), Case::random(seed));
        let options = match rng.u8(..4) {
            0 if case.merge == Merge::Skimage => case.options().mode(Mode::Exact),
            1 if case.mask.is_none() => case.options().range(IntensityRange::Unscaled),
            2 => case.options().range_per_channel(true),
            _ => case.options(),
        };
        let (shape, own_masks) = (case.image.shape(), rng.bool());
        let frames = Vec::from_iter((0..rng.u8(1..6)).map(|frame| {
            let mut mask = case.mask.clone();
            mask.iter_mut().filter(|_| own_masks && frame % 2 == 1).for_each(|mask| mask.invert_axis(Axis(0)));
            Case { image: patches(rng, shape, 40).mapv(|value| value / (frame + 1)), mask, ..case.clone() }
        }));
        let expected = Vec::from_iter(frames.iter().map(|frame| frame.try_run(&mut alone, &options).unwrap()));

        let label_axis = if rng.bool() { 0 } else { rng.usize(..shape.len()) };
        let channel_axis = if rng.bool() { shape.len() } else { rng.usize(..=shape.len()) };
        let image =
            stacked(&Vec::from_iter(frames.iter().map(|frame| frame.image.view())), label_axis, Some(channel_axis));
        let masks = Vec::from_iter(frames.iter().filter_map(|frame| frame.mask.as_ref().map(|mask| mask.view())));
        let mask = case.mask.clone().map(|mask| if own_masks { stacked(&masks, label_axis, None) } else { mask });
        let axis = label_axis + usize::from(channel_axis <= label_axis);
        let options = options.frames(axis as isize).channel_axis(channel_axis as isize);
        let factor = [1.0, 3.0, 1000.0][seed as usize % 3];
        let ((labels, summary), _) = under_least_limit(rig.builder(), factor, |engine| {
            let (mut source, mut sink) = (Source::of(image.clone()), Sink::roomy());
            let input = if seed / 2 % 2 == 0 { Input::from(&image) } else { Input::from_source(&mut source) };
            let job = mask.iter().fold(engine.job(input, &options), |job, mask| job.mask(mask));
            match seed / 4 % 2 {
                0 => {
                    job.run().map(|result| (Vec::from_iter(result.labels().iter().copied()), result.summary().clone()))
                }
                _ => job.run_into(Output::from_sink(&mut sink)).map(|summary| (sink.labels, summary)),
            }
        });
        let all = stacked(&Vec::from_iter(expected.iter().map(|frame| frame.labels())), label_axis, None);
        assert_eq!(options.label_shape(image.shape()).unwrap(), all.shape(), "seed {seed}");
        assert!(labels.iter().eq(&all), "seed {seed}");
        let facts = |summary: &Summary| {
            (summary.count(), summary.range(), summary.compactness(), summary.blur(), summary.warnings().to_vec())
        };
        assert!(
            summary.frames().iter().map(facts).eq(expected.iter().map(|frame| facts(frame.summary()))),
            "seed {seed}"
        );
        assert_eq!(summary.count(), expected.iter().map(|frame| frame.count()).sum::<u32>());
    }
}

fn a_stack_on_the_device_may_have_its_channels_first(rig: Rig) {
    let (mut engine, options) = (rig.engine(), Options::new().frames(0).n_segments(9).max_num_iter(3));
    let last = patches(&mut Rng::with_seed(3), &[7, 20, 24, 3], 30);
    let expected = Rig::Cpu.engine().job(&last, &options).run().unwrap();
    let first = engine.upload(last.view().permuted_axes(vec![0, 3, 1, 2])).unwrap();
    let (mut labels, options) = (engine.device_array::<u32>(&[7, 20, 24]).unwrap(), options.channel_axis(1));
    engine.job(&first, &options).run_into(&mut labels).unwrap();
    let cold = allocations(&engine);
    let mut fractions = Vec::new();
    let job = engine.job(&first, &options).on_progress(|progress| {
        fractions.push(progress.fraction());
        ControlFlow::Continue(())
    });
    job.run_into(&mut labels).unwrap();
    assert!(engine.download(&labels).unwrap() == expected.labels() && allocations(&engine) == cold);
    assert!(fractions.is_sorted() && fractions.ends_with(&[1.0]), "{fractions:?}");
    let cancelled = engine.job(&first, &options).on_progress(|_| ControlFlow::Break(())).run().unwrap_err();
    assert_eq!(cancelled.kind(), ErrorKind::Cancelled);
}

fn a_bad_frame_is_named_and_a_batch_goes_on(rig: Rig) {
    let (mut engine, options) = (rig.engine(), Options::new().n_segments(6).max_num_iter(2));
    let mut images = patches(&mut Rng::with_seed(4), &[5, 12, 14], 30).mapv(f32::from);
    images[[2, 3, 4]] = f32::NAN;
    images.index_axis_mut(Axis(0), 4).fill(7.0);
    let error = engine.job(&images, &options.clone().frames(0)).run().unwrap_err().to_string();
    assert!(error.starts_with("frame 2: ") && error.contains("[3, 4]"), "{error}");

    // One image has another shape, and so a job of its own.
    let mut views = Vec::from_iter(images.outer_iter());
    views.insert(1, images.slice(s![0, .., ..9]).into_dyn());
    let mut outputs = Vec::from_iter(views.iter().map(|view| ArrayD::zeros(view.shape())));
    let summaries = engine.batch_into(views.iter().cloned().zip(&mut outputs), &options);
    let results = engine.batch(views.iter().cloned(), &options);
    for (((view, result), summary), output) in views.iter().zip(&results).zip(&summaries).zip(&outputs) {
        match Rig::Cpu.engine().job(view, &options).run() {
            Ok(expected) => {
                let result = result.as_ref().unwrap();
                assert!(result.labels() == expected.labels() && output == expected.labels());
                assert_eq!([result.count(), summary.as_ref().unwrap().count()], [expected.count(); 2]);
            }
            Err(error) => assert_eq!(result.as_ref().unwrap_err().to_string(), error.to_string()),
        }
    }
    assert!(results[3].is_err() && summaries[3].is_err());
    assert!(matches!(results[5].as_ref().unwrap().summary().warnings(), [Warning::ConstantInput { .. }]));
}

#[test]
fn wrong_frames_are_refused() {
    let (mut engine, image) = (Rig::Cpu.engine(), Array3::<u8>::zeros((4, 10, 12)));
    let frames = Options::new().frames(0);
    for (options, text) in [
        (Options::new().frames(3), "frames is 3, but must be from -3 to 2 for shape [4, 10, 12]"),
        (frames.clone().channel_axis(0), "another axis than that of the frames"),
        (frames.clone().channel_axis(1), "with frames along axis 0 of shape [4, 10, 12]"),
        (Options::new().track(true), "false without frames"),
        (frames.clone().track(true).mode(Mode::Exact), "exact mode refuses track"),
    ] {
        let error = engine.job(&image, &options).run().unwrap_err().to_string();
        assert!(error.contains(text), "{error}");
    }
    let error = engine.job(&image, &frames).mask(&Array2::<u8>::ones((4, 10))).run().unwrap_err().to_string();
    assert!(error.contains("one frame, [10, 12], or that of all, [4, 10, 12]"), "{error}");
    assert!(engine.job(&Array2::<u8>::zeros((4, 10)), &frames).run().is_err());
}

const STEP: usize = 4;

/// Frames of a photograph, each `STEP` pixels further to the right.
fn pan(frames: usize, [height, width]: [usize; 2]) -> ArrayD<u8> {
    let photo = slic_io::open(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/cat.png")).unwrap().read_all().unwrap();
    let photo = photo.view::<u8>().unwrap();
    let frame = |frame: usize| photo.slice(s![..height, frame * STEP..frame * STEP + width, ..]).into_dyn();
    stacked(&Vec::from_iter((0..frames).map(frame)), 0, None)
}

fn tracked_segments_keep_their_ids_in_a_pan(rig: Rig) {
    let (frames, shape, segments) = if rig.is_slow() { (3, [64, 96], 12) } else { (30, [280, 320], 150) };
    let (video, options) = (pan(frames, shape), Options::new().n_segments(segments));
    for options in [options.clone(), options.merge(Merge::Skimage)] {
        let result = rig.engine().job(&video, &options.clone().frames(0).track(true)).run().unwrap();
        let (labels, counts) = (result.labels(), result.summary().frames());
        let first = Rig::Cpu.engine().job(video.index_axis(Axis(0), 0), &options).run().unwrap();
        assert!(labels.index_axis(Axis(0), 0) == first.labels());
        let (mut carried, mut kept) = (0, 0);
        for (frame, summary) in counts.iter().enumerate().skip(1) {
            let ids: HashSet<_> = labels.index_axis(Axis(0), frame).into_iter().collect();
            assert_eq!(ids.len(), summary.count() as usize);
            assert!(ids.len() * 5 > first.count() as usize * 4, "frame {frame} has {} segments", ids.len());
            let (before, after) =
                (labels.slice(s![frame - 1, .., STEP..]), labels.slice(s![frame, .., ..shape[1] - STEP]));
            carried += before.iter().filter(|id| ids.contains(id)).count();
            kept += before.iter().zip(after).filter(|(before, after)| before == after).count();
        }
        let all = (frames - 1) * shape[0] * (shape[1] - STEP);
        assert!(kept * 10 >= carried * 9 && carried * 10 >= all * 9, "{kept} of {carried} of {all} keep their ids");
    }
}

fn tracking_gives_one_answer_under_any_limit(rig: Rig) {
    let (video, mask) = (pan(3, [120, 20]), Array2::from_shape_fn((120, 20), |(y, x)| (y + x) % 50 > 2));
    let plain = Options::new().frames(0).track(true).segment_size(5.0).max_num_iter(2).start_label(0);
    for options in [plain.clone(), plain.clone().merge(Merge::Skimage), plain.enforce_connectivity(false)] {
        let expected = Rig::Cpu.engine().job(&video, &options).mask(&mask).run().unwrap();
        let (found, _) = under_least_limit(rig.builder(), 1.0, |engine| engine.job(&video, &options).mask(&mask).run());
        assert!(found.labels() == expected.labels() && found.summary().slabs() > 1);
    }
}
