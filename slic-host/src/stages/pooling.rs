//! [Pooling and painting](slic_kernels::pooling) of arrays on the device. Nothing here waits for a kernel.

use std::marker::PhantomData;

use slic_kernels::Buf;
use slic_kernels::pooling::{
    Cells, ChooseUnits, Collect, Columns, Conclude, CountVoxels, Divide, ListPatches, Maxima, PaintColumns, Patches,
    Peaks, Reduction, Rows, SpreadShares, Sums, Ties,
};
use slic_kernels::samples::{Kind, Samples};

use crate::Result;
use crate::plan::{FeatureGrid, PoolingTask};
use crate::runtime::{Arena, Queue};
use crate::values::regions::{Batching, Reduce};

#[derive(Clone, Copy)]
pub(crate) struct PoolingScratch {
    /// The strays, the sizes, the peaks and the totals of [`Cells`], which one fill clears.
    counters: Buf<u64>,
    shares: Buf<f64>,
    patches: Patches,
}

impl PoolingScratch {
    pub fn new(arena: &mut Arena, task: &PoolingTask, grid: FeatureGrid) -> Self {
        let cells = task.rows() * grid.channels as usize;
        let frames = task.frames as usize;
        let is_coarse = grid.dims != task.dims;
        Self {
            counters: arena.buffer(1 + task.rows() + 2 * cells),
            shares: arena.buffer(cells),
            patches: Patches {
                lengths: arena.buffer_if(is_coarse, frames * grid.dims.voxels()),
                entries: arena.buffer_if(is_coarse, frames * task.dims.voxels()),
            },
        }
    }
}

/// The labels, as the kernels see them.
pub(crate) fn rows(task: &PoolingTask, labels: Samples) -> Rows {
    let count = task.options.rows as u32;
    Rows {
        labels: labels.bytes,
        is_wide: labels.kind.bits() == 64,
        frames: task.frames,
        dims: task.dims,
        first_label: task.options.first_label.into(),
        count,
        frame_stride: if task.options.batching == Batching::Padded { count } else { 0 },
    }
}

/// Adds each row's voxels to `sizes`, and those that have no row to any `strays`.
pub(crate) fn count_voxels(queue: Queue<'_>, rows: Rows, sizes: Buf<u64>, strays: Buf<u64>) -> Result<()> {
    let columns = Columns::new(rows.frames, rows.dims, 1, false, queue.stream.has_grid());
    queue.map(CountVoxels { rows, columns, sizes, strays })
}

/// One array's columns over the labels.
pub(crate) struct Painter<'a> {
    queue: Queue<'a>,
    rows: Rows,
    grid: FeatureGrid,
    columns: Columns,
}

impl<'a> Painter<'a> {
    pub fn new(queue: Queue<'a>, task: &PoolingTask, rows: Rows, grid: FeatureGrid) -> Self {
        let interleaved = !task.options.channels_first;
        let columns = Columns::new(rows.frames, grid.dims, grid.channels, interleaved, queue.stream.has_grid());
        Self { queue, rows, grid, columns }
    }

    /// `fill` has the bits of the background's value.
    pub fn paint(&self, values: Samples, fill: u64, canvas: Buf<u8>) -> Result<()> {
        let stray = if values.kind.is_float() { values.kind.nearest_float(f64::NAN) } else { fill };
        self.queue.map(PaintColumns { rows: self.rows, columns: self.columns, values, canvas, fill, stray })
    }
}

/// A painter with a table, whose rows' voxels have been counted.
pub(crate) struct Pooler<'a> {
    painter: Painter<'a>,
    pub cells: Cells,
    scratch: PoolingScratch,
}

fn reduction(reduce: Reduce) -> Reduction {
    match reduce {
        Reduce::Mean => Reduction::Mean,
        Reduce::Sum => Reduction::Sum,
        Reduce::Max => Reduction::Max,
    }
}

impl<'a> Pooler<'a> {
    pub fn new(painter: Painter<'a>, task: &PoolingTask, scratch: PoolingScratch) -> Result<Self> {
        let Painter { queue, rows, grid, .. } = painter;
        let PoolingScratch { counters, shares, patches } = scratch;
        let cells = Cells {
            channels: grid.channels,
            strays: counters.part(0, 1),
            sizes: counters.part(1, task.rows()),
            peaks: counters.part(1 + task.rows(), shares.len()),
            totals: counters.part(1 + task.rows() + shares.len(), shares.len()),
        };
        queue.clear(counters)?;
        count_voxels(queue, rows, cells.sizes, cells.strays)?;
        queue.map(ListPatches { rows, grid: grid.dims, patches })?;
        Ok(Self { painter, cells, scratch })
    }

    fn collect<F>(&self, features: Samples) -> Collect<F> {
        let rows = self.painter.rows;
        let columns = self.painter.columns.with_few_voxels_abreast();
        Collect { rows, patches: self.scratch.patches, columns, features, cells: self.cells, fold: PhantomData }
    }

    pub fn pool(&self, features: Samples, reduce: Reduce, values: Samples) -> Result<()> {
        let queue = self.painter.queue;
        if reduce == Reduce::Max {
            queue.map(self.collect::<Maxima>(features))?;
        } else {
            queue.map(self.collect::<Peaks>(features))?;
            queue.map(ChooseUnits(self.cells))?;
            queue.map(self.collect::<Sums>(features))?;
        }
        queue.map(Conclude { cells: self.cells, reduction: reduction(reduce), values })
    }

    /// Takes the `gradient` of the pooled values to that of the features. Only a maximum reads the `features`.
    pub fn unpool(&self, gradient: Samples, reduce: Reduce, features: Samples, target: Samples) -> Result<()> {
        let Painter { queue, rows, columns, .. } = self.painter;
        let PoolingScratch { shares, patches, .. } = self.scratch;
        let cells = self.cells;
        let reduction = reduction(reduce);
        if reduce != Reduce::Max && patches.lengths.is_empty() {
            let shares = Samples { bytes: shares.bytes(), ..gradient };
            queue.map(Divide { cells, reduction, gradient, shares })?;
            return self.painter.paint(shares, 0, target.bytes);
        }
        let mut gates = Samples { bytes: Buf::EMPTY, ..features };
        if reduce == Reduce::Max {
            queue.map(self.collect::<Maxima>(features))?;
            queue.map(self.collect::<Ties>(features))?;
            gates = features;
        }
        let wide_shares = Samples { bytes: shares.bytes(), kind: Kind::F64, ..gradient };
        queue.map(Divide { cells, reduction, gradient, shares: wide_shares })?;
        queue.map(SpreadShares { rows, patches, columns, cells, shares, gates, gradient: target })
    }
}
