//! Splitting on the CPU, where one thread searches a component of any size.

use slic_kernels::connect::flood::Flood;
use slic_kernels::connect::split::Split;
use slic_kernels::geometry::each_axis;

use crate::runtime::{Cpu, OnCpu};

impl OnCpu for Split {
    fn on_cpu(&self, cpu: &Cpu) {
        let list = self.oversize.list;
        cpu.each_range(list.length.get(0) as usize, 1, |entries| {
            entries
                .map(|entry| list.entries.get(entry))
                .filter(|&id| id < self.pieces.end)
                .for_each(|id| split(self, id));
        });
    }
}

fn split(kernel: &Split, id: u32) {
    let pieces = kernel.pieces;
    let (size, cluster) = (pieces.size(id as usize).unwrap_or(0), pieces.labels.load(id as usize));
    let unmark = |voxel: u32| pieces.labels.store(voxel as usize, cluster);
    let search = |start, most| {
        let flood = Flood { pieces, id, start, most, cutting: true };
        (flood.alone(|_, _| ()), flood.reached())
    };
    let (mut low, mut high) = ([u32::MAX; 3], [0; 3]);
    for point in search(id, size).1.inspect(|&voxel| unmark(voxel)).map(|voxel| pieces.dims.point(voxel)) {
        (low, high) = (each_axis(|axis| low[axis].min(point[axis])), each_axis(|axis| high[axis].max(point[axis])));
    }
    // The first piece keeps the component's id, so only its marks tell its voxels from the free ones.
    let (count, first) = search(id, kernel.max_size);
    kernel.enrol(id, id, count);
    let rows = (low[0]..=high[0]).flat_map(|z| (low[1]..=high[1]).map(move |y| pieces.dims.index([z, y, 0])));
    for start in rows.flat_map(|row| row + low[2]..=row + high[2]).filter(|&voxel| kernel.is_free(voxel, id)) {
        let (count, voxels) = search(start, kernel.max_size);
        for voxel in voxels {
            kernel.enrol(voxel, start, count);
            unmark(voxel);
        }
    }
    first.for_each(unmark);
}
