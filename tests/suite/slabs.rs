//! Jobs under a memory limit give the labels that they give in memory.

use std::io;
use std::ops::{ControlFlow, Range};

use fastrand::Rng;
use slic_host::internals::Tune;
use slic_host::ndarray::{ArrayD, Axis};
use slic_host::{
    DType, Engine, EngineBuilder, ErrorKind, Input, IntensityRange, LabelSink, Merge, Mode, Options, Output, SlabSource,
};

use crate::support::{Case, Rig};

on_every_device!(any_limit_gives_the_same_labels, failures_leave_the_engine_usable, iterations_share_passes,);
on_gpus!(labels_that_leave_beside_the_kernels_are_the_same);

pub struct Source {
    array: ArrayD<u8>,
    reads_left: usize,
    planes_read: usize,
}

impl Source {
    pub fn of(array: ArrayD<u8>) -> Self {
        Self { array, reads_left: usize::MAX, planes_read: 0 }
    }
}

impl SlabSource for Source {
    fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    fn dtype(&self) -> DType {
        DType::U8
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.reads_left = self.reads_left.checked_sub(1).ok_or_else(|| io::Error::other("the disk is gone"))?;
        self.planes_read += range.len();
        out.copy_from_slice(&self.array.slice_axis(Axis(axis), range.into()).iter().copied().collect::<Vec<_>>());
        Ok(())
    }
}

pub struct Sink {
    pub labels: Vec<u32>,
    room: usize,
}

impl Sink {
    pub fn roomy() -> Self {
        Self { labels: Vec::new(), room: usize::MAX }
    }
}

impl LabelSink for Sink {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        self.room = self.room.checked_sub(labels.len()).ok_or(io::ErrorKind::StorageFull)?;
        self.labels.extend(labels);
        Ok(())
    }
}

/// Tries limits as a user would: it takes the one that each refusal names, times `factor`.
pub fn under_least_limit<T>(
    builder: EngineBuilder,
    factor: f64,
    mut run: impl FnMut(&mut Engine) -> slic_host::Result<T>,
) -> (T, u64) {
    let mut limit = 1;
    // A mask, and each frame, may raise the least limit once it has been read.
    for _ in 0..8 {
        let mut engine = builder.clone().memory_limit(limit).build().unwrap();
        let error = match run(&mut engine) {
            Ok(result) => {
                assert!(engine.memory_held() <= limit + limit / 10, "{} bytes under {limit}", engine.memory_held());
                return (result, limit);
            }
            Err(error) => error,
        };
        assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
        limit = (error.least_limit().unwrap() as f64 * factor) as u64;
    }
    panic!("the limit that was named is refused");
}

fn long_case(seed: u64) -> Case {
    let rng = &mut Rng::with_seed(seed);
    match rng.u8(..5) {
        0 | 1 => Case::of_shape(rng, &[150 + seed as usize % 90, 9 + seed as usize % 30], 30),
        2 => Case::of_shape(rng, &[1, 200, 11], 20),
        _ => Case::of_shape(rng, &[70 + seed as usize % 50, 4 + seed as usize % 5, 9], 40),
    }
}

fn labels_that_leave_beside_the_kernels_are_the_same(rig: Rig) {
    let mut whole = Rig::Cpu.engine();
    let mut streamed = 0;
    let seeds = rig.seeds(60);
    for seed in seeds.clone() {
        let rng = &mut Rng::with_seed(seed);
        let shape = if seed % 2 == 0 { vec![rng.usize(400..700), 40] } else { vec![rng.usize(200..300), 7, 15] };
        let mut case = Case::of_shape(rng, &shape, 90);
        case.mask = None;
        case.connect = true;
        case.iterations += 2;
        case.spacing.fill(1.0);
        let builder = rig.builder().short_launches();
        let mut engine = if seed % 3 == 0 { builder } else { builder.whole_patches() }.build().unwrap();
        let mut sink = Sink::roomy();
        let summary = engine.job(&case.image, &case.options()).run_into(Output::from_sink(&mut sink)).unwrap();
        assert!(sink.labels.iter().eq(case.run(&mut whole).labels()), "seed {seed}");
        assert_eq!((summary.slabs(), summary.passes()), (1, 1));

        // Such a job holds only a window of labels.
        let plain = rig.engine().job(&case.image, &case.options()).run_into(Output::from_sink(&mut Sink::roomy()));
        streamed += u64::from(summary.peak_memory() < plain.unwrap().peak_memory());
    }
    assert!(2 * streamed > seeds.end, "only {streamed} jobs sent their labels in windows");
}

fn any_limit_gives_the_same_labels(rig: Rig) {
    let (mut whole, mut by_slabs, seeds) = (Rig::Cpu.engine(), 0, rig.seeds(150));
    for seed in seeds.clone() {
        let (case, factor) = (long_case(seed), [1.0, 1.15, 1.3, 1.5, 1.7][seed as usize / 2 % 5]);
        let mut options = case.options();
        if seed % 5 == 0 && case.mask.is_none() {
            options = options.range(IntensityRange::Percentiles(2.0, 97.0));
        }
        let options = if seed % 7 == 0 { options.nodata(f64::from(*case.image.last().unwrap())) } else { options };
        let expected = case.try_run(&mut whole, &options).unwrap();
        let ((labels, summary), _) = under_least_limit(rig.builder(), factor, |engine| {
            if seed % 2 == 0 {
                let result = case.try_run(engine, &options)?;
                return Ok((result.labels().iter().copied().collect(), result.summary().clone()));
            }
            // From sources to a sink, with the channels first.
            let (mut axes, options): (Vec<_>, _) = ((0..case.image.ndim()).collect(), options.clone().channel_axis(0));
            axes.rotate_right(1);
            let mut image = Source::of(case.image.clone().permuted_axes(axes));
            let mut mask = case.mask.as_ref().map(|mask| Source::of(mask.mapv(u8::from)));
            let mut sink = Sink::roomy();
            let mut job = engine.job(Input::from_source(&mut image), &options);
            if let Some(mask) = &mut mask {
                job = job.mask(Input::from_source(mask));
            }
            job.run_into(Output::from_sink(&mut sink)).map(|summary| (sink.labels, summary))
        });
        assert!(labels.iter().eq(expected.labels()), "seed {seed}");
        assert_eq!(
            (summary.count(), summary.warnings()),
            (expected.count(), expected.summary().warnings()),
            "seed {seed}"
        );
        by_slabs += u64::from(summary.slabs() > 1);
    }
    assert!(by_slabs > seeds.end * 3 / 4, "only {by_slabs} jobs ran by slabs");
}

