//! Jobs that are cut along every axis, and whose tasks share nothing, give the results of one whole run.

use std::ops::Range;

use fastrand::Rng;
use slic_host::blocks::{BlockJob, Given, Measure, Measured, Outcome, Part, Worker};
use slic_host::ndarray::{ArrayD, ArrayViewD, Axis, Slice};
use slic_host::regions::RegionOptions;
use slic_host::{DType, Device, ErrorKind, Input, IntensityRange, Merge, Mode, Options, Summary};

use crate::support::{Case, Rig, patches};

on_every_device!(
    blocks_give_the_whole_runs_labels,
    blocks_give_the_whole_runs_regions,
    wide_rows_and_many_channels_go_through_blocks,
    what_is_kept_is_used_and_freed,
    threads_stay_within_the_memory,
);

impl Rig {
    pub fn worker(self) -> Worker {
        Worker::new(&self.builder(), None).unwrap()
    }
}

pub fn part<'a, A>(array: &'a ArrayD<A>, ranges: &[Range<usize>]) -> ArrayViewD<'a, A> {
    array.slice_each_axis(|axis| ranges.get(axis.axis.0).map_or(Slice::from(..), |range| range.clone().into()))
}

/// Runs a job's tasks, each with only what it asks for, and returns what each pass has made.
pub fn run<'a>(
    job: &BlockJob,
    worker: &Worker,
    arrays: impl Fn(&[Range<usize>]) -> Vec<Input<'a>> + Sync,
) -> slic_host::Result<Vec<Vec<Outcome>>> {
    run_with(job, worker, 1, arrays, |_| ())
}

/// The same on so many threads. Each part is shown to `meddle` before any task reads it.
fn run_with<'a>(
    job: &BlockJob,
    worker: &Worker,
    threads: usize,
    arrays: impl Fn(&[Range<usize>]) -> Vec<Input<'a>> + Sync,
    mut meddle: impl FnMut(&mut Part),
) -> slic_host::Result<Vec<Vec<Outcome>>> {
    let mut done: Vec<Vec<Outcome>> = Vec::new();
    for (number, pass) in job.passes().enumerate() {
        let run_task = |task: usize| {
            let needs = &pass.tasks[task];
            let given = Given {
                arrays: needs.samples.as_ref().map_or(Vec::new(), |ranges| arrays(ranges)),
                parts: needs.parts.iter().map(|from| done[from.pass][from.task].parts[from.part].view()).collect(),
            };
            job.run(worker, number, task, given)
        };
        let tasks = Vec::from_iter(0..pass.tasks.len());
        let mut outcomes = std::thread::scope(|scope| {
            let shares = tasks.chunks(tasks.len().div_ceil(threads));
            let running =
                Vec::from_iter(shares.map(|share| scope.spawn(|| Vec::from_iter(share.iter().copied().map(run_task)))));
            running.into_iter().flat_map(|thread| thread.join().unwrap()).collect::<Result<Vec<_>, _>>()
        })?;
        outcomes.iter_mut().flat_map(|outcome| &mut outcome.parts).for_each(&mut meddle);
        done.push(outcomes);
    }
    Ok(done)
}

pub fn summary(done: &[Vec<Outcome>]) -> &Summary {
    done.iter().flatten().find_map(|outcome| outcome.summary.as_ref()).unwrap()
}

/// The labels that a job's last pass has made.
pub fn assemble(job: &BlockJob, shape: &[usize], blocks: &[Outcome]) -> ArrayD<u32> {
    let boxes = job.chunks().into_iter().fold(vec![Vec::new()], |boxes, lengths| {
        let ends = lengths.iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len)..*end));
        let ranges = Vec::from_iter(ends);
        boxes
            .iter()
            .flat_map(|start| ranges.iter().map(|range| [&start[..], std::slice::from_ref(range)].concat()))
            .collect()
    });
    let mut labels = ArrayD::zeros(shape);
    for (ranges, block) in boxes.iter().zip(blocks) {
        let mut core = labels.slice_each_axis_mut(|axis| ranges[axis.axis.0].clone().into());
        core.iter_mut().zip(&block.labels).for_each(|(label, found)| *label = *found);
    }
    labels
}

