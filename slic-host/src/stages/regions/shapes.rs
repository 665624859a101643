//! Each region's size and place.

use slic_kernels::Buf;
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_row::{Record, ReduceByRow};
use slic_kernels::regions::shape::{Describe, MomentTable, Moments};

use super::fetch;
use crate::Result;
use crate::plan::RegionTask;
use crate::runtime::{Arena, Stream};
use crate::values::regions::Shapes;

pub(crate) struct MomentSums(pub MomentTable);

impl MomentSums {
    pub fn new(arena: &mut Arena, task: &RegionTask, regions: usize) -> Self {
        Self(MomentTable { words: arena.buffer(regions * Moments::WORDS), spacing: task.spacing })
    }

    pub fn clear(&self, stream: &Stream) -> Result<()> {
        stream.fill(self.0.words, 0)
    }

    pub fn add(&self, stream: &Stream, rows: Rows) -> Result<()> {
        stream.run(ReduceByRow::new(Moments::default(), rows, self.0.words))
    }
}

pub(crate) struct ShapeScratch {
    sizes: Buf<u64>,
    centroids: Buf<f64>,
    boxes: Buf<u32>,
}

impl ShapeScratch {
    pub fn new(arena: &mut Arena, regions: usize, axes: usize) -> Self {
        let (sizes, centroids) = (arena.buffer(regions), arena.buffer(regions * axes));
        Self { sizes, centroids, boxes: arena.buffer(regions * 2 * axes) }
    }

    pub fn result_bytes(regions: usize, axes: usize) -> usize {
        regions * (2 + 2 * axes) * size_of::<f64>()
    }

    pub fn finish(&self, stream: &Stream, table: MomentTable, axes: usize) -> Result<Shapes> {
        let (&Self { sizes, centroids, boxes }, rows) = (self, self.sizes.len());
        stream.map(Describe { table, axes, sizes, centroids, boxes })?;
        let (sizes, voxel) = (fetch(stream, sizes, rows)?, table.spacing.iter().product::<f64>());
        Ok(Shapes {
            areas: sizes.mapv(|size| size as f64 * voxel),
            sizes,
            centroids: fetch(stream, centroids, (rows, axes))?,
            boxes: fetch(stream, boxes, (rows, 2 * axes))?,
        })
    }
}
