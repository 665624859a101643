//! From samples to features on the CPU, in batches of a fixed size that the compiler turns into vectors.

use slic_kernels::features::{Convert, Scaling};
use slic_kernels::real::Real;
use slic_kernels::samples::{Kind, Samples};
use slic_kernels::{Buf, Map, by_kind};

use crate::runtime::{Cpu, OnCpu, vectorised};

const BATCH: usize = 64;

/// The units of `N` samples from `first` on.
#[inline(always)]
fn units<S: Scaling, const N: usize>(samples: Samples, scaling: S, first: usize) -> [S::T; N] {
    let mut units = [S::T::ZERO; N];
    by_kind!(samples = samples => {
        let batch = samples.part(first, N);
        for (index, unit) in units.iter_mut().enumerate() {
            *unit = scaling.unit(batch.value(index));
        }
    });
    units
}

/// The linear colours of a batch, channel by channel.
#[inline(always)]
fn linear<S: Scaling>(samples: Samples, scaling: S, first: usize) -> [[S::T; BATCH]; 3] {
    let (units, mut planes) = (units::<S, { 3 * BATCH }>(samples, scaling, 3 * first), [[S::T::ZERO; BATCH]; 3]);
    for (channel, plane) in planes.iter_mut().enumerate() {
        for (voxel, value) in plane.iter_mut().enumerate() {
            *value = units[3 * voxel + channel];
        }
        *plane = scaling.linear(*plane);
    }
    planes
}

/// The linear colours of a batch of bytes, from a table of each byte's.
#[inline(always)]
fn looked_up<T: Real>(bytes: Buf<u8>, table: &[T; 256], first: usize) -> [[T; BATCH]; 3] {
    let (bytes, mut planes) = (bytes.part(3 * first, 3 * BATCH), [[T::ZERO; BATCH]; 3]);
    for voxel in 0..BATCH {
        for (channel, plane) in planes.iter_mut().enumerate() {
            plane[voxel] = table[usize::from(bytes.get(3 * voxel + channel))];
        }
    }
    planes
}

/// Converts a batch without Lab. `mixed` has room for all its samples.
#[inline(always)]
fn convert_batch<S: Scaling, const LAB: bool>(convert: Convert<S, LAB>, first: usize, mixed: &mut [[S::T; BATCH]]) {
    let (Convert { samples, scaling, features, .. }, channels) = (convert, mixed.len());
    for (part, values) in mixed.iter_mut().enumerate() {
        *values = units(samples, scaling, first * channels + part * BATCH);
        values.iter_mut().for_each(|value| *value = scaling.feature(*value));
    }
    for channel in 0..channels {
        let mut plane = mixed[0];
        if channels > 1 {
            for (value, voxel) in plane.iter_mut().zip(mixed.as_flattened().chunks_exact(channels)) {
                *value = voxel[channel];
            }
        }
        features.values.set_array(channel * features.voxels + first, plane);
    }
}

impl<S: Scaling, const LAB: bool> OnCpu for Convert<S, LAB> {
    fn on_cpu(&self, cpu: &Cpu) {
        let Self { samples, scaling, features, .. } = *self;
        let table = (LAB && samples.kind == Kind::U8)
            .then(|| std::array::from_fn(|byte| scaling.linear([scaling.unit(byte as f64)])[0]));
        cpu.each_range(self.items(), 4096, |voxels| {
            let (batches, mut mixed) = (voxels.len() / BATCH, vec![[S::T::ZERO; BATCH]; features.channels as usize]);
            vectorised!(
                cpu,
                for first in (0..batches).map(|batch| voxels.start + batch * BATCH) {
                    if !LAB {
                        convert_batch(*self, first, &mut mixed);
                        continue;
                    }
                    let planes = match &table {
                        Some(table) => looked_up(samples.bytes, table, first),
                        None => linear(samples, scaling, first),
                    };
                    for (channel, &plane) in scaling.lab_features(planes).iter().enumerate() {
                        features.values.set_array(channel * features.voxels + first, plane);
                    }
                }
            );
            self.map(voxels.start + batches * BATCH..voxels.end);
        });
    }
}