/// Some are even, and many are too small.
fn random_chunks(rng: &mut Rng, shape: &[usize], longest: usize) -> Vec<Vec<usize>> {
    let along = |&len: &usize| {
        let even = rng.bool().then(|| rng.usize(1..longest));
        let mut left = len;
        Vec::from_iter(std::iter::from_fn(|| {
            let chunk = even.unwrap_or_else(|| rng.usize(longest / 2..longest)).min(left);
            left -= chunk;
            (chunk > 0).then_some(chunk)
        }))
    };
    shape.iter().map(along).collect()
}

fn arrays<'a>(case: &'a Case) -> impl Fn(&[Range<usize>]) -> Vec<Input<'a>> {
    |ranges| {
        let mask = case.mask.iter().map(|mask| part(mask, ranges).into());
        std::iter::once(part(&case.image, ranges).into()).chain(mask).collect()
    }
}

fn job(case: &Case, options: &Options, chunks: &[Vec<usize>]) -> BlockJob {
    let mask = case.mask.as_ref().map(|mask| (mask.shape(), DType::Bool));
    BlockJob::segment(options, (case.image.shape(), DType::U8), mask, chunks).unwrap()
}

fn blocks_give_the_whole_runs_labels(rig: Rig) {
    let mut whole = Rig::Cpu.engine();
    let workers = [rig.worker(), Worker::new(&rig.builder(), Some(0)).unwrap()];
    let mut with_distant_blocks = 0;
    let seeds = rig.seeds(if rig.is_slow() { 40 } else { 150 });
    for seed in seeds.clone() {
        let rng = &mut Rng::with_seed(seed);
        // Segments are small beside the image, or every block would be a neighbour of all.
        let (shape, largest_segment) = match if rig.is_slow() { 0 } else { rng.u8(..8) } {
            0 => (vec![rng.usize(40..80), rng.usize(50..90)], 10),
            1 => (vec![rng.usize(30..50), rng.usize(40..60), rng.usize(40..60)], 15),
            2 => (Vec::from_iter((0..3).map(|axis| if axis == seed % 3 { rng.usize(1..4) } else { 90 })), 15),
            _ => (vec![rng.usize(80..160), rng.usize(80..160)], 24),
        };
        let case = Case::of_shape(rng, &shape, largest_segment);
        let options = match rng.u8(..8) {
            0 => case.options().nodata(f64::from(*case.image.last().unwrap())),
            1 => case.options().range(IntensityRange::Percentiles(1.0, 99.0)).range_per_channel(rng.bool()),
            2 => case.options().max_num_iter(10),
            _ => case.options(),
        };
        // Refinement starts from four times the segments.
        let refined = options.clone().enforce_connectivity(true).n_segments(case.n_segments.div_ceil(4)).refine(true);
        let options = if seed % 4 == 3 { refined } else { options };
        let job = job(&case, &options, &random_chunks(rng, &shape, 40));
        with_distant_blocks += usize::from(job.chunks().iter().any(|lengths| lengths.len() > 2));
        // Half of the parts lose what was kept for them, as those do that travel.
        let travel = |part: &mut Part| {
            if rng.bool() {
                let ticket = std::mem::take(&mut part.ticket);
                part.body.extend(ticket.deferred_body().unwrap().unwrap_or_default());
            }
        };
        let found = run_with(&job, &workers[seed as usize % 3 / 2], 1, arrays(&case), travel).unwrap();
        let expected = case.try_run(&mut whole, &options).unwrap();
        assert!(assemble(&job, &shape, found.last().unwrap()) == expected.labels(), "seed {seed}");
        let facts = |summary: &Summary| (summary.count(), summary.compactness(), summary.warnings().to_vec());
        assert_eq!(facts(summary(&found)), facts(expected.summary()), "seed {seed}");
    }
    assert!(2 * with_distant_blocks > seeds.count());
}

