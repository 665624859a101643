//! From voxels to cells.

use core::marker::PhantomData;

use super::columns::{BATCH, Column, Columns, GROUP, four_times};
use super::rows::{Patches, Rows, STRAY};
use super::table::{Cells, Peak, order_key};
use crate::device::hint::rolled;
use crate::samples::{Kind, Samples};
use crate::{Map, NONE};

/// What is gathered along a run in one channel, and what becomes of it. No fold's result depends on where runs are cut.
pub trait Fold: Copy + Send + Sync + 'static {
    type Run: Copy;
    const EMPTY: Self::Run;

    fn begin(cells: &Cells, cell: usize) -> Self::Run;

    /// Extends a run by a value that so many voxels have.
    fn extend(run: Self::Run, value: f64, voxels: u32) -> Self::Run;

    fn end(cells: &Cells, cell: usize, run: Self::Run);
}

/// Finds the unit of each cell's sum.
#[derive(Clone, Copy)]
pub struct Peaks;

impl Fold for Peaks {
    type Run = Peak;
    const EMPTY: Peak = Peak::NONE;

    #[inline(always)]
    fn begin(cells: &Cells, cell: usize) -> Peak {
        cells.peak_so_far(cell)
    }

    #[inline(always)]
    fn extend(run: Peak, value: f64, _: u32) -> Peak {
        run.with(value)
    }

    #[inline(always)]
    fn end(cells: &Cells, cell: usize, run: Peak) {
        cells.raise_peak(cell, run);
    }
}

/// Adds up each cell, after [`Peaks`] and [`ChooseUnits`](super::ChooseUnits).
#[derive(Clone, Copy)]
pub struct Sums;

impl Fold for Sums {
    /// The cell's units in 1, and the sum in those.
    type Run = (f64, i64);
    const EMPTY: (f64, i64) = (0.0, 0);

    #[inline(always)]
    fn begin(cells: &Cells, cell: usize) -> (f64, i64) {
        (cells.scale(cell), 0)
    }

    #[inline(always)]
    fn extend((scale, sum): (f64, i64), value: f64, voxels: u32) -> (f64, i64) {
        let units = (value * scale + 0.5f64.copysign(value)) as i64;
        (scale, sum + units * i64::from(voxels))
    }

    #[inline(always)]
    fn end(cells: &Cells, cell: usize, (_, sum): (f64, i64)) {
        cells.totals.fetch_add(cell, sum as u64);
    }
}

/// Finds each cell's maximum.
#[derive(Clone, Copy)]
pub struct Maxima;

impl Fold for Maxima {
    /// The key that the cell had when the run began, and the run's maximum.
    type Run = (u64, f64);
    const EMPTY: (u64, f64) = (0, f64::NEG_INFINITY);

    #[inline(always)]
    fn begin(cells: &Cells, cell: usize) -> (u64, f64) {
        (cells.peaks.peek(cell), f64::NEG_INFINITY)
    }

    #[inline(always)]
    fn extend((known, greatest): (u64, f64), value: f64, _: u32) -> (u64, f64) {
        (known, if (value > greatest) | value.is_nan() { value } else { greatest })
    }

    #[inline(always)]
    fn end(cells: &Cells, cell: usize, (known, greatest): (u64, f64)) {
        if order_key(greatest) > known {
            cells.peaks.fetch_max(cell, order_key(greatest));
        }
    }
}

/// Counts the voxels that have each cell's maximum, after [`Maxima`].
#[derive(Clone, Copy)]
pub struct Ties;

impl Fold for Ties {
    /// The maximum's key, and the voxels that have it.
    type Run = (u64, u32);
    const EMPTY: (u64, u32) = (0, 0);

    #[inline(always)]
    fn begin(cells: &Cells, cell: usize) -> (u64, u32) {
        (cells.peaks.get(cell), 0)
    }

