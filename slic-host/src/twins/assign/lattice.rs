//! The first iteration from a lattice, a row of clusters at a time.

use slic_kernels::features::level_bits;
use slic_kernels::lattice::LatticeSums;
use slic_kernels::update::Sums;

use crate::runtime::host::prefetch_all;
use crate::runtime::{Cpu, OnCpu, vectorised};

/// The length along x of the part of a row that is added up at a time.
const WIDTH: usize = 512;
/// How many rows ahead memory is fetched.
const AHEAD: usize = 3;

/// Adds the voxels from `start` on, which have `len` along z and y and are few enough for 32 bits at each x.
#[inline(always)]
fn add_piece(kernel: &LatticeSums, mut place: [u32; 3], start: [u32; 3], len: [u32; 3]) {
    let LatticeSums { lattice, area, features, sums, .. } = *kernel;
    let (first_place, end) = (lattice.place(2, start[2]), start[2] + len[2]);
    let columns = &mut [0u32; WIDTH][..len[2] as usize];
    for channel in 0..features.channels as usize {
        columns.fill(0);
        for (z, y) in (0..len[0]).flat_map(|z| (0..len[1]).map(move |y| (z, y))) {
            let first = channel * features.voxels + area.voxel([start[0] + z, start[1] + y, start[2]]) as usize;
            let row = features.values.part(first, len[2] as usize);
            prefetch_all(row.as_ptr().wrapping_add(AHEAD * area.dims.0[2] as usize), row.len());
            for (x, sum) in columns.iter_mut().enumerate() {
                *sum += level_bits(row.get(x));
            }
        }
        let mut x = start[2];
        place[2] = first_place;
        while x < end {
            let (cluster, next) =
                (kernel.places.voxel(place) as usize, lattice.cluster_start(2, place[2] + 1).min(end));
            let levels = columns[(x - start[2]) as usize..(next - start[2]) as usize].iter().copied().map(u64::from);
            sums.row(cluster).fetch_add(Sums::COLOURS + channel, levels.sum());
            if channel == 0 {
                kernel.add_box(cluster, [start[0], start[1], x], [len[0], len[1], next - x]);
            }
            (x, place[2]) = (next, place[2] + 1);
        }
    }
}

impl OnCpu for LatticeSums {
    fn on_cpu(&self, cpu: &Cpu) {
        let ([layers, rows, _], along_x) = (self.items.0, self.area.along(2));
        let parts = along_x.len().div_ceil(WIDTH);
        cpu.each_range(layers as usize * rows as usize * parts, 1, |pieces| {
            for piece in pieces {
                let (row, x) = ((piece / parts) as u32, along_x.start + (piece % parts * WIDTH) as u32);
                let Some(([z, y], start, len)) = self.piece([row / rows, row % rows]) else { continue };
                let width = (along_x.end - x).min(WIDTH as u32);
                vectorised!(cpu, add_piece(self, [z, y, 0], [start[0], start[1], x], [len[0], len[1], width]));
            }
        });
    }
}
