//! Regions by slabs and by frames, against those of a whole array in memory.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use slic_host::ndarray::{Array2, Array3, ArrayD, ArrayViewD, Axis, array, s};
use slic_host::regions::{Canvas, PaintSink, RegionOptions, Regions, Step, Until};
use slic_host::{DType, Element, ErrorKind, Input, LabelSink, Output, Result, SlabSource};

use crate::regions::{assert_refused, labels_of_shape, random_image, random_labels};
use crate::support::Rig;

on_every_device!(
    slabs_give_the_same_bits_under_the_limit_that_a_refusal_names,
    each_frame_is_measured_as_if_alone,
    labels_are_read_once_if_their_rows_fit,
    labels_that_change_are_refused,
);

pub struct Source<'a, A> {
    array: ArrayViewD<'a, A>,
    samples_read: &'a AtomicUsize,
}

impl<A: Element + bytemuck::Pod> SlabSource for Source<'_, A> {
    fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    fn dtype(&self) -> DType {
        A::DTYPE
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        let slab = self.array.slice_axis(Axis(axis), range.into());
        self.samples_read.fetch_add(slab.len(), Relaxed);
        bytemuck::cast_slice_mut(out).iter_mut().zip(slab).for_each(|(out, &value)| *out = value);
        Ok(())
    }
}

pub fn source<A>(array: &ArrayD<A>) -> Source<'_, A> {
    static UNWATCHED: AtomicUsize = AtomicUsize::new(0);
    Source { array: array.view(), samples_read: &UNWATCHED }
}

pub struct Sink<A>(pub Vec<A>);

impl PaintSink<f32> for Sink<f32> {
    fn write(&mut self, values: &[f32]) -> io::Result<()> {
        self.0.extend(values);
        Ok(())
    }
}

impl LabelSink for Sink<u32> {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        self.0.extend(labels);
        Ok(())
    }
}

const BINS: usize = 7;

/// Labels, and images of them with their channels last.
struct Case {
    labels: ArrayD<u64>,
    integers: ArrayD<u16>,
    floats: ArrayD<f32>,
    scribbles: ArrayD<u8>,
    /// Whether the edges get their contrasts, and the regions are merged along them.
    weighs: bool,
}

/// The bits of every result.
#[derive(Debug, Default, PartialEq)]
struct Found {
    rows: Vec<Vec<u64>>,
    edges: Vec<Vec<u64>>,
    painted: Vec<f32>,
    relabelled: Vec<u32>,
}

impl Case {
    fn new(rng: &mut Rng, labels: ArrayD<u64>) -> Self {
        Self {
            integers: random_image(rng, labels.shape(), |rng| rng.u16(..)),
            floats: random_image(rng, labels.shape(), |rng| rng.f32() * 10f32.powi(rng.i32(-3..3))),
            scribbles: labels.mapv(|_| rng.u8(..20).saturating_sub(16)),
            labels,
            weighs: true,
        }
    }

    /// Takes every step, with sources and sinks or else with arrays.
    fn measure(&self, regions: &mut Regions<'_>, streamed: bool) -> Result<Found> {
        macro_rules! input {
            ($array:expr) => {
                match (&mut source(&$array), streamed) {
                    (source, true) => Input::from_source(source),
                    (_, false) => Input::from(&$array),
                }
            };
        }
        let (graph, shapes, axes) = (regions.adjacency()?, regions.shapes()?, regions.principal_axes()?);
        let surfaces = regions.surfaces()?;
        let (mut contrasts, mut merged) = (Vec::new(), Vec::new());
        if self.weighs {
            contrasts.push(regions.contrasts(&graph, input!(self.integers))?);
            contrasts.push(regions.contrasts(&graph, input!(self.floats))?);
            merged.push(regions.coarsening(input!(self.integers), Until::Threshold(5000.0))?);
            merged.push(regions.coarsening(input!(self.floats), Until::Count(3))?);
            merged.push(regions.growth(input!(self.integers), input!(self.scribbles))?);
        }
        let intensities = [regions.intensities(input!(self.integers))?, regions.intensities(input!(self.floats))?];
        let of_integers = regions.gradient_histograms(input!(self.integers), BINS)?;
        let of_floats = regions.gradient_histograms(input!(self.floats), BINS)?;
        let majority = regions.majority(input!(self.scribbles))?;
        let (ids, boxes) = (regions.ids(), shapes.bounding_boxes().mapv(f64::from));
        let mut tables = vec![shapes.centroids(), boxes.view(), axes.lengths(), of_integers.view(), of_floats.view()];
        tables.extend(intensities.iter().flat_map(|found| [found.mean(), found.std(), found.min(), found.max()]));
        let row = |row: usize| {
            let reals = tables.iter().flat_map(|table| table.row(row).to_vec());
            let reals =
                reals.chain(axes.directions().index_axis_move(Axis(0), row).iter().copied().collect::<Vec<_>>());
            let reals = reals.chain([shapes.areas()[row], majority.values()[row] as f64, majority.shares()[row]]);
            let reals = reals.chain([surfaces.areas()[row]]);
            let new_ids = merged.iter().map(|merged| merged.new_ids()[row].into());
            reals.map(f64::to_bits).chain([ids[row]]).chain(new_ids).collect()
        };
        let weights = contrasts.iter().flat_map(|found| [found.colour_differences(), found.boundary_contrasts()]);
        let weights = Vec::from_iter(weights.chain([graph.contacts()]));
        let edge = |edge: usize| {
            let ends = [0, 1].map(|end| ids[graph.edges()[[edge, end]] as usize]);
            weights.iter().map(|weights| weights[edge].to_bits()).chain(ends).collect()
        };
        let (rows, edges) = ((0..ids.len()).map(row).collect(), (0..graph.contacts().len()).map(edge).collect());

        let (means, mut painted, mut relabelled) =
            (intensities[0].mean().mapv(|mean| mean as f32), Sink(vec![]), Sink(vec![]));
        if streamed {
            regions.paint_into(&means, -1.0, Canvas::from_sink(&mut painted))?;
            regions.relabel_into(1, Output::from_sink(&mut relabelled))?;
        } else {
            painted.0.extend(&regions.paint(&means, -1.0)?);
            relabelled.0.extend(&regions.relabel(1)?);
        }
        Ok(Found { rows, edges, painted: painted.0, relabelled: relabelled.0 })
    }

