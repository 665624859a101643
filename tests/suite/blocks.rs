//! Jobs that are cut along every axis, and run in any order, give the labels of one whole run.

use fastrand::Rng;
use slic_host::internals::run_in_blocks;
use slic_host::ndarray::Array2;
use slic_host::{Centres, Engine, IntensityRange, Job, Options};

use crate::support::{Case, Rig};

on_every_device!(scrambled_blocks_give_the_whole_runs_labels);

fn job<'a>(engine: &'a mut Engine, case: &'a Case, options: &'a Options, seeds: Option<&'a Centres>) -> Job<'a> {
    let job = engine.job(&case.image, options).keep_centres(true);
    seeds.into_iter().fold(case.mask.iter().fold(job, |job, mask| job.mask(mask)), Job::seeds)
}

fn scrambled_blocks_give_the_whole_runs_labels(rig: Rig) {
    let (mut whole, mut engine) = (Rig::Cpu.engine(), rig.engine());
    for seed in rig.seeds(if rig == Rig::Pretend { 40 } else { 200 }) {
        let rng = &mut Rng::with_seed(seed);
        // Segments are small beside the image, or every halo would hold all of it.
        let (shape, largest_segment) = match rig == Rig::Pretend || rng.u8(..4) > 0 {
            true => (vec![rng.usize(40..80), rng.usize(50..90)], 14),
            false => (vec![rng.usize(20..30), rng.usize(30..44), rng.usize(30..44)], 12),
        };
        let case = Case::of_shape(rng, &shape, largest_segment);
        let options = match rng.u8(..5) {
            0 => case.options().nodata(f64::from(*case.image.last().unwrap())),
            1 => case.options().range(IntensityRange::Percentiles(1.0, 99.0)),
            _ => case.options(),
        };
        let inside = case.mask.as_ref().map_or(usize::MAX, |mask| mask.iter().filter(|&&inside| inside).count());
        let count = case.n_segments.min(inside / 3).max(1);
        let anywhere = |(_, axis): (usize, usize)| rng.f64() * shape[axis] as f64;
        let seeds = Centres::from_positions(Array2::from_shape_fn((count, shape.len()), anywhere));
        let seeds = (seed % 4 == 0).then_some(&seeds);
        let cuts = Vec::from_iter(shape.iter().map(|&len| {
            let mut cuts = Vec::from_iter((0..rng.usize(1..6 - shape.len())).map(|_| rng.u32(1..len as u32)));
            cuts.sort_unstable();
            cuts
        }));

        let expected = job(&mut whole, &case, &options, seeds).run().unwrap();
        let found =
            run_in_blocks(job(&mut engine, &case, &options, seeds), &cuts, |blocks| rng.shuffle(blocks)).unwrap();
        assert!(found.labels() == expected.labels(), "seed {seed}");
        let [found, expected] = [found.summary(), expected.summary()].map(|summary| {
            let centres = summary.centres().unwrap();
            (summary.count(), summary.range(), summary.warnings(), centres.positions(), centres.colours())
        });
        assert!(found == expected, "seed {seed}");
    }
}
