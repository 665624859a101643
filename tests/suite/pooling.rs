//! Pooling and painting on the device, against loops over the voxels.

use fastrand::Rng;
use slic_host::half::{bf16, f16};
use slic_host::ndarray::{Array2, Array3, ArrayD, Axis, Dimension, IxDyn, array};
use slic_host::regions::{Batching, PoolingOptions, Reduce};
use slic_host::{Element, Engine};

use crate::support::{Rig, patches};

on_every_device!(
    values_gradients_and_paintings_are_the_loops,
    the_bits_are_the_cpus_in_either_layout,
    a_region_is_as_accurate_beside_any_other,
    narrow_types_are_rounded_once,
    what_does_not_fit_is_refused,
);

const REDUCTIONS: [Reduce; 3] = [Reduce::Mean, Reduce::Sum, Reduce::Max];

/// A batch whose features have their channels last.
struct Batch {
    labels: ArrayD<i64>,
    features: ArrayD<f64>,
    options: PoolingOptions,
}

impl Batch {
    /// Its features are small whole numbers, so their sums are exact and their maxima tie.
    fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let grid = match rng.u8(..4) {
            0 => vec![rng.usize(1..50)],
            1 => vec![rng.usize(1..5), rng.usize(1..12), rng.usize(1..7)],
            _ => vec![rng.usize(1..40), rng.usize(1..12)],
        };
        let most = if rng.bool() { 1 } else { 4 };
        let frames = rng.usize(1..4);
        let lengths = Vec::from_iter(grid.iter().map(|len| len * rng.usize(1..=most)));
        let rows = rng.usize(1..30);
        let noise = *rng.choice(&[0, 0, 255]).unwrap();
        let labels = patches(rng, &[&[frames], &lengths[..], &[1]].concat(), noise).remove_axis(Axis(grid.len() + 1));
        let shape = [&[frames], &grid[..], &[*rng.choice(&[1, 2, 3, 4, 5, 9, 16, 19]).unwrap()]].concat();
        let options = PoolingOptions::new(rows).first_label(rng.u32(..2)).channels_first(rng.bool());
        Self {
            labels: labels.mapv(|label| i64::from(label) % (rows as i64 + 1) - 1),
            features: ArrayD::from_shape_fn(shape, |_| rng.i8(-9..9).into()),
            options: options.batching(if rng.bool() { Batching::Padded } else { Batching::Packed }),
        }
    }

    fn table_shape(&self) -> Vec<usize> {
        let frames = (self.options.batching == Batching::Padded).then_some(self.labels.shape()[0]);
        Vec::from_iter(frames.into_iter().chain([self.options.rows, *self.features.shape().last().unwrap()]))
    }

    /// For each voxel and channel but the background's, where it lies in the painting, the features and the table.
    fn samples(&self) -> Vec<[IxDyn; 3]> {
        let mut samples = Vec::new();
        for (at, &label) in self.labels.indexed_iter() {
            let Ok(row) = usize::try_from(label - i64::from(self.options.first_label)) else { continue };
            let scaled = |axis: usize| at[axis] * self.features.shape()[axis] / self.labels.shape()[axis];
            let patch = Vec::from_iter((0..at.ndim()).map(scaled));
            let row = if self.options.batching == Batching::Padded { vec![at[0], row] } else { vec![row] };
            for channel in 0..*self.features.shape().last().unwrap() {
                samples.push([at.slice(), &patch, &row].map(|index| IxDyn(&[index, &[channel]].concat())));
            }
        }
        samples
    }

    /// From channels that come last to the place that the options give them.
    fn arranged<A: Clone>(&self, array: &ArrayD<A>) -> ArrayD<A> {
        let mut order = Vec::from_iter(0..array.ndim());
        if self.options.channels_first {
            order[1..].rotate_right(1);
        }
        array.view().permuted_axes(order).as_standard_layout().into_owned()
    }

    fn pool(&self, engine: &mut Engine, reduce: Reduce) -> ArrayD<f64> {
        let labels = engine.upload(self.labels.view()).unwrap();
        let features = engine.upload(self.arranged(&self.features).view()).unwrap();
        let mut table = engine.upload(ArrayD::from_elem(self.table_shape(), 77.0).view()).unwrap();
        engine.pooling(&labels, &self.options).unwrap().pool(&features, reduce, &mut table).unwrap();
        engine.download(&table).unwrap()
    }
}