    fn in_memory(&self, options: &RegionOptions) -> Found {
        self.measure(&mut Rig::Cpu.engine().regions(&self.labels, options).unwrap(), false).unwrap()
    }

    /// Also returns the memory that the engine was left with.
    fn by_slabs(&self, rig: Rig, options: &RegionOptions, limit: u64) -> Result<(Found, u64)> {
        let (mut engine, mut labels) = (rig.builder().memory_limit(limit).build()?, source(&self.labels));
        let sources = (&mut source(&self.integers), &mut source(&self.floats), &mut source(&self.scribbles));
        let [integers, floats, scribbles] =
            &[Input::from_source(sources.0), Input::from_source(sources.1), Input::from_source(sources.2)];
        let paint = |dtype, channels| Step::Paint { dtype, channels, sink_memory: 0 };
        let mut steps = vec![Step::Adjacency, Step::Shapes, Step::PrincipalAxes, Step::Surfaces];
        if self.weighs {
            steps.extend([Step::Contrasts(integers), Step::Contrasts(floats)]);
            steps.extend([Step::Coarsening(integers), Step::Hierarchy(floats)]);
            steps.extend([Step::Majority(scribbles), Step::Grower(integers)]);
        }
        steps.extend([
            Step::Intensities(integers),
            Step::Intensities(floats),
            Step::GradientHistograms(integers, BINS),
            Step::GradientHistograms(floats, BINS),
            Step::Majority(scribbles),
            paint(DType::F32, *self.integers.shape().last().unwrap()),
            paint(DType::U32, 1),
        ]);
        let mut regions = engine.regions_by_slabs(Input::from_source(&mut labels), options, &steps)?;
        Ok((self.measure(&mut regions, true)?, regions.engine().memory_held()))
    }
}

/// Half the stacks have 2D frames.
pub fn random_stack(rng: &mut Rng) -> (ArrayD<u64>, usize) {
    let mut shape = Vec::from_iter((0..rng.usize(2..4)).map(|_| *rng.choice(&[1, 2, 5, 9, 12]).unwrap()));
    let axis = if rng.bool() { 0 } else { rng.usize(..=shape.len()) };
    shape.insert(axis, rng.usize(1..9));
    // Ids leave room for the frames' numbers.
    (labels_of_shape(rng, &shape).mapv(|id| id % (1 << 59)), axis)
}

/// Labels with frames or without.
fn random_job(rng: &mut Rng) -> (Case, RegionOptions) {
    let options = RegionOptions::new().spacing(0.3);
    let options = if rng.u8(..4) == 0 { options.no_background() } else { options };
    if rng.u8(..3) > 0 {
        let labels = random_labels(rng);
        return (Case::new(rng, labels), options);
    }
    let (labels, axis) = random_stack(rng);
    (Case::new(rng, labels), options.frames(axis as isize))
}

