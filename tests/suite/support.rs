//! Devices, random cases and measures that the tests share.

use std::collections::HashMap;
use std::sync::OnceLock;

use fastrand::Rng;
use slic_host::internals::Tune;
use slic_host::ndarray::{ArrayD, ArrayViewD, Dimension, IxDyn};
use slic_host::{Device, Engine, EngineBuilder, IntensityRange, Merge, Options, Segmentation};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rig {
    Cpu,
    Pretend,
    Gpu,
}

impl Rig {
    pub fn builder(self) -> EngineBuilder {
        // One engine keeps the context open for all the tests.
        static GPU: OnceLock<Engine> = OnceLock::new();
        let builder = match self {
            Self::Cpu => Engine::builder().device(Device::Cpu),
            Self::Pretend => Engine::builder().device(Device::Cpu).pretend_gpu().warps_per_block(2),
            Self::Gpu => Engine::builder().device(GPU.get_or_init(|| Engine::new(Device::Cuda(0)).unwrap()).device()),
        };
        // The tests' images are too small to be pruned by choice.
        builder.prune(true)
    }

    pub fn engine(self) -> Engine {
        self.builder().build().unwrap()
    }

    /// Whether tests should do less: on the pretend GPU, and wherever `SLIC_TEST_QUICK` is set, as under a sanitizer.
    pub fn is_slow(self) -> bool {
        self == Self::Pretend || std::env::var_os("SLIC_TEST_QUICK").is_some()
    }

    /// The seeds of a property test, of which a slow device takes a share.
    pub fn seeds(self, count: u64) -> std::ops::Range<u64> {
        0..if self.is_slow() { count.div_ceil(5) } else { count }
    }
}

/// A random job. Its image always has a channel axis, last.
#[derive(Clone)]
pub struct Case {
    pub image: ArrayD<u8>,
    pub mask: Option<ArrayD<bool>>,
    pub n_segments: usize,
    pub compactness: f64,
    pub iterations: usize,
    pub spacing: Vec<f64>,
    pub sigma: f64,
    pub slic_zero: bool,
    pub size_factors: [f64; 2],
    pub start_label: u32,
    pub connect: bool,
    pub merge: Merge,
    /// Whether the range, the blur and the compactness follow the data, in place of the case's own.
    pub automatic: bool,
}

/// Patches of random values, with noise on top.
pub fn patches(rng: &mut Rng, shape: &[usize], noise: u8) -> ArrayD<u8> {
    let (edge, salt) = (rng.usize(3..12), rng.u64(..));
    ArrayD::from_shape_fn(shape, |at| {
        let (channel, position) = at.slice().split_last().unwrap();
        let patch = position
            .iter()
            .fold(salt + *channel as u64, |hash, &at| hash.wrapping_mul(31).wrapping_add((at / edge) as u64));
        Rng::with_seed(patch).u8(..=255 - noise) + rng.u8(..=noise)
    })
}

impl Case {
    /// Shapes lie around the tiles' sizes, and some are thin.
    pub fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let shape = match rng.u8(..8) {
            0 => vec![rng.usize(1..4), rng.usize(1..200)],
            1 => (0..3).map(|_| *rng.choice(&[1, 2, 3, 33]).unwrap()).collect(),
            2..5 => vec![rng.usize(7..70), rng.usize(7..70)],
            _ => vec![rng.usize(3..20), rng.usize(3..20), rng.usize(3..35)],
        };
        Self::of_shape(rng, &shape, 200)
    }

    pub fn of_shape(rng: &mut Rng, shape: &[usize], largest_segment: usize) -> Self {
        let channels = *rng.choice(&[1, 1, 1, 2, 3, 3, 5]).unwrap();
        let noise = *rng.choice(&[0, 10, 60, 255]).unwrap();
        let image = patches(rng, &[shape, &[channels]].concat(), noise);
        let mask = (rng.u8(..3) == 0).then(|| {
            let (noise, level) = (*rng.choice(&[0, 0, 200]).unwrap(), rng.u8(30..190));
            let mut mask = patches(rng, &[shape, &[1]].concat(), noise).mapv(|value| value > level);
            *mask.first_mut().unwrap() |= !mask.iter().any(|&inside| inside);
            mask.into_shape_with_order(shape).unwrap()
        });
        let pick = |rng: &mut Rng, values: &[f64]| *rng.choice(values).unwrap();
        let connect = rng.u8(..6) > 0;
        Self {
            image,
            mask,
            n_segments: (shape.iter().product::<usize>() / rng.usize(2..largest_segment)).max(1),
            compactness: pick(rng, &[0.03, 0.1, 0.3, 10.0]) * if channels == 3 { 100.0 } else { 1.0 },
            iterations: rng.usize(1..5),
            spacing: shape.iter().map(|_| pick(rng, &[1.0, 1.0, 1.0, 0.5, 3.0])).collect(),
            sigma: pick(rng, &[0.0, 0.0, 0.0, 0.9]),
            slic_zero: rng.u8(..5) == 0,
            size_factors: [pick(rng, &[0.5, 0.5, 0.0, 0.1, 2.0]), pick(rng, &[3.0, 3.0, 1.0, 1.3])],
            start_label: rng.u32(..2),
            connect,
            merge: if connect && rng.bool() { Merge::Similar } else { Merge::Skimage },
            automatic: rng.u8(..3) == 0,
        }
    }

    pub fn options(&self) -> Options {
        let options = (Options::new().channel_axis(-1).n_segments(self.n_segments))
            .max_num_iter(self.iterations)
            .spacing(self.spacing.clone())
            .slic_zero(self.slic_zero)
            .min_size_factor(self.size_factors[0])
            .max_size_factor(self.size_factors[1])
            .start_label(self.start_label)
            .enforce_connectivity(self.connect)
            .merge(self.merge);
        if self.automatic {
            return options;
        }
        options.compactness(self.compactness).sigma(self.sigma).range(IntensityRange::MinMax)
    }

    pub fn try_run(&self, engine: &mut Engine, options: &Options) -> slic_host::Result<Segmentation> {
        let job = engine.job(&self.image, options);
        if let Some(mask) = &self.mask { job.mask(mask).run() } else { job.run() }
    }

    pub fn run(&self, engine: &mut Engine) -> Segmentation {
        self.try_run(engine, &self.options()).unwrap()
    }
}

