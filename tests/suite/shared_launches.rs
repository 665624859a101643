//! Frames share their launches whatever the options, and each gets all that a job of its own would.

use fastrand::Rng;
use slic_host::internals::{coloured_seeds, has_workers};
use slic_host::ndarray::{Array2, ArrayD, ArrayViewD, Axis, Dimension, stack};
use slic_host::{
    Centres, Description, Engine, Input, IntensityRange, Merge, Mode, Options, Result, Segmentation, Summary,
};

use crate::support::{Case, Rig, patches};

on_every_device!(
    any_options_give_each_frame_its_own_result,
    only_the_frames_whose_clusters_die_are_clustered_by_position,
    the_first_bad_frame_gives_its_own_error,
);

const NODATA: f32 = -7.0;

/// Which voxels of a frame are left out, and by what.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Holes {
    None,
    SharedMask,
    OwnMasks,
    Nodata,
    /// Only some frames have missing samples, which a description names.
    Described,
}

struct Job {
    options: Options,
    seeds: Option<Centres>,
    keep_centres: bool,
    is_described: bool,
}

impl Job {
    /// The image's channels are last, and its frames first if it has any.
    fn run(
        &self,
        engine: &mut Engine,
        image: ArrayViewD<'_, f32>,
        mask: Option<ArrayViewD<'_, bool>>,
        has_frames: bool,
    ) -> Result<Segmentation> {
        let options = if has_frames { self.options.clone().frames(0) } else { self.options.clone() };
        let mut description = Description::default();
        description.nodata = Some(NODATA.into());
        let input = if self.is_described { Input::from(image).described(description) } else { image.into() };
        let mut job = engine.job(input, &options).keep_centres(self.keep_centres);
        if let Some(mask) = mask {
            job = job.mask(mask);
        }
        if let Some(seeds) = &self.seeds {
            job = job.seeds(seeds);
        }
        job.run()
    }
}

/// A mask of anything from one voxel to nearly all, with specks that no seed may reach.
fn random_mask(rng: &mut Rng, shape: &[usize]) -> ArrayD<bool> {
    let ends = Vec::from_iter(shape.iter().map(|&len| rng.usize(1..=len)));
    let specks = *rng.choice(&[0, 0, 3, 120]).unwrap();
    ArrayD::from_shape_fn(shape, |at| at.slice().iter().zip(&ends).all(|(at, end)| at < end) || rng.u8(..) < specks)
}

fn random_job(rng: &mut Rng, case: &Case, holes: Holes) -> Job {
    let (&channels, shape) = case.image.shape().split_last().unwrap();
    let mut job = Job { options: case.options(), seeds: None, keep_centres: rng.bool(), is_described: false };
    if case.merge == Merge::Skimage && holes != Holes::Nodata && rng.u8(..3) == 0 {
        job.options = job.options.mode(Mode::Exact);
        job.is_described = holes == Holes::Described;
        return job;
    }
    if rng.u8(..4) == 0 {
        let sized = Options::new().channel_axis(-1).segment_size(2.0 + 4.0 * rng.f64());
        job.options = sized.max_num_iter(case.iterations).merge(case.merge);
    }
    job.options = match rng.u8(..5) {
        0 => job.options.range(IntensityRange::Percentiles(2.0, 99.0)).range_per_channel(rng.bool()),
        1 => job.options.range(IntensityRange::Unscaled),
        2 => job.options.channel_weights(Vec::from_iter((0..channels).map(|_| 0.5 + rng.f64()))),
        _ => job.options,
    };
    match rng.u8(..6) {
        0 | 1 => job.options = job.options.enforce_connectivity(true).refine(true),
        2 => {
            let positions = Array2::from_shape_fn((9, shape.len()), |(_, axis)| rng.f64() * (shape[axis] - 1) as f64);
            let colours = Array2::from_shape_simple_fn((9, channels), || rng.f64());
            job.seeds =
                Some(if rng.bool() { coloured_seeds(positions, colours) } else { Centres::from_positions(positions) });
        }
        _ => (),
    }
    if holes == Holes::Nodata {
        job.options = job.options.nodata(f64::from(NODATA));
    }
    job.is_described = holes == Holes::Described;
    job
}

/// All of a summary that no device or driver changes.
fn told(summary: &Summary) -> String {
    let counts = (summary.count(), summary.seeded(), summary.outside_label());
    let scales = (summary.range(), summary.channel_ranges(), summary.compactness(), summary.blur());
    let warnings = summary.warnings();
    format!("{counts:?} {scales:?} {warnings:?} {:?}", summary.centres())
}

#[track_caller]
fn assert_alike(found: &Segmentation, expected: &[Segmentation], case: &str) {
    for (frame, expected) in expected.iter().enumerate() {
        assert!(found.labels().index_axis(Axis(0), frame) == expected.labels(), "frame {frame} of {case}");
        assert_eq!(told(&found.summary().frames()[frame]), told(expected.summary()), "frame {frame} of {case}");
    }
}

