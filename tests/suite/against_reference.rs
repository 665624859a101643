//! Random jobs against the slow reference, and against each other under every tuning.

use fastrand::Rng;
use slic_host::internals::{Tune, vector_levels};
use slic_host::{Engine, Merge, Mode};

use crate::reference;
use crate::support::{Case, Rig, assert_sound, from_zero};

on_every_device!(clusters, connectivity, large_pieces, same_as_the_cpu);

fn check_clusters(engine: &mut Engine, seed: u64) {
    let case =
        Case { mask: None, sigma: 0.0, connect: false, merge: Merge::Skimage, automatic: false, ..Case::random(seed) };
    assert!(from_zero(&case.run(engine), case.start_label) == reference::cluster(&case), "seed {seed}");
}

fn clusters(rig: Rig) {
    let mut engine = rig.engine();
    rig.seeds(150).for_each(|seed| check_clusters(&mut engine, seed));
}

fn check_connectivity(engine: &mut Engine, case: &Case, mode: Mode, seed: u64) {
    let merge = if mode == Mode::Exact { Merge::Skimage } else { case.merge };
    let options = case.options().mode(mode);
    let unconnected = options.clone().merge(Merge::Skimage).enforce_connectivity(false);
    let mut job = engine.job(&case.image, &unconnected).keep_centres(true);
    if let Some(mask) = &case.mask {
        job = job.mask(mask);
    }
    let loose = job.run().unwrap();
    let result = case.try_run(engine, &options.merge(merge).enforce_connectivity(true)).unwrap();
    let clusters = from_zero(&loose, case.start_label);
    let expected = match merge {
        Merge::Similar => {
            reference::merge_similar(case, &clusters, loose.summary().centres().unwrap().colours().unwrap())
        }
        _ => reference::connect(case, &clusters, loose.summary().seeded(), mode == Mode::Fast && case.mask.is_some()),
    };
    assert!(from_zero(&result, case.start_label) == expected, "seed {seed}, {mode:?}, {merge:?}");
    assert_eq!(result.count(), expected.iter().flatten().max().map_or(0, |last| last + 1), "seed {seed}");
    if mode == Mode::Fast {
        assert_sound(&result, case.mask.as_ref(), case.start_label);
    }
}

fn connectivity(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(300) {
        check_connectivity(
            &mut engine,
            &Case::random(seed),
            if seed % 3 == 0 { Mode::Exact } else { Mode::Fast },
            seed,
        );
    }
}

/// Pieces that a whole block searches and splits.
fn large_pieces(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(10) {
        let shape: &[usize] = if seed % 2 == 0 { &[24, 30, 40] } else { &[150, 190] };
        let case = Case::of_shape(&mut Rng::with_seed(seed), shape, 100);
        let size_factors = [[1.1, 0.9], [0.8, 1.0], [1.0, 3.0]][seed as usize % 3];
        let case = Case { n_segments: 4, iterations: 2, size_factors, merge: Merge::Skimage, ..case };
        check_connectivity(&mut engine, &case, Mode::Fast, seed);
    }
}

/// Every option in both modes, at several block sizes or thread counts.
fn same_as_the_cpu(rig: Rig) {
    let mut single = Rig::Cpu.builder().threads(1).build().unwrap();
    let tunings = [
        rig.builder().threads(3),
        rig.builder().warps_per_block(1).prune(false).short_launches().threads(2),
        rig.builder().warps_per_block(5).oldest_kernels().whole_patches().threads(7),
    ];
    let mut engines = tunings.map(|builder| builder.build().unwrap());
    for seed in rig.seeds(240) {
        let case = Case::random(1000 + seed);
        let options =
            if seed % 4 == 0 { case.options().merge(Merge::Skimage).mode(Mode::Exact) } else { case.options() };
        let expected = case.try_run(&mut single, &options).unwrap();
        let found = case.try_run(&mut engines[seed as usize % 3], &options).unwrap();
        assert!(found.labels() == expected.labels(), "seed {seed}");
        assert_eq!(
            (found.count(), found.summary().warnings()),
            (expected.count(), expected.summary().warnings()),
            "seed {seed}"
        );
    }
}

#[test]
fn every_vector_level_and_thread_count_matches_the_reference() {
    for (level, threads) in vector_levels().into_iter().flat_map(|level| [1, 2, 5].map(|threads| (level, threads))) {
        let mut engine = Rig::Cpu.builder().vector_level(level).threads(threads).build().unwrap();
        for seed in 0..12 {
            check_clusters(&mut engine, seed);
            check_connectivity(&mut engine, &Case::random(seed), Mode::Fast, seed);
        }
        crate::skimage::check_exact_mode(&mut engine, 4);
    }
}

/// The CPU finds pieces in bands of rows. Here those are thinner than a plane, end within one, or hold many.
#[test]
fn pieces_cross_the_seams_between_threads() {
    let shapes: [&[usize]; 6] = [&[170, 131], &[5, 4500], &[9000, 2], &[3, 110, 70], &[23, 29, 37], &[300, 2, 33]];
    let engine = |(level, threads)| Rig::Cpu.builder().vector_level(level).threads(threads).build().unwrap();
    let mut engines = Vec::from_iter(vector_levels().into_iter().cycle().zip([1, 2, 3, 5, 8]).map(engine));
    for seed in 0..30 {
        let shape = shapes[seed % shapes.len()];
        let case = Case::of_shape(&mut Rng::with_seed(seed as u64), shape, 2000);
        let turn = seed % engines.len();
        check_connectivity(&mut engines[turn], &case, Mode::Fast, seed as u64);
    }
}
