//! Counting the faces between regions, and listing their pairs. A large set of pairs is far from the caches.

use slic_kernels::Map;
use slic_kernels::regions::by_key::SumByKey;
use slic_kernels::regions::contact::{FaceCounts, Faces, GroupPairs, WriteEdges, face};
use slic_kernels::regions::key_set::{KeySet, spread};

use super::by_key::{Cache, SLOT_BITS};
use super::{STRETCH, each_share};
use crate::runtime::host::prefetch;
use crate::runtime::{Cpu, OnCpu};

/// The edges that are written between asking for an edge's slot and using it.
const AHEAD: usize = 16;

fn prefetch_slot(pairs: KeySet, counts: FaceCounts, slot: usize) {
    prefetch(pairs.slots.as_ptr().wrapping_add(slot));
    prefetch(counts.low.as_ptr().wrapping_add(3 * slot));
}

/// A face's key is its pair's, and below that two bits of its axis.
fn prefetch_face(faces: &Faces, key: u64) {
    prefetch_slot(faces.pairs, faces.counts, spread(key >> 2, faces.pairs.bits));
}

impl OnCpu for SumByKey<Faces> {
    fn on_cpu(&self, cpu: &Cpu) {
        let faces = &self.terms;
        each_share(cpu, faces.rows, STRETCH, Cache::<Faces>::BYTES, |stretches| {
            let mut cache = Cache::prefetching(faces, prefetch_face);
            let mut unequal = [(0, 0); STRETCH];
            for stretch in stretches.take_while(|_| !faces.pairs.is_full()) {
                for axis in 0..3 {
                    let (len @ 1.., stride) = faces.rows.reach(stretch, axis) else { continue };
                    let rows = |first| faces.rows.of_voxel.part(first, len as usize);
                    let (here, there, mut count) = (rows(stretch.first), rows(stretch.first + stride), 0);
                    for step in 0..len as usize {
                        let pair = (here.get(step), there.get(step));
                        unequal[count % STRETCH] = pair;
                        count += usize::from(pair.0 != pair.1);
                    }
                    let batch = unequal[..count].iter().map(|&(here, there)| face(here, there, axis));
                    cache.add(batch, |key| spread(key, SLOT_BITS));
                }
            }
            cache.finish();
        });
    }
}

impl OnCpu for WriteEdges {
    fn on_cpu(&self, cpu: &Cpu) {
        let GroupPairs { pairs, grouped, .. } = self.groups;
        let ask_ahead = |edge: &usize| {
            let entry = grouped.get((edge + AHEAD).min(grouped.len() - 1));
            prefetch_slot(pairs, self.counts, entry as u32 as usize);
        };
        cpu.each_range(self.items(), 1024, |edges| { *self }.map(edges.inspect(ask_ahead)));
    }
}