/// A thin line that runs beside a thick one holds only fragments. Each points at the one before, so their chains lead
/// from the bridges between the two lines through many blocks.
#[test]
fn chains_through_many_blocks_are_followed_alike() {
    let mut engine = Rig::Cpu.engine();
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let (mut case, period) = (Case::of_shape(rng, &[4, 400], 4), if seed % 2 == 0 { 3 } else { 190 });
        case.mask = Some(ArrayD::from_shape_fn(vec![4, 400], |at| at[0] != 2 || at[1] % period == 0));
        (case.n_segments, case.spacing, case.compactness) = (70, vec![1.0; 2], 1000.0);
        (case.connect, case.merge, case.automatic) = (true, Merge::Similar, false);
        let job = job(&case, &case.options(), &[vec![4], vec![1; 400]]);
        let found = run(&job, &Rig::Cpu.worker(), arrays(&case)).unwrap();
        assert!(assemble(&job, &[4, 400], found.last().unwrap()) == case.run(&mut engine).labels(), "seed {seed}");
    }
}

#[test]
fn refinement_clusters_again_in_blocks_where_clusters_die() {
    let (rng, mut engine) = (&mut Rng::with_seed(2), Rig::Cpu.engine());
    let noise = ArrayD::from_shape_simple_fn(vec![60, 20, 20], || rng.bool());
    let options = Options::new().compactness(1e-6).max_num_iter(3).n_segments(255).refine(true);
    let job = BlockJob::segment(&options, (noise.shape(), DType::Bool), None, &[vec![30; 2], vec![10; 2], vec![20]]);
    let job = job.unwrap();
    let found = run(&job, &Rig::Cpu.worker(), |ranges| vec![part(&noise, ranges).into()]).unwrap();
    assert!(
        assemble(&job, noise.shape(), found.last().unwrap()) == engine.job(&noise, &options).run().unwrap().labels()
    );
    // A step that is spared shares no sums.
    let (_, last_step) = job.passes().zip(&found).filter(|(pass, _)| pass.name == "assign").last().unwrap();
    assert!(!last_step[0].parts[0].body.is_empty());
}

/// Its rows are longer than a stretch, and its blur is wider than the rim that goes as one part.
fn wide_rows_and_many_channels_go_through_blocks(rig: Rig) {
    let channels = if rig.is_slow() { 5 } else { 40 };
    let image = patches(&mut Rng::with_seed(3), &[24, 1200, channels], 30);
    let options = Options::new().channel_axis(-1).segment_size(4.0).max_num_iter(2).sigma(1.2);
    let job = BlockJob::segment(&options, (image.shape(), DType::U8), None, &[vec![12; 2], vec![1050, 150]]).unwrap();
    let found = run(&job, &rig.worker(), |ranges| vec![part(&image, ranges).into()]).unwrap();
    let expected = Rig::Cpu.engine().job(&image, &options).run().unwrap();
    assert!(assemble(&job, &[24, 1200], found.last().unwrap()) == expected.labels());
}

/// Nine blocks of 40 by 100 voxels with the default options, and their labels.
fn nine_blocks() -> (ArrayD<u8>, BlockJob, ArrayD<u32>) {
    let image = patches(&mut Rng::with_seed(4), &[120, 300, 1], 40);
    let options = Options::new().channel_axis(-1).segment_size(4.0).max_num_iter(3);
    let job = BlockJob::segment(&options, (image.shape(), DType::U8), None, &[vec![40; 3], vec![100; 3]]).unwrap();
    let labels = Rig::Cpu.engine().job(&image, &options).run().unwrap().labels().to_owned();
    (image, job, labels)
}

