//! The colour difference and the boundary contrast of each edge of the regions' graph.

use slic_kernels::Buf;
use slic_kernels::regions::Rows;
use slic_kernels::regions::contrast::{AddContrasts, EdgeSums, WeighEdges};
use slic_kernels::regions::intensity::is_narrow;
use slic_kernels::samples::{Kind, Samples};

use super::fetch;
use crate::plan::RegionTask;
use crate::runtime::{Arena, Stream};
use crate::values::regions::{Adjacency, Contrasts};
use crate::{Error, Result};

fn foreign() -> Error {
    Error::input("the adjacency is not that of these regions")
}

pub(crate) struct ContrastSums {
    sums: EdgeSums,
    channels: u32,
}

impl ContrastSums {
    pub fn new(
        arena: &mut Arena,
        task: &RegionTask,
        kind: Kind,
        channels: usize,
        [regions, edges]: [usize; 2],
    ) -> Self {
        // A voxel has under four faces. A length is up to √channels times its widest gap, and is rounded as an `f64`.
        let bits = |count: u64| count.next_power_of_two().ilog2();
        let precision = (62 - bits(task.frame.wide_voxels())).min(51) - bits(channels as u64).div_ceil(2);
        let sums = EdgeSums {
            kind,
            precision,
            edges: arena.buffer(2 * edges),
            starts: arena.buffer(regions + 1),
            peaks: arena.buffer_if(!is_narrow(kind), edges),
            totals: arena.buffer(edges),
            faces: arena.buffer(edges),
            foreign: arena.buffer(1),
        };
        Self { sums, channels: channels as u32 }
    }

    pub fn result_bytes(edges: usize) -> usize {
        2 * edges * size_of::<f64>()
    }

    /// Takes the edges, and empties their sums.
    pub fn start(&self, stream: &Stream, graph: &Adjacency) -> Result<()> {
        let EdgeSums { edges, starts, peaks, totals, faces, .. } = self.sums;
        let rows = graph.edges.as_slice().expect("the edges are in C order");
        if rows.iter().any(|&row| row as usize + 1 >= starts.len()) {
            return Err(foreign());
        }
        let (pairs, mut next) = (rows.as_chunks::<2>().0, 0);
        let start = |row: usize| {
            next += pairs[next..].iter().take_while(|pair| (pair[0] as usize) < row).count();
            next as u32
        };
        stream.bus().write_all((0..starts.len()).map(start), starts)?;
        stream.bus().write(rows, edges)?;
        [peaks, totals, faces].into_iter().try_for_each(|sums| stream.fill(sums, 0))?;
        stream.fill(self.sums.foreign, 0)
    }

    /// Whether all blocks must add their peaks before any adds its faces.
    pub fn needs_peaks(&self) -> bool {
        !self.sums.peaks.is_empty()
    }

    pub fn add_peaks(&self, stream: &Stream, rows: Rows, samples: Samples) -> Result<()> {
        stream.map(AddContrasts { rows, samples, sums: EdgeSums { totals: Buf::EMPTY, ..self.sums } })
    }

    pub fn add_faces(&self, stream: &Stream, rows: Rows, samples: Samples) -> Result<()> {
        stream.map(AddContrasts { rows, samples, sums: self.sums })
    }

    /// `means` has each region's mean in each channel. `has_gaps` says that missing voxels were left out.
    pub fn finish(&self, stream: &Stream, means: Buf<f64>, has_gaps: bool) -> Result<Contrasts> {
        let Self { sums, channels } = *self;
        stream.map(WeighEdges { sums, means, channels, has_gaps: has_gaps.into() })?;
        if stream.bus().read(sums.foreign)?[0] != 0 {
            return Err(foreign());
        }
        let column = |bits: Buf<u64>| fetch(stream, bits.cast(), bits.len());
        Ok(Contrasts { colour_differences: column(sums.faces)?, boundary_contrasts: column(sums.totals)? })
    }
}
