//! Each region's perimeter or surface. Its blocks have the adjacency's halo.

use ndarray::{Array2, s};
use slic_kernels::Buf;
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_row::{Record, ReduceByRow};
use slic_kernels::regions::surface::OpenFaces;

use super::fetch;
use crate::Result;
use crate::plan::RegionTask;
use crate::runtime::{Arena, Stream};
use crate::values::regions::Surfaces;

pub(crate) struct FaceSums(Buf<u64>);

impl FaceSums {
    pub fn new(arena: &mut Arena, regions: usize) -> Self {
        Self(arena.buffer(regions * OpenFaces::WORDS))
    }

    /// The sums as they are fetched, the faces, and the areas.
    pub fn result_bytes(regions: usize) -> usize {
        regions * (2 * OpenFaces::WORDS + 1) * size_of::<u64>()
    }

    pub fn clear(&self, stream: &Stream) -> Result<()> {
        stream.fill(self.0, 0)
    }

    pub fn add(&self, stream: &Stream, rows: Rows) -> Result<()> {
        stream.run(ReduceByRow::new(OpenFaces { rows }, rows, self.0))
    }

    pub fn finish(&self, stream: &Stream, task: &RegionTask) -> Result<Surfaces> {
        let open: Array2<u64> = fetch(stream, self.0, (self.0.len() / OpenFaces::WORDS, OpenFaces::WORDS))?;
        let first_axis = 3 - task.axes;
        let faces = open.slice(s![.., first_axis..]).mapv(|open| 2 * open);
        let face_areas = &task.face_areas()[first_axis..];
        let areas =
            faces.outer_iter().map(|faces| faces.iter().zip(face_areas).map(|(&n, area)| n as f64 * area).sum());
        Ok(Surfaces { areas: areas.collect(), faces })
    }
}
