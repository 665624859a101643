//! From samples to features on the CPU, in batches of a fixed size that the compiler turns into vectors.

use slic_kernels::features::{Convert, Scaling};
use slic_kernels::real::Real;
use slic_kernels::samples::{Kind, Samples};
use slic_kernels::{Buf, Map};

use super::by_vector_kind;
use crate::runtime::host::prefetch_all;
use crate::runtime::{Cpu, OnCpu, vectorised};

const BATCH: usize = 64;
/// The channels whose features for a batch stay in the nearest cache together.
const BAND: usize = 16;

type Room<T> = [[T; BATCH]; BAND];

/// The units of `N` samples from `first` on.
#[inline(always)]
fn units<S: Scaling, const N: usize>(samples: Samples, scaling: S, first: usize) -> [S::T; N] {
    let mut units = [S::T::ZERO; N];
    by_vector_kind!(samples = samples => {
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

/// The features of `N` samples from `first` on, without Lab.
#[inline(always)]
fn levels<S: Scaling, const N: usize>(samples: Samples, scaling: S, first: usize) -> [S::T; N] {
    let mut values = units::<S, N>(samples, scaling, first);
    for value in &mut values {
        *value = scaling.feature(*value);
    }
    values
}

/// Converts a batch of fewer than [`BAND`] channels, without Lab.
#[inline(always)]
fn convert_batch<S: Scaling, const LAB: bool>(convert: Convert<S, LAB>, first: usize, room: &mut Room<S::T>) {
    let Convert { samples, scaling, features, .. } = convert;
    let channels = features.channels as usize;
    let mixed = &mut room[..channels];
    for (part, values) in mixed.iter_mut().enumerate() {
        *values = levels(samples, scaling, first * channels + part * BATCH);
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

/// Converts a batch of more channels, a band of them at a time. The last band may overlap the one before.
#[inline(always)]
fn convert_bands<S: Scaling, const LAB: bool>(convert: Convert<S, LAB>, first: usize, room: &mut Room<S::T>) {
    let Convert { samples, scaling, features, .. } = convert;
    let channels = features.channels as usize;
    let (mixed, _) = room.as_flattened_mut().as_chunks_mut::<BAND>();
    for band in (0..channels).step_by(BAND).map(|band| band.min(channels - BAND)) {
        let place = |channel: usize| (band + channel) * features.voxels + first;
        for channel in 0..BAND {
            prefetch_all(features.values.as_ptr().wrapping_add(place(channel)), BATCH);
        }
        for (voxel, values) in mixed.iter_mut().enumerate() {
            *values = levels::<S, BAND>(samples, scaling, (first + voxel) * channels + band);
        }
        for channel in 0..BAND {
            let mut plane = [S::T::ZERO; BATCH];
            for (value, voxel) in plane.iter_mut().zip(&*mixed) {
                *value = voxel[channel];
            }
            features.values.set_array(place(channel), plane);
        }
    }
}

impl<S: Scaling, const LAB: bool> OnCpu for Convert<S, LAB> {
    fn on_cpu(&self, cpu: &Cpu) {
        let Self { samples, scaling, features, .. } = *self;
        let table = (LAB && samples.kind == Kind::U8)
            .then(|| std::array::from_fn(|byte| scaling.linear([scaling.unit(byte as f64)])[0]));
        cpu.each_range(self.items(), 4096, |voxels| {
            let batches = voxels.len() / BATCH;
            let mut room = [[S::T::ZERO; BATCH]; BAND];
            vectorised!(
                cpu,
                for first in (0..batches).map(|batch| voxels.start + batch * BATCH) {
                    if !LAB {
                        match features.channels as usize {
                            ..BAND => convert_batch(*self, first, &mut room),
                            _ => convert_bands(*self, first, &mut room),
                        }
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