fn what_is_kept_is_used_and_freed(rig: Rig) {
    let (image, job, expected) = nine_blocks();
    let blank = ArrayD::<u8>::zeros(image.shape());
    let worker = rig.worker();
    // The features are made in the third pass that reads samples, and a GPU has kept the samples since the first.
    let passes_that_read = if rig == Rig::Cpu { 3 } else { 1 };
    let reads = std::sync::atomic::AtomicUsize::new(0);
    let arrays = |ranges: &[Range<usize>]| {
        let is_read = reads.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < 9 * passes_that_read;
        vec![part(if is_read { &image } else { &blank }, ranges).into()]
    };
    let found = run(&job, &worker, arrays).unwrap();
    assert!(assemble(&job, expected.shape(), found.last().unwrap()) == expected);

    // A GPU has not brought all the bodies to the host.
    let parts = || found.iter().flatten().flat_map(|outcome| &outcome.parts);
    let on_host: usize = parts().map(|part| part.body.len()).sum();
    let deferred: usize = parts().map(|part| part.ticket.deferred_words()).sum();
    assert!(if rig == Rig::Cpu { deferred == 0 } else { deferred > on_host / 2 }, "{deferred} {on_host}");

    // What a job has kept goes with its parts.
    drop(found);
    let usage = worker.usage();
    assert!(usage.reuses > 0 && usage.kept == 0, "{usage:?}");
}

fn threads_stay_within_the_memory(rig: Rig) {
    let (image, job, expected) = nine_blocks();
    let arrays = |ranges: &[Range<usize>]| vec![part(&image, ranges).into()];
    let run_within = |limit: u64, falls_back: bool| {
        let settings = rig.builder().memory_limit(limit);
        let worker = Worker::new(&if falls_back { settings.device(Device::Auto) } else { settings }, None).unwrap();
        let found = run_with(&job, &worker, 9, arrays, |_| ())?;
        assert!(assemble(&job, expected.shape(), found.last().unwrap()) == expected, "{limit}");
        Ok::<_, slic_host::Error>(worker.usage())
    };
    if rig == Rig::Cpu {
        run_within(1, false).unwrap();
        return;
    }
    let ample = run_within(8 << 20, false).unwrap();
    assert!(ample.alone == 0 && ample.peak <= 8 << 20, "{ample:?}");
    // The middle block and its halo have 91 by 168 voxels, of 8 bytes each.
    let tight = run_within(200_000, false).unwrap();
    assert!(tight.alone > 0 && tight.refused == 0 && tight.peak <= 200_000, "{tight:?}");
    let too_small = run_within(100_000, true).unwrap();
    assert!(too_small.refused > 0 && too_small.peak <= 100_000, "{too_small:?}");
    let error = run_within(100_000, false).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfMemory && error.to_string().contains("smaller chunks"), "{error}");
}

#[test]
fn the_graph_grows_linearly_and_no_part_grows_with_the_image() {
    let [small, large] = [160, 320].map(|len| {
        let mut case = Case::of_shape(&mut Rng::with_seed(0), &[len, len], 3);
        case.image = patches(&mut Rng::with_seed(0), &[len, len, 1], 10);
        case.mask = None;
        let options = Options::new().channel_axis(-1).segment_size(4.0).max_num_iter(3);
        // A poll grows up to a bound, which these images are too small to reach.
        let options = options.compactness(0.1).range(IntensityRange::MinMax);
        let job = job(&case, &options, &[vec![40; len / 40], vec![40; len / 40]]);
        let needs = job.passes().flat_map(|pass| pass.tasks).map(|needs| 1 + needs.parts.len()).sum::<usize>();
        let done = run(&job, &Rig::Cpu.worker(), arrays(&case)).unwrap();
        let parts = done.iter().flatten().flat_map(|outcome| &outcome.parts);
        (needs, parts.map(|part| part.note.len() + 8 * part.body.len()).max().unwrap())
    });
    // There are four times the blocks, and more of them have all their neighbours.
    assert!(large.0 < 5 * small.0 && 2 * large.1 < 3 * small.1, "{small:?} {large:?}");
}

