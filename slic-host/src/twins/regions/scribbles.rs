//! Counting each region's scribbles, run by run.

use slic_kernels::by_kind;
use slic_kernels::regions::by_key::{SumByKey, Terms};
use slic_kernels::regions::key_set::spread;
use slic_kernels::regions::majority::Scribbles;

use super::by_key::{Cache, SLOT_BITS};
use super::{STRETCH, each_run, each_share};
use crate::runtime::{Cpu, OnCpu};

impl OnCpu for SumByKey<Scribbles> {
    fn on_cpu(&self, cpu: &Cpu) {
        let scribbles @ Scribbles { rows, counts, .. } = self.terms;
        each_share(cpu, rows, STRETCH, Cache::<Scribbles>::BYTES, |stretches| {
            let (mut cache, mut ends) = (Cache::new(&scribbles), [0; STRETCH]);
            by_kind!(samples = scribbles.samples => for stretch in stretches.take_while(|_| !counts.marks.is_full()) {
                let runs = each_run(stretch, &mut ends, |voxel| (rows.of_voxel.get(voxel), samples.bits(voxel)));
                cache.add(runs.map(|run| scribbles.term(0, run)), |key| spread(key, SLOT_BITS));
            }; U8 U16);
            cache.finish();
        });
    }
}
