//! Splitting and adopting on the CPU, where one thread searches a piece of any size.

use slic_kernels::connect::adopt::{Adopt, AdoptListed};
use slic_kernels::connect::flood::Flood;
use slic_kernels::connect::split::Split;
use slic_kernels::rank::Choice;

use super::bits::each_passing;
use super::{Cpu, OnCpu, vectorised};

impl OnCpu for Split {
    fn on_cpu(&self, cpu: &Cpu) {
        let (pieces, list) = (self.pieces, self.oversize.list);
        cpu.each_range(list.length.get(0) as usize, 1, |entries| {
            for id in entries.map(|entry| list.entries.get(entry)).filter(|&id| id < pieces.end) {
                let (size, cluster) = (pieces.size(id as usize).unwrap_or(0), pieces.labels.load(id as usize));
                let unmark =
                    |voxels: &[u32]| voxels.iter().for_each(|&voxel| pieces.labels.store(voxel as usize, cluster));
                let (mut voxels, mut queue) = (vec![0; size as usize], vec![0; self.max_size as usize]);
                Flood { pieces, id, start: id, most: size }.alone(&mut voxels, |_, _| ());
                unmark(&voxels);
                voxels.sort_unstable();
                for &start in voxels.iter().filter(|&&voxel| self.is_free(voxel, id)) {
                    let count = Flood { pieces, id, start, most: self.max_size }.alone(&mut queue, |_, _| ());
                    queue[..count as usize].iter().for_each(|&voxel| self.enrol(voxel, start, count));
                }
                unmark(&voxels);
            }
        });
    }
}

impl OnCpu for Adopt {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.adoption.items(), 4096, |voxels| {
            let (adoption, mut queue) = (self.adoption, Vec::new());
            vectorised!(
                cpu,
                each_passing(
                    voxels,
                    |voxel| adoption.small(voxel).is_some(),
                    |id| {
                        let size = adoption.small(id).unwrap_or(0);
                        queue.resize(queue.len().max(size as usize), 0);
                        adoption.adopt_alone(id as u32, size, &mut queue);
                    }
                )
            );
        });
    }
}

/// The twin of [`Adopt`] lists nothing.
impl OnCpu for AdoptListed {
    fn on_cpu(&self, _: &Cpu) {}
}
