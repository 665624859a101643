//! Many channels, whose assignment on a GPU rules centres out by bounds of its own.

use fastrand::Rng;
use slic_host::half::bf16;
use slic_host::ndarray::{ArrayD, Dimension};
use slic_host::{Engine, IntensityRange, Merge, Mode, Options};

use crate::reference;
use crate::support::{Case, Rig, from_zero, patches};

on_every_device!(the_labels_are_the_references, bfloat16_is_the_number_that_it_holds);
on_gpus!(every_option_gives_the_cpus_labels, near_ties_fall_as_on_the_cpu);

/// The counts of channels lie around the sizes of the kernel's steps.
fn case(seed: u64) -> Case {
    let rng = &mut Rng::with_seed(seed);
    let mut case = Case::random(seed);
    let mut shape = case.image.shape().to_vec();
    let channels = *rng.choice(&[5, 6, 8, 9, 12, 13, 16, 17, 35]).unwrap();
    *shape.last_mut().unwrap() = channels;
    let noise = *rng.choice(&[0, 10, 60, 255]).unwrap();
    case.image = patches(rng, &shape, noise);
    case.compactness = rng.choice(&[0.01, 0.05, 0.2, 5.0]).unwrap() * (channels as f64).sqrt();
    case.iterations += 1;
    case
}

fn the_labels_are_the_references(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(80) {
        let case =
            Case { mask: None, sigma: 0.0, connect: false, merge: Merge::Skimage, automatic: false, ..case(seed) };
        assert!(from_zero(&case.run(&mut engine), case.start_label) == reference::cluster(&case), "seed {seed}");
    }
}

fn every_option_gives_the_cpus_labels(rig: Rig) {
    let mut engine = rig.engine();
    let mut cpu = Rig::Cpu.engine();
    for seed in rig.seeds(150) {
        let case = case(1000 + seed);
        let options = match seed % 3 {
            0 => case.options(),
            _ => case.options().mode(Mode::Exact).merge(Merge::Skimage),
        };
        // Exact mode takes single precision for floating-point samples.
        let singles = case.image.mapv(f32::from);
        let run = |engine: &mut Engine| {
            let mut job =
                if seed % 3 == 1 { engine.job(&singles, &options) } else { engine.job(&case.image, &options) };
            if let Some(mask) = &case.mask {
                job = job.mask(mask);
            }
            job.run().unwrap()
        };
        assert!(run(&mut engine).labels() == run(&mut cpu).labels(), "seed {seed}");
    }
}

/// Where all colours lie on one line, the bound of a duel is tight, and in a ramp that is even many distances tie.
fn near_ties_fall_as_on_the_cpu(rig: Rig) {
    let mut engine = rig.engine();
    let mut cpu = Rig::Cpu.engine();
    for seed in rig.seeds(60) {
        let rng = &mut Rng::with_seed(seed);
        let shape = if seed % 2 == 0 { vec![40, 48, 9] } else { vec![12, 12, 16, 9] };
        let slopes = [rng.usize(..3), rng.usize(..3), rng.usize(..3)];
        let period = rng.usize(2..40);
        let image = ArrayD::from_shape_fn(shape, |at| {
            let position = &at.slice()[..at.ndim() - 1];
            (position.iter().zip(slopes).map(|(at, slope)| at * slope).sum::<usize>() % period) as f32
        });
        let options = (Options::new().channel_axis(-1).n_segments(rng.usize(12..120)).max_num_iter(4))
            .compactness(*rng.choice(&[1e-6, 0.1, 0.75, 3.0, 1e6]).unwrap())
            .range(IntensityRange::MinMax)
            .mode(if seed % 3 == 0 { Mode::Exact } else { Mode::Fast })
            .slic_zero(seed % 5 == 0)
            .enforce_connectivity(false);
        let found = engine.job(&image, &options).run().unwrap();
        assert!(found.labels() == cpu.job(&image, &options).run().unwrap().labels(), "seed {seed}");
    }
}

fn bfloat16_is_the_number_that_it_holds(rig: Rig) {
    let mut engine = rig.engine();
    let narrow =
        patches(&mut Rng::with_seed(1), &[2, 20, 24, 6], 40).mapv(|byte| bf16::from_f32(f32::from(byte) * 3e7 - 1e9));
    let wide = narrow.mapv(f32::from);
    let frames = Options::new().frames(0).channel_axis(-1).n_segments(9);
    let percentiles = frames.clone().range(IntensityRange::Percentiles(5.0, 95.0));
    let nodata = frames.clone().nodata(f64::from(wide[[0, 0, 0, 0]]));
    for options in [frames.clone(), frames.mode(Mode::Exact).compactness(0.3), percentiles, nodata] {
        let expected = engine.job(&wide, &options).run().unwrap();
        assert!(engine.job(&narrow, &options).run().unwrap().labels() == expected.labels(), "{options:?}");
    }
}