fn slabs_give_the_same_bits_under_the_limit_that_a_refusal_names(rig: Rig) {
    for seed in rig.seeds(50) {
        let rng = &mut Rng::with_seed(seed);
        let (case, options) = random_job(rng);
        let (expected, mut limit) = (case.in_memory(&options), 100);
        // The first refusal has counted the regions. It may have guessed too few pairs, and too few scribbles.
        let refusals = (0..4).take_while(|_| match case.by_slabs(rig, &options, limit) {
            Ok(_) => false,
            Err(error) => std::mem::replace(&mut limit, error.least_limit().unwrap()) < limit,
        });
        assert!((1..=3).contains(&refusals.count()), "seed {seed}");
        for limit in [limit, limit + rng.u64(..limit / 2), limit * rng.u64(2..20)] {
            let (found, held) = case.by_slabs(rig, &options, limit).unwrap();
            assert!(found == expected && held <= limit + limit / 50 + 256, "seed {seed}: {held} of {limit}");
        }
    }
}

#[test]
fn one_refusal_is_enough_for_compact_segments() {
    let cell = |z: usize, y: usize, x: usize| (z / 2 * 40 + (y + z / 2) / 2) * 40 + (x + y / 2) / 2;
    let labels = Array3::from_shape_fn((120, 30, 60), |(z, y, x)| 1 + 7 * cell(z, y, x) as u64).into_dyn();
    let case =
        Case { scribbles: labels.mapv(|id| id as u8), weighs: false, ..Case::new(&mut Rng::with_seed(0), labels) };
    let options = RegionOptions::new();
    let refusal = case.by_slabs(Rig::Cpu, &options, 1).unwrap_err();
    let (message, least) = (refusal.to_string(), refusal.least_limit().unwrap());
    let expected = case.in_memory(&options);
    // There are more regions than the set that counts them holds.
    let about: usize = message.split("about ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(about > 1 << 14 && about.abs_diff(expected.rows.len()) < about / 10, "{message}");
    assert!(case.by_slabs(Rig::Cpu, &options, least).unwrap().0 == expected);
    assert!(case.by_slabs(Rig::Cpu, &options, least * 3 / 4).is_err());
}

#[test]
fn large_labels_are_refused_from_their_header() {
    let (one, samples_read) = (array![1u32], &AtomicUsize::new(0));
    let mut labels = Source { array: one.broadcast([2048; 3]).unwrap().into_dyn(), samples_read };
    let mut engine = Rig::Cpu.builder().memory_limit(1 << 20).build().unwrap();
    let refused = engine.regions_by_slabs(Input::from_source(&mut labels), &RegionOptions::new(), &[Step::Shapes]);
    assert_refused(refused, ErrorKind::OutOfMemory, "would do is 33MiB (and about");
    assert_eq!(samples_read.load(Relaxed), 0);
}

fn each_frame_is_measured_as_if_alone(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(40) {
        let rng = &mut Rng::with_seed(seed);
        let ((labels, axis), options) = (random_stack(rng), RegionOptions::new().spacing(0.7));
        let (case, frames) = (Case::new(rng, labels), options.clone().frames(axis as isize));
        let mut regions = engine.regions(&case.labels, &frames).unwrap();
        let (found, graph) = (case.measure(&mut regions, rng.bool()).unwrap(), regions.adjacency().unwrap());
        let painted = ArrayD::from_shape_vec(case.integers.shape(), found.painted).unwrap();
        let relabelled = ArrayD::from_shape_vec(case.labels.shape(), found.relabelled).unwrap();
        let (rows, edges) = (regions.frame_offsets(), graph.frame_offsets());
        assert_eq!((rows.last(), edges.last()), (Some(&found.rows.len()), Some(&found.edges.len())));
        for frame in 0..case.labels.shape()[axis] {
            macro_rules! part {
                ($array:expr) => {
                    $array.index_axis(Axis(axis), frame).to_owned()
                };
            }
            let (integers, floats) = (part!(case.integers), part!(case.floats));
            let alone =
                Case { labels: part!(case.labels), integers, floats, scribbles: part!(case.scribbles), weighs: true };
            let (rows, edges) = (rows[frame]..rows[frame + 1], edges[frame]..edges[frame + 1]);
            assert!(graph.edges().slice(s![edges.clone(), ..]).iter().all(|&row| rows.contains(&(row as usize))));
            assert!(rows.clone().all(|row| regions.row_in_frame(frame, regions.ids()[row]) == Some(row)));
            let part = Found {
                rows: found.rows[rows].to_vec(),
                edges: found.edges[edges].to_vec(),
                painted: part!(painted).into_iter().collect(),
                relabelled: part!(relabelled).into_iter().collect(),
            };
            assert!(part == alone.in_memory(&options), "seed {seed}, frame {frame}");
        }
        assert_eq!(regions.row_in_frame(case.labels.shape()[axis], 1), None);
    }
    let masked = array![[[-1i64, 0]], [[-1, -1]], [[5, 0]]];
    let regions = engine.regions(&masked, &RegionOptions::new().frames(-3).background(-1)).unwrap();
    assert_eq!((regions.ids().to_vec(), regions.frame_offsets().to_vec()), (vec![0, 0, 5], vec![0, 1, 1, 3]));
}

fn labels_are_read_once_if_their_rows_fit(rig: Rig) {
    let labels = Array2::from_shape_fn((300, 50), |(y, _)| y as u32 / 40).into_dyn();
    for (limit, passes) in [(1 << 20, 1), (1 << 15, 3)] {
        let (mut engine, samples_read) = (rig.builder().memory_limit(limit).build().unwrap(), &AtomicUsize::new(0));
        let mut source = Source { array: labels.view(), samples_read };
        let mut regions = engine.regions_by_slabs(Input::from_source(&mut source), &RegionOptions::new(), &[]).unwrap();
        assert_eq!((regions.shapes().unwrap().sizes()[0], regions.adjacency().unwrap().contacts()[0]), (2000, 50.0));
        assert_eq!(samples_read.load(Relaxed), passes * labels.len());
        assert_eq!(regions.detach().is_ok(), passes == 1);
    }
}

/// Each read gives other labels.
struct Fickle(u8);

impl SlabSource for Fickle {
    fn shape(&self) -> &[usize] {
        &[100, 100]
    }

    fn dtype(&self) -> DType {
        DType::U8
    }

    fn read(&mut self, _: usize, _: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.0 += 1;
        out.fill(self.0);
        Ok(())
    }
}

fn labels_that_change_are_refused(rig: Rig) {
    let (mut engine, mut labels) = (rig.builder().memory_limit(1 << 15).build().unwrap(), Fickle(0));
    let mut regions = engine.regions_by_slabs(Input::from_source(&mut labels), &RegionOptions::new(), &[]).unwrap();
    assert_refused(regions.shapes(), ErrorKind::InvalidInput, "have changed");
}

/// An image whose even planes have one value, and whose odd planes have another.
struct Stripes<A>([usize; 3], [A; 2]);

impl<A: Element + bytemuck::Pod> SlabSource for Stripes<A> {
    fn shape(&self) -> &[usize] {
        &self.0
    }

    fn dtype(&self) -> DType {
        A::DTYPE
    }

    fn read(&mut self, _: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        let planes = bytemuck::cast_slice_mut(out).chunks_mut(self.0[1] * self.0[2]);
        planes.zip(range).for_each(|(plane, z)| plane.fill(self.1[z % 2]));
        Ok(())
    }
}

/// A region of more than 2^32 voxels, and two with more than 2^32 faces between them. Two cores take minutes for it.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn sums_hold_past_32_bits_on_a_real_gpu() {
    let side = if std::env::var_os("SLIC_TEST_QUICK").is_some() { 16 } else { 2048 };
    let (shape, mut engine) = ([1026, side, side], Rig::Gpu.builder().memory_limit(1 << 30).build().unwrap());
    let mut labels = Stripes(shape, [1u8, 2]);
    let mut regions = engine.regions_by_slabs(Input::from_source(&mut labels), &RegionOptions::new(), &[]).unwrap();
    let graph = regions.adjacency().unwrap();
    assert_eq!(graph.contacts(), array![(1025 * side * side) as f64]);
    let found = regions.contrasts(&graph, Input::from_source(&mut Stripes(shape, [0, u8::MAX]))).unwrap();
    assert_eq!((found.colour_differences()[0], found.boundary_contrasts()[0]), (255.0, 255.0));
    drop(regions);

    let mut labels = Stripes(shape, [1u8, 1]);
    let mut regions = engine.regions_by_slabs(Input::from_source(&mut labels), &RegionOptions::new(), &[]).unwrap();
    let (shapes, middle) = (regions.shapes().unwrap(), (side - 1) as f64 / 2.0);
    assert_eq!(shapes.sizes(), array![(1026 * side * side) as u64]);
    assert_eq!(shapes.centroids(), array![[512.5, middle, middle]]);
    let along_z = 2.0 * (5.0 * (1026.0f64.powi(2) - 1.0) / 12.0).sqrt();
    assert!(regions.principal_axes().unwrap().lengths().iter().any(|length| (length - along_z).abs() < 1e-9));
    let majority = regions.majority(Input::from_source(&mut Stripes(shape, [9u8, 9]))).unwrap();
    assert_eq!((majority.values()[0], majority.shares()[0]), (9, 1.0));
    let found = regions.intensities(Input::from_source(&mut Stripes(shape, [u16::MAX - 2, u16::MAX]))).unwrap();
    assert_eq!((found.mean()[[0, 0]], found.std()[[0, 0]]), (65534.0, 1.0));
}