fn stacked<T: Clone>(frames: &[ArrayD<T>]) -> ArrayD<T> {
    stack(Axis(0), &Vec::from_iter(frames.iter().map(|frame| frame.view()))).unwrap()
}

fn any_options_give_each_frame_its_own_result(rig: Rig) {
    const HOLES: [Holes; 6] =
        [Holes::None, Holes::SharedMask, Holes::OwnMasks, Holes::OwnMasks, Holes::Nodata, Holes::Described];
    let mut judge = Rig::Cpu.engine();
    let mut compared = 0;
    let seeds = rig.seeds(if rig == Rig::Cpu { 30 } else { 360 });
    for seed in seeds.clone() {
        let rng = &mut Rng::with_seed(seed);
        let holes = HOLES[seed as usize % HOLES.len()];
        let shape = match rng.u8(..3) {
            0 => vec![rng.usize(3..10), rng.usize(3..12), rng.usize(3..18)],
            _ => vec![rng.usize(5..40), rng.usize(5..40)],
        };
        let case = Case::of_shape(rng, &shape, 80);
        let job = random_job(rng, &case, holes);

        let mut masks = vec![random_mask(rng, &shape); 3];
        let mut images = Vec::new();
        for (frame, mask) in masks.iter_mut().enumerate() {
            if holes != Holes::SharedMask {
                *mask = random_mask(rng, &shape);
            }
            let mut image = patches(rng, case.image.shape(), 40).mapv(|value| f32::from(value) / (frame + 1) as f32);
            let missing = match holes {
                Holes::Nodata => Some(NODATA),
                Holes::Described => *rng.choice(&[None, Some(NODATA), Some(f32::NAN)]).unwrap(),
                _ => None,
            };
            for (mut samples, &inside) in image.rows_mut().into_iter().zip(&*mask) {
                if let Some(value) = missing.filter(|_| !inside) {
                    samples.fill(value);
                }
            }
            images.push(image);
        }
        let has_mask = matches!(holes, Holes::SharedMask | Holes::OwnMasks);
        let alone = |(image, mask): (&ArrayD<f32>, &ArrayD<bool>)| {
            job.run(&mut judge, image.view(), has_mask.then(|| mask.view()), false)
        };
        let expected: Result<Vec<_>> = images.iter().zip(&masks).map(alone).collect();

        let mut engine = rig.engine();
        let mask = if holes == Holes::SharedMask { masks[0].clone() } else { stacked(&masks) };
        let found = job.run(&mut engine, stacked(&images).view(), has_mask.then(|| mask.view()), true);
        let case = format!("seed {seed}: {holes:?} {shape:?} {:?}", job.options);
        match expected {
            Ok(expected) => {
                assert_alike(&found.unwrap(), &expected, &case);
                assert_eq!(has_workers(&engine), rig == Rig::Cpu, "{case}");
                compared += 1;
            }
            Err(error) => assert!(found.unwrap_err().to_string().ends_with(&error.to_string()), "{case}"),
        }
    }
    assert!(compared * 5 >= seeds.end * 4, "only {compared} cases had labels");
}

fn only_the_frames_whose_clusters_die_are_clustered_by_position(rig: Rig) {
    let rng = &mut Rng::with_seed(2);
    let noise = ArrayD::from_shape_simple_fn(vec![20, 20, 20], || f32::from(rng.bool()));
    let ramp = ArrayD::from_shape_fn(vec![20, 20, 20], |at| (at[0] * 400 + at[1] * 20 + at[2]) as f32);
    let options = Options::new().compactness(1e-6).max_num_iter(3).n_segments(85).refine(true);
    let job = Job { options, seeds: None, keep_centres: false, is_described: false };
    let frames = [ramp, noise];
    let expected = frames.each_ref().map(|frame| job.run(&mut Rig::Cpu.engine(), frame.view(), None, false).unwrap());
    let found = job.run(&mut rig.engine(), stacked(&frames).view(), None, true).unwrap();
    assert_alike(&found, &expected, "a ramp and noise");
}

fn the_first_bad_frame_gives_its_own_error(rig: Rig) {
    let images = patches(&mut Rng::with_seed(5), &[4, 12, 14], 30);
    let mut masks = ArrayD::from_elem(images.shape(), true);
    masks.index_axis_mut(Axis(0), 2).fill(false);
    let options = Options::new().frames(0).n_segments(6).max_num_iter(2);
    for options in [options.clone().refine(true), options.clone().mode(Mode::Exact), options.clone()] {
        let error = rig.engine().job(&images, &options).mask(&masks).run().unwrap_err().to_string();
        assert!(error.starts_with("frame 2: the mask is empty"), "{error}");
    }

    let mut nearly_flat = images;
    nearly_flat.index_axis_mut(Axis(0), 1).fill(3);
    nearly_flat[[1, 0, 0]] = 4;
    let options = options.range(IntensityRange::Percentiles(10.0, 90.0));
    let error = rig.engine().job(&nearly_flat, &options).run().unwrap_err().to_string();
    assert!(error.starts_with("frame 1: ") && error.contains("both percentiles are 3"), "{error}");
}