fn values_gradients_and_paintings_are_the_loops(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(120) {
        let batch = Batch::random(seed);
        let samples = batch.samples();
        let mut members = ArrayD::from_elem(batch.table_shape(), Vec::new());
        for [_, feature, cell] in &samples {
            members[cell].push(batch.features[feature]);
        }
        let rng = &mut Rng::with_seed(seed);
        let of_table = members.map(|_| rng.f64());
        let table = engine.upload(of_table.view()).unwrap();
        let labels = engine.upload(batch.labels.mapv(|label| label as u32).view()).unwrap();
        let features = engine.upload(batch.arranged(&batch.features).view()).unwrap();

        for reduce in REDUCTIONS {
            let expected = members.map(|values| match reduce {
                Reduce::Max => values.iter().copied().reduce(f64::max).unwrap_or(0.0),
                Reduce::Mean => values.iter().sum::<f64>() / values.len().max(1) as f64,
                _ => values.iter().sum(),
            });
            assert_eq!(batch.pool(&mut engine, reduce), expected, "seed {seed}, {reduce:?}");

            let mut gradient = ArrayD::<f64>::zeros(batch.features.shape());
            for [_, feature, cell] in &samples {
                let counts = |value: f64| reduce != Reduce::Max || value == expected[cell];
                let sharers = members[cell].iter().filter(|&&value| counts(value)).count();
                if counts(batch.features[feature]) {
                    gradient[feature] += of_table[cell] / if reduce == Reduce::Sum { 1.0 } else { sharers as f64 };
                }
            }
            let mut found = engine.upload(batch.arranged(&gradient).mapv(|_| 77.0).view()).unwrap();
            let mut pooling = engine.pooling(&labels, &batch.options).unwrap();
            pooling.pool_gradient(&table, reduce, Some((&features).into()), &mut found).unwrap();
            let errors = engine.download(&found).unwrap() - batch.arranged(&gradient);
            assert!(errors.iter().all(|error| error.abs() < 1e-12), "seed {seed}, {reduce:?}");
        }

        let mut expected =
            ArrayD::from_elem([batch.labels.shape(), &batch.table_shape()[members.ndim() - 1..]].concat(), -5.0);
        for [voxel, _, cell] in &samples {
            expected[voxel] = of_table[cell];
        }
        let expected = batch.arranged(&expected);
        let expected_sizes = members.map(|values| values.len() as u64).index_axis_move(Axis(members.ndim() - 1), 0);
        let mut painting = engine.device_array(expected.shape()).unwrap();
        let mut sizes = engine.device_array(expected_sizes.shape()).unwrap();
        let mut pooling = engine.pooling(&labels, &batch.options).unwrap();
        pooling.paint(&table, -5.0, &mut painting).unwrap();
        pooling.sizes(&mut sizes).unwrap();
        assert_eq!(engine.download(&painting).unwrap(), expected, "seed {seed}");
        assert_eq!(engine.download(&sizes).unwrap(), expected_sizes, "seed {seed}");
    }
}

fn the_bits_are_the_cpus_in_either_layout(rig: Rig) {
    let mut engine = rig.engine();
    let mut cpu = Rig::Cpu.builder().threads(1).build().unwrap();
    for seed in rig.seeds(40) {
        let rng = &mut Rng::with_seed(seed);
        let mut batch = Batch::random(seed);
        batch.features.mapv_inplace(|_| (rng.f64() - 0.5) * 10f64.powi(rng.i32(-9..9)));
        let found = batch.pool(&mut engine, Reduce::Mean);
        batch.options.channels_first ^= true;
        assert_eq!(found, batch.pool(&mut cpu, Reduce::Mean), "seed {seed}");
    }
}