    #[inline(always)]
    fn extend((key, ties): (u64, u32), value: f64, voxels: u32) -> (u64, u32) {
        (key, if order_key(value) == key { ties + voxels } else { ties })
    }

    #[inline(always)]
    fn end(cells: &Cells, cell: usize, (_, ties): (u64, u32)) {
        if ties > 0 {
            cells.totals.fetch_add(cell, ties.into());
        }
    }
}

/// Folds floating-point features into their cells.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Collect<F> {
    pub rows: Rows,
    pub patches: Patches,
    pub columns: Columns,
    pub features: Samples,
    pub cells: Cells,
    pub fold: PhantomData<F>,
}

impl<F: Fold> Collect<F> {
    #[inline(always)]
    fn begin_runs(&self, column: &Column, row: u32) -> [F::Run; GROUP] {
        let mut runs = [F::EMPTY; GROUP];
        if row < STRAY {
            four_times!(member => { runs[member] = F::begin(&self.cells, self.cells.index(row, column.channels[member])) });
        }
        runs
    }

    #[inline(always)]
    fn end_runs(&self, column: &Column, row: u32, runs: [F::Run; GROUP]) {
        if row < STRAY {
            four_times!(member => {
                if (member as u32) < column.channel_count {
                    F::end(&self.cells, self.cells.index(row, column.channels[member]), runs[member]);
                }
            });
        }
    }

    /// Takes a column of the labels' own grid. `kind` is that of the features, as a constant.
    #[inline(always)]
    fn along_voxels(&self, column: &Column, kind: Kind) {
        let features = Samples { kind, ..self.features };
        let mut channels = [features; GROUP];
        four_times!(member => { channels[member] = features.starting_at(column.sample(0, member)) });
        let mut current = NONE;
        let mut runs = [F::EMPTY; GROUP];
        let mut first = 0;
        while first < column.height {
            rolled();
            let mut bits = [[0; GROUP]; BATCH];
            four_times!(place => {
                let voxel = column.voxel(first + place as u32);
                four_times!(member => { bits[place][member] = channels[member].bits(column.offset(voxel)) });
            });
            let rows = self.rows.batch(column, first);
            four_times!(place => {
                if rows[place] != current {
                    self.end_runs(column, current, runs);
                    current = rows[place];
                    runs = self.begin_runs(column, current);
                }
                four_times!(member => { runs[member] = F::extend(runs[member], kind.value(bits[place][member]), 1) });
            });
            first += BATCH as u32;
        }
        self.end_runs(column, current, runs);
    }

    /// Takes a column of a coarser grid, where each entry of a patch is a run.
    #[inline(always)]
    fn along_patches(&self, column: &Column) {
        for step in 0..column.height {
            rolled();
            let voxel = column.voxel(step);
            let patch = column.frame as usize * self.columns.voxels() as usize + voxel as usize;
            let mut values = [0.0; GROUP];
            four_times!(member => { values[member] = self.features.value(column.sample(voxel, member)) });
            for entry in 0..self.patches.lengths.get(patch) {
                rolled();
                let (row, voxels) = self.patches.entry(patch, entry);
                let mut runs = self.begin_runs(column, row);
                four_times!(member => { runs[member] = F::extend(runs[member], values[member], voxels) });
                self.end_runs(column, row, runs);
            }
        }
    }
}

impl<F: Fold> Map for Collect<F> {
    fn items(&self) -> usize {
        self.columns.count()
    }

    #[inline(always)]
    fn map(&self, numbers: impl Iterator<Item = usize>) {
        for number in numbers {
            let column = self.columns.column(number);
            match self.features.kind {
                _ if !self.patches.lengths.is_empty() => self.along_patches(&column),
                Kind::F16 => self.along_voxels(&column, Kind::F16),
                Kind::BF16 => self.along_voxels(&column, Kind::BF16),
                Kind::F32 => self.along_voxels(&column, Kind::F32),
                _ => self.along_voxels(&column, Kind::F64),
            }
        }
    }
}