pub fn padded(shape: &[usize]) -> [usize; 3] {
    std::array::from_fn(|axis| (axis + shape.len()).checked_sub(3).map_or(1, |axis| shape[axis]))
}

/// A voxel's neighbours, in the order +x, -x, +y, -y, +z, -z.
pub fn neighbours(shape: [usize; 3], voxel: usize) -> impl Iterator<Item = usize> {
    [(1, shape[2]), (shape[2], shape[1]), (shape[1] * shape[2], shape[0])].into_iter().flat_map(move |(stride, len)| {
        let at = voxel / stride % len;
        [(at + 1 < len).then(|| voxel + stride), (at > 0).then(|| voxel - stride)].into_iter().flatten()
    })
}

/// The connected pieces of equal labels, in raster order of their first voxels.
pub fn pieces<T: PartialEq>(shape: [usize; 3], labels: &[Option<T>]) -> Vec<Vec<usize>> {
    let (mut seen, mut found) = (vec![false; labels.len()], Vec::new());
    for start in 0..labels.len() {
        if labels[start].is_none() || std::mem::replace(&mut seen[start], true) {
            continue;
        }
        let (mut piece, mut next) = (vec![start], 0);
        while let Some(&voxel) = piece.get(next) {
            piece.extend(
                neighbours(shape, voxel)
                    .filter(|&other| labels[other] == labels[start] && !std::mem::replace(&mut seen[other], true)),
            );
            next += 1;
        }
        found.push(piece);
    }
    found
}

/// Labels from 0, and `None` outside the mask.
pub fn from_zero(result: &Segmentation, start_label: u32) -> Vec<Option<u32>> {
    result.labels().iter().map(|&label| (label != start_label.wrapping_sub(1)).then(|| label - start_label)).collect()
}

/// Checks that exactly the mask is labelled, and that the labels are consecutive and each one piece.
#[track_caller]
pub fn assert_sound(result: &Segmentation, mask: Option<&ArrayD<bool>>, start_label: u32) {
    let labels = from_zero(result, start_label);
    let everywhere = ArrayD::from_elem(IxDyn(result.labels().shape()), true);
    assert!(
        labels.iter().map(Option::is_some).eq(mask.unwrap_or(&everywhere).iter().copied()),
        "the labels do not fit the mask"
    );
    let mut found: Vec<u32> =
        pieces(padded(result.labels().shape()), &labels).iter().map(|piece| labels[piece[0]].unwrap()).collect();
    found.sort_unstable();
    assert_eq!(found, (0..result.count()).collect::<Vec<_>>());
}

/// The share of voxels whose segment in `a` overlaps theirs in `b` more than it does any other.
pub fn purity(a: ArrayViewD<'_, u32>, b: ArrayViewD<'_, u32>) -> f64 {
    let (mut overlaps, mut best) = (HashMap::new(), HashMap::new());
    for pair in a.iter().zip(&b) {
        let overlap = overlaps.entry(pair).and_modify(|count| *count += 1).or_insert(1);
        best.entry(pair.0).and_modify(|best: &mut usize| *best = *overlap.max(best)).or_insert(1);
    }
    best.values().sum::<usize>() as f64 / a.len() as f64
}