/// Pools a 2D image of one channel, whose labels count from 1.
fn pooled<A: Element>(engine: &mut Engine, labels: &Array2<u32>, image: Array2<A>, reduce: Reduce) -> Vec<A> {
    let rows = *labels.iter().max().unwrap() as usize;
    let labels = engine.upload(labels.view()).unwrap();
    let features = engine.upload(image.insert_axis(Axis(2)).view()).unwrap();
    let mut table = engine.device_array::<A>(&[rows, 1]).unwrap();
    engine.pooling(&labels, &PoolingOptions::new(rows)).unwrap().pool(&features, reduce, &mut table).unwrap();
    engine.download(&table).unwrap().into_iter().collect()
}

fn a_region_is_as_accurate_beside_any_other(rig: Rig) {
    const INFINITY: f64 = f64::INFINITY;
    let mut engine = rig.engine();
    let image = array![
        [1e-200, 3e-200],
        [1e308, 1.5e308],
        [INFINITY, 1.0],
        [-INFINITY, 1.0],
        [INFINITY, -INFINITY],
        [f64::NAN, 1.0],
        [-2.0, -1.0]
    ];
    let labels = Array2::from_shape_fn(image.dim(), |(row, _)| row as u32 + 1);
    let mut text = |reduce| format!("{:?}", pooled(&mut engine, &labels, image.clone(), reduce));
    assert_eq!(text(Reduce::Mean), "[2e-200, 1.25e308, inf, -inf, NaN, NaN, -1.5]");
    assert_eq!(text(Reduce::Sum), "[4e-200, inf, inf, -inf, NaN, NaN, -3.0]");
    assert_eq!(text(Reduce::Max), "[3e-200, 1.5e308, inf, 1.0, inf, NaN, -1.0]");
}

/// The sum of two neighbouring numbers is often halfway between two others, and the last sums overflow.
fn narrow_types_are_rounded_once(rig: Rig) {
    fn check<A: Element + Into<f64>>(rig: Rig, from_bits: fn(u16) -> A, from_f32: fn(f32) -> A) {
        let step = if rig.is_slow() { 61 } else { 1 };
        let image = Array2::from_shape_fn((0xffff / step, 2), |(row, column)| from_bits((row * step + column) as u16));
        let labels = Array2::from_shape_fn(image.dim(), |(row, _)| row as u32 + 1);
        for (reduce, divisor) in [(Reduce::Sum, 1.0), (Reduce::Mean, 2.0)] {
            for (pair, found) in image.rows().into_iter().zip(pooled(&mut rig.engine(), &labels, image.clone(), reduce))
            {
                let exact = (pair[0].into() + pair[1].into()) / divisor;
                let expected: f64 = from_f32(exact as f32).into();
                assert!(found.into() == expected || (expected.is_nan() && found.into().is_nan()), "{exact}");
            }
        }
    }
    check(rig, f16::from_bits, f16::from_f32);
    check(rig, bf16::from_bits, bf16::from_f32);
}

fn what_does_not_fit_is_refused(rig: Rig) {
    let mut engine = rig.engine();
    let labels = engine.upload(array![[1u32, 1, 2, 2], [0, 3, 3, 3]].view()).unwrap();
    let mut refusal = |rows: usize, features: (usize, usize, usize), table: &[usize]| {
        let features = engine.upload(Array3::<f32>::ones(features).view()).unwrap();
        let mut table = engine.device_array::<f32>(table).unwrap();
        let mut pooling = engine.pooling(&labels, &PoolingOptions::new(rows)).unwrap();
        pooling.pool(&features, Reduce::Mean, &mut table).unwrap_err().to_string()
    };
    assert!(refusal(3, (2, 3, 5), &[3, 5]).starts_with("features of shape [2, 3, 5] and labels of shape [2, 4]"));
    assert_eq!(refusal(3, (2, 4, 5), &[3, 4]), "the pooled values have shape [3, 4], but must have shape [3, 5]");
    assert_eq!(refusal(2, (2, 4, 5), &[2, 5]), "2 rows from label 1 on have no room for labels of 3 or more");

    let table = engine.device_array::<u8>(&[2, 1]).unwrap();
    let mut painting = engine.device_array::<u8>(&[2, 4, 1]).unwrap();
    let mut pooling = engine.pooling(&labels, &PoolingOptions::new(2)).unwrap();
    assert!(pooling.paint(&table, 0, &mut painting).unwrap_err().to_string().contains("no room"));
}
