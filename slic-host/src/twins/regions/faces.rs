//! Counting the faces between regions.

use slic_kernels::regions::by_key::SumByKey;
use slic_kernels::regions::contact::{Faces, face};
use slic_kernels::regions::key_set::spread;

use super::by_key::{Cache, SLOT_BITS};
use super::{STRETCH, each_share};
use crate::runtime::{Cpu, OnCpu};

impl OnCpu for SumByKey<Faces> {
    fn on_cpu(&self, cpu: &Cpu) {
        let faces = &self.terms;
        each_share(cpu, faces.rows, STRETCH, Cache::<Faces>::BYTES, |stretches| {
            let (mut cache, mut unequal) = (Cache::new(faces), [(0, 0); STRETCH]);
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