fn failures_leave_the_engine_usable(rig: Rig) {
    let image = crate::support::patches(&mut Rng::with_seed(1), &[160, 12, 1], 30);
    let options = Options::new().channel_axis(-1).segment_size(4.0).max_num_iter(2).enforce_connectivity(false);
    let expected = Rig::Cpu.engine().job(&image, &options).run().unwrap();
    let run = |engine: &mut Engine, reads_left, room, stop_at: f64| {
        let (mut source, mut sink, mut fractions) =
            (Source { reads_left, ..Source::of(image.clone()) }, Sink { labels: Vec::new(), room }, Vec::new());
        let job = engine.job(Input::from_source(&mut source), &options).on_progress(|progress| {
            fractions.push(progress.fraction());
            if progress.fraction() > stop_at { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        job.run_into(Output::from_sink(&mut sink)).map(|_| (sink.labels, fractions))
    };
    let (_, limit) = under_least_limit(rig.builder(), 1.0, |engine| run(engine, usize::MAX, usize::MAX, 2.0));
    let engine = &mut rig.builder().memory_limit(limit).build().unwrap();
    assert!(run(engine, 15, usize::MAX, 2.0).unwrap_err().to_string().contains("the disk is gone"));
    assert_eq!(run(engine, usize::MAX, 500, 2.0).unwrap_err().io_error().unwrap().kind(), io::ErrorKind::StorageFull);
    assert_eq!(run(engine, usize::MAX, usize::MAX, 0.5).unwrap_err().kind(), ErrorKind::Cancelled);
    let (labels, fractions) = run(engine, usize::MAX, usize::MAX, 2.0).unwrap();
    assert!(labels.iter().eq(expected.labels()));
    assert!(fractions.is_sorted() && fractions[0] < 0.1 && fractions.ends_with(&[1.0]), "{fractions:?}");

    let nowhere = &mut rig.builder().memory_limit(limit).scratch_dir("/no/such/folder").build().unwrap();
    assert!(run(nowhere, usize::MAX, usize::MAX, 2.0).unwrap_err().to_string().contains("/no/such/folder"));
    let exact = engine.job(&ArrayD::<u8>::zeros(vec![900, 90]), &Options::new().mode(Mode::Exact)).run().unwrap_err();
    assert!(exact.to_string().contains("exact mode cannot run by slabs"), "{exact}");
}

/// Ten iterations of a long image, from a source to a sink. Each limit is the least, and room for some strides of samples.
fn iterations_share_passes(rig: Rig) {
    const STRIDE: usize = 4;
    let shape = [if rig.is_slow() { 400 } else { 1200 }, 16, 1];
    let image = crate::support::patches(&mut Rng::with_seed(2), &shape, 90);
    let defaults = Options::new().channel_axis(-1).segment_size(STRIDE as f64);
    let plain = defaults.clone().compactness(0.05);
    let slico = plain.clone().slic_zero(true).sigma(0.7).max_num_iter(5);
    for (options, most_passes) in [(defaults, 3), (plain.merge(Merge::Skimage), 3), (slico, 4)] {
        let expected = Rig::Cpu.engine().job(&image, &options).keep_centres(true).run().unwrap();
        let run = |engine: &mut Engine| {
            let (mut source, mut sink) = (Source::of(image.clone()), Sink::roomy());
            let job = engine.job(Input::from_source(&mut source), &options).keep_centres(true);
            let summary = job.run_into(Output::from_sink(&mut sink))?;
            assert!(sink.labels.iter().eq(expected.labels()));
            assert_eq!(summary.centres().unwrap().positions(), expected.summary().centres().unwrap().positions());
            assert_eq!(summary.passes() as usize, source.planes_read.div_ceil(shape[0]));
            Ok(summary.passes())
        };
        let (passes, least) = under_least_limit(rig.builder(), 1.0, run);
        // The limit holds for a GPU and for its host each, so the host has room for the samples.
        assert!(if rig == Rig::Gpu { passes == 1 } else { passes > most_passes }, "{passes} passes");
        // Steps that share a pass also need a second set of cells.
        let cells = 4 * shape[0] * shape[1] / (STRIDE * STRIDE);
        // With hardly more than that, the passes before the last one still have the room of the window. SLICO's wave
        // keeps labels as well, which take more.
        let early = (!options.slic_zero).then_some((4 * STRIDE, most_passes + 1));
        for (planes, most_passes) in early.into_iter().chain([(60 * STRIDE, most_passes), (shape[0], 1)]) {
            let limit = least + (planes * shape[1] + cells) as u64;
            let passes = run(&mut rig.builder().memory_limit(limit).build().unwrap()).unwrap();
            assert!(passes <= most_passes, "{passes} passes with room for {planes} planes");
        }
    }
}