#[test]
fn a_volume_of_a_terabyte_is_planned_with_blocks_that_fit() {
    let (shape, options) = ([2500, 20_000, 20_000], Options::new().segment_size(16.0));
    let planes = [vec![1; 2500], vec![20_000], vec![20_000]];
    let chunks = BlockJob::segment(&options, (&shape, DType::U8), None, &planes).unwrap().chunks();
    assert!(chunks.iter().all(|lengths| lengths.len() > 1 && lengths[0] >= 8 * 16));
    assert!(chunks.iter().map(|lengths| lengths[0]).product::<usize>() <= 20_000 * 20_000);
    let refusal = |options| BlockJob::segment(&options, (&shape, DType::U8), None, &planes).err().unwrap().to_string();
    assert!(refusal(Options::new()).contains("ask for smaller segments"));
    assert!(refusal(Options::new().mode(Mode::Exact)).contains("mode is exact"));
}

#[test]
fn a_bad_sample_is_named_as_in_a_whole_run() {
    let (mut image, mut engine) = (ArrayD::<f32>::zeros(vec![60, 60]), Rig::Cpu.engine());
    (image[[41, 3]], image[[40, 59]]) = (f32::NAN, f32::INFINITY);
    let options = Options::new().segment_size(2.0);
    let job = BlockJob::segment(&options, (&[60, 60], DType::F32), None, &[vec![20; 3], vec![20; 3]]).unwrap();
    let found = run(&job, &Rig::Cpu.worker(), |ranges| vec![part(&image, ranges).into()]).err().unwrap();
    assert_eq!(found.to_string(), engine.job(&image, &options).run().unwrap_err().to_string());
}

fn blocks_give_the_whole_runs_regions(rig: Rig) {
    let (mut whole, mut engine) = (Rig::Cpu.engine(), rig.engine());
    let worker = rig.worker();
    for seed in rig.seeds(30) {
        let rng = &mut Rng::with_seed(seed);
        let shape = Vec::from_iter((0..rng.usize(2..4)).map(|_| rng.usize(1..20)));
        let labels = patches(rng, &[&shape[..], &[1]].concat(), 1).index_axis_move(Axis(shape.len()), 0);
        let labels = labels.mapv(|label| i64::from(label / 8) << 35);
        let bytes = patches(rng, &[&shape[..], &[2]].concat(), 60);
        let (floats, chunks) = (bytes.mapv(|value| f32::from(value).sqrt()), random_chunks(rng, &shape, 9));
        let options = RegionOptions::new().spacing(Vec::from_iter(shape.iter().map(|_| 0.1 + rng.f64())));
        let mut expected = whole.regions(&labels, &options).unwrap();
        let images = [DType::U8, DType::F32].map(|dtype| Measure::Intensities(dtype, 2));
        for measure in [Measure::Shapes, Measure::Adjacency].into_iter().chain(images) {
            let image = |ranges: &[Range<usize>]| match measure {
                Measure::Intensities(DType::U8, _) => Some(Input::from(part(&bytes, ranges))),
                Measure::Intensities(..) => Some(part(&floats, ranges).into()),
                _ => None,
            };
            let job = BlockJob::regions(&options, (&shape, DType::I64), measure, &chunks).unwrap();
            let arrays =
                |ranges: &[Range<usize>]| std::iter::once(part(&labels, ranges).into()).chain(image(ranges)).collect();
            let done = run(&job, &worker, arrays).unwrap();
            let (ids, found) = job.measured(&mut engine, &done.last().unwrap()[0].parts[0].note).unwrap();
            let is_same = match found {
                Measured::Shapes(shapes, axes) => {
                    (shapes, axes) == (expected.shapes().unwrap(), expected.principal_axes().unwrap())
                }
                Measured::Adjacency(adjacency) => adjacency == expected.adjacency().unwrap(),
                Measured::Intensities(found) => found == expected.intensities(image(&[]).unwrap()).unwrap(),
            };
            assert!(is_same && expected.ids().iter().eq(&ids), "seed {seed}, {measure:?}");
        }
    }
}
